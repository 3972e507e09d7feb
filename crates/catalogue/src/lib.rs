//! Facts about Azure's resource types: spellings, API versions, children, verbs and marked paths.
//!
//! The facts are the sorted text in `data/`, which `cargo xtask catalogue` writes. A lookup is a binary
//! search in that text, so nothing is read or parsed at start-up. Every lookup ignores case.
//! What to do about a fact is not here: that is for the planner's rules.

mod derived;
mod path;
mod resource;
mod table;

pub use derived::{NON_TEXT_WORDS, derived_word};
pub use path::{Path, Step};
pub use resource::{ResourceType, Verb};

use table::{CREATE_ONLY, SPELLINGS, TYPES};

/// The type named `Namespace/type`, without a version.
pub fn find(name: &str) -> Option<ResourceType> {
    TYPES.rows(name).next().map(ResourceType::new)
}

/// Every type, in the order of their names.
pub fn all() -> impl Iterator<Item = ResourceType> {
    TYPES.rows_starting_with(String::new()).map(ResourceType::new)
}

/// The types of which the SDKs say that only a create may set some paths, each with those paths.
pub fn create_only() -> impl Iterator<Item = (&'static str, impl Iterator<Item = Path>)> {
    CREATE_ONLY.rows_starting_with(String::new()).map(|row| (row.key(), row.words(1).map(Path::new)))
}

/// A type and an API version in the capitals of Azure's specification, which may differ between versions.
/// Like Bicep, this knows no spelling at a version that the type does not have.
pub fn spelling(name: &str, version: &str) -> Option<(&'static str, &'static str)> {
    let known = find(name)?;
    let version = known.versions().rfind(|it| it.eq_ignore_ascii_case(version))?;
    let older = SPELLINGS.rows(name).find(|row| row.words(1).any(|it| it == version));
    Some((older.map_or(known.name(), |row| row.key()), version))
}

/// Whether some type is in a namespace such as `Microsoft.Sql`.
pub fn has_namespace(namespace: &str) -> bool {
    !namespace.contains('/') && TYPES.rows_starting_with(format!("{namespace}/")).next().is_some()
}
