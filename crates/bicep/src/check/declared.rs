//! Turns type expressions into types.

use foldhash::HashSet;
use tendon_diagnostics::Span;

use super::access::no_such_property;
use super::decorators::Target;
use super::explain::coded;
use super::types::{Direction, Export, Kind, Object, Others, Property, Provided, Type};
use super::{Checker, Meaning, bodies, resource_types};
use crate::syntax::{DeclId, DeclKind, Expr, Ident, TypeExpr, TypeKind, TypeMember, decorator};

const BUILT_IN: [&str; 8] =
    ["any", "array", "bool", "int", "object", "string", "resourceInput", "resourceOutput"];

impl Checker<'_> {
    /// The type of a declaration or member, with its decorators checked and applied.
    pub(super) fn declared(&mut self, syntax: &TypeExpr, decorators: &[Expr], target: Target) -> Type {
        let ty = match decorator(decorators, "discriminator") {
            Some(args) => self.discriminated(syntax, args, decorators),
            None => self.type_expression(syntax),
        };
        let at = |name| {
            decorators.iter().find(|it| decorator(std::slice::from_ref(it), name).is_some()).map(|it| it.span)
        };
        match (at("sealed"), &core(syntax).kind) {
            (Some(span), TypeKind::Object(members)) if members.iter().any(|member| member.key.is_none()) => {
                self.report.error(span, "BCP316", "an object type with `*` cannot be sealed");
            }
            (Some(span), _) if is_derived(core(syntax)) => {
                self.report.error(span, "BCP386", "a type taken from a resource cannot be sealed");
            }
            _ => {}
        }
        if self.names_a_declared_type(core(syntax))
            && let Some((name, span)) =
                ["secure", "sealed"].into_iter().find_map(|name| Some((name, at(name)?)))
        {
            self.report.error(
                span,
                "BCP308",
                format!("`@{name}` belongs on the declaration of this type, not on a use of it"),
            );
        }
        if let Some(span) = at("allowed").filter(|_| target == Target::Parameter && lists_values(syntax)) {
            let diagnostic = coded("BCP295", "this type lists its values already, so it takes no `@allowed`");
            self.report.add(span, diagnostic.help("remove the decorator, and narrow the type itself"));
        }
        let ty = match ty {
            Type::Null if target != Target::Member => {
                self.invalid(syntax.span, "BCP289", "`null` alone is not a type")
            }
            ty => ty,
        };
        self.decorate(decorators, target, ty)
    }

    fn names_a_declared_type(&self, syntax: &TypeExpr) -> bool {
        match &syntax.kind {
            TypeKind::Name(_) => matches!(self.meaning(syntax.id), Meaning::Type(_) | Meaning::Imported(..)),
            TypeKind::Property { base, .. } => matches!(self.meaning(base.id), Meaning::Wildcard(_)),
            _ => false,
        }
    }

    pub(super) fn type_expression(&mut self, syntax: &TypeExpr) -> Type {
        self.depth += 1;
        let ty = self.type_kind(syntax);
        self.depth -= 1;
        self.nodes[syntax.id.index()] = ty.clone();
        ty
    }

    fn type_kind(&mut self, syntax: &TypeExpr) -> Type {
        match &syntax.kind {
            TypeKind::Missing => Type::Invalid,
            TypeKind::Null => Type::Null,
            TypeKind::Bool(value) => Type::Bool(Some(*value)),
            TypeKind::Int(value) => Type::INT.bounded(Some(*value), Some(*value)),
            TypeKind::String(text) => Type::Text(text.as_str().into()),
            TypeKind::Name(name) => self.named_type(syntax, name),
            TypeKind::Generic { .. } => match self.resource_body(syntax) {
                Type::Invalid => Type::Invalid,
                _ => self.invalid(
                    syntax.span,
                    "BCP394",
                    "a whole resource cannot be a type; name a part, such as `.properties`",
                ),
            },
            TypeKind::Property { base, name } => self.type_property(base, name),
            TypeKind::AdditionalProperties(base) => self
                .type_part(base, |ty| match &ty.as_object()?.others {
                    Others::Typed(others) => Some(others.clone()),
                    _ => None,
                })
                .unwrap_or_else(|| self.invalid(syntax.span, "BCP389", "`.*` needs an object type with `*`")),
            TypeKind::Index { base, index } => self
                .type_part(base, |ty| match ty {
                    Type::Tuple(items) => items.get(usize::try_from(*index).ok()?).cloned(),
                    _ => None,
                })
                .unwrap_or_else(|| {
                    self.invalid(
                        syntax.span,
                        "BCP388",
                        format!("`[{index}]` needs a tuple type with such an item"),
                    )
                }),
            TypeKind::Items(base) => self
                .type_part(base, |ty| matches!(ty, Type::Array(..)).then(|| ty.item()))
                .unwrap_or_else(|| self.invalid(syntax.span, "BCP390", "`[*]` needs an array type")),
            TypeKind::Array(item) => Type::array(match &core(item).kind {
                // Items, unlike other values, may be of mixed kinds.
                TypeKind::Union(members) => {
                    let union = self.literal_union(members);
                    self.nodes[core(item).id.index()] = union.clone();
                    wrapped(item, union)
                }
                _ => self.type_expression(item),
            }),
            TypeKind::Object(members) => self.object_type(members),
            TypeKind::Tuple(items) => Type::Tuple(
                items.iter().map(|item| self.declared(&item.ty, &item.decorators, Target::Member)).collect(),
            ),
            TypeKind::Union(members) => self.union_type(syntax, members),
            TypeKind::Nullable(inner) => self.type_expression(inner).or_null(),
            TypeKind::NonNull(inner) => self.type_expression(inner).without_null(),
            TypeKind::Paren(inner) => self.type_expression(inner),
        }
    }

    fn named_type(&mut self, syntax: &TypeExpr, name: &str) -> Type {
        match self.meaning(syntax.id) {
            Meaning::Type(declaration) => self.symbol(declaration),
            Meaning::Imported(import, original) => self.imported_type(import, original, syntax.span),
            Meaning::Unbound => self.built_in_type(name, syntax.span),
            Meaning::Broken => Type::Invalid,
            Meaning::Namespace(_) | Meaning::Wildcard(_) => {
                self.invalid(syntax.span, "BCP306", format!("`{name}` is a namespace, not a type"))
            }
            _ => self.invalid(syntax.span, "BCP287", format!("`{name}` is a value, not a type")),
        }
    }

    fn built_in_type(&mut self, name: &str, span: Span) -> Type {
        Type::built_in(name).unwrap_or_else(|| {
            if BUILT_IN.contains(&name) {
                return self.invalid(
                    span,
                    "BCP384",
                    format!("`{name}` needs a resource type, as in `{name}<'type@version'>`"),
                );
            }
            let declared = self.program.declarations.iter().filter(|it| matches!(it.kind, DeclKind::Type(_)));
            let known = BUILT_IN.into_iter().chain(declared.map(|it| it.name.text.as_str()));
            self.report.add(span, coded("BCP302", format!("there is no type `{name}`")).suggest(name, known));
            Type::Invalid
        })
    }

    fn imported_type(&mut self, import: DeclId, name: &str, span: Span) -> Type {
        match self.export(import, name, span) {
            Some(Export::Type(ty)) => ty,
            Some(_) => self.invalid(span, "BCP287", format!("`{name}` is a value, not a type")),
            None => Type::Invalid,
        }
    }

    /// The body of `resourceInput<'type@version'>`.
    fn resource_body(&mut self, syntax: &TypeExpr) -> Type {
        let TypeKind::Generic { name, args, .. } = &syntax.kind else { return self.type_expression(syntax) };
        let direction = match name.text.as_str() {
            "resourceInput" | "resource" => Direction::Input,
            "resourceOutput" => Direction::Output,
            other => return self.invalid(name.span, "BCP383", format!("`{other}` takes no type arguments")),
        };
        let (text, span) = match &args[..] {
            [TypeExpr { kind: TypeKind::String(text), span, .. }] => (text, *span),
            [TypeExpr { kind: TypeKind::Missing, .. }] => return Type::Invalid,
            [other] => {
                return self.invalid(other.span, "BCP070", "expected a resource type in single quotes");
            }
            _ => {
                return self.invalid(
                    syntax.span,
                    "BCP071",
                    format!("`{}` takes 1 argument, not {}", name.text, args.len()),
                );
            }
        };
        match text.strip_prefix("az:").unwrap_or(text) {
            name if resource_types::is_azure_type(name) => match self.model.types.resource(name) {
                Some(resource) => Provided::of(resource.body(), direction),
                None => Type::Any,
            },
            _ if !self.model.extensions.is_empty() => Type::Any,
            name if name.find(':').is_some_and(|at| at > 0) => {
                self.invalid(span, "BCP208", "no extension has this prefix")
            }
            _ => self.invalid(span, "BCP029", "a resource type is written `Provider/type@version`"),
        }
    }

    /// `None` if the base is known not to have the part.
    fn type_part(&mut self, base: &TypeExpr, part: impl FnOnce(&Type) -> Option<Type>) -> Option<Type> {
        match self.resource_body(base).without_null().resolved().without_null() {
            Type::Invalid => Some(Type::Invalid),
            Type::Any | Type::Tagged(_) | Type::Union(_) => Some(Type::Any),
            ty => part(&ty),
        }
    }

    fn type_property(&mut self, base: &TypeExpr, name: &Ident) -> Type {
        match self.meaning(base.id) {
            Meaning::Wildcard(import) => return self.imported_type(import, &name.text, name.span),
            Meaning::Namespace(_) => return self.built_in_type(&name.text, name.span),
            _ => {}
        }
        let is_common = matches!(base.kind, TypeKind::Generic { .. }) && bodies::is_common(&name.text);
        let mut refusal = coded("BCP055", "only an object type has properties");
        let part = self.type_part(base, |ty| {
            let object = ty.as_object()?;
            let found =
                object.get(&name.text).map(|property| property.ty.clone()).or(is_common.then_some(Type::Any));
            if found.is_none() {
                refusal = no_such_property(&name.text, object);
            }
            found
        });
        part.unwrap_or_else(|| {
            self.report.add(name.span, refusal);
            Type::Invalid
        })
    }

    fn object_type(&mut self, members: &[TypeMember]) -> Type {
        let (mut properties, mut others, mut seen) = (Vec::new(), Others::Tolerated, HashSet::default());
        for member in members {
            let ty = self.declared(&member.ty, &member.decorators, Target::Member);
            match (&member.key, seen.insert(member.key.as_ref().map(|key| &key.text))) {
                (Some(key), true) => properties.push(Property::declared(key.text.as_str(), ty)),
                (None, true) => others = Others::Typed(ty),
                (Some(key), false) => {
                    self.report.error(key.span, "BCP025", format!("`{}` is declared twice", key.text))
                }
                (None, false) => {
                    self.report.error(member.span, "BCP315", "an object type can have only one `*`")
                }
            }
        }
        self.refuse_clashes_among(members.iter().filter_map(|member| member.key.as_ref()));
        Object::new(properties, others).into()
    }

    fn union_type(&mut self, syntax: &TypeExpr, members: &[TypeExpr]) -> Type {
        let union = self.literal_union(members);
        let is_known = union.members().iter().all(|member| member.kind().is_some());
        if is_known && union.kind().is_none_or(|kind| kind == Kind::Null) {
            return self.invalid(
                syntax.span,
                "BCP294",
                "the members of a union must be of one kind, such as all strings",
            );
        }
        union
    }
}

/// The type without the parentheses, `?` and `!` around it.
pub(crate) fn core(syntax: &TypeExpr) -> &TypeExpr {
    match &syntax.kind {
        TypeKind::Paren(inner) | TypeKind::Nullable(inner) | TypeKind::NonNull(inner) => core(inner),
        _ => syntax,
    }
}

/// Gives the type of a [`core`] what stands around it.
pub(super) fn wrapped(syntax: &TypeExpr, core: Type) -> Type {
    match &syntax.kind {
        TypeKind::Paren(inner) => wrapped(inner, core),
        TypeKind::Nullable(inner) => wrapped(inner, core).or_null(),
        TypeKind::NonNull(inner) => wrapped(inner, core).without_null(),
        _ => core,
    }
}

fn lists_values(syntax: &TypeExpr) -> bool {
    match &core(syntax).kind {
        TypeKind::Bool(_) | TypeKind::Int(_) | TypeKind::String(_) | TypeKind::Union(_) => true,
        TypeKind::Object(members) => {
            !members.is_empty() && members.iter().all(|it| it.key.is_some() && is_one_value(&it.ty))
        }
        TypeKind::Tuple(items) => !items.is_empty() && items.iter().all(|it| is_one_value(&it.ty)),
        _ => false,
    }
}

fn is_one_value(syntax: &TypeExpr) -> bool {
    !matches!(syntax.kind, TypeKind::Union(_) | TypeKind::Nullable(_) | TypeKind::Paren(_))
        && lists_values(syntax)
}

fn is_derived(syntax: &TypeExpr) -> bool {
    match &syntax.kind {
        TypeKind::Property { base, .. } | TypeKind::Items(base) | TypeKind::AdditionalProperties(base) => {
            is_derived(base)
        }
        kind => matches!(kind, TypeKind::Generic { .. }),
    }
}
