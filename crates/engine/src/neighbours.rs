//! What the other stacks in the store own, and what follows when one of their states cannot be read.

use std::collections::BTreeMap;

use tendon_arm::{Json, ResourceId};
use tendon_plan::reason::Neighbour;
use tendon_plan::{Action, Change, Input, Options, Peers, Plan, Purpose, Reason, State, Uses};
use tendon_ports::{StackKey, Store};

use crate::Error;
use crate::journal::{self, Journal};
use crate::superseded::{Successors, successors};

#[derive(Default)]
pub(crate) struct Neighbours {
    /// The name of each resource's owner.
    pub owners: BTreeMap<ResourceId, String>,
    pub unread: Vec<UnreadStack>,
    pub successors: Successors,
    pub uses: Uses,
}

/// A stack that may own anything that exists and is not ours.
pub(crate) struct UnreadStack(Neighbour);

impl Neighbours {
    pub async fn of(
        store: &dyn Store,
        own: &Journal<'_>,
        options: &Options,
        peers: &Peers,
    ) -> Result<Self, Error> {
        let own_keys: Vec<StackKey> = own.stacks().iter().map(journal::key).collect();
        let mut neighbours = Self::default();
        for other in store.stacks().await?.into_iter().filter(|other| !own_keys.contains(other)) {
            let mut name = format!("`{}`", other.name);
            if other.scope != own_keys[0].scope {
                name = format!("{name} in {}", other.scope);
            }
            let ids = match journal::load(store, &other).await {
                Ok(loaded) => {
                    let Some(state) = loaded.state else { continue };
                    neighbours.add_successors(&state);
                    if peers.changing.iter().all(|stack| journal::key(stack) != other) {
                        neighbours.uses.add_state(&options.rules, &name, &state);
                    }
                    state.resources.into_keys().collect()
                }
                Err(Error::State { place, error, .. }) => {
                    neighbours.unread.push(UnreadStack(Neighbour { name: name.clone(), place, error }));
                    let mut ids = last_known_resources(store, &other).await?;
                    // It may be out of date, and must not make this stack let go of anything.
                    ids.retain(|id| !own.owns(id));
                    ids
                }
                Err(error) => return Err(error),
            };
            neighbours.owners.extend(ids.into_iter().map(|id| (id, name.clone())));
        }
        if !own.is_new() && own_keys.len() == 1 {
            neighbours.add_successors(&own.stored());
        }
        if options.purpose == Purpose::Destroy && !options.targets.is_empty() {
            for (name, share) in own.each_share() {
                neighbours.add_inputs_of_survivor(&name, &share.stored(), options);
            }
        }
        Ok(neighbours)
    }

    /// A destroy has no graph to show what a stack of its own job takes from the others.
    fn add_inputs_of_survivor(&mut self, name: &str, state: &State, options: &Options) {
        let is_target = |id: &ResourceId| options.targets.iter().any(|target| target.matches(id));
        if !state.resources.keys().all(|id| is_target(id) || id.ancestors().any(|outer| is_target(&outer))) {
            state.uses.iter().for_each(|text| self.uses.add_text(&options.rules, &format!("`{name}`"), text));
        }
    }

    fn add_successors(&mut self, state: &State) {
        let is_submitted = |id: &ResourceId| state.resources.contains_key(id);
        self.successors.extend(successors(state).into_iter().filter(|(id, _)| !is_submitted(id)));
    }
}

/// The ids in the newest version of a state that still shows any. They keep the parents that hold them.
async fn last_known_resources(store: &dyn Store, stack: &StackKey) -> Result<Vec<ResourceId>, Error> {
    for version in store.read(stack).await?.state.into_iter().chain(store.history(stack).await?) {
        let state: Json = serde_json::from_slice(&version).unwrap_or_default();
        if let Some(resources) = state["resources"].as_object() {
            return Ok(resources.keys().filter_map(|id| id.parse().ok()).collect());
        }
    }
    Ok(Vec::new())
}

impl UnreadStack {
    /// Refuses a plan that touches what could be this stack's, and warns in any other.
    pub fn check(&self, input: Input<'_>, plan: &mut Plan) {
        let at_risk: Vec<ResourceId> =
            plan.changes.iter().flat_map(|it| not_ours(input, it)).cloned().collect();
        if at_risk.is_empty() {
            plan.warnings.push(Reason::NeighbourUnknown(Box::new(self.0.clone())).into());
        } else {
            plan.refusals
                .push(Reason::NeighbourUnreadable { neighbour: Box::new(self.0.clone()), at_risk }.into());
        }
    }

    /// For a command that makes no plan, and cannot go on without knowing what the stack owns.
    pub fn error(&self) -> Error {
        let Neighbour { name, place, error } = self.0.clone();
        Error::State { stack: name.replace('`', ""), place, error }
    }
}

/// What a change takes over or deletes without its being the stack's own.
fn not_ours<'c>(input: Input<'_>, change: &'c Change) -> Vec<&'c ResourceId> {
    let is_ours = |id: &ResourceId| input.is_on_record(id);
    let mut ids: Vec<_> =
        change.removes().filter(|id| !is_ours(id) || input.may_delete_contents(id)).collect();
    if change.action == Action::Adopt {
        ids.extend(change.id.iter().filter(|id| !is_ours(id)));
    }
    ids
}
