//! What happens to every request, whatever its route: sign-in, throttling, injected faults and the log.

use tendon_ports::Response;

use crate::call::{Call, Caller};
use crate::reply::{Outcome, Refusal, Reply};
use crate::world::World;
use crate::{Effect, LogEntry, faults, generate, operations, path, routes, throttle};

pub(crate) struct Exchange {
    pub response: Response,
    /// Whether the client is to get no answer at all.
    pub lost: bool,
}

impl Exchange {
    /// For a request whose transaction has failed, so that nothing of it is stored.
    pub fn refused(refusal: &Refusal) -> Self {
        Self { response: response(refusal.reply()), lost: false }
    }
}

pub(crate) fn answer(world: &mut World, mut call: Call, log_body: bool) -> Outcome<Exchange> {
    world.api_version.clear();
    operations::finish_forgotten(world)?;
    let outcome = admit_and_route(world, &mut call);
    let missing = outcome.as_ref().err().and_then(|refusal| refusal.missing.clone());
    let mut reply = outcome.unwrap_or_else(|refusal| refusal.reply());
    let query: Vec<_> = call.query.iter().map(|(name, value)| format!("{name}={value}")).collect();
    world.store.append_log(&LogEntry {
        time: world.now,
        method: call.method.to_string(),
        path: call.path,
        query: query.join("&"),
        status: reply.status,
        code: reply.failure.clone(),
        missing,
        injected: call.fault.is_some(),
        inner: false,
        body: call.body.filter(|body| log_body && path::check_depth(body).is_ok()),
    })?;
    let lost = call.fault == Some(Effect::LoseAnswer);
    if lost {
        reply = faults::injected(504, "GatewayTimeout").reply();
    }
    if call.method == http::Method::HEAD {
        reply.body = None;
    }
    let request_id = generate::guid(&format!("request {}", world.store.0.last_insert_rowid()));
    Ok(Exchange { response: response(reply.header("x-ms-request-id", request_id)), lost })
}

fn admit_and_route(world: &mut World, call: &mut Call) -> Outcome {
    if call.caller == Caller::Anonymous && !call.path.eq_ignore_ascii_case("/metadata/endpoints") {
        return Err(Refusal::new(401, "AuthenticationFailed", "The request carries no bearer token."));
    }
    let remaining = world.settings.throttle.then(|| throttle::admit(world, call)).transpose()?;
    call.fault = faults::take(&mut world.settings, call);
    if let Some(Effect::Refuse { status, code }) = &call.fault {
        return Err(faults::injected(*status, code));
    }
    operations::finish_awaited(world, call)?;
    let mut reply = world.attempt(|world| routes::dispatch(world, call))?;
    reply.headers.extend(remaining);
    Ok(reply)
}

fn response(reply: Reply) -> Response {
    let mut response =
        Response::new(reply.body.as_ref().map(|body| body.to_string().into()).unwrap_or_default());
    *response.status_mut() = reply.status.try_into().unwrap_or(http::StatusCode::INTERNAL_SERVER_ERROR);
    let content_type =
        reply.body.map(|_| ("content-type".to_owned(), "application/json; charset=utf-8".to_owned()));
    for (name, value) in reply.headers.into_iter().chain(content_type) {
        if let (Ok(name), Ok(value)) = (http::HeaderName::try_from(name), value.try_into()) {
            response.headers_mut().insert(name, value);
        }
    }
    response
}
