use tendon_simulation::simulate;

#[test]
fn hundreds_of_seeds_break_no_property() {
    let report = simulate(0..400);
    if let Some(first) = report.violations.first() {
        panic!("{} seeds fail; the first:\n{first}", report.violations.len());
    }
    let events = [
        "new: crashed",
        "new: failed",
        "new: rolledback",
        "new: refused",
        "recoveries that undid a swap",
        "trials of the stack driver",
    ];
    for event in events {
        assert!(report.counts.contains_key(event), "no `{event}` in {:#?}", report.counts);
    }
    // Refusing everything would break no property.
    assert!(report.counts["recovery: done"] > 3 * report.counts["recovery: refused"], "{:#?}", report.counts);
}

#[test]
fn a_seed_always_does_the_same() {
    assert_eq!(simulate(400..420).counts, simulate(400..420).counts);
}

#[test]
fn the_rare_cases_hold_too() {
    let cases = [
        (85819, "a stack's PUT is sent twice, which empties `detachedResources`"),
        (53374, "a holder's key can no longer be listed"),
        (47641, "a stack would drop a retained security rule"),
        (38952, "a crash follows the write of a parent with new children"),
        (50765, "a subnet moves into its network's list and lets go of a security group"),
        (8748, "a crash follows an update that moves an interface to another subnet"),
        (40201, "a declared holder's own write waits for another swap"),
        (109099, "a subnet is dropped that an unfinished write came to use"),
        (8400, "a recovery takes back a write that was never made, under a lock"),
        (35566, "a stack's PUT is sent twice, and the store's copy is out of date"),
        (45131, "a holder's secret is given, and only a deferred resource uses it"),
        (55222, "a stack's second holder cannot be deleted"),
        (95591, "a crash follows a stack's deployment, for which a lock was lifted"),
        (104194, "a stack's swap holds a move that Azure may write too late"),
        (138269, "a rollback meets a lock that its own run has made"),
    ];
    for (seed, case) in cases {
        let violations = simulate(seed..seed + 1).violations;
        assert!(violations.is_empty(), "{case}: {}", violations[0]);
    }
}
