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
    /// Most of a line stands as it did in the source. This is such a stretch, which follows `parts` and still grows.
    stretch: Span,
    is_stretch_spaced: bool,
    /// Of all parts so far, if nothing broke.
    width: usize,
    hard_breaks: usize,
    /// Whether each group is broken that is open while parts go on the page.
    outer: Vec<bool>,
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
            margin: style.newline.repeat(2),
            column: 0,
            level: 0,
            owed: Owed::Nothing,
        };
        let parts = Vec::with_capacity(512);
        Self {
            page,
            parts,
            stretch: Span::default(),
            is_stretch_spaced: false,
            width: 0,
            hard_breaks: 0,
            outer: Vec::new(),
        }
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
        self.end_stretch();
        self.width += self.flat_width(&part);
        self.parts.push(part);
    }

    #[inline(always)]
    fn end_stretch(&mut self) {
        let stretch = std::mem::take(&mut self.stretch);
        if stretch.start < stretch.end {
            self.width += self.page.width_of(stretch);
            self.parts.push(Part::Copy(stretch));
        }
        if std::mem::take(&mut self.is_stretch_spaced) {
            self.width += 1;
            self.parts.push(Part::Space);
        }
    }

    /// `text` is ASCII.
    pub fn text(&mut self, text: &'a str) {
        self.push(Part::Text(text));
    }

    #[inline(always)]
    pub fn copy(&mut self, span: Span) {
        let Span { start, end } = self.stretch;
        let goes_on = match self.is_stretch_spaced {
            true => span.start == end + 1 && self.page.source.as_bytes().get(end as usize) == Some(&b' '),
            false => span.start == end,
        };
        if start == end && !self.is_stretch_spaced {
            self.stretch = span;
        } else if start < end && goes_on {
            (self.stretch.end, self.is_stretch_spaced) = (span.end, false);
        } else {
            self.start_stretch(span);
        }
    }

    #[inline(never)]
    fn start_stretch(&mut self, span: Span) {
        self.end_stretch();
        self.stretch = span;
    }

    pub fn space(&mut self) {
        self.is_stretch_spaced = true;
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
        self.end_stretch();
        let group = self.mark();
        self.push(Part::Open(Fit::Never));
        group
    }

    pub fn close(&mut self, group: Mark) {
        self.end_stretch();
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
        self.end_stretch();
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
        self.end_stretch();
        let (style, page, outer) = (self.page.style, &mut self.page, &mut self.outer);
        let mut broken = true;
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
    /// Two line breaks, and the deepest indentation so far.
    margin: String,
    column: usize,
    level: usize,
    owed: Owed,
}

impl Page<'_> {
    /// Bicep counts UTF-16 units.
    #[inline]
    fn width_of(&self, span: Span) -> usize {
        if self.is_ascii { (span.end - span.start) as usize } else { self.utf16_width_of(span) }
    }

    #[cold]
    fn utf16_width_of(&self, span: Span) -> usize {
        self.source[span.range()].encode_utf16().count()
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

    #[inline(always)]
    fn start(&mut self, width: usize) {
        self.column = self.next_column() + width;
        match std::mem::replace(&mut self.owed, Owed::Nothing) {
            Owed::Space => self.out.push(' '),
            Owed::Line { level, blank } if !self.out.is_empty() => {
                let Style { newline, indent, .. } = self.style;
                let end = 2 * newline.len() + level * indent.len();
                while self.margin.len() < end {
                    self.margin.push_str(indent);
                }
                self.out.push_str(&self.margin[if blank { 0 } else { newline.len() }..end]);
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
