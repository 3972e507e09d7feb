//! Nothing goes that is foreign, `existing`, protected or still declared, unless the user consents.

use std::collections::HashSet;

use tendon_arm::{GROUPS, ResourceId};
use tendon_expand::NodeKind;

use super::{Audit, Place, objection};
use crate::body::{Body, Tree};
use crate::{ActionOnUnmanage, Exemption, OnConflict, Operation, Problem, StepKind};

impl<'a> Audit<'a> {
    pub(super) fn forbidden_deletes(&self) -> Vec<Problem> {
        let nodes = self.input.graph.nodes.iter();
        let existing: HashSet<&ResourceId> = nodes
            .filter_map(|node| if let NodeKind::Existing(id) = &node.kind { Some(id) } else { None })
            .collect();
        let (mut objections, mut deleted) = (Vec::new(), HashSet::new());
        for (place, operation) in
            self.operations().filter(|(place, _)| self.kind(*place) != StepKind::Deferred)
        {
            let id = operation.id();
            let is_ours = self.input.state.resources.contains_key(id);
            let fault = match operation {
                Operation::Delete { .. } if self.input.observed.is_absent(id) => None,
                Operation::Delete { .. } if self.stack.is_some_and(|it| it.id == *id && it.is_destroyed) => {
                    None
                }
                Operation::Delete { .. } => {
                    deleted.insert(id);
                    self.against_delete(id, place, existing.contains(id))
                }
                Operation::Park { .. } if !is_ours && !self.declared.contains_key(id) => {
                    Some("would be changed, and is not the stack's own")
                }
                Operation::Put(_) if !is_ours && self.input.outsiders.owners.contains_key(id) => {
                    Some("would be written, and belongs to another stack")
                }
                _ => None,
            };
            objections.extend(fault.map(|fault| objection(Some(id), fault)));
        }
        if !deleted.is_empty() {
            objections.extend(self.lost_contents(&deleted));
        }
        objections
    }

    fn against_delete(&self, id: &ResourceId, place: Place, is_existing: bool) -> Option<&'static str> {
        let options = self.input.options;
        let is_swap = self.kind(place) == StepKind::Swap;
        let exemption = self.input.outsiders.exemption(id);
        let is_other_jobs = self.input.is_left_alone(id);
        let gives_way = exemption.map_or(is_other_jobs, Exemption::gives_way);
        let may_displace = is_swap && (options.on_conflict == OnConflict::Replace || gives_way);
        let is_declared = self.declared.contains_key(id);
        let goes_with_holder = is_swap && id.ancestors().any(|outer| self.removals.contains_key(&outer));
        let is_released = match self.input.options_of(id).action_on_unmanage {
            ActionOnUnmanage::DetachAll => true,
            ActionOnUnmanage::DeleteResources => id.is_type(GROUPS),
            ActionOnUnmanage::DeleteAll => false,
        };
        if !self.announced.contains(id) {
            Some("would be deleted, and no change shows that")
        } else if self.input.outsiders.owners.contains_key(id) {
            Some("would be deleted, and belongs to another stack")
        } else if self.is_guarded(id) {
            Some("would be deleted, and is marked `protect` or `retain`")
        } else if is_declared && !(is_swap && self.comes_back(id, place)) {
            Some("would be deleted, and is still declared")
        } else if !is_declared && self.declared_by_files.contains(id) {
            Some("would be deleted, and another file declares it")
        } else if self.input.graph.set_aside.ids.contains(id) {
            Some("would be deleted, and is declared outside of what is targeted")
        } else if !is_declared && self.input.outsiders.peers.declared.contains_key(id) {
            Some("would be deleted, and another stack declares it")
        } else if may_displace || (is_declared && goes_with_holder) {
            None
        } else if !self.is_own(id) {
            Some("would be deleted, and is not the stack's own")
        } else if is_declared || goes_with_holder {
            None
        } else if is_existing {
            Some("would be deleted, and is declared `existing`")
        } else if is_released || exemption.is_some() || is_other_jobs {
            Some("would be deleted, where the options say to detach it")
        } else {
            None
        }
    }

    /// Whether the stack wrote it, by itself or as an item of a list in its parent.
    fn is_own(&self, id: &ResourceId) -> bool {
        let resources = &self.input.state.resources;
        let sent = id.parent().and_then(|parent| resources.get(&parent)?.sent.as_ref());
        let lists = sent.into_iter().flat_map(Tree::members).flat_map(|(_, part)| part.members());
        let is_named = |item: &Body| {
            item.member("name")
                .and_then(Tree::as_str)
                .is_some_and(|name| name.eq_ignore_ascii_case(id.name()))
        };
        resources.contains_key(id) || lists.flat_map(|(_, list)| list.items()).any(is_named)
    }

    fn is_guarded(&self, id: &ResourceId) -> bool {
        let options = self.input.options_of(id);
        let is_marked =
            self.input.state.resources.get(id).is_some_and(|record| record.protect || record.retain);
        is_marked || options.protects(id) || options.retains(id)
    }

    /// Whether a declared resource is written after `place`, or is left to a later round.
    fn comes_back(&self, id: &ResourceId, place: Place) -> bool {
        self.declared[id] == 0 || self.last_put.get(id).is_some_and(|put| *put > place)
    }

    /// What Azure would take along with a deleted group or parent.
    fn lost_contents(&self, deleted: &HashSet<&ResourceId>) -> Vec<Problem> {
        let input = self.input;
        let declared = input.all_desired().map(|(_, desired)| &desired.id);
        let known = input.state.resources.keys().chain(input.outsiders.owners.keys()).chain(declared);
        let mut seen = HashSet::new();
        let at_risk =
            known.filter(|id| !input.observed.is_absent(id) && !deleted.contains(id) && seen.insert(*id));
        let faults = at_risk.filter_map(|id| {
            let place = self.removals[&id.ancestors().find(|outer| deleted.contains(outer))?];
            let fault = match self.declared.contains_key(id) {
                _ if input.outsiders.owners.contains_key(id) => "belongs to another stack",
                _ if self.is_guarded(id) => "is marked `protect` or `retain`",
                true if !(self.kind(place) == StepKind::Swap && self.comes_back(id, place)) => {
                    "is still declared"
                }
                false if !self.announced.contains(id) && !self.plan.steps[place.0].later => {
                    "no change shows that"
                }
                _ => return None,
            };
            Some(objection(Some(id), &format!("would go with what holds it, and {fault}")))
        });
        faults.collect()
    }
}
