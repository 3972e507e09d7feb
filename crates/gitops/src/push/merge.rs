//! Several templates as one graph, so that one plan covers them all.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use tendon_arm::{Marked, ResourceId};
use tendon_diagnostics::Diagnostic;
use tendon_engine::Source;
use tendon_expand::{Expander, Fact, Facts, Graph, Node, NodeKey, NodeKind, Volatile};

use super::preview::{self, Preview};
use super::unit::Unit;
use crate::changes::Changes;
use tendon_plan::Sequence;

const START: &str = "start";
const END: &str = "end";

/// The key that a unit's own node has in the whole.
fn outer(unit: usize, key: &NodeKey) -> NodeKey {
    NodeKey(format!("{unit}/{key}").into())
}

fn barrier(unit: usize, which: &str) -> NodeKey {
    NodeKey(format!("{unit}:{which}").into())
}

fn inner(key: &NodeKey) -> Option<(usize, Option<NodeKey>)> {
    let (unit, rest) = key.0.split_at(key.0.find(['/', ':'])?);
    Some((unit.parse().ok()?, rest.strip_prefix('/').map(|key| NodeKey(key.into()))))
}

/// What a unit would ask at the start of a run, it asks after all that it waits for.
fn outer_fact(unit: usize, fact: Fact) -> Fact {
    let after = fact.after.map_or_else(|| barrier(unit, START), |key| outer(unit, &key));
    Fact { read: fact.read, after: Some(after) }
}

/// Puts each unit's graph between two barriers, and ties those as the sequence says.
/// The parts come in the sequence's order.
pub(super) fn merge(parts: impl IntoIterator<Item = (usize, Graph)>, sequence: &Sequence) -> Graph {
    let (mut whole, mut positions) = (Graph::default(), HashMap::new());
    for (unit, graph) in parts {
        let awaited = sequence.waits[unit].iter().filter_map(|wait| {
            let node = wait.node.as_ref().and_then(|key| positions.get(&outer(wait.unit, key)));
            node.or_else(|| positions.get(&barrier(wait.unit, END))).copied()
        });
        let start = whole.nodes.len();
        let gate = |which, depends_on| {
            let (wants, module, location) = Default::default();
            Node { key: barrier(unit, which), kind: NodeKind::Barrier, depends_on, wants, module, location }
        };
        whole.nodes.push(gate(START, awaited.collect()));
        whole.nodes.extend(graph.nodes.into_iter().map(|node| Node {
            key: outer(unit, &node.key),
            depends_on: node.depends_on.iter().map(|own| start + 1 + own).chain([start]).collect(),
            wants: node.wants.into_iter().map(|fact| outer_fact(unit, fact)).collect(),
            ..node
        }));
        whole.nodes.push(gate(END, (start..whole.nodes.len()).collect()));
        positions.extend((start..whole.nodes.len()).map(|index| (whole.nodes[index].key.clone(), index)));
        whole.warnings.extend(graph.warnings);
        whole.not_empty.extend(graph.not_empty);
        whole.location = whole.location.or(graph.location);
        whole.spellings.extend(graph.spellings.into_iter().map(|fact| outer_fact(unit, fact)));
    }
    whole
}

/// The desired side of a job that several units make up.
pub(super) struct Merged {
    expanders: HashMap<usize, Expander>,
    left_out: HashMap<usize, HashSet<ResourceId>>,
    mirrors: HashSet<usize>,
    redeployed: HashSet<usize>,
    sequence: Rc<Sequence>,
}

impl Merged {
    pub(super) fn new(
        units: &[Unit],
        members: &[usize],
        sequence: &Rc<Sequence>,
        changes: &Changes,
    ) -> Result<Self, Diagnostic> {
        let expanders = members.iter().map(|&unit| Ok((unit, units[unit].expander()?)));
        // Redeploying a folder passes over the pulled files that say all that Azure holds. One that is named is written.
        let is_mirror = |unit: &Unit| unit.is_generated && !changes.request.redeploys(unit.label());
        Ok(Self {
            expanders: expanders.collect::<Result<_, Diagnostic>>()?,
            left_out: members.iter().map(|&unit| (unit, units[unit].left_out.clone())).collect(),
            mirrors: members.iter().copied().filter(|&unit| is_mirror(&units[unit])).collect(),
            redeployed: members
                .iter()
                .copied()
                .filter(|&it| changes.redeploys(&units[it].deployment))
                .collect(),
            sequence: Rc::clone(sequence),
        })
    }
}

/// The answers for each unit that `wanted` accepts, under the questions that it asked.
fn split(facts: &Facts, wanted: impl Fn(usize) -> bool) -> HashMap<usize, Facts> {
    let mut by_unit: HashMap<usize, Facts> = HashMap::new();
    for (fact, answer) in facts {
        if let Some((unit, after)) = fact.after.as_ref().and_then(inner).filter(|(unit, _)| wanted(*unit)) {
            by_unit.entry(unit).or_default().insert(Fact { read: fact.read.clone(), after }, answer.clone());
        }
    }
    by_unit
}

impl Source for Merged {
    fn expand(&mut self, facts: &Facts) -> Result<Graph, Diagnostic> {
        let (mut facts, mut parts) = (split(facts, |_| true), Vec::new());
        for &unit in &self.sequence.order {
            if let Some(expander) = self.expanders.get_mut(&unit) {
                let mut graph = expander.expand(&facts.remove(&unit).unwrap_or_default())?;
                preview::leave_out(&mut graph, |id| self.left_out[&unit].contains(id));
                for node in &mut graph.nodes {
                    if let NodeKind::Resource(desired) = &mut node.kind {
                        desired.options.is_mirror = self.mirrors.contains(&unit);
                        desired.options.is_redeployed = self.redeployed.contains(&unit);
                    }
                }
                parts.push((unit, graph));
            }
        }
        Ok(merge(parts, &self.sequence))
    }

    fn in_a_later_run(&self, facts: &Facts, function: Volatile) -> Option<Graph> {
        let later: HashMap<_, _> = self
            .expanders
            .iter()
            .filter_map(|(unit, it)| Some((unit, it.in_a_later_run(function)?)))
            .collect();
        if later.is_empty() {
            return None;
        }
        let (mut facts, mut graph) = (split(facts, |_| true), Graph::default());
        for unit in &self.sequence.order {
            let Some(expander) = later.get(unit).or(self.expanders.get(unit)) else { continue };
            let mut part = expander.expand(&facts.remove(unit).unwrap_or_default()).ok()?;
            preview::leave_out(&mut part, |id| self.left_out[unit].contains(id));
            graph.nodes.extend(part.nodes);
        }
        Some(graph)
    }

    fn body(&mut self, node: &NodeKey, facts: &Facts) -> Result<(Marked, Vec<Fact>), Diagnostic> {
        let (unit, key) = inner(node).expect("the engine asks only for nodes of the last graph");
        let facts = split(facts, |it| it == unit).remove(&unit).unwrap_or_default();
        let expander = self.expanders.get_mut(&unit).expect("each node comes from an expander");
        let (body, wants) = expander.body(&key.expect("a barrier has no body"), &facts)?;
        Ok((body, wants.into_iter().map(|fact| outer_fact(unit, fact)).collect()))
    }
}

/// How much a [`Probe`] asks of Azure.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Depth {
    /// Only what it takes to name every resource.
    Names,
    Bodies,
}

/// Lets the engine answer one unit's questions, and keeps the graph that comes of it.
pub(super) struct Probe {
    pub expander: Expander,
    pub depth: Depth,
    pub seen: Rc<RefCell<Preview>>,
}

impl Source for Probe {
    fn expand(&mut self, facts: &Facts) -> Result<Graph, Diagnostic> {
        let mut graph = self.expander.expand(facts)?;
        self.seen.borrow_mut().see(&graph);
        graph.outputs.clear();
        graph.nodes.retain(|node| self.depth == Depth::Bodies || matches!(node.kind, NodeKind::Deferred(_)));
        graph.nodes.iter_mut().for_each(|node| node.depends_on.clear());
        Ok(graph)
    }

    fn body(&mut self, node: &NodeKey, facts: &Facts) -> Result<(Marked, Vec<Fact>), Diagnostic> {
        self.expander.body(node, facts)
    }
}

/// A graph that is only recorded or planned, never applied.
pub(super) struct Settled(pub Graph);

impl Source for Settled {
    fn expand(&mut self, _: &Facts) -> Result<Graph, Diagnostic> {
        self.0.outputs.clear();
        self.0.spellings.clear();
        self.0.nodes.iter_mut().for_each(|node| node.wants.clear());
        Ok(self.0.clone())
    }

    fn body(&mut self, node: &NodeKey, _: &Facts) -> Result<(Marked, Vec<Fact>), Diagnostic> {
        Err(Diagnostic::error(format!("`{node}` belongs to an earlier commit, and is not written")))
    }
}
