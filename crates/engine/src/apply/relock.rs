//! Puts back a lock that was lifted for a run which ended before it wrote the lock's successor.

use tendon_arm::ResourceId;
use tendon_plan::{Action, LOCKS, Plan, Swap};

use crate::run::Run;

pub(super) fn lifts_lock(swap: &Swap) -> bool {
    swap.writes.is_empty()
        && matches!(&swap.holders[..], [lock] if lock.id.is_type(LOCKS) && lock.body.is_some())
}

impl Run<'_> {
    /// The deletes, among `changed`, of locks on scopes that the template still wants locked.
    pub(super) fn lifted_locks(&self, rounds: &[Plan], changed: Vec<Swap>) -> Vec<Swap> {
        let unlocked: Vec<ResourceId> = (rounds.iter().flat_map(|plan| &plan.changes))
            .filter(|change| matches!(change.action, Action::Create | Action::Deferred))
            .filter_map(|change| change.id.as_ref())
            .filter(|id| id.is_type(LOCKS) && self.ledger.record_of(id).is_none_or(|it| it.unfinished))
            .map(ResourceId::scope)
            .collect();
        let is_missed = |swap: &Swap| lifts_lock(swap) && unlocked.contains(&swap.holders[0].id.scope());
        changed.into_iter().filter(is_missed).collect()
    }
}
