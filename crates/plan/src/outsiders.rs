//! What is said of resources outside the template and the state that are being planned.
//!
//! A push is several jobs, and most files of its repository belong to none. It says here what those files
//! declare, read and refer to. What follows from that is for `fate` to decide.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use tendon_arm::ResourceId;
use tendon_expand::Node;

use crate::body::references;
use crate::inventory::are_apart;
use crate::{Peers, Rules, Swap, Tree, Uses};

#[derive(Clone, Debug, Default)]
pub struct Outsiders {
    /// The names of the other stacks, by what they own.
    pub owners: BTreeMap<ResourceId, String>,
    pub files: Vec<(FileRole, Arc<File>)>,
    /// What a changed file declared, and may no longer.
    pub leavers: Arc<BTreeMap<ResourceId, Leaver>>,
    /// Recorded resources that another job sees to, or a stack's deployment. This one deletes them only to make room.
    pub left_to_other_jobs: BTreeSet<ResourceId>,
    /// What the other stacks refer to.
    pub uses: Uses,
    pub peers: Peers,
    /// Those in the journals of earlier pushes.
    pub open_swaps: Vec<Swap>,
}

/// What a file is to the job that is being planned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileRole {
    /// The job deploys it, so the graph says best what it declares.
    Own,
    /// It is unchanged, or another job deploys it.
    Other,
    /// An earlier job deploys it. What is unresolved in it will be known before this job runs.
    Earlier,
    /// It is unchanged, and a copy of what Azure had at a pull. Any other file of the same resource wins over it.
    Mirror,
}

/// A file of the commit that is being pushed.
#[derive(Clone, Debug, Default)]
pub struct File {
    pub path: String,
    pub declares: Vec<Declaration>,
    /// What it reads, or declares `existing`.
    pub reads: Vec<ResourceId>,
    /// Its nodes that may declare resources which cannot be named yet.
    pub unresolved: Vec<Node>,
    /// Set if this push will never learn all that it declares.
    pub unevaluated: Option<Unevaluated>,
}

#[derive(Clone, Debug)]
pub struct Declaration {
    pub id: ResourceId,
    pub refers_to: Vec<ResourceId>,
    /// The principal that it gives access to.
    pub principal: Option<String>,
}

impl Declaration {
    pub fn of(rules: &Rules, id: &ResourceId, body: &impl Tree) -> Self {
        let mut refers_to = references(body);
        refers_to.retain(|other| are_apart(other, id));
        let principal = rules.principal.first(body).and_then(Tree::as_str).map(str::to_owned);
        Self { id: id.clone(), refers_to, principal }
    }

    /// One whose body is not known.
    pub fn named(id: &ResourceId) -> Self {
        Self { id: id.clone(), refers_to: Vec::new(), principal: None }
    }
}

#[derive(Clone, Debug)]
pub struct Unevaluated {
    /// What the compiler or Azure said. Without it, some of the file's names are known only as it is deployed.
    pub error: Option<String>,
    /// The resources that it may be about, by its folder and its text.
    pub may_name: HashSet<ResourceId>,
}

#[derive(Clone, Debug, Default)]
pub struct Leaver {
    /// The file that declared it.
    pub file: String,
    pub is_file_removed: bool,
    /// That file had the form that a pull writes.
    pub was_generated: bool,
    pub exemption: Option<Exemption>,
}

/// Why AzOps would not delete a resource that has left its file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Exemption {
    /// Its file was generated, and its type is not in `DeletionSupportedResourceType`.
    TypeNotDeleted,
    KeptByStack,
    /// `CustomTemplateResourceDeletion` is off.
    DeletionOff,
    /// The same, but a write may take its place: that is a change of the resource, and no deletion.
    DeletionOffUnlessInTheWay,
    TakenOut,
    Renamed,
    /// The marker of its subscription or management group is gone.
    Untracked,
    /// The settings keep it out of a pull.
    NotPulled,
}

impl Exemption {
    /// Its file lives on. It goes after all under `--allow prune`, or if it is in the way of a write.
    pub fn is_edit(self) -> bool {
        matches!(self, Self::TakenOut | Self::Renamed)
    }

    /// Whether it goes if it is in the way of a write.
    pub fn gives_way(self) -> bool {
        self.is_edit() || self == Self::DeletionOffUnlessInTheWay
    }

    /// Whether a `prune` line lifts it.
    pub fn may_prune(self) -> bool {
        self.is_edit() || matches!(self, Self::Untracked | Self::NotPulled)
    }
}

impl Outsiders {
    pub(crate) fn exemption(&self, id: &ResourceId) -> Option<Exemption> {
        self.leavers.get(id)?.exemption
    }
}
