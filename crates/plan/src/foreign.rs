//! Tells which of the things in a group or parent are other people's.

use std::collections::HashSet;
use std::sync::Arc;

use tendon_arm::{GROUPS, Json, ResourceId};

use crate::body::{Body, Tree};
use crate::rules::{Maker, collections};
use crate::{Input, Listing, Observation, Removal};

const RESOURCES_VERSION: &str = "2021-04-01";

impl Input<'_> {
    /// Whether the user has given up whatever lies in `id`.
    pub fn may_delete_contents(&self, id: &ResourceId) -> bool {
        self.options.delete_contents.iter().any(|it| it == id || id.is_within(it))
    }

    /// The list calls that show what lies in `id`.
    pub fn contents_listings(&self, id: &ResourceId) -> Vec<Listing> {
        let api_version = match self.observed.resources.get(id) {
            Some(Observation::Absent) if !id.is_type(GROUPS) => return Vec::new(),
            Some(Observation::Present { api_version, .. }) => Some(api_version.as_str()),
            _ => self.record(id).and_then(|record| record.api_version.as_deref()),
        };
        self.listings_in(id, api_version, self.live(id))
    }

    /// The same for a resource of any owner. Its body says which collections its kind has.
    pub(crate) fn listings_in(
        &self,
        id: &ResourceId,
        api_version: Option<&str>,
        body: Option<&Json>,
    ) -> Vec<Listing> {
        let listing = |(collection, api_version): (String, String)| Listing {
            path: format!("{id}/{collection}"),
            api_version,
            filter: None,
        };
        if id.is_type(GROUPS) {
            return vec![listing(("resources".into(), RESOURCES_VERSION.into()))];
        }
        collections(&self.options.rules, id, api_version, body).into_iter().map(listing).collect()
    }

    /// The children that have no list call, and show only in the `body` of `id`.
    pub fn shown_children(&self, id: &ResourceId, body: &Json) -> Vec<(ResourceId, Arc<Json>)> {
        let items = self.rules(id).children_at.iter().flat_map(|path| path.select(body));
        let named = |item: &Json| Some((item.member("id")?.as_str()?.parse().ok()?, Arc::new(item.clone())));
        items.filter_map(named).collect()
    }

    /// Those of `items`, listed in `outer`, that the stack neither wrote nor caused.
    pub fn foreign<'i>(
        &self,
        outer: &ResourceId,
        items: &'i [(ResourceId, Arc<Json>)],
    ) -> Vec<&'i ResourceId> {
        // Of a resource that Azure's engine wrote for the stack, only the live body is known.
        let is_submitted = self.record(outer).is_some_and(|record| record.via.is_some());
        let declared =
            if is_submitted { self.live(outer).map(Body::from) } else { self.sent(outer).cloned() };
        let declared = declared.unwrap_or_default();
        let listed = self.listed_ids(outer, &declared);
        // A cluster declares its pools as items too, although no rule says so.
        let mut item_names = HashSet::new();
        collect_item_names(&declared, &mut item_names);
        let is_declared_inside = |child: &ResourceId| {
            if self.may_list(outer, child) {
                return listed.contains(child);
            }
            child.is_child() && item_names.contains(&child.name().to_ascii_lowercase())
        };
        let is_foreign = |(id, body): &&(ResourceId, Arc<Json>)| {
            let rules = self.rules(id);
            let manager = body.member("managedBy").and_then(|it| ResourceId::parse(it.as_str()?).ok());
            !(self.is_own_within(outer, id)
                || self.observed.is_absent(id)
                || rules.is_built_in(id)
                || rules.made_by_azure.holds(id, body)
                || manager.is_some_and(|it| self.is_own_within(outer, &it))
                || is_declared_inside(id)
                || rules.made_by.iter().any(|maker| self.has_made(maker, outer, body)))
        };
        items.iter().filter(is_foreign).map(|(id, _)| id).collect()
    }

    /// The same with their bodies. A list may still show what went with a parent that this run has deleted.
    pub fn foreign_items(
        &self,
        outer: &ResourceId,
        items: &[(ResourceId, Arc<Json>)],
    ) -> Vec<(ResourceId, Arc<Json>)> {
        let foreign: HashSet<&ResourceId> = self.foreign(outer, items).into_iter().collect();
        let is_gone = |id: &ResourceId| {
            id.ancestors().take_while(|it| it != outer).any(|it| self.observed.is_absent(&it))
        };
        items.iter().filter(|(id, _)| foreign.contains(id) && !is_gone(id)).cloned().collect()
    }

    /// What lies in a recorded resource is looked for when that is deleted, unless it has no delete.
    fn is_own_within(&self, outer: &ResourceId, id: &ResourceId) -> bool {
        let is_searched =
            |it: &ResourceId| self.rules(it).removal == Removal::Delete && !self.rules(it).part_of_parent;
        self.record(id).is_some()
            || id
                .ancestors()
                .take_while(|it| it != outer)
                .any(|it| self.record(&it).is_some() && is_searched(&it))
    }

    /// Whether one of the stack's own resources put this child into `outer`, and will take it out again.
    fn has_made(&self, maker: &Maker, outer: &ResourceId, child: &Json) -> bool {
        let is_signed_by = |id: &ResourceId| {
            let Some(path) = &maker.signed_at else { return true };
            let text = path.first(child).and_then(Json::as_str).unwrap_or_default();
            id.parent()
                .is_some_and(|parent| text.split(' ').any(|word| word.eq_ignore_ascii_case(parent.name())))
        };
        self.state.resources.keys().any(|id| {
            id.is_type(&maker.resource_type)
                && is_signed_by(id)
                && !self.observed.is_absent(id)
                && self.references_of(id).contains(outer)
        })
    }
}

/// The names of the items of every list in `value`, in lower case.
fn collect_item_names(value: &Body, names: &mut HashSet<String>) {
    for item in value.items() {
        names.extend(item.member("name").and_then(Tree::as_str).map(str::to_ascii_lowercase));
    }
    for (_, member) in value.members() {
        collect_item_names(member, names);
    }
}
