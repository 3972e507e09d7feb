//! Takes a file and all that it names through the passes: parse, bind, check, lower, shake.
//!
//! First the files are found and parsed, wave by wave. Then they are compiled level by level, leaves first,
//! so that no file waits for another while it holds a thread, and a cycle is seen before it can hang.

pub(crate) mod config;
pub(crate) mod extensions;
pub(crate) mod files;
mod formatting;
mod loading;
pub(crate) mod needs;
mod outline;
pub(crate) mod package;
mod passes;
mod publishing;
pub(crate) mod reference;
mod sources;
mod yaml;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use rayon::prelude::*;
use tendon_arm::Json;
use tendon_diagnostics::{Diagnostic, SourceFile};
use tendon_types::TypeIndex;

use config::Config;
pub use files::{Disk, Files};
pub use needs::{Artifact, Missing};
pub use outline::{Item, Node, NodeKind, Outline};
pub use reference::{Reference, RegistryModule, TemplateSpec};
use sources::{Link, Source, Sources, Target};

use crate::check::Declared;
use crate::graph::{components, describe_cycle};
use crate::lint::{Edit, Lint, TypeRules};
use crate::syntax::{DeclKind, FileKind};
use crate::threads::in_pool;
use crate::unit::{Template, Unit};

/// How many files one may lead to. Links between folders can make them endless.
const MAX_FILES: usize = 10_000;

/// Looks up a variable for `readEnvironmentVariable()`.
pub type Environment = Arc<dyn Fn(&str) -> Option<String> + Send + Sync>;

#[derive(Clone)]
pub struct Options {
    pub shake: tendon_shake::Level,
    /// Writes `languageVersion` 2.0 also for files that do not need it.
    pub symbolic_names: bool,
    /// Also emits the form that [`Template::unshaken`] gives.
    pub keeps_unshaken: bool,
    /// A build has only diagnostics, and neither a template nor parameters.
    pub only_checks: bool,
    /// Takes the place of `cacheRootDirectory` and of `~/.bicep`.
    pub cache_root: Option<PathBuf>,
    pub types: Arc<TypeIndex>,
    pub environment: Environment,
    pub lint: Lint,
    /// Without them, the linter's rules on hidden keys and on data find nothing.
    pub type_rules: Option<Arc<dyn TypeRules>>,
}

/// Full shaking, the linter's gates, the installed type data and the environment of this process.
impl Default for Options {
    fn default() -> Self {
        Self {
            shake: tendon_shake::Level::Full,
            symbolic_names: false,
            keeps_unshaken: false,
            only_checks: false,
            cache_root: None,
            types: Arc::new(TypeIndex::from_environment()),
            environment: Arc::new(|name| std::env::var(name).ok()),
            lint: Lint::Gates,
            type_rules: None,
        }
    }
}

/// The result of compiling one file. With any error there is neither a template nor parameters.
#[derive(Default)]
pub struct Build {
    /// For a parameters file, the template that it is `using`, if any.
    pub template: Option<Template>,
    /// The parameters document, for a `.bicepparam` file.
    pub parameters: Option<Json>,
    /// Those of the file itself first, then those of the files it uses.
    pub diagnostics: Vec<Diagnostic>,
    /// Every one of the user's files that was read or looked for: sources, loaded files and configuration.
    pub files: Vec<PathBuf>,
    /// The required parameters that a `.bicepparam` file gives no value.
    pub unassigned: Vec<String>,
    /// The file itself, and the safe fixes for it. `None` if it does not compile, whatever the linter says.
    pub(crate) fixes: Option<(Arc<SourceFile>, Vec<Edit>)>,
}

impl Build {
    pub fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(Diagnostic::is_error)
    }
}

/// A compiled file, as another file sees it.
pub(crate) struct Linked {
    pub unit: Arc<Unit>,
    pub reference: Option<Reference>,
}

/// What came of one file by itself.
#[derive(Clone, Default)]
struct Outcome {
    unit: Option<Arc<Unit>>,
    /// In place of the unit, for a Bicep file with errors.
    interface: Option<Arc<Declared>>,
    diagnostics: Vec<Diagnostic>,
    fixes: Vec<Edit>,
    loaded_files: Vec<PathBuf>,
    unassigned: Vec<String>,
}

type Overrides = serde_json::Map<String, Json>;

/// The files reached from some roots, the roots first.
type Reached = IndexMap<Target, Result<Arc<Source>, Diagnostic>>;

/// Compiles files, each at most once however often it is used. It does not see later changes to a file.
pub struct Compiler {
    sources: Sources,
    options: Options,
}

impl Compiler {
    pub fn new(files: Arc<dyn Files>, options: Options) -> Self {
        Self { sources: Sources::new(files, options.cache_root.clone()), options }
    }

    /// Compiles a `.bicep` or `.bicepparam` file.
    pub fn compile(&self, path: &Path) -> Build {
        self.compile_with(path, &Overrides::new())
    }

    /// Compiles a `.bicepparam` file as if it assigned `overrides`, in place of its own values or besides them.
    pub fn compile_with(&self, path: &Path, overrides: &serde_json::Map<String, Json>) -> Build {
        in_pool(|| self.build(path, overrides))
    }

    /// Compiles several files in parallel.
    pub fn compile_all(&self, paths: &[PathBuf]) -> Vec<Build> {
        in_pool(|| paths.par_iter().map(|path| self.build(path, &Overrides::new())).collect())
    }

    fn reach(&self, roots: impl Iterator<Item = Target>, into_cache: bool) -> Reached {
        let mut reached = Reached::new();
        let mut wave: Vec<_> = roots.collect();
        let most = wave.len() + MAX_FILES;
        while !wave.is_empty() {
            if reached.len() + wave.len() > most {
                let error = too_many_files(&wave[0]);
                reached.extend(wave.into_iter().map(|target| (target, Err(error.clone()))));
                break;
            }
            let read: Vec<_> = wave.par_iter().map(|target| self.sources.get(target)).collect();
            reached.extend(wave.into_iter().zip(read.iter().cloned()));
            let named = read.iter().flatten().flat_map(|source| targets(source));
            let new =
                named.filter(|&next| !reached.contains_key(next) && (into_cache || next.reference.is_none()));
            wave = new.collect::<IndexSet<_>>().into_iter().cloned().collect();
        }
        reached
    }

    fn build(&self, path: &Path, overrides: &Overrides) -> Build {
        let graph = Graph::new(self.reach(std::iter::once(self.sources.root(path)), true));
        let failed = |error: &Diagnostic| Build {
            diagnostics: vec![error.clone()],
            files: graph.files(),
            ..Build::default()
        };
        // All the other files would only repeat that error.
        if let Some((_, Err(past_limit))) = graph.reached.get_index(1 + MAX_FILES) {
            return failed(past_limit);
        }
        let root = match &graph.reached[0] {
            Ok(root) => root,
            Err(error) => return failed(error),
        };
        let run = |source: &Source, overrides: &Overrides| {
            passes::run(source, &graph, overrides, &self.sources, &self.options)
        };
        for level in graph.levels() {
            level.into_par_iter().for_each(|source| {
                let outcome = source.outcome.get_or_init(|| run(source, &Overrides::new()));
                // The file above needs this text, and would make that of all its modules on one thread.
                if let Some(unit) = outcome.unit.as_ref().filter(|_| source.target != root.target) {
                    unit.compact();
                }
            });
        }
        let overridden = (!overrides.is_empty()).then(|| run(root, overrides));
        let others = graph.reached.values().flatten().skip(usize::from(overridden.is_some()));
        let outcomes: Vec<_> =
            overridden.iter().chain(others.filter_map(|source| source.outcome.get())).collect();
        let mut files: IndexSet<_> = graph.files().into_iter().collect();
        files.extend(outcomes.iter().flat_map(|outcome| outcome.loaded_files.iter().cloned()));
        let mut build = Build {
            diagnostics: outcomes.iter().flat_map(|outcome| outcome.diagnostics.iter().cloned()).collect(),
            files: files.into_iter().collect(),
            unassigned: outcomes[0].unassigned.clone(),
            fixes: outcomes[0].unit.as_ref().map(|unit| (Arc::clone(&unit.file), outcomes[0].fixes.clone())),
            ..Build::default()
        };
        for config in graph.configs() {
            build.diagnostics.extend(config.warnings.iter().cloned());
        }
        if build.has_errors() || self.options.only_checks {
            return build;
        }
        match (&outcomes[0].unit, &root.program) {
            (Some(unit), Some(program)) if program.kind == FileKind::Parameters => {
                let using =
                    root.links.iter().find(|link| matches!(program[link.from].kind, DeclKind::Using(_)));
                build.template =
                    using.and_then(|link| graph.follow(root, link).ok()).map(|linked| Template(linked.unit));
                build.parameters = Some(unit.json.clone());
            }
            (unit, _) => build.template = unit.clone().map(Template),
        }
        build
    }
}

fn too_many_files(next: &Target) -> Diagnostic {
    let error =
        Diagnostic::error(format!("the modules and imports come to more than {MAX_FILES} files, the limit"));
    let error = error.code("size-limit").note(format!("one of them is `{}`", next.path.display()));
    error.help("look for a folder that links to one above it")
}

fn targets(source: &Source) -> impl Iterator<Item = &Target> {
    source.links.iter().filter_map(|link| link.target.as_ref().ok())
}

/// The reached files, grouped into cycles. Most groups are one file.
struct Graph {
    reached: Reached,
    groups: Vec<Vec<usize>>,
    group_of: Vec<usize>,
}

impl Graph {
    fn new(reached: Reached) -> Self {
        let edges =
            (0..reached.len()).flat_map(|from| Self::named_by(&reached, from).map(move |to| (from, to)));
        let (groups, group_of) = components(reached.len(), edges);
        Self { reached, groups, group_of }
    }

    fn named_by(reached: &Reached, index: usize) -> impl Iterator<Item = usize> {
        reached[index]
            .iter()
            .flat_map(|source| targets(source))
            .filter_map(|target| reached.get_index_of(target))
    }

    /// The files, each in a later level than those it names.
    fn levels(&self) -> Vec<Vec<&Source>> {
        let mut heights = vec![0; self.groups.len()];
        let mut levels = Vec::new();
        for (number, group) in self.groups.iter().enumerate() {
            let below = group.iter().flat_map(|&index| Self::named_by(&self.reached, index));
            let height = below.map(|index| heights[self.group_of[index]]).max().unwrap_or(0);
            heights[number] = height + 1;
            levels.resize_with(levels.len().max(height + 1), Vec::new);
            levels[height].extend(group.iter().filter_map(|&index| self.reached[index].as_deref().ok()));
        }
        levels
    }

    fn follow(&self, from: &Source, link: &Link) -> Result<Linked, Diagnostic> {
        let target = link.target.as_ref().map_err(Clone::clone)?;
        let source = self.reached[target].as_ref().map_err(Clone::clone)?;
        let [own, other] =
            [&from.target, target].map(|each| self.reached.get_index_of(each).map(|at| self.group_of[at]));
        if *target == from.target {
            return Err(Diagnostic::error("this file refers to itself").code("BCP094"));
        }
        if let Some(group) = own.filter(|_| own == other) {
            let name = |&index: &usize| self.reached[index].iter().map(|source| source.file.path()).collect();
            let cycle = describe_cycle(self.groups[group].iter().map(name));
            return Err(Diagnostic::error(format!("these files refer to each other: {cycle}")).code("BCP095"));
        }
        let unit = source.outcome.get().and_then(|outcome| outcome.unit.clone()).ok_or_else(|| {
            let code = if source.program.is_some() { "BCP104" } else { "BCP188" };
            Diagnostic::error(format!("`{}` has errors", source.file.path())).code(code)
        })?;
        Ok(Linked { unit, reference: target.reference.clone() })
    }

    /// What is known of a file that has errors. One on a cycle with `from` may be compiling at this moment.
    fn interface(&self, from: &Source, link: &Link) -> Option<Arc<Declared>> {
        let [own, other] =
            [&from.target, link.target.as_ref().ok()?].map(|each| self.reached.get_index_of(each));
        if self.group_of[own?] == self.group_of[other?] {
            return None;
        }
        self.reached[other?].as_ref().ok()?.outcome.get()?.interface.clone()
    }

    /// Each configuration file that counts for a reached file, once.
    fn configs(&self) -> impl Iterator<Item = &Config> {
        let all = self.reached.values().flatten().map(|source| &*source.config);
        all.filter_map(|config| Some((config.path.as_ref()?, config)))
            .collect::<IndexMap<_, _>>()
            .into_values()
    }

    fn files(&self) -> Vec<PathBuf> {
        let own = self.reached.keys().filter(|target| target.reference.is_none()).map(|target| &target.path);
        own.chain(self.configs().flat_map(|config| config.path.iter().chain(&config.bases)))
            .cloned()
            .collect()
    }
}
