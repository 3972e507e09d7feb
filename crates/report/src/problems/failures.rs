//! Why a run stopped, and what it left.

use tendon_arm::ResourceId;
use tendon_plan::reason::{Aftermath, Neighbour};
use tendon_plan::{Consent, Lasting, StateError};

use super::{About, its_id};
use crate::{Command, Message, arguments, listed};

impl Command {
    pub(crate) fn verb(self) -> &'static str {
        match self {
            Self::Apply => "apply",
            Self::Push => "push",
        }
    }
}

pub(crate) fn add_aftermath(message: Message, aftermath: &Aftermath, command: Command) -> Message {
    match aftermath {
        Aftermath::PutBack { id, is_empty: false } => message.note(format!("`{}` was put back", id.name())),
        Aftermath::PutBack { id, is_empty: true } => {
            message.note(format!("`{}` was put back, but without any data that it held", id.name()))
        }
        Aftermath::GrantsLost(grants) => message.notes(crate::listed(grants, |id| {
            format!("someone else's {} is gone", crate::changes::grant(id))
        })),
        Aftermath::LockPutBack(lock) => message.note(format!("lock `{}` was put back", lock.name())),
        Aftermath::FailedResources(failed) => {
            let line = |(id, code): &(ResourceId, String)| {
                format!("`{}` ({}) failed with {code}", id.full_name(), id.resource_type())
            };
            listed(failed, line).into_iter().fold(message, Message::note)
        }
        Aftermath::Carried(paths) => super::values::add_carried(message, paths, command),
        Aftermath::Uncertain => message.note("the request may have taken effect; the next run asks Azure"),
        Aftermath::Overdue => {
            let way_out = match command {
                Command::Apply => "apply once with `--action-on-unmanage detachAll`",
                Command::Push => "push once with the stack's `actionOnUnmanage` set to `detachAll`",
            };
            let help = message.help.clone().unwrap_or(format!("to leave it in Azure and go on, {way_out}"));
            message
                .note("an earlier apply left this to do, and a write of the stack would forget it")
                .help(help)
        }
    }
}

pub(crate) fn beyond_plan(
    deletes: &[ResourceId],
    writes: &[ResourceId],
    lacking: &[Consent],
    command: Command,
) -> Message {
    let what = if writes.is_empty() { "deletes" } else { "changes" };
    let flags: Vec<String> =
        lacking.iter().map(|consent| format!(" with `{}`", arguments(consent))).collect();
    Message::new(format!("the run stopped before {what} that the approved plan did not show"))
        .notes(listed(deletes, |id| format!("it would delete {id}")))
        .notes(listed(writes, |id| format!("it would write {id}")))
        .help(format!(
            "{} again{}: the plan will now show them from the start",
            command.verb(),
            flags.join(" and")
        ))
}

pub(crate) fn about_neighbour(message: Message, neighbour: &Neighbour) -> Message {
    let remedy = match neighbour.error {
        StateError::Newer(_) => "upgrade tendon",
        StateError::Damaged(_) => {
            "repair that state, or put the newest version from its history in its place"
        }
    };
    message
        .note(neighbour.error.to_string())
        .help(format!("{remedy}; if that stack is no longer used, remove {}", neighbour.place))
}

/// Words that follow the id of what a rollback has left.
fn what_is_left(why: &Lasting) -> String {
    let words = match why {
        Lasting::Data(_) => "stays deleted: no undo brings its data back",
        Lasting::DeletedSecret(_) => "stays deleted: it had a secret that this run does not know",
        Lasting::OverwrittenSecret => {
            "keeps its new values: its old ones held a secret that this run does not know"
        }
        Lasting::Submitted => "stays: Azure ran that module itself",
        Lasting::Runs => "stays: what it ran cannot be undone",
        Lasting::Additive => "stays: no undo takes back the access that it granted",
        Lasting::NoDelete => "stays in force: it has no DELETE",
        Lasting::NameTaken => "stays: deleting it would leave its name taken",
        Lasting::Unread => "stays: it could not be read before its write, so it may have been there already",
        Lasting::Contents => "stays: it holds something that stays",
        Lasting::SwappedWith(other) => {
            return format!("stays as the run left it: it is in one swap with `{}`", other.name());
        }
        Lasting::Needs(lost) => {
            return format!("is not put back: it needs `{}`, which stays deleted", lost.name());
        }
        Lasting::KeyHeld(taker) => {
            return format!("is not put back: `{}` stays, and may have its key", taker.name());
        }
        Lasting::UsedBy(user) => return format!("stays: `{}` uses it", user.name()),
        Lasting::Locked(lock) => return format!("stays: lock `{}` stops its delete", lock.name()),
    };
    words.to_owned()
}

pub(super) fn write_failed(About { id, name, .. }: About, answer: &str) -> Message {
    Message::new(format!("`{name}` could not be written: {answer}")).note(its_id(id))
}

pub(super) fn delete_failed(About { id, name, .. }: About, answer: &str) -> Message {
    Message::new(format!("`{name}` could not be deleted: {answer}")).note(its_id(id))
}

pub(super) fn secret_refused(About { name, .. }: About, answer: &str) -> Message {
    Message::new(format!("Azure would not fetch a Key Vault secret for `{name}`, so its swap was not begun"))
        .answered(answer)
        .help("the vault needs `enabledForTemplateDeployment`, and you `Microsoft.KeyVault/vaults/deploy/action`")
}

pub(super) fn move_failed(About { name, .. }: About, answer: &str) -> Message {
    Message::new(format!("`{name}` could not be moved out of the way: {answer}"))
}

pub(super) fn group_failed(About { name, .. }: About, answer: &str) -> Message {
    Message::new(format!("resource group `{name}` could not be created: {answer}"))
}

pub(super) fn stack_invalid(About { name, .. }: About, answer: &str) -> Message {
    Message::new(format!("deployment stack `{name}` does not validate: {answer}"))
}

pub(super) fn stack_failed(About { name, .. }: About, answer: &str) -> Message {
    Message::new(format!("deployment stack `{name}` was not deployed: {answer}"))
}

pub(super) fn stack_out_of_sync(About { name, command, .. }: About, answer: &str) -> Message {
    Message::new(format!("deployment stack `{name}` was not deployed: {answer}")).help(match command {
        Command::Apply => {
            "review its resources with `az stack`, and only then pass `--bypass-stack-out-of-sync-error`"
        }
        Command::Push => {
            "review its resources with `az stack`, and only then set its `bypassStackOutOfSyncError`"
        }
    })
}

pub(super) fn holder_unreadable(About { name, .. }: About, answer: &str) -> Message {
    Message::new(format!("`{name}` cannot be read, so it could not be put back after a failure"))
        .answered(answer)
}

pub(super) fn cannot_park(About { name, .. }: About) -> Message {
    Message::new(format!("`{name}` cannot step aside: its whole body is not known"))
}

pub(super) fn values_changed(About { name, verb, .. }: About) -> Message {
    Message::new(format!("`{name}` would now be written with values other than those planned"))
        .help(format!("{verb} again, to plan with the new values"))
}

pub(super) fn new_child(About { name, verb, .. }: About, child: &ResourceId) -> Message {
    Message::new(format!(
        "writing `{name}` would remove `{}`, which came after the plan was made",
        child.name()
    ))
    .help(format!("{verb} again, to see it in the plan"))
}

pub(super) fn no_progress(deferred: usize) -> Message {
    Message::new(
        "the run cannot go on: a value that it needs can be known only after a write that waits for it",
    )
    .note(format!("{deferred} resources are still deferred, and nothing was pruned"))
    .help("look for a resource that reads something which the template creates after it")
}

pub(super) fn journal_failed(why: &str) -> Message {
    Message::new(format!("the run stopped, since it cannot journal its next write: {why}"))
}

pub(super) fn state_not_saved(why: &str) -> Message {
    Message::new(format!("the state could not be saved: {why}"))
        .note("each write was journalled before it was made, so the next run finds its way")
}

pub(super) fn copy_not_saved(why: &str) -> Message {
    Message::new(format!("no record of this run could be kept in the store: {why}"))
}

pub(super) fn not_undone(About { id, .. }: About, why: &Lasting) -> Message {
    Message::new(format!("{id} {}", what_is_left(why)))
}

pub(super) fn undo_delete_failed(About { id, .. }: About, answer: &str) -> Message {
    Message::new(format!("the new {id} could not be removed again: {answer}"))
}

pub(super) fn undo_write_failed(About { id, verb, .. }: About, answer: &str) -> Message {
    Message::new(format!("{id} could not be put back: {answer}"))
        .help(format!("the next {verb} tries a swap's undo again, and plans the rest from what is there"))
}

pub(super) fn undo_lacks_secret(About { id, verb, .. }: About) -> Message {
    Message::new(format!(
        "{id} could not be put back: it was written with a secret that this run does not know"
    ))
    .help(format!("{verb} the template that declares it, with that secret"))
}
