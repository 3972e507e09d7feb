//! Free values that a holder can step aside to, such as an unused priority among a group's security rules.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::RangeInclusive;

use rangemap::RangeInclusiveSet;
use tendon_arm::{Json, ResourceId};

use super::{Kind, Remedy};
use crate::body::Tree;
use crate::rules::Spare;
use crate::{Input, Path};

#[derive(Clone, Debug)]
pub(crate) struct Parking {
    pub path: Path,
    pub value: Json,
    pub passes: Option<Passing>,
}

/// A sibling of the opposite kind, with which a parked holder has changed places.
#[derive(Clone, Debug)]
pub(crate) enum Passing {
    /// The one that allows now comes first.
    Opens(ResourceId),
    /// The one that denies now comes first.
    Blocks(ResourceId),
}

#[derive(Default)]
pub(crate) struct Spares {
    /// By the path of the value and the collection of the siblings.
    taken: HashMap<(String, String), Taken>,
    chosen: HashMap<ResourceId, Parking>,
}

/// The values that some siblings have, or are about to.
#[derive(Default)]
struct Taken {
    numbers: RangeInclusiveSet<i64>,
    texts: HashSet<String>,
    allowing: Ranks,
    denying: Ranks,
}

/// The numbers of the siblings of one kind.
#[derive(Default)]
struct Ranks {
    live: BTreeMap<i64, ResourceId>,
    /// Those that are live, wanted or chosen for parking.
    all: BTreeSet<i64>,
}

impl Spares {
    pub(super) fn add_live(&mut self, spare: &Spare, id: &ResourceId, body: &Json) {
        self.add_wanted(spare, id, body);
        if let Some(number) = number_in(spare, body) {
            self.siblings(spare, id).own_kind(denies(spare, body)).live.insert(number, id.clone());
        }
    }

    pub(super) fn add_wanted(&mut self, spare: &Spare, id: &ResourceId, body: &impl Tree) {
        if let Some(value) = spare.path.first(body) {
            self.siblings(spare, id).add(value, denies(spare, body));
        }
    }

    /// A holder is parked where its rule has a spare value and one is free.
    pub fn park_or_delete(&mut self, input: Input<'_>, holder: &ResourceId, kind: &Kind<'_>) -> Remedy {
        let Kind::Key { rule, .. } = kind else { return Remedy::Delete };
        let (Some(spare), Some(body)) = (&rule.spare, input.live(holder)) else { return Remedy::Delete };
        if let Some(parking) = self.chosen.get(holder) {
            return Remedy::Park(parking.clone());
        }
        let taken = self.siblings(spare, holder);
        let Some(value) = taken.nearest_free(spare, body) else { return Remedy::Delete };
        let denies = denies(spare, body);
        taken.add(&value, denies);
        let numbers = number_in(spare, body).zip(value.as_i64());
        let passes = numbers.and_then(|(own, parked)| taken.passed(own, parked, denies));
        let parking = Parking { path: spare.path.clone(), value, passes };
        self.chosen.insert(holder.clone(), parking.clone());
        Remedy::Park(parking)
    }

    fn siblings(&mut self, spare: &Spare, id: &ResourceId) -> &mut Taken {
        self.taken.entry((spare.path.to_string(), id.collection().to_lowercase())).or_default()
    }
}

impl Taken {
    fn own_kind(&mut self, denies: bool) -> &mut Ranks {
        if denies { &mut self.denying } else { &mut self.allowing }
    }

    fn opposite_kind(&self, denies: bool) -> &Ranks {
        if denies { &self.allowing } else { &self.denying }
    }

    fn add(&mut self, value: &impl Tree, denies: bool) {
        let text = value.plain_text();
        match text.parse() {
            Ok(number) => {
                self.numbers.insert(number..=number);
                self.own_kind(denies).all.insert(number);
            }
            Err(_) => _ = self.texts.insert(text.to_lowercase()),
        }
    }

    fn nearest_free(&self, spare: &Spare, holder: &Json) -> Option<Json> {
        let Some((lowest, highest)) = spare.range else {
            let own = spare.path.first(holder)?.plain_text();
            let mut texts = (1..100).map(|number| format!("{own} (leaving {number})"));
            return texts.find(|text| !self.texts.contains(&text.to_lowercase())).map(Json::from);
        };
        let own = number_in(spare, holder)?;
        let run = self.numbers.get(&own).cloned().unwrap_or(own..=own);
        let lower = run.start().checked_sub(1).filter(|number| *number >= lowest);
        let higher = run.end().checked_add(1).filter(|number| *number <= highest);
        let denies = denies(spare, holder);
        // To block too much for a while is better than to let too much pass.
        let (closing, opening) = if denies { (lower, higher) } else { (higher, lower) };
        let keeps_order = closing.filter(|&number| self.passed(own, number, denies).is_none());
        let opposite = &self.opposite_kind(denies).all;
        let opens_nothing = opening.filter(|&number| opposite.range(between(own, number)).next().is_none());
        keeps_order.or(opens_nothing).or(closing).or(opening).map(Json::from)
    }

    fn passed(&self, own: i64, parked: i64, denies: bool) -> Option<Passing> {
        let mut opposite = self.opposite_kind(denies).live.range(between(own, parked));
        let (_, sibling) = opposite.find(|(number, _)| **number != own)?;
        let sibling = sibling.clone();
        Some(if denies == (parked < own) { Passing::Blocks(sibling) } else { Passing::Opens(sibling) })
    }
}

fn between(one: i64, other: i64) -> RangeInclusive<i64> {
    one.min(other)..=one.max(other)
}

fn number_in(spare: &Spare, body: &Json) -> Option<i64> {
    spare.path.first(body)?.plain_text().parse().ok()
}

fn denies(spare: &Spare, body: &impl Tree) -> bool {
    spare.lower_if.as_ref().is_some_and(|path| path.first(body).is_some())
}
