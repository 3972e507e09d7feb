//! The `protect` and `retain` patterns of the base commit, which stand for the marks that a state would
//! have, and its gates.

use serde::Deserialize;
use tendon_diagnostics::Diagnostic;
use tendon_plan::{Change, ImpactKind, Options, Pattern, Plan};

use crate::changes::{Changes, Line, in_old_commit};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Guards {
    protect: Vec<Pattern>,
    retain: Vec<Pattern>,
    gates: Vec<ImpactKind>,
}

impl Guards {
    /// Reads the first of `places` that the base has.
    pub(super) fn of_base(changes: &Changes, places: &[String]) -> Result<Self, Diagnostic> {
        let base = &changes.olds[0];
        let Some(place) = places.iter().find(|it| base.tree.files.has(it)) else {
            return Ok(Self::default());
        };
        match toml::from_str(base.tree.files.text(place)?.text()) {
            Ok(guards) => Ok(guards),
            Err(_) if changes.request.skips(place) => Ok(Self::default()),
            Err(error) => {
                let error = Diagnostic::error(format!("cannot read `{place}`: {}", error.message()));
                let help = format!("to go on without its guards, {}", Line::Skip(place.clone()).how());
                Err(in_old_commit(error, base.commit.as_deref()).help(help))
            }
        }
    }

    /// Adds those that bear on `plan`, and says whether any was new. Any pattern may match what a delete
    /// takes along, which no plan lists.
    pub(super) fn hold(&self, plan: &Plan, options: &mut Options) -> bool {
        let removes = plan.changes.iter().flat_map(Change::removes).next().is_some();
        let mut has_added = false;
        for (old, new) in [(&self.protect, &mut options.protect), (&self.retain, &mut options.retain)] {
            for pattern in old {
                if removes && !new.contains(pattern) {
                    new.push(pattern.clone());
                    options.inherited.push(pattern.clone());
                    has_added = true;
                }
            }
        }
        for kind in &self.gates {
            if !options.gates.contains(kind) && plan.impact.iter().any(|it| it.kind == *kind) {
                options.gates.push(*kind);
                has_added = true;
            }
        }
        has_added
    }
}
