//! Holders: finding them, swapping them, and leaving alone those that are not ours.

use serde_json::json;
use tendon_arm::Json;
use tendon_engine::Status;
use tendon_plan::OnConflict;
use tendon_sandbox::{Effect, Fault};

use crate::templates::*;
use crate::world::{World, assert_order, changes, id, impact, worded};

fn firewall(rules: &[(&str, u32, &str)]) -> Json {
    let rule = |&(name, priority, access): &(&str, u32, &str)| {
        resource(
            &format!("Network/networkSecurityGroups/nsg/securityRules/{name}"),
            rule_properties(priority, access),
        )
    };
    template(
        [resource("Network/networkSecurityGroups/nsg", json!({}))].into_iter().chain(rules.iter().map(rule)),
    )
}

#[test]
fn one_holder_makes_room_for_two() {
    let world = World::with(&logging([setting("both", "logs", &["Read", "Write"])]));
    let writes = world.apply(&logging([setting("a", "logs", &["Read"]), setting("b", "logs", &["Write"])]));
    assert_eq!(writes, ["DELETE both", "PUT a", "PUT b"]);
}

#[test]
fn two_holders_make_room_for_one_and_both_come_back_if_it_fails() {
    let before = logging([setting("a", "logs", &["Read"]), setting("b", "logs", &["Write"])]);
    let after = logging([setting("all", "logs", &["allLogs"])]);
    let world = World::with(&before);
    world.fail("PUT", "*/all");
    assert_eq!(world.try_apply(&after).status, Status::Failed);
    assert_eq!(world.writes(), ["DELETE a", "DELETE b", "PUT all!", "PUT b", "PUT a"]);
    world.assert_settled(&before);
    world.heal();
    assert_eq!(world.apply(&after), ["DELETE a", "DELETE b", "PUT all"]);
}

#[test]
fn if_the_second_of_two_fails_the_first_gives_way_to_the_holder() {
    let before = logging([setting("both", "logs", &["Read", "Write"])]);
    let world = World::with(&before);
    world.fail("PUT", "*/b");
    world.try_apply(&logging([setting("a", "logs", &["Read"]), setting("b", "logs", &["Write"])]));
    assert_eq!(world.writes(), ["DELETE both", "PUT a", "PUT b!", "DELETE a", "PUT both"]);
    world.assert_settled(&before);
}

#[test]
fn writers_that_wait_for_each_other_still_share_one_swap() {
    let world = World::with(&logging([setting("both", "logs", &["Read", "Write"])]));
    let second = after(
        setting("a", "logs", &["Read"]),
        &["Storage/storageAccounts/data/providers/Microsoft.Insights/diagnosticSettings/b"],
    );
    let next = logging([second, setting("b", "logs", &["Write"])]);
    assert_eq!(world.plan(&next).steps.len(), 1);
    assert_eq!(world.apply(&next), ["DELETE both", "PUT b", "PUT a"]);
}

#[test]
fn a_surviving_holder_is_updated_first() {
    let world = World::with(&logging([setting("z", "logs", &["Read", "Write"])]));
    let writes = world.apply(&logging([setting("a", "logs", &["Read"]), setting("z", "logs", &["Write"])]));
    assert_eq!(writes, ["PUT z", "PUT a"]);
}

#[test]
fn two_settings_that_trade_keys_get_through_or_go_back() {
    let before = logging([setting("a", "logs", &["Read"]), setting("b", "logs", &["Write"])]);
    let after = logging([setting("a", "logs", &["Write"]), setting("b", "logs", &["Read"])]);
    let world = World::with(&before);
    assert_eq!(
        impact(&world.plan(&after), "interruption"),
        ["`diagnosticSettings/a` is deleted and made again, and is missing in between"]
    );
    world.inject(Fault::refuse("PUT", "*/a", 403, "AuthorizationFailed").once());
    assert_eq!(world.try_apply(&after).status, Status::Failed);
    world.assert_settled(&before);
    assert_eq!(world.apply(&after), ["DELETE a", "PUT b", "PUT a"]);
}

#[test]
fn a_sixth_setting_takes_the_place_of_one_that_is_leaving() {
    let settings = |names: &[&str]| logging(names.iter().map(|name| setting(name, "logs", &[name])));
    let world = World::with(&settings(&["a", "b", "c", "d", "e"]));
    assert_eq!(world.apply(&settings(&["a", "b", "c", "d", "f"])), ["DELETE e", "PUT f"]);
    assert!(world.refusal(&settings(&["a", "b", "c", "d", "f", "g"])).contains("allows 5"));
}

#[test]
fn another_sink_is_no_collision_so_the_old_setting_goes_last() {
    let world = World::with(&logging([setting("a", "logs", &["Read"])]));
    assert_eq!(world.apply(&logging([setting("b", "other", &["Read"])])), ["PUT b", "DELETE a"]);
}

#[test]
fn a_new_principal_under_the_same_name_is_replaced_and_restored_on_failure() {
    let world = World::with(&template([grant(OLD, ALICE)]));
    world.inject(Fault::refuse("PUT", "*/roleAssignments/*", 403, "AuthorizationFailed").once());
    assert_eq!(world.try_apply(&template([grant(OLD, BOB)])).status, Status::Failed);
    world.assert_settled(&template([grant(OLD, ALICE)]));
    assert_eq!(world.apply(&template([grant(OLD, BOB)])), [format!("DELETE {OLD}"), format!("PUT {OLD}")]);
}

#[test]
fn r2_a_foreign_holder_is_named_and_goes_only_by_consent() {
    let mut world = World::with(&logging([]));
    let foreign = "Storage/storageAccounts/data/providers/Microsoft.Insights/diagnosticSettings/by-policy";
    world.seed(&id(foreign), json!({"properties": setting("x", "logs", &["Read"])["properties"]}));
    let ours = logging([identity("unrelated"), setting("ours", "logs", &["Read"])]);
    assert!(world.refusal(&ours).contains("by-policy"));

    world.options.on_conflict = OnConflict::Keep;
    assert!(
        world
            .refusal(&logging([setting("ours", "logs", &["Read", "Write"])]))
            .contains("not do the same job")
    );
    assert_eq!(world.apply(&ours), ["PUT unrelated"]);
    assert!(!world.owned().contains("by-policy"));

    world.options.on_conflict = OnConflict::Replace;
    assert_eq!(world.apply(&ours), ["DELETE by-policy", "PUT ours"]);
}

#[test]
fn a_foreign_holder_that_is_put_back_stays_foreign() {
    let mut world = World::with(&template([identity("a")]));
    world.seed(
        &id(&format!("Authorization/roleAssignments/{OLD}")),
        json!({"properties": grant(OLD, ALICE)["properties"]}),
    );
    world.options.on_conflict = OnConflict::Replace;
    world.fail("PUT", &format!("*/{NEW}"));
    world.try_apply(&template([identity("a"), grant(NEW, ALICE)]));
    assert_eq!((world.names("roleAssignments"), world.owned().len()), (vec![OLD.to_owned()], 1));
}

#[test]
fn a_holder_that_would_be_detached_is_not_deleted_early() {
    let mut world = World::with(&template([grant(OLD, ALICE)]));
    world.options.action_on_unmanage = tendon_plan::ActionOnUnmanage::DetachAll;
    assert!(world.refusal(&template([grant(NEW, ALICE)])).contains("detachAll"));
}

#[test]
fn two_declarations_of_one_key_are_refused() {
    assert!(
        World::new()
            .refusal(&template([grant(OLD, ALICE), grant(NEW, ALICE)]))
            .contains("two resources with one key")
    );
}

#[test]
fn a_lock_in_the_way_of_a_swap_is_found_by_the_plan() {
    let group_lock = || lock("Authorization/locks/keep", "CanNotDelete");
    let world = World::with(&template([grant(OLD, ALICE), group_lock()]));
    assert!(
        world.refusal(&template([grant(NEW, ALICE), group_lock()])).contains("lock `keep` is in the way")
    );
    assert_eq!(
        world.apply(&template([grant(NEW, ALICE)])),
        ["DELETE keep".into(), format!("DELETE {OLD}"), format!("PUT {NEW}")]
    );
    // A new lock waits for what it would block.
    assert_eq!(world.apply(&template([group_lock(), grant(OLD, ALICE)])).last().unwrap(), "PUT keep");
}

#[test]
fn rules_that_trade_priorities_go_through_a_spare_one() {
    let before = firewall(&[("deny", 200, "Deny"), ("allow", 300, "Allow")]);
    let after = firewall(&[("deny", 300, "Deny"), ("allow", 200, "Allow")]);
    let world = World::with(&before);
    world.inject(Fault::refuse("PUT", "*/deny", 403, "AuthorizationFailed").after(1).once());
    assert_eq!(world.try_apply(&after).status, Status::Failed);
    world.assert_settled(&before);

    world.try_apply(&after);
    let sent = world.log().into_iter().filter(|entry| entry.is_write());
    let sent: Vec<_> =
        sent.map(|it| (it.method, it.body.unwrap()["properties"]["priority"].as_u64().unwrap())).collect();
    assert_eq!(sent, [("PUT".into(), 199), ("PUT".into(), 200), ("PUT".into(), 300)]);
    world.assert_settled(&after);
}

#[test]
fn a_renamed_deny_rule_is_never_lifted() {
    let world = World::with(&firewall(&[("old", 200, "Deny")]));
    assert_eq!(world.apply(&firewall(&[("new", 200, "Deny")])), ["PUT old", "PUT new", "DELETE old"]);
}

#[test]
fn a_parked_rule_that_passes_one_of_the_other_kind_is_an_impact() {
    let between = |name| firewall(&[("ahead", 199, "Allow"), (name, 200, "Deny"), ("behind", 201, "Allow")]);
    assert_eq!(
        impact(&World::with(&between("old")).plan(&between("new")), "interruption"),
        ["`securityRules/old` of `nsg` steps aside, so that a rule may deny what another allows"]
    );
    let first = |name| firewall(&[(name, 100, "Deny"), ("behind", 101, "Allow")]);
    assert_eq!(
        impact(&World::with(&first("old")).plan(&first("new")), "exposure"),
        ["`securityRules/old` of `nsg` steps aside, so that a rule may allow what another denies"]
    );
}

#[test]
fn r4_what_holds_data_is_replaced_only_by_consent_with_its_contents_after_it() {
    let container =
        || resource("Storage/storageAccounts/data/blobServices/default/containers/files", json!({}));
    let mut world = World::with(&template([storage("data"), container()]));
    let moved = template([with(storage("data"), json!({"location": "northeurope"})), container()]);
    assert!(world.refusal(&moved).contains("--replace"));
    world.options.replace = vec![id("Storage/storageAccounts/data")];
    let plan = world.plan(&moved);
    assert_eq!(changes(&plan), ["Replace data", "Create files"]);
    assert!(tendon_report::irreversible(&plan.changes[0]).is_some());
    assert_eq!(world.apply(&moved), ["DELETE files", "DELETE data", "PUT data", "PUT files"]);
}

#[test]
fn a_subnet_in_use_is_not_swapped_unless_its_user_leaves_too() {
    let site = |name, nic| template([network(json!({})), subnet(name, "10.0.1.0/24"), interface(nic, name)]);
    let world = World::with(&site("old", "nic"));
    assert!(world.refusal(&site("new", "nic")).contains("two applies"));
    assert_eq!(world.apply(&site("new", "nic2")), ["DELETE nic", "DELETE old", "PUT new", "PUT nic2"]);
}

fn alerts(names: &[&str]) -> Json {
    template(
        names.iter().map(|name| {
            resource(&format!("Insights/scheduledQueryRules/{name}"), json!({"displayName": "cpu"}))
        }),
    )
}

#[test]
fn delete_first_prunes_a_type_before_creating_any_and_restores_on_failure() {
    let mut world = World::with(&alerts(&["a", "b"]));
    world.options.delete_first = vec!["microsoft.insights/scheduledqueryrules".into()];
    world.inject(Fault::refuse("PUT", "*/d", 403, "AuthorizationFailed").once());
    world.try_apply(&alerts(&["c", "d"]));
    world.assert_settled(&alerts(&["a", "b"]));
    assert_eq!(world.apply(&alerts(&["c", "d"])), ["DELETE a", "DELETE b", "PUT c", "PUT d"]);
}

#[test]
fn a_users_own_rule_swaps_too() {
    let mut world = World::with(&alerts(&["a"]));
    let rule =
        json!({"type": "Microsoft.Insights/scheduledQueryRules", "key": ["scope", "properties.displayName"]});
    world.options.rules = serde_json::from_value(json!({"collisions": [rule]})).unwrap();
    assert_eq!(world.apply(&alerts(&["b"])), ["DELETE a", "PUT b"]);
}

#[test]
fn a_users_frozen_row_replaces_a_type_of_their_own() {
    let thing = |format| template([resource("Example/things/a", json!({ "format": format }))]);
    let mut world = World::with(&thing("csv"));
    assert_eq!(world.apply(&thing("xml")), ["PUT a"]);
    let types = ["Microsoft.Example/things"];
    let rows = json!({
        "types": [{"names": types, "data": false}],
        "frozen": [{"types": types, "paths": ["properties.format"]}],
    });
    world.options.rules = serde_json::from_value(rows).unwrap();
    assert_eq!(world.apply(&thing("csv")), ["DELETE a", "PUT a"]);
}

#[test]
fn what_a_users_row_calls_read_only_is_not_put_back() {
    let thing = |name: &str| template([resource(&format!("Example/things/{name}"), json!({}))]);
    let (mut world, old) = (World::with(&thing("old")), id("Example/things/old"));
    world.edit(&old, json!({"properties": {"runs": 7, "note": "kept"}}));
    let row = json!({"names": ["Microsoft.Example/things"], "data": false, "read-only": ["properties.runs"]});
    world.options.rules = serde_json::from_value(json!({"types": [row]})).unwrap();
    world.options.delete_first = vec!["Microsoft.Example/things".into()];
    world.fail("PUT", "*/new");
    world.try_apply(&thing("new"));
    assert_eq!(world.writes(), ["DELETE old", "PUT new!", "PUT old"]);
    let properties = &world.live(&old).unwrap()["properties"];
    assert_eq!((&properties["note"], &properties["runs"]), (&json!("kept"), &json!(null)));
}

#[test]
fn a_collision_that_no_key_foresaw_is_swapped_if_azure_names_our_leaving_holder() {
    let mut world = World::with(&logging([setting("a", "logs", &["Read"])]));
    world.options.rules = serde_json::from_value(json!({"skipRules": ["diagnostic-logs"]})).unwrap();
    assert_eq!(world.try_apply(&logging([setting("b", "logs", &["Read"])])).status, Status::Done);
    assert_eq!(world.writes(), ["PUT b!", "DELETE a", "PUT b"]);

    // One that stays is not touched, and Azure's own error is reported.
    let outcome =
        world.try_apply(&logging([setting("b", "logs", &["Read"]), setting("c", "logs", &["Read"])]));
    assert_eq!((outcome.status, world.writes()), (Status::Failed, vec!["PUT c!".to_owned()]));
    assert!(worded(&outcome.problems[0]).message.contains("Conflict"), "{:?}", outcome.problems);
}

#[test]
fn a_create_that_fails_while_polling_is_removed_before_the_holder_returns() {
    let subnets = |name| template([network(json!({})), subnet(name, "10.0.1.0/24")]);
    let world = World::with(&subnets("old"));
    world.inject(Fault::new("PUT", "*/new", Effect::FailWhilePolling { code: "InternalError".into() }));
    assert_eq!(world.try_apply(&subnets("new")).status, Status::Failed);
    assert_order(&world.writes(), &["DELETE old", "PUT new", "DELETE new", "PUT old"]);
    world.assert_settled(&subnets("old"));
}

#[test]
fn nothing_comes_between_a_swaps_delete_and_its_put() {
    let world = World::with(&template([identity("a"), grant(OLD, &principal_of("a"))]));
    world.try_apply(&template([
        with(identity("a"), json!({"tags": {"x": "y"}})),
        grant(NEW, &principal_of("a")),
    ]));
    let log = world.log();
    let delete = log.iter().position(|entry| entry.method == "DELETE").unwrap();
    assert_eq!((log[delete + 1].method.as_str(), log[delete + 1].path.ends_with(NEW)), ("PUT", true));
}

#[test]
fn a_rename_shows_what_was_set_on_the_old_resource() {
    let sending = |name| {
        template([network(json!({})), after(subnet(name, "10.0.1.0/24"), &["Network/virtualNetworks/net"])])
    };
    let world = World::with(&sending("old"));
    let endpoints = json!({"properties": {"serviceEndpoints": [{"service": "Microsoft.Sql"}]}});
    world.edit(&id("Network/virtualNetworks/net/subnets/old"), endpoints);
    assert_eq!(crate::world::diffs(&world.plan(&sending("new"))), ["properties.serviceEndpoints"]);
}

#[test]
fn a_write_that_takes_only_a_holders_name_may_follow_its_swap() {
    let world = World::with(&template([grant(OLD, ALICE)]));
    let path =
        format!("Storage/storageAccounts/data/providers/Microsoft.Authorization/roleAssignments/{OLD}");
    let namesake = resource(&path, grant(OLD, ALICE)["properties"].clone());
    let writes = world.apply(&template([
        grant(NEW, ALICE),
        after(storage("data"), &[&format!("Authorization/roleAssignments/{NEW}")]),
        after(namesake, &["Storage/storageAccounts/data"]),
    ]));
    assert_eq!(
        writes,
        [format!("DELETE {OLD}"), format!("PUT {NEW}"), "PUT data".into(), format!("PUT {OLD}")]
    );
}
