//! Finds the locks in the way of each step, before anything is written.
//!
//! A lock passes down to everything in its scope, extensions included, and also stops the delete of
//! whatever holds its scope. tendon lifts only a lock that is its own and leaving.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use tendon_arm::{Json, ResourceId};
use tendon_expand::Read;

use super::leaving::Leaving;
use super::{Draft, named};
use crate::body::property;
use crate::input::within;
use crate::{Input, Listing, Operation, Problem, StepKind, Verdicts, Why};

pub const LOCKS: &str = "Microsoft.Authorization/locks";
pub const LOCKS_VERSION: &str = "2020-05-01";

/// Locks by their scope, each with whether it stops writes as well as deletes.
#[derive(Default)]
struct Locks(BTreeMap<ResourceId, BTreeMap<ResourceId, bool>>);

fn is_read_only(lock: &Json) -> bool {
    property(lock, "level").is_some_and(|level| level.eq_ignore_ascii_case("ReadOnly"))
}

impl Locks {
    fn add(&mut self, id: &ResourceId, body: &Json) {
        self.0.entry(id.scope()).or_default().insert(id.clone(), is_read_only(body));
    }

    fn stopping(&self, target: &ResourceId, is_delete: bool) -> Vec<&ResourceId> {
        if self.0.is_empty() {
            return Vec::new();
        }
        let above =
            std::iter::once(target.clone()).chain(target.ancestors()).filter_map(|it| self.0.get(&it));
        let below = within(&self.0, target).map(|(_, locks)| locks).filter(|_| is_delete);
        above
            .chain(below)
            .flatten()
            .filter(|(_, read_only)| is_delete || **read_only)
            .map(|(id, _)| id)
            .collect()
    }
}

/// One request that a lock could stop.
struct Touch {
    vertex: usize,
    target: ResourceId,
    request: Request,
}

#[derive(Clone, Copy, PartialEq)]
enum Request {
    Write,
    Delete,
    /// A POST such as `listKeys`, which a read-only lock stops as it does a write.
    List,
}

impl Touch {
    fn is_delete(&self) -> bool {
        self.request == Request::Delete
    }
}

/// Whether a read-only lock of the stack's own stands over `id`, and this run may lift or relax it.
pub(crate) fn is_locked_for_now(input: Input<'_>, verdicts: &Verdicts, id: &ResourceId) -> bool {
    let mut locks = id.ancestors().chain([id.clone()]).flat_map(|scope| {
        let name = format!("{}/providers/{LOCKS}/", scope.prefix()).to_lowercase();
        // No name sorts before `!`.
        let first = ResourceId::parse(&format!("{name}!")).ok();
        let near = first.into_iter().flat_map(|first| input.state.resources.range(first..));
        near.map(|(lock, _)| lock).take_while(move |lock| lock.key().starts_with(&name))
    });
    locks.any(|lock| {
        let relaxes = |(node, _)| !is_read_only(&verdicts.pending_bodies()[&node]);
        input.live(lock).is_some_and(is_read_only)
            && (!verdicts.declares(lock) || verdicts.next_write(lock).is_some_and(relaxes))
    })
}

impl Draft<'_> {
    pub(super) fn check_locks(&mut self) {
        let touches = self.touches();
        let live = self.live_locks(&touches);
        let mut coming = Locks::default();
        for (node, desired) in self.pending().filter(|(_, desired)| desired.id.is_type(LOCKS)) {
            coming.add(&desired.id, &self.bodies[&node]);
        }
        self.hold_back(&coming, &live);
        if self.input.options.delete_first.iter().any(|name| name.eq_ignore_ascii_case(LOCKS)) {
            self.lift_before(&coming);
        }
        let mut early = HashMap::new();
        for touch in &touches {
            let mut over =
                live.stopping(&touch.target, true).into_iter().filter(|_| touch.request == Request::Write);
            if let Some(lock) = over.find(|lock| !self.leaving.get(lock).is_some_and(Leaving::is_deleted)) {
                self.locked.insert(touch.target.clone(), lock.clone());
            }
            // A swap that fails must be able to delete what it has written.
            if self.order.vertices[touch.vertex].kind == Some(StepKind::Swap) {
                for lock in coming.stopping(&touch.target, true) {
                    let (node, _) = self.verdicts.next_write(lock).expect("it is pending");
                    self.order.wish_last(touch.vertex, self.vertex(node), Why::NewLock);
                }
            }
            let present = live.stopping(&touch.target, touch.is_delete());
            for lock in &present {
                self.pass(lock, touch, &mut early);
            }
            for lock in coming
                .stopping(&touch.target, touch.is_delete())
                .into_iter()
                .filter(|it| !present.contains(it))
            {
                let (node, _) = self.verdicts.next_write(lock).expect("it is pending");
                if touch.vertex < self.input.graph.nodes.len() && self.input.precedes(node, touch.vertex) {
                    let message = format!(
                        "{} depends on lock `{}`, which would block it",
                        named(&touch.target),
                        lock.name()
                    );
                    self.refuse(
                        Problem::about(&touch.target, message).help("make the lock depend on it instead"),
                    );
                }
                self.order.wish(touch.vertex, self.vertex(node), Why::NewLock);
            }
        }
    }

    /// Deletes every leaving lock before one is written.
    fn lift_before(&mut self, coming: &Locks) {
        for lock in coming.0.values().flat_map(BTreeMap::keys) {
            let vertex = self.vertex(self.verdicts.next_write(lock).expect("it is pending").0);
            for (_, &lifted) in self.removed_by.iter().filter(|(id, _)| id.is_type(LOCKS)) {
                self.order.wish(lifted, vertex, Why::NewLock);
            }
        }
    }

    /// A new lock waits for all that is deferred, since it may block what a later round must do.
    fn hold_back(&mut self, coming: &Locks, live: &Locks) {
        let resolved = self.order.add(None, Vec::new());
        for vertex in 0..resolved {
            if self.order.vertices[vertex].kind == Some(StepKind::Deferred) {
                self.order.wish(vertex, resolved, Why::NewLock);
            }
        }
        let is_there =
            |lock: &ResourceId| live.0.get(&lock.scope()).is_some_and(|locks| locks.contains_key(lock));
        for lock in coming.0.values().flat_map(BTreeMap::keys).filter(|lock| !is_there(lock)) {
            let vertex = self.vertex(self.verdicts.next_write(lock).expect("it is pending").0);
            if self.order.vertices[vertex].kind == Some(StepKind::Put) {
                self.order.require(resolved, vertex, Why::NewLock);
            }
        }
    }

    fn touches(&self) -> Vec<Touch> {
        let mut touches = Vec::new();
        for (vertex, it) in self.order.vertices.iter().enumerate() {
            for operation in &it.operations {
                let request = match operation {
                    Operation::Delete { id } if !self.input.observed.is_absent(id) => Request::Delete,
                    Operation::Put(_) | Operation::Park { .. } => Request::Write,
                    Operation::Delete { .. } | Operation::Forget { .. } | Operation::Check { .. } => continue,
                };
                if !operation.id().is_type(LOCKS) {
                    touches.push(Touch { vertex, target: operation.id().clone(), request });
                }
            }
        }
        for (node, it) in self.input.graph.nodes.iter().enumerate() {
            let vertex = self.vertex(node);
            for fact in it.wants.iter().filter(|_| self.order.vertices[vertex].kind.is_some()) {
                if let Read::Action { id, .. } = &fact.read
                    && is_locked_for_now(self.input, self.verdicts, id)
                {
                    touches.push(Touch { vertex, target: id.clone(), request: Request::List });
                }
            }
        }
        touches
    }

    fn live_locks(&mut self, touches: &[Touch]) -> Locks {
        let input = self.input;
        let mut listings = BTreeSet::new();
        for target in touches.iter().map(|touch| &touch.target) {
            let Some(subscription) = target.subscription() else { continue };
            listings.insert((
                format!("/subscriptions/{subscription}").to_lowercase(),
                Some("atScope()".to_owned()),
            ));
            let mut holders = std::iter::once(target.clone()).chain(target.ancestors());
            let group = holders.find(|it| it.is_type("Microsoft.Resources/resourceGroups"));
            listings.extend(
                group.filter(|it| !input.observed.is_absent(it)).map(|it| (it.key().to_owned(), None)),
            );
        }
        let mut locks = Locks::default();
        for (scope, filter) in listings {
            let path = format!("{scope}/providers/{LOCKS}");
            match self.list(Listing { path, api_version: LOCKS_VERSION.into(), filter }) {
                Ok(items) => items
                    .iter()
                    .filter(|(id, _)| !input.observed.is_absent(id))
                    .for_each(|(id, body)| locks.add(id, body)),
                Err(why) => self.warnings.push(
                    Problem::new(format!(
                        "the locks of `{scope}` cannot be listed, so one in the way is not foreseen"
                    ))
                    .note(format!("Azure answered: {why}")),
                ),
            }
        }
        for id in input.state.resources.keys().filter(|id| id.is_type(LOCKS)) {
            input.live(id).into_iter().for_each(|live| locks.add(id, live));
        }
        locks
    }

    /// Gets `touch` past a live lock, or refuses the plan.
    fn pass(&mut self, lock: &ResourceId, touch: &Touch, early: &mut HashMap<ResourceId, usize>) {
        let is_prune = self.order.vertices[touch.vertex].kind == Some(StepKind::Delete);
        let relaxed_by = self
            .verdicts
            .next_write(lock)
            .filter(|(node, _)| !touch.is_delete() && !is_read_only(&self.bodies[node]));
        let whose = match (self.leaving.get(lock), self.removed_by.get(lock).copied(), relaxed_by) {
            (Some(Leaving::Delete), Some(vertex), _) if is_prune => {
                return self.order.wish(vertex, touch.vertex, Why::Lock);
            }
            (Some(Leaving::Delete), Some(vertex), _) => return self.lift_early(lock, vertex, touch, early),
            // A later round knows whether it is leaving, and no prune runs before then.
            (Some(Leaving::Undecided(None)), ..) if is_prune => return,
            (_, _, Some((node, _))) if self.order.try_require(self.vertex(node), touch.vertex, Why::Lock) => {
                return;
            }
            _ if self.verdicts.declares(lock) => {
                "the template still declares it: apply without it, then declare it again"
            }
            _ if self.input.record(lock).is_some() => "it is the stack's own, but is not being deleted",
            _ => "it is not the stack's own: have its owner remove it for this run",
        };
        let verb = match touch.request {
            Request::Write => "written",
            Request::Delete => "deleted",
            Request::List => "asked for its keys",
        };
        self.refuse(
            Problem::about(
                &touch.target,
                format!("{} cannot be {verb}: lock `{}` is in the way", named(&touch.target), lock.name()),
            )
            .note(format!("Azure would answer ScopeLocked because of {lock}"))
            .help(whose),
        );
    }

    /// A leaving lock that blocks a write goes before it, instead of with the pruning or with a later swap.
    fn lift_early(
        &mut self,
        lock: &ResourceId,
        vertex: usize,
        touch: &Touch,
        early: &mut HashMap<ResourceId, usize>,
    ) {
        let is_in_swap =
            self.order.vertices[vertex].kind == Some(StepKind::Swap) && !early.contains_key(lock);
        if is_in_swap && (vertex == touch.vertex || self.order.try_require(vertex, touch.vertex, Why::Lock)) {
            return;
        }
        let lifted = *early.entry(lock.clone()).or_insert_with(|| {
            let pruning = &mut self.order.vertices[vertex];
            let operations = pruning.operations.extract_if(.., |it| it.id() == lock).collect();
            pruning.kind = pruning.kind.filter(|_| !pruning.operations.is_empty());
            let lifted = self.order.add(Some(StepKind::Delete), operations);
            self.order.require(lifted, vertex, Why::Lock);
            lifted
        });
        self.order.require(lifted, touch.vertex, Why::Lock);
    }
}
