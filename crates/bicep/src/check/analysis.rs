//! What the checker has found out about a file, for the passes after it. It is there also if the file has errors.

use tendon_arm::ScopeKind;

use super::timing::When;
use super::types::{Access, Declared, Export, Interface, Property, Type};
use super::{Checker, Site, Slot, TypeName};
use crate::syntax::{DeclId, DeclKind, Declaration, Expr, TypeExpr};

pub struct Analysis<'a>(pub(super) Checker<'a>);

impl<'a> Analysis<'a> {
    pub fn target_scope(&self) -> ScopeKind {
        self.0.scope.unwrap_or(ScopeKind::ResourceGroup)
    }

    pub(crate) fn type_of(&self, expr: &Expr) -> &Type {
        self.0.type_of(expr.id)
    }

    /// What a type expression stands for, without its decorators. A tagged union has this only for its members.
    pub(crate) fn meaning_of(&self, syntax: &TypeExpr) -> &Type {
        self.0.type_of(syntax.id)
    }

    /// The type of a parameter, variable, output, resource or module, or the one that a `type` declares.
    pub(crate) fn declared_type(&self, id: DeclId) -> &Type {
        match &self.0.symbols[id.index()] {
            Slot::Done(ty) => ty,
            Slot::Pending | Slot::Open(_) | Slot::Function(_) => &Type::Invalid,
        }
    }

    /// `None` for a module, and for a type that has been reported.
    pub fn resource_type(&self, id: DeclId) -> Option<&TypeName> {
        self.0.resource_types[id.index()].as_ref()
    }

    /// Where the `scope` of a resource or module puts it, if it has one that counts.
    pub fn site(&self, id: DeclId) -> Option<Site<'a>> {
        self.0.sites[id.index()]
    }

    /// The resource that holds this one, or that is its `parent`.
    pub fn parent(&self, id: DeclId) -> Option<DeclId> {
        self.0.parent(self.0.program[id].as_resource()?)
    }

    /// The declaration behind `name`, `parent::name` or `name[index]`, if that is one resource or module.
    pub fn instance(&self, expr: &Expr) -> Option<DeclId> {
        self.0.instance(expr)
    }

    /// Whether a variable's value, or an `existing` resource's id, needs an answer from Azure. A template can
    /// hold neither, so each is written out where it is used.
    pub fn asks_azure(&self, id: DeclId) -> bool {
        self.0.when[id.index()] != When::AtStart
    }

    pub fn is_known_at_start(&self, expr: &Expr) -> bool {
        self.0.when_known(expr) == When::AtStart
    }

    /// What the file behind a module, an import or `using` shows.
    pub(crate) fn interface_of(&self, id: DeclId) -> Option<&dyn Interface> {
        Some(&**self.0.interfaces.get(&id)?)
    }

    /// What this file shows to others. `None` for a parameters file.
    pub(crate) fn interface(&self) -> Option<Declared> {
        let (parameters, outputs, exports) = Default::default();
        let mut declared = Declared { scope: self.0.scope?, parameters, outputs, exports, has_gaps: false };
        for declaration in &self.0.program.declarations {
            self.add_to(&mut declared, declaration);
        }
        Some(declared)
    }

    fn add_to(&self, declared: &mut Declared, declaration: &Declaration) {
        let name = declaration.name.text.as_str();
        let ty = if declaration.broken { Type::Invalid } else { self.declared_type(declaration.id).clone() };
        // A syntax error may have swallowed the declarations after it.
        declared.has_gaps |= declaration.broken;
        let export = match (&declaration.kind, &self.0.symbols[declaration.id.index()]) {
            (DeclKind::Param { default, .. }, _) => {
                let required = default.is_none() && !ty.is_nullable() && !ty.is_invalid();
                return declared.parameters.push(Property { required, ..Property::required(name, ty) });
            }
            (DeclKind::Output { .. }, _) => {
                let access = if ty.is_secure() { Access::Secret } else { Access::Both };
                return declared.outputs.push(Property::required(name, ty).with_access(access));
            }
            (DeclKind::Type(_), _) => Export::Type(ty),
            (DeclKind::Var { .. }, _) => Export::Variable(ty),
            (_, Slot::Function(signature)) if !declaration.broken => Export::Function(signature.clone()),
            _ => return,
        };
        if declaration.decorator("export").is_some() {
            declared.exports.insert(name.to_owned(), export);
        }
    }
}
