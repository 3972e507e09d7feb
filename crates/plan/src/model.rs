//! The plan: changes, which the user approves, and steps, which carry them out.
//!
//! It holds no secret. Its JSON, which is a public format, has types of its own in the crate `report`.
//! What is serialized here is part of the state, or of a digest.

use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use tendon_arm::{Json, Marked, ResourceId, Scope};
use tendon_expand::{Graph, NodeKey};

use crate::reason::Note;
use crate::{Call, Consent, Impact, Motive, Problem, StackPart, Swap, Undo};

#[derive(Clone, Debug)]
pub struct Plan {
    pub stack: Stack,
    /// The serial of the state that the plan starts from.
    pub serial: u64,
    /// A keyed digest of the changes and of what was observed of the resources they touch.
    pub fingerprint: String,
    /// The target group, if it is missing and will be created. The stack does not own it.
    pub new_group: Option<NewGroup>,
    pub changes: Vec<Change>,
    /// What the changes mean to a reviewer, by kind.
    pub impact: Vec<Impact>,
    /// Each step comes after all that it waits for.
    pub steps: Vec<Step>,
    pub outputs: IndexMap<String, Output>,
    /// The stack's own resources that the template also declares `existing`.
    pub existing: tendon_expand::Existing,
    /// What must be consented to besides. While one is not given, approving the plan is not enough.
    pub consents: Vec<Consent>,
    /// Why the plan cannot be applied. If there is any, nothing is written.
    pub refusals: Vec<Problem>,
    pub warnings: Vec<Problem>,
    /// The store has no state of the stack.
    pub is_new: bool,
    /// The stacks of a plan that is of several. It is then only their sum, and [`Self::split`] gives each.
    pub parts: Vec<StackPart>,
}

impl Plan {
    /// One with nothing in it.
    pub fn empty(stack: Stack) -> Self {
        Self {
            stack,
            serial: 0,
            fingerprint: String::new(),
            new_group: None,
            changes: Vec::new(),
            impact: Vec::new(),
            steps: Vec::new(),
            outputs: IndexMap::new(),
            existing: tendon_expand::Existing::new(),
            consents: Vec::new(),
            refusals: Vec::new(),
            warnings: Vec::new(),
            is_new: false,
            parts: Vec::new(),
        }
    }

    pub fn has_changes(&self) -> bool {
        self.new_groups().next().is_some()
            || self.changes.iter().any(|change| change.action != Action::None)
            || self.parts.iter().any(|part| !part.arrivals.is_empty())
    }

    /// A holder of an open swap is missing by tendon's doing, and not by somebody else's.
    pub fn own_up_to(&mut self, open: &[Swap]) {
        let holders: BTreeSet<&ResourceId> =
            open.iter().flat_map(|it| &it.holders).map(|it| &it.id).collect();
        for change in &mut self.changes {
            let is_missing = matches!(change.reason, Motive::DeletedOutside | Motive::GoneAlready);
            if is_missing && change.id.as_ref().is_some_and(|id| holders.contains(id)) {
                change.reason = Motive::DeletedBySwap;
            }
        }
    }

    /// The target groups that are created first. Several stacks may have the same.
    pub fn new_groups(&self) -> impl Iterator<Item = &NewGroup> {
        self.new_group.iter().chain(self.parts.iter().flat_map(|part| &part.new_group))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stack {
    pub name: String,
    pub scope: Scope,
}

#[derive(Clone, Debug)]
pub struct NewGroup {
    pub id: ResourceId,
    pub location: String,
}

/// Its serialized name goes into the fingerprint of a saved plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Action {
    Create,
    Adopt,
    Update,
    Replace,
    Delete,
    Detach,
    Deferred,
    None,
}

#[derive(Clone, Debug)]
pub struct Change {
    /// Missing only where it is not known yet.
    pub id: Option<ResourceId>,
    pub resource_type: String,
    pub action: Action,
    pub reason: Motive,
    /// The resources that go to make room for this one. A frozen property puts its own id here.
    pub replaces: Vec<ResourceId>,
    /// It deletes or replaces something that may hold data.
    pub data: bool,
    /// A delete that a later round may call off.
    pub uncertain: bool,
    /// It is deferred and not there yet, so a write of it will be a create.
    pub is_missing: bool,
    pub diffs: Vec<Diff>,
    /// The undeclared live values that the write carries.
    pub kept: Vec<Kept>,
    /// For a delete: what the resource was declared with, or else what Azure shows of it.
    pub was: Vec<Kept>,
    /// The declared places that no read shows, so that a change made there outside is not seen.
    pub unverified: Vec<String>,
    /// What else follows: the cost of a swap, what a delete takes with it.
    pub notes: Vec<Note>,
    pub undo: Undo,
    /// The modules around the declaration, outermost first.
    pub module: Vec<String>,
    /// Those of them that the user's own files call.
    pub calls: Arc<[Call]>,
    /// `file:line` of the declaration.
    pub source: Option<String>,
    /// The name of its stack, in a plan of several.
    pub part: Option<String>,
}

impl Change {
    pub fn new(id: &ResourceId, action: Action, reason: Motive) -> Self {
        Self { id: Some(id.clone()), ..Self::unnamed(id.resource_type(), action, reason) }
    }

    pub fn unnamed(resource_type: String, action: Action, reason: Motive) -> Self {
        Self {
            id: None,
            resource_type,
            action,
            reason,
            replaces: Vec::new(),
            data: false,
            uncertain: false,
            is_missing: false,
            diffs: Vec::new(),
            kept: Vec::new(),
            was: Vec::new(),
            unverified: Vec::new(),
            notes: Vec::new(),
            undo: Undo::Nothing,
            module: Vec::new(),
            calls: Arc::default(),
            source: None,
            part: None,
        }
    }

    /// The resources that this change deletes.
    pub fn removes(&self) -> impl Iterator<Item = &ResourceId> {
        let own = if self.action == Action::Delete { self.id.as_ref() } else { None };
        own.into_iter().chain(&self.replaces)
    }

    /// The role assignments of others that go with those.
    pub fn lost_grants(&self) -> impl Iterator<Item = &ResourceId> {
        self.notes
            .iter()
            .flat_map(|note| if let Note::TakesGrants(ids) = note { ids.as_slice() } else { &[] })
    }
}

/// One property. A side that is missing does not have it; a secret reads `(secret)`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Diff {
    /// Such as `properties.securityRules[allow-web].properties.priority`.
    pub path: String,
    pub before: Option<Json>,
    pub after: Option<Json>,
    /// The new value is known only during the apply.
    pub unknown: bool,
    /// The template did not change here: Azure did.
    pub drift: bool,
    /// The template does not mention this live value, and the write does not carry it.
    pub undeclared: bool,
}

/// A value in a resource. A secret reads `(secret)`.
#[derive(Clone, Debug, PartialEq)]
pub struct Kept {
    pub path: String,
    pub value: Json,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub kind: StepKind,
    /// Done one after another.
    pub operations: Vec<Operation>,
    pub after: Vec<Edge>,
    /// No two steps that share one of these run at once, in whichever order.
    pub exclusive: Vec<ResourceId>,
    /// It waits for something deferred, so a later round plans it again.
    pub later: bool,
    /// Where it deletes a lock: the new locks of the same scope. If the run ends before they are
    /// written, the deleted one is put back.
    pub successors: Vec<ResourceId>,
    /// Set on the step that writes a deployment stack.
    pub deployment: Option<Box<Deployment>>,
    /// The name of its stack, in a plan of several.
    pub part: Option<String>,
    /// In one stack's share of such a plan: the steps of other stacks that it waits for, each with its stack's name.
    pub after_others: Vec<(String, Edge)>,
}

impl Step {
    pub fn new(kind: StepKind, operations: Vec<Operation>, after: Vec<Edge>) -> Self {
        let (exclusive, successors, deployment, part, after_others) = Default::default();
        Self { kind, operations, after, exclusive, later: false, successors, deployment, part, after_others }
    }
}

/// What goes with a write of a deployment stack.
#[derive(Clone, Debug, Default)]
pub struct Deployment {
    /// For each swap and each lifted lock: the operations that make room, then the writes that Azure's
    /// engine makes for it. The step's own operations are all that make room, and then the stack's write.
    pub swaps: Vec<Vec<Operation>>,
    /// What is or may be deleted afterwards. The stack's tags name these, so that any machine can finish.
    pub marks: BTreeSet<ResourceId>,
    /// Those of the marks that need a DELETE. The others go with the write or the delete of their parent.
    pub to_prune: BTreeSet<ResourceId>,
    /// Those that are pruned unless their deferred parent turns out to list them, as a network does its subnets.
    pub unless_listed: BTreeSet<ResourceId>,
    /// A deferred resource may turn out to name one of them, which then stays.
    pub has_deferred: bool,
    /// How many writes need a key that another write gives up. Azure's engine may take them in the
    /// wrong order, so a failed deployment is sent again as long as this number falls.
    pub races: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StepKind {
    Put,
    /// Frees keys and takes them, as one unit: if an operation fails, those before it are undone.
    Swap,
    Delete,
    Detach,
    /// Makes sure that an `existing` resource is there.
    Check,
    /// Stands for a resource that cannot be planned yet.
    Deferred,
    /// Does nothing: many steps wait for many others through it.
    Wait,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Operation {
    Put(Write),
    Delete {
        id: ResourceId,
    },
    /// Moves a holder to a spare value, which frees its key without lifting it.
    Park {
        id: ResourceId,
        path: String,
        value: Json,
    },
    /// Drops the record and sends nothing.
    Forget {
        id: ResourceId,
    },
    Check {
        id: ResourceId,
        node: NodeKey,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Write {
    pub id: ResourceId,
    pub api_version: String,
    pub node: NodeKey,
}

impl Operation {
    pub fn id(&self) -> &ResourceId {
        match self {
            Self::Put(Write { id, .. })
            | Self::Delete { id }
            | Self::Park { id, .. }
            | Self::Forget { id }
            | Self::Check { id, .. } => id,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Edge {
    /// An index into [`Plan::steps`].
    pub step: usize,
    pub why: Why,
}

/// Why one step waits for another. Where edges contradict each other, the first listed wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Why {
    Declared,
    Unresolved,
    SameResource,
    Contents,
    Lock,
    FreesKey,
    Parent,
    Reads,
    DropsReference,
    NewLock,
    Stranded,
    Referrer,
    Reference,
    OwnAccessLast,
    Dependent,
    PruneLast,
    Overdue,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Output {
    #[serde(rename = "type")]
    pub kind: String,
    /// Missing while it is unknown. A secret reads `(secret)`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<Json>,
}

impl Output {
    pub fn of(graph: &Graph, secrets: &crate::Secrets) -> IndexMap<String, Self> {
        let shown = |value: &Marked| value.is_known().then(|| secrets.shown_output(value.redacted()));
        let outputs = graph.outputs.iter();
        outputs
            .map(|(name, it)| (name.clone(), Self { kind: it.kind.clone(), value: shown(&it.value) }))
            .collect()
    }
}
