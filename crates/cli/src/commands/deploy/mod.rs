//! `tendon plan`, `apply` and `destroy`.

mod driver;
mod review;
mod saving;

use std::path::PathBuf;
use std::process::ExitCode;

use tendon_diagnostics::Diagnostic;
use tendon_plan::Pattern;

use crate::connect::{Access, ConnectionFlags, StackFlags, block_on};
use crate::consent::ConsentFlags;
use crate::console::Console;
use crate::project::{Prepared, Selection, SourceFlags};
use crate::render::OutputFlags;
use crate::report::{self, Usage};
use crate::saved::SavedPlan;

/// The exit code of `plan --exit-code` when there are changes.
const HAS_CHANGES: u8 = 3;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Show what an apply would change, in which order and why. It writes nothing to Azure
    #[command(after_help = "Examples:\n  tendon plan main.bicep --stack app -g demo --sandbox\n  \
        tendon plan --env prod --out plan.json -o markdown")]
    Plan(Plan),
    /// Make Azure match a template: create, update, swap what collides, and delete what has left it
    #[command(after_help = "Examples:\n  tendon apply main.bicep --stack app -g demo --sandbox\n  \
        tendon apply --env dev\n  tendon apply plan.json -p password=\"$PASSWORD\" --yes")]
    Apply(Apply),
    /// Delete all that a stack owns, dependents first
    #[command(
        after_help = "Examples:\n  tendon destroy --stack app -g demo --sandbox\n  tendon destroy --env dev"
    )]
    Destroy(Destroy),
    /// Show what has changed in Azure since the last apply, and who did it. It needs no template
    #[command(
        after_help = "Examples:\n  tendon drift --stack app -g demo --sandbox\n  tendon drift --env prod --exit-code\n  \
        tendon drift main.bicepparam --stack app -g demo --patch"
    )]
    Drift(review::Drift),
    /// Apply to a throwaway copy, fail each risky write there, and show what that would leave. It only reads Azure
    #[command(
        after_help = "Examples:\n  tendon rehearse main.bicep --stack app -g demo --sandbox\n  tendon rehearse --env prod"
    )]
    Rehearse(review::Rehearse),
}

#[derive(clap::Args)]
pub struct Plan {
    /// Save the plan, for `tendon apply PLAN`
    #[arg(long, value_name = "PLAN")]
    out: Option<PathBuf>,
    /// Exit with 3 if the plan has changes
    #[arg(long)]
    exit_code: bool,
    /// Show what `tendon destroy` would do
    #[arg(long, conflicts_with = "redeploy")]
    destroy: bool,
    #[command(flatten)]
    source: SourceFlags,
    #[command(flatten)]
    writes: WriteFlags,
    #[command(flatten)]
    flags: RunFlags,
}

#[derive(clap::Args)]
pub struct Apply {
    /// Approve without being asked
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    source: SourceFlags,
    #[command(flatten)]
    writes: WriteFlags,
    #[command(flatten)]
    flags: RunFlags,
}

#[derive(clap::Args)]
pub struct Destroy {
    /// Approve without being asked
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    flags: RunFlags,
}

// The flags that a destroy has no use for.
#[derive(Default, clap::Args)]
#[command(next_help_heading = "What may be done")]
struct WriteFlags {
    /// Write these resources exactly as declared, changed or not: an id, name, type or `type/name`
    #[arg(long, value_name = "PATTERN", value_parser = pattern)]
    redeploy: Vec<Pattern>,
    /// Allow so many deletes [default: 50, and half of a stack of 10 or more]
    #[arg(long, value_name = "N")]
    max_deletes: Option<usize>,
}

#[derive(clap::Args)]
struct RunFlags {
    #[command(flatten)]
    stack: StackFlags,
    /// Change only these resources and what they depend on: an id, name, type or `type/name`
    #[arg(long, value_name = "PATTERN", value_parser = pattern, help_heading = "Stack")]
    target: Vec<Pattern>,
    #[command(flatten)]
    connection: ConnectionFlags,
    #[command(flatten)]
    consent: ConsentFlags,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    driver: driver::DriverFlags,
    #[command(flatten)]
    checks: crate::checks::CheckFlags,
}

/// An unset variable in a script must not quietly match nothing.
fn pattern(text: &str) -> Result<Pattern, &'static str> {
    if text.is_empty() { Err("expected an id, a name or a type") } else { Ok(text.into()) }
}

impl Command {
    #[inline(never)]
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Plan(command) => command.run(),
            Self::Apply(command) => command.run(),
            Self::Destroy(command) => command.run(),
            Self::Drift(command) => command.run(),
            Self::Rehearse(command) => command.run(),
        }
    }
}

impl Plan {
    fn run(self) -> anyhow::Result<ExitCode> {
        let Self { source, writes, flags, .. } = &self;
        if let Some(file) = source.file().filter(|file| SavedPlan::is_at(file)) {
            anyhow::bail!("`{}` is a plan already; `tendon apply` takes it", file.display());
        }
        let mut selection = Selection::open(&flags.connection, &flags.stack, source.file(), Access::Read)?;
        if !self.destroy || source.file().is_some() {
            selection.load(source)?;
        } else if source.parameters.is_empty() {
            selection.load_for_destroy();
        } else {
            return Err(Usage(Diagnostic::error("a destroy takes no parameters")).into());
        }
        self.out.iter().try_for_each(|out| saving::check_out(out, &selection.files()))?;
        block_on(async {
            let mut run = selection.prepare("plan", self.destroy).await?;
            flags.lay_over(writes, &mut run);
            let console = Console::new(run.look(&flags.output), false);
            let plan = run.engine.plan_project(&run.project, &console).await;
            let plan = plan.map_err(|error| console.explain(error.diagnostic()))?;
            console.print_plan(&plan)?;
            if !plan.refusals.is_empty() {
                return Ok(ExitCode::FAILURE);
            }
            if let Some(out) = &self.out {
                saving::save(&run, &plan, out)?;
                report::message(format_args!("\nSaved the plan to {}.", out.display()));
            }
            Ok(if self.exit_code && plan.has_changes() { HAS_CHANGES } else { 0 }.into())
        })
    }
}

impl Apply {
    fn run(self) -> anyhow::Result<ExitCode> {
        let Self { source, writes, flags, yes } = &self;
        if let Some(file) = source.file().filter(|file| SavedPlan::is_at(file)) {
            let run = saving::restore(SavedPlan::read(file)?, source, writes, flags)?;
            return block_on(apply(run, flags, *yes));
        }
        let mut selection = Selection::open(&flags.connection, &flags.stack, source.file(), Access::Write)?;
        selection.load(source)?;
        block_on(async {
            let mut run = selection.prepare("apply", false).await?;
            flags.lay_over(writes, &mut run);
            apply(run, flags, *yes).await
        })
    }
}

impl Destroy {
    fn run(self) -> anyhow::Result<ExitCode> {
        let Self { flags, yes } = &self;
        let mut selection = Selection::open(&flags.connection, &flags.stack, None, Access::Write)?;
        selection.load_for_destroy();
        block_on(async {
            let mut run = selection.prepare("destroy", true).await?;
            flags.lay_over(&WriteFlags::default(), &mut run);
            apply(run, flags, *yes).await
        })
    }
}

impl RunFlags {
    /// A flag holds for each selected stack, in place of what the file says.
    fn lay_over(&self, writes: &WriteFlags, run: &mut Prepared) {
        for (stack, config) in run.selected_mut() {
            self.checks.add_to(stack, config);
            let (options, settings) = (&mut stack.options, &mut stack.settings);
            *options = self.consent.over(std::mem::take(options));
            options.max_deletes = writes.max_deletes.or(options.max_deletes);
            options.redeploy.extend(writes.redeploy.iter().cloned());
            options.targets.clone_from(&self.target);
            (settings.driver, settings.stack) = self.driver.over(settings.driver, settings.stack.clone());
            settings.stack.keeps_action &= self.consent.action_on_unmanage.is_none();
        }
    }
}

async fn apply(mut run: Prepared, flags: &RunFlags, yes: bool) -> anyhow::Result<ExitCode> {
    let console = Console::new(run.look(&flags.output), yes);
    let interrupt = console.catch_interrupts();
    run.project.stacks.iter_mut().for_each(|stack| stack.settings.interrupt = interrupt.clone());
    let outcome = run.engine.apply_project(&run.project, &console).await;
    Ok(console.finish(&outcome.map_err(|error| console.explain(error.diagnostic()))?))
}
