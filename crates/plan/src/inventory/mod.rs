//! Each resource that a plan is concerned with, once: whose it is, how it is held, and what declares it.
//!
//! A subnet in its network's list has no record and no node. It is an entity here like any other, so that
//! no later pass has to remember lists. So is what the other files of a repository declare or read.

mod exported;

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use tendon_arm::ResourceId;
use tendon_expand::{Desired, Existing, Node, NodeKind, Reaches};

use crate::body::{Body, references};
use crate::files::Files;
use crate::input::leading_within;
use crate::reason::Stay;
use crate::{FileRole, Input, Recorded, Removal, Verdicts, within};

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Entity<'a> {
    pub owner: Owner<'a>,
    pub held: Held,
    pub declared: Declared,
    /// The node that writes its parent with a list that lacks it, which removes it.
    pub dropped_by: Option<usize>,
    /// The first deferred node that declares it.
    pub deferred_by: Option<usize>,
    /// A file outside this job that declares it, and is no mirror.
    pub declared_by: Option<&'a str>,
    /// A file that reads it, or declares it `existing`.
    pub read_by: Option<&'a str>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Owner<'a> {
    /// It is foreign, or not there yet.
    #[default]
    Nobody,
    Ours,
    /// This stack and the named one.
    Shared(&'a str),
    Stack(&'a str),
}

/// How a resource is held today.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Held {
    #[default]
    Alone,
    /// As an item of a list in its parent, with no record of its own.
    Inline,
    /// Azure's engine wrote it, for a submitted module.
    Submitted,
}

/// Where the template declares a resource.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Declared {
    #[default]
    No,
    /// By a node of its own, which may be deferred.
    Alone,
    InParent,
    /// By a submitted module that is seen to have it, or that wrote it and may have it still.
    InModule,
}

impl<'a> Owner<'a> {
    pub fn is_ours(self) -> bool {
        matches!(self, Self::Ours | Self::Shared(_))
    }

    pub fn other_stack(self) -> Option<&'a str> {
        match self {
            Self::Shared(name) | Self::Stack(name) => Some(name),
            Self::Nobody | Self::Ours => None,
        }
    }
}

pub(crate) struct Inventory<'a> {
    pub input: Input<'a>,
    pub verdicts: &'a Verdicts,
    /// Sorted by id.
    entities: IndexMap<ResourceId, Entity<'a>>,
    /// Nodes that may turn out to write resources that cannot be named yet.
    pub unresolved: Vec<usize>,
    pub files: Files<'a>,
    reaches: Reaches<'a>,
    /// The undeclared resources that others refer to by name alone, such as role definitions.
    by_name: HashMap<ResourceId, &'a ResourceId>,
    users: OnceCell<HashMap<ResourceId, Vec<ResourceId>>>,
}

impl<'a> Inventory<'a> {
    pub fn of(input: Input<'a>, verdicts: &'a Verdicts) -> Self {
        let mut inventory = Self {
            input,
            verdicts,
            entities: IndexMap::with_capacity(input.state.resources.len()),
            unresolved: Vec::new(),
            files: Files::of(input),
            reaches: Reaches::default(),
            by_name: HashMap::new(),
            users: OnceCell::new(),
        };
        inventory.add_recorded();
        inventory.add_declared();
        let has_lists = |id: &&ResourceId| !input.rules(id).inline.is_empty();
        let mut parents: Vec<ResourceId> = inventory.entities.keys().filter(has_lists).cloned().collect();
        parents.sort();
        for parent in &parents {
            inventory.add_inline_children(parent);
        }
        for (id, name) in &input.outsiders.owners {
            let entity = inventory.entities.entry(id.clone()).or_default();
            entity.owner = if input.record(id).is_some() { Owner::Shared(name) } else { Owner::Stack(name) };
        }
        inventory.add_files();
        inventory.entities.sort_keys();
        inventory
    }

    fn add_files(&mut self) {
        for (role, file) in &self.input.outsiders.files {
            if matches!(role, FileRole::Other | FileRole::Earlier) {
                for declaration in &file.declares {
                    self.entities.entry(declaration.id.clone()).or_default().declared_by = Some(&file.path);
                }
            }
            for id in &file.reads {
                self.entities.entry(id.clone()).or_default().read_by = Some(&file.path);
            }
        }
    }

    fn add_recorded(&mut self) {
        for (id, record) in &self.input.state.resources {
            let mut entity = Entity { owner: Owner::Ours, ..Entity::default() };
            if let Some(module) = &record.via {
                entity.held = Held::Submitted;
                if self.verdicts.declares(module) && !self.shows_all_that_it_writes(module, record) {
                    entity.declared = Declared::InModule;
                }
            }
            self.entities.insert(id.clone(), entity);
            if !self.verdicts.declares(id) && self.input.rules(id).known_by_name {
                self.by_name.insert(self.input.options.rules.known_as(id), id);
            }
        }
    }

    /// Whether the next run of `module` writes this resource only if it is seen in there, as it was last time.
    fn shows_all_that_it_writes(&self, module: &ResourceId, record: &Recorded) -> bool {
        let next = self.next_write(module).and_then(|node| self.input.desired(node));
        record.sent.is_some() && next.and_then(|it| it.options.inside.as_ref()).is_some_and(|it| it.is_whole)
    }

    fn add_declared(&mut self) {
        for inner in self.input.all_desired().flat_map(|(_, module)| module.inner()) {
            let Desired { id, body, .. } = &inner.desired;
            let listed = self.input.listed_children(id, &body.json).into_iter().map(|(child, _)| child);
            for id in listed.chain([id.clone()]) {
                self.entities.entry(id).or_default().declared = Declared::InModule;
            }
        }
        for (index, node) in self.input.graph.nodes.iter().enumerate() {
            let is_unresolved = match &node.kind {
                NodeKind::Resource(desired) => {
                    desired.options.submitted.is_some() && self.verdicts.is_pending(index)
                }
                NodeKind::Deferred(_) => true,
                NodeKind::Existing(_) | NodeKind::Barrier => false,
            };
            if is_unresolved && let Some(reach) = node.reach() {
                self.unresolved.push(index);
                self.reaches.add(index, reach);
            }
            if let Some(id) = node.declared_id() {
                let entity = self.entities.entry(id.clone()).or_default();
                entity.declared = Declared::Alone;
                if matches!(node.kind, NodeKind::Deferred(_)) {
                    entity.deferred_by.get_or_insert(index);
                }
            }
        }
    }

    fn add_inline_children(&mut self, parent: &ResourceId) {
        let input = self.input;
        let listed_in = |body: Option<&Body>| -> Vec<ResourceId> {
            let children = body.map(|body| input.listed_children(parent, body)).unwrap_or_default();
            children.into_iter().map(|(child, _)| child).collect()
        };
        let sent = listed_in(input.sent(parent));
        let present = match input.live(parent) {
            Some(_) => input.live_children(parent),
            None if input.observed.is_absent(parent) => Vec::new(),
            None => sent.clone(),
        };
        let sent: HashSet<ResourceId> = sent.into_iter().collect();
        for child in present.iter().filter(|child| input.record(child).is_none()) {
            let entity = self.entities.entry(child.clone()).or_default();
            entity.held = Held::Inline;
            if sent.contains(child) {
                entity.owner = Owner::Ours;
            }
        }
        for child in listed_in(self.final_body(parent)) {
            let entity = self.entities.entry(child).or_default();
            if entity.declared == Declared::No {
                entity.declared = Declared::InParent;
            }
        }
        for &node in self.verdicts.writes_of(parent) {
            let Some((body, desired)) = self.verdicts.pending_body(node).zip(input.desired(node)) else {
                continue;
            };
            for child in input.dropped_children(self.verdicts, parent, body) {
                // Newer API versions keep a network's subnets when the list is left out, and a stack sends no
                // list that the template lacks. So such a subnet stands alone from then on.
                let outlasts = input.is_by_stack()
                    && input.rules(&child).pinned
                    && !input.deployment_drops(&child, &desired.api_version, body);
                let entity = self.entities.entry(child).or_default();
                if outlasts {
                    entity.held = Held::Alone;
                } else {
                    entity.dropped_by.get_or_insert(node);
                }
            }
        }
    }

    /// What nothing here knows of is foreign.
    pub fn get(&self, id: &ResourceId) -> Entity<'a> {
        self.entities.get(id).copied().unwrap_or_default()
    }

    /// Each comes before all that lies in it.
    pub fn iter(&self) -> impl Iterator<Item = (&ResourceId, &Entity<'a>)> {
        self.entities.iter()
    }

    pub fn within(&self, outer: &ResourceId) -> impl Iterator<Item = (&ResourceId, &Entity<'a>)> {
        // In a large stack, each step of the search misses the processor's cache.
        let search = || self.entities.partition_point(|id, _| id < outer);
        let start = self.entities.get_index_of(outer).unwrap_or_else(search);
        leading_within(self.entities[start..].iter(), outer)
    }

    /// Those of the `existing` declarations that name a resource which is declared or recorded too.
    pub fn own_among(&self, existing: &Existing) -> Existing {
        let mut own = existing.clone();
        own.retain(|id, _| self.verdicts.declares(id) || self.input.record(id).is_some());
        own
    }

    pub fn moved_out(&self) -> Vec<ResourceId> {
        let moves_out = |entity: &Entity<'_>| {
            (entity.owner, entity.held, entity.declared) == (Owner::Ours, Held::Inline, Declared::Alone)
        };
        let moving =
            self.iter().filter(|(id, entity)| moves_out(entity) && !self.input.observed.is_absent(id));
        moving.map(|(id, _)| id.clone()).collect()
    }

    /// The writes that are still to be made, each with its sealed body.
    pub fn writes(&self) -> impl Iterator<Item = (usize, &'a Desired, &'a Body)> + use<'a> {
        let verdicts = self.verdicts;
        let all = self.input.all_desired();
        all.filter_map(|(node, desired)| Some((node, desired, verdicts.pending_body(node)?)))
    }

    pub fn id_of(&self, write: usize) -> &'a ResourceId {
        &self.input.desired(write).expect("only resources are written").id
    }

    /// The node of the first write of `id` that is still to be made.
    pub fn next_write(&self, id: &ResourceId) -> Option<usize> {
        self.verdicts.next_write(id).map(|(node, _)| node)
    }

    /// What a declared resource will be like when the run has ended.
    pub fn final_body(&self, id: &ResourceId) -> Option<&'a Body> {
        self.verdicts.final_body(self.input, id)
    }

    /// A child that Azure made with its parent, such as a server's `master`, goes only with that.
    pub fn has_delete(&self, id: &ResourceId) -> bool {
        let rules = self.input.rules(id);
        rules.removal != Removal::None && !rules.is_built_in(id)
    }

    /// The file that keeps `id`, by declaring or reading it or something in it. A mirror keeps it only from the
    /// removal of another generated file, since a hand-written file wins over its mirror in that too.
    pub fn claim_on(&self, id: &ResourceId) -> Option<Stay> {
        let outsiders = self.input.outsiders;
        if outsiders.files.is_empty() {
            return None;
        }
        let entities = || self.entities.get(id).into_iter().chain(self.within(id).map(|(_, inner)| inner));
        let mut declared_by = entities().find_map(|entity| entity.declared_by);
        if declared_by.is_none() && outsiders.leavers.get(id).is_some_and(|leaver| leaver.was_generated) {
            declared_by = self.files.mirror_of(self.input, id);
        }
        match declared_by {
            Some(file) => Some(Stay::DeclaredBy(file.to_owned())),
            None => Some(Stay::ReadBy(entities().find_map(|entity| entity.read_by)?.to_owned())),
        }
    }

    /// Whether an unresolved node could turn out to be `id`, to list it, or to lie in it.
    pub fn may_be_kept(&self, id: &ResourceId) -> bool {
        !self.unresolved.is_empty() && self.would_keep(id).iter().any(|it| self.reaches.includes(it))
    }

    /// The same, for one node of another file.
    pub fn may_turn_out_to_keep(&self, node: &Node, id: &ResourceId) -> bool {
        self.would_keep(id).iter().any(|it| node.may_declare(it))
    }

    /// The unresolved nodes that could keep any of `ids`.
    pub fn possible_keepers(&self, ids: &[&ResourceId]) -> Vec<usize> {
        self.reaches.nodes(ids.iter().flat_map(|id| self.would_keep(id)))
    }

    /// The resources whose declaration would keep `id`.
    fn would_keep(&self, id: &ResourceId) -> Vec<ResourceId> {
        let mut ids = vec![id.clone()];
        ids.extend(id.parent().filter(|parent| self.input.may_list(parent, id)));
        ids.extend(within(&self.input.state.resources, id).map(|(inner, _)| inner.clone()));
        ids
    }

    /// What `user` names as it stands now: the recorded resources, and the children in their lists.
    pub fn used_by(&self, user: &ResourceId) -> Vec<ResourceId> {
        let named = self.input.references_of(user);
        let is_inline =
            |id: &&ResourceId| id.is_child() && self.input.record(id).is_none() && are_apart(id, user);
        let inline: Vec<ResourceId> = named.iter().filter(is_inline).cloned().collect();
        self.recorded_among(user, named).into_iter().chain(inline).collect()
    }

    /// The recorded resources that `user` names once it has this body.
    pub fn used_in(&self, user: &ResourceId, body: &Body) -> Vec<ResourceId> {
        self.recorded_among(user, references(body))
    }

    fn recorded_among(&self, user: &ResourceId, named: Vec<ResourceId>) -> Vec<ResourceId> {
        let recorded = |id: ResourceId| {
            let found = with_parents(&id).find(|it| self.input.record(it).is_some());
            found.or_else(|| self.by_name.get(&self.input.options.rules.known_as(&id)).copied().cloned())
        };
        named.into_iter().filter_map(recorded).filter(|id| are_apart(id, user)).collect()
    }

    /// The recorded resources that name `id` as they stand now.
    pub fn users_of(&self, id: &ResourceId) -> &[ResourceId] {
        self.users.get_or_init(|| self.find_users()).get(id).map_or(&[], Vec::as_slice)
    }

    fn find_users(&self) -> HashMap<ResourceId, Vec<ResourceId>> {
        let input = self.input;
        let mut users: HashMap<ResourceId, Vec<ResourceId>> = HashMap::new();
        for user in input.state.resources.keys().filter(|id| !input.observed.is_absent(id)) {
            for used in without_let_go(input, user, self.used_by(user)) {
                users.entry(used).or_default().push(user.clone());
            }
        }
        users
    }
}

/// `id`, then its parents of the same provider. An id may go on into its resource, as a load balancer's pools do.
pub(crate) fn with_parents(id: &ResourceId) -> impl Iterator<Item = ResourceId> + use<> {
    std::iter::successors(Some(id.clone()), |id| if id.is_child() { id.parent() } else { None })
}

pub(crate) fn are_apart(a: &ResourceId, b: &ResourceId) -> bool {
    a != b && !a.is_within(b) && !b.is_within(a)
}

/// `uses`, less those that a write which was not seen to end has taken from `user`.
fn without_let_go(input: Input<'_>, user: &ResourceId, mut uses: Vec<ResourceId>) -> Vec<ResourceId> {
    let Some(record) = input.record(user).filter(|record| record.unfinished) else { return uses };
    let Some(shown) = input.live(user).map(references) else { return uses };
    let shown_before = record.answered.as_ref().map(references).unwrap_or_default();
    let names = |all: &[ResourceId], used: &ResourceId| all.iter().any(|it| it == used || it.is_within(used));
    // A stack's template is on record also where its deployment failed, and so was never sent. Of any other use,
    // a read proves something only if one has shown it before.
    let would_show = |used: &ResourceId| input.is_by_stack() || names(&shown_before, used);
    uses.retain(|used| names(&shown, used) || !would_show(used));
    uses
}
