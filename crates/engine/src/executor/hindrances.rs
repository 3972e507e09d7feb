//! What has come in the way of an earlier run's undo since. Azure would refuse it, so it is not sent.
//!
//! Reads lag and records may be stale, so both must show the hindrance.

use tendon_arm::{Json, ResourceId};
use tendon_plan::{Body, Lasting, Observation, Problem, Reason};

use crate::sides::Sides;

/// A resource of the stack uses `id`, which the undo would delete.
pub(super) async fn refuse_used(sides: &Sides<'_>, id: &ResourceId) -> Result<(), Box<Problem>> {
    for user in sides.view(|input| input.recorded_users(id)) {
        let uses = |live: &Json| tendon_plan::references(&Body::from(live)).contains(id);
        if shows(sides, &user, uses).await {
            return Err(Box::new(Problem::about(id, Reason::NotUndone(Lasting::UsedBy(user)))));
        }
    }
    Ok(())
}

/// A resource of the stack has a key of `body`, which the undo would write to `id`.
pub(super) async fn refuse_taken(
    sides: &Sides<'_>,
    id: &ResourceId,
    body: &Body,
) -> Result<(), Box<Problem>> {
    for rival in sides.view(|input| input.recorded_rivals(id, body)) {
        let has_key = |live: &Json| sides.view(|input| input.collide((id, body), (&rival, &live.into())));
        if shows(sides, &rival, has_key).await {
            return Err(Box::new(Problem::about(id, Reason::NotUndone(Lasting::KeyHeld(rival)))));
        }
    }
    Ok(())
}

async fn shows(sides: &Sides<'_>, id: &ResourceId, test: impl Fn(&Json) -> bool) -> bool {
    let read = sides.observer.read(id, sides.observer.version_of(id).as_deref()).await;
    matches!(read, Ok(Observation::Present { body, .. }) if test(&body))
}
