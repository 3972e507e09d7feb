//! Warns of a new resource whose name a soft-deleted one still holds.
//!
//! It is no refusal: reports differ on whether a plain PUT recovers the old resource or fails.

use tendon_arm::same_name;

use super::{Draft, named};
use crate::body::member;
use crate::{Listing, Problem, Verdict};

impl Draft<'_> {
    pub(super) fn check_graves(&mut self) {
        for (node, desired) in self.pending() {
            let (id, rules) = (&desired.id, self.input.rules(&desired.id));
            let Some((list, subscription)) = rules.deleted_list.as_ref().zip(id.subscription()) else {
                continue;
            };
            let properties = member(&self.bodies[&node], "properties");
            let recovers = rules.recover.iter().all(|(name, value)| {
                let given = properties.and_then(|properties| member(properties, name));
                given.is_some_and(|given| same_name(&given.to_string(), &value.to_string()))
            });
            if recovers || !matches!(self.verdicts.get(node), Some(Verdict::Create(_))) {
                continue;
            }
            let path = format!("/subscriptions/{subscription}/providers/{list}");
            // Whoever may deploy to one group often may not list the subscription. That costs only foresight.
            let deleted = self.list(Listing { path, api_version: desired.api_version.clone(), filter: None });
            if deleted.unwrap_or_default().iter().any(|(grave, _)| same_name(grave.name(), id.name())) {
                let settings: Vec<String> = rules
                    .recover
                    .iter()
                    .map(|(name, value)| format!("`properties.{name}` to {value}"))
                    .collect();
                let message =
                    format!("{} has the name of a soft-deleted resource, so Azure may refuse it", named(id));
                let help =
                    format!("to bring that one back, set {}; or else purge it", settings.join(" and "));
                let location = self.input.graph.nodes[node].location.as_ref();
                self.warnings.push(Problem::about(id, message).help(help).at(location));
            }
        }
    }
}
