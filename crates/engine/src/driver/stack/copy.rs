//! The store's copy of a stack. Azure has the record, so nothing here can fail a run.

use serde_json::json;
use tendon_arm::ResourceId;
use tendon_expand::Parameters;
use tendon_plan::{Action, Defaults, Plan, Record, Recorded, State, Submission, Verdicts};

use super::live::LiveStack;
use super::memo::Memo;
use super::{StackJob, recorded};
use crate::journal::Journal;
use crate::neighbours::Neighbours;
use crate::sides::Sides;
use crate::{Desire, Error, Settings};

/// Identifies the stack's last deployment.
fn submission(live: &LiveStack, stored: &State, settings: &Settings) -> Submission {
    Submission::Digest(settings.secrets(stored).digest(live.property("deploymentId")))
}

/// Whether `known` comes from a run that saw the stack's last deployment succeed.
pub(super) fn is_after(known: &State, live: &LiveStack, settings: &Settings) -> bool {
    known.copy_of == Some(submission(live, known, settings))
}

/// 0.1.0 wrote no memo, and named a deployment together with all its parameters. Whether these are those.
pub(super) fn is_by_parameters(job: &StackJob<'_>, live: &LiveStack, parameters: &Parameters) -> bool {
    let stored = job.journal.stored();
    let named = json!([live.property("deploymentId"), parameters.to_json()]);
    stored.copy_of == Some(Submission::Digest(job.settings.secrets(&stored).digest(&named)))
}

/// [`is_after`], in either way of naming a deployment.
pub(super) fn is_own_deployment(job: &StackJob<'_>, live: &LiveStack, known: &State) -> bool {
    is_after(known, live, &job.settings) || is_by_parameters(job, live, &job.request.parameters)
}

/// Notes at once that the stack's last deployment is this job's, since the prune may yet fail.
pub(super) async fn note_deployed(job: &StackJob<'_>, live: &LiveStack) {
    // What the direct driver recorded stays on record until the stack has taken over whole.
    let is_directs = job.journal.stored().copy_of.is_none() && !job.journal.stored().resources.is_empty();
    if is_directs || job.settings.stack.keeps_no_copy {
        return;
    }
    let submission = submission(live, &job.journal.stored(), &job.settings);
    job.journal.note_in_store(Record::Submitted { submission });
    // A store that fails is reported by the commit.
    let _ = job.journal.flush().await;
}

/// What a failed deployment did write has new defaults, which no later try must take for someone's settings.
pub(super) async fn take_defaults(sides: &Sides<'_>, failed: &Plan) {
    // What is leaving was not written, so its values are still someone's settings.
    let is_unwritten = |action| matches!(action, Action::None | Action::Delete | Action::Detach);
    for change in failed.changes.iter().filter(|change| !is_unwritten(change.action)) {
        let Some(id) = &change.id else { continue };
        let Some(record) = sides.journal.record_of(id) else { continue };
        // The deployment may not have come to it, so what it was to drop may stand as it did.
        let to_drop = change.diffs.iter().filter(|diff| diff.undeclared || diff.after.is_none());
        if record.defaults.is_none() && to_drop.clone().any(|diff| diff.undeclared) {
            continue;
        }
        let settings: Vec<String> = to_drop.map(|diff| diff.path.clone()).collect();
        let defaults = sides.view(|input| {
            let (version, sent) = record.api_version.as_ref().zip(record.sent.as_ref())?;
            Some(input.defaults(id, version, sent, input.observed.body(id)?, &settings))
        });
        let Some(defaults) = defaults else { continue };
        // So may what Azure gave to a list item that only the earlier template had.
        let defaults = Some(record.defaults.iter().fold(defaults, Defaults::with));
        let record = Recorded { defaults, ..record };
        store_defaults(sides.journal, id, record.clone());
        sides.journal.set(id, Some(record));
    }
    // A store that fails is reported by the commit.
    let _ = sides.journal.flush().await;
}

/// The same for a deployment that has succeeded, in a job that ends before [`keep`].
pub(super) async fn take_all_defaults(job: &StackJob<'_>, live: &LiveStack, memo: &Memo) {
    let stored = job.journal.stored().clone();
    if !is_after(&stored, live, &job.settings) {
        return;
    }
    let Ok(mut state) = with_answers(job, Some(live), memo, &stored, true).await else { return };
    for id in live.managed() {
        if let Some(record) = state.resources.remove(&id).filter(|record| record.sent.is_some()) {
            store_defaults(job.journal, &id, record);
        }
    }
}

/// A record that the copy has already changes in nothing else.
fn store_defaults(journal: &Journal<'_>, id: &ResourceId, record: Recorded) {
    if journal.stored().copy_of.is_none() {
        return;
    }
    let recorded = match journal.stored().resources.get(id) {
        Some(copied) => Recorded { defaults: record.defaults, ..copied.clone() },
        None => record,
    };
    journal.note_in_store(Record::Owned { id: id.clone(), recorded });
}

/// Takes the stack as it now is for the next commit. `known` is what the job knew of it.
pub(super) async fn keep(
    job: &StackJob<'_>,
    live: Option<&LiveStack>,
    memo: &Memo,
    known: State,
    was_deployed: bool,
) {
    let copy_of = match live {
        Some(live) if was_deployed => submission(live, &job.journal.stored(), &job.settings),
        _ => job.journal.stored().copy_of.clone().unwrap_or(Submission::Unknown),
    };
    let known = State { copy_of: Some(copy_of.clone()), ..known };
    let state = with_answers(job, live, memo, &known, was_deployed).await.unwrap_or(known);
    job.journal.replace_stored(State { copy_of: Some(copy_of), swaps: Vec::new(), ..state });
}

/// The recorded side, with what Azure answers for each resource.
async fn with_answers(
    job: &StackJob<'_>,
    live: Option<&LiveStack>,
    memo: &Memo,
    known: &State,
    was_deployed: bool,
) -> Result<State, Error> {
    let mut state = recorded::read(job, live, memo, known).await?.state;
    let journal = Journal::in_memory(state.clone(), &job.settings);
    let mut context = job.context(job.options.clone(), job.settings.clone());
    context.operator = &crate::Unattended;
    let sides = Sides::open(context, Desire::Nothing, &journal, Neighbours::default()).await?;
    sides.observer.read_recorded().await?;
    sides.view(|input| {
        state.resources.retain(|id, _| !input.observed.is_absent(id));
        for (id, record) in &mut state.resources {
            let both = record.sent.as_ref().zip(input.observed.body(id));
            record.answered = both.map(|(sent, live)| input.answer(&Verdicts::default(), id, sent, live));
            // At any other time, what someone has set since would pass for a default.
            if was_deployed && let Some(((sent, live), version)) = both.zip(record.api_version.as_ref()) {
                record.defaults = Some(input.defaults(id, version, sent, live, &[]));
            }
            if record.sent.is_some() {
                input.mark(id, record);
            }
        }
    });
    Ok(state)
}
