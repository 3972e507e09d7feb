//! What the approved plans allow. Each later plan of a run, of whichever round or job, is held to it.
//!
//! It goes by the plans alone, as the operator saw them. A deferred change covers what it can turn out to be.

use std::collections::HashSet;

use tendon_arm::{DEPLOYMENTS, ResourceId};
use tendon_plan::{
    Action, Change, Consent, ConsentFlag, Input, OnConflict, Operation, Plan, Problem, Reason,
};

use crate::{Surprise, SurpriseKind};

#[derive(Default)]
pub(super) struct Ceiling {
    deletes: HashSet<ResourceId>,
    /// Those of them that were shown to lose data. One that read as gone was not.
    data_losses: HashSet<ResourceId>,
    writes: HashSet<ResourceId>,
    /// What was shown as staying the way it is. Nothing deferred stands for these.
    unchanged: HashSet<ResourceId>,
    /// In lower case, the types of deferred resources that have no name yet, and of deferred modules.
    unnamed_types: HashSet<String>,
    /// The gates that an approved plan has passed.
    gates: HashSet<ConsentFlag>,
}

/// Which of its job's plans is held to the ceiling.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ordinal {
    /// The first of a job in a run with several. What it deletes beyond the approved plan was never
    /// counted, or checked against the other jobs.
    First,
    Later,
}

fn writes(change: &Change) -> bool {
    match change.action {
        Action::Create | Action::Adopt | Action::Update | Action::Replace | Action::Deferred => true,
        Action::Delete | Action::Detach | Action::None => false,
    }
}

/// A rule that is shown as deleted may first be given another priority, which is a write of its own.
fn parked(plan: &Plan) -> impl Iterator<Item = &ResourceId> {
    let operations = plan.steps.iter().flat_map(|step| &step.operations);
    operations.filter(|it| matches!(it, Operation::Park { .. })).map(Operation::id)
}

fn gates(plan: &Plan) -> impl Iterator<Item = &Consent> {
    plan.consents.iter().filter(|it| matches!(it.flag, ConsentFlag::Allow(_)))
}

impl Ceiling {
    pub fn raise_to(&mut self, plan: &Plan) {
        for change in &plan.changes {
            self.deletes.extend(change.removes().cloned());
            if change.data {
                self.data_losses.extend(change.removes().cloned());
            }
            // A delete that is called off leaves a declared resource, which may need a write.
            if writes(change) || change.uncertain {
                self.writes.extend(change.id.clone());
            } else if change.action == Action::None {
                self.unchanged.extend(change.id.clone());
            }
            let is_module = change.resource_type.eq_ignore_ascii_case(DEPLOYMENTS);
            if change.action == Action::Deferred && (change.id.is_none() || is_module) {
                self.unnamed_types.insert(change.resource_type.to_lowercase());
            }
        }
        // A deployment stack that is written only for its contents has a step, and no change of its own.
        for operation in plan.steps.iter().flat_map(|step| &step.operations) {
            if let Operation::Put(write) = operation {
                self.writes.insert(write.id.clone());
            }
        }
        self.writes.extend(parked(plan).cloned());
        self.gates.extend(gates(plan).map(|it| it.flag));
    }

    fn allows_write(&self, id: &ResourceId) -> bool {
        if self.writes.contains(id) {
            return true;
        }
        // A declaration may have children nested in it, and a module may declare anything.
        let mut with_parents = std::iter::successors(Some(id.clone()), ResourceId::parent);
        let is_unnamed = |resource_type: &str| self.unnamed_types.contains(&resource_type.to_lowercase());
        !self.unchanged.contains(id)
            && (is_unnamed(DEPLOYMENTS) || with_parents.any(|it| is_unnamed(&it.resource_type())))
    }

    /// What `plan`, made from `input`, does beyond the ceiling.
    pub fn surprises(&self, input: Input<'_>, plan: &Plan, ordinal: Ordinal) -> Vec<Surprise> {
        let lacking = |flag| -> HashSet<&ResourceId> {
            plan.missing_consents().filter(|it| it.flag == flag).flat_map(|it| &it.ids).collect()
        };
        let (unnamed_data, too_many) = (lacking(ConsentFlag::DeleteData), lacking(ConsentFlag::MaxDeletes));
        let mut surprises = Vec::new();
        for change in &plan.changes {
            for id in change.removes() {
                let loses_data = unnamed_data.contains(id) && !self.data_losses.contains(id);
                if self.deletes.contains(id) && !loses_data {
                    continue;
                }
                let is_covered = ordinal == Ordinal::Later
                    && may_delete(input, change, id)
                    && !loses_data
                    && !too_many.contains(id);
                surprises.push(Surprise { id: id.clone(), kind: SurpriseKind::Delete, is_covered });
            }
            if let Some(id) = &change.id
                && writes(change)
                && !self.allows_write(id)
            {
                // An adoption writes over what is somebody else's.
                let is_covered = change.action != Action::Adopt;
                surprises.push(Surprise { id: id.clone(), kind: SurpriseKind::Write, is_covered });
            }
        }
        for id in parked(plan).filter(|id| !self.writes.contains(id)) {
            surprises.push(Surprise { id: id.clone(), kind: SurpriseKind::Write, is_covered: true });
        }
        let removed: HashSet<&ResourceId> = plan.changes.iter().flat_map(Change::removes).collect();
        // An impact of something that has no name yet is judged in the round that names it.
        for gate in gates(plan).filter(|it| !it.given && !self.gates.contains(&it.flag)) {
            // An approved delete was judged together with what takes its place.
            for id in gate.ids.iter().filter(|id| !self.deletes.contains(id)) {
                let kind = if removed.contains(id) { SurpriseKind::Delete } else { SurpriseKind::Write };
                surprises.retain(|it| it.id != *id);
                surprises.push(Surprise { id: id.clone(), kind, is_covered: false });
            }
        }
        surprises
    }
}

/// Whether `id`, which `change` deletes, is the stack's own or is given up by a flag.
fn may_delete(input: Input<'_>, change: &Change, id: &ResourceId) -> bool {
    let is_named = change.id.iter().chain([id]).any(|it| input.options.may_replace(it));
    is_named
        || input.is_on_record(id)
        || input.options_of(change.id.as_ref().unwrap_or(id)).on_conflict == OnConflict::Replace
}

/// Why a run stops whose surprises were not approved.
pub(super) fn refusal(plan: &Plan, surprises: &[Surprise]) -> Problem {
    let of_kind = |kind| surprises.iter().filter(|it| it.kind == kind).map(|it| it.id.clone()).collect();
    let (deletes, writes) = (of_kind(SurpriseKind::Delete), of_kind(SurpriseKind::Write));
    Reason::BeyondPlan { deletes, writes, lacking: plan.missing_consents().cloned().collect() }.into()
}
