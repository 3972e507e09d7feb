//! What tendon knows about Azure's types. The knowledge itself is in `data/`.

mod answers;
mod children;
mod collision;
mod equal;
#[cfg(test)]
mod evidence;
mod frozen;
mod impact;
mod key;
mod names;
mod own;
mod path;
mod types;
mod values;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Serialize};
use tendon_arm::ResourceId;
use tendon_catalogue::Verb;

pub use answers::Meaning;
pub use children::{Condition, Maker, Variant};
pub(crate) use children::{collections, other_collections};
pub(crate) use collision::Spare;
pub use collision::{Collision, Cost, Search};
pub use equal::Equal;
pub use frozen::{Frozen, OnChange};
pub use impact::ImpactRule;
pub(crate) use impact::{Holds, Phase, Places, Sentence, Shape, Slot};
pub use key::KeyPart;
pub(crate) use key::{Key, KeyValue, Overlap};
pub use own::{OwnRules, RuleSet};
pub use path::Path;
pub(crate) use types::Inline;
pub use types::{Created, Delay, Mention, Reading, Removal, StableIf, TypeRules};
pub use values::{Moving, Together};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rules {
    /// Arrays whose order means nothing.
    pub unordered: Vec<Equal>,
    /// Arrays whose order is their meaning, so that another order in Azure is drift.
    pub ordered: Vec<Equal>,
    /// Places that name a region.
    pub region: Vec<Equal>,
    /// Places at which Azure may answer in other capitals, besides the catalogue's enums.
    pub recased: Vec<Equal>,
    /// Paths of which Azure drops the slashes at the ends.
    pub trimmed: Vec<Equal>,
    /// Places at which empty text, or zero, leaves the choice to Azure.
    pub chosen: Vec<Equal>,
    /// Maps that a PUT replaces whole, so that a key added by someone else counts.
    pub closed: Vec<Equal>,
    /// Members and items that Azure adds by itself, besides the catalogue's read-only paths.
    pub generated: Vec<Equal>,
    /// Values that mean something only as a whole.
    pub document: Vec<Equal>,
    pub together: Vec<Together>,
    pub moving: Vec<Moving>,
    /// Values that cannot be read, and that an update which leaves them out does not touch.
    pub optional_on_update: Vec<Equal>,
    /// Lists that a write replaces whole, and that no read of their resource shows.
    pub unread: Vec<Equal>,
    /// Properties that no PUT may carry, on any type.
    pub read_only: Vec<Path>,
    /// Maps that are sent with empty entries, which Azure fills.
    pub filled_maps: Vec<Path>,
    /// What names an item of an array. The first that an item has is used.
    pub item_keys: Vec<String>,
    /// Values that a resource of any type keeps through an update.
    pub stable: Vec<Path>,
    pub stable_if: Vec<StableIf>,
    /// Where a resource names the principal that it gives access to, or that it is.
    pub principal: Path,
    /// Where a resource asks for an identity of its own, and where Azure then names its principal.
    pub identity: Path,
    pub identity_principal: Path,
    /// Collections, by name, that only show what lies elsewhere, and so hold nothing of anyone's.
    pub views: Vec<String>,
    #[serde(rename = "collision")]
    pub collisions: Vec<Collision>,
    pub frozen: Vec<Frozen>,
    #[serde(rename = "impact")]
    pub impacts: Vec<ImpactRule>,
    #[serde(rename = "delay")]
    pub delays: Vec<Delay>,
    #[serde(rename = "answer")]
    answers: Vec<answers::Answer>,
    /// Rows about types. Several rows may name one type, and add up.
    #[serde(rename = "type")]
    pub types: Vec<TypeRules>,
    #[serde(skip)]
    by_type: HashMap<String, TypeRules>,
    #[serde(skip)]
    unlisted: TypeRules,
}

const TEXT: &str = concat!(
    include_str!("../../data/bodies.toml"),
    include_str!("../../data/collisions.toml"),
    include_str!("../../data/likely-frozen.toml"),
    include_str!("../../data/frozen.toml"),
    include_str!("../../data/kinds.toml"),
    include_str!("../../data/deletes.toml"),
    include_str!("../../data/contents.toml"),
    include_str!("../../data/timing.toml"),
    include_str!("../../data/equal.toml"),
    include_str!("../../data/values.toml"),
    include_str!("../../data/answers.toml"),
    include_str!("../../data/impact.toml"),
);

static BUILT_IN: LazyLock<Arc<Rules>> = LazyLock::new(|| {
    let mut rules: Rules = toml::from_str(TEXT).expect("the built-in rules are tested");
    rules.frozen.splice(..0, Frozen::from_catalogue());
    for row in std::mem::take(&mut rules.types) {
        rules.add_type(row);
    }
    rules.release_children_without_delete();
    Arc::new(rules)
});

impl Rules {
    /// Private, so that all other code is handed its rules, with the user's rows among them.
    fn built_in() -> Arc<Self> {
        Arc::clone(&BUILT_IN)
    }

    fn add_type(&mut self, row: TypeRules) {
        for name in &row.names {
            self.by_type.entry(name.to_lowercase()).or_default().add(&row);
        }
        self.types.push(row);
    }

    /// The catalogue's sources lag behind Azure. So this is only for children, which still go with their parents.
    fn release_children_without_delete(&mut self) {
        for known in tendon_catalogue::all() {
            let lacks_delete =
                known.supports(Verb::Delete) == Some(false) && known.supports(Verb::Put) == Some(true);
            if lacks_delete && known.name().matches('/').count() > 1 {
                let rules = self.by_type.entry(known.name().to_lowercase()).or_default();
                if !rules.deletable {
                    rules.removal = Removal::None;
                }
            }
        }
    }

    pub fn of(&self, id: &ResourceId) -> &TypeRules {
        self.of_type(&id.resource_type())
    }

    pub fn of_type(&self, resource_type: &str) -> &TypeRules {
        self.by_type.get(&resource_type.to_lowercase()).unwrap_or(&self.unlisted)
    }
}
