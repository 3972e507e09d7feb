//! Expands, observes and plans, until there is nothing more to learn without writing.

mod chains;
mod denials;
mod facts;
mod frontier;
pub(crate) mod names;
mod short;
mod spelling;
mod unproven;
mod volatile;

use std::cell::OnceCell;
use std::rc::Rc;

pub(crate) use facts::learn;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
pub(crate) use short::ShortRounds;
use tendon_arm::{Known, ResourceId};
use tendon_diagnostics::Diagnostic;
use tendon_expand::{Answer, Desired, Fact, Graph, Node, NodeKind};
use tendon_plan::{
    Dropped, Edges, Listing, Output, Plan, Planned, Problem, Reason, Recorded, State, Swap, Timing, Verdicts,
    fill_withheld, lock_listings, refuse_withheld,
};

use crate::context::Bodies;
use crate::sides::Sides;
use crate::{Error, memory};

/// One plan, with what it was made from.
pub(crate) struct Round<'a> {
    pub sides: Rc<Sides<'a>>,
    pub graph: Rc<Graph>,
    pub verdicts: Verdicts,
    pub timing: Timing,
    pub plan: Rc<Plan>,
    /// What the records name as dependencies. A plan that is only shown needs none.
    pub edges: OnceCell<Edges>,
    /// The stack's children that leave their parent's list to stand alone.
    pub moved_out: Vec<ResourceId>,
    /// What is sent for the deployment stack, if the plan writes one.
    pub stack_body: Option<Known>,
}

pub(crate) async fn survey<'a>(sides: &Rc<Sides<'a>>) -> Result<Round<'a>, Error> {
    sides.observer.forget_lists();
    sides.observer.forget_early_reads();
    let mut links: usize = 0;
    loop {
        expand_and_observe(sides).await?;
        let graph = sides.desired.graph();
        let (verdicts, timing) = sides.view(|input| (Verdicts::of(input), Timing::new(input)));
        if learn(sides, &verdicts, &timing, facts::wanted(&graph)).await? {
            links += 1;
            // Most templates are done before this, and a chain that it cannot follow is tried ever more seldom.
            if links >= 4 && links.is_power_of_two() && sides.context.options.targets.is_empty() {
                chains::follow(sides).await;
            }
            continue;
        }
        if let Some(Planned { plan, moved_out, .. }) = plan(sides, &verdicts).await? {
            let mut plan = complete(sides, &verdicts, plan);
            names::put_in(sides, &mut plan.impact).await;
            let plan = Rc::new(plan);
            return Ok(Round {
                sides: Rc::clone(sides),
                graph,
                verdicts,
                timing,
                plan,
                edges: OnceCell::new(),
                moved_out,
                stack_body: None,
            });
        }
    }
}

/// Expands the template, unless the result would not fit in memory.
pub(crate) fn expand(sides: &Sides<'_>) -> Result<Graph, Diagnostic> {
    let mut graph = sides.desired.expand()?;
    sides.journal.note_graph(&graph);
    tendon_plan::narrow(&mut graph, &sides.context.options.targets);
    memory::check_graph(sides, &graph)?;
    Ok(graph)
}

async fn expand_and_observe(sides: &Sides<'_>) -> Result<(), Error> {
    let mut graph = expand(sides)?;
    let locks = sides.observer.read_lists(foreseen_lists(sides, &graph));
    let ahead = crate::preflight::ask_ahead(sides, &graph).map(Ok);
    let (newly_read, (), ()) = futures::try_join!(sides.observer.read_all(&graph.nodes), locks, ahead)?;
    // A deployment stack sends the template as it is, and its own list says what it made.
    let is_direct = sides.stack.is_none();
    if is_direct {
        fill_withheld(&sides.context.options.rules, &mut graph, &sides.observer.observed());
        sides.observer.note_own_modules(&graph);
        sides.observer.check_submitted_readers(&graph).await?;
    }
    sides.desired.set_graph(graph);
    if is_direct {
        unproven::disown(sides, &newly_read);
    }
    sides.learn_secrets();
    Ok(())
}

/// The planner will ask for the locks over what is new, so those are read together with the resources.
fn foreseen_lists(sides: &Sides<'_>, graph: &Graph) -> Vec<Listing> {
    let observed = sides.observer.observed();
    let mut new = Vec::new();
    for node in &graph.nodes {
        if let NodeKind::Resource(desired) = &node.kind
            && !desired.options.only_if_not_exists
            && !sides.journal.owns(&desired.id)
        {
            new.push(&desired.id);
        }
    }
    let listings = lock_listings(new.into_iter(), |group| observed.body(group).is_some());
    listings.map(|(_, listing)| listing).filter(|it| !observed.listings.contains_key(it)).collect()
}

/// `None` if the planner chose to skip a resource, which changes what can be known.
async fn plan(sides: &Sides<'_>, verdicts: &Verdicts) -> Result<Option<Planned>, Error> {
    // The caller's own access is deleted last.
    sides.observer.find_caller().await;
    let planned = loop {
        match sides.view(|input| tendon_plan::plan(input, verdicts)) {
            Ok(planned) => break planned,
            Err(wanted) => sides.observer.read_lists(wanted).await?,
        }
    };
    if !planned.stand_ins.is_empty() {
        sides.observer.note_kept_holders(planned.stand_ins);
        return Ok(None);
    }
    for Dropped { first, then, why } in &planned.dropped {
        let name = |id: &Option<_>| id.as_ref().map_or("others".to_owned(), tendon_plan::short_name);
        tracing::debug!(
            "the order `{}` before `{}` ({why:?}) yields to a stronger one",
            name(first),
            name(then)
        );
    }
    Ok(Some(planned))
}

/// Audits the plan, and adds what only the engine knows.
fn complete(sides: &Sides<'_>, verdicts: &Verdicts, mut plan: Plan) -> Plan {
    sides.view(|input| {
        plan.refusals.extend(tendon_plan::audit(input, &plan));
        plan.refusals.extend(spelling::renames(input, sides.desired.as_typed()));
        for stack in &sides.unread_stacks {
            stack.check(input, &mut plan);
        }
        plan.refusals.extend(refuse_withheld(input, verdicts));
    });
    if let Some(group) = &sides.desired.new_group
        && sides.observer.is_absent(&group.id)
    {
        plan.new_group = Some(group.clone());
    }
    for (name, group) in sides.desired.new_groups() {
        if let Some(part) = plan.parts.iter_mut().find(|part| part.name == name)
            && sides.observer.is_absent(&group.id)
        {
            part.new_group = Some(group);
        }
    }
    plan.is_new = sides.journal.is_new() && !sides.journal.is_given();
    plan.warnings.splice(..0, sides.context.settings.warnings.iter().cloned());
    denials::tell(sides, &mut plan);
    volatile::name_causes(sides, &mut plan);
    plan.warnings.extend(sides.observer.warnings());
    plan.own_up_to(&sides.journal.state().swaps);
    // In a run, a lifted lock may wait for a later round.
    let is_left = |swap: &&Swap| sides.context.bodies == Bodies::Compared || !swap.lifts_locks();
    for name in sides.journal.state().swaps.iter().filter(is_left).filter_map(Swap::name) {
        plan.warnings.push(Problem::about(name, Reason::OpenSwap));
    }
    plan
}

/// The recorded side as it would be if the desired side had been applied.
pub(crate) async fn as_recorded(sides: &Sides<'_>) -> Result<State, Error> {
    answer_as_things_are(sides, |_, _| true).await?;
    if sides.context.settings.deployed_secrets.is_none() {
        take_carried_versions(sides).await?;
    }
    sides.learn_secrets();
    Ok(sides.view(|input| {
        let edges = Edges::of(input.graph);
        let mut state = input.state.clone();
        for (index, node) in input.graph.nodes.iter().enumerate() {
            let NodeKind::Resource(desired) = &node.kind else { continue };
            let first = || Recorded { depends_on: edges.of_node(index).to_vec(), ..Recorded::default() };
            let record = state.resources.entry(desired.id.clone()).or_insert_with(first);
            if let (Some(version), Some(sent)) = (&record.api_version, &record.sent) {
                record.earlier.push(input.write_digest(version, sent));
            }
            record.api_version = Some(desired.api_version.clone());
            record.sent = Some(input.secrets.seal(&desired.body));
            input.secrets.record_formulas(record);
        }
        state.gates.extend(edges.gates);
        state.outputs = Output::of(input.graph, input.secrets);
        state
    }))
}

/// Expands the template with what Azure has now, whatever is yet to be written. It asks the questions that
/// `is_wanted` accepts, which is given the node that asks, or none for an output.
pub(crate) async fn answer_as_things_are(
    sides: &Sides<'_>,
    is_wanted: impl Fn(&Fact, Option<&Node>) -> bool,
) -> Result<(), Error> {
    loop {
        sides.desired.set_graph(expand(sides)?);
        let (graph, known) = (sides.desired.graph(), sides.desired.facts().len());
        let mut wanted = facts::wanted(&graph);
        wanted.retain(|(fact, asker)| is_wanted(fact, asker.map(|node| &graph.nodes[node])));
        let asked =
            wanted.into_iter().map(|(fact, _)| async move { (fact, sides.observer.ask(&fact.read).await) });
        let answers: Vec<_> =
            stream::iter(asked).buffered(sides.context.settings.parallelism).collect().await;
        for (fact, answer) in answers {
            // What is gone stays unknown, since a fault in yesterday's template is no reason to stop today.
            if let whole @ Answer::Whole(_) = answer? {
                sides.desired.tell(fact, whole);
            }
        }
        if sides.desired.facts().len() == known {
            return Ok(());
        }
    }
}

async fn take_carried_versions(sides: &Sides<'_>) -> Result<(), Error> {
    let mut graph = sides.desired.take_graph();
    let bodies = graph.nodes.iter_mut().filter_map(|node| match &mut node.kind {
        NodeKind::Resource(desired) if !desired.body.formulas.is_empty() => Some(desired),
        _ => None,
    });
    let carry = async |desired: &mut Desired| {
        desired.body = sides.observer.as_last_carried(&desired.id, &desired.body).await?;
        Ok::<_, Error>(())
    };
    let carried = stream::iter(bodies).map(carry);
    carried.buffer_unordered(sides.context.settings.parallelism).try_collect::<()>().await?;
    sides.desired.set_graph(graph);
    Ok(())
}
