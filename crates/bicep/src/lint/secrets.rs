//! Secrets that would be stored or shown, and values that should be secrets. No message quotes a value.

use std::sync::Arc;

use foldhash::HashSet;
use tendon_catalogue::Step;

use super::file::member;
use super::{File, Findings};
use crate::check::types::{Kind, Nature, Others, Type};
use crate::syntax::{DeclKind, Declaration, Expr, ExprKind, FileKind};

const SECRET_WORDS: [&str; 5] = ["password", "pwd", "secret", "accountkey", "acctkey"];
/// Names that are about a secret, and hold none.
const HARMLESS_WORDS: [&str; 5] =
    ["secretpermissions", "secretversion", "secreturi", "secreturl", "secretname"];
const SCRIPT_HOSTS: [&str; 3] = [
    "Microsoft.Compute/virtualMachines/extensions",
    "Microsoft.Compute/virtualMachineScaleSets/extensions",
    "Microsoft.HybridCompute/machines/extensions",
];

/// `listKeys(…)` or `resource.listKeys()`.
pub fn is_list_call(file: &File<'_>, expr: &Expr) -> bool {
    let ExprKind::Call { base, name, .. } = &expr.kind else { return false };
    let is_resource =
        |base: &Expr| file.model.behind(base).is_ok_and(|id| file.program[id].as_resource().is_some());
    name.text.starts_with("list")
        && (file.model.built_in_call(expr).is_some()
            || base.as_ref().is_some_and(|base| file.analysis.instance(base).is_some() || is_resource(base)))
}

/// Whether the type, or a part of it, is secure. `seen` ends a type that holds itself, or shares its parts.
fn holds_secret(ty: &Type, seen: &mut HashSet<usize>) -> bool {
    const MAX_PARTS: usize = 1000;
    let mut is_new = |address: *const ()| seen.len() < MAX_PARTS && seen.insert(address.addr());
    match ty {
        _ if ty.is_secure() => true,
        Type::Array(item, _) if is_new(Arc::as_ptr(item).cast()) => holds_secret(item, seen),
        Type::Tuple(parts) | Type::Union(parts) if is_new(parts.as_ptr().cast()) => {
            parts.iter().any(|it| holds_secret(it, seen))
        }
        Type::Tagged(tagged) if is_new(Arc::as_ptr(tagged).cast()) => {
            tagged.variants.iter().any(|(_, it)| holds_secret(it, seen))
        }
        Type::Object(object)
            if matches!(object.nature, Nature::Plain) && is_new(Arc::as_ptr(object).cast()) =>
        {
            object.properties().iter().any(|it| holds_secret(&it.ty, seen))
                || matches!(&object.others, Others::Typed(others) if holds_secret(others, seen))
        }
        _ => false,
    }
}

/// Finds the parts of an expression that are secure by their type, or that come from a `list` function.
pub struct Secrets<'f, 'a> {
    file: &'f File<'a>,
    found: Vec<&'a Expr>,
}

impl<'f, 'a> Secrets<'f, 'a> {
    pub fn within(file: &'f File<'a>, expr: &'a Expr) -> Vec<&'a Expr> {
        let mut secrets = Self { file, found: Vec::new() };
        secrets.visit(expr, true);
        secrets.found
    }

    /// Of the base of an access, only the part that is read counts, unless it is secure as a whole.
    fn visit(&mut self, expr: &'a Expr, is_used_whole: bool) {
        let ty = self.file.type_of(expr);
        let is_secret =
            || if is_used_whole { holds_secret(ty, &mut HashSet::default()) } else { ty.is_secure() };
        match &expr.kind {
            ExprKind::Name(_) | ExprKind::Property { .. } | ExprKind::Index { .. } if is_secret() => {
                self.found.push(expr)
            }
            ExprKind::Property { base, .. } => self.visit(base, false),
            ExprKind::Index { base, index, .. } => {
                self.visit(base, false);
                self.visit(index, true);
            }
            ExprKind::Paren(inner) | ExprKind::NonNull(inner) => self.visit(inner, is_used_whole),
            ExprKind::Call { name, .. } if name.text == "nameof" => {}
            _ if is_list_call(self.file, expr) => self.found.push(expr),
            _ => expr.for_each_child(|child| self.visit(child, true)),
        }
    }
}

fn is_secure(file: &File<'_>, declaration: &Declaration) -> bool {
    declaration.decorator("secure").is_some() || file.analysis.declared_type(declaration.id).is_secure()
}

fn describe(file: &File<'_>, secret: &Expr) -> String {
    match &secret.kind {
        ExprKind::Call { name, .. } => format!("what `{}()` gives", name.text),
        _ => format!("the secure `{}`", file.text(secret.span).lines().next().unwrap_or_default()),
    }
}

pub fn outputs(file: &File<'_>, out: &mut Findings) {
    let help = "mark the output `@secure()`, since a deployment's history shows its other outputs";
    for output in file.declarations() {
        let DeclKind::Output { value, .. } = &output.kind else { continue };
        // One secure part makes Azure withhold the whole output.
        if is_secure(file, output)
            || holds_secret(file.analysis.declared_type(output.id), &mut HashSet::default())
        {
            continue;
        }
        let name = &output.name.text;
        if name.to_ascii_lowercase().contains("password") {
            out.add(file.whole(output), format!("the output `{name}` is named like a secret")).help(help);
        }
        for secret in Secrets::within(file, value) {
            out.add(secret.span, format!("the output `{name}` may show {}", describe(file, secret)))
                .help(help);
        }
    }
}

pub fn commands(file: &File<'_>, out: &mut Findings) {
    for extension in file.deployed().filter(|it| SCRIPT_HOSTS.iter().any(|ty| it.is(ty))) {
        let kind =
            member(extension.object(), &["properties", "type"]).and_then(|(_, it)| file.constant_text(it));
        if kind.is_some_and(|kind| kind.to_ascii_lowercase().starts_with("customscript"))
            && let Some((key, command)) =
                member(extension.object(), &["properties", "settings", "commandToExecute"])
            && let Some(secret) = Secrets::within(file, command).first()
        {
            out.add(key.span, format!("whoever can read this extension sees {}", describe(file, secret)))
                .help("move `commandToExecute` to `protectedSettings`");
        }
    }
}

pub fn defaults(file: &File<'_>, out: &mut Findings) {
    for parameter in file.declarations() {
        let DeclKind::Param { default: Some(default), .. } = &parameter.kind else { continue };
        let is_harmless = || match &default.kind {
            ExprKind::Missing => true,
            ExprKind::String(text) => text.is_empty(),
            ExprKind::Object(members) if members.is_empty() => true,
            ExprKind::Name(_) => file.named(default).is_some_and(|other| is_secure(file, other)),
            _ => default.any(&|part| matches!(file.model.built_in_call(part), Some(("newGuid", _)))),
        };
        if is_secure(file, parameter) && !is_harmless() {
            out.add(
                default.span,
                format!("anyone who can read the template sees the default of `{}`", parameter.name.text),
            )
            .help("remove it, or make it empty or `newGuid()`");
        }
    }
}

pub fn parameters(file: &File<'_>, out: &mut Findings) {
    for parameter in file.declarations() {
        let DeclKind::Param { default, .. } = &parameter.kind else { continue };
        let (name, ty) =
            (parameter.name.text.to_ascii_lowercase(), file.analysis.declared_type(parameter.id));
        let has = |words: [&str; 5]| words.iter().any(|word| name.contains(word));
        let can_be_secure = !ty.is_nullable() && matches!(ty.kind(), Some(Kind::String | Kind::Object));
        let why = if has(SECRET_WORDS) && !has(HARMLESS_WORDS) && can_be_secure {
            "is named like a secret"
        } else if default.as_ref().and_then(|it| file.named(it)).is_some_and(|other| is_secure(file, other)) {
            "takes its default from a secure parameter"
        } else {
            continue;
        };
        if !is_secure(file, parameter) {
            out.add(parameter.name.span, format!("`{}` {why}, and is not `@secure()`", parameter.name.text));
        }
    }
}

pub fn assignments(file: &File<'_>, out: &mut Findings) {
    let using = file.program.declarations.iter().find(|it| matches!(it.kind, DeclKind::Using(_)));
    let Some(template) = using.and_then(|using| file.analysis.interface_of(using.id)) else { return };
    let is_secure = |assignment: &Declaration| {
        template.parameter(&assignment.name.text).map(|ty| holds_secret(&ty, &mut HashSet::default()))
    };
    let secure_name = |expr: &Expr| {
        let named = file.named(expr).filter(|it| matches!(it.kind, DeclKind::Assignment(_)))?;
        template.parameter(&named.name.text)?.is_secure().then_some(&named.name.text)
    };
    let traced = file.trace(secure_name);
    for assignment in file.declarations() {
        if let DeclKind::Assignment(value) = &assignment.kind
            && is_secure(assignment) == Some(false)
            && let Some(secret) = traced.within(file, value, secure_name)
        {
            out.add(value.span, format!("`{}` is not secure, and is made from the secure `{secret}`", assignment.name.text))
                .help("mark it `@secure()` in the template, since a deployment's history shows the other parameters");
        }
    }
}

pub fn admin_user_name(file: &File<'_>, out: &mut Findings) {
    for node in file.nodes.iter().filter(|node| node.owner.as_resource().is_some()) {
        for (key, value) in node.expr.properties() {
            let is_user = key.as_str().is_some_and(|key| key.eq_ignore_ascii_case("adminUsername"));
            if is_user && file.type_of(value).as_text().is_some() {
                out.add(value.span, "the administrator's name is written in the template")
                    .help("take it from a parameter");
            }
        }
    }
}

/// The values that object and array literals give to a path.
fn written_at<'a>(value: &'a Expr, steps: &[Step], visit: &mut impl FnMut(&'a Expr)) {
    let Some((step, rest)) = steps.split_first() else { return visit(value) };
    let value = value.unwrapped();
    match (step, &value.kind) {
        (_, ExprKind::Ternary { then, otherwise, .. }) => {
            [then, otherwise].into_iter().for_each(|it| written_at(it, steps, visit))
        }
        (Step::Member(name), _) => {
            member(value, &[name]).into_iter().for_each(|(_, it)| written_at(it, rest, visit))
        }
        (Step::Values, _) => value.properties().for_each(|(_, it)| written_at(it, rest, visit)),
        (Step::Items, ExprKind::Array(items)) => items.iter().for_each(|it| written_at(it, rest, visit)),
        (Step::Items, ExprKind::For { body, .. }) => written_at(body, rest, visit),
        (Step::Items, _) => {}
    }
}

/// Whether the value may be text that the template, or a parameter that is not secure, gives away.
fn is_exposed<'a>(file: &File<'a>, value: &'a Expr) -> bool {
    let value = file.value(value);
    if let ExprKind::Ternary { then, otherwise, .. } = &value.kind {
        return [then, otherwise].into_iter().any(|branch| is_plain_text(file, file.value(branch)));
    }
    is_plain_text(file, value)
}

fn is_plain_text<'a>(file: &File<'a>, value: &'a Expr) -> bool {
    let ty = file.type_of(value);
    let is_secret_variable = |part: &Expr| {
        let values = file
            .named(part)
            .filter(|it| matches!(it.kind, DeclKind::Var { .. }))
            .map(Declaration::expressions);
        values.into_iter().flatten().any(|value| !Secrets::within(file, value).is_empty())
    };
    ty.kind() == Some(Kind::String)
        && ty.as_text() != Some("")
        && file.analysis.is_known_at_start(value)
        && Secrets::within(file, value).is_empty()
        && !value.any(&is_secret_variable)
}

pub fn inputs(file: &File<'_>, out: &mut Findings) {
    for resource in file.deployed() {
        for path in tendon_catalogue::find(&resource.ty.name).into_iter().flat_map(|ty| ty.secrets()) {
            written_at(resource.object(), &path.steps().collect::<Vec<_>>(), &mut |value| {
                if is_exposed(file, value) {
                    out.add(value.span, format!("`{path}` is a secret, and this value is not secure"))
                        .help("take it from a `@secure()` parameter");
                }
            });
        }
    }
}

/// Only with `moduleExtensionConfigs` does a deployment stack keep an extension's settings.
pub fn extension_settings(file: &File<'_>, out: &mut Findings) {
    if !file.model.config.enables("moduleExtensionConfigs") || file.program.kind != FileKind::Bicep {
        return;
    }
    let providers = &file.model.extensions.providers;
    let own = providers.iter().flat_map(|provider| file.program[provider.declaration].expressions());
    let passed = file.modules().filter_map(|(_, body)| body.object.property("extensionConfigs"));
    for settings in own.chain(passed.flat_map(Expr::properties).map(|(_, settings)| settings)) {
        for (key, value) in settings.properties() {
            let is_reference = match &value.kind {
                ExprKind::Call { name, .. } => name.text == "getSecret",
                ExprKind::Property { base, .. } => {
                    matches!(&base.kind, ExprKind::Property { name, .. } if name.text == "config")
                }
                _ => false,
            };
            if let Some(name) =
                key.as_str().filter(|name| providers.iter().any(|it| it.is_secure_setting(name)))
                && !is_reference
            {
                out.add(
                    value.span,
                    format!("a deployment stack takes the secure `{name}` only from `getSecret()`"),
                );
            }
        }
    }
}
