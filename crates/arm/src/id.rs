//! Resource ids, compared as Azure compares them: ignoring case and stray slashes.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher, RandomState};
use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Serialize};

const MOST_BYTES: usize = 1_000_000;

/// The id of a resource or scope. The tenant is `/`.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ResourceId {
    /// An id as it was spelled, and then in lower case. What holds it shares this, and ends sooner.
    texts: Arc<str>,
    end: u32,
    key_start: u32,
    key_end: u32,
    /// Of the key. In a large stack, a lookup that must fetch the text mostly misses the processor's cache.
    hash: u32,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("`{text}` is not a resource id: {why}")]
pub struct InvalidId {
    pub text: String,
    pub why: &'static str,
}

/// Whether it has the form of a principal's id, or of a role assignment's name.
pub fn is_guid(text: &str) -> bool {
    text.len() == 36 && uuid::Uuid::try_parse(text).is_ok()
}

/// One `type/name` pair, with the namespace if `providers/{namespace}` stands right before it.
struct Level<'a> {
    start: usize,
    namespace: Option<&'a str>,
    kind: &'a str,
    name: &'a str,
}

impl Level<'_> {
    fn segments(&self) -> usize {
        if self.namespace.is_some() { 4 } else { 2 }
    }
}

/// As `split('/')`, whose search takes longer to start than a segment takes to read.
fn segments(text: &str) -> impl Iterator<Item = &str> {
    let mut start = 0;
    text.as_bytes().split(|&byte| byte == b'/').map(move |bytes| {
        let segment = &text[start..start + bytes.len()];
        start += bytes.len() + 1;
        segment
    })
}

fn levels(text: &str) -> impl Iterator<Item = Level<'_>> {
    let mut segments = segments(text).skip(1);
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end;
        let mut pair = || {
            let (kind, name) = (segments.next()?, segments.next()?);
            end += kind.len() + name.len() + 2;
            Some((kind, name))
        };
        let (kind, name) = pair()?;
        // A few types have a child type called `providers`; a namespace always has a dot.
        if kind.eq_ignore_ascii_case("providers") && name.contains('.') {
            let (kind, inner) = pair()?;
            return Some(Level { start, namespace: Some(name), kind, name: inner });
        }
        Some(Level { start, namespace: None, kind, name })
    })
}

fn hash_of(key: &str) -> u32 {
    static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    HASHER.hash_one(key) as u32
}

impl ResourceId {
    pub fn parse(text: &str) -> Result<Self, InvalidId> {
        let invalid = |why| Err(InvalidId { text: text.to_owned(), why });
        if text.len() > MOST_BYTES {
            return invalid("it is longer than 1 MB");
        }
        let segments = || segments(text).filter(|segment| !segment.is_empty());
        let Some(first) = segments().next() else {
            return if text.is_empty() { invalid("it is empty") } else { Ok(Self::tenant()) };
        };
        if !first.eq_ignore_ascii_case("subscriptions") && !first.eq_ignore_ascii_case("providers") {
            return invalid("it must start with `/subscriptions/` or `/providers/`");
        }
        let (mut clean, mut count) = (String::with_capacity(text.len() + 1), 0);
        for segment in segments() {
            // In a URL these would name another resource, and a DELETE would reach it.
            if matches!(segment, "." | "..") {
                return invalid("`.` and `..` are not names");
            }
            clean.extend(["/", segment]);
            count += 1;
        }
        let used: usize = levels(&clean).map(|level| level.segments()).sum();
        if used != count {
            return invalid("each type in it needs a name");
        }
        Ok(Self::from_clean(&clean))
    }

    fn from_clean(text: &str) -> Self {
        let text = if text.is_empty() { "/" } else { text };
        let key = text.to_lowercase();
        let (end, key_end) = (text.len() as u32, (text.len() + key.len()) as u32);
        Self { texts: [text, &key].concat().into(), end, key_start: end, key_end, hash: hash_of(&key) }
    }

    /// The id without its last `count` segments.
    fn shortened(&self, count: usize) -> Self {
        // Lower case may take more bytes, so each text is measured by itself.
        let length = |text: &str| {
            let mut slashes = text.bytes().enumerate().rev().filter(|&(_, byte)| byte == b'/');
            slashes.nth(count - 1).map_or(1, |(at, _)| at.max(1))
        };
        let key = &self.key()[..length(self.key())];
        Self {
            texts: Arc::clone(&self.texts),
            end: length(self.as_str()) as u32,
            key_start: self.key_start,
            key_end: self.key_start + key.len() as u32,
            hash: hash_of(key),
        }
    }

    pub fn tenant() -> Self {
        Self::from_clean("/")
    }

    pub fn is_tenant(&self) -> bool {
        self.as_str() == "/"
    }

    /// The id as it was spelled.
    pub fn as_str(&self) -> &str {
        &self.texts[..self.end as usize]
    }

    /// The id in lower case.
    pub fn key(&self) -> &str {
        &self.texts[self.key_start as usize..self.key_end as usize]
    }

    /// The id as the start of a longer path: empty for the tenant.
    pub fn prefix(&self) -> &str {
        self.as_str().trim_end_matches('/')
    }

    /// The full type, such as `Microsoft.Network/virtualNetworks/subnets`.
    pub fn resource_type(&self) -> String {
        let mut full = String::with_capacity(64);
        full.push_str("Microsoft.Resources/tenants");
        let mut in_provider = false;
        for level in levels(self.as_str()) {
            if level.namespace.is_some() || !in_provider {
                full.clear();
                full.push_str(level.namespace.unwrap_or("Microsoft.Resources"));
                in_provider = level.namespace.is_some();
            }
            full.push('/');
            let is_group = !in_provider && level.kind.eq_ignore_ascii_case("resourceGroups");
            full.push_str(if is_group { "resourceGroups" } else { level.kind });
        }
        full
    }

    pub fn is_type(&self, resource_type: &str) -> bool {
        // Most types differ in their last word, which is found without reading the whole id.
        let last_word = |text: &'_ str| text.bytes().rposition(|byte| byte == b'/').map_or(0, |at| at + 1);
        let own = &self.collection()[last_word(self.collection())..];
        (self.is_tenant() || own.eq_ignore_ascii_case(&resource_type[last_word(resource_type)..]))
            && self.resource_type().eq_ignore_ascii_case(resource_type)
    }

    /// The last segment.
    pub fn name(&self) -> &str {
        self.as_str().rsplit('/').next().unwrap_or_default()
    }

    /// The name as a template writes it: `vnet/subnet`.
    pub fn full_name(&self) -> String {
        let scope = self.scope().prefix().len();
        let own = levels(self.as_str()).filter(|level| level.start >= scope);
        own.map(|level| level.name).collect::<Vec<_>>().join("/")
    }

    /// What directly holds this: its parent resource, or else its scope. The tenant has none.
    pub fn parent(&self) -> Option<Self> {
        levels(self.as_str()).last().map(|level| self.shortened(level.segments()))
    }

    /// Everything that holds this, nearest first, down to the tenant.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(self.parent(), Self::parent)
    }

    /// What stands before the last `/providers/`: a group, or for an extension the resource it extends.
    pub fn scope(&self) -> Self {
        match levels(self.as_str()).filter(|level| level.namespace.is_some()).last() {
            Some(level) => Self::from_clean(&self.as_str()[..level.start]),
            None => self.parent().unwrap_or_else(Self::tenant),
        }
    }

    /// Whether this has a parent resource of the same provider, as a subnet has.
    pub fn is_child(&self) -> bool {
        levels(self.as_str()).last().is_some_and(|level| level.namespace.is_none())
            && levels(self.as_str()).any(|level| level.namespace.is_some())
    }

    /// The path that lists this and its siblings.
    pub fn collection(&self) -> &str {
        &self.as_str()[..self.as_str().rfind('/').unwrap_or(0)]
    }

    pub fn subscription(&self) -> Option<&str> {
        self.scope_name(0, "subscriptions")
    }

    pub fn resource_group(&self) -> Option<&str> {
        self.scope_name(1, "resourceGroups")
    }

    /// The resource group that this is, or lies in.
    pub fn group(&self) -> Option<Self> {
        std::iter::once(self.clone()).chain(self.ancestors()).find(|it| it.is_type(crate::GROUPS))
    }

    fn scope_name(&self, depth: usize, kind: &str) -> Option<&str> {
        let level = levels(self.as_str()).take_while(|level| level.namespace.is_none()).nth(depth)?;
        level.kind.eq_ignore_ascii_case(kind).then_some(level.name)
    }

    /// Whether `other` holds this, at any depth. Nothing is within itself.
    pub fn is_within(&self, other: &Self) -> bool {
        let prefix = other.key().trim_end_matches('/');
        self.key().strip_prefix(prefix).is_some_and(|rest| rest.len() > 1 && rest.starts_with('/'))
    }
}

impl PartialEq for ResourceId {
    fn eq(&self, other: &Self) -> bool {
        self.hash == other.hash && (std::ptr::eq(self.key(), other.key()) || self.key() == other.key())
    }
}

impl Eq for ResourceId {}

impl Hash for ResourceId {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.hash.hash(state);
    }
}

impl Ord for ResourceId {
    fn cmp(&self, other: &Self) -> Ordering {
        self.key().cmp(other.key())
    }
}

impl PartialOrd for ResourceId {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for ResourceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Debug for ResourceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), f)
    }
}

impl std::str::FromStr for ResourceId {
    type Err = InvalidId;

    fn from_str(text: &str) -> Result<Self, InvalidId> {
        Self::parse(text)
    }
}

impl TryFrom<String> for ResourceId {
    type Error = InvalidId;

    fn try_from(text: String) -> Result<Self, InvalidId> {
        Self::parse(&text)
    }
}

impl From<ResourceId> for String {
    fn from(id: ResourceId) -> Self {
        id.as_str().to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GROUP: &str = "/subscriptions/s/resourceGroups/g";

    fn id(rest: &str) -> ResourceId {
        format!("{GROUP}{rest}").parse().unwrap()
    }

    #[test]
    fn case_and_stray_slashes_make_no_difference() {
        assert_eq!(id(""), "subscriptions/S/resourcegroups//G/".parse().unwrap());
    }

    #[test]
    fn an_extension_of_a_child_knows_its_parts() {
        let subnet = id("/providers/Microsoft.Network/virtualNetworks/v/subnets/providers");
        let lock: ResourceId = format!("{subnet}/providers/Microsoft.Authorization/locks/l").parse().unwrap();
        assert_eq!(subnet.resource_type(), "Microsoft.Network/virtualNetworks/subnets");
        assert_eq!((subnet.full_name().as_str(), subnet.scope()), ("v/providers", id("")));
        assert_eq!((lock.scope(), lock.parent()), (subnet.clone(), Some(subnet.clone())));
        assert_eq!((lock.is_child(), subnet.is_child(), id("").is_child()), (false, true, false));
        assert_eq!(lock.ancestors().count(), 5);
        assert_eq!(id("").resource_type(), "Microsoft.Resources/resourceGroups");
    }

    #[test]
    fn a_parent_equals_the_same_id_parsed_although_lower_case_is_longer() {
        let (site, slot) = (id("/providers/A.B/c/İİ"), id("/providers/A.B/c/İİ/d/İ"));
        let ancestors: Vec<ResourceId> = slot.ancestors().collect();
        assert_eq!(
            ancestors,
            [site.clone(), id(""), "/subscriptions/s".parse().unwrap(), ResourceId::tenant()]
        );
        assert_eq!((ancestors[0].as_str(), ancestors[3].as_str()), (site.as_str(), "/"));
    }

    #[test]
    fn a_longer_name_is_not_inside() {
        assert!(!id("2").is_within(&id("")));
        assert!(!id("").is_within(&id("")));
        assert!(id("").is_within(&ResourceId::tenant()));
    }

    #[test]
    fn incomplete_ids_and_dot_segments_are_refused() {
        for rest in ["/providers/A.B", "/providers/A.B/c", "/providers/A.B/c/.."] {
            assert!(ResourceId::parse(&format!("{GROUP}{rest}")).is_err(), "{rest}");
        }
    }
}
