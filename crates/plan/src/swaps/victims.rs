//! What must be deleted before a holder can be: all that lies in it, and what uses it and goes anyway.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use tendon_arm::ResourceId;

use crate::fate::Fates;
use crate::inventory::{Declared, Entity, Held, Inventory, Owner};

pub(super) struct Victims<'a> {
    inventory: &'a Inventory<'a>,
    fates: &'a Fates,
    by_holder: HashMap<ResourceId, Rc<[ResourceId]>>,
}

impl<'a> Victims<'a> {
    pub fn new(inventory: &'a Inventory<'a>, fates: &'a Fates) -> Self {
        Self { inventory, fates, by_holder: HashMap::new() }
    }

    /// In the order of their deletes, so the holder is the last.
    pub fn of(&mut self, holder: &ResourceId) -> Rc<[ResourceId]> {
        if let Some(known) = self.by_holder.get(holder) {
            return Rc::clone(known);
        }
        let (mut victims, mut seen) = (Vec::new(), HashSet::new());
        let mut open = vec![(holder, false)];
        while let Some((id, is_due)) = open.pop() {
            if is_due {
                victims.push(id.clone());
            } else if seen.insert(id) {
                open.push((id, true));
                let inner = self.inventory.within(id).filter(|(inner, it)| self.is_deleted_first(inner, it));
                open.extend(inner.map(|(inner, _)| (inner, false)));
                let users = self.blocking_users(id).iter().rev().filter(|user| self.goes_with(holder, user));
                open.extend(users.map(|user| (user, false)));
            }
        }
        let victims: Rc<[ResourceId]> = victims.into();
        self.by_holder.insert(holder.clone(), Rc::clone(&victims));
        victims
    }

    /// What is declared and there goes with its parent too, although it has no record: a killed push leaves such.
    fn is_deleted_first(&self, id: &ResourceId, entity: &Entity<'_>) -> bool {
        let is_to_adopt = (entity.owner, entity.declared) == (Owner::Nobody, Declared::Alone)
            && self.inventory.input.live(id).is_some();
        (entity.owner.is_ours() || is_to_adopt) && entity.held != Held::Inline
    }

    /// Those whose use of `id` makes Azure refuse its delete.
    pub fn blocking_users(&self, id: &ResourceId) -> &'a [ResourceId] {
        if self.inventory.input.rules(id).pinned { self.inventory.users_of(id) } else { &[] }
    }

    pub fn goes_with(&self, holder: &ResourceId, user: &ResourceId) -> bool {
        self.fates.removes(user) || user.is_within(holder)
    }
}
