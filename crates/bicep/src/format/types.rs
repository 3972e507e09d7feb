//! The layout of types.

use super::writer::{Blanks, List, Writer};
use crate::syntax::{TokenKind, TypeExpr, TypeItem, TypeKind, TypeMember};

fn members(ty: &TypeExpr) -> &[TypeExpr] {
    match &ty.kind {
        TypeKind::Union(members) => members,
        _ => std::slice::from_ref(ty),
    }
}

impl Writer<'_> {
    /// A union that does not fit gets a line for each member, the first too.
    pub fn ty(&mut self, ty: &TypeExpr) {
        let starts_with_bar = self.peek() == TokenKind::Pipe;
        if !starts_with_bar && !matches!(ty.kind, TypeKind::Union(_)) {
            return self.simple_type(ty);
        }
        let group = self.out.open();
        self.out.indent();
        self.gap(Blanks::Dropped);
        self.out.break_or("");
        self.out.only_if_broken("| ");
        self.alternatives(ty);
        self.out.dedent();
        self.out.close(group);
    }

    fn alternatives(&mut self, ty: &TypeExpr) {
        if self.peek() == TokenKind::Pipe {
            self.skip_token();
        }
        for (index, member) in members(ty).iter().enumerate() {
            if index > 0 {
                self.gap(Blanks::Dropped);
                self.out.break_or(" ");
                self.words(1);
            }
            self.simple_type(member);
        }
    }

    fn simple_type(&mut self, ty: &TypeExpr) {
        self.nodes += 1;
        match &ty.kind {
            TypeKind::Missing
            | TypeKind::Null
            | TypeKind::Bool(_)
            | TypeKind::Int(_)
            | TypeKind::String(_)
            | TypeKind::Name(_) => {}
            TypeKind::Generic { base, name, args } => {
                base.iter().for_each(|base| self.simple_type(base));
                self.tokens_until(name.span.end);
                self.type_arguments(args);
            }
            TypeKind::Property { base, .. }
            | TypeKind::Index { base, .. }
            | TypeKind::AdditionalProperties(base)
            | TypeKind::Items(base)
            | TypeKind::Array(base)
            | TypeKind::Nullable(base)
            | TypeKind::NonNull(base) => {
                self.simple_type(base);
                if self.is_between_question_marks() {
                    self.out.space();
                }
            }
            TypeKind::Object(members) => self.list(List::Object, members, Self::type_member),
            TypeKind::Tuple(items) => self.list(List::LooseArray, items, Self::tuple_item),
            TypeKind::Union(_) => self.ty(ty),
            TypeKind::Paren(inner) => {
                self.token();
                self.ty(inner);
            }
        }
        self.tokens_until(ty.span.end);
    }

    /// They are never broken for their width.
    fn type_arguments(&mut self, args: &[TypeExpr]) {
        self.token();
        let group = self.out.open();
        self.out.indent();
        self.keep_line_break();
        for (index, argument) in args.iter().enumerate() {
            self.out.text(if index == 0 { "" } else { "," });
            self.gap(Blanks::Dropped);
            self.out.break_or(if index == 0 { "" } else { " " });
            self.ty(argument);
        }
        self.gap(Blanks::Dropped);
        self.out.dedent();
        self.out.break_or("");
        self.token();
        match self.out.is_broken_since(group) {
            true => self.out.close(group),
            false => self.out.close_unbroken(group),
        }
    }

    fn type_member(&mut self, member: &TypeMember) {
        self.decorators(&member.decorators, Blanks::Kept);
        self.token();
        self.words(1);
        self.ty(&member.ty);
    }

    /// A `|` before the first member of a union would join it to the item above.
    fn tuple_item(&mut self, item: &TypeItem) {
        self.decorators(&item.decorators, Blanks::Kept);
        if members(&item.ty).len() == 1 {
            return self.alternatives(&item.ty);
        }
        let group = self.out.open();
        self.out.indent();
        self.alternatives(&item.ty);
        self.out.dedent();
        self.out.close(group);
    }
}
