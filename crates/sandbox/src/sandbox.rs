//! The sandbox itself: one database, one request at a time.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use rusqlite::{Connection, TransactionBehavior};
use tendon_ports::{Request, Response, Transport, TransportError};

use crate::call::{self, Call};
use crate::clock::Clock;
use crate::exchange::{self, Exchange};
use crate::reply::{Outcome, Refusal};
use crate::store::Store;
use crate::together::Arrivals;
use crate::world::World;
use crate::{Settings, database, routes, rules};

#[derive(Debug, thiserror::Error)]
pub enum SandboxError {
    #[error("could not open the sandbox in `{}`: {cause}", .dir.display())]
    Open { dir: PathBuf, cause: Box<SandboxError> },
    #[error("it has format {0}, and this tendon reads format {max}; use a newer tendon or another directory", max = database::FORMAT)]
    NewerFormat(i64),
    #[error("{0}; if the sandbox is damaged, delete its directory")]
    Database(String),
    #[error("{0}")]
    Refused(String),
}

impl From<rusqlite::Error> for SandboxError {
    fn from(error: rusqlite::Error) -> Self {
        Self::Database(error.to_string())
    }
}

impl From<Refusal> for SandboxError {
    fn from(refusal: Refusal) -> Self {
        let message = refusal.message.clone();
        if refusal.code == crate::reply::STORAGE_FAILURE {
            Self::Database(message)
        } else {
            Self::Refused(message)
        }
    }
}

/// Clones share one database.
#[derive(Clone)]
pub struct Sandbox {
    state: Arc<Mutex<(Connection, Clock)>>,
    in_memory: bool,
    arrivals: Arrivals,
}

impl Sandbox {
    /// Creates the directory and an empty sandbox in it if there is none. Several processes may use one at once.
    pub fn open(dir: impl AsRef<Path>) -> Result<Self, SandboxError> {
        let dir = dir.as_ref();
        let open = || {
            fs_err::create_dir_all(dir).map_err(|error| SandboxError::Refused(error.to_string()))?;
            let connection = database::connect(Some(&dir.join("arm.sqlite")))?;
            database::refuse_newer(&connection)?;
            database::use_write_ahead_log(&connection)?;
            Self::start(connection, Clock::wall(), false)
        };
        open().map_err(|cause| SandboxError::Open { dir: dir.to_owned(), cause: Box::new(cause) })
    }

    /// Its clock starts at a fixed time, and its log keeps request bodies.
    pub fn in_memory() -> Self {
        let connection = database::connect(None).expect("SQLite opens a database in memory");
        Self::start(connection, Clock::fixed(), true).expect("an empty database takes the tables")
    }

    fn start(mut connection: Connection, clock: Clock, in_memory: bool) -> Result<Self, SandboxError> {
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        if database::create_tables(&transaction)? {
            routes::hierarchy::found_tenant(Store(&transaction))?;
        }
        rules::subnets::mark_stored(Store(&transaction))?;
        transaction.commit()?;
        Ok(Self {
            state: Arc::new(Mutex::new((connection, clock))),
            in_memory,
            arrivals: Arrivals::default(),
        })
    }

    /// Runs `work` alone among all processes, and keeps what it did unless it fails.
    pub(crate) fn transact<T>(&self, work: impl FnOnce(&mut World) -> Outcome<T>) -> Outcome<T> {
        let (connection, clock) = &mut *self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let store = Store(&transaction);
        let before = stored_settings(store)?;
        let mut world = World::new(store, clock.read(), before.clone());
        let result = work(&mut world)?;
        if world.settings != before {
            store.set_note("settings", "", &world.settings)?;
        }
        transaction.commit()?;
        Ok(result)
    }

    pub fn settings(&self) -> Result<Settings, SandboxError> {
        let state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(stored_settings(Store(&state.0))?)
    }

    /// Answers at once, whatever the latency. An answer that is to be lost becomes a 504.
    pub fn handle(&self, request: Request) -> Response {
        self.exchange(Call::parse(&request)).response
    }

    fn exchange(&self, call: Call) -> Exchange {
        let exchange = self.transact(|world| exchange::answer(world, call, self.in_memory));
        exchange.unwrap_or_else(|refusal| Exchange::refused(&refusal))
    }
}

fn stored_settings(store: Store) -> Outcome<Settings> {
    Ok(store.note("settings", "")?.unwrap_or_default())
}

#[async_trait]
impl Transport for Sandbox {
    async fn send(&self, request: Request) -> Result<Response, TransportError> {
        let latency = self.settings().map_err(|error| TransportError::NotSent(error.to_string()))?.latency;
        let one_way = if call::is_write(request.method()) { latency.write } else { latency.read } / 2;
        travel(one_way).await;
        let call = Call { way_back: one_way, ..Call::parse(&request) };
        let exchange =
            if self.in_memory { Some(self.exchange(call)) } else { self.arrivals.answer(self, call).await };
        travel(one_way).await;
        match exchange {
            Some(Exchange { response, lost: false }) => Ok(response),
            Some(_) => Err(TransportError::NoAnswer("the sandbox was told to lose it".to_owned())),
            None => Err(TransportError::NoAnswer("the sandbox has a fault".to_owned())),
        }
    }
}

async fn travel(time: Duration) {
    // Even without latency, requests that were sent together must overlap, or no sibling would ever be busy.
    if time.is_zero() { tokio::task::yield_now().await } else { tokio::time::sleep(time).await }
}
