//! The types of another file's parameters, outputs and exports, read from its template. A Bicep file, a
//! JSON file and a registry module are all the same here.

use std::cell::RefCell;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use serde_json::{Map, Value};
use tendon_arm::ScopeKind;
use tendon_arm::expression::{is_expression, unescape};
use tendon_types::TypeIndex;

use super::{
    Access, Direction, Export, Interface, Kind, Object, Others, Property, Provided, Signature, Tagged, Type,
};
use crate::check::scopes::Named;

/// A chain of references or a nesting deeper than this is not followed.
const MAX_DEPTH: u8 = 64;

pub(crate) struct Template<'a> {
    json: &'a Value,
    index: &'a TypeIndex,
    definitions: RefCell<HashMap<*const Value, Arc<OnceLock<Type>>>>,
}

impl<'a> Template<'a> {
    pub fn new(json: &'a Value, index: &'a TypeIndex) -> Self {
        Self { json, index, definitions: RefCell::default() }
    }
}

impl Interface for Template<'_> {
    fn scope(&self) -> Option<ScopeKind> {
        let schema = get(self.json, "$schema")?.as_str()?.to_ascii_lowercase();
        let name = schema.rsplit('/').next()?.split_once("deploymenttemplate.json")?.0;
        ScopeKind::ALL
            .into_iter()
            .find(|it| it.name().eq_ignore_ascii_case(name))
            .or(name.is_empty().then_some(ScopeKind::ResourceGroup))
    }

    fn parameters(&self, given: &dyn Fn(&str) -> bool) -> Object {
        let properties = entries(self.json, "parameters").map(|(name, schema)| {
            let ty = if given(name) { self.schema(schema, MAX_DEPTH) } else { Type::Any };
            let required = get(schema, "defaultValue").is_none() && !self.is_nullable(schema);
            Property { required, ..Property::required(name.as_str(), ty) }
        });
        Object::new(properties.collect(), Others::None)
    }

    fn parameter(&self, name: &str) -> Option<Type> {
        let schema = get(self.json, "parameters")?.get(name)?;
        let ty = self.schema(schema, MAX_DEPTH);
        Some(if get(schema, "defaultValue").is_some() { ty.or_null() } else { ty })
    }

    fn outputs(&self) -> Object {
        let outputs = entries(self.json, "outputs");
        let properties = outputs.map(|(name, schema)| {
            let word = self.inherited(schema, "type").and_then(Value::as_str).unwrap_or_default();
            let access =
                if word.to_ascii_lowercase().starts_with("secure") { Access::Secret } else { Access::Both };
            Property::required(name.as_str(), self.schema(schema, MAX_DEPTH)).with_access(access)
        });
        Object::new(properties.collect(), Others::None)
    }

    fn export(&self, name: &str) -> Option<Export> {
        let ty = || {
            let schema = get(self.json, "definitions")?.get(name).filter(|it| is_exported(it))?;
            Some(Export::Type(self.shared(schema, MAX_DEPTH)))
        };
        ty().or_else(|| self.variable(name).map(Export::Variable))
            .or_else(|| self.function(name).map(Export::Function))
    }

    fn export_names(&self) -> Vec<&str> {
        let declared =
            entries(self.json, "definitions").chain(self.functions().map(|(_, name, it)| (name, it)));
        let marked = declared.filter(|(_, it)| is_exported(it)).map(|(name, _)| name.as_str());
        marked.chain(self.exported_variables().filter_map(|it| it.get("name")?.as_str())).collect()
    }
}

impl<'a> Template<'a> {
    fn exported_variables(&self) -> impl Iterator<Item = &'a Value> + use<'a> {
        get(self.json, "metadata")
            .into_iter()
            .flat_map(|metadata| items(metadata, "__bicep_exported_variables!"))
    }

    fn variable(&self, name: &str) -> Option<Type> {
        let entry = self.exported_variables().find(|entry| entry["name"] == name)?;
        let value = || get(self.json, "variables")?.get(name).map(|value| Type::of_json(value, true));
        Some(
            entry
                .get("type")
                .map(|schema| self.schema(schema, MAX_DEPTH))
                .or_else(value)
                .unwrap_or(Type::Any),
        )
    }

    fn functions(&self) -> impl Iterator<Item = (&'a str, &'a String, &'a Value)> + use<'a> {
        items(self.json, "functions").flat_map(|group| {
            let namespace = get(group, "namespace").and_then(Value::as_str).unwrap_or_default();
            entries(group, "members").map(move |(name, function)| (namespace, name, function))
        })
    }

    fn function(&self, wanted: &str) -> Option<Signature> {
        let wanted = wanted.split_once('.').unwrap_or(("__bicep", wanted));
        let (.., function) =
            self.functions().find(|&(namespace, name, _)| (namespace, name.as_str()) == wanted)?;
        is_exported(function).then(|| Signature {
            parameters: items(function, "parameters").map(|it| self.schema(it, MAX_DEPTH)).collect(),
            result: get(function, "output").map_or(Type::Any, |it| self.schema(it, MAX_DEPTH)),
        })
    }

    fn target(&self, reference: &str) -> Option<&'a Value> {
        tendon_arm::json::referenced(self.json, reference)
    }

    fn is_nullable(&self, schema: &'a Value) -> bool {
        self.inherited(schema, "nullable").and_then(Value::as_bool).unwrap_or(false)
    }

    /// A key of the schema, or of the nearest one that it refers to.
    fn inherited(&self, schema: &'a Value, key: &str) -> Option<&'a Value> {
        let chain = std::iter::successors(Some(schema), |it| self.target(get(it, "$ref")?.as_str()?));
        chain.take(MAX_DEPTH.into()).find_map(|it| get(it, key))
    }

    fn schema(&self, schema: &'a Value, depth: u8) -> Type {
        let Some(depth) = depth.checked_sub(1) else { return Type::Any };
        let bound = |names: [&str; 2]| names.iter().find_map(|name| get(schema, name)?.as_i64());
        let mut ty = self
            .unconstrained(schema, depth)
            .bounded(bound(["minValue", "minLength"]), bound(["maxValue", "maxLength"]));
        if let Some(allowed) =
            get(schema, "allowedValues").and_then(Value::as_array).filter(|it| !it.is_empty())
        {
            ty = ty.restricted(allowed.iter().map(|value| Type::of_json(value, true)).collect());
        }
        match get(schema, "nullable").and_then(Value::as_bool) {
            Some(true) => ty.or_null(),
            Some(false) => ty.without_null(),
            None => ty,
        }
    }

    fn unconstrained(&self, schema: &'a Value, depth: u8) -> Type {
        let word = get(schema, "type").and_then(Value::as_str).unwrap_or_default().to_ascii_lowercase();
        if word == "securestring" {
            return Type::STRING.secured();
        }
        if let Some(reference) = get(schema, "$ref").and_then(Value::as_str) {
            return self.target(reference).map_or(Type::Any, |schema| self.shared(schema, depth));
        }
        if let Some(derived) = get(schema, "metadata").and_then(|it| it.get("__bicep_resource_derived_type!"))
        {
            return self.derived(derived).unwrap_or(Type::Any);
        }
        match word.as_str() {
            "array" => self.array(schema, depth),
            "object" => self.object(schema, depth),
            "secureobject" => self.object(schema, depth).secured(),
            word => Type::built_in(word).unwrap_or(Type::Any),
        }
    }

    /// The type of a definition, worked out once.
    fn shared(&self, schema: &'a Value, depth: u8) -> Type {
        if let Some(definition) = self.definitions.borrow().get(&std::ptr::from_ref(schema)) {
            return definition.get().cloned().unwrap_or_else(|| Type::Recursive(Arc::clone(definition)));
        }
        let definition = Arc::new(OnceLock::new());
        self.definitions.borrow_mut().insert(schema, Arc::clone(&definition));
        let ty = self.schema(schema, depth);
        Type::define(&definition, &ty);
        ty
    }

    fn derived(&self, derived: &Value) -> Option<Type> {
        let source = derived.get("source")?.as_str()?;
        let (name, pointer) = source.split_once('#').unwrap_or((source, ""));
        let direction = if derived["output"] == true { Direction::Output } else { Direction::Input };
        Some(Provided::of(self.index.resource(name)?.body().follow(pointer)?, direction))
    }

    fn array(&self, schema: &'a Value, depth: u8) -> Type {
        match (get(schema, "prefixItems"), get(schema, "items")) {
            (Some(Value::Array(slots)), Some(Value::Bool(false))) => {
                Type::Tuple(slots.iter().map(|slot| self.schema(slot, depth)).collect())
            }
            (None, Some(item @ Value::Object(_))) => Type::array(self.schema(item, depth)),
            _ => Type::of_kind(Kind::Array),
        }
    }

    fn object(&self, schema: &'a Value, depth: u8) -> Type {
        if let Some(tagged) = get(schema, "discriminator") {
            let discriminator =
                get(tagged, "propertyName").and_then(Value::as_str).unwrap_or_default().into();
            let variants =
                entries(tagged, "mapping").map(|(tag, it)| (tag.as_str().into(), self.schema(it, depth)));
            return Type::Tagged(Arc::new(Tagged { discriminator, variants: variants.collect() }));
        }
        let properties: Vec<_> = entries(schema, "properties")
            .map(|(name, it)| Property::declared(name.as_str(), self.schema(it, depth)))
            .collect();
        let others = match get(schema, "additionalProperties") {
            Some(Value::Bool(false)) => Others::None,
            Some(others @ Value::Object(_)) => Others::Typed(self.schema(others, depth)),
            None if !properties.is_empty() => Others::Tolerated,
            _ => Others::Typed(Type::Any),
        };
        Object::new(properties, others).into()
    }
}

impl Type {
    /// The type of a JSON value. In a template, a string in brackets is an expression and `copy` is a loop.
    pub fn of_json(value: &Value, in_template: bool) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(value) => Self::Bool(Some(*value)),
            Value::Number(number) => {
                number.as_i64().map_or(Self::Any, |it| Self::Int(super::Range::exactly(it)))
            }
            Value::String(text) if in_template && is_expression(text) => Self::Any,
            Value::String(text) if in_template => Self::Text(unescape(text).into()),
            Value::String(text) => Self::Text(text.as_str().into()),
            Value::Array(items) => {
                Self::Tuple(items.iter().map(|it| Self::of_json(it, in_template)).collect())
            }
            Value::Object(members)
                if in_template
                    && members.keys().any(|key| key.eq_ignore_ascii_case("copy") || key.starts_with('[')) =>
            {
                Self::of_kind(Kind::Object)
            }
            Value::Object(members) => {
                let properties = members
                    .iter()
                    .map(|(name, it)| Property::required(name.as_str(), Self::of_json(it, in_template)));
                Object::new(properties.collect(), Others::None).into()
            }
        }
    }
}

/// Azure ignores the case of a template's keys.
fn get<'v>(object: &'v Value, key: &str) -> Option<&'v Value> {
    object.as_object()?.iter().find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, value)| value)
}

fn entries<'v>(object: &'v Value, key: &str) -> impl Iterator<Item = (&'v String, &'v Value)> + use<'v> {
    get(object, key).and_then(Value::as_object).into_iter().flat_map(Map::iter)
}

fn items<'v>(object: &'v Value, key: &str) -> impl Iterator<Item = &'v Value> + use<'v> {
    get(object, key).and_then(Value::as_array).into_iter().flatten()
}

fn is_exported(declaration: &Value) -> bool {
    get(declaration, "metadata").is_some_and(|metadata| metadata["__bicep_export!"] == true)
}
