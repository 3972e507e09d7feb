//! All that a plan is made from.

use std::collections::{BTreeMap, HashSet};

use tendon_arm::{Json, ResourceId};
use tendon_expand::{Desired, Existing, Graph, NodeKey, NodeKind};

use crate::body::{Body, Hidden, references, writable};
use crate::compare::Subject;
use crate::{Driver, Members, Observed, Options, Outsiders, Path, Recorded, Secrets, State, TypeRules};

#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub graph: &'a Graph,
    pub state: &'a State,
    pub observed: &'a Observed,
    pub outsiders: &'a Outsiders,
    /// What the template declares `existing`, including what compiling and shaking have left out.
    pub existing: &'a Existing,
    /// The nodes that earlier rounds of this run carried out.
    pub done: &'a HashSet<NodeKey>,
    /// For a graph of several stacks, what holds for them all. [`Self::options_of`] gives a resource's own.
    pub options: &'a Options,
    pub members: &'a Members,
    pub secrets: &'a Secrets,
    pub driver: Driver<'a>,
}

impl<'a> Input<'a> {
    pub fn desired(&self, node: usize) -> Option<&'a Desired> {
        match &self.graph.nodes[node].kind {
            NodeKind::Resource(desired) => Some(desired),
            NodeKind::Deferred(_) | NodeKind::Existing(_) | NodeKind::Barrier => None,
        }
    }

    pub fn all_desired(&self) -> impl Iterator<Item = (usize, &'a Desired)> + use<'a> {
        let input = *self;
        (0..self.graph.nodes.len()).filter_map(move |node| Some((node, input.desired(node)?)))
    }

    /// Whether Azure's engine does the writing.
    pub fn is_by_stack(&self) -> bool {
        matches!(self.driver, Driver::Stack(_))
    }

    pub fn record(&self, id: &ResourceId) -> Option<&'a Recorded> {
        self.state.resources.get(id)
    }

    pub(crate) fn sent(&self, id: &ResourceId) -> Option<&'a Body> {
        self.record(id)?.sent.as_ref()
    }

    pub(crate) fn live(&self, id: &ResourceId) -> Option<&'a Json> {
        self.observed.body(id).map(|body| &**body)
    }

    /// The values at `path` in a live resource.
    pub(crate) fn live_at(&self, id: &ResourceId, path: &Path) -> Vec<Body> {
        self.live(id).into_iter().flat_map(|live| path.select(live)).map(Body::from).collect()
    }

    /// The ids that a resource names as it stands now.
    pub(crate) fn references_of(&self, id: &ResourceId) -> Vec<ResourceId> {
        let mut found = self.sent(id).map(references).unwrap_or_default();
        // A write that was not seen to finish may have gone through.
        let is_in_doubt = self.record(id).is_none_or(|it| it.unfinished);
        // Azure's engine may have filled in an id.
        let is_filled_in = |hidden| matches!(hidden, Hidden::Unknown | Hidden::Vault(_));
        let is_partial = self.sent(id).is_none_or(|sent| sent.has_hidden(is_filled_in));
        if (is_in_doubt || is_partial)
            && let Some(live) = self.live(id)
        {
            let mut body = writable(&self.options.rules, id, live);
            // A child with a record of its own answers for what it names.
            self.retain_children(id, &mut body, |child| self.record(child).is_none());
            found.extend(references(&body));
        }
        found
    }

    pub(crate) fn subject(&self, id: &ResourceId) -> Subject<'a> {
        Subject::within(*self, id)
    }

    pub(crate) fn rules(&self, id: &ResourceId) -> &'a TypeRules {
        self.options.rules(id)
    }

    /// Resources outside `id` that Azure deletes with it, such as a machine's disks.
    pub(crate) fn taken_with(&self, id: &ResourceId) -> Vec<ResourceId> {
        let Some(live) = self.live(id) else { return Vec::new() };
        let found = self.rules(id).takes.iter().flat_map(|path| path.select(live));
        found.filter_map(|value| ResourceId::parse(value.as_str()?).ok()).collect()
    }

    pub(crate) fn is_protected(&self, id: &ResourceId) -> bool {
        self.options_of(id).protects(id)
            || match self.record(id) {
                Some(record) => record.protect,
                None => self.parents_record(id).is_some_and(|parent| parent.protect_items.contains(id)),
            }
    }

    pub fn is_retained(&self, id: &ResourceId) -> bool {
        self.options_of(id).retains(id)
            || match self.record(id) {
                Some(record) => record.retain,
                None => self.parents_record(id).is_some_and(|parent| parent.retain_items.contains(id)),
            }
    }

    fn parents_record(&self, id: &ResourceId) -> Option<&Recorded> {
        self.record(&id.parent()?)
    }

    /// Whether deleting `id` may end the access of whoever runs tendon.
    pub(crate) fn gives_own_access(&self, id: &ResourceId) -> bool {
        let Some(caller) = &self.observed.caller else { return false };
        let is_callers = |id: &ResourceId| {
            let principal = self.live(id).and_then(|live| self.options.rules.principal.first(live)?.as_str());
            principal.is_some_and(|principal| principal.eq_ignore_ascii_case(caller))
        };
        is_callers(id) || (id.is_child() && id.parent().is_some_and(|identity| is_callers(&identity)))
    }

    /// Whether `earlier` is `later`, or something that `later` waits for.
    pub(crate) fn precedes(&self, earlier: usize, later: usize) -> bool {
        self.precedes_unless(earlier, later, &mut HashSet::new())
    }

    /// The same, for many questions about one `earlier`. `independent` gathers nodes that do not wait for it.
    pub(crate) fn precedes_unless(
        &self,
        earlier: usize,
        later: usize,
        independent: &mut HashSet<usize>,
    ) -> bool {
        let mut open = vec![later];
        while let Some(node) = open.pop() {
            if node == earlier {
                independent.clear();
                return true;
            }
            if node > earlier && independent.insert(node) {
                open.extend(&self.graph.nodes[node].depends_on);
            }
        }
        false
    }
}

/// The entries that lie within `outer`.
pub fn within<'a, T>(
    map: &'a BTreeMap<ResourceId, T>,
    outer: &ResourceId,
) -> impl Iterator<Item = (&'a ResourceId, &'a T)> {
    leading_within(map.range(outer..), outer)
}

/// The same, of entries that are sorted by id and start where `outer` would stand.
pub(crate) fn leading_within<'a, T: 'a>(
    sorted: impl Iterator<Item = (&'a ResourceId, &'a T)>,
    outer: &ResourceId,
) -> impl Iterator<Item = (&'a ResourceId, &'a T)> {
    let near = sorted.take_while(|(id, _)| id.key().starts_with(outer.key()));
    near.filter(|(id, _)| id.is_within(outer))
}
