//! What one file declares, for tools. It goes by the syntax and the names alone, so a file with errors has an
//! outline too.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::sync::Arc;

use tendon_diagnostics::{Diagnostic, SourceFile, Span};

use super::{Compiler, in_pool};
use crate::bind::{self, Bindings, Symbol};
use crate::report::Report;
use crate::syntax::{DeclId, DeclKind, Declaration, Expr, ExprKind, Program, TypeExpr, TypeKind, TypeMember};

pub struct Outline {
    pub file: Arc<SourceFile>,
    /// The entries whose value is a string.
    pub metadata: Vec<(String, String)>,
    pub parameters: Vec<Item>,
    pub outputs: Vec<Item>,
    /// By name, each with `TypeAlias`, `Variable` or `Function`.
    pub exports: Vec<(Item, &'static str)>,
    /// The resources and modules, by name.
    pub nodes: Vec<Node>,
    /// Each node's name, with that of one which it uses directly or through variables.
    pub edges: BTreeSet<(String, String)>,
}

pub struct Item {
    pub name: String,
    /// With its decorators.
    pub span: Span,
    pub description: Option<String>,
    /// The type's name, and its declaration if that is in this file.
    pub ty: Option<(String, Option<Span>)>,
}

pub struct Node {
    /// `parent::child` for a nested resource.
    pub name: String,
    pub span: Span,
    pub kind: NodeKind,
}

pub enum NodeKind {
    Resource { full_type: String, existing: bool },
    Module { path: Option<String> },
}

impl Compiler {
    pub fn outline(&self, path: &Path) -> Result<Outline, Diagnostic> {
        in_pool(|| {
            let source = self.sources.get(&self.sources.root(path))?;
            let Some(program) = &source.program else {
                return Err(Diagnostic::error(format!("`{}` is not a Bicep file", source.file.path())));
            };
            let bindings = bind::bind(program, &|_| false, &mut Report::new(&source.file));
            Ok(Reader { file: &source.file, program, bindings: &bindings }.outline())
        })
    }
}

struct Reader<'a> {
    file: &'a Arc<SourceFile>,
    program: &'a Program,
    bindings: &'a Bindings,
}

impl Reader<'_> {
    fn outline(&self) -> Outline {
        let (metadata, parameters, outputs, exports, nodes, edges) = Default::default();
        let mut all =
            Outline { file: Arc::clone(self.file), metadata, parameters, outputs, exports, nodes, edges };
        for declaration in self.program.declarations.iter().filter(|it| !it.name.text.is_empty()) {
            let mut export = |kind| {
                if declaration.decorator("export").is_some() {
                    all.exports.push((self.item(declaration, None), kind));
                }
            };
            match &declaration.kind {
                DeclKind::Metadata(value) => {
                    all.metadata
                        .extend(value.as_str().map(|text| (declaration.name.text.to_string(), text.into())));
                }
                DeclKind::Param { ty, .. } => all.parameters.push(self.item(declaration, Some(ty))),
                DeclKind::Output { ty, .. } => all.outputs.push(self.item(declaration, Some(ty))),
                DeclKind::Type(_) => export("TypeAlias"),
                DeclKind::Var { .. } => export("Variable"),
                DeclKind::Func(_) => export("Function"),
                DeclKind::Resource(resource) => {
                    let kind = NodeKind::Resource {
                        full_type: self.full_type(declaration),
                        existing: resource.existing,
                    };
                    self.add_node(declaration, kind, &mut all);
                }
                DeclKind::Module(module) => {
                    self.add_node(declaration, NodeKind::Module { path: module.path.text.clone() }, &mut all);
                }
                _ => {}
            }
        }
        all.exports.sort_by(|a, b| a.0.name.cmp(&b.0.name));
        all.nodes.sort_by(|a, b| a.name.cmp(&b.name));
        all
    }

    fn span(&self, declaration: &Declaration) -> Span {
        let first = declaration.decorators.first().map(|first| first.span.start as usize);
        let at = first.and_then(|first| self.file.text()[..first].rfind('@'));
        at.map_or(declaration.span, |at| declaration.span.to(Span::new(at, at)))
    }

    fn item(&self, declaration: &Declaration, ty: Option<&TypeExpr>) -> Item {
        let described = declaration.decorator("description").and_then(<[Expr]>::first);
        let in_metadata = || declaration.decorator("metadata")?.first()?.property("description");
        let declared_at = |ty: &TypeExpr| match self.bindings.symbol(ty.id) {
            Some(Symbol::Declared(id)) => Some(self.span(&self.program[id])),
            _ => None,
        };
        Item {
            name: declaration.name.text.to_string(),
            span: self.span(declaration),
            description: described.or_else(in_metadata).and_then(Expr::as_str).map(str::to_owned),
            ty: ty
                .filter(|ty| !matches!(ty.kind, TypeKind::Missing))
                .map(|ty| (self.type_name(ty), declared_at(ty))),
        }
    }

    /// On one line, without decorators and comments.
    fn type_name(&self, ty: &TypeExpr) -> String {
        let source = |span: Span| &self.file.text()[span.range()];
        let member = |member: &TypeMember| {
            format!(
                "{}: {}",
                member.key.as_ref().map_or("*", |key| source(key.span)),
                self.type_name(&member.ty)
            )
        };
        match &ty.kind {
            TypeKind::Object(members) if members.is_empty() => "{ }".to_owned(),
            TypeKind::Object(members) => {
                format!("{{ {} }}", members.iter().map(member).collect::<Vec<_>>().join(", "))
            }
            TypeKind::Tuple(items) => {
                format!(
                    "[{}]",
                    items.iter().map(|item| self.type_name(&item.ty)).collect::<Vec<_>>().join(", ")
                )
            }
            TypeKind::Union(members) => {
                members.iter().map(|it| self.type_name(it)).collect::<Vec<_>>().join(" | ")
            }
            TypeKind::Array(item) => format!("{}[]", self.type_name(item)),
            TypeKind::Nullable(inner) => format!("{} | null", self.type_name(inner)),
            TypeKind::Paren(inner) => format!("({})", self.type_name(inner)),
            _ => source(ty.span).lines().map(str::trim).collect(),
        }
    }

    fn holder(&self, declaration: &Declaration) -> Option<&Declaration> {
        Some(&self.program[declaration.as_resource()?.nested_in?])
    }

    fn name(&self, declaration: &Declaration) -> String {
        match self.holder(declaration) {
            Some(holder) => format!("{}::{}", self.name(holder), declaration.name.text),
            None => declaration.name.text.to_string(),
        }
    }

    fn full_type(&self, declaration: &Declaration) -> String {
        let written = declaration.as_resource().and_then(|it| it.ty.text.as_deref()).unwrap_or_default();
        let own = written.split('@').next().unwrap_or_default();
        match self.holder(declaration) {
            Some(holder) => format!("{}/{own}", self.full_type(holder)),
            None => own.to_owned(),
        }
    }

    fn add_node(&self, declaration: &Declaration, kind: NodeKind, all: &mut Outline) {
        let name = self.name(declaration);
        let mut open: Vec<DeclId> = self.holder(declaration).map(|holder| holder.id).into_iter().collect();
        self.add_uses(declaration, &mut open);
        let mut seen = HashSet::from([declaration.id]);
        while let Some(id) = open.pop() {
            let used = &self.program[id];
            match used.kind {
                _ if !seen.insert(id) => {}
                DeclKind::Var { .. } => self.add_uses(used, &mut open),
                DeclKind::Resource(_) | DeclKind::Module(_) => {
                    _ = all.edges.insert((name.clone(), self.name(used)))
                }
                _ => {}
            }
        }
        all.nodes.push(Node { name, span: self.span(declaration), kind });
    }

    fn add_uses(&self, declaration: &Declaration, uses: &mut Vec<DeclId>) {
        fn add(expr: &Expr, bindings: &Bindings, uses: &mut Vec<DeclId>) {
            match (bindings.symbol(expr.id), &expr.kind) {
                // `parent::child` uses only the child.
                (Some(Symbol::Declared(id)), ExprKind::Name(_) | ExprKind::Nested { .. }) => uses.push(id),
                _ => expr.for_each_child(|child| add(child, bindings, uses)),
            }
        }
        declaration.expressions().for_each(|expr| add(expr, self.bindings, uses));
    }
}
