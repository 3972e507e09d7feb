//! Reads and parses each file once, and finds the files that it names.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use foldhash::HashMap;
use tendon_diagnostics::{Diagnostic, SourceFile, Span};

use super::config::{self, Config};
use super::files::{self, Disk, Files};
use super::package::Package;
use super::{Artifact, Outcome, Reference, extensions};
use crate::syntax::{self, DeclId, DeclKind, FileKind, Program};

/// A file, and the reference by which it was found if it lies in the module cache.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub path: PathBuf,
    pub reference: Option<Reference>,
}

pub struct Link {
    pub from: DeclId,
    pub span: Span,
    pub target: Result<Target, Diagnostic>,
}

pub struct Source {
    pub target: Target,
    pub file: Arc<SourceFile>,
    /// `None` for JSON.
    pub program: Option<Arc<Program>>,
    pub errors: Vec<Diagnostic>,
    pub config: Arc<Config>,
    pub links: Vec<Link>,
    pub extensions: Vec<extensions::Link>,
    pub outcome: OnceLock<Outcome>,
}

/// Values made at most once for each path, by whichever thread asks first.
struct Once<T>(Mutex<HashMap<PathBuf, Arc<OnceLock<T>>>>);

impl<T: Clone> Once<T> {
    fn get(&self, path: &Path, make: impl FnOnce() -> T) -> T {
        let cell =
            Arc::clone(self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(path.into()).or_default());
        cell.get_or_init(make).clone()
    }
}

pub struct Sources {
    pub files: Arc<dyn Files>,
    cache_root: Option<PathBuf>,
    sources: Once<Result<Arc<Source>, Diagnostic>>,
    configs: Once<Result<Arc<Config>, Diagnostic>>,
    packages: Once<Result<Arc<Package>, Diagnostic>>,
}

impl Sources {
    pub fn new(files: Arc<dyn Files>, cache_root: Option<PathBuf>) -> Self {
        Self {
            files,
            cache_root,
            sources: Once(Mutex::default()),
            configs: Once(Mutex::default()),
            packages: Once(Mutex::default()),
        }
    }

    pub fn root(&self, path: &Path) -> Target {
        Target { path: files::normalize(&self.files.anchor(path)), reference: None }
    }

    pub fn get(&self, target: &Target) -> Result<Arc<Source>, Diagnostic> {
        require_restored(target)?;
        self.sources.get(&target.path, || self.read(target).map(Arc::new))
    }

    pub fn package(&self, target: &Target) -> Result<Arc<Package>, Diagnostic> {
        require_restored(target)?;
        self.packages.get(&target.path, || {
            let (shown, bytes) = self.bytes(target)?;
            Package::read(&shown, &bytes).map(Arc::new)
        })
    }

    /// The file's content, with the name that messages give it.
    fn bytes(&self, target: &Target) -> Result<(String, Vec<u8>), Diagnostic> {
        let (shown, bytes) = match &target.reference {
            Some(reference) => (reference.to_string(), Disk::default().read(&target.path)),
            None => (self.files.display(&target.path), self.files.read(&target.path)),
        };
        let bytes = bytes.map_err(|error| files::unreadable(&shown, &error))?;
        Ok((shown, bytes))
    }

    pub fn text(&self, target: &Target) -> Result<Arc<SourceFile>, Diagnostic> {
        let (shown, bytes) = self.bytes(target)?;
        SourceFile::decode(shown, &bytes)
    }

    fn read(&self, target: &Target) -> Result<Source, Diagnostic> {
        let mut source = Source {
            target: target.clone(),
            file: self.text(target)?,
            program: None,
            errors: Vec::new(),
            config: Arc::default(),
            links: Vec::new(),
            extensions: Vec::new(),
            outcome: OnceLock::new(),
        };
        if let Some(kind) = kind_of(&target.path) {
            self.parse(&mut source, kind);
        }
        Ok(source)
    }

    fn parse(&self, source: &mut Source, kind: FileKind) {
        let (mut program, errors) = syntax::parse(&source.file, kind);
        // Only the formatter reads them, and the next file can have their memory.
        program.tokens = Vec::new();
        source.errors = errors;
        match self.config(source.target.path.parent()) {
            Ok(config) => source.config = config,
            Err(error) => source.errors.push(error),
        }
        for declaration in &program.declarations {
            if let Some(syntax::Literal { text: Some(text), span }) = declaration.path() {
                let target = self.target(source, text);
                source.links.push(Link { from: declaration.id, span: *span, target });
            }
            if let DeclKind::Extension(extension) = &declaration.kind {
                let link =
                    extensions::link(declaration.id, extension, source, &self.cache_root(&source.config));
                source.extensions.extend(link);
            }
        }
        source.program = Some(Arc::new(program));
    }

    fn target(&self, from: &Source, written: &str) -> Result<Target, Diagnostic> {
        if let Some((config, mock)) = from.config.path.as_ref().zip(from.config.mocked(written)) {
            return Ok(Target { path: files::resolve(config, &mock)?, reference: None });
        }
        let Some(reference) = Reference::with_aliases(written, &from.config.module_aliases).transpose()?
        else {
            return Ok(Target { path: files::resolve(&from.target.path, written)?, reference: None });
        };
        let root = self.cache_root(&from.config);
        Ok(Target {
            path: reference.cache_folder(&root).join(Artifact::Module.file_name()),
            reference: Some(reference),
        })
    }

    fn cache_root(&self, config: &Config) -> PathBuf {
        self.cache_root.clone().unwrap_or_else(|| config.cache_root())
    }

    pub fn config(&self, folder: Option<&Path>) -> Result<Arc<Config>, Diagnostic> {
        let Some(folder) = folder else { return Ok(Arc::default()) };
        self.configs.get(folder, || {
            let path = folder.join(config::FILE_NAME);
            let shown = self.files.display(&path);
            match self.files.read(&path) {
                Ok(bytes) => {
                    Config::parse(&path, &SourceFile::decode(shown, &bytes)?, &*self.files).map(Arc::new)
                }
                Err(error) if error.kind() == io::ErrorKind::NotFound => self.config(folder.parent()),
                Err(error) => Err(files::unreadable(&shown, &error)),
            }
        })
    }
}

/// `None` for JSON.
pub fn kind_of(path: &Path) -> Option<FileKind> {
    match path.extension().map(|extension| extension.to_string_lossy().to_lowercase()).as_deref() {
        Some("json" | "jsonc" | "arm") => None,
        Some("bicepparam") => Some(FileKind::Parameters),
        _ => Some(FileKind::Bicep),
    }
}

/// Absence from the cache is not remembered: a restore may follow.
fn require_restored(target: &Target) -> Result<(), Diagnostic> {
    match &target.reference {
        Some(reference) if !target.path.is_file() => {
            let error = Diagnostic::error(format!("`{reference}` is not in the module cache"));
            Err(error.code("BCP190").help("run `tendon restore` on this file"))
        }
        _ => Ok(()),
    }
}
