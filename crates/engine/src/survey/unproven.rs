//! A create is journalled before it is sent. If it was not seen to succeed, that alone makes nothing ours:
//! someone else may have made a resource of that name since.

use std::collections::HashSet;

use tendon_arm::{DEPLOYMENTS, ResourceId};
use tendon_plan::{Body, Problem, Reason, Recorded};

use crate::sides::Sides;

/// The body of a create whose end was never seen. An update's record has Azure's answer to the write before,
/// and what was there before needed no create.
fn unanswered(record: &Recorded) -> Option<&Body> {
    if record.unfinished && record.answered.is_none() && !record.adopted {
        record.sent.as_ref()
    } else {
        None
    }
}

/// Forgets those of `recorded`, just read, that are not what an earlier run's unfinished create sent.
pub(super) fn disown(sides: &Sides<'_>, recorded: &[ResourceId]) {
    let foreign: Vec<&ResourceId> = sides.view(|input| {
        let swapped = input.state.swaps.iter().flat_map(|swap| &swap.writes);
        let in_open_swap: HashSet<&ResourceId> = swapped.map(|write| &write.id).collect();
        let is_foreign = |id: &&ResourceId| {
            !in_open_swap.contains(id)
                && !sides.vouched_for.contains(id)
                && !id.is_type(DEPLOYMENTS)
                && input.record(id).and_then(unanswered).is_some_and(|sent| input.is_anothers(id, sent))
        };
        recorded.iter().filter(is_foreign).collect()
    });
    for id in foreign {
        sides.journal.set(id, None);
        sides.observer.warn(Problem::about(id, Reason::NotOwned));
    }
}
