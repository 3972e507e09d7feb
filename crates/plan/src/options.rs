//! What the user allows a plan to do.

use serde::{Deserialize, Serialize};
use tendon_arm::ResourceId;

use crate::{Collision, ImpactKind, Path, Pattern, RuleSet, TypeRules};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Options {
    pub action_on_unmanage: ActionOnUnmanage,
    pub on_conflict: OnConflict,
    pub on_failure: OnFailure,
    pub undeclared: OnUndeclared,
    /// Written as they are declared, changed or not.
    pub redeploy: Vec<Pattern>,
    /// Deleted and created again, changed or not. To name one is consent to that.
    pub recreate: Vec<ResourceId>,
    /// Types whose leaving resources are deleted before any of the type is created.
    pub delete_first: Vec<String>,
    /// Resources that may be deleted and created again although that loses something.
    pub replace: Vec<ResourceId>,
    /// Groups and parents that may be deleted with contents that the stack does not own.
    pub delete_contents: Vec<ResourceId>,
    /// Resources whose data may be lost.
    pub delete_data: Vec<Pattern>,
    /// The most deletes that an apply may make, in place of the usual limits.
    pub max_deletes: Option<usize>,
    /// The kinds of impact that need a consent.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub gates: Vec<ImpactKind>,
    /// Those that have it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allow: Vec<ImpactKind>,
    /// Never deleted: a plan that would do so is refused.
    pub protect: Vec<Pattern>,
    /// Detached where they would be deleted.
    pub retain: Vec<Pattern>,
    /// The patterns of those two that only the base commit of a push has. A mistake in one cannot be corrected.
    #[serde(skip)]
    pub inherited: Vec<Pattern>,
    pub ignore: Vec<Ignore>,
    /// If there are any, only what they match is planned, with all that it depends on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub targets: Vec<Pattern>,
    #[serde(flatten)]
    pub rules: RuleSet,
    #[serde(skip)]
    pub purpose: Purpose,
    /// The plan is held against a saved one of version 1, whose fingerprint covers whole live bodies.
    #[serde(skip)]
    pub has_first_fingerprint: bool,
}

/// The command that a plan is made for, which decides the consents that it needs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Purpose {
    #[default]
    Apply,
    /// It names all that the stack made, so only what was adopted needs consent.
    Destroy,
    /// The plan is one part of a push, which counts the deletes of all its parts itself.
    Push,
}

impl Options {
    pub fn rules(&self, id: &ResourceId) -> &TypeRules {
        self.rules.of(id)
    }

    pub fn collision_rules(&self) -> impl Iterator<Item = &Collision> {
        self.rules.collisions.iter()
    }

    pub fn deletes_first(&self, resource_type: &str) -> bool {
        self.delete_first.iter().any(|name| name.eq_ignore_ascii_case(resource_type))
    }

    /// Whether a flag consents to the replacement of `id`.
    pub fn may_replace(&self, id: &ResourceId) -> bool {
        self.replace.contains(id) || self.recreate.contains(id)
    }

    pub fn protects(&self, id: &ResourceId) -> bool {
        self.protect.iter().any(|pattern| pattern.matches(id))
    }

    pub fn retains(&self, id: &ResourceId) -> bool {
        self.retain.iter().any(|pattern| pattern.matches(id))
    }

    pub(crate) fn ignored<'a>(&'a self, id: &'a ResourceId) -> impl Iterator<Item = &'a Path> {
        self.ignore.iter().filter(|ignore| ignore.resource.matches(id)).flat_map(|ignore| &ignore.paths)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ActionOnUnmanage {
    DetachAll,
    /// Groups and management groups are detached.
    #[default]
    DeleteResources,
    DeleteAll,
}

impl ActionOnUnmanage {
    /// Whether it deletes a resource of a type with these rules.
    pub fn deletes(self, rules: &TypeRules) -> bool {
        match self {
            Self::DetachAll => false,
            Self::DeleteResources => !rules.container,
            Self::DeleteAll => true,
        }
    }
}

/// What to do about a holder that the stack may not delete.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum OnConflict {
    #[default]
    Fail,
    Replace,
    /// If the holder does the same job, leave it and skip ours.
    Keep,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum OnFailure {
    #[default]
    Stop,
    Rollback,
}

/// What a write does with live values that the template does not mention.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum OnUndeclared {
    #[default]
    Keep,
    /// As a deployment does.
    Remove,
}

/// Properties that someone else owns: they make no change, and a write carries their live values.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ignore {
    pub resource: Pattern,
    pub paths: Vec<Path>,
}
