//! Gets a step ready: all that can be read, evaluated or refused happens before its first write.

use std::collections::HashMap;
use std::sync::Arc;

use tendon_arm::{Json, Known, Marked, ResourceId};
use tendon_expand::{Answer, Desired, NodeKey, NodeKind};
use tendon_plan::reason::Aftermath;
use tendon_plan::{
    Body, Hidden, Observation, OnFailure, Operation, Path, Prior, Problem, Reason, Removal, Step, StepKind,
    Verdict, Write, honours,
};

use super::contents::refuse_foreign_contents;
use super::last_look::{check_dropped_children, look_again};
use super::{carrier, debts};
use crate::Error;
use crate::sides::Sides;
use crate::survey::{Round, learn};

/// One request, ready to be sent.
pub(super) enum Call {
    Put(Box<Outgoing>),
    Park { prior: Prior, sealed: Body, body: Known },
    Delete(Prior),
    Forget(Prior),
}

impl Call {
    /// What to tell the user once the undo of this call has brought its resource back.
    pub fn put_back(&self, sides: &Sides<'_>) -> Aftermath {
        let is_empty = matches!(self, Self::Delete(_)) && sides.context.rules(self.id()).holds_data();
        Aftermath::PutBack { id: self.id().clone(), is_empty }
    }

    pub fn prior(&self) -> &Prior {
        match self {
            Self::Put(outgoing) => &outgoing.prior,
            Self::Park { prior, .. } | Self::Delete(prior) | Self::Forget(prior) => prior,
        }
    }

    pub fn id(&self) -> &ResourceId {
        &self.prior().id
    }

    pub fn outgoing(&self) -> Option<&Outgoing> {
        match self {
            Self::Put(outgoing) => Some(outgoing),
            Self::Park { .. } | Self::Delete(_) | Self::Forget(_) => None,
        }
    }

    pub fn into_outgoing(self) -> Option<Outgoing> {
        if let Self::Put(outgoing) = self { Some(*outgoing) } else { None }
    }
}

pub(super) struct Outgoing {
    pub node: usize,
    pub desired: Desired,
    /// The declared body, sealed.
    pub sent: Body,
    pub body: Known,
    /// The paths of the undeclared live values in `body`.
    pub carried: Vec<String>,
    /// What Azure held before.
    pub before: Option<Arc<Json>>,
    pub prior: Prior,
}

/// Why a step does not start.
pub(super) enum Halt {
    /// Something that it needs is not known in this round.
    Later,
    Failed(Box<Problem>),
}

impl From<Problem> for Halt {
    fn from(problem: Problem) -> Self {
        Self::Failed(Box::new(problem))
    }
}

pub(super) fn halt(sides: &Sides<'_>, error: impl Into<Error>) -> Halt {
    error.into().problem(&sides.context.settings).into()
}

pub(super) async fn prepare(round: &Round<'_>, step: &Step) -> Result<Vec<Call>, Halt> {
    let sides = &round.sides;
    for operation in &step.operations {
        if let Operation::Put(write) = operation
            && must_be_new(sides, &write.id)
        {
            sides.observer.look_before_creating(&write.id, &write.api_version).await;
        }
    }
    let mut calls = Vec::new();
    for operation in &step.operations {
        match operation {
            Operation::Check { node, .. } => check_existence(round, node).await?,
            Operation::Put(write) => {
                let outgoing = outgoing(round, write, &calls).await?;
                calls.push(Call::Put(Box::new(outgoing)));
            }
            Operation::Delete { id } | Operation::Park { id, .. } | Operation::Forget { id } => {
                if step.kind == StepKind::Swap {
                    read_holder(sides, id, &step.operations).await?;
                }
                calls.push(vacating(sides, operation).await?);
            }
        }
    }
    if step.kind == StepKind::Swap {
        debts::take_over(sides, &mut calls);
        carrier::check_swap(sides, &calls).await.map_err(Halt::Failed)?;
    }
    Ok(calls)
}

/// Whether taking an old resource for a new one could lose something: by a rollback; by a destroy, which
/// needs no consent for the data that the stack made; or by the write itself, as a network's does with
/// the subnets that it does not list.
fn must_be_new(sides: &Sides<'_>, id: &ResourceId) -> bool {
    let rules = sides.context.rules(id);
    sides.context.options.on_failure == OnFailure::Rollback || rules.holds_data() || !rules.inline.is_empty()
}

/// Reads a holder afresh, since that is the body which it gets back if its swap fails.
pub(super) async fn read_holder(sides: &Sides<'_>, id: &ResourceId, swap: &[Operation]) -> Result<(), Halt> {
    // A foreign holder has no API version on record, and is of the type that replaces it.
    let of_successor = swap.iter().find_map(|operation| match operation {
        Operation::Put(write) if write.id.is_type(&id.resource_type()) => Some(write.api_version.as_str()),
        _ => None,
    });
    read_again(sides, id, sides.observer.version_of(id).as_deref().or(of_successor)).await
}

async fn read_again(sides: &Sides<'_>, id: &ResourceId, api_version: Option<&str>) -> Result<(), Halt> {
    sides.observer.refresh(id, api_version).await.map_err(|error| halt(sides, error))?;
    if let Some(Observation::Unreadable(why)) = sides.observer.observed().resources.get(id) {
        return Err(Problem::about(id, Reason::HolderUnreadable { answer: why.clone() }).into());
    }
    Ok(())
}

/// The resource as it stands now.
pub(super) fn prior(sides: &Sides<'_>, id: &ResourceId) -> Prior {
    Prior {
        id: id.clone(),
        api_version: sides.observer.version_of(id),
        body: sides.view(|input| input.restorable(id)),
        record: sides.journal.record_of(id),
        goal: None,
    }
}

/// The call for an operation that takes a resource away, or moves it aside.
pub(super) async fn vacating(sides: &Sides<'_>, operation: &Operation) -> Result<Call, Halt> {
    let id = operation.id();
    sides.observer.forget_vanishing(id);
    match operation {
        Operation::Park { path, value, .. } => parked(sides, id, path, value),
        Operation::Forget { .. } => Ok(Call::Forget(prior(sides, id))),
        Operation::Delete { .. } => {
            // Someone may have added something after the plan was made.
            if sides.context.rules(id).removal == Removal::Delete {
                refuse_foreign_contents(sides, id).await.map_err(Halt::Failed)?;
            }
            Ok(Call::Delete(prior(sides, id)))
        }
        Operation::Put(_) | Operation::Check { .. } => unreachable!("neither takes anything away"),
    }
}

fn parked(sides: &Sides<'_>, id: &ResourceId, path: &str, value: &Json) -> Result<Call, Halt> {
    let prior = prior(sides, id);
    let path = Path::try_from(path.to_owned()).expect("the planner wrote it from a path");
    let mut sealed = prior.body.clone().unwrap_or(Hidden::Unknown.into());
    path.set(&mut sealed, value.into());
    let Some(body) = sides.context.secrets().unseal(&sealed) else {
        return Err(Problem::about(id, Reason::CannotPark).into());
    };
    Ok(Call::Park { prior, sealed, body })
}

/// The node that makes `write`, and what it declares.
pub(super) fn declaration<'r>(round: &'r Round<'_>, write: &Write) -> (usize, &'r Desired) {
    let node = round.timing.position(&write.node).expect("the plan was made from this graph");
    let NodeKind::Resource(desired) = &round.graph.nodes[node].kind else {
        unreachable!("only resources are written")
    };
    (node, desired)
}

/// What these calls delete or park, the latter with its new body.
fn displaced_by(calls: &[Call]) -> HashMap<&ResourceId, Option<&Json>> {
    let mut displaced = HashMap::new();
    for call in calls {
        match call {
            Call::Delete(prior) => _ = displaced.insert(&prior.id, None),
            Call::Park { prior, body, .. } => _ = displaced.insert(&prior.id, Some(body.expose())),
            Call::Put(_) | Call::Forget(_) => {}
        }
    }
    displaced
}

/// `earlier` are the step's calls before this write.
async fn outgoing(round: &Round<'_>, write: &Write, earlier: &[Call]) -> Result<Outgoing, Halt> {
    let (sides, id) = (&round.sides, &write.id);
    sides.observer.forget_vanishing(id);
    let (node, planned) = declaration(round, write);
    let marked = evaluate(round, node, &planned.body).await.map_err(|error| halt(sides, error))?;
    if !honours(&planned.body, &marked) {
        return Err(Problem::about(id, Reason::ValuesChanged)
            .at(round.graph.nodes[node].location.as_ref())
            .into());
    }
    let known = marked.known().ok_or(Halt::Later)?;
    let sent = sides.context.secrets().seal(&marked);
    sides.context.secrets_mut().learn_marked(&marked);
    let desired = Desired {
        id: id.clone(),
        api_version: write.api_version.clone(),
        body: marked,
        options: planned.options.clone(),
    };
    let displaced = displaced_by(earlier);
    // A resource that is replaced starts afresh: the values and children that it has now go with it.
    let is_deleted = |id: &ResourceId| displaced.get(id) == Some(&None);
    let is_update = !is_deleted(id) && !id.ancestors().any(|it| is_deleted(&it));
    if is_update && !round.verdicts.is_matching(node) {
        look_again(round, &desired, &sent).await?;
        check_dropped_children(round, id, &planned.body, &sent)?;
    }
    if let Some(live) = sides.observer.observed().body(id) {
        sides.context.secrets_mut().learn_overwritten(&sides.context.options.rules, id, &sent, live);
    }
    sides.journal.reveal(id, &desired.body.json);
    let mut prior = prior(sides, id);
    prior.api_version.get_or_insert_with(|| write.api_version.clone());
    let (mut body, mut carried) = (known, Vec::new());
    let before = sides.observer.observed().body(id).cloned();
    if is_update && before.is_some() {
        let carriage = sides.view(|input| input.carriage(&desired, &sent));
        let whole = sides
            .view(|input| input.outgoing(&round.verdicts, &desired, body.expose(), &carriage, &displaced));
        body = body.edited(whole).ok_or_else(|| Problem::about(id, Reason::ValuesChanged))?;
        carried = carriage.paths();
        sides.context.secrets_mut().learn_body(id, body.expose());
    }
    Ok(Outgoing { node, desired, sent, body, carried, before, prior })
}

/// The body with what can be known by now filled in.
async fn evaluate(round: &Round<'_>, node: usize, planned: &Marked) -> Result<Marked, Error> {
    if planned.is_known() {
        return Ok(planned.clone());
    }
    let mut asked = None;
    loop {
        let (body, wants) = round.sides.desired.body(&round.graph.nodes[node].key)?;
        if body.is_known() || asked.as_ref() == Some(&wants) {
            return Ok(body);
        }
        let wanted = wants.iter().map(|fact| (fact, Some(node))).collect();
        learn(&round.sides, &round.verdicts, &round.timing, wanted).await?;
        asked = Some(wants);
    }
}

/// Whether the resource is adopted as it is, which may show only once its unknowns are filled in.
pub(super) fn is_matching(round: &Round<'_>, outgoing: &Outgoing) -> bool {
    let (verdicts, Outgoing { node, desired, sent, .. }) = (&round.verdicts, outgoing);
    verdicts.is_matching(*node)
        || (matches!(verdicts.get(*node), Some(Verdict::Adopt))
            && !round.graph.nodes[*node].wants.is_empty()
            && round.sides.view(|input| verdicts.matches(input, desired, sent)))
}

/// Whether, with its unknowns filled in, the write would change nothing.
pub(super) fn is_needless(round: &Round<'_>, outgoing: &Outgoing) -> bool {
    let Outgoing { node, desired, sent, .. } = outgoing;
    let (sides, verdicts, id) = (&round.sides, &round.verdicts, &desired.id);
    let was_unsure = !round.graph.nodes[*node].wants.is_empty() || verdicts.writes_of(id).len() > 1;
    was_unsure
        && matches!(verdicts.get(*node), Some(Verdict::Update { .. }))
        && !sides.context.rules(id).part_of_parent
        && !sides.observer.is_absent(id)
        && !sides.view(|input| verdicts.judge_existing(input, *node, desired, sent).writes())
}

async fn check_existence(round: &Round<'_>, key: &NodeKey) -> Result<(), Halt> {
    let sides = &round.sides;
    let index = round.timing.position(key).expect("the plan was made from this graph");
    let wants = &round.graph.nodes[index].wants;
    let wanted = wants.iter().map(|fact| (fact, Some(index))).collect();
    learn(sides, &round.verdicts, &round.timing, wanted).await.map_err(|error| halt(sides, error))?;
    // If it is missing, the next expansion says so, with all that it knows of the declaration.
    if !wants.iter().all(|fact| matches!(sides.desired.facts().get(fact), Some(Answer::Whole(_)))) {
        return Err(Halt::Later);
    }
    sides.desired.mark_done(key);
    Ok(())
}
