//! The types of the top level of a resource or module, as it is written and as it is read.

use std::cell::RefCell;
use std::sync::Arc;

use foldhash::HashMap;

use super::TypeName;
use super::types::{Access, Direction, Nature, Object, Others, Property, Type};
use crate::syntax::Expr;

/// What any resource may have at its top level, whatever its type data lists.
pub(super) const COMMON: [&str; 16] = [
    "location",
    "tags",
    "properties",
    "sku",
    "kind",
    "identity",
    "zones",
    "plan",
    "placement",
    "managedBy",
    "managedByExtended",
    "extendedLocation",
    "eTag",
    "scale",
    "subscriptionId",
    "resourceGroup",
];
pub(super) const IDENTITY: [&str; 4] = ["name", "id", "type", "apiVersion"];
pub(super) const RELATIONS: [&str; 3] = ["dependsOn", "scope", "parent"];

pub(super) fn is_common(property: &str) -> bool {
    COMMON.contains(&property)
}

fn write_only(name: &str) -> Property {
    Property::optional(name, Type::Any).with_access(Access::WriteOnly)
}

/// The files of a project declare the same few types over and over, so each thread remembers their top levels.
fn top_level(listed: Option<&Arc<Object>>, direction: Direction) -> Object {
    /// An entry holds the listed object, so that no other gets its address.
    type Made = HashMap<(usize, Direction), (Arc<Object>, Object)>;
    const MOST_KEPT: usize = 1024;
    thread_local!(static MADE: RefCell<Made> = RefCell::default());
    let Some(listed) = listed else {
        let mut all = of_language(direction);
        all.push(Property { advisory: true, ..Property::optional("location", Type::STRING) });
        return Object::new(all, Others::Typed(Type::Any));
    };
    MADE.with_borrow_mut(|made| {
        if made.len() == MOST_KEPT {
            made.clear();
        }
        let entry = made.entry((Arc::as_ptr(listed).addr(), direction));
        entry.or_insert_with(|| (Arc::clone(listed), with_listed(listed, direction))).1.clone()
    })
}

/// The properties that the language itself defines.
fn of_language(direction: Direction) -> Vec<Property> {
    let identity = IDENTITY.map(|name| match direction {
        Direction::Input if name != "name" => {
            Property::optional(name, Type::Any).with_access(Access::ReadOnly)
        }
        Direction::Input | Direction::Output => Property::required(name, Type::STRING),
    });
    identity.into_iter().chain(RELATIONS.map(write_only)).collect()
}

fn with_listed(listed: &Object, direction: Direction) -> Object {
    let mut all = of_language(direction);
    let is_of_language = |name: &str| IDENTITY.contains(&name) || RELATIONS.contains(&name);
    all.extend(listed.properties().iter().filter(|it| !is_of_language(&it.name)).cloned());
    let unlisted = COMMON.into_iter().filter(|name| listed.get(name).is_none());
    all.extend(unlisted.map(|name| Property::optional(name, Type::Any).with_access(Access::Unlisted)));
    let is_open = matches!(listed.others, Others::Typed(_));
    Object::new(all, if is_open { Others::Typed(Type::Any) } else { Others::None })
}

pub(super) fn writable(listed: Option<&Arc<Object>>) -> Type {
    top_level(listed, Direction::Input).into()
}

pub(super) fn existing(object: &Expr) -> Type {
    let mut own = vec![Property::required("name", Type::STRING)];
    own.extend(RELATIONS.map(write_only));
    let others = object
        .properties()
        .filter_map(|(key, _)| key.as_str())
        .filter(|&it| it != "name" && !RELATIONS.contains(&it));
    own.extend(others.map(|name| Property::optional(name, Type::Any).with_access(Access::NotOnExisting)));
    Object::new(own, Others::None).into()
}

pub(super) fn readable(type_name: &TypeName, listed: Option<&Arc<Object>>) -> Type {
    let nature = Nature::Resource(Arc::clone(&type_name.name), type_name.data.clone());
    top_level(listed, Direction::Output).with_nature(nature).into()
}

pub(super) fn of_module(parameters: Object) -> Type {
    let required = parameters.properties().iter().any(|parameter| parameter.required);
    let kinds = Type::one_of(["None", "UserAssigned"].map(|kind| Type::Text(kind.into())));
    let identity = Object::new(vec![Property::required("type", kinds)], Others::Typed(Type::Any));
    let mut properties = vec![
        Property::optional("name", Type::STRING),
        Property { required, ..Property::required("params", parameters.into()) },
        Property::optional("identity", identity.into()),
        Property::optional("outputs", Type::Any).with_access(Access::ReadOnly),
    ];
    properties.extend(["scope", "dependsOn", "extensionConfigs"].map(write_only));
    Object::new(properties, Others::None).into()
}

pub(super) fn readable_module(outputs: Object) -> Type {
    let mut properties =
        vec![Property::required("name", Type::STRING), Property::required("outputs", outputs.into())];
    properties.extend(["params", "scope", "dependsOn", "identity"].map(write_only));
    Object::new(properties, Others::None).with_nature(Nature::Module).into()
}
