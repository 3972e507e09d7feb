//! A file as one list of its tokens, comments and pragmas. Commas and line breaks, which the layout chooses
//! anew, are only noted on the piece that follows them.

use tendon_diagnostics::Span;

use crate::syntax::{Program, TokenKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Token(TokenKind),
    BlockComment,
    LineComment,
    Pragma,
}

#[derive(Clone, Copy, Debug)]
pub struct Piece {
    pub role: Role,
    pub span: Span,
    pub starts_line: bool,
    pub follows_blank_line: bool,
    pub follows_comma: bool,
}

/// Ends with [`TokenKind::End`].
pub fn of(text: &str, program: &Program) -> Vec<Piece> {
    let pieces = Vec::with_capacity(program.tokens.len());
    let mut list = List { text, pieces, end: 0, breaks: 0, follows_comma: false };
    let asides = asides(text, program);
    let (mut asides, mut follows_break) = (asides.as_slice(), false);
    for token in &program.tokens {
        if token.kind == TokenKind::NewLine {
            follows_break = true;
            continue;
        }
        while let [(role, span), rest @ ..] = asides
            && span.start < token.span.start
        {
            list.count_breaks(*span);
            list.add(*role, *span);
            asides = rest;
        }
        if std::mem::take(&mut follows_break) {
            list.count_breaks(token.span);
        }
        match token.kind {
            TokenKind::Comma => (list.end, list.follows_comma) = (token.span.end, true),
            kind => list.add(Role::Token(kind), token.span),
        }
    }
    list.pieces
}

/// The pieces so far, and what has followed the last.
struct List<'a> {
    text: &'a str,
    pieces: Vec<Piece>,
    end: u32,
    breaks: u8,
    follows_comma: bool,
}

impl List<'_> {
    #[inline(always)]
    fn count_breaks(&mut self, next: Span) {
        let space = &self.text.as_bytes()[self.end as usize..next.start as usize];
        self.breaks = self.breaks.max(line_breaks(space));
    }

    #[inline(always)]
    fn add(&mut self, role: Role, span: Span) {
        let Self { breaks, follows_comma, .. } = *self;
        let (starts_line, follows_blank_line) = (breaks > 0, breaks > 1);
        self.pieces.push(Piece { role, span, starts_line, follows_blank_line, follows_comma });
        (self.end, self.breaks, self.follows_comma) = (span.end, 0, false);
    }
}

/// The comments and pragmas, in order.
fn asides(text: &str, program: &Program) -> Vec<(Role, Span)> {
    let comments = program.comments.iter().map(|&span| match text[span.range()].starts_with("//") {
        true => (Role::LineComment, span),
        false => (Role::BlockComment, span),
    });
    let mut asides: Vec<_> =
        comments.chain(program.pragmas.iter().map(|pragma| (Role::Pragma, pragma.span))).collect();
    asides.sort_by_key(|&(_, span)| span);
    asides
}

/// Counts up to two, which make a blank line.
fn line_breaks(space: &[u8]) -> u8 {
    let is_break = |byte: &u8| matches!(byte, b'\r' | b'\n');
    let Some(first) = space.iter().position(is_break) else { return 0 };
    let rest = space[first..].strip_prefix(b"\r\n").unwrap_or(&space[first + 1..]);
    1 + u8::from(rest.iter().any(is_break))
}

/// The parts of `text` between line breaks of any kind.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.split("\r\n").flat_map(|part| part.split(['\r', '\n']))
}

/// Whether two runs of pieces have the same words, signs and comments in the same order. A union may gain or lose
/// its first `|`.
pub fn say_the_same((text, pieces): (&str, &[Piece]), (other_text, others): (&str, &[Piece])) -> bool {
    use TokenKind::{Integer, Name, Pipe, String, StringHead, StringMiddle, StringTail};
    let is_kept = |piece: &&Piece| piece.role != Role::Token(Pipe);
    let mut others = others.iter().filter(is_kept);
    for piece in pieces.iter().filter(is_kept) {
        let Some(other) = others.next().filter(|other| other.role == piece.role) else { return false };
        let texts = || (&text[piece.span.range()], &other_text[other.span.range()]);
        let is_same = match piece.role {
            Role::Pragma => texts().0.split_whitespace().eq(texts().1.split_whitespace()),
            Role::BlockComment
            | Role::LineComment
            | Role::Token(Name | Integer | String | StringHead | StringMiddle | StringTail) => {
                let (one, other) = texts();
                one == other || lines(one).eq(lines(other))
            }
            // A sign is told by its kind.
            Role::Token(_) => true,
        };
        if !is_same {
            return false;
        }
    }
    others.next().is_none()
}
