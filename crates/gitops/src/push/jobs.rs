//! Makes a job for the engine of one piece of work.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use tendon_arm::{GROUPS, ResourceId, ScopeKind};
use tendon_diagnostics::Diagnostic;
use tendon_engine::{Desire, Driver, Engine, Error, Job, Operator, Settings, StackSettings};
use tendon_expand::{Node, NodeKey, Reach};
use tendon_plan::{Action, ActionOnUnmanage, Options, Outsiders, Plan, Problem, Stack, State};
use tendon_store::MemoryStore;

use super::merge::{self, Merged, Settled};
use super::outsiders::Reread;
use super::proposal::{empty_plan, repository_stack};
use super::stages::Work;
use super::unit::Unit;
use super::{Push, Tools, preview};
use crate::changes::Consent;

impl Tools {
    /// For plans and reads, which journal nothing.
    pub(super) fn engine(&self) -> Engine {
        Engine { arm: Arc::clone(&self.arm), store: Arc::new(MemoryStore::default()) }
    }
}

/// Where a job stands in its push.
pub(super) struct Position<'a> {
    pub stage: usize,
    /// What the jobs of earlier stages remove.
    pub removed: &'a HashSet<ResourceId>,
    pub reread: &'a Reread,
    /// Those jobs have only been planned so far.
    pub is_foreseen: bool,
}

impl Push {
    /// With `may_wait`, a file that fails on what Azure has now may be put right by the jobs before it.
    pub(super) async fn plan_work(
        &self,
        work: &Work,
        position: &Position<'_>,
        may_wait: bool,
        operator: &dyn Operator,
    ) -> Result<Plan, Error> {
        let engine = self.tools.engine();
        let mut plan = match engine.plan(self.job(work, position)?, operator).await {
            Err(Error::NoStack(..)) => empty_plan(),
            Err(Error::Input(why)) if may_wait => {
                let mut plan = engine.plan(self.deferred_job(work, position)?, operator).await?;
                let why = why.note("this fails the push, unless the files before it put it right");
                plan.warnings.push(Problem::from(&why));
                plan
            }
            planned => planned?,
        };
        let file = match work {
            Work::Direct { .. } => return Ok(plan),
            Work::Stack { unit } => self.intent.new.units[*unit].label(),
            Work::DropStack(old) => &old.file,
        };
        for change in plan.changes.iter_mut().filter(|it| it.action != Action::None) {
            change.source.get_or_insert_with(|| file.to_owned());
        }
        Ok(plan)
    }

    pub(super) fn job(&self, work: &Work, position: &Position<'_>) -> Result<Job, Diagnostic> {
        let mut job = self.job_without_desire(work, position);
        let new = &self.intent.new;
        match work {
            Work::Direct { members, .. } => {
                job.desired =
                    Desire::Source(Box::new(Merged::new(&new.units, members, &new.sequence, &self.changes)?));
            }
            Work::Stack { unit } => {
                let unit = &new.units[*unit];
                if self.changes.redeploys(&unit.deployment) {
                    job.options.redeploy.push("*".into());
                }
                let mut request = unit.request.clone();
                if position.is_foreseen && unit.scope().kind() == ScopeKind::ResourceGroup {
                    // With a location, the engine plans for a group that does not exist yet.
                    let group = new
                        .units
                        .iter()
                        .flat_map(Unit::resources)
                        .find(|(_, it)| it.id == *unit.scope().id());
                    request.context.location =
                        group.and_then(|(_, it)| Some(it.body.json["location"].as_str()?.into()));
                }
                job.desired = Desire::Template(Box::new(request));
            }
            Work::DropStack(_) => {}
        }
        Ok(job)
    }

    /// Stands for a job that reads what an earlier one creates. Its writes are deferred, and what it may
    /// delete is shown and consented to now.
    fn deferred_job(&self, work: &Work, position: &Position<'_>) -> Result<Job, Diagnostic> {
        let (mut job, new) = (self.job_without_desire(work, position), &self.intent.new);
        let parts = work.units().iter().map(|&unit| (unit, new.units[unit].preview.to_record()));
        let mut graph = merge::merge(parts, &new.sequence);
        preview::defer(&mut graph);
        if job.recorded.is_none() {
            let dropped = self.intent.dropped_by_stacks.iter().filter(|(_, stack)| **stack == job.stack);
            job.recorded = Some(self.recorded(dropped.map(|(id, _)| id)));
            job.settings = Settings { outsiders: job.settings.outsiders, ..self.tools.settings.clone() };
            graph.nodes.push(Node {
                key: NodeKey("stack".into()),
                kind: preview::deferred_write(&tendon_engine::stack_id(&job.stack)?, Reach::default()),
                depends_on: Vec::new(),
                wants: Vec::new(),
                module: Arc::default(),
                location: None,
            });
        }
        Ok(Job { stack: repository_stack(), desired: Desire::Source(Box::new(Settled(graph))), ..job })
    }

    fn job_without_desire(&self, work: &Work, position: &Position<'_>) -> Job {
        let mut outsiders = self.outsiders(position.stage, work, position.reread);
        outsiders.open_swaps.clone_from(&self.open_swaps);
        match work {
            Work::Direct { members, leavers } => self.direct_job(members, leavers, position, outsiders),
            Work::Stack { unit } => {
                let unit = &self.intent.new.units[*unit];
                let stack = unit.stack.as_ref().expect("a wave of stacks has only units with stack settings");
                self.stack_job(unit.stack_key(), stack.action_on_unmanage, stack.wishes(), outsiders)
            }
            Work::DropStack(old) => {
                let wishes =
                    StackSettings { bypass_out_of_sync: old.bypass_out_of_sync, ..StackSettings::default() };
                self.stack_job(old.stack.clone(), old.action, wishes, outsiders)
            }
        }
    }

    fn stack_job(
        &self,
        stack: Stack,
        action: ActionOnUnmanage,
        wishes: StackSettings,
        outsiders: Outsiders,
    ) -> Job {
        let options = self.options(action, self.intent.recorded.resources.keys());
        let wishes =
            StackSettings { takes_from: self.intent.takes_from.clone(), keeps_no_copy: true, ..wishes };
        let settings =
            Settings { driver: Driver::Stack, stack: wishes, outsiders, ..self.tools.settings.clone() };
        Job { stack, desired: Desire::Nothing, recorded: None, options, settings }
    }

    fn direct_job(
        &self,
        members: &[usize],
        leavers: &BTreeSet<ResourceId>,
        position: &Position<'_>,
        mut outsiders: Outsiders,
    ) -> Job {
        let intent = &self.intent;
        let mut ids: Vec<&ResourceId> =
            members.iter().flat_map(|&unit| intent.new.units[unit].preview.sent_ids()).collect();
        for id in intent.departures.keys().filter(|id| !position.removed.contains(*id)) {
            if leavers.contains(id) {
                ids.push(id);
            } else if !members.is_empty() {
                // It may hold a key that one of this job's writes needs.
                outsiders.left_to_other_jobs.insert(id.clone());
                ids.push(id);
            }
        }
        if position.is_foreseen {
            // What an earlier job will have deleted is no foreign content of a group that this one deletes.
            for id in
                position.removed.iter().filter(|id| id.ancestors().any(|outer| leavers.contains(&outer)))
            {
                if let Some(leaver) = Arc::make_mut(&mut outsiders.leavers).get_mut(id) {
                    leaver.exemption = None;
                }
                ids.push(id);
            }
        }
        Job {
            stack: repository_stack(),
            desired: Desire::Nothing,
            recorded: Some(self.recorded(ids)),
            options: self.options(ActionOnUnmanage::DeleteAll, leavers),
            settings: Settings { outsiders, ..self.tools.settings.clone() },
        }
    }

    /// The part of the old commits that is about `ids`.
    fn recorded<'a>(&self, ids: impl IntoIterator<Item = &'a ResourceId>) -> State {
        let all = &self.intent.recorded;
        let resources = ids.into_iter().filter_map(|id| Some((id.clone(), all.resources.get(id)?.clone())));
        State { resources: resources.collect(), gates: all.gates.clone(), ..all.blank() }
    }

    fn options<'a>(
        &self,
        action_on_unmanage: ActionOnUnmanage,
        may_leave: impl IntoIterator<Item = &'a ResourceId>,
    ) -> Options {
        let mut options = Options { action_on_unmanage, ..self.tools.options.clone() };
        if self.changes.request.consents.contains(&Consent::GroupContents) {
            options.delete_contents.extend(may_leave.into_iter().filter(|id| id.is_type(GROUPS)).cloned());
        }
        options
    }
}
