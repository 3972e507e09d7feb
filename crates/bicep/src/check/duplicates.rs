//! Finds resources and modules that are sure to get the same id.

use foldhash::HashMap;
use tendon_diagnostics::{Diagnostic, Location};

use super::explain::{coded, severity};
use super::scopes::Named;
use super::types::Type;
use super::{Checker, Meaning};
use crate::syntax::{Body, DeclId, DeclKind, Declaration, Expr, ExprKind};

/// Equal keys mean equal values. Different keys may still be equal values, which the plan finds.
#[derive(PartialEq, Eq, Hash)]
enum Key<'a> {
    Absent,
    Text(String),
    /// The source of an expression without names in it, such as `resourceGroup('a')`.
    Literal(&'a str),
    Computed(&'a str),
    Declared(DeclId),
}

impl<'a> Checker<'a> {
    pub(super) fn refuse_duplicates(&mut self) {
        let mut seen = HashMap::default();
        for declaration in &self.program.declarations {
            let Some(body) = declaration.body().filter(|_| !declaration.broken) else { continue };
            let Some(name) = body.object.property("name") else { continue };
            self.warn_of_constant_name(declaration, body);
            let Some(identity) = self.identity(declaration, body, name) else { continue };
            let is_literal = matches!(identity[3], Key::Text(_))
                && !identity.iter().any(|key| matches!(key, Key::Computed(_)));
            let first: &Declaration = seen.entry(identity).or_insert(declaration);
            if first.id != declaration.id {
                let (code, what) =
                    if first.as_resource().is_some() { ("BCP121", "resource") } else { ("BCP122", "module") };
                let message = format!("the {what} `{}` has the same name in the same scope", first.name.text);
                let place = Location::new(self.model.file, first.name.span);
                let mut diagnostic = coded(code, message).note(format!("it is declared at {place}"));
                // Bicep compares literals only, so files with other duplicates compile.
                diagnostic.severity = severity(is_literal);
                self.report.add(name.span, diagnostic);
            }
        }
    }

    /// The type, scope, parent and name of something that is always deployed.
    fn identity(&self, declaration: &Declaration, body: &Body, name: &Expr) -> Option<[Key<'a>; 4]> {
        if self.may_be_absent(declaration.id) || self.model.bindings.is_cyclic(declaration.id) {
            return None;
        }
        let (ty, holder) = match &declaration.kind {
            DeclKind::Resource(resource) if resource.existing => return None,
            DeclKind::Resource(resource) => {
                (Key::Text(self.resource_type(declaration.id)?.name.to_lowercase()), resource.nested_in)
            }
            _ => (self.interfaces.get(&declaration.id).map(|_| Key::Absent)?, None),
        };
        let is_own_scope = |value: &Expr| {
            self.model
                .built_in_call(value)
                .is_some_and(|(name, args)| args.is_empty() && self.scope.is_some_and(|it| it.name() == name))
        };
        let key = |value: Option<&Expr>| value.map_or(Some(Key::Absent), |value| self.key(value));
        let scope = key(body.object.property("scope").filter(|value| !is_own_scope(value)))?;
        let parent = holder.map(Key::Declared).or_else(|| key(body.object.property("parent")))?;
        Some([ty, scope, parent, self.key(name)?])
    }

    fn key(&self, value: &Expr) -> Option<Key<'a>> {
        match (self.type_of(value.id), self.meaning(value.id)) {
            (Type::Invalid | Type::Null, _) => None,
            _ if self.uses_local(value) => None,
            (Type::Text(text), _) => Some(Key::Text(text.to_lowercase())),
            (_, Meaning::Value(id)) => Some(Key::Declared(id)),
            _ => {
                let source = self.source(value);
                let is_computed =
                    value.any(&|part| matches!(part.kind, ExprKind::Name(_) | ExprKind::Property { .. }));
                Some(if is_computed { Key::Computed(source) } else { Key::Literal(source) })
            }
        }
    }

    fn uses_local(&self, value: &Expr) -> bool {
        value.any(&|part| matches!(self.meaning(part.id), Meaning::Local(_)))
    }

    fn warn_of_constant_name(&mut self, declaration: &Declaration, body: &Body) {
        let Some(header) = &body.header else { return };
        let mut parts = ["name", "scope", "parent"].into_iter().filter_map(|name| body.object.property(name));
        let is_existing = declaration.as_resource().is_some_and(|resource| resource.existing);
        if !is_existing && !parts.any(|part| self.uses_local(part) || self.type_of(part.id).is_invalid()) {
            let warning = Diagnostic::warning("every turn of this loop has the same name");
            let help = format!("use `{}` in `name`", header.item.name.text);
            self.report.add(declaration.name.span, warning.code("BCP179").help(help));
        }
    }
}
