//! A swap that no recovery could undo is tried again, and takes over the bodies of its missing holders.
//!
//! Setting `d` was deleted for a new account, the run was killed, and the next one cannot put `d` back. It then
//! plans the same swap, in which `d` has no body any more. If that fails too, `d` is still owed.

use std::collections::BTreeSet;

use tendon_arm::ResourceId;
use tendon_plan::{Prior, Swap};

use super::prepare::Call;
use crate::sides::Sides;

/// The resources of the swaps that are open before a round. A lifted lock is one on purpose.
pub(super) fn owed(sides: &Sides<'_>) -> BTreeSet<ResourceId> {
    let state = sides.journal.state();
    let open = state.swaps.iter().chain(&sides.outsiders.open_swaps).filter(|swap| !swap.lifts_locks());
    open.flat_map(Swap::ids).cloned().collect()
}

/// `calls` are those of a swap that is about to be journalled.
pub(super) fn take_over(sides: &Sides<'_>, calls: &mut Vec<Call>) {
    let Some(name) = calls.first().map(|call| call.id().clone()) else { return };
    let mut others = Vec::new();
    for open in &sides.journal.state().swaps {
        let is_missing = |holder: &&Prior| holder.body.is_some() && sides.observer.is_absent(&holder.id);
        for holder in open.holders.iter().filter(is_missing) {
            match calls.iter_mut().find(|call| *call.id() == holder.id) {
                Some(Call::Delete(prior) | Call::Forget(prior)) => *prior = holder.clone(),
                // The new swap will take the place of the open one that has its name.
                None if open.name() == Some(&name) => others.push(Call::Forget(holder.clone())),
                Some(Call::Put(_) | Call::Park { .. }) | None => {}
            }
        }
    }
    calls.splice(1..1, others);
}
