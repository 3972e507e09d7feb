//! A folded plan as text. It is folded no further than it takes to fit a page.

use std::collections::HashSet;

use anstyle::Style;
use tendon_plan::Action;

use super::{ByModule, Detail, Entry, Section, module_name, own_source, scope_of, sections};
use crate::render::layout::{Line, WIDTH, width};
use crate::render::text::{BOLD, DIM, colour};
use crate::render::{View, consents, mark, summary};

const PLAIN: Style = Style::new();
const ENTRY_INDENT: usize = 4;
const DETAIL_INDENT: usize = 8;
/// Past this many changes, the properties of new resources would never fit.
const MOST_DESCRIBED: usize = 60;

#[derive(Clone, Copy)]
struct Level {
    by_scope: bool,
    by_module: ByModule,
    /// Lines for the names of one entry, unless it removes something.
    name_lines: usize,
    details: usize,
    creates: Creates,
}

#[derive(Clone, Copy, PartialEq)]
enum Creates {
    Described,
    Named,
    /// Those of a section are one entry, with a count for each type.
    Counted,
}

const fn level(
    by_scope: bool,
    by_module: ByModule,
    name_lines: usize,
    details: usize,
    creates: Creates,
) -> Level {
    Level { by_scope, by_module, name_lines, details, creates }
}

/// From the one that tells most.
const LEVELS: [Level; 13] = [
    level(true, ByModule::Call, 30, 40, Creates::Described),
    level(true, ByModule::Call, 4, 12, Creates::Described),
    level(true, ByModule::Call, 30, 40, Creates::Named),
    level(true, ByModule::Call, 2, 8, Creates::Named),
    level(true, ByModule::Call, 1, 4, Creates::Counted),
    level(true, ByModule::Outermost, 1, 4, Creates::Counted),
    level(false, ByModule::Outermost, 1, 6, Creates::Named),
    level(false, ByModule::Outermost, 1, 4, Creates::Counted),
    level(false, ByModule::Outermost, 1, 2, Creates::Counted),
    level(false, ByModule::Outermost, 1, 1, Creates::Counted),
    level(true, ByModule::No, 1, 2, Creates::Counted),
    level(false, ByModule::No, 1, 2, Creates::Counted),
    level(false, ByModule::No, 1, 1, Creates::Counted),
];
const BRIEFEST: Level = level(false, ByModule::No, 1, 0, Creates::Counted);

impl<'a> View<'a> {
    /// In `room` lines if that can be.
    pub(in crate::render) fn folded_changes(&self, room: usize) -> Vec<String> {
        let is_large = self.changes().nth(MOST_DESCRIBED).is_some();
        let Some(briefest) = self.at_level(BRIEFEST, room) else {
            // Where the deletes alone overflow the page, nothing is won by hiding the rest.
            let overflowing = level(false, ByModule::Outermost, 1, 4, Creates::Counted);
            return self.at_level(overflowing, usize::MAX).unwrap_or_default();
        };
        let mut levels = LEVELS.iter().filter(|level| !is_large || level.creates != Creates::Described);
        levels.find_map(|level| self.at_level(*level, room)).unwrap_or(briefest)
    }

    fn at_level(&self, level: Level, room: usize) -> Option<Vec<String>> {
        let (mut lines, mut scope) = (Vec::new(), None);
        let sections = sections(self.changes(), level.by_scope, level.by_module);
        for section in &sections {
            if level.by_scope && scope.replace(&section.scope) != Some(&section.scope) {
                let name = section
                    .scope
                    .as_ref()
                    .map_or("a scope that is not known yet".to_owned(), |it| self.names.scope(it));
                lines.extend(Line::new(0, 2).words(0, BOLD, &format!("In {name}")).draw(false));
            }
            if !section.calls.is_empty() || !level.by_scope {
                lines.extend(self.section_heading(section, level).draw(false));
            }
            let is_counted = |entry: &&Entry<'_>| level.creates == Creates::Counted && is_plain_create(entry);
            let (mut counted, mut others): (Vec<_>, Vec<_>) = section.entries.iter().partition(is_counted);
            if counted.len() == 1 {
                others.insert(0, counted.remove(0));
            }
            lines.extend(counts(&counted));
            for entry in others {
                lines.extend(self.entry(entry, level, section.calls.is_empty()));
                if lines.len() > room {
                    return None;
                }
            }
        }
        if lines.len() > room { None } else { Some(lines) }
    }

    fn section_heading(&self, section: &Section<'a>, level: Level) -> Line {
        let source = section.calls.last().and_then(|call| call.source.as_deref()).unwrap_or_default();
        if level.by_scope {
            return Line::new(2, 4).piece(0, PLAIN, &module_name(section.calls)).piece(2, DIM, source);
        }
        let changes = section.entries.iter().flat_map(|entry| &entry.changes);
        let scopes: HashSet<_> = changes.filter_map(|change| scope_of(change)).collect();
        let place = match (scopes.len(), scopes.iter().next()) {
            (1, Some(only)) => only.to_string(),
            (0, _) => "a scope that is not known yet".to_owned(),
            (number, _) => summary::count(number, "scope"),
        };
        let words = match section.calls {
            [] => format!("In {place}"),
            calls => format!("In {}, in {place}", module_name(calls)),
        };
        Line::new(0, 2).words(0, BOLD, &words).piece(2, DIM, source)
    }

    fn entry(&self, entry: &Entry<'a>, level: Level, shows_source: bool) -> Vec<String> {
        let first = entry.first();
        let mut line = start(first.action);
        if let [only] = entry.changes.as_slice() {
            let name = only.id.as_ref().map_or_else(|| self.names.change(only), |id| self.names.distinct(id));
            line = line.words(1, PLAIN, &name).piece(2, PLAIN, consents::marks(only));
        } else {
            line = line.piece(1, PLAIN, &format!("{} {}", entry.changes.len(), entry.kind()));
            line = line.piece(1, PLAIN, consents::marks(first));
            let room = (WIDTH * level.name_lines)
                .saturating_sub(line.width() + DETAIL_INDENT * (level.name_lines - 1));
            let names = self.entry_names(entry, room, str::to_owned);
            line = line.words(2, PLAIN, &names);
        }
        let source = own_source(first).unwrap_or_default();
        let is_shared = entry.changes.iter().all(|change| own_source(change) == Some(source));
        if shows_source && is_shared && line.width() + width(source) + 2 <= WIDTH {
            line = line.piece(2, DIM, source);
        }
        let mut lines = line.draw(false);
        let details = self.details(entry, level.details, level.creates == Creates::Described);
        let indented = || Line::new(DETAIL_INDENT, DETAIL_INDENT + 2);
        lines.extend(details.vital.iter().flat_map(|text| indented().words(0, PLAIN, text).draw(false)));
        for detail in &details.shown {
            let whose = self.whose(detail, entry, 36, str::to_owned);
            let (sign, text) = detail.text(WIDTH - DETAIL_INDENT - 4 - width(&whose));
            let line = match detail.is_property() {
                true => indented().piece(0, colour(sign), &sign.to_string()).piece(1, PLAIN, &text),
                false => indented().words(0, PLAIN, &text),
            };
            lines.extend(line.piece(2, DIM, &whose).draw(false));
        }
        lines.extend(details.rest.iter().flat_map(|text| indented().words(0, DIM, text).draw(false)));
        lines
    }

    /// Which of an entry's changes have a detail, unless all have it as it stands.
    pub(in crate::render) fn whose(
        &self,
        detail: &Detail<'a>,
        entry: &Entry<'a>,
        room: usize,
        quote: fn(&str) -> String,
    ) -> String {
        let (number, is_all) = (detail.changes.len(), detail.changes.len() == entry.changes.len());
        let names = self.some_names(&detail.changes, room, quote);
        match (detail.varies, is_all) {
            (false, true) => String::new(),
            (true, true) if number == 1 => "(and the like)".to_owned(),
            (true, true) => "(or the like, in each)".to_owned(),
            (true, false) => format!("(or the like, in {number} of them)"),
            (false, false) if names.is_empty() => format!("(in {number} of them)"),
            (false, false) => format!("({names})"),
        }
    }
}

fn start(action: Action) -> Line {
    let (sign, word) = mark(action);
    Line::new(ENTRY_INDENT, DETAIL_INDENT).piece(0, colour(sign).bold(), &format!("{sign} {word:<8}"))
}

/// A create that takes nothing away with it.
fn is_plain_create(entry: &Entry<'_>) -> bool {
    let is_new = |change: &&tendon_plan::Change| {
        change.reason == tendon_plan::Motive::New && change.diffs.iter().all(|diff| !diff.undeclared)
    };
    entry.first().action == Action::Create && entry.changes.iter().all(is_new)
}

fn counts(entries: &[&Entry<'_>]) -> Vec<String> {
    if entries.is_empty() {
        return Vec::new();
    }
    let mut line = start(Action::Create);
    for (index, entry) in entries.iter().enumerate() {
        let comma = if index + 1 < entries.len() { "," } else { "" };
        line = line.piece(1, PLAIN, &format!("{} {}{comma}", entry.changes.len(), entry.kind()));
    }
    line.draw(false)
}
