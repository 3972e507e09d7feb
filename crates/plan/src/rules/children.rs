//! Which collections of a parent are searched for other people's children before it is deleted.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tendon_arm::{GROUPS, Json, ResourceId};
use tendon_catalogue::{ResourceType, Verb};
use wildmatch::WildMatch;

use super::{Path, Rules};
use crate::body::Tree;

/// A collection that has had no new API version for longer than this, while its parent has, is retired.
const YEARS_TO_RETIRE: u32 = 2;

/// Holds for a body that has, at any of the paths, a value which matches one of that path's patterns.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(try_from = "BTreeMap<String, Vec<String>>", into = "BTreeMap<String, Vec<String>>")]
pub struct Condition(Vec<(Path, Vec<String>)>);

impl Condition {
    pub(crate) fn holds(&self, id: &ResourceId, body: &Json) -> bool {
        self.0.iter().any(|(path, patterns)| {
            let matches =
                |text: &str| patterns.iter().any(|it| WildMatch::new_case_insensitive(it).matches(text));
            match path.as_str() {
                // In a body, some providers put the parent's name before it.
                "name" => matches(id.name()),
                _ => path.select(body).into_iter().any(|value| matches(&value.plain_text())),
            }
        })
    }

    pub(super) fn add(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub fn describe(&self) -> String {
        let parts =
            self.0.iter().map(|(path, patterns)| format!("`{path}` is `{}`", patterns.join("` or `")));
        parts.collect::<Vec<_>>().join(", or ")
    }
}

impl TryFrom<BTreeMap<String, Vec<String>>> for Condition {
    type Error = String;

    fn try_from(table: BTreeMap<String, Vec<String>>) -> Result<Self, String> {
        let parts = table.into_iter().map(|(path, patterns)| Ok((path.try_into()?, patterns)));
        Ok(Self(parts.collect::<Result<_, String>>()?))
    }
}

impl From<Condition> for BTreeMap<String, Vec<String>> {
    fn from(condition: Condition) -> Self {
        condition.0.into_iter().map(|(path, patterns)| (path.into(), patterns)).collect()
    }
}

/// The collections of one kind of a type. Azure refuses to list those of the other kinds.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Variant {
    pub when: Condition,
    pub children: Vec<String>,
}

/// A type whose resources make children in a parent that they refer to, and take them along when they go.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct Maker {
    #[serde(rename = "type")]
    pub resource_type: String,
    /// Where such a child has the name of the maker's parent, as one word of a text.
    #[serde(default)]
    pub signed_at: Option<Path>,
}

/// The paths below a resource to list, each with an API version at which it exists.
pub(crate) fn collections(
    all: &Rules,
    id: &ResourceId,
    api_version: Option<&str>,
    live: Option<&Json>,
) -> Vec<(String, String)> {
    let (rules, resource_type) = (all.of(id), id.resource_type());
    let known = tendon_catalogue::find(&resource_type);
    let version = api_version.or(known.map(|known| known.version_for(""))).unwrap_or_default();
    let variant = rules.children_by_kind.iter().find(|it| live.is_some_and(|live| it.when.holds(id, live)));
    let paths = match (variant, known) {
        (Some(variant), _) => variant.children.clone(),
        (None, Some(known)) if rules.children.is_empty() && !rules.no_children => {
            from_catalogue(all, known, version)
        }
        (None, _) => rules.children.clone(),
    };
    paths.into_iter().map(|path| with_version(&resource_type, path, version)).collect()
}

/// All that the catalogue gives a resource, also where a row names only the few that matter.
pub(crate) fn other_collections(all: &Rules, id: &ResourceId) -> Vec<(String, String)> {
    let Some(known) = tendon_catalogue::find(&id.resource_type()).filter(|_| !id.is_type(GROUPS)) else {
        return Vec::new();
    };
    let version = known.version_for("");
    from_catalogue(all, known, version)
        .into_iter()
        .map(|path| with_version(known.name(), path, version))
        .collect()
}

fn with_version(parent_type: &str, path: String, version: &str) -> (String, String) {
    let segments: Vec<&str> = path.split('/').step_by(2).collect();
    let child = tendon_catalogue::find(&format!("{parent_type}/{}", segments.join("/")));
    (path, child.map_or(version, |child| child.version_for(version)).to_owned())
}

/// Every collection in which someone can make a resource, also below a child that is only a fixed name.
fn from_catalogue(rules: &Rules, parent: ResourceType, version: &str) -> Vec<String> {
    let mut paths = Vec::new();
    for child in parent.children().filter(|child| is_served(*child, parent, version)) {
        let (segment, fixed): (_, Vec<_>) = (child.last_segment(), child.fixed_names().collect());
        match fixed.as_slice() {
            [] if can_be_made(rules, child) => paths.push(segment.to_owned()),
            [name] => paths.extend(
                from_catalogue(rules, child, version).iter().map(|it| format!("{segment}/{name}/{it}")),
            ),
            _ => {}
        }
    }
    paths
}

fn can_be_made(rules: &Rules, child: ResourceType) -> bool {
    [Verb::Put, Verb::Delete, Verb::List].iter().all(|verb| child.supports(*verb) != Some(false))
        && !rules.views.iter().any(|view| WildMatch::new_case_insensitive(view).matches(child.last_segment()))
}

/// A collection that is only in preview, or is retired, cannot be counted on to answer.
fn is_served(child: ResourceType, parent: ResourceType, version: &str) -> bool {
    let year = |known: ResourceType| known.version_for("").get(..4).and_then(|year| year.parse::<u32>().ok());
    let is_stable = |known: ResourceType| known.version_for("").ends_with(|last: char| last.is_ascii_digit());
    let is_current =
        year(child).zip(year(parent)).is_none_or(|(child, parent)| child + YEARS_TO_RETIRE >= parent);
    child.has_version(version) || (is_current && (is_stable(child) || !is_stable(parent)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paths(resource_type: &str) -> Vec<(String, String)> {
        let (namespace, levels) = resource_type.split_once('/').unwrap();
        let id = format!("/subscriptions/s/providers/{namespace}/{}/n", levels.replace('/', "/n/"))
            .parse()
            .unwrap();
        collections(&Rules::built_in(), &id, None, None)
    }

    #[test]
    fn a_type_without_a_row_is_searched_by_the_catalogue() {
        let found: Vec<_> = paths("Microsoft.Compute/galleries").into_iter().map(|(path, _)| path).collect();
        assert!(found.contains(&"images".into()) && found.contains(&"applications".into()), "{found:?}");
    }

    #[test]
    fn no_type_that_a_rule_names_takes_more_than_a_dozen_lists() {
        let rules = Rules::built_in();
        let names = rules.types.iter().flat_map(|row| &row.names);
        let many: Vec<_> = names.filter(|name| paths(name).len() > 12).collect();
        assert!(many.is_empty(), "{many:?}");
    }

    #[test]
    fn every_collection_in_a_row_is_one_of_azures() {
        let mut unknown = Vec::new();
        for row in &Rules::built_in().types {
            let of_kinds = row.children_by_kind.iter().flat_map(|variant| &variant.children);
            for path in row.children.iter().chain(of_kinds) {
                let segments: Vec<&str> = path.split('/').step_by(2).collect();
                let types = row.names.iter().map(|name| format!("{name}/{}", segments.join("/")));
                unknown.extend(types.filter(|name| tendon_catalogue::find(name).is_none()));
            }
        }
        assert!(unknown.is_empty(), "{unknown:?}");
    }
}
