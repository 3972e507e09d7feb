//! Makes sure that a delete takes nothing with it that the stack may not delete, and notes what it does take.

use tendon_arm::ResourceId;

use crate::GuardSearch;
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
        self.check_guarded_contents(findings);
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
        let mut items = input.live(id).map(|body| input.shown_children(id, body)).unwrap_or_default();
        let mut contents = Vec::new();
        for listing in input.contents_listings(id) {
            let path = listing.path.clone();
            match findings.list(input.observed, listing) {
                Ok(listed) => items.extend_from_slice(listed),
                Err(answer) => contents.push(Contents::Unlisted { path, answer: answer.to_string() }),
            }
        }
        let mut foreign = Vec::new();
        // No consent gives up what another stack owns, and that has been refused.
        for inner in input
            .foreign(id, &items)
            .into_iter()
            .filter(|it| self.inventory.get(it).owner.other_stack().is_none())
        {
            match input.guard_against(id, inner) {
                Some(refusal) => findings.add_refusal(refusal),
                None => foreign.push(inner.clone()),
            }
        }
        if !foreign.is_empty() {
            contents.push(Contents::Foreign(foreign));
        }
        for contents in contents {
            if input.may_delete_contents(id) {
                findings.note(self.change, Note::GivesUp(contents));
            } else {
                findings.refuse(id, Reason::NeedsDeleteContents(contents));
            }
        }
    }

    fn check_guarded_contents(&self, findings: &mut Findings) {
        let input = self.inventory.input;
        let mut search = GuardSearch::new(input, self.id);
        while let next = search.next_collections()
            && !next.is_empty()
        {
            for collection in next {
                let listed = findings.list(input.observed, collection.listing.clone());
                search.take_in(input, collection, listed);
            }
        }
        search.refusals.into_iter().for_each(|refusal| findings.add_refusal(refusal));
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
