//! Which resource an expression means, and that resource's type, name, scope and id.

use tendon_arm::expression::Expr as Arm;
use tendon_arm::{DEPLOYMENTS, ScopeKind};

use super::expression::{format, loop_locals};
use super::{Instance, Lowered, Lowerer};
use crate::check::Site;
use crate::emit::Value;
use crate::syntax::{DeclId, Expr, ExprKind};

pub const DEPLOYMENT_VERSION: &str = "2025-04-01";
pub const MANAGEMENT_GROUP_TYPE: &str = "Microsoft.Management/managementGroups";

/// Where a resource or module goes. A part that is `None` is that of the current deployment.
pub enum Scope {
    Tenant,
    ManagementGroup(Option<Arm>),
    Subscription(Option<Arm>),
    ResourceGroup {
        subscription: Option<Arm>,
        name: Option<Arm>,
    },
    /// The id of the resource that is extended.
    Resource(Arm),
}

impl From<ScopeKind> for Scope {
    fn from(kind: ScopeKind) -> Self {
        match kind {
            ScopeKind::Tenant => Self::Tenant,
            ScopeKind::ManagementGroup => Self::ManagementGroup(None),
            ScopeKind::Subscription => Self::Subscription(None),
            ScopeKind::ResourceGroup => Self::ResourceGroup { subscription: None, name: None },
        }
    }
}

pub fn current_subscription() -> Arm {
    Arm::call("subscription", []).member("subscriptionId")
}

impl Scope {
    /// The id of what has this type and these names here.
    pub fn id(self, type_and_names: Vec<Arm>) -> Arm {
        let extension = "extensionResourceId";
        let (function, first) = match self {
            Self::Tenant => ("tenantResourceId", None),
            Self::Subscription(subscription) => ("subscriptionResourceId", subscription),
            Self::ResourceGroup { name: None, .. } => ("resourceId", None),
            Self::ResourceGroup { subscription, name: Some(name) } => {
                let parts = [subscription.unwrap_or_else(current_subscription), name];
                (extension, Some(format("/subscriptions/{0}/resourceGroups/{1}", parts)))
            }
            Self::ManagementGroup(None) => (extension, Some(Arm::call("managementGroup", []).member("id"))),
            Self::ManagementGroup(Some(name)) => {
                (extension, Some(Self::Tenant.id(vec![Arm::string(MANAGEMENT_GROUP_TYPE), name])))
            }
            Self::Resource(id) => (extension, Some(id)),
        };
        Arm::call(function, first.into_iter().chain(type_and_names))
    }
}

/// Whether Azure can evaluate this only once the deployment runs.
pub fn is_runtime_call(expr: &Arm) -> bool {
    let Arm::Call(function, _) = expr else { return false };
    matches!(function.as_str(), "reference" | "references" | "target")
        || function.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("list"))
}

impl<'a> Lowerer<'a> {
    /// The declaration that `expr` names, through any variables that only pass it on.
    pub(super) fn declared(&self, expr: &'a Expr) -> Result<DeclId, &'a Expr> {
        let found = self.model.behind(expr);
        // `any()` only switches the checks off. Around a module it also hides the outputs' wrappers, as in Bicep.
        match found.err().and_then(|value| self.model.built_in_call(value)) {
            Some(("any", [inner]))
                if let Some(id) = self.analysis.instance(inner)
                    && self.program[id].as_resource().is_some() =>
            {
                self.model.behind(inner)
            }
            _ => found,
        }
    }

    /// The resource or module that `expr` names, with or without an index.
    pub(super) fn named_deployable(&self, expr: &'a Expr) -> Option<DeclId> {
        let named = self.declared(expr).or_else(|value| match &value.kind {
            ExprKind::Index { base, .. } => self.declared(base),
            _ => Err(value),
        });
        named.ok().filter(|&id| self.program[id].body().is_some())
    }

    pub(super) fn instance(&mut self, expr: &'a Expr) -> Lowered<Option<Instance>> {
        let (base, index, from_end) = match self.declared(expr) {
            Ok(id) => return Ok(self.program[id].body().map(|_| Instance { id, index: None })),
            Err(Expr { kind: ExprKind::Index { base, index, from_end, .. }, .. }) => (base, index, *from_end),
            Err(_) => return Ok(None),
        };
        let looped =
            self.declared(base).ok().and_then(|id| Some((id, self.program[id].body()?.header.as_ref()?)));
        let Some((id, header)) = looped else { return Ok(None) };
        let mut index = self.expr(index)?;
        if from_end {
            index = Arm::call("sub", [Arm::call("length", [self.expr(&header.source)?]), index]);
        }
        Ok(Some(Instance { id, index: Some(index) }))
    }

    pub(super) fn is_collection(&self, instance: &Instance) -> bool {
        instance.index.is_none() && self.program[instance.id].body().is_some_and(|body| body.header.is_some())
    }

    /// Runs `inside` with the variables of the instance's loop standing for its index and item.
    pub(super) fn within<T>(
        &mut self,
        instance: &Instance,
        inside: impl FnOnce(&mut Self) -> Lowered<T>,
    ) -> Lowered<T> {
        let declaration = &self.program[instance.id];
        let header = declaration.body().and_then(|body| body.header.as_ref());
        let locals = header
            .zip(instance.index.clone())
            .into_iter()
            .flat_map(|(header, index)| loop_locals(header, index));
        self.nested(declaration.name.span, |this| this.with_locals(locals, inside))
    }

    pub(super) fn property(&self, id: DeclId, name: &str) -> Option<&'a Expr> {
        self.program[id].body()?.object.property(name)
    }

    pub(super) fn holder(&self, id: DeclId) -> Option<DeclId> {
        self.program[id].as_resource()?.nested_in
    }

    /// `holder::name`, which is the key of a resource in `languageVersion` 2.0 and the name of its loop.
    pub(super) fn symbol(&self, id: DeclId) -> String {
        let name = &self.program[id].name.text;
        self.holder(id).map_or_else(|| name.to_string(), |holder| format!("{}::{name}", self.symbol(holder)))
    }

    /// The first argument of `reference()` and `list*()`, and an entry of `dependsOn`.
    pub(super) fn handle(&mut self, instance: &Instance) -> Lowered<Arm> {
        let by_name =
            self.is_collection(instance) || self.symbolic && !self.has_runtime_identity(instance.id);
        match (by_name, &instance.index) {
            (false, _) => self.id(instance),
            (true, None) => Ok(Arm::String(self.symbol(instance.id))),
            (true, Some(index)) => {
                Ok(format(format!("{}[{{0}}]", self.symbol(instance.id)), [index.clone()]))
            }
        }
    }

    /// The whole type and the API version of a resource or module.
    pub(super) fn resource_type(&self, id: DeclId) -> (&'a str, &'a str) {
        let known = self.analysis.resource_type(id);
        known.map_or((DEPLOYMENTS, DEPLOYMENT_VERSION), |ty| (&ty.name, &ty.version))
    }

    pub(super) fn extension_of(&self, id: DeclId) -> Option<DeclId> {
        self.analysis.resource_type(id)?.extension
    }

    fn parent(&mut self, instance: &Instance) -> Lowered<Option<Instance>> {
        if let Some(id) = self.holder(instance.id) {
            return Ok(Some(Instance { id, index: None }));
        }
        let Some(parent) = self.property(instance.id, "parent") else { return Ok(None) };
        let found = self.within(instance, |this| this.instance(parent))?;
        found.map(Some).ok_or_else(|| self.unexpected(parent.span, "this parent"))
    }

    /// The instance and its parents, outermost first.
    fn lineage(&mut self, instance: &Instance) -> Lowered<Vec<Instance>> {
        let mut lineage = vec![instance.clone()];
        while let Some(parent) = self.parent(&lineage[0])? {
            lineage.insert(0, parent);
        }
        Ok(lineage)
    }

    /// The `name` property as written.
    pub(super) fn own_name(&mut self, instance: &Instance) -> Lowered<Arm> {
        let declaration = &self.program[instance.id];
        match self.property(instance.id, "name") {
            Some(name) => self.within(instance, |this| this.expr(name)),
            None if declaration.as_resource().is_none() => {
                Ok(generated_name(&declaration.name.text, instance.index.clone()))
            }
            None => {
                Err(self.error(declaration.name.span, "BCP035", "a resource of Azure needs a `name`").help(
                    "if it belongs to an extension, such as Microsoft Graph, declare that with `extension`",
                ))
            }
        }
    }

    /// The `name` in a template, which includes the names of the parents.
    pub(super) fn whole_name(&mut self, instance: &Instance) -> Lowered<Arm> {
        if self.parent(instance)?.is_none() {
            return self.own_name(instance);
        }
        let names = self.name_segments(instance)?;
        let pattern: Vec<_> = (0..names.len()).map(|position| format!("{{{position}}}")).collect();
        Ok(format(pattern.join("/"), names))
    }

    fn name_segments(&mut self, instance: &Instance) -> Lowered<Vec<Arm>> {
        let lineage = self.lineage(instance)?;
        let mut names = lineage.iter().map(|each| self.own_name(each)).collect::<Lowered<Vec<_>>>()?;
        let segments = self.resource_type(lineage[0].id).0.matches('/').count() as i64;
        if segments > 1 {
            let parts = Arm::call("split", [names.remove(0), Arm::string("/")]);
            names.splice(..0, (0..segments).map(|position| parts.clone().index(Arm::Integer(position))));
        }
        Ok(names)
    }

    pub(super) fn id(&mut self, instance: &Instance) -> Lowered<Arm> {
        let mut type_and_names = self.name_segments(instance)?;
        type_and_names.insert(0, Arm::string(self.resource_type(instance.id).0));
        Ok(self.scope(instance)?.unwrap_or(self.target.into()).id(type_and_names))
    }

    /// The scope that the instance or its outermost parent asks for.
    pub(super) fn scope(&mut self, instance: &Instance) -> Lowered<Option<Scope>> {
        let root = self.lineage(instance)?.swap_remove(0);
        let site = self.analysis.site(root.id);
        site.map(|site| self.within(&root, |this| this.scope_at(site))).transpose()
    }

    fn scope_at(&mut self, site: Site<'a>) -> Lowered<Scope> {
        let mut part = |written: Option<&'a Expr>| written.map(|value| self.expr(value)).transpose();
        Ok(match site {
            Site::Tenant => Scope::Tenant,
            Site::ManagementGroup(name) => Scope::ManagementGroup(part(name)?),
            Site::Subscription(id) => Scope::Subscription(part(id)?),
            Site::ResourceGroup { subscription, name } => {
                Scope::ResourceGroup { subscription: part(subscription)?, name: part(name)? }
            }
            Site::Within(kind, written) => {
                let group = self.scope_holder(written)?;
                let name = Some(self.own_name(&group)?);
                match (kind, self.scope(&group)?) {
                    (ScopeKind::ManagementGroup, _) => Scope::ManagementGroup(name),
                    (_, Some(Scope::Subscription(subscription))) => {
                        Scope::ResourceGroup { subscription, name }
                    }
                    _ => Scope::ResourceGroup { subscription: None, name },
                }
            }
            Site::Resource(written) => {
                let holder = self.scope_holder(written)?;
                Scope::Resource(self.id(&holder)?)
            }
        })
    }

    fn scope_holder(&mut self, written: &'a Expr) -> Lowered<Instance> {
        self.instance(written)?.ok_or_else(|| self.unexpected(written.span, "this scope"))
    }

    /// The instance's condition, joined with those of the resources that it is nested in.
    pub(super) fn condition(&mut self, instance: &Instance) -> Lowered<Option<Value>> {
        let outer = self
            .holder(instance.id)
            .map(|id| self.condition(&Instance { id, index: None }))
            .transpose()?
            .flatten();
        let own = self.program[instance.id].body().and_then(|body| body.condition.as_ref());
        let own = own.map(|own| self.within(instance, |this| this.value(own))).transpose()?;
        Ok(outer
            .into_iter()
            .chain(own)
            .reduce(|outer, own| Arm::call("and", [outer.into_expr(), own.into_expr()]).into()))
    }

    pub(super) fn is_existing(&self, id: DeclId) -> bool {
        self.program[id].as_resource().is_some_and(|resource| resource.existing)
    }

    /// An `existing` resource whose id holds a runtime value cannot be declared in a template.
    pub(super) fn has_runtime_identity(&self, id: DeclId) -> bool {
        self.analysis.asks_azure(id)
    }

    /// The instance that a declaration's own body speaks of.
    pub(super) fn as_declared(&self, id: DeclId) -> Instance {
        let header = self.program[id].body().and_then(|body| body.header.as_ref());
        Instance { id, index: header.map(|_| Arm::call("copyIndex", [])) }
    }
}

/// The name of a module that has none. With its hash and any index it must fit Azure's 64 characters.
fn generated_name(symbol: &str, index: Option<Arm>) -> Arm {
    let unique = Arm::call("uniqueString", [Arm::string(symbol), Arm::call("deployment", []).member("name")]);
    match index {
        None => format(format!("{symbol:.50}-{{0}}"), [unique]),
        Some(index) => format(format!("{symbol:.46}-{{0}}-{{1}}"), [index, unique]),
    }
}
