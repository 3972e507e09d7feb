//! The values that Azure gave a resource unasked. They may be keys, so only digests are kept.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::json;
use tendon_arm::Json;

use crate::body::Digest;
use crate::{Body, Secrets};

/// Sorted. Stored as one text of hexadecimal words.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Defaults(Box<[u64]>);

fn subject(path: &str, value: &Body) -> Json {
    json!([path.to_lowercase(), value])
}

fn short(digest: Digest) -> u64 {
    u64::from_be_bytes(*digest.0.first_chunk().expect("a digest has 16 bytes"))
}

impl Defaults {
    pub(super) fn of<'a>(secrets: &Secrets, values: impl Iterator<Item = (&'a str, &'a Body)>) -> Self {
        Self::sorted(values.map(|(path, value)| short(secrets.digest_of(subject(path, value)))).collect())
    }

    /// Those of a resource that the stack has read and never written: none is known.
    pub fn unknown() -> Self {
        Self::default()
    }

    /// Those of two writes, where either may be the one that stands.
    pub fn with(self, others: &Self) -> Self {
        let all: BTreeSet<u64> = self.0.iter().chain(&others.0).copied().collect();
        Self(all.into_iter().collect())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn sorted(mut digests: Box<[u64]>) -> Self {
        digests.sort_unstable();
        Self(digests)
    }

    pub(crate) fn has(&self, secrets: &Secrets, path: &str, value: &Body) -> bool {
        secrets.digests_of(subject(path, value)).any(|digest| self.0.binary_search(&short(digest)).is_ok())
    }
}

impl From<Defaults> for String {
    fn from(defaults: Defaults) -> Self {
        defaults.0.iter().map(|digest| format!("{digest:016x}")).collect::<Vec<_>>().join(" ")
    }
}

impl TryFrom<String> for Defaults {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.split_whitespace()
            .map(|word| u64::from_str_radix(word, 16))
            .collect::<Result<_, _>>()
            .map(Self::sorted)
    }
}
