//! Rollback, interruption, crashes and a store that fails.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::json;
use tendon_arm::Json;
use tendon_engine::{Approval, Error, Event, Operator, Status, Unattended};
use tendon_plan::OnFailure;
use tendon_ports::{StackKey, Store, Stored};
use tendon_sandbox::{Effect, Fault};

use crate::templates::*;
use crate::world::{World, changes, id, worded};

fn slow(world: &World) {
    world.meanwhile(|sandbox| sandbox.configure(|it| it.latency.write = Duration::from_secs(10))).unwrap();
}

/// Drops an apply after so many seconds, as `kill -9` would.
pub fn crash(world: &World, template: &Json, seconds: u64) {
    let apply = world.engine.apply(world.job(template), &Unattended);
    assert!(world.wait(async { tokio::time::timeout(Duration::from_secs(seconds), apply).await }).is_err());
    world.heal();
}

pub fn key(world: &World) -> StackKey {
    StackKey { scope: world.stack.scope.clone(), name: world.stack.name.clone() }
}

#[test]
fn a_rollback_undoes_in_reverse_and_never_deletes_what_was_adopted() {
    let before = template([storage("data"), grant(OLD, ALICE)]);
    let mut world = World::with(&before);
    world.seed(
        &id("ManagedIdentity/userAssignedIdentities/theirs"),
        json!({"location": "westeurope", "tags": {"a": "old"}}),
    );
    let mut earlier: Option<Json> = None;
    let chain = [
        with(storage("data"), json!({"properties": {"minimumTlsVersion": "TLS1_3"}})),
        with(identity("theirs"), json!({"tags": {"a": "new"}})),
        identity("new"),
        grant(NEW, ALICE),
        identity("fails"),
    ];
    let next = template(chain.map(|it| {
        with(it.clone(), json!({"dependsOn": Vec::from_iter(earlier.replace(it["name"].clone()))}))
    }));
    world.options.on_failure = OnFailure::Rollback;
    world.fail("PUT", "*/fails");

    assert_eq!(world.try_apply(&next).status, Status::RolledBack);
    let undone = [
        format!("DELETE {NEW}"),
        format!("PUT {OLD}"),
        "DELETE new".into(),
        "PUT theirs".into(),
        "PUT data".into(),
    ];
    assert_eq!(world.writes()[6..], undone);
    assert_eq!(world.live(&id("ManagedIdentity/userAssignedIdentities/theirs")).unwrap()["tags"]["a"], "old");
    world.assert_settled(&before);
}

#[test]
fn what_cannot_be_undone_is_said_beforehand_and_listed_afterwards() {
    let mut world = World::new();
    world.options.on_failure = OnFailure::Rollback;
    world.fail("PUT", "*/fails");
    let all =
        template([workspace("logs"), after(identity("fails"), &["OperationalInsights/workspaces/logs"])]);
    assert!(
        tendon_report::irreversible(&world.plan(&all).changes[0]).as_ref().unwrap().contains("name taken")
    );
    let outcome = world.try_apply(&all);
    assert_eq!((outcome.status, outcome.left.len()), (Status::RolledBack, 1));
    assert!(world.owned().contains("logs"));
}

#[test]
fn a_rollback_lists_a_write_that_has_no_delete() {
    let site = || resource("Web/staticSites/app", json!({}));
    let settings = after(
        resource("Web/staticSites/app/config/appsettings", json!({"FEATURE": "on"})),
        &["Web/staticSites/app"],
    );
    let all =
        template([site(), settings, after(identity("fails"), &["Web/staticSites/app/config/appsettings"])]);
    let left = |mut world: World| {
        world.options.on_failure = OnFailure::Rollback;
        world.fail("PUT", "*/fails");
        let outcome = world.try_apply(&all);
        assert_eq!(outcome.status, Status::RolledBack);
        Vec::from_iter(outcome.left.into_iter().filter_map(|problem| problem.id))
    };
    assert_eq!(left(World::with(&template([site()]))), [id("Web/staticSites/app/config/appsettings")]);
    // It goes with a site that the run has created.
    assert_eq!(left(World::new()), []);
}

#[test]
fn a_rollback_does_not_try_a_delete_that_the_plan_saw_locked() {
    let mut world = World::new();
    world.seed(&id("Authorization/locks/theirs"), json!({"properties": {"level": "CanNotDelete"}}));
    world.options.on_failure = OnFailure::Rollback;
    world.fail("PUT", "*/fails");
    let fails = after(identity("fails"), &["ManagedIdentity/userAssignedIdentities/a"]);
    let outcome = world.try_apply(&template([identity("a"), fails]));
    assert_eq!(
        (outcome.status, world.writes()),
        (Status::RolledBack, vec!["PUT a".into(), "PUT fails!".into()])
    );
    assert!(worded(&outcome.left[0]).message.contains("lock `theirs`"));
}

#[test]
fn a_rollback_brings_pruned_configuration_back() {
    let before = template([identity("a"), grant(OLD, &principal_of("a"))]);
    let mut world = World::with(&before);
    world.options.on_failure = OnFailure::Rollback;
    world.fail("DELETE", "*/a");
    assert_eq!(world.try_apply(&template([])).status, Status::RolledBack);
    world.assert_settled(&before);
}

#[test]
fn a_failed_undo_is_stuck_and_the_next_run_finishes_it() {
    let world = World::with(&template([grant(OLD, ALICE)]));
    world.fail("PUT", "*/roleAssignments/*");
    let outcome = world.try_apply(&template([grant(NEW, ALICE)]));
    assert_eq!(outcome.status, Status::Stuck);
    assert!(worded(&outcome.left[0]).message.contains(OLD));
    world.heal();
    assert_eq!(world.apply(&template([grant(OLD, ALICE)])).last(), Some(&format!("PUT {OLD}")));
    assert!(world.state().swaps.is_empty());
}

#[test]
fn a_run_that_fails_after_a_failed_recovery_is_stuck_too() {
    let world = World::with(&template([grant(OLD, ALICE)]));
    world.fail("PUT", "*/roleAssignments/*");
    for _ in 0..2 {
        assert_eq!(world.try_apply(&template([grant(NEW, ALICE)])).status, Status::Stuck);
    }
}

#[test]
fn a_run_that_targets_something_else_leaves_a_swap_open() {
    let both = |name| template([identity("a"), grant(name, ALICE)]);
    let mut world = World::with(&both(OLD));
    world.fail("PUT", "*/roleAssignments/*");
    assert_eq!(world.try_apply(&both(NEW)).status, Status::Stuck);
    world.options.targets.push("a".into());
    assert_eq!(world.try_apply(&both(NEW)).left.len(), 1);
    assert_eq!(world.state().swaps.len(), 1);
}

#[test]
fn a_swap_that_is_finished_after_all_leaves_nothing() {
    let world = World::with(&template([grant(OLD, ALICE)]));
    world.fail("PUT", "*/roleAssignments/*");
    assert_eq!(world.try_apply(&template([grant(NEW, ALICE)])).status, Status::Stuck);
    world.heal();
    world.fail("PUT", &format!("*/{OLD}"));
    let outcome = world.try_apply(&template([grant(NEW, ALICE)]));
    assert_eq!((outcome.status, outcome.left), (Status::Done, Vec::new()));
}

#[test]
fn a_rollback_puts_nothing_back_that_names_what_stays_deleted() {
    let net = "Network/virtualNetworks/net";
    let mut world = World::with(&template([
        identity("last"),
        after(network(json!({})), &["ManagedIdentity/userAssignedIdentities/last"]),
        after(subnet("web", "10.0.1.0/24"), &[net]),
        after(interface("nic", "web"), &[&format!("{net}/subnets/web")]),
    ]));
    world.options.on_failure = OnFailure::Rollback;
    world.fail("DELETE", "*/last");
    let outcome = world.try_apply(&template([]));
    assert_eq!((outcome.status, outcome.left.len()), (Status::RolledBack, 3));
    assert!(world.writes().iter().all(|write| write.starts_with("DELETE")), "{:?}", world.writes());
}

#[test]
fn a_create_in_a_deleted_parent_is_refused_unless_a_write_comes_first() {
    let parent = "ManagedIdentity/userAssignedIdentities/a";
    let properties = json!({"issuer": "https://issuer.example", "subject": "s", "audiences": ["x"]});
    let credential = resource(&format!("{parent}/federatedIdentityCredentials/c"), properties);
    let world = World::with(&template([identity("a")]));
    assert_eq!(world.send(&id(parent), "2024-01-01", None), None);
    assert!(world.refusal(&template([credential.clone()])).contains("parent-missing"));
    let later = after(credential, &["ManagedIdentity/userAssignedIdentities/b"]);
    assert_eq!(world.plan(&template([identity("b"), later])).refusals, []);
}

#[test]
fn an_interrupt_finishes_the_swap_under_way_and_starts_nothing() {
    struct Interrupter(std::sync::Arc<AtomicBool>);
    #[async_trait::async_trait(?Send)]
    impl Operator for Interrupter {
        async fn approve(&self, _: Approval<'_>) -> bool {
            true
        }
        fn notify(&self, event: Event<'_>) {
            self.0.fetch_or(matches!(event, Event::StepStarted { .. }), Ordering::Relaxed);
        }
    }
    let world = World::with(&template([grant(OLD, ALICE)]));
    let job = world.job(&template([grant(NEW, ALICE), with(identity("later"), json!({"dependsOn": [NEW]}))]));
    let interrupter = Interrupter(job.settings.interrupt.clone());
    assert_eq!(world.run(job, &interrupter).unwrap().status, Status::Interrupted);
    assert_eq!(world.writes(), [format!("DELETE {OLD}"), format!("PUT {NEW}")]);
}

#[test]
fn after_a_crash_in_a_swap_a_foreign_holder_comes_back_whatever_the_next_template() {
    let mut world = World::with(&template([identity("a")]));
    world.seed(
        &id(&format!("Authorization/roleAssignments/{OLD}")),
        json!({"properties": grant(OLD, ALICE)["properties"]}),
    );
    world.options.on_conflict = tendon_plan::OnConflict::Replace;
    world.inject(Fault::refuse("PUT", "*/roleAssignments/*", 400, "PrincipalNotFound"));
    crash(&world, &template([identity("a"), grant(NEW, ALICE)]), 20);
    assert!(world.names("roleAssignments").is_empty());

    assert!(worded(&world.plan(&template([])).warnings[0]).message.contains("in the middle"));
    world.apply(&template([]));
    assert_eq!((world.names("roleAssignments"), world.owned().len()), (vec![OLD.to_owned()], 0));
}

#[test]
fn a_create_that_outlives_its_run_is_not_leaked() {
    let world = World::new();
    slow(&world);
    crash(&world, &template([storage("data")]), 5);
    assert_eq!(world.names("storageAccounts"), ["data"]);
    assert_eq!(world.apply(&template([])), ["DELETE data"]);
}

#[test]
fn r11_an_operation_that_never_ends_meets_a_deadline_and_a_rerun_resumes() {
    let all =
        template([identity("a"), after(network(json!({})), &["ManagedIdentity/userAssignedIdentities/a"])]);
    let world = World::new();
    world.inject(Fault::new("PUT", "*/net", Effect::NeverEnd));
    assert_eq!(world.try_apply(&all).status, Status::Failed);
    world.heal();
    assert_eq!(changes(&world.plan(&all)), ["Update net"]);
    assert_eq!(world.apply(&all), ["PUT net"]);
}

#[test]
fn a_store_that_cannot_be_written_stops_the_run_before_its_next_write() {
    let world = World::new();
    world.store.fail_write(0, tendon_store::Fault::Refuse);
    let outcome = world.try_apply(&template([identity("a")]));
    assert_eq!((outcome.status, world.writes()), (Status::Failed, Vec::new()));
    assert!(worded(&outcome.problems[0]).message.contains("cannot journal"));
}

#[test]
fn damaged_truncated_and_newer_states_are_refused_and_left_as_they_are() {
    let world = World::with(&template([identity("a")]));
    let whole = world.wait(world.store.read(&key(&world))).unwrap().state.unwrap();
    let newer =
        String::from_utf8(whole.clone()).unwrap().replace("\"format\": 1", "\"format\": 2, \"novel\": true");
    for (bytes, words) in [
        (whole[..whole.len() / 2].to_vec(), "damaged"),
        (Vec::new(), "damaged"),
        (newer.into_bytes(), "format 2"),
    ] {
        world.store.overwrite(&key(&world), Stored { state: Some(bytes.clone()), journal: Vec::new() });
        let error = world.run(world.job(&template([])), &Unattended).unwrap_err();
        assert!(matches!(error, Error::State { .. }) && error.to_string().contains(words), "{error}");
        assert!(error.diagnostic().help.is_some() && world.writes().is_empty());
        assert_eq!(world.wait(world.store.read(&key(&world))).unwrap().state, Some(bytes));
    }
}

#[test]
fn steps_that_run_together_share_their_writes_to_the_journal() {
    let world = World::new();
    world.apply(&template((0..200).map(|number| identity(&format!("id{number}")))));
    assert!(world.store.writes() < 40, "{}", world.store.writes());
}

#[test]
fn a_successor_that_fails_after_it_was_accepted_costs_no_predecessor() {
    let world = World::with(&template([storage("old")]));
    world.inject(Fault::new("PUT", "*/new", Effect::FailWhilePolling { code: "InternalError".into() }));
    assert_eq!(world.try_apply(&template([storage("new")])).status, Status::Failed);
    assert!(world.names("storageAccounts").contains(&"old".to_owned()));
}

#[test]
fn a_lock_that_a_killed_run_lifted_comes_back() {
    let locked = |name: &str, assignment| {
        template([grant(assignment, ALICE), lock(&format!("Authorization/locks/{name}"), "CanNotDelete")])
    };
    let world = World::with(&locked("old", OLD));
    world.inject(Fault::refuse("PUT", "*/roleAssignments/*", 400, "PrincipalNotFound"));
    crash(&world, &locked("new", NEW), 20);
    assert!(world.names("locks").is_empty());

    world.fail("PUT", &format!("*/{NEW}"));
    let outcome = world.try_apply(&locked("new", NEW));
    let put_back: Vec<_> = outcome.put_back.iter().map(|id| id.name()).collect();
    assert_eq!((outcome.status, put_back), (Status::Failed, vec![OLD, "old"]));
    assert_eq!((world.names("locks"), world.state().swaps.len()), (vec!["old".to_owned()], 0));
    world.heal();
    world.apply(&locked("new", NEW));
    assert_eq!((world.names("locks"), world.state().swaps.len()), (vec!["new".to_owned()], 0));
}
