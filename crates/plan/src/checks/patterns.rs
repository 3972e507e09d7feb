//! Finds the `protect`, `retain` and `ignore` patterns that guard nothing.

use tendon_arm::ResourceId;
use tendon_diagnostics::closest;
use tendon_expand::NodeKind;

use crate::findings::Findings;
use crate::reason::{PatternUse, Reason};
use crate::{Action, Change, Input, Options, Pattern, Purpose};

/// A pattern that can match nothing is a mistake. One that only matches nothing here may be for another stack.
pub(crate) fn patterns(input: Input<'_>, changes: &[Change], findings: &mut Findings) {
    let options = input.options;
    let has_changes = changes.iter().any(|change| change.action != Action::None);
    let may_be_named_later = input.graph.nodes.iter().any(|it| matches!(it.kind, NodeKind::Deferred(_)));
    for pattern in options.targets.iter().filter(|it| !may_be_named_later && !matches_something(input, it)) {
        findings.add_refusal(Reason::NothingToTarget { pattern: pattern.as_str().to_owned() }.into());
    }
    let protect = options.protect.iter().map(|pattern| ("protect", pattern));
    let retain = options.retain.iter().map(|pattern| ("retain", pattern));
    let ignore = options.ignore.iter().map(|ignore| ("ignore", &ignore.resource));
    let own = protect.chain(retain).filter(|(_, pattern)| !options.inherited.contains(pattern));
    for (key, pattern) in own.chain(ignore) {
        if matches_something(input, pattern) || matches_a_type(options, pattern) {
            continue;
        }
        let text = pattern.as_str();
        let nearest = closest(text, spellings(options)).map(Pattern::from);
        let doomed = nearest
            .as_ref()
            .and_then(|it| changes.iter().flat_map(Change::removes).find(|id| it.matches(id)));
        let idle = PatternUse { key, text: text.to_owned(), nearest: nearest.map(String::from) };
        if !could_be_a_name(options, text) {
            findings.add_refusal(Reason::ImpossiblePattern(idle).into());
        } else if let Some(id) = doomed
            && key != "ignore"
        {
            findings.refuse(id, Reason::MistypedPattern(idle));
        } else if has_changes && options.purpose != Purpose::Push && !matches_listed(input, pattern) {
            findings.add_warning(Reason::IdlePattern(idle).into());
        }
    }
}

fn matches_something(input: Input<'_>, pattern: &Pattern) -> bool {
    let declared = input.all_desired().map(|(_, desired)| (&desired.id, Some(&desired.body.json)));
    // What an earlier round has let go of is still among the observed.
    let known = input.state.resources.keys().chain(input.observed.resources.keys());
    declared.chain(known.map(|id| (id, input.live(id)))).any(|(id, body)| {
        let inline = body.into_iter().flat_map(|body| input.listed_children(id, body));
        pattern.matches(id) || inline.into_iter().any(|(child, _)| pattern.matches(&child))
    })
}

/// It may guard what is not the stack's, in a parent that is.
fn matches_listed(input: Input<'_>, pattern: &Pattern) -> bool {
    input
        .observed
        .listings
        .values()
        .flatten()
        .flat_map(|items| items.iter())
        .any(|(id, _)| pattern.matches(id))
}

fn matches_a_type(options: &Options, pattern: &Pattern) -> bool {
    types(options).any(|name| pattern.matches_type(name))
}

fn types(options: &Options) -> impl Iterator<Item = &str> {
    let own = options.rules.own().types.iter().flat_map(|row| &row.names).map(String::as_str);
    own.chain(tendon_catalogue::all().map(|known| known.name() as &str))
}

/// Each type, namespace and last segment of a type.
fn spellings(options: &Options) -> impl Iterator<Item = &str> {
    types(options).flat_map(|name| [Some(name), name.split('/').next(), name.rsplit('/').next()]).flatten()
}

/// Whether some resource that is not in this stack could have this id, name or `type/name`.
fn could_be_a_name(options: &Options, text: &str) -> bool {
    let is_type = |text: &str| matches_a_type(options, &text.into());
    if text.is_empty() || text.trim() != text {
        return false;
    }
    if text.starts_with('*') || (text.starts_with('/') && text.contains('*')) {
        return true;
    }
    if let Ok(id) = ResourceId::parse(text) {
        return id.is_type("Microsoft.Resources/subscriptions") || is_type(&id.resource_type());
    }
    let namespace = text.split('/').next().unwrap_or_default();
    let is_strange =
        namespace.contains('.') && !is_type(namespace) && closest(namespace, spellings(options)).is_none();
    match text.rsplit_once('/') {
        // Nothing is known of the types of a namespace that the catalogue lacks.
        _ if is_strange => !text.contains('@'),
        None => !text.to_lowercase().starts_with("microsoft."),
        // A misspelt child type reads as its parent's type and a name.
        Some((kind, _)) => {
            is_type(kind) && !kind.eq_ignore_ascii_case(namespace_of(kind)) && !is_near_a_child(text)
        }
    }
}

fn is_near_a_child(text: &str) -> bool {
    let Some((parent, name)) = text.rsplit_once('/') else { return false };
    let children = tendon_catalogue::find(parent).into_iter().flat_map(|parent| parent.children());
    closest(name, children.map(|child| child.last_segment())).is_some()
}

/// Empty unless the text starts with one.
fn namespace_of(text: &str) -> &str {
    text.split('/').next().filter(|first| first.contains('.')).unwrap_or_default()
}
