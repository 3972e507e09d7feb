//! The `stack` driver, on stacks that were made as `az` makes them.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tendon_arm::{Json, Known, ResourceId};
use tendon_engine::{DenyMode, Desire, Driver, Job, Outcome, StackSettings, Status, StepStatus, Unattended};
use tendon_plan::{ActionOnUnmanage, OnUndeclared, Plan};
use tendon_sandbox::{Effect, Fault, PRINCIPAL};
use tendon_store::MemoryStore;

use crate::templates::*;
use crate::world::{World, changes, id, worded};

const VERSION: &str = "2024-03-01";

fn stack_id() -> ResourceId {
    id("Resources/deploymentStacks/main")
}

impl World {
    /// Writes the stack as `az stack group create` does, and gives the error if there is one.
    pub fn az(&self, template: &Json, deny: Json) -> Option<String> {
        let properties = json!({
            "template": template, "parameters": self.parameters, "denySettings": deny, "actionOnUnmanage": {"resources": "delete"},
        });
        let body = Known::literal(json!({"tags": {"team": "a"}, "properties": properties}));
        self.wait(self.engine.arm.put(&stack_id(), VERSION, &body)).err().map(|error| error.to_string())
    }

    pub fn with_stack(template: &Json) -> Self {
        let world = Self::new();
        assert_eq!(world.az(template, json!({"mode": "none"})), None);
        world
    }

    fn auto(&self, template: &Json, stack: StackSettings) -> Job {
        let mut job = self.job(template);
        (job.settings.driver, job.settings.stack) = (Driver::Auto, stack);
        job
    }

    pub fn submit(&self, template: &Json) -> Outcome {
        self.run(self.auto(template, StackSettings::default()), &Unattended).unwrap()
    }

    pub fn preview(&self, template: &Json) -> Plan {
        self.wait(self.engine.plan(self.auto(template, StackSettings::default()), &Unattended)).unwrap()
    }

    /// The writes that tendon itself sent.
    pub fn own_writes(&self) -> Vec<String> {
        let own = self.sandbox.log().unwrap().into_iter().filter(|entry| entry.is_write() && !entry.inner);
        own.map(|it| format!("{} {}", it.method, it.path.rsplit('/').next().unwrap())).collect()
    }

    fn stack(&self) -> Json {
        self.wait(self.engine.arm.get(&stack_id(), VERSION)).unwrap().unwrap()
    }

    fn managed(&self) -> Vec<String> {
        let listed = self.stack()["properties"]["resources"].as_array().unwrap().clone();
        listed
            .iter()
            .map(|entry| entry["id"].as_str().unwrap().rsplit('/').next().unwrap().to_owned())
            .collect()
    }

    pub fn move_to_a_fresh_machine(&mut self) {
        self.store = MemoryStore::default();
        self.engine.store = Arc::new(self.store.clone());
    }
}

#[track_caller]
pub fn assert_done(outcome: Outcome) {
    assert_eq!(outcome.status, Status::Done, "{:#?}", outcome.problems);
}

#[test]
fn a_rename_that_fails_with_az_goes_through_on_the_same_stack() {
    let (before, after) = (template([grant(OLD, ALICE)]), template([grant(NEW, ALICE)]));
    let mut world = World::with_stack(&before);
    assert!(world.az(&after, json!({"mode": "none"})).unwrap().contains("RoleAssignmentExists"));

    assert_eq!(changes(&world.preview(&after)), [format!("Replace {NEW}")]);
    assert_done(world.submit(&after));
    assert_eq!(world.own_writes(), [format!("DELETE {OLD}"), "PUT main".into()]);
    assert_eq!(
        (world.managed(), world.names("roleAssignments")),
        (vec![NEW.to_owned()], vec![NEW.to_owned()])
    );
    assert_eq!(world.stack()["tags"], json!({"team": "a"}));

    world.move_to_a_fresh_machine();
    assert_done(world.submit(&after));
    assert_eq!(world.own_writes(), [""; 0]);
}

#[test]
fn a_failed_deployment_puts_the_holder_back() {
    let world = World::with_stack(&template([grant(OLD, ALICE)]));
    world.fail("PUT", &format!("*/{NEW}"));
    let outcome = world.submit(&template([grant(NEW, ALICE)]));
    assert_eq!((outcome.status, world.names("roleAssignments")), (Status::Failed, vec![OLD.to_owned()]));
    let told = worded(&outcome.problems[0]);
    assert!(told.message.contains("AuthorizationFailed"));
    assert_eq!(
        told.notes,
        [
            format!("`{NEW}` (Microsoft.Authorization/roleAssignments) failed with AuthorizationFailed"),
            format!("`{OLD}` was put back")
        ]
    );
    world.heal();
    assert_done(world.submit(&template([grant(NEW, ALICE)])));
}

#[test]
fn a_swap_that_landed_stays_although_the_deployment_failed_elsewhere() {
    let world = World::with_stack(&template([grant(OLD, ALICE)]));
    world.fail("PUT", "*/fails");
    let outcome =
        world.submit(&template([grant(NEW, ALICE), with(identity("fails"), json!({"dependsOn": [NEW]}))]));
    assert_eq!((outcome.status, world.names("roleAssignments")), (Status::Failed, vec![NEW.to_owned()]));
    assert_eq!(
        worded(&outcome.problems[0]).notes,
        ["`fails` (Microsoft.ManagedIdentity/userAssignedIdentities) failed with AuthorizationFailed"]
    );
    assert_eq!(outcome.timeline[0].status, StepStatus::Failed);
}

/// Changes Azure while the plan waits for its approval.
struct Meddler<F>(F);

#[async_trait::async_trait(?Send)]
impl<F: Fn()> tendon_engine::Operator for Meddler<F> {
    async fn approve(&self, _: tendon_engine::Approval<'_>) -> bool {
        (self.0)();
        tokio::time::sleep(std::time::Duration::from_secs(60)).await;
        true
    }

    fn notify(&self, _: tendon_engine::Event<'_>) {}
}

#[test]
fn a_deployment_drops_no_child_or_value_that_came_after_its_plan() {
    let all = |team: &str| {
        let net =
            network(json!({"subnets": [{"name": "a", "properties": {"addressPrefix": "10.0.1.0/24"}}]}));
        template([net, storage("data"), with(identity("id"), json!({"tags": {"team": team}}))])
    };
    let refusal = |meddle: &dyn Fn(&World)| {
        let world = World::with_stack(&all("a"));
        let job = world.auto(&all("b"), StackSettings::default());
        let outcome = world.run(job, &Meddler(|| meddle(&world))).unwrap();
        assert_eq!((outcome.status, world.own_writes()), (Status::Failed, Vec::new()));
        worded(&outcome.problems[0]).message
    };
    let (late, prefix) =
        (id("Network/virtualNetworks/net/subnets/late"), json!({"addressPrefix": "10.0.9.0/24"}));
    let said = refusal(&|world| world.sandbox.seed(&late, json!({"properties": prefix})).unwrap());
    assert!(said.contains("would remove `late`"), "{said}");
    let rules = json!({"properties": {"allowedCopyScope": "AAD"}});
    let said = refusal(&|world| world.sandbox.edit(&id("Storage/storageAccounts/data"), &rules).unwrap());
    assert!(said.contains("allowedCopyScope"), "{said}");
    let (tagged, tag) = (id("ManagedIdentity/userAssignedIdentities/id"), json!({"tags": {"cost": "7"}}));
    let said = refusal(&|world| world.sandbox.edit(&tagged, &tag).unwrap());
    assert!(said.contains("tags.cost"), "{said}");
}

#[test]
fn azures_defaults_are_known_after_a_run_that_ends_early() {
    let with_data = |more: &[Json]| template([storage("data")].into_iter().chain(more.to_vec()));
    for (method, failing) in [("PUT", "*/new"), ("DELETE", "*/old")] {
        let mut world = World::with_stack(&template([identity("old")]));
        world.options.protect.push("storageAccounts".into());
        world.options.delete_data.push("*".into());
        world.fail(method, failing);
        assert_eq!(world.submit(&with_data(&[identity("new")])).status, Status::Failed);
        world.heal();
        let next = with_data(&[identity("new"), identity("next")]);
        assert_eq!(world.preview(&next).refusals, [], "{method}");

        world.edit(&id("Storage/storageAccounts/data"), json!({"properties": {"allowedCopyScope": "AAD"}}));
        let said = crate::world::said(&world.preview(&next).refusals);
        assert!(said.contains("allowedCopyScope"), "{method}: {said}");
    }
}

#[test]
fn a_prune_goes_dependents_first_and_a_fresh_machine_finishes_it() {
    let kept = template([identity("a")]);
    let mut world = World::with_stack(&template([
        identity("a"),
        identity("retained"),
        network(json!({})),
        after(subnet("s", "10.0.1.0/24"), &["Network/virtualNetworks/net"]),
        after(interface("nic", "s"), &["Network/virtualNetworks/net/subnets/s"]),
    ]));
    world.options.retain = vec!["retained".to_owned().into()];
    world.fail("DELETE", "*/nic");
    assert_eq!(world.submit(&kept).status, Status::Failed);
    assert_eq!(world.own_writes(), ["PUT main", "DELETE nic"]);

    world.heal();
    world.move_to_a_fresh_machine();
    world.options.retain.clear();
    assert_done(world.submit(&kept));
    // The stack is written for the pattern that has gone, and only once the overdue deletes are done.
    assert_eq!(world.own_writes(), ["DELETE nic", "DELETE s", "DELETE net", "PUT main", "PATCH default"]);
    assert_eq!(world.names("userAssignedIdentities"), ["a", "retained"]);
    assert_eq!(world.stack()["tags"], json!({"team": "a"}));
}

#[test]
fn a_holder_that_shows_only_after_a_failure_is_swapped_on_a_second_try() {
    let all = template([identity("a"), grant(OLD, &principal_of("a"))]);
    let world = World::with_stack(&all);
    world.meanwhile(|sandbox| sandbox.remove(&id("ManagedIdentity/userAssignedIdentities/a"))).unwrap();
    assert_done(world.submit(&all));
    assert_eq!(world.own_writes()[..3], ["PUT main".into(), format!("DELETE {OLD}"), "PUT main".into()]);
}

#[test]
fn a_deny_that_binds_the_caller_is_found_before_any_write_and_settings_are_kept() {
    let (before, after) = (template([grant(OLD, ALICE)]), template([grant(NEW, ALICE)]));
    let world = World::new();
    world.az(&before, json!({"mode": "denyDelete"}));
    let outcome = world.submit(&after);
    assert_eq!((outcome.status, world.own_writes()), (Status::Refused, Vec::new()));
    assert!(worded(&outcome.problems[0]).help.as_ref().unwrap().contains(PRINCIPAL));

    let excluded =
        StackSettings { excluded_principals: Some(vec![PRINCIPAL.into()]), ..StackSettings::default() };
    assert_done(world.run(world.auto(&before, excluded), &Unattended).unwrap());
    assert_done(world.submit(&after));
    let stack = world.stack();
    assert_eq!(stack["properties"]["denySettings"]["mode"], "denyDelete");
    assert_eq!(stack["properties"]["denySettings"]["excludedPrincipals"], json!([PRINCIPAL]));
}

#[test]
fn a_deny_mode_makes_a_stack_that_takes_over_from_the_direct_driver() {
    let world = World::with(&template([identity("a"), identity("leaving")]));
    let denying = || StackSettings { deny_mode: Some(DenyMode::DenyDelete), ..StackSettings::default() };
    let mut direct = world.auto(&template([identity("a")]), denying());
    direct.settings.driver = Driver::Direct;
    assert!(world.run(direct, &Unattended).is_err());

    assert_done(world.run(world.auto(&template([identity("a")]), denying()), &Unattended).unwrap());
    assert_eq!(
        (world.managed(), world.names("userAssignedIdentities")),
        (vec!["a".to_owned()], vec!["a".to_owned()])
    );
    // The copy in the store gives the direct driver no right to delete.
    assert!(!world.plan(&template([])).has_changes());
}

#[test]
fn a_destroy_gets_past_the_deny_and_deletes_the_stack_last() {
    let world = World::new();
    world.az(
        &template([identity("a"), grant(OLD, &principal_of("a"))]),
        json!({"mode": "denyWriteAndDelete"}),
    );
    let mut job = Job::new(world.stack.clone(), Desire::Nothing);
    (job.settings.driver, job.options.action_on_unmanage) = (Driver::Auto, ActionOnUnmanage::DeleteAll);
    assert_done(world.run(job, &Unattended).unwrap());
    assert_eq!(
        world.own_writes(),
        ["PUT main".into(), format!("DELETE {OLD}"), "DELETE a".into(), "DELETE main".into()]
    );
}

#[test]
fn what_another_stack_lists_too_is_not_deleted() {
    let world = World::with_stack(&template([identity("a")]));
    let properties = json!({"template": template([identity("a")]), "denySettings": {"mode": "none"}, "actionOnUnmanage": {"resources": "detach"}});
    assert_eq!(
        world.send(&id("Resources/deploymentStacks/other"), VERSION, Some(json!({"properties": properties}))),
        None
    );
    assert_eq!(changes(&world.preview(&template([]))), ["Detach a"]);
    assert_done(world.submit(&template([])));
    assert_eq!(world.names("userAssignedIdentities"), ["a"]);
}

#[test]
fn a_secret_is_resent_only_if_it_may_have_changed() {
    let described = with(grant(OLD, ALICE), json!({"properties": {"description": "[parameters('secret')]"}}));
    let all = with(template([described]), json!({"parameters": {"secret": {"type": "securestring"}}}));
    let mut world = World::new();
    world.parameters = json!({"secret": {"value": "hunter2-first"}});
    world.az(&all, json!({"mode": "none"}));
    assert!(world.preview(&all).has_changes());
    assert_done(world.submit(&all));
    assert_eq!(changes(&world.preview(&all)), [""; 0]);
    world.parameters = json!({"secret": {"value": "hunter2-second"}});
    assert!(world.preview(&all).has_changes());
    assert!(!String::from_utf8_lossy(&world.store.bytes()).contains("hunter2"));
}

#[test]
fn a_stack_that_stays_busy_ends_in_a_message_and_no_write() {
    let world = World::with_stack(&template([grant(OLD, ALICE)]));
    world.inject(Fault::new("PUT", "*/deploymentStacks/main", Effect::NeverEnd).once());
    let stuck = world.engine.apply(
        world.auto(&template([grant(OLD, ALICE), identity("a")]), StackSettings::default()),
        &Unattended,
    );
    assert!(world.wait(async { tokio::time::timeout(Duration::from_secs(60), stuck).await }).is_err());
    let error = world
        .run(world.auto(&template([grant(NEW, ALICE)]), StackSettings::default()), &Unattended)
        .unwrap_err();
    assert!(error.to_string().contains("is still"), "{error}");
    assert_eq!(world.own_writes(), [""; 0]);
}

#[test]
fn a_lock_that_stays_on_the_group_stops_a_destroy_before_any_write() {
    let world = World::with_stack(&template([lock("Authorization/locks/keep", "CanNotDelete")]));
    let destroy = |action| {
        let mut job = Job::new(world.stack.clone(), Desire::Nothing);
        (job.settings.driver, job.options.action_on_unmanage) = (Driver::Auto, action);
        world.run(job, &Unattended).unwrap()
    };
    let outcome = destroy(ActionOnUnmanage::DetachAll);
    assert_eq!((outcome.status, world.own_writes()), (Status::Refused, Vec::new()));
    assert!(worded(&outcome.problems[0]).message.contains("lock `keep` is in the way"));
    assert_done(destroy(ActionOnUnmanage::DeleteAll));
}

#[test]
fn a_holder_that_could_not_be_deleted_is_left_alone_by_the_undo() {
    let traded = |a, b| logging([setting("a", "logs", &[a]), setting("b", "logs", &[b])]);
    let world = World::with_stack(&traded("Read", "Write"));
    world.inject(Fault::refuse("DELETE", "*/b", 403, "AuthorizationFailed").once());
    assert_eq!(world.submit(&traded("Write", "Read")).status, Status::Failed);
    assert_eq!(world.own_writes()[..2], ["DELETE a", "DELETE b"]);
    assert_eq!(world.names("diagnosticSettings"), ["a", "b"]);
}

#[test]
fn a_leaving_lock_does_not_hold_up_a_prune_that_is_overdue() {
    let world = World::with_stack(&template([identity("leaving")]));
    let locked = lock("Authorization/locks/keep", "CanNotDelete");
    assert_eq!(world.submit(&deferred(locked)).status, Status::Failed);
    assert_done(world.submit(&template([identity("worker")])));
    assert_eq!(world.own_writes()[..3], ["DELETE keep", "DELETE leaving", "PUT main"]);
}

#[test]
fn a_lock_that_was_lifted_for_an_overdue_prune_stays_away_once_its_successor_stands() {
    let locked = |name: &str| lock(&format!("Authorization/locks/{name}"), "CanNotDelete");
    let world = World::with_stack(&template([identity("leaving")]));
    assert_eq!(world.submit(&deferred(locked("old"))).status, Status::Failed);
    // The new lock is in the way of the next prune in turn, which only the round after the deployment sees.
    let mut next = deferred(locked("new"));
    next = serde_json::from_str(&next.to_string().replace("worker", "other")).unwrap();
    assert_eq!(world.submit(&next).status, Status::Failed);
    assert_eq!(world.own_writes()[..3], ["DELETE old", "DELETE leaving", "PUT main"]);
    assert_eq!(world.names("locks"), ["new"]);
}

#[test]
fn a_lifted_lock_comes_back_if_the_deployment_fails_before_its_successor() {
    let locked = |name: &str, assignment| {
        let lock = lock(&format!("Authorization/locks/{name}"), "CanNotDelete");
        template([grant(assignment, ALICE), with(lock, json!({"dependsOn": [assignment]}))])
    };
    let world = World::with_stack(&locked("old", OLD));
    world.fail("PUT", &format!("*/{NEW}"));
    assert_eq!(world.submit(&locked("new", NEW)).status, Status::Failed);
    assert_eq!(
        (world.names("locks"), world.names("roleAssignments")),
        (vec!["old".into()], vec![OLD.into()])
    );
}

/// Applies on a runner without state, as the command line does when it is given `action` or none.
fn apply_afresh(world: &mut World, template: &Json, action: Option<ActionOnUnmanage>) {
    world.engine.store = Arc::new(MemoryStore::default());
    world.options.action_on_unmanage = action.unwrap_or_default();
    let job =
        world.auto(template, StackSettings { keeps_action: action.is_none(), ..StackSettings::default() });
    let outcome = world.run(job, &Unattended).unwrap();
    assert_eq!(outcome.status, Status::Done, "{:#?}", outcome.problems);
}

#[test]
fn a_stack_keeps_the_action_that_its_user_chose_last_through_az_or_tendon() {
    let only = |name| template([identity(name)]);
    let detaching = |world: &World, name| {
        let properties = json!({"template": only(name), "denySettings": {"mode": "none"}, "actionOnUnmanage": {"resources": "detach"}});
        world
            .wait(world.engine.arm.put(
                &stack_id(),
                VERSION,
                &Known::literal(json!({ "properties": properties })),
            ))
            .unwrap();
    };
    let mut world = World::with_stack(&only("a"));
    apply_afresh(&mut world, &only("b"), None);
    apply_afresh(&mut world, &only("c"), None);
    assert_eq!(world.names("userAssignedIdentities"), ["c"]);

    detaching(&world, "c");
    apply_afresh(&mut world, &only("d"), None);
    apply_afresh(&mut world, &only("e"), None);
    assert_eq!(world.names("userAssignedIdentities"), ["c", "d", "e"]);

    // The choice is kept although nothing else changes.
    apply_afresh(&mut world, &only("e"), Some(ActionOnUnmanage::DeleteResources));
    apply_afresh(&mut world, &only("f"), None);
    assert_eq!(world.names("userAssignedIdentities"), ["c", "d", "f"]);
}

#[test]
fn a_listed_child_keeps_its_mark_on_a_fresh_machine() {
    let listing = |names: &[&str]| {
        let item = |(index, name)| json!({"name": name, "properties": {"addressPrefix": format!("10.0.{index}.0/24")}});
        template([network(json!({"subnets": names.iter().enumerate().map(item).collect::<Json>()}))])
    };
    for is_protected in [true, false] {
        let mut world = World::with_stack(&listing(&["web", "data"]));
        world.options.undeclared = OnUndeclared::Remove;
        let patterns = if is_protected { &mut world.options.protect } else { &mut world.options.retain };
        patterns.push("data".into());
        assert_done(world.submit(&listing(&["web", "data"])));

        world.move_to_a_fresh_machine();
        (world.options.protect, world.options.retain) = (Vec::new(), Vec::new());
        assert_eq!(world.submit(&listing(&["web"])).status, Status::Refused);
        assert_eq!(world.names("subnets"), ["data", "web"]);
    }
}

#[test]
fn a_secret_is_recognised_whatever_the_other_parameters_do_and_doubted_after_another_tool() {
    let described = with(grant(OLD, ALICE), json!({"properties": {"description": "[parameters('secret')]"}}));
    let tagged = with(identity("a"), json!({"tags": {"team": "[parameters('team')]"}}));
    let declared = json!({"secret": {"type": "securestring"}, "team": {"type": "string"}});
    let all = with(template([described, tagged]), json!({ "parameters": declared }));
    let given = |secret, team| json!({"secret": {"value": secret}, "team": {"value": team}});
    let mut world = World::with_stack(&template([]));
    world.parameters = given("hunter2-first", "a");
    assert_done(world.submit(&all));
    world.parameters = given("hunter2-first", "b");
    assert_eq!(changes(&world.preview(&all)), ["Update a"]);

    let export = format!("{}/exportTemplate", stack_id());
    let exported = world.wait(world.engine.arm.post(&export, VERSION, None)).unwrap();
    assert!(!exported.to_string().contains("hunter2"));
    world.parameters = given("hunter2-other", "a");
    assert_eq!(world.az(&exported["template"], json!({"mode": "none"})), None);
    world.parameters = given("hunter2-first", "a");
    assert_eq!(changes(&world.preview(&all)), [format!("Update {OLD}")]);
}

#[test]
fn a_read_only_lock_over_the_stack_is_lifted_or_refuses_the_plan() {
    let frozen = || {
        after(lock("Authorization/locks/frozen", "ReadOnly"), &["ManagedIdentity/userAssignedIdentities/a"])
    };
    let locked = template([identity("a"), frozen()]);
    let world = World::with_stack(&locked);
    let outcome = world.submit(&with(locked.clone(), json!({"outputs": {"a": {"type": "int", "value": 1}}})));
    assert!(
        outcome.status == Status::Refused
            && crate::world::said(&outcome.problems).contains("`frozen` is in the way")
    );

    assert_eq!(world.submit(&template([identity("a")])).status, Status::Done);
    assert_eq!(world.own_writes()[..2], ["DELETE frozen", "PUT main"]);

    let world = World::with_stack(&locked);
    let mut job = world.auto(&locked, StackSettings::default());
    job.desired = tendon_engine::Desire::Nothing;
    assert_eq!(world.run(job, &Unattended).unwrap().status, Status::Done);
    assert!(world.names("locks").is_empty() && world.names("userAssignedIdentities").is_empty());
}

#[test]
fn an_unchanged_rule_that_the_deployment_drops_is_an_impact() {
    let group = "Network/networkSecurityGroups/firewall";
    let beside = |name: &str| {
        let rule = resource(&format!("{group}/securityRules/closed"), rule_properties(200, "Deny"));
        template([resource(group, json!({})), after(rule, &[group]), identity(name)])
    };
    let mut world = World::with_stack(&beside("a"));
    world.options.gates = vec![tendon_plan::ImpactKind::Interruption];
    let plan = world.preview(&beside("b"));
    let told = crate::world::impact(&plan, "interruption");
    assert!(
        matches!(&told[..], [it] if it.starts_with("`securityRules/closed` of `firewall` is deleted")),
        "{told:?}"
    );
    assert_eq!(plan.missing_consents().count(), 1);
}

#[test]
fn a_rule_that_the_deployment_drops_is_not_said_to_stay_in_force() {
    let group = "Network/networkSecurityGroups/firewall";
    let denying = |name: &str| {
        let rule = resource(&format!("{group}/securityRules/{name}"), rule_properties(200, "Deny"));
        template([resource(group, json!({})), after(rule, &[group])])
    };
    let world = World::with_stack(&denying("old"));
    assert_eq!(world.submit(&denying("new")).status, Status::Done);
    assert_eq!(world.own_writes()[..2], ["DELETE old", "PUT main"]);
}
