//! Performs one step: stores its intent, sends its requests, and records how they ended.

use std::time::Duration;

use tendon_arm::ResourceId;
use tendon_catalogue::Verb;
use tendon_expand::NodeKey;
use tendon_plan::reason::Aftermath;
use tendon_plan::{Meaning, Observation, OnFailure, Operation, Prior, Problem, Reason, Step, StepKind};
use tendon_ports::{ArmError, Failure, StoreError};
use tokio::time::Instant;

use super::prepare::{Call, Halt, Outgoing, is_matching, is_needless, prepare};
use super::setbacks::parents;
use super::undo::{Certainty, Effect, undo};
use super::{Deployed, Executor, RefusedWrite, deployment, lifts, requests, revival, submitted};
use crate::sides::Sides;
use crate::{Event, StepStatus};

pub(super) struct StepEnd {
    pub status: StepStatus,
    pub problem: Option<Problem>,
    /// What a failed undo left behind.
    pub left: Vec<Problem>,
    /// For a swap: from its first DELETE until it was finished or undone.
    pub gap: Option<Duration>,
    pub has_sent: bool,
    /// Azure has refused a delete for the state that things are in, which other deletes may change.
    pub is_setback: bool,
    pub deployment: Option<Deployed>,
    /// Its writes, whose baselines are still to be read.
    pub unread: Vec<Outgoing>,
}

impl From<StepStatus> for StepEnd {
    fn from(status: StepStatus) -> Self {
        Self {
            status,
            problem: None,
            left: Vec::new(),
            gap: None,
            has_sent: false,
            is_setback: false,
            deployment: None,
            unread: Vec::new(),
        }
    }
}

impl From<Problem> for StepEnd {
    fn from(problem: Problem) -> Self {
        Self { problem: Some(problem), ..StepStatus::Failed.into() }
    }
}

impl From<Halt> for StepEnd {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::Later => StepStatus::Postponed.into(),
            Halt::Failed(problem) => (*problem).into(),
        }
    }
}

pub(super) fn unjournalled(error: &StoreError) -> Problem {
    Reason::JournalFailed { why: error.to_string() }.into()
}

/// Unlike a lack of rights, a lock, or an answer that never came.
fn is_about_state(error: &ArmError) -> bool {
    error.failure != Failure::Uncertain
        && matches!(error.status, None | Some(400 | 405 | 409 | 412))
        && !error.has_code("ScopeLocked")
}

/// To let go of a firewall rule would leave it in force. The specification also gives a DELETE to some settings, of
/// which a parent has one, and which Azure does not delete.
fn is_known_to_have_delete(id: &ResourceId) -> bool {
    let Some(facts) = tendon_catalogue::find(&id.resource_type()) else { return false };
    let is_setting = facts.fixed_names().next().is_some() || id.name().eq_ignore_ascii_case("default");
    facts.supports(Verb::Delete) == Some(true) && !is_setting
}

/// Sends a call that takes a resource away, or moves it aside.
pub(super) async fn vacate(sides: &Sides<'_>, call: &Call, kind: StepKind) -> Result<(), ArmError> {
    match call {
        Call::Park { prior, body, .. } => requests::put_again(sides, prior, body).await,
        // Nothing is deleted early that could not be put back.
        Call::Delete(prior) if kind == StepKind::Swap && prior.body.is_none() => Ok(()),
        Call::Delete(prior) => requests::delete(sides, prior).await,
        Call::Put(_) | Call::Forget(_) => Ok(()),
    }
}

impl Executor<'_> {
    pub(super) async fn perform(&self, step: &Step) -> StepEnd {
        if let (Some(deployment), Some(Operation::Put(stack))) = (&step.deployment, step.operations.last()) {
            let end = Box::pin(deployment::deploy(self.round, stack, deployment)).await;
            if end.status == StepStatus::Done {
                // Azure has written the successor of each lock that was lifted.
                self.history.effects.borrow_mut().clear();
                self.history.lifts.take().iter().for_each(|lift| self.sides.journal.end_swap(lift));
            }
            return end;
        }
        if let Some(problem) = self.refused_before(step) {
            return problem.into();
        }
        let calls = match prepare(self.round, step).await {
            Ok(calls) => calls,
            Err(halt) => return halt.into(),
        };
        if let [Call::Put(outgoing)] = calls.as_slice()
            && is_needless(self.round, outgoing)
        {
            self.recorder.skipped(outgoing);
            self.sides.desired.mark_done(self.key_of(outgoing));
            return StepStatus::Skipped.into();
        }

        if let [Call::Put(outgoing)] = calls.as_slice()
            && is_matching(self.round, outgoing)
        {
            return self.adopt(step, outgoing).await;
        }

        // Intent is stored first. After a crash, a start with no outcome means "may have happened".
        let journal = self.sides.journal;
        let mut swap = None;
        if step.kind == StepKind::Swap {
            journal.begin_swap(swap.insert(Effect::of(step, &calls).to_swap()));
        }
        let lift = lifts::begun_by(self.sides, step, &calls);
        lift.iter().for_each(|lift| journal.begin_swap(lift));
        for call in &calls {
            self.recorder.intend(call, step.kind);
        }
        let mut end = match journal.flush().await {
            Ok(()) => StepEnd { has_sent: true, ..self.send_all(step, &calls).await },
            Err(error) => {
                self.recorder.withdraw(&calls, 0);
                unjournalled(&error).into()
            }
        };
        if let Some(swap) = &swap
            && end.left.is_empty()
        {
            journal.end_swap(swap);
        }
        self.history.lifts.borrow_mut().extend(lift);
        lifts::end_settled(self.sides, self.history);
        // If this fails, so does the next intent, and that stops the run.
        let _ = journal.flush().await;
        if end.status == StepStatus::Done {
            end.unread = calls.into_iter().filter_map(Call::into_outgoing).collect();
        }
        end
    }

    /// Records a resource that is as declared. A rollback only gives it up again.
    async fn adopt(&self, step: &Step, outgoing: &Outgoing) -> StepEnd {
        self.recorder.adopted(outgoing);
        self.sides.desired.mark_done(self.key_of(outgoing));
        if self.sides.context.options.on_failure == OnFailure::Rollback {
            let removed = vec![Prior { body: None, ..outgoing.prior.clone() }];
            self.history.effects.borrow_mut().push(Effect { removed, ..Effect::of(step, &[]) });
        }
        match self.sides.journal.flush().await {
            Ok(()) => StepStatus::Done.into(),
            Err(error) => unjournalled(&error).into(),
        }
    }

    /// Nothing is awaited between one request and the next: in a swap, that is the gap.
    async fn send_all(&self, step: &Step, calls: &[Call]) -> StepEnd {
        if let [Call::Put(outgoing)] = calls
            && self.recovered.contains(&outgoing.desired.id)
        {
            return match revival::revive(self.sides, outgoing).await {
                Ok(()) => StepStatus::Postponed.into(),
                Err(error) => self.after_failure(step, calls, 0, &error).await,
            };
        }
        let began = Instant::now();
        let has_gap = step.kind == StepKind::Swap && calls.iter().any(|call| matches!(call, Call::Delete(_)));
        let gap = || if has_gap { Some(began.elapsed()) } else { None };
        for (index, call) in calls.iter().enumerate() {
            if let Err(error) = self.send(step, call).await {
                let end = self.after_failure(step, calls, index, &error).await;
                return StepEnd { gap: gap(), ..end };
            }
            if let Call::Delete(prior) | Call::Forget(prior) = call {
                if step.kind != StepKind::Detach {
                    self.sides.observer.note(&prior.id, Observation::Absent);
                }
                if calls[index + 1..].iter().all(|later| *later.id() != prior.id) {
                    self.sides.journal.set(&prior.id, None);
                }
            }
        }
        let gap = gap();
        if let (StepKind::Delete, Some(Call::Delete(Prior { id, body: Some(_), .. }))) =
            (step.kind, calls.first())
        {
            self.sides.observer.note_pruned(id);
        }
        for outgoing in calls.iter().filter_map(Call::outgoing) {
            self.sides.desired.mark_done(self.key_of(outgoing));
        }
        self.remember(step, calls);
        StepEnd { gap, ..StepStatus::Done.into() }
    }

    async fn send(&self, step: &Step, call: &Call) -> Result<(), ArmError> {
        if let Call::Put(outgoing) = call {
            return self.write(outgoing).await;
        }
        let Err(error) = vacate(self.sides, call, step.kind).await else { return Ok(()) };
        let id = call.id();
        if !matches!(call, Call::Delete(_)) {
            return Err(error);
        }
        if step.kind == StepKind::Swap {
            // If the parent's delete fails too, the undo puts all back as it was.
            let is_parent = |it: &Operation| matches!(it, Operation::Delete { id: outer } if parents(id).any(|it| it == *outer));
            return if is_about_state(&error) && step.operations.iter().any(is_parent) {
                Ok(())
            } else {
                Err(error)
            };
        }
        // No list of types without DELETE is complete.
        let context = &self.sides.context;
        if error.status != Some(405) && !context.means(&error, Meaning::NoDelete) {
            return Err(error);
        }
        if id.ancestors().any(|outer| self.deleted.contains(&outer)) {
            return Ok(());
        }
        if (!id.is_child() && context.rules(id).holds_data()) || is_known_to_have_delete(id) {
            return Err(error);
        }
        let warning = Problem::about(id, Reason::Released { answer: context.describe(&error) });
        context.operator.notify(Event::Warning(&warning));
        Ok(())
    }

    async fn write(&self, outgoing: &Outgoing) -> Result<(), ArmError> {
        let (desired, body) = (&outgoing.desired, &outgoing.body);
        let (id, version) = (&desired.id, &desired.api_version);
        let reply = requests::put(self.sides, id, version, body, desired.options.retry_on.as_ref()).await;
        if desired.options.submitted.is_some() {
            let is_declared = |id: &ResourceId| self.round.verdicts.declares(id);
            match &reply {
                Ok(reply) => submitted::record_finished(self.sides, desired, reply, is_declared),
                Err(_) => submitted::record_unfinished(self.sides, id, version, is_declared).await,
            }
        }
        self.recorder.written(outgoing, &*reply?);
        Ok(())
    }

    fn key_of(&self, outgoing: &Outgoing) -> &NodeKey {
        &self.round.graph.nodes[outgoing.node].key
    }

    /// Keeps what it takes to undo `calls`, if the job may come to that.
    fn remember(&self, step: &Step, calls: &[Call]) {
        if self.sides.context.options.on_failure == OnFailure::Rollback || !step.successors.is_empty() {
            let locked = calls
                .iter()
                .find_map(|call| Some((call.id().clone(), self.locked.get(call.id()).copied()?.clone())));
            self.history.effects.borrow_mut().push(Effect { locked, ..Effect::of(step, calls) });
        }
    }

    /// `calls[index]` has failed, and those before it have succeeded.
    async fn after_failure(&self, step: &Step, calls: &[Call], index: usize, error: &ArmError) -> StepEnd {
        let failed = &calls[index];
        let touched = if self.changed_nothing(step, failed, error).await { index } else { index + 1 };
        self.recorder.withdraw(calls, touched);

        let id = failed.id();
        let answer = self.sides.context.describe(error);
        let reason = if matches!(failed, Call::Delete(_)) {
            Reason::DeleteFailed { answer }
        } else {
            Reason::WriteFailed { answer }
        };
        let location = failed.outgoing().and_then(|it| self.round.graph.nodes[it.node].location.as_ref());
        let mut problem = Problem::about(id, reason).at(location);

        if let Call::Put(outgoing) = failed
            && !outgoing.carried.is_empty()
            && error.failure != Failure::Uncertain
            && matches!(error.status, None | Some(400 | 403 | 409 | 422))
            && !error.has_code("AuthorizationFailed")
        {
            problem.aftermath.push(Aftermath::Carried(outgoing.carried.clone()));
        }
        let mut end = StepEnd::from(StepStatus::Failed);
        end.is_setback = step.kind == StepKind::Delete && is_about_state(error);
        if end.is_setback && self.goes_with_parent(step) {
            self.remember(step, calls);
        }
        if step.kind == StepKind::Swap {
            let effect = Effect::of(step, &calls[..touched]);
            end.left = undo(self.sides, &effect.removed, &effect.written, Certainty::Happened).await;
            end.status = if end.left.is_empty() { StepStatus::Restored } else { StepStatus::Stuck };
            problem.aftermath.extend(self.holders_put_back(&calls[..touched], &end.left));
        } else if touched > 0 {
            problem.aftermath.push(Aftermath::Uncertain);
            self.remember(step, &calls[..touched]);
        }

        if let Call::Put(outgoing) = failed
            && end.left.is_empty()
            && self.may_be_collision(outgoing, error)
        {
            let node = self.key_of(outgoing);
            self.sides.observer.note_refusal(node, error);
            let refused = RefusedWrite { operations: step.operations.clone(), problem: Some(problem) };
            self.history.refused.borrow_mut().insert(node.clone(), refused);
            return StepStatus::Postponed.into();
        }
        StepEnd { problem: Some(problem), ..end }
    }

    /// Whether a call that ended with `error` has left nothing, and will not.
    async fn changed_nothing(&self, step: &Step, call: &Call, error: &ArmError) -> bool {
        if error.failure == Failure::Refused {
            return true;
        }
        let Call::Put(outgoing) = call else { return false };
        let (observer, desired) = (&self.sides.observer, &outgoing.desired);
        // A replica may show the write minutes later, and a forgotten role assignment goes on granting. After a
        // server error, data is rather forgotten than taken for the stack's, should someone else make it.
        let unanswered = [ArmError::TIMED_OUT, ArmError::NEVER_APPEARED, ArmError::NO_ANSWER];
        let may_yet_appear = unanswered.iter().any(|code| error.has_code(code))
            || (error.failure == Failure::Uncertain && !self.sides.context.rules(&desired.id).holds_data());
        // A swap's gap is open, so it does not wait to find out.
        step.kind != StepKind::Swap
            && observer.is_absent(&desired.id)
            && !may_yet_appear
            && observer.stays_absent(&desired.id, &desired.api_version).await
    }

    /// The holders that an undo has brought back.
    fn holders_put_back(&self, undone: &[Call], left: &[Problem]) -> Vec<Aftermath> {
        let mut back = Vec::new();
        for call in undone {
            let id = call.id();
            let was_there = !matches!(call, Call::Put(_)) && call.prior().body.is_some();
            if !was_there || left.iter().any(|problem| problem.id.as_ref() == Some(id)) {
                continue;
            }
            back.push(call.put_back(self.sides));
        }
        back
    }

    /// Whether a second look could find a holder that the plan did not foresee.
    fn may_be_collision(&self, outgoing: &Outgoing, error: &ArmError) -> bool {
        let id = &outgoing.desired.id;
        let (text, resource_type) = (error.to_string(), id.resource_type());
        let mut rules = self.sides.context.options.collision_rules();
        let is_leaving =
            |other: &ResourceId| !self.round.verdicts.declares(other) && other.is_type(&resource_type);
        error.failure != Failure::Uncertain
            && matches!(error.status, None | Some(400 | 409))
            && !self.history.refused.borrow().contains_key(self.key_of(outgoing))
            && (rules.any(|rule| rule.applies_to(id) && rule.explains(&text))
                || self.sides.journal.state().resources.keys().any(is_leaving))
    }

    /// The earlier refusal, if the second look found no other way.
    fn refused_before(&self, step: &Step) -> Option<Problem> {
        let mut refused = self.history.refused.borrow_mut();
        for operation in &step.operations {
            if let Operation::Put(write) = operation
                && let Some(earlier) = refused.get_mut(&write.node)
                && let Some(problem) = earlier.problem.take()
                && earlier.operations == step.operations
            {
                return Some(problem);
            }
        }
        None
    }
}
