//! Settles swaps whose end is not known, by asking Azure what happened.
//!
//! A single write needs nothing here: its record is marked `unfinished`, and the next plan reads the
//! resource and writes or deletes it. A swap must end up with its old side or its new one.

use std::collections::HashSet;
use std::time::Duration;

use tendon_arm::ResourceId;
use tendon_diagnostics::Diagnostic;
use tendon_plan::{LOCKS, Observation, Prior, Problem, Reason, Recorded, Swap, Verdicts};
use tendon_ports::{ArmError, Backoff};
use tokio::time::Instant;

use super::undo::{Certainty, undo};
use super::{carrier, submitted};
use crate::sides::Sides;
use crate::{Approval, Error, Event, Recovery, survey, unless_interrupted};

/// How long a replica may take to show a write (assumed).
const REPLICATION: Duration = Duration::from_secs(60);

/// Settles what an earlier run left open in the journal.
pub(crate) async fn recover(sides: &Sides<'_>) -> Result<Recovery, Error> {
    let (context, journal) = (&sides.context, sides.journal);
    let had_open_swaps = !journal.state().swaps.is_empty();
    let broken = unless_interrupted(&context.settings.interrupt, find_broken(sides)).await??;
    let mut recovery = Recovery::default();
    if !broken.is_empty() {
        if !context.operator.approve(Approval::Recovery(&broken)).await {
            let message = "an earlier run stopped in the middle of a swap, and undoing that was not approved";
            return Err(Diagnostic::error(message)
                .code("needs-approval")
                .help("pass `--yes`, or answer yes")
                .into());
        }
        // A holder may share its secrets with the template. A fault in that is the survey's to report.
        if let Ok(graph) = survey::expand(sides) {
            sides.desired.set_graph(graph);
        }
        sides.learn_secrets();
    }
    let mut broken: Vec<Swap> = broken.into_iter().map(|swap| reopened(sides, swap)).collect();
    // Locks come back last.
    broken.sort_by_key(|swap| !swap.lifts_locks());
    for swap in broken.iter().rev() {
        // This proves that the lock is still held, before anything is written.
        journal.begin_swap(swap);
        journal.flush().await?;
        let own = undoable_part(sides, swap);
        let problems = undo(sides, &own.holders, &own.writes, Certainty::Unknown).await;
        if problems.is_empty() {
            journal.end_swap(swap);
            await_old_side(sides, &own).await?;
        } else {
            release_those_put_back(sides, swap, &problems);
        }
        let is_back = |id: &ResourceId| problems.iter().all(|it| it.id.as_ref() != Some(id));
        recovery.put_back.extend(own.holders.iter().map(|it| it.id.clone()).filter(is_back));
        for problem in problems {
            context.operator.notify(Event::Warning(&problem));
            recovery.left.push(problem);
        }
    }
    if had_open_swaps {
        journal.flush().await?;
    }
    Ok(recovery)
}

/// What of `swap` is still the stack's to undo. It lets go of what others have made under a name that it wanted.
fn undoable_part(sides: &Sides<'_>, swap: &Swap) -> Swap {
    let own = sides.view(|input| input.undoable_part(swap));
    for write in swap.writes.iter().filter(|write| own.writes.iter().all(|it| it.id != write.id)) {
        if !sides.outsiders.owners.contains_key(&write.id) {
            sides.journal.set(&write.id, write.record.clone());
            sides.context.operator.notify(Event::Warning(&Problem::about(&write.id, Reason::NotOwned)));
        }
    }
    own
}

/// The run may go on to change a holder that is back. The next try at this swap must not undo that.
fn release_those_put_back(sides: &Sides<'_>, swap: &Swap, left: &[Problem]) {
    let is_left = |id: &ResourceId| left.iter().any(|it| it.id.as_ref() == Some(id));
    let mut rest = swap.clone();
    rest.holders.retain(|holder| is_left(&holder.id) || swap.writes.iter().any(|it| it.id == holder.id));
    let is_name_taken =
        rest.name() != swap.name() && sides.journal.state().swaps.iter().any(|it| it.name() == rest.name());
    if !rest.holders.is_empty() && !is_name_taken {
        sides.journal.end_swap(swap);
        sides.journal.begin_swap(&rest);
    }
}

/// The run goes on to read these again. From a replica that does not show the undo yet, its next swap would take
/// the new side for the one to go back to.
async fn await_old_side(sides: &Sides<'_>, swap: &Swap) -> Result<(), ArmError> {
    let deadline = Instant::now() + REPLICATION;
    let mut backoff = Backoff::new(Duration::from_secs(1));
    let is_new = |write: &&Prior| swap.holders.iter().all(|holder| holder.id != write.id);
    for prior in swap.holders.iter().chain(swap.writes.iter().filter(is_new)) {
        while !reads_as_before(sides, prior).await? && Instant::now() < deadline {
            backoff.wait(format!("Azure to show `{}` as it was put back", prior.id)).await;
        }
    }
    Ok(())
}

async fn reads_as_before(sides: &Sides<'_>, prior: &Prior) -> Result<bool, ArmError> {
    let observation = sides.observer.read(&prior.id, prior.api_version.as_deref()).await?;
    let is_readable = matches!(observation, Observation::Present { .. } | Observation::Absent);
    sides.observer.note(&prior.id, observation);
    Ok(match &prior.body {
        _ if !is_readable => true,
        Some(body) => sides.view(|input| input.holds(&prior.id, body)),
        None => sides.observer.is_absent(&prior.id),
    })
}

/// Records all that the earlier run is seen to have finished, and gives the swaps that it has not.
async fn find_broken(sides: &Sides<'_>) -> Result<Vec<Swap>, ArmError> {
    carrier::await_abandoned(sides).await?;
    submitted::recover(sides).await;
    let open = sides.journal.state().swaps.clone();
    let mut broken = Vec::new();
    for swap in open {
        read_both_sides(sides, &swap).await?;
        if has_new_side(sides, &swap) {
            swap.writes.iter().for_each(|write| record_answer(sides, write));
            sides.journal.end_swap(&swap);
        } else {
            broken.push(swap);
        }
    }
    Ok(broken)
}

/// A write that is seen to have landed is the stack's. With no answer on record, a later run would doubt that.
fn record_answer(sides: &Sides<'_>, Prior { id, goal, .. }: &Prior) {
    let Some(record) = sides.journal.record_of(id) else { return };
    if record.unfinished && record.answered.is_none() {
        let answered = sides.view(|input| {
            Some(input.answer(&Verdicts::default(), id, goal.as_ref()?, input.observed.body(id)?))
        });
        sides.journal.set(id, Some(Recorded { answered, ..record }));
    }
}

/// Settles swaps whose writes were left to a deployment that failed, or was never sent.
pub(super) async fn settle(sides: &Sides<'_>, swaps: Vec<Swap>, was_sent: bool) -> Settled {
    let mut settled = Settled::default();
    for swap in swaps.into_iter().rev() {
        let is_read = read_both_sides(sides, &swap).await.is_ok();
        if was_sent && is_read && has_new_side(sides, &swap) {
            sides.journal.end_swap(&swap);
        } else {
            let swap = reopened(sides, swap);
            let left = undo(sides, &swap.holders, &swap.writes, Certainty::RoomMade).await;
            if left.is_empty() {
                sides.journal.end_swap(&swap);
            }
            let is_back =
                |it: &Prior| it.body.is_some() && left.iter().all(|left| left.id.as_ref() != Some(&it.id));
            settled.put_back.extend(swap.holders.into_iter().filter(is_back).map(|it| it.id));
            settled.left.extend(left);
        }
    }
    settled
}

#[derive(Default)]
pub(super) struct Settled {
    pub put_back: HashSet<ResourceId>,
    /// What failed undos left behind.
    pub left: Vec<Problem>,
}

async fn read_both_sides(sides: &Sides<'_>, swap: &Swap) -> Result<(), ArmError> {
    for prior in swap.holders.iter().chain(&swap.writes) {
        sides.observer.refresh(&prior.id, prior.api_version.as_deref()).await?;
    }
    Ok(())
}

fn has_new_side(sides: &Sides<'_>, swap: &Swap) -> bool {
    // A new lock over a stack's swap is among its writes only so that an undo takes that away first.
    let is_lock = |write: &Prior| write.id.is_type(LOCKS);
    let is_of_locks = swap.writes.iter().all(is_lock);
    sides.view(|input| {
        let has_landed = |Prior { id, api_version, goal, .. }: &Prior| {
            let version = api_version.as_deref().unwrap_or_default();
            goal.as_ref()
                .is_some_and(|goal| input.holds(id, goal) && !input.has_yet_to_drop(id, version, goal))
        };
        swap.writes.iter().filter(|write| is_of_locks || !is_lock(write)).all(has_landed)
    })
}

/// The swap with those of its secrets that the template has, or that Azure gives back.
fn reopened(sides: &Sides<'_>, mut swap: Swap) -> Swap {
    sides.context.secrets_mut().reopen(&mut swap, &sides.desired.graph(), &sides.observer.observed());
    swap
}
