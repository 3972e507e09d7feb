//! A compiled file. Its modules' templates are shared, not copied in, until someone asks for the whole.

mod source_map;
mod write;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use tendon_arm::Json;
use tendon_diagnostics::{Location, SourceFile, SourceMap};

use crate::Reference;
use crate::lower::{Export, Origin};
use crate::syntax::{DeclId, FileKind, Program};

pub(crate) struct Unit {
    /// Holds `null` at the pointer of each of `modules`.
    pub json: Json,
    pub file: Arc<SourceFile>,
    pub path: PathBuf,
    pub modules: Vec<Embedded>,
    /// `None` for a file that is JSON already.
    pub syntax: Option<Syntax>,
    /// The most levels of modules below this file.
    pub depth: usize,
    /// The form with every `existing` declaration, if that was asked for and there is any.
    pub unshaken: Option<Box<Unit>>,
    /// Where the template stands in `file`.
    pointer: &'static str,
    compact: OnceLock<String>,
    source_map: OnceLock<Arc<SourceMap>>,
}

pub(crate) struct Embedded {
    pub pointer: String,
    pub declaration: DeclId,
    pub unit: Arc<Unit>,
}

pub(crate) struct Syntax {
    pub program: Arc<Program>,
    /// The pointer of what each declaration became.
    pub places: Vec<(DeclId, String)>,
    /// Where each imported type, variable and function was first declared, by its name here.
    pub origins: HashMap<Export, Origin>,
}

impl Unit {
    pub fn new(
        json: Json,
        file: &Arc<SourceFile>,
        path: &Path,
        modules: Vec<Embedded>,
        syntax: Option<Syntax>,
    ) -> Self {
        let depth = modules.iter().map(|module| module.unit.depth + 1).max().unwrap_or(0);
        let (file, path, compact, source_map) =
            (Arc::clone(file), path.to_owned(), OnceLock::new(), OnceLock::new());
        Self { json, file, path, modules, syntax, depth, unshaken: None, pointer: "", compact, source_map }
    }

    pub fn from_json(json: Json, file: &Arc<SourceFile>, path: &Path, reference: Option<&Reference>) -> Self {
        let is_spec = matches!(reference, Some(Reference::TemplateSpec(_)));
        Self {
            pointer: if is_spec { "/properties/mainTemplate" } else { "" },
            ..Self::new(json, file, path, Vec::new(), None)
        }
    }

    pub fn is_parameters(&self) -> bool {
        self.syntax.as_ref().is_some_and(|syntax| syntax.program.kind == FileKind::Parameters)
    }

    /// Tells, of a `null` inside [`Self::json`], which module stands there.
    fn holes<'a>(&'a self) -> impl Fn(&Json) -> Option<&'a Unit> {
        let address = |value: &Json| std::ptr::from_ref(value).addr();
        let holes: HashMap<_, _> = (self.modules.iter())
            .filter_map(|module| Some((address(self.json.pointer(&module.pointer)?), &*module.unit)))
            .collect();
        move |value| holes.get(&address(value)).copied()
    }

    /// Adds the template of each module, at any depth, by the address of the `null` that stands for it.
    pub fn add_embedded<'a>(&'a self, all: &mut HashMap<usize, &'a Json>) {
        for module in &self.modules {
            if let Some(hole) = self.json.pointer(&module.pointer)
                && all.insert(std::ptr::from_ref(hole).addr(), &module.unit.json).is_none()
            {
                module.unit.add_embedded(all);
            }
        }
    }

    /// The whole template without white space, written once however many files embed it.
    pub fn compact(&self) -> &str {
        self.compact.get_or_init(|| {
            let holes = self.holes();
            let mut text = tendon_arm::compact_with(&self.json, &|value| holes(value).map(Unit::compact));
            text.shrink_to_fit();
            text
        })
    }

    pub fn hash(&self) -> u64 {
        let holes = self.holes();
        tendon_arm::template_hash_with(&self.json, &|value| holes(value).map(Unit::compact))
    }

    fn whole(&self) -> Json {
        self.filled_by(Self::whole)
    }

    fn whole_unshaken(&self) -> Json {
        self.unshaken.as_deref().unwrap_or(self).filled_by(Self::whole_unshaken)
    }

    fn filled_by(&self, template_of: fn(&Self) -> Json) -> Json {
        let mut json = self.json.clone();
        for module in &self.modules {
            if let Some(hole) = json.pointer_mut(&module.pointer) {
                *hole = template_of(&module.unit);
            }
        }
        json
    }
}

/// A compiled ARM template. Clones share it.
#[derive(Clone)]
pub struct Template(pub(crate) Arc<Unit>);

/// A `module` declaration, and the bytes that its template adds.
pub struct ModuleSize {
    pub name: String,
    pub location: Location,
    pub bytes: usize,
}

impl Template {
    /// The template with all its modules inside.
    pub fn to_json(&self) -> Json {
        self.0.whole()
    }

    /// The template with the `existing` declarations that compiling and shaking leave out. `None` if it has no such
    /// declaration at all, or without [`Options::keeps_unshaken`](crate::Options::keeps_unshaken).
    pub fn unshaken(&self) -> Option<Json> {
        self.0.unshaken.as_ref().map(|_| self.0.whole_unshaken())
    }

    /// Writes the template as indented JSON, without building it first. `out` should be buffered.
    pub fn write(&self, out: &mut impl std::io::Write) -> std::io::Result<()> {
        write::pretty(out, &self.0)
    }

    /// Leads from pointers into [`Self::to_json`] to the source. It is made on the first call.
    pub fn source_map(&self) -> Arc<SourceMap> {
        source_map::of(&self.0)
    }

    /// The file that was compiled.
    pub fn file(&self) -> &Arc<SourceFile> {
        &self.0.file
    }

    /// The length of the template without white space, which is what Azure's size limit counts.
    pub fn bytes(&self) -> usize {
        let holes = self.0.holes();
        let own = tendon_arm::compact_with(&self.0.json, &|value| holes(value).map(|_| ""));
        own.len() + self.0.modules.iter().map(|module| module.unit.compact().len()).sum::<usize>()
    }

    /// The modules that this file itself declares, largest first.
    pub fn module_sizes(&self) -> Vec<ModuleSize> {
        let Some(syntax) = &self.0.syntax else { return Vec::new() };
        let measure = |module: &Embedded| {
            let name = &syntax.program[module.declaration].name;
            let location = Location::new(&self.0.file, name.span);
            ModuleSize { name: name.text.to_string(), location, bytes: module.unit.compact().len() }
        };
        let mut sizes: Vec<_> = self.0.modules.iter().map(measure).collect();
        sizes.sort_by_key(|size| std::cmp::Reverse(size.bytes));
        sizes
    }
}
