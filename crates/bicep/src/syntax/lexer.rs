//! Cuts text into tokens. Comments and pragmas are listed apart; line breaks are tokens, because they separate.

use smol_str::SmolStr;
use tendon_diagnostics::Span;

use super::token::{Kind, Token};
use super::{Pragma, PragmaKind};
use crate::report::Report;

/// The tree takes 100 times the memory of `1,`, so the size of a file is not limit enough.
pub const MAX_TOKENS: usize = 2_000_000;

/// Most of a file is names, and a lookup takes half as long as the comparisons.
static IN_NAME: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0_u8);
    while byte.is_ascii() {
        table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_';
        byte += 1;
    }
    table
};

#[derive(Default)]
pub struct Tokens {
    /// Ends with [`Kind::End`].
    pub tokens: Vec<Token>,
    pub texts: Vec<SmolStr>,
    pub comments: Vec<Span>,
    pub pragmas: Vec<Pragma>,
}

/// What becomes of the text of names and strings.
#[derive(Clone, Copy, PartialEq)]
pub enum Texts {
    Kept,
    Dropped,
}

#[derive(Clone, Copy, PartialEq)]
enum Quote {
    Single,
    /// `'''`, after as many `$` as it takes to open a hole. With none there are no holes.
    Triple(usize),
}

/// A `${` whose `}` has not come yet.
struct Hole {
    quote: Quote,
    braces: usize,
}

struct Lexer<'a> {
    text: &'a str,
    mode: Texts,
    at: usize,
    holes: Vec<Hole>,
    /// For the string that is being decoded.
    buffer: String,
    out: Tokens,
    report: &'a mut Report,
}

pub fn lex(text: &str, mode: Texts, report: &mut Report) -> Tokens {
    let out = Tokens { tokens: Vec::with_capacity(text.len() / 3), ..Tokens::default() };
    let mut lexer = Lexer { text, mode, at: 0, holes: Vec::new(), buffer: String::new(), out, report };
    while lexer.at < text.len() {
        lexer.step();
        if lexer.out.tokens.len() > MAX_TOKENS {
            let message = format!("this file has more than {MAX_TOKENS} words and signs, the limit");
            lexer.error(lexer.at, "size-limit", message);
            // Half a file would only give errors about the other half.
            lexer.out.tokens.clear();
            break;
        }
    }
    lexer.push(Kind::End, text.len());
    lexer.out
}

impl<'a> Lexer<'a> {
    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    fn skip_while(&mut self, wanted: impl Fn(u8) -> bool) {
        let (bytes, mut at) = (self.text.as_bytes(), self.at);
        while at < bytes.len() && wanted(bytes[at]) {
            at += 1;
        }
        self.at = at;
    }

    fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> &'a str {
        let start = self.at;
        self.skip_while(wanted);
        &self.text[start..self.at]
    }

    #[inline(always)]
    fn push(&mut self, kind: Kind, start: usize) {
        let text = self.out.texts.len() as u32;
        self.out.tokens.push(Token { kind, span: Span::new(start, self.at), text });
    }

    #[cold]
    fn error(&mut self, start: usize, code: &'static str, message: impl Into<String>) {
        self.report.error(Span::new(start, self.at), code, message);
    }

    fn step(&mut self) {
        self.skip_while(|byte| matches!(byte, b' ' | b'\t'));
        let start = self.at;
        match self.rest() {
            [] => {}
            [b'\r' | b'\n', ..] => self.line_break(),
            [b'/', b'/', ..] => {
                self.skip_while(|byte| !is_line_break(byte));
                self.out.comments.push(Span::new(start, self.at));
            }
            [b'/', b'*', ..] => self.block_comment(),
            [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => {
                self.skip_while(|byte| IN_NAME[usize::from(byte)]);
                self.push(Kind::Name, start);
            }
            [b'0'..=b'9', ..] => {
                self.skip_while(|byte| byte.is_ascii_digit());
                self.push(Kind::Integer, start);
            }
            [b'\'' | b'$', ..] => self.open_string(),
            [b'#', ..] if self.pragma() => {}
            rest => match Kind::sign(rest) {
                Some((kind, length)) => self.sign(kind, length),
                None => self.invalid(),
            },
        }
    }

    fn line_break(&mut self) {
        let start = self.at;
        while self.holes.pop_if(|hole| hole.quote == Quote::Single).is_some() {
            self.error(start, "BCP004", "the line ends inside a string's `${...}`");
            self.push(Kind::StringTail, start);
            self.out.texts.push(SmolStr::default());
        }
        self.skip_while(is_line_break);
        if self.out.tokens.last().is_none_or(|last| last.kind != Kind::NewLine) {
            self.push(Kind::NewLine, start);
        }
    }

    #[cold]
    fn block_comment(&mut self) {
        let start = self.at;
        let length = self.text[start + 2..].find("*/");
        self.at = length.map_or(self.text.len(), |length| start + length + 4);
        if length.is_none() {
            self.error(start, "BCP002", "this comment is never closed with `*/`");
        }
        self.out.comments.push(Span::new(start, self.at));
    }

    fn sign(&mut self, kind: Kind, length: usize) {
        let start = self.at;
        self.at += length;
        match (kind, self.holes.last_mut()) {
            (Kind::RightBrace, Some(&mut Hole { quote, braces: 0 })) => {
                self.holes.pop();
                return self.string_piece(start, quote, [Kind::StringMiddle, Kind::StringTail]);
            }
            (Kind::RightBrace, Some(hole)) => hole.braces -= 1,
            (Kind::LeftBrace, Some(hole)) => hole.braces += 1,
            _ => {}
        }
        self.push(kind, start);
    }

    #[cold]
    fn invalid(&mut self) {
        let start = self.at;
        let character = self.text[start..].chars().next().unwrap_or_default();
        self.at += character.len_utf8();
        match character {
            '"' => self.error(start, "BCP103", "Bicep writes strings in single quotes, not double quotes"),
            '‘' | '’' | '“' | '”' => {
                self.error(start, "BCP001", format!("`{character}` is a typographic quote; Bicep needs `'`"))
            }
            _ if character.is_ascii_graphic() || character.is_alphanumeric() => {
                self.error(start, "BCP001", format!("`{character}` has no meaning here"))
            }
            _ => {
                let code = character as u32;
                self.error(
                    start,
                    "BCP001",
                    format!("the character U+{code:04X} has no meaning outside a string"),
                )
            }
        }
        self.push(Kind::Invalid, start);
    }

    /// Reads a pragma, if one starts here. It must be the first thing on its line.
    #[cold]
    fn pragma(&mut self) -> bool {
        let start = self.at;
        let is_word = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_');
        let word = self.rest()[1..].split(|&byte| !is_word(byte)).next().unwrap_or_default();
        let kind = match word {
            b"disable-next-line" => PragmaKind::DisableNextLine,
            b"disable-diagnostics" => PragmaKind::Disable,
            b"restore-diagnostics" => PragmaKind::Restore,
            _ => return false,
        };
        if self.out.tokens.last().is_some_and(|last| last.kind != Kind::NewLine) {
            return false;
        }
        self.at += 1 + word.len();
        let mut codes = Vec::new();
        while !self.take_while(|byte| matches!(byte, b' ' | b'\t')).is_empty() {
            codes.extend(Some(self.take_while(is_word)).filter(|code| !code.is_empty()).map(str::to_owned));
        }
        if codes.is_empty() {
            self.error(start, "BCP226", "this pragma needs at least one code, such as `BCP081`");
        }
        self.out.pragmas.push(Pragma { kind, codes, span: Span::new(start, self.at) });
        true
    }

    fn open_string(&mut self) {
        let start = self.at;
        let dollars = self.take_while(|byte| byte == b'$').len();
        let quote = match self.rest() {
            [b'\'', b'\'', b'\'', b'\r', b'\n', ..] => (Quote::Triple(dollars), 5),
            [b'\'', b'\'', b'\'', b'\n', ..] => (Quote::Triple(dollars), 4),
            [b'\'', b'\'', b'\'', ..] => (Quote::Triple(dollars), 3),
            _ if dollars == 0 => (Quote::Single, 1),
            _ => {
                self.error(start, "BCP001", "`$` has no meaning here");
                return self.push(Kind::Invalid, start);
            }
        };
        self.at += quote.1;
        self.string_piece(start, quote.0, [Kind::StringHead, Kind::String]);
    }

    fn string_piece(&mut self, start: usize, quote: Quote, [before_hole, last]: [Kind; 2]) {
        self.buffer.clear();
        let opens_hole = match quote {
            Quote::Single => self.single_line_text(start),
            Quote::Triple(dollars) => self.multi_line_text(start, dollars),
        };
        if opens_hole {
            self.holes.push(Hole { quote, braces: 0 });
        }
        self.push(if opens_hole { before_hole } else { last }, start);
        if self.mode == Texts::Kept {
            self.out.texts.push(SmolStr::new(&self.buffer));
        }
    }

    #[inline(always)]
    fn keep(&mut self, text: &str) {
        if self.mode == Texts::Kept {
            self.buffer.push_str(text);
        }
    }

    /// Reads up to the closing quote or a hole, and says whether it was a hole.
    fn single_line_text(&mut self, start: usize) -> bool {
        loop {
            let plain = self.take_while(|byte| !matches!(byte, b'\'' | b'\\' | b'$' | b'\r' | b'\n'));
            self.keep(plain);
            match self.rest() {
                [b'\'', ..] => self.at += 1,
                [b'$', b'{', ..] => {
                    self.at += 2;
                    return true;
                }
                [b'$', ..] => {
                    self.at += 1;
                    self.keep("$");
                    continue;
                }
                [b'\\', ..] => {
                    let escaped = self.escape();
                    self.buffer.extend(escaped);
                    continue;
                }
                [] => self.error(start, "BCP003", "this string is never closed with `'`"),
                _ => self.error(start, "BCP004", "the line ends before this string is closed with `'`"),
            }
            return false;
        }
    }

    fn escape(&mut self) -> Option<char> {
        let start = self.at;
        self.at += 1;
        let character = match self.rest().first() {
            Some(b'n') => '\n',
            Some(b'r') => '\r',
            Some(b't') => '\t',
            Some(&byte @ (b'\\' | b'\'' | b'$')) => char::from(byte),
            Some(b'u') => return self.unicode_escape(start),
            _ => {
                let known = r"`\\`, `\'`, `\$`, `\n`, `\r`, `\t` and `\u{...}`";
                self.error(start, "BCP006", format!("unknown escape; a string may hold {known}"));
                return None;
            }
        };
        self.at += 1;
        Some(character)
    }

    fn unicode_escape(&mut self, start: usize) -> Option<char> {
        // A character outside the basic plane may be written as its two UTF-16 halves.
        let character = self.code_point().and_then(|first| match first {
            0xD800..0xDC00 if self.rest().starts_with(b"\\u") => {
                self.at += 1;
                let halves = [first as u16, u16::try_from(self.code_point()?).ok()?];
                char::decode_utf16(halves).next()?.ok()
            }
            _ => char::from_u32(first),
        });
        if character.is_none() {
            self.error(start, "BCP133", r"expected a Unicode character between `\u{0}` and `\u{10FFFF}`");
        }
        character
    }

    /// Reads `u{hex}`.
    fn code_point(&mut self) -> Option<u32> {
        self.at += 1;
        self.rest().starts_with(b"{").then(|| self.at += 1)?;
        let digits = self.take_while(|byte| byte.is_ascii_hexdigit());
        self.rest().starts_with(b"}").then(|| self.at += 1)?;
        u32::from_str_radix(digits, 16).ok()
    }

    fn multi_line_text(&mut self, start: usize, dollars: usize) -> bool {
        loop {
            let plain = self.take_while(|byte| !matches!(byte, b'\'' | b'$'));
            self.keep(plain);
            let Some(&sign) = self.rest().first() else {
                self.error(start, "BCP140", "this string is never closed with `'''`");
                return false;
            };
            let run = self.take_while(|byte| byte == sign);
            if sign == b'\'' && run.len() >= 3 {
                self.keep(&run[3..]);
                return false;
            }
            if sign == b'$' && (1..=run.len()).contains(&dollars) && self.rest().starts_with(b"{") {
                self.keep(&run[dollars..]);
                self.at += 1;
                return true;
            }
            self.keep(run);
        }
    }
}

fn is_line_break(byte: u8) -> bool {
    matches!(byte, b'\r' | b'\n')
}
