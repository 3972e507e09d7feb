//! Runs the deterministic simulation over many seeds.

use std::collections::BTreeMap;
use std::io::Write;
use std::time::Instant;

use tendon_simulation::{Report, Violation, simulate, templates};

/// A long run reports after this many seeds.
const BATCH: u64 = 2_000;

/// Apply random templates to the sandbox with faults and crashes, and check what is left
#[derive(clap::Args)]
pub struct Task {
    /// How many seeds to run
    #[arg(long, default_value_t = 100_000)]
    seeds: u64,
    /// The first of them
    #[arg(long, default_value_t = 0)]
    from: u64,
    /// Run one seed, and print its templates
    #[arg(long, conflicts_with_all = ["seeds", "from"])]
    seed: Option<u64>,
}

impl Task {
    pub fn run(self) -> anyhow::Result<()> {
        let mut out = std::io::stdout();
        for (name, template) in
            ["old", "new", "recovery"].into_iter().zip(self.seed.into_iter().flat_map(templates))
        {
            writeln!(out, "{name}: {template}\n")?;
        }
        let (from, count) = self.seed.map_or((self.from, self.seeds), |seed| (seed, 1));
        let began = Instant::now();
        let mut report = Report::default();
        let end = from.saturating_add(count);
        for start in (from..end).step_by(BATCH as usize) {
            let batch = start..start.saturating_add(BATCH).min(end);
            let found = simulate(batch.clone());
            if count > BATCH {
                let seeds: Vec<u64> = found.violations.iter().map(|violation| violation.seed).collect();
                writeln!(std::io::stderr(), "seeds {batch:?} are done; these fail: {seeds:?}")?;
            }
            report = report.merge(found);
        }
        for (event, count) in &report.counts {
            writeln!(out, "{count:>8}  {event}")?;
        }
        let mut by_property: BTreeMap<&str, Vec<&Violation>> = BTreeMap::new();
        report
            .violations
            .iter()
            .for_each(|violation| by_property.entry(violation.property).or_default().push(violation));
        for mut violations in by_property.into_values() {
            violations.sort_by_key(|violation| violation.story.len());
            let seeds: Vec<u64> = violations.iter().take(10).map(|violation| violation.seed).collect();
            writeln!(
                out,
                "\n{}\n  {} seeds break this; the shortest stories: {seeds:?}",
                violations[0],
                violations.len()
            )?;
        }
        let failed = report.violations.len();
        writeln!(
            out,
            "\n{count} seeds in {:.1} s, {failed} with a violation",
            began.elapsed().as_secs_f64()
        )?;
        anyhow::ensure!(failed == 0, "the simulation found violations");
        Ok(())
    }
}
