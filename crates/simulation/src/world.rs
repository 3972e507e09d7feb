//! One sandbox and one store, runs of the engine on them, and a record of what happened.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::json;
use tendon_arm::{Json, ResourceId, Scope, ScopeKind, Template};
use tendon_azure::ArmClient;
use tendon_engine::{
    Approval, Desire, Driver, Engine, Error, Event, Job, Operator, Outcome, Status, Unattended,
};
use tendon_expand::{Context, Parameters, Request};
use tendon_plan::{Action, Plan, Stack};
use tendon_sandbox::{LogEntry, SUBSCRIPTION, Sandbox, TOKEN};
use tendon_store::MemoryStore;

use crate::crash::{Fuse, Fused};
use crate::estate::{Estate, GROUP, MACHINE, id};
use crate::scenario::{Mishaps, Scenario};
use crate::template::VERSION;

/// What the sandbox holds in the group.
pub(crate) type Live = BTreeMap<ResourceId, Json>;

const INTACT: &str = "a sandbox in memory does not fail";

pub(crate) struct World<'a> {
    pub scenario: &'a Scenario,
    sandbox: Sandbox,
    pub store: MemoryStore,
    /// What no stack of ours owns, as it was made.
    pub foreign: Live,
    /// The secrets that Azure gave out and the engine sent on.
    pub keys: Vec<String>,
    /// Each run with its writes, for the reproducer.
    pub story: Vec<String>,
}

pub(crate) struct Run {
    /// `None` if it crashed.
    pub result: Option<Result<Outcome, Error>>,
    pub writes: Vec<LogEntry>,
    /// How many of the writes were recovery, and what Azure held then. Missing if the run asked for no approval.
    pub recovered: Option<(usize, Live)>,
    pub live: Live,
}

impl Run {
    pub fn outcome(&self) -> Option<&Outcome> {
        self.result.as_ref()?.as_ref().ok()
    }

    pub fn status(&self) -> Option<Status> {
        self.outcome().map(|outcome| outcome.status)
    }

    /// How many of the writes came before the plan, and what Azure held after those.
    pub fn recovery(&self) -> (usize, &Live) {
        self.recovered.as_ref().map_or((self.writes.len(), &self.live), |(undone, live)| (*undone, live))
    }

    pub fn has_deferred(&self) -> bool {
        self.outcome().is_some_and(|it| it.rounds[0].changes.iter().any(|it| it.action == Action::Deferred))
    }
}

/// Approves all, and looks at Azure between the recovery and the plan.
struct Witness<'a> {
    world: &'a World<'a>,
    is_looking: bool,
    recovered: RefCell<Option<(usize, Live)>>,
}

#[async_trait(?Send)]
impl Operator for Witness<'_> {
    async fn approve(&self, approval: Approval<'_>) -> bool {
        if self.is_looking && matches!(approval, Approval::Plan(_)) {
            let writes = self.world.sandbox.log().expect(INTACT).iter().filter(|it| it.is_write()).count();
            *self.recovered.borrow_mut() = Some((writes, self.world.live()));
        }
        true
    }

    fn notify(&self, _: Event<'_>) {}
}

pub(crate) fn short(path: &str) -> String {
    path.replace(&format!("{GROUP}/providers/Microsoft."), "")
}

impl<'a> World<'a> {
    pub fn new(scenario: &'a Scenario) -> Self {
        let sandbox = Sandbox::in_memory();
        let group = GROUP.parse().expect("it is an id");
        sandbox
            .seed_all([group, id(MACHINE)].map(|id| (id, json!({"location": "westeurope"}))))
            .expect(INTACT);
        sandbox.configure(|settings| settings.latency = scenario.latency).expect(INTACT);
        let (store, foreign, keys, story) = Default::default();
        let mut world = Self { scenario, sandbox, store, foreign, keys, story };
        world.foreign = world.live();
        world
    }

    pub fn live(&self) -> Live {
        let all = self.sandbox.resources().expect(INTACT).into_iter();
        let made = all.filter(|it| {
            it.deletable
                && it.id.as_str().len() > GROUP.len()
                && !it.id.key().contains("/microsoft.resources/")
        });
        made.map(|it| (it.id, it.body)).collect()
    }

    /// Lets others act between the old estate and the new.
    pub fn meddle(&mut self) {
        if let Some(id) = self.scenario.vanished.as_ref().filter(|id| self.sandbox.remove(id).expect(INTACT))
        {
            self.story.push(format!("someone deletes {}", short(id.as_str())));
        }
        for (id, body) in &self.scenario.foreign {
            if self.sandbox.call("PUT", &format!("{id}?api-version={VERSION}"), Some(body)).status < 300 {
                self.sandbox.clear_faults().expect(INTACT);
                self.foreign.extend(self.sandbox.get(id).expect(INTACT).map(|body| (id.clone(), body)));
                self.story.push(format!("someone creates {}", short(id.as_str())));
            }
        }
    }

    /// Others take away what they made in the stack's way.
    pub fn withdraw_foreign(&mut self) {
        for (id, _) in self.scenario.foreign.iter().filter(|(id, _)| self.foreign.remove(id).is_some()) {
            self.sandbox.remove(id).expect(INTACT);
        }
    }

    pub fn stack(&self) -> Stack {
        Stack {
            name: "main".into(),
            scope: Scope::resource_group(SUBSCRIPTION, "rg").expect("it is a scope"),
        }
    }

    fn job(&self, estate: Option<&Estate>) -> Job {
        let desired = estate.map_or(Desire::Nothing, |estate| {
            let parameters =
                Parameters::from_json(&json!({"secret": {"value": estate.secret}})).expect("they are ours");
            let context = Context { offline: false, ..Context::fixed(ScopeKind::ResourceGroup) };
            Desire::Template(Box::new(Request {
                template: Template::from(estate.template()),
                parameters,
                context,
            }))
        });
        let mut job = Job { options: self.scenario.options.clone(), ..Job::new(self.stack(), desired) };
        job.settings.parallelism = self.scenario.parallelism;
        job.settings.driver = if self.scenario.is_native { Driver::Stack } else { Driver::Direct };
        job
    }

    pub fn engine(&self, fuse: &Arc<Fuse>) -> Engine {
        let transport = Arc::new(Fused(self.sandbox.clone(), Arc::clone(fuse)));
        Engine {
            arm: Arc::new(ArmClient::embedded(transport, TOKEN)),
            store: Arc::new(Fused(self.store.clone(), Arc::clone(fuse))),
        }
    }

    /// The plan, and the writes that making it sent.
    pub async fn plan(&self, estate: &Estate) -> (Result<Plan, Error>, Vec<LogEntry>) {
        self.take_writes();
        (self.engine(&Arc::default()).plan(self.job(Some(estate)), &Unattended).await, self.take_writes())
    }

    fn take_writes(&self) -> Vec<LogEntry> {
        self.sandbox.take_log().expect(INTACT).into_iter().filter(LogEntry::is_write).collect()
    }

    /// Applies an estate, or destroys. Afterwards Azure finishes what it was doing, and its replicas catch up.
    pub async fn apply(
        &mut self,
        title: &str,
        estate: Option<&Estate>,
        mishaps: &Mishaps,
        is_recovery: bool,
    ) -> Run {
        self.take_writes();
        let faults = (mishaps.chaos.clone(), Vec::from_iter(mishaps.fault.clone()));
        self.sandbox.configure(|settings| (settings.chaos, settings.faults) = faults).expect(INTACT);
        mishaps.store_fault.into_iter().for_each(|(nth, fault)| self.store.fail_write(nth, fault));

        let fuse = Fuse::new(mishaps.crash, mishaps.interrupt);
        let mut job = self.job(estate);
        job.settings.interrupt = Arc::clone(&fuse.interrupted);
        let witness = Witness { world: self, is_looking: is_recovery, recovered: RefCell::default() };
        let result = fuse.guard(self.engine(&fuse).apply(job, &witness)).await;
        let recovered = witness.recovered.into_inner();

        self.store.clear_faults();
        self.sandbox.clear_faults().expect(INTACT);
        tokio::time::sleep(Duration::from_secs(60)).await;
        let run = Run { result, recovered, writes: self.take_writes(), live: self.live() };
        let sent = run.writes.iter().filter_map(|write| {
            write.body.as_ref()?["properties"]["webhookReceivers"][0]["serviceUri"].as_str()
        });
        self.keys.extend(sent.map(str::to_owned));
        self.tell(title, &run);
        run
    }

    fn tell(&mut self, title: &str, run: &Run) {
        let ending = match &run.result {
            None => "crashed".into(),
            Some(Err(error)) => error.to_string(),
            Some(Ok(outcome)) => format!("{:?}", outcome.status),
        };
        self.story.push(format!("{title}: {ending}"));
        let mut writes: Vec<String> = run
            .writes
            .iter()
            .map(|it| format!("  {}{}", short(&it.to_string()), if it.injected { " (injected)" } else { "" }))
            .collect();
        writes.dedup();
        self.story.extend(writes);
        let changes = run.outcome().into_iter().flat_map(|outcome| &outcome.rounds[0].changes);
        let detached = changes.filter(|change| change.action == Action::Detach);
        self.story.extend(
            detached.filter_map(|it| Some(short(&format!("  detach {}: {}", it.id.as_ref()?, it.reason)))),
        );
        let problems =
            run.outcome().into_iter().flat_map(|outcome| outcome.problems.iter().chain(&outcome.left));
        self.story.extend(problems.map(|it| short(&format!("  ! {} {}", it.message, it.notes.join("; ")))));
    }
}
