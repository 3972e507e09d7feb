//! Values to start a parameters file with.

use serde_json::json;
use tendon_arm::{Json, expression};

/// A type that refers to itself ends here at the latest.
const MAX_PARTS: usize = 10_000;
const MAX_DEPTH: usize = 32;

pub struct Placeholder {
    pub name: String,
    pub is_required: bool,
    /// Its default is an expression, which `value` would take the place of.
    pub is_computed: bool,
    pub value: Json,
}

/// For each parameter of a template: its default if that is a literal, or else the least value of its type.
pub fn of(template: &Json) -> Vec<Placeholder> {
    let parameters = template["parameters"].as_object().into_iter().flatten();
    let placeholder = |(name, declared): (&String, &Json)| {
        let (mut types, default) = (Types { template, parts: 0 }, declared.get("defaultValue"));
        let default = default.or(if types.is_nullable(declared) { Some(&Json::Null) } else { None });
        Placeholder {
            name: name.clone(),
            is_required: default.is_none(),
            is_computed: default.is_some_and(|it| literal(it).is_none()),
            value: default.and_then(literal).unwrap_or_else(|| types.least(declared, 0)),
        }
    };
    parameters.map(placeholder).collect()
}

fn literal(value: &Json) -> Option<Json> {
    match value {
        Json::String(text) if expression::is_expression(text) => None,
        Json::String(text) => Some(expression::unescape(text).into()),
        Json::Array(items) => items.iter().map(literal).collect(),
        Json::Object(members) => {
            let member = |(key, value): (&String, _)| {
                Some((literal(&key.as_str().into())?.as_str()?.to_owned(), literal(value)?))
            };
            members.iter().map(member).collect()
        }
        _ => Some(value.clone()),
    }
}

struct Types<'a> {
    template: &'a Json,
    parts: usize,
}

impl<'a> Types<'a> {
    /// A key of a type, or of one that it refers to.
    fn get(&self, node: &'a Json, key: &str) -> Option<&'a Json> {
        let referred = |node: &&'a Json| {
            let pointer = percent_encoding::percent_decode_str(node["$ref"].as_str()?.strip_prefix('#')?);
            self.template.pointer(&pointer.decode_utf8().ok()?)
        };
        std::iter::successors(Some(node), referred).take(MAX_DEPTH).find_map(|node| node.get(key))
    }

    fn is_nullable(&self, node: &'a Json) -> bool {
        self.get(node, "nullable") == Some(&Json::Bool(true))
    }

    fn least(&mut self, node: &'a Json, depth: usize) -> Json {
        self.parts += 1;
        if depth > MAX_DEPTH || self.parts > MAX_PARTS {
            return Json::Null;
        }
        let kind = self.get(node, "type").and_then(Json::as_str).unwrap_or_default().to_ascii_lowercase();
        let allowed = self.get(node, "allowedValues").and_then(|all| literal(all.get(0)?));
        let variant =
            self.get(node, "discriminator").and_then(|it| it["mapping"].as_object()?.values().next());
        match (kind.as_str(), allowed, variant) {
            // The allowed values of an array are those of its items.
            ("array", ..) => {
                let items = self.get(node, "prefixItems").and_then(Json::as_array).into_iter().flatten();
                items.map(|item| self.least(item, depth + 1)).collect()
            }
            (_, Some(first), _) => first,
            (_, _, Some(first)) => self.least(first, depth + 1),
            ("object" | "secureobject", ..) => {
                let members = self.get(node, "properties").and_then(Json::as_object).into_iter().flatten();
                let required: Vec<_> = members.filter(|(_, member)| !self.is_nullable(member)).collect();
                required
                    .into_iter()
                    .map(|(key, member)| (key.as_str(), self.least(member, depth + 1)))
                    .collect()
            }
            ("int", ..) => {
                self.get(node, "minValue").filter(|it| it.as_i64() > Some(0)).cloned().unwrap_or(json!(0))
            }
            ("bool", ..) => json!(false),
            _ => json!(""),
        }
    }
}

/// A value as Bicep source, with each member and item on a line of its own.
pub fn in_bicep(value: &Json, indent: &str) -> String {
    let inner = format!("{indent}  ");
    let block = |open, lines: Vec<String>, close| match lines.is_empty() {
        true => format!("{open}{close}"),
        false => format!("{open}\n{inner}{}\n{indent}{close}", lines.join(&format!("\n{inner}"))),
    };
    match value {
        Json::String(text) => quoted(text),
        Json::Array(items) => block('[', items.iter().map(|item| in_bicep(item, &inner)).collect(), ']'),
        Json::Object(members) => {
            let member = |(key, value): (&String, _)| {
                let is_name = key.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
                    && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
                format!("{}: {}", if is_name { key.clone() } else { quoted(key) }, in_bicep(value, &inner))
            };
            block('{', members.iter().map(member).collect(), '}')
        }
        Json::Number(number) if !number.is_i64() => format!("json('{number}')"),
        _ => value.to_string(),
    }
}

pub fn quoted(text: &str) -> String {
    let escapes = [("\\", r"\\"), ("'", r"\'"), ("${", r"\${"), ("\n", r"\n"), ("\r", r"\r"), ("\t", r"\t")];
    format!(
        "'{}'",
        escapes.iter().fold(text.to_owned(), |text, (plain, escaped)| text.replace(plain, escaped))
    )
}
