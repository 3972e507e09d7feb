//! The sentences for a change: why it is made, what follows from it, and why its steps wait.

use tendon_arm::ResourceId;
use tendon_plan::reason::{Cause, Conflict, Contents, Deferral, FrozenChange, Note, Stay};
use tendon_plan::{Change, Lasting, Motive, Undo, Why};

use crate::{listed, named, named_if_known};

pub fn reason(change: &Change) -> String {
    let words = match &change.reason {
        Motive::AsDeclared => "as declared",
        Motive::CaughtUp => "Azure has the new values already",
        Motive::AsLastSent => "as last sent; unverified, since it cannot be read",
        Motive::SubmittedBefore => "submitted before with the same content",
        Motive::WrittenEarlier => "written earlier in this run",
        Motive::StoodInFor => "skipped: a resource that the stack does not own does the same job",
        Motive::OnlyIfNotExists => "it exists, and is written only if not",
        Motive::New => "new",
        Motive::DeletedOutside => "it was deleted outside the stack",
        Motive::DeletedBySwap => "an earlier run deleted it to make room, and it has not been put back",
        Motive::Expired => "it has expired, and will run again",
        Motive::MadeAgainWith(outer) => {
            &format!("it goes with `{}`, and is made again after it", outer.name())
        }
        Motive::Adopted => "it exists already; the stack writes it and owns it from then on",
        Motive::Matches => {
            "it exists already and is as declared; the stack owns it from now on, with no write"
        }
        Motive::MovesFrom(stack) => &format!("it moves here from stack `{stack}`, with no write"),
        Motive::Redeployed => "it is redeployed: written as declared, changed or not",
        Motive::HoldsUndeclared => "it holds values that are not declared, and those are to be removed",
        Motive::TemplateChanged => "the template changed",
        Motive::UsesUnknown => "it uses a value that is known only after apply",
        Motive::SecretRotated(secret) => &format!("the secret `{}` has a new version", secret.full_name()),
        Motive::SecretUnread(secret) => {
            &format!("unverified: it may not have the latest version of the secret `{}`", secret.full_name())
        }
        Motive::NotWrittenYet => "the stack has not written it yet",
        Motive::NotSeenToMatch => {
            "Azure does not show it as declared, and the stack's template cannot be read"
        }
        Motive::Unfinished => "its last write was not seen to finish",
        Motive::ReportedFailed => "Azure reports it as failed",
        Motive::Drifted => "it was changed outside the stack",
        Motive::ModuleLostResource => "one of its resources was deleted outside the stack",
        Motive::ModuleMends(id) => &format!("it runs again for {}", named(id)),
        Motive::WrittenAgain => "the template writes it again",
        Motive::ParentMayReset => "a write of its parent may reset it",
        Motive::SharesWith(other) => &format!("it shares what the delete of {other} removes"),
        Motive::Frozen(change) => &frozen(change),
        Motive::MakesRoom(taker) => {
            &format!("it is deleted and made again, to make room for {}", named(taker))
        }
        Motive::Displaces(it) => &conflict(it),
        Motive::Deferred(why) => &deferral(why),
        Motive::Unresolved(what) => &format!("{what} is known only after what it reads has been written"),
        Motive::Unreadable => "it cannot be read",
        Motive::Undeclared => "no longer declared",
        Motive::GoneAlready => "no longer declared, and gone already",
        Motive::GoesWith(outer) => &format!("no longer declared; it goes with {}", named(outer)),
        Motive::Dropped => {
            let parent = change.id.as_ref().and_then(ResourceId::parent);
            &format!("{} does not list it, so writing that removes it", named_if_known(parent.as_ref()))
        }
        Motive::Detached(why) => &stay(why),
        Motive::Kept(why) => &format!("no longer declared, but {}", stay(why)),
        Motive::MayBeDetached(why) => {
            &format!("{}, unless something that is not known yet declares it", stay(why))
        }
        Motive::MayBeDeclared => "no longer declared, unless by something that is not known yet",
        Motive::MustBeDeclared => "it is protected, and something that is not known yet must declare it",
        Motive::Conditional => "it goes if its condition, which is known only after other writes, is false",
        Motive::WrittenByStack => "it is as declared, but the stack's deployment writes every resource",
        Motive::NewStack => "a new deployment stack",
        Motive::StackDestroyed => "the deployment stack itself",
        Motive::StackSettingsChanged => "its settings change",
        Motive::StackEndedAs(state) => &format!("its last update ended as `{state}`"),
        Motive::StackTakesBack => "it takes back what an earlier run detached",
        Motive::StackOutputsChanged => "its outputs change",
        Motive::Unproven => "the stack lists it, but its template did not deploy it, so it is left in Azure",
    };
    words.to_owned()
}

pub(crate) fn conflict(conflict: &Conflict) -> String {
    let holder = conflict.holder.name();
    match &conflict.cause {
        Cause::Key { says, error, is_shared } => {
            let says = if says.is_empty() { "has the same key" } else { says };
            match error {
                _ if *is_shared => format!("`{holder}` {says}, and its delete would take that from this one"),
                Some(code) => format!("`{holder}` {says}, so Azure would answer {code}"),
                None => format!("`{holder}` {says}, which Azure refuses"),
            }
        }
        Cause::Frozen(change) => frozen(change),
        Cause::UsesDropped(child) => {
            format!("it drops {}, which the leaving {} uses", named(child), named(&conflict.holder))
        }
        Cause::DeleteFirst => format!("`{holder}` is leaving, and `--delete-first` names its type"),
        Cause::Named => format!("Azure refused it, and named `{holder}` as the cause"),
    }
}

fn frozen(change: &FrozenChange) -> String {
    let FrozenChange::Property { path, error } = change else { return "`--recreate` names it".into() };
    let answer = error.as_ref().map(|code| format!(", so Azure would answer {code}"));
    format!("`{path}` cannot be updated{}", answer.unwrap_or_default())
}

pub(crate) fn stay(stay: &Stay) -> String {
    let words = match stay {
        Stay::Listed => "it is now declared inside its parent",
        Stay::Existing => "it is now declared `existing`",
        Stay::Flattened => "the resources that it deployed are now written one by one",
        Stay::Read => "no longer declared, but the template reads it",
        Stay::SharedWith(stack) => &format!("stack {stack} owns it too"),
        Stay::Retained => "no longer declared, and marked `retain`",
        Stay::DeclaredBy(file) => &format!("`{file}` still declares it, or something in it"),
        Stay::MayBeDeclaredBy(file) => &format!("`{file}` may declare it, or something in it"),
        Stay::ReadBy(file) => &format!("`{file}` reads it, or declares it `existing`"),
        Stay::Exempt(why) => &format!("stays in Azure: {}", crate::problems::files::exemption(*why)),
        Stay::OtherJob => "another job deletes it",
        Stay::DetachAll => "no longer declared; `detachAll` leaves it in Azure",
        Stay::Container => "no longer declared; only `deleteAll` deletes groups",
        Stay::NoDelete => "released: it has no DELETE, so its last settings stay in force",
        Stay::Holds(inner) => &format!("it holds {}, which stays", named(inner)),
        Stay::UsedBy(user) => &format!("{} stays and still refers to it", named(user)),
        Stay::MovesTo(stack) => &format!("it moves to stack `{stack}`"),
        Stay::DeclaredByStack(stack) => &format!("the template of stack `{stack}` declares it, or may"),
        Stay::UsedByStack(stack) => &format!("stack {stack} still refers to it"),
        Stay::NotTargeted => "it is declared, and `--target` leaves it out",
        Stay::BesideList => {
            "it stays the stack's own, since its parent's list would remove it once it was detached"
        }
    };
    words.to_owned()
}

fn deferral(deferral: &Deferral) -> String {
    match deferral {
        Deferral::FrozenUnknown(path) => {
            format!("may be replaced: `{path}` cannot be updated, and is not known yet")
        }
        Deferral::OuterMayBeReplaced(outer) => format!("may be replaced, with `{}`", outer.name()),
        Deferral::HolderUnknown(holder) => {
            format!("`{}` has its key, and it is not known yet what becomes of that", holder.name())
        }
        Deferral::KeyUnknown(holder) => {
            format!("its key is not known yet, and may be that of `{}`", holder.name())
        }
        Deferral::ReadRefused => {
            "Azure will not show it yet, so it is read again after what it depends on".into()
        }
        Deferral::DeletesUnknown => "it is not known yet what must be deleted before it".into(),
        Deferral::AfterModule(module) => {
            format!("it would stop the delete of anything that leaves `{}`", module.name())
        }
        Deferral::SwapUnknown(other) => {
            format!("it is swapped together with {}, which is not known yet", named_if_known(other.as_ref()))
        }
    }
}

/// Why no undo could take the change back, if that is so.
pub fn irreversible(change: &Change) -> Option<String> {
    let Undo::Impossible(why) = &change.undo else { return None };
    let words = match why {
        Lasting::Data(id) => &format!("{} may hold data, which no undo brings back", named(id)),
        Lasting::DeletedSecret(id) => {
            &format!("{} was written with a secret that this run does not know", named(id))
        }
        Lasting::OverwrittenSecret => "its earlier body holds a secret that this run does not know",
        Lasting::Submitted => "Azure runs this module itself",
        Lasting::Runs => "what it runs cannot be undone",
        Lasting::Additive => "the access that it grants stays",
        Lasting::NoDelete => "it has no DELETE",
        Lasting::SwappedWith(other) => &format!("it is in one swap with `{}`", other.name()),
        Lasting::NameTaken => "deleting it would leave its name taken",
        Lasting::Unread => "it cannot be read, so it may have been there already",
        Lasting::Needs(lost) => &format!("it needs {}, which stays deleted", named(lost)),
        Lasting::KeyHeld(taker) => &format!("{} stays, and may have its key", named(taker)),
        Lasting::UsedBy(user) => &format!("{} uses it", named(user)),
        Lasting::Contents => "it holds something that stays",
        Lasting::Locked(lock) => &format!("lock `{}` would stop its delete", lock.name()),
    };
    Some(words.to_owned())
}

pub(crate) fn grant(id: &ResourceId) -> String {
    format!("role assignment `{}` on {}", id.name(), named(&id.scope()))
}

pub fn notes(change: &Change) -> Vec<String> {
    change.notes.iter().flat_map(note).collect()
}

pub fn note(note: &Note) -> Vec<String> {
    let line = match note {
        Note::Effect(effect) => effect.clone(),
        Note::StepsAside { holder, path, value } => {
            format!("`{}` steps aside to {path} {value} meanwhile, and stays in force", holder.name())
        }
        Note::GoesWithHolder { id, holder } => {
            format!("{} hangs on `{}`, and goes with it", named(id), holder.name())
        }
        Note::TakesItems(items) => {
            format!(
                "what it lists is deleted with it: {}",
                items.iter().map(named).collect::<Vec<_>>().join(", ")
            )
        }
        Note::Takes(taken) => format!("{} is deleted with it", named(taken)),
        Note::TakesGrants(ids) => {
            return listed(ids, |id| format!("someone else's {} is lost for good", grant(id)));
        }
        Note::GivesUp(Contents::Foreign(ids)) => {
            return listed(ids, |id| format!("`--delete-contents` gives up {id}"));
        }
        Note::GivesUp(Contents::Unlisted { path, .. }) => {
            format!("whatever is in {path} goes too; it cannot be listed")
        }
        Note::SoftDeleted { period } => {
            format!("it is soft-deleted, not purged: its name stays taken for {period}")
        }
        Note::Recovered => {
            "soft delete holds it, so it is recovered with what it held, and then written as declared".into()
        }
        Note::OwnAccess => "it gives this run its own access, so it comes last".into(),
        Note::MovesFrom(stack) => format!("it moves here from stack `{stack}`"),
        Note::KeptInstead(holder) => format!("kept instead: {holder}"),
        Note::Submitted(why) => format!("submitted to Azure as a deployment: {why}"),
        Note::FromVault(secret) => format!("Azure puts in the secret `{}`", secret.full_name()),
        Note::WrittenAgain => "the template writes it more than once".into(),
        Note::Volatile { function, paths } if paths.is_empty() => {
            format!("its name comes from `{function}()`, so each run makes another")
        }
        Note::Volatile { function, paths } => {
            format!("`{function}()` changes {} in each run", crate::paths(paths))
        }
        Note::DroppedAndRemade => {
            "the write of its parent, which does not list it, deletes it first; it stays gone if the deployment then fails".into()
        }
        Note::MayBeDefaults => {
            "the deployment drops what the template does not mention; those that are Azure's defaults come back".into()
        }
        Note::Overdue => "an earlier run detached it, and stopped before deleting it".into(),
    };
    vec![line]
}

/// Words that fit "waits for step 3, which ...".
pub fn wait(why: Why) -> &'static str {
    match why {
        Why::Declared => "it depends on",
        Why::Unresolved => "must be known before anything is pruned",
        Why::SameResource => "writes the same resource first",
        Why::Contents => "deletes something inside it",
        Why::Lock => "lifts a lock that is in the way",
        Why::FreesKey => "gives up the key that it needs",
        Why::Parent => "creates what holds it",
        Why::Reads => "writes something that it reads",
        Why::DropsReference => "stops referring to it",
        Why::NewLock => "this lock would block",
        Why::Stranded => "would be stranded without it",
        Why::Referrer => "deletes something that refers to it",
        Why::Reference => "creates something that it refers to",
        Why::OwnAccessLast => "needs the access that it removes",
        Why::Dependent => "deletes something that depended on it",
        Why::PruneLast => "writes, and pruning comes last",
        Why::Overdue => "deletes what an earlier run detached",
    }
}
