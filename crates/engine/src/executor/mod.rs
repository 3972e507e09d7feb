//! Runs the steps of a plan. It is the only part of tendon that writes to Azure, undoes or recovers.
//!
//! A step is prepared (`prepare`), its intent is journalled (`records`), and its requests are sent (`step`,
//! or `deployment` for the write of a deployment stack, or `carrier` for a body with Key Vault secrets). `undo` takes a step back, whether it has just
//! failed, is rolled back (`rollback`), or was cut short by a crash (`recovery`).

mod baseline;
mod carrier;
mod conclusion;
mod contents;
mod debts;
mod deployment;
mod hindrances;
mod last_look;
mod lifts;
mod prepare;
mod queue;
mod records;
mod recovery;
mod requests;
mod retries;
mod revival;
mod rollback;
mod setbacks;
mod step;
mod submitted;
mod undo;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

pub(crate) use conclusion::{delete_stack, untag_stack};
use futures::future::Either;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use queue::Queue;
use records::Recorder;
pub(crate) use recovery::recover;
pub(crate) use requests::create_group;
pub(crate) use rollback::{put_locks_back, roll_back};
use setbacks::{Setback, parents};
use step::StepEnd;
use tendon_arm::{Json, ResourceId};
use tendon_expand::NodeKey;
use tendon_plan::{Lasting, OnFailure, Operation, Plan, Problem, Step, StepKind, Swap, Undo};
use undo::Effect;

use crate::StepStatus;
use crate::run::Timeline;
use crate::sides::Sides;
use crate::survey::Round;

/// What the executor remembers from one round of a job to the next.
#[derive(Default)]
pub(crate) struct History {
    /// Writes that Azure refused in a way that may be a collision.
    refused: RefCell<BTreeMap<NodeKey, RefusedWrite>>,
    /// The steps that may yet have to be undone, in the order in which they ended.
    effects: RefCell<Vec<Effect>>,
    /// The open swaps of locks that have been lifted.
    lifts: RefCell<Vec<Swap>>,
}

/// A refusal that the next round looks into.
struct RefusedWrite {
    operations: Vec<Operation>,
    /// `None` once it has been reported, or another way is being tried.
    problem: Option<Problem>,
}

impl History {
    /// The refusals that were waiting for a round which will not come.
    pub fn take_refusals(&self, sides: &Sides<'_>) -> Vec<Problem> {
        let done = sides.desired.done();
        let waiting = self.refused.take().into_iter().filter(|(node, _)| !done.contains(node));
        waiting.filter_map(|(_, refused)| refused.problem).collect()
    }
}

/// How the steps of one round ended.
#[derive(Default)]
pub(crate) struct Executed {
    /// Its index in the timeline.
    pub round: usize,
    pub problems: Vec<Problem>,
    /// What failed undos left behind.
    pub left: Vec<Problem>,
    /// A step ended or something was learned, so the next plan will differ.
    pub has_moved: bool,
    /// How the write of a deployment stack ended, if it was sent.
    pub deployment: Option<Deployed>,
}

pub(crate) enum Deployed {
    /// With the stack as Azure answered.
    Succeeded(Json),
    Failed,
}

struct Executor<'r> {
    round: &'r Round<'r>,
    sides: &'r Sides<'r>,
    recorder: Recorder<'r>,
    history: &'r History,
    /// The creates that a lock keeps from being undone. Only the planner has seen the locks.
    locked: HashMap<&'r ResourceId, &'r Lasting>,
    deleted: HashSet<&'r ResourceId>,
    /// The creates that come back from soft delete.
    recovered: HashSet<&'r ResourceId>,
}

/// Brings up to date the records of resources that need no write.
pub(crate) fn refresh_records(round: &Round<'_>) {
    Recorder::new(round).refresh();
    submitted::record_bodies(round);
}

/// Runs the steps that wait for nothing deferred, each as soon as those that it waits for are done.
pub(crate) async fn execute(round: &Round<'_>, history: &History, timeline: &Timeline<'_>) -> Executed {
    let (sides, plan) = (&*round.sides, &round.plan);
    let executor = &Executor {
        round,
        sides,
        recorder: Recorder::new(round),
        history,
        locked: locked_in(plan),
        deleted: setbacks::deleted_in(plan),
        recovered: revival::recovered_in(plan),
    };
    let knowledge = || (history.refused.borrow().len(), sides.desired.facts().len());
    let known_before = knowledge();

    let mut executed = Executed { round: timeline.begin_round(plan), ..Executed::default() };
    let mut queue = Queue::new(&plan.steps, &debts::owed(sides));
    let mut running = FuturesUnordered::new();
    let mut reads = baseline::Reads::default();
    let mut touched_parents = BTreeSet::new();
    let (mut is_stopping, mut successes) = (false, 0);
    let mut setbacks: Vec<Setback> = Vec::new();
    // The steps that are queued for another try. To the timeline, they have been running all along.
    let mut resumed = HashMap::new();
    let rolls_back = sides.context.options.on_failure == OnFailure::Rollback;
    loop {
        let goes_on = !is_stopping && !sides.context.is_interrupted();
        while goes_on && running.len() < sides.context.settings.parallelism {
            let Some(index) = queue.take() else { break };
            let earlier = resumed.remove(&index).map(|it: Setback| it.started);
            let started = earlier.unwrap_or_else(|| timeline.start_step(executed.round, index));
            let awaited = reads.before(round, &plan.steps[index]);
            running.push(Either::Left(async move {
                for read in awaited {
                    read.await;
                }
                Some((index, started, successes, executor.perform(&plan.steps[index]).await))
            }));
        }
        let Some(ended) = running.next().await else {
            setbacks.extend(resumed.drain().map(|(_, setback)| setback));
            for mut setback in std::mem::take(&mut setbacks) {
                if !setback.settle(sides, &plan.steps[setback.step])
                    && goes_on
                    && setback.successes < successes
                {
                    queue.offer(setback.step);
                    resumed.insert(setback.step, setback);
                } else {
                    setbacks.push(setback);
                }
            }
            if resumed.is_empty() {
                break;
            }
            continue;
        };
        let Some((index, started, successes_before, mut end)) = ended else { continue };
        if !end.unread.is_empty() {
            running.push(Either::Right(reads.begin(round, std::mem::take(&mut end.unread)).map(|()| None)));
        }
        let step = &plan.steps[index];
        if end.has_sent {
            touched_parents.extend(step.operations.iter().filter_map(|it| parent_showing(sides, it)));
        }
        let goes_with_parent = end.is_setback && executor.goes_with_parent(step);
        let has_succeeded = matches!(end.status, StepStatus::Done | StepStatus::Skipped);
        successes += usize::from(has_succeeded);
        queue.finish(index, has_succeeded || goes_with_parent);
        // A failed delete keeps what it depends on. The other deletes go on, unless all is to be undone.
        is_stopping |=
            end.problem.is_some() && !goes_with_parent && (step.kind != StepKind::Delete || rolls_back);
        if end.is_setback {
            setbacks.push(Setback { step: index, started, end, successes: successes_before });
        } else {
            timeline.end_step(started, end.status, end.gap);
            executed.add(end);
        }
    }
    setbacks.sort_by_key(|it| it.step);
    for Setback { started, end, .. } in setbacks {
        timeline.end_step(started, end.status, end.gap);
        executed.add(end);
    }
    executor.recorder.read_parents_back(touched_parents).await;
    executed.has_moved |= knowledge() != known_before;
    executed
}

impl Executor<'_> {
    /// Whether the round deletes a parent of all that `step` deletes.
    fn goes_with_parent(&self, step: &Step) -> bool {
        step.operations.iter().all(|it| parents(it.id()).any(|parent| self.deleted.contains(&parent)))
    }
}

fn locked_in(plan: &Plan) -> HashMap<&ResourceId, &Lasting> {
    let mut locked = HashMap::new();
    for change in &plan.changes {
        if let (Some(id), Undo::Impossible(why @ Lasting::Locked(_))) = (&change.id, &change.undo) {
            locked.insert(id, why);
        }
    }
    locked
}

/// The parent in whose body the operation may show.
fn parent_showing(sides: &Sides<'_>, operation: &Operation) -> Option<ResourceId> {
    let id = operation.id();
    let is_request = !matches!(operation, Operation::Forget { .. } | Operation::Check { .. });
    if is_request && (id.is_child() || sides.context.rules(id).part_of_parent) { id.parent() } else { None }
}

impl Executed {
    fn add(&mut self, end: StepEnd) {
        self.has_moved |= end.status != StepStatus::Postponed || end.has_sent;
        self.left.extend(end.left);
        self.deployment = end.deployment.or(self.deployment.take());
        // A full disk stops every running step in the same words.
        if let Some(problem) = end.problem
            && self.problems.last() != Some(&problem)
        {
            self.problems.push(problem);
        }
    }
}
