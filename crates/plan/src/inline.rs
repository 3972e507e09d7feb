//! The body that is really sent, and the parts of a live body that are not the declaration's concern.
//!
//! A PUT replaces a resource whole. So it must carry what others own in it: ignored properties, and
//! children such as subnets that are declared on their own.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use tendon_arm::{Json, ResourceId, same_name};

use crate::body::{Body, Tree, writable};
use crate::compare::{project, project_additions, restorable};
use crate::rules::Inline;
use crate::{FileRole, Input, Verdicts};

pub(crate) fn items<'a, T: Tree>(inline: &Inline, body: &'a T) -> &'a [T] {
    inline.path.first(body).map(Tree::items).unwrap_or_default()
}

pub(crate) fn child_id(parent: &ResourceId, inline: &Inline, item: &impl Tree) -> Option<ResourceId> {
    ResourceId::parse(&format!("{parent}/{}/{}", inline.child, item.member("name")?.as_str()?)).ok()
}

pub(crate) fn ids(parent: &ResourceId, inline: &Inline, body: &impl Tree) -> HashSet<ResourceId> {
    items(inline, body).iter().filter_map(|item| child_id(parent, inline, item)).collect()
}

/// A child's body as an item of its parent's list.
fn named(mut body: Body, child: &ResourceId) -> Body {
    if let Body::Object(members) = &mut body {
        Arc::make_mut(members).set("name", child.name().into());
    }
    body
}

fn is_its_list(inline: &Inline, child: &ResourceId) -> bool {
    child.is_child()
        && child.collection().rsplit('/').next().is_some_and(|it| it.eq_ignore_ascii_case(&inline.child))
}

/// Whether the names in the list can be read.
fn is_plain(inline: &Inline, body: &Body) -> bool {
    let is_hidden = |value: &Body| value.is_unknown() || value.is_sealed();
    !inline.path.first(body).is_some_and(is_hidden)
        && !items(inline, body).iter().any(|item| is_hidden(item.member("name").unwrap_or(item)))
}

/// Whether a PUT of `body` leaves only the children that it can be seen to list.
fn is_set_by(inline: &Inline, api_version: &str, body: &Body) -> bool {
    let is_optional = inline.optional_since.as_deref().is_some_and(|since| api_version >= since);
    is_plain(inline, body) && !(is_optional && inline.path.first(body).is_none())
}

impl crate::Rules {
    /// The children that a body of `id` declares inline.
    pub fn listed_ids(&self, id: &ResourceId, body: &impl Tree) -> HashSet<ResourceId> {
        self.of(id).inline.iter().flat_map(|inline| ids(id, inline, body)).collect()
    }

    /// Adds to `body` the children that only `other` lists.
    pub fn list_children_of(&self, id: &ResourceId, body: &mut Body, other: &Body) {
        for inline in &self.of(id).inline {
            let listed = ids(id, inline, body);
            let is_new = |item: &&Body| child_id(id, inline, *item).is_some_and(|it| !listed.contains(&it));
            let new: Vec<&Body> = items(inline, other).iter().filter(is_new).collect();
            if !new.is_empty() {
                let all = Body::array(items(inline, body).iter().chain(new).cloned());
                inline.path.set(body, all);
            }
        }
    }
}

impl Input<'_> {
    /// Whether `body`, of the parent of `child`, declares that child inline.
    pub fn lists_inline<T: Tree>(&self, body: &T, child: &ResourceId) -> bool {
        let Some(parent) = child.parent() else { return false };
        let is_named =
            |item: &T| item.member("name").and_then(T::as_str).is_some_and(|it| same_name(it, child.name()));
        let mut lists = self.rules(&parent).inline.iter().filter(|inline| is_its_list(inline, child));
        lists.any(|inline| items(inline, body).iter().any(is_named))
    }

    /// Whether the body that its parent was last sent with declares `child` inline.
    fn was_listed(&self, child: &ResourceId) -> bool {
        child.parent().and_then(|it| self.sent(&it)).is_some_and(|it| self.lists_inline(it, child))
    }

    /// Whether the state has `id`, with a record of its own or as an item in its parent's.
    pub fn is_on_record(&self, id: &ResourceId) -> bool {
        self.record(id).is_some() || self.was_listed(id)
    }

    /// Whether `body`, of the parent of `child`, has the list in which that child would stand.
    pub fn has_list_for(&self, body: &Body, child: &ResourceId) -> bool {
        let Some(parent) = child.parent() else { return false };
        self.rules(&parent)
            .inline
            .iter()
            .any(|inline| is_its_list(inline, child) && inline.path.first(body).is_some())
    }

    /// Whether a body of `parent` could declare `child` inline.
    pub(crate) fn may_list(&self, parent: &ResourceId, child: &ResourceId) -> bool {
        self.rules(parent).inline.iter().any(|inline| is_its_list(inline, child))
    }

    pub(crate) fn listed_ids(&self, id: &ResourceId, body: &Body) -> HashSet<ResourceId> {
        self.options.rules.listed_ids(id, body)
    }

    /// The children that Azure shows in the lists of `id`.
    pub fn live_children(&self, id: &ResourceId) -> Vec<ResourceId> {
        let listed = self.live(id).into_iter().flat_map(|live| self.listed_children(id, live));
        listed.map(|(child, _)| child).collect()
    }

    /// `sent`, with what was last sent for each live child on its own as an item of its list.
    pub(crate) fn with_recorded_children(&self, id: &ResourceId, mut sent: Body) -> Body {
        let Some(live) = self.live(id) else { return sent };
        for inline in &self.rules(id).inline {
            let (mut all, listed) = (items(inline, &sent).to_vec(), ids(id, inline, &sent));
            let count = all.len();
            for child in items(inline, live).iter().filter_map(|item| child_id(id, inline, item)) {
                if !listed.contains(&child)
                    && let Some(body) = self.sent(&child)
                {
                    all.push(named(body.clone(), &child));
                }
            }
            if all.len() > count {
                inline.path.set(&mut sent, Body::array(all));
            }
        }
        sent
    }

    pub fn retain_children(&self, id: &ResourceId, body: &mut Body, keeps: impl Fn(&ResourceId) -> bool) {
        for inline in &self.rules(id).inline {
            if inline.path.first(&*body).is_some() {
                let is_kept = |item: &&Body| child_id(id, inline, *item).is_none_or(|child| keeps(&child));
                let kept = Body::array(items(inline, &*body).iter().filter(is_kept).cloned());
                inline.path.set(body, kept);
            }
        }
    }

    fn stands_alone(&self, verdicts: &Verdicts, child: &ResourceId) -> bool {
        if verdicts.declares(child)
            || self.record(child).is_some()
            || self.outsiders.owners.contains_key(child)
        {
            return true;
        }
        // A mirror of the child does not speak against a template that takes it off its own list.
        let was_listed = || self.was_listed(child);
        self.outsiders.files.iter().any(|(role, file)| {
            *role != FileRole::Own
                && file.declares.iter().any(|it| it.id == *child)
                && (*role != FileRole::Mirror || !was_listed())
        })
    }

    /// The live children that `body` does not list, each with whether a write must keep it.
    fn unlisted<'a>(
        &self,
        verdicts: &Verdicts,
        id: &ResourceId,
        inline: &Inline,
        body: &Body,
        live: &'a Json,
    ) -> Vec<(ResourceId, &'a Json, bool)> {
        let has_list = inline.path.first(body).is_some();
        let listed = ids(id, inline, body);
        let sent = self.sent(id).map(|sent| ids(id, inline, sent)).unwrap_or_default();
        let children =
            items(inline, live).iter().filter_map(|item| Some((child_id(id, inline, item)?, item)));
        children
            .filter(|(child, _)| !listed.contains(child))
            .map(|(child, item)| {
                let was_listed = sent.contains(&child);
                let is_kept = self.stands_alone(verdicts, &child) || !(has_list || was_listed);
                (child, item, is_kept)
            })
            .collect()
    }

    /// The children that a body declares in its own lists.
    pub(crate) fn listed_children<'b, T: Tree>(
        &self,
        id: &ResourceId,
        body: &'b T,
    ) -> Vec<(ResourceId, &'b T)> {
        let lists = self.rules(id).inline.iter();
        lists
            .flat_map(|inline| {
                items(inline, body).iter().filter_map(move |item| Some((child_id(id, inline, item)?, item)))
            })
            .collect()
    }

    /// The live children that a write of `body` takes along unchanged.
    pub(crate) fn carried_children(
        &self,
        verdicts: &Verdicts,
        id: &ResourceId,
        body: &Body,
    ) -> Vec<(ResourceId, &Json)> {
        let Some(live) = self.live(id) else { return Vec::new() };
        let unlisted =
            self.rules(id).inline.iter().flat_map(|inline| self.unlisted(verdicts, id, inline, body, live));
        unlisted.filter(|(.., is_kept)| *is_kept).map(|(child, item, _)| (child, item)).collect()
    }

    /// The children that a write of this sealed body would remove.
    pub fn dropped_children(&self, verdicts: &Verdicts, id: &ResourceId, body: &Body) -> Vec<ResourceId> {
        let Some(live) = self.live(id) else { return Vec::new() };
        let lists = self.rules(id).inline.iter().filter(|inline| is_plain(inline, body));
        let unlisted = lists.flat_map(|inline| self.unlisted(verdicts, id, inline, body, live));
        unlisted.filter(|(.., is_kept)| !is_kept).map(|(child, ..)| child).collect()
    }

    /// The children that Azure's engine removes when it sends `body` as it is.
    pub fn lost_in_deployment(&self, id: &ResourceId, api_version: &str, body: &Body) -> Vec<ResourceId> {
        let Some(live) = self.live(id) else { return Vec::new() };
        let mut lost = Vec::new();
        for inline in self.rules(id).inline.iter().filter(|inline| is_set_by(inline, api_version, body)) {
            let listed = ids(id, inline, body);
            let children = items(inline, live).iter().filter_map(|item| child_id(id, inline, item));
            lost.extend(children.filter(|child| !listed.contains(child)));
        }
        lost
    }

    /// Whether a deployment of `body` has yet to take a child out of its lists.
    pub fn has_yet_to_drop(&self, id: &ResourceId, api_version: &str, body: &Body) -> bool {
        self.is_by_stack()
            && self.lost_in_deployment(id, api_version, body).iter().any(|child| self.sent(child).is_none())
    }

    /// Whether a deployment removes `child`, with this body of its parent.
    pub(crate) fn deployment_drops(&self, child: &ResourceId, api_version: &str, body: &Body) -> bool {
        let Some(parent) = child.parent() else { return false };
        let mut lists = self.rules(&parent).inline.iter();
        lists.any(|inline| is_its_list(inline, child) && is_set_by(inline, api_version, body))
            && !self.lists_inline(body, child)
    }

    /// Whether parts of `id` are others' by rule: children in its lists, or what is ignored.
    pub fn is_shared(&self, id: &ResourceId) -> bool {
        !self.rules(id).inline.is_empty() || self.options_of(id).ignored(id).next().is_some()
    }

    /// Adds to the lists of `body` the live children that its write must keep.
    pub(crate) fn add_children(
        &self,
        verdicts: &Verdicts,
        id: &ResourceId,
        body: &mut Body,
        displaced: &HashMap<&ResourceId, Option<&Json>>,
    ) {
        let (Some(live), rules) = (self.live(id), &self.options.rules) else { return };
        for inline in &rules.of(id).inline {
            let unlisted = self.unlisted(verdicts, id, inline, body, live);
            if unlisted.is_empty() {
                continue;
            }
            let mut all = items(inline, body).to_vec();
            for (child, item, _) in unlisted.iter().filter(|(.., is_kept)| *is_kept) {
                let Some(item) = displaced.get(child).copied().unwrap_or(Some(item)) else { continue };
                all.push(named(writable(rules, child, item), child));
            }
            inline.path.set(body, Body::array(all));
        }
    }

    /// The body without its ignored properties.
    pub(crate) fn watched(&self, id: &ResourceId, mut body: Body) -> Body {
        for path in self.options_of(id).ignored(id) {
            path.remove(&mut body);
        }
        body
    }

    /// What Azure holds at the places that were sent, for [`crate::Recorded::answered`].
    pub fn answer(&self, verdicts: &Verdicts, id: &ResourceId, sent: &Body, live: &Json) -> Body {
        match self.own_part(verdicts, id, sent, live) {
            Some(own) => project(&self.subject(id), sent, &own),
            None => project(&self.subject(id), sent, live),
        }
    }

    /// Like [`Self::answer`], with the values that were added, for a plan to show.
    pub(crate) fn seen(&self, verdicts: &Verdicts, id: &ResourceId, sent: &Body, live: &Json) -> Body {
        match self.own_part(verdicts, id, sent, live) {
            Some(own) => project_additions(&self.subject(id), sent, &own),
            None => project_additions(&self.subject(id), sent, live),
        }
    }

    /// The live body without what is ignored or stands alone. `None` if nothing can be.
    fn own_part(&self, verdicts: &Verdicts, id: &ResourceId, sent: &Body, live: &Json) -> Option<Body> {
        if !self.is_shared(id) {
            return None;
        }
        let mut own = self.watched(id, live.into());
        for inline in self.rules(id).inline.iter().filter(|inline| inline.path.first(live).is_some()) {
            let listed = ids(id, inline, sent);
            let is_own = |item: &&Body| {
                child_id(id, inline, *item)
                    .is_none_or(|child| listed.contains(&child) || !self.stands_alone(verdicts, &child))
            };
            let kept = Body::array(items(inline, &own).iter().filter(is_own).cloned());
            inline.path.set(&mut own, kept);
        }
        Some(own)
    }

    /// The sealed body that would bring `id` back as it was last observed.
    pub fn restorable(&self, id: &ResourceId) -> Option<Body> {
        let answered = self.record(id).and_then(|record| record.answered.as_ref());
        match self.live(id) {
            Some(live) => Some(restorable(&self.subject(id), id, live, self.sent(id), answered)),
            None if self.observed.is_absent(id) => None,
            None => self.sent(id).cloned(),
        }
    }
}
