//! The graph of work, which stays free of cycles whatever is added to it.

use std::collections::HashSet;
use std::mem::take;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use tendon_expand::Graph;

use crate::{Operation, StepKind, Why};

#[derive(Default)]
pub(super) struct Vertex {
    /// `None` does nothing, and only passes order on.
    pub kind: Option<StepKind>,
    pub operations: Vec<Operation>,
    pub exclusive: Vec<tendon_arm::ResourceId>,
    pub after: Vec<(usize, Why)>,
    before: Vec<usize>,
}

#[derive(Default)]
pub(super) struct Order {
    pub vertices: Vec<Vertex>,
    /// Edges that hold unless they contradict stronger ones, each with whether it yields to all others.
    wishes: Vec<(bool, Why, usize, usize)>,
}

impl Order {
    pub fn of(graph: &Graph) -> Self {
        let mut order = Self::default();
        for node in &graph.nodes {
            let vertex = order.add(None, Vec::new());
            node.depends_on.iter().for_each(|&before| order.require(before, vertex, Why::Declared));
        }
        order
    }

    pub fn add(&mut self, kind: Option<StepKind>, operations: Vec<Operation>) -> usize {
        self.vertices.push(Vertex { kind, operations, ..Vertex::default() });
        self.vertices.len() - 1
    }

    /// Adds an edge that the caller knows to make no cycle.
    pub fn require(&mut self, first: usize, then: usize, why: Why) {
        self.vertices[then].after.push((first, why));
        self.vertices[first].before.push(then);
    }

    /// Adds an edge if it makes no cycle, and says whether `first` now comes first.
    pub fn try_require(&mut self, first: usize, then: usize, why: Why) -> bool {
        let fits = first != then && !self.reach(then, |_| true).contains(&first);
        if fits {
            self.require(first, then, why);
        }
        fits
    }

    pub fn wish(&mut self, first: usize, then: usize, why: Why) {
        if first != then {
            self.wishes.push((false, why, first, then));
        }
    }

    /// A wish that yields to all others, whatever its reason.
    pub fn wish_last(&mut self, first: usize, then: usize, why: Why) {
        self.wishes.push((true, why, first, then));
    }

    /// `start` and all that waits for it, going only through vertices that are `allowed`.
    pub fn reach(&self, start: usize, allowed: impl Fn(usize) -> bool) -> HashSet<usize> {
        let (mut open, mut seen) = (vec![start], HashSet::from([start]));
        while let Some(vertex) = open.pop() {
            open.extend(
                self.vertices[vertex].before.iter().filter(|&&next| allowed(next) && seen.insert(next)),
            );
        }
        seen
    }

    /// A number for each vertex, shared by those that would lie on one cycle if `edges` were added.
    pub fn components(&self, edges: impl Iterator<Item = (usize, usize)>) -> Vec<usize> {
        let required =
            self.vertices.iter().enumerate().flat_map(|(at, it)| it.before.iter().map(move |&to| (at, to)));
        let graph = DiGraph::<(), (), usize>::from_edges(required.chain(edges));
        let mut component = vec![usize::MAX; self.vertices.len()];
        for (number, members) in kosaraju_scc(&graph).iter().enumerate() {
            members.iter().for_each(|member| component[member.index()] = number);
        }
        component
    }

    /// Moves the work of `others` to `host`, which then waits for all that they waited for.
    /// No other work may lie between any two of them, and `host` must wait for none of them.
    pub fn fuse(&mut self, host: usize, others: &[usize], why: Why) {
        if others.is_empty() {
            return;
        }
        others.iter().for_each(|&other| self.require(host, other, why));
        let follows_host = self.reach(host, |_| true);
        let (mut open, mut seen) = (others.to_vec(), HashSet::from([host]));
        while let Some(vertex) = open.pop() {
            for (before, why) in self.vertices[vertex].after.clone() {
                match seen.insert(before) {
                    true if follows_host.contains(&before) => open.push(before),
                    true => self.require(before, host, why),
                    false => {}
                }
            }
        }
        for &other in others {
            let vertex = &mut self.vertices[other];
            vertex.kind = None;
            let (operations, turns) = (take(&mut vertex.operations), take(&mut vertex.exclusive));
            self.vertices[host].operations.extend(operations);
            self.vertices[host].exclusive.extend(turns);
        }
    }

    /// Adds the wishes, strongest first. Only those that lie on a cycle need a search.
    pub fn grant_wishes(&mut self) {
        let mut wishes = take(&mut self.wishes);
        wishes.sort_unstable();
        wishes.dedup();
        let component = self.components(wishes.iter().map(|&(.., first, then)| (first, then)));
        for (_, why, first, then) in wishes {
            let shared = component[first];
            if shared != component[then] || !self.reach(then, |it| component[it] == shared).contains(&first) {
                self.require(first, then, why);
            }
        }
    }

    /// Every vertex after all that it waits for, and otherwise by number.
    pub fn sorted(&self) -> Vec<usize> {
        use std::cmp::Reverse;
        let mut waiting: Vec<usize> = self.vertices.iter().map(|vertex| vertex.after.len()).collect();
        let mut ready: std::collections::BinaryHeap<_> =
            (0..waiting.len()).filter(|&vertex| waiting[vertex] == 0).map(Reverse).collect();
        let mut sorted = Vec::with_capacity(waiting.len());
        while let Some(Reverse(vertex)) = ready.pop() {
            sorted.push(vertex);
            for &next in &self.vertices[vertex].before {
                waiting[next] -= 1;
                if waiting[next] == 0 {
                    ready.push(Reverse(next));
                }
            }
        }
        assert_eq!(sorted.len(), waiting.len(), "no edge that makes a cycle is ever added");
        sorted
    }
}
