//! The signatures of the built-in functions, read from `builtins.txt`.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use foldhash::HashMap;
use tendon_arm::ScopeKind;

use super::scopes::Named;
use super::types::{Nature, Object, Others, Property, Type};

pub(super) struct Overload {
    pub namespace: &'static str,
    pub parameters: Vec<Parameter>,
    pub count: RangeInclusive<usize>,
    pub result: Type,
    traits: Vec<&'static str>,
}

pub(super) enum Parameter {
    Value(Type),
    Lambda { count: RangeInclusive<usize>, result: Type },
}

static TABLE: LazyLock<HashMap<&str, Vec<Overload>>> = LazyLock::new(|| {
    let mut table = HashMap::<_, Vec<_>>::default();
    for line in include_str!("builtins.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
    {
        let (name, overload) = parse_overload(line).expect("the table of built-in functions is well formed");
        table.entry(name).or_default().push(overload);
    }
    table
});

pub(super) fn overloads(name: &str) -> &'static [Overload] {
    TABLE.get(if name.starts_with("list") { "list" } else { name }).map_or(&[], Vec::as_slice)
}

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    TABLE.keys().copied()
}

/// The code, and what to write instead, for a function of ARM templates that Bicep has syntax for.
pub(super) fn replaced_by_syntax(name: &str) -> Option<(&'static str, &'static str)> {
    Some(match name {
        "variables" => ("BCP060", "the variable's name"),
        "parameters" => ("BCP061", "the parameter's name"),
        "if" => ("BCP100", "`condition ? a : b`"),
        "createArray" => ("BCP101", "`[a, b]`"),
        "createObject" => ("BCP102", "`{ key: value }`"),
        "add" => ("BCP069", "`a + b`"),
        "sub" => ("BCP069", "`a - b`"),
        "mul" => ("BCP069", "`a * b`"),
        "div" => ("BCP069", "`a / b`"),
        "mod" => ("BCP069", "`a % b`"),
        "less" => ("BCP069", "`a < b`"),
        "lessOrEquals" => ("BCP069", "`a <= b`"),
        "greater" => ("BCP069", "`a > b`"),
        "greaterOrEquals" => ("BCP069", "`a >= b`"),
        "equals" => ("BCP069", "`a == b`"),
        "not" => ("BCP069", "`!a`"),
        "and" => ("BCP069", "`a && b`"),
        "or" => ("BCP069", "`a || b`"),
        "coalesce" => ("BCP069", "`a ?? b`"),
        _ => return None,
    })
}

impl Overload {
    /// A function that a file declares.
    pub fn declared(parameters: Vec<Type>, result: Type) -> Self {
        let count = parameters.len()..=parameters.len();
        let parameters = parameters.into_iter().map(Parameter::Value).collect();
        Self { namespace: "", parameters, count, result, traits: Vec::new() }
    }

    pub fn has(&self, wanted: &str) -> bool {
        self.traits.contains(&wanted)
    }

    /// `scope` is `None` in a parameters file.
    pub fn exists_at(&self, scope: Option<ScopeKind>) -> bool {
        let Some(places) = self.traits.iter().find_map(|it| it.strip_prefix("in:")) else {
            return scope.is_some() || self.namespace == "sys";
        };
        places
            .split(',')
            .any(|place| scope.map_or(place == "params", |it| place == it.name() || place == "template"))
    }

    /// The last parameter takes all further arguments.
    pub fn parameter(&self, position: usize) -> &Parameter {
        &self.parameters[position.min(self.parameters.len() - 1)]
    }
}

fn parse_overload(line: &'static str) -> Option<(&'static str, Overload)> {
    let (namespace, rest) = line.split_once('.')?;
    let (name, rest) = rest.split_once('(')?;
    let (arguments, mut rest) = rest.split_once(") ")?;
    let (mut parameters, mut least, mut most) = (Vec::new(), 0, 0);
    for argument in arguments.split_terminator(", ") {
        least += usize::from(!argument.ends_with(['?', '*']));
        most = if argument.ends_with(['+', '*']) { usize::MAX } else { most + 1 };
        parameters.push(parse_parameter(argument.trim_end_matches(['?', '*', '+']))?);
    }
    let mut result = parse_type(&mut rest)?;
    let traits: Vec<_> = rest.split_whitespace().collect();
    if traits.contains(&"scope") {
        result = result.as_object()?.clone().with_nature(Nature::Scope(ScopeKind::named(name)?)).into();
    }
    Some((name, Overload { namespace, parameters, count: least..=most, result, traits }))
}

fn parse_parameter(mut text: &str) -> Option<Parameter> {
    let Some((count, mut result)) = text.split_once("=>") else {
        return parse_type(&mut text).map(Parameter::Value);
    };
    let (least, most) = count.split_once('-')?;
    Some(Parameter::Lambda {
        count: least.parse().ok()?..=most.parse().ok()?,
        result: parse_type(&mut result)?,
    })
}

fn parse_type(rest: &mut &str) -> Option<Type> {
    let ty = if eat(rest, "{") { parse_object(rest)? } else { parse_union(rest)? };
    Some(if eat(rest, "[]") { Type::array(ty) } else { ty })
}

fn parse_union(rest: &mut &str) -> Option<Type> {
    let first = match word(rest) {
        "null" => Type::Null,
        "never" => Type::Never,
        name => Type::built_in(name)?,
    };
    Some(if eat(rest, "|") { Type::one_of([first, parse_union(rest)?]) } else { first })
}

fn parse_object(rest: &mut &str) -> Option<Type> {
    let (mut properties, mut others) = (Vec::new(), Others::None);
    while !eat(rest, "}") {
        if eat(rest, "*") {
            others = Others::Typed(Type::Any);
        } else {
            let name = Some(word(rest)).filter(|name| !name.is_empty())?;
            let required = !eat(rest, "?");
            let ty = if eat(rest, ":") { parse_type(rest)? } else { Type::STRING };
            properties.push(Property { required, ..Property::required(name, ty) });
        }
        eat(rest, " ");
    }
    Some(Object::new(properties, others).into())
}

fn word<'a>(rest: &mut &'a str) -> &'a str {
    let word;
    (word, *rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_alphanumeric()).unwrap_or(rest.len()));
    word
}

fn eat(rest: &mut &str, prefix: &str) -> bool {
    rest.strip_prefix(prefix).map(|after| *rest = after).is_some()
}
