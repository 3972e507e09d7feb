//! The two runtimes of a command that talks to Azure.

use std::io;
use std::sync::OnceLock;

use tokio::runtime::{Builder, Handle, Runtime};

use crate::console;

/// A run and its requests to ARM share one thread. Passing each request to another costs a quarter of a fast apply.
pub fn block_on<T>(task: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    console::signals::listen(&background()?)?;
    Builder::new_current_thread().enable_all().build()?.block_on(task)
}

/// For what must go on while the run's thread plans: signals, and the renewal of a Blob lease.
pub(super) fn background() -> io::Result<Handle> {
    static RUNTIME: OnceLock<Runtime> = OnceLock::new();
    if let Some(runtime) = RUNTIME.get() {
        return Ok(runtime.handle().clone());
    }
    let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    Ok(RUNTIME.get_or_init(|| runtime).handle().clone())
}
