//! Text in, a typed tree and its syntax errors out. Parsing never fails: what cannot be read is `Missing`.

mod lexer;
mod parser;
mod token;
mod tree;
mod walk;

pub(crate) use lexer::MAX_TOKENS;
pub use parser::{parse, parse_without_texts};
pub(crate) use token::{Kind as TokenKind, Token};
pub use tree::*;
pub(crate) use walk::decorator;

/// How deep expressions and types may nest. Every later pass recurses over them.
pub const MAX_DEPTH: usize = 400;
