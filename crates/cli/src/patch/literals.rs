//! The literals of a Bicep or JSON file, and the file with one of them replaced.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use tendon_arm::{Json, json};
use tendon_bicep::syntax::{Expr, ExprKind, FileKind, Member, parse};
use tendon_diagnostics::{Location, SourceFile, Span};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Language {
    Bicep(FileKind),
    Json,
}

pub(super) struct Document {
    language: Language,
    bytes: Vec<u8>,
    source: Arc<SourceFile>,
}

pub(super) struct Literal {
    /// The property, parameter or variable that it is given to.
    pub name: String,
    span: Span,
}

impl Language {
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_lowercase().as_str() {
            "bicep" => Some(Self::Bicep(FileKind::Bicep)),
            "bicepparam" => Some(Self::Bicep(FileKind::Parameters)),
            "json" | "jsonc" if path.file_stem()? != "bicepconfig" => Some(Self::Json),
            _ => None,
        }
    }

    fn spell(self, value: &Json) -> String {
        let (Self::Bicep(_), Json::String(text)) = (self, value) else { return value.to_string() };
        let escapes =
            [("\\", "\\\\"), ("'", "\\'"), ("${", "\\${"), ("\n", "\\n"), ("\r", "\\r"), ("\t", "\\t")];
        format!(
            "'{}'",
            escapes.iter().fold(text.clone(), |text, (plain, escaped)| text.replace(plain, escaped))
        )
    }
}

impl Document {
    pub fn new(language: Language, shown: String, bytes: Vec<u8>) -> Option<Self> {
        Some(Self { language, source: SourceFile::decode(shown, &bytes).ok()?, bytes })
    }

    /// Those that have this value.
    pub fn literals(&self, value: &Json) -> Vec<Literal> {
        let mut found = Vec::new();
        match self.language {
            Language::Bicep(kind) => {
                for declaration in &parse(&self.source, kind).0.declarations {
                    let name = &declaration.name.text;
                    declaration.expressions().for_each(|it| in_bicep(it, name, value, &mut found));
                }
            }
            Language::Json => {
                let (document, places) =
                    (json::read(&self.source).unwrap_or_default(), json::locate(&self.source));
                in_json(&document, "", "", &mut |pointer, name, leaf| {
                    let place = places.locate(pointer).filter(|_| leaf == value);
                    found.extend(place.map(|it| Literal { name: name.to_owned(), span: it.span }));
                });
            }
        }
        found
    }

    /// `file:line`.
    pub fn place(&self, literal: &Literal) -> String {
        Location::new(&self.source, literal.span).to_string()
    }

    /// All other bytes stay, in whichever encoding the file has.
    pub fn with(&self, literal: &Literal, value: &Json) -> Vec<u8> {
        let (mark, encode): (usize, fn(&str) -> Vec<u8>) = match self.bytes.as_slice() {
            [0xff, 0xfe, ..] => (2, |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect()),
            [0xfe, 0xff, ..] => (2, |text| text.encode_utf16().flat_map(u16::to_be_bytes).collect()),
            [0xef, 0xbb, 0xbf, ..] => (3, |text| text.into()),
            _ => (0, |text| text.into()),
        };
        let Range { start, end } = literal.span.range();
        let [start, end] = [start, end].map(|at| mark + encode(&self.source.text()[..at]).len());
        [&self.bytes[..start], &encode(&self.language.spell(value)), &self.bytes[end..]].concat()
    }
}

fn in_bicep(expression: &Expr, name: &str, value: &Json, found: &mut Vec<Literal>) {
    let is_it = match &expression.kind {
        ExprKind::Bool(flag) => value == flag,
        ExprKind::Int(number) => value == number,
        ExprKind::String(text) => value == text.as_str(),
        ExprKind::Object(members) => {
            for member in members {
                match member {
                    Member::Property { key, value: inner } => {
                        in_bicep(inner, key.as_str().unwrap_or(name), value, found)
                    }
                    Member::Spread(inner) => in_bicep(inner, name, value, found),
                    Member::Resource(_) => {}
                }
            }
            false
        }
        // What decides between two values is not where either came from.
        ExprKind::Ternary { then, otherwise, .. } => {
            [then, otherwise].into_iter().for_each(|it| in_bicep(it, name, value, found));
            false
        }
        _ => {
            expression.for_each_child(|it| in_bicep(it, name, value, found));
            false
        }
    };
    if is_it {
        found.push(Literal { name: name.to_owned(), span: expression.span });
    }
}

fn in_json(value: &Json, pointer: &str, name: &str, visit: &mut dyn FnMut(&str, &str, &Json)) {
    match value {
        Json::Object(members) => {
            for (key, member) in members {
                let name = if ["value", "defaultValue"].contains(&key.as_str()) { name } else { key };
                in_json(member, &json::child_pointer(pointer, key), name, visit);
            }
        }
        Json::Array(items) => {
            items
                .iter()
                .enumerate()
                .for_each(|(at, item)| in_json(item, &format!("{pointer}/{at}"), name, visit));
        }
        leaf => visit(pointer, name, leaf),
    }
}
