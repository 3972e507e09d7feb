//! What a deployment stack cannot do, or would do unasked.

use tendon_arm::ResourceId;
use tendon_plan::reason::Guard;

use super::{About, its_id};
use crate::consents::give_for;
use crate::{Command, Message, listed};

pub(super) fn locks_too_early(About { name, verb, .. }: About) -> Message {
    Message::new(format!("the stack would create lock `{name}` before the deletes that it blocks"))
        .help(format!("{verb} without the lock first, and then with it"))
}

pub(super) fn cannot_wait(About { name, verb, .. }: About) -> Message {
    Message::new(format!("`{name}` must go before the stack is written, but is in use until then"))
        .help(format!("stop using it in an earlier {verb}"))
}

pub(super) fn drops_retained(About { name, .. }: About) -> Message {
    Message::new(format!("`{name}` is marked `retain`, but the stack's write of its parent drops it"))
        .help("keep declaring it, or lift the mark")
}

pub(super) fn drops_protected(About { id, name, .. }: About) -> Message {
    Message::new(format!("`{name}` is protected, but the stack's write of its parent drops it"))
        .note(its_id(id))
        .help("list it in its parent, or use the `direct` driver, which carries it along")
}

pub(super) fn drops_foreign(About { id, name, command, .. }: About) -> Message {
    Message::new(format!("the stack does not own `{name}`, but its write of the parent drops it")).help(
        format!(
            "list it in its parent; or use the `direct` driver, which carries it along; or, to delete it, {}",
            give_for(command, "delete-contents", id)
        ),
    )
}

pub(super) fn drops_grants(About { id, name, command, .. }: About, grants: &[ResourceId]) -> Message {
    Message::new(format!("the stack's write of its parent drops `{name}`, and with it the access that others have granted"))
        .notes(crate::listed(grants, crate::changes::grant))
        .help(format!(
            "list it in its parent; or use the `direct` driver, which carries it along; or, to lose that access, {}",
            give_for(command, "replace", id)
        ))
}

pub(super) fn drops_shared(About { id, name, .. }: About, stack: &str) -> Message {
    Message::new(format!(
        "`{name}` belongs to stack `{stack}`, but this stack's write of its parent drops it"
    ))
    .note(its_id(id))
    .help("declare it in the parent's stack, or use the `direct` driver, which carries it along")
}

pub(super) fn drops_detached(About { id, name, command, .. }: About) -> Message {
    Message::new(format!("`{name}` is to stay in Azure, but the stack's write of its parent drops it")).help(
        format!(
            "keep declaring it; or use the `direct` driver, which carries it along; or, to delete it, {}",
            give_for(command, "delete-contents", id)
        ),
    )
}

pub(super) fn drops_values(
    About { id, name, command, .. }: About,
    guard: Guard,
    paths: &[String],
    has_baseline: bool,
) -> Message {
    let covered = match guard {
        Guard::Ignore => format!("values of `{name}` that are under `ignore`"),
        Guard::Protect => format!("values of `{name}` that `protect` covers"),
        Guard::Retain => format!("values of `{name}` that `retain` covers"),
    };
    let mut message = Message::new(format!("the stack's deployment would drop {covered}"))
        .notes(listed(paths, |path| format!("Azure's engine cannot carry `{path}`")));
    if !has_baseline && guard != Guard::Ignore {
        message = message.note("some may be Azure's defaults, which only the state of the last apply can tell; `--undeclared remove` lets them go");
    }
    let give_up = give_for(command, "redeploy", if command == Command::Push { "FILE" } else { id.as_str() });
    message.help(format!(
        "declare them as they are; or use the `direct` driver, which carries them along; or, to drop them, {give_up}"
    ))
}

pub(super) fn cannot_skip(About { name, .. }: About, holder: &ResourceId) -> Message {
    Message::new(format!("a deployment stack cannot skip `{name}`, so `--on-conflict keep` does not help"))
        .note(format!("{holder} is in its way"))
}

pub(super) fn cannot_roll_back() -> Message {
    Message::new("`--on-failure rollback` needs the direct driver")
        .note("Azure cannot undo a stack's deployment; holders are put back in any case")
}

pub(super) fn running(state: &str) -> Message {
    Message::new(format!("the stack is `{state}`, so this plan may not last"))
}

pub(super) fn detaches() -> Message {
    Message::new("the deployment stack is set to `detachAll`, so what leaves it stays in Azure")
        .help("to delete that, pass `--action-on-unmanage deleteResources` or `deleteAll`")
}

pub(super) fn locked(About { name, .. }: About, lock: &ResourceId) -> Message {
    Message::new(format!("deployment stack `{name}` cannot be deleted: lock `{}` is in the way", lock.name()))
        .note(format!("Azure would answer ScopeLocked because of {lock}"))
        .help("remove the lock for this run")
}

pub(super) fn denies_caller(
    About { id, name, verb, command, .. }: About,
    principal: Option<&str>,
    is_present: bool,
) -> Message {
    let principal = principal.unwrap_or("YOUR_OBJECT_ID");
    let run = if is_present { format!("first {verb} the stack's present template") } else { verb.to_owned() };
    Message::new(format!("the stack's deny settings would stop tendon from moving `{name}` out of the way"))
        .note(format!(
            "they bind whoever deploys too, and Azure would answer DenyAssignmentAuthorizationFailed for {id}"
        ))
        .help(match command {
            Command::Apply => format!("{run} with `--deny-settings-excluded-principals {principal}`"),
            Command::Push => format!("{run} with `{principal}` in its `denySettingsExcludedPrincipal`"),
        })
}

pub(super) fn settings_unused() -> Message {
    Message::new("only a deployment stack has tags and a description, so they are not used")
        .help("pass `--driver stack` to make one")
}

pub(super) fn template_unreadable(why: &str) -> Message {
    Message::new("the stack's present template cannot be read").note(why)
}

pub(super) fn export_forbidden() -> Message {
    Message::new("the caller may not read the stack's present template, so this plan goes by the live resources")
        .note("a property that has left the template, or a change of `protect` or `retain`, may cause a deployment that is not shown")
        .note("a delete may turn out to be a detach, a refusal, or in need of a consent")
        .help("for an exact plan, and for an apply, grant `Microsoft.Resources/deploymentStacks/exportTemplate/action`")
}
