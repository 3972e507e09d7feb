//! Applies a plan to a copy of what it touches, and then lets each of its risky writes fail there.

mod copy;
mod reader;
mod risks;
mod trial;

use std::sync::Arc;
use std::thread;

use async_trait::async_trait;
use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
pub use copy::Copier;
pub use reader::{Keys, Reader};
use serde_json::json;
use tendon_azure::ArmClient;
use tendon_engine::{Approval, Engine, Event, Operator, Outcome, Preflight, Project, Status};
use tendon_ports::{StackKey, Stored};
use tendon_sandbox::Sandbox;
use tendon_store::MemoryStore;
pub use trial::{Holder, Trial};

/// So often the apply is tried, while it fails for lack of something that Azure has.
const MOST_COPIES: usize = 20;

pub struct Rehearsal {
    pub copied: usize,
    /// That of the apply in which nothing was made to fail.
    pub outcome: Outcome,
    pub trials: Vec<Trial>,
}

/// What each apply starts from.
struct Stage<'a> {
    project: &'a Project,
    sandbox: Sandbox,
    states: Vec<(StackKey, Stored)>,
    token: String,
}

/// Nothing that is consented to here is real.
struct Consenting;

#[async_trait(?Send)]
impl Operator for Consenting {
    async fn approve(&self, _: Approval<'_>) -> bool {
        true
    }

    fn notify(&self, _: Event<'_>) {}
}

/// Azure and the store are only read.
pub async fn rehearse(engine: &Engine, mut project: Project) -> anyhow::Result<Rehearsal> {
    project.stacks.iter_mut().for_each(|it| it.settings.preflight = Preflight::Off);
    let first = project.selected().next().expect("one is selected");
    let mut copier = Copier::new(engine, &first.settings);
    copier.read_plan(&project).await.map_err(|error| error.diagnostic())?;
    let mut stage = Stage {
        project: &project,
        sandbox: Sandbox::in_memory(),
        states: copier.states().await?,
        token: token(engine).await,
    };
    let mut copies = 0;
    loop {
        let copied = copier.seed(&stage.sandbox, &first.options.rules)?;
        let after = stage.sandbox.fork()?;
        let outcome = stage.apply(&after);
        copies += 1;
        if !outcome.as_ref().is_ok_and(|it| it.status == Status::Done) {
            let missing = after.log()?.into_iter().filter_map(|entry| entry.missing).collect();
            if copies < MOST_COPIES && copier.read(missing).await {
                stage.sandbox = Sandbox::in_memory();
                continue;
            }
            return Ok(Rehearsal { copied, outcome: outcome?, trials: Vec::new() });
        }
        let outcome = outcome?;
        let trials = risks::of(&project, &outcome)
            .iter()
            .map(|risk| stage.try_out(risk, &after))
            .collect::<Result<_, _>>()?;
        return Ok(Rehearsal { copied, outcome, trials });
    }
}

/// An unsigned token that names the real caller, so that `deployer()` and `tenant()` give what they do in Azure.
async fn token(engine: &Engine) -> String {
    let claims = engine.arm.claims().await.unwrap_or_default();
    if !claims["oid"].is_string() {
        return tendon_sandbox::TOKEN.to_owned();
    }
    let named = json!({"oid": claims["oid"], "tid": claims["tid"], "upn": claims["upn"]});
    format!("{}.{}.", URL_SAFE_NO_PAD.encode(r#"{"alg":"none"}"#), URL_SAFE_NO_PAD.encode(named.to_string()))
}

impl Stage<'_> {
    /// Its clock jumps over each wait.
    fn apply(&self, sandbox: &Sandbox) -> anyhow::Result<Outcome> {
        let store = MemoryStore::new();
        self.states.iter().for_each(|(key, stored)| store.overwrite(key, stored.clone()));
        let arm = ArmClient::embedded(Arc::new(sandbox.clone()), &self.token);
        let engine = Engine { arm: Arc::new(arm), store: Arc::new(store) };
        let project = self.project;
        let apply = move || {
            let runtime =
                tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build()?;
            let outcome = runtime.block_on(engine.apply_project(project, &Consenting));
            Ok(outcome.map_err(|error| error.diagnostic().note("this was in the copy, not in Azure"))?)
        };
        // No runtime can start on a thread that is running one.
        thread::scope(|scope| {
            let running = thread::Builder::new().stack_size(crate::STACK_BYTES).spawn_scoped(scope, apply)?;
            running.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }
}
