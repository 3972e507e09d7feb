//! Turns obstacles into swaps: the deletes and parks that make room, and then the writes, as one step.
//!
//! If any part of a swap fails, all of it is undone. A holder must not be missing while the run waits for
//! something else, so writes that share a holder are one swap, with whatever the template puts between them.

mod groups;
mod room;
mod victims;

use std::collections::{BTreeMap, HashMap, HashSet};

use groups::{Group, Grouping, Split};
use indexmap::{IndexMap, IndexSet};
use tendon_arm::{DEPLOYMENTS, ResourceId};
use tendon_expand::NodeKind;
use victims::Victims;

use crate::fate::Fates;
use crate::findings::Findings;
use crate::inventory::Inventory;
use crate::obstacles::{Kind, Obstacle, Obstacles, Remedy};
use crate::reason::{Deferral, Interruption, Problem, Reason};
use crate::{Operation, Why};

#[derive(Default)]
pub(crate) struct Swaps<'a> {
    /// In an order that the template allows.
    pub all: Vec<Swap<'a>>,
    /// Pairs of nodes, of which the first frees what the second needs. They agree with the template's order.
    pub settled: Vec<(usize, usize)>,
    /// Pairs of a parent's write, which frees a key in its list, and the write that takes the key.
    pub after_parents: Vec<(usize, usize)>,
    pub rivals: Vec<Rivals>,
    pub deferred: HashMap<usize, Deferral>,
    /// Deferred writes, each with a holder that is known already to be in its way.
    pub late_takers: Vec<(usize, ResourceId)>,
    /// By written resource: what is deleted or parked to make room for it.
    pub displaced: IndexMap<&'a ResourceId, IndexSet<ResourceId>>,
    /// How many writes outside of swaps wait for another to give a key up.
    pub races: usize,
    /// Positions in `all`.
    by_node: HashMap<usize, usize>,
    by_victim: HashMap<ResourceId, usize>,
}

pub(crate) struct Swap<'a> {
    /// The nodes that become one step, each after those that it waits for.
    pub nodes: Vec<usize>,
    pub obstacles: Vec<Obstacle<'a>>,
    pub room: Vec<Operation>,
    pub waits: Vec<Wait>,
}

/// A node that must be done before a swap can make its room.
pub(crate) struct Wait {
    pub node: usize,
    pub kind: WaitKind,
    /// The refusal, if it cannot.
    pub otherwise: Problem,
}

pub(crate) enum WaitKind {
    /// Its swap deletes something that is in the way of this one too.
    SharedVictim,
    /// Its write stops using this resource, which the swap deletes.
    LetsGo(ResourceId),
}

/// Swaps that give up keys of one type for good, and the unresolved nodes that may turn out to want them.
pub(crate) struct Rivals {
    pub hosts: Vec<usize>,
    pub unresolved: Vec<usize>,
}

impl Swap<'_> {
    /// The node that stands for the whole swap.
    pub fn host(&self) -> usize {
        self.nodes[0]
    }
}

impl WaitKind {
    pub fn why(&self) -> Why {
        match self {
            Self::SharedVictim => Why::FreesKey,
            Self::LetsGo(_) => Why::DropsReference,
        }
    }
}

impl<'a> Swaps<'a> {
    pub fn form(
        inventory: &Inventory<'a>,
        fates: &Fates,
        obstacles: Obstacles<'a>,
        findings: &mut Findings,
    ) -> Self {
        let Obstacles { all, deferred, spares } = obstacles;
        let mut swaps = Self { deferred, ..Self::default() };
        let mut open = Vec::new();
        for obstacle in all {
            match obstacle.remedy {
                Remedy::AwaitParent(parent) => swaps.after_parents.push((parent, obstacle.write)),
                _ if swaps.deferred.contains_key(&obstacle.write) => {
                    swaps.late_takers.push((obstacle.write, obstacle.holder));
                }
                Remedy::Delete | Remedy::Park(_) | Remedy::AwaitMove(_) => open.push(obstacle),
            }
        }
        swaps.races = swaps.after_parents.len();
        if open.is_empty() {
            return swaps;
        }
        let mut victims = Victims::new(inventory, fates);
        let Grouping { groups, settled, moves } =
            groups::form(inventory, &swaps.deferred, open, spares, &mut victims);
        swaps.settled = settled;
        swaps.races += moves;
        for group in groups {
            let Some(mut swap) = swaps.admit(inventory, group, findings) else { continue };
            room::make(inventory, fates, &mut victims, &mut swaps, &mut swap, findings);
            swaps.by_node.extend(swap.nodes.iter().map(|&node| (node, swaps.all.len())));
            swaps.all.push(swap);
        }
        swaps.rivals = rivals(inventory, &swaps.all);
        swaps
    }

    /// The swap that a node is a part of.
    pub fn of_node(&self, node: usize) -> Option<usize> {
        self.by_node.get(&node).copied()
    }

    /// The swap that deletes `id`.
    pub fn deleting(&self, id: &ResourceId) -> Option<usize> {
        self.by_victim.get(id).copied()
    }

    /// A group that cannot be one step is deferred or refused, if it would leave a holder deleted meanwhile.
    fn admit(
        &mut self,
        inventory: &Inventory<'a>,
        group: Group<'a>,
        findings: &mut Findings,
    ) -> Option<Swap<'a>> {
        let Group { mut nodes, writes, obstacles, split } = group;
        let name = |node: usize| inventory.input.desired(node).map(|desired| desired.id.clone());
        let Some(split) = split else {
            return Some(Swap { nodes, obstacles, room: Vec::new(), waits: Vec::new() });
        };
        // A holder that is only parked stays in force, so its writes may follow in steps of their own.
        if let Some(deleting) = obstacles.iter().find(|obstacle| obstacle.deletes()) {
            let by = match split {
                Split::Unknown(node) => {
                    for obstacle in &obstacles {
                        self.deferred.entry(obstacle.write).or_insert(Deferral::SwapUnknown(name(node)));
                    }
                    return None;
                }
                Split::Reads(node) => Interruption::Reads(name(node)),
                Split::Irreversible(node) => Interruption::Irreversible(name(node)),
            };
            let (conflict, writes) = (deleting.conflict(), writes.iter().map(|&node| name(node)).collect());
            findings
                .refuse(inventory.id_of(deleting.write), Reason::SwapInterrupted { conflict, writes, by });
        }
        nodes.truncate(1);
        self.settled.extend(writes[1..].iter().map(|&write| (nodes[0], write)));
        Some(Swap { nodes, obstacles, room: Vec::new(), waits: Vec::new() })
    }
}

/// Subnet `a` has 10.0.0.0/23 and is swapped for `b` with 10.0.0.0/24. A deferred subnet may want the other
/// half, and once it has that, no undo can bring `a` back. So the swap waits until that subnet is known.
fn rivals(inventory: &Inventory<'_>, swaps: &[Swap<'_>]) -> Vec<Rivals> {
    let input = inventory.input;
    let keyed = || input.options.collision_rules().filter(|it| it.limit.is_none());
    let mut hosts_by_type: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    if inventory.unresolved.is_empty() {
        return Vec::new();
    }
    for swap in swaps {
        let is_kept =
            |it: &&Obstacle<'_>| matches!(it.kind, Kind::Key { takes_all: true, .. }) || !it.deletes();
        let kept: HashSet<&ResourceId> = swap.obstacles.iter().filter(is_kept).map(|it| &it.holder).collect();
        for holder in swap.obstacles.iter().map(|it| &it.holder).filter(|it| !kept.contains(it)) {
            let types =
                keyed().filter(|rule| rule.applies_to(holder)).flat_map(|rule| rule.rival_types(holder));
            for name in types.map(str::to_lowercase).collect::<HashSet<_>>() {
                hosts_by_type.entry(name).or_default().push(swap.host());
            }
        }
    }
    let may_want = |node: usize, resource_type: &str| match &input.graph.nodes[node].kind {
        NodeKind::Deferred(it) => {
            [resource_type, DEPLOYMENTS].iter().any(|name| it.resource_type.eq_ignore_ascii_case(name))
        }
        NodeKind::Resource(_) | NodeKind::Existing(_) | NodeKind::Barrier => false,
    };
    let of_type = |(resource_type, hosts): (String, _)| {
        let unresolved = inventory.unresolved.iter().copied().filter(|&node| may_want(node, &resource_type));
        Rivals { hosts, unresolved: unresolved.collect() }
    };
    hosts_by_type.into_iter().map(of_type).collect()
}
