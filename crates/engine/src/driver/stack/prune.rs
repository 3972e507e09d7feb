//! Gives the planner what the stack has let go of, for the rounds after the deployment, and ends the job.

use std::collections::{BTreeMap, BTreeSet};

use tendon_arm::ResourceId;
use tendon_plan::reason::Stay;
use tendon_plan::{
    ActionOnUnmanage, Body, Change, Deployment, Meaning, Motive, Plan, Problem, Reason, Recorded, State,
    Submission, references,
};

use super::live::{LiveStack, VERSION};
use super::memo::Memo;
use super::rounds::deployment_of;
use super::{StackJob, body, recorded};
use crate::sides::Sides;
use crate::{Desire, Error, executor};

/// What a deployment was planned to leave to the prune.
pub(super) struct Leaving {
    deployment: Deployment,
    /// What the plan showed as deletes. The rest turns on something deferred.
    shown: BTreeSet<ResourceId>,
}

impl Leaving {
    pub fn of(plan: &Plan) -> Self {
        let shown = plan.changes.iter().flat_map(Change::removes).cloned().collect();
        Self { deployment: deployment_of(plan).cloned().unwrap_or_default(), shown }
    }
}

/// The marked resources that the stack no longer has, on its list or in the list of a parent that was `deployed`.
fn let_go(
    managed: &BTreeSet<ResourceId>,
    deployed: &BTreeMap<ResourceId, Recorded>,
    before: &Sides<'_>,
    deployment: &Deployment,
) -> BTreeSet<ResourceId> {
    let mut ids = deployment.to_prune.clone();
    for child in &deployment.unless_listed {
        let Some(parent) = child.parent().filter(|parent| managed.contains(parent)) else { continue };
        let parents_body = deployed.get(&parent).and_then(|record| record.sent.as_ref());
        if parents_body.is_some_and(|body| before.view(|input| input.lists_inline(body, child))) {
            ids.remove(child);
        } else {
            ids.insert(child.clone());
        }
    }
    &ids - &managed.iter().flat_map(|id| id.ancestors().chain([id.clone()])).collect()
}

/// What the stack's resources have turned out to be, if the plan could not see all that they list or name.
async fn as_deployed(
    job: &StackJob<'_>,
    live: Option<&LiveStack>,
    memo: &Memo,
    deployment: &Deployment,
) -> Result<BTreeMap<ResourceId, Recorded>, Error> {
    if !deployment.has_deferred || (deployment.to_prune.is_empty() && deployment.unless_listed.is_empty()) {
        return Ok(BTreeMap::new());
    }
    let earlier = State { copy_of: Some(Submission::Unknown), ..job.journal.state().clone() };
    Ok(recorded::read(job, live, memo, &earlier).await?.state.resources)
}

/// The sides of a destroy of what is leaving, and the rest of the recorded side. `before` are the deployment's.
pub(super) async fn open<'a>(
    job: &StackJob<'a>,
    live: Option<&LiveStack>,
    memo: &Memo,
    before: &Sides<'a>,
    leaving: &Leaving,
) -> Result<(Sides<'a>, State), Error> {
    let mut staying = job.journal.state().clone();
    let managed: BTreeSet<ResourceId> = live.into_iter().flat_map(LiveStack::managed).collect();
    let mut deployed = as_deployed(job, live, memo, &leaving.deployment).await?;
    let mut ids = let_go(&managed, &deployed, before, &leaving.deployment);

    let (mut options, mut settings) = (job.options.clone(), job.settings.clone());
    // What was to be detached is not among them, unless it was not known in time.
    if options.action_on_unmanage == ActionOnUnmanage::DetachAll {
        options.action_on_unmanage = ActionOnUnmanage::DeleteResources;
        ids.retain(|id| leaving.shown.contains(id));
    }
    // It deletes all that it is given, and that has been counted against the whole stack.
    options.max_deletes = Some(usize::MAX);
    // The deny of a resource outlasts its detach by a moment.
    settings.passing_codes.extend(job.options.rules.codes_for(Meaning::Denied).map(str::to_owned));

    // The planner spares what these name.
    let names_leaver = |body: &Body| {
        references(body).into_iter().flat_map(|it| it.ancestors().chain([it])).any(|it| ids.contains(&it))
    };
    deployed.retain(|id, record| managed.contains(id) && record.sent.as_ref().is_some_and(names_leaver));
    settings.outsiders.left_to_other_jobs.extend(deployed.keys().cloned());

    let (gates, serial) = (staying.gates.clone(), staying.serial);
    let mut pruned = State { resources: deployed, gates, serial, ..staying.blank() };
    for id in &ids {
        let record = staying.resources.remove(id).unwrap_or_default();
        pruned.resources.insert(id.clone(), record);
    }
    let vouched_for = pruned.resources.keys().cloned().collect();
    job.journal.work_on(pruned);
    let neighbours = job.neighbours().await?;
    let sides = Sides::open(job.context(options, settings), Desire::Nothing, job.journal, neighbours).await?;
    Ok((Sides { vouched_for, ..sides }, staying))
}

/// What was to be deleted stays if the deployment has turned out to name it.
pub(super) fn warn_of_spared(plan: &mut Plan) {
    for change in &plan.changes {
        if let (Some(id), Motive::Detached(Stay::UsedBy(user))) = (&change.id, &change.reason) {
            plan.warnings
                .push(Problem::about(id, Reason::StillInUse { user: user.clone(), is_by_stack: true }));
        }
    }
}

/// Deletes the stack, or takes the marks off it. Gives what is left of it.
pub(super) async fn conclude(
    job: &StackJob<'_>,
    live: Option<LiveStack>,
    memo: &Memo,
) -> Result<Option<LiveStack>, Error> {
    let (arm, id) = (&*job.engine.arm, &job.id);
    if job.is_destroy {
        executor::delete_stack(arm, id, VERSION).await?;
        return Ok(None);
    }
    let marks = live.as_ref().map(LiveStack::marks).unwrap_or_default();
    if marks.is_empty() {
        return Ok(live);
    }
    let unmarked = || body::body(job, live.as_ref(), memo, &BTreeSet::new());
    Ok(executor::untag_stack(arm, id, VERSION, &marks, unmarked).await?.map(LiveStack::from))
}
