//! `tendon format` beside the official formatter, as whole processes. Their results must be the same.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use super::process::{measure, release_binary, remove_output, side_by_side};

const LEAST_SPEEDUP: f64 = 100.0;

/// Format files of several sizes with tendon and with Bicep
#[derive(clap::Args)]
pub struct Task {
    /// More files to measure
    files: Vec<PathBuf>,
    /// Runs of the official formatter for each file; tendon gets 20 times as many
    #[arg(long, default_value_t = 5)]
    runs: usize,
}

impl Task {
    pub fn run(self) -> anyhow::Result<()> {
        let (tendon, scratch) = (release_binary()?, tempfile::tempdir()?);
        let reference = std::path::absolute(crate::shared().join("oracle/bicep-reference"))?;
        let mut files = vec![crate::root().join("examples/rename-role/after.bicep")];
        for copies in [1, 20, 120] {
            files.extend(generate(scratch.path(), copies)?);
        }
        files.extend(self.files);

        println!(
            "{:<28} {:>7} {:>9} {:>9} {:>6} {:>9} {:>8}",
            "", "lines", "tendon ms", "Bicep ms", "times", "tendon MB", "Bicep MB"
        );
        let mut short = Vec::new();
        for file in files {
            let file = std::path::absolute(file)?;
            let path = file.to_str().context("the path is not Unicode")?;
            let (output, arguments) =
                (scratch.path().join("out.bicep"), ["format", path, "--outfile", "out.bicep"]);
            let result = |program: &Path| -> anyhow::Result<_> {
                remove_output(&output)?;
                measure(program, &arguments, scratch.path())?;
                Ok(fs_err::read_to_string(&output)?)
            };
            let (expected, text) = (result(&reference)?, result(&tendon)?);
            let [theirs, ours] =
                side_by_side(self.runs, [&reference, &tendon], &arguments, scratch.path(), || {
                    remove_output(&output)
                })?;
            let name = file.file_name().unwrap_or_default().to_string_lossy().into_owned();
            ensure!(text == expected, "the two results for {name} differ");
            let speedup = theirs.seconds / ours.seconds;
            println!(
                "{name:<28} {:>7} {:>9.1} {:>9.0} {speedup:>6.0} {:>9.1} {:>8.0}",
                text.lines().count(),
                ours.seconds * 1e3,
                theirs.seconds * 1e3,
                ours.peak_megabytes,
                theirs.peak_megabytes,
            );
            short.extend((speedup < LEAST_SPEEDUP).then_some(name));
        }
        ensure!(short.is_empty(), "not {LEAST_SPEEDUP} times faster: {}", short.join(", "));
        Ok(())
    }
}

/// The generated modules of the compile benchmark in one file: as they are written, and without indentation.
fn generate(folder: &Path, copies: usize) -> anyhow::Result<[PathBuf; 2]> {
    let module = |number| include_str!("compile/service.bicep").replace("NAME", &format!("service{number}"));
    let text: String = (0..copies).map(module).collect();
    let paths = ["", "-unindented"].map(|kind| folder.join(format!("{copies}-modules{kind}.bicep")));
    fs_err::write(&paths[0], &text)?;
    fs_err::write(&paths[1], text.lines().flat_map(|line| [line.trim(), "\n"]).collect::<String>())?;
    Ok(paths)
}
