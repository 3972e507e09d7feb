//! Survey, approve, execute, and again: the one loop of every apply, destroy and push.
//!
//! A run has one approval, one ceiling and one timeline. It consists of one job, of several in stages, or of a
//! project's.

mod ceiling;
mod cut_short;
mod project;
mod stages;
mod timeline;
mod trail;
mod turns;

use std::cell::RefCell;
use std::collections::HashSet;
use std::rc::Rc;

use ceiling::{Ceiling, Ordinal};
use cut_short::{clean_up, tell_of_lost_grants};
use futures::{StreamExt, stream};
use indexmap::IndexMap;
pub(crate) use project::apply_project;
pub use stages::Stages;
pub(crate) use stages::apply_stages;
use tendon_arm::ResourceId;
use tendon_plan::{Consent, Output, Plan, Problem, Reason, StepKind};
use tendon_ports::StoreError;
pub(crate) use timeline::{StartedStep, Timeline};
use turns::Turn;

use crate::context::Bodies;
use crate::driver::{self, Rounds};
use crate::executor::{self, History};
use crate::journal::{self, Journal, Used};
use crate::preflight::{self, Writes};
use crate::survey::{Round, ShortRounds};
use crate::{
    Approval, Engine, Error, Event, Job, Operator, Outcome, Recovery, Settings, Status, Surprise,
    unless_interrupted,
};

struct Run<'a> {
    engine: &'a Engine,
    operator: &'a dyn Operator,
    /// `None` until the first plan is approved.
    ceiling: RefCell<Option<Ceiling>>,
    timeline: Timeline<'a>,
    /// The target groups that the run has created. Jobs that run side by side may have the same.
    groups: tokio::sync::Mutex<HashSet<ResourceId>>,
}

/// What a job keeps from one round to the next.
struct Course<'a> {
    history: History,
    short: ShortRounds,
    settings: &'a Settings,
    /// Set until the job may prune, where that waits for other jobs.
    turn: Option<Turn<'a>>,
    used: Used,
}

/// How a job ended.
struct Ending {
    status: Status,
    problems: Vec<Problem>,
    left: Vec<Problem>,
    put_back: Vec<ResourceId>,
    outputs: IndexMap<String, Output>,
}

impl From<Status> for Ending {
    fn from(status: Status) -> Self {
        Self::with(status, Vec::new())
    }
}

impl Ending {
    fn with(status: Status, problems: Vec<Problem>) -> Self {
        Self { status, problems, left: Vec::new(), put_back: Vec::new(), outputs: IndexMap::new() }
    }

    fn add_recovery(&mut self, recovery: Recovery) {
        if !recovery.left.is_empty() && matches!(self.status, Status::Failed | Status::RolledBack) {
            self.status = Status::Stuck;
        }
        self.left.splice(..0, recovery.left);
        self.put_back.extend(recovery.put_back);
    }

    fn failed(problem: Problem) -> Self {
        Self::with(Status::Failed, vec![problem])
    }
}

pub(crate) async fn apply(engine: &Engine, job: Job, operator: &dyn Operator) -> Result<Outcome, Error> {
    let run = Run::new(engine, operator, None);
    let (first_plan, ending) = run.job(job).await?;
    Ok(run.into_outcome(Some(first_plan), ending))
}

impl<'r> Run<'r> {
    /// `summary` stands for the plans of several jobs.
    fn new(engine: &'r Engine, operator: &'r dyn Operator, summary: Option<Plan>) -> Self {
        let (ceiling, groups) = Default::default();
        Self { engine, operator, ceiling, timeline: Timeline::new(operator, summary), groups }
    }

    /// `first_plan` stands for the first round, if that never began.
    fn into_outcome(self, first_plan: Option<Rc<Plan>>, ending: Ending) -> Outcome {
        let (mut rounds, timeline) = self.timeline.into_parts();
        match first_plan {
            Some(plan) if rounds.is_empty() => rounds.push(plan),
            unused => drop(unused),
        }
        let Ending { status, problems, left, put_back, outputs } = ending;
        Outcome {
            status,
            rounds: rounds.into_iter().map(Rc::unwrap_or_clone).collect(),
            timeline,
            outputs,
            problems,
            left,
            put_back,
        }
    }

    /// Gives the job's first plan, and how it ended. An `Err` means that no plan of it was begun.
    async fn job(&self, job: Job) -> Result<(Rc<Plan>, Ending), Error> {
        let (blank, settings) = (job.blank_state(), job.settings.clone());
        let work = async |journal: &Journal<'_>| self.locked_job(job, journal, &settings, None).await;
        let ended = journal::locked(&*self.engine.store, blank, &settings, work).await;
        ended.map_err(|error| error.scrubbed(&settings.known_secrets))
    }

    async fn locked_job(
        &self,
        job: Job,
        journal: &Journal<'_>,
        settings: &Settings,
        turn: Option<Turn<'_>>,
    ) -> Result<(Rc<Plan>, Ending), Error> {
        let command = job.command();
        let opening = driver::open(self.engine, job, journal, self.operator, Bodies::Sent);
        let mut driver = unless_interrupted(&settings.interrupt, opening).await??;
        let mut recovery = driver.recover().await?;
        let mut round = unless_interrupted(&settings.interrupt, driver.survey()).await??;
        check_saved(settings, &round.plan)?;
        unless_interrupted(&settings.interrupt, Box::pin(preflight::check(&mut round, Writes::All))).await?;
        let first_plan = Rc::clone(&round.plan);

        let (history, short, used) = Default::default();
        let mut course = Course { history, short, settings, turn, used };
        let admitted = self.admit_first(&round).await;
        let is_admitted = admitted.is_ok();
        let mut ending = match admitted {
            Ok(()) => self.rounds(&mut *driver, round, &mut course).await,
            Err(ending) => *ending,
        };
        clean_up(&*driver, &course.history, &mut ending).await;
        if ending.status != Status::Done {
            tell_of_lost_grants(driver.sides(), &first_plan, &mut ending);
            driver.note_cut_short().await;
        }
        if is_admitted && ending.status != Status::RolledBack {
            let is_targeted = !driver.sides().context.options.targets.is_empty();
            journal.sign(course.used, ending.status == Status::Done && !is_targeted);
        }
        // The job may have finished a swap that it could not undo.
        recovery.left.retain(|problem| problem.id.iter().any(|id| journal.is_in_open_swap(id)));
        ending.add_recovery(recovery);
        ending.outputs = driver.outputs();
        // Writing the state out takes memory of its own.
        drop(driver);
        self.commit(journal, command, settings, &mut ending).await;
        Ok((first_plan, ending))
    }

    /// Runs `round`, which has been admitted, and all that follow.
    async fn rounds<'a>(
        &self,
        driver: &mut dyn Rounds<'a>,
        mut round: Round<'a>,
        course: &mut Course<'_>,
    ) -> Ending {
        course.used.add(&round.sides);
        loop {
            round = match self.round(driver, round, course).await {
                Ok(next) => next,
                Err(ending) => return *ending,
            };
            if !round.plan.refusals.is_empty() {
                return Ending::with(Status::Failed, round.plan.refusals.clone());
            }
            if let Err(ending) = self.hold_to_ceiling(&round, Ordinal::Later).await {
                return *ending;
            }
        }
    }

    /// Executes one round, and surveys the next. An `Err` ends the job, well or badly.
    async fn round<'a>(
        &self,
        driver: &mut dyn Rounds<'a>,
        mut round: Round<'a>,
        course: &mut Course<'_>,
    ) -> Result<Round<'a>, Box<Ending>> {
        let Course { history, short, settings, turn, used } = course;
        let end = |ending: Ending| Err(Box::new(ending));
        let unjournalled =
            |error: StoreError| Ending::failed(Reason::JournalFailed { why: error.to_string() }.into());
        round.sides.journal.hand_over().await.map_err(unjournalled)?;
        executor::refresh_records(&round);
        if round.sides.context.is_interrupted() {
            return end(Status::Interrupted.into());
        }
        self.create_groups(&round).await.map_err(|problem| Ending::failed(*problem))?;
        if round.plan.steps.is_empty() {
            used.add(&round.sides);
            driver.finish(&round).await.map_err(|error| Ending::failed(error.problem(settings)))?;
            return end(Status::Done.into());
        }
        if turn.is_some() {
            turns::hold_prunes(Rc::make_mut(&mut round.plan));
        }
        if let Some(turn) = turn.take_if(|_| turns::has_only_prunes(&round.plan)) {
            if !turn.await_prunes(driver.outputs_before_prunes(&round)).await {
                return end(Status::Failed.into());
            }
            drop(round);
            return next_round(settings, driver.survey()).await;
        }

        let mut executed = executor::execute(&round, history, &self.timeline).await;
        trail::note(&round, &self.timeline.done_in(executed.round));
        driver.note_executed(&round, &mut executed).await;
        if !executed.left.is_empty() {
            return end(Ending { left: executed.left, ..Ending::with(Status::Stuck, executed.problems) });
        }
        if !executed.problems.is_empty() {
            let Some(next) = driver.another_way(&round, &mut executed).await else {
                return end(Ending::with(Status::Failed, executed.problems));
            };
            self.timeline.postpone_failures(executed.round);
            return Ok(next);
        }
        if round.sides.context.is_interrupted() {
            return end(Status::Interrupted.into());
        }
        if !executed.has_moved && !short.are_under_way() {
            return end(Ending::failed(no_progress(&round)));
        }
        let survey = async {
            // The operator is asked about whole plans only.
            if let Some(next) = Box::pin(short.after(round)).await
                && self.surprises(&next, Ordinal::Later).is_empty()
            {
                return Ok(next);
            }
            short.end();
            let mut next = driver.survey().await?;
            Box::pin(preflight::check(&mut next, Writes::OfSwaps)).await;
            Ok::<_, Error>(next)
        };
        next_round(settings, survey).await
    }

    async fn create_groups(&self, round: &Round<'_>) -> Result<(), Box<Problem>> {
        if round.plan.new_groups().next().is_none() {
            return Ok(());
        }
        let mut created = self.groups.lock().await;
        let new: Vec<_> = round.plan.new_groups().filter(|group| created.insert(group.id.clone())).collect();
        let creates = stream::iter(new).map(|group| executor::create_group(&round.sides, group));
        let ends: Vec<_> = creates.buffer_unordered(round.sides.context.settings.parallelism).collect().await;
        ends.into_iter().collect()
    }

    async fn admit_first(&self, round: &Round<'_>) -> Result<(), Box<Ending>> {
        let plan = &round.plan;
        if self.ceiling.borrow().is_none() {
            return self.approve(plan, plan.has_changes()).await;
        }
        if !plan.refusals.is_empty() {
            return Err(Box::new(Ending::with(Status::Refused, plan.refusals.clone())));
        }
        self.hold_to_ceiling(round, Ordinal::First).await
    }

    /// Asks for the run's one approval, which sets the ceiling.
    async fn approve(&self, plan: &Plan, has_changes: bool) -> Result<(), Box<Ending>> {
        if plan.refusals.is_empty() && (!has_changes || self.operator.approve(Approval::Plan(plan)).await) {
            self.ceiling.borrow_mut().get_or_insert_default().raise_to(plan);
            return Ok(());
        }
        let problems: Vec<Problem> =
            plan.refusals.iter().cloned().chain(plan.missing_consents().map(Consent::refusal)).collect();
        let status = if problems.is_empty() { Status::Declined } else { Status::Refused };
        Err(Box::new(Ending::with(status, problems)))
    }

    fn surprises(&self, round: &Round<'_>, ordinal: Ordinal) -> Vec<Surprise> {
        let mut ceiling = self.ceiling.borrow_mut();
        round.sides.view(|input| ceiling.get_or_insert_default().surprises(input, &round.plan, ordinal))
    }

    async fn hold_to_ceiling(&self, round: &Round<'_>, ordinal: Ordinal) -> Result<(), Box<Ending>> {
        let (plan, surprises) = (&*round.plan, self.surprises(round, ordinal));
        if surprises.is_empty() {
            return Ok(());
        }
        if !self.operator.approve(Approval::More { plan, surprises: &surprises }).await {
            return Err(Box::new(Ending::with(Status::Declined, vec![ceiling::refusal(plan, &surprises)])));
        }
        self.ceiling.borrow_mut().get_or_insert_default().raise_to(plan);
        Ok(())
    }

    async fn commit(&self, journal: &Journal<'_>, command: &str, settings: &Settings, ending: &mut Ending) {
        let now =
            settings.holder.since.saturating_add(self.timeline.elapsed()).unwrap_or(jiff::Timestamp::MAX);
        let Err(error) = journal.commit(format!("{command}: {}", ending.status.word()), now).await else {
            return;
        };
        if journal.is_given() {
            // Azure or git has the record, so nothing is lost.
            let warning = Reason::CopyNotSaved { why: error.to_string() }.into();
            return self.operator.notify(Event::Warning(&warning));
        }
        ending.problems.push(Reason::StateNotSaved { why: error.to_string() }.into());
        if ending.status != Status::Stuck {
            ending.status = Status::Failed;
        }
    }
}

async fn next_round<'a>(
    settings: &Settings,
    survey: impl Future<Output = Result<Round<'a>, Error>>,
) -> Result<Round<'a>, Box<Ending>> {
    match unless_interrupted(&settings.interrupt, survey).await {
        Ok(Ok(next)) => Ok(next),
        Ok(Err(error)) => Err(Box::new(Ending::failed(error.problem(settings)))),
        Err(_) => Err(Box::new(Status::Interrupted.into())),
    }
}

/// A saved plan is carried out only if planning again gives the same.
fn check_saved(settings: &Settings, plan: &Plan) -> Result<(), Error> {
    match &settings.saved {
        Some(saved) if saved.serial != plan.serial => {
            Err(Error::Stale("the stack's state has changed since"))
        }
        Some(saved) if saved.fingerprint != plan.fingerprint => {
            Err(Error::Stale("resources in Azure, or secret parameters, have changed since"))
        }
        _ => Ok(()),
    }
}

fn no_progress(round: &Round<'_>) -> Problem {
    let waiting = round.graph.nodes.iter().find(|node| !node.wants.is_empty());
    let deferred = round.plan.steps.iter().filter(|step| step.kind == StepKind::Deferred).count();
    Problem::from(Reason::NoProgress { deferred }).at(waiting.and_then(|node| node.location.as_ref()))
}
