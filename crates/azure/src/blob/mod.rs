//! State in Azure Blob Storage.
//!
//! The lock is a lease on the journal itself, so that Storage refuses the next append of a run that has
//! lost it. The holder is in the journal's metadata.

mod container;
mod lease;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use azure_storage_blob::models::{
    BlobClientBreakLeaseOptions, BlobClientGetPropertiesResultHeaders, LeaseStatus,
};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures::{StreamExt, TryStreamExt};
use tendon_ports::{Backoff, Holder, Lease, StackKey, Store, StoreError, Stored, Transport};
use tendon_store::layout::{self, HISTORY, JOURNAL, KEY, STATE};
use tokio::runtime::Handle;
use url::Url;

use self::container::{Container, code, if_present};
use self::lease::BlobLease;
use crate::TokenSource;

type Result<T, E = azure_core::Error> = std::result::Result<T, E>;

const HOLDER: &str = "holder";
const READS_AT_ONCE: usize = 16;

pub struct BlobStore {
    container: Arc<Container>,
    lease_seconds: u8,
    /// Where locks are renewed.
    runtime: Handle,
}

/// One stack's blobs.
#[derive(Clone)]
struct Folder {
    container: Arc<Container>,
    name: String,
}

impl BlobStore {
    /// `tokens` is asked for a source unless the URL has a SAS. Nothing is sent yet.
    pub fn new(
        url: &str,
        transport: Arc<dyn Transport>,
        runtime: Handle,
        tokens: impl FnOnce(&Url) -> Arc<dyn TokenSource>,
    ) -> Result<Self, StoreError> {
        Ok(Self { container: Arc::new(Container::new(url, transport, tokens)?), lease_seconds: 30, runtime })
    }

    /// How long a dead run's lock lasts. Storage allows 15 to 60.
    #[must_use]
    pub fn with_lease_seconds(self, lease_seconds: u8) -> Self {
        Self { lease_seconds, ..self }
    }

    fn folder(&self, stack: &StackKey) -> Folder {
        Folder { container: self.container.clone(), name: layout::folder(stack) }
    }

    /// The content of each blob that is there, in order.
    async fn contents(&self, names: Vec<String>) -> Result<Vec<Option<Vec<u8>>>, StoreError> {
        let reads =
            futures::stream::iter(names).map(|name| async move { self.container.content(&name).await });
        reads.buffered(READS_AT_ONCE).try_collect().await.map_err(|error| self.container.error(&error))
    }
}

impl Folder {
    fn path(&self, file: &str) -> String {
        format!("{}/{file}", self.name)
    }

    fn version_path(&self, number: u64) -> String {
        self.path(&format!("{HISTORY}/{}", layout::version_name(number)))
    }

    fn journal(&self) -> azure_storage_blob::BlobClient {
        self.container.blob(&self.path(JOURNAL))
    }

    async fn versions(&self) -> Result<Vec<u64>> {
        let blobs = self.container.list(&self.path(&format!("{HISTORY}/"))).await?;
        Ok(layout::versions(blobs.iter().map(|(name, _)| name.as_str())))
    }

    /// `None` if nobody holds the lock. A run says who it is just after it gets the lease.
    async fn holder(&self) -> Result<Option<Holder>> {
        let mut backoff = Backoff::new(Duration::from_millis(100)).gentle();
        for _ in 0..10 {
            let Some(journal) = if_present(self.journal().get_properties(None).await)? else {
                return Ok(None);
            };
            if journal.lease_status()? != Some(LeaseStatus::Locked) {
                return Ok(None);
            }
            let json = journal.metadata()?.get(HOLDER).and_then(|text| STANDARD.decode(text).ok());
            match serde_json::from_slice(&json.unwrap_or_default()) {
                Ok(holder) => return Ok(Some(holder)),
                Err(_) => backoff.wait("the run that has the lock to name itself").await,
            }
        }
        Ok(Some(layout::unknown_holder()))
    }

    async fn break_lock(&self) -> Result<Option<Holder>> {
        let Some(holder) = self.holder().await? else { return Ok(None) };
        let at_once = BlobClientBreakLeaseOptions { break_period: Some(0), ..Default::default() };
        match self.journal().break_lease(Some(at_once)).await {
            Err(error) if code(&error) == "LeaseNotPresentWithLeaseOperation" => Ok(None),
            broken => broken.map(|_| Some(holder)),
        }
    }
}

/// Metadata travels in headers, which take ASCII only.
fn holder_metadata(holder: &Holder) -> HashMap<String, String> {
    let json = serde_json::to_vec(holder).expect("a holder is made of strings");
    HashMap::from([(HOLDER.to_owned(), STANDARD.encode(json))])
}

#[async_trait]
impl Store for BlobStore {
    async fn stacks(&self) -> Result<Vec<StackKey>, StoreError> {
        let blobs = self.container.list("").await.map_err(|error| self.container.error(&error))?;
        let in_use = blobs.iter().filter_map(|(name, size)| {
            let (folder, file) = name.split_once('/').filter(|(folder, _)| layout::is_folder(folder))?;
            (file == STATE || (file == JOURNAL && *size > 0)).then(|| format!("{folder}/{KEY}"))
        });
        let mut names: Vec<String> = in_use.collect();
        names.dedup();
        let keys = names.iter().zip(self.contents(names.clone()).await?);
        keys.map(|(name, key)| {
            layout::read_key(&key.unwrap_or_default(), &format!("{}/{name}", self.container.shown))
        })
        .collect()
    }

    async fn read(&self, stack: &StackKey) -> Result<Stored, StoreError> {
        let folder = self.folder(stack);
        let read = async {
            // In this order, a commit in between looks like a crash in the middle of one.
            let journal = self.container.content(&folder.path(JOURNAL)).await?.unwrap_or_default();
            Ok(Stored { state: self.container.content(&folder.path(STATE)).await?, journal })
        };
        read.await.map_err(|error| self.container.error(&error))
    }

    async fn history(&self, stack: &StackKey) -> Result<Vec<Vec<u8>>, StoreError> {
        let folder = self.folder(stack);
        let versions = folder.versions().await.map_err(|error| self.container.error(&error))?;
        let names = versions.into_iter().map(|number| folder.version_path(number)).collect();
        Ok(self.contents(names).await?.into_iter().flatten().collect())
    }

    async fn lock(&self, stack: &StackKey, holder: &Holder) -> Result<Box<dyn Lease>, StoreError> {
        Ok(Box::new(
            BlobLease::take(self.folder(stack), stack, holder, self.lease_seconds, &self.runtime).await?,
        ))
    }

    async fn unlock(&self, stack: &StackKey) -> Result<Option<Holder>, StoreError> {
        self.folder(stack).break_lock().await.map_err(|error| self.container.error(&error))
    }

    fn locate(&self, stack: &StackKey) -> String {
        format!("{}/{}", self.container.shown, layout::folder(stack))
    }
}
