//! What has happened in Azure since a stack's last apply. It is judged by the record alone, with no template.

mod made;
mod values;

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use tendon_arm::{DEPLOYMENTS, Json, ResourceId};
pub use values::{declared_changes, hide_key_like_tags, without_secrets};

use crate::body::{Body, writable};
use crate::compare::{additions, settable};
use crate::impact::{Comparison, Side, Subject, by_resource};
use crate::{Diff, Impact, Input, Observation, Pattern, Recorded, Stack};

#[derive(Debug)]
pub struct Drift {
    pub stack: Stack,
    /// How many of the stack's resources were looked at.
    pub checked: usize,
    pub deviations: Vec<Deviation>,
    /// What they have brought about.
    pub impact: Vec<Impact>,
    pub unseen: Vec<(ResourceId, Unseen)>,
}

#[derive(Debug)]
pub struct Deviation {
    pub id: ResourceId,
    pub kind: DeviationKind,
    /// From what the stack left to what Azure has now.
    pub diffs: Vec<Diff>,
    /// Who last wrote it, or deleted it.
    pub author: Option<Author>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviationKind {
    Changed,
    Deleted,
    /// Someone else has made it in one of the stack's resources or groups.
    Added,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Author {
    pub name: String,
    pub at: Timestamp,
}

/// What could not be checked of a resource. The texts are Azure's answers.
#[derive(Debug, PartialEq)]
pub enum Unseen {
    Unreadable(String),
    /// The stack has no finished write of it on record.
    NoBody,
    /// It is not on record what Azure gave it unasked.
    NoDefaults,
    /// It is a holder in a swap that was neither finished nor undone.
    OpenSwap,
    Contents(String),
    ActivityLog(String),
}

impl Input<'_> {
    /// `made` is what others have made. What matches `expected` is left out.
    pub fn drift(&self, made: &[(ResourceId, Arc<Json>)], expected: &[Pattern]) -> Drift {
        let is_expected = |id: &ResourceId| expected.iter().any(|it| it.matches(id));
        let (checked, deviations, impact, unseen) = Default::default();
        let mut drift = Drift { stack: self.state.stack.clone(), checked, deviations, impact, unseen };
        let mut comparison = Comparison::new(*self);
        let holders = self.state.swaps.iter().flat_map(|swap| &swap.holders);
        let in_swaps: BTreeSet<&ResourceId> = holders.map(|holder| &holder.id).collect();
        for (id, record) in &self.state.resources {
            if !id.is_type(DEPLOYMENTS) && !is_expected(id) && !in_swaps.contains(id) {
                drift.checked += 1;
                self.add_own(id, record, &mut drift, &mut comparison);
            }
        }
        drift.unseen.extend(in_swaps.into_iter().map(|id| (id.clone(), Unseen::OpenSwap)));
        for (id, live) in made.iter().filter(|(id, _)| !is_expected(id)) {
            let subject = self.subject(id);
            let version = tendon_catalogue::find(&id.resource_type()).map_or("", |it| it.version_for(""));
            let mut body = Json::clone(live);
            hide_key_like_tags(&mut body);
            let body = settable(&subject, version, &writable(&self.options.rules, id, &body));
            let shown = subject.concealed_live(&body);
            drift.add(id, DeviationKind::Added, additions(&subject, &shown));
            comparison.add(Subject::new(
                id.resource_type(),
                None,
                Some(Side::of(id, Body::without_nulls(live))),
            ));
        }
        drift.deviations.sort_by(|a, b| a.id.cmp(&b.id));
        Drift { impact: by_resource(comparison.finish()), ..drift }
    }

    fn add_own(
        &self,
        id: &ResourceId,
        record: &Recorded,
        drift: &mut Drift,
        comparison: &mut Comparison<'_>,
    ) {
        let sent = record.sent.as_ref().filter(|_| !record.unfinished);
        match (self.observed.resources.get(id), sent) {
            (Some(Observation::Unreadable(why)), _) => {
                drift.unseen.push((id.clone(), Unseen::Unreadable(why.clone())));
            }
            (Some(Observation::Absent), _) if record.unfinished || self.rules(id).expires => {}
            (Some(Observation::Absent), _) => {
                drift.add(id, DeviationKind::Deleted, Vec::new());
                if let Some(sent) = sent {
                    let gone = Subject::new(id.resource_type(), Some(Side::of(id, self.opened(sent))), None);
                    comparison.add(Subject { sealed: vec![sent.clone()], ..gone });
                }
            }
            (_, None) => drift.unseen.push((id.clone(), Unseen::NoBody)),
            (Some(Observation::Present { .. }), Some(sent)) => {
                if !record.knows_defaults() {
                    drift.unseen.push((id.clone(), Unseen::NoDefaults));
                }
                let diffs = self.drifted_values(id, record, sent);
                if !diffs.is_empty() {
                    self.drifted_sides(id, sent, &diffs).into_iter().for_each(|it| comparison.add(it));
                    drift.add(id, DeviationKind::Changed, diffs);
                }
            }
            (Some(Observation::Opaque) | None, Some(sent)) => {
                let denial = self.observed.denials.get(id);
                drift.unseen.extend(denial.map(|it| (id.clone(), Unseen::Unreadable(it.answer.clone()))));
                let diffs: Vec<Diff> =
                    self.undone_in_host(id, sent).into_iter().map(values::turned).collect();
                if !diffs.is_empty() {
                    drift.add(id, DeviationKind::Changed, diffs);
                }
            }
        }
    }
}

impl Drift {
    fn add(&mut self, id: &ResourceId, kind: DeviationKind, diffs: Vec<Diff>) {
        self.deviations.push(Deviation { id: id.clone(), kind, diffs, author: None });
    }
}
