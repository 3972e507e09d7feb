//! The one way in which users name resources: in consents, `protect`, `retain` and `ignore`.

use serde::{Deserialize, Serialize};
use tendon_arm::ResourceId;
use tendon_catalogue::ResourceType;
use wildmatch::WildMatchPattern;

/// Only `*` is special.
type Wildcards = WildMatchPattern<'*', '\0'>;

/// Matches an id, a name, a type, a namespace, a type's last segment or `type/name`, ignoring case.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct Pattern {
    text: String,
    matcher: Wildcards,
}

impl Pattern {
    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn matches(&self, id: &ResourceId) -> bool {
        let resource_type = id.resource_type();
        self.matcher.matches(id.as_str())
            || self.matcher.matches(id.name())
            || self.matches_type(&resource_type)
            || self.matcher.matches(&short_name(id))
            || self.matcher.matches(&format!("{resource_type}/{}", id.name()))
    }

    /// Whether it could match something in the collection at `path`, at any depth. One word may be any name.
    pub(crate) fn may_match_in(&self, path: &str) -> bool {
        let Ok(item) = ResourceId::parse(&format!("{path}/name")) else { return true };
        let text = self.matcher.pattern().to_lowercase();
        let (fixed, is_open) = text.split_once('*').map_or((&*text, false), |(fixed, _)| (fixed, true));
        let may_begin_with = |outer: &str| {
            let outer = format!("{}/", outer.to_lowercase());
            format!("{fixed}/").starts_with(&outer) || (is_open && outer.starts_with(fixed))
        };
        match fixed.split_once('/') {
            None => true,
            Some(("", _)) => may_begin_with(path),
            Some((word, _)) if !word.contains('.') => has_type_ending_in(&item.resource_type(), word),
            Some(_) => may_begin_with(&item.resource_type()),
        }
    }

    /// Whether it matches every resource of the type.
    pub fn matches_type(&self, resource_type: &str) -> bool {
        let namespace = resource_type.split('/').next().unwrap_or_default();
        let last = resource_type.rsplit('/').next().unwrap_or_default();
        [resource_type, namespace, last].iter().any(|text| self.matcher.matches(text))
    }
}

/// Whether the type, or one below it, has `word` as its last segment. An unknown type may have any.
fn has_type_ending_in(resource_type: &str, word: &str) -> bool {
    fn search(known: ResourceType, word: &str) -> bool {
        known.last_segment().eq_ignore_ascii_case(word) || known.children().any(|child| search(child, word))
    }
    tendon_catalogue::find(resource_type).is_none_or(|known| search(known, word))
}

/// A resource as a plan prints it: `subnets/frontend`.
pub fn short_name(id: &ResourceId) -> String {
    format!("{}/{}", id.collection().rsplit('/').next().unwrap_or_default(), id.name())
}

impl From<String> for Pattern {
    fn from(text: String) -> Self {
        // A plan cuts GUIDs short with `…`, and an id is the same without its stray slashes.
        let wildcards = match ResourceId::parse(&text) {
            Ok(id) => id.to_string(),
            Err(_) => text.replace('…', "*"),
        };
        Self { matcher: Wildcards::new_case_insensitive(&wildcards), text }
    }
}

impl From<&str> for Pattern {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        pattern.text
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ORDERS: &str =
        "/subscriptions/s/resourceGroups/g/providers/Microsoft.Sql/servers/sql/databases/orders";

    #[test]
    fn every_spelling_matches_and_no_part_of_one() {
        let matches = |text: &str| Pattern::from(text).matches(&ORDERS.parse().unwrap());
        let spellings = [
            ORDERS,
            &format!("{}/", &ORDERS[1..]),
            "ORDERS",
            "Microsoft.Sql/servers/databases",
            "microsoft.sql",
            "databases",
            "databases/orders",
            "databases/ord…",
            "Microsoft.Sql/servers/databases/orders",
            "*/resourceGroups/g/*",
            "ord*",
            "databases/o*",
            "Microsoft.Sql/*",
            "Microsoft.Sql/servers/data*",
            "/subscriptions/s/resourceGroups/g/*",
            "subscriptions/*/databases/orders",
        ];
        for text in spellings {
            assert!(matches(text), "{text}");
        }
        for text in spellings {
            assert!(Pattern::from(text).may_match_in(ORDERS.trim_end_matches("/orders")), "{text}");
        }
        for text in [
            ORDERS,
            "Microsoft.Sql/servers/databases",
            "Microsoft.Sql/servers/data*",
            "databases/orders",
            "databases/o*",
            "/subscriptions/s/resourceGroups/other/*",
        ] {
            assert!(
                !Pattern::from(text).may_match_in(&ORDERS.replace("databases/orders", "firewallRules")),
                "{text}"
            );
        }
        for text in ["", "order", "order?", "sql", "g", "servers", "Microsoft.Sql/servers", "Microsoft"] {
            assert!(!matches(text), "{text}");
        }
    }
}
