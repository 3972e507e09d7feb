//! Picks holders among what is leaving anyway, where no key singles one out: for a quota, for
//! `--delete-first`, and from the words of a refusal.

use std::collections::{HashMap, HashSet};

use tendon_arm::ResourceId;

use super::holders::Block;
use super::leaving::Leaving;
use super::locks::LOCKS;
use super::search::Keys;
use super::{Draft, named};
use crate::rules::Key;
use crate::timing::may_write;
use crate::{Collision, Cost, Problem, Verdict};

impl Draft<'_> {
    fn is_pruned(&self, id: &ResourceId) -> bool {
        self.leaving.get(id) == Some(&Leaving::Delete) && !self.input.observed.is_absent(id)
    }

    /// Defers a write while it is unclear what is leaving, unless that can be learned only after it.
    fn waits_for_leavers(&mut self, writer: usize) -> bool {
        let id = self.id_of(writer);
        let is_unclear = |(other, fate): (&ResourceId, &Leaving)| {
            *fate == Leaving::Undecided(None) && other.is_type(&id.resource_type())
        };
        let mut unclear =
            self.vague.iter().filter(|&&node| may_write(&self.input.graph.nodes[node].kind, id));
        let waits = !self.vague.is_empty()
            && self.leaving.iter().any(is_unclear)
            && !unclear.any(|&node| self.input.precedes(writer, node));
        if waits {
            self.deferred
                .entry(writer)
                .or_insert("it is not known yet what must be deleted before it".into());
        }
        waits
    }

    pub(super) fn apply_quota(
        &mut self,
        rule: &Collision,
        limit: usize,
        wanted: &[(usize, Key)],
        live: &Keys,
    ) {
        let mut own_blocks: HashMap<usize, Vec<ResourceId>> = HashMap::new();
        for block in self.blocks.iter().filter(|block| block.moved_by.is_none() && block.spare.is_none()) {
            own_blocks.entry(block.writer).or_default().push(block.holder.clone());
        }
        let mut queue: Vec<&(usize, Key)> = wanted.iter().collect();
        queue.sort_by_key(|(writer, _)| !own_blocks.contains_key(writer));
        let (mut vacated, mut added) = (HashSet::new(), Keys::default());
        for (writer, key) in queue {
            let id = self.id_of(*writer);
            let holders: Vec<&ResourceId> = live.sharing(id, key).map(|(holder, ..)| holder).collect();
            let own = own_blocks.get(writer).into_iter().flatten();
            if own.filter(|holder| holders.contains(holder)).any(|holder| vacated.insert(holder.clone())) {
                continue;
            }
            if holders.len() + added.sharing(id, key).count() < limit {
                added.add(id.clone(), key.clone());
            } else if let Some(holder) =
                holders.iter().find(|it| self.is_pruned(it) && vacated.insert((**it).clone()))
            {
                self.blocks.push(Block::by_rule(*writer, holder, rule));
            } else if !self.waits_for_leavers(*writer)
                && self.stand_ins.iter().all(|(skipped, _)| skipped != id)
            {
                let names: Vec<String> =
                    holders.iter().map(|holder| format!("`{}`", holder.name())).collect();
                self.refuse(
                    Problem::about(
                        id,
                        format!("{} cannot be written: Azure allows {limit} there", named(id)),
                    )
                    .note(format!("there already, and not leaving: {}", names.join(", ")))
                    .help("remove one, or declare fewer"),
                );
            }
        }
    }

    pub(super) fn delete_first(&mut self, resource_type: &str, declared: &[usize]) {
        // In a swap, the new lock would come before the deletes that it stops.
        if resource_type.eq_ignore_ascii_case(LOCKS) {
            return;
        }
        let is_new = |node: &&usize| matches!(self.verdicts.get(**node), Some(Verdict::Create(_)));
        let mut writers: Vec<usize> = declared.iter().filter(is_new).copied().collect();
        writers.retain(|&writer| !self.waits_for_leavers(writer));
        let holders: Vec<ResourceId> = self
            .leaving
            .keys()
            .filter(|id| id.is_type(resource_type) && self.is_pruned(id))
            .cloned()
            .collect();
        let (Some(&first_writer), Some(first_holder)) = (writers.first(), holders.first()) else { return };
        // These pairs are enough to tie all of them into one swap.
        let pairs = holders.iter().map(|holder| (first_writer, holder));
        for (writer, holder) in pairs.chain(writers[1..].iter().map(|&writer| (writer, first_holder))) {
            let reason = format!("`{}` is leaving, and `--delete-first` names its type", holder.name());
            self.blocks.push(Block { is_loose: true, ..Block::new(writer, holder, reason, Cost::Gap) });
        }
    }

    /// Where Azure refused a write and no key explains it, looks for a leaving sibling in its message.
    pub(super) fn find_named_holders(&mut self) {
        for (writer, desired) in self.pending() {
            let Some(refusal) = self.input.observed.refusals.get(&self.input.graph.nodes[writer].key) else {
                continue;
            };
            if self.blocks.iter().any(|block| block.writer == writer) {
                continue;
            }
            let text = refusal.text.to_lowercase();
            let words: HashSet<&str> = text
                .split(|c: char| c.is_whitespace() || "'\"`,()".contains(c))
                .map(|word| word.trim_end_matches(['.', ':']))
                .collect();
            let rule = self
                .input
                .options
                .collision_rules()
                .find(|it| it.applies_to(&desired.id) && it.explains(&refusal.text));
            let is_named = |id: &ResourceId| {
                let name = id.name().to_lowercase();
                // A bare word may be prose, so only a rule's known message may give a name without quotes.
                let by_name = text.contains(&format!("'{name}'"))
                    || (rule.is_some()
                        && (words.contains(name.as_str()) || words.contains(name.replace('-', "").as_str())));
                words.contains(id.key()) || (by_name && id.parent() == desired.id.parent())
            };
            let same_type = self.leaving.keys().filter(|id| id.is_type(&desired.id.resource_type()));
            let holders: Vec<ResourceId> =
                same_type.filter(|id| self.is_pruned(id) && is_named(id)).cloned().collect();
            for holder in holders {
                let cost = if self.input.rules(&holder).holds_data() { Cost::Loss } else { Cost::Gap };
                let reason = format!("Azure refused it, and named `{}` as the cause", holder.name());
                self.blocks.push(rule.map_or(Block::new(writer, &holder, reason, cost), |rule| {
                    Block::by_rule(writer, &holder, rule)
                }));
            }
        }
    }
}
