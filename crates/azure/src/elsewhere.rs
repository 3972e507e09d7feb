//! A transport that works on another runtime, and so goes on while the caller's thread is busy.

use std::sync::Arc;

use async_trait::async_trait;
use tendon_ports::{Request, Response, Transport, TransportError};
use tokio::runtime::Handle;
use tokio::task::JoinSet;

use crate::Network;

pub(crate) struct Elsewhere {
    /// Shared with no other transport, since a connection stays with the runtime that opened it.
    network: Arc<Network>,
    runtime: Handle,
}

impl Elsewhere {
    pub fn new(network: Network, runtime: Handle) -> Self {
        Self { network: Arc::new(network), runtime }
    }
}

#[async_trait]
impl Transport for Elsewhere {
    async fn send(&self, request: Request) -> Result<Response, TransportError> {
        // The set ends its task if the caller gives up.
        let (mut task, network) = (JoinSet::new(), self.network.clone());
        task.spawn_on(async move { network.send(request).await }, &self.runtime);
        match task.join_next().await {
            Some(Ok(answer)) => answer,
            _ => Err(TransportError::NoAnswer("the request was cut short".to_owned())),
        }
    }
}
