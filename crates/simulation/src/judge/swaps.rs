//! Every swap has its old or its new side, once a run has had the chance to see to that.

use tendon_arm::ResourceId;
use tendon_engine::Status;
use tendon_sandbox::LogEntry;

use super::azure::{all_keys, is_carrier_of, is_frozen, keys, wanted};
use super::{Judge, Verdict, deleted, require, target};
use crate::cloud::Live;
use crate::estate::{Estate, KEY, SECRET};
use crate::scenario::Driver;
use crate::world::Run;

const PROPERTY: &str = "every swap has its old or its new side";

/// A resource that was deleted to make room.
pub(super) struct Gap {
    holder: ResourceId,
    /// The key that it held and that was wanted. Missing if it was its id that was wanted.
    key: Option<String>,
    /// All the keys that it held.
    held: Vec<String>,
    /// The secret of the run that deleted it.
    secret: String,
}

impl Gap {
    fn is_open(&self, live: &Live) -> bool {
        if live.contains_key(&self.holder) {
            return false;
        }
        let present = all_keys(live);
        match &self.key {
            Some(key) => !present.contains(key),
            // Where others have taken over all its keys, the old side stands, and the holder cannot come back.
            None => self.held.is_empty() || self.held.iter().any(|key| !present.contains(key)),
        }
    }
}

impl Judge<'_> {
    pub(super) fn closes_swaps(&mut self, run: &Run<'_>) -> Verdict {
        // Where the plan was approved before any write, or never, Azure is as the recovery left it.
        let recovered = match (&run.notes.recovered, run.notes.approved.is_empty()) {
            (Some(recovered), _) => recovered,
            (None, true) => &run.after,
            (None, false) => &run.before,
        };
        let mut gaps = std::mem::take(&mut self.gaps);
        gaps.retain(|gap| gap.is_open(recovered) && !self.lacks_secret(gap, run.estate));
        if run.outcome().is_some() {
            let could_close = |gap: &&Gap| !was_hindered(run, gap);
            require(PROPERTY, gaps.iter().find(could_close).map(|gap| &gap.holder))?;
        }
        gaps.retain(|gap| gap.is_open(&run.after) && !has_new_parent(run, &gap.holder));
        for gap in opened(run, recovered) {
            let is_excused = was_hindered(run, &gap) || self.lacks_secret(&gap, run.estate);
            if run.outcome().is_some() && !(run.status() == Some(Status::Stuck) && is_excused) {
                return require(PROPERTY, Some(&gap.holder));
            }
            gaps.push(gap);
        }
        if run.status() != Some(Status::Done) {
            self.gaps = gaps;
        }
        Ok(())
    }

    /// A holder cannot be put back by a run that is not given the secret which it was written with.
    fn lacks_secret(&self, gap: &Gap, estate: Option<&Estate>) -> bool {
        let versions =
            self.scenario.estates().into_iter().filter_map(|it| Some((&it.secret, it.item(&gap.holder)?)));
        for (secret, item) in versions {
            let is_given = estate.is_some_and(|estate| estate.secret == *secret)
                // A stack gives no secure parameter back, so the journal has only one that was given again.
                && (self.scenario.driver != Driver::Stack || gap.secret == *secret);
            if item.mentions(KEY) || (item.mentions(SECRET) && !is_given) {
                return true;
            }
        }
        false
    }
}

/// Whether the run has replaced what held `holder`. That was the swap, and its children follow in steps of their own.
fn has_new_parent(run: &Run<'_>, holder: &ResourceId) -> bool {
    let wanted = wanted(run.estate, &run.after);
    let is_new = |id| wanted.get(id).zip(run.after.get(id)).is_some_and(|(new, live)| !is_frozen(new, live));
    deleted(run).iter().any(|outer| holder.is_within(outer) && is_new(outer))
}

/// Whether an injected fault met the undo: a write of the holder's type, or of the journal.
fn was_hindered(run: &Run<'_>, gap: &Gap) -> bool {
    let holder_type = gap.holder.resource_type();
    let is_left = |id: &ResourceId| {
        run.notes.unrecovered.contains(id)
            || run.outcome().is_some_and(|it| it.left.iter().any(|it| it.id.as_ref() == Some(id)))
    };
    // A body with a secret from a vault goes by a deployment, inside which the log marks no fault.
    let may_be_hidden = |write: &LogEntry| write.inner && write.is_refused() && run.mishaps.fault.is_some();
    let is_carrier = |id: &ResourceId| is_carrier_of(id, &gap.holder);
    let mut faulty = run
        .notes
        .writes
        .iter()
        .filter(|write| write.injected || (may_be_hidden(write) && target(write) == gap.holder))
        .map(target);
    run.mishaps.store_fault.is_some()
        || faulty.any(|id| id.is_type(&holder_type) || is_left(&id) || is_carrier(&id))
}

/// The holders that the run deleted from `before`, and whose place is empty at its end.
fn opened(run: &Run<'_>, before: &Live) -> Vec<Gap> {
    let Some(estate) = run.estate else { return Vec::new() };
    let (wanted, deleted) = (wanted(run.estate, &run.after), deleted(run));
    let needed = all_keys(&wanted);
    let mut gaps = Vec::new();
    for (id, body) in before {
        // Children follow a replaced parent in steps of their own.
        if !deleted.contains(id) || deleted.iter().any(|outer| id.is_within(outer)) {
            continue;
        }
        let mut places: Vec<Option<String>> =
            keys(id, body).into_iter().filter(|key| needed.contains(key)).map(Some).collect();
        if wanted.contains_key(id) {
            places.push(None);
        }
        gaps.extend(places.into_iter().map(|key| Gap {
            holder: id.clone(),
            key,
            held: keys(id, body),
            secret: estate.secret.clone(),
        }));
    }
    gaps.retain(|gap| gap.is_open(&run.after));
    gaps
}
