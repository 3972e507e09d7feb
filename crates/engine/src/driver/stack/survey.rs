//! Plans a round that may write the stack.

use std::collections::BTreeSet;
use std::rc::Rc;

use tendon_arm::ResourceId;
use tendon_plan::{
    Action, ActionOnUnmanage, DeploymentStack, Meaning, Problem, Reason, Recorded, StackStatus, State,
};

use super::live::{LiveStack, VERSION};
use super::memo::Memo;
use super::rounds::deployment_of;
use super::{StackJob, body, deny, marks, others, recorded};
use crate::sides::Sides;
use crate::survey::{Round, survey};
use crate::{Desire, Error};

/// Reads the recorded side out of the stack, with warnings for the plan. `earlier` is what tendon itself last knew.
pub(super) async fn open<'a>(
    job: &StackJob<'a>,
    live: Option<&LiveStack>,
    memo: &Memo,
    earlier: &State,
) -> Result<(Sides<'a>, Vec<Problem>), Error> {
    let record = recorded::read(job, live, memo, earlier).await?;
    let claimed = others::claimed_by_other_stacks(job, &record.state).await?;
    job.journal.work_on(record.state);
    job.journal.take_over(&job.settings.outsiders.peers);
    let mut neighbours = job.neighbours().await?;
    neighbours.owners.extend(claimed);

    let pending = marks::pending(job, live);
    let mut settings = job.settings.clone();
    if !pending.is_empty() {
        settings.passing_codes.extend(job.options.rules.codes_for(Meaning::Denied).map(str::to_owned));
    }
    let desire = Desire::Template(Box::new(job.request.clone()));
    let context = job.context(job.options.clone(), settings);
    let mut sides = Sides::open(context, desire, job.journal, neighbours).await?;
    sides.vouched_for = live.into_iter().flat_map(LiveStack::managed).chain(pending.clone()).collect();
    sides.stack = Some(DeploymentStack {
        id: job.id.clone(),
        api_version: VERSION.into(),
        status: live.map_or(StackStatus::Missing, LiveStack::status),
        settings: body::own_settings(job, live),
        changed_settings: body::changed_settings(job, live, memo),
        outputs: live.map(|live| live.property("outputs").clone()).unwrap_or_default(),
        pending,
        unproven: record.unproven,
        is_unread: memo.is_unread,
        is_destroyed: job.is_destroy,
    });
    if let Some(live) = live {
        amend_records(&sides, live).await?;
    }
    Ok((sides, record.warnings))
}

/// The template tells all only of a stack whose last run has ended well.
async fn amend_records(sides: &Sides<'_>, live: &LiveStack) -> Result<(), Error> {
    if live.has_succeeded() && live.marks().is_empty() {
        return Ok(());
    }
    sides.observer.read_recorded().await?;
    if !live.has_succeeded() {
        for (id, record) in sides.view(|input| input.records_after_failure()) {
            sides.journal.set(&id, Some(record));
        }
    }
    for child in live.marked(sides.view(|input| input.unlisted_children())) {
        sides.journal.set(&child, Some(Recorded::default()));
    }
    Ok(())
}

/// A subnet that stood in a list has only its mark to show whose it is, and was missing when the marks were read.
pub(super) fn claim_put_back(sides: &Sides<'_>, live: &LiveStack, put_back: &[ResourceId]) {
    for id in live.marked(put_back.iter().cloned()) {
        if !sides.view(|input| input.is_on_record(&id)) {
            sides.journal.set(&id, Some(Recorded::default()));
        }
    }
}

pub(super) async fn plan<'a>(
    job: &StackJob<'a>,
    live: Option<&LiveStack>,
    memo: &Memo,
    sides: &Rc<Sides<'a>>,
    warnings: &[Problem],
) -> Result<Round<'a>, Error> {
    let mut round = survey(sides).await?;
    others::refuse_adoptions(job.engine, &mut round).await?;
    if let Some(deployment) = deployment_of(&round.plan) {
        let memo = memo.after(job, &round);
        round.stack_body = Some(body::body(job, live, &memo, &deployment.marks));
    }

    let plan = Rc::make_mut(&mut round.plan);
    plan.warnings.extend_from_slice(warnings);
    if job.settings.stack.keeps_action
        && memo.action_on_unmanage == Some(ActionOnUnmanage::DetachAll)
        && plan.changes.iter().any(|change| change.action == Action::Detach)
    {
        plan.warnings.push(Reason::StackDetaches.into());
    }
    deny::check(job, live, &round.verdicts, plan).await;
    Ok(round)
}

/// For the memo: the adopted data that the stack will manage, or has yet to delete.
pub(super) fn adopted_data(round: &Round<'_>) -> BTreeSet<ResourceId> {
    let state = round.sides.journal.state();
    let earlier = state.resources.iter().filter(|(_, record)| record.adopted).map(|(id, _)| id);
    let new = round.plan.changes.iter().filter(|it| it.action == Action::Adopt).flat_map(|it| &it.id);
    earlier.chain(new).filter(|id| round.sides.context.rules(id).holds_data()).cloned().collect()
}
