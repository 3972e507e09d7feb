//! Turns a checked file into ARM's terms: symbols become `parameters()`, ids and `reference()` calls,
//! loops become `copy`, and what Azure cannot hold in a variable is written out where it is used.
//!
//! Types, scopes, and which values ask Azure come from the checker's [`Analysis`].
//! The checker has passed the file, so an error here means a limit, or a construct with no ARM form.

mod access;
mod budget;
mod choices;
mod decorators;
mod dependencies;
mod expression;
mod extension;
mod identity;
mod imports;
mod module_values;
mod parameters;
mod resource;
mod schema;
mod shaking;
mod template;
mod types;
mod version;

use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;
use tendon_arm::expression::Expr as Arm;
use tendon_diagnostics::{Diagnostic, Location, Span};

pub use imports::{Export, Origin, check_imports, imported_variables};

use crate::Options;
use crate::check::Analysis;
use crate::emit::Value;
use crate::model::Model;
use crate::report::Report;
use crate::syntax::{DeclId, DeclKind, Expr, FileKind, NodeId, Program};
use crate::unit::Unit;

pub struct Context<'a> {
    pub path: &'a Path,
    pub program: &'a Arc<Program>,
    pub analysis: &'a Analysis<'a>,
    pub options: &'a Options,
}

type Lowered<T> = Result<T, Diagnostic>;

/// What a local variable stands for at the place being lowered.
#[derive(Clone)]
enum Binding<'a> {
    Value(Arm),
    /// `source[index]`
    Item(&'a Expr, Arm),
}

/// A resource or module. One that is a loop has an index, unless the whole loop is meant.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Instance {
    id: DeclId,
    index: Option<Arm>,
}

struct Lowerer<'a> {
    model: &'a Model<'a>,
    context: &'a Context<'a>,
    program: &'a Program,
    analysis: &'a Analysis<'a>,
    target: tendon_arm::ScopeKind,
    /// Resources go by their names, as in `languageVersion` 2.0.
    symbolic: bool,
    imports: imports::Closure,
    /// The number in `$fxv#n` of each `load*()` call that gets a variable of its own.
    load_variables: HashMap<NodeId, usize>,
    /// Variables that Azure cannot evaluate as such, with the value that replaces each use.
    inlined: HashMap<DeclId, Value>,
    has_modules: bool,
    local_sources: HashMap<NodeId, module_values::Source<'a>>,
    locals: Vec<(NodeId, Binding<'a>)>,
    budget: budget::Budget,
}

pub fn lower(model: &Model<'_>, context: &Context<'_>, report: &mut Report) -> Option<Unit> {
    let unit = Lowerer::new(model, context).map_err(|error| vec![error]).and_then(|lowerer| {
        match model.program.kind {
            FileKind::Bicep => lowerer.template(report).map_err(|error| vec![error]),
            FileKind::Parameters => lowerer.parameters_file(),
        }
    });
    unit.map_err(|errors| errors.into_iter().for_each(|error| report.add(Span::default(), error))).ok()
}

/// The same checked file with every `existing` declaration in it, if it or a module of `unit` has any.
pub fn unshaken(model: &Model<'_>, context: &Context<'_>, unit: &Unit) -> Option<Unit> {
    let mut resources = model.program.declarations.iter().filter_map(|each| each.as_resource());
    if !resources.any(|it| it.existing) && unit.modules.iter().all(|it| it.unit.unshaken.is_none()) {
        return None;
    }
    let options =
        Options { shake: tendon_shake::Level::Off, symbolic_names: true, ..context.options.clone() };
    // What there is to say of the file has been said.
    lower(model, &Context { options: &options, ..*context }, &mut Report::new(model.file))
}

impl<'a> Lowerer<'a> {
    fn new(model: &'a Model<'a>, context: &'a Context<'a>) -> Lowered<Self> {
        Ok(Self {
            model,
            context,
            program: model.program,
            analysis: context.analysis,
            target: context.analysis.target_scope(),
            symbolic: context.options.symbolic_names
                || model.config.enables("symbolicNameCodegen")
                || version::needs_symbolic_names(model),
            imports: imports::Closure::of(model, context.path)?,
            load_variables: HashMap::default(),
            inlined: HashMap::default(),
            locals: Vec::new(),
            budget: budget::Budget::default(),
            has_modules: model.program.declarations.iter().any(|it| matches!(it.kind, DeclKind::Module(_))),
            local_sources: module_values::sources(model),
        })
    }

    fn error(&self, span: Span, code: &str, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(message).code(code).at(Location::new(self.model.file, span))
    }

    /// For what the checker should have refused.
    fn unexpected(&self, span: Span, what: &str) -> Diagnostic {
        self.error(span, "no-template-form", format!("{what} cannot be written in an ARM template here"))
    }

    fn with_locals<T>(
        &mut self,
        locals: impl IntoIterator<Item = (NodeId, Binding<'a>)>,
        inside: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer = self.locals.len();
        self.locals.extend(locals);
        let result = inside(self);
        self.locals.truncate(outer);
        result
    }
}
