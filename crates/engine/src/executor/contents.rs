//! The last look into a group or parent before its delete, since others may have added to it after the plan.

use futures::{StreamExt, stream};
use tendon_arm::ResourceId;
use tendon_plan::reason::Contents;
use tendon_plan::{GuardSearch, Listed, Listing, Problem, Reason};

use crate::sides::Sides;

pub(super) async fn refuse_foreign_contents(sides: &Sides<'_>, id: &ResourceId) -> Result<(), Box<Problem>> {
    if !sides.view(|input| input.may_delete_contents(id)) {
        refuse_newcomers(sides, id).await?;
    }
    refuse_guarded(sides, id).await
}

async fn refuse_newcomers(sides: &Sides<'_>, id: &ResourceId) -> Result<(), Box<Problem>> {
    let refusal = |contents| Problem::about(id, Reason::NeedsDeleteContents(contents));
    for listing in sides.view(|input| input.contents_listings(id)) {
        let items = list(sides, &listing)
            .await
            .map_err(|why| refusal(Contents::Unlisted { path: listing.path, answer: why.to_string() }))?;
        let foreign = sides.view(|input| input.foreign_items(id, &items));
        if !foreign.is_empty() {
            return Err(Box::new(refusal(Contents::Foreign(
                foreign.into_iter().map(|(id, _)| id).collect(),
            ))));
        }
    }
    Ok(())
}

/// A consent covers newcomers too, but none that `protect` or `retain` matches.
async fn refuse_guarded(sides: &Sides<'_>, id: &ResourceId) -> Result<(), Box<Problem>> {
    let mut search = sides.view(|input| GuardSearch::new(input, id));
    while let next = search.next_collections()
        && !next.is_empty()
    {
        let lists = stream::iter(next).map(|it| async move { (list(sides, &it.listing).await, it) });
        let mut lists = lists.buffered(sides.context.settings.parallelism);
        while let Some((listed, collection)) = lists.next().await {
            sides.view(|input| search.take_in(input, collection, listed.as_deref()));
        }
    }
    search.refusals.into_iter().next().map_or(Ok(()), |refusal| Err(Box::new(refusal)))
}

async fn list(sides: &Sides<'_>, listing: &Listing) -> Listed {
    sides.observer.list(listing).await.unwrap_or_else(|error| Err(sides.observer.unlisted(&error)))
}
