//! What ten times the resources cost in CPU time, for each shape of template and each command.

use std::path::Path;

use anyhow::ensure;
use clap::ValueEnum;
use tendon_arm::Json;
use tendon_sandbox::Fault;

use super::process;
use super::shapes::{self, Version};
use super::workspace::Workspace;

const MOST_GROWTH: f64 = 12.0;

const COMMANDS: [&str; 6] =
    ["first plan", "first apply", "idle plan", "plan of change", "apply of change", "destroy"];

/// Compare each command's CPU time at two sizes
#[derive(clap::Args)]
pub struct Task {
    /// Run only these shapes
    #[arg(value_enum)]
    shapes: Vec<Shape>,
    /// Take the median of so many runs
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    runs: u8,
    /// The larger size, in place of each shape's own
    #[arg(long, value_parser = clap::value_parser!(u16).range(20..))]
    size: Option<u16>,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Shape {
    Independent,
    Grants,
    Chains,
    RulesInline,
    RulesApart,
    SubnetsInline,
    SubnetsApart,
    Names,
    ChainOfNames,
    Secrets,
}

impl Shape {
    /// The larger size. Azure has under 4,000 priorities for rules, and takes 3,000 subnets in a network.
    fn size(self) -> usize {
        match self {
            Self::Independent | Self::Grants | Self::Chains | Self::Names => 10_000,
            Self::RulesInline | Self::RulesApart | Self::SubnetsInline | Self::SubnetsApart => 3_000,
            Self::Secrets => 2_000,
            Self::ChainOfNames => 300,
        }
    }

    fn template(self, count: usize, version: Version) -> Json {
        match self {
            Self::Independent => shapes::independent(count, version),
            Self::Grants => shapes::renamed_grants(count, version),
            Self::Chains => shapes::chains(count, version),
            Self::RulesInline => shapes::rules(count, version, true),
            Self::RulesApart => shapes::rules(count, version, false),
            Self::SubnetsInline => shapes::subnets(count, version, true),
            Self::SubnetsApart => shapes::subnets(count, version, false),
            Self::Names => shapes::names(count, version),
            Self::ChainOfNames => shapes::chain_of_names(count, version),
            Self::Secrets => shapes::secrets(count, version),
        }
    }
}

impl Task {
    pub fn run(self) -> anyhow::Result<()> {
        let tendon = process::release_binary()?;
        let shapes = if self.shapes.is_empty() { Shape::value_variants() } else { &self.shapes };
        let mut short = Vec::new();
        for &shape in shapes {
            let size = self.size.map_or(shape.size(), usize::from);
            // The sizes take turns, so that a busy minute weighs on both.
            let mut pairs = Vec::new();
            for _ in 0..self.runs {
                pairs.push((cpu_seconds(&tendon, shape, size / 10)?, cpu_seconds(&tendon, shape, size)?));
            }
            for (index, command) in COMMANDS.iter().enumerate() {
                let [_, seconds, _] = spread(pairs.iter().map(|(_, large)| large[index]));
                let [least, growth, most] =
                    spread(pairs.iter().map(|(small, large)| large[index] / small[index]));
                println!(
                    "{shape:?}, {command} of {size}: {seconds:.2} s, {growth:.1} times that of {} ({least:.1} to {most:.1})",
                    size / 10
                );
                if growth > MOST_GROWTH {
                    short.push(format!("{shape:?}, {command}"));
                }
            }
        }
        ensure!(short.is_empty(), "these grow more than {MOST_GROWTH} times: {}", short.join("; "));
        Ok(())
    }
}

/// Runs [`COMMANDS`] on a new sandbox.
fn cpu_seconds(tendon: &Path, shape: Shape, count: usize) -> anyhow::Result<[f64; 6]> {
    let workspace = Workspace::new(tendon, &shape.template(count, Version::First))?;
    let deletes = format!("--max-deletes={}", 2 * count);
    let (plan, apply) =
        (["plan", "main.json", &deletes], ["apply", "main.json", "--yes", "--delete-data=*", &deletes]);
    let run = |arguments: &[&str]| {
        touch_free_memory();
        workspace.run(arguments)
    };
    let (first_plan, first_apply) = (run(&plan)?, run(&apply)?);
    // This fails if the apply has left anything to do.
    let idle_plan = run(&["plan", "main.json", "--exit-code"])?;
    workspace.write(&shape.template(count, Version::Second))?;
    // An update reads its resource again once the plan is two seconds old, as on Azure it soon is. Only the larger
    // size would take that long here, so both are made to wait: each of these refusals asks for a second.
    workspace.sandbox()?.fail(Fault::refuse("POST", "*/validate", 429, "TooManyRequests").times(4))?;
    let (second_plan, second_apply) = (run(&plan)?, run(&apply)?);
    let destroy = run(&["destroy", "--yes"])?;
    Ok([first_plan, first_apply, idle_plan, second_plan, second_apply, destroy].map(|it| it.cpu_seconds))
}

/// A virtual machine may hand free pages back to its host, and the next process to use one pays for its return.
/// Only the larger size would, since the smaller fits in what the command before it has just freed.
fn touch_free_memory() {
    std::hint::black_box(vec![1_u8; 400 << 20]);
}

/// The least, the median and the most.
fn spread(values: impl Iterator<Item = f64>) -> [f64; 3] {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    [values[0], values[values.len() / 2], values[values.len() - 1]]
}
