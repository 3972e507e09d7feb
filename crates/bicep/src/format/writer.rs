//! Copies tokens to the document one by one, each with the comments around it, and lays out lists.
//!
//! The other modules say which shape the next tokens have. None can skip a comment: it is written before the
//! token that follows it, at the latest.

use std::ops::Range;

use tendon_diagnostics::Span;

use super::document::{Document, Mark};
use super::pieces::{Piece, Role};
use super::settings::Style;
use crate::syntax::{Declaration, Expr, Program, TokenKind};

pub struct Writer<'a> {
    text: &'a str,
    pub program: &'a Program,
    pieces: &'a [Piece],
    at: usize,
    /// Whether a comment on the same line belongs to the token just written.
    holds_comments: bool,
    pub out: Document<'a>,
    /// How many expressions and types have been written.
    pub nodes: usize,
}

/// A declaration at the top of a file, with the `/* */` comments beside it.
pub struct Written {
    pub pieces: Range<usize>,
    /// In the new text.
    pub place: Range<usize>,
    pub nodes: usize,
}

/// What becomes of the blank lines between two tokens. None is kept before a closing bracket.
#[derive(Clone, Copy, PartialEq)]
pub enum Blanks {
    Kept,
    /// After an opening bracket: only those that follow a comment.
    AfterComments,
    Dropped,
}

#[derive(Clone, Copy, PartialEq)]
pub enum List {
    Object,
    Array,
    /// Unlike those above, these two do not stay broken because their author broke them.
    LooseObject,
    LooseArray,
}

/// What decides how the arguments of a call are broken.
pub struct Arguments {
    pub group: Mark,
    /// Comments on lines of their own, or blank lines, stand between them.
    pub are_spaced: bool,
    /// The last has a hard break, and no other has.
    pub only_last_is_broken: bool,
}

pub fn write(text: &str, program: &Program, pieces: &[Piece], style: &Style) -> (String, Vec<Written>) {
    let out = Document::new(text, style);
    let mut writer = Writer { text, program, pieces, at: 0, holds_comments: false, out, nodes: 0 };
    let is_nested = |it: &Declaration| it.as_resource().is_some_and(|it| it.nested_in.is_some());
    let mut written = Vec::new();
    for declaration in program.declarations.iter().filter(|it| !is_nested(it)) {
        writer.gap(Blanks::Kept);
        writer.out.hard_break();
        let (first, before) = (writer.at, writer.out.flush().len());
        writer.declaration(declaration);
        let so_far = writer.out.flush();
        let place = so_far.len() - so_far[before..].trim_start().len()..so_far.len();
        written.push(Written { pieces: first..writer.at, place, nodes: std::mem::take(&mut writer.nodes) });
    }
    writer.gap(Blanks::Kept);
    (writer.out.finish(), written)
}

fn is_closing(kind: TokenKind) -> bool {
    use TokenKind::{End, RightBrace, RightBracket, RightParen};
    matches!(kind, RightBrace | RightBracket | RightParen | End)
}

/// A comment after any other token goes with what follows, if need be on the next line.
fn holds_comments(kind: TokenKind) -> bool {
    use TokenKind::{Bang, Integer, Name, Question, String, StringTail};
    is_closing(kind) || matches!(kind, Name | Integer | String | StringTail | Bang | Question)
}

impl<'a> Writer<'a> {
    /// The place and kind of the next token.
    #[inline(always)]
    fn next(&self) -> (usize, TokenKind) {
        match self.pieces[self.at].role {
            Role::Token(kind) => (self.at, kind),
            _ => self.next_after_comments(),
        }
    }

    #[cold]
    fn next_after_comments(&self) -> (usize, TokenKind) {
        let found = self.pieces[self.at..].iter().enumerate().find_map(|(offset, piece)| match piece.role {
            Role::Token(kind) => Some((self.at + offset, kind)),
            _ => None,
        });
        found.expect("the pieces end with a token that is never passed")
    }

    pub fn peek(&self) -> TokenKind {
        self.next().1
    }

    /// Where the next token starts in the source.
    pub fn offset(&self) -> u32 {
        self.pieces[self.next().0].span.start
    }

    fn source(&self, piece: Piece) -> &'a str {
        &self.text[piece.span.range()]
    }

    /// Where the next token starts together with the `/* */` comments before it on its line.
    fn start_of_next(&self) -> usize {
        let mut start = self.next().0;
        while start > self.at
            && !self.pieces[start].starts_line
            && self.pieces[start - 1].role == Role::BlockComment
        {
            start -= 1;
        }
        start
    }

    /// Whether comments that end a line come before the next token.
    pub fn has_gap(&self) -> bool {
        self.at < self.start_of_next()
    }

    fn is_trailing(&self, role: Role) -> bool {
        let piece = self.pieces[self.at];
        self.holds_comments && piece.role == role && !piece.starts_line && !piece.follows_comma
    }

    #[cold]
    fn comment(&mut self) {
        let piece = self.pieces[self.at];
        self.at += 1;
        if piece.role != Role::Pragma {
            return self.out.copy(piece.span);
        }
        for word in self.source(piece).split_whitespace() {
            self.out.text(word);
            self.out.space();
        }
    }

    /// Writes the comments and blank lines before the next token, where a line may break. Says whether there
    /// were any.
    #[inline(always)]
    pub fn gap(&mut self, blanks: Blanks) -> bool {
        match self.pieces[self.at] {
            Piece { role: Role::Token(_), follows_blank_line: false, .. } => false,
            _ => self.filled_gap(blanks),
        }
    }

    fn filled_gap(&mut self, blanks: Blanks) -> bool {
        let (before, (token, kind)) = (self.out.mark(), self.next());
        let end = if is_closing(kind) { token } else { self.start_of_next() };
        if self.is_trailing(Role::LineComment) {
            self.out.space();
            self.comment();
            self.out.hard_break();
        }
        let first = self.at;
        let keeps_blank = |at: usize| match blanks {
            Blanks::Kept => self.pieces[at].follows_blank_line,
            Blanks::AfterComments => self.pieces[at].follows_blank_line && at > first,
            Blanks::Dropped => false,
        };
        let beside_bracket = if kind == TokenKind::End { end } else { self.start_of_next() };
        for at in first..end {
            if keeps_blank(at) {
                self.out.blank_line();
            } else if at == first || at >= beside_bracket || self.pieces[at].starts_line {
                self.out.hard_break();
            } else {
                self.out.space();
            }
            self.comment();
        }
        if keeps_blank(end) && !is_closing(kind) {
            self.out.blank_line();
        } else if first < end {
            self.out.hard_break();
        }
        self.out.is_broken_since(before)
    }

    #[cold]
    fn leading_comments(&mut self) {
        if self.has_gap() {
            self.gap(Blanks::Dropped);
        }
        let (token, kind) = self.next();
        while self.at < token {
            self.comment();
            if self.at < token || !is_closing(kind) {
                self.out.space();
            }
        }
    }

    /// Writes the comments before the next token, and passes that token without writing it.
    #[inline(always)]
    pub fn skip_token(&mut self) -> (Piece, TokenKind) {
        let (token, kind) = self.next();
        if self.at < token {
            self.leading_comments();
        }
        self.at += usize::from(kind != TokenKind::End);
        self.holds_comments = false;
        (self.pieces[token], kind)
    }

    fn trailing_comments(&mut self, kind: TokenKind) {
        self.holds_comments = holds_comments(kind);
        while self.is_trailing(Role::BlockComment) {
            self.out.space();
            self.comment();
        }
    }

    pub fn token(&mut self) {
        match self.pieces.get(self.at..self.at + 2) {
            Some(&[Piece { role: Role::Token(_), span, .. }, Piece { role: Role::Token(_), .. }]) => {
                self.at += 1;
                self.out.copy(span);
            }
            _ => self.token_beside_comments(),
        }
    }

    #[inline(never)]
    fn token_beside_comments(&mut self) {
        let (piece, kind) = self.skip_token();
        if kind != TokenKind::End {
            self.out.copy(piece.span);
        }
        self.trailing_comments(kind);
    }

    /// Tokens that each have a space after them.
    pub fn words(&mut self, count: usize) {
        for _ in 0..count {
            self.token();
            self.out.space();
        }
    }

    /// The tokens that start before `end`, with nothing between them.
    #[inline(always)]
    pub fn tokens_until(&mut self, end: u32) {
        while self.offset() < end {
            self.token();
        }
    }

    /// A string with holes, in which only the spaces after each `${` are removed.
    pub fn interpolated(&mut self, holes: &[Expr], end: u32) {
        let mut start = self.skip_token().0.span.start as usize;
        for hole in holes {
            let before = &self.text[start..hole.span.start as usize];
            let trimmed = before.trim_end_matches([' ', '\t']);
            let kept = if trimmed.ends_with("${") { trimmed } else { before };
            self.out.copy(Span::new(start, start + kept.len()));
            start = hole.span.start as usize;
        }
        self.out.copy(Span::new(start, end as usize));
        self.at += self.pieces[self.at..].iter().take_while(|piece| piece.span.start < end).count();
        self.trailing_comments(TokenKind::StringTail);
    }

    /// Whether the last token was a `?` and the next is one too, which side by side would be `??`.
    pub fn is_between_question_marks(&self) -> bool {
        self.pieces[self.at - 1..=self.at].iter().all(|piece| piece.role == Role::Token(TokenKind::Question))
    }

    /// After a space if `content` fits there, or else indented on the next line.
    pub fn indented(&mut self, content: impl FnOnce(&mut Self)) {
        let group = self.out.open();
        self.out.indent();
        self.gap(Blanks::Dropped);
        self.out.break_or(" ");
        content(self);
        self.out.dedent();
        self.out.close(group);
    }

    /// After a space, unless comments are in the way.
    pub fn continued(&mut self, content: impl FnOnce(&mut Self)) {
        if self.has_gap() {
            return self.indented(content);
        }
        self.out.space();
        content(self);
    }

    /// Breaks the line if the source does so before the next token.
    pub fn keep_line_break(&mut self) {
        if self.pieces[self.at..=self.next().0].iter().any(|piece| piece.starts_line) {
            self.out.hard_break();
        }
    }

    /// Items between brackets: on one line with commas, or one on each line.
    pub fn list<T>(&mut self, list: List, items: &[T], mut write: impl FnMut(&mut Self, &T)) {
        let padding =
            if matches!(list, List::Object | List::LooseObject) && !items.is_empty() { " " } else { "" };
        self.token();
        let group = self.out.open();
        self.out.indent();
        if matches!(list, List::Object | List::Array) && !items.is_empty() {
            self.keep_line_break();
        }
        for (index, item) in items.iter().enumerate() {
            self.gap(if index == 0 { Blanks::AfterComments } else { Blanks::Kept });
            self.out.break_or(if index == 0 { padding } else { ", " });
            write(self, item);
        }
        self.gap(if items.is_empty() { Blanks::AfterComments } else { Blanks::Kept });
        self.out.dedent();
        if !items.is_empty() || self.out.is_broken_since(group) {
            self.out.break_or(padding);
        }
        self.token();
        self.out.close(group);
    }

    /// Items between parentheses, with commas. The caller closes the group.
    pub fn arguments<T>(&mut self, items: &[T], mut write: impl FnMut(&mut Self, &T)) -> Arguments {
        self.token();
        let group = self.out.open();
        let comments = &self.pieces[self.at..self.next().0];
        if items.is_empty() && comments.iter().all(|piece| piece.role == Role::BlockComment) {
            for index in 0..comments.len() {
                if index > 0 {
                    self.out.space();
                }
                self.comment();
            }
            self.token();
            return Arguments { group, are_spaced: false, only_last_is_broken: false };
        }
        self.out.indent();
        let (mut are_spaced, mut only_last_is_broken) = (false, false);
        for (index, item) in items.iter().enumerate() {
            if index > 0 {
                self.out.text(",");
                self.holds_comments = false;
            }
            are_spaced |= self.gap(if index == 0 { Blanks::AfterComments } else { Blanks::Kept });
            self.out.break_or(if index == 0 { "" } else { " " });
            let was_broken = self.out.is_broken_since(group);
            write(self, item);
            only_last_is_broken = !was_broken && self.out.is_broken_since(group);
        }
        are_spaced |= self.gap(if items.is_empty() { Blanks::AfterComments } else { Blanks::Kept });
        self.out.dedent();
        self.out.break_or("");
        self.token();
        Arguments { group, are_spaced, only_last_is_broken }
    }
}
