//! Short names for resources and steps, the same in every format.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

use tendon_arm::{ResourceId, Scope, is_guid};
use tendon_plan::{Action, Change, Lasting, Operation, Plan, Step, StepKind, Undo};

use super::summary::count;

const GUID_DIGITS: usize = 8;
/// A larger swap is named by its first write alone.
const MOST_OPERATIONS: usize = 3;

pub struct Names<'a> {
    plan: &'a Plan,
    actions: HashMap<&'a ResourceId, Action>,
    swaps: HashMap<&'a ResourceId, &'a Step>,
    succeeded: HashSet<&'a ResourceId>,
    /// By its first digits, each GUID that those tell from all others in the plan.
    guids: HashMap<&'a str, Option<&'a str>>,
    /// For each resource that shares its short name: how many of those that hold it tell it from the others.
    depths: OnceCell<HashMap<&'a ResourceId, usize>>,
}

impl<'a> Names<'a> {
    /// With `full`, no name is shortened.
    pub fn of(plan: &'a Plan, full: bool) -> Self {
        let actions = plan.changes.iter().filter_map(|it| Some((it.id.as_ref()?, it.action))).collect();
        let swaps = plan.steps.iter().filter(|step| step.kind == StepKind::Swap);
        let swaps = swaps.flat_map(|step| step.operations.iter().map(move |it| (it.id(), step))).collect();
        let ids = plan.changes.iter().flat_map(|change| change.id.iter().chain(&change.replaces));
        let mut guids = HashMap::new();
        for name in ids.map(ResourceId::name).filter(|name| !full && is_guid(name)) {
            let known = guids.entry(&name[..GUID_DIGITS]).or_insert(Some(name));
            *known = known.filter(|known| *known == name);
        }
        let succeeded =
            plan.changes.iter().flat_map(|it| it.replaces.iter().filter(|id| id.is_type(&it.resource_type)));
        Self { plan, actions, swaps, succeeded: succeeded.collect(), guids, depths: OnceCell::new() }
    }

    fn shorten(&self, name: &str) -> String {
        match name.get(..GUID_DIGITS) {
            Some(digits) if self.guids.get(digits) == Some(&Some(name)) => format!("{digits}…"),
            _ => name.to_owned(),
        }
    }

    /// Shortens the names that a sentence has in backticks. Whole ids stay whole, to be copied.
    pub(super) fn shorten_within(&self, sentence: &str) -> String {
        let shorten = |part: &str| match part.split_once('/') {
            Some((collection, name)) => format!("{collection}/{}", self.shorten(name)),
            None => self.shorten(part),
        };
        sentence.split('`').map(shorten).collect::<Vec<_>>().join("`")
    }

    /// Such as `subnets/frontend`.
    pub fn resource(&self, id: &ResourceId) -> String {
        format!("{}/{}", last_segment(id.collection()), self.shorten(id.name()))
    }

    /// What holds `id`, nearest first, as far as it takes to tell it from all others in the plan.
    fn holders(&self, id: &ResourceId) -> impl Iterator<Item = ResourceId> + use<> {
        let depths = self.depths.get_or_init(|| depths(self.plan));
        holders_of(id).take(depths.get(id).copied().unwrap_or(0))
    }

    /// Like [`Self::resource`], with as much of its place as tells it apart: `subnets/apps on virtualNetworks/hub`.
    pub fn distinct(&self, id: &ResourceId) -> String {
        self.holders(id).fold(self.resource(id), |text, outer| {
            format!("{text} {} {}", preposition(&outer), self.resource(&outer))
        })
    }

    /// The same without types: `hub/apps`.
    pub(super) fn distinct_name(&self, id: &ResourceId) -> String {
        self.holders(id)
            .fold(self.shorten(id.name()), |text, outer| format!("{}/{text}", self.shorten(outer.name())))
    }

    /// A group in another subscription than the stack's says so.
    pub(super) fn scope(&self, scope: &Scope) -> String {
        match (scope.id().resource_group(), scope.id().subscription()) {
            (Some(_), Some(other)) if self.plan.stack.scope.id().subscription() != Some(other) => {
                format!("{scope} of subscription {other}")
            }
            _ => scope.to_string(),
        }
    }

    pub(super) fn change(&self, change: &Change) -> String {
        match &change.id {
            Some(id) => self.resource(id),
            None => format!("{}/(not known yet)", last_segment(&change.resource_type)),
        }
    }

    /// What holds a resource, as far as that is not the stack's own scope: `on virtualNetworks/hub in resourceGroups/net`.
    pub(super) fn place(&self, id: &ResourceId) -> String {
        let own = self.plan.stack.scope.id();
        let outer =
            id.ancestors().take_while(|outer| outer != own && !own.is_within(outer) && !outer.is_tenant());
        let words: Vec<_> =
            outer.map(|outer| format!("{} {}", preposition(&outer), self.resource(&outer))).collect();
        match id.parent().and_then(|parent| Scope::try_from(parent).ok()) {
            Some(scope) if words.is_empty() && scope.id() != own => format!("in {scope}"),
            _ => words.join(" "),
        }
    }

    /// Whether a resource of its own type replaces it.
    pub(super) fn has_successor(&self, id: &ResourceId) -> bool {
        self.succeeded.contains(id)
    }

    pub(super) fn creates(&self, id: &ResourceId) -> bool {
        matches!(self.actions.get(id), Some(Action::Create | Action::Replace))
    }

    fn verb(&self, operation: &Operation) -> &'static str {
        match (operation, self.actions.get(operation.id())) {
            (Operation::Put(write), _) if self.creates(&write.id) => "create",
            (Operation::Put(_), Some(Action::Update)) => "update",
            (Operation::Put(_), Some(Action::Adopt)) => "adopt",
            (Operation::Put(_), _) => "write",
            (Operation::Delete { .. }, _) => "delete",
            (Operation::Park { .. }, _) => "move aside",
            (Operation::Forget { .. }, Some(Action::Detach)) => "detach",
            (Operation::Forget { .. }, _) => "forget",
            (Operation::Check { .. }, _) => "check",
        }
    }

    /// What a step does, in a few words.
    pub fn step(&self, step: &Step) -> String {
        let say =
            |operation: &Operation| format!("{} {}", self.verb(operation), self.distinct(operation.id()));
        let first_write = step.operations.iter().find(|it| matches!(it, Operation::Put(_)));
        match (step.operations.as_slice(), first_write) {
            ([], _) if step.kind == StepKind::Wait => "wait".to_owned(),
            ([], _) => "plan what is deferred".to_owned(),
            (all, Some(write)) if all.len() > MOST_OPERATIONS => {
                format!("{}, in a swap of {}", say(write), count(all.len(), "call"))
            }
            (all, _) => all.iter().map(say).collect::<Vec<_>>().join(", then "),
        }
    }

    /// The calls of the swap that makes a change, and what happens if one fails.
    pub(super) fn swap(&self, change: &Change) -> Option<String> {
        let step = change.id.iter().chain(&change.replaces).find_map(|id| self.swaps.get(id))?;
        let is_write = |operation: &&Operation| matches!(operation, Operation::Put(_));
        let first_write = step.operations.iter().find(is_write)?.id();
        let is_first = Some(first_write) == change.id.as_ref();
        if !is_first && step.operations.iter().filter(is_write).any(|it| Some(it.id()) == change.id.as_ref())
        {
            return Some(format!("It is part of one swap with `{}`.", self.resource(first_write)));
        }
        // A deployment stack makes one write for all, so each change tells only of its own holders.
        let is_told = |it: &&Operation| is_first || is_write(it) || change.replaces.contains(it.id());
        let operations: Vec<_> = step.operations.iter().filter(is_told).collect();
        if operations.iter().all(is_write) {
            return None;
        }
        let own = change.id.as_ref()?.collection();
        let name = |it: &Operation| match it.id().collection().eq_ignore_ascii_case(own) {
            true => self.shorten(it.id().name()),
            false => self.resource(it.id()),
        };
        let calls =
            (1..).zip(&operations).map(|(number, it)| format!("{number}. {} {}   ", self.verb(it), name(it)));
        let (promise, whose) = match operations.as_slice() {
            [holder, _] => ("If 2 fails,", format!("{} is put back", name(holder))),
            _ => ("If one fails,", "those before it are undone".to_owned()),
        };
        let undo = match &change.undo {
            Undo::Impossible(Lasting::DeletedSecret(id)) => {
                format!(
                    "{promise} {} cannot be put back: this run lacks a secret that it was written with.",
                    self.resource(id)
                )
            }
            Undo::Impossible(Lasting::Data(_)) => format!("{promise} {whose}, without the data."),
            _ => format!("{promise} {whose}."),
        };
        Some(calls.chain([undo]).collect())
    }
}

fn preposition(outer: &ResourceId) -> &'static str {
    if Scope::try_from(outer.clone()).is_ok() { "in" } else { "on" }
}

fn holders_of(id: &ResourceId) -> impl Iterator<Item = ResourceId> + use<> {
    id.ancestors().filter(|outer| !outer.is_tenant())
}

fn depths(plan: &Plan) -> HashMap<&ResourceId, usize> {
    let ids = plan.changes.iter().flat_map(|change| change.id.iter().chain(&change.replaces));
    let (mut alike, mut depths): (HashSet<&ResourceId>, _) = (ids.collect(), HashMap::new());
    for depth in 0.. {
        let mut by_name: HashMap<String, Vec<&ResourceId>> = HashMap::new();
        for id in std::mem::take(&mut alike) {
            let names = [id.clone()].into_iter().chain(holders_of(id).take(depth));
            by_name
                .entry(names.map(|it| tendon_plan::short_name(&it).to_lowercase() + "/").collect())
                .or_default()
                .push(id);
        }
        let shared = by_name.into_values().filter(|ids| ids.len() > 1).flatten();
        alike.extend(shared.filter(|id| holders_of(id).nth(depth).is_some()));
        if alike.is_empty() {
            break;
        }
        depths.extend(alike.iter().map(|&id| (id, depth + 1)));
    }
    depths
}

fn last_segment(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
