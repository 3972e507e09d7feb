//! A checked file as the rules see it. Its expressions are listed once, so that no rule need walk the tree for them.

use std::cell::OnceCell;

use foldhash::HashSet;
use tendon_diagnostics::Span;

use super::{TypeRules, unused};
use crate::bind::Symbol;
use crate::check::types::Type;
use crate::check::{Analysis, TypeName};
use crate::model::Model;
use crate::syntax::{Body, DeclId, DeclKind, Declaration, Expr, ExprKind, Program, Resource, TypeExpr};

pub struct File<'a> {
    pub model: &'a Model<'a>,
    pub program: &'a Program,
    pub analysis: &'a Analysis<'a>,
    pub type_rules: Option<&'a dyn TypeRules>,
    pub nodes: Vec<Node<'a>>,
    parents: Vec<Option<&'a Expr>>,
    used: OnceCell<HashSet<Symbol>>,
}

#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub expr: &'a Expr,
    pub owner: &'a Declaration,
    /// It is part of a description or of metadata, and is never deployed.
    pub is_prose: bool,
}

/// A resource of Azure's whose type is known.
#[derive(Clone, Copy)]
pub struct Typed<'a> {
    pub declaration: &'a Declaration,
    pub resource: &'a Resource,
    pub ty: &'a TypeName,
}

impl<'a> Typed<'a> {
    pub fn is(&self, name: &str) -> bool {
        self.ty.name.eq_ignore_ascii_case(name)
    }

    pub fn object(&self) -> &'a Expr {
        &self.resource.body.object
    }
}

/// The key and the value at a path of object literals, in any capitals, as Azure reads them.
pub fn member<'a>(object: &'a Expr, path: &[&str]) -> Option<(&'a Expr, &'a Expr)> {
    path.iter().try_fold((object, object), |(_, object), name| {
        object
            .unwrapped()
            .properties()
            .find(|(key, _)| key.as_str().is_some_and(|key| key.eq_ignore_ascii_case(name)))
    })
}

impl<'a> File<'a> {
    pub fn new(
        model: &'a Model<'a>,
        analysis: &'a Analysis<'a>,
        type_rules: Option<&'a dyn TypeRules>,
    ) -> Self {
        let program = model.program;
        let (nodes, parents) = (Vec::with_capacity(program.node_count), vec![None; program.node_count]);
        let mut file = Self { model, program, analysis, type_rules, nodes, parents, used: OnceCell::new() };
        for owner in &program.declarations {
            owner.for_each_decorated(|decorators| {
                for expr in decorators {
                    let is_prose = matches!(model.built_in_call(expr), Some(("description" | "metadata", _)));
                    file.list(Node { expr, owner, is_prose });
                }
            });
            let is_prose = matches!(owner.kind, DeclKind::Metadata(_));
            owner.expressions().for_each(|expr| file.list(Node { expr, owner, is_prose }));
        }
        file
    }

    fn list(&mut self, node: Node<'a>) {
        self.nodes.push(node);
        node.expr.for_each_child(|expr| {
            self.parents[expr.id.index()] = Some(node.expr);
            self.list(Node { expr, ..node });
        });
    }

    pub fn exprs(&self) -> impl Iterator<Item = &'a Expr> {
        self.nodes.iter().map(|node| node.expr)
    }

    /// Each call of a built-in function, with its name and arguments.
    pub fn calls(&self) -> impl Iterator<Item = (&'a Expr, &'a str, &'a [Expr])> {
        self.exprs().filter_map(|expr| self.model.built_in_call(expr).map(|(name, args)| (expr, name, args)))
    }

    pub fn for_each_type(&self, mut visit: impl FnMut(&'a TypeExpr)) {
        self.program.declarations.iter().flat_map(Declaration::types).for_each(|ty| ty.walk(&mut visit));
    }

    /// The declarations that have a name.
    pub fn declarations(&self) -> impl Iterator<Item = &'a Declaration> + use<'a> {
        self.program.declarations.iter().filter(|it| !it.name.text.is_empty())
    }

    /// `existing` ones too.
    pub fn resources(&self) -> impl Iterator<Item = Typed<'a>> {
        self.program.declarations.iter().filter_map(|declaration| self.typed(declaration.id))
    }

    pub fn deployed(&self) -> impl Iterator<Item = Typed<'a>> {
        self.resources().filter(|it| !it.resource.existing)
    }

    pub fn typed(&self, id: DeclId) -> Option<Typed<'a>> {
        let (declaration, ty) = (&self.program[id], self.analysis.resource_type(id)?);
        ty.extension.is_none().then_some(Typed { declaration, resource: declaration.as_resource()?, ty })
    }

    pub fn modules(&self) -> impl Iterator<Item = (&'a Declaration, &'a Body)> + use<'a> {
        self.program.declarations.iter().filter_map(|declaration| match &declaration.kind {
            DeclKind::Module(module) => Some((declaration, &module.body)),
            _ => None,
        })
    }

    pub fn parent(&self, expr: &Expr) -> Option<&'a Expr> {
        self.parents[expr.id.index()]
    }

    /// Whether it names a property of an object literal.
    pub fn is_key(&self, expr: &Expr) -> bool {
        let after = self.model.file.text().get(expr.span.end as usize..).unwrap_or_default();
        self.parent(expr).is_some_and(|it| matches!(it.kind, ExprKind::Object(_)))
            && after.trim_start().starts_with(':')
    }

    pub fn text(&self, span: Span) -> &'a str {
        self.model.file.text().get(span.range()).unwrap_or_default()
    }

    pub fn type_of(&self, expr: &Expr) -> &'a Type {
        self.analysis.type_of(expr)
    }

    /// The declaration that a name stands for, unless that lies on a cycle.
    pub fn named(&self, expr: &Expr) -> Option<&'a Declaration> {
        match self.model.symbol(expr)? {
            Symbol::Declared(id) if !self.model.bindings.is_cyclic(id) => Some(&self.program[id]),
            _ => None,
        }
    }

    /// The expression, or the value of the variables that pass it on.
    pub fn value(&self, expr: &'a Expr) -> &'a Expr {
        self.model.behind(expr).err().unwrap_or(expr.unwrapped())
    }

    /// The string that the source spells out, here or in a variable. A parameter's value is never one.
    pub fn constant_text(&self, expr: &'a Expr) -> Option<&'a str> {
        let value = self.value(expr);
        self.type_of(value).as_text().filter(|_| self.model.symbol(value).is_none())
    }

    pub fn is_used(&self, symbol: Symbol) -> bool {
        self.used.get_or_init(|| unused::used_symbols(self)).contains(&symbol)
    }

    /// From the first decorator to the end.
    pub fn whole(&self, declaration: &Declaration) -> Span {
        let before = |first: &Expr| self.text(Span { start: 0, end: first.span.start }).rfind('@');
        let start = declaration.decorators.first().and_then(before);
        Span::new(start.unwrap_or(declaration.span.start as usize), declaration.span.end as usize)
    }

    /// For each declaration, the first thing that `find` gives for a part of its value, or of the variables and
    /// parameters that it uses.
    pub fn trace<T: Clone>(&self, find: impl Fn(&'a Expr) -> Option<T>) -> Traced<T> {
        let mut traced = Traced(vec![None; self.program.declarations.len()]);
        for declaration in self.model.bindings.order().iter().map(|&id| &self.program[id]) {
            if matches!(
                declaration.kind,
                DeclKind::Var { .. } | DeclKind::Param { .. } | DeclKind::Assignment(_)
            ) {
                let found = declaration.expressions().find_map(|value| traced.within(self, value, &find));
                traced.0[declaration.id.index()] = found;
            }
        }
        traced
    }
}

pub struct Traced<T>(Vec<Option<T>>);

impl<T: Clone> Traced<T> {
    /// The first thing that `find` gives for a part of `value`, or gave for a declaration that it names.
    pub fn within<'a>(
        &self,
        file: &File<'a>,
        value: &'a Expr,
        find: impl Fn(&'a Expr) -> Option<T>,
    ) -> Option<T> {
        let mut found = None;
        value.walk(&mut |part| {
            if found.is_none() {
                found = find(part).or_else(|| self.0[file.named(part)?.id.index()].clone());
            }
        });
        found
    }
}
