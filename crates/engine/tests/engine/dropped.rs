//! The live values that a stack's deployment drops, since Azure's engine carries nothing along.

use serde_json::json;
use tendon_arm::Json;
use tendon_engine::{Driver, SavedAs, Status, Unattended};
use tendon_plan::{Ignore, OnUndeclared, Reason};

use crate::stack::assert_done;
use crate::templates::*;
use crate::world::{World, changes, diffs, id, said};

const VAULT: &str = "KeyVault/vaults/kv";

/// The vault never changes.
fn beside_vault(other: &str) -> Json {
    template([resource(VAULT, json!({"enableRbacAuthorization": true})), identity(other)])
}

fn close_vault(world: &World) {
    world.edit(&id(VAULT), json!({"properties": {"networkAcls": {"defaultAction": "Deny"}}}));
}

fn is_closed(world: &World) -> bool {
    world.live(&id(VAULT)).unwrap()["properties"]["networkAcls"]["defaultAction"] == "Deny"
}

fn deployed() -> World {
    let world = World::with_stack(&template([]));
    assert_done(world.submit(&beside_vault("a")));
    world
}

#[test]
fn a_value_shows_as_a_change_only_where_a_deployment_is_due() {
    let world = deployed();
    assert_eq!(changes(&world.preview(&beside_vault("b"))), ["Create b", "Delete a"]);
    close_vault(&world);
    // A run that deploys nothing must not take the firewall for a default.
    assert_done(world.submit(&beside_vault("a")));
    assert_eq!(world.own_writes(), [""; 0]);

    let plan = world.preview(&beside_vault("b"));
    assert_eq!(changes(&plan), ["Update kv", "Create b", "Delete a"]);
    assert_eq!(diffs(&plan)[0], "properties.networkAcls");
    assert_done(world.submit(&beside_vault("b")));
    assert!(!is_closed(&world));
}

#[test]
fn a_fresh_machine_shows_it_too() {
    let mut world = deployed();
    close_vault(&world);
    world.move_to_a_fresh_machine();
    assert_done(world.submit(&beside_vault("a")));
    assert!(diffs(&world.preview(&beside_vault("b"))).contains(&"properties.networkAcls"));
}

#[test]
fn a_guarded_value_refuses_the_deployment_until_its_resource_is_named() {
    for guard in ["ignore", "protect", "retain"] {
        let mut world = deployed();
        match guard {
            "protect" => world.options.protect.push("kv".into()),
            "retain" => world.options.retain.push("kv".into()),
            _ => {
                let paths = vec!["properties.networkAcls".to_owned().try_into().unwrap()];
                world.options.ignore.push(Ignore { resource: "kv".into(), paths });
            }
        }
        // Azure's own defaults stop nothing.
        assert_done(world.submit(&beside_vault("b")));
        close_vault(&world);
        world.options.undeclared = OnUndeclared::Remove;
        let outcome = world.submit(&beside_vault("c"));
        assert_eq!((outcome.status, world.own_writes()), (Status::Refused, Vec::new()), "{guard}");
        assert!(said(&outcome.problems).contains("properties.networkAcls") && is_closed(&world), "{guard}");

        world.options.redeploy.push("kv".into());
        assert_done(world.submit(&beside_vault("c")));
        assert!(!is_closed(&world), "{guard}");
    }
}

#[test]
fn without_a_baseline_a_mark_refuses_for_what_may_be_defaults() {
    let mut world = deployed();
    world.move_to_a_fresh_machine();
    world.options.protect.push("kv".into());
    assert_eq!(world.submit(&beside_vault("b")).status, Status::Refused);
    world.options.undeclared = OnUndeclared::Remove;
    assert_done(world.submit(&beside_vault("b")));
}

#[test]
fn a_mark_on_a_listed_child_covers_the_values_in_it() {
    let item = |name: &str, prefix: &str| json!({"name": name, "properties": {"addressPrefix": prefix}});
    let net = network(json!({"subnets": [item("web", "10.0.1.0/24"), item("data", "10.0.2.0/24")]}));
    let beside = |other| template([net.clone(), identity(other)]);
    let mut world = World::with_stack(&template([]));
    world.options.protect.push("data".into());
    assert_done(world.submit(&beside("a")));
    let route = json!({"properties": {"routeTable": {"id": id("Network/routeTables/out")}}});
    world.edit(&id("Network/virtualNetworks/net/subnets/web"), route.clone());
    assert!(world.preview(&beside("b")).refusals.is_empty());
    world.edit(&id("Network/virtualNetworks/net/subnets/data"), route);
    let refusals = world.preview(&beside("b")).refusals;
    let Reason::StackDropsValues { paths, .. } = &refusals[0].reason else { panic!("{refusals:?}") };
    assert_eq!(paths, &["properties.subnets[data].properties.routeTable"]);
}

#[test]
fn a_saved_plan_goes_stale_on_a_value_that_it_did_not_show() {
    let world = deployed();
    let plan = world.preview(&beside_vault("b"));
    let saved = || {
        let mut job = world.job(&beside_vault("b"));
        job.settings.driver = Driver::Auto;
        job.settings.saved = Some(SavedAs { serial: plan.serial, fingerprint: plan.fingerprint.clone() });
        world.run(job, &Unattended)
    };
    close_vault(&world);
    assert!(saved().is_err() && is_closed(&world));
    world.edit(&id(VAULT), json!({"properties": {"networkAcls": null}}));
    assert_done(saved().unwrap());
}

/// A network with a listed subnet and an interface in it, and the network alone with `more` in its properties.
fn with_and_without_subnet(version: &str, more: Json) -> (World, Json) {
    let net = |properties| with(network(properties), json!({"apiVersion": version}));
    let subnets = json!([{"name": "web", "properties": {"addressPrefix": "10.0.1.0/24"}}]);
    let nic = after(interface("nic", "web"), &["Network/virtualNetworks/net"]);
    let world = World::with_stack(&template([]));
    assert_done(world.submit(&template([net(json!({"subnets": subnets})), nic])));
    (world, template([net(more)]))
}

#[test]
fn an_interface_goes_before_its_subnet_whether_or_not_the_version_keeps_that() {
    for version in ["2022-07-01", "2024-05-01"] {
        let (world, bare) = with_and_without_subnet(version, json!({}));
        assert_done(world.submit(&bare));
        assert_eq!(world.live(&id("Network/virtualNetworks/net/subnets/web")), None, "{version}");
    }
}

#[test]
fn failed_deployments_leave_the_interface_and_do_not_wedge_the_stack() {
    for more in [json!({}), json!({"subnets": []})] {
        let (world, bare) = with_and_without_subnet("2024-05-01", more.clone());
        world.fail("PUT", "*/virtualNetworks/net");
        for _ in 0..2 {
            assert_eq!(world.submit(&bare).status, Status::Failed, "{more}");
            assert!(world.live(&id("Network/networkInterfaces/nic")).is_some(), "{more}");
        }
        world.heal();
        assert_done(world.submit(&bare));
        assert_eq!(world.live(&id("Network/virtualNetworks/net/subnets/web")), None, "{more}");
    }
}
