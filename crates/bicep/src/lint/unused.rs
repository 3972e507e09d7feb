//! Declarations that nothing names.

use foldhash::HashSet;
use tendon_arm::Json;

use super::{Edit, File, Findings};
use crate::bind::Symbol;
use crate::check::types::Export;
use crate::syntax::{DeclKind, Declaration, Expr, ExprKind, ImportItem};

pub fn used_symbols(file: &File<'_>) -> HashSet<Symbol> {
    let mut used: HashSet<_> = file.exprs().filter_map(|expr| file.model.symbol(expr)).collect();
    file.for_each_type(|ty| used.extend(file.model.bindings.symbol(ty.id)));
    // A name may stand in the text that could not be read.
    let unread = file.exprs().filter(|expr| matches!(expr.kind, ExprKind::Missing)).map(|expr| expr.span);
    let refused = file.program.declarations.iter().filter(|it| matches!(it.kind, DeclKind::Missing));
    let paths =
        file.program.declarations.iter().filter_map(|it| it.path().or(it.as_resource().map(|it| &it.ty)));
    let interpolated = paths.filter(|it| it.text.is_none()).map(|it| it.span);
    let set_aside = file.program.set_aside.iter().map(|it| it.span);
    let spans = unread.chain(refused.map(|it| it.span)).chain(interpolated).chain(set_aside);
    let texts = spans.map(|span| file.text(span));
    let words: HashSet<_> =
        texts.flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && c != '_')).collect();
    if !words.is_empty() {
        used.extend(
            file.declarations().filter(|it| words.contains(&*it.name.text)).map(|it| Symbol::Declared(it.id)),
        );
    }
    used
}

fn unused<'a>(
    file: &File<'a>,
    is_of_kind: impl Fn(&DeclKind) -> bool,
) -> impl Iterator<Item = &'a Declaration> {
    // To take the name of a namespace is an error of its own.
    file.declarations().filter(|it| !matches!(&*it.name.text, "az" | "sys")).filter(move |it| {
        is_of_kind(&it.kind) && !file.is_used(Symbol::Declared(it.id)) && it.decorator("export").is_none()
    })
}

/// No fix, since callers may pass it.
pub fn parameters(file: &File<'_>, out: &mut Findings) {
    for Declaration { name, .. } in unused(file, |kind| matches!(kind, DeclKind::Param { .. })) {
        out.add(name.span, format!("the parameter `{}` is never used", name.text));
    }
}

pub fn variables(file: &File<'_>, out: &mut Findings) {
    // Azure evaluates every variable, so one that may call `fail()`, or look up a missing key, guards the deployment.
    let may_fail = |expr: &Expr| match (&expr.kind, file.model.built_in_call(expr)) {
        (_, Some((name, _))) => matches!(name, "fail" | "readEnvironmentVariable"),
        (ExprKind::Call { base, .. }, None) => {
            base.as_ref().is_none_or(|base| file.analysis.instance(base).is_none())
        }
        (ExprKind::Index { safe: false, .. }, _) => true,
        _ => false,
    };
    for variable in unused(file, |kind| matches!(kind, DeclKind::Var { .. })) {
        let finding =
            out.add(variable.name.span, format!("the variable `{}` is never used", variable.name.text));
        if !variable.expressions().any(|value| value.any(&may_fail)) {
            finding.fix(Edit::remove(file, file.whole(variable)));
        }
    }
}

pub fn types(file: &File<'_>, out: &mut Findings) {
    for ty in unused(file, |kind| matches!(kind, DeclKind::Type(_))) {
        out.add(ty.name.span, format!("the type `{}` is never used", ty.name.text))
            .fix(Edit::remove(file, file.whole(ty)));
    }
}

/// No fix: the declaration may be what keeps a stack from deleting the resource.
pub fn existing_resources(file: &File<'_>, out: &mut Findings) {
    let holders: HashSet<_> = file.declarations().filter_map(|it| it.as_resource()?.nested_in).collect();
    for resource in
        unused(file, |kind| matches!(kind, DeclKind::Resource(it) if it.existing && it.nested_in.is_none()))
    {
        if !holders.contains(&resource.id) {
            out.add(
                resource.name.span,
                format!("the `existing` resource `{}` is never used", resource.name.text),
            );
        }
    }
}

pub fn imports(file: &File<'_>, out: &mut Findings) {
    for declaration in &file.program.declarations {
        let (DeclKind::Import(import), Some(template)) =
            (&declaration.kind, file.model.template(declaration.id))
        else {
            continue;
        };
        // An imported variable is evaluated as the file's own are, and may be a guard as they may.
        let may_guard = has_expression(&template["variables"]);
        let is_guard = |item: &ImportItem| {
            let export =
                file.analysis.interface_of(declaration.id).and_then(|it| it.export(&item.original.text));
            may_guard && matches!(export, Some(Export::Variable(_)))
        };
        let whole = Edit::remove(file, file.whole(declaration));
        let message = |name: &str| format!("the import `{name}` is never used");
        if import.wildcard && !file.is_used(Symbol::Declared(declaration.id)) {
            let finding = out.add(declaration.name.span, message(&declaration.name.text));
            if !may_guard {
                finding.fix(whole.clone());
            }
        }
        let items = import.items.iter().enumerate();
        let unused: Vec<_> =
            items.filter(|(at, _)| !file.is_used(Symbol::Imported(declaration.id, *at))).collect();
        let goes_whole = unused.len() == import.items.len() && !import.items.iter().any(is_guard);
        for (_, item) in &unused {
            let finding = out.add(item.name.span, message(&item.name.text));
            if goes_whole {
                finding.fix(whole.clone());
            } else if !is_guard(item) {
                finding.fix(Edit::remove(file, item.original.span.to(item.name.span)));
            }
        }
    }
}

fn has_expression(value: &Json) -> bool {
    match value {
        Json::String(text) => text.starts_with('['),
        Json::Array(items) => items.iter().any(has_expression),
        Json::Object(members) => members.values().any(has_expression),
        Json::Null | Json::Bool(_) | Json::Number(_) => false,
    }
}
