//! What stands in a write's way, and why no room can be made.

use tendon_arm::ResourceId;
use tendon_plan::reason::{Conflict, Hindrance, Interruption, Loss, Standing, Ways};

use super::About;
use crate::changes::stay;
use crate::consents::give_for;
use crate::{Command, Message, changes, named, named_if_known};

pub(super) fn duplicate_key(About { it, .. }: About, conflict: &Conflict) -> Message {
    Message::new(format!(
        "the template declares two resources with one key: {it} and {}",
        named(&conflict.holder)
    ))
    .note(changes::conflict(conflict))
    .help("remove one of them, or make them differ")
}

pub(super) fn key_taken(
    About { it, command, .. }: About,
    conflict: &Conflict,
    standing: &Standing,
    ways: Ways,
) -> Message {
    with_ways_out(blocked(it, conflict), &conflict.holder, standing, ways, command)
}

pub(super) fn quota_full(About { it, .. }: About, limit: usize, holders: &[ResourceId]) -> Message {
    let names: Vec<String> = holders.iter().map(|holder| format!("`{}`", holder.name())).collect();
    Message::new(format!("{it} cannot be written: Azure allows {limit} there"))
        .note(format!("there already, and not leaving: {}", names.join(", ")))
        .help("remove one, or declare fewer")
}

pub(super) fn search_failed(path: &str, answer: &str) -> Message {
    Message::new(format!("`{path}` cannot be listed, so a collision there is not foreseen")).answered(answer)
}

pub(super) fn swap_interrupted(
    About { it, command, .. }: About,
    conflict: &Conflict,
    writes: &[Option<ResourceId>],
    by: &Interruption,
) -> Message {
    let writes: Vec<String> = writes.iter().map(|write| named_if_known(write.as_ref())).collect();
    let (write, why) = match by {
        Interruption::Reads(write) => (write, "reads what the swap itself writes"),
        Interruption::Irreversible(write) => (write, "must be written in between, and cannot be undone"),
    };
    blocked(it, conflict)
        .note(format!("{} would be missing until {} are written", named(&conflict.holder), writes.join(", ")))
        .note(format!("these cannot be one swap: {} {why}", named_if_known(write.as_ref())))
        .help(format!("make these changes in {}, or drop the dependency between them", two_runs(command)))
}

pub(super) fn cannot_make_room(
    About { it, command, .. }: About,
    conflict: &Conflict,
    doomed: &ResourceId,
    why: &Hindrance,
) -> Message {
    blocked(it, conflict).note(deleted_first(doomed, &hindrance(why, command)))
}

pub(super) fn needs_replace(
    About { id, it, command, .. }: About,
    conflict: &Conflict,
    doomed: &ResourceId,
    lost: &Loss,
) -> Message {
    // A push prints the lines that it lacks, and those name the written resource.
    let consented = if command == Command::Push { id } else { &conflict.holder };
    let grants = if let Loss::Grants(grants) = lost { grants.as_slice() } else { &[] };
    blocked(it, conflict)
        .note(deleted_first(doomed, &loss(lost)))
        .notes(crate::listed(grants, changes::grant))
        .help(format!("to delete it all the same, {}", give_for(command, "replace", consented)))
}

pub(super) fn falls_behind(at: About, path: &str, value: &str, other: &ResourceId) -> Message {
    passing(at, path, value, other)
        .note("the one that allows then comes first, so traffic that both match passes")
}

pub(super) fn may_block(at: About, path: &str, value: &str, other: &ResourceId) -> Message {
    passing(at, path, value, other)
        .note("the one that denies then comes first, so traffic that both match stops")
}

fn passing(About { name, verb, .. }: About, path: &str, value: &str, other: &ResourceId) -> Message {
    Message::new(format!("`{name}` steps aside to {path} {value} meanwhile, past `{}`", other.name()))
        .help(format!("to avoid this, first {verb} a change that leaves a {path} free beside `{name}`"))
}

fn blocked(it: &str, conflict: &Conflict) -> Message {
    Message::new(format!("{it} cannot be written: {}", changes::conflict(conflict)))
}

fn two_runs(command: Command) -> &'static str {
    match command {
        Command::Apply => "two applies",
        Command::Push => "two pushes",
    }
}

fn with_ways_out(
    message: Message,
    holder: &ResourceId,
    standing: &Standing,
    ways: Ways,
    command: Command,
) -> Message {
    let mut message = message.note(match standing {
        Standing::Foreign if command == Command::Push => format!("{holder} is in none of the changed files"),
        Standing::Foreign => format!("{holder} belongs to no stack that tendon knows"),
        Standing::OtherStack(stack) => format!("{holder} belongs to stack {stack}"),
        Standing::Stays(why) => format!("{holder} is not to be deleted: {}", stay(why)),
        Standing::Declared => format!("{holder} is still declared"),
    });
    if ways.keep_was_tried {
        message = message.note("it does not do the same job, so it cannot be kept instead");
    }
    let take_its_name = format!("take it over by using its name, `{}`", holder.name());
    let all = [
        (ways.take_its_name, take_its_name.as_str()),
        (ways.replace, "pass `--on-conflict replace` to delete it"),
        (ways.keep, "pass `--on-conflict keep` to leave it and skip this one"),
        (
            ways.move_it_here && command == Command::Apply,
            "bring it here with `tendon stack move`, if both stacks are direct",
        ),
    ];
    let open: Vec<&str> = all.into_iter().filter(|(is_open, _)| *is_open).map(|(_, way)| way).collect();
    if open.is_empty() { message } else { message.help(open.join("; or ")) }
}

fn deleted_first(doomed: &ResourceId, but: &str) -> String {
    format!("{} would have to be deleted first, but {but}", named(doomed))
}

fn hindrance(why: &Hindrance, command: Command) -> String {
    match why {
        Hindrance::NoDelete => "it has no DELETE".into(),
        Hindrance::NotAdopted if command == Command::Push => {
            "no earlier commit declared it; push it as it is first".into()
        }
        Hindrance::NotAdopted => {
            "it is not the stack's own yet; take it over first, with `tendon stack adopt`".into()
        }
        Hindrance::Retained => "it is marked `retain`".into(),
        Hindrance::MayBeDeclared => "something that is not known yet may still declare it".into(),
        Hindrance::LaterSwap => "a swap that comes after this write deletes it too".into(),
        Hindrance::KeyStaysTaken(why) => format!("deleting it does not free the key: {why}"),
        Hindrance::SoftDelete(period) => format!(
            "deleting it does not free the key: soft delete keeps its name for {period}; give the new one another \
             name, or delete and purge the old one yourself"
        ),
        Hindrance::UsedBy(user) => format!(
            "{} uses it, and cannot let go before this write; do it in {}",
            named(user),
            two_runs(command)
        ),
    }
}

fn loss(loss: &Loss) -> String {
    match loss {
        Loss::Data => "it may hold data, which would be lost".into(),
        Loss::Effect(effect) => effect.clone(),
        Loss::Grants(_) => "access that others have granted would be lost, even if the swap is undone".into(),
        Loss::NameStaysTaken(period) => {
            format!("deleting it does not free the key: soft delete keeps its name for {period}")
        }
    }
}
