//! An identity that is deleted and made again has another principal, and none of its credentials. So a file
//! that reads it, or declares something in it, is deployed too, though it has not changed.

use std::collections::BTreeSet;

use tendon_arm::ResourceId;
use tendon_plan::{Action, FileRole, Plan};

use super::Push;

impl Push {
    /// What the base declared, and this plan makes anew or a push that failed may have.
    pub(super) fn remade(&self, plan: &Plan) -> Vec<ResourceId> {
        let is_second_try = self.changes.range.is_second_try();
        let mut remade = Vec::new();
        for change in &plan.changes {
            let Some(id) = &change.id else { continue };
            let Some(record) = self.intent.recorded.resources.get(id) else { continue };
            // What the first try has replaced needs only an update now.
            let is_made = matches!(change.action, Action::Create | Action::Replace)
                || (is_second_try && change.action == Action::Update);
            if record.adopted && self.intent.declared.contains(id) && (is_made || record.unfinished) {
                remade.push(id.clone());
            }
        }
        remade
    }

    pub(super) fn readers_of_remade(&self) -> BTreeSet<String> {
        let remade = self.remade(&self.proposal.plan);
        let mut readers = BTreeSet::new();
        for (_, file) in self.intent.unchanged.files.iter().filter(|(role, _)| *role != FileRole::Mirror) {
            let is_inside = |id: &ResourceId| remade.iter().any(|outer| id.is_within(outer));
            if file.reads.iter().any(|id| remade.contains(id))
                || file.declares.iter().any(|it| is_inside(&it.id))
            {
                readers.insert(file.path.clone());
            }
        }
        // A changed file is deployed anyway. But a push that failed may have deployed it as it is now.
        for unit in self.intent.new.units.iter().filter(|unit| !unit.is_generated) {
            if self.changes.olds.len() > 1 && unit.preview.reads.iter().any(|id| remade.contains(id)) {
                readers.insert(unit.label().to_owned());
            }
        }
        readers
    }
}
