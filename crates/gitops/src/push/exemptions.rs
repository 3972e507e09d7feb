//! Reads AzOps' settings for each resource that an old commit declares and the changed files no longer do.
//!
//! What AzOps would have kept is exempt from deletion, unless the user says otherwise.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use tendon_arm::{ResourceId, Scope, ScopeKind};
use tendon_diagnostics::Diagnostic;
use tendon_plan::{Exemption, Leaver, Options, ROLE_ASSIGNMENTS, Wave};

use super::side::Side;
use super::unit::Unit;
use crate::changes::{Before, Changes, Consent, Line};
use crate::git::Repository;
use crate::path;
use crate::tree::{Deployment, Tree, named_type};

/// A leaver that no stack takes care of.
#[derive(Clone, Debug)]
pub(super) struct Departure {
    pub leaver: Leaver,
    /// Only the parameter file of its template was removed.
    pub is_orphaned: bool,
    /// That of its old file. The last wave leaves first.
    pub wave: Wave,
}

impl Departure {
    /// Whether a job may delete it, if only to make room for a write.
    pub(super) fn may_go(&self) -> bool {
        self.leaver.exemption.is_none_or(Exemption::gives_way)
    }

    /// Where several files declared a resource, the one that allows most counts.
    fn allows(&self) -> (bool, bool, bool) {
        let goes = self.leaver.exemption.is_none();
        (self.may_go(), goes, goes && !self.is_orphaned)
    }
}

/// One old commit, held against the head.
pub(super) struct Comparison<'a> {
    changes: &'a Changes,
    pub new: &'a Side,
    /// What the changed files declare.
    pub declared: &'a HashSet<ResourceId>,
    /// The new path by the old, of the hand-written files that were renamed within their folder.
    renames: HashMap<String, String>,
    untracked: Vec<Scope>,
    /// Where the old commit is that of a failed push: what it declares and did not make.
    unmade: Option<&'a BTreeSet<ResourceId>>,
}

impl<'a> Comparison<'a> {
    pub(super) fn new(
        changes: &'a Changes,
        (before, old): (&Before, &Side),
        (new, declared): (&'a Side, &'a HashSet<ResourceId>),
        repository: &Repository,
    ) -> Result<Self, Diagnostic> {
        let renames = renames(repository, changes, before)?;
        let attempt = before.commit.as_ref().filter(|_| before.commit != changes.range.base);
        let unmade = attempt.and_then(|commit| changes.range.marks.unmade.get(commit)).map(|it| &it.ids);
        Ok(Self { changes, new, declared, renames, unmade, untracked: untracked(changes, before, old) })
    }

    /// Adds the resources that leave with `unit`.
    pub(super) fn add(
        &self,
        departures: &mut BTreeMap<ResourceId, Departure>,
        unit: &Unit,
        wave: Wave,
        options: &Options,
    ) {
        for id in unit.ids().filter(|id| !self.declared.contains(id)) {
            if unit.stack.is_none() && self.unmade.is_some_and(|ids| ids.contains(id)) {
                continue;
            }
            let exemption = if unit.is_generated
                && !self.changes.tree.settings.deletes_generated(&id.resource_type())
            {
                Some(Exemption::TypeNotDeleted)
            } else if unit.stack.as_ref().is_some_and(|it| !it.action_on_unmanage.deletes(options.rules(id)))
            {
                Some(Exemption::KeptByStack)
            } else {
                self.exemption(unit, &[id])
            };
            let leaver = leaver(self.changes, unit, exemption);
            let departure = Departure { leaver, is_orphaned: self.is_orphaned(unit, &[id]), wave };
            if departures.get(id).is_none_or(|earlier| earlier.allows() < departure.allows()) {
                departures.insert(id.clone(), departure);
            }
        }
    }

    /// What exempts these resources of `unit`, taken together, unless a consent lifts that.
    pub(super) fn exemption(&self, unit: &Unit, ids: &[&ResourceId]) -> Option<Exemption> {
        let Changes { request, once, .. } = self.changes;
        let exemption = self.by_settings(unit, ids)?;
        let is_named = !ids.is_empty() && ids.iter().all(|&id| once.has(&Line::Prune(id.clone())));
        let is_allowed = exemption.is_edit() && request.consents.contains(&Consent::Prune);
        if is_allowed || (is_named && exemption.may_prune()) { None } else { Some(exemption) }
    }

    /// Whether they go only because the parameter file of `unit` was removed without its template.
    pub(super) fn is_orphaned(&self, unit: &Unit, ids: &[&ResourceId]) -> bool {
        let deployment = &unit.deployment;
        deployment.template.as_deref().is_some_and(|file| self.has(file))
            && deployment.parameters.as_deref().is_some_and(|file| !self.has(file))
            && self.by_settings(unit, ids).is_none()
    }

    fn by_settings(&self, unit: &Unit, ids: &[&ResourceId]) -> Option<Exemption> {
        let settings = &self.changes.tree.settings;
        let lives_on = self.lives_on(&unit.deployment);
        if !unit.is_generated && !settings.delete_hand_written {
            // An assignment is in the way only of one that grants the same, so their swap takes nothing away.
            let is_same_grant = ids.iter().all(|id| id.is_type(ROLE_ASSIGNMENTS));
            Some(if lives_on || is_same_grant {
                Exemption::DeletionOffUnlessInTheWay
            } else {
                Exemption::DeletionOff
            })
        } else if self.renames.contains_key(unit.label()) && lives_on {
            Some(Exemption::Renamed)
        } else if lives_on {
            Some(Exemption::TakenOut)
        } else if ids.iter().any(|id| self.is_untracked(id)) {
            Some(Exemption::Untracked)
        } else if unit.is_pulled && ids.iter().any(|id| !settings.pull.covers(id)) {
            Some(Exemption::NotPulled)
        } else {
            None
        }
    }

    /// Whether this push would delete something of an old deployment, if only it could be read.
    pub(super) fn may_delete_from(&self, tree: &Tree, old: &Deployment) -> bool {
        let (Changes { request, once, .. }, settings) = (self.changes, &self.changes.tree.settings);
        // It never had a scope, or its scope is gone or no longer tracked.
        let Ok(scope) = tree.layout.scope(old.label()) else { return false };
        let lives_on = self.lives_on(old);
        if lives_on && matches!(tree.stack_of(old), Ok(Some(_))) {
            let name = tree.name_of(old);
            let is_its_stack =
                |new: &Unit| new.stack.is_some() && new.name() == name && *new.scope() == scope;
            return !self.new.units.iter().any(is_its_stack);
        }
        let is_generated = tree.generated(old.label()).is_some();
        let deletes = match named_type(path::name(old.label())) {
            Some(named) if is_generated || !settings.delete_hand_written => {
                settings.deletes_generated(&named)
            }
            _ => is_generated || settings.delete_hand_written,
        };
        let is_pruned = request.consents.contains(&Consent::Prune)
            || once.added.keys().any(|line| matches!(line, Line::Prune(_)));
        deletes && (is_pruned || !(lives_on || self.is_untracked(scope.id())))
    }

    fn is_untracked(&self, id: &ResourceId) -> bool {
        self.untracked.iter().any(|scope| id == scope.id() || id.is_within(scope.id()))
    }

    /// Whether its file was edited, or renamed within its folder. AzOps deletes nothing for either.
    fn lives_on(&self, old: &Deployment) -> bool {
        old.files().all(|file| self.has(file)) || self.has_successor(old)
    }

    /// Whether its file is deployed again, under this name or a new one.
    pub(super) fn has_successor(&self, old: &Deployment) -> bool {
        let label = self.renames.get(old.label()).map_or(old.label(), String::as_str);
        self.new.units.iter().any(|new| new.label() == label)
    }

    fn has(&self, file: &str) -> bool {
        self.changes.tree.files.has(file) || self.renames.contains_key(file)
    }
}

/// For a resource that the old `unit` declared.
pub(super) fn leaver(changes: &Changes, unit: &Unit, exemption: Option<Exemption>) -> Leaver {
    let is_file_removed = !changes.tree.files.has(unit.label());
    Leaver { file: unit.label().to_owned(), is_file_removed, was_generated: unit.is_generated, exemption }
}

/// Generated files all look alike, so git pairs those of different resources. Their ids alone match them.
fn renames(
    repository: &Repository,
    changes: &Changes,
    old: &Before,
) -> Result<HashMap<String, String>, Diagnostic> {
    let mut renames = HashMap::new();
    let mut files = old.deployments.iter().flat_map(|it| it.files());
    let has_vanished = files.any(|it| !changes.tree.files.has(it) && old.tree.generated(it).is_none());
    let (Some(commit), true) = (old.commit.as_deref(), has_vanished) else { return Ok(renames) };
    for (from, to) in repository.renames(commit, &changes.range.head)? {
        let beside = path::child(path::folder(&to), path::name(&from));
        // The old side lacks a file of its own commit only where a pull has moved the folder since.
        let is_in_folder = beside == from || !old.tree.files.has(&from);
        let is_generated = old.tree.generated(&beside).is_some() || changes.tree.generated(&to).is_some();
        if is_in_folder && beside != to && !is_generated {
            renames.insert(beside, to);
        }
    }
    Ok(renames)
}

/// The subscriptions and management groups whose markers were removed. That deletes neither, so it
/// must not empty them. A group that a removed hand-written file made does go, with its contents.
fn untracked(changes: &Changes, before: &Before, old: &Side) -> Vec<Scope> {
    let tracked: HashSet<Scope> = changes.tree.layout.marked().map(|(_, scope, _)| scope).collect();
    let made: HashSet<&ResourceId> =
        old.units.iter().filter(|it| !it.is_generated).flat_map(Unit::ids).collect();
    let scopes = before.tree.layout.marked().map(|(_, scope, _)| scope);
    let scopes =
        scopes.filter(|it| matches!(it.kind(), ScopeKind::Subscription | ScopeKind::ManagementGroup));
    scopes.filter(|scope| !tracked.contains(scope) && !made.contains(scope.id())).collect()
}

/// A pull mirrors resources that the repository never deployed. In a group that leaves, the exempt ones
/// among them are not recorded: they do not keep the group, and count as its contents, which need a consent.
pub(super) fn disown_contents(departures: &mut BTreeMap<ResourceId, Departure>) {
    let going = departures.iter().filter(|(_, it)| it.leaver.exemption.is_none());
    let going: HashSet<ResourceId> = going.map(|(id, _)| id.clone()).collect();
    departures.retain(|id, it| {
        going.contains(id) || !it.leaver.was_generated || !id.ancestors().any(|outer| going.contains(&outer))
    });
}
