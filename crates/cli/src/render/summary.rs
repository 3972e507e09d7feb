//! A plan or an outcome in one sentence.

use std::collections::{BTreeMap, HashMap, HashSet};

use tendon_engine::{Outcome, Status, StepStatus};
use tendon_plan::{Action, Change, Motive, Operation, Plan, Reason};

use super::mark;

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn duration(ms: u64) -> String {
    match ms {
        ..1_000 => format!("{ms}ms"),
        1_000..60_000 => format!("{}.{}s", ms / 1000, ms % 1000 / 100),
        _ => format!("{}m{:02}s", ms / 60_000, ms / 1000 % 60),
    }
}

pub(super) fn sentence(text: &str) -> String {
    let first = text.chars().next().unwrap_or(' ');
    let rest = text.get(first.len_utf8()..).unwrap_or_default();
    format!("{}{rest}{}", first.to_ascii_uppercase(), if text.ends_with('.') { "" } else { "." })
}

pub(super) fn tally(actions: impl Iterator<Item = Action>) -> BTreeMap<Action, usize> {
    let mut counts = BTreeMap::new();
    actions.for_each(|action| *counts.entry(action).or_default() += 1);
    counts
}

pub(super) fn of_plan(plan: &Plan) -> String {
    let say = |(action, number)| match action {
        Action::None => format!("{number} unchanged"),
        Action::Deferred => format!("{number} deferred"),
        _ => format!("{number} to {}", mark(action).1),
    };
    let moved: HashSet<_> = plan.parts.iter().flat_map(|part| &part.arrivals).map(|(id, _)| id).collect();
    let only_moves =
        |it: &&Change| it.action == Action::None && it.id.as_ref().is_some_and(|id| moved.contains(id));
    let counts = tally(plan.changes.iter().filter(|it| !only_moves(it)).map(|change| change.action));
    let moves = (!moved.is_empty()).then(|| format!("{} to move", moved.len()));
    let counts: Vec<_> = moves.into_iter().chain(counts.into_iter().map(say)).collect();
    let counts = counts.join(", ");
    match (plan.refusals.len(), plan.has_changes(), counts.is_empty()) {
        (0, false, true) => "No changes.".to_owned(),
        (0, false, false) => format!("No changes: {counts}."),
        (0, true, true) => "No resource to change.".to_owned(),
        (0, true, false) => format!("{counts}."),
        (errors, _, true) => format!("The plan is refused: {}.", count(errors, "error")),
        (errors, _, false) => format!("{counts}. The plan is refused: {}.", count(errors, "error")),
    }
}

pub(super) fn of_outcome(outcome: &Outcome) -> String {
    let ending = of_ending(outcome);
    if outcome.put_back.is_empty() {
        return ending;
    }
    let recovered =
        format!("Put back {} from an unfinished swap.", count(outcome.put_back.len(), "resource"));
    format!("{recovered} {ending}")
}

fn of_ending(outcome: &Outcome) -> String {
    let (nothing, unchanged) = match outcome.put_back.is_empty() {
        true => ("Nothing to do.", "Nothing was changed."),
        false => ("Nothing else to do.", "Nothing else was changed."),
    };
    let took =
        duration(outcome.timeline.iter().map(|report| report.ended_ms).max().unwrap_or(0) - began(outcome));
    let done = what_was_done(outcome);
    let so_far = done.as_ref().map_or(unchanged.to_owned(), |done| format!("Before that: {done}."));
    match (outcome.status, &done) {
        (Status::Done, Some(done)) => format!("Done in {took}: {done}."),
        (Status::Done, None) if outcome.rounds[0].has_changes() => "Done.".to_owned(),
        (Status::Done, None) => nothing.to_owned(),
        (Status::Refused, _) => format!("Refused. {unchanged}"),
        (Status::Declined, _) => format!("Not approved. {so_far}"),
        (Status::Interrupted, _) => format!("Interrupted. {so_far} The next run goes on from there."),
        (Status::Failed, _) if has_failed_deployment(outcome) => {
            "Failed. The deployment may have made some of its changes; the next plan shows what is left."
                .to_owned()
        }
        (Status::Failed, None) => "Failed. No change was completed.".to_owned(),
        (Status::Failed, Some(_)) => format!("Failed. {so_far} The next run goes on from there."),
        (Status::RolledBack, _) if outcome.left.is_empty() => "Failed, and rolled back.".to_owned(),
        (Status::RolledBack, _) => {
            format!("Failed, and rolled back but for {}.", count(outcome.left.len(), "resource"))
        }
        (Status::Stuck, _) => {
            format!("Failed, and so did the undo: look after {}.", count(outcome.left.len(), "resource"))
        }
    }
}

/// The time before the first step went to planning and to the question.
pub(super) fn began(outcome: &Outcome) -> u64 {
    outcome.timeline.iter().map(|report| report.started_ms).min().unwrap_or(0)
}

/// Unlike one that failed before it was sent.
fn has_failed_deployment(outcome: &Outcome) -> bool {
    outcome.problems.iter().any(|it| matches!(it.reason, Reason::StackFailed { .. }))
}

fn what_was_done(outcome: &Outcome) -> Option<String> {
    let (mut actions, mut replaced) = (HashMap::new(), HashSet::new());
    for (round, plan) in outcome.rounds.iter().enumerate() {
        let done = outcome.timeline.iter().filter(|it| it.round == round && it.status == StepStatus::Done);
        let is_deployed = done.clone().any(|it| plan.steps[it.step].deployment.is_some());
        let touched: HashSet<_> =
            done.flat_map(|it| &plan.steps[it.step].operations).map(Operation::id).collect();
        // A deployment stack's one step writes many resources, and does not name them.
        let is_all_done = outcome.status == Status::Done && super::is_by_stack(plan);
        for change in plan.changes.iter().filter(|change| change.action != Action::None) {
            let Some(id) = &change.id else { continue };
            let went_with_parent = change.reason == Motive::Dropped
                && id.parent().is_some_and(|parent| touched.contains(&parent));
            let is_written =
                is_deployed && (change.action != Action::Delete || change.reason == Motive::Dropped);
            // The prune's own round tells what has come of an uncertain delete.
            let is_certain = !change.uncertain || change.action != Action::Delete;
            if (is_all_done && is_certain) || is_written || touched.contains(id) || went_with_parent {
                actions.entry(id).or_insert(change.action);
                replaced.extend(&change.replaces);
            }
        }
    }
    // A holder that stepped aside is pruned later, and has been counted as replaced.
    actions.retain(|id, action| *action != Action::Delete || !replaced.contains(id));
    let say = |(action, number)| match action {
        Action::Adopt | Action::Detach => format!("{number} {}ed", mark(action).1),
        Action::Deferred | Action::None => format!("{number} written"),
        Action::Create | Action::Update | Action::Replace | Action::Delete => {
            format!("{number} {}d", mark(action).1)
        }
    };
    let counts: Vec<_> = tally(actions.into_values()).into_iter().map(say).collect();
    (!counts.is_empty()).then(|| counts.join(", "))
}

/// A word for how a step ended.
pub fn step_status(status: StepStatus) -> &'static str {
    match status {
        StepStatus::Done => "done",
        StepStatus::Skipped => "no change",
        StepStatus::Postponed => "postponed",
        StepStatus::Failed => "failed",
        StepStatus::Restored => "undone",
        StepStatus::Stuck => "stuck",
    }
}
