//! The rounds of the stack driver: a deployment, more of them if one fails and there is another way, and
//! then the prune.

use std::collections::BTreeSet;
use std::rc::Rc;

use async_trait::async_trait;
use indexmap::IndexMap;
use tendon_arm::ResourceId;
use tendon_plan::reason::Aftermath;
use tendon_plan::{Deployment, Output, Plan, Problem, State, Submission};

use super::live::LiveStack;
use super::memo::Memo;
use super::prune::Leaving;
use super::{StackJob, copy, outputs, prune, survey};
use crate::driver::Rounds;
use crate::executor::{self, Deployed, Executed};
use crate::sides::Sides;
use crate::survey::Round;
use crate::{Error, Recovery};

/// A failed deployment is sent again only if a new survey finds another way, and at most this often.
const MOST_DEPLOYMENTS: usize = 4;

pub(super) struct StackRounds<'a> {
    job: StackJob<'a>,
    live: Option<LiveStack>,
    /// As the stack had it when the job began.
    memo: Memo,
    sides: Rc<Sides<'a>>,
    phase: Phase,
    /// How often the stack has been sent.
    deployments: usize,
    outputs: IndexMap<String, Output>,
}

enum Phase {
    /// Plans have all that the job does. `warnings` came from reading the stack.
    Deploying { warnings: Vec<Problem> },
    /// The stack is as it should be, and the prune is yet to be planned.
    Deployed(Leaving),
    /// Plans have only the deletes. `staying` is the rest of what was recorded.
    Deleting { staying: Box<State> },
}

pub(super) fn deployment_of(plan: &Plan) -> Option<&Deployment> {
    plan.steps.iter().find_map(|step| step.deployment.as_deref())
}

impl<'a> StackRounds<'a> {
    pub async fn open(mut job: StackJob<'a>, live: Option<LiveStack>) -> Result<Self, Error> {
        let memo = Memo::read(&job, live.as_ref()).await?;
        if job.settings.stack.keeps_action
            && let Some(action) = memo.action_on_unmanage
        {
            job.options.action_on_unmanage = action;
        }
        let earlier = job.journal.stored().clone();
        let (sides, warnings) = survey::open(&job, live.as_ref(), &memo, &earlier).await?;
        let (sides, phase) = (Rc::new(sides), Phase::Deploying { warnings });
        Ok(Self { job, live, memo, sides, phase, deployments: 0, outputs: IndexMap::new() })
    }

    /// Reads the stack anew, after a deployment that has failed.
    async fn survey_again(&mut self, failed: &Plan) -> Result<Round<'a>, Error> {
        let earlier = State { copy_of: Some(Submission::Unknown), ..self.job.journal.state().clone() };
        let (sides, warnings) = survey::open(&self.job, self.live.as_ref(), &self.memo, &earlier).await?;
        copy::take_defaults(&sides, failed).await;
        (self.sides, self.phase) = (Rc::new(sides), Phase::Deploying { warnings });
        self.survey().await
    }
}

#[async_trait(?Send)]
impl<'a> Rounds<'a> for StackRounds<'a> {
    fn sides(&self) -> &Sides<'a> {
        &self.sides
    }

    async fn recover(&mut self) -> Result<Recovery, Error> {
        let recovery = executor::recover(&self.sides).await?;
        if let Some(live) = &self.live {
            survey::claim_put_back(&self.sides, live, &recovery.put_back);
        }
        Ok(recovery)
    }

    async fn survey(&mut self) -> Result<Round<'a>, Error> {
        let live = self.live.as_ref();
        match &self.phase {
            Phase::Deploying { warnings } => {
                return survey::plan(&self.job, live, &self.memo, &self.sides, warnings).await;
            }
            Phase::Deployed(leaving) => {
                let (sides, staying) = prune::open(&self.job, live, &self.memo, &self.sides, leaving).await?;
                (self.sides, self.phase) = (Rc::new(sides), Phase::Deleting { staying: Box::new(staying) });
            }
            Phase::Deleting { .. } => {}
        }
        let mut round = crate::survey::survey(&self.sides).await?;
        prune::warn_of_spared(Rc::make_mut(&mut round.plan));
        Ok(round)
    }

    async fn note_executed(&mut self, round: &Round<'a>, executed: &mut Executed) {
        if !matches!(self.phase, Phase::Deploying { .. }) {
            return;
        }
        if executed.deployment.is_some() {
            self.deployments += 1;
            self.memo = self.memo.after(&self.job, round);
        }
        match &mut executed.deployment {
            Some(Deployed::Succeeded(reply)) => {
                let live = self.live.insert(LiveStack::from(reply.take()));
                copy::note_deployed(&self.job, live).await;
            }
            Some(Deployed::Failed) => {
                if let Ok(live) = LiveStack::read(&*self.job.engine.arm, &self.job.id).await {
                    self.live = live;
                }
            }
            None => {
                for problem in &mut executed.problems {
                    problem.aftermath.push(Aftermath::Overdue);
                }
            }
        }
        self.outputs = outputs::read(round, self.live.as_ref()).await;
        if executed.problems.is_empty() {
            self.phase = Phase::Deployed(Leaving::of(&round.plan));
        }
    }

    async fn another_way(&mut self, failed: &Round<'a>, executed: &mut Executed) -> Option<Round<'a>> {
        if !matches!(executed.deployment, Some(Deployed::Failed)) || self.deployments == MOST_DEPLOYMENTS {
            return None;
        }
        match self.survey_again(&failed.plan).await {
            Ok(next) if next.plan.refusals.is_empty() && may_end_otherwise(&failed.plan, &next.plan) => {
                return Some(next);
            }
            Ok(next) => executed.problems.extend(next.plan.refusals.iter().cloned()),
            Err(error) => executed.problems.push(error.problem(&self.job.settings)),
        }
        None
    }

    async fn finish(&mut self, last: &Round<'a>) -> Result<(), Error> {
        let journal = self.job.journal;
        let (known, has_changed) = match &self.phase {
            Phase::Deleting { staying } => (State::clone(staying), true),
            Phase::Deploying { .. } | Phase::Deployed(_) => {
                self.outputs = outputs::read(last, self.live.as_ref()).await;
                (journal.state().clone(), last.plan.has_changes())
            }
        };
        self.live = prune::conclude(&self.job, self.live.take(), &self.memo).await?;
        let is_unfilled = (journal.stored().resources.is_empty() && !known.resources.is_empty())
            || (journal.stored().outputs.is_empty() && !self.outputs.is_empty());
        let has_copy = journal.stored().copy_of.is_some() && !is_unfilled;
        journal.end_all_swaps();
        if !self.job.settings.stack.keeps_no_copy && (has_changed || !has_copy) {
            let known = State { outputs: self.outputs.clone(), ..known };
            copy::keep(&self.job, self.live.as_ref(), &self.memo, known, self.deployments > 0).await;
        }
        Ok(())
    }

    async fn note_cut_short(&mut self) {
        if let Some(live) = &self.live
            && self.deployments > 0
            && !matches!(self.phase, Phase::Deploying { .. })
        {
            copy::take_all_defaults(&self.job, live, &self.memo).await;
        }
    }

    fn outputs(&self) -> IndexMap<String, Output> {
        self.outputs.clone()
    }
}

/// Whether a holder has shown that could not be seen before, or one that stays has moved off a key, which
/// Azure's engine does in no order.
fn may_end_otherwise(failed: &Plan, next: &Plan) -> bool {
    let holders = |plan: &Plan| -> BTreeSet<ResourceId> {
        plan.changes.iter().flat_map(|change| change.replaces.clone()).collect()
    };
    let races = |plan| deployment_of(plan).map_or(0, |deployment| deployment.races);
    !holders(next).is_subset(&holders(failed)) || races(next) < races(failed)
}
