//! What a plan needs besides approval: consent to lose data, to delete much at once, and to pass a gate.
//!
//! Input: the finished changes. Nothing here alters what the plan does, so a plan without its consents
//! can still be shown and saved.

use std::collections::{BTreeSet, HashSet};

use tendon_arm::ResourceId;

use crate::findings::Findings;
use crate::pattern::short_name;
use crate::{
    Action, Change, Impact, ImpactKind, Input, Member, Motive, Options, Pattern, Plan, Problem, Purpose,
    Reason,
};

/// More deletes than this need `--max-deletes`, whatever the stack's size.
const MOST_DELETES: usize = 50;
/// From this size on, so do the deletes of more than half of a stack.
const SMALLEST_GUARDED_STACK: usize = 10;

/// For each flag, a plan has one entry for what is consented to, and one for what is not.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Consent {
    pub flag: ConsentFlag,
    /// The resources whose change needs it.
    pub ids: Vec<ResourceId>,
    pub given: bool,
    /// The values that give it, each after its own flag. Once it is given, only a gate has them.
    pub values: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ConsentFlag {
    DeleteData,
    MaxDeletes,
    /// A kind of impact that `gates` names.
    Allow(ImpactKind),
}

impl Consent {
    /// Why a run that lacks it does not start.
    pub fn refusal(&self) -> Problem {
        let ids = self.ids.clone();
        match self.flag {
            ConsentFlag::DeleteData => Reason::NeedsDeleteData { ids, patterns: self.values.clone() }.into(),
            ConsentFlag::MaxDeletes => Reason::NeedsMaxDeletes { ids }.into(),
            ConsentFlag::Allow(kind) => Reason::NeedsAllow { kind, ids }.into(),
        }
    }
}

impl Plan {
    pub fn missing_consents(&self) -> impl Iterator<Item = &Consent> {
        self.consents.iter().filter(|consent| !consent.given)
    }
}

/// Marks the changes that may lose data.
pub(crate) fn mark_losses(input: Input<'_>, changes: &mut [Change]) {
    for change in changes {
        let loses_data = change.removes().any(|id| input.loses_data(id));
        change.data = loses_data;
    }
}

/// The consents that the changes of one stack need. `member` is that stack, in a graph of several.
pub(crate) fn needed(
    input: Input<'_>,
    member: Option<&Member>,
    changes: &[Change],
    findings: &Findings,
) -> Vec<Consent> {
    let name = member.map(|member| &member.name);
    let own: Vec<&Change> = changes.iter().filter(|change| change.part.as_ref() == name).collect();
    if own.iter().all(|change| change.removes().next().is_none()) {
        return Vec::new();
    }
    let removed: HashSet<&ResourceId> = changes.iter().flat_map(Change::removes).collect();
    let mut consents = data_consents(input, &own, &removed, findings);
    consents.extend(count_consent(input, member, &own));
    consents
}

/// A consent for each kind of impact that the plan has, and that is gated.
pub(crate) fn gates(options: &Options, impact: &[&Impact]) -> Vec<Consent> {
    let gated = impact.chunk_by(|a, b| a.kind == b.kind).filter(|it| options.gates.contains(&it[0].kind));
    let consent = |of_kind: &[&Impact]| {
        let (kind, ids) = (of_kind[0].kind, of_kind.iter().flat_map(|it| &it.id));
        Consent {
            flag: ConsentFlag::Allow(kind),
            ids: ids.collect::<indexmap::IndexSet<_>>().into_iter().cloned().collect(),
            given: options.allow.contains(&kind),
            values: vec![kind.word().to_owned()],
        }
    };
    gated.map(consent).collect()
}

impl Input<'_> {
    /// Whether deleting `id` may lose data: its own, or that of something unrecorded which Azure deletes with it.
    pub fn loses_data(&self, id: &ResourceId) -> bool {
        let is_unseen_data =
            |taken: &ResourceId| self.record(taken).is_none() && self.rules(taken).holds_data();
        !self.observed.is_absent(id)
            && (self.options_of(id).rules(id).holds_data() || self.taken_with(id).iter().any(is_unseen_data))
    }
}

fn data_consents(
    input: Input<'_>,
    changes: &[&Change],
    removed: &HashSet<&ResourceId>,
    findings: &Findings,
) -> Vec<Consent> {
    let mut needed = BTreeSet::new();
    // The `--replace` that a refusal asks for covers the data too.
    let awaiting_replace = findings.awaiting_replace();
    for change in changes.iter().filter(|change| change.data) {
        if change.id.as_ref().is_some_and(|id| awaiting_replace.contains(id)) {
            continue;
        }
        for id in change.removes() {
            if input.loses_data(id) && !is_named_by_replace(input, change, id) {
                needed.insert(id);
            }
        }
    }
    if input.options.purpose == Purpose::Destroy {
        needed.retain(|id| input.record(id).is_some_and(|record| record.adopted));
    }
    let covers = |pattern: &Pattern, id: &ResourceId| {
        pattern.matches(id)
            || (input.record(id).is_some() && parents(input, id, removed).any(|it| pattern.matches(&it)))
    };
    let (given, missing): (Vec<&ResourceId>, Vec<&ResourceId>) = needed
        .into_iter()
        .partition(|id| input.options_of(id).delete_data.iter().any(|pattern| covers(pattern, id)));
    let values = narrowest_names(input, &missing, removed);
    let entry = |ids: Vec<&ResourceId>, given, values| Consent {
        flag: ConsentFlag::DeleteData,
        ids: ids.into_iter().cloned().collect(),
        given,
        values,
    };
    let mut consents = vec![entry(given, true, Vec::new()), entry(missing, false, values)];
    consents.retain(|consent| !consent.ids.is_empty());
    consents
}

/// Server `old` is swapped for `new`, and its database goes with it. `--replace` of `new` covers both.
/// `--replace` of `old` covers the database too, but no other server that is in the way of `new`.
fn is_named_by_replace(input: Input<'_>, change: &Change, id: &ResourceId) -> bool {
    let is_named = |id: &ResourceId| input.options.may_replace(id);
    let is_holder = id.is_type(&change.resource_type);
    let is_for_named = matches!(&change.reason, Motive::MakesRoom(taker) if is_named(taker));
    is_named(id)
        || is_for_named
        || change.id.iter().any(is_named)
        || (!is_holder && change.replaces.iter().any(is_named))
}

/// What a pattern may match in place of `id`. A group counts only if it goes too, or else the name
/// `shop`, meant for one account, would give up all the data in a group of that name.
fn parents<'a>(
    input: Input<'a>,
    id: &ResourceId,
    removed: &'a HashSet<&ResourceId>,
) -> impl Iterator<Item = ResourceId> + use<'a> {
    let is_scope =
        move |it: &ResourceId| input.rules(it).container || tendon_arm::Scope::try_from(it.clone()).is_ok();
    id.ancestors().filter(move |it| !is_scope(it) || removed.contains(it))
}

/// Patterns for `ids` and nothing else of the stack: `type/name` where that is unique, else the id.
fn narrowest_names(input: Input<'_>, ids: &[&ResourceId], removed: &HashSet<&ResourceId>) -> Vec<String> {
    if ids.is_empty() {
        return Vec::new();
    }
    let wanted: HashSet<&ResourceId> = ids.iter().copied().collect();
    let others = input.state.resources.keys().filter(|id| !wanted.contains(id));
    let taken: HashSet<String> = others.map(|id| short_name(id).to_lowercase()).collect();
    let mut values = indexmap::IndexSet::new();
    for id in ids {
        if input.record(id).is_some() && parents(input, id, removed).any(|it| wanted.contains(&it)) {
            continue;
        }
        let short = short_name(id);
        values.insert(if taken.contains(&short.to_lowercase()) { id.to_string() } else { short });
    }
    values.into_iter().collect()
}

fn count_consent(input: Input<'_>, member: Option<&Member>, changes: &[&Change]) -> Option<Consent> {
    if input.options.purpose != Purpose::Apply {
        return None;
    }
    let deletes = changes.iter().filter(|change| change.action == Action::Delete).flat_map(|it| &it.id);
    // The delete of what is retained refuses the plan, and no flag changes that.
    let mut ids: Vec<ResourceId> =
        deletes.filter(|id| !input.observed.is_absent(id) && !input.is_retained(id)).cloned().collect();
    ids.extend(surplus_of_delete_first(input, changes));
    if ids.is_empty() {
        return None;
    }
    let is_own = |id: &&ResourceId| input.members.of(id).map(|it| &it.name) == member.map(|it| &it.name);
    ids.extend(input.observed.pruned.iter().filter(is_own).cloned());
    // A child that leaves its parent's list has no record, and is one of the stack's all the same.
    let recorded = input.state.resources.keys().filter(is_own).count();
    let size = recorded + ids.iter().filter(|id| input.record(id).is_none()).count();
    let usual = if size < SMALLEST_GUARDED_STACK { MOST_DELETES } else { MOST_DELETES.min(size / 2) };
    let given = ids.len() <= member.map_or(input.options, |it| &it.options).max_deletes.unwrap_or(usual);
    if given && ids.len() <= usual {
        return None;
    }
    let values = if given { Vec::new() } else { vec![ids.len().to_string()] };
    Some(Consent { flag: ConsentFlag::MaxDeletes, ids, given, values })
}

/// `--delete-first` swaps all that leaves for all that comes. 60 alerts that go for one that comes are 59 deletes.
fn surplus_of_delete_first(input: Input<'_>, changes: &[&Change]) -> Vec<ResourceId> {
    let is_named = |id: &ResourceId| input.options.delete_first.iter().any(|name| id.is_type(name));
    let (mut holders, mut writes) = (BTreeSet::new(), 0);
    for change in changes.iter().filter(|it| it.id.iter().any(is_named)) {
        holders.extend(change.replaces.iter().filter(|id| is_named(id) && input.record(id).is_some()));
        writes += usize::from(matches!(change.reason, Motive::Displaces(_) | Motive::Frozen(_)));
    }
    holders.into_iter().skip(writes).cloned().collect()
}
