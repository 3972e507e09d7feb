//! Measures whole processes.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, ensure};
use wait4::Wait4;

#[derive(Clone, Copy, Debug)]
pub struct Usage {
    pub seconds: f64,
    /// User and system time, with that of the children which it waited for.
    pub cpu_seconds: f64,
    pub peak_megabytes: f64,
}

/// Builds the release binary, unless `TENDON_BINARY` names one.
pub fn release_binary() -> anyhow::Result<PathBuf> {
    if let Some(binary) = std::env::var_os("TENDON_BINARY") {
        return Ok(std::path::absolute(binary)?);
    }
    let built = Command::new(env!("CARGO"))
        .args(["build", "--quiet", "--release", "--locked", "--package", "tendon-cli"])
        .current_dir(crate::root())
        .status()?;
    ensure!(built.success(), "the release build failed");
    let target =
        std::env::var_os("CARGO_TARGET_DIR").map_or_else(|| crate::root().join("target"), PathBuf::from);
    Ok(target.join("release").join(format!("tendon{}", std::env::consts::EXE_SUFFIX)))
}

pub fn measure(program: &Path, arguments: &[&str], folder: &Path) -> anyhow::Result<Usage> {
    measure_command(Command::new(program).args(arguments).current_dir(folder))
}

/// Runs a command once. It must succeed.
///
/// GNU `time` starts it, because Linux counts the memory of whoever forks a process towards its peak.
pub fn measure_command(command: &Command) -> anyhow::Result<Usage> {
    let (report, messages) = (tempfile::NamedTempFile::new()?, tempfile::NamedTempFile::new()?);
    let mut timed = Command::new("time");
    timed.args(["--format=%M", "--output"]).arg(report.path());
    timed.arg(command.get_program()).args(command.get_args());
    timed.current_dir(command.get_current_dir().unwrap_or(Path::new(".")));
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => timed.env(name, value),
            None => timed.env_remove(name),
        };
    }
    timed.stdin(Stdio::null()).stdout(Stdio::null()).stderr(messages.reopen()?);

    let start = Instant::now();
    let ended = timed.spawn().context("GNU `time` is needed")?.wait4()?;
    let seconds = start.elapsed().as_secs_f64();
    ensure!(
        ended.status.success(),
        "{} failed: {}",
        command.get_program().display(),
        fs_err::read_to_string(messages.path())?
    );
    let kilobytes: f64 = fs_err::read_to_string(report.path())?.trim().parse()?;
    let cpu_seconds = (ended.rusage.utime + ended.rusage.stime).as_secs_f64();
    Ok(Usage { seconds, cpu_seconds, peak_megabytes: kilobytes / 1024.0 })
}

/// For a reference and for tendon, which takes milliseconds, to which `time` would add one. The memory is that of a
/// first run, and the time the median of more. `prepare` comes before each.
///
/// The two take turns, and tendon runs 20 times in each, so that no short stall of the machine decides its time.
pub fn side_by_side(
    turns: usize,
    [reference, tendon]: [&Path; 2],
    arguments: &[&str],
    folder: &Path,
    prepare: impl Fn() -> anyhow::Result<()>,
) -> anyhow::Result<[Usage; 2]> {
    let first = |program| prepare().and_then(|()| measure(program, arguments, folder));
    let again = |program: &Path, first: Usage| {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(folder);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        prepare()?;
        let start = Instant::now();
        ensure!(command.status()?.success(), "{} failed", program.display());
        Ok(Usage { seconds: start.elapsed().as_secs_f64(), ..first })
    };
    let (their_first, our_first) = (first(reference)?, first(tendon)?);
    let (mut theirs, mut ours) = (Vec::new(), Vec::new());
    for _ in 0..turns {
        theirs.push(again(reference, their_first)?);
        for _ in 0..20 {
            ours.push(again(tendon, our_first)?);
        }
    }
    Ok([middle(theirs)?, middle(ours)?])
}

/// Replacing a file makes some file systems flush it, which would time the disk.
pub fn remove_output(file: &Path) -> anyhow::Result<()> {
    if file.exists() {
        fs_err::remove_file(file)?;
    }
    Ok(())
}

/// The run of median length.
pub fn median(runs: usize, mut run: impl FnMut() -> anyhow::Result<Usage>) -> anyhow::Result<Usage> {
    middle((0..runs).map(|_| run()).collect::<anyhow::Result<_>>()?)
}

pub fn middle(mut all: Vec<Usage>) -> anyhow::Result<Usage> {
    all.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    all.get(all.len() / 2).copied().context("no runs")
}
