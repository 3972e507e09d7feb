//! An extension's package of types: a gzipped tar with an `index.json`. The bodies of its types are not read.

use std::io::{self, Read};
use std::path::Path;

use foldhash::HashSet;
use tendon_arm::Json;
use tendon_diagnostics::{Diagnostic, SourceFile};

use super::files::normalize;

/// A small archive can unpack to any size.
const MAX_UNPACKED_BYTES: u64 = 512 << 20;
const REQUIRED_FLAG: u64 = 1;

pub struct Package {
    pub name: String,
    pub version: String,
    pub is_singleton: bool,
    /// It also takes the types that it does not list.
    pub has_fallback: bool,
    /// What `with { … }` may set. `None` if it takes no configuration.
    pub settings: Option<Vec<Setting>>,
    /// `type@version`, in lower case.
    resources: HashSet<String>,
}

pub struct Setting {
    pub name: String,
    pub is_required: bool,
    pub is_secure: bool,
}

impl Package {
    pub fn read(shown: &str, archive: &[u8]) -> Result<Self, Diagnostic> {
        Self::unpack(archive).map_err(|error| {
            Diagnostic::error(format!("`{shown}` is not the package of an extension: {error}")).code("BCP396")
        })
    }

    fn unpack(archive: &[u8]) -> io::Result<Self> {
        if archive.len() > SourceFile::MAX_BYTES {
            return Err(io::Error::other(format!("it is larger than {} MB", SourceFile::MAX_BYTES >> 20)));
        }
        let index = entry(archive, "index.json")?;
        let about = &index["settings"];
        let text = |key: &str| {
            let value = about[key].as_str().map(str::to_owned);
            value.ok_or_else(|| io::Error::other(format!("its `index.json` has no `settings.{key}`")))
        };
        let configuration = about["configurationType"]["$ref"].as_str().and_then(|it| it.split_once('#'));
        let names = index["resources"].as_object().into_iter().flat_map(|all| all.keys());
        Ok(Self {
            name: text("name")?,
            version: text("version")?,
            is_singleton: about["isSingleton"] == true,
            has_fallback: index["fallbackResourceType"].is_object(),
            settings: match configuration {
                Some((file, pointer)) => Some(settings(&entry(archive, file)?, pointer)),
                None => None,
            },
            resources: names.map(|name| name.to_lowercase()).collect(),
        })
    }

    pub fn lists(&self, ty: &str) -> bool {
        self.resources.contains(&ty.to_lowercase())
    }
}

fn settings(types: &Json, pointer: &str) -> Vec<Setting> {
    let properties = types.pointer(pointer).and_then(|object| object["properties"].as_object());
    let setting = |(name, property): (&String, &Json)| {
        let ty = property["type"]["$ref"].as_str().and_then(|it| tendon_arm::json::referenced(types, it));
        Setting {
            name: name.clone(),
            is_required: property["flags"].as_u64().is_some_and(|flags| flags & REQUIRED_FLAG != 0),
            is_secure: ty.is_some_and(|ty| ty["sensitive"] == true),
        }
    };
    properties.into_iter().flatten().map(setting).collect()
}

fn entry(archive: &[u8], name: &str) -> io::Result<Json> {
    let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(archive).take(MAX_UNPACKED_BYTES));
    for entry in archive.entries()? {
        let entry = entry?;
        if normalize(&entry.path()?) == normalize(Path::new(name)) {
            let mut bytes = Vec::new();
            entry.take(SourceFile::MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
            let file = SourceFile::decode(name, &bytes).map_err(io::Error::other)?;
            return Ok(serde_json::from_str(file.text())?);
        }
    }
    Err(io::Error::other(format!("it holds no `{name}`")))
}
