//! Checks the bodies of resources and modules, and gives them the types under which they are read.

use tendon_diagnostics::{Diagnostic, closest};

use super::Checker;
use super::bodies::{self, COMMON, IDENTITY, RELATIONS};
use super::explain::{coded, experimental};
use super::types::{Direction, Kind, Nature, Object, Provided, Type, mismatches};
use crate::syntax::{Body, DeclId, Declaration, Expr, ExprKind, Member, Module, Resource};

impl Checker<'_> {
    pub(super) fn resource(&mut self, declaration: &Declaration, resource: &Resource) -> Type {
        let body = &resource.body;
        let Some(type_name) = self.resource_type(declaration.id).cloned() else {
            self.body(declaration, body, Some(&Type::Any));
            let is_named = self.resource_types[declaration.id.index()].is_some();
            return if is_named { repeated(body, Type::Any) } else { Type::Invalid };
        };
        let written = |direction| {
            type_name.data.as_ref().map(|data| variant(Provided::of(data.body(), direction), &body.object))
        };
        let expected = match written(Direction::Input) {
            _ if resource.existing => bodies::existing(&body.object),
            Some(Type::Object(listed)) => bodies::writable(Some(&listed)),
            Some(tagged @ Type::Tagged(_)) if lacks_tag(&tagged, &body.object) => tagged,
            _ => {
                self.warn_of_typos(&body.object);
                bodies::writable(None)
            }
        };
        self.body(declaration, body, Some(&expected));
        self.check_relations(declaration, resource, &type_name);
        let listed = written(Direction::Output);
        self.check_listed_name(&body.object, listed.as_ref().and_then(Type::as_object));
        let listed = if let Some(Type::Object(listed)) = &listed { Some(listed) } else { None };
        repeated(body, bodies::readable(&type_name, listed))
    }

    /// The type data describes a resource's own name, without those of its parents.
    fn check_listed_name(&mut self, object: &Expr, listed: Option<&Object>) {
        let (Some(value), Some(listed)) = (object.property("name"), listed.and_then(|it| it.get("name")))
        else {
            return;
        };
        let Some(own) = self.type_of(value.id).as_text().and_then(|name| name.rsplit('/').next()) else {
            return;
        };
        for mismatch in mismatches(&Type::Text(own.into()), &listed.ty) {
            self.explain(&mismatch, value, value.span);
        }
    }

    /// Without type data any property may be right, but one that is nearly a common one is worth a word.
    fn warn_of_typos(&mut self, object: &Expr) {
        let known = || COMMON.into_iter().chain(IDENTITY).chain(RELATIONS);
        for (key, name) in object.properties().filter_map(|(key, _)| Some((key, key.as_str()?))) {
            if !known().any(|it| it.eq_ignore_ascii_case(name))
                && let Some(near) = closest(name, known()).filter(|near| near.len() > 5)
            {
                let warning = Diagnostic::warning(format!("`{name}` is not a usual property of a resource"));
                self.report.add(key.span, warning.code("BCP089").help(format!("did you mean `{near}`?")));
            }
        }
    }

    pub(super) fn module(&mut self, declaration: &Declaration, module: &Module) -> Type {
        let body = &module.body;
        let Some(template) = self.interfaces.get(&declaration.id) else {
            self.body(declaration, body, None);
            return Type::Invalid;
        };
        let params = body.object.property("params");
        let has_spread = params.is_some_and(|params| spreads(params).next().is_some());
        let parameters =
            template.parameters(&|name| has_spread || params.is_some_and(|it| it.property(name).is_some()));
        let (outputs, scope) = (template.outputs(), template.scope());
        self.body(declaration, body, Some(&bodies::of_module(parameters)));
        if let Some(params) = params.filter(|it| !matches!(it.kind, ExprKind::Object(_) | ExprKind::Missing))
        {
            self.report.error(params.span, "BCP183", "`params` must be written as an object");
        }
        if let Some((key, _)) =
            body.object.properties().find(|(key, _)| key.as_str() == Some("extensionConfigs"))
        {
            self.report.add(key.span, experimental("extensionConfigs", "moduleExtensionConfigs"));
        }
        self.check_module_scope(declaration, body, scope);
        repeated(body, bodies::readable_module(outputs))
    }

    fn body(&mut self, declaration: &Declaration, body: &Body, expected: Option<&Type>) {
        let is_sound = body.header.as_ref().is_none_or(|header| self.loop_header(header));
        body.condition.iter().for_each(|condition| _ = self.condition(condition));
        let Some(expected) = expected.filter(|_| is_sound) else {
            self.infer(&body.object);
            return;
        };
        self.expect(&body.object, expected, declaration.name.span);
        for spread in spreads(&body.object) {
            self.report.error(
                spread.span,
                "BCP401",
                "`...` cannot be used at the top level of a resource or module",
            );
        }
        if let Some(list) = body.object.property("dependsOn") {
            self.depends_on(list);
        }
    }

    fn depends_on(&mut self, list: &Expr) {
        let items = match &list.unwrapped().kind {
            ExprKind::Array(items) => items.as_slice(),
            ExprKind::For { body, .. } => std::slice::from_ref(&**body),
            _ => std::slice::from_ref(list),
        };
        for item in items {
            if self.refuse_any(item) || is_dependency(self.type_of(item.id), 2) {
                continue;
            }
            let ty = self.type_of(item.id);
            let diagnostic = coded("BCP034", format!("`dependsOn` takes resources and modules, not `{ty}`"));
            self.report.add(item.span, diagnostic.help("write the symbolic name alone"));
        }
    }

    /// The compiler has to see which resource is meant, and `any()` hides it.
    pub(super) fn refuse_any(&mut self, value: &Expr) -> bool {
        let is_any = self.model.built_in_call(value.unwrapped()).is_some_and(|(name, _)| name == "any");
        if is_any {
            self.report.error(value.span, "BCP176", "`any()` cannot be used here");
        }
        is_any
    }

    /// Whether reading the resource or module may find nothing.
    pub(super) fn may_be_absent(&self, id: DeclId) -> bool {
        let declaration = &self.program[id];
        let condition = declaration.body().and_then(|body| body.condition.as_ref());
        condition.is_some_and(|it| !matches!(self.type_of(it.id), Type::Bool(Some(true))))
            || declaration.decorator("nullIfNotFound").is_some()
    }
}

fn repeated(body: &Body, ty: Type) -> Type {
    if body.header.is_some() { Type::array(ty) } else { ty }
}

fn spreads(object: &Expr) -> impl Iterator<Item = &Expr> {
    let members = if let ExprKind::Object(members) = &object.kind { members.as_slice() } else { &[] };
    members.iter().filter_map(|member| if let Member::Spread(value) = member { Some(value) } else { None })
}

fn is_dependency(ty: &Type, depth: u8) -> bool {
    ty.members().iter().all(|member| match member.kind() {
        // The compiler settles `dependsOn`, so a `fail()` there would never run.
        None if matches!(member, Type::Never) => depth < 2,
        None | Some(Kind::Null) => true,
        Some(Kind::Array) => depth == 0 || is_dependency(&member.item(), depth - 1),
        _ => member.as_object().is_some_and(|it| !matches!(it.nature, Nature::Plain)),
    })
}

/// The variant that the body's own discriminator picks, or else the type as it is.
fn variant(ty: Type, object: &Expr) -> Type {
    let ty = ty.resolved();
    let Type::Tagged(tagged) = &ty else { return ty };
    // A child that is declared with its full name, such as `site/web`, is told apart by the last part.
    let tag = object.property(&tagged.discriminator).and_then(|tag| tag.as_str()?.rsplit('/').next());
    tag.and_then(|tag| tagged.variant(tag)).map_or_else(|| ty.clone(), Type::resolved)
}

fn lacks_tag(ty: &Type, object: &Expr) -> bool {
    matches!(ty, Type::Tagged(tagged) if object.property(&tagged.discriminator).is_none())
}
