//! The role assignments that others have made on what a plan deletes.

use serde_json::json;
use tendon_arm::{Json, ResourceId};
use tendon_engine::{SavedAs, Status, Unattended};
use tendon_plan::{Action, ActionOnUnmanage, Change, ImpactKind, Reason};
use tendon_sandbox::SUBSCRIPTION;

use crate::templates::*;
use crate::world::{World, id, printed, said};

const OLD_SUBNET: &str = "Network/virtualNetworks/net/subnets/old";

fn grant_path(scope: &str) -> String {
    format!("{scope}/providers/Microsoft.Authorization/roleAssignments/{OLD}")
}

fn seed_grant(world: &World, scope: &str) -> ResourceId {
    let theirs = id(&grant_path(scope));
    world.seed(&theirs, json!({"properties": grant(OLD, ALICE)["properties"]}));
    theirs
}

fn apart(names: &[&str]) -> Json {
    let subnets = names.iter().map(|name| subnet(name, "10.0.0.0/24"));
    template(std::iter::once(network(json!({}))).chain(subnets))
}

fn listed(names: &[&str]) -> Json {
    let item = |name| json!({"name": name, "properties": {"addressPrefix": "10.0.0.0/24"}});
    template([network(json!({"subnets": names.iter().map(item).collect::<Json>()}))])
}

#[test]
fn a_swap_that_would_lose_one_needs_consent() {
    let mut world = World::with(&apart(&["old"]));
    let theirs = seed_grant(&world, OLD_SUBNET);
    let refusal = world.refusal(&apart(&["new"]));
    assert!(refusal.contains(&format!("role assignment `{OLD}` on `subnets/old`")), "{refusal}");
    assert!(refusal.contains("--replace") && world.live(&theirs).is_some(), "{refusal}");
    world.options.replace = vec![id(OLD_SUBNET)];
    assert_eq!(world.apply(&apart(&["new"])), ["DELETE old", "PUT new"]);
    assert!(world.live(&theirs).is_none());
}

#[test]
fn a_plan_names_each_that_a_delete_takes_along_and_who_loses_access() {
    for (before, after) in [
        (apart(&["old"]), apart(&[])),
        (listed(&["old"]), listed(&[])),
        (listed(&["old"]), listed(&["new"])),
        (listed(&["old"]), template([])),
    ] {
        let world = World::with(&before);
        let theirs = seed_grant(&world, OLD_SUBNET);
        let plan = world.plan(&after);
        assert_eq!(plan.refusals, []);
        assert_eq!(printed(&plan)["changes"].to_string().matches(OLD).count(), 1, "{after}");
        let access = plan.impact.iter().filter(|it| it.kind == ImpactKind::Access);
        assert_eq!(access.map(|it| it.id.clone()).collect::<Vec<_>>(), [Some(theirs.clone())]);
        world.apply(&after);
        assert!(world.live(&theirs).is_none());
    }
}

#[test]
fn those_of_the_stack_and_those_on_what_stays_are_no_loss() {
    let with_grant = |name: &str| {
        let scope = format!("Network/virtualNetworks/net/subnets/{name}");
        let own = resource(&grant_path(&scope).replace(OLD, NEW), grant(NEW, BOB)["properties"].clone());
        template([network(json!({})), subnet(name, "10.0.0.0/24"), own])
    };
    let world = World::with(&with_grant("old"));
    let theirs = seed_grant(&world, "Network/virtualNetworks/net");
    assert!(!printed(&world.plan(&with_grant("new"))).to_string().contains(OLD));
    world.apply(&with_grant("new"));
    assert!(world.live(&theirs).is_some());
}

#[test]
fn a_guard_holds_for_them() {
    let mut world = World::with(&apart(&["old"]));
    seed_grant(&world, OLD_SUBNET);
    world.options.protect = vec![OLD.into()];
    assert!(world.refusal(&apart(&[])).contains("a role assignment that is protected"));
    world.fail("GET", "*/roleAssignments");
    assert!(world.refusal(&apart(&[])).contains("cannot be listed"));
}

#[test]
fn a_list_that_is_not_served_is_warned_of() {
    let world = World::with(&apart(&["old"]));
    world.fail("GET", "*/roleAssignments");
    let plan = world.plan(&apart(&[]));
    assert!(matches!(&plan.warnings[..], [it] if matches!(it.reason, Reason::GrantsUnlisted { .. })));
}

#[test]
fn a_swap_that_is_undone_says_what_its_holder_now_lacks() {
    let mut world = World::with(&apart(&["old"]));
    seed_grant(&world, OLD_SUBNET);
    world.options.replace = vec![id(OLD_SUBNET)];
    let is_told =
        |world: &World| said(&world.try_apply(&apart(&["new"])).problems).contains("`subnets/old` is gone");
    world.fail("DELETE", "*/old");
    assert!(!is_told(&world));
    world.heal();
    world.fail("PUT", "*/new");
    assert!(is_told(&world));
}

#[test]
fn a_saved_plan_goes_stale_on_one_that_it_did_not_show() {
    let world = World::with(&apart(&["old"]));
    let plan = world.plan(&apart(&[]));
    let theirs = seed_grant(&world, OLD_SUBNET);
    let mut job = world.job(&apart(&[]));
    job.settings.saved = Some(SavedAs { serial: plan.serial, fingerprint: plan.fingerprint });
    assert!(world.run(job, &Unattended).is_err() && world.live(&theirs).is_some());
}

#[test]
fn a_deployment_that_drops_a_child_and_makes_it_again_needs_consent() {
    let (group, rule) =
        ("Network/networkSecurityGroups/nsg", "Network/networkSecurityGroups/nsg/securityRules/r");
    let beside = |name: &str| {
        let declared = after(resource(rule, rule_properties(200, "Deny")), &[group]);
        template([resource(group, json!({})), declared, identity(name)])
    };
    let mut world = World::with_stack(&beside("a"));
    let theirs = seed_grant(&world, rule);
    assert_eq!(world.submit(&beside("b")).status, Status::Refused);
    assert!(world.live(&theirs).is_some());
    world.options.replace = vec![id(rule)];
    assert_eq!(world.submit(&beside("b")).status, Status::Done);
    assert!(world.live(&theirs).is_none());
}

#[test]
fn one_that_a_group_only_inherits_is_not_looked_at() {
    let above = "/providers/Microsoft.Management/managementGroups/above";
    let declared = json!({
        "type": "Microsoft.Management/managementGroups", "apiVersion": "2023-04-01", "name": "above", "scope": "/",
    });
    let mut world = World::with(&template([declared, identity("a")]));
    world.seed(&format!("{above}/subscriptions/{SUBSCRIPTION}").parse().unwrap(), json!({}));
    let properties = grant(OLD, ALICE)["properties"].clone();
    world.seed(&grant_path(above).parse().unwrap(), json!({ "properties": properties }));
    world.options.action_on_unmanage = ActionOnUnmanage::DeleteAll;
    let plan = world.plan(&template([]));
    assert_eq!(plan.changes.iter().filter(|it| it.action == Action::Delete).count(), 2);
    assert_eq!(plan.changes.iter().flat_map(Change::lost_grants).count(), 0);
}
