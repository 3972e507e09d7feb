//! Tells whether a saved plan still holds: it does while nothing has moved that it writes, keeps or drops.

use std::collections::BTreeSet;

use serde_json::json;
use tendon_arm::{Json, ResourceId};

use crate::body::{Body, writable};
use crate::compare::settable;
use crate::inventory::Inventory;
use crate::{Action, Change, Input, Observation};

pub(crate) fn fingerprint(inventory: &Inventory<'_>, changes: &[Change]) -> String {
    let input = inventory.input;
    let digests = changes.iter().filter(|change| change.action != Action::None).map(|change| {
        let touched = change.id.iter().chain(&change.replaces);
        let live: Json = if input.options.has_first_fingerprint {
            touched
                .map(|id| json!(input.live(id).map(|live| writable(&input.options.rules, id, live))))
                .collect()
        } else {
            json!([diffs_of(change), touched.map(|id| at_stake(inventory, change, id)).collect::<Json>()])
        };
        let body = change.id.as_ref().and_then(|id| inventory.final_body(id));
        input.secrets.digest(&json!([change.id, change.action, change.replaces, body, live]))
    });
    input.secrets.digest(&digests.collect())
}

/// Adds what a stack's deployment drops, also of resources that do not change.
pub(crate) fn with_drops(input: Input<'_>, fingerprint: String, lowered: &[Change]) -> String {
    if input.options.has_first_fingerprint {
        return fingerprint;
    }
    let dropping = lowered.iter().filter(|it| !it.diffs.is_empty() || it.action == Action::Delete);
    let drops: Json = dropping.map(|it| json!([it.id, diffs_of(it)])).collect();
    input.secrets.digest(&json!([fingerprint, drops]))
}

/// Adds the role assignments of others that go with what is deleted.
pub(crate) fn with_grants(input: Input<'_>, fingerprint: String, changes: &[Change]) -> String {
    let grants: BTreeSet<&str> = changes.iter().flat_map(Change::lost_grants).map(ResourceId::key).collect();
    if grants.is_empty() { fingerprint } else { input.secrets.digest(&json!([fingerprint, grants])) }
}

fn diffs_of(change: &Change) -> Json {
    change.diffs.iter().map(|it| json!([it.path, it.before, it.after])).collect()
}

/// What `change` deletes, or keeps, of the live `id`. What it overwrites is in its diffs.
fn at_stake(inventory: &Inventory<'_>, change: &Change, id: &ResourceId) -> Json {
    let (input, verdicts) = (inventory.input, inventory.verdicts);
    let Some(Observation::Present { body: live, api_version }) = input.observed.resources.get(id) else {
        return Json::Null;
    };
    // A Reader may have made the plan, who cannot list these. Then any difference shows in the diffs.
    if input.rules(id).is_read_by_list(id) || change.action == Action::Detach {
        return Json::Null;
    }
    let write =
        inventory.next_write(id).and_then(|node| input.desired(node).zip(verdicts.pending_body(node)));
    match write {
        Some((desired, body)) if !change.removes().any(|it| it == id) => {
            let carriage = input.carriage(desired, body);
            let kept: Json = change.kept.iter().map(|it| json!([it.path, it.value])).collect();
            json!([carriage.values().collect::<Vec<_>>(), kept, input.seen(verdicts, id, body, live)])
        }
        _ => json!(settable(&input.subject(id), api_version, &Body::without_nulls(live))),
    }
}
