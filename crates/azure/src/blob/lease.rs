//! The lease on one stack's journal, and the writes that it allows.
//!
//! A write whose answer was lost is sent again and then fails its own condition. So each failed
//! condition is followed by a look at what is really there.

use std::collections::HashMap;
use std::time::Duration;

use async_trait::async_trait;
use azure_core::Error;
use azure_core::http::{Etag, RequestContent};
use azure_storage_blob::models::{
    AppendBlobClientAppendBlockOptions, AppendBlobClientCreateOptions, BlobClientAcquireLeaseOptions,
    BlobClientGetPropertiesResultHeaders, BlobClientSetMetadataOptions, BlobClientUploadOptions,
};
use tendon_ports::{Holder, Lease, StackKey, StoreError};
use tendon_store::layout::{self, HISTORY_LENGTH, KEY, STATE};
use tokio::runtime::Handle;
use tokio::sync::Mutex;
use tokio::task::JoinHandle;

use super::container::{code, if_present, is_conflict};
use super::{Folder, Result, holder_metadata};

pub(super) struct BlobLease {
    folder: Folder,
    id: String,
    metadata: HashMap<String, String>,
    renewal: JoinHandle<()>,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    /// `None` before the first append, and after one that failed.
    journal_length: Option<u64>,
    /// `None` if there is no state.
    state: Option<(Vec<u8>, Option<Etag>)>,
}

fn any() -> Option<Etag> {
    Some("*".into())
}

async fn acquire(folder: &Folder, id: &str, seconds: u8) -> Result<()> {
    let (journal, client) = (folder.journal(), &folder.container.client);
    let mut creations_left = 2;
    loop {
        // With an id of our own, asking again after a lost answer succeeds.
        let options =
            BlobClientAcquireLeaseOptions { proposed_lease_id: Some(id.into()), ..Default::default() };
        let Err(error) = journal.acquire_lease(seconds.into(), Some(options)).await else { return Ok(()) };
        let created = match code(&error) {
            "ContainerNotFound" if creations_left > 0 => client.create(None).await.map(drop),
            "BlobNotFound" if creations_left > 0 => {
                let options = AppendBlobClientCreateOptions { if_none_match: any(), ..Default::default() };
                journal.append_blob_client().create(Some(options)).await.map(drop)
            }
            _ => return Err(error),
        };
        // A conflict means that another run has just made it.
        created.or_else(|error| if is_conflict(&error) { Ok(()) } else { Err(error) })?;
        creations_left -= 1;
    }
}

async fn keep_renewing(folder: Folder, id: String, seconds: u8) {
    loop {
        tokio::time::sleep(Duration::from_secs(seconds.into()) / 4).await;
        // Any other failure may pass, and the next write finds out if it did not.
        if folder.journal().renew_lease(id.clone(), None).await.is_err_and(|error| is_conflict(&error)) {
            return;
        }
    }
}

impl BlobLease {
    pub async fn take(
        folder: Folder,
        stack: &StackKey,
        holder: &Holder,
        seconds: u8,
        runtime: &Handle,
    ) -> Result<Self, StoreError> {
        let id = uuid::Uuid::new_v4().to_string();
        if let Err(error) = acquire(&folder, &id, seconds).await {
            if !matches!(code(&error), "LeaseAlreadyPresent" | "LeaseIsBreakingAndCannotBeAcquired") {
                return Err(folder.container.error(&error));
            }
            let other = folder.holder().await.ok().flatten();
            return Err(StoreError::Locked(other.unwrap_or_else(layout::unknown_holder)));
        }
        let renewal = runtime.spawn(keep_renewing(folder.clone(), id.clone(), seconds));
        let lease = Self { folder, id, metadata: holder_metadata(holder), renewal, seen: Mutex::default() };
        match lease.move_in(stack).await {
            Ok(()) => Ok(lease),
            Err(error) => {
                // The first error is the one to tell, and the lease ends by itself anyway.
                let _ = lease.give_back().await;
                Err(lease.error(&error))
            }
        }
    }

    async fn move_in(&self, stack: &StackKey) -> Result<()> {
        let (container, state, key) =
            (&self.folder.container, self.folder.path(STATE), self.folder.path(KEY));
        self.set_journal_metadata(&self.metadata).await?;
        // This gives the state a new ETag, which stops a commit that an earlier holder has on its way.
        if if_present(container.blob(&state).set_metadata(&HashMap::new(), None).await)?.is_some() {
            self.seen.lock().await.state = container.read(&state).await?;
        }
        let written = container.content(&key).await?.unwrap_or_default();
        if !layout::read_key(&written, KEY).is_ok_and(|written| written == *stack) {
            container.write(&key, &layout::write_key(stack), Default::default()).await?;
        }
        Ok(())
    }

    async fn set_journal_metadata(&self, metadata: &HashMap<String, String>) -> Result<()> {
        let options = BlobClientSetMetadataOptions { lease_id: Some(self.id.clone()), ..Default::default() };
        self.folder.journal().set_metadata(metadata, Some(options)).await.map(drop)
    }

    /// Storage also renews a lease that has run out, as long as nobody else has had one since.
    async fn renew(&self) -> Result<()> {
        self.folder.journal().renew_lease(self.id.clone(), None).await.map(drop)
    }

    async fn give_back(&self) -> Result<()> {
        self.renewal.abort();
        self.set_journal_metadata(&HashMap::new()).await?;
        self.folder.journal().release_lease(self.id.clone(), None).await.map(drop)
    }

    async fn journal_length(&self) -> Result<u64> {
        Ok(self.folder.journal().get_properties(None).await?.content_length()?.unwrap_or_default())
    }

    async fn append_at(&self, position: u64, lines: &[u8]) -> Result<()> {
        let options = AppendBlobClientAppendBlockOptions {
            lease_id: Some(self.id.clone()),
            append_position: i64::try_from(position).ok(),
            ..Default::default()
        };
        let (journal, body) = (self.folder.journal().append_blob_client(), RequestContent::from_slice(lines));
        journal.append_block(body, lines.len() as u64, Some(options)).await.map(drop)
    }

    async fn append_lines(&self, seen: &mut Seen, lines: &[u8]) -> Result<()> {
        let position = match seen.journal_length.take() {
            Some(length) => length,
            None => self.journal_length().await?,
        };
        let end = position + lines.len() as u64;
        match self.append_at(position, lines).await {
            Err(error) if is_conflict(&error) => {
                self.renew().await?;
                if self.journal_length().await? != end {
                    self.append_at(position, lines).await?;
                }
            }
            appended => appended?,
        }
        seen.journal_length = Some(end);
        Ok(())
    }

    async fn replace_state(&self, seen: &mut Seen, state: &[u8]) -> Result<()> {
        let (container, path) = (&self.folder.container, self.folder.path(STATE));
        let unchanged = match &seen.state {
            Some((_, etag)) => BlobClientUploadOptions { if_match: etag.clone(), ..Default::default() },
            None => BlobClientUploadOptions { if_none_match: any(), ..Default::default() },
        };
        let etag = match container.write(&path, state, unchanged).await {
            Ok(etag) => etag,
            Err(error) => {
                container.read(&path).await?.filter(|(content, _)| content == state).ok_or(error)?.1
            }
        };
        seen.state = Some((state.to_vec(), etag));
        Ok(())
    }

    async fn commit_state(&self, seen: &mut Seen, state: &[u8]) -> Result<()> {
        let (folder, container) = (&self.folder, &self.folder.container);
        self.renew().await?;
        let mut kept = folder.versions().await?;
        let newest = match kept.first() {
            Some(number) => container.content(&folder.version_path(*number)).await?,
            None => None,
        };
        let mut next_path = || folder.version_path(layout::add_version(&mut kept));
        // It has no copy if it was put there by hand, or if a crash came before its copy.
        if let Some((previous, _)) = &seen.state
            && Some(previous) != newest.as_ref()
        {
            container.write(&next_path(), previous, Default::default()).await?;
        }
        self.replace_state(seen, state).await?;
        container.write(&next_path(), state, Default::default()).await?;
        seen.journal_length = None;
        // Creating the blob again empties it and keeps the lease.
        let (lease_id, metadata) = (Some(self.id.clone()), Some(self.metadata.clone()));
        let options = AppendBlobClientCreateOptions { lease_id, metadata, ..Default::default() };
        folder.journal().append_blob_client().create(Some(options)).await?;
        seen.journal_length = Some(0);
        for number in kept.into_iter().skip(HISTORY_LENGTH) {
            // The commit has happened. What cannot be removed now goes with the next one.
            let _ = container.blob(&folder.version_path(number)).delete(None).await;
        }
        Ok(())
    }

    fn error(&self, error: &Error) -> StoreError {
        match code(error) {
            lost if lost.starts_with("Lease") => {
                StoreError::LockLost(format!("its lease was broken or went to another run ({lost})"))
            }
            moved @ ("ConditionNotMet"
            | "AppendPositionConditionNotMet"
            | "BlobAlreadyExists"
            | "BlobNotFound") => {
                StoreError::LockLost(format!("someone else has changed its state ({moved})"))
            }
            _ => self.folder.container.error(error),
        }
    }
}

#[async_trait]
impl Lease for BlobLease {
    async fn append(&self, lines: &[u8]) -> Result<(), StoreError> {
        let done = match lines {
            // Storage refuses an empty block.
            [] => self.renew().await,
            _ => self.append_lines(&mut *self.seen.lock().await, lines).await,
        };
        done.map_err(|error| self.error(&error))
    }

    async fn commit(&self, state: &[u8]) -> Result<(), StoreError> {
        self.commit_state(&mut *self.seen.lock().await, state).await.map_err(|error| self.error(&error))
    }

    async fn release(self: Box<Self>) -> Result<(), StoreError> {
        // A lease that is lost needs no release.
        self.give_back()
            .await
            .or_else(|error| if is_conflict(&error) { Ok(()) } else { Err(self.error(&error)) })
    }
}

/// A lease that is dropped without a release runs out by itself.
impl Drop for BlobLease {
    fn drop(&mut self) {
        self.renewal.abort();
    }
}
