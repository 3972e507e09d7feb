//! The operations that make room for one swap, and the refusals where the stack may not send them.

use std::collections::HashSet;

use tendon_arm::ResourceId;

use super::victims::Victims;
use super::{Swap, Swaps, Wait, WaitKind};
use crate::body::references;
use crate::fate::{Fate, Fates};
use crate::findings::Findings;
use crate::inventory::{Declared, Held, Inventory};
use crate::obstacles::{Kind, LOCKS, Obstacle, Parking, Passing, Remedy};
use crate::reason::{Hindrance, Loss, Note, Problem, Reason};
use crate::{Cost, OnConflict, Operation, Removal};

/// One obstacle whose holder is deleted.
struct Clearing<'a, 'b> {
    inventory: &'b Inventory<'a>,
    fates: &'b Fates,
    obstacle: &'b Obstacle<'a>,
    /// The resource that is written.
    id: &'a ResourceId,
}

/// Fills in the room and the waits of `swap`, which comes after all of `earlier`.
pub(super) fn make<'a>(
    inventory: &Inventory<'a>,
    fates: &Fates,
    victims: &mut Victims<'_>,
    earlier: &mut Swaps<'a>,
    swap: &mut Swap<'a>,
    findings: &mut Findings,
) {
    let position = earlier.all.len();
    let mut parked = HashSet::new();
    for obstacle in &swap.obstacles {
        let (id, holder) = (inventory.id_of(obstacle.write), &obstacle.holder);
        if let Remedy::Park(parking) = &obstacle.remedy {
            tell_of_parking(id, holder, parking, findings);
            if parked.insert(holder) {
                let (path, value) = (parking.path.to_string(), parking.value.clone());
                swap.room.push(Operation::Park { id: holder.clone(), path, value });
            }
            if obstacle.move_of_holder(inventory).is_none() {
                earlier.displaced.entry(id).or_default().insert(holder.clone());
            }
            continue;
        }
        let clearing = Clearing { inventory, fates, obstacle, id };
        clearing.check_holder(findings);
        let displaced = earlier.displaced.entry(id).or_default();
        displaced.insert(holder.clone());
        if earlier.by_victim.get(holder) == Some(&position) {
            continue;
        }
        for victim in victims.of(holder).iter() {
            match earlier.by_victim.get(victim) {
                Some(&other) if other == position => {}
                Some(&other) => {
                    let otherwise = clearing.hindered(victim, Hindrance::LaterSwap);
                    swap.waits.push(Wait {
                        node: earlier.all[other].host(),
                        kind: WaitKind::SharedVictim,
                        otherwise,
                    });
                }
                None => {
                    earlier.by_victim.insert(victim.clone(), position);
                    displaced.insert(victim.clone());
                    clearing.check_victim(victim, findings);
                    clearing.await_users(victim, victims, &mut swap.waits, findings);
                    swap.room.push(removal(inventory, victim));
                }
            }
        }
    }
    // A lock inside a holder would stop the deletes of all beside it.
    swap.room.sort_by_key(|operation| !operation.id().is_type(LOCKS));
}

fn removal(inventory: &Inventory<'_>, id: &ResourceId) -> Operation {
    // Tags are taken off by a PATCH, which is needless where what carries them is deleted.
    if inventory.has_delete(id) && inventory.input.rules(id).removal == Removal::Delete {
        Operation::Delete { id: id.clone() }
    } else {
        Operation::Forget { id: id.clone() }
    }
}

fn tell_of_parking(id: &ResourceId, holder: &ResourceId, parking: &Parking, findings: &mut Findings) {
    let (path, value) = (parking.path.leaf().to_owned(), parking.value.to_string());
    match parking.passes.clone() {
        None => findings.note(id, Note::StepsAside { holder: holder.clone(), path, value }),
        Some(Passing::Opens(other)) => findings.warn(holder, Reason::FallsBehind { path, value, other }),
        Some(Passing::Blocks(other)) => findings.warn(holder, Reason::MayBlock { path, value, other }),
    }
}

impl Clearing<'_, '_> {
    fn hindered(&self, doomed: &ResourceId, why: Hindrance) -> Problem {
        let (conflict, doomed) = (self.obstacle.conflict(), doomed.clone());
        Problem::about(self.id, Reason::CannotMakeRoom { conflict, doomed, why })
    }

    /// `--replace` may name the written resource, the holder, or the one that is lost.
    fn refuse_without_consent(&self, doomed: &ResourceId, loss: Loss, findings: &mut Findings) {
        let options = self.inventory.input.options;
        if ![self.id, &self.obstacle.holder, doomed].iter().any(|id| options.may_replace(id)) {
            let (conflict, doomed) = (self.obstacle.conflict(), doomed.clone());
            findings.refuse(self.id, Reason::NeedsReplace { conflict, doomed, loss });
        }
    }

    fn check_holder(&self, findings: &mut Findings) {
        let (input, holder) = (self.inventory.input, &self.obstacle.holder);
        if let Some(rule) = self.obstacle.kind.rule()
            && !rule.effect.is_empty()
        {
            findings.note(self.id, Note::Effect(rule.effect.clone()));
        }
        let may_delete = self.inventory.get(holder).owner.is_ours()
            || input.options_of(self.id).on_conflict == OnConflict::Replace;
        if input.rules(holder).removal == Removal::None {
            findings.add_refusal(self.hindered(holder, Hindrance::NoDelete));
        } else if !may_delete {
            findings.add_refusal(self.hindered(holder, Hindrance::NotAdopted));
        } else if let Some(why) = self.futility() {
            findings.add_refusal(self.hindered(holder, why));
        } else if let Some(loss) = self.loss() {
            self.refuse_without_consent(holder, loss, findings);
        }
    }

    /// Why the write would fail even after the holder's delete. No consent helps there.
    fn futility(&self) -> Option<Hindrance> {
        let (kind, rules) = (&self.obstacle.kind, self.inventory.input.rules(&self.obstacle.holder));
        if let Some(rule) = kind.rule() {
            return rule.stays_taken.clone().map(Hindrance::KeyStaysTaken);
        }
        match (kind, &rules.soft_delete, &rules.deleted_list) {
            (Kind::Frozen(_), Some(period), Some(_)) => Some(Hindrance::SoftDelete(period.clone())),
            _ => None,
        }
    }

    /// What the holder's delete loses for good, or may fail to gain.
    fn loss(&self) -> Option<Loss> {
        let (kind, rules) = (&self.obstacle.kind, self.inventory.input.rules(&self.obstacle.holder));
        // A rule's cost, and `--delete-first`, speak for a type that is not known to hold data.
        let is_known_data = rules.data == Some(true);
        if let Some(rule) = kind.rule() {
            if rule.cost != Cost::Loss && !is_known_data {
                return None;
            }
            return Some(if rule.effect.is_empty() { Loss::Data } else { Loss::Effect(rule.effect.clone()) });
        }
        match (kind, &rules.soft_delete) {
            (Kind::Frozen(_), Some(period)) => Some(Loss::NameStaysTaken(period.clone())),
            (Kind::DeleteFirst, _) if !is_known_data => None,
            _ if rules.holds_data() => Some(Loss::Data),
            _ => None,
        }
    }

    fn check_victim(&self, victim: &ResourceId, findings: &mut Findings) {
        let (input, holder) = (self.inventory.input, &self.obstacle.holder);
        let rules = input.rules(victim);
        if victim != holder && rules.removal != Removal::None && !input.observed.is_absent(victim) {
            findings.note(self.id, Note::GoesWithHolder { id: victim.clone(), holder: holder.clone() });
            if rules.holds_data() {
                self.refuse_without_consent(victim, Loss::Data, findings);
            }
        }
        let items =
            self.inventory.within(victim).filter(|(_, it)| it.held == Held::Inline && it.owner.is_ours());
        for doomed in std::iter::once(victim).chain(items.map(|(item, _)| item)) {
            if input.is_retained(doomed) && !input.observed.is_absent(doomed) {
                findings.add_refusal(self.hindered(doomed, Hindrance::Retained));
            }
        }
        let is_uncertain = matches!(self.fates.get(victim), Some(Fate::MayDelete | Fate::MayDetach(_)));
        if is_uncertain && victim != holder && !victim.is_within(holder) {
            findings.add_refusal(self.hindered(victim, Hindrance::MayBeDeclared));
        }
    }

    /// A user of `victim` that stays must be written first, with a body that needs neither that nor its successor.
    fn await_users(
        &self,
        victim: &ResourceId,
        victims: &Victims<'_>,
        waits: &mut Vec<Wait>,
        findings: &mut Findings,
    ) {
        let inventory = self.inventory;
        for user in victims.blocking_users(victim) {
            if victims.goes_with(&self.obstacle.holder, user) {
                continue;
            }
            let otherwise = self.hindered(victim, Hindrance::UsedBy(user.clone()));
            let lets_go = |&node: &usize| {
                let Some(body) = inventory.verdicts.pending_body(node) else { return false };
                let is_swapped = |id: &ResourceId| id == victim || id == self.id || id.is_within(self.id);
                !references(body).iter().any(is_swapped) && !inventory.used_in(user, body).contains(victim)
            };
            let writer = match (inventory.get(user).declared, user.parent()) {
                (Declared::InParent, Some(parent)) => parent,
                _ => user.clone(),
            };
            match inventory.next_write(&writer).filter(lets_go) {
                Some(node) => waits.push(Wait { node, kind: WaitKind::LetsGo(victim.clone()), otherwise }),
                None => findings.add_refusal(otherwise),
            }
        }
    }
}
