//! The swaps that earlier pushes left open. A push has the engine settle them before it plans.

use std::sync::Arc;

use tendon_diagnostics::Diagnostic;
use tendon_engine::{Desire, Engine, Job, Operator, Recovery};
use tendon_expand::{Graph, Node};
use tendon_plan::{State, Swap};

use super::Tools;
use super::merge::Settled;
use super::side::Loader;
use crate::changes::Changes;
use crate::git::Journal;

impl Tools {
    pub(super) fn engine_with(&self, journal: &Journal) -> Engine {
        Engine { arm: Arc::clone(&self.arm), store: Arc::new(journal.clone()) }
    }
}

async fn states(engine: &Engine) -> Result<Vec<State>, Diagnostic> {
    let stacks = engine.stacks().await.map_err(|error| error.diagnostic())?;
    stacks.into_iter().map(|(_, state)| state.map_err(|error| error.diagnostic())).collect()
}

pub(super) async fn open_swaps(journals: &[Journal], tools: &Tools) -> Result<Vec<Swap>, Diagnostic> {
    let mut swaps = Vec::new();
    for journal in journals {
        for state in states(&tools.engine_with(journal)).await? {
            swaps.extend(state.swaps);
        }
    }
    Ok(swaps)
}

pub(super) async fn recover(
    journals: &[Journal],
    changes: &Changes,
    tools: &Tools,
    operator: &dyn Operator,
) -> Result<Recovery, Diagnostic> {
    let mut recovery = Recovery::default();
    for journal in journals {
        let engine = tools.engine_with(journal);
        for state in states(&engine).await? {
            let job = Job {
                stack: state.stack.clone(),
                desired: Desire::Source(Box::new(Settled(declarations(changes, tools).await))),
                recorded: Some(state.blank()),
                options: tools.options.clone(),
                settings: tools.settings.clone(),
            };
            recovery.add(engine.recover(job, operator).await.map_err(|error| error.diagnostic())?);
        }
    }
    Ok(recovery)
}

/// A journal has only digests of secrets. The files of the range, old and new, may have their values.
/// A file that is broken stops the push, but not the recovery.
async fn declarations(changes: &Changes, tools: &Tools) -> Graph {
    let mut graph = Graph::default();
    if let Ok((new, olds)) = Loader::new(tools).sides(changes).await {
        for unit in olds.iter().chain([&new]).flat_map(|side| &side.units) {
            let nodes = unit.resources().map(|(node, _)| Node { depends_on: Vec::new(), ..node.clone() });
            graph.nodes.extend(nodes);
        }
    }
    graph
}
