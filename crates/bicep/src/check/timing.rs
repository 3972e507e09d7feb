//! Values that must be known when a deployment starts. Azure lays out all resources before it deploys or
//! reads any, so their names, places, conditions and counts cannot wait for an answer.

use tendon_diagnostics::Span;

use super::explain::coded;
use super::types::{Nature, Type};
use super::{Checker, Meaning, bodies, builtins};
use crate::constant::constant;
use crate::syntax::{Body, DeclId, DeclKind, Declaration, Expr, ExprKind};

/// Whether Azure evaluates this top-level property of a resource at the start.
fn is_early(property: &str) -> bool {
    !matches!(property, "properties" | "eTag" | "scale") && bodies::is_common(property)
}

/// Whether a resource has this property before it is deployed or read.
pub(super) fn is_identity(property: &str) -> bool {
    matches!(property, "id" | "name" | "type" | "apiVersion")
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum When {
    AtStart,
    /// The template asks Azure for it, but that is for another check to refuse, or Bicep lets it pass.
    Asked,
    Late,
}

/// A part of an expression that has to wait, and why.
struct Late {
    span: Span,
    cause: Cause,
    when: When,
}

impl Late {
    fn identity(span: Span, id: DeclId) -> Self {
        Self { span, cause: Cause::Identity(id), when: When::Late }
    }
}

fn latest<'l>(parts: impl IntoIterator<Item = &'l Late>) -> When {
    parts.into_iter().map(|part| part.when).max().unwrap_or(When::AtStart)
}

enum Cause {
    Read(DeclId),
    /// The id of an `existing` resource whose name or scope has to wait.
    Identity(DeclId),
    Variable(DeclId),
    Function(String),
}

impl Checker<'_> {
    pub(super) fn check_timing(&mut self, declaration: &Declaration) {
        if self.scope.is_none() || self.model.bindings.is_cyclic(declaration.id) {
            return;
        }
        match &declaration.kind {
            DeclKind::Var { value, .. } => {
                let mut when = self.when_known(value);
                if let ExprKind::For { body, .. } = &value.unwrapped().kind {
                    self.require_early(body, "BCP182", "the body of a variable's loop");
                    when = when.min(When::Asked);
                }
                self.when[declaration.id.index()] = when;
            }
            DeclKind::Func(function) => {
                return self.require_early(&function.body, "BCP341", "the body of a function");
            }
            DeclKind::Param { .. } => return,
            _ => declaration.body().into_iter().for_each(|body| self.time_body(declaration, body)),
        }
        if let Some(list) = declaration.body().and_then(|body| body.object.property("dependsOn")) {
            self.time_dependencies(declaration, list);
        }
        declaration.expressions().for_each(|value| value.walk(&mut |part| self.time_part(part)));
    }

    fn time_body(&mut self, declaration: &Declaration, body: &Body) {
        if let Some(header) = &body.header {
            self.require_early(&header.source, "BCP178", "the array of a loop");
        }
        let resource = declaration.as_resource();
        let is_existing = resource.is_some_and(|resource| resource.existing);
        if let Some(condition) = body.condition.as_ref().filter(|_| !is_existing) {
            self.require_early(condition, "BCP177", "the condition of a resource or module");
        }
        let holder = resource.and_then(|it| it.nested_in);
        self.has_late_condition[declaration.id.index()] = holder
            .is_some_and(|it| self.has_late_condition[it.index()])
            || is_existing && body.condition.iter().any(|it| self.when_known(it) != When::AtStart);
        if resource.is_some() && self.resource_type(declaration.id).is_none() {
            return;
        }
        let mut late = Vec::new();
        if let Some(holder) = holder {
            late.push((
                "parent",
                Late { when: self.when[holder.index()], ..Late::identity(declaration.name.span, holder) },
            ));
        }
        for (key, value) in body.object.properties() {
            let parts = match key.as_str() {
                Some("scope" | "parent") => self.late_place(value),
                Some(name) if matches!(name, "name" | "identity") || resource.is_some() && is_early(name) => {
                    self.late_parts(value)
                }
                _ => continue,
            };
            late.extend(parts.into_iter().map(|part| (key.as_str().unwrap_or_default(), part)));
        }
        // An `existing` resource is not laid out. It may wait, and then so does its id.
        if is_existing {
            self.when[declaration.id.index()] = latest(late.iter().map(|(_, part)| part));
        } else {
            late.into_iter()
                .for_each(|(property, part)| self.refuse(part, "BCP120", &format!("`{property}`")));
        }
    }

    /// An `existing` resource with a late id is not in the template, so it has no place in its order.
    fn time_dependencies(&mut self, declaration: &Declaration, list: &Expr) {
        if self.is_late(declaration.id) {
            return self.report.error(list.span, "BCP433", "an `existing` resource whose name or scope is not known at the start cannot have `dependsOn`");
        }
        // Bicep lets a module name one, and has it wait for what the id is made from.
        if declaration.as_resource().is_none() {
            return;
        }
        list.for_each_child(|item| {
            if let Some(id) = self.instance(item).filter(|&id| self.has_late_name(id)) {
                self.refuse(Late::identity(item.span, id), "BCP434", "an item of `dependsOn`");
            }
        });
    }

    /// For Bicep it is only the name that counts here, its own or that of the resource which holds it.
    fn has_late_name(&self, id: DeclId) -> bool {
        let (Some(resource), true) = (self.program[id].as_resource(), self.is_late(id)) else {
            return false;
        };
        let property = |name| resource.body.object.property(name);
        let holder = property("parent").or(property("scope")).and_then(|place| self.instance(place));
        property("name").is_some_and(|name| self.when_known(name) == When::Late)
            || holder.or(resource.nested_in).is_some_and(|holder| self.has_late_name(holder))
    }

    fn time_part(&mut self, part: &Expr) {
        if let ExprKind::For { header, .. } = &part.kind {
            self.require_early(&header.source, "BCP178", "the array of a loop");
        } else if let Some((name, args)) = self.runtime_call(part).filter(|(name, _)| !name.contains("Zone"))
        {
            let what = format!("the resource that `{name}` asks");
            args.iter().take(2).for_each(|argument| self.require_early(argument, "BCP181", &what));
        } else if let Some((base, id)) = self.late_read(part).filter(|&(_, id)| self.is_late(id)) {
            let what = format!("the name of a resource that is read, here `{}`,", self.program[id].name.text);
            self.refuse(Late::identity(base.span, id), "BCP307", &what);
        }
    }

    fn is_late(&self, id: DeclId) -> bool {
        self.when[id.index()] == When::Late
    }

    pub(super) fn when_known(&self, expr: &Expr) -> When {
        latest(&self.late_parts(expr))
    }

    pub(super) fn require_early(&mut self, value: &Expr, code: &str, what: &str) {
        self.late_parts(value).into_iter().for_each(|part| self.refuse(part, code, what));
    }

    fn refuse(&mut self, late: Late, code: &str, what: &str) {
        if late.when != When::Late {
            return;
        }
        let name = |id: DeclId| &self.program[id].name.text;
        let note = match late.cause {
            Cause::Read(id) if self.program[id].as_resource().is_none() => {
                format!("of `{}`, only `name` is known that early", name(id))
            }
            Cause::Read(id) => {
                format!("of `{}`, only `id`, `name`, `type` and `apiVersion` are known that early", name(id))
            }
            Cause::Identity(id) => format!(
                "the name or scope of `{}` comes from something that is deployed or read first",
                name(id)
            ),
            Cause::Variable(id) => {
                format!("`{}` comes from something that is deployed or read first", name(id))
            }
            Cause::Function(function) => format!("`{function}` is answered during the deployment"),
        };
        let diagnostic = coded(code, format!("{what} must be known when the deployment starts")).note(note);
        self.report.add(
            late.span,
            diagnostic.help("work the value out from parameters, or pass it to a module and use it there"),
        );
    }

    fn runtime_call<'e>(&self, expr: &'e Expr) -> Option<(&'e str, &'e [Expr])> {
        let (name, args) = self.model.built_in_call(expr)?;
        builtins::overloads(name).first()?.has("runtime").then_some((name, args))
    }

    /// For `resource.properties` or `resource.listKeys()`, which ask Azure: the resource, as written and declared.
    pub(super) fn late_read<'e>(&self, expr: &'e Expr) -> Option<(&'e Expr, DeclId)> {
        let (base, is_early) = self.read(expr)?;
        self.instance(base).filter(|_| !is_early).map(|id| (base, id))
    }

    /// The base of an access or method call, and whether a resource would have the answer at the start.
    fn read<'e>(&self, expr: &'e Expr) -> Option<(&'e Expr, bool)> {
        match &expr.kind {
            ExprKind::Property { base, name, .. } => {
                Some((base, is_identity(&name.text) || name.text.is_empty()))
            }
            ExprKind::Index { base, index, .. } => {
                let key = self.type_of(index.id);
                Some((
                    base,
                    key.is_invalid() || key.members().iter().all(|it| it.as_text().is_some_and(is_identity)),
                ))
            }
            ExprKind::Call { base: Some(base), name, .. } => Some((base, name.text == "getSecret")),
            _ => None,
        }
    }

    fn late_parts(&self, expr: &Expr) -> Vec<Late> {
        let mut found = Vec::new();
        self.find_late(expr, &mut found);
        found
    }

    /// In `scope` and `parent`, a resource stands for its id.
    fn late_place(&self, value: &Expr) -> Vec<Late> {
        let mut found = Vec::new();
        let is_scope = |ty: &Type| ty.as_object().is_some_and(|it| matches!(it.nature, Nature::Scope(_)));
        match self.instance_behind(value) {
            Some((id, index)) => self.find_late_identity(value, id, index, &mut found),
            None if self.type_of(value.id).members().iter().all(is_scope) => {
                self.find_late(value, &mut found)
            }
            None => {}
        }
        found
    }

    fn find_late(&self, expr: &Expr, found: &mut Vec<Late>) {
        let mut add = |cause, when| found.push(Late { span: expr.span, cause, when });
        if let Some((base, is_early)) = self.read(expr)
            && let Some((id, index)) = self.instance_behind(base)
            // Bicep takes a variable that holds one resource for a read of it.
            && (self.instance(base).is_some() || matches!(base.unwrapped().kind, ExprKind::Index { .. }))
        {
            if !is_early && !self.type_of(expr.id).is_invalid() {
                return add(Cause::Read(id), When::Late);
            }
            if self.asks_for_identity(expr, id) {
                add(Cause::Read(id), When::Asked);
            }
            return self.find_late_identity(base, id, index, found);
        }
        match (self.instance(expr), self.meaning(expr.id), self.model.built_in_call(expr)) {
            (Some(id), ..) => add(Cause::Read(id), When::Late),
            (_, Meaning::Value(id), _) => match self.program[id].body() {
                Some(_) => add(Cause::Read(id), When::Asked),
                None if self.when[id.index()] == When::AtStart => {}
                None => add(Cause::Variable(id), self.when[id.index()]),
            },
            (.., Some(("nameof", _))) => {}
            (.., Some((name, _))) if self.runtime_call(expr).is_some() => {
                add(Cause::Function(name.to_owned()), When::Late)
            }
            _ if matches!(expr.kind, ExprKind::Nested { .. }) => {}
            _ => expr.for_each_child(|child| self.find_late(child, found)),
        }
    }

    /// Whether a read of an id, name, type or version needs Azure's answer all the same.
    fn asks_for_identity(&self, read: &Expr, id: DeclId) -> bool {
        let (is_safe, has_open_key) = match &read.kind {
            ExprKind::Property { safe, .. } => (*safe, false),
            ExprKind::Index { index, safe, .. } => (*safe, constant(&self.model, index).is_none()),
            _ => (false, false),
        };
        has_open_key || is_safe && self.has_late_condition[id.index()] || self.extension_of(id).is_some()
    }

    fn find_late_identity(&self, instance: &Expr, id: DeclId, index: Option<&Expr>, found: &mut Vec<Late>) {
        if self.when[id.index()] != When::AtStart {
            found.push(Late { when: self.when[id.index()], ..Late::identity(instance.span, id) });
        } else if let Some(index) = index {
            self.find_late(index, found);
        }
    }
}
