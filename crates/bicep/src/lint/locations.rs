//! Regions that a template's user cannot choose.

use foldhash::HashSet;
use tendon_arm::Json;

use super::file::member;
use super::{File, Findings, modules};
use crate::syntax::{DeclId, DeclKind, Expr, ExprKind};

const DEFAULTS: [&str; 2] = ["resourceGroup().location", "deployment().location"];

/// The template of a module that is one of the user's Bicep files.
fn own_template<'a>(file: &File<'a>, module: DeclId) -> Option<&'a Json> {
    let unit = &file.model.links.get(&module)?.unit;
    unit.syntax.is_some().then_some(&unit.json)
}

fn is_location_of_a_resource(template: &Json, parameter: &str) -> bool {
    let read = format!("[parameters('{parameter}')]");
    modules::resources(template).any(|resource| resource["location"] == read)
}

pub fn expressions(file: &File<'_>, out: &mut Findings) {
    for node in file.nodes.iter().filter(|node| !matches!(node.owner.kind, DeclKind::Param { .. })) {
        if let ExprKind::Property { base, name, .. } = &node.expr.kind
            && name.text == "location"
            && let Some((function @ ("resourceGroup" | "deployment"), [])) = file.model.built_in_call(base)
        {
            out.add(node.expr.span, format!("`{function}().location` leaves the template's user no choice"))
                .help("make it the default of a parameter, and use that");
        }
    }
}

pub fn literals(file: &File<'_>, out: &mut Findings) {
    let mut values: Vec<&Expr> = file.resources().filter_map(|it| it.object().property("location")).collect();
    for (module, body) in file.modules() {
        let Some((template, params)) = own_template(file, module.id).zip(body.object.property("params"))
        else {
            continue;
        };
        let is_location =
            |key: &Expr| key.as_str().is_some_and(|name| is_location_of_a_resource(template, name));
        values.extend(params.properties().filter(|(key, _)| is_location(key)).map(|(_, value)| value));
    }
    let mut reported = HashSet::default();
    for value in values {
        if file.value(value).as_str().is_none_or(|region| region.eq_ignore_ascii_case("global")) {
            continue;
        }
        match file.named(value).map(|it| &file.program[file.model.bindings.origin(it.id)]) {
            None => _ = out.add(value.span, "this location is fixed").help("take it from a parameter"),
            Some(variable) if reported.insert(variable.id) => {
                out.add(variable.name.span, format!("`{}` fixes a location", variable.name.text))
                    .help("make it a parameter");
            }
            Some(_) => {}
        }
    }
}

pub fn left_to_default(file: &File<'_>, out: &mut Findings) {
    for (module, body) in file.modules() {
        let Some(template) = own_template(file, module.id) else { continue };
        for (name, parameter) in template["parameters"].as_object().into_iter().flatten() {
            let Some(default) = parameter.get("defaultValue") else { continue };
            let is_region = default
                .as_str()
                .is_some_and(|text| text.starts_with('[') && DEFAULTS.iter().any(|it| text.contains(it)));
            if (is_region || is_location_of_a_resource(template, name))
                && member(&body.object, &["params", name]).is_none()
            {
                let span = member(&body.object, &["params"]).map_or(module.name.span, |(key, _)| key.span);
                out.add(span, format!("`{}` is left to choose its own `{name}`", module.name.text))
                    .help("pass the location");
            }
        }
    }
}
