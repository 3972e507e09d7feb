//! Rounds that plan only the next few creates, so that a long chain of computed names takes linear time.
//!
//! `b` is named after the principal of `a`, and `c` after that of `b`. Each takes a round, and a whole round
//! expands and plans all the stack. A short round plans `b` alone, as if it were a new stack with more to come,
//! and is audited like any other. That is the plan of a whole round if `b` is new and has nothing to do with
//! the rest of the run. In any other case, and after any error, a whole round follows.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use tendon_arm::{DEPLOYMENTS, ResourceId};
use tendon_expand::{Deferred, Existing, Graph, Node, NodeKey, NodeKind, Reach};
use tendon_plan::{
    Action, Input, LOCKS, Observed, Operation, Plan, Reason, Step, StepKind, Timing, Verdict, Verdicts,
    has_withheld, prerequisites,
};

use super::frontier::Frontier;
use super::{Round, learn};
use crate::memory;
use crate::sides::Sides;

/// Most jobs are done by then.
const WHOLE_ROUNDS_FIRST: usize = 3;

#[derive(Default)]
pub(crate) struct ShortRounds {
    whole_rounds: usize,
    /// Set while the latest round is a short one.
    frontier: Option<Frontier>,
    spare_memory: usize,
}

impl ShortRounds {
    pub fn are_under_way(&self) -> bool {
        self.frontier.is_some()
    }

    /// The next round is a whole one.
    pub fn end(&mut self) {
        self.frontier = None;
    }

    /// A short round to follow `last`, which has been carried out.
    pub async fn after<'a>(&mut self, last: Round<'a>) -> Option<Round<'a>> {
        let sides = Rc::clone(&last.sides);
        let mut frontier = match self.frontier.take() {
            Some(frontier) if has_written_all(&last) => frontier,
            Some(_) => return None,
            None => self.begin(last)?,
        };
        let round = self.next(&sides, &mut frontier).await?;
        self.frontier = Some(frontier);
        Some(round)
    }

    fn begin(&mut self, whole: Round<'_>) -> Option<Frontier> {
        self.whole_rounds += 1;
        if self.whole_rounds < WHOLE_ROUNDS_FIRST || !leaves_only_writes(&whole) {
            return None;
        }
        let Round { sides, graph, verdicts, timing, .. } = whole;
        self.spare_memory = memory::spare(&sides, &graph);
        sides.desired.set_graph(Graph::default());
        Some(Frontier::new(Rc::unwrap_or_clone(graph), verdicts, timing, &sides))
    }

    async fn next<'a>(&mut self, sides: &Rc<Sides<'a>>, frontier: &mut Frontier) -> Option<Round<'a>> {
        // With only the rest in the graph, a question is answered if Azure has an answer, and else waits.
        sides.desired.set_graph(graph_of(sides, frontier, &[]));
        let (verdicts, timing) = as_new_stack(sides, |input| (Verdicts::of(input), Timing::new(input)));
        loop {
            frontier.settle(sides)?;
            let wanted = frontier.wanted().map(|fact| (fact, None)).collect();
            if !learn(sides, &verdicts, &timing, wanted).await.ok()? {
                break;
            }
        }
        let part = frontier.advance(sides)?;
        let graph = graph_of(sides, frontier, &part);
        if !stands_alone(sides, frontier, &part, &graph) {
            return None;
        }
        for node in &graph.nodes {
            if let NodeKind::Resource(desired) = &node.kind {
                self.spare_memory = self.spare_memory.checked_sub(memory::to_write(desired))?;
            }
        }

        sides.observer.read_new(&graph.nodes).await.ok()?;
        sides.context.secrets_mut().learn_all(&sides.context.options.rules, &graph, &Observed::default());
        sides.journal.note_graph(&graph);
        sides.desired.set_graph(graph);
        let (verdicts, timing) = as_new_stack(sides, |input| (Verdicts::of(input), Timing::new(input)));
        let plan = plan_of_creates(sides, &verdicts).await?;
        Some(Round {
            sides: Rc::clone(sides),
            graph: sides.desired.graph(),
            verdicts,
            timing,
            plan: Rc::new(plan),
            edges: frontier.edges.take_part(&part).into(),
            moved_out: Vec::new(),
            stack_body: None,
        })
    }
}

fn has_written_all(round: &Round<'_>) -> bool {
    let done = round.sides.desired.done();
    round.graph.nodes.iter().all(|node| node.declared_id().is_none() || done.contains(&node.key))
}

/// Whether no write that is still to come can have to do with a delete.
fn leaves_only_writes(whole: &Round<'_>) -> bool {
    let (sides, options) = (&whole.sides, &whole.sides.context.options);
    let may_be_in_the_way = |id: &ResourceId| {
        id.is_type(LOCKS)
            || options.deletes_first(&id.resource_type())
            || options.collision_rules().any(|rule| rule.applies_to(id))
    };
    let may_replace = |step: &Step, operation: &Operation| {
        let Operation::Put(write) = operation else { return false };
        let verdict = whole.timing.position(&write.node).and_then(|node| whole.verdicts.get(node));
        let is_plain = matches!(verdict, Some(Verdict::Create(_) | Verdict::Update { .. }));
        (step.kind == StepKind::Swap || !is_plain) && !sides.desired.done().contains(&write.node)
    };
    let state = sides.journal.state();
    let mut leaving = state.resources.keys().filter(|id| whole.verdicts.writes_of(id).is_empty());
    sides.stack.is_none()
        && options.targets.is_empty()
        && whole.verdicts.has_deferred()
        && sides.observer.observed().refusals.is_empty()
        && !whole.plan.steps.iter().any(|step| step.operations.iter().any(|it| may_replace(step, it)))
        && !leaving.any(may_be_in_the_way)
        && sides.desired.as_typed().is_none()
}

/// Stands for all that a short round leaves out.
fn rest() -> Node {
    let deferred = Deferred {
        resource_type: DEPLOYMENTS.to_owned(),
        id: None,
        what: "the rest of the template",
        is_conditional: false,
        reach: Reach::default(),
        glimpse: None,
    };
    Node {
        key: NodeKey("(the rest)".into()),
        kind: NodeKind::Deferred(deferred),
        depends_on: Vec::new(),
        wants: Vec::new(),
        module: Vec::new().into(),
        location: None,
    }
}

/// The nodes of `part` with the edges among them, and then the rest.
fn graph_of(sides: &Sides<'_>, frontier: &Frontier, part: &[usize]) -> Graph {
    let positions: HashMap<usize, usize> = part.iter().enumerate().map(|(new, &old)| (old, new)).collect();
    let Graph { not_empty, location, .. } = &frontier.graph;
    let mut graph = Graph { not_empty: not_empty.clone(), location: location.clone(), ..Graph::default() };
    for &index in part {
        let mut node = frontier.graph.nodes[index].clone();
        node.depends_on = node.depends_on.iter().filter_map(|old| positions.get(old).copied()).collect();
        if !frontier.has_work(sides, index) {
            (node.kind, node.wants) = (NodeKind::Barrier, Vec::new());
        }
        graph.nodes.push(node);
    }
    graph.nodes.push(rest());
    graph
}

/// Whether the planner needs nothing outside `graph` to judge its writes, or to put them in order.
fn stands_alone(sides: &Sides<'_>, frontier: &Frontier, part: &[usize], graph: &Graph) -> bool {
    let mut written = HashSet::new();
    for (&index, node) in part.iter().zip(&graph.nodes) {
        let NodeKind::Resource(desired) = &node.kind else { continue };
        let (id, body) = (&desired.id, &desired.body.json);
        let is_declared_again = frontier.verdicts.writes_of(id).iter().any(|&other| other != index);
        // A child's write may show in its parent's body.
        let has_earlier_parent = id.is_child() && id.parent().is_some_and(|it| sides.journal.owns(&it));
        let is_unwritten = |id: &ResourceId| {
            frontier.unwritten.contains(id) || id.ancestors().any(|it| frontier.unwritten.contains(&it))
        };
        if !written.insert(id)
            || sides.journal.owns(id)
            || is_declared_again
            || has_earlier_parent
            || has_withheld(body)
            || !desired.body.formulas.is_empty()
            || prerequisites(node, Some(body)).iter().any(|(id, _)| is_unwritten(id))
        {
            return false;
        }
    }
    !written.is_empty()
}

/// The planner's view with nothing recorded, to which all that the job has written is somebody else's.
fn as_new_stack<T>(sides: &Sides<'_>, use_it: impl FnOnce(Input<'_>) -> T) -> T {
    sides.view(|input| {
        let mut state = input.state.blank();
        state.serial = input.state.serial;
        use_it(Input { state: &state, existing: &Existing::new(), ..input })
    })
}

/// The audited plan, if it creates each resource at once and with nothing in the way.
async fn plan_of_creates(sides: &Sides<'_>, verdicts: &Verdicts) -> Option<Plan> {
    sides.observer.forget_lists();
    let planned = loop {
        match as_new_stack(sides, |input| tendon_plan::plan(input, verdicts)) {
            Ok(planned) => break planned,
            Err(wanted) => sides.observer.read_lists(wanted).await.ok()?,
        }
    };
    let mut plan = planned.plan;
    let is_new = |node| verdicts.get(node).is_none_or(|it| matches!(it, Verdict::Create(_)));
    let is_plain = (0..sides.desired.graph().nodes.len()).all(is_new)
        && plan
            .changes
            .iter()
            .all(|it| it.id.is_none() || (it.action == Action::Create && it.replaces.is_empty()))
        && plan.steps.iter().all(|it| it.operations.is_empty() || (it.kind == StepKind::Put && !it.later))
        && plan.refusals.is_empty()
        && planned.stand_ins.is_empty();
    if !is_plain || !as_new_stack(sides, |input| tendon_plan::audit(input, &plan)).is_empty() {
        return None;
    }
    // Only a whole plan can tell that a pattern matches nothing.
    plan.warnings.retain(|warning| !matches!(warning.reason, Reason::IdlePattern(_)));
    Some(plan)
}
