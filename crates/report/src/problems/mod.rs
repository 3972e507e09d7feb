//! The message, notes and help of each refusal, warning and failure, in a file for each subject.

mod deletes;
pub(crate) mod failures;
pub(crate) mod files;
mod holders;
mod locks;
mod patterns;
mod preflight;
mod projects;
mod runs;
mod stacks;
mod values;
mod writes;

use tendon_arm::ResourceId;
use tendon_plan::Reason;
use tendon_plan::reason::Contents;

use crate::{Command, Message, consents, named};

/// The resource that a message is about, and the command that was run.
#[derive(Clone, Copy)]
struct About<'a> {
    subject: Option<&'a ResourceId>,
    /// The subject, for the reasons that always have one.
    id: &'a ResourceId,
    /// As in `` `subnets/frontend` ``.
    it: &'a str,
    name: &'a str,
    command: Command,
    verb: &'static str,
}

fn its_id(id: &ResourceId) -> String {
    format!("its id is {id}")
}

pub(crate) fn worded(subject: Option<&ResourceId>, reason: &Reason, command: Command) -> Message {
    let id = &subject.cloned().unwrap_or_else(ResourceId::tenant);
    let at = About { subject, id, it: &named(id), name: id.name(), command, verb: command.verb() };
    match reason {
        Reason::InvalidInput(remark) | Reason::Stopped(remark) => runs::remark(remark),
        Reason::AuditFailed { fault } => runs::audit_failed(at, fault),

        Reason::NeedsDeleteData { ids, patterns } => consents::lacks_delete_data(ids, patterns, command),
        Reason::NeedsMaxDeletes { ids } => consents::lacks_max_deletes(ids, command),
        Reason::NeedsAllow { kind, ids } => consents::lacks_allow(*kind, ids),
        Reason::PushDeletesTooMany { count, limit } => {
            consents::push_deletes_too_many(*count, *limit, command)
        }
        Reason::NeedsParameterDelete(declared) => consents::lacks_parameter_delete(declared, command),

        Reason::PreflightRefused { meaning, answer } => preflight::refused(at, *meaning, answer),
        Reason::PreflightUnsure { answer } => preflight::unsure(at, answer),

        Reason::NothingToRecreate => values::nothing_to_recreate(at),
        Reason::NothingToRedeploy { pattern } => values::nothing_to_redeploy(pattern),
        Reason::IgnoredUnreadable { paths } => values::ignored_unreadable(at, paths),
        Reason::NotAsSent { missing, altered } => values::not_as_sent(at, missing, altered),
        Reason::ModuleDropsIgnored { paths } => values::module_drops_ignored(at, paths),
        Reason::StaysGranted { grants } => values::stays_granted(at, grants),
        Reason::ReadForbidden { answer } => values::read_forbidden(at, answer),
        Reason::NewValues { paths } => values::new_values(at, paths),
        Reason::UnreadBeforeWrite { answer } => values::unread_before_write(at, answer),

        Reason::WithheldValue { is_by_stack } => writes::withheld_value(at, *is_by_stack),
        Reason::RespelledName { new } => writes::respelled_name(at, new),
        Reason::Unreadable { answer } => writes::unreadable(at, answer),
        Reason::ParentMissing { parent } => writes::parent_missing(at, parent),
        Reason::OwnedByOtherStack { stack } => writes::owned_by_other_stack(at, stack),
        Reason::MayBeFrozen { paths } => writes::may_be_frozen(at, paths),
        Reason::SoftDeletedName { recover } => writes::soft_deleted_name(at, recover),
        Reason::DropsGuardedChild { child } => writes::drops_guarded_child(at, child),
        Reason::DropsUsedChild { child, user } => writes::drops_used_child(at, child, user),
        Reason::ListedKeyTaken { child, conflict } => writes::listed_key_taken(at, child, conflict),

        Reason::DuplicateKey { conflict } => holders::duplicate_key(at, conflict),
        Reason::KeyTaken { conflict, standing, ways } => holders::key_taken(at, conflict, standing, *ways),
        Reason::QuotaFull { limit, holders } => holders::quota_full(at, *limit, holders),
        Reason::SearchFailed { path, answer } => holders::search_failed(path, answer),
        Reason::SwapInterrupted { conflict, writes, by } => {
            holders::swap_interrupted(at, conflict, writes, by)
        }
        Reason::CannotMakeRoom { conflict, doomed, why } => {
            holders::cannot_make_room(at, conflict, doomed, why)
        }
        Reason::NeedsReplace { conflict, doomed, loss: lost } => {
            holders::needs_replace(at, conflict, doomed, lost)
        }
        Reason::MayBlock { path, value, other } => holders::may_block(at, path, value, other),
        Reason::FallsBehind { path, value, other } => holders::falls_behind(at, path, value, other),

        Reason::StillInUse { user, is_by_stack } => deletes::still_in_use(at, user, *is_by_stack),
        Reason::TargetInUse { user } => deletes::target_in_use(at, user),
        Reason::Protected => deletes::protected(at),
        Reason::ProtectedContents { outer, is_foreign } => {
            deletes::protected_contents(at, outer, *is_foreign)
        }
        Reason::SharedWithOtherStack { stack } => deletes::shared_with_other_stack(at, stack),
        Reason::GuardUnchecked { path, answer } => deletes::guard_unchecked(at, path, answer),
        Reason::HoldsRetained { inner } => deletes::holds_retained(at, inner),
        Reason::HoldsOtherStack { inner, stack } => deletes::holds_other_stack(at, inner, stack),
        Reason::NeedsDeleteContents(Contents::Foreign(ids)) => deletes::holds_foreign(at, ids),
        Reason::NeedsDeleteContents(Contents::Unlisted { path, answer }) => {
            deletes::contents_unlisted(at, path, answer)
        }
        Reason::TakesWhatStays { taken, way_out } => deletes::takes_what_stays(at, taken, way_out.as_deref()),

        Reason::NeededByFiles { files, removed_file } => {
            files::needed(at.name, files, removed_file.as_deref())
        }
        Reason::ClaimedByFile { why } => files::claimed_by_file(at, why),
        Reason::UnevaluatedFile { file, error } => files::unevaluated(at.name, file, error.as_deref()),
        Reason::KeptForReadingFile { file } => files::kept_for_reading_file(at, file),
        Reason::KeptForUnresolvedFile { file } => files::kept_for_unresolved_file(at, file),
        Reason::ExemptFromDeletion { why, file, ids } => files::exempt(*why, file.as_deref(), ids),
        Reason::StackExemptFromDeletion { stack, why, ids } => files::exempt_stack(stack, *why, ids),

        Reason::Locked { lock, request, whose } => locks::locked(at, lock, *request, *whose),
        Reason::DependsOnLock { lock } => locks::depends_on_lock(at, lock),
        Reason::LocksUnlisted { scope, answer } => locks::locks_unlisted(scope, answer),
        Reason::HoldsGuardedGrant(grant) => deletes::holds_guarded_grant(at, grant),
        Reason::GrantsUnlisted { group, answer } => deletes::grants_unlisted(group, answer),

        Reason::ImpossiblePattern(pattern) => patterns::impossible_pattern(pattern),
        Reason::MistypedPattern(pattern) => patterns::mistyped_pattern(at, pattern),
        Reason::IdlePattern(pattern) => patterns::idle_pattern(pattern),

        Reason::StackLocksTooEarly => stacks::locks_too_early(at),
        Reason::StackCannotWait => stacks::cannot_wait(at),
        Reason::StackDropsRetained => stacks::drops_retained(at),
        Reason::StackDropsProtected => stacks::drops_protected(at),
        Reason::StackDropsForeign => stacks::drops_foreign(at),
        Reason::StackDropsGrants(grants) => stacks::drops_grants(at, grants),
        Reason::StackDropsShared { stack } => stacks::drops_shared(at, stack),
        Reason::StackDropsDetached => stacks::drops_detached(at),
        Reason::StackDropsValues { guard, paths, has_baseline } => {
            stacks::drops_values(at, *guard, paths, *has_baseline)
        }
        Reason::StackCannotSkip { holder } => stacks::cannot_skip(at, holder),
        Reason::StackCannotRollBack => stacks::cannot_roll_back(),
        Reason::StackRunning { state } => stacks::running(state),
        Reason::StackDetaches => stacks::detaches(),
        Reason::StackLocked { lock } => stacks::locked(at, lock),
        Reason::StackDeniesCaller { principal, is_present } => {
            stacks::denies_caller(at, principal.as_deref(), *is_present)
        }
        Reason::StackSettingsUnused => stacks::settings_unused(),
        Reason::StackExportForbidden => stacks::export_forbidden(),
        Reason::StackTemplateUnreadable { why } => stacks::template_unreadable(why),

        Reason::DeclaredTwice { stacks, first } => projects::declared_twice(at, stacks, first.as_deref()),
        Reason::NeededByOtherStack { why } => projects::needed_by_other_stack(at, why),
        Reason::KeptForOtherStack { why } => projects::kept_for_other_stack(at, why),
        Reason::OtherTemplateUnread { stack, why } => projects::other_template_unread(stack, why),
        Reason::StackLeftProject { name, scope, environment, is_name_taken, resources } => {
            projects::stack_left(name, scope, environment.as_deref(), *is_name_taken, *resources)
        }
        Reason::OtherSources(differences) => projects::other_sources(differences),
        Reason::NoState { adopted } => projects::no_state(*adopted),
        Reason::ManagedByNamesake { ids } => projects::managed_by_namesake(ids),
        Reason::NothingToTarget { pattern } => projects::nothing_to_target(pattern),

        Reason::NeighbourUnreadable { neighbour, at_risk } => runs::neighbour_unreadable(neighbour, at_risk),
        Reason::NeighbourUnknown(neighbour) => runs::neighbour_unknown(neighbour),
        Reason::KeysUnlisted { action, answer } => runs::keys_unlisted(at, action, answer),
        Reason::SpellingUnknown { answer } => runs::spelling_unknown(at, answer),
        Reason::SecretVersionUnread { answer } => runs::secret_version_unread(at, answer),
        Reason::OutputsFromStack { stack } => runs::outputs_from_stack(at, stack),
        Reason::OutputsGoStale => runs::outputs_go_stale(at),
        Reason::OpenSwap => runs::open_swap(at),
        Reason::Released { answer } => runs::released(at, answer),
        Reason::NotOwned => runs::not_owned(at),
        Reason::Appeared => runs::appeared(at),

        Reason::WriteFailed { answer } => failures::write_failed(at, answer),
        Reason::DeleteFailed { answer } => failures::delete_failed(at, answer),
        Reason::SecretRefused { answer } => failures::secret_refused(at, answer),
        Reason::MoveFailed { answer } => failures::move_failed(at, answer),
        Reason::GroupFailed { answer } => failures::group_failed(at, answer),
        Reason::StackInvalid { answer } => failures::stack_invalid(at, answer),
        Reason::StackFailed { answer } => failures::stack_failed(at, answer),
        Reason::StackOutOfSync { answer } => failures::stack_out_of_sync(at, answer),
        Reason::HolderUnreadable { answer } => failures::holder_unreadable(at, answer),
        Reason::CannotPark => failures::cannot_park(at),
        Reason::ValuesChanged => failures::values_changed(at),
        Reason::NewChild { child } => failures::new_child(at, child),
        Reason::NoProgress { deferred } => failures::no_progress(*deferred),
        Reason::BeyondPlan { deletes, writes, lacking } => {
            failures::beyond_plan(deletes, writes, lacking, command)
        }
        Reason::JournalFailed { why } => failures::journal_failed(why),
        Reason::StateNotSaved { why } => failures::state_not_saved(why),
        Reason::CopyNotSaved { why } => failures::copy_not_saved(why),
        Reason::NotUndone(why) => failures::not_undone(at, why),
        Reason::UndoDeleteFailed { answer } => failures::undo_delete_failed(at, answer),
        Reason::UndoWriteFailed { answer } => failures::undo_write_failed(at, answer),
        Reason::UndoLacksSecret => failures::undo_lacks_secret(at),
    }
}
