//! Turns a case into the planner's input, and answers its list calls.
//!
//! A resource is a key such as `Network/virtualNetworks/net` with its `properties` as the value. `after`
//! lists keys that it depends on, `top` has the rest of its declaration, and a text that starts with `@` is
//! a key that stands for its id. `name-from` puts it into a module that takes its name from an expression.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::json;
use tendon_arm::{DEPLOYMENTS, GROUPS, Json, ResourceId, ScopeKind, Template};
use tendon_expand::{Context, Expander, Facts, Graph, NodeKind, Parameters, Request};
use tendon_plan::{
    Declaration, DeploymentStack, Driver, Edges, Exemption, FileRole, Input, LOCKS, Leaver, Observation,
    Observed, Options, Outsiders, Planned, Recorded, Secrets, Stack, StackStatus, State, Unevaluated,
    Verdicts,
};

const SCHEMA: &str = "https://schema.management.azure.com/schemas/2019-04-01/deploymentTemplate.json#";
const VERSION: &str = "2024-01-01";

type Resources = IndexMap<String, Json>;

#[derive(Deserialize)]
pub struct File {
    pub case: Vec<Case>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Case {
    pub name: String,
    /// Deployed by the last apply, and declared still.
    unchanged: Resources,
    before: Resources,
    after: Resources,
    /// In Azure, and nobody's.
    foreign: Resources,
    other_stack: Resources,
    options: Options,
    /// A deployment stack does the writing.
    stack: bool,
    /// What that has detached in order to delete it.
    pending: Vec<String>,
    caller: Option<String>,
    /// The files of a repository, if the plan is one job of a push. All of `before` has then left `old.json`.
    file: Vec<RepositoryFile>,
    exempt: IndexMap<String, String>,
    left_to_other_jobs: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct RepositoryFile {
    role: String,
    declares: Resources,
    reads: Vec<String>,
    /// It does not compile, and may be about these.
    may_name: Vec<String>,
}

impl RepositoryFile {
    fn stated(&self) -> (FileRole, Arc<tendon_plan::File>) {
        let role = match self.role.as_str() {
            "own" => FileRole::Own,
            "other" => FileRole::Other,
            "earlier" => FileRole::Earlier,
            "mirror" => FileRole::Mirror,
            other => panic!("`{other}` is no role"),
        };
        let graph = expand(&[&self.declares]);
        let is_deferred = |node: &&tendon_expand::Node| matches!(node.kind, NodeKind::Deferred(_));
        let file = tendon_plan::File {
            path: format!("{}.json", self.role),
            declares: bodies(&graph)
                .map(|(_, id, body)| Declaration::of(&Options::default().rules, id, body))
                .collect(),
            reads: self.reads.iter().map(|key| id(key)).collect(),
            unresolved: graph.nodes.iter().filter(is_deferred).cloned().collect(),
            unevaluated: Some(Unevaluated {
                error: None,
                may_name: self.may_name.iter().map(|key| id(key)).collect(),
            }),
        };
        (role, Arc::new(file))
    }
}

fn context() -> Context {
    Context::fixed(ScopeKind::ResourceGroup)
}

fn id(key: &str) -> ResourceId {
    format!("{}/providers/Microsoft.{key}", context().scope.id()).parse().unwrap()
}

fn with_ids(value: &Json) -> Json {
    match value {
        Json::String(text) => text.strip_prefix('@').map_or(value.clone(), |key| json!(id(key))),
        Json::Array(items) => items.iter().map(with_ids).collect(),
        Json::Object(members) => members.iter().map(|(name, it)| (name.clone(), with_ids(it))).collect(),
        other => other.clone(),
    }
}

fn declaration((key, properties): (&String, &Json)) -> Json {
    let (id, mut properties) = (id(key), with_ids(properties));
    let mut take = |name| properties.as_object_mut().unwrap().shift_remove(name);
    let after: Vec<String> = serde_json::from_value(take("after").unwrap_or(json!([]))).unwrap();
    let top = take("top").unwrap_or(json!({}));
    let late_name = take("name-from");
    let mut resource = json!({
        "type": id.resource_type(),
        "apiVersion": VERSION,
        "name": id.full_name(),
        "dependsOn": after.iter().map(|key| self::id(key)).collect::<Vec<_>>(),
        "properties": properties,
    });
    if !id.scope().is_type(GROUPS) {
        resource["scope"] = json!(id.scope());
    }
    resource.as_object_mut().unwrap().extend(top.as_object().unwrap().clone());
    let Some(name) = late_name else { return resource };
    resource["name"] = json!("[parameters('name')]");
    let parameters = json!({"name": {"type": "string"}});
    let template = json!({"$schema": SCHEMA, "contentVersion": "1.0.0.0", "parameters": parameters, "resources": [resource]});
    let properties = json!({
        "expressionEvaluationOptions": {"scope": "inner"},
        "mode": "Incremental",
        "parameters": {"name": {"value": name}},
        "template": template,
    });
    json!({"type": DEPLOYMENTS, "apiVersion": VERSION, "name": id.name(), "properties": properties})
}

fn expand(parts: &[&Resources]) -> Graph {
    let resources: Vec<Json> = parts.iter().copied().flatten().map(declaration).collect();
    let template =
        Template::from(json!({"$schema": SCHEMA, "contentVersion": "1.0.0.0", "resources": resources}));
    let request = Request { template, parameters: Parameters::default(), context: context() };
    Expander::new(request).unwrap().expand(&Facts::new()).unwrap()
}

fn bodies(graph: &Graph) -> impl Iterator<Item = (usize, &ResourceId, &Json)> {
    graph.nodes.iter().enumerate().filter_map(|(index, node)| match &node.kind {
        NodeKind::Resource(desired) => Some((index, &desired.id, &desired.body.json)),
        _ => None,
    })
}

impl Case {
    fn state(&self) -> State {
        let mut state = State::new(Stack { name: "main".into(), scope: context().scope }, String::new());
        let graph = expand(&[&self.unchanged, &self.before]);
        let edges = Edges::of(&graph);
        for (node, id, body) in bodies(&graph) {
            let record = Recorded {
                api_version: Some(VERSION.into()),
                sent: Some(body.into()),
                depends_on: edges.of_node(node).to_vec(),
                ..Recorded::default()
            };
            state.resources.insert(id.clone(), record);
        }
        state
    }

    /// Azure holds what was sent, and shows the items of a list as children too.
    fn live(&self) -> IndexMap<ResourceId, Arc<Json>> {
        let graph = expand(&[&self.unchanged, &self.before, &self.foreign, &self.other_stack]);
        let mut live: IndexMap<ResourceId, Json> =
            bodies(&graph).map(|(_, id, body)| (id.clone(), body.clone())).collect();
        for (id, body) in live.clone() {
            for list in ["subnets", "securityRules"] {
                for item in body["properties"][list].as_array().into_iter().flatten() {
                    let child = format!("{id}/{list}/{}", item["name"].as_str().unwrap());
                    live.insert(child.parse().unwrap(), item.clone());
                }
                if id.collection().ends_with(list) {
                    let items = &mut live[&id.parent().unwrap()]["properties"][list];
                    let item = json!({"name": id.name(), "properties": body["properties"]});
                    *items = items.as_array().into_iter().flatten().cloned().chain([item]).collect();
                }
            }
        }
        live.into_iter().map(|(id, body)| (id, Arc::new(body))).collect()
    }

    fn deployment_stack(&self) -> DeploymentStack {
        DeploymentStack {
            id: id("Resources/deploymentStacks/main"),
            api_version: VERSION.into(),
            status: StackStatus::Succeeded,
            settings: json!({}),
            changed_settings: Vec::new(),
            outputs: json!({}),
            pending: self.pending.iter().map(|key| id(key)).collect::<BTreeSet<_>>(),
            unproven: Vec::new(),
            is_unread: false,
            is_destroyed: false,
        }
    }

    fn outsiders(&self) -> Outsiders {
        let leaver = |key: &String| {
            let exemption = self.exempt.get(key).map(|name| match name.as_str() {
                "taken-out" => Exemption::TakenOut,
                "deletion-off" => Exemption::DeletionOff,
                other => panic!("`{other}` is no exemption"),
            });
            (id(key), Leaver { file: "old.json".into(), exemption, ..Leaver::default() })
        };
        Outsiders {
            owners: self.other_stack.keys().map(|key| (id(key), "`other`".to_owned())).collect(),
            files: self.file.iter().map(RepositoryFile::stated).collect(),
            leavers: Arc::new(self.before.keys().map(leaver).collect()),
            left_to_other_jobs: self.left_to_other_jobs.iter().map(|key| id(key)).collect(),
            ..Outsiders::default()
        }
    }

    pub fn plan(&self) -> Planned {
        let (graph, state, live) = (expand(&[&self.unchanged, &self.after]), self.state(), self.live());
        let mut observed = Observed { caller: self.caller.clone(), ..Observed::default() };
        for id in bodies(&graph).map(|(_, id, _)| id).chain(state.resources.keys()) {
            let present =
                |body: &Arc<Json>| Observation::Present { body: body.clone(), api_version: VERSION.into() };
            observed.resources.insert(id.clone(), live.get(id).map_or(Observation::Absent, present));
        }
        let outsiders = self.outsiders();
        let (stack, secrets) = (self.deployment_stack(), Secrets::new("", ""));
        loop {
            let input = Input {
                members: &tendon_plan::Members::default(),
                graph: &graph,
                state: &state,
                observed: &observed,
                outsiders: &outsiders,
                existing: &Default::default(),
                done: &HashSet::new(),
                options: &self.options,
                secrets: &secrets,
                driver: if self.stack { Driver::Stack(&stack) } else { Driver::Direct },
            };
            let wanted = match tendon_plan::plan(input, &Verdicts::of(input)) {
                Ok(planned) => {
                    let objections = tendon_plan::audit(input, &planned.plan);
                    assert!(objections.is_empty(), "{}: {objections:#?}", self.name);
                    return planned;
                }
                Err(wanted) => wanted,
            };
            for listing in wanted {
                let is_listed = |id: &ResourceId| match listing.path.ends_with(LOCKS) {
                    true => id.is_type(LOCKS),
                    false => id.collection().eq_ignore_ascii_case(&listing.path),
                };
                let items =
                    live.iter().filter(|(id, _)| is_listed(id)).map(|(id, body)| (id.clone(), body.clone()));
                observed.listings.insert(listing.clone(), Ok(items.collect()));
            }
        }
    }
}
