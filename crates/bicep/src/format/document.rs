//! Text with the places where it may break, and the choice of those breaks.
//!
//! A group stays on one line if it holds no hard break and its own text fits. Unlike in most printers of
//! this kind, what follows the group on its line does not count, because it does not in Bicep's.

use tendon_diagnostics::Span;

use super::pieces::lines;
use super::settings::Style;

enum Part<'a> {
    Text(&'a str),
    /// A stretch of the source. If it spans lines, all of them count towards its width.
    Copy(Span),
    /// Dropped at the start and the end of a line.
    Space,
    /// A line break if its group is broken, or else this text.
    Break(&'static str),
    HardBreak,
    BlankLine,
    OnlyIfBroken(&'static str),
    Open(Fit),
    Close,
    /// These two count only in a broken group.
    Indent,
    Dedent,
}

#[derive(Clone, Copy, PartialEq)]
enum Fit {
    Always,
    IfRoomFor(usize),
    Never,
}

pub struct Document<'a> {
    page: Page<'a>,
    /// Those that are not on the page yet.
    parts: Vec<Part<'a>>,
    /// Of all parts so far, if nothing broke.
    width: usize,
    hard_breaks: usize,
}

/// A place in a document.
#[derive(Clone, Copy)]
pub struct Mark {
    part: usize,
    width: usize,
    hard_breaks: usize,
}

impl<'a> Document<'a> {
    pub fn new(source: &'a str, style: &'a Style) -> Self {
        let page = Page {
            source,
            style,
            is_ascii: source.is_ascii(),
            keeps_line_breaks: style.newline == "\n" && !source.contains('\r'),
            out: String::with_capacity(source.len() + source.len() / 2),
            column: 0,
            level: 0,
            owed: Owed::Nothing,
        };
        Self { page, parts: Vec::new(), width: 0, hard_breaks: 0 }
    }

    #[inline(always)]
    fn flat_width(&self, part: &Part<'_>) -> usize {
        match part {
            Part::Text(text) | Part::Break(text) => text.len(),
            Part::Copy(span) => self.page.width_of(*span),
            Part::Space => 1,
            _ => 0,
        }
    }

    #[inline(always)]
    fn push(&mut self, part: Part<'a>) {
        self.width += self.flat_width(&part);
        self.parts.push(part);
    }

    /// `text` is ASCII.
    pub fn text(&mut self, text: &'a str) {
        self.push(Part::Text(text));
    }

    /// Most of a line stands as it did in the source, and is then one part.
    #[inline]
    pub fn copy(&mut self, span: Span) {
        self.width += self.page.width_of(span);
        let between = |before: &Span| &self.page.source.as_bytes()[before.end as usize..span.start as usize];
        match &mut self.parts[..] {
            [.., Part::Copy(before)] if before.end == span.start => before.end = span.end,
            [.., Part::Copy(before), Part::Space] if between(before) == b" " => {
                before.end = span.end;
                self.parts.pop();
            }
            _ => self.parts.push(Part::Copy(span)),
        }
    }

    pub fn space(&mut self) {
        self.push(Part::Space);
    }

    pub fn break_or(&mut self, text: &'static str) {
        self.push(Part::Break(text));
    }

    /// Breaks every group around it. Breaks that follow each other are one.
    pub fn hard_break(&mut self) {
        self.hard_breaks += 1;
        self.push(Part::HardBreak);
    }

    pub fn blank_line(&mut self) {
        self.hard_break();
        self.push(Part::BlankLine);
    }

    pub fn only_if_broken(&mut self, text: &'static str) {
        self.push(Part::OnlyIfBroken(text));
    }

    pub fn indent(&mut self) {
        self.push(Part::Indent);
    }

    pub fn dedent(&mut self) {
        self.push(Part::Dedent);
    }

    pub fn mark(&self) -> Mark {
        Mark { part: self.parts.len(), width: self.width, hard_breaks: self.hard_breaks }
    }

    pub fn is_broken_since(&self, mark: Mark) -> bool {
        self.hard_breaks > mark.hard_breaks
    }

    pub fn open(&mut self) -> Mark {
        let group = self.mark();
        self.push(Part::Open(Fit::Never));
        group
    }

    pub fn close(&mut self, group: Mark) {
        match self.is_broken_since(group) {
            true => self.close_as(group, Fit::Never),
            false => self.close_as(group, Fit::IfRoomFor(self.width - group.width)),
        }
    }

    /// The group's own breaks are never taken. The groups in it choose for themselves.
    pub fn close_unbroken(&mut self, group: Mark) {
        self.close_as(group, Fit::Always);
    }

    /// Like [`Self::close_unbroken`], if there is room for the text up to the first break that is certain.
    pub fn close_hugging(&mut self, group: Mark) {
        let is_certain = |part: &Part| matches!(part, Part::HardBreak | Part::Open(Fit::Never));
        let first_line = self.parts[group.part + 1..].iter().take_while(|part| !is_certain(part));
        self.close_as(group, Fit::IfRoomFor(first_line.map(|part| self.flat_width(part)).sum()));
    }

    fn close_as(&mut self, group: Mark, fit: Fit) {
        self.parts[group.part] = Part::Open(fit);
        self.push(Part::Close);
    }

    /// Chooses the breaks of all parts so far, among which no group is open. Gives the text up to here.
    pub fn flush(&mut self) -> &str {
        let (style, page) = (self.page.style, &mut self.page);
        let (mut broken, mut outer) = (true, Vec::new());
        for part in self.parts.drain(..) {
            match part {
                Part::Text(text) => page.write(text),
                Part::Copy(span) => page.copy(span),
                Part::Space => page.space(),
                Part::Break(text) if !broken => page.write(text),
                Part::Break(_) | Part::HardBreak => page.new_line(false),
                Part::BlankLine => page.new_line(true),
                Part::OnlyIfBroken(text) if broken => page.write(text),
                Part::Indent if broken => page.level += 1,
                Part::Dedent if broken => page.level -= 1,
                Part::OnlyIfBroken(_) | Part::Indent | Part::Dedent => {}
                Part::Open(fit) => {
                    outer.push(broken);
                    broken = match fit {
                        Fit::Always => false,
                        Fit::IfRoomFor(width) => page.next_column() + width > style.width,
                        Fit::Never => true,
                    };
                }
                Part::Close => broken = outer.pop().unwrap_or(true),
            }
        }
        &page.out
    }

    pub fn finish(mut self) -> String {
        self.flush();
        self.page.out
    }
}

/// White space is written only once text follows it.
#[derive(Clone, Copy)]
enum Owed {
    Nothing,
    Space,
    Line { level: usize, blank: bool },
}

struct Page<'a> {
    source: &'a str,
    style: &'a Style,
    is_ascii: bool,
    /// Whether those inside strings and comments are of the wanted kind already.
    keeps_line_breaks: bool,
    out: String,
    column: usize,
    level: usize,
    owed: Owed,
}

impl Page<'_> {
    /// Bicep counts UTF-16 units.
    #[inline]
    fn width_of(&self, span: Span) -> usize {
        if self.is_ascii { span.range().len() } else { self.source[span.range()].encode_utf16().count() }
    }

    fn space(&mut self) {
        if matches!(self.owed, Owed::Nothing) {
            self.owed = Owed::Space;
        }
    }

    fn new_line(&mut self, blank: bool) {
        let blank = blank || matches!(self.owed, Owed::Line { blank: true, .. });
        self.owed = Owed::Line { level: self.level, blank };
    }

    fn next_column(&self) -> usize {
        match self.owed {
            Owed::Nothing => self.column,
            Owed::Space => self.column + 1,
            Owed::Line { level, .. } => level * self.style.indent.len(),
        }
    }

    fn start(&mut self, width: usize) {
        self.column = self.next_column() + width;
        match std::mem::replace(&mut self.owed, Owed::Nothing) {
            Owed::Space => self.out.push(' '),
            Owed::Line { level, blank } if !self.out.is_empty() => {
                (0..=u8::from(blank)).for_each(|_| self.out.push_str(self.style.newline));
                (0..level).for_each(|_| self.out.push_str(&self.style.indent));
            }
            Owed::Line { .. } | Owed::Nothing => {}
        }
    }

    fn write(&mut self, text: &str) {
        if !text.is_empty() {
            self.start(text.len());
            self.out.push_str(text);
        }
    }

    fn copy(&mut self, span: Span) {
        let text = &self.source[span.range()];
        self.start(self.width_of(span));
        if self.keeps_line_breaks {
            self.out.push_str(text);
        } else {
            self.out.push_str(&lines(text).collect::<Vec<_>>().join(self.style.newline));
        }
    }
}
