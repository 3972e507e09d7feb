//! Type expressions and their decorators, as drafts of ARM's type nodes. [`Schemas`] finishes them.

use serde_json::{Map, json};
use tendon_arm::Json;
use tendon_arm::json::child_pointer;
use tendon_catalogue::spelling;
use tendon_diagnostics::{Diagnostic, Location};

use super::schema::{DERIVED, PATH, SECURE, Schemas, UNLESS_DECLARED, VARIANTS, invalid};
use super::{Lowered, Lowerer, choices};
use crate::bind::Symbol;
use crate::check::core;
use crate::check::types::Type;
use crate::syntax::{DeclKind, Expr, TypeExpr, TypeKind, TypeMember, decorator};

fn reference(name: &str) -> Json {
    Json::from_iter([("$ref", child_pointer("#/definitions", name))])
}

fn built_in(name: &str) -> Json {
    if name == "any" { json!({}) } else { json!({ "type": name }) }
}

/// An array of literals lists them itself.
fn choice_in(item: &TypeExpr) -> Option<&TypeExpr> {
    match &item.kind {
        TypeKind::Paren(inner) => choice_in(inner),
        TypeKind::Null | TypeKind::Bool(_) | TypeKind::Int(_) | TypeKind::String(_) | TypeKind::Union(_) => {
            Some(item)
        }
        _ => None,
    }
}

/// The members of a union, and of those in parentheses in it.
fn members_of(ty: &TypeExpr) -> Vec<&TypeExpr> {
    match &core(ty).kind {
        TypeKind::Union(members) => members.iter().flat_map(members_of).collect(),
        _ => vec![ty],
    }
}

/// `None` for a member that is a union itself, or a part of a resource, whose tags must not depend on the machine.
fn tag_of(member: &Type, property: &str) -> Option<String> {
    let member = member.without_null();
    if matches!(member, Type::Provided(_)) {
        return None;
    }
    let tag = choices::values(&member.resolved().as_object()?.get(property)?.ty)?.pop()?;
    tag.as_str().map(str::to_owned)
}

impl<'a> Lowerer<'a> {
    /// The drafts of the file's types, without their descriptions, beside the imported types.
    pub(super) fn type_drafts(&mut self, imported: &Map<String, Json>) -> Lowered<Json> {
        let mut definitions = imported.clone();
        for declaration in &self.program.declarations {
            if let DeclKind::Type(ty) = &declaration.kind {
                definitions
                    .insert(declaration.name.text.to_string(), self.decorated(ty, &declaration.decorators)?);
            }
        }
        Ok(Json::from_iter([("definitions", definitions)]))
    }

    pub(super) fn schema(
        &mut self,
        schemas: &Schemas<'_>,
        ty: &'a TypeExpr,
        decorators: &'a [Expr],
    ) -> Lowered<Json> {
        let mut node = self.decorated(ty, decorators)?;
        let place = |diagnostic: Diagnostic| diagnostic.at(Location::new(self.model.file, ty.span));
        schemas.finish(&mut node).map_err(place)?;
        Ok(node)
    }

    fn decorated(&mut self, ty: &'a TypeExpr, decorators: &'a [Expr]) -> Lowered<Json> {
        let mut node = match decorator(decorators, "discriminator") {
            Some([name]) => self.tagged(ty, name.as_str().unwrap_or_default())?,
            _ => self.draft(ty)?,
        };
        for decorator in decorators.iter().rev() {
            let (key, value) = match self.model.built_in_call(decorator) {
                Some(("secure", _)) => (SECURE, true.into()),
                Some(("sealed", _)) => ("additionalProperties", false.into()),
                Some(("validate", args)) => {
                    let parts = args.iter().map(|arg| Ok(self.value(arg)?.into_json()));
                    ("validate", parts.collect::<Lowered<Json>>()?)
                }
                Some((bound @ ("minValue" | "maxValue" | "minLength" | "maxLength"), [limit])) => {
                    (bound, self.decorator_value(limit)?.into_json())
                }
                _ => continue,
            };
            node[key] = value;
        }
        self.describe(&mut node, decorators)?;
        Ok(node)
    }

    fn draft(&mut self, ty: &'a TypeExpr) -> Lowered<Json> {
        Ok(match &ty.kind {
            TypeKind::Null
            | TypeKind::Bool(_)
            | TypeKind::Int(_)
            | TypeKind::String(_)
            | TypeKind::Union(_) => {
                choices::node(self.values(ty)?).ok_or_else(|| self.unwritable(ty, "it allows only null"))?
            }
            TypeKind::Name(name) => {
                self.model.bindings.symbol(ty.id).map_or_else(|| built_in(name), |_| reference(name))
            }
            TypeKind::Generic { name, args, .. } => self.derived(ty, name.text == "resourceOutput", args)?,
            TypeKind::Property { base, name } => match self.model.bindings.symbol(base.id) {
                Some(Symbol::Namespace(_)) => built_in(&name.text),
                symbol => match symbol.and_then(|symbol| self.imports.member(symbol, &name.text)) {
                    Some(imported) => reference(imported),
                    None => self.part_of(base, child_pointer("/properties", &name.text))?,
                },
            },
            TypeKind::AdditionalProperties(base) => self.part_of(base, "/additionalProperties".into())?,
            TypeKind::Index { base, index } => self.part_of(base, format!("/prefixItems/{index}"))?,
            TypeKind::Items(base) => {
                let listed = choices::values(self.analysis.meaning_of(ty)).and_then(choices::node);
                let mut part = self.part_of(base, "/items".into())?;
                if let Some(listed) = listed {
                    part[UNLESS_DECLARED] = listed;
                }
                part
            }
            TypeKind::Array(item) => match choice_in(item) {
                Some(choice) => json!({ "type": "array", "allowedValues": self.values(choice)? }),
                None => Json::from_iter([("type", "array".into()), ("items", self.draft(item)?)]),
            },
            TypeKind::Object(members) => self.object_type(members)?,
            TypeKind::Tuple(items) => {
                let items = items
                    .iter()
                    .map(|item| self.decorated(&item.ty, &item.decorators))
                    .collect::<Lowered<_>>()?;
                Json::from_iter([
                    ("type", "array".into()),
                    ("prefixItems", items),
                    ("items", Json::Bool(false)),
                ])
            }
            TypeKind::Nullable(inner) | TypeKind::NonNull(inner) => {
                let mut node = self.draft(inner)?;
                node["nullable"] = matches!(ty.kind, TypeKind::Nullable(_)).into();
                node
            }
            TypeKind::Paren(inner) => self.draft(inner)?,
            TypeKind::Missing => return Err(self.unexpected(ty.span, "this type")),
        })
    }

    fn unwritable(&self, ty: &TypeExpr, why: &str) -> Diagnostic {
        invalid(why).at(Location::new(self.model.file, ty.span))
    }

    fn values(&self, ty: &TypeExpr) -> Lowered<Vec<Json>> {
        choices::values(self.analysis.meaning_of(ty)).ok_or_else(|| {
            self.unwritable(
                ty,
                "a union without `@discriminator` can hold only literals, and none of a resource",
            )
        })
    }

    /// The type under `@discriminator(property)`. On a name, that only repeats what the named union says.
    fn tagged(&mut self, ty: &'a TypeExpr, property: &str) -> Lowered<Json> {
        match &ty.kind {
            TypeKind::Paren(inner) => self.tagged(inner, property),
            TypeKind::Nullable(inner) | TypeKind::NonNull(inner) => {
                let mut node = self.tagged(inner, property)?;
                node["nullable"] = matches!(ty.kind, TypeKind::Nullable(_)).into();
                Ok(node)
            }
            TypeKind::Union(_) => {
                let mut variants = Vec::new();
                for member in members_of(ty) {
                    let tag = tag_of(self.analysis.meaning_of(core(member)), property);
                    variants.push(json!({ "tag": tag, "node": self.draft(member)? }));
                }
                Ok(json!({ "type": "object", VARIANTS: { "property": property, "members": variants } }))
            }
            _ => self.draft(ty),
        }
    }

    fn part_of(&mut self, base: &'a TypeExpr, step: String) -> Lowered<Json> {
        Ok(Json::from_iter([(PATH, vec![self.draft(base)?, step.into()])]))
    }

    fn derived(&self, ty: &TypeExpr, output: bool, args: &[TypeExpr]) -> Lowered<Json> {
        let [TypeExpr { kind: TypeKind::String(written), .. }] = args else {
            return Err(self.unexpected(ty.span, "this type"));
        };
        let written = written.strip_prefix("az:").unwrap_or(written);
        let source = match written.split_once('@').and_then(|(name, version)| spelling(name, version)) {
            Some((name, version)) => format!("{name}@{version}"),
            None => written.to_owned(),
        };
        let derived =
            if output { json!({ "source": source, "output": true }) } else { json!({ "source": source }) };
        Ok(json!({ "metadata": { DERIVED: derived } }))
    }

    fn object_type(&mut self, members: &'a [TypeMember]) -> Lowered<Json> {
        let mut node = json!({ "type": "object", "properties": {} });
        for member in members {
            let ty = self.decorated(&member.ty, &member.decorators)?;
            match &member.key {
                Some(key) => node["properties"][key.text.as_str()] = ty,
                None => node["additionalProperties"] = ty,
            }
        }
        Ok(node)
    }
}
