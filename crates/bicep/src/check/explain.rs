//! Compares a value with the type that it must have, and words each mismatch at the part that is wrong.

use smol_str::SmolStr;

use tendon_diagnostics::{Diagnostic, Severity, Span, closest};

use super::Checker;
use super::types::{Access, Kind, Mismatch, Object, Others, Problem, Range, Step, Type, mismatches};
use crate::syntax::{Expr, ExprKind};

/// How many names a message lists.
const MAX_NAMES: usize = 12;

impl Checker<'_> {
    /// Infers the type of `value` and reports where it does not fit. What is missing from the outermost
    /// object is reported at `owner`.
    pub(super) fn expect(&mut self, value: &Expr, expected: &Type, owner: Span) {
        let invalid_before = self.invalid_values;
        let found = self.infer(value);
        // What seems to be missing may be in the part that could not be read.
        let is_whole = self.invalid_values == invalid_before && !self.current().broken;
        for mismatch in mismatches(&found, expected) {
            if is_whole || !matches!(mismatch.problem, Problem::Missing(_) | Problem::NoDiscriminator(_)) {
                self.explain(&mismatch, value, owner);
            }
        }
    }

    pub(super) fn explain(&mut self, mismatch: &Mismatch, value: &Expr, owner: Span) {
        let (key, part) = locate(value, &mismatch.path);
        if let Some(spread) = self.wrong_spread(mismatch, part) {
            return self.report.add(spread.span, worded(mismatch).code("BCP403"));
        }
        let span = match mismatch.problem {
            Problem::Wrong { .. } | Problem::MaybeNull { .. } | Problem::OutOfRange { .. } => part.span,
            Problem::Missing(_) | Problem::NoDiscriminator(_) => key.unwrap_or(owner),
            Problem::Unknown { .. } | Problem::Unwritable(_) => key.unwrap_or(part.span),
        };
        self.report.add(span, worded(mismatch));
    }

    /// The `...items` in an array literal that brings in the wrong kind of item.
    fn wrong_spread<'e>(&self, mismatch: &Mismatch, array: &'e Expr) -> Option<&'e Expr> {
        let (Problem::Wrong { found, .. }, Some(Step::EachItem), ExprKind::Array(items)) =
            (&mismatch.problem, mismatch.path.last(), &array.unwrapped().kind)
        else {
            return None;
        };
        items.iter().find(|it| {
            matches!(it.kind, ExprKind::Spread(_)) && self.type_of(it.id).item().kind() == found.kind()
        })
    }
}

pub(super) fn worded(mismatch: &Mismatch) -> Diagnostic {
    let mut diagnostic = match &mismatch.problem {
        Problem::Wrong { expected, found } => wrong(expected, found, &mismatch.path),
        Problem::MaybeNull { expected } => maybe_null(expected),
        &Problem::OutOfRange { kind, allowed, too_large } => out_of_range(kind, allowed, too_large),
        Problem::Missing(names) => missing(names, &mismatch.path),
        Problem::NoDiscriminator(tagged) => {
            coded("BCP078", format!("`{}` is required, as one of `{}`", tagged.discriminator, tagged.tags()))
        }
        Problem::Unknown { object, meant } => unknown(last_name(&mismatch.path), object, meant.as_deref()),
        Problem::Unwritable(access) => unwritable(last_name(&mismatch.path), *access),
    };
    diagnostic.severity = severity(mismatch.is_error);
    diagnostic
}

pub(super) fn coded(code: &str, message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(message).code(code)
}

pub(crate) fn experimental(what: &str, feature: &str) -> Diagnostic {
    let message =
        format!("`{what}` needs Bicep's experimental feature `{feature}`, which tendon does not support");
    coded("experimental-feature", message)
}

pub(super) fn severity(is_error: bool) -> Severity {
    if is_error { Severity::Error } else { Severity::Warning }
}

/// Names in backticks, sorted and cut short.
pub(super) fn listed<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let mut names: Vec<_> = names.into_iter().collect();
    names.sort_unstable();
    let shown: Vec<_> = names.iter().take(MAX_NAMES).map(|name| format!("`{name}`")).collect();
    match names.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

pub(super) fn maybe_null(expected: &Type) -> Diagnostic {
    Diagnostic::warning(format!("this may be `null`, but `{expected}` is expected"))
        .code("BCP321")
        .help("give a fallback with `??`, or add `!` if it cannot be `null` here")
}

/// Follows `path` as far as the value is written out. Gives the key that names the part, and the part.
fn locate<'a>(value: &'a Expr, path: &[Step]) -> (Option<Span>, &'a Expr) {
    let Some((step, rest)) = path.split_first() else { return (None, value) };
    let inner = value.unwrapped();
    let (key, part) = match (step, &inner.kind) {
        (Step::Property(name), ExprKind::Object(_)) => {
            let Some((key, part)) = inner.properties().find(|(key, _)| key.as_str() == Some(name)) else {
                return (Some(value.span), value);
            };
            (key.span, part)
        }
        (Step::Index(at), ExprKind::Array(items))
            if !items.iter().any(|it| matches!(it.kind, ExprKind::Spread(_))) =>
        {
            let Some(item) = items.get(*at) else { return (None, value) };
            (item.span, item)
        }
        (Step::EachItem, ExprKind::For { body, .. }) => (body.span, &**body),
        _ => return (Some(value.span), value),
    };
    let (inner_key, part) = locate(part, rest);
    (inner_key.or(Some(key)), part)
}

fn last_name(path: &[Step]) -> &str {
    let mut names = path.iter().rev().filter_map(|step| match step {
        Step::Property(name) => Some(&**name),
        Step::Index(_) | Step::EachItem => None,
    });
    names.next().unwrap_or_default()
}

fn wrong(expected: &Type, found: &Type, path: &[Step]) -> Diagnostic {
    let near =
        found.as_text().and_then(|text| closest(text, expected.members().iter().filter_map(Type::as_text)));
    let (code, subject) = match path.last() {
        None => ("BCP033", "the value".to_owned()),
        Some(Step::Property(name)) => (if near.is_some() { "BCP088" } else { "BCP036" }, format!("`{name}`")),
        Some(Step::Index(_) | Step::EachItem) => ("BCP034", "an item of this array".to_owned()),
    };
    // A literal may be a secret, so it is quoted only where it is held against other literals.
    let takes_literals = expected.members().iter().any(|it| it.as_text().is_some() || it.as_int().is_some());
    let found = if takes_literals || found.kind().is_none() { found.clone() } else { found.widened() };
    let mut diagnostic = coded(code, format!("{subject} must be of type `{expected}`, not `{found}`"));
    diagnostic.help = near.map(|near| format!("did you mean `'{near}'`?"));
    diagnostic
}

fn out_of_range(kind: Kind, allowed: Range, too_large: bool) -> Diagnostic {
    let Range { min, max } = allowed;
    match (kind, too_large) {
        (Kind::Int, true) => coded("BCP327", format!("the value is too large: the most allowed is {max}")),
        (Kind::Int, false) => coded("BCP328", format!("the value is too small: the least allowed is {min}")),
        (_, true) => coded("BCP332", format!("the value is too long: its length may be at most {max}")),
        (_, false) => coded("BCP333", format!("the value is too short: its length must be at least {min}")),
    }
}

fn missing(names: &[SmolStr], path: &[Step]) -> Diagnostic {
    let owner = match path.last() {
        Some(Step::Property(name)) => format!("`{name}`"),
        _ => "this object".to_owned(),
    };
    coded("BCP035", format!("{owner} lacks the required {}", listed(names.iter().map(|name| &**name))))
}

fn unknown(name: &str, object: &Object, meant: Option<&str>) -> Diagnostic {
    let message = match object.others {
        Others::None => format!("the property `{name}` is not allowed here"),
        _ => format!("the type of this object has no property `{name}`"),
    };
    match meant {
        Some(near) => coded("BCP089", message).help(format!("did you mean `{near}`?")),
        None if object.writable().next().is_none() => coded("BCP037", message),
        None => coded("BCP037", message).note(format!("it takes {}", listed(object.writable()))),
    }
}

pub(super) fn unwritable(name: &str, access: Access) -> Diagnostic {
    match access {
        Access::Unlisted => {
            coded("BCP187", format!("the type does not list `{name}`, though Azure may know it"))
        }
        Access::NotOnExisting => coded("BCP173", format!("an `existing` resource cannot set `{name}`")),
        _ => coded("BCP073", format!("`{name}` is read-only")),
    }
}
