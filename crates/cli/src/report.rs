//! Messages, which go to stderr, and data, which goes to stdout.

use std::borrow::Cow;
use std::io::Write;
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Mutex, PoisonError};

use anstream::adapter::strip_str;
use anstream::{AutoStream, ColorChoice};
use indicatif::ProgressBar;
use tendon_diagnostics::Diagnostic;

/// The live lines at the foot of the terminal, which make way for each message.
static LIVE: Mutex<Option<ProgressBar>> = Mutex::new(None);

static AS_BICEP: AtomicBool = AtomicBool::new(false);

/// A mistake on the command line that shows only after parsing. It exits with 2, like those that clap finds.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Usage(pub Diagnostic);

/// Takes the place of the live lines before it, which are erased.
pub fn set_live(bar: Option<ProgressBar>) {
    let before = std::mem::replace(&mut *LIVE.lock().unwrap_or_else(PoisonError::into_inner), bar);
    before.inspect(ProgressBar::finish_and_clear);
}

/// The text on one line, with an escape for each character that could move the cursor or reorder what is shown.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_hidden =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_hidden) {
        return text.into();
    }
    text.chars().map(|c| if is_hidden(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// From now on stderr gets only diagnostics, in Bicep's form: its callers show every line there as a warning.
pub fn speak_as_bicep() {
    AS_BICEP.store(true, Ordering::Relaxed);
}

pub fn message(text: impl std::fmt::Display) {
    if !AS_BICEP.load(Ordering::Relaxed) {
        to_stderr(text);
    }
}

/// Writes one line. A closed stderr must not stop a run halfway.
pub fn to_stderr(text: impl std::fmt::Display) {
    static IS_PLAIN: LazyLock<bool> =
        LazyLock::new(|| AutoStream::choice(&std::io::stderr()) == ColorChoice::Never);
    let line = format!("{text}\n");
    let write = || {
        // A stream that strips colours writes a line in pieces, which a pipeline's log may mix with other output.
        _ = match *IS_PLAIN {
            true => std::io::stderr().write_all(strip_str(&line).to_string().as_bytes()),
            false => anstream::stderr().write_all(line.as_bytes()),
        }
    };
    match &*LIVE.lock().unwrap_or_else(PoisonError::into_inner) {
        Some(bar) => bar.suspend(write),
        None => write(),
    }
}

pub fn diagnostic(diagnostic: &Diagnostic) {
    if AS_BICEP.load(Ordering::Relaxed) {
        return to_stderr(crate::commands::bicep::line(diagnostic));
    }
    let mut shown = crate::excerpt::without_secrets(diagnostic.clone());
    let tendon_diagnostics::Parts { message: title, code, notes, help, .. } = &mut *shown;
    code.get_or_insert_with(|| "invalid-input".to_owned());
    for text in notes.iter_mut().chain(help).chain([title]) {
        *text = text.lines().map(printable).collect::<Vec<_>>().join("\n");
    }
    message(shown.render(true));
}

/// Writes data and a line break to stdout, as it is. A reader that has left, such as `head`, is no failure.
pub fn data(text: impl std::fmt::Display) -> anyhow::Result<()> {
    write_data(std::io::stdout().lock(), text)
}

/// Like [`data`], for text with colours, which only a terminal gets.
pub fn styled_data(text: &str) -> anyhow::Result<()> {
    write_data(anstream::stdout().lock(), text)
}

fn write_data(mut stdout: impl Write, text: impl std::fmt::Display) -> anyhow::Result<()> {
    match writeln!(stdout, "{text}") {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

pub fn failure(error: &anyhow::Error) -> ExitCode {
    set_live(None);
    if let Some(Usage(mistake)) = error.downcast_ref() {
        diagnostic(&mistake.clone().code("invalid-usage"));
        return ExitCode::from(2);
    }
    match error.downcast_ref::<Diagnostic>() {
        Some(known) => diagnostic(known),
        None => diagnostic(&Diagnostic::error(format!("{error:#}")).code("command-failed")),
    }
    ExitCode::FAILURE
}
