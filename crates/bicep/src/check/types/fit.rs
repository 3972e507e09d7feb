//! Whether a value of one type may be given where another is expected, and if not, which part of it is wrong.
//!
//! A value is refused only if it is sure to be wrong in some case. A `string` fits `'a' | 'b'` and an
//! `object` fits any object type, because Azure checks those when it has the value.

use std::sync::Arc;

use smol_str::SmolStr;

use tendon_diagnostics::closest;

use super::{Access, Kind, Nature, Object, Others, Property, Range, Tagged, Type};

/// Types built from variables can double in size with each line. Past these limits, the rest fits.
const MAX_STEPS: u32 = 200_000;
const MAX_DEPTH: usize = 48;
const MAX_MISMATCHES: usize = 200;

pub(crate) struct Mismatch {
    /// From the whole value to the part that is wrong.
    pub path: Vec<Step>,
    pub problem: Problem,
    pub is_error: bool,
}

#[derive(Clone)]
pub(crate) enum Step {
    Property(SmolStr),
    Index(usize),
    EachItem,
}

pub(crate) enum Problem {
    Wrong {
        expected: Type,
        found: Type,
    },
    MaybeNull {
        expected: Type,
    },
    Missing(Vec<SmolStr>),
    NoDiscriminator(Arc<Tagged>),
    /// The last step names a property that the object does not list.
    Unknown {
        object: Arc<Object>,
        meant: Option<SmolStr>,
    },
    /// The last step names a property that is not to be written.
    Unwritable(Access),
    /// An integer, or the length of a string or array, lies outside what is allowed.
    OutOfRange {
        kind: Kind,
        allowed: Range,
        too_large: bool,
    },
}

pub(crate) fn mismatches(found: &Type, expected: &Type) -> Vec<Mismatch> {
    let mut fit = Fit { path: Vec::new(), open: Vec::new(), found: Vec::new(), steps: 0, advisory: false };
    fit.value(found, expected, false);
    fit.found
}

struct Fit {
    path: Vec<Step>,
    /// The pairs of objects under comparison. Meeting one again ends a recursive type.
    open: Vec<[*const Object; 2]>,
    found: Vec<Mismatch>,
    steps: u32,
    advisory: bool,
}

impl Fit {
    fn add(&mut self, problem: Problem, is_error: bool) {
        let is_error = is_error && !self.advisory;
        // Warnings must not crowd out an error.
        if self.found.len() < MAX_MISMATCHES * (1 + usize::from(is_error)) {
            self.found.push(Mismatch { path: self.path.clone(), problem, is_error });
        }
    }

    fn wrong(&mut self, found: &Type, expected: &Type) {
        self.add(Problem::Wrong { expected: expected.clone(), found: found.clone() }, true);
    }

    fn within(&mut self, step: Step, check: impl FnOnce(&mut Self)) {
        let advisory = self.advisory;
        self.path.push(step);
        check(self);
        self.path.pop();
        self.advisory = advisory;
    }

    fn value(&mut self, found: &Type, expected: &Type, optional: bool) {
        self.steps += 1;
        let unknown = |ty: &Type| matches!(ty, Type::Any | Type::Invalid);
        if self.steps > MAX_STEPS || self.path.len() > MAX_DEPTH || unknown(found) || unknown(expected) {
            return;
        }
        let is_provided = |ty: &Type| ty.members().iter().any(|it| matches!(it, Type::Provided(_)));
        self.advisory |= is_provided(expected);
        if is_provided(found) {
            // What Azure answers differs in detail from what it takes, so only the kinds are compared.
            return self.each_member(&found.widened(), &expected.resolved(), optional);
        }
        self.each_member(&found.resolved(), &expected.resolved(), optional);
    }

    fn each_member(&mut self, found: &Type, expected: &Type, optional: bool) {
        if found.same(expected) || matches!(expected, Type::Any) {
            return;
        }
        let (start, target) = (self.found.len(), expected.without_null());
        let takes_null = optional || expected.is_nullable();
        let is_open_string = found.members().iter().any(|it| matches!(it, Type::String { .. }));
        let has_choice = found.members().iter().filter(|it| !it.is_null()).nth(1).is_some();
        for member in found.members() {
            let covered = is_open_string && matches!(member, Type::Text(_));
            if member.is_null() && (takes_null || !found.is_null()) || covered {
                continue;
            }
            // Bicep merges the shapes of `a ? { ... } : {}` in most places, and then accepts them.
            let advisory = self.advisory;
            self.advisory |= has_choice && matches!(member, Type::Object(_) | Type::Tuple(_));
            self.member(&member.resolved(), &target);
            self.advisory = advisory;
            if self.found.len() > start {
                return;
            }
        }
        if found.is_nullable() && !takes_null {
            self.add(Problem::MaybeNull { expected: expected.clone() }, false);
        }
    }

    fn member(&mut self, found: &Type, expected: &Type) {
        let Some(kind) = found.kind() else { return };
        let mut candidates = expected.members().iter().filter(|it| it.kind().is_none_or(|it| it == kind));
        match (candidates.next(), candidates.next()) {
            (None, _) => self.wrong(found, expected),
            (Some(only), None) => self.same_kind(found, &only.resolved()),
            (Some(first), Some(second)) => {
                let mut all = [first, second].into_iter().chain(candidates);
                if !all.any(|candidate| self.would_fit(found, candidate)) {
                    self.wrong(found, expected);
                }
            }
        }
    }

    fn would_fit(&mut self, found: &Type, candidate: &Type) -> bool {
        if let (Type::Text(a), Type::Text(b)) = (found, candidate) {
            return a == b;
        }
        let (start, advisory) = (self.found.len(), std::mem::take(&mut self.advisory));
        self.steps += 1;
        self.same_kind(found, &candidate.resolved());
        self.advisory = advisory;
        !self.found.drain(start..).any(|mismatch| mismatch.is_error)
    }

    fn same_kind(&mut self, found: &Type, expected: &Type) {
        let length = |count: usize| Range::exactly(count as i64);
        match (found, expected) {
            (Type::Union(_), _) | (_, Type::Union(_)) => self.each_member(found, expected, true),
            _ if found.is_scalar_literal() && expected.is_scalar_literal() && !found.same(expected) => {
                self.wrong(found, expected);
            }
            (Type::Int(values), Type::Int(allowed)) => self.range(Kind::Int, *values, *allowed),
            (Type::Text(text), Type::String { length: allowed, .. }) if *allowed != Range::ALL => {
                self.range(Kind::String, length(text.encode_utf16().count()), *allowed);
            }
            (Type::String { length, .. }, Type::String { length: allowed, .. }) => {
                self.range(Kind::String, *length, *allowed);
            }
            (Type::Array(item, length), Type::Array(expected, allowed)) => {
                self.range(Kind::Array, *length, *allowed);
                self.within(Step::EachItem, |fit| fit.value(item, expected, false));
            }
            (Type::Tuple(items), Type::Array(expected, allowed)) => {
                self.range(Kind::Array, length(items.len()), *allowed);
                self.items(items, std::iter::repeat(&**expected));
            }
            (Type::Tuple(items), Type::Tuple(slots)) if items.len() == slots.len() => {
                self.items(items, slots.iter())
            }
            (Type::Tuple(_), Type::Tuple(_)) => self.wrong(found, expected),
            (Type::Object(found), Type::Object(expected)) => self.object(found, expected),
            (Type::Object(found), Type::Tagged(tagged)) => self.tagged(found, tagged),
            _ => {}
        }
    }

    fn range(&mut self, kind: Kind, found: Range, allowed: Range) {
        if found.min > allowed.max || found.max < allowed.min {
            self.add(Problem::OutOfRange { kind, allowed, too_large: found.min > allowed.max }, true);
        }
    }

    fn items<'a>(&mut self, items: &[Type], expected: impl Iterator<Item = &'a Type>) {
        for (at, (item, expected)) in items.iter().zip(expected).enumerate() {
            self.within(Step::Index(at), |fit| fit.value(item, expected, false));
        }
    }

    fn tagged(&mut self, found: &Arc<Object>, tagged: &Arc<Tagged>) {
        let Some(property) = found.get(&tagged.discriminator) else {
            if found.is_closed() {
                self.add(Problem::NoDiscriminator(Arc::clone(tagged)), true);
            }
            return;
        };
        match property.ty.as_text().map(|tag| tagged.variant(tag).map(Type::resolved)) {
            Some(Some(Type::Object(variant))) => self.members(found, &variant, Some(&tagged.discriminator)),
            Some(Some(_)) => {}
            _ => self.within(Step::Property(property.name.clone()), |fit| {
                fit.value(&property.ty, &tagged.tags(), false);
            }),
        }
    }

    fn object(&mut self, found: &Arc<Object>, expected: &Arc<Object>) {
        let takes_anything =
            expected.properties().is_empty() && matches!(expected.others, Others::Typed(Type::Any));
        if !takes_anything && matches!(found.nature, Nature::Plain) {
            self.members(found, expected, None);
        }
    }

    fn members(&mut self, found: &Arc<Object>, expected: &Arc<Object>, matched: Option<&str>) {
        let pair = [Arc::as_ptr(found), Arc::as_ptr(expected)];
        if self.open.contains(&pair) {
            return;
        }
        self.open.push(pair);
        let start = self.found.len();
        for property in found.properties().iter().filter(|it| Some(&*it.name) != matched) {
            self.within(Step::Property(property.name.clone()), |fit| {
                // A declared type says less than a literal: Azure may never see this property.
                fit.advisory |= !property.required;
                fit.property(property, found, expected);
            });
        }
        if found.is_closed() {
            self.missing(found, expected, start);
        }
        self.open.pop();
    }

    fn property(&mut self, found: &Property, owner: &Object, object: &Arc<Object>) {
        let Some(expected) = object.get(&found.name) else {
            return match &object.others {
                Others::Typed(expected) => self.value(&found.ty, expected, self.advisory),
                _ if !found.required => {}
                _ => {
                    let unset = object.writable().filter(|name| owner.get(name).is_none());
                    let meant = closest(&found.name, unset).map(SmolStr::from);
                    self.add(
                        Problem::Unknown { object: Arc::clone(object), meant },
                        object.is_closed() && owner.is_closed(),
                    );
                }
            };
        };
        self.advisory |= expected.advisory;
        match expected.access {
            Access::Both | Access::WriteOnly => self.value(&found.ty, &expected.ty, !expected.required),
            _ if !found.required => {}
            access => self.add(Problem::Unwritable(access), access != Access::Unlisted),
        }
    }

    fn missing(&mut self, found: &Object, expected: &Object, start: usize) {
        // A misspelled property is one mistake, and has been reported as unknown.
        let siblings = self.found[start..].iter().filter(|it| it.path.len() == self.path.len() + 1);
        let explained = |property: &Property| {
            siblings.clone().any(|it| {
                matches!(&it.problem, Problem::Unknown { meant: Some(meant), .. } if *meant == property.name)
                    && (it.is_error || property.advisory || self.advisory)
            })
        };
        let absent = expected.properties().iter().filter(|it| it.required && found.get(&it.name).is_none());
        let (advised, needed): (Vec<_>, Vec<_>) =
            absent.filter(|it| !explained(it)).partition(|it| it.advisory);
        for (properties, is_error) in [(needed, true), (advised, false)] {
            if !properties.is_empty() {
                self.add(Problem::Missing(properties.iter().map(|it| it.name.clone()).collect()), is_error);
            }
        }
    }
}
