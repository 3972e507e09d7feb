//! The `direct` driver: tendon sends each request itself, and each round goes on from the last.

use std::collections::BTreeSet;
use std::rc::Rc;

use async_trait::async_trait;
use indexmap::IndexMap;
use tendon_plan::{Action, Observation, Output, Plan, Problem, Reason, Record};

use super::Rounds;
use super::stack::refuse_adoptions;
use crate::context::{Bodies, Context};
use crate::executor::Executed;
use crate::journal::Journal;
use crate::neighbours::Neighbours;
use crate::sides::Sides;
use crate::survey::{Round, survey};
use crate::{Desire, Engine, Error, Job, Operator, Recovery, executor};

pub(super) struct Direct<'a> {
    engine: &'a Engine,
    sides: Rc<Sides<'a>>,
    is_surveyed: bool,
}

impl<'a> Direct<'a> {
    pub async fn open(
        engine: &'a Engine,
        job: Job,
        journal: &'a Journal<'a>,
        operator: &'a dyn Operator,
        bodies: Bodies,
        target_group: Option<Observation>,
    ) -> Result<Self, Error> {
        let Job { stack, desired, recorded, options, settings } = job;
        let neighbours = match recorded {
            Some(recorded) => {
                journal.work_on(recorded);
                Neighbours::default()
            }
            None if journal.is_new() && matches!(desired, Desire::Nothing) => {
                return Err(Error::NoStack(stack.name, stack.scope));
            }
            None => Neighbours::of(&*engine.store, journal, &options, &settings.outsiders.peers).await?,
        };
        if journal.state().copy_of.is_some() {
            journal.note(Record::CopyDropped);
        }
        journal.take_over(&settings.outsiders.peers);
        let mut context = Context::new(engine, operator, options, settings, journal, bodies);
        context.target_group = target_group;
        Ok(Self {
            engine,
            is_surveyed: false,
            sides: Rc::new(Sides::open(context, desired, journal, neighbours).await?),
        })
    }
}

#[async_trait(?Send)]
impl<'a> Rounds<'a> for Direct<'a> {
    fn sides(&self) -> &Sides<'a> {
        &self.sides
    }

    async fn recover(&mut self) -> Result<Recovery, Error> {
        let journal = self.sides.journal;
        if !journal.is_given() || journal.state().swaps.is_empty() {
            return executor::recover(&self.sides).await;
        }
        // An undo gives a holder its record back. The swap may have been another job's, and this one
        // would then take that holder for its own and prune it.
        let given = journal.state().clone();
        let recovery = executor::recover(&self.sides).await?;
        journal.work_on(given);
        Ok(recovery)
    }

    async fn survey(&mut self) -> Result<Round<'a>, Error> {
        let mut round = survey(&self.sides).await?;
        let is_first = !std::mem::replace(&mut self.is_surveyed, true);
        if is_first && !self.sides.journal.is_given() {
            warn_of_missing_state(Rc::make_mut(&mut round.plan));
        }
        if is_first
            && round.plan.is_new
            && let Some(root) = &round.graph.root
            && !round.graph.outputs.is_empty()
            && let Some(warning) = self.sides.observer.predecessor(root).await
        {
            Rc::make_mut(&mut round.plan).warnings.push(warning);
        }
        refuse_adoptions(self.engine, &mut round).await?;
        Ok(round)
    }

    /// A targeted run records no outputs, and the old ones may name what it has removed.
    async fn note_executed(&mut self, round: &Round<'a>, _: &mut Executed) {
        if self.sides.context.options.targets.is_empty() {
            return;
        }
        let removals = round.plan.changes.iter().filter(|it| it.removes().next().is_some());
        for part in removals.map(|change| change.part.as_deref()).collect::<BTreeSet<_>>() {
            self.sides.journal.forget_outputs(part);
        }
    }

    async fn finish(&mut self, last: &Round<'a>) -> Result<(), Error> {
        // After a targeted run, the rest of the template is not in Azure: it may give other outputs, or finish a swap.
        if self.sides.context.options.targets.is_empty() {
            self.sides.journal.set_outputs(&last.plan.outputs);
            let names = last.plan.parts.iter().map(|part| Some(part.name.as_str()));
            for part in if last.plan.parts.is_empty() { vec![None] } else { names.collect() } {
                let modules =
                    last.graph.deployments.iter().filter(|it| last.graph.nodes[it.start].key.part() == part);
                let with_outputs = modules.filter(|module| !module.outputs.is_empty());
                self.sides.journal.set_flattened(part, with_outputs.filter_map(|it| it.id.clone()).collect());
            }
            self.sides.journal.end_all_swaps();
        }
        Ok(())
    }

    fn outputs(&self) -> IndexMap<String, Output> {
        self.sides.journal.state().outputs.clone()
    }

    fn outputs_before_prunes(&self, round: &Round<'a>) -> IndexMap<String, Output> {
        round.plan.outputs.clone()
    }
}

/// A stack without state that finds its resources there has more often been given the wrong store than not.
fn warn_of_missing_state(plan: &mut Plan) {
    let new_parts = plan.parts.iter().filter(|part| part.is_new).map(|part| Some(part.name.clone()));
    for part in if plan.parts.is_empty() && plan.is_new { vec![None] } else { new_parts.collect() } {
        let adopted = plan.changes.iter().filter(|it| it.action == Action::Adopt && it.part == part).count();
        if adopted > 0 && plan.refusals.is_empty() {
            plan.warnings.insert(0, Problem { part, ..Reason::NoState { adopted }.into() });
        }
    }
}
