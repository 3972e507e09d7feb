//! Searches what a delete takes along for resources that `protect` or `retain` matches, to any depth.
//!
//! It sends nothing. The planner drives it with the lists of the survey, and the executor with new ones.

use std::sync::Arc;

use tendon_arm::{GROUPS, Json, ResourceId};

use crate::rules::other_collections;
use crate::{Input, Listing, Problem, Reason, Unlisted};

pub struct GuardSearch {
    deleted: ResourceId,
    waiting: Vec<Collection>,
    pub refusals: Vec<Problem>,
}

/// One in which a pattern could match something.
pub struct Collection {
    pub listing: Listing,
    outer: ResourceId,
    /// The deleted resource is known to have it. Any other may be missing for a kind or a tier.
    is_certain: bool,
}

impl GuardSearch {
    pub fn new(input: Input<'_>, deleted: &ResourceId) -> Self {
        let mut search = Self { deleted: deleted.clone(), waiting: Vec::new(), refusals: Vec::new() };
        let options = input.options_of(deleted);
        if options.protect.is_empty() && options.retain.is_empty() {
            return search;
        }
        let main = input.contents_listings(deleted);
        if !input.observed.is_absent(deleted) {
            search.add_others(input, deleted, &main);
        }
        // Without consent, anything foreign in these refuses the delete as it is.
        if input.may_delete_contents(deleted) {
            search.add(input, deleted, main, true);
            let shown = input.live(deleted).map(|body| input.shown_children(deleted, body));
            search.enter_all(input, deleted, &shown.unwrap_or_default());
        }
        search
    }

    /// Those to list next. There are none once the search has ended.
    pub fn next_collections(&mut self) -> Vec<Collection> {
        std::mem::take(&mut self.waiting)
    }

    pub fn take_in(
        &mut self,
        input: Input<'_>,
        collection: Collection,
        listed: Result<&[(ResourceId, Arc<Json>)], &Unlisted>,
    ) {
        let unlisted = match listed {
            Ok(items) => return self.enter_all(input, &collection.outer, items),
            Err(unlisted) => unlisted,
        };
        let hides_items = match unlisted.status {
            Some(400 | 405 | 409) => false,
            Some(404) => collection.is_certain,
            _ => true,
        };
        if hides_items {
            let reason =
                Reason::GuardUnchecked { path: collection.listing.path, answer: unlisted.to_string() };
            self.refusals.push(Problem::about(&self.deleted, reason));
        }
    }

    fn enter_all(&mut self, input: Input<'_>, outer: &ResourceId, items: &[(ResourceId, Arc<Json>)]) {
        for (inner, body) in input.foreign_items(outer, items) {
            if let Some(refusal) = input.guard_against(&self.deleted, &inner) {
                self.refusals.push(refusal);
            } else if inner.is_within(outer) {
                let main = input.listings_in(&inner, None, Some(&body));
                self.add_others(input, &inner, &main);
                self.add(input, &inner, main, false);
                self.enter_all(input, &inner, &input.shown_children(&inner, &body));
            }
        }
    }

    /// The collections that are passed over when nothing but foreign contents is looked for.
    fn add_others(&mut self, input: Input<'_>, outer: &ResourceId, main: &[Listing]) {
        let others = other_collections(&input.options.rules, outer).into_iter();
        let others = others
            .map(|(path, api_version)| Listing { path: format!("{outer}/{path}"), api_version, filter: None })
            .filter(|other| main.iter().all(|it| !it.path.eq_ignore_ascii_case(&other.path)));
        self.add(input, outer, others.collect(), false);
    }

    fn add(&mut self, input: Input<'_>, outer: &ResourceId, listings: Vec<Listing>, is_certain: bool) {
        let options = input.options_of(&self.deleted);
        for listing in listings {
            let mut patterns = options.protect.iter().chain(&options.retain);
            if outer.is_type(GROUPS) || patterns.any(|pattern| pattern.may_match_in(&listing.path)) {
                self.waiting.push(Collection { listing, outer: outer.clone(), is_certain });
            }
        }
    }
}

impl Input<'_> {
    /// The refusal, if a pattern guards `inner`. An earlier run may have detached it for that pattern.
    pub(crate) fn guard_against(&self, deleted: &ResourceId, inner: &ResourceId) -> Option<Problem> {
        let options = self.options_of(inner);
        if options.protects(inner) {
            let reason = Reason::ProtectedContents { outer: deleted.clone(), is_foreign: true };
            return Some(Problem::about(inner, reason));
        }
        options
            .retains(inner)
            .then(|| Problem::about(deleted, Reason::HoldsRetained { inner: inner.clone() }))
    }
}
