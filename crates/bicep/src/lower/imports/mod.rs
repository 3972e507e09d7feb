//! Copies imported types, variables and functions, and all that they use, out of the other file's template.
//!
//! Working on compiled JSON makes Bicep files, JSON files and registry modules one case. What is not imported
//! by name is renamed `_n.name`, where `n` numbers the file that first declared it.

mod context;
mod rename;
mod sections;

use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;
use indexmap::IndexMap;
use serde_json::json;
use tendon_arm::Json;
use tendon_arm::expression::{self, Expr as Arm};
use tendon_diagnostics::{Diagnostic, Location};

use super::expression::named;
use super::{Lowered, Lowerer};
use crate::bind::Symbol;
use crate::emit::Value;
use crate::model::Model;
use crate::project::{Linked, files};
use crate::report::Report;
use crate::syntax::{DeclId, DeclKind, FileKind, Import};
use crate::unit::Unit;
use rename::{rename, rewrite_expressions};
pub use sections::Sections;

pub const OWN_NAMESPACE: &str = "__bicep";
pub const EXPORT_MARK: &str = "__bicep_export!";
pub const EXPORTED_VARIABLES: &str = "__bicep_exported_variables!";
const IMPORT_MARK: &str = "__bicep_imported_from!";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Kind {
    Type,
    Variable,
    Function,
}

/// Something in a template that can be imported. The name of a function includes its namespace.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Export {
    kind: Kind,
    name: String,
}

/// An export in the file that declares it.
#[derive(Clone)]
pub struct Origin {
    unit: Arc<Unit>,
    /// The registry reference of that file.
    reference: Option<String>,
    export: Export,
}

fn functions(template: &Json) -> impl Iterator<Item = (String, &Json)> {
    template["functions"].as_array().into_iter().flatten().flat_map(|group| {
        let namespace = group["namespace"].as_str().unwrap_or_default();
        let members = group["members"].as_object().into_iter().flatten();
        members.map(move |(name, function)| (format!("{namespace}.{name}"), function))
    })
}

fn exports(template: &Json) -> Vec<Export> {
    let is_exported = |node: &Json| node["metadata"][EXPORT_MARK] == true;
    let types =
        template["definitions"].as_object().into_iter().flatten().filter(|(_, node)| is_exported(node));
    let variables = template["metadata"][EXPORTED_VARIABLES].as_array().into_iter().flatten();
    let functions = functions(template).filter(|(_, function)| is_exported(function));
    (types.map(|(name, _)| (Kind::Type, name.clone())))
        .chain(variables.filter_map(|variable| Some((Kind::Variable, variable["name"].as_str()?.into()))))
        .chain(functions.map(|(name, _)| (Kind::Function, name)))
        .map(|(kind, name)| Export { kind, name })
        .collect()
}

impl Export {
    /// The name that an `import` uses.
    fn public_name(&self) -> &str {
        let own = self.name.strip_prefix(OWN_NAMESPACE).and_then(|rest| rest.strip_prefix('.'));
        own.filter(|_| self.kind == Kind::Function).unwrap_or(&self.name)
    }

    fn called(&self, name: &str) -> Self {
        let in_own_namespace = self.kind == Kind::Function && !name.contains('.');
        Self {
            kind: self.kind,
            name: if in_own_namespace { format!("{OWN_NAMESPACE}.{name}") } else { name.into() },
        }
    }
}

fn imports<'a>(model: &Model<'a>) -> impl Iterator<Item = (DeclId, &'a Import, &'a Linked)> {
    let links = model.links;
    model.program.declarations.iter().filter_map(move |declaration| match &declaration.kind {
        DeclKind::Import(import) => Some((declaration.id, import, links.get(&declaration.id)?)),
        _ => None,
    })
}

pub fn check_imports(model: &Model<'_>, report: &mut Report) {
    let mut seen = std::collections::HashSet::new();
    for (_, import, linked) in imports(model) {
        let (exports, shown) = (exports(&linked.unit.json), linked.unit.file.path());
        if model.program.kind == FileKind::Parameters {
            context::refuse_needs(import, linked, &exports, report);
        }
        for original in import.items.iter().map(|item| &item.original) {
            let name = original.text.as_str();
            let (code, message) = match exports.iter().filter(|export| export.public_name() == name).count() {
                0 => ("BCP360", format!("`{shown}` does not export `{name}`")),
                1 if seen.insert((&linked.unit.path, name)) => continue,
                1 => ("BCP362", format!("`{name}` is imported more than once")),
                _ => ("BCP373", format!("`{shown}` exports several things called `{name}`")),
            };
            let others = exports.iter().map(Export::public_name).filter(|&other| other != name);
            report.add(original.span, Diagnostic::error(message).code(code).suggest(name, others));
        }
    }
}

/// How many variables the file's imports name, singly or by `*`.
pub fn imported_variables(model: &Model<'_>) -> usize {
    let count = |(_, import, linked): (DeclId, &Import, &Linked)| {
        let is_named = |export: &&Export| {
            import.wildcard || import.items.iter().any(|it| it.original.text == export.name)
        };
        exports(&linked.unit.json).iter().filter(|it| it.kind == Kind::Variable).filter(is_named).count()
    };
    imports(model).map(count).sum()
}

impl Origin {
    /// The origin of something else that this origin's file knows as `export`.
    fn beside(&self, export: Export) -> Self {
        let imported = self.unit.syntax.as_ref().and_then(|syntax| syntax.origins.get(&export));
        imported.cloned().unwrap_or_else(|| Self { export, ..self.clone() })
    }

    fn key(&self) -> Key {
        (self.unit.path.as_os_str().to_owned(), self.export.clone())
    }

    /// A copy of the node, and whether it is an entry of `variables.copy`.
    fn node(&self) -> Option<(Json, bool)> {
        let (template, name) = (&self.unit.json, &self.export.name);
        let plain = match self.export.kind {
            Kind::Type if name.starts_with('#') => tendon_arm::json::referenced(template, name),
            Kind::Type => tendon_arm::json::get(&template["definitions"], name),
            Kind::Variable => tendon_arm::json::get(&template["variables"], name),
            Kind::Function => {
                functions(template).find(|(each, _)| each.eq_ignore_ascii_case(name)).map(|(_, node)| node)
            }
        };
        let looped =
            || template["variables"]["copy"].as_array()?.iter().find(|each| each["name"] == name.as_str());
        plain.map(|node| (node.clone(), false)).or_else(|| Some((looped()?.clone(), true)))
    }
}

type Key = (std::ffi::OsString, Export);

struct Item {
    origin: Origin,
    /// The origin's file as the importing file would name it.
    source: String,
    node: Json,
    is_loop: bool,
    /// What it is called here.
    local: Option<Export>,
}

/// Everything that a file's imports bring in.
#[derive(Default)]
pub struct Closure {
    items: IndexMap<Key, Item>,
    /// What each `import *` offers.
    wildcards: HashMap<DeclId, Vec<Key>>,
}

impl Closure {
    pub fn of(model: &Model<'_>, path: &Path) -> Lowered<Self> {
        let mut closure = Self::default();
        for (id, import, linked) in imports(model) {
            let at = |error: Diagnostic| error.at(Location::new(model.file, import.path.span));
            let reference = linked.reference.as_ref().map(ToString::to_string);
            for export in exports(&linked.unit.json) {
                let item = import.items.iter().find(|item| item.original.text == export.public_name());
                if item.is_none() && !import.wildcard {
                    continue;
                }
                let origin = Origin { unit: Arc::clone(&linked.unit), reference: reference.clone(), export };
                let key = origin.key();
                closure.add(origin, path).map_err(at)?;
                match item {
                    Some(item) => closure.items[&key].local = Some(key.1.called(&item.name.text)),
                    None => closure.wildcards.entry(id).or_default().push(key),
                }
            }
        }
        closure.name_the_rest();
        Ok(closure)
    }

    fn add(&mut self, origin: Origin, importer: &Path) -> Lowered<()> {
        let mut waiting = vec![origin];
        while let Some(origin) = waiting.pop() {
            if self.items.contains_key(&origin.key()) {
                continue;
            }
            let (shown, name) = (origin.unit.file.path(), &origin.export.name);
            let lacking = || {
                Diagnostic::error(format!("`{shown}` uses `{name}` but does not declare it")).code("BCP373")
            };
            let (mut node, is_loop) = origin.node().ok_or_else(lacking)?;
            rename(&mut node, origin.export.kind, &mut |used| {
                waiting.push(origin.beside(used));
                None
            });
            let source =
                origin.reference.clone().unwrap_or_else(|| files::relative(importer, &origin.unit.path));
            self.items.insert(origin.key(), Item { origin, source, node, is_loop, local: None });
        }
        Ok(())
    }

    fn name_the_rest(&mut self) {
        self.items.sort_by_cached_key(|(_, export), item| {
            format!("{}_{}", item.source, export.public_name()).to_lowercase()
        });
        // Files, and names that are no identifiers, draw their numbers from one sequence.
        let (mut files, mut numbers) = (HashMap::default(), 1..);
        for item in self.items.values_mut().filter(|item| item.local.is_none()) {
            let mut numbered = || format!("_{}", numbers.next().unwrap_or(0_usize));
            let file = files.entry(item.source.clone()).or_insert_with(&mut numbered);
            let name = item.origin.export.public_name();
            let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
            let local = format!("{file}.{}", if is_plain { name.into() } else { numbered() });
            item.local = Some(item.origin.export.called(&local));
        }
    }

    fn local_name(&self, key: &Key) -> Option<&str> {
        Some(&self.items.get(key)?.local.as_ref()?.name)
    }

    /// The name here of `alias.name`, if `symbol` is the alias of an `import *`.
    pub fn member(&self, symbol: Symbol, name: &str) -> Option<&str> {
        let Symbol::Declared(id) = symbol else { return None };
        self.local_name(self.wildcards.get(&id)?.iter().find(|(_, export)| export.public_name() == name)?)
    }

    /// The alias of an `import *` as a value: an object of its variables.
    pub fn wildcard_object(&self, id: DeclId) -> Value {
        let variables =
            self.wildcards.get(&id).into_iter().flatten().filter(|(_, export)| export.kind == Kind::Variable);
        Value::object(
            variables.filter_map(|key| {
                Some((key.1.name.as_str(), named("variables", self.local_name(key)?).into()))
            }),
        )
    }

    pub fn sections(&self) -> Sections {
        let mut sections = Sections::default();
        let mut items: Vec<_> =
            self.items.values().filter_map(|item| Some((item.local.as_ref()?, item))).collect();
        items.sort_by_cached_key(|(local, _)| local.name.to_lowercase());
        for (local, item) in items {
            let (mut node, name) = (item.node.clone(), local.name.clone());
            rename(&mut node, local.kind, &mut |used| {
                self.local_name(&item.origin.beside(used).key()).map(str::to_owned)
            });
            match local.kind {
                Kind::Type => _ = sections.definitions.insert(name, item.marked(node, local)),
                Kind::Function => _ = sections.functions.insert(name, item.marked(node, local)),
                Kind::Variable if item.is_loop => sections.loops.push(item.renamed_loop(node, &name)),
                Kind::Variable => _ = sections.variables.insert(name, node),
            }
        }
        sections
    }

    pub fn into_origins(self) -> HashMap<Export, Origin> {
        self.items.into_values().filter_map(|item| Some((item.local?, item.origin))).collect()
    }
}

impl Item {
    fn marked(&self, node: Json, local: &Export) -> Json {
        let Json::Object(mut node) = node else { return node };
        let mut mark = json!({ "sourceTemplate": self.source });
        let original = self.origin.export.public_name();
        if local.name.rsplit('.').next() != Some(original) {
            mark["originalIdentifier"] = original.into();
        }
        let mut metadata =
            node.get_mut("metadata").and_then(Json::as_object_mut).map(std::mem::take).unwrap_or_default();
        metadata.shift_remove(EXPORT_MARK);
        metadata.insert(IMPORT_MARK.into(), mark);
        node.insert("metadata".into(), metadata.into());
        node.into()
    }

    fn renamed_loop(&self, mut node: Json, name: &str) -> Json {
        node["name"] = name.into();
        rewrite_expressions(&mut node["input"], &mut |expr| match expr {
            Arm::Call(function, args) if function.eq_ignore_ascii_case("copyIndex") => {
                let own = args.first_mut().filter(|first| first.as_str() == Some(&self.origin.export.name));
                own.into_iter().for_each(|first| *first = Arm::string(name));
            }
            _ => {}
        });
        // Bicep reads a JSON file's loop back as one over a range.
        let count = node["count"]
            .as_str()
            .and_then(|text| expression::parse(text).ok())
            .or(node["count"].as_i64().map(Arm::Integer));
        if let Some(count) = count.filter(|_| self.origin.unit.syntax.is_none()) {
            node["count"] = Arm::call("length", [Arm::call("range", [Arm::Integer(0), count])])
                .to_template_string()
                .into();
        }
        node
    }
}

impl<'a> Lowerer<'a> {
    pub(super) fn imported_name(&self, id: DeclId, position: usize) -> &'a str {
        match &self.program[id].kind {
            DeclKind::Import(import) => &import.items[position].name.text,
            _ => "",
        }
    }
}
