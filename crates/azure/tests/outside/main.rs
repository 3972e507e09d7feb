//! The Blob store on Azurite, Microsoft's storage emulator.

mod azurite;
#[path = "../../../store/tests/store/contract.rs"]
mod contract;

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use tendon_azure::{BlobStore, FixedToken};
use tendon_ports::{Request, Response, Store, StoreError, Transport, TransportError};
use tokio::runtime::Handle;

use self::azurite::{Azurite, connect, token};
use self::contract::{contents, holder, key};

const SHORTEST_LEASE: u8 = 15;

#[tokio::test]
async fn keeps_the_contract_in_a_container_and_in_a_folder() {
    let azurite = Azurite::start();
    for place in ["state/team%20a/prod/", "state"] {
        contract::check(&azurite.store(place)).await;
    }
}

/// Loses the first answer to each write that went through.
struct Lossy(Arc<dyn Transport>, AtomicBool);

#[async_trait]
impl Transport for Lossy {
    async fn send(&self, request: Request) -> Result<Response, TransportError> {
        let is_write = request.method() == "PUT";
        let response = self.0.send(request).await?;
        if is_write && !self.1.fetch_xor(true, Ordering::Relaxed) {
            return Err(TransportError::NoAnswer("lost".into()));
        }
        Ok(response)
    }
}

#[tokio::test]
async fn a_write_whose_answer_is_lost_happens_once() {
    let (azurite, stack) = (Azurite::start(), key("g", "s"));
    let lossy = Arc::new(Lossy(connect(azurite.folder(), "").transport(), AtomicBool::new(false)));
    let store = BlobStore::new(&azurite.url("state"), lossy, Handle::current(), |_| {
        Arc::new(FixedToken::new(&token()))
    })
    .unwrap();
    let lease = store.lock(&stack, &holder("a")).await.unwrap();
    for (state, line) in [("first", "one\n"), ("second", "two\n")] {
        lease.commit(state.as_bytes()).await.unwrap();
        lease.append(line.as_bytes()).await.unwrap();
        assert_eq!(contents(&store, &stack).await, (Some(state.into()), line.into()));
    }
    assert_eq!(store.history(&stack).await.unwrap(), [&b"second"[..], b"first"]);
    lease.release().await.unwrap();
}

#[tokio::test]
async fn a_state_that_was_changed_behind_the_lock_is_not_overwritten() {
    let (azurite, stack) = (Azurite::start(), key("g", "s"));
    let store = azurite.store("state");
    let lease = store.lock(&stack, &holder("a")).await.unwrap();
    lease.commit(b"first").await.unwrap();
    lease.append(b"one\n").await.unwrap();
    let edit = http::Request::put(format!("{}/state.json", store.locate(&stack)))
        .header("authorization", format!("Bearer {}", token()))
        .header("x-ms-blob-type", "BlockBlob");
    connect(azurite.folder(), "").transport().send(edit.body(b"edited".to_vec()).unwrap()).await.unwrap();
    assert!(matches!(lease.commit(b"second").await, Err(StoreError::LockLost(_))));
    assert_eq!(contents(&store, &stack).await, (Some("edited".into()), "one\n".into()));
}

#[tokio::test]
async fn a_sas_is_used_and_never_shown() {
    let (azurite, stack) = (Azurite::start(), key("g", "s"));
    azurite.store("state").lock(&stack, &holder("a")).await.unwrap().release().await.unwrap();
    let open = |query: &str| {
        connect(azurite.folder(), "")
            .blob_store(&azurite.url(&format!("state?{query}")), Handle::current())
            .unwrap()
    };
    contract::check(&open(&azurite::sas("state"))).await;

    let store = open(&azurite::sas("another"));
    let refusals = [
        store.read(&stack).await.err(),
        store.stacks().await.err(),
        store.lock(&stack, &holder("a")).await.err(),
    ];
    for message in refusals.map(|error| error.unwrap().to_string()) {
        assert!(message.contains("access was refused") && !message.contains("sig="), "{message}");
    }
    assert!(!store.locate(&stack).contains('?'));
}

fn start_racer(azurite: &Azurite, name: &str) -> Child {
    Command::new(std::env::current_exe().unwrap())
        .arg("of_two_racing_processes_one_wins_and_killing_it_loses_nothing")
        .envs([("RACER", name), ("RACER_URL", &azurite.url("state"))])
        .env("RACER_FOLDER", azurite.folder())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap()
}

/// Tries for the lock, says how that went, and keeps it until its input closes.
async fn race(name: &str) {
    let variable = |name| std::env::var(name).unwrap();
    let store = connect(variable("RACER_FOLDER").as_ref(), &token())
        .blob_store(&variable("RACER_URL"), Handle::current())
        .unwrap();
    let lease = store.with_lease_seconds(SHORTEST_LEASE).lock(&key("g", "s"), &holder(name)).await;
    if let Ok(lease) = &lease {
        lease.commit(name.as_bytes()).await.unwrap();
        lease.append(b"intent\n").await.unwrap();
    }
    let outcome = lease.as_ref().map_or_else(ToString::to_string, |_| "won".to_owned());
    writeln!(std::io::stdout(), "\noutcome: {outcome}").unwrap();
    tokio::task::spawn_blocking(|| std::io::stdin().read(&mut [0])).await.unwrap().unwrap();
}

#[tokio::test]
async fn of_two_racing_processes_one_wins_and_killing_it_loses_nothing() {
    if let Ok(name) = std::env::var("RACER") {
        return race(&name).await;
    }
    let (azurite, stack) = (Azurite::start(), key("g", "s"));
    let mut racers = ["a", "b"].map(|name| start_racer(&azurite, name));
    let outcomes = racers.each_mut().map(|racer| {
        let mut lines = BufReader::new(racer.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        lines.find_map(|line| line.strip_prefix("outcome: ").map(str::to_owned)).unwrap()
    });
    let won = outcomes.iter().position(|outcome| outcome == "won").unwrap();
    let winner = ["a", "b"][won];
    assert!(outcomes[1 - won].starts_with(&format!("the stack is locked by {winner} (")), "{outcomes:?}");

    let (store, lease_time) = (azurite.store("state"), Duration::from_secs(u64::from(SHORTEST_LEASE) + 1));
    tokio::time::sleep(lease_time).await;
    assert!(
        matches!(store.lock(&stack, &holder("c")).await, Err(StoreError::Locked(_))),
        "it was not renewed"
    );
    for racer in &mut racers {
        racer.kill().unwrap();
        racer.wait().unwrap();
    }
    tokio::time::sleep(lease_time).await;
    let lease = store.lock(&stack, &holder("c")).await.unwrap();
    lease.append(b"recovered\n").await.unwrap();
    assert_eq!(contents(&store, &stack).await, (Some(winner.into()), "intent\nrecovered\n".into()));
}

#[test]
fn a_lock_is_renewed_while_the_thread_that_took_it_is_busy() {
    let (azurite, stack) = (Azurite::start(), key("g", "s"));
    let background = tokio::runtime::Runtime::new().unwrap();
    let run = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let connection = connect(azurite.folder(), &token());
    let store = connection.blob_store(&azurite.url("state"), background.handle().clone()).unwrap();
    let store = store.with_lease_seconds(SHORTEST_LEASE);
    let _lease = run.block_on(store.lock(&stack, &holder("a"))).unwrap();
    std::thread::sleep(Duration::from_secs(u64::from(SHORTEST_LEASE) + 1));
    let visit =
        background.block_on(async { azurite.store("state").lock(&stack, &holder("b")).await.map(drop) });
    assert!(matches!(visit, Err(StoreError::Locked(_))), "{visit:?}");
}

#[tokio::test]
async fn a_run_that_slept_past_its_lease_goes_on_only_if_nobody_came() {
    let azurite = Azurite::start();
    let store = azurite.store("state").with_lease_seconds(SHORTEST_LEASE);
    let (quiet, visited) = (key("g", "quiet"), key("g", "visited"));
    let leases =
        [store.lock(&quiet, &holder("a")).await.unwrap(), store.lock(&visited, &holder("a")).await.unwrap()];
    // Blocking this runtime stops its renewals, as a suspended process would.
    std::thread::scope(|scope| {
        scope.spawn(|| {
            std::thread::sleep(Duration::from_secs(u64::from(SHORTEST_LEASE) + 1));
            let visit = async { azurite.store("state").lock(&visited, &holder("b")).await?.release().await };
            tokio::runtime::Runtime::new().unwrap().block_on(visit).unwrap();
        });
    });
    leases[0].append(b"one\n").await.unwrap();
    assert!(matches!(leases[1].append(b"one\n").await, Err(StoreError::LockLost(_))));
    assert_eq!(contents(&store, &visited).await.1, "");
}
