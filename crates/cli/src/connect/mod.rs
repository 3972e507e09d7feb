//! From flags and `tendon.toml` to an ARM, a state store and the settings of a run.

pub mod folders;
pub mod memory;
mod runtimes;
mod scope;
mod stores;
mod target;
pub mod trail;

use std::num::NonZeroU16;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
pub use runtimes::block_on;
pub use scope::{ScopeFlags, StackFlags};
pub use stores::Stores;
pub use target::Target;
use tendon_arm::{Json, Scope};
use tendon_azure::{ArmClient, Connection, Environment};
use tendon_diagnostics::Diagnostic;
use tendon_engine::{Engine, Settings};
use tendon_expand::Context;
use tendon_plan::{OnFailure, Options};
use tendon_ports::{Holder, Store};
use tendon_store::LocalStore;

use crate::config::{Config, ConfigFile, Timeout};
use crate::console;
use crate::render::{Look, OutputFlags, Shape};
use crate::report::Usage;

pub const STATE_KEY: &str = "TENDON_STATE_KEY";
pub const SANDBOX_LABEL: &str = "local sandbox";

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct ConnectionFlags {
    /// The environment, among those of tendon.toml
    #[arg(long, value_name = "NAME")]
    pub env: Option<String>,
    /// Use the local stand-in for Azure, which needs no account [default: .tendon/sandbox]
    #[arg(long, value_name = "DIR", num_args = 0..=1, require_equals = true)]
    #[arg(conflicts_with_all = ["cloud", "endpoint"])]
    pub sandbox: Option<Option<PathBuf>>,
    /// The subscription's id, or with the `az` login its name
    #[arg(long, value_name = "ID")]
    pub subscription: Option<String>,
    /// Up to three other tenants in which a write links to something, as a peering does
    #[arg(long, value_name = "ID,...", value_delimiter = ',')]
    pub aux_tenants: Vec<String>,
    /// Another cloud, as `az cloud list` names it
    #[arg(long, value_name = "NAME")]
    pub cloud: Option<String>,
    /// Another ARM endpoint; TENDON_ACCESS_TOKEN supplies its token
    #[arg(long, value_name = "URL")]
    pub endpoint: Option<String>,
    /// Where state lives: a folder or a Blob container [default: .tendon/state]
    #[arg(long, value_name = "DIR|URL", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub state: Option<String>,
    /// How long to wait for a stack that another run has locked, such as `10m` [default: not at all]
    #[arg(long, value_name = "TIME")]
    pub lock_timeout: Option<Timeout>,
    /// The configuration [default: the nearest tendon.toml]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The most requests under way at once [default: 64]
    #[arg(long, value_name = "N")]
    pub parallelism: Option<NonZeroU16>,
    /// Fail where a write needs a resource provider that is not registered
    #[arg(long)]
    pub no_register_providers: bool,
}

/// Whether a command may change state, and so may create its folder.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Write,
}

#[derive(Clone)]
pub struct Session {
    pub engine: Engine,
    /// Less what it says of Azure, if the target is the sandbox.
    pub config: Config,
    pub file: Arc<ConfigFile>,
    pub target: Target,
    pub flags: ConnectionFlags,
    pub access: Access,
    /// `None` in the sandbox.
    azure: Option<Arc<Connection>>,
}

impl ConnectionFlags {
    /// With the settings of no stack in particular. Sends nothing and signs in to nothing.
    pub fn open(&self, access: Access) -> anyhow::Result<Session> {
        let file = self.config_file()?;
        let config = file.config(self.env.as_deref(), None)?;
        self.open_with(file, config, access)
    }

    pub fn config_file(&self) -> anyhow::Result<Arc<ConfigFile>> {
        Ok(self.checked(ConfigFile::load(self.config.as_deref())?)?)
    }

    /// No environment is a default, since the wrong one is the worst mistake.
    pub fn checked(&self, file: ConfigFile) -> Result<Arc<ConfigFile>, Usage> {
        let names: Vec<&str> = file.environments().collect();
        let choices = format!("pass `--env` with one of: {}", names.join(", "));
        Err(Usage(match self.env.as_deref() {
            None if !names.is_empty() => Diagnostic::error("no environment is named").help(choices),
            Some(name) if names.is_empty() => Diagnostic::error(format!("there is no environment `{name}`"))
                .help(format!("add `[env.{name}]` to `tendon.toml`, or leave `--env` out")),
            Some(name) if !names.contains(&name) => {
                Diagnostic::error(format!("there is no environment `{name}`")).help(choices)
            }
            _ => return Ok(Arc::new(file)),
        }))
    }

    pub fn open_with(
        &self,
        file: Arc<ConfigFile>,
        config: Config,
        access: Access,
    ) -> anyhow::Result<Session> {
        let is_elsewhere = self.cloud.is_some() || self.endpoint.is_some();
        let sandbox = (self.sandbox.is_some() || config.sandbox && !is_elsewhere)
            .then(|| self.sandbox.clone().flatten().unwrap_or_else(folders::default_sandbox));
        let (client, azure, target) = match &sandbox {
            Some(folder) => {
                let sandbox = folders::open_sandbox(folder)?;
                let client =
                    ArmClient::embedded(Arc::new(tendon_ports::Traced(sandbox)), tendon_sandbox::TOKEN);
                (client, None, Target::Sandbox(fs_err::canonicalize(folder)?))
            }
            None => {
                let azure = Connection::open(self.azure_options(&config), Environment::current())?;
                let target = Target::of(&azure);
                (azure.client(), Some(Arc::new(azure)), target)
            }
        };
        let client = client.with_settings(tendon_azure::Settings {
            register_providers: !self.no_register_providers && config.register_providers != Some(false),
            seed: random() as u64,
            on_notice: Arc::new(console::notice),
            ..Default::default()
        });
        let config = as_used(config, &target, &file);
        let store = self.store(&config, &target, azure.as_deref(), access)?;
        let engine = Engine { arm: Arc::new(client), store };
        Ok(Session { engine, config, file, target, flags: self.clone(), access, azure })
    }

    fn store(
        &self,
        config: &Config,
        target: &Target,
        azure: Option<&Connection>,
        access: Access,
    ) -> anyhow::Result<Arc<dyn Store>> {
        match (self.named_store(config, target, azure)?, target) {
            (Some(store), _) => Ok(store),
            (None, Target::Sandbox(folder)) => Ok(Arc::new(LocalStore::new(folders::sandbox_stacks(folder)))),
            (None, _) => {
                let folder = folders::default_state();
                if access == Access::Write {
                    folders::create_ignored(&folder)?;
                }
                local_store(&folder, target)
            }
        }
    }

    fn azure_options(&self, config: &Config) -> tendon_azure::Options {
        // The file's endpoint would override a cloud that a flag names.
        let endpoint = config.endpoint.clone().filter(|_| self.cloud.is_none());
        tendon_azure::Options {
            cloud: self.cloud.clone().or(config.cloud.clone()),
            endpoint: self.endpoint.clone().or(endpoint),
            subscription: self.subscription.clone().or(config.subscription.clone()),
            aux_tenants: if self.aux_tenants.is_empty() { &config.aux_tenants } else { &self.aux_tenants }
                .clone(),
        }
    }

    fn named_store(
        &self,
        config: &Config,
        target: &Target,
        azure: Option<&Connection>,
    ) -> anyhow::Result<Option<Arc<dyn Store>>> {
        let (base, place) = match (&self.state, &config.state) {
            (Some(place), _) => (Path::new(""), place),
            (None, Some(place)) => (config.folder.as_path(), place),
            (None, None) => return Ok(None),
        };
        if !place.contains("://") {
            return local_store(&base.join(place), target).map(Some);
        }
        let url = match (url::Url::parse(place), target.state_folder()?) {
            (Ok(mut url), Some(folder)) if url.path().len() > 1 => {
                url.set_path(&format!("{}/{folder}", url.path().trim_end_matches('/')));
                url.into()
            }
            _ => place.clone(),
        };
        Ok(Some(Arc::new(match azure {
            Some(azure) => azure.blob_store(&url, runtimes::background()?)?,
            None => Connection::open(Default::default(), Environment::current())?
                .blob_store(&url, runtimes::background()?)?,
        })))
    }
}

/// In the sandbox, the file names no place in Azure. A project's scopes stay, for a sandbox that has them too.
fn as_used(config: Config, target: &Target, file: &ConfigFile) -> Config {
    if !matches!(target, Target::Sandbox(_)) {
        return config;
    }
    match file.is_project() {
        true => Config { state: None, ..config },
        false => Config { subscription: None, management_group: None, state: None, ..config },
    }
}

fn local_store(folder: &Path, target: &Target) -> anyhow::Result<Arc<dyn Store>> {
    let folder: PathBuf =
        [folder.to_owned()].into_iter().chain(target.state_folder()?.map(PathBuf::from)).collect();
    Ok(Arc::new(LocalStore::new(folder)))
}

pub fn random() -> u128 {
    uuid::Uuid::new_v4().as_u128()
}

impl Session {
    /// The session of another stack of the same run, unless that is deployed to another Azure. It shares what it
    /// can with `earlier` ones.
    pub fn beside<'a>(
        &self,
        config: Config,
        earlier: impl Iterator<Item = &'a Self> + Clone,
    ) -> anyhow::Result<Option<Self>> {
        if !config.has_target_of(&self.config) {
            return Ok(None);
        }
        let config = as_used(config, &self.target, &self.file);
        let azure = match earlier.clone().find(|it| it.config.subscription == config.subscription) {
            Some(same) => same.azure.clone(),
            None if self.is_sandbox() => None,
            None => {
                Some(Arc::new(Connection::open(self.flags.azure_options(&config), Environment::current())?))
            }
        };
        let store =
            match earlier.clone().find(|it| it.config.state == config.state || self.flags.state.is_some()) {
                Some(same) => same.engine.store.clone(),
                None => self.flags.store(&config, &self.target, azure.as_deref(), self.access)?,
            };
        let (file, target, flags) = (self.file.clone(), self.target.clone(), self.flags.clone());
        let engine = Engine { arm: self.engine.arm.clone(), store };
        Ok(Some(Self { engine, config, file, target, flags, access: self.access, azure }))
    }

    pub fn environment(&self) -> Option<&str> {
        self.flags.env.as_deref()
    }

    /// Whether a scope that the file names is one to use. The sandbox stands in with its own for those that it lacks.
    async fn has(&self, scope: Result<Scope, tendon_arm::InvalidId>, api_version: &str) -> bool {
        match scope {
            _ if !self.is_sandbox() => true,
            Ok(scope) => matches!(self.engine.arm.get(scope.id(), api_version).await, Ok(Some(_))),
            Err(_) => false,
        }
    }

    /// The one that the file names.
    async fn management_group(&self) -> Option<String> {
        let name = self.config.management_group.clone()?;
        self.has(Scope::management_group(&name), "2023-04-01").await.then_some(name)
    }

    pub fn is_sandbox(&self) -> bool {
        self.azure.is_none()
    }

    fn names_subscription(&self) -> bool {
        // An environment is one place, so it has a subscription even if it leaves that to the sign-in.
        self.environment().is_some()
            || self.azure.as_deref().map_or(self.flags.subscription.is_some(), Connection::names_subscription)
    }

    /// The one that was named, else the default of `az` or of the sandbox.
    pub async fn subscription(&self) -> anyhow::Result<String> {
        let found = match &self.azure {
            Some(azure) => azure.subscription().await?,
            None => Some(match (&self.flags.subscription, &self.config.subscription) {
                (Some(id), _) => id.clone(),
                (None, Some(id)) if self.has(Scope::subscription(id), "2022-12-01").await => id.clone(),
                (None, _) => tendon_sandbox::SUBSCRIPTION.to_owned(),
            }),
        };
        let help = "pass `--subscription ID` or set `AZURE_SUBSCRIPTION_ID`; `--sandbox` needs none";
        Ok(found.ok_or_else(|| Diagnostic::error("no subscription is named").help(help))?)
    }

    /// `operation` is what the lock tells others.
    pub fn settings(&self, operation: &str) -> Settings {
        let who = format!("{}, process {}", trail::account(), std::process::id());
        let defaults = Settings::default();
        Settings {
            parallelism: self
                .flags
                .parallelism
                .or(self.config.parallelism)
                .map_or(defaults.parallelism, |it| it.get().into()),
            holder: Holder { who, operation: operation.to_owned(), since: Timestamp::now() },
            lock_timeout: self
                .flags
                .lock_timeout
                .or(self.config.lock_timeout)
                .map_or(defaults.lock_timeout, |it| it.0),
            memory_limit: memory::left(),
            seed: random(),
            pepper: std::env::var(STATE_KEY).unwrap_or_default(),
            known_secrets: console::trace::SECRETS.clone(),
            ..defaults
        }
    }

    /// The surroundings of a deployment that starts now.
    pub fn context(&self, name: &str, scope: Scope, location: Option<String>) -> Context {
        const LONGEST_DEPLOYMENT_NAME: usize = 64;
        let made_up = Context::made_up(scope, Context::FIXED_LOCATION);
        Context {
            location,
            deployment_name: name.chars().take(LONGEST_DEPLOYMENT_NAME).collect(),
            cloud: self.azure.as_deref().map_or(made_up.cloud.clone(), environment),
            now: Timestamp::now(),
            seed: random(),
            known: Vec::new(),
            memory_limit: memory::left(),
            ..made_up
        }
    }

    pub fn look(&self, flags: &OutputFlags, options: &Options) -> Look {
        Look {
            flags: flags.clone(),
            shape: Shape::One,
            title: None,
            place: self.target.label(),
            rollback: options.on_failure == OnFailure::Rollback,
            command: tendon_report::Command::Apply,
        }
    }
}

/// What `environment()` gives. Of a cloud that the user registered, it has what `az` was told.
fn environment(azure: &Connection) -> Json {
    let cloud = azure.cloud();
    tendon_expand::environment(&cloud.name).unwrap_or_else(|| {
        serde_json::json!({
            "name": cloud.name,
            "resourceManager": cloud.resource_manager.as_url().as_str(),
            "authentication": {"loginEndpoint": cloud.login.as_url().as_str(), "audiences": [cloud.audience]},
            "suffixes": {"storage": cloud.storage_suffix, "acrLoginServer": cloud.registry_suffix.as_ref().map(|it| format!(".{it}"))},
        })
    })
}
