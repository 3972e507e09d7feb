//! What is known of one type.

use crate::table::{ACTIONS, ENUMS, NON_TEXT, OUTLINES, READ_ONLY, Row, SECRET, TYPES, Table, WRITE_ONLY};
use crate::{NON_TEXT_WORDS, Path};

const VERBS: usize = 1;
const FIXED_NAMES: usize = 2;
const VERSIONS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ResourceType(Row);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verb {
    Get,
    Put,
    Patch,
    Delete,
    /// A GET of the collection.
    List,
}

impl Verb {
    pub const ALL: [Self; 5] = [Self::Get, Self::Put, Self::Patch, Self::Delete, Self::List];

    /// As the table has it. A `?` after it stands for unknown.
    pub fn word(self) -> &'static str {
        match self {
            Self::Get => "get",
            Self::Put => "put",
            Self::Patch => "patch",
            Self::Delete => "delete",
            Self::List => "list",
        }
    }
}

impl ResourceType {
    pub(crate) fn new(row: Row) -> Self {
        Self(row)
    }

    /// `Namespace/type`, as its newest version spells it.
    pub fn name(self) -> &'static str {
        self.0.key()
    }

    pub fn namespace(self) -> &'static str {
        self.name().split('/').next().unwrap_or_default()
    }

    pub fn last_segment(self) -> &'static str {
        self.name().rsplit('/').next().unwrap_or_default()
    }

    /// In the order of their text, which is oldest first.
    pub fn versions(self) -> impl DoubleEndedIterator<Item = &'static str> {
        self.0.words(VERSIONS)
    }

    pub fn has_version(self, version: &str) -> bool {
        self.versions().any(|known| known.eq_ignore_ascii_case(version))
    }

    /// A version at which the type exists: `preferred`, or else the newest stable one, or the newest preview.
    pub fn version_for(self, preferred: &str) -> &'static str {
        let same = self.versions().find(|known| known.eq_ignore_ascii_case(preferred));
        let stable = || self.versions().rfind(|known| known.ends_with(|last: char| last.is_ascii_digit()));
        same.or_else(stable).or_else(|| self.versions().next_back()).unwrap_or_default()
    }

    /// The only names that a resource of this type can have, such as `default`. None if it can have any.
    pub fn fixed_names(self) -> impl Iterator<Item = &'static str> {
        self.0.words(FIXED_NAMES)
    }

    /// `None` where the sources do not say, or where it depends on the resource's name.
    pub fn supports(self, verb: Verb) -> Option<bool> {
        match self.0.words(VERBS).find_map(|word| word.strip_prefix(verb.word())) {
            Some("") => Some(true),
            Some(_) => None,
            None => Some(false),
        }
    }

    /// The types below this one, at any depth. A few lie below a segment that is no type itself.
    pub fn descendants(self) -> impl Iterator<Item = Self> {
        TYPES.rows_starting_with(format!("{}/", self.name())).map(Self)
    }

    /// The types one segment below this one.
    pub fn children(self) -> impl Iterator<Item = Self> {
        let length = self.name().len();
        self.descendants().filter(move |child| child.name().rfind('/') == Some(length))
    }

    /// What only Azure sets, but for `id`, `type`, `apiVersion` and `systemData`, which every type has.
    pub fn read_only(self, version: &str) -> impl Iterator<Item = Path> + use<> {
        self.paths(READ_ONLY, version)
    }

    /// What a PUT takes and no GET gives back.
    pub fn write_only(self, version: &str) -> impl Iterator<Item = Path> + use<> {
        self.paths(WRITE_ONLY, version)
    }

    /// What any version marks as secret: a mark that came late says as much of the versions before it.
    pub fn secrets(self) -> impl Iterator<Item = Path> {
        SECRET.rows(self.name()).flat_map(|row| row.words(1)).map(Path::new)
    }

    /// Writable text for which any version lists the values.
    pub fn enums(self) -> impl Iterator<Item = Path> {
        ENUMS.rows(self.name()).flat_map(|row| row.words(1)).map(Path::new)
    }

    /// The entries of each map that has no named members besides, such as `properties.parameters.*`.
    /// Maps of texts are not known.
    pub fn map_entries(self) -> Vec<Path> {
        let Some(row) = NON_TEXT.rows(self.name()).next() else { return Vec::new() };
        let words = || (1..=NON_TEXT_WORDS.len()).flat_map(|column| row.words(column));
        let paths = || words().map(|word| word.split_once('@').map_or(word, |(path, _)| path));
        let is_pure = |map: &str| paths().filter_map(|it| it.strip_prefix(map)).all(|it| it.starts_with('*'));
        let entries = paths().filter(|path| path.ends_with(".*") && is_pure(path.trim_end_matches('*')));
        entries.map(Path::new).collect()
    }

    /// A JSON object: for each read-only path under `properties` that holds no text, a value of its form, in
    /// which `""` stands for any text. `null` is a reference to another resource.
    pub fn outlines(self) -> &'static str {
        OUTLINES.rows(self.name()).next().map_or("{}", |row| row.column(1))
    }

    /// A JSON object: for each `list` action, a value of the form of its answer.
    pub fn actions(self) -> &'static str {
        ACTIONS.rows(self.name()).next().map_or("{}", |row| row.column(1))
    }

    fn paths(self, table: Table, version: &str) -> impl Iterator<Item = Path> + use<> {
        let version = version.to_ascii_lowercase();
        let words = table.rows(self.name()).flat_map(|row| row.words(1));
        words.filter_map(move |word| Path::at_version(word, &version))
    }
}
