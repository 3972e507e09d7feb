//! Finds the declaration behind each name, and reports unknown names, duplicates and cycles of values.
//!
//! Names of built-in functions and types stay unbound: the checker holds those tables.

mod cycles;
mod resolve;

use foldhash::HashMap;

use crate::report::Report;
use crate::syntax::{DeclId, DeclKind, ExprKind, Ident, NodeId, Program};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Symbol {
    /// Also the alias of `import *`, and an extension.
    Declared(DeclId),
    /// An item of `import { ... }`, by position.
    Imported(DeclId, usize),
    /// A variable of a loop, lambda or function, by the id of its `Local`.
    Local(NodeId),
    Namespace(Namespace),
    /// `base` in a parameters file: the parameters of the file that it extends.
    Base(DeclId),
    /// One of those parameters, by its bare name.
    Inherited,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Namespace {
    Az,
    Sys,
    /// `this` in the body of the given resource.
    This(DeclId),
}

#[derive(Debug)]
pub struct Bindings {
    symbols: Vec<Option<Symbol>>,
    cyclic: Vec<bool>,
    order: Vec<DeclId>,
    origins: Vec<DeclId>,
}

impl Bindings {
    /// What a `Name`, a `Nested`, a `Call` without a base or a type's `Name` refers to.
    pub fn symbol(&self, node: NodeId) -> Option<Symbol> {
        self.symbols[node.index()]
    }

    pub fn is_cyclic(&self, id: DeclId) -> bool {
        self.cyclic[id.index()]
    }

    /// Every declaration, after those that its values use. A pass that goes in this order and keeps its
    /// results never recurses from one declaration into another.
    pub fn order(&self) -> &[DeclId] {
        &self.order
    }

    /// The declaration itself, or for a variable that only passes another name on, the end of that chain.
    pub fn origin(&self, id: DeclId) -> DeclId {
        self.origins[id.index()]
    }
}

type Names<'a> = HashMap<&'a str, (Symbol, &'a Ident)>;

pub fn bind(program: &Program, is_inherited: &dyn Fn(&str) -> bool, report: &mut Report) -> Bindings {
    let scopes = declare(program, report);
    let (symbols, uses) = resolve::resolve(program, &scopes, is_inherited, report);
    let (cyclic, order) = cycles::order(program, &uses, report);
    let mut origins: Vec<_> = program.declarations.iter().map(|declaration| declaration.id).collect();
    for &id in &order {
        if let DeclKind::Var { value, .. } = &program[id].kind
            && matches!(value.unwrapped().kind, ExprKind::Name(_) | ExprKind::Nested { .. })
            && let Some(Symbol::Declared(named)) = symbols[value.unwrapped().id.index()]
        {
            origins[id.index()] = origins[named.index()];
        }
    }
    Bindings { symbols, cyclic, order, origins }
}

/// The names of the file, under `None`, and those of the resources nested in each resource.
fn declare<'a>(program: &'a Program, report: &mut Report) -> HashMap<Option<DeclId>, Names<'a>> {
    let mut scopes: HashMap<_, Names> = HashMap::default();
    let (mut outputs, mut metadata) = (Names::default(), Names::default());
    let mut singletons = HashMap::default();
    for declaration in &program.declarations {
        let (name, symbol) = (&declaration.name, Symbol::Declared(declaration.id));
        let holder = declaration.as_resource().and_then(|resource| resource.nested_in);
        let scope = scopes.entry(holder).or_default();
        let mut only_once = |keyword: &'static str, code| {
            if let Some(first) = singletons.insert(keyword, declaration.span) {
                for span in [first, declaration.span] {
                    report.error(span, code, format!("a file may have only one `{keyword}`"));
                }
            }
        };
        match &declaration.kind {
            DeclKind::TargetScope(_) => only_once("targetScope", "BCP112"),
            DeclKind::Using(_) => only_once("using", "BCP262"),
            DeclKind::Extends(_) => only_once("extends", "BCP405"),
            DeclKind::Output { .. } => add(&mut outputs, name, symbol, "BCP145", report),
            DeclKind::Metadata(_) => add(&mut metadata, name, symbol, "BCP145", report),
            DeclKind::Extension(_) if is_built_in_namespace(&name.text) => {}
            DeclKind::Import(import) if !import.wildcard => {
                for (position, item) in import.items.iter().enumerate() {
                    add_value(scope, &item.name, Symbol::Imported(declaration.id, position), report);
                }
            }
            _ if holder.is_some() => add(scope, name, symbol, "BCP028", report),
            _ => add_value(scope, name, symbol, report),
        }
    }
    scopes
}

fn is_built_in_namespace(name: &str) -> bool {
    matches!(name, "az" | "sys")
}

fn add_value<'a>(scope: &mut Names<'a>, name: &'a Ident, symbol: Symbol, report: &mut Report) {
    if is_built_in_namespace(&name.text) {
        report.error(name.span, "BCP084", format!("`{}` is the name of a built-in namespace", name.text));
    } else {
        add(scope, name, symbol, "BCP028", report);
    }
}

fn add<'a>(scope: &mut Names<'a>, name: &'a Ident, symbol: Symbol, code: &str, report: &mut Report) {
    if name.text.is_empty() {
        return;
    }
    let &mut (first_symbol, first) = scope.entry(&name.text).or_insert((symbol, name));
    if first_symbol != symbol {
        for span in [first.span, name.span] {
            report.error(span, code, format!("`{}` is declared more than once", name.text));
        }
    }
}
