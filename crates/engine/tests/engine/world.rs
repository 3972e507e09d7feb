//! One sandbox and one store, and short ways to act on them and to look at what was sent.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::json;
use tendon_arm::{Json, ResourceId, Scope, Template};
use tendon_azure::ArmClient;
use tendon_engine::{Desire, Engine, Error, Job, Operator, Outcome, Status, Unattended};
use tendon_expand::{Answer, Context, Expander, Facts, NodeKind, Parameters, Read, Request};
use tendon_plan::{Action, ActionOnUnmanage, Options, Plan, Problem, Stack, State};
use tendon_report::{Command, Message, PlanJson};
use tendon_sandbox::{Fault, LogEntry, SUBSCRIPTION, Sandbox, TOKEN};
use tendon_store::MemoryStore;

pub const GROUP: &str = "/subscriptions/00000000-0000-0000-0000-000000000001/resourceGroups/rg";

/// An id in the group, from `Network/virtualNetworks/a`.
pub fn id(rest: &str) -> ResourceId {
    format!("{GROUP}/providers/Microsoft.{rest}").parse().unwrap()
}

pub struct World {
    pub sandbox: Sandbox,
    pub store: MemoryStore,
    pub engine: Engine,
    pub options: Options,
    pub stack: Stack,
    /// The `parameters` object of a deployment.
    pub parameters: Json,
    runtime: tokio::runtime::Runtime,
}

impl World {
    pub fn new() -> Self {
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        let entered = runtime.enter();
        let (sandbox, store) = (Sandbox::in_memory(), MemoryStore::default());
        sandbox.seed(&GROUP.parse().unwrap(), json!({"location": "westeurope"})).unwrap();
        let arm = Arc::new(ArmClient::embedded(Arc::new(sandbox.clone()), TOKEN));
        let engine = Engine { arm, store: Arc::new(store.clone()) };
        let stack = Stack { name: "main".into(), scope: Scope::resource_group(SUBSCRIPTION, "rg").unwrap() };
        drop(entered);
        // With every consent, a test fails only for its own subject.
        let options =
            Options { delete_data: vec!["*".into()], max_deletes: Some(usize::MAX), ..Options::default() };
        Self { sandbox, store, engine, options, stack, parameters: json!({}), runtime }
    }

    pub fn at_subscription() -> Self {
        let mut world = Self::new();
        world.stack.scope = Scope::subscription(SUBSCRIPTION).unwrap();
        world
    }

    /// A world in which `template` has been applied, with an empty log.
    pub fn with(template: &Json) -> Self {
        let world = Self::new();
        world.apply(template);
        world
    }

    pub fn wait<T>(&self, future: impl Future<Output = T>) -> T {
        self.runtime.block_on(future)
    }

    /// Lets a test act on the sandbox at the paused clock's time.
    pub fn meanwhile<T>(&self, act: impl FnOnce(&Sandbox) -> T) -> T {
        self.wait(async { act(&self.sandbox) })
    }

    pub fn fail(&self, method: &str, pattern: &str) {
        self.inject(Fault::refuse(method, pattern, 403, "AuthorizationFailed"));
    }

    pub fn inject(&self, fault: Fault) {
        self.meanwhile(|sandbox| sandbox.fail(fault)).unwrap();
    }

    pub fn heal(&self) {
        self.meanwhile(Sandbox::clear_faults).unwrap();
    }

    pub fn seed(&self, id: &ResourceId, body: Json) {
        self.meanwhile(|sandbox| sandbox.seed(id, body)).unwrap();
    }

    pub fn edit(&self, id: &ResourceId, patch: Json) {
        self.meanwhile(|sandbox| sandbox.edit(id, &patch)).unwrap();
    }

    pub fn live(&self, id: &ResourceId) -> Option<Json> {
        self.meanwhile(|sandbox| sandbox.get(id)).unwrap()
    }

    /// The last names of the live resources of a type, given by its last segment.
    pub fn names(&self, kind: &str) -> Vec<String> {
        let all = self.meanwhile(Sandbox::resources).unwrap().into_iter().map(|it| it.id);
        all.filter(|id| id.collection().ends_with(kind)).map(|id| id.name().to_owned()).collect()
    }

    fn request(&self, template: &Json) -> Request {
        let template = Template::from(template.clone());
        let kind = template.scope_kind();
        let context = Context { location: Some("westeurope".into()), ..Context::fixed(kind) };
        Request { template, parameters: Parameters::from_json(&self.parameters).unwrap(), context }
    }

    pub fn job(&self, template: &Json) -> Job {
        let desired = Desire::Template(Box::new(self.request(template)));
        Job { options: self.options.clone(), ..Job::new(self.stack.clone(), desired) }
    }

    pub fn try_plan(&self, template: &Json) -> Result<Plan, Error> {
        self.log();
        let plan = self.wait(self.engine.plan(self.job(template), &Unattended));
        assert!(self.sandbox.log().unwrap().iter().all(|entry| !entry.is_write()), "a plan wrote");
        plan
    }

    #[track_caller]
    pub fn plan(&self, template: &Json) -> Plan {
        self.try_plan(template).unwrap()
    }

    pub fn run(&self, job: Job, operator: &dyn Operator) -> Result<Outcome, Error> {
        self.log();
        self.wait(self.engine.apply(job, operator))
    }

    #[track_caller]
    pub fn try_apply(&self, template: &Json) -> Outcome {
        self.run(self.job(template), &Unattended).unwrap()
    }

    /// Applies while someone else adds a resource between the plan and its first write.
    pub fn apply_after_seeding(&self, template: &Json, path: &str, body: Json) -> Outcome {
        struct Meddler<'a>(&'a Sandbox, ResourceId, Json);
        #[async_trait::async_trait(?Send)]
        impl Operator for Meddler<'_> {
            async fn approve(&self, _: tendon_engine::Approval<'_>) -> bool {
                self.0.seed(&self.1, self.2.clone()).is_ok()
            }
            fn notify(&self, _: tendon_engine::Event<'_>) {}
        }
        self.run(self.job(template), &Meddler(&self.sandbox, id(path), body)).unwrap()
    }

    /// Applies, makes sure that the next plan is empty, and gives the writes. None may be refused.
    #[track_caller]
    pub fn apply(&self, template: &Json) -> Vec<String> {
        let outcome = self.try_apply(template);
        assert_eq!(outcome.status, Status::Done, "{:#?}", outcome.problems);
        let refused: Vec<_> = self.sandbox.log().unwrap().into_iter().filter(LogEntry::is_refused).collect();
        assert!(refused.is_empty(), "{refused:#?}");
        let writes = self.writes();
        self.assert_settled(template);
        writes
    }

    #[track_caller]
    pub fn assert_settled(&self, template: &Json) {
        let plan = self.plan(template);
        assert!(!plan.has_changes() && plan.refusals.is_empty(), "{:#?}", (plan.changes, plan.refusals));
        self.log();
    }

    /// Applies a template that must be refused before any write, and gives the whole message.
    #[track_caller]
    pub fn refusal(&self, template: &Json) -> String {
        let outcome = self.try_apply(template);
        assert_eq!((outcome.status, self.writes()), (Status::Refused, Vec::new()), "{:#?}", outcome.problems);
        said(&outcome.problems)
    }

    pub fn try_destroy(&self) -> Outcome {
        let options = Options { action_on_unmanage: ActionOnUnmanage::DeleteAll, ..self.options.clone() };
        self.run(Job { options, ..Job::new(self.stack.clone(), Desire::Nothing) }, &Unattended).unwrap()
    }

    pub fn state(&self) -> State {
        self.wait(self.engine.state(&self.stack)).unwrap()
    }

    pub fn owned(&self) -> BTreeSet<String> {
        self.state().resources.keys().map(|id| id.name().to_owned()).collect()
    }

    /// Gives the log and empties it.
    pub fn log(&self) -> Vec<LogEntry> {
        self.sandbox.take_log().unwrap()
    }

    /// The writes since the last command began, as `PUT name`, with `!` after one that was refused.
    pub fn writes(&self) -> Vec<String> {
        let writes = self.sandbox.log().unwrap().into_iter().filter(LogEntry::is_write);
        let name = |entry: &LogEntry| entry.path.rsplit('/').next().unwrap().to_owned();
        writes
            .map(|it| format!("{} {}{}", it.method, name(&it), if it.status >= 400 { "!" } else { "" }))
            .collect()
    }

    /// Sends one request as a naive tool would, waits for its end, and gives the error code if there is one.
    pub fn send(&self, id: &ResourceId, version: &str, body: Option<Json>) -> Option<String> {
        let arm = &self.engine.arm;
        let result = self.wait(async {
            match body {
                Some(body) => arm.put(id, version, &tendon_arm::Known::literal(body)).await.map(drop),
                None => arm.delete(id, version, &[]).await,
            }
        });
        result.err().map(|error| error.body.code)
    }

    /// PUTs every resource in the template's order and deletes nothing, as a deployment stack begins.
    /// Gives the first error code. Runtime values are read as they are before the first write.
    pub fn create_first(&self, template: &Json) -> Option<String> {
        let expander = Expander::new(self.request(template)).unwrap();
        let mut facts = Facts::new();
        let graph = loop {
            let graph = expander.expand(&facts).unwrap();
            let wanted: Vec<_> = graph.nodes.iter().flat_map(|node| node.wants.clone()).collect();
            if wanted.is_empty() {
                break graph;
            }
            for fact in wanted {
                let Read::Resource { id, .. } = &fact.read else { panic!("only reads are answered") };
                facts.insert(fact.clone(), Answer::Whole(self.live(id).unwrap().into()));
            }
        };
        graph.nodes.iter().find_map(|node| match &node.kind {
            NodeKind::Resource(it) => self.send(&it.id, &it.api_version, Some(it.body.json.clone())),
            _ => None,
        })
    }
}

/// The changes that do something, as `Action name`.
pub fn changes(plan: &Plan) -> Vec<String> {
    let real = plan.changes.iter().filter(|change| change.action != Action::None);
    real.map(|it| format!("{:?} {}", it.action, it.id.as_ref().map_or("?", ResourceId::name))).collect()
}

/// The problems in the command line's words, as JSON.
pub fn said(problems: &[Problem]) -> String {
    json!(Message::all(problems, Command::Apply)).to_string()
}

pub fn worded(problem: &Problem) -> Message {
    Message::of(problem, Command::Apply)
}

/// The plan's JSON.
pub fn printed(plan: &Plan) -> Json {
    json!(PlanJson::of(plan, Command::Apply))
}

/// All that an apply prints.
/// The sentences of the plan's impact, of one kind.
pub fn impact(plan: &Plan, kind: &str) -> Vec<String> {
    let printed = printed(plan);
    let of_kind = printed["impact"].as_array().unwrap().iter().filter(|it| it["kind"] == kind);
    of_kind.map(|it| it["says"].as_str().unwrap().to_owned()).collect()
}

pub fn told(outcome: &Outcome) -> String {
    let rounds: Vec<Json> = outcome.rounds.iter().map(printed).collect();
    json!([rounds, outcome.outputs, said(&outcome.problems), said(&outcome.left)]).to_string()
}

/// The paths of all the plan's diffs.
pub fn diffs(plan: &Plan) -> Vec<&str> {
    plan.changes.iter().flat_map(|change| &change.diffs).map(|diff| diff.path.as_str()).collect()
}

#[track_caller]
pub fn assert_order(writes: &[String], order: &[&str]) {
    let place = |name: &&str| {
        writes.iter().position(|it| it == name).unwrap_or_else(|| panic!("no {name} in {writes:?}"))
    };
    assert!(order.iter().map(place).is_sorted(), "{order:?} is not the order of {writes:?}");
}
