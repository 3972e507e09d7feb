//! Writes an expression as Bicep does.

use std::fmt::{self, Write};

use super::Expr;
use super::parse::is_name_character;

pub(crate) fn needs_no_quotes(name: &str) -> bool {
    name.starts_with(char::is_alphabetic) && name.chars().all(is_name_character)
}

impl Expr {
    /// Generic, since writing to a `String` through a formatter takes three times as long.
    pub(super) fn write(&self, out: &mut impl Write) -> fmt::Result {
        match self {
            Self::String(text) if text.as_bytes().contains(&b'\'') => {
                write!(out, "'{}'", text.replace('\'', "''"))
            }
            Self::String(text) => {
                out.write_char('\'')?;
                out.write_str(text)?;
                out.write_char('\'')
            }
            Self::Integer(number) => write!(out, "{number}"),
            Self::Call(name, arguments) => {
                out.write_str(name)?;
                out.write_char('(')?;
                for (position, argument) in arguments.iter().enumerate() {
                    if position > 0 {
                        out.write_str(", ")?;
                    }
                    argument.write(out)?;
                }
                out.write_char(')')
            }
            Self::Member(base, name) => {
                base.write(out)?;
                out.write_char('.')?;
                out.write_str(name)
            }
            Self::Index(base, index) => {
                base.write(out)?;
                out.write_char('[')?;
                index.write(out)?;
                out.write_char(']')
            }
        }
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(f)
    }
}
