//! A collision rule: the real key of a type whose name is not its key.

use serde::{Deserialize, Serialize};
use tendon_arm::ResourceId;

use super::{KeyPart, Path};
use crate::reason::Cause;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct Collision {
    #[serde(default)]
    pub name: String,
    #[serde(rename = "type", default, skip_serializing_if = "Option::is_none")]
    resource_type: Option<String>,
    /// In place of `type`, for a key that several types share.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    types: Vec<String>,
    /// Two resources collide only if one of them is of this type.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub only_with: Option<String>,
    /// Two resources collide if they share a value in every part.
    pub key: Vec<KeyPart>,
    /// How many resources may share a key, where that is more than one.
    #[serde(default)]
    pub limit: Option<usize>,
    /// Two resources that share a value here do not collide.
    #[serde(default)]
    pub unless_shared: Option<Path>,
    /// Names that differ only after this text are revisions of one resource, and share its key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision_mark: Option<String>,
    #[serde(default)]
    pub search: Search,
    /// The `$filter` of the list call that finds holders.
    #[serde(default)]
    pub filter: Option<String>,
    /// Azure's code for the collision, where it is known.
    #[serde(default)]
    pub error: Option<String>,
    /// Words in Azure's message, where the code is unknown or says nothing.
    #[serde(default)]
    pub message: Option<String>,
    /// The key is wider than the real one, so the rule acts only once Azure has refused the write.
    #[serde(default)]
    pub after_refusal: bool,
    /// Azure has also been reported to accept a second resource with the key, so declaring two is not refused.
    #[serde(default)]
    pub tolerated: bool,
    /// Azure lets resources share the key, and the delete of one takes it from all. So nothing is in the
    /// way, but a holder that is leaving must go before the others are written.
    #[serde(default)]
    pub shared: bool,
    /// Words that fit "the holder ...".
    #[serde(default)]
    pub says: String,
    #[serde(default)]
    pub cost: Cost,
    /// What happens between the delete and the create.
    #[serde(default)]
    pub effect: String,
    /// Why deleting the holder does not free the key.
    #[serde(default)]
    pub stays_taken: Option<String>,
    #[serde(default)]
    pub spare: Option<Spare>,
    /// With the key, what makes a holder do the same job. If not given, everything declared must match.
    #[serde(default)]
    pub same_job: Option<Vec<Path>>,
    #[serde(default)]
    pub evidence: String,
}

/// Where holders are looked for, besides among the stack's own resources.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Search {
    #[default]
    Siblings,
    /// The whole subscription; for a child type, under each parent in it.
    Subscription,
    /// Nowhere: the key reaches further than a list call can.
    Stack,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cost {
    /// Something lapses briefly.
    #[default]
    Gap,
    /// Traffic stops, or takes another way.
    Traffic,
    /// Something is lost for good, so the swap needs consent.
    Loss,
}

/// A part of the key that can be changed, so that a holder can step aside instead of being deleted.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct Spare {
    pub path: Path,
    /// The lowest and highest value of a number. Text gets a suffix.
    #[serde(default)]
    pub range: Option<(i64, i64)>,
    /// A holder that has a value here denies, and prefers a lower number. Any other prefers a higher one.
    #[serde(default)]
    pub lower_if: Option<Path>,
}

impl Collision {
    /// The built-in rows alone, for a command that is too quick to read all the rules.
    pub fn built_in() -> Vec<Self> {
        #[derive(Deserialize)]
        struct Rows {
            collision: Vec<Collision>,
        }
        toml::from_str::<Rows>(include_str!("../../data/collisions.toml"))
            .expect("the built-in rules are tested")
            .collision
    }

    /// For each part of the key, its paths that lead to one plain value. Two resources that are equal at one path of
    /// every part are sure to collide. `None` if the rule has more conditions than that.
    pub fn plain_key(&self) -> Option<Vec<Vec<&str>>> {
        let has_exceptions = self.limit.is_some()
            || self.unless_shared.is_some()
            || self.revision_mark.is_some()
            || self.only_with.is_some()
            || self.after_refusal
            || self.tolerated
            || self.shared;
        if has_exceptions { None } else { self.key.iter().map(KeyPart::plain_paths).collect() }
    }

    pub fn types(&self) -> impl Iterator<Item = &str> {
        self.resource_type.iter().chain(&self.types).map(String::as_str)
    }

    pub fn applies_to(&self, id: &ResourceId) -> bool {
        self.types().any(|name| id.is_type(name))
    }

    /// The types whose resources can hold the key that `id` wants.
    pub(crate) fn rival_types(&self, id: &ResourceId) -> impl Iterator<Item = &str> {
        let only = self.only_with.as_deref().filter(|only| !id.is_type(only));
        self.types().filter(move |name| only.is_none_or(|only| only.eq_ignore_ascii_case(name)))
    }

    /// Whether the text of an error is Azure reporting this collision.
    pub fn explains(&self, error: &str) -> bool {
        let error = error.to_lowercase();
        let mut signs = self.error.iter().chain(&self.message).peekable();
        signs.peek().is_some() && signs.all(|sign| error.contains(&sign.to_lowercase()))
    }

    /// Whether two resources with one key are in each other's way. The revisions of an API are one resource.
    pub(crate) fn are_rivals(&self, a: &ResourceId, b: &ResourceId) -> bool {
        let is_same = match &self.revision_mark {
            Some(mark) => a.key().split(mark).next() == b.key().split(mark).next(),
            None => a == b,
        };
        !is_same && self.only_with.as_ref().is_none_or(|only| a.is_type(only) || b.is_type(only))
    }

    pub(crate) fn cause(&self) -> Cause {
        Cause::Key { says: self.says.clone(), error: self.error.clone(), is_shared: self.shared }
    }
}
