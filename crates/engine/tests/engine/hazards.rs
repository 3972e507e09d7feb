//! Combinations in which a plan could lose something, or walk into a refusal.

use serde_json::json;
use tendon_arm::Json;
use tendon_engine::{Driver, Status, Unattended};
use tendon_plan::{ActionOnUnmanage, OnConflict, OnFailure};
use tendon_sandbox::Fault;

use crate::templates::*;
use crate::world::{World, assert_order, changes, diffs, id, worded};

const FIREWALL: &str = "Network/networkSecurityGroups/nsg";

fn rule(name: &str, priority: u32) -> Json {
    resource(&format!("{FIREWALL}/securityRules/{name}"), rule_properties(priority, "Allow"))
}

fn listing(subnet: &str, prefix: &str) -> Json {
    network(json!({"subnets": [{"name": subnet, "properties": {"addressPrefix": prefix}}]}))
}

/// An identity, and a module that grants it a role under a name that is known only once it exists.
fn deferred_grant() -> [Json; 2] {
    let inner = template([with(grant(NEW, "[parameters('p')]"), json!({"name": "[parameters('p')]"}))]);
    let inner = with(inner, json!({"parameters": {"p": {"type": "string"}}}));
    let module = module("late", json!({"p": {"value": principal_of("worker")}}), inner);
    [identity("worker"), after(module, &["ManagedIdentity/userAssignedIdentities/worker"])]
}

#[test]
fn a_replaced_parent_starts_without_its_old_children() {
    let world = World::with(&template([resource(FIREWALL, json!({})), rule("old", 100)]));
    let moved = with(resource(FIREWALL, json!({})), json!({"location": "northeurope"}));
    world.apply(&template([moved, rule("new", 100)]));
    assert_eq!(world.names("securityRules"), ["new"]);
}

#[test]
fn a_leaving_child_makes_room_for_a_listed_one() {
    let world = World::with(&template([network(json!({})), subnet("old", "10.0.1.0/24")]));
    assert_eq!(world.apply(&template([listing("new", "10.0.1.0/24")])), ["DELETE old", "PUT net"]);
    assert_eq!(world.names("subnets"), ["new"]);
}

#[test]
fn a_listed_child_that_is_in_use_is_not_dropped() {
    let world = World::with(&template([listing("old", "10.0.1.0/24"), interface("nic", "old")]));
    let still_used = template([listing("new", "10.0.2.0/24"), interface("nic", "old")]);
    assert!(world.refusal(&still_used).contains("which `networkInterfaces/nic` uses"));

    let both_gone = template([listing("new", "10.0.2.0/24")]);
    assert_eq!(changes(&world.plan(&both_gone)), ["Update net", "Delete old", "Delete nic"]);
    assert_eq!(world.apply(&both_gone), ["DELETE nic", "PUT net"]);
}

#[test]
fn a_lock_that_was_lifted_for_a_failed_swap_comes_back() {
    let locked = |name: &str, assignment| {
        template([lock(&format!("Authorization/locks/{name}"), "CanNotDelete"), grant(assignment, ALICE)])
    };
    let world = World::with(&locked("old", OLD));
    world.fail("PUT", &format!("*/{NEW}"));
    assert_eq!(world.try_apply(&locked("new", NEW)).status, Status::Failed);
    assert_order(&world.writes(), &["DELETE old", "PUT old"]);
    world.assert_settled(&locked("old", OLD));
}

#[test]
fn a_deny_rule_that_must_step_behind_an_allow_rule_is_warned_of() {
    let rules = |deny: &str, priority| {
        let deny = resource(&format!("{FIREWALL}/securityRules/{deny}"), rule_properties(priority, "Deny"));
        template([resource(FIREWALL, json!({})), deny, rule("allow", priority + 1)])
    };
    let warnings = |priority| World::with(&rules("old", priority)).plan(&rules("new", priority)).warnings;
    assert!(worded(&warnings(100)[0]).message.ends_with("priority 102 meanwhile, past `allow`"));
    assert!(warnings(200).is_empty());
}

fn vault_with_policy(tag: &str, principal: &str) -> Json {
    let vault = resource("KeyVault/vaults/kv", json!({"accessPolicies": []}));
    let policies = json!({"accessPolicies": [{"objectId": principal, "permissions": {"secrets": ["get"]}}]});
    let policy = resource("KeyVault/vaults/kv/accessPolicies/add", policies);
    let last = after(
        with(identity("last"), json!({"tags": {"of": principal}})),
        &["KeyVault/vaults/kv/accessPolicies/add"],
    );
    template([with(vault, json!({"tags": {"v": tag}})), policy, last])
}

#[test]
fn a_part_that_its_parents_write_reset_is_written_after_a_failure() {
    let world = World::with(&vault_with_policy("1", ALICE));
    world.fail("PUT", "*/add");
    assert_eq!(world.try_apply(&vault_with_policy("2", ALICE)).status, Status::Failed);
    world.heal();
    assert_eq!(world.apply(&vault_with_policy("2", ALICE)), ["PUT add"]);
}

#[test]
fn a_part_shows_its_own_changes_beside_its_parents() {
    let plan = World::with(&vault_with_policy("1", ALICE)).plan(&vault_with_policy("2", BOB));
    assert!(diffs(&plan).iter().any(|path| path.contains(BOB)));
}

#[test]
fn a_rollback_says_that_added_access_stays() {
    let mut world = World::with(&vault_with_policy("1", ALICE));
    world.options.on_failure = OnFailure::Rollback;
    world.fail("PUT", "*/last");
    let outcome = world.try_apply(&vault_with_policy("1", BOB));
    assert!(tendon_report::irreversible(&outcome.rounds[0].changes[1]).is_some());
    assert!(worded(&outcome.left[0]).message.contains("the access that it granted"));
}

#[test]
fn what_the_template_still_reads_is_detached() {
    let world = World::with(&template([identity("worker")]));
    let reader = template([grant(NEW, &principal_of("worker"))]);
    assert_eq!(world.apply(&reader), [format!("PUT {NEW}")]);
    assert_eq!(world.owned(), [NEW.to_owned()].into());
}

#[test]
fn a_failed_replacement_does_not_claim_to_have_brought_data_back() {
    let mut world = World::with(&template([storage("data")]));
    world.options.replace.push(id("Storage/storageAccounts/data"));
    world.inject(Fault::refuse("PUT", "*/data", 403, "AuthorizationFailed").once());
    let outcome = world.try_apply(&template([with(storage("data"), json!({"location": "eastus"}))]));
    assert_eq!(
        worded(&outcome.problems[0]).notes.last().unwrap(),
        "`data` was put back, but without any data that it held"
    );
}

#[test]
fn a_new_lock_waits_for_what_is_deferred() {
    let lock = lock("Authorization/locks/freeze", "ReadOnly");
    let writes = World::new().apply(&template([lock].into_iter().chain(deferred_grant())));
    assert_eq!((writes.len(), writes[2].as_str()), (3, "PUT freeze"));
}

#[test]
fn a_lock_inside_a_replaced_resource_goes_first() {
    let lock =
        lock("Storage/storageAccounts/data/providers/Microsoft.Authorization/locks/keep", "CanNotDelete");
    let mut world = World::with(&template([storage("data"), setting("logs", "w", &["Read"]), lock]));
    world.options.replace = vec![id("Storage/storageAccounts/data")];
    let writes = world.apply(&template([with(storage("data"), json!({"location": "northeurope"}))]));
    assert_order(&writes, &["DELETE keep", "DELETE logs", "DELETE data"]);
}

#[test]
fn a_foreign_setting_is_a_holder_even_if_its_target_is_replaced() {
    let mut world = World::with(&template([storage("data")]));
    let theirs = setting("theirs", "w", &["Read"])["properties"].clone();
    world.seed(
        &id("Storage/storageAccounts/data/providers/Microsoft.Insights/diagnosticSettings/theirs"),
        json!({"properties": theirs}),
    );
    world.options.replace = vec![id("Storage/storageAccounts/data")];
    let moved = with(storage("data"), json!({"location": "northeurope"}));
    assert!(
        world
            .refusal(&template([moved, setting("ours", "w", &["Read"])]))
            .contains("`theirs` sends the same logs")
    );
}

#[test]
fn a_holder_that_is_to_be_detached_stays_while_something_is_deferred() {
    let mut world = World::with(&template([grant(OLD, ALICE)]));
    world.options.action_on_unmanage = ActionOnUnmanage::DetachAll;
    let next = template([grant(NEW, ALICE)].into_iter().chain(deferred_grant()));
    assert!(world.refusal(&next).contains("`detachAll` leaves it in Azure"));
}

#[test]
fn foreign_resources_are_not_deleted_to_trade_their_keys() {
    let world = World::with(&template([network(json!({}))]));
    for (name, prefix) in [("a", "10.0.1.0/24"), ("b", "10.0.2.0/24")] {
        world.seed(
            &id(&format!("Network/virtualNetworks/net/subnets/{name}")),
            json!({"properties": {"addressPrefix": prefix}}),
        );
    }
    let traded = template([network(json!({})), subnet("a", "10.0.2.0/24"), subnet("b", "10.0.1.0/24")]);
    assert!(world.refusal(&traded).contains("tendon stack adopt"));
}

#[test]
fn a_stale_read_does_not_excuse_a_refused_delete() {
    let world = World::with(&template([identity("worker")]));
    world.inject(Fault::refuse("GET", "*/worker", 404, "ResourceNotFound").once());
    world.fail("DELETE", "*/worker");
    assert_eq!(world.try_apply(&template([])).status, Status::Failed);
    assert!(world.owned().contains("worker"));
}

#[test]
fn a_stale_read_does_not_lift_protection() {
    let mut world = World::with(&template([identity("worker")]));
    world.options.protect = vec!["worker".to_owned().into()];
    world.inject(Fault::refuse("GET", "*/worker", 404, "ResourceNotFound").once());
    world.try_apply(&template([]));
    assert_eq!(world.names("userAssignedIdentities"), ["worker"]);
}

#[test]
fn a_write_that_depends_on_the_lock_that_blocks_it_is_refused() {
    let frozen = after(identity("worker"), &["Authorization/locks/freeze"]);
    let refusal = World::new().refusal(&template([lock("Authorization/locks/freeze", "ReadOnly"), frozen]));
    assert!(refusal.contains("which would block it"));
}

fn submit(world: &World, template: &Json) -> Status {
    let mut job = world.job(template);
    job.settings.driver = Driver::Stack;
    world.run(job, &Unattended).unwrap().status
}

#[test]
fn a_stack_takes_back_what_a_failed_prune_left_detached() {
    let (world, both) = (World::new(), template([identity("a"), identity("b")]));
    submit(&world, &both);
    world.fail("DELETE", "*/b");
    assert_eq!(submit(&world, &template([identity("a")])), Status::Failed);
    world.heal();
    submit(&world, &both);
    let stack = world.live(&id("Resources/deploymentStacks/main")).unwrap();
    assert_eq!(stack["properties"]["resources"].as_array().unwrap().len(), 2);
}

#[test]
fn a_stack_does_not_prune_a_missing_child_that_comes_back_inline() {
    let world = World::new();
    submit(
        &world,
        &template([network(json!({})), after(subnet("a", "10.0.1.0/24"), &["Network/virtualNetworks/net"])]),
    );
    world.meanwhile(|sandbox| sandbox.remove(&id("Network/virtualNetworks/net"))).unwrap();
    assert_eq!(submit(&world, &template([listing("a", "10.0.1.0/24")])), Status::Done);
    assert_eq!(world.names("subnets"), ["a"]);
}

#[test]
fn a_stack_trades_keys_by_deleting_both_holders_since_it_writes_in_no_order() {
    let ranges = |a, b| {
        let subnets = [subnet("a", a), subnet("b", b)].map(|it| after(it, &["Network/virtualNetworks/net"]));
        template([network(json!({}))].into_iter().chain(subnets))
    };
    let world = World::new();
    assert_eq!(submit(&world, &ranges("10.0.1.0/24", "10.0.2.0/24")), Status::Done);
    assert_eq!(submit(&world, &ranges("10.0.2.0/24", "10.0.1.0/24")), Status::Done);
    assert_eq!(world.writes()[..2], ["DELETE a", "DELETE b"]);
}

#[test]
fn a_stack_prunes_what_a_failed_update_made() {
    let secure = |resources: Vec<Json>| {
        with(template(resources), json!({"parameters": {"secret": {"type": "securestring"}}}))
    };
    let mut world = World::new();
    world.parameters = json!({"secret": {"value": "correct horse"}});
    submit(&world, &secure(vec![storage("data")]));
    world.fail("PUT", "*/data");
    let more = vec![identity("a"), after(storage("data"), &["ManagedIdentity/userAssignedIdentities/a"])];
    assert_eq!(submit(&world, &secure(more)), Status::Failed);
    world.heal();
    let mut job = world.job(&secure(vec![storage("data")]));
    job.settings.driver = Driver::Stack;
    let outcome = world.run(job, &Unattended).unwrap();
    assert!(world.names("userAssignedIdentities").is_empty(), "{:?}", outcome.rounds[0].warnings);
}

#[test]
fn a_child_that_leaves_its_list_stays_owned_if_the_run_stops() {
    let world = World::with(&template([listing("a", "10.0.1.0/24")]));
    world.fail("PUT", "*/subnets/a");
    world.try_apply(&template([
        network(json!({})),
        after(subnet("a", "10.0.1.0/24"), &["Network/virtualNetworks/net"]),
    ]));
    world.heal();
    assert_eq!(world.apply(&template([network(json!({}))])), ["DELETE a"]);
}

#[test]
fn an_assignment_at_another_scope_is_not_kept_instead() {
    let mut world = World::with(&template([storage("data"), grant(OLD, ALICE)]));
    (world.options.action_on_unmanage, world.options.on_conflict) =
        (ActionOnUnmanage::DetachAll, OnConflict::Keep);
    let narrower = with(grant(OLD, ALICE), json!({"scope": id("Storage/storageAccounts/data")}));
    assert!(world.refusal(&template([storage("data"), narrower])).contains("does not do the same job"));
}

#[test]
fn a_subnet_is_not_kept_instead_of_one_that_others_name() {
    let mut world = World::with(&template([network(json!({}))]));
    world.seed(
        &id("Network/virtualNetworks/net/subnets/theirs"),
        json!({"properties": {"addressPrefix": "10.0.1.0/24"}}),
    );
    world.options.on_conflict = OnConflict::Keep;
    let next = template([network(json!({})), subnet("ours", "10.0.1.0/24"), interface("nic", "ours")]);
    assert!(world.refusal(&next).contains("cannot be kept instead"));
}

#[test]
fn a_key_that_goes_with_a_replaced_parent_is_taken_only_after_that() {
    let narrow = with(grant(OLD, ALICE), json!({"scope": id("Storage/storageAccounts/data")}));
    let mut world = World::with(&template([storage("data"), narrow]));
    world.options.replace = vec![id("Storage/storageAccounts/data")];
    let next = template([with(storage("data"), json!({"location": "northeurope"})), grant(OLD, ALICE)]);
    let (delete, put) = (format!("DELETE {OLD}"), format!("PUT {OLD}"));
    assert_eq!(world.apply(&next), [&delete, "DELETE data", "PUT data", &put]);
}

#[test]
fn a_leaving_read_only_lock_is_lifted_before_keys_are_listed() {
    const ACCOUNT: &str = "Storage/storageAccounts/data";
    let read_only = lock(&format!("{ACCOUNT}/providers/Microsoft.Authorization/locks/still"), "ReadOnly");
    let world = World::with(&template([storage("data"), read_only]));
    let key = format!("[listKeys('{}', '2024-01-01').keys[0].value]", id(ACCOUNT));
    let alerts = resource("Insights/actionGroups/alerts", json!({"webhookReceivers": [{"serviceUri": key}]}));
    assert_eq!(world.apply(&template([storage("data"), alerts])), ["DELETE still", "PUT alerts"]);
}

#[test]
fn a_plan_says_that_a_lock_would_stop_the_rollback_of_a_create() {
    let locked = lock("Authorization/locks/keep", "CanNotDelete");
    let plan = World::with(&template([locked.clone()])).plan(&template([locked, identity("new")]));
    assert_eq!(
        tendon_report::irreversible(&plan.changes[1]).as_deref(),
        Some("lock `keep` would stop its delete")
    );
}

#[test]
fn what_holds_a_retained_resource_stays_while_something_is_deferred() {
    let scoped =
        format!("Storage/storageAccounts/data/providers/Microsoft.Authorization/roleAssignments/{OLD}");
    let mut world =
        World::with(&template([storage("data"), resource(&scoped, grant(OLD, BOB)["properties"].clone())]));
    world.options.retain = vec![OLD.to_owned().into()];
    world.apply(&template(deferred_grant()));
    assert_eq!(world.names("storageAccounts"), ["data"]);
}

#[test]
fn a_rollback_takes_a_new_lock_away_first() {
    let mut world = World::new();
    world.options.on_failure = OnFailure::Rollback;
    world.fail("PUT", "*/fails");
    let made = after(identity("made"), &["Authorization/locks/keep"]);
    let fails = after(identity("fails"), &["ManagedIdentity/userAssignedIdentities/made"]);
    let outcome = world.try_apply(&template([lock("Authorization/locks/keep", "CanNotDelete"), made, fails]));
    assert_eq!(outcome.status, Status::RolledBack);
    assert_order(&world.writes(), &["DELETE keep", "DELETE made"]);
}
