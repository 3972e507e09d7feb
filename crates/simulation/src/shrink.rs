//! Makes a failing scenario smaller, for as long as it breaks the same property.

use crate::estate::{Estate, Form};
use crate::scenario::{Driver, Mishaps, Scenario};
use crate::{Violation, run};

pub fn shrink(mut violation: Violation) -> Violation {
    loop {
        let before = violation.scenario.clone();
        let mut index = 0;
        while let Some(candidate) = simpler(&violation.scenario).into_iter().nth(index) {
            match breaks(candidate, violation.property) {
                Some(smaller) => violation = smaller,
                None => index += 1,
            }
        }
        if violation.scenario == before {
            return violation;
        }
    }
}

/// With fewer resources there are fewer writes, so the crash that matters comes earlier.
fn breaks(mut scenario: Scenario, property: &str) -> Option<Violation> {
    for _ in 0..5 {
        if let Some(found) = run(&scenario).violations.pop()
            && found.property == property
        {
            return Some(found);
        }
        scenario.mishaps.crash = Some(scenario.mishaps.crash?.checked_sub(2)?);
    }
    None
}

const SIMPLER: &[fn(&mut Scenario)] = &[
    |it| it.relapse = None,
    |it| it.last = None,
    |it| it.fresh_clones = false,
    |it| it.from_vault = false,
    |it| it.vanished = None,
    |it| it.flags.undeclared = Default::default(),
    |it| it.latency = Default::default(),
    |it| {
        // A push has no such flag, and the judge goes by the value that stands for what it does.
        if it.driver != Driver::Push {
            it.flags.action_on_unmanage = Default::default();
        }
    },
    |it| it.flags.on_conflict = Default::default(),
    |it| it.flags.on_failure = Default::default(),
    |it| it.flags.protect = None,
    |it| it.flags.retain = None,
    |it| it.flags.delete_first = None,
    |it| it.flags.delete_data = None,
    |it| it.flags.max_deletes = None,
    |it| it.flags.replace = false,
    |it| it.flags.delete_contents = false,
    |it| it.flags.attended = false,
    |it| it.flags.parallelism = None,
];

const CALMER: &[fn(&mut Mishaps)] = &[
    |it| it.crash = None,
    |it| it.chaos = None,
    |it| it.fault = None,
    |it| it.store_fault = None,
    |it| it.interrupt = None,
];

/// Each differs from `scenario` in one respect.
fn simpler(scenario: &Scenario) -> Vec<Scenario> {
    let mut all = Vec::new();
    let mut add = |change: &dyn Fn(&mut Scenario)| {
        let mut changed = scenario.clone();
        change(&mut changed);
        if changed != *scenario && !all.contains(&changed) {
            all.push(changed);
        }
    };
    for change in SIMPLER {
        add(change);
    }
    for change in CALMER {
        add(&|it| change(&mut it.mishaps));
        add(&|it| it.relapse.iter_mut().for_each(change));
    }
    for item in &scenario.foreign {
        add(&|it| it.foreign.retain(|other| other != item));
    }
    for edit in &scenario.edits {
        add(&|it| it.edits.retain(|other| other != edit));
    }
    for item in scenario.items() {
        add(&|it| estates(it).for_each(|estate| *estate = estate.without(&item.path)));
    }
    for (nth, estate) in scenario.estates().into_iter().enumerate() {
        add(&|it| estates(it).skip(nth).take(1).for_each(|it| *it = flattened(it)));
        for item in &estate.items {
            add(&|it| estates(it).skip(nth).take(1).for_each(|it| *it = it.without(&item.path)));
        }
    }
    all
}

fn estates(scenario: &mut Scenario) -> impl Iterator<Item = &mut Estate> {
    [&mut scenario.old, &mut scenario.new].into_iter().chain(&mut scenario.last)
}

/// Without modules, and without the edges that nothing calls for.
fn flattened(estate: &Estate) -> Estate {
    let mut flat = estate.clone();
    for (item, original) in flat.items.iter_mut().zip(&estate.items) {
        (item.layer, item.late) = (0, false);
        if item.form != Form::Inline {
            let required = estate.items.iter().filter(|other| estate.requires(original, other));
            let required: Vec<&String> = required.map(|other| &other.path).collect();
            item.needs.retain(|need| required.contains(&need));
        }
    }
    flat
}
