//! The steps of the `stack` driver: finish an earlier prune, make room, write the stack, prune.
//!
//! Azure's engine makes all the writes in one deployment, so whatever must come before any of them comes
//! before all.

mod children;
mod limits;
mod own;
mod values;

use std::collections::{BTreeSet, HashMap, HashSet};

use indexmap::IndexMap;
use tendon_arm::ResourceId;
use tendon_expand::{Desired, NodeKey};

use super::append;
use crate::fate::Fate;
use crate::findings::Findings;
use crate::inventory::Declared;
use crate::obstacles::{LockRemedy, Sender};
use crate::order::Order;
use crate::planner::Decided;
use crate::reason::{Note, Stay};
use crate::work::TaskId;
use crate::{
    Action, Body, Change, Deployment, DeploymentStack, Edge, Motive, Operation, Output, Step, StepKind, Why,
    Write, within,
};

/// Adds the changes that concern the stack itself to `changes`.
pub(crate) fn stack(
    stack: &DeploymentStack,
    decided: &Decided<'_>,
    order: &Order,
    outputs: &IndexMap<String, Output>,
    changes: &mut Vec<Change>,
    findings: &mut Findings,
) -> Vec<Step> {
    let Decided { inventory, work, .. } = decided;
    let is_pending = |id: &ResourceId| stack.pending.contains(id) && !inventory.verdicts.declares(id);
    let mut changes_content = false;
    changes.extend(own::unproven(stack, inventory));
    for change in changes.iter_mut() {
        if change.id.as_ref().is_some_and(is_pending) {
            change.notes.push(Note::Overdue);
        } else {
            changes_content |= change.action != Action::None;
        }
    }
    let own = own::change(stack, inventory, outputs, changes_content);
    let is_written = changes_content || own.is_some();
    changes.extend(own);
    if is_written && !stack.is_destroyed {
        limits::check_write(stack, decided, findings);
        values::show(decided, changes, findings);
        children::show(decided, changes, findings);
        show_used_as_detached(changes);
    }
    limits::check(stack, decided, changes, findings);

    let mut steps = Vec::new();
    let is_delete = |task: TaskId| work[task].kind == Some(StepKind::Delete);
    if !is_written {
        append(&mut steps, work, order, is_delete);
        return steps;
    }
    let overdue = overdue(stack, decided);
    append(&mut steps, work, order, |task| overdue.contains(&task));
    let deployed = steps.len();
    steps.push(deployment(stack, decided, &overdue, changes, deployed));

    // These are planned again, once Azure has said what it still manages.
    append(&mut steps, work, order, |task| {
        is_delete(task) && !overdue.contains(&task) && !work.is_lift(task)
    });
    for step in &mut steps[deployed + 1..] {
        step.later = true;
        if step.after.is_empty() {
            step.after.push(Edge { step: deployed, why: Why::PruneLast });
        }
    }
    if stack.is_destroyed {
        let after = (0..steps.len()).map(|step| Edge { step, why: Why::Contents }).collect();
        let delete = Step::new(StepKind::Delete, vec![Operation::Delete { id: stack.id.clone() }], after);
        steps.push(Step { later: true, ..delete });
    }
    steps
}

/// What is kept for its user stays the stack's only until the next deployment, whose template lacks it.
fn show_used_as_detached(changes: &mut [Change]) {
    for change in changes {
        if let Motive::Kept(stay @ Stay::UsedBy(_)) = &change.reason {
            (change.action, change.reason) = (Action::Detach, Motive::Detached(stay.clone()));
        }
    }
}

/// Each resource that is there now and that the deployment writes over, with the body that it is left with.
fn overwritten<'a>(decided: &Decided<'a>) -> Vec<(&'a Desired, Body)> {
    let (inventory, input) = (decided.inventory, decided.inventory.input);
    let is_written_over = |desired: &Desired| {
        let id = &desired.id;
        let is_there =
            input.live(id).is_some() || (input.record(id).is_some() && !input.observed.is_absent(id));
        is_there && decided.swaps.deleting(id).is_none() && !desired.options.only_if_not_exists
    };
    let mut all = Vec::new();
    for (node, desired) in input.all_desired() {
        let is_last_write = inventory.verdicts.writes_of(&desired.id).last() == Some(&node);
        if desired.options.submitted.is_some() {
            let inner = desired.inner().iter().map(|inner| &inner.desired);
            let own = inner.filter(|it| !inventory.verdicts.declares(&it.id) && is_written_over(it));
            all.extend(own.map(|it| (it, input.secrets.seal(&it.body))));
        } else if is_last_write && is_written_over(desired) {
            all.extend(inventory.final_body(&desired.id).map(|body| (desired, body.clone())));
        }
    }
    all
}

/// The deletes that an earlier run left, with those of the locks that would stop them. They go first, since
/// the next write of the stack forgets what the last one detached.
fn overdue(stack: &DeploymentStack, decided: &Decided<'_>) -> HashSet<TaskId> {
    let Decided { inventory, fates, swaps, locks, work } = decided;
    let holds_only_pending = |id: &ResourceId| {
        within(&inventory.input.state.resources, id).all(|(inner, _)| stack.pending.contains(inner))
    };
    let is_due =
        |id: &&ResourceId| fates.deletes(id) && swaps.deleting(id).is_none() && holds_only_pending(id);
    let mut due: HashSet<&ResourceId> = stack.pending.iter().filter(is_due).collect();
    // A deployment that failed has marked subnet `apps`, and still manages the interface in it. Both wait.
    let waits = |id: &ResourceId, due: &HashSet<&ResourceId>| {
        let inner = within(&inventory.input.state.resources, id).map(|(inner, _)| inner);
        let users = if inventory.input.rules(id).pinned { inventory.users_of(id) } else { &[] };
        users.iter().chain(inner.filter(|it| fates.deletes(it) && is_due(it))).any(|it| !due.contains(it))
    };
    loop {
        let waiting: Vec<&ResourceId> = due.iter().copied().filter(|id| waits(id, &due)).collect();
        if waiting.is_empty() {
            break;
        }
        waiting.iter().for_each(|id| _ = due.remove(id));
    }
    let in_the_way =
        locks.obstacles.iter().filter(|it| matches!(it.remedy, LockRemedy::Lift) && due.contains(&it.target));
    let locks = in_the_way.map(|it| &it.lock).filter(|lock| swaps.deleting(lock).is_none());
    due.iter().copied().chain(locks).filter_map(|id| work.removing(id)).collect()
}

/// The step that writes the stack, after the first `position` steps.
fn deployment(
    stack: &DeploymentStack,
    decided: &Decided<'_>,
    overdue: &HashSet<TaskId>,
    changes: &[Change],
    position: usize,
) -> Step {
    let Decided { inventory, swaps, work, .. } = decided;
    let mut parts: Vec<Vec<Operation>> = Vec::new();
    for lift in work.lifts.iter().filter(|lift| !overdue.contains(lift)).map(|&lift| &work[lift]) {
        let successors = lift.successors.iter().filter_map(|lock| inventory.next_write(lock));
        let writes = successors.flat_map(|node| work[work.of_node(node)].operations.iter().cloned());
        parts.push(lift.operations.iter().cloned().chain(writes).collect());
    }
    let (takers, locks) = (late_takers(decided), new_locks_over_swaps(decided));
    let mut swapped: Vec<Vec<Operation>> = Vec::new();
    for (index, swap) in swaps.all.iter().enumerate() {
        let task = &work[work.of_node(swap.host())];
        if task.kind == Some(StepKind::Swap) {
            let others = takers.get(&index).into_iter().chain(locks.get(&index)).flatten();
            let others = others.flat_map(|&node| &work[work.of_node(node)].operations);
            swapped.push(task.operations.iter().chain(others).cloned().collect());
        }
    }
    // A foreign diagnostic setting outlives its target, and cannot be reached once that has made room.
    let is_stranded = |operation: &Operation| {
        let (id, own) = (operation.id(), swaps.deleting(operation.id()));
        own.is_some() && id.ancestors().any(|outer| swaps.deleting(&outer).is_some_and(|it| Some(it) < own))
    };
    swapped.sort_by_key(|operations| !operations.iter().any(is_stranded));
    parts.extend(swapped);

    let room = parts.iter().flatten().filter(|operation| !matches!(operation, Operation::Put(_)));
    let mut operations: Vec<Operation> = room.cloned().collect();
    let early = operations.iter().chain(overdue.iter().flat_map(|&task| &work[task].operations));
    let gone =
        early.filter(|operation| !matches!(operation, Operation::Park { .. })).map(Operation::id).collect();
    let marks = marks(decided, changes, &gone);

    let kind = if operations.is_empty() { StepKind::Put } else { StepKind::Swap };
    let (id, api_version) = (stack.id.clone(), stack.api_version.clone());
    operations.push(Operation::Put(Write { id, api_version, node: NodeKey("stack".into()) }));
    let after = (0..position).map(|step| Edge { step, why: Why::Overdue }).collect();
    let has_deferred = inventory.verdicts.has_deferred();
    let mut deployment =
        Deployment { swaps: parts, has_deferred, races: swaps.races, ..Deployment::default() };
    for id in marks {
        mark(&mut deployment, decided, id);
    }
    // What an earlier run detached is on no list until a deployment has written it again, and this one may fail.
    // A holder is then put back.
    let may_stay = |id: &&ResourceId| inventory.verdicts.declares(id) || swaps.deleting(id).is_some();
    deployment.marks.extend(stack.pending.iter().filter(may_stay).cloned());
    // What uses it may be deferred, and turn out to let go. No later run would find it on the stack's list.
    for (id, fate) in decided.fates.iter() {
        if matches!(fate, Fate::Keep(Stay::UsedBy(_))) && has_deferred {
            mark(&mut deployment, decided, id.clone());
        }
    }
    Step { deployment: Some(Box::new(deployment)), ..Step::new(kind, operations, after) }
}

/// For each swap, the deferred creates that take a key of what it deletes. Azure's engine makes them in the same
/// deployment, so an undo must take them away too.
fn late_takers(decided: &Decided<'_>) -> HashMap<usize, BTreeSet<usize>> {
    let Decided { inventory, swaps, .. } = decided;
    let mut last_swaps: HashMap<usize, usize> = HashMap::new();
    for (node, holder) in &swaps.late_takers {
        if let Some(swap) = swaps.deleting(holder)
            && swaps.of_node(*node).is_none()
            && inventory.input.observed.is_absent(inventory.id_of(*node))
        {
            let last = last_swaps.entry(*node).or_default();
            *last = swap.max(*last);
        }
    }
    let mut found: HashMap<usize, BTreeSet<usize>> = HashMap::new();
    for (node, swap) in last_swaps {
        found.entry(swap).or_default().insert(node);
    }
    found
}

/// For each swap, the nodes of the new locks that would stop its undo. Azure's engine may write them although the
/// swap fails, so they count among its writes, and are the first to be undone.
fn new_locks_over_swaps(decided: &Decided<'_>) -> HashMap<usize, BTreeSet<usize>> {
    let Decided { inventory, swaps, locks, .. } = decided;
    let mut found: HashMap<usize, BTreeSet<usize>> = HashMap::new();
    for obstacle in &locks.obstacles {
        if let (Sender::Node(node), LockRemedy::HoldBackForUndo(lock)) = (obstacle.sender, &obstacle.remedy)
            && let Some(swap) = swaps.of_node(node)
            && swaps.of_node(*lock).is_none()
            && inventory.input.live(&obstacle.lock).is_none()
        {
            found.entry(swap).or_default().insert(*lock);
        }
    }
    found
}

/// What is the stack's own, and may have to be deleted once its new template no longer shows that.
fn marks(decided: &Decided<'_>, changes: &[Change], gone: &HashSet<&ResourceId>) -> BTreeSet<ResourceId> {
    let Decided { inventory, fates, .. } = decided;
    let deferred =
        changes.iter().filter(|change| change.action == Action::Deferred).flat_map(|change| &change.id);
    let doomed = changes.iter().flat_map(Change::removes).chain(deferred);
    let mut marks: Vec<&ResourceId> = doomed.filter(|id| !gone.contains(id)).collect();
    // The stack never manages a subnet that stood in its network's list. So that is marked even if it goes
    // before the deployment: after a failure it is back, and the stack's template no longer lists it.
    let input = inventory.input;
    for (id, entity) in inventory.iter() {
        let stood_in_list = id.parent().is_some_and(|parent| input.may_list(&parent, id))
            && (gone.contains(id) || input.record(id).is_none_or(|record| record.api_version.is_none()));
        let is_detached = matches!(fates.get(id), Some(Fate::Detach(_) | Fate::MayDetach(_)));
        if stood_in_list && entity.declared != Declared::InParent && !is_detached {
            marks.push(id);
        }
    }
    marks.into_iter().filter(|id| inventory.get(id).owner.is_ours()).cloned().collect()
}

/// Marks `id`, and says what the prune is to do about it.
fn mark(deployment: &mut Deployment, decided: &Decided<'_>, id: ResourceId) {
    let Decided { inventory, fates, swaps, .. } = decided;
    let input = inventory.input;
    let needs_delete = input.record(&id).is_some() || (fates.deletes(&id) && swaps.deleting(&id).is_none());
    if needs_delete {
        deployment.to_prune.insert(id.clone());
    }
    let is_read = input.existing.contains_key(&id) || input.observed.asked.contains(&id);
    let outlasts_list = id.is_child() && input.rules(&id).pinned;
    let may_be_listed = id.parent().is_some_and(|parent| input.may_list(&parent, &id));
    let is_in_doubt = if needs_delete { may_be_listed || outlasts_list } else { outlasts_list && !is_read };
    if inventory.verdicts.has_deferred() && is_in_doubt {
        deployment.unless_listed.insert(id.clone());
    }
    deployment.marks.insert(id);
}
