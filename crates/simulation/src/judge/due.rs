//! The refusals that are due, by the judge's own reasoning. Any other is a fault, however well it is worded.

use tendon_arm::{Json, ResourceId};
use tendon_plan::{Consent, ConsentFlag, OnConflict};

use super::azure::{collide, holds_data, is_frozen, is_lock, is_under, names, uses};
use super::outlook::Outlook;
use super::{Ids, Judge};
use crate::cloud::{Live, is_bookkeeping, lacks_delete};
use crate::estate::{Estate, Form, GROUP, Item, KEY, kind};
use crate::scenario::{Driver, Flags};
use crate::template::{Layout, SUBMITTED};

/// An apply of an estate, or a destroy, over what Azure holds.
pub(super) struct Situation<'a> {
    judge: &'a Judge<'a>,
    flags: &'a Flags,
    estate: Option<&'a Estate>,
    live: &'a Live,
    outlook: Outlook,
}

impl<'a> Situation<'a> {
    pub fn new(judge: &'a Judge<'a>, estate: Option<&'a Estate>, live: &'a Live) -> Self {
        Self { judge, flags: &judge.scenario.flags, estate, live, outlook: Outlook::new(judge, estate, live) }
    }

    /// Why a refusal that is about `id` is due, if it is.
    pub fn reason(&self, id: &ResourceId) -> Option<&'static str> {
        let room = self.room_for(id);
        let any = |test: &dyn Fn(&ResourceId) -> bool| room.iter().any(test);
        let reasons = [
            ("a protected resource would go", any(&|it| self.flags.protects(it))),
            ("a replacement would lose data", !self.flags.replace && self.is_wanted(id) && any(&holds_data)),
            ("a holder is not the stack's to delete", any(&|it| self.is_kept_holder(it))),
            ("a parent holds what is to stay", any(&|it| self.is_kept_content(it))),
            ("a holder is known to move only too late", self.has_late_holder(id)),
            ("a file that stays names what would go", self.is_named_by_file(id)),
            ("a quota is used up", self.exceeds_quota(id)),
            ("a lock is in the way", self.is_locked(id, &room) || self.locked_keys().as_ref() == Some(id)),
            ("what must go is in use", any(&|it| self.is_in_use(it))),
            ("a list would drop what is to stay", any(&|it| self.is_dropped_by_list(it))),
            ("a deployment would drop what is to stay", self.is_dropped_by_deployment(id)),
            ("a deployment would drop values of what is marked", self.loses_marked_values(id)),
            ("a swap is split by other work", self.is_split(id)),
            ("the template puts a new lock before a delete", self.follows_lock(id)),
            ("a stack adds a lock over a prune", self.locks_a_prune(id)),
            ("an `existing` resource is missing", self.misses_existing(Some(id))),
            ("its parent is missing", self.misses_parent(id)),
        ];
        reasons.into_iter().find(|(_, applies)| *applies).map(|(reason, _)| reason)
    }

    pub fn misses_existing(&self, about: Option<&ResourceId>) -> bool {
        let mut missing = self.outlook.existing.iter().filter(|id| !self.live.contains_key(id));
        missing.any(|id| about.is_none_or(|about| about == id))
    }

    pub fn misses_parent(&self, id: &ResourceId) -> bool {
        self.is_wanted(id) && id.ancestors().any(|outer| self.misses_existing(Some(&outer)))
    }

    pub fn needs(&self, consent: &Consent) -> bool {
        let may_go =
            |id: &ResourceId| self.outlook.goes.contains(id) || self.is_uncertain(id) || self.is_unlisted(id);
        match consent.flag {
            ConsentFlag::DeleteData => {
                consent.ids.iter().all(|id| may_go(id) && holds_data(id) && !self.flags.gives_up_data(id))
            }
            ConsentFlag::Allow(_) => false,
            ConsentFlag::MaxDeletes => {
                // More than half of a stack of ten.
                let most = self.flags.max_deletes.unwrap_or(5);
                consent.ids.iter().filter(|id| may_go(id) || is_bookkeeping(id)).count() > most
            }
        }
    }

    /// A push has a limit of its own. It counts swaps too, and what the commit removes although a file needs it.
    pub fn exceeds_limit_of_push(&self) -> bool {
        let may_go = |id: &&ResourceId| {
            self.outlook.goes.contains(id)
                || self.is_uncertain(id)
                || self.is_holder(id)
                || self.is_named_by_file(id)
        };
        let modules = usize::from(self.judge.scenario.items().any(|item| item.form == Form::Submitted));
        self.flags.max_deletes.is_some_and(|most| self.live.keys().filter(may_go).count() + modules > most)
    }

    /// Whether it is there, and only the run can tell that it is still declared.
    fn is_uncertain(&self, id: &ResourceId) -> bool {
        let Some(estate) = self.estate else { return false };
        let Some(item) = estate.item(id) else { return false };
        let is_deferred = self.layout(estate).may_defer(item) && self.awaits_identity(estate);
        self.live.contains_key(id) && (is_deferred || item.form == Form::Submitted)
    }

    fn submits(&self) -> bool {
        self.estate.is_some_and(|estate| estate.items.iter().any(|item| item.form == Form::Submitted))
    }

    fn awaits_identity(&self, estate: &Estate) -> bool {
        estate.identity().is_some_and(|identity| self.outlook.writes.contains(&identity.id()))
    }

    fn layout(&self, estate: &'a Estate) -> Layout<'a> {
        Layout::of(estate, self.judge.scenario.driver)
    }

    fn is_wanted(&self, id: &ResourceId) -> bool {
        self.outlook.wanted.contains_key(id)
    }

    /// Whether it is foreign or let go of, now or by an earlier run.
    pub fn is_others(&self, id: &ResourceId) -> bool {
        let judge = self.judge;
        judge.foreign.contains_key(id) || judge.released.contains(id) || self.outlook.released.contains(id)
    }

    fn is_listed(&self, id: &ResourceId) -> bool {
        self.estate.and_then(|estate| estate.item(id)).is_some_and(|item| item.form == Form::Inline)
    }

    /// Whether the write of its parent takes it away, since that has a list without it.
    fn is_unlisted(&self, id: &ResourceId) -> bool {
        let Some(parent) = id.parent() else { return false };
        // Azure's own engine sends a group that has no list with an empty one.
        let has_list = (self.judge.scenario.driver == Driver::Stack && kind(id) == "securityRules")
            || self.outlook.wanted.keys().any(|it| it.collection() == id.collection() && self.is_listed(it));
        let was_listed = self.judge.scenario.has_as(id, Form::Inline);
        (has_list || was_listed) && self.is_wanted(&parent) && !self.is_wanted(id)
    }

    fn holders(&self, taker: &ResourceId) -> Ids {
        let mut holders = Ids::new();
        for (id, body) in self.live.iter().filter(|(id, _)| *id != taker) {
            let makes_way = (self.flags.deletes_first(taker) && self.flags.deletes_first(id))
                || (self.is_full(taker) && id.collection() == taker.collection());
            let is_leaver = makes_way && self.outlook.goes.contains(id);
            if is_leaver || collide((taker, &self.outlook.wanted[taker]), (id, body)) {
                holders.insert(id.clone());
            }
        }
        holders
    }

    /// Those beside a diagnostic setting, itself included, of which Azure allows five.
    fn settings_beside(&self, id: &ResourceId) -> Ids {
        let all = self.live.keys().chain(self.outlook.wanted.keys());
        all.filter(|it| kind(it) == "diagnosticSettings" && it.collection() == id.collection())
            .cloned()
            .collect()
    }

    fn is_full(&self, id: &ResourceId) -> bool {
        self.settings_beside(id).len() > 5
    }

    fn exceeds_quota(&self, id: &ResourceId) -> bool {
        self.settings_beside(id).iter().filter(|it| self.is_wanted(it) || self.is_others(it)).count() > 5
    }

    /// All that may have to go for the write or the delete of `id`: itself, its holders, and what lies in those or uses them.
    fn room_for(&self, id: &ResourceId) -> Ids {
        let mut room = Ids::new();
        let is_in_the_way = self.live.contains_key(id) && (self.is_unlisted(id) || self.is_holder(id));
        let is_module_gone = id.name() == SUBMITTED && !self.submits();
        if self.outlook.goes.contains(id) || is_in_the_way || is_module_gone {
            room.insert(id.clone());
        }
        for taker in
            self.outlook.wanted.keys().filter(|it| *it == id || (it.is_within(id) && self.is_listed(it)))
        {
            room.extend(self.holders(taker));
        }
        room.extend(self.live.keys().filter(|it| it.is_within(id) && self.is_unlisted(it)).cloned());
        loop {
            let follows = |(it, body): &(&ResourceId, &_)| {
                let is_user =
                    self.outlook.goes.contains(it) && uses(body).is_some_and(|used| room.contains(&used));
                !room.contains(it) && (is_user || room.iter().any(|outer| it.is_within(outer)))
            };
            let Some((next, _)) = self.live.iter().find(follows) else { return room };
            room.insert(next.clone());
        }
    }

    /// Whether a write needs its key, or its id for what no update can make of it.
    fn is_holder(&self, id: &ResourceId) -> bool {
        let Some(body) = self.live.get(id) else { return false };
        !self.outlook.takers(id, body).is_empty()
            || self.outlook.wanted.get(id).is_some_and(|it| is_frozen(it, body))
    }

    fn is_kept_holder(&self, id: &ResourceId) -> bool {
        if self.flags.retains(id) {
            return self.is_holder(id) || self.is_wanted(id);
        }
        self.is_holder(id) && self.is_others(id) && self.flags.on_conflict != OnConflict::Replace
    }

    /// Whether a holder's own write is deferred, and `taker` cannot wait for the round that knows it.
    fn has_late_holder(&self, taker: &ResourceId) -> bool {
        let Some(estate) = self.estate else { return false };
        if !self.is_wanted(taker) {
            return false;
        }
        let layout = self.layout(estate);
        let holders = self.holders(taker);
        let mut late = holders.iter().filter(|it| self.is_uncertain(it)).filter_map(|it| estate.item(it));
        late.any(|holder| {
            self.judge.scenario.driver == Driver::Stack
                || earlier(&layout, holder).iter().any(|it| it.id() == *taker)
        })
    }

    fn is_kept_content(&self, id: &ResourceId) -> bool {
        let is_held = id.ancestors().any(|outer| self.outlook.goes.contains(&outer));
        let is_guarded = self.flags.retains(id) || self.outlook.existing.contains(id);
        // A push would not write it again, if its file has not changed.
        let is_guarded = is_guarded || (self.judge.scenario.driver == Driver::Push && self.is_wanted(id));
        is_held && (is_guarded || (self.is_others(id) && !lacks_delete(id) && !self.flags.delete_contents))
    }

    fn is_named_by_file(&self, id: &ResourceId) -> bool {
        let is_named = self.outlook.wanted.values().any(|body| names(body).as_ref() == Some(id));
        self.judge.scenario.driver == Driver::Push && is_named && !self.is_wanted(id)
    }

    fn is_dropped_by_list(&self, id: &ResourceId) -> bool {
        self.is_unlisted(id) && self.is_others(id)
    }

    /// Azure's own engine writes a parent without the children that stand apart, even those that it writes next.
    fn is_dropped_by_deployment(&self, id: &ResourceId) -> bool {
        let has_list = kind(id) == "securityRules"
            || self.outlook.wanted.keys().any(|it| it.collection() == id.collection() && self.is_listed(it));
        self.judge.scenario.driver == Driver::Stack
            && has_list
            && self.live.contains_key(id)
            && !self.is_listed(id)
            && id.parent().is_some_and(|parent| self.is_wanted(&parent))
            && (self.flags.protects(id) || self.is_others(id))
    }

    /// Azure's own engine drops what someone has set. Where no run was seen to write a resource, its defaults
    /// look the same.
    fn loses_marked_values(&self, id: &ResourceId) -> bool {
        let judge = self.judge;
        let may_have_values = |it: &ResourceId| {
            let is_edited =
                judge.scenario.edits.iter().any(|edit| edit.id() == *it && edit.stands_in(self.live));
            is_edited || !judge.settled.contains(it) || judge.released.contains(it)
        };
        let mut written = self.live.keys().filter(|it| *it == id || (it.is_within(id) && self.is_listed(it)));
        let is_marked = |it: &ResourceId| self.flags.protects(it) || self.flags.retains(it);
        judge.scenario.driver == Driver::Stack
            && self.is_wanted(id)
            && written.any(|it| (is_marked(id) || is_marked(it)) && may_have_values(it))
    }

    /// Whether `used` must go for a write, and something that stays cannot let go of it before that write.
    fn is_in_use(&self, used: &ResourceId) -> bool {
        let mut takers: Vec<&ResourceId> =
            self.outlook.wanted.keys().filter(|it| self.room_for(it).contains(used)).collect();
        // So do the writes that need a key which only one of those frees.
        while let Some(next) =
            self.outlook.wanted.keys().find(|it| {
                !takers.contains(it) && self.holders(it).iter().any(|holder| takers.contains(&holder))
            })
        {
            takers.push(next);
        }
        let mut users = self.live.iter().filter(|(_, body)| uses(body).as_ref() == Some(used));
        !takers.is_empty() && users.any(|(user, _)| !self.can_let_go(user, used, &takers))
    }

    fn can_let_go(&self, user: &ResourceId, used: &ResourceId, takers: &[&ResourceId]) -> bool {
        let Some((estate, item)) = self.estate.and_then(|estate| Some((estate, estate.item(user)?))) else {
            return !self.is_others(user);
        };
        // Room is made before a stack's deployment, which is what would move the user.
        if self.judge.scenario.driver == Driver::Stack || uses(&item.body).as_ref() == Some(used) {
            return false;
        }
        let layout = self.layout(estate);
        // Its write also waits for that of a declared resource which has to give a key up for it.
        let holders = self.holders(user);
        let movers = holders.iter().filter(|it| !takers.contains(it)).filter_map(|it| estate.item(it));
        let mut awaited = movers.chain([item]).flat_map(|it| earlier(&layout, it));
        !layout.may_defer(item) && awaited.all(|other| !takers.contains(&&other.id()))
    }

    fn is_locked(&self, id: &ResourceId, room: &Ids) -> bool {
        let staying =
            self.live.iter().filter(|(it, _)| is_lock(it) && (self.is_wanted(it) || self.is_others(it)));
        for (lock, body) in staying {
            let scope = lock.scope();
            let stops_delete =
                room.iter().any(|it| !is_lock(it) && (is_under(it, &scope) || scope.is_within(it)));
            let is_written =
                self.outlook.writes.iter().any(|it| it == id || (it.is_within(id) && self.is_listed(it)));
            let stops_write = body["properties"]["level"] == "ReadOnly"
                && is_under(id, &scope)
                && (is_written || is_bookkeeping(id));
            let stops_stack =
                self.estate.is_none() && kind(id) == "deploymentStacks" && scope.as_str() == GROUP;
            if stops_delete || stops_write || stops_stack {
                return true;
            }
        }
        false
    }

    /// The account whose keys the template lists, if a read-only lock that stays forbids that.
    pub fn locked_keys(&self) -> Option<ResourceId> {
        let estate = self.estate.filter(|estate| estate.items.iter().any(|item| item.mentions(KEY)))?;
        let account = estate.storage()?.id();
        let forbids = |(lock, body): (&ResourceId, &Json)| {
            body["properties"]["level"] == "ReadOnly"
                && self.is_others(lock)
                && is_under(&account, &lock.scope())
        };
        if self.live.iter().any(forbids) { Some(account) } else { None }
    }

    /// Whether the template puts work that no undo takes back between two writes that need room.
    fn is_split(&self, id: &ResourceId) -> bool {
        let Some(estate) = self.estate else { return false };
        let layout = self.layout(estate);
        let room = self.room_for(id);
        let needs_room = |item: &Item| !self.room_for(&item.id()).is_empty();
        let is_lasting = |item: &Item| {
            let id = item.id();
            self.outlook.writes.contains(&id)
                && (holds_data(&id) || is_lock(&id) || lacks_delete(&id) || item.form == Form::Submitted)
        };
        for last in estate.items.iter().filter(|item| needs_room(item)) {
            for between in earlier(&layout, last).into_iter().filter(|item| is_lasting(item)) {
                let mut firsts = earlier(&layout, between).into_iter().filter(|item| needs_room(item));
                let is_tied =
                    |item: &&Item| item.id() == *id || !self.room_for(&item.id()).is_disjoint(&room);
                if firsts.any(|first| [first, between, last].iter().any(is_tied)) {
                    return true;
                }
            }
        }
        false
    }

    /// Whether `id` must go for a write that the template has wait for a lock over it.
    fn follows_lock(&self, id: &ResourceId) -> bool {
        let Some(estate) = self.estate else { return false };
        let layout = self.layout(estate);
        let stops = |lock: &&Item| is_lock(&lock.id()) && is_under(id, &lock.id().scope());
        let mut takers = estate.items.iter().filter(|item| self.room_for(&item.id()).contains(id));
        takers.any(|taker| earlier(&layout, taker).iter().any(stops))
    }

    /// A deployment stack prunes after its deployment, which has written the lock by then.
    fn locks_a_prune(&self, id: &ResourceId) -> bool {
        let is_pruned_under = |it: &ResourceId| {
            let must_be_first =
                if is_lock(it) { self.flags.deletes_first(it) } else { is_under(it, &id.scope()) };
            must_be_first && !self.is_wanted(it)
        };
        self.judge.scenario.driver == Driver::Stack
            && is_lock(id)
            && self.is_wanted(id)
            && self.outlook.goes.iter().any(is_pruned_under)
    }
}

/// All that the template has written before `item`.
fn earlier<'a>(layout: &Layout<'a>, item: &Item) -> Vec<&'a Item> {
    let mut found = layout.waits_for(item);
    let mut next = 0;
    while let Some(item) = found.get(next) {
        for other in layout.waits_for(item) {
            if !found.contains(&other) {
                found.push(other);
            }
        }
        next += 1;
    }
    found
}
