//! tendon beside OpenTofu with its azurerm provider, each against a served sandbox of its own.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, ensure};

use super::process::{self, Usage};
use super::shapes::{Version, independent};
use super::workspace::Workspace;

const LEAST_SPEED_UP: f64 = 20.0;

const COMMANDS: [(&str, Leaves); 3] =
    [("apply", Leaves::All), ("plan", Leaves::All), ("destroy", Leaves::None)];

/// Indexes of the tools: OpenTofu once, and then tendon five times.
const TURN: [usize; 6] = [1, 0, 0, 0, 0, 0];

/// Which of the resources exist after a command.
#[derive(Clone, Copy)]
enum Leaves {
    All,
    None,
}

/// The resources of [`independent`]. Nothing here is looked for beyond the served sandbox.
const CONFIGURATION: &str = r#"
terraform {
  required_providers {
    azurerm = { source = "registry.terraform.io/hashicorp/azurerm" }
  }
}

provider "azurerm" {
  features {}
  use_cli                         = false
  use_msi                         = false
  resource_provider_registrations = "none"
}

variable "resources" { type = number }

resource "azurerm_user_assigned_identity" "all" {
  count               = var.resources
  name                = "id${count.index}"
  resource_group_name = "rg"
  location            = "westeurope"
  tags                = { version = "First" }
}
"#;

/// Time apply, plan and destroy beside OpenTofu. It needs conda-forge's `tofu` on the PATH, with its azurerm provider
#[derive(clap::Args)]
pub struct Task {
    #[arg(long, default_value_t = 1000)]
    resources: usize,
    /// Runs of OpenTofu; tendon gets five times as many
    #[arg(long, default_value_t = 3)]
    runs: usize,
    /// OpenTofu's requests at a time. This is its default, and tendon's is 64
    #[arg(long, default_value_t = 10)]
    parallelism: usize,
}

impl Task {
    pub fn run(self) -> anyhow::Result<()> {
        let tendon = process::release_binary()?;
        let servers = [Served::start(&tendon, self.resources)?, Served::start(&tendon, self.resources)?];
        let tools =
            [tendon_commands(&servers[0], &tendon), opentofu_commands(&servers[1], self.parallelism)?];
        // The tools take turns, so that a busy minute weighs on both. A run of tendon is short, so it gets several.
        let mut runs: [[Vec<Usage>; 2]; 3] = Default::default();
        for tool in TURN.repeat(self.runs) {
            for (index, (_, leaves)) in COMMANDS.iter().enumerate() {
                runs[index][tool].push(servers[tool].time(&tools[tool][index], *leaves)?);
            }
        }
        let mut is_fast = true;
        for ((command, _), [ours, theirs]) in COMMANDS.iter().zip(runs) {
            let slowest = ours.iter().map(|it| it.seconds).fold(0.0, f64::max);
            let (ours, theirs) = (process::middle(ours)?, process::middle(theirs)?);
            let speed_up = theirs.seconds / ours.seconds;
            println!(
                "{command} of {} resources: {speed_up:.1} times as fast, and {:.1} in the slowest run",
                self.resources,
                theirs.seconds / slowest
            );
            for (name, usage) in [("tendon", ours), ("OpenTofu", theirs)] {
                let Usage { seconds, cpu_seconds, peak_megabytes } = usage;
                println!("  {name}: {seconds:.2} s, {cpu_seconds:.2} s of CPU, {peak_megabytes:.0} MB");
            }
            is_fast &= speed_up >= LEAST_SPEED_UP;
        }
        ensure!(is_fast, "a command is not {LEAST_SPEED_UP} times as fast as OpenTofu's");
        Ok(())
    }
}

fn tendon_commands(served: &Served<'_>, tendon: &Path) -> [Command; 3] {
    let command = |words: &[&str]| {
        let mut command = served.command(tendon, words);
        command.args(["--stack", "bench", "-g", "rg"]);
        command
    };
    [
        command(&["apply", "main.json", "--yes"]),
        command(&["plan", "main.json", "--exit-code"]),
        command(&["destroy", "--yes"]),
    ]
}

fn opentofu_commands(served: &Served<'_>, parallelism: usize) -> anyhow::Result<[Command; 3]> {
    let folder = served.workspace.folder.path();
    fs_err::write(folder.join("main.tf"), CONFIGURATION)?;
    fs_err::write(folder.join("empty.tfrc"), "")?;
    let certificate = served.variables.get("REQUESTS_CA_BUNDLE").cloned().flatten();
    let certificate = certificate.context("`sandbox env` names no certificate")?;
    let tofu = |words: &[&str]| {
        let mut command = served.command("tofu", words);
        command.env("SSL_CERT_FILE", &certificate).env("TF_VAR_resources", served.resources.to_string());
        command.env("TF_CLI_CONFIG_FILE", "empty.tfrc").env("CHECKPOINT_DISABLE", "1");
        command
    };
    process::measure_command(tofu(&["init", "-plugin-dir"]).arg(plugins()?))?;
    let parallelism = format!("-parallelism={parallelism}");
    Ok([
        tofu(&["apply", "-auto-approve", &parallelism]),
        tofu(&["plan", "-detailed-exitcode", &parallelism]),
        tofu(&["destroy", "-auto-approve", &parallelism]),
    ])
}

/// Where conda-forge puts providers.
fn plugins() -> anyhow::Result<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let tofu = std::env::split_paths(&path).find_map(|folder| folder.join("tofu").canonicalize().ok());
    Ok(tofu.context("`tofu` is not on the PATH")?.with_file_name("../plugins"))
}

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

struct Served<'a> {
    _server: Server,
    workspace: Workspace<'a>,
    resources: usize,
    /// How many resources the sandbox starts with.
    seeded: usize,
    /// What `sandbox env` sets and unsets.
    variables: BTreeMap<String, Option<String>>,
}

impl<'a> Served<'a> {
    fn start(tendon: &'a Path, resources: usize) -> anyhow::Result<Self> {
        let workspace = Workspace::new(tendon, &independent(resources, Version::First))?;
        let sandbox = |words: &[&str]| {
            let mut command = Command::new(tendon);
            command.arg("sandbox").args(words).arg("--sandbox=sandbox").current_dir(&workspace.folder);
            command.stdout(Stdio::piped()).stderr(Stdio::null());
            command
        };
        let mut server = Server(sandbox(&["serve", "--port=0"]).spawn()?);
        // It prints its address once it listens.
        let stdout = server.0.stdout.as_mut().context("the server has no output")?;
        BufReader::new(stdout).lines().next().context("the server ended at once")??;
        let variables = serde_json::from_slice(&sandbox(&["env", "--shell=json"]).output()?.stdout)?;
        let seeded = workspace.sandbox()?.resources()?.len();
        Ok(Self { _server: server, workspace, resources, seeded, variables })
    }

    fn command(&self, program: impl AsRef<OsStr>, words: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(words).current_dir(&self.workspace.folder);
        for (name, value) in &self.variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
    }

    /// Also checks that the command has done its work. A plan fails if it has changes.
    fn time(&self, command: &Command, leaves: Leaves) -> anyhow::Result<Usage> {
        let usage = process::measure_command(command)?;
        let expected = match leaves {
            Leaves::All => self.seeded + self.resources,
            Leaves::None => self.seeded,
        };
        let found = self.workspace.sandbox()?.resources()?.len();
        ensure!(
            found == expected,
            "{} left {found} resources, and not {expected}",
            command.get_program().display()
        );
        Ok(usage)
    }
}
