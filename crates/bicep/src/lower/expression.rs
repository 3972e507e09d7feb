//! Values, operators and calls.

use smol_str::SmolStr;
use tendon_arm::expression::Expr as Arm;

use super::imports::OWN_NAMESPACE;
use super::{Binding, Lowered, Lowerer};
use crate::bind::{Namespace, Symbol};
use crate::emit::{Loop, Value};
use crate::syntax::{
    BinaryOp, DeclKind, Expr, ExprKind, FileKind, Ident, LoopHeader, Member, NodeId, UnaryOp,
};

pub fn named(function: &str, name: &str) -> Arm {
    Arm::call(function, [Arm::string(name)])
}

pub fn format(pattern: impl Into<String>, values: impl IntoIterator<Item = Arm>) -> Arm {
    Arm::call("format", std::iter::once(Arm::string(pattern)).chain(values))
}

pub fn loop_locals(header: &LoopHeader, index: Arm) -> impl Iterator<Item = (NodeId, Binding<'_>)> {
    let counter = header.index.as_ref().map(|local| (local.id, Binding::Value(index.clone())));
    std::iter::once((header.item.id, Binding::Item(&header.source, index))).chain(counter)
}

fn binary(operator: BinaryOp, operands: [Arm; 2]) -> Arm {
    let not = |value| Arm::call("not", [value]);
    let function = match operator {
        BinaryOp::NotEqual => return not(binary(BinaryOp::Equal, operands)),
        BinaryOp::NotEqualIgnoreCase => return not(binary(BinaryOp::EqualIgnoreCase, operands)),
        BinaryOp::EqualIgnoreCase => {
            return Arm::call("equals", operands.map(|side| Arm::call("toLower", [side])));
        }
        BinaryOp::Coalesce => "coalesce",
        BinaryOp::Or => "or",
        BinaryOp::And => "and",
        BinaryOp::Equal => "equals",
        BinaryOp::Less => "less",
        BinaryOp::LessOrEqual => "lessOrEquals",
        BinaryOp::Greater => "greater",
        BinaryOp::GreaterOrEqual => "greaterOrEquals",
        BinaryOp::Add => "add",
        BinaryOp::Subtract => "sub",
        BinaryOp::Multiply => "mul",
        BinaryOp::Divide => "div",
        BinaryOp::Modulo => "mod",
    };
    Arm::call(function, operands)
}

/// A literal with spreads, as its runs of plain members and the spread values between them.
fn joined(function: &str, parts: Vec<Value>) -> Value {
    Arm::call(function, [Value::Array(parts).into_expr()]).into()
}

impl<'a> Lowerer<'a> {
    /// Lowers a part of a larger expression.
    pub(super) fn expr(&mut self, expr: &'a Expr) -> Lowered<Arm> {
        let value = self.value(expr)?;
        self.without_loops(expr, value).map(Value::into_expr)
    }

    fn without_loops(&self, expr: &Expr, value: Value) -> Lowered<Value> {
        match value.has_loop() {
            true => {
                Err(self.error(expr.span, "BCP138", "a `for` loop cannot be part of a larger expression"))
            }
            false => Ok(value),
        }
    }

    fn branch(&mut self, expr: &'a Expr) -> Lowered<Value> {
        let value = self.value(expr)?;
        self.without_loops(expr, value)
    }

    pub(super) fn exprs(&mut self, exprs: &'a [Expr]) -> Lowered<Vec<Arm>> {
        exprs.iter().map(|expr| self.expr(expr)).collect()
    }

    pub(super) fn value(&mut self, expr: &'a Expr) -> Lowered<Value> {
        self.nested(expr.span, |this| this.value_of_kind(expr))
    }

    fn value_of_kind(&mut self, expr: &'a Expr) -> Lowered<Value> {
        Ok(match &expr.kind {
            ExprKind::Null => Value::Null,
            ExprKind::Bool(flag) => Value::Bool(*flag),
            ExprKind::Int(number) => Arm::Integer(*number).into(),
            ExprKind::String(text) => self.literal(text).into(),
            ExprKind::Interpolated { texts, holes } => self.interpolation(texts, holes)?.into(),
            ExprKind::Array(items) => self.array(items)?,
            ExprKind::Object(members) => self.object(members)?,
            ExprKind::Name(name) if self.model.symbol(expr) == Some(Symbol::Inherited) => {
                self.inherited_parameter(expr, name)?
            }
            ExprKind::Name(_) | ExprKind::Nested { .. } => self.name(expr)?,
            ExprKind::Property { .. } | ExprKind::Index { .. } => self.access(expr)?,
            ExprKind::Call { base, name, args } => self.call(expr, base.as_deref(), name, args)?,
            ExprKind::Unary(UnaryOp::Not, operand) => Arm::call("not", [self.expr(operand)?]).into(),
            ExprKind::Unary(UnaryOp::Minus, operand) => {
                Arm::call("sub", [Arm::Integer(0), self.expr(operand)?]).into()
            }
            ExprKind::Binary(operator, left, right) => {
                binary(*operator, [self.expr(left)?, self.expr(right)?]).into()
            }
            ExprKind::Ternary { condition, then, otherwise } => {
                Value::If(Box::new([self.branch(condition)?, self.branch(then)?, self.branch(otherwise)?]))
            }
            ExprKind::NonNull(inner) | ExprKind::Paren(inner) => self.value(inner)?,
            ExprKind::Lambda { params, body } => {
                let bound = params
                    .iter()
                    .map(|param| (param.id, Binding::Value(named("lambdaVariables", &param.name.text))));
                let body = self.with_locals(bound, |this| this.expr(body))?;
                Arm::call(
                    "lambda",
                    params.iter().map(|param| Arm::string(param.name.text.as_str())).chain([body]),
                )
                .into()
            }
            ExprKind::For { header, body } if self.program.kind == FileKind::Parameters => {
                self.mapped(header, body)?
            }
            ExprKind::For { .. } => return Err(self.unexpected(expr.span, "a `for` loop")),
            ExprKind::Spread(_) | ExprKind::Missing => {
                return Err(self.unexpected(expr.span, "this expression"));
            }
        })
    }

    /// Lowers the whole value of a property, variable or output, which alone may be a loop.
    pub(super) fn value_or_loop(&mut self, expr: &'a Expr, loop_name: Option<&str>) -> Lowered<Value> {
        let (ExprKind::For { header, body }, FileKind::Bicep) = (&expr.unwrapped().kind, self.program.kind)
        else {
            return self.value(expr);
        };
        let source = self.expr(&header.source)?;
        let index = Arm::call("copyIndex", loop_name.map(Arm::string));
        let body = self.with_locals(loop_locals(header, index), |this| this.value(body))?;
        Ok(Value::Loop(Box::new(Loop { source, body })))
    }

    /// A loop in a parameters file, which is evaluated here and so needs no `copy`.
    fn mapped(&mut self, header: &'a LoopHeader, body: &'a Expr) -> Lowered<Value> {
        let counter = format!("index{}", header.item.id.0);
        let indexes =
            Arm::call("range", [Arm::Integer(0), Arm::call("length", [self.expr(&header.source)?])]);
        let body = self
            .with_locals(loop_locals(header, named("lambdaVariables", &counter)), |this| this.expr(body))?;
        Ok(Arm::call("map", [indexes, Arm::call("lambda", [Arm::String(counter), body])]).into())
    }

    fn interpolation(&mut self, texts: &[SmolStr], holes: &'a [Expr]) -> Lowered<Arm> {
        let mut pattern = String::new();
        for (position, text) in texts.iter().enumerate() {
            for piece in text.split_inclusive(['{', '}']) {
                pattern.push_str(piece);
                pattern.extend(piece.chars().next_back().filter(|last| matches!(last, '{' | '}')));
            }
            if position < holes.len() {
                pattern.extend(["{", &position.to_string(), "}"]);
            }
        }
        Ok(Arm::call("format", std::iter::once(self.literal(&pattern)).chain(self.exprs(holes)?)))
    }

    fn array(&mut self, items: &'a [Expr]) -> Lowered<Value> {
        let is_spread = |item: &Expr| matches!(item.kind, ExprKind::Spread(_));
        if !items.iter().any(is_spread) {
            return items.iter().map(|item| self.value(item)).collect::<Lowered<_>>().map(Value::Array);
        }
        let parts = items.chunk_by(|a, b| !is_spread(a) && !is_spread(b)).map(|run| match &run[0].kind {
            ExprKind::Spread(inner) => self.branch(inner),
            _ => run.iter().map(|item| self.branch(item)).collect::<Lowered<_>>().map(Value::Array),
        });
        Ok(joined("flatten", parts.collect::<Lowered<_>>()?))
    }

    fn object(&mut self, members: &'a [Member]) -> Lowered<Value> {
        let is_spread = |member: &Member| matches!(member, Member::Spread(_));
        if !members.iter().any(is_spread) {
            return self.properties(members, |_| true).map(Value::Object);
        }
        let parts = members.chunk_by(|a, b| !is_spread(a) && !is_spread(b)).map(|run| match &run[0] {
            Member::Spread(inner) => self.branch(inner),
            Member::Property { key, .. } => {
                let object = Value::Object(self.properties(run, |_| true)?);
                self.without_loops(key, object)
            }
            Member::Resource(id) => Err(self.unexpected(self.program[*id].span, "a resource")),
        });
        Ok(joined("shallowMerge", parts.collect::<Lowered<_>>()?))
    }

    /// The properties among `members`, without those whose plain key is not `wanted`.
    pub(super) fn properties(
        &mut self,
        members: &'a [Member],
        wanted: impl Fn(&str) -> bool,
    ) -> Lowered<Vec<(Arm, Value)>> {
        let mut properties = Vec::with_capacity(members.len());
        for member in members {
            match member {
                Member::Property { key, value } if key.as_str().is_none_or(&wanted) => {
                    properties.push((self.expr(key)?, self.value_or_loop(value, key.as_str())?));
                }
                Member::Spread(spread) => return Err(self.unexpected(spread.span, "a spread")),
                Member::Property { .. } | Member::Resource(_) => {}
            }
        }
        Ok(properties)
    }

    fn name(&mut self, expr: &'a Expr) -> Lowered<Value> {
        let id = match self.model.symbol(expr) {
            Some(Symbol::Declared(id)) => id,
            Some(Symbol::Local(local)) => return self.local(expr, local),
            Some(Symbol::Base(_)) => return Ok(self.inherited_values()),
            Some(Symbol::Imported(id, position)) => {
                return Ok(named("variables", self.imported_name(id, position)).into());
            }
            Some(Symbol::Namespace(_) | Symbol::Inherited) | None => {
                return Err(self.unexpected(expr.span, "this name"));
            }
        };
        if let Some(value) = self.inlined.get(&id) {
            if matches!(value, Value::Loop(_)) {
                return Err(self.error(
                    expr.span,
                    "BCP182",
                    "this variable's loop reads resources, which Azure cannot do",
                ));
            }
            if matches!(self.program[id].kind, DeclKind::Assignment(_)) {
                self.require_value(expr, &self.program[id].name.text, value)?;
            }
            return self.copied(expr.span, value.clone());
        }
        let declaration = &self.program[id];
        match declaration.kind {
            DeclKind::Param { .. } => Ok(named("parameters", &declaration.name.text).into()),
            DeclKind::Var { .. } | DeclKind::Assignment(_) => {
                Ok(named("variables", &declaration.name.text).into())
            }
            DeclKind::Import(_) => Ok(self.imports.wildcard_object(id)),
            _ => self.access(expr),
        }
    }

    fn local(&mut self, expr: &Expr, local: NodeId) -> Lowered<Value> {
        let value =
            match self.locals.iter().rev().find(|(id, _)| *id == local).map(|(_, binding)| binding.clone()) {
                Some(Binding::Value(value)) => value,
                Some(Binding::Item(source, index)) => self.expr(source)?.index(index),
                None => {
                    return Err(self.unexpected(expr.span, "a variable of a loop that is used as a whole"));
                }
            };
        self.copied(expr.span, value.into())
    }

    fn call(
        &mut self,
        expr: &'a Expr,
        base: Option<&'a Expr>,
        name: &Ident,
        args: &'a [Expr],
    ) -> Lowered<Value> {
        if self.model.built_in_call(expr).is_some() {
            return self.built_in(expr, name, args);
        }
        let function = match (base, self.model.symbol(base.unwrap_or(expr))) {
            (None, Some(Symbol::Imported(id, position))) => {
                format!("{OWN_NAMESPACE}.{}", self.imported_name(id, position))
            }
            (None, _) => format!("{OWN_NAMESPACE}.{}", name.text),
            (Some(_), Some(Symbol::Namespace(Namespace::This(_)))) => {
                let before = named("target", "full");
                let exists = |before| Arm::call("not", [Arm::call("empty", [before])]);
                return Ok(if name.text == "exists" { exists(before) } else { before }.into());
            }
            (Some(base), symbol) => match symbol.and_then(|symbol| self.imports.member(symbol, &name.text)) {
                Some(function) => function.to_owned(),
                None => return self.nested(expr.span, |this| this.method(base, name, args)),
            },
        };
        Ok(Arm::call(function, self.exprs(args)?).into())
    }

    fn built_in(&mut self, expr: &'a Expr, name: &Ident, args: &'a [Expr]) -> Lowered<Value> {
        if let Some(number) = self.load_variables.get(&expr.id) {
            return Ok(named("variables", &format!("$fxv#{number}")).into());
        }
        if let Some(loaded) = self.model.loaded.get(&expr.id) {
            return self.copied(expr.span, loaded.into());
        }
        match (name.text.as_str(), args) {
            ("any", [inner]) => self.value(inner),
            ("nameof", [inner]) => {
                name_of(inner).map(Value::string).ok_or_else(|| self.unexpected(inner.span, "this name"))
            }
            ("getRoleAssignmentName", [assignment]) => self.role_assignment_name(assignment),
            ("getSecret", _) => self.secret_by_names(expr, args),
            // With arguments these name a scope, and Azure has no such call.
            ("resourceGroup" | "subscription" | "managementGroup", [_, ..]) => Ok(Value::Object(Vec::new())),
            (function, _) => Ok(Arm::call(function, self.exprs(args)?).into()),
        }
    }

    /// Spelled out with functions that every deployment engine has. The algorithm is that of Azure/bicep#20293.
    fn role_assignment_name(&mut self, assignment: &'a Expr) -> Lowered<Value> {
        let mut part = |name: &str| {
            let value = match assignment.unwrapped().property(name) {
                Some(written) => self.expr(written)?,
                None => self.expr(assignment)?.member(name),
            };
            Lowered::Ok(Arm::call("toLower", [value]))
        };
        let segments = |id: Arm| Arm::call("split", [id, Arm::string("/")]);
        // A scope has no empty segment but the first, so this takes off only the slashes at its end.
        let is_kept = Arm::call(
            "or",
            [
                Arm::call("equals", [named("lambdaVariables", "position"), Arm::Integer(0)]),
                Arm::call("not", [Arm::call("empty", [named("lambdaVariables", "segment")])]),
            ],
        );
        let test = Arm::call("lambda", [Arm::string("segment"), Arm::string("position"), is_kept]);
        let scope =
            Arm::call("join", [Arm::call("filter", [segments(part("scope")?), test]), Arm::string("/")]);
        let role = Arm::call("last", [segments(part("roleDefinitionId")?)]);
        Ok(Arm::call("guid", [scope, part("principalId")?, role]).into())
    }
}

fn name_of(expr: &Expr) -> Option<&str> {
    match &expr.unwrapped().kind {
        ExprKind::Name(name) => Some(name),
        ExprKind::Property { name, .. } | ExprKind::Nested { name, .. } => Some(&name.text),
        ExprKind::Index { index, .. } => index.as_str(),
        _ => None,
    }
}
