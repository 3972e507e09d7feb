//! Searches the text in `data/`.
//!
//! A table is a header of `#` lines, then rows sorted by their first column in lower case. Tabs part the
//! columns, and spaces the words of a column.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

type RowsByPrefix = HashMap<String, Arc<[Row]>>;

pub(crate) static TYPES: Table = Table(include_str!("../data/types.tsv"));
pub(crate) static SPELLINGS: Table = Table(include_str!("../data/spellings.tsv"));
pub(crate) static READ_ONLY: Table = Table(include_str!("../data/read-only.tsv"));
pub(crate) static WRITE_ONLY: Table = Table(include_str!("../data/write-only.tsv"));
pub(crate) static CREATE_ONLY: Table = Table(include_str!("../data/create-only.tsv"));
pub(crate) static SECRET: Table = Table(include_str!("../data/secret.tsv"));
pub(crate) static ENUMS: Table = Table(include_str!("../data/enums.tsv"));
pub(crate) static OUTLINES: Table = Table(include_str!("../data/outlines.tsv"));
pub(crate) static ACTIONS: Table = Table(include_str!("../data/actions.tsv"));
pub(crate) static NON_TEXT: Table = Table(include_str!("../data/non-text.tsv"));

#[derive(Clone, Copy)]
pub(crate) struct Table(&'static str);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Row(&'static str);

impl Table {
    pub(crate) fn rows(self, key: &str) -> impl Iterator<Item = Row> + use<> {
        self.rows_starting_with([key, "\t"].concat())
    }

    pub(crate) fn rows_starting_with(self, mut prefix: String) -> impl Iterator<Item = Row> + use<> {
        thread_local! {
            /// By the address of a table. A run asks about the same few types again and again, and each search
            /// reads a dozen long lines.
            static FOUND: RefCell<BTreeMap<usize, RowsByPrefix>> = RefCell::default();
        }
        prefix.make_ascii_lowercase();
        let rows = FOUND.with_borrow_mut(|tables| {
            let found = tables.entry(self.0.as_ptr().addr()).or_default();
            Arc::clone(found.entry(prefix).or_insert_with_key(|it| self.search(it)))
        });
        (0..rows.len()).map(move |index| rows[index])
    }

    fn search(self, lower_case: &str) -> Arc<[Row]> {
        let lines =
            self.0[self.first_line_from(lower_case)..].lines().skip_while(|line| line.starts_with('#'));
        let starts_so =
            |line: &&str| line.get(..lower_case.len()).is_some_and(|it| it.eq_ignore_ascii_case(lower_case));
        lines.take_while(starts_so).map(Row).collect()
    }

    /// Where the first line starts that does not sort before `lower_case`.
    fn first_line_from(self, lower_case: &str) -> usize {
        let (mut low, mut high) = (0, self.0.len());
        while low < high {
            let middle = self.0.floor_char_boundary(low.midpoint(high));
            let start = self.0[..middle].rfind('\n').map_or(0, |at| at + 1);
            let rest = &self.0[start..];
            if rest.bytes().map(|byte| byte.to_ascii_lowercase()).lt(lower_case.bytes()) {
                low = start + rest.find('\n').map_or(rest.len(), |at| at + 1);
            } else {
                high = start;
            }
        }
        low
    }
}

impl Row {
    pub(crate) fn key(self) -> &'static str {
        self.column(0)
    }

    pub(crate) fn words(self, column: usize) -> std::str::SplitAsciiWhitespace<'static> {
        self.column(column).split_ascii_whitespace()
    }

    pub(crate) fn column(self, column: usize) -> &'static str {
        self.0.split('\t').nth(column).unwrap_or_default()
    }
}
