//! The step that writes a deployment stack: swaps whose second halves are left to Azure's engine.

use tendon_arm::{Json, Known, ResourceId};
use tendon_plan::reason::Aftermath;
use tendon_plan::{Deployment, Operation, Prior, Problem, Reason, Record, StepKind, Submission, Swap, Write};
use tendon_ports::{ArmError, Failure};
use tokio::time::Instant;

use super::last_look::look_before_deploying;
use super::prepare::{Call, Halt, declaration, prior, read_holder, vacating};
use super::recovery::{Settled, settle};
use super::step::{StepEnd, unjournalled, vacate};
use super::undo::before_write;
use super::{Deployed, debts};
use crate::sides::Sides;
use crate::survey::Round;
use crate::{StepStatus, preflight};

/// A swap, and the calls that make room for its writes.
struct Room {
    calls: Vec<Call>,
    swap: Swap,
}

/// Makes room, writes the stack, and puts the holders back if that fails.
pub(super) async fn deploy(round: &Round<'_>, write: &Write, deployment: &Deployment) -> StepEnd {
    let (sides, journal) = (&*round.sides, round.sides.journal);
    let body = round.stack_body.as_ref().expect("the stack driver gives the body of each deployment");
    note_intent(sides, deployment).await;
    // The gap stays open for a whole deployment, so all that can be checked is checked first.
    if !deployment.swaps.is_empty()
        && let Err(problem) = validate(sides, write, body).await
    {
        return StepEnd { deployment: Some(Deployed::Failed), ..StepEnd::from(*problem) };
    }
    if let Err(halt) = look_before_deploying(round).await {
        return StepEnd { deployment: Some(Deployed::Failed), ..halt.into() };
    }
    let mut rooms = Vec::new();
    for operations in &deployment.swaps {
        match prepare_room(round, operations).await {
            Ok(room) => rooms.push(room),
            Err(halt) => return StepEnd { deployment: Some(Deployed::Failed), ..halt.into() },
        }
    }

    let began = Instant::now();
    let mut begun = Vec::new();
    let mut end = match make_room(sides, &rooms, &mut begun).await {
        Err(problem) => failed(sides, *problem, &rooms, begun, false).await,
        Ok(()) => match sides.context.arm.put(&write.id, &write.api_version, body).await {
            Ok(reply) => succeeded(round, &rooms, reply),
            Err(error) => {
                let mut problem = refusal(sides, &write.id, &error, |answer| Reason::StackFailed { answer });
                problem.aftermath.extend(failed_resources(sides, write, &error).await);
                failed(sides, problem, &rooms, begun, true).await
            }
        },
    };
    if !rooms.is_empty() {
        end.gap = Some(began.elapsed());
    }
    // The driver must work without a store. A swap that stays open there is settled by the next run.
    let _ = journal.flush().await;
    end
}

/// Adds to the store's copy of the stack what is about to be detached, should it lack any of that.
async fn note_intent(sides: &Sides<'_>, deployment: &Deployment) {
    let journal = sides.journal;
    let is_blank = journal.stored().copy_of.is_none() && journal.stored().resources.is_empty();
    if is_blank && !sides.context.settings.stack.keeps_no_copy {
        // This stores the salt, which is the key to the digests that go out with the stack.
        journal.note_in_store(Record::Submitted { submission: Submission::Unknown });
    }
    if journal.stored().copy_of.is_none() {
        return;
    }
    for id in &deployment.marks {
        let is_in_copy = journal.stored().resources.contains_key(id);
        if !is_in_copy && let Some(recorded) = journal.record_of(id) {
            journal.note_in_store(Record::Owned { id: id.clone(), recorded });
        }
    }
    let _ = journal.flush().await;
}

async fn validate(sides: &Sides<'_>, write: &Write, body: &Known) -> Result<(), Box<Problem>> {
    let Err(error) = preflight::ask_again(sides, &write.id, &write.api_version, body).await else {
        return Ok(());
    };
    // Some providers report the very collision that is about to be resolved.
    let text = error.to_string();
    if sides.context.options.collision_rules().any(|rule| rule.explains(&text)) {
        return Ok(());
    }
    Err(Box::new(refusal(sides, &write.id, &error, |answer| Reason::StackInvalid { answer })))
}

async fn prepare_room(round: &Round<'_>, operations: &[Operation]) -> Result<Room, Halt> {
    let sides = &round.sides;
    let (mut calls, mut swap) = (Vec::new(), Swap::default());
    for operation in operations {
        if let Operation::Put(write) = operation {
            let before = Prior { api_version: Some(write.api_version.clone()), ..prior(sides, &write.id) };
            let goal = sides.context.secrets().seal(&declaration(round, write).1.body);
            swap.writes.push(before_write(before, goal, &calls));
        } else {
            read_holder(sides, operation.id(), operations).await?;
            calls.push(vacating(sides, operation).await?);
        }
    }
    debts::take_over(sides, &mut calls);
    swap.holders = calls.iter().map(|call| call.prior().clone()).collect();
    Ok(Room { calls, swap })
}

/// `begun` gets the swaps that must be settled if this, or the deployment after it, fails.
async fn make_room(sides: &Sides<'_>, rooms: &[Room], begun: &mut Vec<Swap>) -> Result<(), Box<Problem>> {
    let journal = sides.journal;
    for Room { calls, swap } in rooms {
        journal.begin_swap(swap);
        if let Err(error) = journal.flush().await {
            journal.end_swap(swap);
            return Err(Box::new(unjournalled(&error)));
        }
        for (index, call) in calls.iter().enumerate() {
            let Err(error) = vacate(sides, call, StepKind::Swap).await else { continue };
            let touched = if error.failure == Failure::Refused { index } else { index + 1 };
            if touched == 0 {
                journal.end_swap(swap);
            } else {
                begun.push(cut_short(swap.clone(), touched));
            }
            let answer = sides.context.describe(&error);
            return Err(Box::new(Problem::about(call.id(), Reason::MoveFailed { answer })));
        }
        begun.push(swap.clone());
    }
    Ok(())
}

/// The swap as far as its first `touched` holders. The others were left alone, so their writes are not undone.
fn cut_short(mut swap: Swap, touched: usize) -> Swap {
    let untouched = swap.holders.split_off(touched);
    swap.writes.retain(|write| untouched.iter().all(|holder| holder.id != write.id));
    swap
}

fn succeeded(round: &Round<'_>, rooms: &[Room], reply: Json) -> StepEnd {
    let journal = round.sides.journal;
    for Room { calls, swap } in rooms {
        journal.end_swap(swap);
        for call in calls {
            if !matches!(call, Call::Park { .. }) && !round.verdicts.declares(call.id()) {
                journal.set(call.id(), None);
            }
        }
    }
    StepEnd { deployment: Some(Deployed::Succeeded(reply)), ..StepStatus::Done.into() }
}

/// A deployment's error need not name the resources that it is about.
async fn failed_resources(sides: &Sides<'_>, stack: &Write, error: &ArmError) -> Option<Aftermath> {
    // A stack that was refused still lists the failures of its last deployment.
    if error.failure != Failure::Failed {
        return None;
    }
    let body = sides.context.arm.get(&stack.id, &stack.api_version).await.ok()??;
    let listed = body["properties"]["failedResources"].as_array()?;
    let with_code = |item: &Json| {
        let code = sides.context.secrets().scrub(item["error"]["code"].as_str().unwrap_or("no code"));
        Some((item["id"].as_str()?.parse().ok()?, code))
    };
    Some(Aftermath::FailedResources(listed.iter().filter_map(with_code).collect()))
}

async fn failed(
    sides: &Sides<'_>,
    mut problem: Problem,
    rooms: &[Room],
    begun: Vec<Swap>,
    was_sent: bool,
) -> StepEnd {
    if begun.is_empty() {
        return StepEnd { deployment: Some(Deployed::Failed), ..problem.into() };
    }
    let Settled { put_back, left } = settle(sides, begun, was_sent).await;
    let calls = rooms.iter().flat_map(|room| &room.calls);
    problem
        .aftermath
        .extend(calls.filter(|call| put_back.contains(call.id())).map(|call| call.put_back(sides)));
    let status = match (left.is_empty(), put_back.is_empty()) {
        (false, _) => StepStatus::Stuck,
        (true, false) => StepStatus::Restored,
        (true, true) => StepStatus::Failed,
    };
    StepEnd { deployment: Some(Deployed::Failed), status, left, ..problem.into() }
}

/// `otherwise` makes the reason from Azure's answer, unless that doubts the stack's list of resources.
fn refusal(
    sides: &Sides<'_>,
    stack: &ResourceId,
    error: &ArmError,
    otherwise: fn(String) -> Reason,
) -> Problem {
    let answer = sides.context.describe(error);
    let is_out_of_sync = answer.contains("accurate list of managed resources");
    Problem::about(stack, if is_out_of_sync { Reason::StackOutOfSync { answer } } else { otherwise(answer) })
}
