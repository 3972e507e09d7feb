//! The recorded side: what a stack owns, as of its last run.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tendon_arm::{Formula, ResourceId};

use crate::{Body, Defaults, Origin, Output, Stack, Trail};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct State {
    pub format: u32,
    pub stack: Stack,
    /// Counts commits.
    pub serial: u64,
    /// Makes this stack's digests of secrets its own.
    pub salt: String,
    /// Those of the stacks that it has taken records from, or has been applied with.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub other_salts: BTreeSet<String>,
    pub updated: Timestamp,
    /// What made this version, and how it ended: `apply: done`.
    pub operation: String,
    /// Set if a deployment stack in Azure holds the record, and this is a copy.
    #[serde(rename = "native", default, skip_serializing_if = "Option::is_none")]
    pub copy_of: Option<Submission>,
    pub resources: BTreeMap<ResourceId, Recorded>,
    /// Named sets of dependencies that many resources share, such as the contents of a module.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub gates: BTreeMap<String, Vec<String>>,
    /// Swaps that were begun and neither finished nor undone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub swaps: Vec<Swap>,
    pub outputs: IndexMap<String, Output>,
    /// The deployments that Azure's engine would run for the stack's modules with outputs, and tendon does not.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub flattened: BTreeSet<ResourceId>,
    /// What it reads and does not own, and the ids and principals among its inputs. No other stack deletes those.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub uses: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    /// The run that made this version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<Trail>,
}

/// The update of a deployment stack that a copy was made after.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Submission {
    /// Another tool or machine made it.
    #[serde(rename = "")]
    Unknown,
    /// A keyed digest of the deployment that tendon saw succeed. 0.1.0 put its parameters in too.
    #[serde(untagged)]
    Digest(String),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Recorded {
    /// Missing for a resource that came to the stack by id alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_version: Option<String>,
    /// The body that was last sent, with a keyed digest in place of each secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sent: Option<Body>,
    /// How its values that are made from Key Vault secrets are worked out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub formulas: Vec<Formula>,
    /// What Azure then held at the places that were sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answered: Option<Body>,
    /// What Azure then held besides. Missing where `answered` is, and in what tendon 0.1.0 recorded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub defaults: Option<Defaults>,
    /// The places that an unfinished write added to `sent`. What stands there is the stack's own.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attempted: Vec<String>,
    /// The bodies of such writes that had a secret. They tell where Azure may now show one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attempted_with_secrets: Vec<Body>,
    /// Where a template writes the resource several times: a digest of each write before the last.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<String>,
    /// Ids and names of gates.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub depends_on: Vec<String>,
    /// The `existing` declarations that named it while it was declared. They do not hand it over later.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub existing_as: BTreeSet<String>,
    /// The submitted deployment that wrote it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub via: Option<ResourceId>,
    /// A write was begun and not seen to succeed, so the resource may be in any state, or missing.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unfinished: bool,
    /// It was there before the stack was.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub adopted: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub protect: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub retain: bool,
    /// The same marks for the children in its lists, which have no records.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub protect_items: BTreeSet<ResourceId>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub retain_items: BTreeSet<ResourceId>,
}

impl Recorded {
    pub fn bodies_mut(&mut self) -> impl Iterator<Item = &mut Body> {
        self.sent.iter_mut().chain(&mut self.answered).chain(&mut self.attempted_with_secrets)
    }
}

/// All that is needed to undo a swap.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Swap {
    /// In the order in which they are deleted or parked.
    pub holders: Vec<Prior>,
    /// In the order in which they are written.
    pub writes: Vec<Prior>,
}

impl Swap {
    /// No resource is in two open swaps, so the first names it.
    pub fn name(&self) -> Option<&ResourceId> {
        self.ids().next()
    }

    pub fn ids(&self) -> impl Iterator<Item = &ResourceId> {
        self.holders.iter().chain(&self.writes).map(|prior| &prior.id)
    }

    /// Whether it takes away only locks, which would stop the undo of any other.
    pub fn lifts_locks(&self) -> bool {
        !self.holders.is_empty() && self.holders.iter().all(|holder| holder.id.is_type(crate::LOCKS))
    }
}

/// A resource as it was before a step touched it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Prior {
    pub id: ResourceId,
    /// Missing for a resource that came to the stack by id alone, and could not be read.
    #[serde(with = "empty_if_none")]
    pub api_version: Option<String>,
    /// The body that would bring it back, with digests in place of secrets. Missing if it did not exist.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body: Option<Body>,
    /// Missing if the stack did not own it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub record: Option<Recorded>,
    /// For a swap's write, the sealed body that it is to have. After a crash it shows whether the write landed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub goal: Option<Body>,
}

/// Format 1 always has a text there.
mod empty_if_none {
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(text: &Option<String>, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(text.as_deref().unwrap_or_default())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
        let text = String::deserialize(deserializer)?;
        Ok(if text.is_empty() { None } else { Some(text) })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error)]
pub enum StateError {
    #[error("it has format {0}, and this tendon reads formats up to {max}", max = State::FORMAT)]
    Newer(u64),
    #[error("it is damaged: {0}")]
    Damaged(String),
}

impl State {
    pub const FORMAT: u32 = 1;

    pub fn new(stack: Stack, salt: String) -> Self {
        Self {
            format: Self::FORMAT,
            stack,
            serial: 0,
            salt,
            other_salts: BTreeSet::new(),
            updated: Timestamp::UNIX_EPOCH,
            operation: String::new(),
            copy_of: None,
            resources: BTreeMap::new(),
            gates: BTreeMap::new(),
            swaps: Vec::new(),
            outputs: IndexMap::new(),
            flattened: BTreeSet::new(),
            uses: BTreeSet::new(),
            origin: None,
            run: None,
        }
    }

    /// A state of the same stack and salt, with nothing in it.
    pub fn blank(&self) -> Self {
        Self { other_salts: self.other_salts.clone(), ..Self::new(self.stack.clone(), self.salt.clone()) }
    }

    pub fn salts(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.salt).chain(&self.other_salts)
    }

    pub fn parse(bytes: &[u8]) -> Result<Self, StateError> {
        check_format(bytes)?;
        serde_json::from_slice(bytes).map_err(|error| StateError::Damaged(error.to_string()))
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = serde_json::to_vec_pretty(self).expect("a state has only string keys");
        bytes.push(b'\n');
        bytes
    }

    pub fn drop_unused_gates(&mut self) {
        let priors = self.swaps.iter().flat_map(|swap| swap.holders.iter().chain(&swap.writes));
        let records = self.resources.values().chain(priors.filter_map(|prior| prior.record.as_ref()));
        let mut open: Vec<&String> = records.flat_map(|record| &record.depends_on).collect();
        let mut used = BTreeSet::new();
        while let Some(name) = open.pop() {
            if let Some(members) = self.gates.get(name)
                && used.insert(name.clone())
            {
                open.extend(members);
            }
        }
        self.gates.retain(|name, _| used.contains(name));
    }
}

/// Looks at the format alone, so that a newer file is not called damaged.
pub(crate) fn check_format(bytes: &[u8]) -> Result<(), StateError> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u64,
    }
    match serde_json::from_slice::<Versioned>(bytes) {
        Ok(Versioned { format }) if format > State::FORMAT.into() => Err(StateError::Newer(format)),
        Ok(_) => Ok(()),
        Err(error) => Err(StateError::Damaged(error.to_string())),
    }
}
