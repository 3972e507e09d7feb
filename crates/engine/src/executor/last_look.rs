//! The last look before an update or a deployment: a write removes only what its plan showed.

use std::collections::HashSet;

use futures::{StreamExt, TryStreamExt, stream};
use tendon_arm::{Json, Marked, ResourceId};
use tendon_expand::{Desired, NodeKind};
use tendon_plan::{Body, Change, Observation, Problem, Reason};

use super::prepare::{Halt, halt};
use crate::survey::Round;

/// Reads a resource again before its update, unless the plan's read is as good. What has come since is then
/// carried too, and what cannot be carried stops the write.
pub(super) async fn look_again(round: &Round<'_>, desired: &Desired, sent: &Body) -> Result<(), Halt> {
    let (sides, id) = (&round.sides, &desired.id);
    let (observer, rules) = (&sides.observer, sides.context.rules(id));
    let was_denied = observer.observed().denials.contains_key(id) && !rules.additive;
    let is_touched = observer.is_touched(id);
    let is_current = observer.is_fresh()
        && !is_touched
        && observer.version_of(id).is_some_and(|it| it.eq_ignore_ascii_case(&desired.api_version))
        && !sides.view(|input| input.is_shared(id));
    let is_there = observer.observed().body(id).is_some() && desired.options.submitted.is_none();
    if !was_denied && (is_current || !is_there) {
        return Ok(());
    }
    let removals = || sides.view(|input| input.removals(&round.verdicts, desired, sent));
    let shown = removals();
    let read = observer.read(id, Some(&desired.api_version)).await.map_err(|error| halt(sides, error))?;
    let denial = observer.observed().denials.get(id).map(|it| it.answer.clone());
    match (read, denial) {
        (present @ Observation::Present { .. }, _) => observer.note(id, present),
        (_, Some(_)) if sides.view(|input| input.is_redeployed(desired)) => {}
        (Observation::Unreadable(answer), _) | (_, Some(answer)) => {
            return Err(Problem::about(id, Reason::UnreadBeforeWrite { answer }).into());
        }
        // A 404 may be a lagging replica, so what was seen before is the better guess.
        (Observation::Absent | Observation::Opaque, None) => {}
    }
    // The place of an item in its list is no part of what was shown.
    let is_same = |(a, old): &(String, Option<Json>), (b, new): &(String, Option<Json>)| {
        old == new && (a == b || (a.ends_with(']') && b.ends_with(']')))
    };
    let mut unseen = removals();
    unseen.retain(|new| !shown.iter().any(|old| is_same(old, new)));
    // What this run's own writes have added to it was no one else's.
    if unseen.is_empty() || (is_touched && !was_denied) {
        return Ok(());
    }
    check_dropped_children(round, id, &desired.body, sent)?;
    Err(Problem::about(id, Reason::NewValues { paths: unseen.into_iter().map(|(path, _)| path).collect() })
        .into())
}

/// The same for all that a deployment writes over. Azure's engine carries nothing, so any new value stops it.
pub(super) async fn look_before_deploying(round: &Round<'_>) -> Result<(), Halt> {
    let (sides, observer) = (&*round.sides, &round.sides.observer);
    let mut declared = Vec::new();
    for node in &round.graph.nodes {
        match &node.kind {
            NodeKind::Resource(desired) => {
                let written = desired
                    .with_inner()
                    .filter(|it| !it.options.only_if_not_exists && it.options.submitted.is_none());
                declared.extend(written.map(|it| (&it.id, Some(it))));
            }
            NodeKind::Deferred(deferred) => declared.extend(deferred.id.iter().map(|id| (id, None))),
            _ => {}
        }
    }
    declared.retain(|(id, _)| !observer.is_fresh() || sides.view(|input| input.is_shared(id)));
    let looks = stream::iter(declared).map(|(id, desired)| look_for_losses(round, id, desired));
    looks.buffered(sides.context.settings.parallelism).try_collect().await
}

/// Without `desired`, the resource is deferred, and taken to be written as it was last time.
async fn look_for_losses(round: &Round<'_>, id: &ResourceId, desired: Option<&Desired>) -> Result<(), Halt> {
    let (sides, observer) = (&*round.sides, &round.sides.observer);
    let seen = observer.observed().resources.get(id).cloned();
    let Some(ref seen @ Observation::Present { ref api_version, .. }) = seen else { return Ok(()) };
    let now = match observer.read(id, Some(api_version)).await.map_err(|error| halt(sides, error))? {
        now @ Observation::Present { .. } if now != *seen => now,
        Observation::Unreadable(answer) => {
            return Err(Problem::about(id, Reason::UnreadBeforeWrite { answer }).into());
        }
        _ => return Ok(()),
    };
    let sealed = desired.map(|it| sides.context.secrets().seal(&it.body));
    let Some(body) = sealed.or_else(|| sides.journal.record_of(id)?.sent) else { return Ok(()) };
    let version = desired.map_or(api_version, |it| &it.api_version);
    let losses = || {
        sides.view(|input| {
            let paths = input.removals_by_deployment(&round.verdicts, id, &body);
            (input.lost_in_deployment(id, version, &body), paths)
        })
    };
    let (shown_children, shown_paths) = losses();
    observer.note(id, now);
    let (children, mut paths) = losses();
    // The swaps and the records of this round rest on what its plan saw.
    observer.note(id, seen.clone());
    if let Some(child) =
        children.into_iter().find(|it| !shown_children.contains(it) && !sides.journal.owns(it))
    {
        return Err(Problem::about(id, Reason::NewChild { child }).into());
    }
    // By place alone: a value that Azure keeps moving would otherwise stop every deployment.
    paths.retain(|path| !shown_paths.contains(path));
    if paths.is_empty() { Ok(()) } else { Err(Problem::about(id, Reason::NewValues { paths }).into()) }
}

/// A parent's write removes only the children that the plan showed it to remove.
pub(super) fn check_dropped_children(
    round: &Round<'_>,
    id: &ResourceId,
    planned: &Marked,
    sent: &Body,
) -> Result<(), Halt> {
    let mut dropped = round.sides.view(|input| input.dropped_children(&round.verdicts, id, sent));
    if !dropped.is_empty() {
        let shown: HashSet<_> = round.plan.changes.iter().flat_map(Change::removes).collect();
        dropped.retain(|child| !shown.contains(child));
    }
    match dropped.first() {
        None => Ok(()),
        Some(_) if !planned.is_known() => Err(Halt::Later),
        Some(child) => Err(Problem::about(id, Reason::NewChild { child: child.clone() }).into()),
    }
}
