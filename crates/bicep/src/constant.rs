//! The value of an expression that is known while compiling: the argument of a decorator or of `load*()`.

use tendon_arm::{Json, expression, json};

use crate::bind::Symbol;
use crate::model::Model;
use crate::syntax::{BinaryOp, DeclKind, Expr, ExprKind, Member, UnaryOp};

/// Bounds the work on variables that are defined by each other many times over.
const MAX_STEPS: usize = 20_000;
const LOAD_STEPS: usize = 500;
const MAX_DEPTH: usize = 1000;

pub fn constant(model: &Model<'_>, expr: &Expr) -> Option<Json> {
    Folder { model, steps: 0, depth: 0 }.fold(expr)
}

struct Folder<'a> {
    model: &'a Model<'a>,
    steps: usize,
    depth: usize,
}

impl Folder<'_> {
    fn fold(&mut self, expr: &Expr) -> Option<Json> {
        self.depth += 1;
        let value = (self.depth <= MAX_DEPTH && self.steps <= MAX_STEPS).then(|| self.fold_kind(expr));
        self.depth -= 1;
        value?
    }

    fn fold_kind(&mut self, expr: &Expr) -> Option<Json> {
        Some(match &expr.kind {
            ExprKind::Null => Json::Null,
            ExprKind::Bool(flag) => (*flag).into(),
            ExprKind::Int(number) => (*number).into(),
            ExprKind::String(text) => text.as_str().into(),
            ExprKind::Interpolated { texts, holes } => {
                let mut whole = texts[0].to_string();
                for (hole, text) in holes.iter().zip(&texts[1..]) {
                    match self.fold(hole)? {
                        Json::String(piece) => whole += &piece,
                        Json::Number(number) => whole += &number.to_string(),
                        _ => return None,
                    }
                    whole += text;
                }
                whole.into()
            }
            ExprKind::Array(items) => items.iter().map(|item| self.fold(item)).collect::<Option<_>>()?,
            ExprKind::Object(members) => {
                members.iter().map(|member| self.member(member)).collect::<Option<_>>()?
            }
            ExprKind::Paren(inner) | ExprKind::NonNull(inner) => self.fold(inner)?,
            ExprKind::Unary(UnaryOp::Not, inner) => (!self.fold(inner)?.as_bool()?).into(),
            ExprKind::Unary(UnaryOp::Minus, inner) => self.fold(inner)?.as_i64()?.checked_neg()?.into(),
            ExprKind::Ternary { condition, then, otherwise } => {
                let branch = if self.fold(condition)?.as_bool()? { then } else { otherwise };
                self.fold(branch)?
            }
            ExprKind::Binary(BinaryOp::Coalesce, first, second) => match self.fold(first)? {
                Json::Null => self.fold(second)?,
                value => value,
            },
            ExprKind::Property { base, name, safe } => {
                part(self.fold(base)?, &name.text.as_str().into(), *safe)?
            }
            ExprKind::Index { base, index, safe, from_end: false } => {
                part(self.fold(base)?, &self.fold(index)?, *safe)?
            }
            ExprKind::Name(_) => self.name(expr)?,
            ExprKind::Call { .. } => {
                self.steps += LOAD_STEPS;
                self.model.loaded.get(&expr.id)?.clone()
            }
            _ => return None,
        })
    }

    fn member(&mut self, member: &Member) -> Option<(String, Json)> {
        let Member::Property { key, value } = member else { return None };
        Some((self.fold(key)?.as_str()?.to_owned(), self.fold(value)?))
    }

    fn name(&mut self, expr: &Expr) -> Option<Json> {
        match self.model.symbol(expr)? {
            Symbol::Declared(id) if !self.model.bindings.is_cyclic(id) => {
                let declaration = &self.model.program[id];
                let (DeclKind::Var { value, .. } | DeclKind::Assignment(value)) = &declaration.kind else {
                    return None;
                };
                // A larger declaration makes larger values.
                self.steps += 1 + value.span.range().len() / 16;
                self.fold(value)
            }
            Symbol::Imported(id, position) => {
                let DeclKind::Import(import) = &self.model.program[id].kind else { return None };
                literal(&self.model.template(id)?["variables"][import.items[position].original.text.as_str()])
            }
            Symbol::Inherited => {
                let ExprKind::Name(name) = &expr.kind else { return None };
                self.steps += LOAD_STEPS;
                self.model.inherited_value(name).cloned()
            }
            _ => None,
        }
    }
}

/// `whole[key]`, or with `safe`, `whole[?key]`.
fn part(mut whole: Json, key: &Json, safe: bool) -> Option<Json> {
    let found = match key {
        Json::String(name) => json::get(&whole, name).cloned(),
        index => whole.get_mut(usize::try_from(index.as_u64()?).ok()?).map(Json::take),
    };
    if safe { Some(found.unwrap_or_default()) } else { found }
}

/// The value of a part of a template, if it holds no expression.
fn literal(value: &Json) -> Option<Json> {
    match value {
        Json::Null => None,
        Json::String(text) => (!expression::is_expression(text)).then(|| expression::unescape(text).into()),
        Json::Array(items) => items.iter().map(literal).collect(),
        Json::Object(members) => {
            members.iter().map(|(key, value)| Some((key.clone(), literal(value)?))).collect()
        }
        _ => Some(value.clone()),
    }
}
