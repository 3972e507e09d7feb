//! Why a plan makes a change, and what follows from it.

use tendon_arm::ResourceId;

use super::{Conflict, Contents, FrozenChange};
use crate::Exemption;

/// Why a resource has the action that it has.
#[derive(Clone, Debug, PartialEq)]
pub enum Motive {
    AsDeclared,
    /// The template has changed to the values that someone has set in Azure.
    CaughtUp,
    /// Its type cannot be read.
    AsLastSent,
    SubmittedBefore,
    WrittenEarlier,
    /// A foreign resource does its job.
    StoodInFor,
    OnlyIfNotExists,

    New,
    DeletedOutside,
    /// A swap that is still open has deleted it.
    DeletedBySwap,
    Expired,
    /// This, which holds it, is replaced.
    MadeAgainWith(ResourceId),
    Adopted,
    /// It is adopted with no write.
    Matches,
    /// This stack of the project had it, and hands its record over.
    MovesFrom(String),

    TemplateChanged,
    UsesUnknown,
    /// This Key Vault secret has another version than was last sent.
    SecretRotated(ResourceId),
    /// The present version of this Key Vault secret is not known, or the one that was last sent.
    SecretUnread(ResourceId),
    NotWrittenYet,
    /// What its stack last sent cannot be read, and Azure does not show all that is declared.
    NotSeenToMatch,
    Unfinished,
    ReportedFailed,
    Drifted,
    Redeployed,
    /// Under `--undeclared remove`.
    HoldsUndeclared,
    /// A resource of this submitted module is missing.
    ModuleLostResource,
    /// This resource of the submitted module is not as that declares it.
    ModuleMends(ResourceId),
    WrittenAgain,
    ParentMayReset,
    /// The delete of this resource takes a key that the two share.
    SharesWith(ResourceId),

    Frozen(FrozenChange),
    /// It is deleted and made again, since this takes its key before it can move.
    MakesRoom(ResourceId),
    Displaces(Conflict),
    Deferred(Deferral),
    /// The part of its declaration that is unknown, as the expansion names it.
    Unresolved(&'static str),
    Unreadable,

    Undeclared,
    GoneAlready,
    GoesWith(ResourceId),
    /// Its parent's list lacks it.
    Dropped,
    Detached(Stay),
    Kept(Stay),
    MayBeDetached(Stay),
    MayBeDeclared,
    /// It is protected, so the run stops unless something unresolved declares it.
    MustBeDeclared,
    Conditional,

    /// Nothing of it has changed, and the stack's deployment writes it all the same.
    WrittenByStack,
    NewStack,
    StackDestroyed,
    StackSettingsChanged,
    StackEndedAs(String),
    StackTakesBack,
    StackOutputsChanged,
    /// The stack lists it, with nothing to show that it deployed it.
    Unproven,
}

/// Why a resource that is no longer declared stays in Azure.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Stay {
    /// Its parent now lists it.
    Listed,
    Existing,
    /// It is the record of a module that was submitted, and whose resources tendon now writes itself.
    Flattened,
    Read,
    SharedWith(String),
    Retained,
    /// This file declares it, or something in it.
    DeclaredBy(String),
    MayBeDeclaredBy(String),
    /// This file reads it or something in it, or declares that `existing`.
    ReadBy(String),
    Exempt(Exemption),
    /// Another job of the run deletes it.
    OtherJob,
    DetachAll,
    Container,
    NoDelete,
    Holds(ResourceId),
    UsedBy(ResourceId),
    /// Its parent's list would remove it once it was detached.
    BesideList,
    /// This stack of the run declares it now.
    MovesTo(String),
    /// This stack of the project declares it, or may, and does not take it over in this run.
    DeclaredByStack(String),
    /// This stack refers to it or reads it.
    UsedByStack(String),
    /// It is declared, and `--target` leaves it out.
    NotTargeted,
}

/// Why a write waits for a later round, although its id is known.
#[derive(Clone, Debug, PartialEq)]
pub enum Deferral {
    /// A property that cannot be updated is not known yet.
    FrozenUnknown(String),
    /// What holds it may be replaced.
    OuterMayBeReplaced(ResourceId),
    /// Its key is not known yet, and may be that of this resource.
    KeyUnknown(ResourceId),
    /// This resource has its key, and is declared by something that is not known yet.
    HolderUnknown(ResourceId),
    DeletesUnknown,
    /// Azure refuses to read it, which a write that it waits for may cure.
    ReadRefused,
    /// It is a new lock over what this submitted module may let go of.
    AfterModule(ResourceId),
    /// It is swapped together with a write that is not known yet.
    SwapUnknown(Option<ResourceId>),
}

/// What else follows from a change.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Note {
    /// The words of a rule's row.
    Effect(String),
    StepsAside {
        holder: ResourceId,
        path: String,
        value: String,
    },
    GoesWithHolder {
        id: ResourceId,
        holder: ResourceId,
    },
    /// The items of its lists.
    TakesItems(Vec<ResourceId>),
    Takes(ResourceId),
    /// The role assignments that others have made on what it deletes.
    TakesGrants(Vec<ResourceId>),
    GivesUp(Contents),
    SoftDeleted {
        period: String,
    },
    /// Soft delete holds it under this id, so it is brought back before it is written.
    Recovered,
    OwnAccess,
    /// This stack of the project had it.
    MovesFrom(String),
    KeptInstead(ResourceId),
    Submitted(String),
    /// Azure's engine makes the write, and fetches this Key Vault secret for it.
    FromVault(ResourceId),
    WrittenAgain,
    Overdue,
    /// These places, or with none its name, come from a function that gives another value in each run.
    Volatile {
        function: &'static str,
        paths: Vec<String>,
    },
    /// A deployment's write of its parent removes it, before its own write.
    DroppedAndRemade,
    /// With no baseline, the values that a deployment drops cannot be told from Azure's defaults.
    MayBeDefaults,
}
