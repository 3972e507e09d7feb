//! What can be said more plainly.

use tendon_diagnostics::Span;

use super::file::member;
use super::{Edit, File, Findings};
use crate::check::types::{Kind, Type};
use crate::syntax::{DeclKind, Expr, ExprKind, Member};

fn is_string(ty: &Type) -> bool {
    !ty.is_nullable() && ty.kind() == Some(Kind::String)
}

pub fn is_identifier(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        && !matches!(text, "true" | "false" | "null")
}

/// The arguments of a `concat()` that joins strings.
fn joined<'a>(file: &File<'a>, expr: &'a Expr) -> Option<&'a [Expr]> {
    match file.model.built_in_call(expr)? {
        ("concat", args @ [_, _, ..]) if is_string(file.type_of(expr)) => Some(args),
        _ => None,
    }
}

pub fn concatenations(file: &File<'_>, out: &mut Findings) {
    for expr in file.exprs().filter(|expr| joined(file, expr).is_some()) {
        let mut text = String::new();
        interpolate(file, expr, &mut text);
        let finding =
            out.add(expr.span, "interpolation is easier to read than `concat()`").help("write `'${a}${b}'`");
        // A hole of a string in single quotes has to fit on its line.
        finding.fix((!text.contains('\n')).then(|| Edit::replace(expr.span, format!("'{text}'"))));
    }
}

/// Adds `part` to what stands between the quotes of a string.
fn interpolate(file: &File<'_>, part: &Expr, text: &mut String) {
    let source = file.text(part.span);
    let is_plain_string = matches!(part.kind, ExprKind::String(_) | ExprKind::Interpolated { .. })
        && source.starts_with('\'')
        && !source.starts_with("'''");
    match (file.model.built_in_call(part), source.get(1..source.len().saturating_sub(1))) {
        (Some(("concat", args)), _) if is_string(file.type_of(part)) => {
            args.iter().for_each(|arg| interpolate(file, arg, text))
        }
        // `$` and `{` from two strings must not meet as a hole.
        (_, Some(inner)) if is_plain_string && !(text.ends_with('$') && inner.starts_with('{')) => {
            text.push_str(inner)
        }
        _ => text.extend(["${", source, "}"]),
    }
}

pub fn lone_holes(file: &File<'_>, out: &mut Findings) {
    // Nothing holds a variable's value to its declared type when it is deployed.
    let is_computed_variable = |name: &Expr| {
        let Some(variable) = file.named(name).filter(|it| matches!(it.kind, DeclKind::Var { .. })) else {
            return false;
        };
        let is_text = |it: &Expr| matches!(it.kind, ExprKind::String(_) | ExprKind::Interpolated { .. });
        !variable.expressions().any(is_text)
    };
    for expr in file.exprs() {
        let ExprKind::Interpolated { texts, holes } = &expr.kind else { continue };
        let is_value =
            file.parent(expr).is_none_or(|it| matches!(it.kind, ExprKind::Object(_))) && !file.is_key(expr);
        if let [hole] = &holes[..]
            && is_value
            && texts.iter().all(|text| text.is_empty())
            && is_string(file.type_of(hole))
        {
            let finding = out.add(expr.span, "this is a string already, and needs no `'${…}'` around it");
            // Where a value is only said to be there, the quotes make `''` of a `null`.
            let is_assumed = hole
                .any(&|part| matches!(part.kind, ExprKind::NonNull(_) | ExprKind::Ternary { .. }))
                || hole.any(&is_computed_variable)
                || matches!(file.type_of(hole), Type::Provided(_));
            finding.fix((!is_assumed).then(|| Edit::replace(expr.span, file.text(hole.span))));
        }
    }
}

pub fn json_null(file: &File<'_>, out: &mut Findings) {
    for (call, name, args) in file.calls() {
        if let ("json", [text]) = (name, args)
            && text.as_str().is_some_and(|text| text.trim() == "null")
        {
            out.add(call.span, "`json('null')` is `null`").fix(Edit::replace(call.span, "null"));
        }
    }
}

pub fn quoted_names(file: &File<'_>, out: &mut Findings) {
    let is_spelled_out =
        |string: &Expr, name: &str| string.span.range().len() == name.len() + 2 && is_identifier(name);
    for expr in file.exprs() {
        match &expr.kind {
            ExprKind::String(name) if is_spelled_out(expr, name) && file.is_key(expr) => {
                out.add(expr.span, format!("the name `{name}` needs no quotes"))
                    .fix(Edit::replace(expr.span, name.as_str()));
            }
            ExprKind::Index { base, index, safe, from_end: false } => {
                let Some(name) = index.as_str().filter(|name| is_spelled_out(index, name)) else { continue };
                let (span, access) = (
                    Span { start: base.span.end, ..expr.span },
                    format!(".{}{name}", if *safe { "?" } else { "" }),
                );
                out.add(span, format!("this can be written `{access}`")).fix(Edit::replace(span, access));
            }
            _ => {}
        }
    }
}

pub fn decompiled_names(file: &File<'_>, out: &mut Findings) {
    for declaration in file.declarations() {
        let (suffix, span) = match &declaration.kind {
            DeclKind::Var { .. } => ("_var", declaration.name.span),
            DeclKind::Resource(resource) => match resource.body.object.property("name") {
                Some(name) if name.as_str().is_some() => ("_resource", name.span),
                _ => continue,
            },
            _ => continue,
        };
        let name = &declaration.name.text;
        if name.strip_suffix(suffix).is_some_and(|stem| !stem.is_empty()) {
            out.add(span, format!("`{name}` looks like a name that the decompiler made up"))
                .help(format!("rename it without `{suffix}`"));
        }
    }
}

/// No fix, since the deployment would get another name.
pub fn module_names(file: &File<'_>, out: &mut Findings) {
    for (key, _) in file.modules().filter_map(|(_, body)| member(&body.object, &["name"])) {
        out.add(key.span, "a module needs no `name`")
            .help("without one it gets a name that no other module has");
    }
}

pub fn constant_outputs(file: &File<'_>, out: &mut Findings) {
    let is_computed = |part: &Expr| match &part.kind {
        ExprKind::Object(members) => members.iter().any(|it| matches!(it, Member::Spread(_))),
        ExprKind::Null | ExprKind::Bool(_) | ExprKind::Int(_) | ExprKind::String(_) | ExprKind::Array(_) => {
            false
        }
        _ => true,
    };
    for declaration in file.declarations() {
        if let DeclKind::Output { value, .. } = &declaration.kind
            && !value.any(&is_computed)
        {
            out.add(value.span, format!("the output `{}` is a constant", declaration.name.text))
                .help("make it a variable with `@export()`, and import that");
        }
    }
}
