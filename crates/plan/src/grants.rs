//! Finds the role assignments that others have made on what the plan deletes. They go with their scope.
//!
//! A prune only names them. A swap promises to put its holder back, which it cannot do for these, so it needs consent.

use std::collections::{BTreeSet, HashMap};

use indexmap::IndexMap;
use tendon_arm::{DEPLOYMENTS, Json, ResourceId};

use crate::Listing;
use crate::fate::{Fate, Fates};
use crate::findings::Findings;
use crate::inventory::{Declared, Inventory, Owner};
use crate::obstacles::Obstacle;
use crate::reason::{Loss, Note, Reason};
use crate::swaps::Swaps;

pub const ROLE_ASSIGNMENTS: &str = "Microsoft.Authorization/roleAssignments";
pub const ROLE_ASSIGNMENTS_VERSION: &str = "2022-04-01";

pub(crate) struct LostGrant<'a> {
    pub id: &'a ResourceId,
    pub body: &'a Json,
    pub is_certain: bool,
}

/// Why a resource goes.
#[derive(Clone, Copy)]
enum Going<'a> {
    Pruned,
    PerhapsPruned,
    /// It makes room for this write.
    Swapped(&'a ResourceId),
}

pub(crate) fn find<'a>(
    inventory: &Inventory<'a>,
    fates: &Fates,
    swaps: &Swaps<'_>,
    findings: &mut Findings,
) -> Vec<LostGrant<'a>> {
    let (input, going) = (inventory.input, going(inventory, fates, swaps));
    let (mut lost, mut by_scope) = (Vec::new(), IndexMap::<ResourceId, Vec<ResourceId>>::new());
    for (id, body) in in_groups(inventory, going.keys().copied(), findings) {
        let entity = inventory.get(id);
        let is_others = (entity.owner, entity.declared) == (Owner::Nobody, Declared::No);
        if !is_others || swaps.deleting(id).is_some() || input.observed.is_absent(id) {
            continue;
        }
        let Some(scope) = id.ancestors().find(|outer| going.contains_key(outer)) else { continue };
        lost.push(LostGrant { id, body, is_certain: !matches!(going[&scope], Going::PerhapsPruned) });
        by_scope.entry(scope).or_default().push(id.clone());
    }
    for (scope, grants) in by_scope {
        if !matches!(going[&scope], Going::PerhapsPruned) {
            let refusals = grants.iter().filter_map(|grant| input.guard_against(&scope, grant));
            refusals.for_each(|refusal| findings.add_refusal(refusal));
        }
        let change = match going[&scope] {
            Going::Swapped(write) => {
                require_consent(inventory, swaps, write, &scope, &grants, findings);
                // What is dropped from a list has a change of its own.
                if scope.is_within(write) && scope != *write { &scope } else { write }
            }
            Going::Pruned | Going::PerhapsPruned => &scope,
        };
        findings.note(change, Note::TakesGrants(grants));
    }
    lost
}

/// All that is deleted, is there now, and can be the scope of a role assignment.
fn going<'a>(
    inventory: &Inventory<'_>,
    fates: &'a Fates,
    swaps: &'a Swaps<'_>,
) -> HashMap<&'a ResourceId, Going<'a>> {
    let is_scope = |id: &ResourceId| {
        !id.is_type(ROLE_ASSIGNMENTS) && !id.is_type(DEPLOYMENTS) && !inventory.input.observed.is_absent(id)
    };
    let mut going = HashMap::new();
    for (id, fate) in fates.iter().filter(|(id, _)| is_scope(id)) {
        match fate {
            Fate::Delete | Fate::Dropped if !fates.is_uncertain(id) => _ = going.insert(id, Going::Pruned),
            Fate::Delete | Fate::Dropped | Fate::MayDelete | Fate::Conditional => {
                going.insert(id, Going::PerhapsPruned);
            }
            Fate::With(_) | Fate::Gone | Fate::Detach(_) | Fate::Keep(_) | Fate::MayDetach(_) => {}
        }
    }
    for (&write, displaced) in &swaps.displaced {
        let victims = displaced.iter().filter(|id| is_scope(id) && swaps.deleting(id).is_some());
        going.extend(victims.map(|id| (id, Going::Swapped(write))));
    }
    going
}

/// The assignments in the groups of `resources`. A group's list has those at every scope below it.
fn in_groups<'a, 'b>(
    inventory: &Inventory<'a>,
    resources: impl Iterator<Item = &'b ResourceId>,
    findings: &mut Findings,
) -> Vec<(&'a ResourceId, &'a Json)> {
    let mut all = Vec::new();
    for group in resources.filter_map(ResourceId::group).collect::<BTreeSet<_>>() {
        let path = format!("{}/providers/{ROLE_ASSIGNMENTS}", group.key());
        let listing = Listing { path, api_version: ROLE_ASSIGNMENTS_VERSION.into(), filter: None };
        match findings.list(inventory.input.observed, listing) {
            Ok(items) => all.extend(items.iter().map(|(id, body)| (id, &**body))),
            Err(answer) => {
                findings.add_warning(Reason::GrantsUnlisted { group, answer: answer.to_string() }.into());
            }
        }
    }
    all
}

/// `--replace` may name the written resource, a holder of its swap, or the one that is lost.
fn require_consent(
    inventory: &Inventory<'_>,
    swaps: &Swaps<'_>,
    write: &ResourceId,
    victim: &ResourceId,
    grants: &[ResourceId],
    findings: &mut Findings,
) {
    let swap = &swaps.all[swaps.deleting(victim).expect("a swap deletes it")];
    let is_of_write = |it: &&Obstacle<'_>| it.deletes() && inventory.id_of(it.write) == write;
    let is_around = |it: &&Obstacle<'_>| it.holder == *victim || victim.is_within(&it.holder);
    let mut obstacles = swap.obstacles.iter().filter(is_of_write);
    let Some(obstacle) = obstacles.clone().find(is_around).or_else(|| obstacles.next()) else { return };
    let input = inventory.input;
    let is_named = [write, &obstacle.holder, victim].iter().any(|id| input.options.may_replace(id));
    if !is_named && !input.may_delete_contents(victim) {
        let (conflict, loss) = (obstacle.conflict(), Loss::Grants(grants.to_vec()));
        findings.refuse(write, Reason::NeedsReplace { conflict, doomed: victim.clone(), loss });
    }
}
