//! Divides the work of several files into jobs, and puts those in stages.
//!
//! Without stacks there is one job. A stack is a job of its own, so the other files are split into
//! those that it waits for and those that wait for it.

mod merge;
mod sequence;

use std::collections::{BTreeMap, BTreeSet};

pub use merge::add_stage;
pub use sequence::{Outline, Sequence, Waits};
use tendon_arm::ResourceId;

use crate::LOCKS;

/// A stack is a job of its own. So the files of a push run in waves: those that are written directly, then the
/// stacks that wait for them, then the files that wait for those stacks, and so on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Wave {
    /// How many waves of stacks come before it.
    pub stacks_before: usize,
    pub is_of_stacks: bool,
}

/// A unit is the caller's number for one deployment. `S` is what it knows of a stack that no file stands for.
#[derive(Debug)]
pub enum Assignment<S> {
    Direct { members: Vec<usize>, leavers: BTreeSet<ResourceId> },
    Stack { unit: usize },
    DropStack(S),
}

impl<S> Assignment<S> {
    /// The units that it deploys.
    pub fn units(&self) -> &[usize] {
        match self {
            Self::Direct { members, .. } => members,
            Self::Stack { unit } => std::slice::from_ref(unit),
            Self::DropStack(_) => &[],
        }
    }
}

/// All that is to be done. What leaves has the wave that it was written in.
pub struct Workload<S> {
    /// Each unit after all that it waits for.
    pub writes: Vec<(Wave, usize)>,
    pub leavers: Vec<(Wave, ResourceId)>,
    pub dropped_stacks: Vec<(Wave, S)>,
    /// Their resources go on in another stack or in none, so they let go before anything is written.
    pub handed_over: Vec<S>,
}

impl<S> Workload<S> {
    /// The stages run one after another, and the jobs of one stage together.
    pub fn into_stages(self) -> Vec<Vec<Assignment<S>>> {
        let mut writes: BTreeMap<Wave, Vec<usize>> = BTreeMap::new();
        for (wave, unit) in self.writes {
            writes.entry(wave).or_default().push(unit);
        }

        // A lock that leaves may be in the way of any job, so it belongs to the first.
        let mut locks = BTreeSet::new();
        let mut deletes: BTreeMap<Wave, (BTreeSet<ResourceId>, Vec<Assignment<S>>)> = BTreeMap::new();
        for (wave, id) in self.leavers {
            if id.is_type(LOCKS) {
                locks.insert(id);
            } else {
                deletes.entry(wave).or_default().0.insert(id);
            }
        }
        for (wave, stack) in self.dropped_stacks {
            deletes.entry(wave).or_default().1.push(Assignment::DropStack(stack));
        }

        let mut stages = vec![self.handed_over.into_iter().map(Assignment::DropStack).collect()];
        add_direct(&mut stages, Vec::new(), locks);
        for (wave, units) in writes {
            if wave.is_of_stacks {
                stages.push(units.into_iter().map(|unit| Assignment::Stack { unit }).collect());
            } else {
                add_direct(&mut stages, units, BTreeSet::new());
            }
        }
        for (leavers, stacks) in deletes.into_values().rev() {
            if !stacks.is_empty() {
                stages.push(stacks);
            }
            add_direct(&mut stages, Vec::new(), leavers);
        }
        stages.retain(|stage| !stage.is_empty());
        stages
    }
}

/// Joins the job before it, if nothing lies between them.
fn add_direct<S>(stages: &mut Vec<Vec<Assignment<S>>>, units: Vec<usize>, ids: BTreeSet<ResourceId>) {
    match stages.last_mut().map(Vec::as_mut_slice) {
        Some([Assignment::Direct { members, leavers }]) => {
            members.extend(units);
            leavers.extend(ids);
        }
        _ if units.is_empty() && ids.is_empty() => {}
        _ => stages.push(vec![Assignment::Direct { members: units, leavers: ids }]),
    }
}
