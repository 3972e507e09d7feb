//! Walks each declaration with the scopes that are open in it.

use foldhash::HashMap;
use tendon_diagnostics::{Diagnostic, Span};

use super::{Names, Namespace, Symbol, add};
use crate::report::Report;
use crate::syntax::*;

/// Looking for a close name reads every name, so a file full of mistakes gets only this many suggestions.
const MAX_SUGGESTIONS: usize = 100;

/// One declaration's value naming another declaration.
pub struct Use {
    pub from: DeclId,
    pub to: DeclId,
    pub span: Span,
}

struct Resolver<'a, 'r> {
    program: &'a Program,
    declared: &'r HashMap<Option<DeclId>, Names<'a>>,
    is_inherited: &'r dyn Fn(&str) -> bool,
    /// Innermost last. Names of nested resources stand here too.
    open: Vec<Names<'a>>,
    current: DeclId,
    symbols: Vec<Option<Symbol>>,
    uses: Vec<Use>,
    unknown: usize,
    report: &'r mut Report,
}

pub fn resolve<'a>(
    program: &'a Program,
    declared: &HashMap<Option<DeclId>, Names<'a>>,
    is_inherited: &dyn Fn(&str) -> bool,
    report: &mut Report,
) -> (Vec<Option<Symbol>>, Vec<Use>) {
    let symbols = vec![None; program.node_count];
    let (open, uses) = (Vec::new(), Vec::new());
    let mut resolver = Resolver {
        program,
        declared,
        is_inherited,
        open,
        current: DeclId(0),
        symbols,
        uses,
        unknown: 0,
        report,
    };
    for declaration in &program.declarations {
        if declaration.as_resource().is_none_or(|resource| resource.nested_in.is_none()) {
            resolver.declaration(declaration);
        }
    }
    (resolver.symbols, resolver.uses)
}

impl<'a> Resolver<'a, '_> {
    fn declaration(&mut self, declaration: &'a Declaration) {
        let outer = std::mem::replace(&mut self.current, declaration.id);
        declaration.decorators.iter().for_each(|decorator| self.expression(decorator));
        declaration.types().for_each(|ty| ty.walk(&mut |ty| self.type_name(ty)));
        match (&declaration.kind, declaration.body()) {
            (_, Some(body)) => self.body(body),
            (DeclKind::Func(func), _) => {
                self.with_locals(func.params.iter().map(|(local, _)| local), |this| {
                    this.expression(&func.body)
                });
            }
            _ => declaration.expressions().for_each(|value| self.expression(value)),
        }
        self.current = outer;
    }

    fn body(&mut self, body: &'a Body) {
        self.with_loop(body.header.as_ref(), |this| {
            body.condition.iter().for_each(|condition| this.expression(condition));
            this.open.push(this.declared.get(&Some(this.current)).cloned().unwrap_or_default());
            this.expression(&body.object);
            this.open.pop();
        });
    }

    fn with_loop(&mut self, header: Option<&'a LoopHeader>, inside: impl FnOnce(&mut Self)) {
        header.iter().for_each(|header| self.expression(&header.source));
        let locals = header.into_iter().flat_map(|header| std::iter::once(&header.item).chain(&header.index));
        self.with_locals(locals, inside);
    }

    fn with_locals(&mut self, locals: impl Iterator<Item = &'a Local>, inside: impl FnOnce(&mut Self)) {
        let mut scope = Names::default();
        locals.for_each(|local| add(&mut scope, &local.name, Symbol::Local(local.id), "BCP028", self.report));
        self.open.push(scope);
        inside(self);
        self.open.pop();
    }

    fn expression(&mut self, expr: &'a Expr) {
        match &expr.kind {
            ExprKind::Lambda { params, body } => {
                return self.with_locals(params.iter(), |this| this.expression(body));
            }
            ExprKind::For { header, body } => {
                return self.with_loop(Some(header), |this| this.expression(body));
            }
            ExprKind::Nested { base, name } => return self.nested(expr, base, name),
            ExprKind::Name(name) => match self.lookup(name).or_else(|| self.built_in(name)) {
                Some(symbol) => self.bind(expr, symbol),
                None if (self.is_inherited)(name) => self.bind(expr, Symbol::Inherited),
                None => self.unknown_name(name, expr.span),
            },
            ExprKind::Call { base: None, name, .. } => {
                if let Some(symbol) = self.lookup(&name.text) {
                    self.bind(expr, symbol);
                }
            }
            ExprKind::Object(members) => {
                for member in members {
                    if let &Member::Resource(id) = member {
                        self.uses.push(Use { from: id, to: self.current, span: self.program[id].name.span });
                        self.declaration(&self.program[id]);
                    }
                }
            }
            _ => {}
        }
        expr.for_each_child(|child| self.expression(child));
    }

    fn bind(&mut self, expr: &Expr, symbol: Symbol) {
        self.symbols[expr.id.index()] = Some(symbol);
        if let Symbol::Declared(to) = symbol {
            self.uses.push(Use { from: self.current, to, span: expr.span });
        }
    }

    fn scopes(&self) -> impl Iterator<Item = &Names<'a>> {
        self.open.iter().rev().chain(self.declared.get(&None))
    }

    fn lookup(&self, name: &str) -> Option<Symbol> {
        self.scopes().find_map(|scope| scope.get(name)).map(|&(symbol, _)| symbol)
    }

    fn built_in(&self, name: &str) -> Option<Symbol> {
        match name {
            "az" => Some(Symbol::Namespace(Namespace::Az)),
            "sys" => Some(Symbol::Namespace(Namespace::Sys)),
            "this" => self.program[self.current]
                .as_resource()
                .map(|_| Symbol::Namespace(Namespace::This(self.current))),
            "base" => (self.program.declarations.iter())
                .find(|declaration| matches!(declaration.kind, DeclKind::Extends(_)))
                .map(|extends| Symbol::Base(extends.id)),
            _ => None,
        }
    }

    fn unknown_name(&mut self, name: &str, span: Span) {
        self.unknown += 1;
        let mut error = Diagnostic::error(format!("`{name}` is not declared"));
        if self.unknown <= MAX_SUGGESTIONS {
            error = error.suggest(name, self.scopes().flat_map(|scope| scope.keys().copied()));
        }
        let is_output = |declaration: &Declaration| {
            matches!(declaration.kind, DeclKind::Output { .. }) && declaration.name.text == name
        };
        if self.unknown <= MAX_SUGGESTIONS && self.program.declarations.iter().any(is_output) {
            error = error.note("there is an output of that name, but outputs cannot be used in expressions");
        }
        if crate::check::is_built_in_function(name) {
            return self.report.error(
                span,
                "BCP063",
                format!("`{name}` is a function; call it as `{name}(...)`"),
            );
        }
        let code = if error.help.is_some() { "BCP082" } else { "BCP057" };
        self.report.add(span, error.code(code));
    }

    fn nested(&mut self, expr: &Expr, base: &'a Expr, name: &Ident) {
        self.expression(base);
        if name.text.is_empty() {
            return;
        }
        let mut holder = base.unwrapped();
        if let ExprKind::Index { base, .. } = &holder.kind {
            holder = base.unwrapped();
        }
        match self.symbols[holder.id.index()] {
            Some(Symbol::Declared(id)) if self.program[id].as_resource().is_some() => {
                let children = self.declared.get(&Some(id));
                if let Some(&(child, _)) = children.and_then(|children| children.get(name.text.as_str())) {
                    return self.bind(expr, child);
                }
                let message =
                    format!("`{}` has no nested resource `{}`", self.program[id].name.text, name.text);
                let known = children.into_iter().flat_map(|children| children.keys().copied());
                self.report
                    .add(name.span, Diagnostic::error(message).code("BCP159").suggest(&name.text, known));
            }
            None if matches!(
                holder.kind,
                ExprKind::Name(_) | ExprKind::Nested { .. } | ExprKind::Missing
            ) => {}
            _ => self.report.error(base.span, "BCP158", "only a resource can stand before `::`"),
        }
    }

    fn type_name(&mut self, ty: &'a TypeExpr) {
        match &ty.kind {
            TypeKind::Name(name) => self.symbols[ty.id.index()] = self.lookup_type(name),
            TypeKind::Object(members) => {
                members.iter().flat_map(|member| &member.decorators).for_each(|call| self.expression(call));
            }
            TypeKind::Tuple(items) => {
                items.iter().flat_map(|item| &item.decorators).for_each(|call| self.expression(call));
            }
            _ => {}
        }
    }

    /// A value called `string` does not hide the type `string`.
    fn lookup_type(&self, name: &str) -> Option<Symbol> {
        let built_in = matches!(name, "string" | "int" | "bool" | "object" | "array" | "any");
        match self.declared.get(&None).and_then(|names| names.get(name)) {
            Some(&(Symbol::Declared(id), _))
                if built_in && !matches!(self.program[id].kind, DeclKind::Type(_)) =>
            {
                None
            }
            Some(&(symbol, _)) => Some(symbol),
            None => self.built_in(name).filter(|symbol| matches!(symbol, Symbol::Namespace(_))),
        }
    }
}
