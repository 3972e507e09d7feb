//! What it takes to undo a write or a delete. The plan shows this, and a rollback acts on it.

use tendon_arm::{DEPLOYMENTS, ResourceId};
use tendon_expand::Desired;
use tendon_secrets::{Places, is_at};

use crate::body::{Hidden, Tree};
use crate::inventory::are_apart;
use crate::rules::{Key, Overlap};
use crate::{Body, Input, Path, Recorded, Removal, Secrets, TypeRules};

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Undo {
    #[default]
    Nothing,
    /// Delete what was created.
    Delete,
    /// Write the earlier body again.
    Restore,
    Impossible(Lasting),
}

/// Why a change cannot be undone.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Lasting {
    /// This is deleted, and may hold data.
    Data(ResourceId),
    /// This is deleted, and was written with a secret that the run does not know.
    DeletedSecret(ResourceId),
    /// The body that is overwritten holds such a secret.
    OverwrittenSecret,
    Submitted,
    /// Writing it runs something.
    Runs,
    Additive,
    NoDelete,
    /// Soft delete would keep its name.
    NameTaken,
    /// It cannot be read, so it may have been there before its write.
    Unread,
    /// This lock would stop its delete.
    Locked(ResourceId),
    /// It is in one swap with this, whose change cannot be undone.
    SwappedWith(ResourceId),
    /// It lay in this, or named it, and that stays deleted.
    Needs(ResourceId),
    /// This later write could not be undone, and may have its key.
    KeyHeld(ResourceId),
    /// This has come to use it, and Azure would refuse its delete.
    UsedBy(ResourceId),
    /// Something in it could not be undone.
    Contents,
}

/// What stood under an id before it was written or deleted.
#[derive(Clone, Copy, Debug)]
pub enum Before<'a> {
    Absent,
    /// Its type has no GET, and it has no record.
    Unread,
    /// The sealed body that would bring it back.
    Body(&'a Body),
    /// It may have had another secret than the run would put back.
    ForeignSecret,
}

impl<'a> Before<'a> {
    /// What a write of `goal` overwrites. An adopted server shows no password, so `body` has none to put back.
    pub fn overwritten(id: &ResourceId, body: &'a Body, record: Option<&Recorded>, goal: &Body) -> Self {
        let is_all_own = record.is_some_and(|record| record.sent.is_some() && !record.adopted);
        if (!is_all_own && lacks_secret_of(body, &with_secrets_hidden(id, goal)))
            || record.is_some_and(|record| may_have_other_secret(record, body))
        {
            Self::ForeignSecret
        } else {
            Self::Body(body)
        }
    }
}

/// A write that was not seen to end had another secret from a vault, and no read tells which of the two stands.
fn may_have_other_secret(record: &Recorded, body: &Body) -> bool {
    let is_other = |tried| matches!(tried, Hidden::Vault(_)) && !body.has_hidden(|own| own == tried);
    record.unfinished
        && body.has_formula()
        && record.attempted_with_secrets.iter().any(|tried| tried.has_hidden(is_other))
}

/// A password is one also where the template gives it as a plain literal.
fn with_secrets_hidden(id: &ResourceId, body: &Body) -> Body {
    let (resource_type, mut body) = (id.resource_type(), body.clone());
    let (places, facts) = (Places::of(&resource_type), tendon_catalogue::find(&resource_type));
    let write_only: Vec<_> = facts.into_iter().flat_map(|it| it.write_only(it.version_for(""))).collect();
    body.replace_leaves(&[], &mut |way, leaf| {
        let text = leaf.as_str().filter(|text| !text.is_empty())?;
        // `createMode` says how to write, and is no value that a write could overwrite.
        let is_value = way.last() != Some(&Some("createMode"));
        let is_secret =
            places.holds_secret(way, text) || (is_value && write_only.iter().any(|&it| is_at(way, it)));
        if is_secret { Some(Hidden::WriteOnly.into()) } else { None }
    });
    body
}

/// Whether `goal` has a secret at a place where `body` has nothing.
fn lacks_secret_of(body: &Body, goal: &Body) -> bool {
    if goal.is_sealed() {
        return body.is_null() || body.as_str() == Some("");
    }
    let in_item = |(index, item): (usize, &Body)| {
        let Some(items) = body.as_items() else { return lacks_secret_of(&Body::Null, item) };
        let earlier = match item.member("name").and_then(Tree::as_str) {
            Some(name) => items.iter().find(|it| {
                it.member("name").and_then(Tree::as_str).is_some_and(|it| it.eq_ignore_ascii_case(name))
            }),
            None => items.get(index),
        };
        // A new item overwrites nothing.
        earlier.is_some_and(|earlier| lacks_secret_of(earlier, item))
    };
    goal.items().iter().enumerate().any(in_item)
        || goal
            .members()
            .any(|(name, value)| lacks_secret_of(body.member(name).unwrap_or(&Body::Null), value))
}

impl Input<'_> {
    /// The stack's resources that keep Azure from deleting `id`, by their records.
    pub fn recorded_users(&self, id: &ResourceId) -> Vec<ResourceId> {
        if !self.rules(id).pinned {
            return Vec::new();
        }
        let others = self.state.resources.keys().filter(|other| are_apart(other, id));
        others.filter(|other| self.references_of(other).contains(id)).cloned().collect()
    }

    /// Those that have a key of `body`, by their records.
    pub fn recorded_rivals(&self, id: &ResourceId, body: &Body) -> Vec<ResourceId> {
        let has_key = |other: &&ResourceId| {
            self.sent(other).is_some_and(|sent| self.collide((id, body), (other, sent)))
        };
        self.state.resources.keys().filter(has_key).cloned().collect()
    }

    /// Whether Azure is sure to refuse the one while the other is there.
    pub fn collide(&self, one: (&ResourceId, &Body), other: (&ResourceId, &Body)) -> bool {
        let lookup = |id: &ResourceId, path: &Path| self.live_at(id, path);
        let mut rules = self.options.collision_rules();
        one.0 != other.0
            && rules.any(|rule| {
                let is_strict =
                    rule.limit.is_none() && !(rule.after_refusal || rule.tolerated || rule.shared);
                let key = |(id, body): (&ResourceId, &Body)| Key::of(rule, id, body, &lookup);
                is_strict
                    && rule.applies_to(one.0)
                    && rule.applies_to(other.0)
                    && rule.are_rivals(one.0, other.0)
                    && key(one).zip(key(other)).is_some_and(|(a, b)| a.overlap(&b) == Overlap::Yes)
            })
    }

    /// One that `is_new` is not there when it is written: it is missing now, or goes before.
    pub(crate) fn undo_of_write(&self, desired: &Desired, is_new: bool) -> Undo {
        let id = &desired.id;
        let is_unread = self.live(id).is_none() && !self.observed.is_absent(id) && self.record(id).is_none();
        let body = if is_new { None } else { self.restorable(id) };
        let before = match &body {
            Some(body) => Before::overwritten(id, body, self.record(id), &self.secrets.seal(&desired.body)),
            None if is_new && (!is_unread || self.observed.lacks_parent(id)) => Before::Absent,
            None => Before::Unread,
        };
        Undo::of_write(id, before, self.rules(id), self.secrets)
    }

    pub(crate) fn undo_of_delete(&self, id: &ResourceId) -> Undo {
        let body = self.restorable(id);
        let before = match &body {
            Some(body) => Before::Body(body),
            None if self.observed.is_absent(id) => Before::Absent,
            None => Before::Unread,
        };
        Undo::of_delete(id, before, self.rules(id), self.secrets)
    }
}

impl Undo {
    pub fn impossible(self) -> Option<Lasting> {
        match self {
            Self::Impossible(why) => Some(why),
            Self::Nothing | Self::Delete | Self::Restore => None,
        }
    }

    pub fn of_write(id: &ResourceId, before: Before<'_>, rules: &TypeRules, secrets: &Secrets) -> Self {
        let lasting = match before {
            _ if id.is_type(DEPLOYMENTS) => Lasting::Submitted,
            _ if rules.expires => Lasting::Runs,
            _ if rules.additive => Lasting::Additive,
            Before::Body(body) if secrets.can_unseal(body) => return Self::Restore,
            Before::Body(_) | Before::ForeignSecret => Lasting::OverwrittenSecret,
            Before::Absent | Before::Unread if rules.removal == Removal::None => Lasting::NoDelete,
            Before::Unread => Lasting::Unread,
            Before::Absent if rules.soft_delete.is_some() => Lasting::NameTaken,
            Before::Absent => return Self::Delete,
        };
        Self::Impossible(lasting)
    }

    pub fn of_delete(id: &ResourceId, before: Before<'_>, rules: &TypeRules, secrets: &Secrets) -> Self {
        // What has no DELETE is a part of its parent, whose own undo speaks for the data.
        let loses_data = rules.holds_data() && rules.removal != Removal::None;
        match before {
            Before::Absent => Self::Nothing,
            // Only an entry in the history goes, and to write it again would run the module.
            _ if id.is_type(DEPLOYMENTS) => Self::Nothing,
            _ if loses_data => Self::Impossible(Lasting::Data(id.clone())),
            Before::Unread => Self::Nothing,
            Before::Body(body) if secrets.can_unseal(body) => Self::Restore,
            Before::Body(_) | Before::ForeignSecret => Self::Impossible(Lasting::DeletedSecret(id.clone())),
        }
    }
}
