//! What each resource and module waits for.
//!
//! An `existing` resource is waited for only where it is read, and only in `languageVersion` 2.0.
//! Otherwise its user waits for what that resource would have waited for.

use foldhash::HashMap;
use indexmap::IndexSet;
use tendon_arm::expression::Expr as Arm;

use super::expression::loop_locals;
use super::identity::is_runtime_call;
use super::{Instance, Lowered, Lowerer};
use crate::bind::Symbol;
use crate::syntax::{DeclId, DeclKind, Declaration, Expr, ExprKind, NodeId};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Strength {
    /// Needs only the resource's identity.
    Weak,
    Read,
    /// Listed in `dependsOn` by the author.
    Authored,
}

#[derive(Clone, Copy)]
struct Use<'a> {
    target: DeclId,
    /// The whole `target[index]`.
    indexed: Option<&'a Expr>,
    /// The `variable[index]` by which one item of a variable's loop led here.
    item: Option<&'a Expr>,
    strength: Strength,
}

/// The resources and modules that each declaration names, itself or through variables.
#[derive(Default)]
pub struct Uses<'a>(HashMap<DeclId, Vec<Use<'a>>>);

pub struct Dependencies {
    pub entries: Vec<Arm>,
    /// Those that the author listed in `dependsOn`.
    pub authored: Vec<DeclId>,
}

struct Collector<'a, 'l> {
    lowerer: &'l Lowerer<'a>,
    known: &'l Uses<'a>,
    found: Vec<Use<'a>>,
}

impl<'a> Collector<'a, '_> {
    fn declaration(&mut self, declaration: &'a Declaration) {
        let Some(body) = declaration.body() else {
            return declaration.expressions().for_each(|value| self.visit(value, Strength::Read));
        };
        let holder = self.lowerer.holder(declaration.id);
        self.found.extend(holder.map(|target| Use {
            target,
            indexed: None,
            item: None,
            strength: Strength::Weak,
        }));
        let header = body.header.iter().map(|header| &header.source);
        header.chain(&body.condition).for_each(|value| self.visit(value, Strength::Read));
        for (key, value) in body.object.properties() {
            self.visit(key, Strength::Read);
            match key.as_str() {
                Some("parent" | "scope") => self.visit(value, Strength::Weak),
                Some("dependsOn") => self.visit(value, Strength::Authored),
                _ => self.visit(value, Strength::Read),
            }
        }
    }

    fn visit(&mut self, expr: &'a Expr, strength: Strength) {
        let program = self.lowerer.program;
        let on_property = |name: Option<&str>| match name {
            _ if strength == Strength::Authored => strength,
            Some("id" | "name" | "type" | "apiVersion") => Strength::Weak,
            _ => Strength::Read,
        };
        match &expr.kind {
            ExprKind::Name(_) | ExprKind::Nested { .. } => match self.lowerer.model.symbol(expr) {
                Some(Symbol::Declared(target)) if program[target].body().is_some() => {
                    self.found.push(Use { target, indexed: None, item: None, strength });
                }
                Some(Symbol::Declared(variable)) => self.through_variable(expr, variable, strength),
                _ => {}
            },
            ExprKind::Index { base, index, .. } => {
                match self.lowerer.declared(base) {
                    Ok(target) if self.lowerer.is_collection(&Instance { id: target, index: None }) => {
                        self.found.push(Use { target, indexed: Some(expr), item: None, strength });
                    }
                    Err(Expr { kind: ExprKind::For { .. }, .. }) => {
                        let first = self.found.len();
                        self.visit(base, on_property(None));
                        self.found[first..].iter_mut().for_each(|each| each.item = Some(expr));
                    }
                    _ => self.visit(base, on_property(index.as_str())),
                }
                self.visit(index, Strength::Read);
            }
            ExprKind::Property { base, name, .. } => self.visit(base, on_property(Some(&name.text))),
            ExprKind::Call { base: Some(base), args, .. } => {
                self.visit(base, Strength::Weak);
                args.iter().for_each(|arg| self.visit(arg, Strength::Read));
            }
            ExprKind::Paren(inner) | ExprKind::NonNull(inner) => self.visit(inner, strength),
            _ => expr.for_each_child(|child| self.visit(child, on_property(None))),
        }
    }

    fn through_variable(&mut self, expr: &'a Expr, variable: DeclId, strength: Strength) {
        let is_alias = self.lowerer.declared(expr).is_ok();
        let inherited = self.known.0.get(&variable).into_iter().flatten();
        let keeps_own = strength != Strength::Authored && !is_alias;
        self.found.extend(inherited.map(|each| if keeps_own { *each } else { Use { strength, ..*each } }));
    }
}

impl<'a> Lowerer<'a> {
    pub(super) fn uses(&self) -> Uses<'a> {
        let mut uses = Uses::default();
        for declaration in self.model.bindings.order().iter().map(|&id| &self.program[id]) {
            if declaration.body().is_none() && !matches!(declaration.kind, DeclKind::Var { .. }) {
                continue;
            }
            let mut collector = Collector { lowerer: self, known: &uses, found: Vec::new() };
            collector.declaration(declaration);
            let (mut found, mut seen) = (collector.found, IndexSet::new());
            found.retain(|each| {
                seen.insert((
                    each.target,
                    [each.indexed, each.item].map(|expr| expr.map(|it| it.id)),
                    each.strength,
                ))
            });
            uses.0.insert(declaration.id, found);
        }
        uses
    }

    pub(super) fn dependencies(&mut self, instance: &Instance, uses: &Uses<'a>) -> Lowered<Dependencies> {
        let (mut waited_for, mut authored) = (IndexSet::new(), Vec::new());
        let mut passed_through = IndexSet::from([instance.clone()]);
        let mut next = 0;
        while let Some(user) = passed_through.get_index(next).cloned() {
            for each in uses.0.get(&user.id).into_iter().flatten() {
                let target = self.within(&user, |this| this.used_instance(each))?;
                let is_declared = self.symbolic && each.strength != Strength::Weak;
                if self.is_existing(target.id) && (!is_declared || self.has_runtime_identity(target.id)) {
                    passed_through.insert(target);
                    continue;
                }
                authored.extend((each.strength == Strength::Authored).then_some(target.id));
                waited_for.insert(target);
            }
            next += 1;
        }
        let is_covered = |each: &Instance| {
            each.index.is_some() && waited_for.contains(&Instance { id: each.id, index: None })
        };
        let mut needed: Vec<_> = waited_for.iter().filter(|each| !is_covered(each)).collect();
        needed.sort_by_cached_key(|each| self.symbol(each.id).to_lowercase());
        let entries = needed.into_iter().map(|each| self.handle(each)).collect::<Lowered<IndexSet<_>>>()?;
        Ok(Dependencies { entries: entries.into_iter().collect(), authored })
    }

    /// An index that needs the variable of an inner loop or a lambda is not known yet: all are waited for.
    fn used_instance(&mut self, used: &Use<'a>) -> Lowered<Instance> {
        if let Some(Expr { kind: ExprKind::Index { base, index, from_end: false, .. }, .. }) = used.item
            && let Err(Expr { kind: ExprKind::For { header, .. }, .. }) = self.declared(base)
            && self.has_all_locals(index)
        {
            let locals = loop_locals(header, self.expr(index)?);
            return self.with_locals(locals, |this| this.used_instance(&Use { item: None, ..*used }));
        }
        let whole = Instance { id: used.target, index: None };
        let Some(indexed) = used.indexed.filter(|indexed| self.has_all_locals(indexed)) else {
            return Ok(whole);
        };
        let instance = self.instance(indexed)?;
        let is_runtime =
            |instance: &Instance| instance.index.iter().any(|index| index.any(&mut is_runtime_call));
        Ok(instance.filter(|instance| !is_runtime(instance)).unwrap_or(whole))
    }

    fn has_all_locals(&self, expr: &Expr) -> bool {
        let mut bound: Vec<NodeId> = self.locals.iter().map(|(id, _)| *id).collect();
        let mut complete = true;
        expr.walk(&mut |inner| match (&inner.kind, self.model.symbol(inner)) {
            (ExprKind::Lambda { params, .. }, _) => bound.extend(params.iter().map(|param| param.id)),
            (_, Some(Symbol::Local(local))) => complete &= bound.contains(&local),
            _ => {}
        });
        complete
    }
}
