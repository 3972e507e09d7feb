//! The details that several reasons share.

use tendon_arm::ResourceId;
use tendon_diagnostics::Diagnostic;

use super::Stay;
use crate::StateError;

/// A holder, and why it is in the way of a write.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Conflict {
    pub holder: ResourceId,
    pub cause: Cause,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Cause {
    /// `says` and `error` are those of the collision rule.
    Key {
        says: String,
        error: Option<String>,
        is_shared: bool,
    },
    Frozen(FrozenChange),
    /// The holder is leaving, and uses this child, which the write drops.
    UsesDropped(ResourceId),
    DeleteFirst,
    /// Azure refused the write and named the holder.
    Named,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum FrozenChange {
    Property {
        path: String,
        /// Azure's code for the update, where it is known.
        error: Option<String>,
    },
    /// `--recreate` names the resource, so all of it counts as frozen.
    Asked,
}

/// Why the stack may not move a holder.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Standing {
    Foreign,
    OtherStack(String),
    Stays(Stay),
    Declared,
}

/// What would get a write past a holder that the stack may not move.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ways {
    pub take_its_name: bool,
    pub replace: bool,
    pub keep: bool,
    pub move_it_here: bool,
    /// `--on-conflict keep` was given, and does not help.
    pub keep_was_tried: bool,
}

/// Why some writes cannot be one swap.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Interruption {
    Reads(Option<ResourceId>),
    Irreversible(Option<ResourceId>),
}

/// Why something cannot be deleted ahead of a write, with or without consent.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Hindrance {
    NoDelete,
    NotAdopted,
    Retained,
    MayBeDeclared,
    LaterSwap,
    UsedBy(ResourceId),
    /// Why the rule's key stays taken.
    KeyStaysTaken(String),
    /// For how long soft delete refuses a create of the same name.
    SoftDelete(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Loss {
    Data,
    /// What the collision rule says is lost.
    Effect(String),
    /// For how long soft delete keeps the name.
    NameStaysTaken(String),
    /// The role assignments that others have made on it.
    Grants(Vec<ResourceId>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Contents {
    Foreign(Vec<ResourceId>),
    Unlisted { path: String, answer: String },
}

/// What a lock can stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Request {
    Write,
    Delete,
    /// A POST such as `listKeys`, which a read-only lock stops as it does a write.
    List,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LockOwner {
    Template,
    Stack,
    Foreign,
}

/// A pattern in `protect`, `retain` or `ignore`, with the nearest one that would match a type.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PatternUse {
    pub key: &'static str,
    pub text: String,
    pub nearest: Option<String>,
}

/// A stack in the same store whose state cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Neighbour {
    pub name: String,
    pub place: String,
    pub error: StateError,
}

/// What a reader of files, or a server, has said in its own words.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Remark {
    pub code: Option<String>,
    pub message: String,
    pub notes: Vec<String>,
    pub help: Option<String>,
}

impl From<&Diagnostic> for Remark {
    fn from(diagnostic: &Diagnostic) -> Self {
        Self {
            code: diagnostic.code.clone(),
            message: diagnostic.message.clone(),
            notes: diagnostic.notes.clone(),
            help: diagnostic.help.clone(),
        }
    }
}

/// How things stand after a failure.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Aftermath {
    /// A deleted holder is back. It `is_empty` if it may have held data.
    PutBack {
        id: ResourceId,
        is_empty: bool,
    },
    LockPutBack(ResourceId),
    /// Role assignments of others, which went with something that the run has deleted.
    GrantsLost(Vec<ResourceId>),
    /// A deployment stack lists these among its failed resources, each with its error's code.
    FailedResources(Vec<(ResourceId, String)>),
    /// The refused write carried undeclared values at these paths.
    Carried(Vec<String>),
    /// The request may have taken effect.
    Uncertain,
    /// An earlier run left this delete to do, and it holds up the stack's next write.
    Overdue,
}

/// What covers a live value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Guard {
    Ignore,
    Protect,
    Retain,
}
