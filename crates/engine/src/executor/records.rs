//! What is recorded about a resource: before its write, after it, and when it is left as it is.

use std::collections::BTreeSet;

use futures::{StreamExt, stream};
use tendon_arm::{Json, ResourceId};
use tendon_expand::{Desired, NodeKind};
use tendon_plan::{
    Body, Defaults, Edges, OnUndeclared, Record, Recorded, StepKind, Verdict, Verdicts, within,
};

use super::baseline;
use super::prepare::{Call, Outgoing};
use crate::journal::Journal;
use crate::sides::Sides;
use crate::survey::Round;

pub(super) struct Recorder<'r> {
    round: &'r Round<'r>,
    sides: &'r Sides<'r>,
    journal: &'r Journal<'r>,
    verdicts: &'r Verdicts,
    edges: &'r Edges,
}

impl<'r> Recorder<'r> {
    pub fn new(round: &'r Round<'r>) -> Self {
        let sides = &*round.sides;
        Self {
            round,
            sides,
            journal: sides.journal,
            verdicts: &round.verdicts,
            edges: round.edges.get_or_init(|| Edges::of(&round.graph)),
        }
    }

    /// Brings up to date the records of resources that need no write.
    pub fn refresh(&self) {
        let mut records: Vec<_> =
            self.round.moved_out.iter().map(|id| (id.clone(), self.moved_out(id))).collect();
        for (index, node) in self.round.graph.nodes.iter().enumerate() {
            let NodeKind::Resource(desired) = &node.kind else { continue };
            let writes = self.verdicts.writes_of(&desired.id);
            if writes[0] != index || !matches!(self.verdicts.get(index), Some(Verdict::Unchanged(_))) {
                continue;
            }
            let Some(old) = self.journal.record_of(&desired.id) else { continue };
            let mut new = self.as_declared(&desired.id, old.clone());
            let has_caught_up =
                matches!(self.verdicts.get(index), Some(Verdict::Unchanged(tendon_plan::Motive::CaughtUp)));
            if writes.len() == 1 && (has_caught_up || !desired.body.secret.is_empty()) {
                self.seal_anew(desired, &mut new);
            }
            if !self.verdicts.has_deferred() {
                new.earlier.truncate(writes.len() - 1);
            }
            if new != old {
                records.push((desired.id.clone(), new));
            }
        }
        // A run that changes nothing leaves the state alone.
        if records.is_empty() && self.round.plan.steps.is_empty() {
            return;
        }
        let mut gates = self.edges.gates.clone();
        gates.retain(|name, _| !self.journal.state().gates.contains_key(name));
        if !gates.is_empty() {
            self.journal.note(Record::Gates { gates });
        }
        for (id, recorded) in records {
            self.journal.note(Record::Owned { id, recorded });
        }
    }

    /// A value that has become secret needs no write, but must not stay on record in clear. Nor does one that
    /// Azure has already.
    fn seal_anew(&self, desired: &Desired, record: &mut Recorded) {
        let (id, sealed) = (&desired.id, self.sides.context.secrets().seal(&desired.body));
        let is_other = record.sent.as_ref().is_some_and(|sent| *sent != sealed);
        if is_other && desired.body.is_known() && !desired.options.only_if_not_exists {
            let live = self.sides.observer.observed().body(id).cloned();
            record.answered = live.map(|live| self.answer(id, &sealed, &live));
            record.sent = Some(sealed);
        }
    }

    /// The record of a subnet that leaves its network's list to stand alone. The network's next record will
    /// not show that it is the stack's, and the run may die before its own write.
    fn moved_out(&self, id: &ResourceId) -> Recorded {
        let api_version = self
            .verdicts
            .writes_of(id)
            .last()
            .and_then(|&node| self.sides.view(|input| Some(input.desired(node)?.api_version.clone())));
        Recorded { api_version, unfinished: true, ..Recorded::default() }
    }

    /// Records that `call` is about to be sent. Until it is seen to end, the resource may be in any state.
    pub fn intend(&self, call: &Call, kind: StepKind) {
        let record = match call {
            Call::Put(outgoing) => self.intended(outgoing, kind),
            Call::Park { prior, .. } | Call::Delete(prior) => prior.record.clone(),
            Call::Forget(_) => None,
        };
        if let Some(record) = record {
            self.journal.set(call.id(), Some(Recorded { unfinished: true, ..record }));
        }
    }

    fn intended(&self, outgoing: &Outgoing, kind: StepKind) -> Option<Recorded> {
        let (id, prior) = (&outgoing.desired.id, &outgoing.prior);
        let new = self.as_written(outgoing);
        self.mark_parts_unfinished(id);
        self.mark_module_unfinished(prior.record.as_ref());
        let overwrites = prior.body.is_some() && kind != StepKind::Swap;
        match prior.record.clone() {
            None if overwrites => {
                self.journal.note(Record::Adopting { id: id.clone() });
                None
            }
            // Until the write is seen to succeed, the resource may have its old edges or its new ones.
            Some(mut old) if overwrites => {
                old.depends_on.extend(new.depends_on);
                old.depends_on.sort();
                old.depends_on.dedup();
                old.attempted.extend(self.sides.view(|input| input.new_places(id, &outgoing.sent)));
                old.attempted.sort();
                old.attempted.dedup();
                let has_secret = outgoing.sent.has_secret() || outgoing.sent.has_formula();
                if has_secret && !old.attempted_with_secrets.contains(&outgoing.sent) {
                    old.attempted_with_secrets.push(outgoing.sent.clone());
                }
                // A child that moves into the list has its own record, which says what it was last sent with.
                let mut listed = outgoing.sent.clone();
                self.sides.view(|input| input.retain_children(id, &mut listed, |it| !self.journal.owns(it)));
                Some(self.with_children_of(id, old, Some(&listed)))
            }
            Some(old) if kind == StepKind::Swap => Some(self.with_children_of(id, new, old.sent.as_ref())),
            // What has vanished took its children along. With those, what is made would not look like its record.
            Some(_) | None => Some(new),
        }
    }

    /// Withdraws the intent of the calls from `first` on, which were never sent or changed nothing.
    pub fn withdraw(&self, calls: &[Call], first: usize) {
        let (sent, unsent) = calls.split_at(first);
        let touched: BTreeSet<&ResourceId> = sent.iter().map(Call::id).collect();
        for call in unsent.iter().filter(|call| !touched.contains(call.id())) {
            self.journal.set(call.id(), call.prior().record.clone());
        }
    }

    pub fn written(&self, outgoing: &Outgoing, reply: &Json) {
        let id = &outgoing.desired.id;
        let mut record = self.as_written(outgoing);
        if reply.is_object() && outgoing.desired.options.submitted.is_none() {
            record = baseline::with_answer(self.round, outgoing, record, reply);
        }
        self.journal.set(id, Some(record));
    }

    /// Nothing was written, so none of what Azure holds is known to be a default.
    pub fn adopted(&self, outgoing: &Outgoing) {
        let id = &outgoing.desired.id;
        let answered = outgoing.before.as_ref().map(|live| self.answer(id, &outgoing.sent, live));
        let defaults = Some(Defaults::unknown());
        self.journal.set(id, Some(Recorded { answered, defaults, ..self.as_written(outgoing) }));
    }

    pub fn skipped(&self, outgoing: &Outgoing) {
        let Some(old) = &outgoing.prior.record else { return };
        let mut new = self.with_digest(outgoing, old.clone());
        // An earlier write that is skipped leaves the later ones as they were.
        if old.earlier.starts_with(&new.earlier) {
            new.earlier.clone_from(&old.earlier);
        }
        let id = &outgoing.desired.id;
        self.journal.set(id, Some(self.as_declared(id, new)));
    }

    /// The record with the edges and marks that the template and the options give it now.
    fn as_declared(&self, id: &ResourceId, record: Recorded) -> Recorded {
        // Later writes of one resource may follow what depends on it, so the first gives its edges.
        let edges = self.edges.of_node(self.verdicts.writes_of(id)[0]);
        let mut record = Recorded {
            depends_on: edges
                .iter()
                .filter(|name| !name.eq_ignore_ascii_case(id.as_str()))
                .cloned()
                .collect(),
            existing_as: self.sides.view(|input| input.existing_as(id).cloned()).unwrap_or_default(),
            via: None,
            ..record
        };
        self.sides.view(|input| input.mark(id, &mut record));
        self.sides.context.secrets().record_formulas(&mut record);
        record
    }

    fn as_written(&self, outgoing: &Outgoing) -> Recorded {
        let (id, old) = (&outgoing.desired.id, outgoing.prior.record.as_ref());
        let record = Recorded {
            api_version: Some(outgoing.desired.api_version.clone()),
            sent: Some(outgoing.sent.clone()),
            earlier: old.map(|old| old.earlier.clone()).unwrap_or_default(),
            adopted: match self.verdicts.get(outgoing.node) {
                Some(Verdict::Update { .. }) => old.is_some_and(|old| old.adopted),
                Some(Verdict::Create(_)) if self.sides.observer.has_appeared(id) => {
                    old.is_none_or(|old| old.adopted)
                }
                verdict => matches!(verdict, Some(Verdict::Adopt)),
            },
            ..Recorded::default()
        };
        self.as_declared(id, self.with_digest(outgoing, record))
    }

    /// Notes, if this is not the resource's last write, what this one was.
    fn with_digest(&self, outgoing: &Outgoing, mut record: Recorded) -> Recorded {
        let writes = self.verdicts.writes_of(&outgoing.desired.id);
        let position = writes.iter().position(|&write| write == outgoing.node).unwrap_or(0);
        record.earlier.resize(position, String::new());
        if position + 1 < writes.len() || self.verdicts.has_deferred() {
            let version = &outgoing.desired.api_version;
            record.earlier.push(self.sides.view(|input| input.write_digest(version, &outgoing.sent)));
        }
        record
    }

    /// While a write's end is not known, the children that either body lists are the stack's.
    fn with_children_of(&self, id: &ResourceId, mut record: Recorded, other: Option<&Body>) -> Recorded {
        if let (Some(sent), Some(other)) = (&mut record.sent, other) {
            self.sides.context.options.rules.list_children_of(id, sent, other);
        }
        record
    }

    /// Whether `id` has writes, and each is needless or has been made.
    fn is_settled(&self, id: &ResourceId) -> bool {
        let (writes, done) = (self.verdicts.writes_of(id), self.sides.desired.done());
        let is_over = |&node: &usize| {
            self.verdicts.get(node).is_some_and(|it| !it.writes())
                || done.contains(&self.round.graph.nodes[node].key)
        };
        !writes.is_empty() && writes.iter().all(is_over)
    }

    /// A write of a site may reset its `config/appsettings`, so such parts count as unwritten until their own writes.
    fn mark_parts_unfinished(&self, parent: &ResourceId) {
        let mut parts = Vec::new();
        for (id, record) in within(&self.journal.state().resources, parent) {
            let is_part = self.sides.context.rules(id).part_of_parent && id.parent().as_ref() == Some(parent);
            if is_part && self.verdicts.declares(id) && !self.is_settled(id) {
                parts.push((id.clone(), Recorded { unfinished: true, ..record.clone() }));
            }
        }
        for (id, record) in parts {
            self.journal.set(&id, Some(record));
        }
    }

    /// A resource that is taken out of a submitted module is no longer as that left it.
    fn mark_module_unfinished(&self, taken: Option<&Recorded>) {
        if let Some(module) = taken.and_then(|it| it.via.as_ref())
            && !self.is_settled(module)
            && let Some(record) = self.journal.record_of(module)
        {
            self.journal.set(module, Some(Recorded { unfinished: true, ..record }));
        }
    }

    fn answer(&self, id: &ResourceId, sent: &Body, live: &Json) -> Body {
        self.sides.view(|input| input.answer(self.verdicts, id, sent, live))
    }

    /// A child's write may show in its parent's body, as a site's `config` does. That is no drift.
    pub async fn read_parents_back(&self, mut parents: BTreeSet<ResourceId>) {
        let context = &self.sides.context;
        parents.retain(|id| self.is_settled(id) && context.rules(id).inline.is_empty());
        stream::iter(&parents)
            .for_each_concurrent(context.settings.parallelism, |id| self.read_back(id))
            .await;
    }

    /// A read that fails leaves the earlier answer, which costs at most one needless write.
    async fn read_back(&self, id: &ResourceId) {
        let Some(record) = self.journal.record_of(id) else { return };
        if record.answered.is_none() || record.unfinished {
            return;
        }
        let Ok(observation) = self.sides.observer.read(id, record.api_version.as_deref()).await else {
            return;
        };
        let (Some(live), Some(sent)) = (observation.body(), &record.sent) else { return };
        let answered = Some(self.answer(id, sent, live));
        let mut new = Recorded { answered, ..record.clone() };
        // What its children show in it would else be removed in each run.
        if self.sides.view(|input| input.options_of(id).undeclared) == OnUndeclared::Remove
            && let Some(version) = &record.api_version
        {
            new.defaults = Some(self.sides.view(|input| input.defaults(id, version, sent, live, &[])));
        }
        self.sides.observer.note(id, observation);
        if new != record {
            self.journal.set(id, Some(new));
        }
    }
}
