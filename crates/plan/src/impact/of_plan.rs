//! The impact of a plan's changes.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use tendon_arm::ResourceId;
use tendon_expand::{Desired, Fact, NodeKind, Read};

use super::{Comparison, Impact, ImpactKind, Part, Side, Subject, fold, foreseen};
use crate::body::{Body, Tree};
use crate::compare::is_within;
use crate::obstacles::{Parking, Passing, Remedy};
use crate::planner::Decided;
use crate::reason::Note;
use crate::{Action, Change, Input, Motive};

/// The last declaration of each resource, with the facts that it waits for.
type Declarations<'a> = HashMap<&'a ResourceId, (&'a Desired, &'a [Fact])>;

pub(crate) fn of_plan(decided: &Decided<'_>, changes: &[Change]) -> Vec<Impact> {
    if changes.iter().all(|change| change.action == Action::None) {
        return Vec::new();
    }
    let input = decided.inventory.input;
    let mut declarations = Declarations::new();
    for (node, desired) in input.all_desired() {
        let wants = input.graph.nodes[node].wants.as_slice();
        declarations.extend(desired.with_inner().map(|it| (&it.id, (it, wants))));
    }
    let mut finder = Finder { decided, input, declarations, comparison: Comparison::new(input) };
    for change in changes {
        finder.add(change);
    }
    finder.add_unnamed();
    finder.add_lost_grants(changes);
    let mut impact = finder.comparison.finish();
    impact.extend(lost_data(input, changes));
    impact.extend(passings(decided));
    impact.extend(gaps(decided));
    impact.extend(dropped_and_remade(changes));
    fold::by_resource(impact)
}

struct Finder<'a, 'b> {
    decided: &'b Decided<'a>,
    input: Input<'a>,
    declarations: Declarations<'a>,
    comparison: Comparison<'a>,
}

impl Finder<'_, '_> {
    fn add(&mut self, change: &Change) {
        let Some(id) = &change.id else { return };
        let predecessor = match change.replaces.as_slice() {
            [only] if self.input.live(id).is_none() && only.is_type(&change.resource_type) => only,
            _ => id,
        };
        for gone in change.removes() {
            let is_succeeded = change.action != Action::Delete && gone == predecessor;
            if !is_succeeded && (change.uncertain || !self.declarations.contains_key(gone)) {
                self.add_delete(gone, !change.uncertain);
            }
        }
        match change.action {
            Action::Delete | Action::Detach => {}
            Action::Create | Action::Replace => self.add_write(change, id, predecessor),
            _ if !change.diffs.is_empty() && !self.is_cosmetic(change) => self.add_write(change, id, id),
            Action::Update if change.reason == Motive::NotWrittenYet => self.add_write(change, id, id),
            _ => {}
        }
    }

    /// No built-in row is about tags, and most updates of a large stack are.
    fn is_cosmetic(&self, change: &Change) -> bool {
        self.input.options.rules.own().impacts.is_empty()
            && change.diffs.iter().all(|diff| diff.path == "apiVersion" || is_within(&diff.path, "tags"))
    }

    fn add_delete(&mut self, id: &ResourceId, is_certain: bool) {
        if self.comparison.heeds_delete(id)
            && let Some(body) = self.input.as_it_is(id)
        {
            let subject = Subject::new(id.resource_type(), Some(Side::of(id, body)), None);
            self.comparison.add(Subject {
                sealed: vec![self.input.last_declared(id)],
                is_certain,
                ..subject
            });
        }
    }

    fn add_lost_grants(&mut self, changes: &[Change]) {
        let lost =
            || changes.iter().flat_map(|change| change.lost_grants().map(|id| (id, !change.uncertain)));
        let groups: BTreeSet<ResourceId> = lost().filter_map(|(id, _)| id.group()).collect();
        let bodies: HashMap<_, _> = groups.iter().flat_map(|group| self.input.listed_grants(group)).collect();
        for (id, is_certain) in lost() {
            let before = Side::of(id, Body::without_nulls(bodies[id]));
            self.comparison
                .add(Subject { is_certain, ..Subject::new(id.resource_type(), Some(before), None) });
        }
    }

    fn add_write(&mut self, change: &Change, id: &ResourceId, predecessor: &ResourceId) {
        let input = self.input;
        let (sealed, wants) = match self.declarations.get(id) {
            Some((desired, wants)) => {
                let sealed = self.decided.inventory.final_body(id).cloned();
                (sealed.unwrap_or_else(|| input.secrets.seal(&desired.body)), *wants)
            }
            // A deployment stack's own settings are known by their differences alone.
            None if input.is_by_stack() && input.record(id).is_none() => {
                return self.add_settings(change, id);
            }
            None => return,
        };
        let declared = input.opened(&sealed);
        let before = input.as_it_is(predecessor);
        let after = match &before {
            // With no declaration to compare a successor with, its diffs do not say what goes.
            Some(live) if predecessor == id || input.sent(predecessor).is_some() => {
                foreseen(&input.options.rules.item_keys, live, &declared, &change.diffs)
            }
            _ => declared,
        };
        let before = before.map(|body| Side::of(predecessor, body));
        self.comparison.add(Subject {
            sealed: vec![sealed, input.last_declared(predecessor)],
            awaited_identity: self.awaited_identity(wants),
            ..Subject::new(change.resource_type.clone(), before, Some(Side::of(id, after)))
        });
    }

    fn add_settings(&mut self, change: &Change, id: &ResourceId) {
        let (mut before, mut after) = (Body::object([]), Body::object([]));
        for diff in &change.diffs {
            let Ok(path) = crate::Path::try_from(diff.path.clone()) else { continue };
            for (body, value) in [(&mut before, &diff.before), (&mut after, &diff.after)] {
                path.set(body, value.as_ref().map(Body::from).unwrap_or_default());
            }
        }
        let [before, after] = [before, after].map(|body| Some(Side::of(id, body)));
        self.comparison.add(Subject::new(change.resource_type.clone(), before, after));
    }

    /// A role assignment that is named after a new identity's principal is deferred, and says what it grants.
    fn add_unnamed(&mut self) {
        let input = self.input;
        for node in &input.graph.nodes {
            let NodeKind::Deferred(deferred) = &node.kind else { continue };
            let Some(glimpse) = &deferred.glimpse else { continue };
            if deferred.id.as_ref().is_some_and(|id| input.record(id).is_some()) {
                continue;
            }
            let sealed = input.secrets.seal(&glimpse.body);
            let body = match &deferred.id {
                Some(id) => Side::of(id, sealed.clone()),
                None => Side::unnamed(glimpse.parent.clone(), sealed.clone()),
            };
            self.comparison.add(Subject {
                sealed: vec![sealed],
                awaited_identity: self.awaited_identity(&glimpse.wants),
                is_certain: !deferred.is_conditional,
                ..Subject::new(deferred.resource_type.clone(), None, Some(body))
            });
        }
    }

    /// The one resource with an identity that a body waits for.
    fn awaited_identity(&self, wants: &[Fact]) -> Option<ResourceId> {
        let rules = &self.input.options.rules;
        let mut candidates = BTreeSet::new();
        for fact in wants {
            let Read::Resource { id, .. } = &fact.read else { continue };
            // What the template does not declare may have one too.
            if self.declarations.get(id).is_none_or(|(it, _)| rules.has_identity(id, &it.body.json)) {
                candidates.insert(id);
            }
        }
        if candidates.len() == 1 { candidates.pop_first().cloned() } else { None }
    }
}

impl Input<'_> {
    /// The body that Azure shows, alone or in the parent's list, or else the one that was last sent.
    pub(crate) fn as_it_is(&self, id: &ResourceId) -> Option<Body> {
        if let Some(live) = self.live(id) {
            return Some(Body::without_nulls(live));
        }
        if self.observed.is_absent(id) {
            return None;
        }
        let in_list = || {
            let parent = id.parent()?;
            let children = self.listed_children(&parent, self.live(&parent)?);
            children.into_iter().find(|(child, _)| child == id).map(|(_, item)| Body::without_nulls(item))
        };
        in_list().or_else(|| Some(self.opened(self.sent(id)?)))
    }

    /// With those of its secrets that this run knows.
    pub(crate) fn opened(&self, sealed: &Body) -> Body {
        let mut body = sealed.clone();
        body.replace_leaves(&[], &mut |_, leaf| Some(Body::declared(self.secrets.open(leaf.hidden()?)?)));
        body
    }
}

fn about(kind: ImpactKind, id: &ResourceId, words: &Arc<[String]>, is_certain: bool) -> Impact {
    let slots = vec![vec![Part::Resource(id.clone())]];
    Impact { kind, id: Some(id.clone()), words: Arc::clone(words), slots, is_certain }
}

fn lost_data(input: Input<'_>, changes: &[Change]) -> Vec<Impact> {
    let words = ["any data in ".to_owned(), " is lost for good".to_owned()].into();
    let mut impact = Vec::new();
    for change in changes.iter().filter(|change| change.data) {
        let lost = change.removes().filter(|id| input.loses_data(id));
        impact.extend(lost.map(|id| about(ImpactKind::Data, id, &words, !change.uncertain)));
    }
    impact
}

/// A parked rule may change places with another. Nothing compares what the two match.
fn passings(decided: &Decided<'_>) -> Vec<Impact> {
    let (mut impact, mut told) = (Vec::new(), HashSet::new());
    for obstacle in decided.swaps.all.iter().flat_map(|swap| &swap.obstacles) {
        let Remedy::Park(Parking { passes: Some(passing), .. }) = &obstacle.remedy else { continue };
        let (kind, rest) = match passing {
            Passing::Blocks(_) => {
                (ImpactKind::Interruption, " steps aside, so that a rule may deny what another allows")
            }
            Passing::Opens(_) => {
                (ImpactKind::Exposure, " steps aside, so that a rule may allow what another denies")
            }
        };
        if told.insert(&obstacle.holder) {
            impact.push(about(kind, &obstacle.holder, &[String::new(), rest.to_owned()].into(), true));
        }
    }
    impact
}

/// A deployment's write of a parent deletes the children that are declared apart from it.
fn dropped_and_remade(changes: &[Change]) -> Vec<Impact> {
    let rest = " is deleted by the write of its parent, and is missing until the deployment makes it again";
    let words = [String::new(), rest.to_owned()].into();
    let remade = changes.iter().filter(|change| change.notes.contains(&Note::DroppedAndRemade));
    remade.flat_map(|it| &it.id).map(|id| about(ImpactKind::Interruption, id, &words, true)).collect()
}

/// A swap that deletes a holder leaves a gap until its write has ended.
fn gaps(decided: &Decided<'_>) -> Vec<Impact> {
    let (mut impact, mut told) = (Vec::new(), HashSet::new());
    for obstacle in decided.swaps.all.iter().flat_map(|swap| &swap.obstacles) {
        let is_remade = obstacle.remakes(decided.inventory);
        let id = if is_remade { &obstacle.holder } else { decided.inventory.id_of(obstacle.write) };
        if !obstacle.deletes() || !told.insert(id) {
            continue;
        }
        let rest = match obstacle.kind.rule() {
            Some(rule) if !rule.effect.is_empty() && !is_remade => format!(" is swapped in: {}", rule.effect),
            _ if obstacle.holder == *id => " is deleted and made again, and is missing in between".to_owned(),
            _ => " is written only after what is in its way has been deleted".to_owned(),
        };
        impact.push(about(ImpactKind::Interruption, id, &[String::new(), rest].into(), true));
    }
    impact
}
