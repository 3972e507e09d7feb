//! Why a resource that is no longer declared cannot be deleted.

use tendon_arm::ResourceId;

use super::{About, its_id};
use crate::consents::give_for;
use crate::{Command, Message, listed, named};

pub(super) fn target_in_use(About { it, .. }: About, user: &ResourceId) -> Message {
    Message::new(format!("{it} cannot be destroyed: {} stays and needs it", named(user)))
        .help(format!("add `--target {}`, or take the reference out first", user.name()))
}

pub(super) fn still_in_use(
    About { it, command, .. }: About,
    user: &ResourceId,
    is_by_stack: bool,
) -> Message {
    let help = match is_by_stack {
        true => "a deployment stack detaches it, and no later run deletes it; it is deleted only if the reference goes in the same run".to_owned(),
        false => format!("remove the reference, or {}", let_go(command)),
    };
    Message::new(format!(
        "{it} is no longer declared, but is not deleted: {} stays and still refers to it",
        named(user)
    ))
    .help(help)
}

pub(super) fn protected(About { id, it, command, .. }: About) -> Message {
    let let_go = let_go(command);
    Message::new(format!("{it} is protected, and the plan would delete it")).note(its_id(id)).help(
        match command {
            Command::Apply => {
                format!("{let_go}; or apply once with it declared and no `protect` pattern matching it")
            }
            Command::Push => format!("{let_go}; or take its pattern out of `protect`"),
        },
    )
}

pub(super) fn protected_contents(About { it, .. }: About, outer: &ResourceId, is_foreign: bool) -> Message {
    let message = Message::new(format!("{it} is protected, and would go with {}", named(outer)));
    if is_foreign { message.help("move it out, or take its pattern out of `protect`") } else { message }
}

pub(super) fn shared_with_other_stack(About { it, command, .. }: About, stack: &str) -> Message {
    Message::new(format!("{it} belongs to stack {stack} too, and the plan would delete it"))
        .help(let_go(command))
}

pub(super) fn guard_unchecked(About { it, .. }: About, path: &str, answer: &str) -> Message {
    Message::new(format!("{it} may hold something that is protected or retained: `{path}` cannot be listed"))
        .answered(answer)
        .help("get the right to read that, or begin each pattern with a type or an id that lies elsewhere")
}

pub(super) fn holds_retained(About { it, command, .. }: About, inner: &ResourceId) -> Message {
    Message::new(format!("{it} would take {} along, which is retained", named(inner))).help(format!(
        "move {} out, or take its pattern out of `retain`; or, for {it}, {}",
        named(inner),
        let_go(command)
    ))
}

pub(super) fn holds_other_stack(
    About { it, command, .. }: About,
    inner: &ResourceId,
    stack: &str,
) -> Message {
    let let_go = let_go(command);
    Message::new(format!("{it} holds a resource of stack {stack}"))
        .note(format!("it holds {inner}"))
        .help(format!("remove that from its stack first, or {let_go}"))
}

pub(super) fn holds_foreign(About { id, it, command, .. }: About, ids: &[ResourceId]) -> Message {
    let let_go = let_go(command);
    Message::new(format!("{it} holds resources that the stack does not own"))
        .notes(listed(ids, |id| format!("it holds {id}")))
        .help(format!(
            "move them out; or {let_go}; or, to delete them too, {}",
            give_for(command, "delete-contents", id)
        ))
}

pub(super) fn contents_unlisted(About { id, it, command, .. }: About, path: &str, answer: &str) -> Message {
    Message::new(format!("{it} is not deleted, since its contents cannot be listed"))
        .note(format!("for `{path}` Azure answered: {answer}"))
        .help(format!("to delete it with whatever it holds, {}", give_for(command, "delete-contents", id)))
}

pub(super) fn takes_what_stays(
    About { it, .. }: About,
    taken: &ResourceId,
    way_out: Option<&str>,
) -> Message {
    Message::new(format!("deleting {it} would delete {}, which is to stay", named(taken)))
        .help_if_any(way_out.map(str::to_owned))
}

/// `tendon stack detach` serves neither a push nor a deployment stack.
fn let_go(command: Command) -> &'static str {
    match command {
        Command::Apply => "leave it in Azure with a `retain` pattern in `tendon.toml`",
        Command::Push => "leave it in Azure with a `skip` line for its file in `tendon.once`",
    }
}

pub(super) fn holds_guarded_grant(About { it, .. }: About, grant: &ResourceId) -> Message {
    Message::new(format!("the delete of {it} would take along a role assignment that is protected or retained"))
        .note(crate::changes::grant(grant))
        .help("have its owner remove the assignment, or narrow the pattern in `protect` or `retain` that matches it")
}

pub(super) fn grants_unlisted(group: &ResourceId, answer: &str) -> Message {
    let group = group.name();
    Message::new(format!(
        "the role assignments in `{group}` cannot be listed, so a delete may take others' along"
    ))
    .answered(answer)
    .help("get the right to read them, which the Reader role has")
}
