//! From a git range to one proposal, and from that to Azure.
//!
//! `reader` compiles each deployment and `side` puts those of a commit in order. `intent` compares the
//! sides, `stages` has the work divided, and `jobs` gives it to the engine, with what `head` has read of the
//! other files. What becomes of each resource is the planner's to decide.

mod apply;
mod checks;
mod consents;
mod exemptions;
mod guards;
mod head;
mod intent;
mod jobs;
mod listed;
mod merge;
mod mirrors;
mod order;
mod outsiders;
mod past;
mod preview;
mod proposal;
mod reader;
mod recovery;
mod register;
mod remade;
mod side;
mod stages;
mod unit;
mod unmade;

use std::collections::HashSet;
use std::sync::Arc;

use futures::future::{LocalBoxFuture, join_all};
use tendon_arm::{Json, ResourceId};
use tendon_diagnostics::Diagnostic;
use tendon_engine::{Operator, Recovery};
use tendon_plan::{Change, Options, Plan, Problem, Reason, Swap};
use tendon_ports::Arm;

use self::guards::Guards;
use self::intent::Intent;
use self::jobs::Position;
use self::outsiders::Reread;
pub use self::proposal::Proposal;
use self::side::Loader;
use self::stages::Work;
use crate::changes::{Changes, ONCE_FILE, Request};
use crate::git::{Baseline, Journals, Progress, PushLock, Range};
use crate::tree::ORDER_FILE;
use crate::{Code, Project, path};

/// Fetches registry modules into the cache. One that it cannot fetch is an error of the file that uses it.
pub type Restore = Box<dyn Fn(Vec<tendon_bicep::Missing>) -> LocalBoxFuture<'static, ()>>;

/// What a run takes from the command line, besides the range.
pub struct Tools {
    pub arm: Arc<dyn Arm>,
    /// What `environment()` gives.
    pub cloud: Json,
    pub bicep: tendon_bicep::Options,
    pub restore: Option<Restore>,
    pub options: Options,
    pub settings: tendon_engine::Settings,
}

/// Everything that kept a run from being planned. Nothing was written.
#[derive(Debug)]
pub struct Errors(pub Vec<Diagnostic>);

impl Errors {
    /// A plan that is refused for these reasons, for whatever can only show plans.
    pub fn as_plan(&self) -> Plan {
        Plan { refusals: self.0.iter().map(Problem::from).collect(), ..proposal::empty_plan() }
    }
}

impl From<Diagnostic> for Errors {
    fn from(error: Diagnostic) -> Self {
        Self(vec![error])
    }
}

/// A push that has been planned, and holds its clone's lock.
pub struct Push {
    proposal: Proposal,
    changes: Changes,
    intent: Intent,
    stages: Vec<Vec<Work>>,
    tools: Tools,
    progress: Progress,
    journals: Journals,
    /// What an earlier push deleted, and this one could not put back.
    recovery: Recovery,
    open_swaps: Vec<Swap>,
    _lock: Option<PushLock>,
}

/// Says what a push would do. It writes nothing, to Azure or to the repository.
pub async fn validate(
    project: &Project,
    request: Request,
    tools: Tools,
    operator: &dyn Operator,
) -> Result<Proposal, Errors> {
    let range = Range::find(&project.progress, request.base.as_deref(), &request.head)?;
    let changes = Changes::new(project, range, request)?;
    let journals = Journals::read(&project.progress)?;
    let open = recovery::open_swaps(&journals.earlier, &tools).await?;
    let mut proposal = Push::of(project, changes, journals, tools, operator).await?.proposal;
    for name in open.iter().filter_map(Swap::name) {
        proposal.plan.warnings.push(Problem::about(name, Reason::OpenSwap));
    }
    Ok(proposal)
}

/// Records that Azure matches `head`, whatever was pushed or has failed before. Azure is not asked.
pub fn baseline(project: &Project, head: &str) -> Result<Baseline, Diagnostic> {
    let _lock = PushLock::take(project.progress.repository())?;
    project.progress.set_baseline(head)
}

impl Push {
    /// Writes to Azure only to settle the swaps that earlier pushes left open, once the operator approves that.
    pub async fn plan(
        project: &Project,
        request: Request,
        tools: Tools,
        operator: &dyn Operator,
    ) -> Result<Self, Errors> {
        let lock = PushLock::take(project.progress.repository())?;
        let mut range = Range::find(&project.progress, request.base.as_deref(), &request.head)?;
        range.check_pushable()?;
        project.progress.pin(&mut range.marks, range.base.as_deref())?;
        let changes = Changes::new(project, range, request)?;
        let journals = Journals::read(&project.progress)?;
        let recovery = recovery::recover(&journals.earlier, &changes, &tools, operator).await?;
        Ok(Self {
            recovery,
            _lock: Some(lock),
            ..Self::of(project, changes, journals, tools, operator).await?
        })
    }

    pub fn proposal(&self) -> &Proposal {
        &self.proposal
    }

    async fn of(
        project: &Project,
        changes: Changes,
        journals: Journals,
        mut tools: Tools,
        operator: &dyn Operator,
    ) -> Result<Self, Errors> {
        consents::heed(&changes, &mut tools.options);
        let mut push = Self::of_files(project, changes, journals, tools, operator).await?;
        loop {
            let readers = push.readers_of_remade();
            if !push.changes.add_readers(readers)? {
                return Ok(push);
            }
            push = Self::of_files(project, push.changes, push.journals, push.tools, operator).await?;
        }
    }

    async fn of_files(
        project: &Project,
        changes: Changes,
        journals: Journals,
        tools: Tools,
        operator: &dyn Operator,
    ) -> Result<Self, Errors> {
        let progress = project.progress.clone();
        let open_swaps = recovery::open_swaps(&journals.earlier, &tools).await?;
        // Unboxed, it makes each future that holds this one too large for a thread's usual stack.
        let mut intent = Box::pin(Intent::of(&changes, &Loader::new(&tools), progress.repository())).await?;
        let stages = stages::stages(&intent.new, &intent.departures, intent.old_stacks.clone());
        let proposal = Proposal {
            plan: proposal::empty_plan(),
            base: changes.range.base.clone(),
            head: changes.range.head.clone(),
            files: std::mem::take(&mut intent.files),
            registrations: register::missing(&*tools.arm, &changes.registrations).await?,
            missing_lines: Vec::new(),
        };
        let mut push = Self {
            open_swaps,
            proposal,
            changes,
            intent,
            stages,
            tools,
            progress,
            journals,
            recovery: Recovery::default(),
            _lock: None,
        };
        let mut plan = push.plan_all(operator).await?;
        let guards = match Guards::of_base(&push.changes, &project.configs) {
            Err(_) if plan.changes.iter().flat_map(Change::removes).next().is_none() => Guards::default(),
            guards => guards?,
        };
        while guards.hold(&plan, &mut push.tools.options) {
            plan = push.plan_all(operator).await?;
        }
        // A live stack may have more than its old file declared, and a write may push a foreign holder out.
        while let Some(more) = push.unexpected_deletes(&plan) {
            push.intent.widen(more, &push.changes, &Loader::new(&push.tools)).await;
            plan = push.plan_all(operator).await?;
        }
        push.proposal.missing_lines =
            push.ask_for_consents(&mut plan).iter().map(ToString::to_string).collect();
        plan.warnings.extend(push.warn_of_idle_lines(&plan));
        // The jobs are planned without the journals.
        plan.own_up_to(&push.open_swaps);
        push.proposal.plan = plan;
        Ok(push)
    }

    async fn plan_all(&self, operator: &dyn Operator) -> Result<Plan, Diagnostic> {
        let mut whole = proposal::empty_plan();
        whole.warnings.extend(self.warnings().iter().map(Problem::from));
        whole.warnings.extend(self.intent.kept_stacks.iter().cloned());
        let mut planned = Vec::new();
        for (stage, works) in self.stages.iter().enumerate() {
            let removed = &whole.changes.iter().flat_map(Change::removes).cloned().collect();
            let position = Position { stage, removed, reread: &Reread::new(), is_foreseen: true };
            let jobs =
                works.iter().map(|work| self.plan_work(work, &position, whole.has_changes(), operator));
            let plans: Result<Vec<Plan>, _> = join_all(jobs).await.into_iter().collect();
            let plans = plans.map_err(|error| error.diagnostic())?;
            tendon_plan::add_stage(&mut whole, &plans);
            planned.push(plans);
        }
        whole.refusals.extend(self.intent.refusals.iter().cloned());
        whole.refusals.extend(tendon_plan::audit_merged(&whole, &planned));
        Ok(whole)
    }

    /// What the plan removes or makes anew, and the unchanged files have not been searched for.
    fn unexpected_deletes(&self, plan: &Plan) -> Option<Vec<ResourceId>> {
        let Intent { at_risk, declared, .. } = &self.intent;
        let mut unexpected = self.remade(plan);
        unexpected.retain(|id| !at_risk.contains(id));
        for id in plan.changes.iter().flat_map(Change::removes) {
            if !at_risk.contains(id) && !declared.contains(id) {
                unexpected.push(id.clone());
            }
        }
        if unexpected.is_empty() { None } else { Some(unexpected) }
    }

    fn warnings(&self) -> Vec<Diagnostic> {
        let Changes { tree, request, deployments, diagnostics, .. } = &self.changes;
        let mut warnings =
            [diagnostics.as_slice(), &self.intent.warnings, &self.intent.unchanged.warnings].concat();
        let mut said = HashSet::new();
        warnings.retain(|warning| said.insert(warning.to_string()));
        for place in [&tree.settings.state, ONCE_FILE] {
            if request.head == "HEAD" && self.progress.repository().has_uncommitted(place) {
                let message = format!("`{place}` has changes that are not committed, and are left out");
                warnings.push(Code::UncommittedChanges.warning(message));
            }
        }
        let mut orders = deployments.iter().map(|it| path::child(path::folder(it.label()), ORDER_FILE));
        if let Some(order) = orders.find(|order| !request.custom_order && tree.files.has(order)) {
            warnings.push(
                Code::OrderNotFollowed
                    .warning(format!("`{order}` is not followed"))
                    .help("set `AZOPS_CUSTOM_SORT_ORDER=true`, or pass `--custom-sort-order`"),
            );
        }
        warnings
    }
}
