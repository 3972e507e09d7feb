//! Deterministic simulation: the real engine and client on the sandbox, under a paused clock.
//!
//! Input: a seed. It decides two templates, the faults and the crash that meet the second, and the template
//! that recovers. Output: the property that broke, with what it takes to see that again. Nothing here
//! reads a real clock, so a seed always does the same.

mod crash;
mod estate;
mod genes;
mod judge;
mod scenario;
mod template;
mod trial;
mod world;

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use rayon::prelude::*;
use scenario::Scenario;
use tendon_arm::Json;

#[derive(Debug)]
pub struct Violation {
    pub seed: u64,
    pub property: &'static str,
    pub culprit: String,
    /// The settings, and each run with its writes.
    pub story: Vec<String>,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "seed {} breaks \"{}\": {}", self.seed, self.property, self.culprit)?;
        self.story.iter().try_for_each(|line| writeln!(f, "  {line}"))?;
        write!(f, "  again, with its templates: cargo xtask simulate --seed {}", self.seed)
    }
}

#[derive(Debug, Default)]
pub struct Report {
    /// How often each kind of event came about. A property says little if its event never does.
    pub counts: BTreeMap<String, u64>,
    /// By seed.
    pub violations: Vec<Violation>,
}

impl Report {
    fn count(&mut self, event: impl Into<String>) {
        *self.counts.entry(event.into()).or_default() += 1;
    }

    pub fn merge(mut self, other: Self) -> Self {
        other.counts.into_iter().for_each(|(event, count)| *self.counts.entry(event).or_default() += count);
        self.violations.extend(other.violations);
        self
    }
}

pub fn simulate(seeds: Range<u64>) -> Report {
    seeds.into_par_iter().map(run_seed).reduce(Report::default, Report::merge)
}

/// The old template of a seed, the new one, and the one that recovers.
pub fn templates(seed: u64) -> [Json; 3] {
    let scenario = Scenario::new(seed);
    [scenario.old, scenario.new, scenario.last].map(|estate| estate.template())
}

fn run_seed(seed: u64) -> Report {
    std::panic::catch_unwind(|| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
        runtime.expect("a runtime without I/O starts").block_on(trial::run_all(seed))
    })
    .unwrap_or_else(|_| {
        let violation =
            Violation { seed, property: "nothing panics", culprit: "see above".into(), story: Vec::new() };
        Report { violations: vec![violation], ..Report::default() }
    })
}
