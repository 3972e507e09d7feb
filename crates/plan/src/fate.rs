//! Decides between keep, detach and delete for each resource that the template no longer declares.
//!
//! Nothing else decides that. A later pass may delete a resource sooner, to make room, or refuse the plan.

use std::collections::HashSet;

use indexmap::IndexMap;
use tendon_arm::{DEPLOYMENTS, ResourceId};
use tendon_expand::{Node, NodeKind};

use crate::findings::Findings;
use crate::inventory::{Declared, Entity, Held, Inventory, Owner};
use crate::reason::{Reason, Stay};
use crate::{ActionOnUnmanage, FileRole, Purpose};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Fate {
    Delete,
    /// It has no DELETE of its own, and this resource takes it along.
    With(ResourceId),
    /// The write of its parent removes it.
    Dropped,
    /// What held it is gone, so only the record is left.
    Gone,
    /// It stays in Azure, and is no longer the stack's.
    Detach(Stay),
    /// It stays the stack's own for now.
    Keep(Stay),
    /// It is deleted, unless something unresolved turns out to declare it.
    MayDelete,
    MayDetach(Stay),
    /// It is declared, and is deleted if its condition, which is not known yet, is false.
    Conditional,
}

impl Fate {
    pub fn is_deleted(&self) -> bool {
        matches!(self, Self::Delete | Self::With(_) | Self::Dropped | Self::Gone)
    }

    pub fn stay(&self) -> Option<&Stay> {
        match self {
            Self::Detach(stay) | Self::Keep(stay) | Self::MayDetach(stay) => Some(stay),
            Self::Delete
            | Self::With(_)
            | Self::Dropped
            | Self::Gone
            | Self::MayDelete
            | Self::Conditional => None,
        }
    }
}

#[derive(Default)]
pub(crate) struct Fates {
    /// In the inventory's order.
    all: IndexMap<ResourceId, Fate>,
    /// Deletes that the file of an earlier job may call off, once that job has run.
    uncertain: HashSet<ResourceId>,
    /// Deletes that refuse the plan, since a file needs the resource.
    refused: HashSet<ResourceId>,
}

impl Fates {
    pub fn decide(inventory: &Inventory<'_>, findings: &mut Findings) -> Self {
        let judge = Judge::new(inventory);
        let mut fates = Self::default();
        for (id, entity) in inventory.iter() {
            if let Some(fate) = judge.fate(id, entity, &fates) {
                if fate == Fate::Delete && judge.earlier_file_may_keep(id) {
                    fates.uncertain.insert(id.clone());
                }
                fates.all.insert(id.clone(), fate);
            }
        }
        fates.refuse_what_files_need(inventory, findings);
        fates.spare_what_is_needed(inventory, findings);
        fates.tell_of_spared_targets(inventory, findings);
        fates.place_those_without_delete(inventory);
        fates.keep_beside_lists(inventory);
        fates
    }

    pub fn get(&self, id: &ResourceId) -> Option<&Fate> {
        self.all.get(id)
    }

    /// Each comes before all that lies in it.
    pub fn iter(&self) -> impl Iterator<Item = (&ResourceId, &Fate)> {
        self.all.iter()
    }

    /// Whether it gets a DELETE of its own.
    pub fn deletes(&self, id: &ResourceId) -> bool {
        self.get(id) == Some(&Fate::Delete)
    }

    /// Whether it is gone when the run has ended, in whichever way.
    pub fn removes(&self, id: &ResourceId) -> bool {
        self.get(id).is_some_and(Fate::is_deleted)
    }

    pub fn is_uncertain(&self, id: &ResourceId) -> bool {
        self.uncertain.contains(id) || matches!(self.get(id), Some(Fate::MayDelete | Fate::Conditional))
    }

    pub fn is_refused(&self, id: &ResourceId) -> bool {
        self.refused.contains(id)
    }

    /// An apply keeps what is still referred to, and deletes it once the reference has gone. A push would never
    /// come back to it, since its next range starts after this commit.
    fn refuse_what_files_need(&mut self, inventory: &Inventory<'_>, findings: &mut Findings) {
        let mut refused = HashSet::new();
        for (id, _) in self.iter().filter(|(_, fate)| matches!(fate, Fate::Delete | Fate::MayDelete)) {
            if let Some(need) = inventory.files.need_of(inventory.input, id, |user| self.removes(user)) {
                findings.refuse(id, need);
                refused.insert(id.clone());
            }
        }
        self.refused = refused;
    }

    /// Spares what holds, or is referred to by, a resource that stays; and so on from there.
    fn spare_what_is_needed(&mut self, inventory: &Inventory<'_>, findings: &mut Findings) {
        if !self.all.values().any(|fate| *fate == Fate::Delete) {
            return;
        }
        let mut staying = self.staying(inventory);
        // What holds it back is up to a later apply, of this stack or another, which then deletes it.
        let mut for_now: HashSet<ResourceId> = HashSet::new();
        for (id, fate) in self.iter() {
            let is_untargeted = !inventory.input.options.targets.is_empty() && matches!(fate, Fate::Keep(_));
            if is_untargeted || matches!(fate, Fate::Keep(Stay::UsedByStack(_) | Stay::DeclaredByStack(_))) {
                for_now.insert(id.clone());
            }
        }
        while let Some(stayer) = staying.pop() {
            let is_for_now = for_now.contains(&stayer);
            let mut spared = |id: &ResourceId, stay| {
                if !is_for_now {
                    return Fate::Detach(stay);
                }
                for_now.insert(id.clone());
                Fate::Keep(stay)
            };
            for outer in stayer.ancestors() {
                if self.deletes(&outer) {
                    self.all.insert(outer.clone(), spared(&outer, Stay::Holds(stayer.clone())));
                    staying.push(outer);
                }
            }
            let used = match inventory.final_body(&stayer) {
                Some(body) => inventory.used_in(&stayer, body),
                None => inventory.used_by(&stayer),
            };
            for used in used {
                if !self.deletes(&used) || self.is_refused(&used) || inventory.input.observed.is_absent(&used)
                {
                    continue;
                }
                let stay = Stay::UsedBy(stayer.clone());
                // A declared user can drop its reference in a later apply, which then deletes this.
                if inventory.get(&stayer).declared == Declared::Alone {
                    let is_by_stack = inventory.input.is_by_stack();
                    findings.warn(&used, Reason::StillInUse { user: stayer.clone(), is_by_stack });
                    self.all.insert(used.clone(), Fate::Keep(stay));
                } else {
                    self.all.insert(used.clone(), spared(&used, stay));
                }
                staying.push(used);
            }
        }
    }

    /// What `--target` names is expected to go, and a destroy would still delete all that lies in it.
    fn tell_of_spared_targets(&self, inventory: &Inventory<'_>, findings: &mut Findings) {
        let options = inventory.input.options;
        for (id, fate) in self.iter().filter(|(id, _)| options.targets.iter().any(|it| it.matches(id))) {
            let Fate::Keep(Stay::UsedBy(user) | Stay::Holds(user)) = fate else { continue };
            if options.purpose == Purpose::Destroy {
                findings.refuse(id, Reason::TargetInUse { user: user.clone() });
            } else {
                findings.warn(id, Reason::StillInUse { user: user.clone(), is_by_stack: false });
            }
        }
    }

    /// What is there when the run has ended, by its own fate or because the template declares or reads it.
    fn staying(&self, inventory: &Inventory<'_>) -> Vec<ResourceId> {
        let input = inventory.input;
        let mut staying: Vec<ResourceId> =
            input.all_desired().map(|(_, desired)| desired.id.clone()).collect();
        for (id, entity) in inventory.iter().filter(|(_, entity)| entity.owner.is_ours()) {
            let stays = match (entity.declared, self.get(id)) {
                (Declared::Alone, _) => inventory.verdicts.writes_of(id).is_empty(),
                (Declared::InModule, _) => true,
                // It refers only to what its parent's body says.
                (Declared::InParent, _) => false,
                (Declared::No, fate) => fate.and_then(Fate::stay).is_some() && !input.observed.is_absent(id),
            };
            if stays {
                staying.push(id.clone());
            }
        }
        let is_there = |id: &&ResourceId| input.record(id).is_none() && !input.observed.is_absent(id);
        let mut read: Vec<&ResourceId> = input.observed.asked.iter().filter(is_there).collect();
        read.sort();
        staying.extend(read.into_iter().cloned());
        staying
    }

    fn place_those_without_delete(&mut self, inventory: &Inventory<'_>) {
        let mut placed = Vec::new();
        for (id, _) in self.iter().filter(|(id, fate)| **fate == Fate::Delete && !inventory.has_delete(id)) {
            let fate = match id.ancestors().find(|outer| self.deletes(outer) && inventory.has_delete(outer)) {
                Some(outer) => Fate::With(outer),
                None if inventory.input.observed.is_absent(id) => Fate::Gone,
                None => Fate::Detach(Stay::NoDelete),
            };
            placed.push((id.clone(), fate));
        }
        self.all.extend(placed);
    }

    /// A list in a parent says that there are no other children, so it would remove one that was let go.
    fn keep_beside_lists(&mut self, inventory: &Inventory<'_>) {
        let input = inventory.input;
        if input.is_by_stack() {
            return;
        }
        for (id, fate) in self.all.iter_mut().filter(|(_, fate)| matches!(fate, Fate::Detach(_))) {
            let entity = inventory.get(id);
            let parents_body = id.parent().and_then(|parent| inventory.final_body(&parent));
            if parents_body.is_some_and(|body| input.has_list_for(body, id))
                && (entity.owner, entity.declared) == (Owner::Ours, Declared::No)
                && !input.observed.is_absent(id)
            {
                *fate = Fate::Keep(Stay::BesideList);
            }
        }
    }
}

/// Judges one resource, with no regard to what needs it.
struct Judge<'a> {
    inventory: &'a Inventory<'a>,
    /// Declared `existing` by a node of the graph.
    existing: HashSet<&'a ResourceId>,
    /// Declared under a condition that is not known yet.
    conditional: HashSet<&'a ResourceId>,
    /// The unresolved nodes of the files outside this job, each with its file.
    unresolved: Vec<(FileRole, &'a str, &'a Node)>,
}

impl<'a> Judge<'a> {
    fn new(inventory: &'a Inventory<'a>) -> Self {
        let mut judge =
            Self { inventory, existing: HashSet::new(), conditional: HashSet::new(), unresolved: Vec::new() };
        for (role, file) in inventory.input.outsiders.files.iter().filter(|(role, _)| *role != FileRole::Own)
        {
            judge.unresolved.extend(file.unresolved.iter().map(|node| (*role, file.path.as_str(), node)));
        }
        for node in &inventory.input.graph.nodes {
            match &node.kind {
                NodeKind::Existing(id) => _ = judge.existing.insert(id),
                NodeKind::Deferred(deferred) if deferred.is_conditional => {
                    judge.conditional.extend(&deferred.id)
                }
                NodeKind::Deferred(_) | NodeKind::Resource(_) | NodeKind::Barrier => {}
            }
        }
        judge
    }

    /// `earlier` has the fates of all that holds `id`.
    fn fate(&self, id: &ResourceId, entity: &Entity<'_>, earlier: &Fates) -> Option<Fate> {
        if entity.dropped_by.is_some() {
            return Some(Fate::Dropped);
        }
        if !entity.owner.is_ours() {
            return None;
        }
        match (entity.declared, entity.held) {
            (Declared::Alone, Held::Alone | Held::Submitted) if self.goes_if_false(id, entity) => {
                Some(Fate::Conditional)
            }
            (Declared::Alone | Declared::InModule, _) | (Declared::InParent, Held::Inline) => None,
            (Declared::InParent, _) => Some(self.unless_declared(id, Fate::Detach(Stay::Listed))),
            // An item of a list has the fate of its parent, unless it must stay, and the parent with it.
            (Declared::No, Held::Inline) => {
                let parent_goes = id.parent().is_some_and(|parent| earlier.deletes(&parent));
                let must_stay = parent_goes && self.inventory.input.is_retained(id);
                if must_stay { Some(Fate::Detach(Stay::Retained)) } else { None }
            }
            (Declared::No, _) if self.inventory.input.is_set_aside(id) => Some(Fate::Keep(Stay::NotTargeted)),
            (Declared::No, _) if self.inventory.input.is_left_alone(id) => {
                let stay = self.reason_to_stay(id, entity).or_else(|| self.inventory.input.need_of_stack(id));
                Some(Fate::Keep(stay.unwrap_or(Stay::OtherJob)))
            }
            (Declared::No, _) => Some(self.unless_declared(id, self.undeclared(id, entity))),
        }
    }

    fn undeclared(&self, id: &ResourceId, entity: &Entity<'_>) -> Fate {
        let input = self.inventory.input;
        // Otherwise a DELETE is sent even for what looks gone, since a read can lag.
        if input.observed.is_absent(id) && (input.observed.lacks_parent(id) || input.is_protected(id)) {
            return Fate::Gone;
        }
        if let Some(stay) = self.reason_to_stay(id, entity) {
            return Fate::Detach(stay);
        }
        match input.need_of_stack(id) {
            None => Fate::Delete,
            // A deployment stack forgets what its template lacks.
            Some(stay) if input.is_by_stack() => Fate::Detach(stay),
            Some(stay) => Fate::Keep(stay),
        }
    }

    fn reason_to_stay(&self, id: &ResourceId, entity: &Entity<'_>) -> Option<Stay> {
        let input = self.inventory.input;
        if let Some(stack) = input.outsiders.peers.taker_of(id) {
            return Some(Stay::MovesTo(stack.to_owned()));
        }
        if self.is_handed_over(id) {
            return Some(Stay::Existing);
        }
        if id.is_type(DEPLOYMENTS) && input.graph.flattens(id) {
            return Some(Stay::Flattened);
        }
        if input.observed.asked.contains(id) && !input.members.is_read_only_by_others(id) {
            return Some(Stay::Read);
        }
        if let Some(stack) = entity.owner.other_stack() {
            return Some(Stay::SharedWith(stack.to_owned()));
        }
        if input.is_retained(id) {
            return Some(Stay::Retained);
        }
        match input.options_of(id).action_on_unmanage {
            action if action.deletes(input.rules(id)) => self.reason_in_repository(id),
            ActionOnUnmanage::DetachAll => Some(Stay::DetachAll),
            ActionOnUnmanage::DeleteResources | ActionOnUnmanage::DeleteAll => Some(Stay::Container),
        }
    }

    fn reason_in_repository(&self, id: &ResourceId) -> Option<Stay> {
        // A live stack may hold more than its file ever showed. No commit hands that over, so a claim on it
        // refuses the plan.
        if let Some(leaver) = self.inventory.input.outsiders.leavers.get(id)
            && let Some(stay) = self.inventory.claim_on(id).or(leaver.exemption.map(Stay::Exempt))
        {
            return Some(stay);
        }
        for &(role, file, node) in &self.unresolved {
            let is_named = node.declared_id().is_some_and(|own| own == id || own.is_within(id));
            if is_named || (role != FileRole::Earlier && self.inventory.may_turn_out_to_keep(node, id)) {
                return Some(Stay::MayBeDeclaredBy(file.to_owned()));
            }
        }
        None
    }

    fn earlier_file_may_keep(&self, id: &ResourceId) -> bool {
        let mut earlier = self.unresolved.iter().filter(|(role, ..)| *role == FileRole::Earlier);
        earlier.any(|(.., node)| self.inventory.may_turn_out_to_keep(node, id))
    }

    /// An `existing` declaration that stood beside the resource at the last apply hands nothing over, so
    /// that a false condition still deletes.
    fn is_handed_over(&self, id: &ResourceId) -> bool {
        let input = self.inventory.input;
        let is_new =
            |declarations| input.record(id).is_none_or(|it| !it.existing_as.is_superset(declarations));
        (self.existing.contains(id) && !input.members.is_read_only_by_others(id))
            || input.existing_as(id).is_some_and(is_new)
    }

    /// Makes `fate` uncertain where something unresolved may yet declare the resource.
    fn unless_declared(&self, id: &ResourceId, fate: Fate) -> Fate {
        let inventory = self.inventory;
        if fate == Fate::Gone || !inventory.may_be_kept(id) {
            return fate;
        }
        let may_leave = |parent: ResourceId| {
            inventory.get(&parent).owner.is_ours() && inventory.verdicts.writes_of(&parent).is_empty()
        };
        match fate {
            Fate::Detach(stay) => Fate::MayDetach(stay),
            _ if !inventory.has_delete(id) && !id.parent().is_some_and(may_leave) => {
                Fate::MayDetach(Stay::NoDelete)
            }
            _ => Fate::MayDelete,
        }
    }

    fn goes_if_false(&self, id: &ResourceId, entity: &Entity<'_>) -> bool {
        let (inventory, input) = (self.inventory, self.inventory.input);
        self.conditional.contains(id)
            && inventory.verdicts.writes_of(id).is_empty()
            && !input.is_protected(id)
            && !input.observed.is_absent(id)
            && inventory.has_delete(id)
            && self.undeclared(id, entity) == Fate::Delete
    }
}
