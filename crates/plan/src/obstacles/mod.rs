//! What stands in the way of each write, and what gets the write past it.
//!
//! A new kind of obstacle is a variant of [`Kind`] and a function here that finds it. Swaps, order and
//! changes follow from its [`Remedy`]. Locks also stop deletes, so [`Locks`] are found once those are known.

mod holders;
mod index;
mod keyless;
mod keys;
mod lists;
mod locks;
mod search;
mod spares;

use std::collections::{BTreeSet, HashMap};

pub use locks::{LOCKS, lock_listings};
pub(crate) use locks::{LockRemedy, Locks, Sender, is_locked_for_now, is_read_only};
pub(crate) use spares::{Parking, Passing, Spares};
use tendon_arm::ResourceId;

use crate::fate::Fates;
use crate::findings::Findings;
use crate::inventory::Inventory;
use crate::reason::{Cause, Conflict, Deferral, FrozenChange};
use crate::{Collision, Verdict};

/// A holder that is in the way of one write.
#[derive(Clone, Debug)]
pub(crate) struct Obstacle<'a> {
    pub write: usize,
    pub holder: ResourceId,
    pub kind: Kind<'a>,
    pub remedy: Remedy,
}

#[derive(Clone, Debug)]
pub(crate) enum Kind<'a> {
    /// `takes_all`: the write takes the whole of the holder's key, in the same place.
    Key { rule: &'a Collision, takes_all: bool },
    /// The holder has one of the few places that Azure allows.
    Quota(&'a Collision),
    /// The write changes what no update can, so the resource is its own holder.
    Frozen(FrozenChange),
    /// The holder uses this child, which the write drops from its list.
    InUse(ResourceId),
    /// `--delete-first` names the holder's type.
    DeleteFirst,
    /// Azure refused the write and named the holder. The rule is one whose error that was.
    Named(Option<&'a Collision>),
}

#[derive(Clone, Debug)]
pub(crate) enum Remedy {
    /// Delete the holder just before the write.
    Delete,
    /// Move the holder to a spare value, where it stays in force.
    Park(Parking),
    /// Wait for this node, which writes the holder with another key.
    AwaitMove(usize),
    /// Wait for this node, which writes the holder's parent and its list.
    AwaitParent(usize),
}

pub(crate) struct Obstacles<'a> {
    pub all: Vec<Obstacle<'a>>,
    /// The writes of which it is not known yet what is in their way.
    pub deferred: HashMap<usize, Deferral>,
    pub spares: Spares,
}

/// What the search for obstacles reads, and what it has found so far.
struct Finder<'a, 'b> {
    inventory: &'b Inventory<'a>,
    fates: &'b Fates,
    findings: &'b mut Findings,
    found: Obstacles<'a>,
}

impl<'a> Obstacles<'a> {
    pub fn find(inventory: &Inventory<'a>, fates: &Fates, findings: &mut Findings) -> Self {
        let found = Self { all: Vec::new(), deferred: HashMap::new(), spares: Spares::default() };
        let mut finder = Finder { inventory, fates, findings, found };
        let mut by_type: HashMap<String, Vec<usize>> = HashMap::new();
        for (node, desired) in inventory.input.all_desired() {
            by_type.entry(desired.id.resource_type().to_lowercase()).or_default().push(node);
        }
        let of_types = |names: &[&str]| {
            let nodes = names.iter().filter_map(|name| by_type.get(&name.to_lowercase())).flatten();
            Vec::from_iter(nodes.copied().collect::<BTreeSet<usize>>())
        };
        let of_rule = |rule: &Collision| of_types(&Vec::from_iter(rule.types()));

        lists::find(&mut finder);
        frozen(&mut finder);
        locks::await_modules(&mut finder);
        let options = inventory.input.options;
        for rule in options.collision_rules().filter(|rule| rule.limit.is_none()) {
            keys::find(&mut finder, rule, &of_rule(rule));
        }
        // Quotas come after keys, since a swap for a key frees a place too.
        for rule in options.collision_rules() {
            if let Some(limit) = rule.limit {
                keyless::quota(&mut finder, rule, limit, &of_rule(rule));
            }
        }
        for names in keyless::by_provider(&options.delete_first) {
            keyless::delete_first(&mut finder, &names, &of_types(&names));
        }
        keyless::named(&mut finder);
        finder.found
    }
}

fn frozen(finder: &mut Finder<'_, '_>) {
    for (write, desired, _) in finder.inventory.writes() {
        match finder.inventory.verdicts.get(write) {
            Some(Verdict::Replace { frozen, .. }) => {
                holders::claim(finder, write, &desired.id, Kind::Frozen(frozen.clone()), false);
            }
            Some(Verdict::MayReplace(deferral)) => finder.defer(write, deferral.clone()),
            _ => {}
        }
    }
}

impl<'a> Finder<'a, '_> {
    fn add(&mut self, write: usize, holder: &ResourceId, kind: Kind<'a>, remedy: Remedy) {
        self.found.all.push(Obstacle { write, holder: holder.clone(), kind, remedy });
    }

    fn defer(&mut self, write: usize, why: Deferral) {
        self.found.deferred.entry(write).or_insert(why);
    }
}

impl<'a> Kind<'a> {
    pub fn rule(&self) -> Option<&'a Collision> {
        match *self {
            Self::Key { rule, .. } | Self::Quota(rule) => Some(rule),
            Self::Named(rule) => rule,
            Self::Frozen(_) | Self::InUse(_) | Self::DeleteFirst => None,
        }
    }

    fn conflict(&self, holder: &ResourceId) -> Conflict {
        let cause = match self {
            Self::Key { rule, .. } | Self::Quota(rule) | Self::Named(Some(rule)) => rule.cause(),
            Self::Frozen(change) => Cause::Frozen(change.clone()),
            Self::InUse(child) => Cause::UsesDropped(child.clone()),
            Self::DeleteFirst => Cause::DeleteFirst,
            Self::Named(None) => Cause::Named,
        };
        Conflict { holder: holder.clone(), cause }
    }
}

impl Obstacle<'_> {
    pub fn conflict(&self) -> Conflict {
        self.kind.conflict(&self.holder)
    }

    pub fn deletes(&self) -> bool {
        matches!(self.remedy, Remedy::Delete)
    }

    /// Whether the holder is deleted and then made again with another key, as one of two that trade theirs is.
    pub fn remakes(&self, inventory: &Inventory<'_>) -> bool {
        self.deletes() && self.move_of_holder(inventory).is_some()
    }

    /// The node that writes the holder with another key, if the template still declares it.
    pub fn move_of_holder(&self, inventory: &Inventory<'_>) -> Option<usize> {
        if self.holder == *inventory.id_of(self.write) { None } else { inventory.next_write(&self.holder) }
    }
}
