//! The types that the checker gives to values, and whether one fits another. Nothing here knows syntax.

mod display;
mod fit;
mod interface;
mod object;
mod provided;
mod template;

use std::sync::{Arc, OnceLock};

use smol_str::SmolStr;

pub(crate) use fit::{Mismatch, Problem, Step, mismatches};
pub(crate) use interface::{Declared, Export, Interface, Signature};
pub(crate) use object::{Access, Nature, Object, Others, Property, Tagged};
pub(crate) use provided::{Direction, Provided};
pub(crate) use template::Template;

/// An inferred union with more members than this is widened, which keeps joining linear.
const MAX_UNION: usize = 64;
/// A declared union can double with each type that builds on it. Past this size nothing is known of it.
const MAX_DECLARED_UNION: usize = 4096;

#[derive(Clone)]
pub(crate) enum Type {
    /// Nothing is known, so everything is accepted.
    Any,
    /// Like `Any`, for a value whose mistake has been reported.
    Invalid,
    /// Has no values: the result of `fail()`, or an item of `[]`.
    Never,
    Null,
    Bool(Option<bool>),
    Int(Range),
    String {
        length: Range,
        secure: bool,
    },
    Text(SmolStr),
    Array(Arc<Type>, Range),
    Tuple(Arc<[Type]>),
    Object(Arc<Object>),
    Tagged(Arc<Tagged>),
    /// Two or more members, none of them a union.
    Union(Arc<[Type]>),
    /// A type inside its own definition. The cycle is never freed; there is one for each recursive type.
    Recursive(Arc<OnceLock<Type>>),
    /// From resource type data, and not yet decoded. All threads count their uses of that data in one place, which a
    /// clone of this leaves alone.
    Provided(Arc<Provided>),
}

/// The kinds of value that a template tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Null,
    Bool,
    Int,
    String,
    Array,
    Object,
}

/// The values of an integer, or the lengths of a string or array. Both ends belong to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Range {
    pub min: i64,
    pub max: i64,
}

impl Range {
    pub const ALL: Self = Self { min: i64::MIN, max: i64::MAX };

    pub fn exactly(value: i64) -> Self {
        Self { min: value, max: value }
    }

    pub fn narrowed(self, min: Option<i64>, max: Option<i64>) -> Self {
        Self { min: min.unwrap_or(self.min), max: max.unwrap_or(self.max) }
    }

    pub fn single(self) -> Option<i64> {
        (self.min == self.max).then_some(self.min)
    }
}

impl Type {
    pub const BOOL: Self = Self::Bool(None);
    pub const INT: Self = Self::Int(Range::ALL);
    pub const STRING: Self = Self::String { length: Range::ALL, secure: false };

    pub fn array(item: Self) -> Self {
        Self::Array(Arc::new(item), Range::ALL)
    }

    pub fn dictionary(value: Self) -> Self {
        Object::new(Vec::new(), Others::Typed(value)).into()
    }

    pub fn of_kind(kind: Kind) -> Self {
        match kind {
            Kind::Null => Self::Null,
            Kind::Bool => Self::BOOL,
            Kind::Int => Self::INT,
            Kind::String => Self::STRING,
            Kind::Array => Self::array(Self::Any),
            Kind::Object => Self::dictionary(Self::Any),
        }
    }

    /// The type that a built-in name stands for.
    pub fn built_in(name: &str) -> Option<Self> {
        Some(match name {
            "any" => Self::Any,
            "bool" => Self::BOOL,
            "int" => Self::INT,
            "string" => Self::STRING,
            "array" => Self::of_kind(Kind::Array),
            "object" => Self::of_kind(Kind::Object),
            _ => return None,
        })
    }

    /// A union of exactly these members, as a declaration lists them.
    pub fn one_of(members: impl IntoIterator<Item = Self>) -> Self {
        let mut flat = Vec::new();
        for member in members {
            match member {
                Self::Any | Self::Invalid => return member,
                Self::Never => {}
                Self::Union(_) if flat.len() > MAX_DECLARED_UNION => return Self::Any,
                Self::Union(inner) => flat.extend(inner.iter().cloned()),
                member => flat.push(member),
            }
        }
        match flat.len() {
            0 | 1 => flat.pop().unwrap_or(Self::Never),
            _ => Self::Union(flat.into()),
        }
    }

    /// The type of a value that is one of several.
    pub fn join(types: impl IntoIterator<Item = Self>) -> Self {
        let all = Self::one_of(types);
        let Self::Union(members) = &all else { return all };
        if members.len() > MAX_UNION {
            return all.widened();
        }
        let is_first = |&(at, member): &(usize, &Self)| !members[..at].iter().any(|it| it.same(member));
        Self::one_of(members.iter().enumerate().filter(is_first).map(|(_, member)| member.clone()))
    }

    /// Only the kind, if there is just one.
    pub fn widened(&self) -> Self {
        self.kind().map_or(Self::Any, Self::of_kind)
    }

    pub fn or_null(self) -> Self {
        if self.is_nullable() { self } else { Self::one_of([self, Self::Null]) }
    }

    pub fn without_null(&self) -> Self {
        match self {
            Self::Union(members) => Self::one_of(members.iter().filter(|it| !it.is_null()).cloned()),
            _ => self.clone(),
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn is_nullable(&self) -> bool {
        self.members().iter().any(Self::is_null)
    }

    pub fn is_invalid(&self) -> bool {
        matches!(self, Self::Invalid)
    }

    /// The members of a union, or the type alone.
    pub fn members(&self) -> &[Self] {
        match self {
            Self::Union(members) => members,
            _ => std::slice::from_ref(self),
        }
    }

    /// The same type with its outermost level spelled out: never `Recursive` or `Provided`, though the
    /// members of a union still may be.
    pub fn resolved(&self) -> Self {
        match self {
            Self::Recursive(definition) => definition.get().cloned().unwrap_or(Self::Any),
            Self::Provided(provided) => provided.decoded(),
            _ => self.clone(),
        }
    }

    /// Ties the knot of a recursive type. One that is nothing but itself has no meaning.
    pub fn define(definition: &OnceLock<Self>, ty: &Self) {
        let is_alias = ty.members().iter().any(|member| matches!(member, Self::Recursive(_)));
        _ = definition.set(if is_alias { Self::Any } else { ty.clone() });
    }

    /// The kind that all values have, leaving `null` aside unless it is the only one.
    pub fn kind(&self) -> Option<Kind> {
        match self {
            Self::Any | Self::Invalid | Self::Never => None,
            Self::Null => Some(Kind::Null),
            Self::Bool(_) => Some(Kind::Bool),
            Self::Int(_) => Some(Kind::Int),
            Self::String { .. } | Self::Text(_) => Some(Kind::String),
            Self::Array(..) | Self::Tuple(_) => Some(Kind::Array),
            Self::Object(_) | Self::Tagged(_) => Some(Kind::Object),
            Self::Recursive(definition) => definition.get()?.kind(),
            Self::Provided(provided) => provided.kind(),
            Self::Union(members) => {
                let mut kinds = members.iter().filter(|it| !it.is_null()).map(Self::kind);
                let first = kinds.next().unwrap_or(Some(Kind::Null))?;
                kinds.all(|kind| kind == Some(first)).then_some(first)
            }
        }
    }

    /// Whether every value, `null` aside, may be of one of `kinds`.
    pub fn may_be(&self, kinds: &[Kind]) -> bool {
        self.without_null().members().iter().all(|it| it.kind().is_none_or(|kind| kinds.contains(&kind)))
    }

    /// The type of any one item of an array.
    pub fn item(&self) -> Self {
        match self.without_null().resolved() {
            Self::Array(item, _) => (*item).clone(),
            Self::Tuple(items) if !items.is_empty() => Self::join(items.iter().cloned()),
            Self::Invalid => Self::Invalid,
            // Bicep knows nothing of the items of `list ?? []`, and published modules rely on that.
            _ => Self::Any,
        }
    }

    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn as_int(&self) -> Option<i64> {
        match self {
            Self::Int(range) => range.single(),
            _ => None,
        }
    }

    pub fn as_object(&self) -> Option<&Object> {
        match self {
            Self::Object(object) => Some(object),
            _ => None,
        }
    }

    pub fn is_scalar_literal(&self) -> bool {
        matches!(self, Self::Null | Self::Bool(Some(_)) | Self::Text(_)) || self.as_int().is_some()
    }

    /// A quick test: equal types that were built apart may be taken for different ones.
    pub fn same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) | (Self::Any, Self::Any) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Int(a), Self::Int(b)) => a == b,
            (Self::String { length: a, .. }, Self::String { length: b, .. }) => a == b,
            (Self::Text(a), Self::Text(b)) => a == b,
            (Self::Array(a, m), Self::Array(b, n)) => m == n && (Arc::ptr_eq(a, b) || a.same(b)),
            (Self::Tuple(a), Self::Tuple(b)) => Arc::ptr_eq(a, b),
            (Self::Object(a), Self::Object(b)) => Arc::ptr_eq(a, b),
            (Self::Tagged(a), Self::Tagged(b)) => Arc::ptr_eq(a, b),
            (Self::Union(a), Self::Union(b)) => Arc::ptr_eq(a, b),
            (Self::Recursive(a), Self::Recursive(b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }

    /// Applies `change` to each member, for a decorator on a type that may be nullable.
    pub fn map_members(&self, change: impl Fn(&Self) -> Self) -> Self {
        Self::one_of(self.members().iter().map(change))
    }

    /// Narrows the values of an integer, or the length of a string or array.
    pub fn bounded(&self, min: Option<i64>, max: Option<i64>) -> Self {
        if min.or(max).is_none() {
            return self.clone();
        }
        self.map_members(|member| match member {
            Self::Int(range) if range.single().is_none() => Self::Int(range.narrowed(min, max)),
            &Self::String { length, secure } => Self::String { length: length.narrowed(min, max), secure },
            Self::Array(item, length) => Self::Array(Arc::clone(item), length.narrowed(min, max)),
            _ => member.clone(),
        })
    }

    pub fn secured(&self) -> Self {
        self.map_members(|member| match member {
            &Self::String { length, .. } => Self::String { length, secure: true },
            Self::Object(object) => Object::clone(object).secured().into(),
            _ => member.clone(),
        })
    }

    /// Whether the value as a whole is declared secure.
    pub fn is_secure(&self) -> bool {
        self.members().iter().any(|member| match member {
            Self::String { secure, .. } => *secure,
            Self::Object(object) => object.is_secure,
            _ => false,
        })
    }

    /// The type that a list of allowed values leaves. On an array, a list of anything but arrays
    /// restricts the items.
    pub fn restricted(&self, allowed: Vec<Self>) -> Self {
        let restricts_items = allowed.iter().any(|value| value.kind() != Some(Kind::Array));
        let values = Self::one_of(allowed);
        let restricted = match self.without_null().resolved() {
            // Without type data, a type taken from a resource may be an array or not.
            unknown if unknown.kind().is_none() => return self.clone(),
            Self::Array(_, length) if restricts_items => Self::Array(Arc::new(values), length),
            _ => values,
        };
        if self.is_nullable() { restricted.or_null() } else { restricted }
    }
}

impl From<Object> for Type {
    fn from(object: Object) -> Self {
        Self::Object(Arc::new(object))
    }
}
