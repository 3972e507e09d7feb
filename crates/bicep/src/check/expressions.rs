//! Infers the types of expressions: literals, operators and loops.

use foldhash::HashMap;
use smol_str::SmolStr;

use super::explain::{coded, maybe_null};
use super::types::{Kind, Object, Others, Property, Range, Type};
use super::{Checker, Meaning};
use crate::syntax::{BinaryOp, Expr, ExprKind, LoopHeader, Member, UnaryOp};

/// Interpolation can double a text with each variable. A longer one is only known to be a string.
const MAX_FOLDED_TEXT: usize = 1024;

impl Checker<'_> {
    /// Gives each expression its type, once.
    pub(super) fn infer(&mut self, expr: &Expr) -> Type {
        let mut ty = self.infer_kind(expr);
        if matches!(ty, Type::Union(_)) && self.tested.contains(&self.source(expr)) {
            ty = ty.without_null();
        }
        self.invalid_values += usize::from(ty.is_invalid());
        self.nodes[expr.id.index()] = ty.clone();
        ty
    }

    fn infer_kind(&mut self, expr: &Expr) -> Type {
        match &expr.kind {
            ExprKind::Missing => Type::Invalid,
            ExprKind::Null => Type::Null,
            ExprKind::Bool(value) => Type::Bool(Some(*value)),
            ExprKind::Int(value) => Type::Int(Range::exactly(*value)),
            ExprKind::String(text) => Type::Text(text.as_str().into()),
            ExprKind::Interpolated { texts, holes } => self.interpolated(texts, holes),
            ExprKind::Array(items) => self.array(items),
            ExprKind::Object(members) => self.object(members),
            ExprKind::Spread(inner) | ExprKind::Paren(inner) => self.infer(inner),
            ExprKind::NonNull(inner) => self.infer(inner).without_null(),
            ExprKind::Name(name) => self.name(expr, name),
            ExprKind::Nested { base, name } => {
                self.infer(base);
                self.name(expr, &name.text)
            }
            ExprKind::Property { base, name, safe } => self.property_access(base, name, *safe),
            &ExprKind::Index { ref base, ref index, safe, from_end } => {
                self.index_access(base, index, safe, from_end)
            }
            ExprKind::Call { base, name, args } => self.call(expr, base.as_deref(), name, args),
            ExprKind::Unary(op, operand) => self.unary(expr, *op, operand),
            ExprKind::Binary(op, left, right) => self.binary(expr, *op, left, right),
            ExprKind::Ternary { condition, then, otherwise } => self.ternary(condition, then, otherwise),
            ExprKind::Lambda { body, .. } => {
                self.infer(body);
                self.invalid(
                    expr.span,
                    "BCP242",
                    "a lambda can only be written directly as a function's argument",
                )
            }
            ExprKind::For { header, body } => {
                self.loop_header(header);
                Type::array(self.infer(body))
            }
        }
    }

    fn name(&mut self, expr: &Expr, name: &str) -> Type {
        match self.meaning(expr.id) {
            Meaning::Value(declaration) => self.symbol(declaration),
            Meaning::Local(local) => self.type_of(local).clone(),
            Meaning::Imported(import, original) => self.imported_value(import, original, expr.span),
            Meaning::Wildcard(_) | Meaning::Namespace(_) => Type::of_kind(Kind::Object),
            Meaning::Function(_) => {
                self.invalid(expr.span, "BCP063", format!("`{name}` is a function, and must be called"))
            }
            Meaning::Type(_) => self.invalid(expr.span, "BCP288", format!("`{name}` is a type, not a value")),
            Meaning::Opaque => Type::Any,
            Meaning::Unbound | Meaning::Broken => Type::Invalid,
        }
    }

    fn ternary(&mut self, condition: &Expr, then: &Expr, otherwise: &Expr) -> Type {
        let (verdict, outer) = (self.condition(condition), self.tested.len());
        condition.walk(&mut |part| {
            if self.type_of(part.id).is_nullable() {
                self.tested.push(self.source(part));
            }
        });
        let branches = [self.infer(then), self.infer(otherwise)];
        self.tested.truncate(outer);
        match (verdict, branches) {
            (Type::Bool(Some(true)), [taken, _]) | (Type::Bool(Some(false)), [_, taken]) => taken,
            (Type::Invalid, _) => Type::Invalid,
            (_, branches) => Type::join(branches),
        }
    }

    pub(super) fn condition(&mut self, condition: &Expr) -> Type {
        match self.infer(condition) {
            ty if ty.may_be(&[Kind::Bool]) => ty,
            ty => self.invalid(condition.span, "BCP046", format!("a condition must be a `bool`, not `{ty}`")),
        }
    }

    /// Gives the loop's variables their types, and tells whether the array is sound.
    pub(super) fn loop_header(&mut self, header: &LoopHeader) -> bool {
        let mut source = self.infer(&header.source);
        if !source.may_be(&[Kind::Array]) {
            source =
                self.invalid(header.source.span, "BCP137", format!("a loop needs an array, not `{source}`"));
        } else if source.is_nullable() {
            self.report.add(header.source.span, maybe_null(&Type::of_kind(Kind::Array)));
        }
        self.nodes[header.item.id.index()] = source.item();
        if let Some(index) = &header.index {
            self.nodes[index.id.index()] = Type::INT;
        }
        !source.is_invalid()
    }

    fn interpolated(&mut self, texts: &[SmolStr], holes: &[Expr]) -> Type {
        let values: Vec<_> = holes.iter().map(|hole| self.infer(hole)).collect();
        let length: Option<usize> = values.iter().map(|value| value.as_text().map(str::len)).sum();
        if length.is_some_and(|length| length <= MAX_FOLDED_TEXT) {
            let values = values.iter().filter_map(Type::as_text).chain([""]);
            let text: String = texts.iter().zip(values).flat_map(|(text, value)| [text, value]).collect();
            return Type::Text(text.into());
        }
        Type::STRING.bounded(Some(texts.iter().map(|text| text.chars().count() as i64).sum()), None)
    }

    fn array(&mut self, items: &[Expr]) -> Type {
        let (mut types, mut is_tuple) = (Vec::with_capacity(items.len()), true);
        for item in items {
            let ty = self.infer(item);
            if matches!(item.kind, ExprKind::Spread(_)) {
                is_tuple = false;
                let spread = self.spread(item, ty, Kind::Array);
                // Of these items only the kind is held to the expected type, since they are often filtered.
                types.push(if spread.is_invalid() { spread } else { spread.item().widened() });
            } else {
                types.push(ty);
            }
        }
        if is_tuple { Type::Tuple(types.into()) } else { Type::array(Type::join(types)) }
    }

    fn spread(&mut self, expr: &Expr, ty: Type, kind: Kind) -> Type {
        if ty.may_be(&[kind]) {
            return ty;
        }
        let wanted = Type::of_kind(kind);
        self.invalid(expr.span, "BCP402", format!("only an `{wanted}` can be spread here, not `{ty}`"))
    }

    fn object(&mut self, members: &[Member]) -> Type {
        let mut built = Literal::default();
        built.properties.reserve_exact(members.len());
        built.places.reserve(members.len());
        for member in members {
            match member {
                Member::Property { key, value } => match (self.infer(key), self.infer(value)) {
                    (Type::Text(name), ty) => {
                        if built.set(Property::required(name.clone(), ty), key.as_str().is_some()) {
                            self.report.add(
                                key.span,
                                coded("BCP025", format!("`{name}` is set twice in this object")),
                            );
                        }
                    }
                    _ => built.is_open = true,
                },
                Member::Spread(value) => {
                    let ty = self.infer(value);
                    built.spread(&self.spread(value, ty, Kind::Object));
                }
                Member::Resource(_) => {}
            }
        }
        Object::new(built.properties, if built.is_open { Others::Typed(Type::Any) } else { Others::None })
            .into()
    }

    fn unary(&mut self, expr: &Expr, op: UnaryOp, operand: &Expr) -> Type {
        let (symbol, kind) = if op == UnaryOp::Not { ("!", Kind::Bool) } else { ("-", Kind::Int) };
        match self.infer(operand) {
            Type::Invalid => Type::Invalid,
            ty if !ty.may_be(&[kind]) => {
                self.invalid(expr.span, "BCP044", format!("`{symbol}` cannot be applied to `{ty}`"))
            }
            Type::Bool(value) => Type::Bool(value.map(|value| !value)),
            ty if ty.is_nullable() => {
                self.report.add(operand.span, maybe_null(&Type::of_kind(kind)));
                Type::of_kind(kind)
            }
            _ => Type::of_kind(kind),
        }
    }

    fn binary(&mut self, expr: &Expr, op: BinaryOp, left: &Expr, right: &Expr) -> Type {
        let operands = [left, right];
        let (left, right) = (self.infer(left), self.infer(right));
        if left.is_invalid() || right.is_invalid() {
            return Type::Invalid;
        }
        let kinds = operand_kinds(op);
        if !kinds.is_empty() && !kinds.iter().any(|&kind| left.may_be(&[kind]) && right.may_be(&[kind])) {
            let message = format!("`{}` cannot be applied to `{left}` and `{right}`", op.symbol());
            let mut diagnostic = coded("BCP045", message);
            if op == BinaryOp::Add && left.kind() == Some(Kind::String) {
                diagnostic = diagnostic.help("join strings by interpolation: `'${a}${b}'`");
            }
            self.report.add(expr.span, diagnostic);
            return Type::Invalid;
        }
        if let Some(operand) =
            operands.iter().find(|it| !kinds.is_empty() && self.type_of(it.id).is_nullable())
        {
            self.report.add(operand.span, maybe_null(&self.type_of(operand.id).widened()));
        }
        if matches!(op, BinaryOp::Divide | BinaryOp::Modulo) && right.as_int() == Some(0) {
            // The branch may never be taken, and then Azure does not mind.
            self.report.warning(expr.span, "BCP410", "this divides by zero");
        }
        binary_result(op, left, right)
    }
}

/// An object literal, as far as it has been read.
#[derive(Default)]
struct Literal {
    properties: Vec<Property>,
    /// Where each name is, and whether it was written as a plain key.
    places: HashMap<SmolStr, (usize, bool)>,
    is_open: bool,
    /// The properties before this one have lost their types to a spread.
    overridden: usize,
}

impl Literal {
    /// Tells whether the same key has now been written twice.
    fn set(&mut self, property: Property, is_written: bool) -> bool {
        let next = self.properties.len();
        let (at, was_written) = self.places.entry(property.name.clone()).or_insert((next, false));
        let is_repeated = *was_written && is_written;
        *was_written |= is_written;
        match self.properties.get_mut(*at) {
            Some(earlier) => earlier.ty = if is_repeated { Type::Invalid } else { Type::Any },
            None => self.properties.push(property),
        }
        is_repeated
    }

    fn spread(&mut self, ty: &Type) {
        match ty.as_object().filter(|object| object.is_closed()) {
            Some(object) => object.properties().iter().for_each(|it| _ = self.set(it.clone(), false)),
            None => {
                self.properties[self.overridden..].iter_mut().for_each(|earlier| earlier.ty = Type::Any);
                (self.overridden, self.is_open) = (self.properties.len(), true);
            }
        }
    }
}

/// Both operands must be of the same one of these kinds. None stands for any operands.
fn operand_kinds(op: BinaryOp) -> &'static [Kind] {
    use BinaryOp::*;
    match op {
        Coalesce | Equal | NotEqual => &[],
        Or | And => &[Kind::Bool],
        EqualIgnoreCase | NotEqualIgnoreCase => &[Kind::String],
        Less | LessOrEqual | Greater | GreaterOrEqual => &[Kind::Int, Kind::String],
        Add | Subtract | Multiply | Divide | Modulo => &[Kind::Int],
    }
}

/// Works out what literals settle, because a branch that is never taken may have any type.
fn binary_result(op: BinaryOp, left: Type, right: Type) -> Type {
    use BinaryOp::*;
    let ints = left.as_int().zip(right.as_int());
    let int = |apply: fn(i64, i64) -> Option<i64>| {
        Type::Int(ints.and_then(|(a, b)| apply(a, b)).map_or(Range::ALL, Range::exactly))
    };
    let compare = |holds: fn(&i64, &i64) -> bool| Type::Bool(ints.map(|(a, b)| holds(&a, &b)));
    match op {
        Coalesce if left.is_null() => right,
        Coalesce if left.is_nullable() => Type::join([left.without_null(), right]),
        Coalesce => left,
        Or | And => match (left, right) {
            (Type::Bool(Some(a)), Type::Bool(Some(b))) => {
                Type::Bool(Some(if op == Or { a || b } else { a && b }))
            }
            _ => Type::BOOL,
        },
        Equal | NotEqual if left.is_scalar_literal() && right.is_scalar_literal() => {
            Type::Bool(Some(left.same(&right) == (op == Equal)))
        }
        Equal | NotEqual | EqualIgnoreCase | NotEqualIgnoreCase => Type::BOOL,
        Less => compare(i64::lt),
        LessOrEqual => compare(i64::le),
        Greater => compare(i64::gt),
        GreaterOrEqual => compare(i64::ge),
        Add => int(i64::checked_add),
        Subtract => int(i64::checked_sub),
        Multiply => int(i64::checked_mul),
        Divide => int(i64::checked_div),
        Modulo => int(i64::checked_rem),
    }
}
