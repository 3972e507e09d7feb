//! `bicepconfig.json`. The nearest one above a file counts, laid over those that it `extends`.

mod ignored;
mod layers;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;
use serde::Deserialize;
use tendon_arm::Json;
use tendon_diagnostics::{Diagnostic, Location, SourceFile, Span};

use super::Files;
use crate::lint;

pub const FILE_NAME: &str = "bicepconfig.json";

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Config {
    /// The file that this was read from.
    #[serde(skip)]
    pub path: Option<PathBuf>,
    /// The files that it extends, however indirectly.
    #[serde(skip)]
    pub bases: Vec<PathBuf>,
    /// One for each setting that has no effect.
    #[serde(skip)]
    pub warnings: Vec<Diagnostic>,
    #[serde(skip)]
    pub linter: lint::Settings,
    pub module_aliases: Aliases,
    module_aliases_mock: Mocks,
    /// References, paths from this file, or `builtin:`, by the name that an `extension` declaration may use.
    pub extensions: HashMap<String, String>,
    /// Only the formatter reads it, so a mistake in it stops no build.
    pub formatting: Option<Json>,
    cache_root_directory: Option<String>,
    experimental_features_enabled: HashMap<String, Json>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Aliases {
    pub br: HashMap<String, RegistryAlias>,
    pub ts: HashMap<String, SpecAlias>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RegistryAlias {
    pub registry: Option<String>,
    pub module_path: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SpecAlias {
    pub subscription: Option<String>,
    pub resource_group: Option<String>,
}

/// Registry aliases that stand for folders, so that modules can be tried before they are published.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Mocks {
    br: HashMap<String, Mock>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Mock {
    map_to_file_path: String,
}

impl Config {
    pub fn parse(path: &Path, file: &Arc<SourceFile>, files: &dyn Files) -> Result<Self, Diagnostic> {
        let layers = layers::read(path, file, files)?;
        let warnings = layers.iter().flat_map(ignored::warnings).collect();
        let bases = layers[1..].iter().map(|layer| layer.path.clone()).collect();
        let json = layers::merged(layers);
        let linter = lint::Settings::read(&json["analyzers"]["core"]);
        let config = Self::deserialize(json).map_err(|error| {
            Diagnostic::error(format!("`{}` is not a valid configuration: {error}", file.path()))
                .code("BCP271")
                .at(Location::new(file, Span::default()))
        })?;
        Ok(Self { path: Some(path.to_owned()), bases, warnings, linter, ..config })
    }

    /// For `br/ALIAS:MODULE:TAG` with a mocked alias, the module's file, relative to this one.
    pub fn mocked(&self, reference: &str) -> Option<String> {
        let (alias, rest) = reference.strip_prefix("br/")?.split_once(':')?;
        let folder = self.module_aliases_mock.br.get(alias)?.map_to_file_path.trim_end_matches('/');
        let folder = if folder.is_empty() { "." } else { folder };
        Some(format!("{folder}/{}.bicep", rest.split([':', '@']).next()?))
    }

    pub fn enables(&self, feature: &str) -> bool {
        self.experimental_features_enabled.get(feature) == Some(&Json::Bool(true))
    }

    /// `cacheRootDirectory`, or else `.bicep` in the user's home.
    pub fn cache_root(&self) -> PathBuf {
        let home = || std::env::home_dir().unwrap_or_default();
        match self.cache_root_directory.as_deref() {
            None | Some("") => home().join(".bicep"),
            Some(folder) => match folder.strip_prefix('~') {
                Some(rest) => home().join(rest.trim_start_matches(['/', '\\'])),
                None => folder.into(),
            },
        }
    }
}
