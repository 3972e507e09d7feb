//! Finds resource types in an installed index.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, RwLock};

use crate::Shape;
use crate::format::{
    FILE_NAME, FUNCTION_WORDS, FUNCTIONS_AT, MAGIC, NONE, RESOURCE_WORDS, RESOURCES_AT, Section, section_key,
};

/// The environment variable that names the folder of the index.
pub const LOCATION_VARIABLE: &str = "TENDON_TYPES";

/// The folder that [`LOCATION_VARIABLE`] names, or else `.tendon/types` in the user's home.
pub fn default_location() -> Option<PathBuf> {
    named_location().or_else(|| Some(std::env::home_dir()?.join(".tendon").join("types")))
}

fn named_location() -> Option<PathBuf> {
    std::env::var_os(LOCATION_VARIABLE).filter(|folder| !folder.is_empty()).map(PathBuf::from)
}

/// Where a release has its index: beside the binary, and not beside a link to it.
fn released_location() -> Option<PathBuf> {
    Some(std::env::current_exe().ok()?.canonicalize().ok()?.with_file_name("types"))
}

/// Resource type data. Making one reads nothing, and one without data knows no type.
#[derive(Default)]
pub struct TypeIndex {
    folder: Option<PathBuf>,
    /// Whether the index of the release serves if `folder` has none.
    falls_back: bool,
    opened: OnceLock<Option<Opened>>,
}

struct Opened {
    directory: String,
    /// Kept open, so that an index installed meanwhile does not mix with this directory.
    sections: Mutex<Sections>,
    /// By the name as it was asked for. The files of a project name the same few types.
    found: RwLock<HashMap<String, ResourceType>>,
}

struct Sections {
    file: File,
    start: u64,
    loaded: HashMap<u64, Option<Arc<Section>>>,
}

impl TypeIndex {
    /// The index in [`default_location`], or else, unless a folder is named, that of the release.
    pub fn from_environment() -> Self {
        Self { folder: default_location(), falls_back: named_location().is_none(), opened: OnceLock::new() }
    }

    pub fn at(folder: impl Into<PathBuf>) -> Self {
        Self { folder: Some(folder.into()), falls_back: false, opened: OnceLock::new() }
    }

    pub fn has_data(&self) -> bool {
        self.opened().is_some()
    }

    /// Looks up `Provider/type@version`, ignoring case.
    pub fn resource(&self, name: &str) -> Option<ResourceType> {
        let opened = self.opened()?;
        if let Some(found) = opened.found.read().unwrap_or_else(PoisonError::into_inner).get(name) {
            return Some(found.clone());
        }
        let found = opened.search(name)?;
        opened.found.write().unwrap_or_else(PoisonError::into_inner).insert(name.to_owned(), found.clone());
        Some(found)
    }

    /// Every type at every version. This reads the whole index.
    pub fn resources(&self) -> impl Iterator<Item = ResourceType> {
        let sections = self.opened().into_iter().flat_map(|opened| {
            opened.directory.lines().filter_map(|line| opened.section(line.split_once('\t')?.1))
        });
        sections.flat_map(|it| resources(&it).map(move |at| ResourceType { section: Arc::clone(&it), at }))
    }

    /// The types that the index has for the provider and version of `Provider/type@version`.
    pub fn siblings(&self, name: &str) -> Vec<String> {
        let (Some(opened), Some(key)) = (self.opened(), section_key(name)) else { return Vec::new() };
        let prefix = key + "\t";
        let sections = opened.entries(&prefix).filter_map(|entry| opened.section(entry));
        sections.flat_map(|it| resources(&it).map(move |at| it.text(at).to_owned())).collect()
    }

    /// The `type` word of an ARM template for `Provider/type@version#properties/tags`: `string`, `int`,
    /// `bool`, `object` or `array`. There is none for an unknown type, for `any` and for a mixed union.
    pub fn type_word(&self, source: &str) -> Option<&'static str> {
        let (name, pointer) = source.split_once('#').unwrap_or((source, ""));
        match self.resource(name).and_then(|resource| resource.body().follow(pointer)) {
            Some(shape) => shape.type_word(),
            // Bicep lets every resource have tags, whether its provider lists them or not.
            None => (pointer == "properties/tags" && self.has_data()).then_some("object"),
        }
    }

    fn opened(&self) -> Option<&Opened> {
        let open = || match self.folder.as_deref().and_then(Opened::new) {
            None if self.falls_back => Opened::new(&released_location()?),
            own => own,
        };
        self.opened.get_or_init(open).as_ref()
    }
}

impl std::fmt::Debug for TypeIndex {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("TypeIndex").field(&self.folder).finish()
    }
}

impl Opened {
    fn new(folder: &Path) -> Option<Self> {
        let mut file = File::open(folder.join(FILE_NAME)).ok()?;
        let header = read_exactly(&mut file, MAGIC.len() as u64 + 4)?;
        let length = u32::from_le_bytes(header.strip_prefix(MAGIC)?.try_into().ok()?);
        let directory = String::from_utf8(read_exactly(&mut file, length.into())?).ok()?;
        let start = file.stream_position().ok()?;
        let sections = Mutex::new(Sections { file, start, loaded: HashMap::new() });
        Some(Self { directory, sections, found: RwLock::default() })
    }

    fn search(&self, name: &str) -> Option<ResourceType> {
        let prefix = section_key(name)? + "\t";
        self.entries(&prefix).filter_map(|entry| self.section(entry)).find_map(|section| {
            let at = resources(&section).find(|&at| section.text(at).eq_ignore_ascii_case(name))?;
            Some(ResourceType { section, at })
        })
    }

    /// What follows `prefix` on each line of the directory that starts with it.
    fn entries<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = &'a str> {
        let bytes = self.directory.as_bytes();
        let line_start =
            |at: usize| bytes[..at].iter().rposition(|&byte| byte == b'\n').map_or(0, |it| it + 1);
        let (mut low, mut high) = (0, bytes.len());
        while low < high {
            let middle = low.midpoint(high);
            if bytes[line_start(middle)..] < *prefix.as_bytes() {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        self.directory[line_start(low)..].lines().map_while(move |line| line.strip_prefix(prefix))
    }

    fn section(&self, entry: &str) -> Option<Arc<Section>> {
        let (offset, length) = entry.split_once('\t')?;
        let (offset, length): (u64, u64) = (offset.parse().ok()?, length.parse().ok()?);
        let mut sections = self.sections.lock().unwrap_or_else(PoisonError::into_inner);
        let Sections { file, start, loaded } = &mut *sections;
        let load = || {
            file.seek(SeekFrom::Start(start.checked_add(offset)?)).ok()?;
            Section::decode(read_exactly(file, length)?).map(Arc::new)
        };
        loaded.entry(offset).or_insert_with(load).clone()
    }
}

/// A length from a damaged file reserves no more than a large section needs.
fn read_exactly(file: &mut File, length: u64) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(length.min(1 << 20) as usize);
    (file.take(length).read_to_end(&mut bytes).ok()? as u64 == length).then_some(bytes)
}

fn resources(section: &Section) -> impl Iterator<Item = u32> + use<> {
    section.list(section.word(RESOURCES_AT), RESOURCE_WORDS)
}

/// A set of the places where a resource can be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scopes(u32);

impl Scopes {
    pub const TENANT: Self = Self(1);
    pub const MANAGEMENT_GROUP: Self = Self(2);
    pub const SUBSCRIPTION: Self = Self(4);
    pub const RESOURCE_GROUP: Self = Self(8);
    /// On another resource.
    pub const EXTENSION: Self = Self(16);

    pub fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }
}

/// One resource type at one API version.
#[derive(Clone)]
pub struct ResourceType {
    section: Arc<Section>,
    at: u32,
}

/// An action such as `listKeys`.
pub struct ResourceFunction<'a> {
    pub name: &'a str,
    pub input: Option<Shape>,
    pub output: Shape,
}

impl ResourceType {
    /// `Provider/type@version`, as the provider spells it.
    pub fn name(&self) -> &str {
        self.section.text(self.at)
    }

    pub fn body(&self) -> Shape {
        Shape::referred(&self.section, self.at + 2)
    }

    pub fn readable_scopes(&self) -> Scopes {
        Scopes(self.section.word(self.at + 3))
    }

    pub fn writable_scopes(&self) -> Scopes {
        Scopes(self.section.word(self.at + 4))
    }

    pub fn functions(&self) -> impl Iterator<Item = ResourceFunction<'_>> {
        let section = &self.section;
        let functions = section.list(section.word(FUNCTIONS_AT), FUNCTION_WORDS);
        functions.filter(|&at| section.text(at).eq_ignore_ascii_case(self.name())).map(|at| {
            ResourceFunction {
                name: section.text(at + 2),
                input: (section.word(at + 4) != NONE).then(|| Shape::referred(section, at + 4)),
                output: Shape::referred(section, at + 5),
            }
        })
    }

    pub fn function(&self, name: &str) -> Option<ResourceFunction<'_>> {
        self.functions().find(|function| function.name.eq_ignore_ascii_case(name))
    }
}
