//! The sandbox on disk.

use std::task::{Context, Waker};

use serde_json::json;
use tempfile::TempDir;
use tendon_ports::Transport;
use tendon_sandbox::{Fault, Sandbox};

use crate::estate::*;

fn open(dir: &TempDir) -> Estate {
    Estate(Sandbox::open(dir.path()).unwrap())
}

#[test]
fn rival_connections_see_one_estate() {
    let dir = TempDir::new().unwrap();
    let assign = |name: usize| {
        let grant = json!({ "principalId": "p", "roleDefinitionId": "r" });
        open(&dir).put(&format!("sub@Authorization/roleAssignments/{name}"), grant).status
    };
    let mut statuses: Vec<_> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..8).map(|name| scope.spawn(move || assign(name))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    statuses.sort_unstable();
    assert_eq!(statuses, [201, 409, 409, 409, 409, 409, 409, 409]);
    assert_eq!(open(&dir).log().unwrap().len(), 8);
}

#[tokio::test]
async fn requests_sent_together_are_each_answered_and_stored_unless_given_up() {
    let dir = TempDir::new().unwrap();
    let estate = open(&dir);
    let assign = |name: &str, principal: &str| {
        let url = format!("{}?{VERSION}", id(&format!("sub@Authorization/roleAssignments/{name}")));
        let body = json!({ "properties": { "principalId": principal, "roleDefinitionId": "r" } });
        let request = http::Request::put(url).header("authorization", "Bearer any");
        estate.send(request.body(body.to_string().into()).unwrap())
    };
    // The first poll sends it on its way, and the second lets it arrive.
    let mut given_up = assign("late", "o");
    for _ in 0..2 {
        assert!(given_up.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
    }
    drop(given_up);

    let answers = tokio::join!(biased; assign("a", "p"), assign("b", "p"), assign("c", "q"));
    assert_eq!(<[_; 3]>::from(answers).map(|it| it.unwrap().status().as_u16()), [201, 409, 201]);
    let stored = open(&dir);
    assert_eq!(stored.log().unwrap().len(), 3);
    assert_eq!(stored.names("sub@Authorization/roleAssignments"), ["a", "c"]);
}

#[test]
fn faults_last_until_a_reset_and_secrets_are_not_written() {
    let dir = TempDir::new().unwrap();
    let estate = open(&dir);
    estate.have(&["g"]);
    estate.create("Sql/servers/s", json!({ "administratorLoginPassword": "hush-hush" }));
    for file in fs_err::read_dir(dir.path()).unwrap() {
        assert!(!String::from_utf8_lossy(&fs_err::read(file.unwrap().path()).unwrap()).contains("hush-hush"));
    }
    estate.fail(Fault::refuse("GET", "*", 503, "Down")).unwrap();
    refused(open(&dir).ask("GET", "sub", None), "503 Down");
    open(&dir).reset().unwrap();
    assert!(estate.resources().unwrap().is_empty() && estate.log().unwrap().is_empty());
    assert_eq!(estate.read("sub")["state"], "Enabled");
}

#[test]
fn subnets_that_were_stored_without_marks_still_hold_their_ranges() {
    let dir = TempDir::new().unwrap();
    let subnet = |name: &str, range: &str| {
        open(&dir)
            .put(&format!("Network/virtualNetworks/n/subnets/{name}"), json!({ "addressPrefix": range }))
    };
    open(&dir).have(&["g", "Network/virtualNetworks/n"]);
    assert!(subnet("a", "10.0.0.0/23").status < 300);
    let as_released =
        "DELETE FROM marks WHERE mark LIKE 'range %'; DELETE FROM notes WHERE topic = 'marked';";
    rusqlite::Connection::open(dir.path().join("arm.sqlite")).unwrap().execute_batch(as_released).unwrap();

    for overlapping in ["10.0.0.0/23", "10.0.1.0/24", "10.0.0.0/16", "10.0.1.7/22"] {
        refused(subnet("b", overlapping), "400 NetcfgSubnetRangesOverlap");
    }
    // The second has the same leading bits as `a`, in the other IP version.
    for (name, free) in [("b", "10.0.2.0/24"), ("c", "a00::/64"), ("a", "10.0.1.0/24")] {
        assert!(subnet(name, free).status < 300, "{free}");
    }
}

#[test]
fn a_newer_or_damaged_database_is_refused_and_left_alone() {
    let dir = TempDir::new().unwrap();
    let file = dir.path().join("arm.sqlite");
    let refusal = || {
        let before = fs_err::read(&file).unwrap();
        let error = Sandbox::open(dir.path()).err().unwrap().to_string();
        assert_eq!(fs_err::read(&file).unwrap(), before);
        error
    };
    rusqlite::Connection::open(&file).unwrap().pragma_update(None, "user_version", 99).unwrap();
    assert!(refusal().contains("format 99"));
    fs_err::write(&file, "this is not a database, and long enough to show it").unwrap();
    assert!(refusal().contains("delete its directory"));
}
