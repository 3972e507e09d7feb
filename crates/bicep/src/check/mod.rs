//! The type checker: a bound file in, diagnostics and an [`Analysis`] out, which lowering and the linter read.
//!
//! Each declaration is visited once, after those that it uses. Its expressions get their types first; then
//! `placement` and `timing` say where they may stand. Other files are seen only through their interfaces.
//!
//! Two rules hold throughout. What is not known is `Any` and passes, because refusing a valid file is worse
//! than leaving a mistake to Azure. What has been reported is `Invalid` and passes too, so that one mistake
//! gives one error.

mod access;
mod analysis;
mod bodies;
mod builtins;
mod calls;
mod casing;
mod declarations;
mod declared;
mod decorators;
mod duplicates;
mod explain;
mod expressions;
mod names;
mod parameters;
mod placement;
mod resource_types;
mod resources;
mod scopes;
#[cfg(test)]
mod tests;
mod timing;
mod type_cycles;
pub(crate) mod types;
mod unions;

use std::sync::{Arc, LazyLock, OnceLock};

use foldhash::HashMap;
use tendon_arm::ScopeKind;
use tendon_diagnostics::Span;
use tendon_types::TypeIndex;

pub use self::analysis::Analysis;
pub(crate) use self::declared::core;
pub(crate) use self::explain::experimental;
use self::names::Meaning;
pub use self::resource_types::TypeName;
pub use self::scopes::Site;
use self::timing::When;
pub(crate) use self::types::Declared;
use self::types::{Interface, Signature, Template, Type};
use crate::model::Model;
use crate::report::Report;
use crate::syntax::{DeclId, Declaration, Expr, NodeId, Program};

pub fn is_built_in_function(name: &str) -> bool {
    !builtins::overloads(name).is_empty()
}

pub fn is_for_templates_only(function: &str) -> bool {
    let overloads = builtins::overloads(function);
    !overloads.is_empty() && !overloads.iter().any(|it| it.exists_at(None))
}

/// Runs on every Bicep and parameters file, also one with syntax or binding errors.
///
/// What only installed type data finds is a warning, so that a file that builds on one machine builds on all.
pub fn check<'a>(model: Model<'a>, report: &mut Report) -> Analysis<'a> {
    static NO_DATA: LazyLock<TypeIndex> = LazyLock::new(TypeIndex::default);
    let mut checker = Checker::run(model, report.clone());
    let mut found = checker.take_report();
    if found.has_errors() && model.types.has_data() {
        checker = Checker::run(Model { types: &NO_DATA, ..model }, report.clone());
        found.take_errors_from(checker.take_report());
    }
    *report = found;
    Analysis(checker)
}

struct Checker<'a> {
    model: Model<'a>,
    program: &'a Program,
    report: Report,
    /// What the file is deployed to. A parameters file has no scope.
    scope: Option<ScopeKind>,
    current: DeclId,
    /// By declaration.
    symbols: Vec<Slot>,
    resource_types: Vec<Option<TypeName>>,
    sites: Vec<Option<Site<'a>>>,
    /// When a variable's value, or a resource's id, is known.
    when: Vec<When>,
    /// Whether an `existing` resource's condition, or that of one around it, asks Azure.
    has_late_condition: Vec<bool>,
    /// A loop of resources or modules that a variable uses as a whole, however indirectly.
    whole_loops: Vec<Option<DeclId>>,
    /// The first parameter, resource or module that a variable or function needs, however indirectly.
    inputs: Vec<Option<DeclId>>,
    /// By expression, type expression or local variable.
    nodes: Vec<Type>,
    interfaces: HashMap<DeclId, Box<dyn Interface + 'a>>,
    /// The source of each nullable value that a condition around the expression looks at. Its branches are
    /// trusted to use the value only where it is not `null`.
    tested: Vec<&'a str>,
    /// Rises with each expression that turns out `Invalid`, which tells whether a larger one holds any.
    invalid_values: usize,
    /// How many type expressions are being worked out, one inside the other.
    depth: usize,
}

#[derive(Clone)]
enum Slot {
    Pending,
    /// A type that is being worked out, and that may refer to itself meanwhile.
    Open(Arc<OnceLock<Type>>),
    Done(Type),
    Function(Signature),
}

impl<'a> Checker<'a> {
    fn run(model: Model<'a>, report: Report) -> Self {
        let mut checker = Self::new(model, report);
        checker.refuse_type_cycles();
        checker.name_resource_types();
        for &id in model.bindings.order() {
            checker.declaration(&model.program[id]);
        }
        checker.refuse_duplicates();
        checker.refuse_case_clashes();
        checker.check_inherited();
        checker.require_parameters();
        checker
    }

    fn take_report(&mut self) -> Report {
        std::mem::replace(&mut self.report, Report::new(self.model.file))
    }

    fn new(model: Model<'a>, report: Report) -> Self {
        let (program, count) = (model.program, model.program.declarations.len());
        let mut interfaces = HashMap::<_, Box<dyn Interface + 'a>>::default();
        for (&id, linked) in model.links {
            interfaces.insert(id, Box::new(Template::new(&linked.unit.json, model.types)));
        }
        for (&id, declared) in model.broken {
            interfaces.insert(id, Box::new(Declared::clone(declared)));
        }
        Self {
            model,
            program,
            report,
            scope: scopes::target_of(program),
            current: DeclId(0),
            symbols: vec![Slot::Pending; count],
            resource_types: vec![None; count],
            sites: vec![None; count],
            when: vec![When::AtStart; count],
            has_late_condition: vec![false; count],
            whole_loops: vec![None; count],
            inputs: vec![None; count],
            nodes: vec![Type::Any; program.node_count],
            interfaces,
            tested: Vec::new(),
            invalid_values: 0,
            depth: 0,
        }
    }

    fn current(&self) -> &'a Declaration {
        &self.program[self.current]
    }

    /// The type of an expression that has been inferred, or of a local variable.
    fn type_of(&self, node: NodeId) -> &Type {
        &self.nodes[node.index()]
    }

    fn source(&self, expr: &Expr) -> &'a str {
        self.model.file.text().get(expr.span.range()).unwrap_or_default()
    }

    fn invalid(&mut self, span: Span, code: &str, message: impl Into<String>) -> Type {
        self.report.error(span, code, message);
        Type::Invalid
    }
}
