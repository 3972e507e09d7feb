//! Formats files in the style that their `bicepconfig.json` sets.

use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::Deserialize;
use serde_json::json;
use tendon_arm::Json;
use tendon_diagnostics::Diagnostic;

use super::Compiler;
use super::config::Config;
use super::sources::kind_of;
use crate::format::{self, Formatted, Settings};
use crate::threads::in_pool;

impl Compiler {
    /// The formatted text of a `.bicep` or `.bicepparam` file, or its syntax errors. `settings` win over the
    /// configured ones.
    pub fn format(&self, path: &Path, settings: Settings) -> Result<Formatted, Vec<Diagnostic>> {
        let target = self.sources.root(path);
        let file = self.sources.text(&target).map_err(|error| vec![error])?;
        let Some(kind) = kind_of(&target.path) else {
            return Err(vec![Diagnostic::error(format!("`{}` is not a Bicep file", file.path()))]);
        };
        let configured = self.sources.config(target.path.parent()).and_then(|it| self.format_settings(&it));
        format::format(&file, kind, settings.or(configured.map_err(|error| vec![error])?))
    }

    /// Formats several files in parallel.
    pub fn format_all(
        &self,
        paths: &[PathBuf],
        settings: Settings,
    ) -> Vec<Result<Formatted, Vec<Diagnostic>>> {
        match paths {
            [path] => vec![self.format(path, settings)],
            _ => in_pool(|| paths.par_iter().map(|path| self.format(path, settings)).collect()),
        }
    }

    fn format_settings(&self, config: &Config) -> Result<Settings, Diagnostic> {
        let (Some(path), Some(section)) = (&config.path, &config.formatting) else {
            return Ok(Settings::default());
        };
        Settings::deserialize(section).map_err(|error| {
            let shown = self.sources.files.display(path);
            let key = wrong_key(section).map_or(String::new(), |key| format!(".{key}"));
            Diagnostic::error(format!("`formatting{key}` in `{shown}` is not valid: {error}")).code("BCP271")
        })
    }
}

/// serde's error has the value, and not its key.
fn wrong_key(section: &Json) -> Option<&String> {
    let is_wrong = |(key, value): &(&String, &Json)| Settings::deserialize(json!({ *key: value })).is_err();
    section.as_object()?.iter().find(is_wrong).map(|(key, _)| key)
}
