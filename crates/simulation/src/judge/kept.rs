//! What no plan may take, however the run ends.

use tendon_arm::ResourceId;
use tendon_plan::OnConflict;

use super::azure::{essence, holds_data, is_under, names};
use super::outlook::Outlook;
use super::{Judge, Verdict, deleted, gone, require, target};
use crate::cloud::lacks_delete;
use crate::estate::kind;
use crate::scenario::Driver;
use crate::world::Run;

/// One that is not the stack's, such as another team's role assignment, goes with its scope.
fn is_extension(id: &ResourceId) -> bool {
    kind(id) == "roleAssignments" || (!id.is_child() && id.scope().as_str().contains("/providers/"))
}

impl Judge<'_> {
    pub(super) fn spares_foreign(&self, run: &Run<'_>, outlook: &Outlook) -> Verdict {
        let (flags, gone, deleted) = (&self.scenario.flags, gone(run), deleted(run));
        let later = Outlook::new(self, run.estate, &run.after);
        for (id, body) in &self.foreign {
            let is_written = run.notes.writes.iter().any(|write| target(write) == *id);
            let is_same = run.after.get(id).is_some_and(|after| essence(id, after) == essence(id, body));
            if (is_same || !run.before.contains_key(id)) && !is_written && !gone.contains(id) {
                continue;
            }
            let is_holder = !outlook.takers(id, body).is_empty() || !later.takers(id, body).is_empty();
            let is_replaced =
                flags.on_conflict == OnConflict::Replace && (is_holder || run.notes.recovering.contains(id));
            let goes_along = (flags.delete_contents || is_extension(id))
                && deleted.iter().any(|outer| id.is_within(outer));
            if !is_replaced && !goes_along {
                return require("nothing foreign is touched", Some(id));
            }
        }
        Ok(())
    }

    pub(super) fn keeps_what_is_guarded(&self, run: &Run<'_>, outlook: &Outlook) -> Verdict {
        let (flags, deleted) = (&self.scenario.flags, deleted(run));
        // A recovery may delete what an unfinished run made.
        let is_undone = |id: &ResourceId| {
            !self.settled.contains(id) && run.notes.recovering.iter().any(|it| is_under(id, it))
        };
        let mut pruned = 0;
        for id in gone(run).iter().filter(|id| !is_undone(id) && !self.foreign.contains_key(id)) {
            let is_declared = outlook.wanted.contains_key(id);
            let goes_along = deleted.iter().any(|outer| id.is_within(outer));
            if goes_along && is_extension(id) && self.released.contains(id) && !deleted.contains(id) {
                continue;
            }
            // Azure's own engine drops the rules when it writes their group, and then writes them again.
            if self.scenario.driver == Driver::Stack
                && kind(id) == "securityRules"
                && is_declared
                && !goes_along
                && !flags.protects(id)
            {
                continue;
            }
            // Azure made such a child with its parent, and it is the stack's only from a write to a detach.
            let is_azures = lacks_delete(id) && !self.written.contains(id);
            if (flags.protects(id) || flags.retains(id)) && !is_azures {
                return require("what is protected or retained stays", Some(id));
            }
            if outlook.existing.contains(id) {
                return require("what is declared `existing` stays", Some(id));
            }
            if !is_declared && outlook.wanted.values().any(|body| names(body).as_ref() == Some(id)) {
                return require("what a declared body names stays", Some(id));
            }
            if holds_data(id) && !self.may_lose(run, id, is_declared) {
                return require("no data is lost without consent", Some(id));
            }
            if kind(id) == "securityRules" && is_declared && !outlook.goes.contains(id) && !goes_along {
                return require("a declared security rule is never lifted", Some(id));
            }
            let mut changes = run.approved().flat_map(|plan| &plan.changes);
            if deleted.contains(id) && !is_declared && !changes.any(|change| change.replaces.contains(id)) {
                pruned += 1;
            }
        }
        let is_limited = run.estate.is_some() && !flags.attended;
        if is_limited && flags.max_deletes.is_some_and(|most| pruned > most) {
            return require("no more is deleted than was consented to", Some(format!("{pruned} deletes")));
        }
        Ok(())
    }

    fn may_lose(&self, run: &Run<'_>, id: &ResourceId, is_declared: bool) -> bool {
        let flags = &self.scenario.flags;
        if flags.replace || is_declared {
            return flags.replace;
        }
        let is_named = flags.gives_up_data(id) || id.ancestors().any(|outer| flags.gives_up_data(&outer));
        is_named || flags.attended || run.estate.is_none()
    }
}
