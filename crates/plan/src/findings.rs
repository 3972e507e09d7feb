//! What the passes have to tell besides their results: refusals, warnings, notes, and what must be read first.
//!
//! Passes only add to it, so none depends on what another has said.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use tendon_arm::{Json, ResourceId};

use crate::inventory::Inventory;
use crate::reason::{Note, Reason};
use crate::{Listing, Observed, Problem, Unlisted};

#[derive(Default)]
pub(crate) struct Findings {
    refusals: IndexSet<Problem>,
    warnings: IndexSet<Problem>,
    notes: HashMap<ResourceId, IndexSet<Note>>,
    wanted: BTreeSet<Listing>,
    pub stand_ins: IndexMap<ResourceId, ResourceId>,
}

impl Findings {
    pub fn refuse(&mut self, id: &ResourceId, reason: Reason) {
        self.add_refusal(Problem::about(id, reason));
    }

    pub fn add_refusal(&mut self, problem: Problem) {
        self.refusals.insert(problem);
    }

    pub fn warn(&mut self, id: &ResourceId, reason: Reason) {
        self.add_warning(Problem::about(id, reason));
    }

    pub fn add_warning(&mut self, problem: Problem) {
        self.warnings.insert(problem);
    }

    /// Adds a line to the change of `id`.
    pub fn note(&mut self, id: &ResourceId, note: Note) {
        self.notes.entry(id.clone()).or_default().insert(note);
    }

    /// The writes that are refused for want of `--replace`.
    pub fn awaiting_replace(&self) -> std::collections::HashSet<&ResourceId> {
        let refused = self.refusals.iter().filter(|it| matches!(it.reason, Reason::NeedsReplace { .. }));
        refused.flat_map(|it| &it.id).collect()
    }

    pub fn notes_of(&self, id: &ResourceId) -> impl Iterator<Item = &Note> {
        self.notes.get(id).into_iter().flatten()
    }

    /// The items of a listing. Until they have been read there are none, and no plan comes out.
    pub fn list<'a>(
        &mut self,
        observed: &'a Observed,
        listing: Listing,
    ) -> Result<&'a [(ResourceId, Arc<Json>)], &'a Unlisted> {
        match observed.listings.get(&listing) {
            Some(listed) => listed.as_deref(),
            None => {
                self.wanted.insert(listing);
                Ok(&[])
            }
        }
    }

    /// Fails with the listings that were asked for and have not been read.
    pub fn require_lists(&self) -> Result<(), Vec<Listing>> {
        if self.wanted.is_empty() { Ok(()) } else { Err(self.wanted.iter().cloned().collect()) }
    }

    pub fn refusals(&self, inventory: &Inventory<'_>) -> Vec<Problem> {
        self.refusals.iter().map(|problem| located(inventory, problem)).collect()
    }

    pub fn warnings(&self, inventory: &Inventory<'_>) -> Vec<Problem> {
        let of_template = inventory.input.graph.warnings.iter().map(Problem::from);
        of_template.chain(self.warnings.iter().map(|problem| located(inventory, problem))).collect()
    }
}

/// Points at the resource's declaration, if it has one.
fn located(inventory: &Inventory<'_>, problem: &Problem) -> Problem {
    if problem.part.is_some() {
        return problem.clone();
    }
    let node = problem.id.as_ref().and_then(|id| inventory.verdicts.writes_of(id).first());
    let location = node.and_then(|&node| inventory.input.graph.nodes[node].location.as_ref());
    problem.clone().at(location)
}
