//! What is undone, and what is told, when a job ends early.

use tendon_arm::ResourceId;
use tendon_plan::reason::Aftermath;
use tendon_plan::{Change, OnFailure, Plan};

use super::Ending;
use crate::Status;
use crate::driver::Rounds;
use crate::executor::{self, History};
use crate::sides::Sides;

/// Undoes what a job that has ended early must not leave behind.
pub(super) async fn clean_up(driver: &dyn Rounds<'_>, history: &History, ending: &mut Ending) {
    let sides = driver.sides();
    if ending.status == Status::Failed {
        ending.problems.extend(history.take_refusals(sides));
    }
    let undone = match ending.status {
        Status::Done | Status::Refused | Status::RolledBack | Status::Stuck => return,
        Status::Failed if sides.context.options.on_failure == OnFailure::Rollback => {
            if sides.journal.members().all.iter().all(|it| it.options.on_failure == OnFailure::Rollback) {
                ending.status = Status::RolledBack;
            }
            executor::roll_back(sides, history).await
        }
        Status::Failed | Status::Interrupted | Status::Declined => {
            let undone = executor::put_locks_back(sides, history).await;
            if let Some(problem) = ending.problems.first_mut() {
                problem.aftermath.extend(undone.put_back.iter().cloned().map(Aftermath::LockPutBack));
            }
            undone
        }
    };
    ending.left.extend(undone.left);
    if undone.is_stuck {
        ending.status = Status::Stuck;
    }
}

/// What was put back looks as it did, so a run that ends early must say what it lacks.
pub(super) fn tell_of_lost_grants(sides: &Sides<'_>, plan: &Plan, ending: &mut Ending) {
    let planned = plan.changes.iter().flat_map(Change::lost_grants);
    let is_gone = |grant: &&ResourceId| grant.ancestors().any(|scope| sides.observer.was_vacant(&scope));
    let lost: Vec<ResourceId> = planned.filter(is_gone).cloned().collect();
    if let Some(problem) = ending.problems.first_mut()
        && !lost.is_empty()
    {
        problem.aftermath.push(Aftermath::GrantsLost(lost));
    }
}
