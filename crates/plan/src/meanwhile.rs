//! What others have done to a swap's resources since the run that left it open. Its undo must leave that alone.

use tendon_arm::ResourceId;

use crate::body::{Body, Tree};
use crate::compare::restorable;
use crate::inline::{child_id, ids, items};
use crate::{Input, Prior, Swap};

impl Input<'_> {
    /// Whether the live resource is not what a create of `sent` would have made.
    pub fn is_anothers(&self, id: &ResourceId, sent: &Body) -> bool {
        let Some(live) = self.observed.body(id) else { return false };
        let state = live["properties"]["provisioningState"].as_str();
        // A create that failed or is under way may lack much of its body.
        let is_whole = state.is_none_or(|state| state.eq_ignore_ascii_case("Succeeded"));
        self.is_frozen_against(id, sent) || (is_whole && !self.holds(id, sent))
    }

    /// The part of `swap` that is the stack's to undo, with bodies that keep what others have set.
    /// Its resources have just been read.
    pub fn undoable_part(&self, swap: &Swap) -> Swap {
        let is_taken = |id: &ResourceId| self.outsiders.owners.contains_key(id) && self.record(id).is_none();
        let is_made_by_others = |write: &Prior| {
            write.body.is_none()
                && swap.holders.iter().all(|holder| holder.id != write.id)
                && write.goal.as_ref().is_some_and(|goal| self.is_anothers(&write.id, goal))
        };
        let amended = |prior: &Prior| {
            let body = prior.body.as_ref().map(|before| self.body_for_undo(swap, &prior.id, before));
            Prior { body, ..prior.clone() }
        };
        let writes = swap.writes.iter().filter(|it| !is_taken(&it.id) && !is_made_by_others(it));
        Swap {
            holders: swap.holders.iter().filter(|it| !is_taken(&it.id)).map(amended).collect(),
            writes: writes.map(amended).collect(),
        }
    }

    fn body_for_undo(&self, swap: &Swap, id: &ResourceId, before: &Body) -> Body {
        let Some(live) = self.live(id) else { return before.clone() };
        let now = restorable(&self.subject(id), id, live, Some(before), None);
        let write = swap.writes.iter().find(|write| write.id == *id);
        let goal = write.and_then(|write| write.goal.as_ref());
        let mut body = match (write.is_some_and(|write| write.body.is_some()), goal) {
            (true, Some(goal)) => with_additions(before, &now, goal),
            // It is the successor, which the undo deletes.
            (false, Some(goal)) if !self.is_anothers(id, goal) => return before.clone(),
            // It was never deleted, or someone has made it again.
            _ => now.clone(),
        };
        let rules = self.options.collision_rules().filter(|rule| rule.applies_to(id));
        for spare in rules.filter_map(|rule| rule.spare.as_ref()) {
            if let Some(value) = spare.path.first(before) {
                spare.path.set(&mut body, value.clone());
            }
        }
        self.list_children(swap, id, [before, &now, goal.unwrap_or(&Body::Null)], &mut body);
        body
    }

    /// Gives `body` the children of `before`, and those of `now` that are none of the swap's business.
    fn list_children(&self, swap: &Swap, id: &ResourceId, [before, now, goal]: [&Body; 3], body: &mut Body) {
        for inline in &self.rules(id).inline {
            let mut known = ids(id, inline, before);
            known.extend(ids(id, inline, goal));
            let in_swap = swap.holders.iter().chain(&swap.writes).filter(|it| it.id.is_within(id));
            known.extend(in_swap.map(|it| it.id.clone()));
            let is_others = |item: &&Body| child_id(id, inline, *item).is_none_or(|it| !known.contains(&it));
            let others = items(inline, now).iter().filter(is_others);
            let list: Vec<Body> = items(inline, before).iter().chain(others).cloned().collect();
            if list.is_empty() && inline.path.first(before).is_none() {
                inline.path.remove(body);
            } else {
                inline.path.set(body, Body::array(list));
            }
        }
    }
}

/// `before`, with the values of `now` at the places where neither it nor `goal` has one.
fn with_additions(before: &Body, now: &Body, goal: &Body) -> Body {
    if before.is_blank() && goal.is_blank() && !now.is_blank() {
        return now.clone();
    }
    if !now.is_object() || !(before.is_object() || (before.is_null() && goal.is_object())) {
        return before.clone();
    }
    let at = |name: &str| {
        let [before, now, goal] = [before, now, goal].map(|it| it.member(name).unwrap_or(&Body::Null));
        with_additions(before, now, goal)
    };
    let new = now.members().filter(|(name, _)| before.member(name).is_none());
    let added = new.map(|(name, _)| (name, at(name))).filter(|(_, value)| !value.is_blank());
    Body::object(before.members().map(|(name, _)| (name, at(name))).chain(added))
}
