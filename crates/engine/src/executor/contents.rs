//! The last look into a group or parent before its delete, since others may have added to it after the plan.

use std::collections::HashSet;
use std::sync::Arc;

use tendon_arm::{Json, ResourceId};
use tendon_plan::reason::Contents;
use tendon_plan::{Listing, Problem, Reason, Unlisted};

use crate::sides::Sides;

pub(super) async fn refuse_foreign_contents(sides: &Sides<'_>, id: &ResourceId) -> Result<(), Box<Problem>> {
    if sides.view(|input| input.may_delete_contents(id)) {
        return refuse_guarded_contents(sides, id).await;
    }
    let refusal = |contents| Problem::about(id, Reason::NeedsDeleteContents(contents));
    for listing in sides.view(|input| input.contents_listings(id)) {
        let foreign = foreign_in(sides, id, &listing)
            .await
            .map_err(|why| refusal(Contents::Unlisted { path: listing.path, answer: why.to_string() }))?;
        if !foreign.is_empty() {
            return Err(Box::new(refusal(Contents::Foreign(
                foreign.into_iter().map(|(id, _)| id).collect(),
            ))));
        }
    }
    Ok(())
}

/// The consent covers newcomers too, but none that `protect` or `retain` matches.
async fn refuse_guarded_contents(sides: &Sides<'_>, id: &ResourceId) -> Result<(), Box<Problem>> {
    if !sides.view(|input| input.searches_given_up(id)) {
        return Ok(());
    }
    let mut unsearched = vec![(id.clone(), sides.view(|input| input.contents_listings(id)))];
    while let Some((outer, listings)) = unsearched.pop() {
        for listing in listings {
            // As in the plan, the consent also covers a list that is not served.
            for (inner, body) in foreign_in(sides, &outer, &listing).await.unwrap_or_default() {
                if let Some((subject, reason)) = sides.view(|input| input.guard_against(id, &inner)) {
                    return Err(Box::new(Problem::about(&subject, reason)));
                }
                if inner.is_within(&outer) {
                    let listings = sides.view(|input| input.listings_in(&inner, None, Some(&body)));
                    unsearched.push((inner, listings));
                }
            }
        }
    }
    Ok(())
}

async fn foreign_in(
    sides: &Sides<'_>,
    outer: &ResourceId,
    listing: &Listing,
) -> Result<Vec<(ResourceId, Arc<Json>)>, Unlisted> {
    let observer = &sides.observer;
    let mut items = observer.list(listing).await.unwrap_or_else(|error| Err(observer.unlisted(&error)))?;
    let foreign: HashSet<_> = sides.view(|input| input.foreign(outer, &items)).into_iter().cloned().collect();
    items.retain(|(id, _)| {
        // A list may still show what went with a parent that this run has deleted.
        let is_gone = id.ancestors().take_while(|it| it != outer).any(|it| observer.is_absent(&it));
        !is_gone && foreign.contains(id)
    });
    Ok(items)
}
