//! What a push declares and has not made. If it fails, a revert must leave that alone.

use std::collections::{BTreeSet, HashSet};

use tendon_arm::ResourceId;
use tendon_engine::{Outcome, Status, StepStatus};
use tendon_plan::{Action, Change, Operation, Plan};

const NO_CREATES: [Action; 4] = [Action::Adopt, Action::Update, Action::None, Action::Deferred];

fn with_action<'a>(plan: &'a Plan, actions: &'a [Action]) -> impl Iterator<Item = &'a ResourceId> {
    plan.changes.iter().filter(|it| actions.contains(&it.action)).flat_map(|it| &it.id)
}

/// All that the plan does not show to be new. It is stored before the first write, so it outlasts a kill.
pub(super) fn foreseen(plan: &Plan) -> BTreeSet<ResourceId> {
    let is_there = |change: &&Change| NO_CREATES.contains(&change.action) && !change.is_missing;
    plan.changes.iter().filter(is_there).flat_map(|it| it.id.clone()).collect()
}

/// All but the creates that were begun and not rolled back.
pub(super) fn after(outcome: &Outcome) -> BTreeSet<ResourceId> {
    let mut unmade: BTreeSet<ResourceId> =
        outcome.rounds.iter().flat_map(|plan| with_action(plan, &NO_CREATES)).cloned().collect();
    let creates = &[Action::Create, Action::Replace];
    unmade.extend(outcome.rounds.iter().flat_map(|plan| with_action(plan, creates)).cloned());
    let left: HashSet<&ResourceId> = outcome.left.iter().flat_map(|it| &it.id).collect();
    // The first round is the proposal, whose steps never run.
    for (round, plan) in outcome.rounds.iter().enumerate().skip(1) {
        let mut unsent: HashSet<&ResourceId> =
            plan.steps.iter().flat_map(|step| &step.operations).map(Operation::id).collect();
        for report in
            outcome.timeline.iter().filter(|it| it.round == round && it.status != StepStatus::Skipped)
        {
            for operation in &plan.steps[report.step].operations {
                unsent.remove(operation.id());
            }
        }
        for id in with_action(plan, creates).filter(|id| !unsent.contains(id)) {
            if outcome.status != Status::RolledBack || left.contains(id) {
                unmade.remove(id);
            }
        }
    }
    unmade
}
