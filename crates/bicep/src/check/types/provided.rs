//! Types from resource type data. They are decoded a level at a time, as far as a file looks into them.

use std::cell::RefCell;

use std::sync::Arc;

use foldhash::HashMap;
use tendon_types::{Bounds, Kind as Data, Shape};

use super::{Access, Kind, Object, Others, Property, Range, Tagged, Type};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Provided {
    shape: Shape,
    direction: Direction,
    /// The tagged union that this is a variant of, whose properties it shares.
    base: Option<Shape>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Direction {
    /// What is sent to Azure, as in a resource's body and `resourceInput`.
    Input,
    /// What Azure answers, where nothing is read-only.
    Output,
}

impl Provided {
    pub fn of(shape: Shape, direction: Direction) -> Type {
        Type::Provided(Arc::new(Self { shape, direction, base: None }))
    }

    pub(super) fn kind(&self) -> Option<Kind> {
        Type::built_in(self.shape.type_word()?)?.kind()
    }

    /// The files of a project look into the same few types over and over, so each thread remembers them.
    pub(super) fn decoded(&self) -> Type {
        const MOST_KEPT: usize = 4096;
        thread_local!(static DECODED: RefCell<HashMap<Provided, Type>> = RefCell::default());
        if let Some(known) = DECODED.with_borrow(|all| all.get(self).cloned()) {
            return known;
        }
        let ty = self.decode();
        DECODED.with_borrow_mut(|all| {
            if all.len() == MOST_KEPT {
                all.clear();
            }
            all.insert(self.clone(), ty.clone());
        });
        ty
    }

    fn decode(&self) -> Type {
        let range = |bounds: Bounds| Range::ALL.narrowed(bounds.min, bounds.max);
        let inner = |shape| Self::of(shape, self.direction);
        match self.shape.kind() {
            Data::Any | Data::Null => Type::Any,
            Data::Bool => Type::BOOL,
            Data::Int(bounds) => Type::Int(range(bounds)),
            Data::String { length, sensitive } => Type::String { length: range(length), secure: sensitive },
            Data::Literal(text) => Type::Text(text.into()),
            Data::Array { item, length } => Type::Array(Arc::new(inner(item)), range(length)),
            Data::Union(members) => Type::one_of(members.into_iter().map(|member| match member.kind() {
                Data::Literal(text) => Type::Text(text.into()),
                Data::Union(_) => Type::Any,
                _ => inner(member),
            })),
            Data::Object { properties, additional, .. } => {
                let mut all: Vec<_> = properties.iter().map(|it| self.property(it)).collect();
                if let Some(Data::Tagged { shared, .. }) = self.base.as_ref().map(Shape::kind) {
                    let inherited = shared.iter().filter(|it| properties.get(it.name).is_none());
                    all.extend(inherited.map(|it| self.property(it)));
                }
                Object::new(all, additional.map_or(Others::Unlisted, |it| Others::Typed(inner(it)))).into()
            }
            // A variant that is itself tagged would hide the shared properties.
            Data::Tagged { .. } if self.base.is_some() => Type::of_kind(Kind::Object),
            Data::Tagged { discriminator, variants, .. } => {
                let variant = |shape| {
                    Arc::new(Self { shape, direction: self.direction, base: Some(self.shape.clone()) })
                };
                let variants = variants.iter().map(|it| (it.name.into(), Type::Provided(variant(it.shape))));
                Type::Tagged(Arc::new(Tagged {
                    discriminator: discriminator.into(),
                    variants: variants.collect(),
                }))
            }
        }
    }

    fn property(&self, property: tendon_types::Property<'_>) -> Property {
        let access = match (property.read_only, property.write_only) {
            (true, _) if self.direction == Direction::Input => Access::ReadOnly,
            (_, true) => Access::WriteOnly,
            _ => Access::Both,
        };
        Property {
            name: property.name.into(),
            ty: Self::of(property.shape, self.direction),
            required: property.required && !property.read_only,
            access,
            advisory: true,
        }
    }
}
