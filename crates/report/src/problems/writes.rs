//! Why a declared resource cannot be written as it is.

use tendon_arm::ResourceId;
use tendon_plan::reason::Conflict;

use super::{About, its_id};
use crate::consents::give_for;
use crate::{Command, Message, changes, named};

pub(super) fn withheld_value(About { name, .. }: About, is_by_stack: bool) -> Message {
    let why = if is_by_stack {
        "a deployment stack cannot keep a live value"
    } else {
        "Azure does not give the value back"
    };
    Message::new(format!("`{name}` has `{}` for a value, and {why}", tendon_secrets::WITHHELD))
        .help("declare the resource in a template that takes the value as a secure parameter")
}

pub(super) fn respelled_name(About { id, name, command, .. }: About, new: &ResourceId) -> Message {
    Message::new(format!("`{name}` would be exchanged for a new `{}`", new.name()))
        .note("its name was made from the id of a group or subscription in the case that was typed")
        .note(format!("such ids are spelled as Azure has them, as in {}", new.scope()))
        .help(format!(
            "to keep it, write `name: '{name}'` in the template; to exchange it, {}",
            give_for(command, "replace", id)
        ))
}

pub(super) fn unreadable(About { it, .. }: About, answer: &str) -> Message {
    Message::new(format!("{it} cannot be read, so it is not known whether it exists"))
        .answered(answer)
        .help("a plan needs read access to every resource of the template")
}

pub(super) fn parent_missing(About { it, .. }: About, parent: &ResourceId) -> Message {
    Message::new(format!("{it} cannot be created: {} is gone, and nothing declares it", named(parent)))
        .note(format!("Azure has no {parent}"))
        .help("declare that again, or remove what lies in it")
}

pub(super) fn owned_by_other_stack(About { id, it, command, .. }: About, stack: &str) -> Message {
    Message::new(format!("{it} belongs to stack {stack}")).note(its_id(id)).help(match command {
        Command::Apply => {
            "hand it over with `tendon stack move`, or declare it `existing` here; a deployment stack \
                     lets go of it through `retain`"
        }
        Command::Push => {
            "take it out of that stack's template in the same commit, or declare it `existing` here"
        }
    })
}

pub(super) fn may_be_frozen(About { it, .. }: About, paths: &[String]) -> Message {
    Message::new(format!(
        "Azure may refuse to update `{}` of {it}, or keep the old value",
        paths.join("`, `")
    ))
    .note("it is probably fixed once the resource exists; `tendon rules` gives the evidence")
    .help("to get the new value, give the resource a new name, or pass `--recreate` with its id")
}

pub(super) fn soft_deleted_name(About { it, .. }: About, recover: &[(String, String)]) -> Message {
    let settings: Vec<String> =
        recover.iter().map(|(name, value)| format!("`properties.{name}` to {value}")).collect();
    Message::new(format!("{it} has the name of a soft-deleted resource, so Azure may refuse it"))
        .help(format!("to bring that one back, set {}; or else purge it", settings.join(" and ")))
}

pub(super) fn drops_guarded_child(About { it, .. }: About, child: &ResourceId) -> Message {
    Message::new(format!("writing {it} would remove {}, which is protected or retained", named(child)))
        .help("list it in its parent; or, under the `direct` driver, declare it on its own")
}

pub(super) fn drops_used_child(About { it, .. }: About, child: &ResourceId, user: &ResourceId) -> Message {
    Message::new(format!("writing {it} would remove {}, which {} uses", named(child), named(user)))
        .help("keep it listed until nothing uses it, or declare it on its own")
}

pub(super) fn listed_key_taken(
    About { it, verb, .. }: About,
    child: &ResourceId,
    conflict: &Conflict,
) -> Message {
    let (child, holder) = (child.name(), conflict.holder.name());
    Message::new(format!("{it} cannot list `{child}`: {}", changes::conflict(conflict)))
        .help(format!("declare `{child}` on its own, or remove `{holder}` in an earlier {verb}"))
}
