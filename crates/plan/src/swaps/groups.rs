//! Decides which writes make up each swap.
//!
//! Two writes are *tied* if the holder of one is missing until the other is made. A group is a set of tied
//! writes, with all that the order puts between them.

use std::collections::{HashMap, HashSet};

use tendon_arm::ResourceId;

use super::victims::Victims;
use crate::inventory::Inventory;
use crate::obstacles::{Kind, LOCKS, Obstacle, Remedy, Spares};
use crate::order::{Dag, template_order};
use crate::reason::Deferral;
use crate::work::step_kind;
use crate::{StepKind, Undo, Verdict};

pub(super) struct Grouping<'a> {
    pub groups: Vec<Group<'a>>,
    pub settled: Vec<(usize, usize)>,
    /// How many obstacles need no swap, since their holders move first.
    pub moves: usize,
}

pub(super) struct Group<'a> {
    /// Each after those that it waits for. The first is the write of an obstacle or of a holder.
    pub nodes: Vec<usize>,
    /// Those of them that have something to do.
    pub writes: Vec<usize>,
    pub obstacles: Vec<Obstacle<'a>>,
    pub split: Option<Split>,
}

/// Why a group cannot be one step, with the node that is the cause.
#[derive(Clone, Copy)]
pub(super) enum Split {
    /// Only a later round will know it.
    Unknown(usize),
    /// It needs a value from another write of the group.
    Reads(usize),
    /// It lies between tied writes, and no undo could take it back without loss.
    Irreversible(usize),
}

struct Grouper<'a, 'b> {
    inventory: &'b Inventory<'a>,
    deferred: &'b HashMap<usize, Deferral>,
    spares: Spares,
    order: Dag,
    settled: Vec<(usize, usize)>,
    /// Their holders are deleted or parked.
    displacing: Vec<Obstacle<'a>>,
    /// Their holders move first, by the node that moves them.
    moving: HashMap<usize, Vec<Obstacle<'a>>>,
    /// Ties that hold only where the group can be one step.
    loose_ties: Vec<(usize, usize)>,
}

pub(super) fn form<'a>(
    inventory: &Inventory<'a>,
    deferred: &HashMap<usize, Deferral>,
    obstacles: Vec<Obstacle<'a>>,
    spares: Spares,
    victims: &mut Victims<'_>,
) -> Grouping<'a> {
    let mut order = Dag::new(inventory.input.graph.nodes.len());
    order.add(
        &template_order(inventory).into_iter().map(|(first, then, _)| (first, then)).collect::<Vec<_>>(),
    );
    let mut grouper = Grouper {
        inventory,
        deferred,
        spares,
        order,
        settled: Vec::new(),
        displacing: Vec::new(),
        moving: HashMap::new(),
        loose_ties: Vec::new(),
    };
    grouper.order_moves(obstacles);
    grouper.tie_shared_victims(victims);
    let mut groups = grouper.groups();
    while inventory.input.is_by_stack() && grouper.join_races(&groups) {
        groups = grouper.groups();
    }
    if grouper.untie_split(&groups) {
        groups = grouper.groups();
    }
    if !inventory.input.is_by_stack() && grouper.untie_followers(&groups) {
        groups = grouper.groups();
    }
    Grouping { groups, settled: grouper.settled, moves: grouper.moving.values().map(Vec::len).sum() }
}

impl<'a> Grouper<'a, '_> {
    /// Puts each pair in order where the order so far allows that, and says where it did.
    fn settle(&mut self, pairs: &[(usize, usize)]) -> Vec<bool> {
        let kept = self.order.add(pairs);
        self.settled.extend(pairs.iter().zip(&kept).filter(|(_, is_kept)| **is_kept).map(|(pair, _)| pair));
        kept
    }

    fn displace(&mut self, obstacle: Obstacle<'a>) {
        let remedy = self.spares.park_or_delete(self.inventory.input, &obstacle.holder, &obstacle.kind);
        self.displacing.push(Obstacle { remedy, ..obstacle });
    }

    /// Rule `a` takes the priority of `b`, which the template gives another: `b` is written first. If the two
    /// trade priorities, neither can be first, and one of them has to make room.
    fn order_moves(&mut self, obstacles: Vec<Obstacle<'a>>) {
        let mut moves = Vec::new();
        for obstacle in obstacles {
            match obstacle.remedy {
                Remedy::AwaitMove(node) => moves.push((node, obstacle)),
                Remedy::Delete | Remedy::Park(_) | Remedy::AwaitParent(_) => self.displacing.push(obstacle),
            }
        }
        let kept = self.settle(&moves.iter().map(|(node, it)| (*node, it.write)).collect::<Vec<_>>());
        for ((node, obstacle), is_kept) in moves.into_iter().zip(kept) {
            if is_kept {
                self.moving.entry(node).or_default().push(obstacle);
            } else {
                self.displace(obstacle);
            }
        }
    }

    /// Interface `nic` sits in subnet `a`, and both are renamed. `a` cannot go while `nic` uses it, so `nic`
    /// goes in the swap of `a`, and the new interface joins that swap, last.
    fn tie_shared_victims(&mut self, victims: &mut Victims<'_>) {
        let deleting = || self.displacing.iter().filter(|obstacle| obstacle.deletes());
        let successors: HashMap<&ResourceId, usize> = deleting().map(|it| (&it.holder, it.write)).collect();
        let (mut pairs, mut seen) = (Vec::new(), HashSet::new());
        for obstacle in deleting().filter(|obstacle| seen.insert(&obstacle.holder)) {
            for victim in victims.of(&obstacle.holder).iter().filter(|victim| **victim != obstacle.holder) {
                pairs.extend(successors.get(victim).map(|&successor| (obstacle.write, successor)));
            }
        }
        let kept = self.settle(&pairs);
        self.loose_ties
            .extend(pairs.into_iter().zip(kept).filter(|(_, is_kept)| *is_kept).map(|(pair, _)| pair));
    }

    /// A stack writes in no order. Outside a swap, a second try gets a moved holder's key to its taker. But if
    /// the move of `b` is part of a swap, a failure undoes it and finds the old key taken by `a`. So `a` joins
    /// that swap, and `b` makes room for it. Says whether any did.
    fn join_races(&mut self, groups: &[Group<'a>]) -> bool {
        let mut open: Vec<usize> = groups.iter().flat_map(|group| group.writes.iter().copied()).collect();
        let before = self.displacing.len();
        while let Some(node) = open.pop() {
            for obstacle in self.moving.remove(&node).unwrap_or_default() {
                open.push(obstacle.write);
                self.displace(obstacle);
            }
        }
        self.displacing.len() > before
    }

    /// Takes the loose ties out of the groups that cannot be one step, and says whether there were any.
    ///
    /// `--delete-first` ties all new resources of a type to all leaving ones. Untied, a leaving one goes with
    /// the write that takes its key, or else before the first write.
    fn untie_split(&mut self, groups: &[Group<'a>]) -> bool {
        let split = groups.iter().filter(|group| group.split.is_some());
        let split: HashSet<usize> = split.flat_map(|group| group.nodes.iter().copied()).collect();
        let ties = self.loose_ties.len();
        self.loose_ties.retain(|(write, _)| !split.contains(write));
        let is_loose =
            |it: &mut Obstacle<'_>| matches!(it.kind, Kind::DeleteFirst) && split.contains(&it.write);
        let loose: Vec<Obstacle<'a>> = self.displacing.extract_if(.., is_loose).collect();
        let has_changed = self.loose_ties.len() < ties || !loose.is_empty();

        let keyed: HashSet<ResourceId> = self.displacing.iter().map(|it| it.holder.clone()).collect();
        let (mut first_writes, mut pairs) = (HashMap::new(), Vec::new());
        for obstacle in loose {
            let first = *first_writes.entry(obstacle.holder.clone()).or_insert(obstacle.write);
            if first != obstacle.write {
                pairs.push((first, obstacle.write));
            } else if !keyed.contains(&obstacle.holder) {
                self.displacing.push(obstacle);
            }
        }
        self.settle(&pairs);
        has_changed
    }

    /// Assignment `b` takes the place of `a`, and one at another scope takes its name. With `b` the gap is closed,
    /// so where they cannot be one step, the other only follows. Says whether any does.
    fn untie_followers(&mut self, groups: &[Group<'a>]) -> bool {
        let is_refused =
            |group: &&Group<'_>| matches!(group.split, Some(Split::Reads(_) | Split::Irreversible(_)));
        let leaves = |it: &&Obstacle<'_>| it.deletes() && !self.inventory.verdicts.declares(&it.holder);
        let obstacles = groups.iter().filter(is_refused).flat_map(|group| &group.obstacles).filter(leaves);
        let (whole, others): (Vec<&Obstacle<'_>>, Vec<_>) =
            obstacles.partition(|it| matches!(it.kind, Kind::Key { takes_all: true, .. }));
        let successors: HashMap<&ResourceId, usize> = whole.iter().map(|it| (&it.holder, it.write)).collect();
        let (mut pairs, mut followers) = (Vec::new(), Vec::new());
        for other in others {
            if let Some(&successor) = successors.get(&other.holder).filter(|&&it| it != other.write) {
                pairs.push((successor, other.write));
                followers.push((other.write, &other.holder));
            }
        }
        let kept = self.settle(&pairs);
        let untied: HashSet<_> = followers.into_iter().zip(kept).filter(|it| it.1).map(|it| it.0).collect();
        self.displacing.retain(|it| !untied.contains(&(it.write, &it.holder)));
        !untied.is_empty()
    }

    fn groups(&self) -> Vec<Group<'a>> {
        let mut ties = self.loose_ties.clone();
        let mut first_writes: HashMap<&ResourceId, usize> = HashMap::new();
        for obstacle in &self.displacing {
            ties.push((obstacle.write, *first_writes.entry(&obstacle.holder).or_insert(obstacle.write)));
            ties.extend(obstacle.move_of_holder(self.inventory).map(|node| (obstacle.write, node)));
        }
        let component = self.order.components(&ties);
        let mut obstacles: HashMap<usize, Vec<Obstacle<'a>>> = HashMap::new();
        for obstacle in &self.displacing {
            obstacles.entry(component[obstacle.write]).or_default().push(obstacle.clone());
        }
        let (mut groups, mut positions) = (Vec::new(), HashMap::new());
        for node in self.order.sorted() {
            if let Some(obstacles) = obstacles.remove(&component[node]) {
                positions.insert(component[node], groups.len());
                groups.push(Group { nodes: Vec::new(), writes: Vec::new(), obstacles, split: None });
            }
            let Some(&position) = positions.get(&component[node]) else { continue };
            groups[position].nodes.push(node);
            if step_kind(self.inventory, self.deferred, node).is_some() {
                groups[position].writes.push(node);
            }
        }
        for group in &mut groups {
            group.split = self.split(group);
        }
        groups
    }

    fn split(&self, group: &Group<'_>) -> Option<Split> {
        let (inventory, input) = (self.inventory, self.inventory.input);
        let writes = || group.writes.iter().copied();
        let written: HashMap<&ResourceId, usize> =
            writes().filter_map(|node| Some((&input.desired(node)?.id, node))).collect();
        let reads_group = |&node: &usize| {
            let read = input.graph.nodes[node].wants.iter().filter_map(|fact| fact.read.resource());
            let mut sources = read.flat_map(|id| id.ancestors().chain([id.clone()]));
            sources.any(|id| written.get(&id).is_some_and(|&other| other != node))
        };
        if let Some(node) = writes().find(reads_group) {
            return Some(Split::Reads(node));
        }
        let tied =
            group.obstacles.iter().flat_map(|it| it.move_of_holder(inventory).into_iter().chain([it.write]));
        let tied: HashSet<usize> = tied.collect();
        let mut outers: HashSet<ResourceId> =
            group.obstacles.iter().flat_map(|it| it.holder.ancestors()).collect();
        // Holders that are only parked can do without one step. Else a parent joins, if it comes before its children.
        if group.obstacles.iter().any(Obstacle::deletes) {
            let mut has_written_child = HashSet::new();
            for id in writes().filter_map(|node| input.desired(node)).map(|it| &it.id) {
                if !has_written_child.contains(id) {
                    outers.remove(id);
                }
                has_written_child.extend(id.ancestors());
            }
        }
        let is_unknown =
            |&node: &usize| step_kind(inventory, self.deferred, node) == Some(StepKind::Deferred);
        let mut between = writes().filter(|node| !tied.contains(node) && !is_unknown(node));
        if let Some(node) = between.find(|&node| !self.can_join(node, &outers)) {
            return Some(Split::Irreversible(node));
        }
        writes().find(is_unknown).map(Split::Unknown)
    }

    /// Whether a write that lies between those of a swap can be sent, and undone, as a part of it.
    /// `outers` are resources that the swap's holders lie in, and that must not join it.
    fn can_join(&self, node: usize, outers: &HashSet<ResourceId>) -> bool {
        let (input, verdicts) = (self.inventory.input, self.inventory.verdicts);
        let Some(desired) = input.desired(node) else { return false };
        let (id, rules) = (&desired.id, input.rules(&desired.id));
        let can_be_undone =
            match input.undo_of_write(desired, matches!(verdicts.get(node), Some(Verdict::Create(_)))) {
                // Others may store data in it the moment that it is there.
                Undo::Delete => !rules.holds_data(),
                Undo::Restore => true,
                Undo::Nothing | Undo::Impossible(_) => false,
            };
        // Its body is made before the swap begins, and would carry a written child as it was then.
        let carries_holder = !rules.inline.is_empty() && outers.contains(id);
        can_be_undone && !carries_holder && !id.is_type(LOCKS) && verdicts.writes_of(id).len() == 1
    }
}
