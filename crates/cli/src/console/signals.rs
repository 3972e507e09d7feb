//! Ctrl-C, a cancelled pipeline and a closed terminal.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;

use futures::stream::{self, BoxStream, StreamExt};
use tokio::runtime::Handle;

use crate::report;

/// Set once a run that may write is under way. Until then there is nothing to finish.
static INTERRUPT: OnceLock<Arc<AtomicBool>> = OnceLock::new();

const STOPPING: &str = "\nStopping once the steps under way have ended. Interrupt again to stop at once.";

#[derive(Clone, Copy, PartialEq)]
enum Signal {
    /// Ctrl-C, or a pipeline's SIGTERM or Ctrl-Break.
    Stop,
    /// A closing terminal sends it twice, itself and through its shell, so a second one is no wish to hurry.
    Hangup,
}

macro_rules! heard_as {
    ($signal:expr, $listener:expr) => {{
        let mut listener = $listener;
        stream::poll_fn(move |context| listener.poll_recv(context)).map(|()| $signal).boxed()
    }};
}

#[cfg(unix)]
fn listeners() -> io::Result<Vec<BoxStream<'static, Signal>>> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut listeners = vec![
        heard_as!(Signal::Stop, signal(SignalKind::interrupt())?),
        heard_as!(Signal::Stop, signal(SignalKind::terminate())?),
    ];
    if !is_under_nohup() {
        listeners.push(heard_as!(Signal::Hangup, signal(SignalKind::hangup())?));
    }
    Ok(listeners)
}

#[cfg(windows)]
fn listeners() -> io::Result<Vec<BoxStream<'static, Signal>>> {
    use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close};
    Ok(vec![
        heard_as!(Signal::Stop, ctrl_c()?),
        heard_as!(Signal::Stop, ctrl_break()?),
        heard_as!(Signal::Hangup, ctrl_close()?),
    ])
}

/// `nohup` has the process ignore SIGHUP, and a handler would undo that. Only Linux tells without unsafe code.
#[cfg(unix)]
fn is_under_nohup() -> bool {
    const HANGUP_BIT: u64 = 1;
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored =
        status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    ignored.is_some_and(|signals| signals & HANGUP_BIT != 0)
}

/// From now on a signal ends the process, also as a container's first, which no default action ends.
pub fn listen(runtime: &Handle) -> io::Result<()> {
    let _inside = runtime.enter();
    let mut signals = stream::select_all(listeners()?);
    tokio::spawn(async move {
        let mut was_told_to_stop = false;
        while let Some(signal) = signals.next().await {
            let Some(interrupt) = INTERRUPT.get() else { exit("\nInterrupted.") };
            if signal == Signal::Stop && std::mem::replace(&mut was_told_to_stop, true) {
                exit("\nStopped at once. Each write was journalled, so the next apply recovers.");
            }
            interrupt.store(true, Ordering::Relaxed);
            say(|| report::message(STOPPING));
        }
    });
    Ok(())
}

/// From now on the first signal only sets `interrupt`.
pub(super) fn defer_to(interrupt: Arc<AtomicBool>) {
    INTERRUPT.get_or_init(|| interrupt);
}

/// A stderr that nobody reads would block, so the message is waited for only briefly.
fn say(write: impl FnOnce() + Send + 'static) {
    const PATIENCE: Duration = Duration::from_millis(500);
    let (done, is_done) = mpsc::channel();
    let writer = std::thread::Builder::new().spawn(move || {
        write();
        _ = done.send(());
    });
    if writer.is_ok() {
        _ = is_done.recv_timeout(PATIENCE);
    }
}

fn exit(message: &'static str) -> ! {
    say(move || {
        report::set_live(None);
        report::message(message);
    });
    std::process::exit(1)
}
