//! The formatter: a parsed file in, its text in Bicep's layout out.
//!
//! `writer` walks the tree with a cursor on the tokens and comments (`pieces`) and makes a `document`, which
//! breaks the lines. Every word and literal is copied from the source. Nothing is bound or checked.

mod declarations;
mod document;
mod expressions;
mod parts;
mod pieces;
mod settings;
mod types;
mod writer;

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;
use tendon_diagnostics::{Diagnostic, Location, SourceFile, Span};

use pieces::{Piece, Role};
use settings::Style;
pub use settings::{IndentKind, NewlineKind, Settings};
use writer::Written;

use crate::syntax::{self, FileKind, Program, TokenKind};
use crate::threads::{in_pool, with_deep_stack};

/// A list that was broken for its width stays broken when it is read again, and that can change the call
/// around it. Nearly every file has settled in the second pass.
const MOST_PASSES: usize = 16;
/// Fewer are done before other threads would have started.
const LEAST_PARTS_FOR_THREADS: usize = 24;

#[derive(Debug)]
pub struct Formatted {
    pub text: String,
    pub warning: Option<Diagnostic>,
}

/// The new text of a file, or of a part of one.
struct Laid {
    /// Without a line break at its end.
    text: String,
    /// The first string whose line breaks have changed.
    changed_string: Option<Span>,
}

/// Whether a diagnostic of the parser means that the tree lacks part of the file.
fn is_obstacle(diagnostic: &Diagnostic) -> bool {
    diagnostic.is_error() && diagnostic.code.as_deref() != Some("experimental-feature")
}

/// The formatted text, or the syntax errors.
pub(crate) fn format(
    file: &Arc<SourceFile>,
    kind: FileKind,
    settings: Settings,
) -> Result<Formatted, Vec<Diagnostic>> {
    let style = Style::from(settings);
    let Laid { mut text, changed_string } = match in_parts(file.text(), kind, &style) {
        Some(laid) => laid,
        None => with_deep_stack(|| whole(file, kind, &style))?,
    };
    if style.final_newline {
        text.push_str(style.newline);
    }
    let warning = changed_string.map(|span| {
        Diagnostic::warning("the line breaks in this string change with those of the file")
            .code("string-line-breaks")
            .help("if the value must keep them, choose them with `newlineKind` or --newline-kind")
            .at(Location::new(file, span))
    });
    Ok(Formatted { text, warning })
}

/// `None` if the text is short, or if a part does not stand on its own.
fn in_parts(text: &str, kind: FileKind, style: &Style) -> Option<Laid> {
    let parts = parts::of(text);
    if parts.len() == 1 {
        return None;
    }
    let lay_out = |part: &Range<usize>| whole(&SourceFile::new("", &text[part.clone()]), kind, style).ok();
    let laid: Vec<Laid> = if parts.len() < LEAST_PARTS_FOR_THREADS {
        with_deep_stack(|| parts.iter().map(lay_out).collect::<Option<_>>())?
    } else {
        in_pool(|| parts.par_iter().map(lay_out).collect::<Option<_>>())?
    };
    let changed_string = parts.iter().zip(&laid).find_map(|(part, laid)| {
        let inside = laid.changed_string?.range();
        Some(Span::new(part.start + inside.start, part.start + inside.end))
    });
    let texts: Vec<&str> = laid.iter().map(|it| it.text.as_str()).filter(|it| !it.is_empty()).collect();
    Some(Laid { text: texts.join(&style.newline.repeat(2)), changed_string })
}

fn whole(file: &Arc<SourceFile>, kind: FileKind, style: &Style) -> Result<Laid, Vec<Diagnostic>> {
    let (program, mut errors) = syntax::parse_without_texts(file, kind);
    errors.retain(is_obstacle);
    if !errors.is_empty() {
        return Err(errors);
    }
    let pieces = pieces::of(file.text(), &program);
    let Some((text, _)) = settled(file.text(), &program, &pieces, style, MOST_PASSES) else {
        let message = format!("`{}` cannot be formatted without changing its meaning", file.path());
        return Err(vec![Diagnostic::error(message).note("the file was left as it is")]);
    };
    Ok(Laid { text, changed_string: changed_string(file.text(), &pieces, style) })
}

/// Lays `source` out, and then the declarations that this has changed, until none changes. `None` if one of
/// them does not read as it did.
fn settled(
    source: &str,
    program: &Program,
    pieces: &[Piece],
    style: &Style,
    passes: usize,
) -> Option<(String, Vec<Written>)> {
    let (text, mut written) = writer::write(source, program, pieces, style);
    let is_changed = |it: &Written| {
        let span = pieces[it.pieces.start].span.to(pieces[it.pieces.end - 1].span);
        let (old, new) = (&source[span.range()], &text[it.place.clone()]);
        // The layout takes no notice of indentation, so it would come out the same again.
        old != new && !differ_only_in_indentation(old.as_bytes(), new.as_bytes())
    };
    let changed: Vec<usize> = (0..written.len()).filter(|&at| is_changed(&written[at])).collect();
    if changed.is_empty() || passes == 1 {
        return Some((text, written));
    }

    let draft: Vec<&str> = changed.iter().map(|&at| &text[written[at].place.clone()]).collect();
    let draft = SourceFile::new("", draft.join("\n"));
    let (again, errors) = syntax::parse_without_texts(&draft, program.kind);
    if errors.iter().any(is_obstacle) {
        return None;
    }
    let new_pieces = pieces::of(draft.text(), &again);
    let (new_text, rewritten) = settled(draft.text(), &again, &new_pieces, style, passes - 1)?;
    let is_same = |(&at, new): (&usize, &Written)| {
        let old = &written[at];
        let (old_pieces, new_pieces) = (&pieces[old.pieces.clone()], &new_pieces[new.pieces.clone()]);
        old.nodes == new.nodes && pieces::say_the_same((source, old_pieces), (draft.text(), new_pieces))
    };
    if changed.len() != rewritten.len() || !changed.iter().zip(&rewritten).all(is_same) {
        return None;
    }

    let mut replacements = changed.into_iter().zip(rewritten).peekable();
    let (mut whole, mut end) = (String::with_capacity(text.len()), 0);
    for (at, declaration) in written.iter_mut().enumerate() {
        let Range { start, end: old_end } = declaration.place;
        whole.push_str(&text[end..start]);
        let own = match replacements.next_if(|(changed, _)| *changed == at) {
            Some((_, new)) => &new_text[new.place],
            None => &text[start..old_end],
        };
        (declaration.place, end) = (whole.len()..whole.len() + own.len(), old_end);
        whole.push_str(own);
    }
    whole.push_str(&text[end..]);
    Some((whole, written))
}

fn differ_only_in_indentation(mut old: &[u8], mut new: &[u8]) -> bool {
    let indentation = |line: &[u8]| line.iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
    while let Some(end) = old.iter().position(|&byte| byte == b'\n') {
        let (line, old_rest) = old.split_at(end + 1);
        let Some(new_rest) = new.strip_prefix(line) else { return false };
        (old, new) = (&old_rest[indentation(old_rest)..], &new_rest[indentation(new_rest)..]);
    }
    old == new
}

/// As in Bicep, the line breaks inside `'''` strings follow those of the file.
fn changed_string(source: &str, pieces: &[Piece], style: &Style) -> Option<Span> {
    use TokenKind::{String, StringHead, StringMiddle, StringTail};
    if style.newline == "\n" && !source.contains('\r') {
        return None;
    }
    let changes = |piece: &&Piece| {
        let text = &source[piece.span.range()];
        matches!(piece.role, Role::Token(String | StringHead | StringMiddle | StringTail))
            && pieces::lines(text).collect::<Vec<_>>().join(style.newline) != text
    };
    Some(pieces.iter().find(changes)?.span)
}
