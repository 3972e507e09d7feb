//! Reads what the scopes hold: by Resource Graph where it has the data, else by one list a subscription.

use std::cell::RefCell;
use std::collections::BTreeMap;

use futures::StreamExt;
use tendon_arm::{GROUPS, Json, ResourceId, Scope, ScopeKind};
use tendon_diagnostics::{Diagnostic, Severity};
use tendon_plan::{LOCKS, ROLE_ASSIGNMENTS};
use tendon_ports::{Arm, Query};

use super::graph::{self, Within};
use super::hierarchy::Hierarchy;
use super::shape::Shaper;
use super::{eligibility, export, form, unreadable};
use crate::Code;
use crate::settings::PullSettings;

const ROLE_DEFINITIONS: &str = "Microsoft.Authorization/roleDefinitions";

pub(super) struct Found {
    /// Its file as JSON text, which takes a fraction of the memory. Missing if a jq template failed on it.
    pub file: Option<String>,
    /// The version that Resource Graph or the export read it with.
    pub api_version: Option<String>,
    pub is_exported: bool,
}

#[derive(Default)]
pub(super) struct Estate {
    pub resources: BTreeMap<ResourceId, Found>,
    pub failures: Vec<Diagnostic>,
    /// Set if eligible roles were asked for, and the tenant can have none.
    pub no_licence: Option<Diagnostic>,
    /// The scopes and types whose listing failed.
    pub unread: Vec<(Scope, &'static str)>,
    /// The groups whose export failed, which says nothing of what the listings show in them.
    pub unexported: Vec<Scope>,
}

/// What the settings ask for.
#[derive(Clone, Copy)]
pub(super) struct Coverage<'a> {
    pub settings: &'a PullSettings,
    pub hierarchy: &'a Hierarchy,
}

impl Coverage<'_> {
    pub(super) fn includes(&self, id: &ResourceId) -> bool {
        let mut scopes =
            std::iter::once(id.clone()).chain(id.ancestors()).filter_map(|it| Scope::try_from(it).ok());
        !scopes.any(|scope| self.hierarchy.excluded.contains(&scope)) && self.settings.covers(id)
    }
}

pub(super) struct Reader<'a> {
    arm: &'a dyn Arm,
    coverage: Coverage<'a>,
    shaper: &'a Shaper<'a>,
    estate: RefCell<Estate>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(arm: &'a dyn Arm, coverage: Coverage<'a>, shaper: &'a Shaper<'a>) -> Self {
        Self { arm, coverage, shaper, estate: RefCell::default() }
    }

    pub(super) async fn read(self, parallel: usize) -> Estate {
        let Coverage { settings, hierarchy } = self.coverage;
        let subscriptions = hierarchy.of_kind(ScopeKind::Subscription).map(|(scope, _)| scope);
        let subscriptions: Vec<&Scope> =
            subscriptions.filter(|it| !settings.skipped_subscriptions.lists(it.id().name())).collect();
        let (tenant, mut lists) = (Scope::tenant(), Vec::<(_, _, Query)>::new());
        if settings.roles {
            lists.push((&tenant, ROLE_DEFINITIONS, &[("$filter", "type eq 'CustomRole'")]));
        }
        let roles = [(settings.roles, ROLE_ASSIGNMENTS), (settings.eligible_roles, eligibility::SCHEDULES)];
        for (_, resource_type) in roles.into_iter().filter(|(wanted, _)| *wanted) {
            let groups = hierarchy.of_kind(ScopeKind::ManagementGroup);
            lists.extend(groups.map(|(scope, _)| (scope, resource_type, &[("$filter", "atScope()")][..])));
        }
        // Without a filter, a subscription's list also has all that its groups hold.
        for (wanted, resource_type) in roles.into_iter().chain([(settings.locks, LOCKS)]) {
            lists.extend(
                subscriptions.iter().filter(|_| wanted).map(|&scope| (scope, resource_type, &[][..])),
            );
        }
        let listing = futures::stream::iter(lists)
            .for_each_concurrent(parallel, |(scope, resource_type, query)| {
                self.list(scope, resource_type, query)
            });
        let ids: Vec<String> = subscriptions.iter().map(|scope| scope.id().name().to_owned()).collect();
        futures::join!(listing, self.query_all(&ids));
        let exports = futures::stream::iter(self.parents());
        exports.for_each_concurrent(parallel, |(group, parents)| self.export(group, parents)).await;
        self.estate.into_inner()
    }

    /// By group, the resources whose children are wanted.
    fn parents(&self) -> BTreeMap<Scope, Vec<ResourceId>> {
        let (resources, mut parents) = (&self.estate.borrow().resources, BTreeMap::<_, Vec<_>>::new());
        for id in resources.keys().filter(|id| self.coverage.settings.has_children(id)) {
            if export::may_have_children(id)
                && let Ok(group) = Scope::try_from(id.scope())
                && resources.contains_key(group.id())
            {
                parents.entry(group).or_default().push(id.clone());
            }
        }
        parents
    }

    async fn export(&self, group: Scope, parents: Vec<ResourceId>) {
        let add = |id: ResourceId, child: Json| {
            // Resource Graph lists some children too, and its row counts.
            if self.coverage.includes(&id) && !self.estate.borrow().resources.contains_key(&id) {
                let api_version = child["apiVersion"].as_str().map(str::to_owned);
                let file = self.shaper.child(&id, child).map(|it| it.to_string());
                self.estate.borrow_mut().resources.insert(id, Found { file, api_version, is_exported: true });
            }
        };
        if let Err(error) = export::children(self.arm, group.id(), &parents, add).await {
            self.warn(unreadable(&format!("the child resources in {group}"), &error));
            self.estate.borrow_mut().unexported.push(group);
        }
    }

    /// One after another: Resource Graph allows a user only a few queries a second.
    async fn query_all(&self, subscriptions: &[String]) {
        let (settings, tops) = (self.coverage.settings, self.coverage.hierarchy.tops());
        let (above, below) = (Within::ManagementGroups(&tops), Within::Subscriptions(subscriptions));
        let queries = [
            (settings.groups, "resource groups", graph::GROUPS, below),
            (settings.policy, "policy definitions", graph::POLICY_DEFINITIONS, above),
            (settings.policy, "policy definitions", graph::POLICY_DEFINITIONS, below),
            (settings.policy, "policy assignments", graph::POLICY, above),
            (settings.policy, "policy assignments", graph::POLICY, below),
            (settings.resources, "resources", graph::RESOURCES, below),
        ];
        for (_, what, query, within) in queries.into_iter().filter(|(wanted, ..)| *wanted) {
            if let Err(error) = graph::query(self.arm, query, within, |row| self.add_row(row)).await {
                self.fail(&Scope::tenant(), "", unreadable(&format!("the {what}"), &error));
            }
        }
    }

    fn add_row(&self, row: Json) {
        let Some(id) = id_of(&row["id"]) else { return };
        // A group that belongs to another resource is that one's business.
        if !id.is_type(GROUPS) || row["managedBy"].as_str().is_none_or(str::is_empty) {
            self.add(id, row);
        }
    }

    async fn list(&self, scope: &Scope, resource_type: &'static str, query: Query<'_>) {
        let path = format!("{}/providers/{resource_type}", scope.id().prefix());
        let version = form::api_version(resource_type).expect("only types with a fixed version are listed");
        let is_schedule = resource_type == eligibility::SCHEDULES;
        let filed_type = if is_schedule { eligibility::REQUESTS } else { resource_type };
        let items = match self.arm.list(&path, version, query).await {
            Ok(items) => items,
            Err(error) if error.has_code(eligibility::NO_LICENCE) => {
                let mut estate = self.estate.borrow_mut();
                let message = "eligible roles are not pulled: the tenant has no licence for them";
                estate.no_licence = Some(Code::NoPimLicence.warning(message));
                return estate.unread.push((scope.clone(), filed_type));
            }
            Err(error) => {
                return self.fail(
                    scope,
                    filed_type,
                    unreadable(&format!("`{resource_type}` of {scope}"), &error),
                );
            }
        };
        for item in items {
            let id =
                if resource_type == ROLE_DEFINITIONS { definition_id(&item) } else { id_of(&item["id"]) };
            // As in AzOps, roles and locks on single resources have no files.
            if let Some(id) = id.filter(|id| id.is_within(scope.id()) && Scope::try_from(id.scope()).is_ok())
            {
                if is_schedule {
                    self.add(eligibility::counterpart(&id), eligibility::request(&item, self.shaper.form));
                } else {
                    self.add(id, item);
                }
            }
        }
    }

    fn add(&self, id: ResourceId, item: Json) {
        if self.coverage.includes(&id) {
            let api_version = item["apiVersion"].as_str().filter(|it| !it.is_empty()).map(str::to_owned);
            let file = self.shaper.resource(&id, item).map(|it| it.to_string());
            self.estate.borrow_mut().resources.insert(id, Found { file, api_version, is_exported: false });
        }
    }

    /// An empty type stands for any.
    fn fail(&self, scope: &Scope, resource_type: &'static str, failure: Diagnostic) {
        self.warn(failure);
        self.estate.borrow_mut().unread.push((scope.clone(), resource_type));
    }

    fn warn(&self, mut failure: Diagnostic) {
        failure.severity = Severity::Warning;
        self.estate.borrow_mut().failures.push(failure);
    }
}

fn id_of(id: &Json) -> Option<ResourceId> {
    ResourceId::parse(id.as_str()?).ok()
}

/// A role has a different id at each scope where it is asked for. Its file lies at the first that it names.
fn definition_id(role: &Json) -> Option<ResourceId> {
    let scope = role["properties"]["assignableScopes"][0].as_str()?;
    ResourceId::parse(&format!("{scope}/providers/{ROLE_DEFINITIONS}/{}", role["name"].as_str()?)).ok()
}
