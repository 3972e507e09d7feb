//! The order among the deployments of a push: by what their resources refer to, then by what the user asks for.

use std::collections::{BTreeSet, HashMap, HashSet};

use petgraph::graph::{DiGraph, NodeIndex};
use tendon_arm::ResourceId;
use tendon_expand::{Graph, NodeKey, NodeKind};

use super::Wave;
use crate::Rules;
use crate::order::prerequisites;

/// What is known of one deployment before anything is written. Its place among the others is its *unit*.
pub struct Outline<'a> {
    pub scope: &'a ResourceId,
    pub graph: &'a Graph,
    /// The same with the bodies that are sent, where those differ.
    pub as_sent: Option<&'a Graph>,
    pub reads: &'a BTreeSet<ResourceId>,
}

/// What one unit waits for before it starts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Wait {
    pub unit: usize,
    /// Without one, the whole unit.
    pub node: Option<NodeKey>,
}

/// By unit. They may form cycles.
pub struct Waits(Vec<BTreeSet<Wait>>);

pub struct Sequence {
    /// By unit. These form no cycle.
    pub waits: Vec<BTreeSet<Wait>>,
    /// Every unit, after all that it waits for.
    pub order: Vec<usize>,
}

impl Waits {
    /// Each unit waits for the resources of others that hold its own, or that it names or reads.
    pub fn by_references(outlines: &[Outline<'_>], rules: &Rules) -> Self {
        let mut writers: HashMap<ResourceId, Vec<Wait>> = HashMap::new();
        for (unit, outline) in outlines.iter().enumerate() {
            for node in &outline.graph.nodes {
                if let NodeKind::Resource(desired) = &node.kind {
                    let wait = Wait { unit, node: Some(node.key.clone()) };
                    writers.entry(rules.subject(&desired.id)).or_default().push(wait);
                }
            }
        }
        let waits = |(unit, outline): (usize, &Outline<'_>)| {
            let with_holders = |id: ResourceId| std::iter::once(rules.subject(&id)).chain(id.ancestors());
            let written =
                outline.needs().into_iter().flat_map(with_holders).filter_map(|id| writers.get(&id));
            written.filter(|all| all.iter().all(|it| it.unit != unit)).flatten().cloned().collect()
        };
        Self(outlines.iter().enumerate().map(waits).collect())
    }

    /// Makes `unit` wait for each of `firsts`, and gives those that wait for `unit` instead.
    pub fn prefer(&mut self, firsts: &[usize], unit: usize) -> Vec<usize> {
        let (mut refused, mut covered) = (Vec::new(), HashSet::new());
        for &first in firsts {
            if covered.contains(&first) {
                continue;
            }
            if self.reach(first, |_| true).contains(&unit) {
                refused.push(first);
            } else {
                covered.extend(self.reach(first, |wait| wait.node.is_none()));
                self.0[unit].insert(Wait { unit: first, node: None });
            }
        }
        refused
    }

    /// The units that `unit` waits for, directly or not, by the waits that `counts` accepts.
    fn reach(&self, unit: usize, counts: impl Fn(&Wait) -> bool) -> HashSet<usize> {
        let (mut open, mut found) = (vec![unit], HashSet::new());
        while let Some(unit) = open.pop() {
            for wait in &self.0[unit] {
                if counts(wait) && found.insert(wait.unit) {
                    open.push(wait.unit);
                }
            }
        }
        found
    }

    /// Units that refer to each other have no order as wholes. The plan of their job orders their resources.
    pub fn solve(self) -> Sequence {
        let mut sequence = Sequence { waits: self.0, order: Vec::new() };
        let mut graph = DiGraph::<(), ()>::new();
        for _ in &sequence.waits {
            graph.add_node(());
        }
        for (unit, waits) in sequence.waits.iter().enumerate() {
            for wait in waits {
                graph.add_edge(NodeIndex::new(unit), NodeIndex::new(wait.unit), ());
            }
        }
        for cycle in petgraph::algo::tarjan_scc(&graph) {
            let cycle: BTreeSet<usize> = cycle.into_iter().map(NodeIndex::index).collect();
            for &unit in &cycle {
                sequence.waits[unit].retain(|wait| !cycle.contains(&wait.unit));
            }
            sequence.order.extend(cycle);
        }
        sequence
    }
}

impl Outline<'_> {
    fn needs(&self) -> BTreeSet<ResourceId> {
        let mut ids = self.reads.clone();
        for node in self.as_sent.into_iter().chain([self.graph]).flat_map(|graph| &graph.nodes) {
            let mut body = None;
            match &node.kind {
                NodeKind::Resource(desired) => body = Some(&desired.body.json),
                NodeKind::Existing(id) => _ = ids.insert(id.clone()),
                NodeKind::Deferred(_) => _ = ids.insert(self.scope.clone()),
                NodeKind::Barrier => {}
            }
            ids.extend(prerequisites(node, body).into_iter().map(|(id, _)| id));
        }
        ids
    }
}

impl Sequence {
    /// For each unit, the earliest wave that it can run in.
    pub fn waves(&self, is_stack: impl Fn(usize) -> bool) -> Vec<Wave> {
        let first = |unit| Wave { stacks_before: 0, is_of_stacks: is_stack(unit) };
        let mut waves: Vec<Wave> = (0..self.waits.len()).map(first).collect();
        for &unit in &self.order {
            let awaited = self.waits[unit].iter().map(|wait| waves[wait.unit]);
            let after = awaited.map(|wave| wave.stacks_before + usize::from(wave.is_of_stacks)).max();
            waves[unit].stacks_before = after.unwrap_or(0);
        }
        waves
    }
}
