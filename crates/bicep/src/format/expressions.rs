//! The layout of expressions.

use super::writer::{Blanks, List, Writer};
use crate::syntax::{Expr, ExprKind, LoopHeader, Member, TokenKind};

/// Its opening bracket can stay on the line of what it follows.
fn is_block(expr: &Expr) -> bool {
    matches!(expr.kind, ExprKind::Object(_) | ExprKind::Array(_))
}

impl Writer<'_> {
    pub fn expression(&mut self, expr: &Expr) {
        self.nodes += 1;
        match &expr.kind {
            ExprKind::Missing
            | ExprKind::Null
            | ExprKind::Bool(_)
            | ExprKind::Int(_)
            | ExprKind::String(_)
            | ExprKind::Name(_) => {}
            ExprKind::Interpolated { holes, .. } => self.interpolated(holes, expr.span.end),
            ExprKind::Array(items) => {
                let has_item = items.iter().any(|item| !matches!(item.kind, ExprKind::Spread(_)));
                self.list(if has_item { List::Array } else { List::LooseArray }, items, Self::expression);
            }
            ExprKind::Object(members) => {
                let has_property = members.iter().any(|member| matches!(member, Member::Property { .. }));
                self.list(if has_property { List::Object } else { List::LooseObject }, members, Self::member);
            }
            ExprKind::Spread(inner) | ExprKind::Unary(_, inner) | ExprKind::Paren(inner) => {
                self.token();
                self.expression(inner);
            }
            ExprKind::Property { base, .. } | ExprKind::Nested { base, .. } | ExprKind::NonNull(base) => {
                self.expression(base);
            }
            ExprKind::Index { base, index, .. } => {
                self.expression(base);
                self.tokens_until(index.span.start);
                self.expression(index);
            }
            ExprKind::Call { base, name, args } => {
                base.iter().for_each(|base| self.expression(base));
                self.tokens_until(name.span.end);
                self.call_arguments(args);
            }
            ExprKind::Binary(_, left, right) => {
                self.expression(left);
                self.out.space();
                self.words(1);
                self.expression(right);
            }
            ExprKind::Ternary { condition, then, otherwise } => self.ternary(condition, [then, otherwise]),
            ExprKind::Lambda { params, body } => {
                if self.peek() == TokenKind::LeftParen {
                    let parameters = self.arguments(params, |writer, _| writer.token());
                    self.out.close(parameters.group);
                } else {
                    self.token();
                }
                self.arrow(body);
            }
            ExprKind::For { header, body } => self.for_loop(header, |writer| writer.expression(body)),
        }
        // What is left of it is glued on: a literal, a property's name, a closing sign.
        self.tokens_until(expr.span.end);
    }

    fn member(&mut self, member: &Member) {
        match member {
            Member::Property { key, value } => {
                self.expression(key);
                self.words(1);
                self.expression(value);
            }
            Member::Spread(value) => {
                self.token();
                self.expression(value);
            }
            Member::Resource(id) => self.declaration(&self.program[*id]),
        }
    }

    /// A lone argument never gets a line of its own. Nor do several, if only the last takes more lines and
    /// is an object or array, or a lambda that gives one.
    fn call_arguments(&mut self, args: &[Expr]) {
        let written = self.arguments(args, Self::expression);
        let ends_with_block = args.last().is_some_and(|last| match &last.kind {
            ExprKind::Lambda { body, .. } => is_block(body),
            _ => is_block(last),
        });
        if written.are_spaced {
            self.out.close(written.group);
        } else if args.len() <= 1 {
            self.out.close_unbroken(written.group);
        } else if ends_with_block && written.only_last_is_broken {
            self.out.close_hugging(written.group);
        } else {
            self.out.close(written.group);
        }
    }

    fn ternary(&mut self, condition: &Expr, branches: [&Expr; 2]) {
        let group = self.out.open();
        self.out.indent();
        self.expression(condition);
        for branch in branches {
            self.gap(Blanks::Dropped);
            self.out.break_or(" ");
            self.token();
            self.continued(|writer| {
                writer.out.indent();
                writer.expression(branch);
                writer.out.dedent();
            });
        }
        self.out.dedent();
        self.out.close(group);
    }

    /// `=> body`
    pub fn arrow(&mut self, body: &Expr) {
        self.out.space();
        self.token();
        if is_block(body) {
            self.continued(|writer| writer.expression(body));
        } else {
            self.indented(|writer| writer.expression(body));
        }
    }

    pub fn for_loop(&mut self, header: &LoopHeader, body: impl FnOnce(&mut Self)) {
        self.token();
        let group = self.out.open();
        self.out.indent();
        self.gap(Blanks::AfterComments);
        self.out.break_or("");
        self.words(1);
        match &header.index {
            Some(index) => {
                self.tokens_until(header.item.name.span.end);
                self.out.text(",");
                self.out.space();
                self.tokens_until(index.name.span.end);
                self.words(2);
            }
            None => self.words(2),
        }
        self.expression(&header.source);
        self.token();
        self.continued(body);
        self.gap(Blanks::Kept);
        self.out.dedent();
        self.out.break_or("");
        self.token();
        self.out.close(group);
    }
}
