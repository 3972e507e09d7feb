//! What each way of ending promises: a refusal is due, a success leaves the estate, a rollback leaves nothing.

use std::collections::BTreeSet;

use tendon_arm::ResourceId;
use tendon_engine::Status;
use tendon_plan::{OnConflict, Reason};
use tendon_sandbox::LogEntry;

use super::azure::{agrees, all_keys, collide, essence, is_lock, is_under, keys, uses, wanted};
use super::due::Situation;
use super::{Broken, Judge, Verdict, deleted, require, target};
use crate::cloud::{is_bookkeeping, lacks_delete};
use crate::edit::Edit;
use crate::estate::{Form, kind};
use crate::scenario::Driver;
use crate::template::SUBMITTED;
use crate::world::{Ending, Run};

const DUE: &str = "a calm run gets through, unless a refusal is due";

impl Judge<'_> {
    /// Gives the reasons for which the run did not get through.
    pub(super) fn gets_through(&self, run: &Run<'_>) -> Result<BTreeSet<&'static str>, Broken> {
        let mut seen = run.notes.recovered.as_ref().unwrap_or(&run.before).clone();
        let at_first = seen.clone();
        seen.extend(self.lagging.clone());
        // A later round refuses by what the earlier ones have brought about.
        let situations = [&at_first, &seen, &run.after].map(|live| Situation::new(self, run.estate, live));
        let mut reasons = BTreeSet::new();
        let outcome = match &run.ending {
            Ending::Ended(outcome) => outcome,
            // No run had anything to record, so there is no stack to destroy.
            Ending::NotBegun(_)
                if run.estate.is_none() && run.before.keys().all(|id| self.foreign.contains_key(id)) =>
            {
                return Ok(reasons);
            }
            Ending::NotBegun(_) if situations[0].locked_keys().is_some() => {
                return Ok(["a lock is in the way"].into());
            }
            Ending::NotBegun(error) if !situations[0].misses_existing(None) => return fail(DUE, error),
            Ending::NotBegun(_) | Ending::Crashed => return Ok(["an `existing` resource is missing"].into()),
        };

        let mut failed = BTreeSet::new();
        for write in refused_for_good(run) {
            let Some(reason) = self.unforeseeable(run, write, &situations[2]) else {
                return fail("Azure refuses nothing that the plan could foresee", write);
            };
            reasons.insert(reason);
            failed.insert(target(write));
        }

        // The undo of a replacement writes the same id, and so looks like another try.
        let is_reported = |write: &&LogEntry| outcome.problems.iter().any(|it| it.id == Some(target(write)));
        for write in run.notes.writes.iter().filter(|it| it.is_refused()).filter(is_reported) {
            if let Some(reason) = self.unforeseeable(run, write, &situations[2]) {
                reasons.insert(reason);
                failed.insert(target(write));
            }
        }

        let (plan, problems) = match (outcome.status, &run.notes.declined) {
            (Status::Done, _) => return Ok(reasons),
            (Status::Refused, _) => (outcome.rounds.first(), outcome.rounds[0].refusals.as_slice()),
            (_, Some((plan, uncovered))) => {
                if uncovered.iter().any(|id| situations[2].is_others(id)) {
                    reasons.insert("a later round would delete what is not the stack's");
                }
                (Some(plan), [].as_slice())
            }
            (_, None) => (None, outcome.problems.as_slice()),
        };
        for consent in plan.into_iter().flat_map(|plan| plan.missing_consents()) {
            if !situations.iter().any(|it| it.needs(consent)) {
                return fail(DUE, crate::story::problem(&consent.refusal()));
            }
            reasons.insert(match consent.flag {
                tendon_plan::ConsentFlag::DeleteData => "--delete-data",
                tendon_plan::ConsentFlag::MaxDeletes => "--max-deletes",
                tendon_plan::ConsentFlag::Allow(_) => "--allow",
            });
        }
        for problem in problems {
            let is_too_many = matches!(problem.reason, Reason::PushDeletesTooMany { .. });
            if is_too_many && situations[0].exceeds_limit_of_push() {
                reasons.insert("--max-deletes");
                continue;
            }
            // A module that has run may have made it, so only the next round can tell.
            if matches!(problem.reason, Reason::InvalidInput(_)) && situations[2].misses_existing(None) {
                reasons.insert("an `existing` resource is missing");
                continue;
            }
            let is_reported_failure = match &problem.id {
                Some(id) if !is_bookkeeping(id) => failed.contains(id),
                _ => !failed.is_empty(),
            };
            match problem.id.as_ref().and_then(|id| situations.iter().find_map(|it| it.reason(id))) {
                Some(reason) => _ = reasons.insert(reason),
                None if is_reported_failure => {}
                None => return fail(DUE, crate::story::problem(problem)),
            }
        }
        if reasons.is_empty() { fail(DUE, format!("{:?}", outcome.status)) } else { Ok(reasons) }
    }

    /// Why no plan could have seen that Azure would refuse this write.
    fn unforeseeable(&self, run: &Run<'_>, write: &LogEntry, after: &Situation<'_>) -> Option<&'static str> {
        let id = target(write);
        let code = write.code.as_deref().unwrap_or_default();
        let is_namesake =
            |other: &ResourceId| *other != id && other.name() == id.name() && run.after.contains_key(other);
        if code == "RoleAssignmentUpdateNotPermitted" && self.released.iter().any(is_namesake) {
            return Some("no list shows a detached assignment of the same name at another scope");
        }
        let is_orphan = |other: &ResourceId| other.collection() == id.collection() && after.is_others(other);
        if kind(&id) == "diagnosticSettings"
            && !run.before.contains_key(&id.scope())
            && run.before.keys().any(is_orphan)
            && after.reason(&id).is_some()
        {
            return Some("no list shows a diagnostic setting that has outlived its target");
        }
        if self.scenario.driver == Driver::Push && write.status == 404 && after.misses_parent(&id) {
            return Some("a parent that is only `existing` is shaken out, and so never read");
        }
        let is_deferred = run.approved().flat_map(|plan| &plan.changes).any(|change| {
            (change.action == tendon_plan::Action::Deferred || change.uncertain)
                && id.is_type(&change.resource_type)
                && change.id.as_ref().is_none_or(|it| *it == id)
        });
        let mut refused = run.outcome().into_iter().flat_map(|it| &it.problems).flat_map(|it| &it.id);
        let has_no_second_try = after.reason(&id).is_some() || refused.any(|it| after.reason(it).is_some());
        if self.scenario.driver == Driver::Stack && is_deferred && has_no_second_try {
            return Some("a stack's deployment has no round in which to refuse what was deferred");
        }
        let is_under_lock = run.before.keys().any(|lock| is_lock(lock) && is_under(&id, &lock.scope()));
        let is_undo =
            write.method == "DELETE" && (run.notes.recovering.contains(&id) || !run.before.contains_key(&id));
        let was_never_there =
            self.scenario.vanished.as_ref().is_some_and(|path| is_under(&id, &crate::estate::id(path)));
        let is_taken = |body| self.foreign.iter().any(|other| collide((&id, body), other));
        let has_no_place = write.missing.is_some() || write.body.as_ref().is_some_and(is_taken);
        if was_never_there && run.notes.recovering.contains(&id) && has_no_place {
            return Some("a holder that only a lagging replica showed has no place to go back to");
        }
        let is_unseen = |body| self.unreplicated.iter().any(|other| collide((&id, body), other));
        if write.body.as_ref().is_some_and(is_unseen) {
            return Some("a holder is too new to be read, so it could not be put back");
        }
        let is_foreign_user = |(user, body): (&ResourceId, &_)| {
            uses(body).is_some_and(|used| is_under(&used, &id)) && self.released.contains(user)
        };
        if write.method == "DELETE" && run.after.iter().any(is_foreign_user) {
            return Some("what uses it was detached by an earlier run, and no plan looks at that");
        }
        if code == "ScopeLocked" && is_undo && is_under_lock {
            return Some("a lock that stays stops an undo");
        }
        None
    }

    /// Azure holds the estate, and nothing else that the stack made and had no reason to leave.
    pub(super) fn leaves_the_estate(&self, run: &Run<'_>) -> Verdict {
        let (live, wanted) = (&run.after, wanted(run.estate, &run.after));
        let mut others = live.clone();
        others.retain(|id, _| self.foreign.contains_key(id) || self.released.contains(id));
        // A holder that someone has just deleted still reads as there.
        let held = &all_keys(&others) | &all_keys(&self.lagging);
        for (id, body) in wanted.iter().filter(|(id, _)| !self.lagging.contains_key(id)) {
            let keys = keys(id, body);
            let is_kept_instead = self.scenario.flags.on_conflict == OnConflict::Keep
                && !keys.is_empty()
                && keys.iter().all(|key| held.contains(key));
            if !live.get(id).map_or(is_kept_instead, |live| agrees(body, live)) {
                return require("all that is declared is there, as declared", Some(id));
            }
        }
        require(
            "nothing is leaked",
            live.keys().find(|id| !wanted.contains_key(id) && !others.contains_key(id) && !lacks_delete(id)),
        )
    }

    /// Each resource is as it was, unless the run names it, or what holds it, as left.
    pub(super) fn rolls_back(&self, run: &Run<'_>) -> Verdict {
        let before = run.notes.recovered.as_ref().unwrap_or(&run.before);
        let left: Vec<&ResourceId> =
            run.outcome().into_iter().flat_map(|it| &it.left).flat_map(|it| &it.id).collect();
        let is_left = |id: &ResourceId| {
            let is_submitted = self.scenario.has_as(id, Form::Submitted);
            left.iter().any(|it| is_under(id, it) || (is_submitted && it.name() == SUBMITTED))
        };
        for id in before.keys().chain(run.after.keys()) {
            let [was, is] = [before, &run.after].map(|live| live.get(id).map(|body| essence(id, body)));
            // A lagging replica still shows what someone has just deleted, and an undo then puts that back.
            // A failed swap puts an identity back, as a new principal. The plan has said that its data goes.
            let is_renewed = kind(id) == "userAssignedIdentities"
                && deleted(run).contains(id)
                && before
                    .get(id)
                    .zip(run.after.get(id))
                    .is_some_and(|(was, is)| was["location"] == is["location"] && was["tags"] == is["tags"]);
            if was != is && !is_renewed && !is_left(id) && !self.lagging.contains_key(id) {
                return require("a rollback restores what was there", Some(id));
            }
        }
        let is_lost =
            |edit: &&Edit| edit.stands_in(before) && !edit.stands_in(&run.after) && !is_left(&edit.id());
        let lost = self.scenario.edits.iter().find(is_lost);
        require(
            "a rollback restores what was there",
            lost.map(|edit| format!("{} of {}", edit.place, edit.path)),
        )
    }
}

fn fail<T>(property: &'static str, culprit: impl ToString) -> Result<T, Broken> {
    Err(Broken { property, culprit: crate::estate::short(&culprit.to_string()) })
}

/// The writes whose last try Azure refused. A deployment fails only by one of its own.
fn refused_for_good<'a>(run: &'a Run<'_>) -> Vec<&'a LogEntry> {
    let writes = &run.notes.writes;
    let mut refused = Vec::new();
    for (index, write) in writes.iter().enumerate().filter(|(_, write)| write.is_refused()) {
        let id = target(write);
        let is_tried_again =
            writes[index + 1..].iter().any(|it| it.path == write.path && it.method == write.method);
        // A DELETE is sent even for what looks gone. Its refusal means nothing if that is so.
        let is_first = writes[..index].iter().all(|it| it.path != write.path || it.method == write.method);
        let is_gone = write.method == "DELETE"
            && !is_bookkeeping(&id)
            && (!run.after.contains_key(&id) || (is_first && !run.before.contains_key(&id)));
        if !(is_tried_again || is_gone || (write.inner && is_bookkeeping(&id))) {
            refused.push(write);
        }
    }
    refused
}
