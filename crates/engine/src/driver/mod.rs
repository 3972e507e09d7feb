//! A driver says where a job's recorded side comes from, and so what each round is planned from.
//!
//! It neither asks the operator nor runs a step: the run and the executor do that for every driver.

mod direct;
mod stack;

use async_trait::async_trait;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
pub(crate) use stack::managed_elsewhere;
pub use stack::{DenyMode, StackSettings, View, stack_id};
use tendon_plan::Output;

use crate::context::Bodies;
use crate::desired::target_group;
use crate::executor::Executed;
use crate::journal::Journal;
use crate::sides::Sides;
use crate::survey::Round;
use crate::{Engine, Error, Job, Operator, Recovery};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Driver {
    #[default]
    Direct,
    Stack,
    /// `Stack` if a deny mode is asked for or a deployment stack of this name exists; else `Direct`.
    Auto,
}

/// What the run needs of a driver. A plan is its first survey, and nothing else.
#[async_trait(?Send)]
pub(crate) trait Rounds<'a> {
    /// Those of the latest survey.
    fn sides(&self) -> &Sides<'a>;

    /// Settles what an earlier run left open.
    async fn recover(&mut self) -> Result<Recovery, Error>;

    /// Plans the next round. It writes nothing, so it may be given up at any wait.
    async fn survey(&mut self) -> Result<Round<'a>, Error>;

    async fn note_executed(&mut self, _round: &Round<'a>, _executed: &mut Executed) {}

    /// A round that may succeed where this one has failed. What speaks against one is added to the problems.
    async fn another_way(&mut self, _failed: &Round<'a>, _executed: &mut Executed) -> Option<Round<'a>> {
        None
    }

    /// `last` has no steps: the job has succeeded.
    async fn finish(&mut self, last: &Round<'a>) -> Result<(), Error>;

    /// The job has ended without [`Self::finish`], and has been cleaned up after.
    async fn note_cut_short(&mut self) {}

    fn outputs(&self) -> IndexMap<String, Output>;

    /// `round` has nothing left to write.
    fn outputs_before_prunes(&self, _round: &Round<'a>) -> IndexMap<String, Output> {
        self.outputs()
    }
}

/// Whether a deployment stack would do the job.
pub(crate) async fn is_by_stack(
    engine: &Engine,
    job: &Job,
    journal: &Journal<'_>,
    operator: &dyn Operator,
) -> Result<bool, Error> {
    Ok(matches!(stack::choose(engine, job, journal, operator).await?, stack::Choice::Stack(_)))
}

/// Picks the driver for a job, and gets it ready for its first survey.
pub(crate) async fn open<'a>(
    engine: &'a Engine,
    job: Job,
    journal: &'a Journal<'a>,
    operator: &'a dyn Operator,
    bodies: Bodies,
) -> Result<Box<dyn Rounds<'a> + 'a>, Error> {
    let job = job.with_purpose();
    let group = async {
        // The stack driver reads it later, once the stack is idle.
        if job.settings.driver == Driver::Stack {
            Ok(None)
        } else {
            target_group(&*engine.arm, &job.desired).await
        }
    };
    let (choice, group) = futures::join!(stack::choose(engine, &job, journal, operator), group);
    Ok(match choice? {
        stack::Choice::Direct => {
            Box::new(Box::pin(direct::Direct::open(engine, job, journal, operator, bodies, group?)).await?)
        }
        stack::Choice::Stack(live) => {
            Box::new(Box::pin(stack::open(engine, job, journal, operator, live, bodies)).await?)
        }
    })
}
