//! The passes over one file, once the files that it names are compiled.

use std::sync::Arc;

use foldhash::HashMap;
use tendon_arm::Json;
use tendon_diagnostics::{Diagnostic, Location, Span};

use super::extensions::{self, Extensions};
use super::sources::{Source, Sources};
use super::{Graph, Linked, Options, Outcome, Overrides, Reference, loading};
use crate::model::{self, Model};
use crate::report::Report;
use crate::syntax::{DeclKind, Declaration, FileKind, Program};
use crate::unit::Unit;
use crate::{bind, check, lint, lower};

pub(super) fn run(
    source: &Source,
    graph: &Graph,
    overrides: &Overrides,
    sources: &Sources,
    options: &Options,
) -> Outcome {
    let Some(program) = &source.program else {
        return match json_template(source, options) {
            Ok(unit) => Outcome { unit: Some(Arc::new(unit)), ..Outcome::default() },
            Err(error) => Outcome { diagnostics: vec![error], ..Outcome::default() },
        };
    };
    let mut report = Report::new(&source.file);
    source.errors.iter().for_each(|error| report.add(Span::default(), error.clone()));
    let (mut links, mut broken) = (HashMap::default(), HashMap::default());
    for link in &source.links {
        match graph.follow(source, link).and_then(|linked| of_fitting_kind(&program[link.from], linked)) {
            Ok(linked) => _ = links.insert(link.from, linked),
            Err(error) => {
                report.add(link.span, error);
                broken.extend(graph.interface(source, link).map(|interface| (link.from, interface)));
            }
        }
    }
    let extensions = Extensions::of(source, program, sources, &mut report);
    require_using(program, &mut report);
    let inherited = model::inherited(program, &links);
    let is_inherited = |name: &str| inherited.is_some_and(|entries| entries.contains_key(name));
    let bindings = bind::bind(program, &is_inherited, &mut report);
    let (file, types, nothing) = (&source.file, &*options.types, HashMap::default());
    let model = Model {
        file,
        program,
        bindings: &bindings,
        types,
        links: &links,
        broken: &broken,
        extensions: &extensions,
        config: &source.config,
        loaded: &nothing,
        overrides,
    };
    lower::check_imports(&model, &mut report);
    let loaded = loading::load_all(&model, &source.target.path, &*sources.files, &mut report);
    let model = Model { loaded: &loaded.values, ..model };
    let analysis = check::check(model, &mut report);
    let context = lower::Context { path: &source.target.path, program, analysis: &analysis, options };
    let mut unit = if report.has_errors() { None } else { lower::lower(&model, &context, &mut report) };
    if let Some(unit) = &mut unit
        && options.keeps_unshaken
    {
        unit.unshaken = lower::unshaken(&model, &context, unit).map(Box::new);
    }
    let (findings, fixes) = lint::run(&model, &analysis, options);
    report.add_findings(findings);
    let packages = source.extensions.iter().filter_map(extensions::Link::own_file);
    Outcome {
        interface: if unit.is_none() { analysis.interface().map(Arc::new) } else { None },
        fixes,
        unit: unit.map(Arc::new),
        unassigned: std::mem::take(&mut report.unassigned),
        diagnostics: report.finish(&program.pragmas),
        loaded_files: loaded.files.into_iter().chain(packages).collect(),
    }
}

fn of_fitting_kind(declaration: &Declaration, linked: Linked) -> Result<Linked, Diagnostic> {
    match (&declaration.kind, linked.unit.is_parameters()) {
        (DeclKind::Extends(_), false) => {
            Err(Diagnostic::error("only a `.bicepparam` file can be extended").code("BCP404"))
        }
        (DeclKind::Extends(_) | DeclKind::Import(_), true) | (_, false) => Ok(linked),
        (_, true) => Err(Diagnostic::error("this must be a template, not a parameters file").code("BCP277")),
    }
}

fn require_using(program: &Program, report: &mut Report) {
    let is_using = |declaration: &Declaration| matches!(declaration.kind, DeclKind::Using(_));
    if program.kind == FileKind::Parameters && !program.declarations.iter().any(is_using) {
        let error = Diagnostic::error("a parameters file must say which template it is for");
        report.add(
            Span::default(),
            error.code("BCP261").help("start it with `using 'main.bicep'` or `using none`"),
        );
    }
}

fn json_template(source: &Source, options: &Options) -> Result<Unit, Diagnostic> {
    let mut json = tendon_arm::json::read(&source.file)?;
    if let Some(Reference::TemplateSpec(_)) = source.target.reference {
        json = json.pointer_mut("/properties/mainTemplate").map(std::mem::take).unwrap_or_default();
    }
    let has_schema = tendon_arm::json::get(&json, "$schema").is_some_and(Json::is_string);
    if !has_schema || tendon_arm::json::get(&json, "resources").is_none() {
        let (shown, lacking) = (source.file.path(), if has_schema { "resources" } else { "$schema" });
        let error = Diagnostic::error(format!("`{shown}` is not an ARM template: it has no `{lacking}`"));
        return Err(error.at(Location::new(&source.file, Span::default())));
    }
    let unit_of =
        |json| Unit::from_json(json, &source.file, &source.target.path, source.target.reference.as_ref());
    let mut unshaken = None;
    if options.keeps_unshaken && declares_existing(&json) {
        unshaken = Some(Box::new(unit_of(json.clone())));
    }
    tendon_shake::shake(&mut json, tendon_shake::Options::at(options.shake));
    let mut unit = unit_of(json);
    unit.unshaken = unshaken;
    Ok(unit)
}

/// Looks at any depth, so a property of that name counts too. That only costs a copy.
fn declares_existing(json: &Json) -> bool {
    match json {
        Json::Object(members) => members
            .iter()
            .any(|(name, value)| name.eq_ignore_ascii_case("existing") || declares_existing(value)),
        Json::Array(items) => items.iter().any(declares_existing),
        _ => false,
    }
}
