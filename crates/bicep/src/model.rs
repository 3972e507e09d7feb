//! All that is known of one file before it is checked and lowered.

use std::sync::Arc;

use foldhash::HashMap;
use tendon_arm::Json;
use tendon_diagnostics::SourceFile;
use tendon_types::TypeIndex;

use crate::bind::{Bindings, Namespace, Symbol};
use crate::check::Declared;
use crate::project::Linked;
use crate::project::config::Config;
use crate::project::extensions::Extensions;
use crate::syntax::{DeclId, DeclKind, Expr, ExprKind, NodeId, Program};

#[derive(Clone, Copy)]
pub struct Model<'a> {
    pub file: &'a Arc<SourceFile>,
    pub program: &'a Program,
    pub bindings: &'a Bindings,
    pub types: &'a TypeIndex,
    /// The file behind each module, import, `using` and `extends`, unless that was reported as failed.
    pub links: &'a HashMap<DeclId, Linked>,
    /// What is known of each of the others, if it was only its own errors that failed it.
    pub broken: &'a HashMap<DeclId, Arc<Declared>>,
    pub extensions: &'a Extensions,
    pub config: &'a Config,
    /// The value of each `load*()` call that did not fail.
    pub loaded: &'a HashMap<NodeId, Json>,
    /// Values that the caller puts in place of a parameters file's own, or adds to them.
    pub overrides: &'a serde_json::Map<String, Json>,
}

impl<'a> Model<'a> {
    pub fn symbol(&self, expr: &Expr) -> Option<Symbol> {
        self.bindings.symbol(expr.id)
    }

    /// The declaration that `expr` names, or else the expression that it is, through any variables that only pass it on.
    pub fn behind(&self, expr: &'a Expr) -> Result<DeclId, &'a Expr> {
        let expr = expr.unwrapped();
        let (Some(Symbol::Declared(id)), ExprKind::Name(_) | ExprKind::Nested { .. }) =
            (self.symbol(expr), &expr.kind)
        else {
            return Err(expr);
        };
        let origin = self.bindings.origin(id);
        match &self.program[origin].kind {
            DeclKind::Var { value, .. } => Err(value.unwrapped()),
            _ => Ok(origin),
        }
    }

    /// The name and arguments of a call of a built-in function, with or without `sys.` or `az.`.
    pub fn built_in_call<'e>(&self, expr: &'e Expr) -> Option<(&'e str, &'e [Expr])> {
        let ExprKind::Call { base, name, args } = &expr.kind else { return None };
        let built_in = match base {
            Some(base) => {
                matches!(self.symbol(base), Some(Symbol::Namespace(Namespace::Az | Namespace::Sys)))
            }
            None => self.symbol(expr).is_none(),
        };
        built_in.then_some((&name.text, args))
    }

    /// The compiled form of the file that a declaration names: a template, with `null` in place of its
    /// modules' templates, or for `extends` a parameters document.
    pub fn template(&self, id: DeclId) -> Option<&'a Json> {
        self.links.get(&id).map(|linked| &linked.unit.json)
    }

    pub fn inherited(&self) -> Option<&'a serde_json::Map<String, Json>> {
        inherited(self.program, self.links)
    }

    /// The value of an inherited parameter, unless it is known only at the deployment.
    pub fn inherited_value(&self, name: &str) -> Option<&'a Json> {
        self.overrides.get(name).or_else(|| self.inherited()?.get(name)?.get("value"))
    }
}

/// The entries that a parameters file takes over from the one it extends.
pub fn inherited<'a>(
    program: &Program,
    links: &'a HashMap<DeclId, Linked>,
) -> Option<&'a serde_json::Map<String, Json>> {
    let (_, extended) = links
        .iter()
        .filter(|(id, _)| matches!(program[**id].kind, DeclKind::Extends(_)))
        .min_by_key(|(id, _)| id.index())?;
    extended.unit.json["parameters"].as_object()
}
