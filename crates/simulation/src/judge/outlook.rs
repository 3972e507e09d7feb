//! The judge's own idea of what an apply must do, from the estate and what Azure holds.

use tendon_arm::{Json, ResourceId};
use tendon_plan::{ActionOnUnmanage, OnUndeclared};

use super::azure::{agrees, collide, is_frozen, is_under, keys, names, wanted};
use super::{Ids, Judge};
use crate::cloud::{Live, lacks_delete};
use crate::estate::{Estate, Form, Item, KEY, SECRET, kind};
use crate::scenario::Driver;

pub(super) struct Outlook {
    pub wanted: Live,
    pub existing: Ids,
    /// What is new, or may differ.
    pub writes: Ids,
    /// What is no longer declared, and may stay in Azure.
    pub released: Ids,
    /// What may be deleted: it is no longer declared, cannot be updated, or lies in such a resource.
    pub goes: Ids,
}

impl Outlook {
    pub fn new(judge: &Judge<'_>, estate: Option<&Estate>, live: &Live) -> Self {
        let flags = &judge.scenario.flags;
        let wanted = wanted(estate, live);
        let items = || estate.into_iter().flat_map(|estate| &estate.items);
        let existing: Ids = items().filter(|item| item.form == Form::Existing).map(Item::id).collect();

        let leaving = live.keys().filter(|id| !wanted.contains_key(id) && !judge.foreign.contains_key(id));
        let (mut released, mut roots): (Ids, Ids) = leaving.cloned().partition(|id| {
            let is_detached = match flags.action_on_unmanage {
                ActionOnUnmanage::DetachAll => true,
                ActionOnUnmanage::DeleteResources => kind(id) == "resourceGroups",
                ActionOnUnmanage::DeleteAll => false,
            };
            let is_named = wanted.values().any(|body| names(body).as_ref() == Some(id));
            is_detached || is_named || flags.retains(id) || existing.contains(id)
        });
        // What stays keeps its parent, what it uses, and the children that were a part of it.
        while let Some(needed) = roots.iter().find(|id| {
            let is_part = judge.scenario.has_as(id, Form::Inline)
                && id.parent().is_some_and(|it| released.contains(&it));
            let is_needed =
                |stays: &ResourceId| stays.is_within(id) || names(&live[stays]).as_ref() == Some(id);
            !released.contains(id) && (is_part || released.iter().any(is_needed))
        }) {
            released.insert(needed.clone());
        }
        roots.retain(|id| !lacks_delete(id));
        released.extend(live.keys().filter(|id| lacks_delete(id)).cloned());

        let is_replaced = |id: &&ResourceId| live.get(id).is_some_and(|body| is_frozen(&wanted[id], body));
        roots.extend(wanted.keys().filter(is_replaced).cloned());
        let goes: Ids =
            live.keys().filter(|id| roots.iter().any(|root| is_under(id, root))).cloned().collect();

        // Azure gives no secret back, so what has one may differ unseen.
        let secretive: Ids =
            items().filter(|it| it.mentions(SECRET) || it.mentions(KEY)).map(Item::id).collect();
        let mut writes = Ids::new();
        for (id, body) in &wanted {
            let is_same = live.get(id).is_some_and(|live| {
                agrees(body, live)
                    && names(body) == names(live)
                    && keys(id, live).len() == keys(id, body).len()
            });
            // With no baseline, Azure's defaults look like settings, and so are to be removed.
            let loses_defaults =
                judge.scenario.driver == Driver::Push && flags.undeclared == OnUndeclared::Remove;
            let is_doubtful = secretive.contains(id)
                || judge.touched.contains(id)
                || judge.released.contains(id)
                || loses_defaults;
            let leaves =
                |form| judge.scenario.has_as(id, form) && items().any(|it| it.form != form && it.id() == *id);
            let is_moved = [Form::Resource, Form::Inline, Form::Submitted].into_iter().any(leaves);
            if !is_same || is_doubtful || is_moved || goes.contains(id) {
                writes.insert(id.clone());
            }
            if leaves(Form::Inline) {
                writes.extend(id.parent());
            }
        }
        for edit in judge.scenario.edits.iter().filter(|edit| edit.stands_in(live)) {
            if wanted.contains_key(&edit.id())
                && (!edit.is_setting() || flags.undeclared == OnUndeclared::Remove)
            {
                writes.insert(edit.id());
            }
        }
        Self { wanted, existing, writes, released, goes }
    }

    /// The other resources that want a key of this one.
    pub fn takers(&self, holder: &ResourceId, body: &Json) -> Ids {
        let takers = self.wanted.iter().filter(|taker| collide(*taker, (holder, body)));
        takers.map(|(id, _)| id.clone()).collect()
    }
}
