//! `tendon build` and `tendon lint` beside the official compiler, as whole processes. Both have the linter on.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use super::process::{release_binary, remove_output, side_by_side};

const LEAST_SPEEDUP: f64 = 100.0;
const MOST_MEMORY: f64 = 0.25;
const SAMPLES: [&str; 3] = [
    "user_submitted/101/azure-bastion/main.bicep",
    "user_submitted/301/function-app-with-custom-domain-managed-certificate/main.bicep",
    "user_submitted/301/modules-vwan-to-vnet-s2s-with-fw/main.bicep",
];

/// Build and lint files of several sizes with tendon and with Bicep
#[derive(clap::Args)]
pub struct Task {
    /// More files to measure; both compilers must accept them without a restore
    files: Vec<PathBuf>,
    /// Runs of the official compiler for each file; tendon gets 20 times as many
    #[arg(long, default_value_t = 5)]
    runs: usize,
}

impl Task {
    pub fn run(self) -> anyhow::Result<()> {
        let (tendon, scratch) = (release_binary()?, tempfile::tempdir()?);
        let reference = std::path::absolute(crate::shared().join("oracle/bicep-reference"))?;
        let output = scratch.path().join("out.json");
        let mut files = vec![crate::root().join("examples/rename-role/after.bicep")];
        files.extend(SAMPLES.map(|sample| crate::shared().join("bicep-samples").join(sample)));
        for modules in [20, 120] {
            files.push(generate(&scratch.path().join(format!("{modules}-generated-modules")), modules)?);
        }
        files.extend(self.files);

        println!(
            "{:<58} {:>7} {:>9} {:>9} {:>6} {:>9} {:>8} {:>7}",
            "", "JSON kB", "tendon ms", "Bicep ms", "times", "tendon MB", "Bicep MB", "memory"
        );
        let mut short = Vec::new();
        for (file, command) in files.iter().flat_map(|file| [(file, "build"), (file, "lint")]) {
            let file = std::path::absolute(file)?;
            let mut arguments = vec![command, text(&file)?, "--no-restore"];
            if command == "build" {
                arguments.extend(["--outfile", text(&output)?]);
            }
            let prepare = || if command == "build" { remove_output(&output) } else { Ok(()) };
            let [theirs, ours] =
                side_by_side(self.runs, [&reference, &tendon], &arguments, scratch.path(), prepare)?;
            let (speedup, memory) =
                (theirs.seconds / ours.seconds, ours.peak_megabytes / theirs.peak_megabytes);
            let name = format!(
                "{command} {}",
                file.parent().and_then(Path::file_name).unwrap_or_default().display()
            );
            println!(
                "{name:<58} {:>7} {:>9.1} {:>9.0} {speedup:>6.0} {:>9.1} {:>8.0} {:>6.0}%",
                fs_err::metadata(&output)?.len() / 1000,
                ours.seconds * 1e3,
                theirs.seconds * 1e3,
                ours.peak_megabytes,
                theirs.peak_megabytes,
                memory * 100.0,
            );
            short.extend((speedup < LEAST_SPEEDUP || memory > MOST_MEMORY).then_some(name));
        }
        #[cfg(feature = "bicep")]
        if !tendon_types::TypeIndex::from_environment().has_data() {
            println!("No type data is installed, so tendon did not check resource bodies.");
        }
        ensure!(
            short.is_empty(),
            "not {LEAST_SPEEDUP} times faster in a quarter of the memory: {}",
            short.join(", ")
        );
        Ok(())
    }
}

fn text(path: &Path) -> anyhow::Result<&str> {
    path.to_str().context("the path is not Unicode")
}

/// A project of distinct modules, each with types, loops, `existing` resources and a shared module.
fn generate(folder: &Path, modules: usize) -> anyhow::Result<PathBuf> {
    fs_err::create_dir_all(folder)?;
    fs_err::write(folder.join("access.bicep"), include_str!("compile/access.bicep"))?;
    let mut main = String::from("param location string = resourceGroup().location\n");
    for number in 0..modules {
        let name = format!("service{number}");
        fs_err::write(
            folder.join(format!("{name}.bicep")),
            include_str!("compile/service.bicep").replace("NAME", &name),
        )?;
        let upstream =
            number.checked_sub(1).map_or("''".into(), |before| format!("service{before}.outputs.endpoint"));
        let params =
            format!("{{ location: location, upstream: {upstream}, containers: [{{ name: 'data' }}] }}");
        writeln!(main, "module {name} '{name}.bicep' = {{\n  name: '{name}'\n  params: {params}\n}}")?;
    }
    fs_err::write(folder.join("main.bicep"), main)?;
    Ok(folder.join("main.bicep"))
}
