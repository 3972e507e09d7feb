//! Swaps whose writes the template holds apart.

use serde_json::json;
use tendon_arm::Json;
use tendon_engine::Status;
use tendon_sandbox::Fault;

use crate::templates::*;
use crate::world::{World, assert_order, changes};

const FIRST: &str = "Storage/storageAccounts/data/providers/Microsoft.Insights/diagnosticSettings/a";
const THIRD: &str = "00000000-0000-4000-8000-00000000000c";
const FOURTH: &str = "00000000-0000-4000-8000-00000000000d";
const CAROL: &str = "cccccccc-0000-4000-8000-000000000003";

fn assignment(name: &str) -> String {
    format!("Authorization/roleAssignments/{name}")
}

fn joined() -> Json {
    logging([setting("both", "logs", &["Read", "Write"])])
}

/// One setting split in two, with the resource at `path` between the halves.
fn split_around(between: Json, path: &str) -> Json {
    let second = after(setting("b", "logs", &["Write"]), &[path]);
    logging([setting("a", "logs", &["Read"]), after(between, &[FIRST]), second])
}

#[test]
fn a_write_between_those_of_a_swap_is_sent_and_undone_with_them() {
    let split = split_around(grant(NEW, ALICE), &assignment(NEW));
    let world = World::with(&joined());
    world.inject(Fault::refuse("PUT", "*/b", 403, "AuthorizationFailed").once());
    assert_eq!(world.try_apply(&split).status, Status::Failed);
    world.assert_settled(&joined());
    assert_eq!(world.apply(&split), ["DELETE both", "PUT a", &format!("PUT {NEW}"), "PUT b"]);
}

#[test]
fn a_swap_is_refused_if_a_write_in_between_could_not_be_undone() {
    let split = split_around(storage("more"), "Storage/storageAccounts/more");
    let refusal = World::with(&joined()).refusal(&split);
    assert!(refusal.contains("`storageAccounts/more` must be written in between"), "{refusal}");
}

#[test]
fn a_swap_is_refused_if_it_reads_its_own_write() {
    let reading = with(
        after(setting("b", "logs", &["Write"]), &[FIRST]),
        json!({"properties": {"eventHubName": read(FIRST, "workspaceId")}}),
    );
    let refusal = World::with(&joined()).refusal(&logging([setting("a", "logs", &["Read"]), reading]));
    assert!(refusal.contains("reads what the swap itself writes"), "{refusal}");
}

#[test]
fn a_declared_holder_is_back_after_a_failure_in_a_swap_that_it_waits_for() {
    // `NEW` needs the key of `OLD`, whose own write waits for the replacement of `THIRD`.
    let before = template([grant(OLD, ALICE), grant(THIRD, BOB)]);
    let next = template([
        grant(NEW, ALICE),
        after(grant(THIRD, CAROL), &[&assignment(NEW)]),
        after(grant(OLD, FOURTH), &[&assignment(THIRD)]),
    ]);
    let world = World::with(&before);
    world.inject(Fault::refuse("PUT", &format!("*/{THIRD}"), 403, "AuthorizationFailed").once());
    assert_eq!(world.try_apply(&next).status, Status::Failed);
    world.assert_settled(&before);
    world.apply(&next);
}

#[test]
fn delete_first_leaves_a_holder_with_its_successor_where_one_swap_is_not_possible() {
    let mut world = World::with(&template([grant(OLD, ALICE), grant(THIRD, BOB)]));
    world.options.delete_first = vec!["Microsoft.Authorization/roleAssignments".into()];
    let writes = world.apply(&template([
        grant(FOURTH, CAROL),
        after(storage("more"), &[&assignment(FOURTH)]),
        after(grant(NEW, ALICE), &["Storage/storageAccounts/more"]),
    ]));
    let [unexplained, first, holder, successor] =
        [("DELETE", THIRD), ("PUT", FOURTH), ("DELETE", OLD), ("PUT", NEW)]
            .map(|(verb, name)| format!("{verb} {name}"));
    assert_eq!(writes, [unexplained, first, "PUT more".into(), holder, successor]);
}

#[test]
fn delete_first_for_locks_sets_the_new_lock_after_the_deletes_that_it_would_stop() {
    let locked = |name: &str| lock(&format!("Authorization/locks/{name}"), "CanNotDelete");
    let mut world = World::with(&template([locked("old"), identity("leaving")]));
    world.options.delete_first = vec!["Microsoft.Authorization/locks".into()];
    assert_eq!(world.apply(&template([locked("new")])), ["DELETE old", "DELETE leaving", "PUT new"]);
}

/// The writes that replace a locked storage account, while a swap takes the name of an assignment on it.
fn replace_beside_swap(account_waits_for: &[&str]) -> Vec<String> {
    let on_account = |path: &str| format!("Storage/storageAccounts/data/providers/Microsoft.{path}");
    let scoped = resource(&on_account(&assignment(NEW)), grant(NEW, BOB)["properties"].clone());
    let locked = lock(&on_account("Authorization/locks/keep"), "CanNotDelete");
    let mut world = World::with(&template([storage("data"), scoped, locked, grant(OLD, ALICE)]));
    world.options.replace = vec![crate::world::id("Storage/storageAccounts/data")];
    let moved = with(after(storage("data"), account_waits_for), json!({"location": "northeurope"}));
    world.apply(&template([grant(NEW, ALICE), moved]))
}

#[test]
fn a_holder_inside_a_replaced_resource_goes_with_that_unless_it_is_needed_earlier() {
    let (deleted, written) = (format!("DELETE {NEW}"), format!("PUT {NEW}"));
    assert_order(&replace_beside_swap(&[]), &["DELETE keep", &deleted, "DELETE data", &written]);
    assert_order(
        &replace_beside_swap(&[&assignment(NEW)]),
        &["DELETE keep", &deleted, &written, "DELETE data"],
    );
}

#[test]
fn a_holder_whose_key_may_be_wanted_by_something_deferred_waits_until_that_is_known() {
    let mut next = deferred(grant(NEW, ALICE));
    next["resources"].as_array_mut().unwrap().push(grant(OLD, BOB));
    let world = World::with(&template([grant(OLD, ALICE)]));
    assert!(changes(&world.plan(&next)).contains(&format!("Replace {OLD}")));
    world.fail("PUT", "*/worker");
    world.try_apply(&next);
    assert_eq!(world.writes(), ["PUT worker!"]);
    world.heal();
    world.apply(&next);
}

#[test]
fn a_holder_that_goes_with_what_it_uses_is_back_if_its_own_successor_fails() {
    const FIREWALL: &str = "Network/networkSecurityGroups/nsg";
    let estate = |region: &str, name: &str| {
        let guard = json!({"properties": {"networkSecurityGroup": {"id": crate::world::id(FIREWALL)}}});
        let guarded = after(with(subnet(name, "10.0.1.0/24"), guard), &["Network/virtualNetworks/net"]);
        template([
            network(json!({})),
            guarded,
            with(resource(FIREWALL, json!({})), json!({"location": region})),
        ])
    };
    let world = World::with(&estate("westeurope", "old"));
    world.fail("PUT", "*/new");
    assert_eq!(world.try_apply(&estate("northeurope", "new")).status, Status::Failed);
    world.assert_settled(&estate("westeurope", "old"));
    world.heal();
    assert_eq!(
        world.apply(&estate("northeurope", "new")),
        ["DELETE old", "DELETE nsg", "PUT nsg", "PUT new"]
    );
}
