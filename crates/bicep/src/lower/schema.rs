//! Finishes type nodes, and answers questions about finished ones.
//!
//! What a type means is the checker's to say. But a template refers to a part of a type by the place where that is
//! declared, which may be further down or in an import. So every type is first drafted alone, with the `$` keys
//! below, and then finished with all drafts in view.

use std::cell::Cell;
use std::collections::HashSet;

use serde_json::Map;
use tendon_arm::{Json, json};
use tendon_diagnostics::Diagnostic;
use tendon_types::{Kind, TypeIndex};

/// Of a tagged union: its `property`, and its `members`, each a `node` with its `tag` if it has just one.
pub const VARIANTS: &str = "$variants";
/// `[base, step]`, where the step is the rest of a JSON Pointer.
pub const PATH: &str = "$path";
/// Beside [`PATH`]: the items of an array of literals, which has no node for them.
pub const UNLESS_DECLARED: &str = "$unlessDeclared";
pub const SECURE: &str = "$secure";
pub const DERIVED: &str = "__bicep_resource_derived_type!";

/// Bounds the work on one file's types, which may use each other many times over.
const MAX_STEPS: usize = 2_000_000;
const MAX_DEPTH: usize = 1000;

type Finished<T> = Result<T, Diagnostic>;

pub struct Schemas<'a> {
    /// `{"definitions": {...}}`
    drafts: &'a Json,
    types: &'a TypeIndex,
    steps: Cell<usize>,
    depth: Cell<usize>,
}

/// Where a part of a type is.
enum Place<'a> {
    Defined {
        pointer: String,
        node: &'a Json,
    },
    /// The value of the [`DERIVED`] key.
    Derived(Json),
}

/// The members of a tagged union.
#[derive(Default)]
struct Variants {
    mapping: Map<String, Json>,
    /// A resource type whose tags are missing from `mapping`, for want of type data.
    undescribed: Option<String>,
}

pub fn invalid(why: &str) -> Diagnostic {
    Diagnostic::error(format!("this type cannot be written in an ARM template: {why}")).code("BCP289")
}

impl<'a> Schemas<'a> {
    pub fn new(drafts: &'a Json, types: &'a TypeIndex) -> Self {
        Self { drafts, types, steps: Cell::new(0), depth: Cell::new(0) }
    }

    fn deeper<T>(&self, inside: impl FnOnce() -> Finished<T>) -> Finished<T> {
        self.steps.update(|steps| steps + 1);
        if self.steps.get() > MAX_STEPS || self.depth.get() > MAX_DEPTH {
            return Err(invalid("it is too large, or defined by itself"));
        }
        self.depth.update(|depth| depth + 1);
        let result = inside();
        self.depth.update(|depth| depth - 1);
        result
    }

    pub fn finish(&self, node: &mut Json) -> Finished<()> {
        let Json::Object(keys) = node else { return Ok(()) };
        self.deeper(|| {
            self.finish_inner_nodes(keys)?;
            let mut lead = self.own_keys(keys)?;
            if !lead.is_empty() {
                keys.retain(|key, _| ![VARIANTS, PATH, UNLESS_DECLARED].contains(&key.as_str()));
                if let (Some(derived), Some(Json::Object(own))) =
                    (lead.get_mut("metadata"), keys.get_mut("metadata"))
                {
                    std::mem::take(own).into_iter().for_each(|(key, value)| derived[key] = value);
                    keys.shift_remove("metadata");
                }
                lead.append(keys);
                *keys = lead;
            }
            self.make_secure(keys)
        })
    }

    fn finish_inner_nodes(&self, keys: &mut Map<String, Json>) -> Finished<()> {
        for (key, value) in keys {
            match (key.as_str(), value) {
                ("properties", Json::Object(members)) => {
                    members.values_mut().try_for_each(|it| self.finish(it))?
                }
                ("prefixItems", Json::Array(items)) => items.iter_mut().try_for_each(|it| self.finish(it))?,
                ("items" | "additionalProperties", inner) => self.finish(inner)?,
                _ => {}
            }
        }
        Ok(())
    }

    /// The keys that take the place of a node's `$` keys.
    fn own_keys(&self, keys: &Map<String, Json>) -> Finished<Map<String, Json>> {
        let mut lead = Map::new();
        let mut set = |key: &str, value: Json| _ = lead.insert(key.into(), value);
        if let Some(union) = keys.get(VARIANTS) {
            let property = union["property"].as_str().unwrap_or_default();
            let mut variants = Variants::default();
            self.add_members(union, property, &mut variants)?;
            set("type", "object".into());
            match variants.undescribed {
                None => {
                    let mapping = ("mapping", variants.mapping.into());
                    set("discriminator", Json::from_iter([("propertyName", Json::from(property)), mapping]));
                }
                // The mapping only checks values, unless it also marks a part of them as secure.
                Some(_) if !self.reaches_secure(union) => {}
                Some(name) => {
                    return Err(invalid(&format!(
                        "no type data gives the values of `{property}` in `{name}`"
                    ))
                    .help("run `tendon types install`"));
                }
            }
        } else if let Some(part) = keys.get(PATH) {
            let place = match (self.locate(part), keys.get(UNLESS_DECLARED)) {
                (Err(_), Some(Json::Object(listed))) => return Ok(listed.clone()),
                (place, _) => place?,
            };
            match place {
                Place::Defined { pointer, node } => {
                    // A part that leads back to itself is refused here.
                    self.resolve(None, node)?;
                    set("$ref", json::reference_to(&pointer).into());
                }
                Place::Derived(derived) => {
                    self.type_word(&derived).into_iter().for_each(|word| set("type", word.into()));
                    set("metadata", Json::from_iter([(DERIVED, derived)]));
                }
            }
        }
        Ok(lead)
    }

    fn type_word(&self, derived: &Json) -> Option<&'static str> {
        self.types.type_word(derived["source"].as_str()?)
    }

    /// A secure type has to say its kind, and Azure refuses every value of another.
    fn word_of_secure(&self, derived: &Json) -> Finished<&'static str> {
        let source = derived["source"].as_str().unwrap_or_default();
        tendon_catalogue::derived_word(source).or_else(|| self.type_word(derived)).ok_or_else(|| {
            Diagnostic::error("it is not known whether this secure type is a string or an object")
                .code("BCP439")
                .help("write `string` or `object`, or run `tendon types install` with data that describes it")
        })
    }

    fn make_secure(&self, keys: &mut Map<String, Json>) -> Finished<()> {
        if keys.shift_remove(SECURE).is_none() {
            return Ok(());
        }
        let node = Json::Object(keys.clone());
        let word = match self.resolve(None, &node)? {
            Place::Defined { node, .. } => node["type"].as_str(),
            Place::Derived(derived) => Some(self.word_of_secure(&derived)?),
        };
        let secure = match word.map(str::to_lowercase).as_deref() {
            Some("string" | "securestring") => "securestring",
            Some("object" | "secureobject") => "secureObject",
            _ => return Err(invalid("only a string or an object can be secure")),
        };
        keys.shift_insert(0, "type".into(), secure.into());
        Ok(())
    }

    fn locate(&self, part: &Json) -> Finished<Place<'a>> {
        let step = part[1].as_str().unwrap_or_default();
        match self.resolve(None, &part[0])? {
            Place::Derived(mut derived) => {
                let source = derived["source"].as_str().unwrap_or_default();
                derived["source"] = if source.contains('#') {
                    format!("{source}{step}")
                } else {
                    format!("{source}#{}", &step[1..])
                }
                .into();
                Ok(Place::Derived(derived))
            }
            Place::Defined { pointer, .. } => self.defined(format!("{pointer}{step}")),
        }
    }

    fn defined(&self, pointer: String) -> Finished<Place<'a>> {
        let node = self.drafts.pointer(&pointer);
        Ok(Place::Defined {
            node: node.ok_or_else(|| invalid("it names a part that is not declared"))?,
            pointer,
        })
    }

    /// Follows names and parts to the node that says what the type is.
    fn resolve<'n>(&self, pointer: Option<String>, node: &'n Json) -> Finished<Place<'n>>
    where
        'a: 'n,
    {
        self.deeper(|| {
            let next =
                match (node.get("$ref").and_then(Json::as_str), node.get(PATH), &node["metadata"][DERIVED]) {
                    (Some(target), ..) => {
                        self.defined(json::pointer_in(target).unwrap_or_default().into_owned())?
                    }
                    (_, Some(part), _) => self.locate(part)?,
                    (.., derived @ Json::Object(_)) => Place::Derived(derived.clone()),
                    _ => return Ok(Place::Defined { pointer: pointer.unwrap_or_default(), node }),
                };
            match next {
                Place::Defined { pointer, node } => self.resolve(Some(pointer), node),
                derived => Ok(derived),
            }
        })
    }

    fn add_members(&self, union: &Json, property: &str, all: &mut Variants) -> Finished<()> {
        for member in union["members"].as_array().into_iter().flatten() {
            match member["tag"].as_str() {
                Some(tag) => self.add_variant(tag, &member["node"], all)?,
                None => self.deeper(|| self.add_inner_union(&member["node"], property, all))?,
            }
        }
        Ok(())
    }

    fn add_variant(&self, tag: &str, node: &Json, all: &mut Variants) -> Finished<()> {
        let mut variant = node.clone();
        self.finish(&mut variant)?;
        all.mapping.insert(tag.into(), variant);
        Ok(())
    }

    /// A template has no unions of unions, so the members of the inner one are listed again.
    fn add_inner_union(&self, member: &Json, property: &str, all: &mut Variants) -> Finished<()> {
        let target = match self.resolve(None, member)? {
            Place::Defined { node, .. } => node,
            Place::Derived(derived) => return self.add_derived_variants(&derived, property, all),
        };
        if let Some(union) = target.get(VARIANTS) {
            return self.add_members(union, property, all);
        }
        let imported = target["discriminator"]["mapping"].as_object();
        let mapping = imported.ok_or_else(|| invalid("a member has no discriminator"))?;
        mapping.iter().try_for_each(|(tag, node)| self.add_variant(tag, node, all))
    }

    /// Whether a draft, or a type that it names, has a secure part.
    fn reaches_secure(&self, draft: &Json) -> bool {
        let (mut open, mut seen) = (vec![draft], HashSet::new());
        while let Some(node) = open.pop() {
            let word = node["type"].as_str().unwrap_or_default();
            if node.get(SECURE).is_some() || word.to_lowercase().starts_with("secure") {
                return true;
            }
            if let Some(target) = node["$ref"].as_str()
                && seen.insert(target)
            {
                open.extend(json::referenced(self.drafts, target));
            }
            open.extend(node.as_array().into_iter().flatten());
            open.extend(node.as_object().into_iter().flat_map(Map::values));
        }
        false
    }

    /// A template lists each tag, and only type data knows those of a resource.
    fn add_derived_variants(&self, derived: &Json, property: &str, all: &mut Variants) -> Finished<()> {
        let source = derived["source"].as_str().unwrap_or_default();
        let (name, pointer) = source.split_once('#').unwrap_or((source, ""));
        let shape = self.types.resource(name).and_then(|resource| resource.body().follow(pointer));
        let Some(shape) = shape else {
            all.undescribed = Some(name.to_owned());
            return Ok(());
        };
        let mut add = |tag: &str, source: &str| {
            let mut derived = derived.clone();
            derived["source"] = source.into();
            all.mapping.insert(
                tag.into(),
                serde_json::json!({ "type": "object", "metadata": { DERIVED: derived } }),
            );
        };
        match shape.kind() {
            Kind::Tagged { discriminator, variants, .. } if discriminator == property => {
                let variants_at = format!("{source}/discriminator/mapping");
                variants.iter().for_each(|it| add(it.name, &json::child_pointer(&variants_at, it.name)));
            }
            Kind::Object { properties, .. }
                if let Some(own) = properties.get(property)
                    && let Kind::Literal(tag) = own.shape.kind() =>
            {
                add(tag, source)
            }
            _ => return Err(invalid("a member has no discriminator")),
        }
        Ok(())
    }
}

/// The nodes directly inside a finished node.
pub fn inner_nodes(node: &Json) -> impl Iterator<Item = &Json> {
    let named =
        [&node["properties"], &node["discriminator"]["mapping"]].into_iter().filter_map(Json::as_object);
    let listed = node["prefixItems"].as_array().into_iter().flatten();
    named
        .flat_map(Map::values)
        .chain(listed)
        .chain(["items", "additionalProperties"].iter().filter_map(|key| node.get(key)))
}

/// Whether any part of a type of `template` is secure.
pub fn is_secure(template: &Json, node: &Json) -> bool {
    let (mut waiting, mut seen) = (vec![node], std::collections::HashSet::new());
    while let Some(node) = waiting.pop() {
        let word = json::get(node, "type").and_then(Json::as_str).unwrap_or_default();
        if word.get(..6).is_some_and(|start| start.eq_ignore_ascii_case("secure")) {
            return true;
        }
        let target = node["$ref"].as_str().filter(|&target| seen.insert(target));
        waiting.extend(
            target.and_then(|target| json::referenced(template, target)).into_iter().chain(inner_nodes(node)),
        );
    }
    false
}

pub fn has_secure_output(template: &Json) -> bool {
    let outputs = json::get(template, "outputs").and_then(Json::as_object);
    outputs.into_iter().flat_map(Map::values).any(|output| is_secure(template, output))
}
