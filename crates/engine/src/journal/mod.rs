//! The recorded side during a job, and what the store keeps of it: a fixed base, plus a line for each change.
//!
//! Some jobs get their recorded side from elsewhere: a push from git, the stack driver from Azure. The
//! store then gets only their swaps, since a holder that was deleted is written down nowhere else.

mod log;
mod provenance;
mod shares;

use std::cell::{Cell, Ref, RefCell, RefMut};
use std::collections::BTreeSet;
use std::sync::atomic::Ordering;
use std::time::Duration;

use indexmap::IndexMap;
use jiff::Timestamp;
use log::Log;
pub(crate) use provenance::Used;
use shares::Shares;
use tendon_arm::{Json, ResourceId};
use tendon_plan::{
    Members, Origin, Output, Peers, Record, Recorded, Secrets, Stack, State, StateError, Swap, Trail, replay,
};
use tendon_ports::{Backoff, Lease, StackKey, Store, StoreError, deadline_in};

use crate::{Error, Settings};

pub(crate) fn key(stack: &Stack) -> StackKey {
    StackKey { scope: stack.scope.clone(), name: stack.name.clone() }
}

/// What a store has of one stack.
#[derive(Default)]
pub(crate) struct Loaded {
    /// With its journal played over it.
    pub state: Option<State>,
    /// A run ended without a commit.
    has_journal: bool,
}

pub(crate) async fn load(store: &dyn Store, wanted: &StackKey) -> Result<Loaded, Error> {
    let stored = store.read(wanted).await?;
    let unusable = |error| Error::State { stack: wanted.name.clone(), place: store.locate(wanted), error };
    let base = stored.state.as_deref().map(State::parse).transpose().map_err(unusable)?;
    let state = replay(base, &stored.journal).map_err(unusable)?;
    if let Some(State { stack, .. }) = &state
        && key(stack) != *wanted
    {
        let why = format!("it is that of stack `{}` in {}", stack.name, stack.scope);
        return Err(unusable(StateError::Damaged(why)));
    }
    Ok(Loaded { state, has_journal: !stored.journal.is_empty() })
}

/// Takes the stack's lock, and waits for it as long as the settings say.
pub(crate) async fn lock(
    store: &dyn Store,
    key: &StackKey,
    settings: &Settings,
) -> Result<Box<dyn Lease>, Error> {
    let deadline = deadline_in(settings.lock_timeout);
    let mut backoff = Backoff::new(Duration::from_millis(200)).gentle();
    loop {
        let holder = match store.lock(key, &settings.holder).await {
            Err(StoreError::Locked(holder)) => holder,
            taken => return Ok(taken?),
        };
        let what = format!("the lock on stack `{}`, which {} holds", key.name, holder.who);
        if settings.interrupt.load(Ordering::Relaxed) || !backoff.wait_until(deadline, None, what).await {
            return Err(StoreError::Locked(holder).into());
        }
    }
}

/// Gives `work` the stack's journal, under the stack's lock. `blank` stands for a state that is not stored yet.
pub(crate) async fn locked<T>(
    store: &dyn Store,
    blank: State,
    settings: &Settings,
    work: impl AsyncFnOnce(&Journal<'_>) -> Result<T, Error>,
) -> Result<T, Error> {
    let lease = lock(store, &key(&blank.stack), settings).await?;
    let result = match Journal::open(store, blank, Some(&*lease), settings).await {
        Ok(journal) => work(&journal).await,
        Err(error) => Err(error),
    };
    // A lock that cannot be released frees itself, and the result matters more.
    let _ = lease.release().await;
    result
}

/// Both states may hold secrets in clear. They are concealed in all that goes to the store.
pub(crate) struct Journal<'a> {
    stored: RefCell<State>,
    /// The recorded side, where that is not the stored state.
    given: RefCell<Option<State>>,
    is_new: bool,
    needs_commit: Cell<bool>,
    secrets: RefCell<Secrets>,
    /// A plan holds no lock, and changes its records in memory only.
    log: Option<Log<'a>>,
    /// For several stacks in one job: their own journals, of which the stored state here is only the sum.
    shares: Option<Shares<'a>>,
    /// Empty for one stack.
    members: RefCell<Members>,
    /// What the job is made from.
    pub origin: Option<Origin>,
    trail: RefCell<Option<Trail>>,
}

impl<'a> Journal<'a> {
    /// The journal as a plan sees it.
    pub async fn read(store: &dyn Store, blank: State, settings: &Settings) -> Result<Self, Error> {
        Self::open(store, blank, None, settings).await
    }

    /// It serves until its first commit.
    pub async fn open(
        store: &dyn Store,
        blank: State,
        lease: Option<&'a dyn Lease>,
        settings: &Settings,
    ) -> Result<Self, Error> {
        let loaded = load(store, &key(&blank.stack)).await?;
        Ok(Self::new(loaded, blank, lease, settings))
    }

    /// One that only holds `state` for a look at Azure.
    pub fn in_memory(state: State, settings: &Settings) -> Self {
        Self::new(Loaded::default(), state, None, settings)
    }

    fn new(loaded: Loaded, blank: State, lease: Option<&'a dyn Lease>, settings: &Settings) -> Self {
        let is_new = loaded.state.is_none();
        let state = loaded.state.unwrap_or(blank);
        let secrets = settings.secrets(&state);
        // A state with a secret in clear is written again, even by a run that changes nothing.
        let is_exposed = lease.is_some() && concealed(&state, &secrets) != state;
        Self {
            stored: RefCell::new(state),
            given: RefCell::default(),
            is_new,
            needs_commit: Cell::new(loaded.has_journal || is_exposed),
            secrets: RefCell::new(secrets),
            log: lease.map(Log::new),
            shares: None,
            members: RefCell::default(),
            origin: None,
            trail: RefCell::new(settings.trail.clone()),
        }
    }

    /// Whether the store had nothing of this stack.
    pub fn is_new(&self) -> bool {
        self.is_new
    }

    /// From now on `recorded` is the recorded side, and the store gets only the swaps.
    pub fn work_on(&self, recorded: State) {
        let swaps = self.stored().swaps.clone();
        self.given.replace(Some(State { swaps, ..recorded }));
    }

    /// Whether the recorded side comes from elsewhere than the store.
    pub fn is_given(&self) -> bool {
        self.given.borrow().is_some()
    }

    /// The recorded side.
    pub fn state(&self) -> Ref<'_, State> {
        Ref::filter_map(self.given.borrow(), Option::as_ref).unwrap_or_else(|_| self.stored.borrow())
    }

    fn state_mut(&self) -> RefMut<'_, State> {
        RefMut::filter_map(self.given.borrow_mut(), Option::as_mut)
            .unwrap_or_else(|_| self.stored.borrow_mut())
    }

    /// What the store has, or will have after the next flush.
    pub fn stored(&self) -> Ref<'_, State> {
        self.stored.borrow()
    }

    pub fn record_of(&self, id: &ResourceId) -> Option<Recorded> {
        self.state().resources.get(id).cloned()
    }

    pub fn owns(&self, id: &ResourceId) -> bool {
        self.state().resources.contains_key(id)
    }

    /// Changes the recorded side. The change is durable after the next [`Self::flush`].
    pub fn note(&self, record: Record) {
        match &mut *self.given.borrow_mut() {
            None => self.note_in_store(record),
            Some(given) => {
                if matches!(record, Record::SwapBegun { .. } | Record::SwapEnded { .. }) {
                    self.note_in_store(record.clone());
                }
                record.apply(given);
            }
        }
    }

    /// Changes the stored state, even where that is not the recorded side.
    pub fn note_in_store(&self, record: Record) {
        self.pass_on(&record);
        let mut stored = self.stored.borrow_mut();
        if let Some(log) = &self.log {
            let mut line = record.clone();
            self.secrets.borrow().conceal_entry(&mut line);
            log.add(&line, &stored);
        }
        self.needs_commit.set(true);
        record.apply(&mut stored);
    }

    pub fn set(&self, id: &ResourceId, recorded: Option<Recorded>) {
        let id = id.clone();
        self.note(match recorded {
            Some(recorded) => Record::Owned { id, recorded },
            None => Record::Forgotten { id },
        });
    }

    /// Takes the records that other jobs of the run give up to this one.
    pub fn take_over(&self, peers: &Peers) {
        let new: Vec<_> = peers.records.iter().filter(|(id, _)| !self.owns(id)).collect();
        if !new.is_empty() {
            self.note_in_store(Record::Salts { salts: peers.salts.clone() });
        }
        for (id, record) in new {
            self.set(id, Some(record.clone()));
        }
    }

    pub fn begin_swap(&self, swap: &Swap) {
        self.note(Record::SwapBegun { swap: swap.clone() });
    }

    pub fn end_swap(&self, swap: &Swap) {
        if let Some(name) = swap.name() {
            self.note(Record::SwapEnded { name: name.clone() });
        }
    }

    pub fn is_in_open_swap(&self, id: &ResourceId) -> bool {
        self.state().swaps.iter().any(|swap| swap.holders.iter().chain(&swap.writes).any(|it| it.id == *id))
    }

    /// Once everything declared is in place, what an old swap left undone no longer matters.
    pub fn end_all_swaps(&self) {
        let open = self.state().swaps.clone();
        for swap in &open {
            self.end_swap(swap);
        }
    }

    /// Puts back those concealed texts of all records that `sources` have. That is no change of the state.
    pub fn reveal_all(&self, sources: &[&Json]) {
        let mut state = self.state_mut();
        self.secrets
            .borrow_mut()
            .reveal(state.resources.values_mut().flat_map(Recorded::bodies_mut).collect(), sources);
    }

    pub fn reveal(&self, id: &ResourceId, source: &Json) {
        if let Some(record) = self.state_mut().resources.get_mut(id) {
            self.secrets.borrow_mut().reveal(record.bodies_mut().collect(), &[source]);
        }
    }

    /// Puts the digests of all records under the key of `secrets`. That is no change of the state.
    pub fn rekey(&self, secrets: &Secrets) {
        secrets.rekey(self.state_mut().resources.values_mut().flat_map(Recorded::bodies_mut));
    }

    pub fn set_outputs(&self, outputs: &IndexMap<String, Output>) {
        for (name, journal) in self.each_share() {
            journal.set_outputs(&Output::of_part(outputs, &name));
        }
        if self.state().outputs == *outputs {
            return;
        }
        self.state_mut().outputs.clone_from(outputs);
        if !self.is_given() {
            self.needs_commit.set(true);
        }
    }

    /// Those of one stack of the job, or of the only one.
    pub fn forget_outputs(&self, part: Option<&str>) {
        let own = part.map(|part| Output::key(part, "")).unwrap_or_default();
        let mut outputs = self.state().outputs.clone();
        outputs.retain(|key, _| !key.starts_with(&own));
        self.set_outputs(&outputs);
    }

    /// It goes with the next commit, and causes none: a module's name may hold the time.
    pub fn set_flattened(&self, part: Option<&str>, deployments: BTreeSet<ResourceId>) {
        self.of_part(part).state_mut().flattened = deployments;
    }

    /// Takes another state for the next commit, with nothing journalled.
    pub fn replace_stored(&self, state: State) {
        let serial = self.stored().serial;
        self.stored.replace(State { serial, ..state });
        self.needs_commit.set(true);
    }

    pub async fn flush(&self) -> Result<(), StoreError> {
        match (&self.log, &self.shares) {
            (Some(log), _) => log.flush().await,
            (None, Some(shares)) => shares.flush(self).await,
            (None, None) => Ok(()),
        }
    }

    /// Writes the next version of the stored state, if anything has changed.
    pub async fn commit(&self, operation: String, now: Timestamp) -> Result<(), StoreError> {
        // If the commit fails, the journal still tells all.
        let _ = self.flush().await;
        let journals = self.shares.as_ref().map_or(std::slice::from_ref(self), |shares| &shares.journals);
        let commits = journals.iter().map(|journal| journal.commit_own(operation.clone(), now));
        futures::future::join_all(commits).await.into_iter().collect()
    }

    async fn commit_own(&self, operation: String, now: Timestamp) -> Result<(), StoreError> {
        let Some(log) = &self.log else { return Ok(()) };
        if !self.needs_commit.take() {
            return Ok(());
        }
        let bytes = {
            let mut state = self.stored.borrow_mut();
            state.drop_unused_gates();
            state.serial += 1;
            (state.operation, state.updated, state.run) = (operation, now, self.trail.take());
            concealed(&state, &self.secrets.borrow()).to_bytes()
        };
        log.lease.commit(&bytes).await
    }
}

fn concealed(state: &State, secrets: &Secrets) -> State {
    let mut state = state.clone();
    secrets.conceal_state(&mut state);
    state
}
