//! Makes sure that a delete takes nothing with it that the stack may not delete, and notes what it does take.

use std::collections::HashSet;
use std::sync::Arc;

use tendon_arm::{Json, ResourceId};

use crate::Listing;
use crate::fate::{Fate, Fates};
use crate::findings::Findings;
use crate::inventory::{Declared, Held, Inventory};
use crate::reason::{Contents, Note, Reason};
use crate::swaps::Swaps;

/// One delete, and the resource whose change tells of it.
struct Delete<'a> {
    inventory: &'a Inventory<'a>,
    fates: &'a Fates,
    id: &'a ResourceId,
    change: &'a ResourceId,
}

pub(crate) fn deletes(inventory: &Inventory<'_>, fates: &Fates, swaps: &Swaps<'_>, findings: &mut Findings) {
    for (&change, displaced) in &swaps.displaced {
        for id in displaced.iter().filter(|id| swaps.deleting(id).is_some()) {
            Delete { inventory, fates, id, change }.check(findings);
        }
    }
    for (id, _) in fates.iter().filter(|(id, fate)| **fate == Fate::Delete && swaps.deleting(id).is_none()) {
        Delete { inventory, fates, id, change: id }.check(findings);
    }
}

impl Delete<'_> {
    fn check(&self, findings: &mut Findings) {
        let (input, id) = (self.inventory.input, self.id);
        if input.observed.is_absent(id) {
            return;
        }
        if input.is_protected(id) {
            findings.refuse(id, Reason::Protected);
        }
        if let Some(stack) = self.inventory.get(id).owner.other_stack() {
            findings.refuse(id, Reason::SharedWithOtherStack { stack: stack.to_owned() });
        }
        self.check_known_contents(findings);
        self.check_foreign_contents(findings);
        self.check_taken(findings);
        let rules = input.rules(id);
        if let Some(effect) = &rules.on_delete {
            findings.note(self.change, Note::Effect(effect.clone()));
        }
        if let Some(period) = &rules.soft_delete {
            findings.note(self.change, Note::SoftDeleted { period: period.clone() });
        }
    }

    fn check_known_contents(&self, findings: &mut Findings) {
        let (inventory, id) = (self.inventory, self.id);
        let mut items = Vec::new();
        for (inner, entity) in inventory.within(id) {
            let is_item = entity.held == Held::Inline && inner.parent().as_ref() == Some(id);
            let is_there = !inventory.input.observed.is_absent(inner);
            if (entity.owner.is_ours() || is_item) && is_there && inventory.input.is_protected(inner) {
                findings.refuse(inner, Reason::ProtectedContents { outer: id.clone(), is_foreign: false });
            }
            if is_item && entity.owner.is_ours() && entity.dropped_by.is_none() {
                items.push(inner.clone());
            }
        }
        let mut others =
            inventory.within(id).filter_map(|(inner, it)| Some((inner, it.owner.other_stack()?)));
        if let Some((inner, stack)) = others.next() {
            findings.refuse(id, Reason::HoldsOtherStack { inner: inner.clone(), stack: stack.to_owned() });
        }
        if !items.is_empty() {
            findings.note(self.change, Note::TakesItems(items));
        }
    }

    /// Other people's resources refuse the plan. With consent, they are named as going too.
    fn check_foreign_contents(&self, findings: &mut Findings) {
        let (input, id) = (self.inventory.input, self.id);
        let mut contents = Vec::new();
        let mut foreign =
            self.foreign_in(id, input.live(id), input.contents_listings(id), &mut contents, findings);
        // A guard holds at any depth. Without consent the plan is refused as it is, which saves the lists.
        let mut unsearched = if input.searches_given_up(id) { foreign.clone() } else { Vec::new() };
        while let Some((outer, body)) = unsearched.pop() {
            let listings = input.listings_in(&outer, None, Some(&body));
            let mut deeper = self.foreign_in(&outer, Some(&body), listings, &mut contents, findings);
            deeper.retain(|(inner, _)| inner.is_within(&outer) && self.passes_guards(inner, findings));
            unsearched.extend(deeper);
        }
        foreign.retain(|(inner, _)| self.passes_guards(inner, findings));
        if !foreign.is_empty() {
            contents.push(Contents::Foreign(foreign.into_iter().map(|(inner, _)| inner).collect()));
        }
        for contents in contents {
            if input.may_delete_contents(id) {
                findings.note(self.change, Note::GivesUp(contents));
            } else {
                findings.refuse(id, Reason::NeedsDeleteContents(contents));
            }
        }
    }

    /// What lies directly in `outer` and is no stack's. A list that is not served goes into `unlisted`.
    fn foreign_in(
        &self,
        outer: &ResourceId,
        body: Option<&Json>,
        listings: Vec<Listing>,
        unlisted: &mut Vec<Contents>,
        findings: &mut Findings,
    ) -> Vec<(ResourceId, Arc<Json>)> {
        let input = self.inventory.input;
        let mut items = body.map(|body| input.shown_children(outer, body)).unwrap_or_default();
        for listing in listings {
            let path = listing.path.clone();
            match findings.list(input.observed, listing) {
                Ok(listed) => items.extend_from_slice(listed),
                Err(answer) => unlisted.push(Contents::Unlisted { path, answer: answer.to_string() }),
            }
        }
        let foreign: HashSet<ResourceId> = input.foreign(outer, &items).into_iter().cloned().collect();
        // No consent gives up what another stack owns, and that has been refused.
        items.retain(|(id, _)| foreign.contains(id) && self.inventory.get(id).owner.other_stack().is_none());
        items
    }

    fn passes_guards(&self, inner: &ResourceId, findings: &mut Findings) -> bool {
        let Some((subject, reason)) = self.inventory.input.guard_against(self.id, inner) else { return true };
        findings.refuse(&subject, reason);
        false
    }

    fn check_taken(&self, findings: &mut Findings) {
        let input = self.inventory.input;
        for taken in input.taken_with(self.id) {
            let entity = self.inventory.get(&taken);
            let is_wanted = entity.declared == Declared::Alone
                || self.fates.get(&taken).is_some_and(|it| !it.is_deleted());
            let is_guarded = input.is_protected(&taken) || input.is_retained(&taken);
            if is_wanted || is_guarded || entity.owner.other_stack().is_some() {
                let way_out = input.rules(self.id).takes_unless.clone();
                findings.refuse(self.id, Reason::TakesWhatStays { taken: taken.clone(), way_out });
            }
            findings.note(self.change, Note::Takes(taken));
        }
    }
}
