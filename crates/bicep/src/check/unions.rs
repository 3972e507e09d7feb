//! The two kinds of union that a template can express: of literal values, and of objects with a tag.

use std::sync::Arc;

use foldhash::HashSet;
use smol_str::SmolStr;

use super::Checker;
use super::declared::{core, wrapped};
use super::explain::coded;
use super::types::{Kind, Tagged, Type};
use crate::syntax::{Expr, TypeExpr, TypeKind, decorator};

/// A value nested deeper is taken to be a literal.
const MAX_DEPTH: u8 = 6;

impl Checker<'_> {
    pub(super) fn literal_union(&mut self, members: &[TypeExpr]) -> Type {
        let types: Vec<_> = members.iter().map(|member| self.type_expression(member)).collect();
        let Some(at) = types.iter().position(|ty| !is_literal(ty, MAX_DEPTH)) else {
            return Type::one_of(types);
        };
        let mut diagnostic = coded("BCP293", "the members of a union must be literal values");
        if types[at].kind() == Some(Kind::Object) {
            diagnostic = diagnostic.help("add `@discriminator('property')` for a union of object types");
        }
        self.report.add(members[at].span, diagnostic);
        Type::Invalid
    }

    /// The type under `@discriminator(args)`.
    pub(super) fn discriminated(&mut self, syntax: &TypeExpr, args: &[Expr], decorators: &[Expr]) -> Type {
        let [argument] = args else { return Type::Invalid };
        let Some(name) = argument.as_str() else { return Type::Invalid };
        if matches!(core(syntax).kind, TypeKind::Union(_)) {
            let union = self.tagged_union(core(syntax), name);
            return wrapped(syntax, union);
        }
        let is_it = |it: &&Expr| decorator(std::slice::from_ref(it), "discriminator").is_some();
        let span = decorators.iter().find(is_it).unwrap_or(argument).span;
        let ty = self.type_expression(syntax);
        match ty.without_null() {
            Type::Tagged(tagged) if *tagged.discriminator != *name => self.invalid(
                span,
                "BCP366",
                format!("this union is told apart by `{}`", tagged.discriminator),
            ),
            Type::Tagged(_) | Type::Any | Type::Invalid | Type::Recursive(_) | Type::Provided(_) => ty,
            _ => self.invalid(span, "BCP363", "`@discriminator` is for a union of object types"),
        }
    }

    fn tagged_union(&mut self, union: &TypeExpr, discriminator: &str) -> Type {
        let mut members = Vec::new();
        flatten(union, &mut members);
        let (mut variants, mut tags, mut is_complete) =
            (Vec::<(SmolStr, Type)>::new(), HashSet::default(), true);
        for member in members {
            let ty = self.type_expression(member).without_null();
            let found = match &ty {
                Type::Tagged(inner) if *inner.discriminator == *discriminator => inner.variants.clone(),
                Type::Tagged(inner) => {
                    return self.invalid(
                        member.span,
                        "BCP366",
                        format!("this union is told apart by `{}`", inner.discriminator),
                    );
                }
                Type::Object(object) => match object.get(discriminator).map(|property| &property.ty) {
                    Some(Type::Text(tag)) => vec![(tag.clone(), ty.clone())],
                    Some(Type::Invalid) => return Type::Invalid,
                    _ => {
                        let message = format!(
                            "each member needs the property `{discriminator}`, with one string as its type"
                        );
                        return self.invalid(member.span, "BCP364", message);
                    }
                },
                Type::Any | Type::Invalid | Type::Recursive(_) | Type::Provided(_) => Vec::new(),
                _ => return self.invalid(member.span, "BCP286", format!("`{ty}` is not an object type")),
            };
            is_complete &= !found.is_empty();
            for (tag, variant) in found {
                if tags.insert(tag.to_lowercase()) {
                    variants.push((tag, variant));
                } else if !variants.iter().any(|(_, earlier)| earlier.same(&variant)) {
                    return self.invalid(
                        member.span,
                        "BCP365",
                        format!("another member is also tagged `'{tag}'`"),
                    );
                }
            }
        }
        match is_complete {
            true => Type::Tagged(Arc::new(Tagged { discriminator: discriminator.into(), variants })),
            false => Type::of_kind(Kind::Object),
        }
    }
}

fn flatten<'a>(syntax: &'a TypeExpr, members: &mut Vec<&'a TypeExpr>) {
    match &core(syntax).kind {
        TypeKind::Union(inner) => inner.iter().for_each(|member| flatten(member, members)),
        _ => members.push(core(syntax)),
    }
}

fn is_literal(ty: &Type, depth: u8) -> bool {
    let Some(depth) = depth.checked_sub(1) else { return true };
    match ty {
        Type::Any | Type::Invalid | Type::Recursive(_) | Type::Provided(_) => true,
        Type::Union(parts) | Type::Tuple(parts) => parts.iter().all(|part| is_literal(part, depth)),
        Type::Object(object) => object.properties().iter().all(|property| is_literal(&property.ty, depth)),
        _ => ty.is_scalar_literal(),
    }
}
