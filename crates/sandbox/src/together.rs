//! Requests that arrive together share one commit, which on a file costs more than most answers do.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::oneshot;

use crate::Sandbox;
use crate::call::Call;
use crate::exchange::{self, Exchange};
use crate::reply::Outcome;

type Arrival = (Call, oneshot::Sender<Exchange>);

#[derive(Clone, Default)]
pub(crate) struct Arrivals(Arc<Mutex<Vec<Arrival>>>);

impl Arrivals {
    /// No request is answered before its commit. `None` if the thread that took this one on has panicked.
    pub async fn answer(&self, sandbox: &Sandbox, call: Call) -> Option<Exchange> {
        let (sender, answer) = oneshot::channel();
        self.waiting().push((call, sender));
        tokio::task::yield_now().await;
        let mut arrived = std::mem::take(&mut *self.waiting());
        // One that was given up on must not take effect with some later request.
        arrived.retain(|(_, sender)| !sender.is_closed());
        if !arrived.is_empty() {
            answer_all(sandbox, arrived);
        }
        answer.await.ok()
    }

    fn waiting(&self) -> MutexGuard<'_, Vec<Arrival>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn answer_all(sandbox: &Sandbox, arrived: Vec<Arrival>) {
    let (calls, senders): (Vec<_>, Vec<_>) = arrived.into_iter().unzip();
    let answered: Outcome<Vec<Exchange>> = sandbox
        .transact(|world| calls.into_iter().map(|call| exchange::answer(world, call, false)).collect());
    let exchanges =
        answered.unwrap_or_else(|refusal| senders.iter().map(|_| Exchange::refused(&refusal)).collect());
    for (sender, exchange) in senders.into_iter().zip(exchanges) {
        _ = sender.send(exchange);
    }
}
