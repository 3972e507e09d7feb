//! What one write of the direct driver carries and drops.

use std::collections::HashMap;
use std::sync::Arc;

use tendon_arm::{Json, ResourceId};
use tendon_expand::Desired;

use super::Ignored;
use crate::body::{Body, Tree};
use crate::compare::{Undeclared, Whose, may_have_additions, new_places};
use crate::{Diff, Input, Kept, Motive, OnUndeclared, Verdicts};

#[derive(Default)]
pub struct Carriage {
    carried: Vec<Undeclared>,
    pub(crate) dropped: Vec<Diff>,
    /// Set if what is dropped is itself a reason to write.
    pub(crate) motive: Option<Motive>,
}

impl Carriage {
    pub fn paths(&self) -> Vec<String> {
        self.carried.iter().map(|it| it.path.clone()).collect()
    }

    /// Whether Azure has moved the value at `path` by a rule, so that it is no drift.
    pub(crate) fn has_moved(&self, path: &str) -> bool {
        self.carried.iter().any(|it| it.whose == Whose::Moved && it.path == path)
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = (&str, &Body)> {
        self.carried.iter().map(|it| (it.path.as_str(), &it.value))
    }

    /// Adds what is carried to the declared body. No declared item moves.
    fn add_to(&self, body: &mut Body, is_displaced: impl Fn(&Body) -> bool) {
        for Undeclared { holder, name, value, .. } in &self.carried {
            // Only `properties` is looked into although the body lacks it.
            if body.member("properties").is_none()
                && holder == "/properties"
                && let Body::Object(members) = body
            {
                Arc::make_mut(members).set("properties", Body::object([]));
            }
            match (body.pointer_mut(holder), name) {
                (Some(Body::Object(members)), Some(name)) => Arc::make_mut(members).set(name, value.clone()),
                (Some(Body::Array(items)), None) if !is_displaced(value) => {
                    Arc::make_mut(items).push(value.clone())
                }
                _ => {}
            }
        }
    }
}

impl Input<'_> {
    pub fn is_redeployed(&self, desired: &Desired) -> bool {
        desired.options.is_redeployed
            || self.options_of(&desired.id).redeploy.iter().any(|it| it.matches(&desired.id))
    }

    fn removes_undeclared(&self, desired: &Desired) -> bool {
        self.options_of(&desired.id).undeclared == OnUndeclared::Remove || self.is_redeployed(desired)
    }

    /// Whether the carriage could bear on the verdict. To work it out for every resource would slow each plan.
    pub(crate) fn may_judge_by_carriage(&self, desired: &Desired) -> bool {
        let resource_type = desired.id.resource_type();
        self.removes_undeclared(desired)
            || self.options.rules.moving.iter().any(|row| row.applies_to(&resource_type))
            || may_have_additions(&self.subject(&desired.id))
    }

    /// What a write of the sealed `body` over the live resource does with the values that it does not mention.
    pub fn carriage(&self, desired: &Desired, body: &Body) -> Carriage {
        let mut carriage = Carriage::default();
        if desired.options.submitted.is_some() {
            return carriage;
        }
        let (is_redeployed, removes) = (self.is_redeployed(desired), self.removes_undeclared(desired));
        let record = self.record(&desired.id);
        let has_defaults = record.is_some_and(|it| it.defaults.is_some());
        // Format 1 does not say what Azure itself had added to a map.
        let sees_additions = has_defaults || record.is_none_or(|it| it.answered.is_none());
        // A deployment stack on a fresh runner would take each default for a setting, in every run.
        let sees_settings = has_defaults || !self.is_by_stack();
        for found in self.undeclared(&desired.id, body, Ignored::Hidden) {
            let whose = match found.whose {
                // A pull may have left out parts of a document.
                Whose::Addition if desired.options.is_mirror => Whose::Setting,
                whose => whose,
            };
            let motive = match whose {
                Whose::Moved if is_redeployed => None,
                Whose::Addition if sees_additions => Some(Motive::Drifted),
                Whose::Setting | Whose::Lost if removes && sees_settings => Some(Motive::HoldsUndeclared),
                Whose::Setting if removes => None,
                Whose::Addition | Whose::Lost => None,
                Whose::Setting | Whose::Moved | Whose::Child => {
                    carriage.carried.push(found);
                    continue;
                }
            };
            carriage.dropped.push(found.diff(body));
            carriage.motive = carriage.motive.or(motive);
        }
        carriage
    }

    /// All that the write carries, for the plan: also what is ignored, and the children in its lists.
    pub(crate) fn kept(
        &self,
        verdicts: &Verdicts,
        id: &ResourceId,
        body: &Body,
        carriage: &Carriage,
    ) -> Vec<Kept> {
        let carried = carriage.carried.iter();
        let mut kept: Vec<Kept> =
            carried.map(|it| Kept { path: it.path.clone(), value: it.concealed.shown() }).collect();
        if self.options_of(id).ignored(id).next().is_some() {
            for loss in self.losses(id, body).into_iter().filter(|loss| loss.is_ignored) {
                kept.retain(|it| it.path != loss.diff.path);
                kept.push(Kept { path: loss.diff.path, value: loss.diff.before.unwrap_or_default() });
            }
        }
        for (child, _) in self.carried_children(verdicts, id, body) {
            let list = child.collection().rsplit('/').next().unwrap_or_default();
            kept.push(Kept {
                path: format!("properties.{list}[{}]", child.name()),
                value: child.name().into(),
            });
        }
        kept
    }

    /// The body to PUT for a declaration. `displaced` has what its swap has deleted or parked just before,
    /// the latter with its new body.
    pub fn outgoing(
        &self,
        verdicts: &Verdicts,
        desired: &Desired,
        declared: &Json,
        carriage: &Carriage,
        displaced: &HashMap<&ResourceId, Option<&Json>>,
    ) -> Json {
        let id = &desired.id;
        let Some(live) = self.live(id) else { return declared.clone() };
        let mut body = Body::from(declared);
        carriage.add_to(&mut body, |item| {
            let name = item.member("name").and_then(Tree::as_str);
            displaced.keys().any(|child| child.is_within(id) && Some(child.name()) == name)
        });
        self.add_children(verdicts, id, &mut body, displaced);
        for path in self.options_of(id).ignored(id) {
            if !self.is_redeployed(desired) || self.can_read(id, path) {
                path.copy(&self.options.rules.item_keys, live, &mut body);
            }
        }
        body.to_plain_json()
    }

    /// The paths of the live values that a write of the sealed `body` removes, and that no template declared.
    pub fn removals(
        &self,
        verdicts: &Verdicts,
        desired: &Desired,
        body: &Body,
    ) -> Vec<(String, Option<Json>)> {
        self.with_extras(verdicts, &desired.id, body, self.carriage(desired, body).dropped)
    }

    /// The same for a write by Azure's engine, which carries nothing.
    pub fn removals_by_deployment(&self, verdicts: &Verdicts, id: &ResourceId, body: &Body) -> Vec<String> {
        let losses = self.losses(id, body).into_iter().map(|loss| loss.diff.path);
        let extras = self.with_extras(verdicts, id, body, Vec::new());
        extras.into_iter().map(|(path, _)| path).chain(losses).collect()
    }

    /// What is `dropped`, after the extra tags, settings and items in the maps and lists that `body` declares.
    fn with_extras(
        &self,
        verdicts: &Verdicts,
        id: &ResourceId,
        body: &Body,
        dropped: Vec<Diff>,
    ) -> Vec<(String, Option<Json>)> {
        let mut diffs = verdicts.differences(*self, id, &self.watched(id, body.clone()));
        diffs.extend(dropped);
        diffs.retain(|diff| diff.after.is_none() && !diff.unknown);
        diffs.into_iter().map(|diff| (diff.path, diff.before)).collect()
    }

    /// The places that a write of the sealed `body` adds to what was last sent.
    pub fn new_places(&self, id: &ResourceId, body: &Body) -> Vec<String> {
        new_places(&self.subject(id), self.sent(id).unwrap_or(&Body::object([])), body)
    }
}
