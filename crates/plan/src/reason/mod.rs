//! Why a plan is refused or warned of, why a run fails, and why a change is made: as values.
//!
//! The sentences are in the crate `report`, which knows the command that was run. The texts here are Azure's
//! answers, users' own words, and those of a rule's row.

mod change;
mod parts;

use std::hash::{Hash, Hasher};

pub use change::{Deferral, Motive, Note, Stay};
pub use parts::*;
use tendon_arm::ResourceId;
use tendon_diagnostics::{Diagnostic, Location};

use crate::{Consent, Exemption, ImpactKind, Lasting, OtherSource};

/// A refusal, a warning or a failure. Two are the same if they say the same of the same resource.
#[derive(Clone, Debug)]
pub struct Problem {
    pub id: Option<ResourceId>,
    pub reason: Reason,
    pub location: Option<Location>,
    pub aftermath: Vec<Aftermath>,
    /// The name of its stack, in a run of several, where its resource does not tell.
    pub part: Option<String>,
}

/// A variant's name is its code, which pipelines match on: never rename one.
#[derive(Clone, Debug, PartialEq, Eq, Hash, strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Reason {
    /// A fault in a file, or a warning about one. It may have a code of its own.
    InvalidInput(Box<Remark>),
    /// The run could not go on reading Azure or its store.
    Stopped(Box<Remark>),
    AuditFailed {
        fault: String,
    },

    NeedsDeleteData {
        ids: Vec<ResourceId>,
        patterns: Vec<String>,
    },
    NeedsMaxDeletes {
        ids: Vec<ResourceId>,
    },
    NeedsAllow {
        kind: ImpactKind,
        ids: Vec<ResourceId>,
    },
    /// The push's own limit, and its number of deletes.
    PushDeletesTooMany {
        count: usize,
        limit: usize,
    },
    /// Each resource with the parameter file that was removed.
    NeedsParameterDelete(Vec<(ResourceId, String)>),

    /// Azure's validation shows that a write cannot succeed.
    PreflightRefused {
        meaning: crate::Meaning,
        answer: String,
    },
    PreflightUnsure {
        answer: String,
    },

    NothingToRecreate,
    ParentMissing {
        parent: ResourceId,
    },
    IgnoredUnreadable {
        paths: Vec<String>,
    },
    WithheldValue {
        is_by_stack: bool,
    },
    RespelledName {
        new: ResourceId,
    },
    Unreadable {
        answer: String,
    },
    OwnedByOtherStack {
        stack: String,
    },
    MayBeFrozen {
        paths: Vec<String>,
    },
    SoftDeletedName {
        recover: Vec<(String, String)>,
    },

    DropsGuardedChild {
        child: ResourceId,
    },
    DropsUsedChild {
        child: ResourceId,
        user: ResourceId,
    },
    ListedKeyTaken {
        child: ResourceId,
        conflict: Conflict,
    },

    DuplicateKey {
        conflict: Conflict,
    },
    KeyTaken {
        conflict: Conflict,
        standing: Standing,
        ways: Ways,
    },
    QuotaFull {
        limit: usize,
        holders: Vec<ResourceId>,
    },
    SearchFailed {
        path: String,
        answer: String,
    },
    /// `None` stands for a write that cannot be named yet.
    SwapInterrupted {
        conflict: Conflict,
        writes: Vec<Option<ResourceId>>,
        by: Interruption,
    },
    CannotMakeRoom {
        conflict: Conflict,
        doomed: ResourceId,
        why: Hindrance,
    },
    NeedsReplace {
        conflict: Conflict,
        doomed: ResourceId,
        loss: Loss,
    },
    MayBlock {
        path: String,
        value: String,
        other: ResourceId,
    },
    FallsBehind {
        path: String,
        value: String,
        other: ResourceId,
    },

    StillInUse {
        user: ResourceId,
        is_by_stack: bool,
    },
    TargetInUse {
        user: ResourceId,
    },
    Protected,
    ProtectedContents {
        outer: ResourceId,
        is_foreign: bool,
    },
    SharedWithOtherStack {
        stack: String,
    },
    GuardUnchecked {
        path: String,
        answer: String,
    },
    HoldsRetained {
        inner: ResourceId,
    },
    HoldsOtherStack {
        inner: ResourceId,
        stack: String,
    },
    NeedsDeleteContents(Contents),
    TakesWhatStays {
        taken: ResourceId,
        way_out: Option<String>,
    },

    /// `removed_file` declared the resource. A skip of that leaves it in Azure.
    NeededByFiles {
        files: Vec<String>,
        removed_file: Option<String>,
    },
    ClaimedByFile {
        why: Stay,
    },
    UnevaluatedFile {
        file: String,
        error: Option<String>,
    },
    KeptForReadingFile {
        file: String,
    },
    KeptForUnresolvedFile {
        file: String,
    },
    /// Without a file, several have been removed.
    ExemptFromDeletion {
        why: Exemption,
        file: Option<String>,
        ids: Vec<ResourceId>,
    },
    StackExemptFromDeletion {
        stack: String,
        why: Exemption,
        ids: Vec<ResourceId>,
    },

    Locked {
        lock: ResourceId,
        request: Request,
        whose: LockOwner,
    },
    DependsOnLock {
        lock: ResourceId,
    },
    LocksUnlisted {
        scope: String,
        answer: String,
    },
    /// A role assignment of others, which `protect` or `retain` matches.
    HoldsGuardedGrant(ResourceId),
    GrantsUnlisted {
        group: ResourceId,
        answer: String,
    },

    ImpossiblePattern(PatternUse),
    MistypedPattern(PatternUse),
    IdlePattern(PatternUse),

    StackLocksTooEarly,
    StackCannotWait,
    StackDropsRetained,
    StackDropsProtected,
    StackDropsForeign,
    /// Others have made these role assignments on a child that is dropped and made again.
    StackDropsGrants(Vec<ResourceId>),
    StackDropsShared {
        stack: String,
    },
    StackDropsDetached,
    StackDropsValues {
        guard: Guard,
        paths: Vec<String>,
        has_baseline: bool,
    },
    StackCannotSkip {
        holder: ResourceId,
    },
    StackCannotRollBack,
    StackRunning {
        state: String,
    },
    StackDetaches,
    StackLocked {
        lock: ResourceId,
    },
    /// `is_present`: the settings that the stack has now are in the way, not those that it is to get.
    StackDeniesCaller {
        principal: Option<String>,
        is_present: bool,
    },
    StackSettingsUnused,
    StackExportForbidden,
    StackTemplateUnreadable {
        why: String,
    },

    /// `first` is the place of the first stack's declaration.
    DeclaredTwice {
        stacks: [String; 2],
        first: Option<String>,
    },
    NeededByOtherStack {
        why: Stay,
    },
    KeptForOtherStack {
        why: Stay,
    },
    OtherTemplateUnread {
        stack: String,
        why: String,
    },
    StackLeftProject {
        name: String,
        scope: tendon_arm::Scope,
        environment: Option<String>,
        /// `--stack` with its name selects another stack.
        is_name_taken: bool,
        resources: usize,
    },
    OtherSources(Vec<OtherSource>),
    NoState {
        adopted: usize,
    },
    ManagedByNamesake {
        ids: Vec<ResourceId>,
    },
    NothingToTarget {
        pattern: String,
    },

    NeighbourUnreadable {
        neighbour: Box<Neighbour>,
        at_risk: Vec<ResourceId>,
    },
    NeighbourUnknown(Box<Neighbour>),
    KeysUnlisted {
        action: String,
        answer: String,
    },
    SpellingUnknown {
        answer: String,
    },
    SecretVersionUnread {
        answer: String,
    },
    /// A deployment that the template reads has been taken over by this stack.
    OutputsFromStack {
        stack: String,
    },
    OutputsGoStale,
    OpenSwap,
    NotOwned,
    Released {
        answer: String,
    },
    Appeared,
    /// A read right after a write shows nothing at some places that were sent, and other values at others.
    NotAsSent {
        missing: Vec<String>,
        altered: Vec<String>,
    },
    ModuleDropsIgnored {
        paths: Vec<String>,
    },
    StaysGranted {
        grants: Vec<String>,
    },
    ReadForbidden {
        answer: String,
    },
    NothingToRedeploy {
        pattern: String,
    },

    WriteFailed {
        answer: String,
    },
    DeleteFailed {
        answer: String,
    },
    /// Azure would not fetch a Key Vault secret that a swap, or its undo, needs.
    SecretRefused {
        answer: String,
    },
    MoveFailed {
        answer: String,
    },
    GroupFailed {
        answer: String,
    },
    StackInvalid {
        answer: String,
    },
    StackFailed {
        answer: String,
    },
    StackOutOfSync {
        answer: String,
    },
    HolderUnreadable {
        answer: String,
    },
    CannotPark,
    ValuesChanged,
    NewValues {
        paths: Vec<String>,
    },
    UnreadBeforeWrite {
        answer: String,
    },
    NewChild {
        child: ResourceId,
    },
    NoProgress {
        deferred: usize,
    },
    BeyondPlan {
        deletes: Vec<ResourceId>,
        writes: Vec<ResourceId>,
        lacking: Vec<Consent>,
    },
    JournalFailed {
        why: String,
    },
    StateNotSaved {
        why: String,
    },
    CopyNotSaved {
        why: String,
    },

    NotUndone(Lasting),
    UndoDeleteFailed {
        answer: String,
    },
    UndoWriteFailed {
        answer: String,
    },
    UndoLacksSecret,
}

impl Reason {
    pub fn code(&self) -> &str {
        match self {
            Self::InvalidInput(remark) if let Some(code) = &remark.code => code,
            _ => self.into(),
        }
    }
}

impl Problem {
    pub fn about(id: &ResourceId, reason: Reason) -> Self {
        Self { id: Some(id.clone()), ..reason.into() }
    }

    #[must_use]
    pub fn at(self, location: Option<&Location>) -> Self {
        Self { location: location.cloned(), ..self }
    }
}

impl From<Reason> for Problem {
    fn from(reason: Reason) -> Self {
        Self { id: None, reason, location: None, aftermath: Vec::new(), part: None }
    }
}

impl From<&Diagnostic> for Problem {
    fn from(diagnostic: &Diagnostic) -> Self {
        Self::from(Reason::InvalidInput(Box::new(diagnostic.into()))).at(diagnostic.location.as_ref())
    }
}

impl PartialEq for Problem {
    fn eq(&self, other: &Self) -> bool {
        (&self.id, &self.reason) == (&other.id, &other.reason)
    }
}

impl Eq for Problem {}

impl Hash for Problem {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.id, &self.reason).hash(state);
    }
}
