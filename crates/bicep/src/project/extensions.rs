//! What each `extension` declaration stands for: a name and version that Azure knows, and its resource types.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tendon_diagnostics::{Diagnostic, Span};

use super::config::FILE_NAME;
use super::package::Package;
use super::sources::{Source, Sources, Target};
use super::{Artifact, Reference, files};
use crate::check::experimental;
use crate::report::Report;
use crate::syntax::{DeclId, DeclKind, Extension, Program};

const GRAPH_PACKAGES: &str = "/extensions/microsoftgraph/";

pub struct Link {
    pub from: DeclId,
    pub span: Span,
    pub origin: Result<Origin, Diagnostic>,
}

#[derive(Clone)]
pub enum Origin {
    Kubernetes,
    /// These packages are known by their references, and need no download.
    Graph {
        is_beta: bool,
        version: String,
    },
    Package(Target),
}

#[derive(Default)]
pub struct Extensions {
    /// Without the built-in namespaces.
    pub providers: Vec<Provider>,
    /// One could not be read, which has been reported.
    pub has_gaps: bool,
}

pub struct Provider {
    pub declaration: DeclId,
    /// Its name in this file.
    pub alias: String,
    pub name: String,
    pub version: String,
    types: Types,
}

enum Types {
    Kubernetes,
    Graph { is_beta: bool },
    Listed(Arc<Package>),
}

/// `None` for a built-in namespace.
pub(super) fn link(from: DeclId, extension: &Extension, source: &Source, cache_root: &Path) -> Option<Link> {
    let written = extension.spec.text.as_deref().filter(|written| !matches!(*written, "az" | "sys"))?;
    Some(Link {
        from,
        span: extension.spec.span,
        origin: origin(written, extension.quoted, source, cache_root),
    })
}

fn origin(written: &str, is_quoted: bool, source: &Source, cache_root: &Path) -> Result<Origin, Diagnostic> {
    let config = &source.config;
    let configured =
        config.extensions.get(written).filter(|spec| *spec != "builtin:").zip(config.path.as_ref());
    let (spec, base) = match configured {
        Some((spec, config)) => (spec.as_str(), config),
        None if written == "kubernetes" => return Ok(Origin::Kubernetes),
        None if is_quoted => (written, &source.target.path),
        None => {
            let error = Diagnostic::error(format!("the extension `{written}` is not known")).code("BCP204");
            let help = format!("give its reference under `extensions` in `{FILE_NAME}`");
            return Err(error.help(help).suggest(written, config.extensions.keys().map(String::as_str)));
        }
    };
    match spec.split_once(GRAPH_PACKAGES).and_then(|(_, package)| package.split_once(':')) {
        Some((line @ ("v1.0" | "beta"), version)) => {
            Ok(Origin::Graph { is_beta: line == "beta", version: version.into() })
        }
        _ => {
            Ok(Origin::Package(match Reference::with_aliases(spec, &config.module_aliases).transpose()? {
                None => Target { path: files::resolve(base, spec)?, reference: None },
                Some(Reference::TemplateSpec(_)) => {
                    return Err(Diagnostic::error("a template spec is not an extension").code("BCP189"));
                }
                Some(reference) => Target {
                    path: reference.cache_folder(cache_root).join(Artifact::Extension.file_name()),
                    reference: Some(reference),
                },
            }))
        }
    }
}

impl Link {
    /// The package, if it is among the user's files.
    pub fn own_file(&self) -> Option<PathBuf> {
        match &self.origin {
            Ok(Origin::Package(Target { path, reference: None })) => Some(path.clone()),
            _ => None,
        }
    }
}

impl Extensions {
    pub(super) fn of(source: &Source, program: &Program, sources: &Sources, report: &mut Report) -> Self {
        let mut extensions = Self::default();
        for link in &source.extensions {
            match Provider::new(link, program, sources) {
                Ok(provider) => {
                    extensions
                        .refusal(&provider, program)
                        .into_iter()
                        .for_each(|it| report.add(link.span, it));
                    extensions.providers.push(provider);
                }
                Err(error) => {
                    extensions.has_gaps = true;
                    report.add(link.span, error);
                }
            }
        }
        for declaration in &program.declarations {
            if let DeclKind::Extension(Extension { spec, config: Some(config), .. }) = &declaration.kind
                && matches!(spec.text.as_deref(), Some("az" | "sys"))
            {
                let error = experimental("with { providers }", "azExtensionConfig");
                report.add(config.span, error.help("register the providers with `az provider register`"));
            }
        }
        extensions
    }

    pub fn is_empty(&self) -> bool {
        self.providers.is_empty() && !self.has_gaps
    }

    pub fn get(&self, declaration: DeclId) -> Option<&Provider> {
        self.providers.iter().find(|provider| provider.declaration == declaration)
    }

    fn refusal(&self, provider: &Provider, program: &Program) -> Option<Diagnostic> {
        let (Types::Listed(package), DeclKind::Extension(extension)) =
            (&provider.types, &program[provider.declaration].kind)
        else {
            return None;
        };
        let is_repeated = |other: &Provider| {
            other.alias == provider.alias || package.is_singleton && other.name == provider.name
        };
        let (code, problem) = match (&package.settings, &extension.config) {
            _ if self.providers.iter().any(is_repeated) => {
                ("BCP207", "is declared more than once".to_owned())
            }
            (None, Some(_)) => ("BCP205", "takes no configuration".to_owned()),
            (Some(settings), None) => (
                "BCP206",
                format!("needs `with {{ {}: … }}`", settings.iter().find(|it| it.is_required)?.name),
            ),
            _ => return None,
        };
        Some(Diagnostic::error(format!("the extension `{}` {problem}", provider.name)).code(code))
    }
}

impl Provider {
    fn new(link: &Link, program: &Program, sources: &Sources) -> Result<Self, Diagnostic> {
        let (name, version, types) = match link.origin.clone()? {
            Origin::Kubernetes => ("Kubernetes".into(), "1.0.0".into(), Types::Kubernetes),
            Origin::Graph { is_beta, version } => {
                let name = if is_beta { "MicrosoftGraphBeta" } else { "MicrosoftGraph" };
                (name.into(), version, Types::Graph { is_beta })
            }
            Origin::Package(target) => {
                let package = sources.package(&target)?;
                (package.name.clone(), package.version.clone(), Types::Listed(package))
            }
        };
        let own = program[link.from].name.text.as_str();
        let alias = if own.is_empty() { &name } else { own }.to_owned();
        Ok(Self { declaration: link.from, alias, name, version, types })
    }

    /// Whether `type@version` is sure to be one of its own.
    pub fn lists(&self, ty: &str) -> bool {
        match &self.types {
            Types::Kubernetes => false,
            Types::Graph { is_beta } => {
                ty.starts_with("Microsoft.Graph/") && ty.ends_with("@beta") == *is_beta
            }
            Types::Listed(package) => package.lists(ty),
        }
    }

    /// Whether it may have a type that no extension lists, and that is not Azure's.
    pub fn takes_unlisted(&self, ty: &str) -> bool {
        match &self.types {
            Types::Kubernetes => !ty.starts_with("Microsoft.Graph/"),
            Types::Graph { .. } => false,
            Types::Listed(package) => package.has_fallback,
        }
    }

    pub fn is_secure_setting(&self, name: &str) -> bool {
        match &self.types {
            Types::Kubernetes => name == "kubeConfig",
            Types::Graph { .. } => false,
            Types::Listed(package) => {
                package.settings.iter().flatten().any(|it| it.is_secure && it.name == name)
            }
        }
    }
}
