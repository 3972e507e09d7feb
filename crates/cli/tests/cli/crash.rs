//! Runs that are killed, interrupted or raced in the middle of a swap.

use std::process::Child;
use std::time::Duration;

use crate::deploy::before_rename;
use crate::project::Project;

const ROLES: &str = "Microsoft.Authorization/roleAssignments";

/// An apply that has deleted the old assignment and not yet written the new one.
fn in_the_gap(project: &Project, latency: &str) -> Child {
    project.ok(&format!("sandbox set --write-latency {latency}"));
    let mut apply = project.spawn("apply after.json --stack s --sandbox -y");
    while !project.ok("sandbox log --writes").contains("DELETE") {
        assert!(apply.try_wait().unwrap().is_none(), "it ended before its swap");
        std::thread::sleep(Duration::from_millis(50));
    }
    apply
}

#[cfg(unix)]
fn signal(child: &Child, name: &str) {
    let line = format!("kill -{name} {}", child.id());
    assert!(std::process::Command::new("sh").args(["-c", &line]).status().unwrap().success());
}

#[test]
fn a_second_run_is_told_who_holds_the_lock_and_a_kill_loses_nothing() {
    let project = before_rename();
    let holder = project.live(ROLES);
    let mut apply = in_the_gap(&project, "8s");
    let second = project.run("apply after.json --stack s --sandbox -y");
    apply.kill().unwrap();
    apply.wait().unwrap();
    assert!(second.code == 1 && second.err.contains(&format!("process {}", apply.id())), "{second:?}");
    assert_eq!(project.live(ROLES), [""; 0]);

    project.ok("sandbox set --write-latency 0");
    project.fails("apply before.json --stack s --sandbox", 1, "stopped in the middle of a swap");
    project.ok("apply before.json --stack s --sandbox -y");
    assert_eq!(project.live(ROLES), holder);
    project.ok("plan before.json --stack s --sandbox --exit-code");
}

#[cfg(unix)]
fn finishes_the_swap_after(name: &str) {
    let project = before_rename();
    let apply = in_the_gap(&project, "3s");
    signal(&apply, name);
    let run = crate::project::Run::from(apply.wait_with_output().unwrap());
    assert!(run.out.contains("1 replaced"), "{run:?}");
    // Under `nohup` the run inherits that SIGHUP is ignored, and goes on.
    let was_ignored = name == "HUP" && run.code == 0;
    assert!(was_ignored || (run.code == 1 && run.out.contains("Interrupted.")), "{run:?}");
    project.ok("plan after.json --stack s --sandbox --exit-code");
}

#[cfg(unix)]
#[test]
fn the_first_interrupt_finishes_the_swap() {
    finishes_the_swap_after("INT");
}

#[cfg(unix)]
#[test]
fn a_hangup_finishes_the_swap() {
    finishes_the_swap_after("HUP");
}

#[cfg(unix)]
#[test]
fn the_second_interrupt_exits_and_the_next_run_recovers() {
    let project = before_rename();
    let apply = in_the_gap(&project, "6s");
    ["INT", "TERM"].iter().for_each(|name| signal(&apply, name));
    let run = crate::project::Run::from(apply.wait_with_output().unwrap());
    assert!(run.code == 1 && run.err.contains("Stopped at once"), "{run:?}");
    project.ok("sandbox set --write-latency 0");
    project.ok("apply after.json --stack s --sandbox -y");
    assert_eq!(project.live(ROLES).len(), 1);
    project.ok("plan after.json --stack s --sandbox --exit-code");
}

#[cfg(unix)]
#[test]
fn a_stderr_that_nobody_reads_does_not_keep_a_run_from_being_stopped() {
    let project = Project::new();
    let many = "resource all 'Microsoft.ManagedIdentity/userAssignedIdentities@2023-01-31' = [for i in range(0, 400): {
        name: 'id${i}'
        location: 'westeurope'
    }]";
    project.write("main.bicep", many);
    // Its trace is several times what a pipe holds, so it cannot end.
    let mut apply = project.spawn("apply main.bicep --stack s -g rg --sandbox -y --debug");
    let mut requests = 0;
    loop {
        std::thread::sleep(Duration::from_millis(500));
        let before = std::mem::replace(&mut requests, project.ok("sandbox log").lines().count());
        if before == requests && requests > 100 {
            break;
        }
    }
    ["INT", "TERM"].iter().for_each(|name| signal(&apply, name));
    let ended = (0..600).find_map(|_| {
        std::thread::sleep(Duration::from_millis(100));
        apply.try_wait().unwrap()
    });
    _ = apply.kill().and_then(|()| apply.wait());
    assert_eq!(ended.and_then(|status| status.code()), Some(1));
}
