//! Puts resources back as they were: after a failed swap, in a rollback, and after a crash.

use tendon_arm::{DEPLOYMENTS, ResourceId};
use tendon_plan::{Body, Lasting, Prior, Problem, Reason, Recorded, Removal, Step, StepKind, Swap};
use tendon_ports::Failure;

use super::contents::refuse_foreign_contents;
use super::prepare::Call;
use super::revival::asking_to_recover;
use super::{hindrances, requests};
use crate::Event;
use crate::sides::Sides;

/// What a step did, as the resources were before it.
pub(super) struct Effect {
    pub kind: StepKind,
    /// What it deleted, parked or forgot, in order.
    pub removed: Vec<Prior>,
    pub written: Vec<Prior>,
    /// If it lifted a lock: the locks that are to take its place.
    pub successors: Vec<ResourceId>,
    /// One of its writes, if the plan says that a lock would stop that from being deleted again.
    pub locked: Option<(ResourceId, Lasting)>,
}

impl Effect {
    /// That of `calls`, which are all of the step's or the first few.
    pub fn of(step: &Step, calls: &[Call]) -> Self {
        let (mut removed, mut written) = (Vec::new(), Vec::new());
        for call in calls {
            let prior = call.prior().clone();
            match call {
                Call::Put(outgoing) => written.push(before_write(prior, outgoing.sent.clone(), calls)),
                Call::Park { .. } | Call::Delete(_) => removed.push(prior),
                Call::Forget(_) if step.kind == StepKind::Swap => removed.push(prior),
                // A detached resource is still there, and needs only its record back.
                Call::Forget(_) if matches!(calls[0], Call::Forget(_)) => {
                    removed.push(Prior { body: None, ..prior })
                }
                // What goes with its parent can be written only once that is back.
                Call::Forget(_) => removed.insert(0, prior),
            }
        }
        Self { kind: step.kind, removed, written, successors: step.successors.clone(), locked: None }
    }

    /// What was there before it, and is not afterwards.
    pub fn deleted(&self) -> impl Iterator<Item = &ResourceId> {
        let removed = self.removed.iter().filter(|prior| prior.body.is_some()).map(|prior| &prior.id);
        removed.filter(|id| self.written.iter().all(|write| write.id != **id))
    }

    /// A swap's effect, as the journal keeps it.
    pub fn to_swap(&self) -> Swap {
        Swap { holders: self.removed.clone(), writes: self.written.clone() }
    }
}

/// What stands under an id once `calls` have made room. A holder that is written again goes back in
/// two moves: rule `web` parks at 4096 and then takes 200, so an undo takes it to 4096 and then to 100.
pub(super) fn before_write(prior: Prior, goal: Body, calls: &[Call]) -> Prior {
    let body = match calls.iter().find(|first| *first.id() == prior.id) {
        Some(Call::Park { sealed, .. }) => Some(sealed.clone()),
        Some(Call::Delete(_) | Call::Forget(_)) => None,
        Some(Call::Put(_)) | None => prior.body,
    };
    Prior { body, goal: Some(goal), ..prior }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Certainty {
    /// This run sent the requests. No read is trusted over that, since reads lag.
    Happened,
    /// This run made the room, and Azure's engine may have made any of the writes. Each resource has just been read.
    RoomMade,
    /// A dead run may have sent any number of them. Each resource has just been read.
    Unknown,
}

/// Undoes the writes, last first, and then puts back what was removed. Gives what could not be undone.
pub(super) async fn undo(
    sides: &Sides<'_>,
    removed: &[Prior],
    written: &[Prior],
    certainty: Certainty,
) -> Vec<Problem> {
    let mut left = Vec::new();
    for write in written.iter().rev() {
        sides.context.operator.notify(Event::Undoing(&write.id));
        let replaced = removed.iter().find(|it| it.id == write.id).and_then(|it| it.body.as_ref());
        let undone = match (&write.body, replaced) {
            (Some(_), _) => restore(sides, write, certainty).await,
            (None, Some(old)) if certainty != Certainty::Happened && may_still_be(sides, write, old) => {
                // The record of the create that was to follow would not show the old one to be the stack's.
                if let Some(record) = write.record.clone() {
                    sides.journal.set(&write.id, Some(Recorded { unfinished: true, ..record }));
                }
                Ok(())
            }
            (None, _) => remove(sides, write, certainty).await,
        };
        left.extend(undone.err());
    }
    for prior in removed.iter().rev() {
        sides.context.operator.notify(Event::Undoing(&prior.id));
        // A subnet that stood in a list had no record, and a stack's mark may since have given it one.
        let marked = sides.journal.record_of(&prior.id);
        // A read that shows what this run has deleted, and no deployment was to write, comes from a lagging replica.
        let is_deleted = certainty == Certainty::RoomMade
            && sides.observer.was_vacant(&prior.id)
            && written.iter().all(|write| write.id != prior.id);
        left.extend(
            restore(sides, prior, if is_deleted { Certainty::Happened } else { certainty }).await.err(),
        );
        if prior.body.is_some() && prior.record.is_none() && marked.is_some() && sides.stack.is_some() {
            sides.journal.set(&prior.id, marked);
        }
    }
    left.into_iter().map(|problem| *problem).collect()
}

/// Whether what stands under a replaced resource's id is the old one, or may be and would lose its data.
fn may_still_be(sides: &Sides<'_>, write: &Prior, old: &Body) -> bool {
    let id = &write.id;
    sides.view(|input| {
        let cannot_be_new = write.goal.as_ref().is_some_and(|goal| input.is_frozen_against(id, goal));
        let is_worth_keeping = cannot_be_new || sides.context.rules(id).holds_data();
        input.holds(id, old) || (is_worth_keeping && !input.is_frozen_against(id, old))
    })
}

async fn remove(sides: &Sides<'_>, write: &Prior, certainty: Certainty) -> Result<(), Box<Problem>> {
    let id = &write.id;
    if sides.context.rules(id).removal != Removal::None {
        refuse_foreign_contents(sides, id).await?;
        if certainty == Certainty::Unknown {
            Box::pin(hindrances::refuse_used(sides, id)).await?;
        }
        // It was last read before this run wrote it, so looking absent must not excuse a refusal.
        if certainty == Certainty::Happened {
            sides.observer.forget(id);
        }
        if let Err(error) = requests::delete(sides, write).await {
            let answer = sides.context.describe(&error);
            return Err(Box::new(Problem::about(id, Reason::UndoDeleteFailed { answer })));
        }
    }
    sides.journal.set(id, write.record.clone());
    Ok(())
}

async fn restore(sides: &Sides<'_>, prior: &Prior, certainty: Certainty) -> Result<(), Box<Problem>> {
    // To write a deployment again would run its module, which no plan has shown.
    if let Some(sealed) = &prior.body
        && !prior.id.is_type(DEPLOYMENTS)
    {
        write_back(sides, prior, sealed, certainty).await?;
    }
    sides.journal.set(&prior.id, prior.record.clone());
    Ok(())
}

async fn write_back(
    sides: &Sides<'_>,
    prior: &Prior,
    sealed: &Body,
    certainty: Certainty,
) -> Result<(), Box<Problem>> {
    let (context, id) = (&sides.context, &prior.id);
    let body = context.secrets().unseal(sealed);
    // A read may still show what is deleted, so it is trusted only where a needless write is no option.
    let trusts_read = match certainty {
        Certainty::Happened => false,
        Certainty::RoomMade => body.is_none(),
        Certainty::Unknown => body.is_none() || context.rules(id).holds_data(),
    };
    if trusts_read && sides.view(|input| input.holds(id, sealed)) {
        return Ok(());
    }
    let Some(body) = body else { return Err(Box::new(Problem::about(id, Reason::UndoLacksSecret))) };
    if certainty == Certainty::Unknown {
        Box::pin(hindrances::refuse_taken(sides, id, sealed)).await?;
    }
    let written = requests::put_again(sides, prior, &asking_to_recover(sides, id, body)).await;
    // What failed the deployment's update of it may well fail this write too, and it is then as it was.
    let is_untouched = || sides.view(|input| input.restorable(id)).as_ref() == Some(sealed);
    if written.is_err() && certainty == Certainty::RoomMade && prior.goal.is_some() && is_untouched() {
        return Ok(());
    }
    written.map_err(|error| {
        // It may be back all the same, and a lock without a record could never be lifted.
        if error.failure == Failure::Uncertain
            && !sides.journal.owns(id)
            && let Some(record) = prior.record.clone()
        {
            sides.journal.set(id, Some(Recorded { unfinished: true, ..record }));
        }
        Box::new(Problem::about(id, Reason::UndoWriteFailed { answer: context.describe(&error) }))
    })
}
