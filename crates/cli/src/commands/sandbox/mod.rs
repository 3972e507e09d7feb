//! `tendon sandbox`: looks into the local ARM and sets it up.

mod clone;
mod fail;
mod seed;
mod served;
mod set;
mod show;

use std::path::PathBuf;
use std::process::ExitCode;

use tendon_arm::ResourceId;

use crate::connect::folders;
use crate::report;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Look into the local stand-in for Azure that `--sandbox` uses, and set it up
    #[command(after_help = "Example:\n  tendon sandbox log --writes")]
    Sandbox(Arguments),
}

#[derive(clap::Args)]
pub struct Arguments {
    /// The sandbox's directory [default: .tendon/sandbox]
    #[arg(long, global = true, value_name = "DIR", num_args = 0..=1, require_equals = true)]
    sandbox: Option<Option<PathBuf>>,
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    Serve(served::Serve),
    Env(served::Env),
    List(show::List),
    Log(show::Log),
    Fail(fail::Fail),
    Seed(seed::Seed),
    Clone(clone::Cloning),
    /// Delete a resource and all that it holds, as if someone else had
    #[command(
        after_help = "Example:\n  tendon sandbox delete /subscriptions/00000000-0000-0000-0000-000000000001/resourceGroups/demo"
    )]
    Delete {
        id: ResourceId,
    },
    Set(set::Set),
    /// Forget every resource, stack, request, fault and setting
    #[command(after_help = "Example:\n  tendon sandbox reset")]
    Reset,
}

impl Command {
    #[inline(never)]
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let Self::Sandbox(Arguments { sandbox, action }) = self;
        let dir = sandbox.flatten().unwrap_or_else(folders::default_sandbox);
        let sandbox = folders::open_sandbox(&dir)?;
        match action {
            Action::Serve(serve) => serve.run(sandbox, &dir)?,
            Action::Env(env) => env.run(&dir)?,
            Action::List(list) => list.run(&sandbox)?,
            Action::Log(log) => log.run(&sandbox)?,
            Action::Fail(fail) => fail.run(&sandbox)?,
            Action::Seed(seed) => seed.run(&sandbox)?,
            Action::Delete { id } => anyhow::ensure!(sandbox.remove(&id)?, "the sandbox has no `{id}`"),
            Action::Clone(clone) => clone.run(&sandbox, &dir)?,
            Action::Set(set) => set.run(&sandbox)?,
            Action::Reset => {
                sandbox.reset()?;
                folders::forget_sandbox_stacks(&dir)?;
                report::message(format!("The sandbox in {} is empty.", dir.display()));
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}
