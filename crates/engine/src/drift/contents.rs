//! Finds what lies in a stack's groups and resources, in few requests.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use tendon_arm::{GROUPS, Json, ResourceId};
use tendon_plan::{
    Listing, Observation, ROLE_ASSIGNMENTS, ROLE_ASSIGNMENTS_VERSION, Removal, Unlisted, Unseen, within,
};
use tendon_ports::ArmError;

use crate::observer::GROUPS_VERSION;
use crate::sides::Sides;

/// From so many of one type in a group, their own list is read in the place of the group's pages.
const FEWEST_APART: usize = 50;
/// So many of the resources that others have made are read whole.
const MOST_READ: usize = 200;

pub(super) type Made = Vec<(ResourceId, Arc<Json>)>;

pub(super) struct Search<'s, 'a> {
    sides: &'s Sides<'a>,
    items: RefCell<BTreeMap<ResourceId, Arc<Json>>>,
    unseen: RefCell<Vec<(ResourceId, Unseen)>>,
}

impl<'s, 'a> Search<'s, 'a> {
    pub fn new(sides: &'s Sides<'a>) -> Self {
        Self { sides, items: RefCell::default(), unseen: RefCell::default() }
    }

    /// Its role assignments at any depth, and its resources if the group is the stack's.
    pub async fn list_group(&self, group: &ResourceId) -> Result<(), ArmError> {
        let (mut counts, mut grants_version) = (BTreeMap::new(), ROLE_ASSIGNMENTS_VERSION.to_owned());
        for (id, record) in within(&self.sides.journal.state().resources, group) {
            let Some(version) = record.api_version.clone() else { continue };
            if id.is_type(ROLE_ASSIGNMENTS) {
                grants_version = version;
            } else if self.sides.context.rules(id).listable && id.parent().as_ref() == Some(group) {
                *counts.entry((id.resource_type(), version)).or_insert(0) += 1;
            }
        }
        let of_type = |resource_type: &str, api_version| Listing {
            path: format!("{group}/providers/{resource_type}"),
            api_version,
            filter: None,
        };
        let mut listings = vec![of_type(ROLE_ASSIGNMENTS, grants_version)];
        if self.sides.journal.owns(group) || self.sides.journal.state().stack.scope.id() == group {
            let mut apart = Vec::new();
            for ((resource_type, version), _) in
                counts.into_iter().filter(|(_, count)| *count >= FEWEST_APART)
            {
                apart.push(format!("resourceType ne '{}'", resource_type.replace('\'', "''")));
                listings.push(of_type(&resource_type, version));
            }
            let filter = if apart.is_empty() { None } else { Some(apart.join(" and ")) };
            listings.push(Listing {
                path: format!("{group}/resources"),
                api_version: GROUPS_VERSION.into(),
                filter,
            });
        }
        let refusals = futures::future::try_join_all(listings.iter().map(|it| self.list(it))).await?;
        self.note_unseen(group, refusals.into_iter().flatten().next());
        Ok(())
    }

    /// Keeps the items, and gives Azure's refusal. One that is the stack's needs no read of its own afterwards.
    async fn list(&self, listing: &Listing) -> Result<Option<Unlisted>, ArmError> {
        let items = match self.sides.observer.list(listing).await? {
            Ok(items) => items,
            Err(refusal) => return Ok(Some(refusal)),
        };
        for (id, body) in items {
            let version = self.sides.journal.state().resources.get(&id).map(|it| it.api_version.clone());
            match version {
                None => _ = self.items.borrow_mut().insert(id, body),
                Some(Some(api_version))
                    if api_version == listing.api_version
                        && self.sides.context.rules(&id).listable
                        && !listing.path.ends_with("/resources") =>
                {
                    self.sides.observer.note(&id, Observation::Present { body, api_version });
                }
                Some(_) => {}
            }
        }
        Ok(None)
    }

    fn note_unseen(&self, outer: &ResourceId, refusal: Option<Unlisted>) {
        self.unseen.borrow_mut().extend(refusal.map(|it| (outer.clone(), Unseen::Contents(it.text))));
    }

    /// Those that the stack's resources show, and by list calls those of the ones that are `wanted`.
    pub async fn list_children(&self, wanted: impl Fn(&ResourceId) -> bool) -> Result<(), ArmError> {
        let listings: Vec<(ResourceId, Listing)> = self.sides.view(|input| {
            self.items.borrow_mut().extend(input.children_shown());
            let outers = input.state.resources.keys().filter(|id| !id.is_type(GROUPS) && wanted(id));
            outers.flat_map(|id| input.contents_listings(id).into_iter().map(|it| (id.clone(), it))).collect()
        });
        let lists = stream::iter(&listings).map(|(outer, listing)| async move {
            // Any other refusal says that this kind of resource has no such children.
            self.note_unseen(outer, self.list(listing).await?.filter(|it| it.status == Some(403)));
            Ok(())
        });
        lists.buffered(self.sides.context.settings.parallelism).try_collect().await
    }

    /// Reads those of `written` that may be others', and that no list would have shown.
    pub async fn read_named(&self, mut written: Vec<ResourceId>) -> Result<(), ArmError> {
        self.sides.view(|input| {
            written.retain(|id| {
                let is_near = |outer: ResourceId| !outer.is_type(GROUPS) || id.parent() == Some(outer);
                input.own_around(id).is_some_and(is_near)
                    && !id.is_type(ROLE_ASSIGNMENTS)
                    && input.options.rules(id).removal == Removal::Delete
                    && !self.items.borrow().contains_key(id)
            });
            let named = written.drain(..).map(|id| (id, Arc::default())).collect();
            written.extend(input.made_by_others(&named).into_iter().map(|(id, _)| id));
        });
        self.read(written).await
    }

    async fn read(&self, ids: Vec<ResourceId>) -> Result<(), ArmError> {
        let reads = stream::iter(ids).map(|id| async move {
            let version = tendon_catalogue::find(&id.resource_type()).map(|it| it.version_for(""));
            if let Observation::Present { body, .. } = self.sides.observer.read(&id, version).await? {
                self.items.borrow_mut().insert(id, body);
            }
            Ok(())
        });
        reads.buffered(self.sides.context.settings.parallelism).try_collect().await
    }

    /// A group's list has no properties, and those tell whether Azure itself has made a resource.
    pub async fn finish(self, reads_all: bool) -> Result<(Made, Vec<(ResourceId, Unseen)>), ArmError> {
        let made = || self.sides.view(|input| input.made_by_others(&self.items.borrow()));
        let bare = made().into_iter().filter(|(_, body)| body["properties"].is_null()).map(|(id, _)| id);
        self.read(bare.take(if reads_all { usize::MAX } else { MOST_READ }).collect()).await?;
        let (made, mut unseen) = (made(), self.unseen.take());
        unseen.dedup_by(|a, b| a.0 == b.0);
        Ok((made, unseen))
    }
}
