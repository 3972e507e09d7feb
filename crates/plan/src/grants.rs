//! Finds the role assignments that others have made on what the plan deletes. They go with their scope.
//!
//! A prune only names them. A swap promises to put its holder back, and a deployment makes a child that it drops
//! again. Neither can do that for these, so both need consent.

use std::collections::{BTreeSet, HashMap, HashSet};

use tendon_arm::{DEPLOYMENTS, Json, ResourceId};

use crate::fate::Fates;
use crate::findings::Findings;
use crate::inventory::{Declared, Owner};
use crate::obstacles::Obstacle;
use crate::planner::Decided;
use crate::reason::{Loss, Note, Reason};
use crate::swaps::Swaps;
use crate::{Change, Input, Listing};

pub const ROLE_ASSIGNMENTS: &str = "Microsoft.Authorization/roleAssignments";
pub const ROLE_ASSIGNMENTS_VERSION: &str = "2022-04-01";

/// A group's list has the assignments at every scope below it.
fn listing_of(group: &ResourceId) -> Listing {
    let path = format!("{}/providers/{ROLE_ASSIGNMENTS}", group.key());
    Listing { path, api_version: ROLE_ASSIGNMENTS_VERSION.into(), filter: None }
}

impl<'a> Input<'a> {
    fn may_have_grants(&self, id: &ResourceId) -> bool {
        !id.is_type(ROLE_ASSIGNMENTS) && !id.is_type(DEPLOYMENTS) && !self.observed.is_absent(id)
    }

    /// The assignments in `group`, if they have been listed for this plan. The list also has those that it inherits.
    pub(crate) fn listed_grants(
        &self,
        group: &ResourceId,
    ) -> impl Iterator<Item = (&'a ResourceId, &'a Json)> {
        let listed = self.observed.listings.get(&listing_of(group)).into_iter().flatten().flatten();
        listed.filter(|(id, _)| id.is_within(group)).map(|(id, body)| (id, &**body))
    }
}

/// Asks early for the lists that [`show`] will want, so that the passes in between need not run twice.
pub(crate) fn ask_for_lists(input: Input<'_>, fates: &Fates, swaps: &Swaps<'_>, findings: &mut Findings) {
    let pruned = fates.iter().filter(|(_, fate)| fate.is_deleted()).map(|(id, _)| id);
    let going = pruned.chain(swaps.displaced.values().flatten()).filter(|id| input.may_have_grants(id));
    for group in going.filter_map(ResourceId::group).collect::<BTreeSet<_>>() {
        _ = findings.list(input.observed, listing_of(&group));
    }
}

/// What a change deletes, for good or for a while.
fn deleted_by(change: &Change) -> impl Iterator<Item = &ResourceId> {
    change.removes().chain(change.id.iter().filter(|_| change.notes.contains(&Note::DroppedAndRemade)))
}

/// Names them on each change that takes them along, and refuses what may not.
pub(crate) fn show(decided: &Decided<'_>, changes: &mut [Change], findings: &mut Findings) {
    let mut by_scope = by_scope(decided, changes, findings);
    if by_scope.is_empty() {
        return;
    }
    let mut awaiting_replace: HashSet<ResourceId> =
        findings.awaiting_replace().into_iter().cloned().collect();
    for change in changes {
        let mut all = Vec::new();
        for scope in deleted_by(change) {
            let Some(grants) = by_scope.remove(scope) else { continue };
            if !change.uncertain {
                refuse_guarded(decided, scope, &grants, findings);
            }
            if let Some(obstacle) = swapped_for(decided, scope) {
                let write = decided.inventory.id_of(obstacle.write);
                let is_given = is_given_up(decided.inventory.input, scope, &[write, &obstacle.holder]);
                // One `--replace` answers for all that a write needs deleted.
                if !is_given && awaiting_replace.insert(write.clone()) {
                    let (conflict, loss) = (obstacle.conflict(), Loss::Grants(grants.clone()));
                    findings.refuse(write, Reason::NeedsReplace { conflict, doomed: scope.clone(), loss });
                }
            } else if !change.removes().any(|id| id == scope)
                && !is_given_up(decided.inventory.input, scope, &[])
            {
                findings.refuse(scope, Reason::StackDropsGrants(grants.clone()));
            }
            all.extend(grants);
        }
        if !all.is_empty() {
            change.notes.push(Note::TakesGrants(all));
        }
    }
}

/// The assignments that are not the stack's, each by the nearest of its scopes that is deleted.
fn by_scope(
    decided: &Decided<'_>,
    changes: &[Change],
    findings: &mut Findings,
) -> HashMap<ResourceId, Vec<ResourceId>> {
    let input = decided.inventory.input;
    let scopes = || changes.iter().flat_map(deleted_by).filter(|id| input.may_have_grants(id));
    let mut others = Vec::new();
    for group in scopes().filter_map(ResourceId::group).collect::<BTreeSet<_>>() {
        if let Err(answer) = findings.list(input.observed, listing_of(&group)) {
            let inside = scopes().filter(|id| *id == &group || id.is_within(&group));
            tell_of_unlisted(input, &group, inside, answer.to_string(), findings);
        }
        others.extend(input.listed_grants(&group).map(|(id, _)| id).filter(|id| is_others(decided, id)));
    }
    let mut by_scope: HashMap<ResourceId, Vec<ResourceId>> = HashMap::new();
    if others.is_empty() {
        return by_scope;
    }
    let scopes: HashSet<&ResourceId> = scopes().collect();
    for id in others {
        if let Some(scope) = id.ancestors().find(|outer| scopes.contains(outer)) {
            by_scope.entry(scope).or_default().push(id.clone());
        }
    }
    by_scope
}

fn is_others(decided: &Decided<'_>, id: &ResourceId) -> bool {
    let entity = decided.inventory.get(id);
    matches!(entity.owner, Owner::Nobody | Owner::Stack(_))
        && entity.declared == Declared::No
        && decided.swaps.deleting(id).is_none()
        && !decided.inventory.input.observed.is_absent(id)
}

/// A guard that cannot see refuses.
fn tell_of_unlisted<'a>(
    input: Input<'_>,
    group: &ResourceId,
    mut scopes: impl Iterator<Item = &'a ResourceId>,
    answer: String,
    findings: &mut Findings,
) {
    let could_be_guarded = |scope: &&ResourceId| {
        let (options, path) = (input.options_of(scope), format!("{scope}/providers/{ROLE_ASSIGNMENTS}"));
        options.protect.iter().chain(&options.retain).any(|pattern| pattern.may_match_in(&path))
    };
    match scopes.find(could_be_guarded) {
        Some(scope) => {
            findings.refuse(scope, Reason::GuardUnchecked { path: listing_of(group).path, answer })
        }
        None => findings.add_warning(Reason::GrantsUnlisted { group: group.clone(), answer }.into()),
    }
}

/// No consent gives up what a pattern guards, or what another stack owns.
fn refuse_guarded(decided: &Decided<'_>, scope: &ResourceId, grants: &[ResourceId], findings: &mut Findings) {
    for grant in grants {
        let options = decided.inventory.input.options_of(grant);
        if let Some(stack) = decided.inventory.get(grant).owner.other_stack() {
            findings.refuse(scope, Reason::HoldsOtherStack { inner: grant.clone(), stack: stack.to_owned() });
        } else if options.protects(grant) || options.retains(grant) {
            findings.refuse(scope, Reason::HoldsGuardedGrant(grant.clone()));
        }
    }
}

/// The obstacle for which a swap deletes `victim`.
fn swapped_for<'a>(decided: &Decided<'a>, victim: &ResourceId) -> Option<&'a Obstacle<'a>> {
    let swap = &decided.swaps.all[decided.swaps.deleting(victim)?];
    let mut deleting = swap.obstacles.iter().filter(|it| it.deletes());
    deleting
        .clone()
        .find(|it| it.holder == *victim || victim.is_within(&it.holder))
        .or_else(|| deleting.next())
}

/// `--replace` may name the scope, or one of `also`.
fn is_given_up(input: Input<'_>, scope: &ResourceId, also: &[&ResourceId]) -> bool {
    input.may_delete_contents(scope) || also.iter().chain([&scope]).any(|id| input.options.may_replace(id))
}
