//! Names that will make a deployment fail, or lose data: this one, or the next.

use foldhash::HashMap;

use super::file::{Typed, member};
use super::modules::Search;
use super::{File, Findings};
use crate::bind::Symbol;
use crate::syntax::{DeclId, Expr, ExprKind};

/// What the planner knows of Azure's types. Each is asked only where a finding may follow.
pub trait TypeRules: Send + Sync {
    fn hidden_keys(&self, resource_type: &str) -> Vec<HiddenKey>;

    fn holds_data(&self, resource_type: &str) -> bool;
}

/// What two resources of a type cannot share, whatever their names are.
pub struct HiddenKey {
    /// They collide if they are equal at one path of every part. A path is `scope`, `parent`, or one into the body.
    pub parts: Vec<Vec<String>>,
    /// Words that fit "the other one …".
    pub says: String,
    /// Azure's code for the refusal.
    pub error: Option<String>,
}

/// Tells, of an expression, the function that gives it a new value in each deployment.
fn changes<'f, 'a>(file: &'f File<'a>) -> Option<impl Fn(&'a Expr) -> Option<&'a str> + use<'f, 'a>> {
    let source = |expr: &'a Expr| {
        file.model
            .built_in_call(expr)
            .map(|(name, _)| name)
            .filter(|name| matches!(*name, "newGuid" | "utcNow"))
    };
    file.exprs().find_map(source)?;
    let traced = file.trace(source);
    Some(move |value| traced.within(file, value, source))
}

pub fn changing_names(file: &File<'_>, out: &mut Findings) {
    let Some(changes) = changes(file) else { return };
    for name in file.resources().filter_map(|it| it.object().property("name")) {
        if let Some(function) = changes(name) {
            out.add(
                name.span,
                format!("this name comes from `{function}()`, so each deployment has another"),
            )
            .help("make it with `guid()` or `uniqueString()` from values that stay");
        }
    }
}

pub fn changing_data_names(file: &File<'_>, out: &mut Findings) {
    let Some((rules, changes)) = file.type_rules.zip(changes(file)) else { return };
    let mut report = |value: &Expr, function: &str, ty: &str| {
        out.add(value.span, format!("this names a `{ty}` from `{function}()`, and such a resource may hold data"))
            .help("each deployment would make an empty one, and a stack would delete the last; use a name that stays");
    };
    for resource in file.deployed() {
        if let Some(name) = resource.object().property("name")
            && let Some(function) = changes(name)
            && rules.holds_data(&resource.ty.name)
        {
            report(name, function, &resource.ty.name);
        }
    }
    let mut search = Search::new(&["name"]);
    for (module, parameter, value) in arguments(file) {
        if let Some(function) = changes(value)
            && let Some((_, ty)) = search
                .in_module(file, module)
                .iter()
                .find(|(name, ty)| *name == parameter && rules.holds_data(ty))
        {
            report(value, function, ty);
        }
    }
}

/// Each value that a module is given, with the parameter's name in lower case.
fn arguments<'a>(file: &File<'a>) -> impl Iterator<Item = (DeclId, String, &'a Expr)> + use<'a> {
    file.modules().flat_map(|(module, body)| {
        let given = body.object.property("params").into_iter().flat_map(Expr::properties);
        given.filter_map(|(key, value)| Some((module.id, key.as_str()?.to_lowercase(), value)))
    })
}

pub fn late_arguments(file: &File<'_>, out: &mut Findings) {
    let mut search =
        Search::new(&["name", "apiVersion", "condition", "scope", "subscriptionId", "resourceGroup", "copy"]);
    for (module, parameter, value) in
        arguments(file).filter(|(.., value)| !file.analysis.is_known_at_start(value))
    {
        if search.in_module(file, module).iter().any(|(name, _)| *name == parameter) {
            let module = &file.program[module].name.text;
            out.add(
                value.span,
                format!(
                    "this is known only during the deployment, and decides which resources `{module}` has"
                ),
            )
            .help("what-if cannot look into the module then, and a plan defers it");
        }
    }
}

/// Equal for two expressions that are sure to be equal.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Written<'a> {
    Absent,
    Declared(DeclId),
    Source(&'a str),
}

/// `None` for a value that may be empty, or that a loop's variable has a part in.
fn written<'a>(file: &File<'a>, resource: Typed<'a>, path: &str) -> Option<Written<'a>> {
    let value = match (path, resource.resource.nested_in) {
        ("parent", Some(holder)) => return Some(Written::Declared(holder)),
        ("scope", _) if resource.object().property("scope").is_none() => return Some(Written::Absent),
        _ => file.value(member(resource.object(), &path.split('.').collect::<Vec<_>>())?.1),
    };
    let ty = file.type_of(value);
    let may_be_empty = ty.is_nullable()
        || ty.is_invalid()
        || ty.as_text() == Some("")
        || matches!(value.kind, ExprKind::Ternary { .. });
    if may_be_empty || uses_local(file, value) {
        return None;
    }
    Some(file.model.behind(value).map_or(Written::Source(file.text(value.span)), Written::Declared))
}

fn uses_local(file: &File<'_>, value: &Expr) -> bool {
    value.any(&|part| matches!(file.model.symbol(part), Some(Symbol::Local(_))))
}

/// For each part of the key, the first of its paths that is written. `None` unless every part has one.
fn key_of<'a>(file: &File<'a>, resource: Typed<'a>, key: &HiddenKey) -> Option<Vec<(usize, Written<'a>)>> {
    let first = |paths: &Vec<String>| {
        paths.iter().enumerate().find_map(|(at, path)| Some((at, written(file, resource, path)?)))
    };
    let mut values: Vec<_> = key.parts.iter().map(first).collect::<Option<_>>()?;
    // Two resources whose conditions differ may never be deployed together.
    let holders =
        std::iter::successors(Some(resource.resource), |it| file.program[it.nested_in?].as_resource());
    for condition in holders.filter_map(|it| it.body.condition.as_ref()) {
        if uses_local(file, condition) {
            return None;
        }
        values.push((usize::MAX, Written::Source(file.text(condition.span))));
    }
    Some(values)
}

pub fn collisions(file: &File<'_>, out: &mut Findings) {
    let Some(rules) = file.type_rules else { return };
    let changes = changes(file);
    let mut by_type = indexmap::IndexMap::<_, Vec<_>>::new();
    file.deployed().for_each(|it| by_type.entry(it.ty.name.to_lowercase()).or_default().push(it));
    for (ty, resources) in by_type {
        let changing =
            |it: &Typed<'_>| changes.as_ref()?(file.typed(it.declaration.id)?.object().property("name")?);
        if resources.len() == 1
            && resources[0].resource.body.header.is_none()
            && changing(&resources[0]).is_none()
        {
            continue;
        }
        for key in rules.hidden_keys(&ty) {
            let refusal = key.error.as_ref().map_or(String::new(), |code| format!(" with `{code}`"));
            let mut seen = HashMap::default();
            for resource in &resources {
                let (symbol, says) = (&resource.declaration.name.text, &key.says);
                let Some((name, value)) =
                    resource.object().property("name").zip(key_of(file, *resource, &key))
                else {
                    continue;
                };
                let (first, first_name) = *seen.entry(value).or_insert((symbol, name));
                let (other, help) =
                    if first_name.id != name.id && file.text(first_name.span) != file.text(name.span) {
                        (format!("`{first}`"), "declare only one of the two")
                    } else if resource.resource.body.header.is_some() && uses_local(file, name) {
                        (
                            "the one before it in the loop".to_owned(),
                            "use the loop's variable in the body too, or remove the loop",
                        )
                    } else if let Some(function) = changing(resource) {
                        (
                            format!("the one that `{function}()` named in the last deployment"),
                            "make the name with `guid()` from the values that it stands for",
                        )
                    } else {
                        continue;
                    };
                out.add(
                    name.span,
                    format!("Azure will refuse `{symbol}`{refusal}, whatever its name: {other} {says}"),
                )
                .help(help);
            }
        }
    }
}
