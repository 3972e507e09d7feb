//! The typed syntax tree.
//!
//! Expressions, types and local variables carry a [`NodeId`], dense within their file, so that a side table
//! is a vector. Declarations, nested resources included, stand in one list and are named by [`DeclId`].

use smol_str::SmolStr;
use tendon_diagnostics::Span;

use super::Token;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId(pub u32);

impl NodeId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct DeclId(pub u32);

impl DeclId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    Bicep,
    Parameters,
}

#[derive(Debug)]
pub struct Program {
    pub kind: FileKind,
    /// In source order; a nested resource follows the resource that holds it.
    pub declarations: Vec<Declaration>,
    pub pragmas: Vec<Pragma>,
    /// In source order, each with its `//` or `/* */`.
    pub comments: Vec<Span>,
    pub(crate) tokens: Vec<Token>,
    /// The values in declarations that need an experimental feature. They are refused, but can be formatted.
    pub(crate) set_aside: Vec<Expr>,
    pub node_count: usize,
}

impl std::ops::Index<DeclId> for Program {
    type Output = Declaration;

    fn index(&self, id: DeclId) -> &Declaration {
        &self.declarations[id.index()]
    }
}

#[derive(Debug)]
pub struct Pragma {
    pub kind: PragmaKind,
    pub codes: Vec<String>,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PragmaKind {
    DisableNextLine,
    Disable,
    Restore,
}

/// A name. The text is empty where the parser found none, and has reported that.
#[derive(Clone, Debug)]
pub struct Ident {
    pub text: SmolStr,
    pub span: Span,
}

#[derive(Debug)]
pub struct Declaration {
    pub id: DeclId,
    /// From the keyword to the end; decorators are outside.
    pub span: Span,
    /// The keyword itself for declarations without a name. For an extension, its alias or built-in name.
    pub name: Ident,
    pub decorators: Vec<Expr>,
    pub kind: DeclKind,
    /// A syntax error was reported inside it.
    pub broken: bool,
}

#[derive(Debug)]
pub enum DeclKind {
    TargetScope(Expr),
    Metadata(Expr),
    Param {
        ty: TypeExpr,
        default: Option<Expr>,
    },
    Var {
        ty: Option<TypeExpr>,
        value: Expr,
    },
    Type(TypeExpr),
    Func(Func),
    Resource(Resource),
    Module(Module),
    Output {
        ty: TypeExpr,
        value: Expr,
    },
    Import(Import),
    Extension(Extension),
    /// `using 'path'`, or `using none` without a path.
    Using(Option<Literal>),
    Extends(Literal),
    /// `param name = value` in a parameters file.
    Assignment(Expr),
    /// Decorators with nothing after them, or a declaration that was refused.
    Missing,
}

/// A string that may not be interpolated: a path or a resource type.
#[derive(Clone, Debug)]
pub struct Literal {
    /// `None` after a syntax error.
    pub text: Option<String>,
    pub span: Span,
}

#[derive(Debug)]
pub struct Func {
    pub params: Vec<(Local, TypeExpr)>,
    pub returns: TypeExpr,
    pub body: Expr,
}

#[derive(Debug)]
pub struct Resource {
    /// As written: a nested resource gives only its last segment, and maybe no version.
    pub ty: Literal,
    pub existing: bool,
    /// The resource in whose body this one is declared.
    pub nested_in: Option<DeclId>,
    pub body: Body,
}

#[derive(Debug)]
pub struct Module {
    pub path: Literal,
    pub body: Body,
}

/// `[for header: if (condition) object]`, where the loop and the condition are optional.
#[derive(Debug)]
pub struct Body {
    pub header: Option<LoopHeader>,
    /// With its parentheses.
    pub condition: Option<Expr>,
    /// An `Object`, or `Missing`.
    pub object: Expr,
    pub span: Span,
}

#[derive(Debug)]
pub struct LoopHeader {
    pub item: Local,
    pub index: Option<Local>,
    pub source: Expr,
}

/// A variable of a loop, lambda or function.
#[derive(Debug)]
pub struct Local {
    pub id: NodeId,
    pub name: Ident,
}

#[derive(Debug)]
pub struct Import {
    /// Empty for `* as alias`, whose alias is the declaration's name.
    pub items: Vec<ImportItem>,
    pub wildcard: bool,
    pub path: Literal,
}

#[derive(Debug)]
pub struct ImportItem {
    pub original: Ident,
    /// The alias, or else the original name.
    pub name: Ident,
}

#[derive(Debug)]
pub struct Extension {
    /// A name such as `az`, or the text of a quoted reference.
    pub spec: Literal,
    pub quoted: bool,
    pub config: Option<Expr>,
}

#[derive(Debug)]
pub struct Expr {
    pub id: NodeId,
    pub span: Span,
    pub kind: ExprKind,
}

#[derive(Debug)]
pub enum ExprKind {
    /// A syntax error, already reported.
    Missing,
    Null,
    Bool(bool),
    /// A minus sign directly before digits is part of the literal.
    Int(i64),
    String(SmolStr),
    /// There is one more text than there are holes.
    Interpolated {
        texts: Vec<SmolStr>,
        holes: Vec<Expr>,
    },
    /// Items may be `Spread`.
    Array(Vec<Expr>),
    Object(Vec<Member>),
    /// `...value`, as an item of an array.
    Spread(Box<Expr>),
    Name(SmolStr),
    /// `base.name` or `base.?name`
    Property {
        base: Box<Expr>,
        name: Ident,
        safe: bool,
    },
    /// `base[index]`, with `?` and `^` after the bracket
    Index {
        base: Box<Expr>,
        index: Box<Expr>,
        safe: bool,
        from_end: bool,
    },
    /// `base::name`
    Nested {
        base: Box<Expr>,
        name: Ident,
    },
    /// `name(args)` or `base.name(args)`
    Call {
        base: Option<Box<Expr>>,
        name: Ident,
        args: Vec<Expr>,
    },
    Unary(UnaryOp, Box<Expr>),
    Binary(BinaryOp, Box<Expr>, Box<Expr>),
    Ternary {
        condition: Box<Expr>,
        then: Box<Expr>,
        otherwise: Box<Expr>,
    },
    /// `value!`
    NonNull(Box<Expr>),
    Paren(Box<Expr>),
    Lambda {
        params: Vec<Local>,
        body: Box<Expr>,
    },
    For {
        header: Box<LoopHeader>,
        body: Box<Expr>,
    },
}

#[derive(Debug)]
pub enum Member {
    /// The key is a `String`, also where it was written as a bare name, or `Interpolated`.
    Property {
        key: Expr,
        value: Expr,
    },
    Spread(Expr),
    Resource(DeclId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnaryOp {
    Not,
    Minus,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryOp {
    Coalesce,
    Or,
    And,
    Equal,
    NotEqual,
    EqualIgnoreCase,
    NotEqualIgnoreCase,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Add,
    Subtract,
    Multiply,
    Divide,
    Modulo,
}

#[derive(Debug)]
pub struct TypeExpr {
    pub id: NodeId,
    pub span: Span,
    pub kind: TypeKind,
}

#[derive(Debug)]
pub enum TypeKind {
    /// A syntax error, already reported.
    Missing,
    Null,
    Bool(bool),
    Int(i64),
    String(SmolStr),
    /// A built-in such as `string`, a declared or imported type, or a namespace.
    Name(SmolStr),
    /// `name<args>` or `base.name<args>`
    Generic {
        base: Option<Box<TypeExpr>>,
        name: Ident,
        args: Vec<TypeExpr>,
    },
    /// `base.name` or `base['name']`
    Property {
        base: Box<TypeExpr>,
        name: Ident,
    },
    /// `base.*`
    AdditionalProperties(Box<TypeExpr>),
    /// `base[2]`
    Index {
        base: Box<TypeExpr>,
        index: i64,
    },
    /// `base[*]`
    Items(Box<TypeExpr>),
    /// `item[]`
    Array(Box<TypeExpr>),
    Object(Vec<TypeMember>),
    Tuple(Vec<TypeItem>),
    Union(Vec<TypeExpr>),
    Nullable(Box<TypeExpr>),
    NonNull(Box<TypeExpr>),
    Paren(Box<TypeExpr>),
}

#[derive(Debug)]
pub struct TypeMember {
    pub decorators: Vec<Expr>,
    /// `None` for `*`.
    pub key: Option<Ident>,
    pub ty: TypeExpr,
    pub span: Span,
}

#[derive(Debug)]
pub struct TypeItem {
    pub decorators: Vec<Expr>,
    pub ty: TypeExpr,
}
