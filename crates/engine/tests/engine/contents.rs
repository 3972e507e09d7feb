//! What a delete takes along: other people's children, and records that two resources share.

use serde_json::json;
use tendon_arm::Json;
use tendon_engine::Status;
use tendon_sandbox::Fault;

use crate::templates::*;
use crate::world::{World, assert_order, id, printed, said};

const ZONE: &str = "Network/privateDnsZones/privatelink.vaultcore.azure.net";

fn parent(path: &str, more: Json) -> Json {
    template([with(resource(path, json!({})), more)])
}

#[test]
fn a_foreign_child_of_any_parent_stops_its_delete_and_what_azure_makes_does_not() {
    let mongo = json!({"kind": "MongoDB"});
    let pools = json!({"properties": {"agentPoolProfiles": [{"name": "system"}]}});
    for (path, more, theirs, azures) in [
        ("Storage/storageAccounts/p", json!({"kind": "StorageV2"}), "queueServices/default/queues/x", None),
        ("Compute/galleries/p", json!({}), "images/x", None),
        ("DocumentDB/databaseAccounts/p", mongo, "mongodbDatabases/x", None),
        ("Network/dnsZones/p.example", json!({}), "NS/x", Some("NS/@")),
        ("ApiManagement/service/p", json!({}), "apis/x", Some("apis/echo-api")),
        ("ContainerService/managedClusters/p", pools, "agentPools/x", Some("agentPools/system")),
    ] {
        let mut world = World::with(&parent(path, more));
        azures.iter().for_each(|child| world.seed(&id(&format!("{path}/{child}")), json!({})));
        assert!(world.plan(&template([])).refusals.is_empty(), "{path}");
        let child = id(&format!("{path}/{theirs}"));
        world.seed(&child, json!({}));
        assert!(world.refusal(&template([])).to_lowercase().contains(child.key()), "{path}");
        world.options.delete_contents = vec![id(path)];
        assert!(
            printed(&world.plan(&template([])))["changes"].to_string().to_lowercase().contains(child.key()),
            "{path}"
        );
    }
}

#[test]
fn a_protected_child_is_not_given_up_with_the_contents() {
    let mut world = World::with(&parent("Sql/servers/p", json!({})));
    world.seed(&id("Sql/servers/p/databases/theirs"), json!({}));
    (world.options.delete_contents, world.options.protect) =
        (vec![id("Sql/servers/p")], vec!["databases".into()]);
    assert!(world.refusal(&template([])).contains("is protected"));
}

#[test]
fn a_child_that_was_retained_is_not_given_up_with_the_contents() {
    let server = parent("Sql/servers/p", json!({}));
    let database = after(resource("Sql/servers/p/databases/kept", json!({})), &["Sql/servers/p"]);
    let mut world = World::with(&template([server["resources"][0].clone(), database]));
    (world.options.delete_contents, world.options.retain) =
        (vec![id("Sql/servers/p")], vec!["databases".into()]);
    world.apply(&server);
    assert!(world.refusal(&template([])).contains("which is retained"));
    world.options.retain.clear();
    assert_eq!(world.apply(&template([])), ["DELETE p"]);
}

#[test]
fn a_guard_holds_at_any_depth_in_what_is_given_up() {
    let (outer, topic) = ("ServiceBus/namespaces/p", "ServiceBus/namespaces/p/topics/t");
    let rule = format!("{topic}/subscriptions/s/rules/gold");
    let mut world = World::with(&parent(outer, json!({})));
    for path in [topic, &format!("{topic}/subscriptions/s"), &rule] {
        world.seed(&id(path), json!({}));
    }
    world.options.delete_contents = vec![id(outer)];
    world.options.protect = vec!["rules/gold".into()];
    assert!(
        world.refusal(&template([])).contains("`rules/gold` is protected, and would go with `namespaces/p`")
    );
    world.options.retain = std::mem::take(&mut world.options.protect);
    assert!(world.refusal(&template([])).contains("would take `rules/gold` along"));
    assert_eq!(world.plan(&template([])).warnings, []);
    world.options.retain = vec!["rules/silver".into()];
    assert_eq!(world.apply(&template([])), ["DELETE p"]);
}

#[test]
fn a_guard_holds_for_what_arrives_after_the_plan_in_what_is_given_up() {
    let (outer, topic) = ("ServiceBus/namespaces/p", "ServiceBus/namespaces/p/topics/t");
    let arrive = |protect: &str, retain: &str| {
        let mut world = World::with(&parent(outer, json!({})));
        world.seed(&id(topic), json!({}));
        world.options.delete_contents = vec![id(outer)];
        (world.options.protect, world.options.retain) = (vec![protect.into()], vec![retain.into()]);
        let outcome =
            world.apply_after_seeding(&template([]), &format!("{topic}/subscriptions/late"), json!({}));
        (said(&outcome.problems), world.writes())
    };
    let (problems, writes) = arrive("late", "unrelated");
    assert!(problems.contains("`subscriptions/late` is protected") && writes.is_empty(), "{problems}");
    let (problems, writes) = arrive("unrelated", "late");
    assert!(problems.contains("would take `subscriptions/late` along") && writes.is_empty(), "{problems}");
    assert_eq!(arrive("unrelated", "another"), (said(&[]), vec!["DELETE p".to_owned()]));
}

#[test]
fn a_guard_holds_in_the_collections_that_are_otherwise_passed_over() {
    let mut world = World::with(&parent("Sql/servers/p", json!({})));
    world.seed(&id("Sql/servers/p/firewallRules/office"), json!({}));
    for pattern in ["off*", "firewallRules/office", "Microsoft.Sql/servers/firewallRules"] {
        world.options.retain = vec![pattern.into()];
        assert!(
            world.refusal(&template([])).contains("would take `firewallRules/office` along"),
            "{pattern}"
        );
    }
    world.options.retain = vec!["firewallRules/home".into()];
    assert_eq!(world.apply(&template([])), ["DELETE p"]);
}

#[test]
fn a_list_that_is_withheld_is_not_given_up_if_a_pattern_could_match_in_it() {
    let outer = "ServiceBus/namespaces/p";
    let mut world = World::with(&parent(outer, json!({})));
    world.options.delete_contents = vec![id(outer)];
    world.fail("GET", "*/p/queues");
    for pattern in ["keep*", "queues/keep"] {
        world.options.protect = vec![pattern.into()];
        assert!(world.refusal(&template([])).contains("may hold something that is protected"), "{pattern}");
    }
    world.options.protect = vec!["topics/keep".into()];
    assert_eq!(world.try_apply(&template([])).status, Status::Done);
}

#[test]
fn only_the_lists_of_an_accounts_own_api_are_asked_for() {
    let world = World::with(&parent("DocumentDB/databaseAccounts/p", json!({"kind": "MongoDB"})));
    world.inject(Fault::refuse("GET", "*/sqlDatabases", 405, "MethodNotAllowed"));
    assert_eq!(world.try_destroy().status, Status::Done);
}

#[test]
fn children_are_listed_at_a_version_that_has_them() {
    let world = World::with(&template([with(identity("old"), json!({"apiVersion": "2018-11-30"}))]));
    world.plan(&template([]));
    let list =
        world.log().into_iter().find(|entry| entry.path.ends_with("federatedIdentityCredentials")).unwrap();
    assert!(list.query.as_str() > "api-version=2022", "{list:?}");
}

#[test]
fn a_swap_takes_no_foreign_child() {
    let about = json!({"source": id("Storage/storageAccounts/data"), "topicType": "Microsoft.Storage.StorageAccounts"});
    let topic = |name| {
        template([storage("data"), resource(&format!("EventGrid/systemTopics/{name}"), about.clone())])
    };
    let world = World::with(&topic("old"));
    world.seed(&id("EventGrid/systemTopics/old/eventSubscriptions/theirs"), json!({}));
    assert!(world.refusal(&topic("new")).contains("eventSubscriptions/theirs"));
}

fn endpoints(names: &[&str]) -> Json {
    let connection = json!({"name": "c", "properties": {"privateLinkServiceId": id("KeyVault/vaults/kv"), "groupIds": ["vault"]}});
    let config = json!({"name": "c", "properties": {"privateDnsZoneId": id(ZONE)}});
    let both = names.iter().flat_map(|name| {
        let path = format!("Network/privateEndpoints/{name}");
        let group = resource(
            &format!("{path}/privateDnsZoneGroups/default"),
            json!({"privateDnsZoneConfigs": [config]}),
        );
        [resource(&path, json!({"privateLinkServiceConnections": [connection]})), after(group, &[&path])]
    });
    template(both.chain([with(resource(ZONE, json!({})), json!({"location": "global"}))]))
}

fn with_endpoints(names: &[&str]) -> World {
    let world = World::new();
    world.seed(&id("KeyVault/vaults/kv"), json!({"location": "westeurope"}));
    world.apply(&endpoints(names));
    world
}

#[test]
fn the_record_of_an_endpoint_outlasts_the_delete_of_another_to_the_same_target() {
    for before in [&["old"][..], &["old", "new"]] {
        let world = with_endpoints(before);
        assert_order(&world.apply(&endpoints(&["new"])), &["DELETE default", "PUT default", "DELETE old"]);
        let record = world.live(&id(&format!("{ZONE}/A/kv"))).expect("the name still resolves");
        assert!(record.to_string().contains("private endpoint new "), "{record}");
    }
}

#[test]
fn a_zone_goes_with_its_own_endpoints_records_and_not_with_anothers() {
    let world = with_endpoints(&["own"]);
    let theirs = id(&format!("{ZONE}/A/theirs"));
    world
        .seed(&theirs, json!({"properties": {"metadata": {"creator": "created by private endpoint other"}}}));
    let refusal = world.refusal(&template([]));
    assert!(refusal.contains("A/theirs") && !refusal.contains("A/kv"), "{refusal}");
    world.meanwhile(|sandbox| sandbox.remove(&theirs)).unwrap();
    assert_eq!(world.try_destroy().status, Status::Done);
}
