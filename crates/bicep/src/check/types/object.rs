//! Object types. Resources, modules and scopes are objects that know what else they are.

use std::sync::Arc;

use smol_str::SmolStr;
use tendon_arm::ScopeKind;
use tendon_types::ResourceType;

use super::Type;

/// Beyond this, an object's properties are sorted for look-up.
const MAX_LINEAR: usize = 32;

#[derive(Clone)]
pub(crate) struct Object {
    /// Shared, since every resource of one type has the same.
    properties: Arc<Vec<Property>>,
    pub others: Others,
    pub nature: Nature,
    pub is_secure: bool,
}

#[derive(Clone)]
pub(crate) struct Property {
    pub name: SmolStr,
    pub ty: Type,
    pub required: bool,
    pub access: Access,
    /// Only Azure can tell whether a value is wrong, so a mismatch is a warning.
    pub advisory: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Both,
    ReadOnly,
    WriteOnly,
    /// A secure output of a module.
    Secret,
    /// Common among resources, but not listed for this type.
    Unlisted,
    /// Has no meaning on an `existing` resource.
    NotOnExisting,
}

/// What holds for properties that are not listed.
#[derive(Clone)]
pub(crate) enum Others {
    /// There are none: a literal, or a sealed type.
    None,
    /// Allowed by a declared type, but likely a typo.
    Tolerated,
    /// Not in the resource type data, which has gaps.
    Unlisted,
    Typed(Type),
}

#[derive(Clone)]
pub(crate) enum Nature {
    Plain,
    /// With its type, less the version, and that type's data.
    Resource(Arc<str>, Option<ResourceType>),
    Module,
    Scope(ScopeKind),
}

/// A union of objects that one property tells apart.
pub(crate) struct Tagged {
    pub discriminator: SmolStr,
    pub variants: Vec<(SmolStr, Type)>,
}

impl Object {
    pub fn new(mut properties: Vec<Property>, others: Others) -> Self {
        if properties.len() > MAX_LINEAR {
            properties.sort_by(|a, b| a.name.cmp(&b.name));
        }
        Self { properties: Arc::new(properties), others, nature: Nature::Plain, is_secure: false }
    }

    pub fn secured(self) -> Self {
        Self { is_secure: true, ..self }
    }

    pub fn with_nature(self, nature: Nature) -> Self {
        Self { nature, ..self }
    }

    pub fn properties(&self) -> &[Property] {
        &self.properties
    }

    pub fn get(&self, name: &str) -> Option<&Property> {
        if self.properties.len() <= MAX_LINEAR {
            return self.properties.iter().find(|property| *property.name == *name);
        }
        let at = self.properties.binary_search_by(|property| (*property.name).cmp(name)).ok()?;
        Some(&self.properties[at])
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.properties.iter().map(|property| &*property.name)
    }

    pub fn writable(&self) -> impl Iterator<Item = &str> {
        self.properties
            .iter()
            .filter(|it| matches!(it.access, Access::Both | Access::WriteOnly))
            .map(|it| &*it.name)
    }

    pub fn is_closed(&self) -> bool {
        matches!(self.others, Others::None)
    }
}

impl Property {
    pub fn required(name: impl Into<SmolStr>, ty: Type) -> Self {
        Self { name: name.into(), ty, required: true, access: Access::Both, advisory: false }
    }

    /// A property that may be left out or be `null`, and is there when it is read.
    pub fn optional(name: impl Into<SmolStr>, ty: Type) -> Self {
        Self { required: false, ..Self::required(name, ty) }
    }

    /// A property of a declared type, which is optional if its type takes `null`.
    pub fn declared(name: impl Into<SmolStr>, ty: Type) -> Self {
        let required = !ty.is_nullable() && !matches!(ty, Type::Any | Type::Invalid | Type::Recursive(_));
        Self { required, ..Self::required(name, ty) }
    }

    pub fn with_access(self, access: Access) -> Self {
        Self { access, ..self }
    }
}

impl Tagged {
    /// Ignores case, as Azure does.
    pub fn variant(&self, tag: &str) -> Option<&Type> {
        self.variants.iter().find(|(name, _)| name.eq_ignore_ascii_case(tag)).map(|(_, variant)| variant)
    }

    pub fn tags(&self) -> Type {
        Type::one_of(self.variants.iter().map(|(tag, _)| Type::Text(tag.clone())))
    }
}
