//! `validate`, `push` and `pull`, for repositories in the layout of AzOps.

mod baseline;
mod pull;
mod range;
mod summary;

use std::path::Path;
use std::process::ExitCode;

use tendon_gitops::{Project, ProjectOptions, Repository};

use crate::connect::{self, Access, ConnectionFlags, Session, Target};

const JQ_WORKER: &str = "jq-worker";

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Show what `push` would do with the commits of an AzOps repository
    #[command(
        after_help = "Examples:\n  tendon validate --sandbox\n  tendon validate --remote origin --report out"
    )]
    Validate(range::Validate),
    /// Deploy the commits of an AzOps repository that have not been pushed yet
    #[command(
        after_help = "Examples:\n  tendon push --sandbox\n  tendon push --remote origin --yes --delete-data storageAccounts/orders\n  tendon push --baseline --remote origin"
    )]
    Push(range::Push),
    /// Write what Azure has into an AzOps repository
    #[command(after_help = "Example:\n  tendon pull --commit")]
    Pull(pull::Pull),
    /// Run the jq templates of a pull, which starts this itself
    #[command(name = JQ_WORKER, hide = true)]
    JqWorker,
}

impl Command {
    #[inline(never)]
    pub fn run(self) -> anyhow::Result<ExitCode> {
        connect::block_on(async {
            match self {
                Self::Validate(command) => command.run().await,
                Self::Push(command) => command.run().await,
                Self::Pull(command) => command.run().await,
                Self::JqWorker => {
                    tendon_gitops::serve_jq(std::io::stdin().lock(), std::io::stdout().lock())?;
                    Ok(ExitCode::SUCCESS)
                }
            }
        })
    }
}

#[derive(clap::Args)]
struct RepositoryFlags {
    /// AzOps' settings, from the top of the repository [default: settings.json]
    #[arg(long, value_name = "FILE", help_heading = "Repository")]
    settings: Option<String>,
    /// Keep the record of what was pushed in this git remote, for all pipelines to share
    #[arg(long, value_name = "NAME", help_heading = "Repository")]
    remote: Option<String>,
    #[command(flatten)]
    connection: ConnectionFlags,
}

impl RepositoryFlags {
    fn open(&self) -> anyhow::Result<(Project, Session)> {
        let repository = Repository::discover(Path::new("."))?;
        let session = self.connection.open(Access::Read)?;
        let target = match &session.target {
            Target::Cloud(_) => None,
            target @ (Target::Sandbox(_) | Target::Endpoint(_)) => target.state_folder()?,
        };
        let (settings, remote) = (self.settings.clone(), self.remote.clone());
        let here = std::env::current_dir()?;
        let configs = match &self.connection.config {
            Some(named) => vec![here.join(named)],
            None => here.ancestors().map(|folder| folder.join(crate::config::FILE_NAME)).collect(),
        };
        let options = ProjectOptions { settings, configs, remote, target, environment: environment() };
        Ok((Project::open(&repository, options)?, session))
    }
}

/// The variables that the settings may refer to.
pub fn environment() -> tendon_gitops::Environment {
    let variables = std::env::vars_os();
    variables
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .collect()
}
