//! Describes what was decided as changes: one for each resource, with its reason and its undo.

use std::collections::{HashMap, HashSet};

use indexmap::IndexSet;
use tendon_arm::ResourceId;
use tendon_expand::{Deferred, Desired, NodeKind};

use crate::body::{Body, Tree};
use crate::calls::Calls;
use crate::compare::{additions, settable, template_changes};
use crate::fate::Fate;
use crate::findings::Findings;
use crate::inventory::Inventory;
use crate::obstacles::{Kind, Obstacle};
use crate::planner::Decided;
use crate::reason::{Note, Stay};
use crate::rotation::secrets_of;
use crate::{Action, Change, Diff, Input, Kept, Lasting, Motive, Undo, Verdict};

/// The holders that are deleted and made again, each with the resource that takes its key.
type Remade<'a> = HashMap<&'a ResourceId, &'a ResourceId>;

pub(crate) fn describe(decided: &Decided<'_>, findings: &Findings) -> Vec<Change> {
    let Decided { inventory, fates, swaps, .. } = decided;
    let mut replacing: HashMap<&ResourceId, Vec<&Obstacle<'_>>> = HashMap::new();
    let mut remade = Remade::new();
    for obstacle in swaps.all.iter().flat_map(|swap| &swap.obstacles) {
        if is_replacement(inventory, obstacle) {
            let taker = inventory.id_of(obstacle.write);
            replacing.entry(taker).or_default().push(obstacle);
            if obstacle.remakes(inventory) {
                remade.entry(&obstacle.holder).or_insert(taker);
            }
        }
    }
    let mut changes = Vec::new();
    let (mut conditional, mut in_modules) = (HashSet::new(), HashSet::new());
    let mut calls = Calls::of(inventory.input.graph);
    for (index, node) in inventory.input.graph.nodes.iter().enumerate() {
        let first = changes.len();
        match &node.kind {
            NodeKind::Resource(desired) if inventory.verdicts.writes_of(&desired.id)[0] == index => {
                let obstacles = replacing.get(&desired.id).map_or(&[][..], Vec::as_slice);
                changes.push(declared(decided, index, desired, obstacles, &remade));
                changes.extend(dropped_children(inventory, &desired.id));
            }
            NodeKind::Deferred(Deferred { id: Some(id), .. })
                if fates.get(id) == Some(&Fate::Conditional) && conditional.insert(id) =>
            {
                changes.push(Change { uncertain: true, ..undeclared(inventory, id, &Fate::Conditional) });
            }
            NodeKind::Deferred(deferred) => {
                let reason = Motive::Unresolved(deferred.what);
                let change = Change::unnamed(deferred.resource_type.clone(), Action::Deferred, reason);
                changes.push(Change { id: deferred.id.clone(), ..change });
            }
            NodeKind::Resource(_) | NodeKind::Existing(_) | NodeKind::Barrier => {}
        }
        for change in &mut changes[first..] {
            change.module = node.module.to_vec();
            change.source = node.location.as_ref().map(ToString::to_string);
            change.part = node.key.part().map(str::to_owned);
        }
        changes.extend(crate::submitted::changes(inventory, index, &mut in_modules));
        for change in &mut changes[first..] {
            change.calls = calls.around(node);
        }
    }
    let replaced: HashSet<ResourceId> = changes.iter().flat_map(|change| change.replaces.clone()).collect();
    for (id, fate) in fates.iter() {
        let outsiders = inventory.input.outsiders;
        let is_other_jobs = matches!(fate, Fate::Keep(_)) && inventory.input.is_left_alone(id);
        if !matches!(fate, Fate::Dropped | Fate::Conditional) && !replaced.contains(id) && !is_other_jobs {
            let mut change = undeclared(inventory, id, fate);
            change.uncertain = change.action == Action::Delete && fates.is_uncertain(id);
            change.source = outsiders.leavers.get(id).map(|leaver| leaver.file.clone());
            changes.push(change);
        }
    }
    for change in &mut changes {
        if let Some(id) = &change.id {
            change.is_missing = change.action == Action::Deferred && inventory.input.observed.is_absent(id);
            change.notes.extend(findings.notes_of(id).cloned());
            if change.part.is_none() {
                change.part = inventory.input.members.of(id).map(|member| member.name.clone());
            }
        }
    }
    changes
}

/// What only uses a dropped child goes first, a network does not replace a subnet that makes room for a listed
/// one, and a parked holder that is written again is only updated.
fn is_replacement(inventory: &Inventory<'_>, obstacle: &Obstacle<'_>) -> bool {
    !matches!(obstacle.kind, Kind::InUse(_))
        && !obstacle.holder.is_within(inventory.id_of(obstacle.write))
        && (obstacle.deletes() || obstacle.move_of_holder(inventory).is_none())
}

/// What is made anew starts from its declaration, so all that someone has set on the one before goes.
fn add_lost_with_predecessor(
    input: Input<'_>,
    id: &ResourceId,
    body: &Body,
    obstacles: &[&Obstacle<'_>],
    change: &mut Change,
) {
    let before = match obstacles {
        [only] if input.live(id).is_none() && only.holder.is_type(&change.resource_type) => &only.holder,
        _ => id,
    };
    for loss in input.losses(before, body) {
        if loss.diff.undeclared && change.diffs.iter().all(|shown| shown.path != loss.diff.path) {
            change.diffs.push(loss.diff);
        }
    }
}

/// What is deleted or parked for `id`. A holder that is made again shows its own delete, and that of all in it.
fn replaced_by(decided: &Decided<'_>, id: &ResourceId, remade: &Remade<'_>) -> Vec<ResourceId> {
    let shown_on = |taker: &ResourceId, gone: &ResourceId| {
        let mut around = std::iter::once(gone.clone()).chain(gone.ancestors());
        let holder = if remade.is_empty() { None } else { around.find(|it| remade.contains_key(it)) };
        holder.as_ref().unwrap_or(taker) == id
    };
    let mut replaced = IndexSet::new();
    for taker in std::iter::once(id).chain(remade.get(id).copied()) {
        let displaced = decided.swaps.displaced.get(taker).into_iter().flatten();
        replaced.extend(displaced.filter(|gone| shown_on(taker, gone)).cloned());
    }
    replaced.into_iter().collect()
}

/// `first` is the resource's first node.
fn declared(
    decided: &Decided<'_>,
    first: usize,
    desired: &Desired,
    obstacles: &[&Obstacle<'_>],
    remade: &Remade<'_>,
) -> Change {
    let (inventory, input, id) = (decided.inventory, decided.inventory.input, &desired.id);
    let node = inventory.next_write(id).unwrap_or(first);
    let body = inventory.final_body(id).unwrap_or(&Body::Null);
    let mut change = by_verdict(inventory, node, desired, body);
    if let Some(deferral) = decided.swaps.deferred.get(&node) {
        (change.action, change.reason) = (Action::Deferred, Motive::Deferred(deferral.clone()));
    } else if let [obstacle, others @ ..] = obstacles {
        change.reason = Motive::Displaces(obstacle.conflict());
        change.replaces = replaced_by(decided, id, remade);
        // A rename is judged by what else it changes.
        if let (Some(old), [], None) = (input.sent(&obstacle.holder), others, input.live(id))
            && !change.replaces.is_empty()
        {
            change.diffs = template_changes(&input.subject(id), old, body);
        }
    } else if let Some(&taker) = remade.get(id) {
        change.reason = Motive::MakesRoom(taker.clone());
        change.replaces = replaced_by(decided, id, remade);
    }
    if !change.replaces.is_empty() {
        change.action = Action::Replace;
    }
    if matches!(change.action, Action::None | Action::Adopt | Action::Update)
        && !input.observed.stand_ins.contains_key(id)
    {
        change.unverified = input.unverified(desired, body);
    }
    if overwrites(inventory, node) {
        add_undeclared(inventory, desired, body, &mut change);
    } else if matches!(change.action, Action::Create | Action::Replace) {
        add_lost_with_predecessor(input, id, body, obstacles, &mut change);
    }
    change.notes.extend(input.observed.stand_ins.get(id).cloned().map(Note::KeptInstead));
    change.notes.extend(desired.options.submitted.clone().map(Note::Submitted));
    if change.action != Action::None {
        change.notes.extend(secrets_of(desired).into_iter().map(|secret| Note::FromVault(secret.id)));
    }
    if inventory.verdicts.writes_of(id).len() > 1 && change.action != Action::None {
        change.notes.push(Note::WrittenAgain);
    }
    change.undo = undo_of_write(decided, desired, &change);
    change
}

/// Whether tendon's own PUT goes over the live resource.
fn overwrites(inventory: &Inventory<'_>, node: usize) -> bool {
    let verdicts = inventory.verdicts;
    matches!(verdicts.get(node), Some(Verdict::Adopt | Verdict::Update { .. } | Verdict::MayReplace(_)))
        && !verdicts.is_matching(node)
        && !inventory.input.is_by_stack()
}

fn add_undeclared(inventory: &Inventory<'_>, desired: &Desired, body: &Body, change: &mut Change) {
    let carriage = inventory.input.carriage(desired, body);
    change.kept = inventory.input.kept(inventory.verdicts, &desired.id, body, &carriage);
    change.diffs.retain(|diff| !carriage.has_moved(&diff.path));
    let shown: HashSet<String> = change.diffs.iter().map(|diff| diff.path.clone()).collect();
    change.diffs.extend(carriage.dropped.into_iter().filter(|diff| !shown.contains(&diff.path)));
}

/// The change of a resource that nothing is in the way of.
fn by_verdict(inventory: &Inventory<'_>, node: usize, desired: &Desired, body: &Body) -> Change {
    let (input, id) = (inventory.input, &desired.id);
    let since_sent = || input.sent(id).map(|sent| template_changes(&input.subject(id), sent, body));
    let change = |action, reason: &Motive, diffs: Vec<Diff>| Change {
        diffs,
        ..Change::new(id, action, reason.clone())
    };
    match inventory.verdicts.get(node).expect("every resource is judged") {
        Verdict::Unchanged(reason) => change(Action::None, reason, Vec::new()),
        Verdict::Create(reason) if desired.options.submitted.is_some() => {
            change(Action::Create, reason, Vec::new())
        }
        Verdict::Create(reason) => change(Action::Create, reason, additions(&input.subject(id), body)),
        Verdict::Adopt if inventory.verdicts.is_matching(node) => {
            change(Action::Adopt, &Motive::Matches, Vec::new())
        }
        Verdict::Adopt => {
            let watched = input.watched(id, body.clone());
            change(Action::Adopt, &Motive::Adopted, inventory.verdicts.differences(input, id, &watched))
        }
        // The verdict is on one write, and the change shows where the last one ends.
        Verdict::Update { reason, diffs } if inventory.verdicts.writes_of(id).len() > 1 => match since_sent()
        {
            Some(mut last) => {
                last.extend(diffs.iter().filter(|diff| diff.drift).cloned());
                change(Action::Update, reason, last)
            }
            None => change(Action::Update, reason, diffs.clone()),
        },
        Verdict::Update { reason, diffs } => change(Action::Update, reason, diffs.clone()),
        Verdict::Replace { frozen, diffs } => {
            change(Action::Replace, &Motive::Frozen(frozen.clone()), diffs.clone())
        }
        Verdict::MayReplace(why) => {
            change(Action::Deferred, &Motive::Deferred(why.clone()), since_sent().unwrap_or_default())
        }
        Verdict::Unreadable(_) => change(Action::Deferred, &Motive::Unreadable, Vec::new()),
    }
}

fn undo_of_write(decided: &Decided<'_>, desired: &Desired, change: &Change) -> Undo {
    let (input, id) = (decided.inventory.input, &desired.id);
    let is_new = match change.action {
        Action::None | Action::Deferred | Action::Delete | Action::Detach => return Undo::Nothing,
        Action::Adopt if change.reason == Motive::Matches => return Undo::Nothing,
        Action::Create => true,
        Action::Replace => input.live(id).is_none() || change.replaces.contains(id),
        Action::Update | Action::Adopt => false,
    };
    let mut of_holders = change.replaces.iter().filter(|it| decided.swaps.deleting(it).is_some());
    if let Some(lost) = of_holders.find_map(|holder| input.undo_of_delete(holder).impossible()) {
        return Undo::Impossible(lost);
    }
    match (input.undo_of_write(desired, is_new), decided.locks.undeletable.get(id)) {
        (Undo::Delete, Some(lock)) if input.live(id).is_none() => {
            Undo::Impossible(Lasting::Locked(lock.clone()))
        }
        (undo, _) => undo,
    }
}

fn dropped_children(inventory: &Inventory<'_>, parent: &ResourceId) -> Vec<Change> {
    if inventory.input.rules(parent).inline.is_empty() {
        return Vec::new();
    }
    let dropped = inventory.within(parent).filter(|(_, child)| child.dropped_by.is_some());
    dropped.map(|(child, _)| undeclared(inventory, child, &Fate::Dropped)).collect()
}

fn undeclared(inventory: &Inventory<'_>, id: &ResourceId, fate: &Fate) -> Change {
    let input = inventory.input;
    let (action, reason) = match fate {
        Fate::Delete if !input.observed.is_absent(id) => (Action::Delete, Motive::Undeclared),
        Fate::Delete | Fate::Gone => (Action::Delete, Motive::GoneAlready),
        Fate::With(outer) => (Action::Delete, Motive::GoesWith(outer.clone())),
        Fate::Dropped => (Action::Delete, Motive::Dropped),
        // Its taker makes it again, and must know that it is let go.
        Fate::Detach(stay) if input.observed.is_absent(id) && !matches!(stay, Stay::MovesTo(_)) => {
            (Action::Detach, Motive::GoneAlready)
        }
        Fate::Detach(stay) => (Action::Detach, Motive::Detached(stay.clone())),
        Fate::Keep(stay) => (Action::None, Motive::Kept(stay.clone())),
        Fate::MayDetach(stay) => (Action::Detach, Motive::MayBeDetached(stay.clone())),
        Fate::MayDelete if input.is_protected(id) => (Action::Deferred, Motive::MustBeDeclared),
        Fate::MayDelete => (Action::Delete, Motive::MayBeDeclared),
        Fate::Conditional => (Action::Delete, Motive::Conditional),
    };
    let mut change = Change::new(id, action, reason);
    if action == Action::Delete {
        // A dropped child comes back with its parent's earlier body.
        change.undo = if *fate == Fate::Dropped { Undo::Restore } else { input.undo_of_delete(id) };
        change.was = what_goes(input, id);
    }
    change
}

/// What a resource was declared with. One that the stack never wrote shows what a write could set.
fn what_goes(input: Input<'_>, id: &ResourceId) -> Vec<Kept> {
    if input.observed.is_absent(id) || id.is_type(tendon_arm::DEPLOYMENTS) {
        return Vec::new();
    }
    let (subject, mut body) = (input.subject(id), input.last_declared(id));
    if body.is_null() {
        // Without the body that was sent, nothing tells which of the live values were secrets.
        if input.record(id).is_some_and(|record| record.unfinished || !record.adopted) {
            return Vec::new();
        }
        let Some(live) = input.as_it_is(id) else { return Vec::new() };
        let version = tendon_catalogue::find(&id.resource_type()).map_or("", |it| it.version_for(""));
        body = subject.concealed_live(&settable(&subject, version, &live));
    }
    let values =
        additions(&subject, &body).into_iter().filter(|diff| !["", "name"].contains(&diff.path.as_str()));
    values.filter_map(|diff| Some(Kept { path: diff.path, value: diff.after? })).collect()
}
