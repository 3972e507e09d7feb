//! Takes finished steps back: all of them under `--on-failure rollback`, and otherwise only the delete of
//! a lock whose successor was never written.

use std::collections::BTreeSet;

use tendon_arm::ResourceId;
use tendon_plan::{
    Before, LOCKS, Lasting, OnFailure, Prior, Problem, Reason, Recorded, Removal, StepKind, Undo, references,
    within,
};

use super::undo::{Certainty, Effect, undo};
use super::{History, lifts};
use crate::sides::Sides;

#[derive(Default)]
pub(crate) struct Undone {
    /// What stays as the run left it.
    pub left: Vec<Problem>,
    /// An undo has failed, as opposed to being impossible.
    pub is_stuck: bool,
    /// What was deleted, and is back.
    pub put_back: Vec<ResourceId>,
}

pub(crate) async fn roll_back(sides: &Sides<'_>, history: &History) -> Undone {
    let mut effects = history.effects.take();
    // Of several stacks, only some may ask for it.
    let is_asked_for =
        |prior: &Prior| sides.view(|input| input.options_of(&prior.id).on_failure == OnFailure::Rollback);
    effects.retain(|effect| {
        effect.written.iter().chain(&effect.removed).next().is_none_or(is_asked_for)
            || leaves_unlocked(sides, effect)
    });
    // A lock would stop the other undos, so new ones go first and lifted ones come back last.
    let is_lock = |prior: &Prior| prior.id.is_type(LOCKS);
    effects.sort_by_key(|effect| {
        let lifts_lock = effect.kind == StepKind::Delete && effect.removed.iter().all(is_lock);
        let adds_lock = effect.written.iter().any(|prior| is_lock(prior) && prior.body.is_none());
        (!lifts_lock, adds_lock)
    });
    take_back(sides, history, effects).await
}

/// A job that ends early must not leave a scope unlocked which was locked before it, and is to be after it.
pub(crate) async fn put_locks_back(sides: &Sides<'_>, history: &History) -> Undone {
    let mut effects = history.effects.take();
    effects.retain(|effect| leaves_unlocked(sides, effect));
    take_back(sides, history, effects).await
}

fn leaves_unlocked(sides: &Sides<'_>, effect: &Effect) -> bool {
    effect.successors.iter().any(|lock| sides.journal.record_of(lock).is_none_or(|record| record.unfinished))
}

/// Undoes the last first.
async fn take_back(sides: &Sides<'_>, history: &History, effects: Vec<Effect>) -> Undone {
    let journal = sides.journal;
    let mut undone = Undone::default();
    let (mut lost, mut standing) = (BTreeSet::new(), Vec::new());
    for effect in effects.into_iter().rev() {
        if let Some(problem) = why_it_stays(sides, &effect, &lost).or_else(|| key_held(&effect, &standing)) {
            lost.extend(effect.deleted().cloned());
            let rest = stays_with(&effect, &problem);
            undone.left.push(problem);
            undone.left.extend(rest);
            continue;
        }
        let mut swap = None;
        if effect.kind == StepKind::Swap {
            journal.begin_swap(swap.insert(effect.to_swap()));
        }
        for prior in effect.removed.iter().chain(&effect.written) {
            let mut record = journal.record_of(&prior.id).or_else(|| prior.record.clone());
            // Until the undo is seen to end, the children that either body lists are the stack's.
            let earlier = prior.record.as_ref().and_then(|it| it.sent.as_ref());
            if let (Some(sent), Some(earlier)) = (record.as_mut().and_then(|it| it.sent.as_mut()), earlier) {
                sides.context.options.rules.list_children_of(&prior.id, sent, earlier);
            }
            journal.set(&prior.id, record.map(|record| Recorded { unfinished: true, ..record }));
        }
        if let Err(error) = journal.flush().await {
            undone.left.push(super::step::unjournalled(&error));
            return Undone { is_stuck: true, ..undone };
        }
        let failed = undo(sides, &effect.removed, &effect.written, Certainty::Happened).await;
        if !failed.is_empty() {
            let has_failed = |id: &&ResourceId| failed.iter().any(|it| it.id.as_ref() == Some(id));
            standing.extend(effect.written.iter().map(|it| &it.id).filter(has_failed).cloned());
            undone.left.extend(failed);
            undone.is_stuck = true;
            continue;
        }
        if let Some(swap) = &swap {
            journal.end_swap(swap);
        }
        undone.put_back.extend(effect.removed.into_iter().filter(|it| it.body.is_some()).map(|it| it.id));
    }
    lifts::end_settled(sides, history);
    undone
}

/// A step is undone wholly or not at all. The planner's own rule decides, on what was read just before the step.
/// `lost` is what later steps have deleted for good.
fn why_it_stays(sides: &Sides<'_>, effect: &Effect, lost: &BTreeSet<ResourceId>) -> Option<Problem> {
    let (context, secrets) = (&sides.context, &*sides.context.secrets());
    let stays = |id: &ResourceId, why| Some(Problem::about(id, Reason::NotUndone(why)));
    if let Some((id, why)) = &effect.locked {
        return stays(id, why.clone());
    }
    for Prior { id, body, .. } in &effect.removed {
        let before = body.as_ref().map_or(Before::Absent, Before::Body);
        if let Undo::Impossible(why) = Undo::of_delete(id, before, context.rules(id), secrets) {
            return stays(id, why);
        }
    }
    for Prior { id, body, .. } in effect.removed.iter().chain(&effect.written) {
        let Some(body) = body else { continue };
        let named = references(body).into_iter().flat_map(|it| it.ancestors().chain([it]));
        if let Some(needed) = id.ancestors().chain(named).find(|it| lost.contains(it)) {
            return stays(id, Lasting::Needs(needed));
        }
    }
    for Prior { id, body, record, goal, .. } in &effect.written {
        let before = match body {
            Some(body) => Before::overwritten(id, body, record.as_ref(), goal.as_ref().unwrap_or(body)),
            None if sides.observer.was_vacant(id) => Before::Absent,
            None => Before::Unread,
        };
        match Undo::of_write(id, before, context.rules(id), secrets) {
            // It has no DELETE of its own, and goes with a parent that the rollback deletes.
            Undo::Impossible(Lasting::NoDelete) if id.ancestors().any(|it| was_created(sides, &it)) => {}
            Undo::Impossible(why) => return stays(id, why),
            Undo::Delete if holds_what_stays(sides, id) => {
                return stays(id, Lasting::Contents);
            }
            Undo::Nothing | Undo::Delete | Undo::Restore => {}
        }
    }
    None
}

/// A swap gave assignment `a` another principal, and `b` was then made for the old one. While `b` cannot be removed,
/// an undo would delete the new `a`, and fail to put the old one back.
fn key_held(effect: &Effect, standing: &[ResourceId]) -> Option<Problem> {
    if effect.kind != StepKind::Swap {
        return None;
    }
    effect.removed.iter().find_map(|Prior { id, .. }| {
        let taker = standing.iter().find(|it| it.collection().eq_ignore_ascii_case(id.collection()))?;
        Some(Problem::about(id, Reason::NotUndone(Lasting::KeyHeld(taker.clone()))))
    })
}

/// Identity `old` is swapped for `new`, and its data cannot come back. So `new` stays too, which must be said.
fn stays_with(effect: &Effect, cause: &Problem) -> Vec<Problem> {
    let Some(cause) = &cause.id else { return Vec::new() };
    let all = effect.removed.iter().chain(&effect.written).map(|prior| &prior.id);
    let others: BTreeSet<&ResourceId> = all.filter(|id| *id != cause && !id.is_within(cause)).collect();
    others
        .into_iter()
        .map(|id| Problem::about(id, Reason::NotUndone(Lasting::SwappedWith(cause.clone()))))
        .collect()
}

fn was_created(sides: &Sides<'_>, id: &ResourceId) -> bool {
    sides.journal.owns(id) && sides.observer.was_vacant(id)
}

/// What lay in `id` has been undone before it, so whatever is still recorded there stays.
fn holds_what_stays(sides: &Sides<'_>, id: &ResourceId) -> bool {
    within(&sides.journal.state().resources, id)
        .any(|(inner, _)| sides.context.rules(inner).removal != Removal::None)
}
