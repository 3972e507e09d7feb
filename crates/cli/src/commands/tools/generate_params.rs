//! `tendon generate-params`. A file that is there keeps the values that someone has put into it.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use serde_json::{Map, json};
use tendon_arm::Json;
use tendon_bicep::syntax::{self, DeclKind, FileKind};
use tendon_diagnostics::{Diagnostic, SourceFile};

use super::placeholders::{self, Placeholder};
use crate::commands::build::files::{Destination, Outputs};
use crate::report;

const SCHEMA: &str = "https://schema.management.azure.com/schemas/2015-01-01/deploymentParameters.json#";

#[derive(clap::Args)]
pub struct Arguments {
    /// A `.bicep` file
    file: PathBuf,
    #[command(flatten)]
    outputs: Outputs,
    /// `json` writes FILE.parameters.json, and `bicepparam` FILE.bicepparam
    #[arg(long, value_enum, ignore_case = true, default_value = "json", value_name = "FORMAT")]
    output_format: Format,
    /// The parameters that get a value
    #[arg(long, value_enum, ignore_case = true, default_value = "requiredonly", value_name = "WHICH")]
    include_params: Include,
    /// Use only modules that are in the cache already
    #[arg(long)]
    no_restore: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Json,
    Bicepparam,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
#[value(rename_all = "lower")]
enum Include {
    RequiredOnly,
    All,
}

impl Arguments {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        super::require_extension(&self.file, "bicep")?;
        let extension = match self.output_format {
            Format::Json => "parameters.json",
            Format::Bicepparam => "bicepparam",
        };
        let destination =
            self.outputs.destinations(std::slice::from_ref(&self.file), None, Some(extension))?.remove(0);
        let compiler = super::compiler(super::options());
        let Some(template) =
            super::compile(&compiler, &self.file, self.no_restore)?.and_then(|it| it.template)
        else {
            return Ok(ExitCode::FAILURE);
        };
        let declared = placeholders::of(&template.to_json());
        let (place, existing) = match &destination {
            Destination::File(path) => (path, read_existing(path)?),
            Destination::Stdout => (&self.file, None),
        };
        let text = match self.output_format {
            Format::Json => self.json(&declared, existing.as_ref()),
            Format::Bicepparam => {
                self.bicepparam(&declared, existing.as_ref(), &compiler.path_between(place, &self.file))
            }
        };
        let text =
            text.map_err(|error| error.note("the file was left as it is").help("mend it or remove it"))?;
        if existing.is_none_or(|file| file.text() != text) {
            destination.write(|out| out.write_all(text.as_bytes()))?;
        }
        Ok(ExitCode::SUCCESS)
    }

    fn is_wanted(&self, parameter: &Placeholder) -> bool {
        parameter.is_required || self.include_params == Include::All
    }

    fn json(
        &self,
        declared: &[Placeholder],
        existing: Option<&Arc<SourceFile>>,
    ) -> Result<String, Diagnostic> {
        let before = existing.map(read_parameters).transpose()?.unwrap_or_default();
        let mut given = before["parameters"].as_object().cloned().unwrap_or_default();
        let mut parameters = Map::new();
        for parameter in declared {
            let key = given.keys().find(|key| key.eq_ignore_ascii_case(&parameter.name)).cloned();
            if let Some((key, entry)) = key.and_then(|key| given.shift_remove_entry(&key)) {
                parameters.insert(key, entry);
            } else if self.is_wanted(parameter) {
                parameters.insert(parameter.name.clone(), json!({ "value": parameter.value }));
            }
        }
        for name in given.keys() {
            report::message(format_args!(
                "Removed `{}`, which the template does not declare.",
                report::printable(name)
            ));
        }
        let mut document = json!({ "$schema": SCHEMA, "contentVersion": "1.0.0.0" });
        for (key, value) in before.as_object().into_iter().flatten().filter(|(key, _)| *key != "parameters") {
            document[key] = value.clone();
        }
        if !parameters.is_empty() || before["parameters"] == json!({}) {
            document["parameters"] = parameters.into();
        }
        Ok(match existing {
            Some(file) if document == before => file.text().to_owned(),
            _ => format!("{document:#}\n"),
        })
    }

    /// A file that is there is only added to, since it may hold variables and comments.
    fn bicepparam(
        &self,
        declared: &[Placeholder],
        existing: Option<&Arc<SourceFile>>,
        template: &str,
    ) -> Result<String, Diagnostic> {
        let relative =
            if template.starts_with("../") { template.to_owned() } else { format!("./{template}") };
        let fresh = SourceFile::new("", format!("using {}\n", placeholders::quoted(&relative)));
        let file = existing.unwrap_or(&fresh);
        let (program, errors) = syntax::parse(file, FileKind::Parameters);
        if let Some(error) = errors.iter().find(|it| it.is_error()) {
            return Err(Diagnostic::error(error.to_string()));
        }
        let has = |test: &dyn Fn(&syntax::Declaration) -> bool| program.declarations.iter().any(test);
        if has(&|it| matches!(it.kind, DeclKind::Extends(_))) {
            let message =
                format!("`{}` extends another file, whose values a placeholder would hide", file.path());
            return Err(Diagnostic::error(message));
        }
        let is_other = |path: &str| path.trim_start_matches("./") != template;
        let using = program.declarations.iter().filter(|it| matches!(it.kind, DeclKind::Using { .. }));
        if let Some(other) = using.filter_map(|it| it.path()?.text.as_deref()).find(|it| is_other(it)) {
            return Err(Diagnostic::error(format!(
                "`{}` is for `{other}`, not for `{template}`",
                file.path()
            )));
        }
        let lacks = |parameter: &&Placeholder| {
            !has(&|it| {
                matches!(it.kind, DeclKind::Assignment(_))
                    && it.name.text.eq_ignore_ascii_case(&parameter.name)
            })
        };
        let mut lines = String::new();
        for parameter in declared.iter().filter(|it| self.is_wanted(it)).filter(lacks) {
            let start = format!("param {} = ", parameter.name);
            if !parameter.is_computed {
                lines += &format!("{start}{}\n", placeholders::in_bicep(&parameter.value, ""));
            } else if !file.text().contains(&format!("// {start}")) {
                lines += &format!("// {start}(the template works out its default)\n");
            }
        }
        if lines.is_empty() {
            return Ok(file.text().to_owned());
        }
        let newline = if file.text().contains("\r\n") { "\r\n" } else { "\n" };
        Ok(file.text().trim_end().to_owned() + &format!("\n\n{lines}").replace('\n', newline))
    }
}

/// `None` for a file that is missing or empty, and for a device.
fn read_existing(path: &Path) -> anyhow::Result<Option<Arc<SourceFile>>> {
    match fs_err::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        Ok(metadata) if !metadata.is_file() => return Ok(None),
        other => other?,
    };
    let file = SourceFile::decode(path.display().to_string(), &fs_err::read(path)?)?;
    Ok(Some(file).filter(|file| !file.text().trim().is_empty()))
}

fn read_parameters(file: &Arc<SourceFile>) -> Result<Json, Diagnostic> {
    // The line is named and not shown, because a secret may stand on it.
    let document = tendon_arm::json::read(file).map_err(|error| Diagnostic::error(error.to_string()))?;
    let is_known =
        |key: &String| ["$schema", "contentVersion", "metadata", "parameters"].contains(&key.as_str());
    let has_only_its_keys = document.as_object().is_some_and(|members| members.keys().all(is_known));
    if !has_only_its_keys || document.get("parameters").is_some_and(|it| !it.is_object()) {
        return Err(Diagnostic::error(format!("`{}` is not a parameters file", file.path())));
    }
    Ok(document)
}
