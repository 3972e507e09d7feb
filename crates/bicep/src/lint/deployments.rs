//! Deployments that are declared as resources, with a template written inside.

use foldhash::HashSet;

use super::file::{Typed, member};
use super::secrets::{Secrets, is_list_call};
use super::{File, Findings};
use crate::bind::Symbol;
use crate::syntax::{Expr, ExprKind};

/// Each with its template, and whether that is evaluated in a scope of its own.
fn with_templates<'a>(file: &File<'a>) -> impl Iterator<Item = (Typed<'a>, &'a Expr, bool)> {
    file.deployed().filter(|it| it.is(tendon_arm::DEPLOYMENTS)).filter_map(|deployment| {
        let (_, template) = member(deployment.object(), &["properties", "template"])?;
        let scope = member(deployment.object(), &["properties", "expressionEvaluationOptions", "scope"]);
        let scope = scope.and_then(|(_, scope)| file.constant_text(scope));
        Some((deployment, template, scope.is_some_and(|it| it.eq_ignore_ascii_case("inner"))))
    })
}

pub fn declared(file: &File<'_>, out: &mut Findings) {
    for Typed { declaration, resource, .. } in file.resources().filter(|it| it.is(tendon_arm::DEPLOYMENTS)) {
        out.add(resource.ty.span, format!("`{}` is a deployment written by hand", declaration.name.text))
            .help("make it a `module`, which is checked");
    }
}

pub fn outer_names(file: &File<'_>, out: &mut Findings) {
    for (_, template, _) in with_templates(file).filter(|(.., is_inner)| *is_inner) {
        // A variable that is the whole template is put in its place before the inner scope begins.
        if !matches!(template.unwrapped().kind, ExprKind::Object(_)) {
            continue;
        }
        let mut own = HashSet::default();
        template.walk(&mut |part| match (&part.kind, file.model.symbol(part)) {
            (ExprKind::Lambda { params, .. }, _) => own.extend(params.iter().map(|it| it.id)),
            (ExprKind::For { header, .. }, _) => {
                own.extend(header.index.iter().chain([&header.item]).map(|it| it.id))
            }
            (_, Some(Symbol::Local(local))) if own.contains(&local) => {}
            (ExprKind::Name(name), Some(Symbol::Declared(_) | Symbol::Imported(..) | Symbol::Local(_))) => {
                out.add(part.span, format!("`{name}` is not known inside a template whose scope is `inner`"))
                    .help("pass it in `properties.parameters`, or use a `module`");
            }
            _ => {}
        });
    }
}

pub fn secrets(file: &File<'_>, out: &mut Findings) {
    for (deployment, ..) in with_templates(file).filter(|(.., is_inner)| !is_inner) {
        let found = Secrets::within(file, deployment.object());
        let Some(secret) = found.first() else { continue };
        let what =
            if is_list_call(file, secret) { "the result of a `list` function" } else { "a secure value" };
        let name = &deployment.declaration.name;
        out.add(
            name.span,
            format!("`{}` is evaluated in the outer scope, so its history would show {what}", name.text),
        )
        .help("set `expressionEvaluationOptions.scope` to `'inner'`, or use a `module`");
    }
}
