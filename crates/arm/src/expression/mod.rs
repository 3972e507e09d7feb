//! The syntax of template expressions: text to tree and back. Nothing here evaluates.

mod parse;
mod print;

use std::borrow::Cow;

pub use parse::{MAX_DEPTH, SyntaxError};
pub(crate) use print::needs_no_quotes;

/// An expression. `Display` writes it as Bicep does, without the brackets around it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expr {
    String(String),
    Integer(i64),
    /// The name keeps its spelling, though Azure ignores its case. A user function's is `namespace.name`.
    Call(String, Vec<Expr>),
    /// `base.name`
    Member(Box<Expr>, String),
    /// `base[index]`
    Index(Box<Expr>, Box<Expr>),
}

/// Whether Azure evaluates this string of a template, be it a value or a key.
pub fn is_expression(text: &str) -> bool {
    text.starts_with('[') && text.ends_with(']') && !text.starts_with("[[")
}

/// Reads a string of a template. A literal gives [`Expr::String`], less its `[[` escape.
pub fn parse(text: &str) -> Result<Expr, SyntaxError> {
    if is_expression(text) {
        parse::expression(&text[1..text.len() - 1])
    } else {
        Ok(Expr::String(unescape(text).to_owned()))
    }
}

/// The value of a template string that is no expression.
pub fn unescape(literal: &str) -> &str {
    if literal.starts_with("[[") && literal.ends_with(']') { &literal[1..] } else { literal }
}

/// The template string whose value is `value`.
pub fn escape(value: &str) -> Cow<'_, str> {
    if value.starts_with('[') && value.ends_with(']') { format!("[{value}").into() } else { value.into() }
}

impl Expr {
    pub fn string(text: impl Into<String>) -> Self {
        Self::String(text.into())
    }

    pub fn call(name: impl Into<String>, arguments: impl IntoIterator<Item = Expr>) -> Self {
        Self::Call(name.into(), arguments.into_iter().collect())
    }

    /// `self.name` where the name allows it, else `self['name']`.
    pub fn member(self, name: impl Into<String>) -> Self {
        self.index(Self::string(name))
    }

    /// `self[index]`, or `self.index` for a string that allows it.
    pub fn index(self, index: Expr) -> Self {
        match index {
            Self::String(name) if print::needs_no_quotes(&name) => Self::Member(Box::new(self), name),
            index => Self::Index(Box::new(self), Box::new(index)),
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(text) => Some(text),
            _ => None,
        }
    }

    /// The arguments, if this is a call of `function`.
    pub fn as_call(&self, function: &str) -> Option<&[Expr]> {
        match self {
            Self::Call(name, arguments) if name.eq_ignore_ascii_case(function) => Some(arguments),
            _ => None,
        }
    }

    /// The string that stands for this in a template: a plain literal if it can be, else `[...]`.
    pub fn to_template_string(&self) -> String {
        match self {
            Self::String(text) => escape(text).into_owned(),
            _ => {
                let mut text = String::with_capacity(96);
                text.push('[');
                self.write(&mut text).expect("a string takes any text");
                text + "]"
            }
        }
    }

    pub fn children(&self) -> impl Iterator<Item = &Expr> {
        let (first, rest): (Option<&Expr>, &[Expr]) = match self {
            Self::String(_) | Self::Integer(_) => (None, &[]),
            Self::Call(_, arguments) => (None, arguments),
            Self::Member(base, _) => (Some(base), &[]),
            Self::Index(base, index) => (Some(base), std::slice::from_ref(index)),
        };
        first.into_iter().chain(rest)
    }

    pub fn children_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        let (first, rest): (Option<&mut Expr>, &mut [Expr]) = match self {
            Self::String(_) | Self::Integer(_) => (None, &mut []),
            Self::Call(_, arguments) => (None, arguments),
            Self::Member(base, _) => (Some(base), &mut []),
            Self::Index(base, index) => (Some(base), std::slice::from_mut(index)),
        };
        first.into_iter().chain(rest)
    }

    /// Whether `test` holds for this or any expression inside it.
    pub fn any(&self, test: &mut impl FnMut(&Expr) -> bool) -> bool {
        test(self) || self.children().any(|child| child.any(test))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bicep_spelling_round_trips() {
        for text in [
            "plain",
            "[[escaped]",
            "[[unclosed",
            "[-3]",
            "[format('it''s {0}', parameters('a').b['c-d'][add(1, -2)].$e)]",
            "[__bicep.greet(createArray())]",
        ] {
            assert_eq!(parse(text).unwrap().to_template_string(), text);
        }
    }

    #[test]
    fn members_are_quoted_only_if_they_must_be() {
        let expr = Expr::call("f", []).member("a1").member("a b").member("");
        assert_eq!(expr.to_string(), "f().a1['a b']['']");
    }

    #[test]
    fn depth_is_limited_for_calls_and_for_chains() {
        let calls = format!("[{}1{}]", "f(".repeat(100_000), ")".repeat(100_000));
        let chain = format!("[f(){}]", ".a".repeat(100_000));
        for text in [calls, chain] {
            assert!(parse(&text).unwrap_err().to_string().contains("nested more than"));
        }
    }
}
