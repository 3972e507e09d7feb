//! Recursive descent over the tokens.
//!
//! A rule that cannot go on reports why and returns [`Stuck`]. The nearest list item or declaration part
//! then skips to something it knows and stands in a `Missing` node, so that all errors show in one run.

mod declaration;
mod expression;
mod types;

use std::cell::OnceCell;
use std::fmt::Display;
use std::sync::Arc;

use smol_str::SmolStr;
use tendon_diagnostics::{Diagnostic, SourceFile, Span};

use super::lexer::{Texts, Tokens, lex};
use super::token::{Kind, Token};
use super::*;
use crate::report::Report;

const MAX_NAME_LENGTH: usize = 255;

/// An error that has been reported.
struct Stuck;

type Parsed<T> = Result<T, Stuck>;

struct Parser<'a> {
    text: &'a str,
    kind: FileKind,
    tokens: Vec<Token>,
    texts: Vec<SmolStr>,
    mode: Texts,
    at: usize,
    depth: usize,
    nodes: u32,
    declarations: Vec<Declaration>,
    set_aside: Vec<Expr>,
    /// The resource whose body is being read.
    enclosing: Option<DeclId>,
    report: Report,
    /// Counts errors, those left unreported too.
    errors: usize,
    /// Errors before this token follow from an earlier one on the same line.
    quiet_until: usize,
    lacks_bracket: OnceCell<bool>,
}

pub fn parse(file: &Arc<SourceFile>, kind: FileKind) -> (Program, Vec<Diagnostic>) {
    parse_with(Texts::Kept, file, kind)
}

/// The same tree and errors, with every name and string empty. For a caller that copies from the source.
pub fn parse_without_texts(file: &Arc<SourceFile>, kind: FileKind) -> (Program, Vec<Diagnostic>) {
    parse_with(Texts::Dropped, file, kind)
}

fn parse_with(mode: Texts, file: &Arc<SourceFile>, kind: FileKind) -> (Program, Vec<Diagnostic>) {
    let mut report = Report::new(file);
    let Tokens { tokens, texts, comments, pragmas } = lex(file.text(), mode, &mut report);
    let mut parser = Parser {
        text: file.text(),
        kind,
        lacks_bracket: OnceCell::new(),
        tokens,
        texts,
        mode,
        at: 0,
        depth: 0,
        nodes: 0,
        declarations: Vec::new(),
        set_aside: Vec::new(),
        enclosing: None,
        report,
        errors: 0,
        quiet_until: 0,
    };
    parser.file();
    let Parser { declarations, tokens, set_aside, nodes, report, .. } = parser;
    let node_count = nodes as usize;
    (Program { kind, declarations, pragmas, comments, tokens, set_aside, node_count }, report.finish(&[]))
}

impl<'a> Parser<'a> {
    fn peek(&self) -> Kind {
        self.tokens[self.at].kind
    }

    fn ahead(&self, distance: usize) -> Token {
        self.tokens[(self.at + distance).min(self.tokens.len() - 1)]
    }

    fn span(&self) -> Span {
        self.tokens[self.at].span
    }

    /// From `start` to the end of the last token read.
    fn since(&self, start: Span) -> Span {
        let end = self.at.checked_sub(1).map_or(0, |last| self.tokens[last].span.end);
        Span { start: start.start, end: end.max(start.start) }
    }

    fn bump(&mut self) -> Token {
        let token = self.tokens[self.at];
        self.at += usize::from(token.kind != Kind::End);
        token
    }

    fn eat(&mut self, kind: Kind) -> bool {
        let found = self.peek() == kind;
        self.at += usize::from(found);
        found
    }

    /// Reads `kind` also if it starts the next line.
    fn eat_across_lines(&mut self, kind: Kind) -> bool {
        if self.peek() == Kind::NewLine && self.ahead(1).kind == kind {
            self.bump();
        }
        self.eat(kind)
    }

    /// Reports a line break here, and reads on behind it.
    fn refuse_line_break(&mut self, code: &str) {
        if self.peek() == Kind::NewLine && !self.declaration_follows() && self.ahead(1).kind != Kind::End {
            let start = self.span().start;
            self.error_at(Span { start, end: start }, code, "Bicep takes no line break here");
            self.bump();
        }
    }

    /// The text of the token `distance` ahead if it is a name, else nothing.
    #[inline(always)]
    fn word(&self, distance: usize) -> &'a str {
        let token = self.ahead(distance);
        if token.kind == Kind::Name { &self.text[token.span.range()] } else { "" }
    }

    fn eat_word(&mut self, word: &str) -> bool {
        self.word(0) == word && self.eat(Kind::Name)
    }

    fn at_line_end(&self) -> bool {
        matches!(self.peek(), Kind::NewLine | Kind::End)
    }

    #[cold]
    fn error_at(&mut self, span: Span, code: &str, message: impl Into<String>) -> Stuck {
        self.errors += 1;
        if self.at >= self.quiet_until {
            if self.peek() != Kind::Invalid {
                self.report.error(span, code, message);
            }
            let line = self.tokens[self.at..].iter().take_while(|token| token.kind != Kind::NewLine);
            self.quiet_until = self.at + line.count() + 1;
        }
        Stuck
    }

    #[cold]
    fn expected(&mut self, code: &str, what: impl Display) -> Stuck {
        let start = self.span().start;
        let span = if self.at_line_end() { Span { start, end: start } } else { self.span() };
        self.error_at(span, code, format!("expected {what}"))
    }

    fn expect(&mut self, kind: Kind, sign: &str) -> Parsed<()> {
        if self.eat(kind) { Ok(()) } else { Err(self.expected("BCP018", format_args!("`{sign}`"))) }
    }

    fn expect_word(&mut self, word: &str) -> Parsed<()> {
        if self.eat_word(word) { Ok(()) } else { Err(self.expected("BCP012", format_args!("`{word}`"))) }
    }

    /// Skips to the end of the line or to one of `stops`. Brackets that open on the way are skipped whole,
    /// so that the lines inside them are not taken for declarations.
    fn skip_to(&mut self, stops: &[Kind]) {
        let mut open = 0_usize;
        loop {
            match self.peek() {
                Kind::End => return,
                Kind::NewLine if open == 0 || self.declaration_follows() => return,
                kind if open == 0 && stops.contains(&kind) => return,
                Kind::LeftBrace | Kind::LeftBracket | Kind::LeftParen | Kind::StringHead => open += 1,
                Kind::RightBrace | Kind::RightBracket | Kind::RightParen | Kind::StringTail => {
                    open = open.saturating_sub(1);
                }
                _ => {}
            }
            self.bump();
        }
    }

    /// At a line break: whether the next line is plainly a declaration at the margin, as after a bracket
    /// that was never closed.
    fn declaration_follows(&self) -> bool {
        self.ahead(1).span.start == self.span().end
            && matches!(self.ahead(2).kind, Kind::Name | Kind::String)
            && matches!(self.word(1), "param" | "var" | "resource" | "module" | "output" | "type" | "func")
    }

    /// Whether the file opens more brackets than it closes.
    fn lacks_bracket(&self) -> bool {
        let change = |token: &Token| match token.kind {
            Kind::LeftBrace | Kind::LeftBracket | Kind::LeftParen => 1,
            Kind::RightBrace | Kind::RightBracket | Kind::RightParen => -1,
            _ => 0,
        };
        *self.lacks_bracket.get_or_init(|| self.tokens.iter().map(change).sum::<isize>() > 0)
    }

    /// At a line break in a list: whether the list was never closed. A decorator or a resource may be an
    /// item, so those end it only in a file that is sure to lack a bracket.
    fn list_is_left_open(&self) -> bool {
        let next = self.ahead(1);
        match next.kind {
            Kind::At => next.span.start == self.span().end && self.lacks_bracket(),
            _ => self.declaration_follows() && (self.word(1) != "resource" || self.lacks_bracket()),
        }
    }

    /// Runs `rule`; if it is stuck, skips to one of `stops` and gives the span of what was lost.
    fn recover<T>(&mut self, stops: &[Kind], rule: impl FnOnce(&mut Self) -> Parsed<T>) -> Result<T, Span> {
        let (start, depth) = (self.span(), self.depth);
        let result = rule(self);
        self.depth = depth;
        result.map_err(|Stuck| {
            self.skip_to(stops);
            self.since(start)
        })
    }

    /// Counts one more level of the tree. Whoever starts a chain of these restores the depth after it.
    fn descend(&mut self) -> Parsed<()> {
        self.depth += 1;
        if self.depth <= MAX_DEPTH {
            return Ok(());
        }
        Err(self.error_at(self.span(), "nesting-limit", format!("this nests deeper than {MAX_DEPTH} levels")))
    }

    fn node(&mut self) -> NodeId {
        self.nodes += 1;
        NodeId(self.nodes - 1)
    }

    #[inline(always)]
    fn ident(&mut self, code: &str, what: impl Display) -> Parsed<Ident> {
        let (text, span) = (self.word(0), self.span());
        if text.is_empty() {
            return Err(self.expected(code, what));
        }
        if text.len() > MAX_NAME_LENGTH {
            self.error_at(span, "BCP024", format!("a name may have at most {MAX_NAME_LENGTH} characters"));
        }
        self.bump();
        Ok(Ident { text: if self.mode == Texts::Kept { text.into() } else { SmolStr::default() }, span })
    }

    /// A name that is being declared, which a literal cannot be.
    fn new_name(&mut self, code: &str, what: impl Display) -> Parsed<Ident> {
        match self.word(0) {
            "true" | "false" | "null" => Err(self.expected(code, what)),
            _ => self.ident(code, what),
        }
    }

    fn local(&mut self, code: &str, what: impl Display) -> Parsed<Local> {
        Ok(Local { name: self.new_name(code, what)?, id: self.node() })
    }

    /// Reads a string token, and takes its text.
    fn string_text(&mut self) -> SmolStr {
        let token = self.bump();
        self.texts.get_mut(token.text as usize).map(std::mem::take).unwrap_or_default()
    }

    fn integer(&mut self, negative: bool) -> Parsed<i64> {
        let span = self.bump().span;
        let magnitude: Option<u64> = self.text[span.range()].parse().ok();
        let value = magnitude.map(|magnitude| i128::from(magnitude) * if negative { -1 } else { 1 });
        value
            .and_then(|value| i64::try_from(value).ok())
            .ok_or_else(|| self.error_at(span, "BCP010", "this integer does not fit in 64 bits"))
    }

    /// The items of an array, object or the like, after its opening bracket. Commas or line breaks separate.
    fn items(
        &mut self,
        close: Kind,
        sign: &str,
        mut item: impl FnMut(&mut Self) -> Parsed<()>,
    ) -> Parsed<()> {
        let stops = [Kind::Comma, close];
        loop {
            if self.peek() == Kind::NewLine && self.list_is_left_open() {
                return Err(self.expected("BCP018", format_args!("`{sign}`")));
            }
            self.eat(Kind::NewLine);
            if self.peek() == close || self.peek() == Kind::End {
                return self.expect(close, sign);
            }
            _ = self.recover(&stops, &mut item);
            if !self.at_line_end() && !stops.contains(&self.peek()) {
                self.expected("BCP236", "a comma or a line break");
                self.skip_to(&stops);
            }
            if self.eat(Kind::Comma) && self.peek() == Kind::NewLine && self.ahead(1).kind != Kind::End {
                self.error_at(self.span(), "BCP238", "a line break separates already; remove the comma");
            }
        }
    }

    /// The items of an argument list, after its opening bracket. Only commas separate.
    fn arguments(&mut self, close: Kind, sign: &str, mut item: impl FnMut(&mut Self)) -> Parsed<()> {
        if self.eat_across_lines(close) {
            return Ok(());
        }
        loop {
            if !self.declaration_follows() {
                self.eat(Kind::NewLine);
            }
            item(self);
            if self.eat_across_lines(close) {
                return Ok(());
            }
            if self.eat_across_lines(Kind::Comma) {
                continue;
            }
            if self.at_line_end() {
                return self.expect(close, sign);
            }
            self.expected("BCP236", format_args!("a comma or `{sign}`"));
            self.skip_to(&[close]);
            return self.expect(close, sign);
        }
    }

    fn decorators(&mut self) -> Vec<Expr> {
        let mut decorators = Vec::new();
        while self.eat(Kind::At) {
            decorators.push(self.expr_or_missing(&[], |parser| {
                if parser.peek() != Kind::Name {
                    return Err(parser.expected("BCP123", "the name of a decorator"));
                }
                parser.postfix()
            }));
            if !self.at_line_end() {
                self.expected("BCP019", "a line break after the decorator");
            }
            self.eat(Kind::NewLine);
        }
        decorators
    }
}
