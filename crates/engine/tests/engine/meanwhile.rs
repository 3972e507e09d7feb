//! Others act between a run that leaves a swap open and the run that undoes it.

use serde_json::json;
use tendon_arm::{Json, ResourceId};
use tendon_engine::Status;

use crate::templates::*;
use crate::world::{World, id};

fn subnet_id(name: &str) -> ResourceId {
    id(&format!("Network/virtualNetworks/net/subnets/{name}"))
}

fn net(properties: Json, subnets: &[(&str, &str)]) -> Json {
    let subnets = subnets.iter().map(|(name, prefix)| subnet(name, prefix));
    template([network(properties)].into_iter().chain(subnets))
}

fn old() -> Json {
    net(json!({}), &[("old", "10.0.1.0/24")])
}

/// Subnet `old` is deleted, and neither it nor `new` could be written.
fn stuck() -> World {
    let world = World::with(&old());
    world.fail("PUT", "*/subnets/*");
    assert_eq!(world.try_apply(&net(json!({}), &[("new", "10.0.1.0/24")])).status, Status::Stuck);
    world.heal();
    world
}

fn apply_as_second(world: &mut World, template: &Json) {
    let name = std::mem::replace(&mut world.stack.name, "second".into());
    world.apply(template);
    world.stack.name = name;
}

#[test]
fn what_someone_has_made_under_the_new_name_stays() {
    let world = stuck();
    world.seed(&subnet_id("new"), json!({"properties": {"addressPrefix": "10.0.77.0/24"}}));
    assert_eq!(world.apply(&old()), ["PUT old"]);
    assert!(world.live(&subnet_id("new")).is_some());
    assert!(!world.owned().contains("new") && world.state().swaps.is_empty());
}

#[test]
fn another_stacks_resource_under_either_name_is_not_touched() {
    for (name, write) in [("new", "PUT old"), ("old", "DELETE new")] {
        let mut world = stuck();
        apply_as_second(&mut world, &template([subnet(name, "10.0.77.0/24")]));
        let last = if name == "new" { old() } else { net(json!({}), &[]) };
        assert_eq!(world.apply(&last), [write]);
        assert_eq!(world.live(&subnet_id(name)).unwrap()["properties"]["addressPrefix"], "10.0.77.0/24");
        assert!(!world.owned().contains(name) && world.state().swaps.is_empty());
    }
}

#[test]
fn a_holder_that_was_made_again_by_hand_keeps_its_values() {
    let world = stuck();
    let properties =
        json!({"addressPrefix": "10.0.1.0/24", "serviceEndpoints": [{"service": "Microsoft.Sql"}]});
    world.seed(&subnet_id("old"), json!({"properties": properties}));
    world.apply(&old());
    let live = world.live(&subnet_id("old")).unwrap();
    assert_eq!(live["properties"]["serviceEndpoints"][0]["service"], "Microsoft.Sql");
    assert!(world.owned().contains("old"));
}

#[test]
fn the_undo_of_an_update_keeps_what_was_added_since() {
    let listing = |name| {
        let subnet = json!({"name": name, "properties": {"addressPrefix": "10.0.1.0/24"}});
        net(json!({"subnets": [subnet]}), &[])
    };
    let world = World::with(&old());
    world.fail("PUT", "*/virtualNetworks/*");
    assert_eq!(world.try_apply(&listing("new")).status, Status::Stuck);
    world.heal();
    let network = id("Network/virtualNetworks/net");
    world.edit(&network, json!({"properties": {"dhcpOptions": {"dnsServers": ["10.0.0.4"]}}}));
    world.seed(&subnet_id("theirs"), json!({"properties": {"addressPrefix": "10.0.9.0/24"}}));
    assert!(world.apply(&old()).contains(&"PUT net".to_owned()));
    assert_eq!(world.live(&network).unwrap()["properties"]["dhcpOptions"]["dnsServers"], json!(["10.0.0.4"]));
    assert!(world.live(&subnet_id("theirs")).is_some() && world.live(&subnet_id("old")).is_some());
}
