//! The values of a type that is made of literals, as the checker has worked them out.

use serde_json::json;
use tendon_arm::Json;
use tendon_arm::expression::escape;

use crate::check::types::Type;

/// Ends the walk into a type that holds itself.
const MAX_DEPTH: usize = 64;

/// In Bicep's order. `None` if a part is no literal, or nothing is known of it.
pub fn values(ty: &Type) -> Option<Vec<Json>> {
    values_within(ty, MAX_DEPTH)
}

fn values_within(ty: &Type, depth: usize) -> Option<Vec<Json>> {
    let depth = depth.checked_sub(1)?;
    let one = |part: &Type| values_within(part, depth)?.pop();
    let mut values = match ty {
        Type::Null => vec![Json::Null],
        Type::Bool(flag) => vec![(*flag)?.into()],
        Type::Int(range) => vec![range.single()?.into()],
        Type::Text(text) => vec![escape(text).as_ref().into()],
        Type::Tuple(items) => vec![items.iter().map(one).collect::<Option<_>>()?],
        Type::Object(object) => {
            let members = object.properties().iter().map(|it| Some((&*it.name, one(&it.ty)?)));
            vec![members.collect::<Option<_>>()?]
        }
        Type::Union(members) => {
            members.iter().map(|it| values_within(it, depth)).collect::<Option<Vec<_>>>()?.concat()
        }
        Type::Recursive(definition) => values_within(definition.get()?, depth)?,
        Type::Any | Type::Invalid | Type::Never | Type::Provided(_) => return None,
        Type::String { .. } | Type::Array(..) | Type::Tagged(_) => return None,
    };
    values
        .sort_by_cached_key(|value| value.as_str().map_or_else(|| value.to_string(), |it| format!("'{it}'")));
    values.dedup();
    Some(values)
}

/// The type node that allows just these. `None` if they are only `null`.
pub fn node(values: Vec<Json>) -> Option<Json> {
    let (nulls, values): (Vec<_>, Vec<_>) = values.into_iter().partition(Json::is_null);
    let word = match values.first()? {
        Json::Bool(_) => "bool",
        Json::Number(_) => "int",
        Json::Array(_) => "array",
        Json::Object(_) => "object",
        Json::String(_) | Json::Null => "string",
    };
    let mut node = json!({ "type": word, "allowedValues": values });
    if !nulls.is_empty() {
        node["nullable"] = true.into();
    }
    Some(node)
}
