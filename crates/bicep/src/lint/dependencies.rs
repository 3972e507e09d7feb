//! What a resource waits for: entries of `dependsOn` that say nothing, and parents that only a name reveals.

use foldhash::{HashMap, HashSet};

use super::file::Typed;
use super::{Edit, File, Findings};
use crate::syntax::{DeclId, DeclKind, Declaration, Expr, ExprKind};

/// The resources and modules that the declaration names outside its `dependsOn`, also by way of variables and
/// `existing` resources, and its parents.
fn implied_by(file: &File<'_>, declaration: &Declaration) -> HashSet<DeclId> {
    let (mut seen, mut open) = (HashSet::default(), vec![declaration]);
    while let Some(user) = open.pop() {
        let listed = user.body().and_then(|body| body.object.property("dependsOn")).map(|list| list.id);
        let mut named: Vec<_> = file.analysis.parent(user.id).into_iter().collect();
        let mut parts: Vec<&Expr> = user.expressions().collect();
        while let Some(part) = parts.pop() {
            if Some(part.id) != listed && !matches!(file.model.built_in_call(part), Some(("nameof", _))) {
                named.extend(file.named(part).map(|it| it.id));
                // `holder::child` waits for the child, which may be `existing`.
                if !matches!(part.kind, ExprKind::Nested { .. }) {
                    part.for_each_child(|child| parts.push(child));
                }
            }
        }
        for other in named.into_iter().filter(|&id| seen.insert(id)).map(|id| &file.program[id]) {
            if matches!(other.kind, DeclKind::Var { .. }) || other.as_resource().is_some_and(|it| it.existing)
            {
                open.push(other);
            }
        }
    }
    seen
}

pub fn implied(file: &File<'_>, out: &mut Findings) {
    for declaration in &file.program.declarations {
        let mut properties = declaration.body().into_iter().flat_map(|body| body.object.properties());
        let Some((key, list)) = properties.find(|(key, _)| key.as_str() == Some("dependsOn")) else {
            continue;
        };
        let ExprKind::Array(entries) = &list.kind else { continue };
        let mut implied = implied_by(file, declaration);
        // Only a read waits for an `existing` resource.
        implied.retain(|&id| !file.program[id].as_resource().is_some_and(|it| it.existing));
        let mut needless = Vec::new();
        for entry in entries {
            let Some(other) =
                file.named(entry).filter(|it| it.body().is_some_and(|body| body.header.is_none()))
            else {
                continue;
            };
            if !implied.insert(other.id) {
                needless.push((entry, &other.name.text));
            }
        }
        let whole = Edit::remove(file, key.span.to(list.span));
        let goes_whole = needless.len() == entries.len() && whole.keeps_comments(file);
        for (entry, other) in needless {
            let edit = if goes_whole { whole.clone() } else { Edit::remove(file, entry.span) };
            let message = format!("`{}` waits for `{other}` without this entry", declaration.name.text);
            out.add(entry.span, message).fix(edit);
        }
    }
}

/// A name as its source spells it, with `${…}` around each computed part.
fn spelled(file: &File<'_>, name: &Expr) -> String {
    match &name.kind {
        ExprKind::String(text) => text.to_string(),
        ExprKind::Interpolated { texts, holes } => {
            let holes =
                holes.iter().map(|hole| format!("${{{}}}", file.text(hole.span))).chain([String::new()]);
            texts.iter().zip(holes).map(|(text, hole)| format!("{text}{hole}")).collect()
        }
        _ => format!("${{{}}}", file.text(name.span)),
    }
}

/// No fix, since `parent` also brings the parent's scope.
pub fn parents_in_names(file: &File<'_>, out: &mut Findings) {
    let has_whole_name = |it: &Typed<'_>| {
        it.ty.name.matches('/').nth(1).is_some() && file.analysis.parent(it.declaration.id).is_none()
    };
    let children: Vec<_> = file.resources().filter(has_whole_name).collect();
    if children.is_empty() {
        return;
    }
    let mut parents = HashMap::default();
    for parent in file.resources().filter(|it| it.resource.body.header.is_none()) {
        let symbol = &parent.declaration.name.text;
        let own = parent.object().property("name").map(|name| spelled(file, name));
        for name in own.into_iter().chain([format!("${{{symbol}.name}}")]) {
            parents.entry((parent.ty.name.to_lowercase(), name)).or_insert(symbol);
        }
    }
    for child in children {
        let Some(name) = child.object().property("name") else { continue };
        let (spelled, ty) = (spelled(file, name), child.ty.name.to_lowercase());
        let Some(((start, _), (ty, _))) = spelled.rsplit_once('/').zip(ty.rsplit_once('/')) else { continue };
        if let Some(parent) = parents.get(&(ty.to_owned(), start.to_owned())) {
            out.add(name.span, format!("this name repeats that of its parent, `{parent}`"))
                .help(format!("write `parent: {parent}`, and only the last part of the name"));
        }
    }
}
