//! Gets one request answered: token, pacing, redirects, and retries of what failed on the way.

use std::sync::atomic::Ordering;

use http::header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE, IF_MATCH, USER_AGENT};
use http::{Method, StatusCode};
use tendon_ports::{
    ArmError, Backoff, Failure, LargestReply, Request, TransportError, deadline_in, waiting_for,
};
use tokio::time::{Instant, timeout, timeout_at};
use url::Url;

use super::ArmClient;
use super::authorization::{refuses_token, token_refused, with_tenant_advice};
use super::errors::noted;
use super::origin::FOREIGN_REPLY;
use super::pacing::Bucket;
use super::passing::{Meaning, is_lasting, meaning};
use super::reply::Reply;
use super::settings::in_words;
use crate::{SignInError, Token};

pub(super) const MOST_REDIRECTS: u32 = 5;

const THROTTLE: &str = "Azure, which is throttling requests";

/// ARM's own limit is 8 MB, and Resource Graph's 16 MB.
const LARGEST_REPLY: LargestReply = LargestReply(32 << 20);

/// An endpoint that has never answered is more likely mistyped than down for a moment.
const FIRST_CONTACT_ATTEMPTS: u32 = 3;

#[derive(Clone)]
pub(super) struct Call {
    pub method: Method,
    pub url: Url,
    pub body: Option<Vec<u8>>,
    pub if_match: Option<String>,
}

/// The most that the attempts at one write may have done so far.
#[derive(Clone, Copy)]
pub(super) struct Effect(Failure);

impl Effect {
    pub const NONE: Self = Self(Failure::Refused);

    pub fn add(&mut self, failure: Failure) {
        if self.0 != Failure::Uncertain && failure != Failure::Refused {
            self.0 = failure;
        }
    }

    pub fn is_uncertain(self) -> bool {
        self.0 == Failure::Uncertain
    }

    /// A refusal promises that nothing changed, which holds only if no earlier attempt got through.
    pub fn on(self, error: ArmError) -> ArmError {
        if error.failure == Failure::Refused { ArmError { failure: self.0, ..error } } else { error }
    }
}

/// What has been spent on one request.
struct Tries {
    backoff: Backoff,
    throttle_deadline: Instant,
    failures: u32,
    redirects: u32,
    refused_token: Option<(Token, ArmError)>,
}

impl Call {
    pub fn get(url: Url) -> Self {
        Self { method: Method::GET, url, body: None, if_match: None }
    }

    /// Words that fit "waiting for ...".
    pub fn next_try(&self, error: &ArmError) -> String {
        format!("the next try of {} `{}`, after {}", self.method, self.url.path(), error.body.code)
    }

    pub fn request(&self) -> Result<Request, ArmError> {
        let mut request = http::Request::builder()
            .method(&self.method)
            .uri(&self.url[..url::Position::AfterQuery])
            .extension(LARGEST_REPLY)
            .header(ACCEPT, "application/json")
            .header(USER_AGENT, concat!("tendon/", env!("CARGO_PKG_VERSION")))
            // New for each attempt: ARM answers a repeated id with its earlier refusal.
            .header("x-ms-client-request-id", uuid::Uuid::new_v4().to_string());
        if let Some(etag) = &self.if_match {
            request = request.header(IF_MATCH, etag);
        }
        if self.body.is_some() {
            request = request.header(CONTENT_TYPE, "application/json");
        } else if self.method == Method::POST {
            request = request.header(CONTENT_LENGTH, 0);
        }
        request.body(self.body.clone().unwrap_or_default()).map_err(|error| {
            ArmError::new(Failure::Refused, "InvalidRequest", format!("the request cannot be sent: {error}"))
        })
    }
}

impl From<SignInError> for ArmError {
    fn from(error: SignInError) -> Self {
        ArmError::new(Failure::Refused, "SignInFailed", error.0)
    }
}

impl ArmClient {
    pub(super) async fn fetch(&self, url: Url) -> Result<Reply, ArmError> {
        self.exchange(&Call::get(url), &mut Effect::NONE.clone()).await
    }

    /// A reply with a 2xx status. Attempts that may have got through are added to `effect`.
    pub(super) async fn exchange(&self, call: &Call, effect: &mut Effect) -> Result<Reply, ArmError> {
        let mut call = std::borrow::Cow::Borrowed(call);
        let bucket = self.pacer.bucket(&call.method, &call.url);
        let mut tries = Tries {
            backoff: self.backoff(),
            throttle_deadline: deadline_in(self.settings.deadlines.throttle),
            failures: 0,
            redirects: 0,
            refused_token: None,
        };
        loop {
            let (token, sent) = self.attempt(&call, &bucket, &tries).await?;
            let mut error = match &sent {
                Ok(reply) if reply.status().is_success() && !reply.is_foreign() => return sent,
                Ok(reply) => with_tenant_advice(reply.refusal()),
                Err(error) => error.clone(),
            };
            if error.status == Some(404) {
                error.is_misdirected = self.is_misdirected(&call.url, &error).await;
            }
            effect.add(error.failure);
            match sent {
                Ok(reply) if refuses_token(&reply) => {
                    self.renew(token, error, &mut tries).await?;
                }
                Ok(reply) if reply.status().is_redirection() => {
                    call.to_mut().url = self.redirect(&call, &reply, error, &mut tries)?;
                }
                Ok(reply) if reply.status() == StatusCode::TOO_MANY_REQUESTS => {
                    if call.method != Method::GET && meaning(&error, call.body.as_deref()) == Meaning::Busy {
                        let asked = reply.retry_after().unwrap_or_default().min(self.settings.deadlines.busy);
                        tries
                            .backoff
                            .pause(asked, format!("another operation near `{}`", call.url.path()))
                            .await;
                        return Err(error);
                    }
                    // A quota is used up for good, and a rate says when to come back.
                    if reply.retry_after().is_none() && is_lasting(&error) {
                        return Err(error);
                    }
                    self.sit_out_throttle(&reply, error, &bucket, &mut tries).await?;
                }
                sent => {
                    tries.failures += 1;
                    let wait = tries.backoff.next(sent.ok().and_then(|reply| reply.retry_after()));
                    if !self.may_retry(&error, tries.failures) || wait > self.settings.deadlines.throttle {
                        return Err(error);
                    }
                    tries.backoff.pause(wait, call.next_try(&error)).await;
                }
            }
        }
    }

    /// The outer error ends the exchange; the inner one is the transport's.
    async fn attempt(
        &self,
        call: &Call,
        bucket: &Bucket,
        tries: &Tries,
    ) -> Result<(Token, Result<Reply, ArmError>), ArmError> {
        let ticket = timeout_at(tries.throttle_deadline, waiting_for(THROTTLE, bucket.take()))
            .await
            .map_err(|_| self.throttled_too_long(ArmError::new(Failure::Refused, "TooManyRequests", "")))?;
        let token = self.token().await?;
        if let Some((_, error)) = tries.refused_token.as_ref().filter(|(refused, _)| *refused == token) {
            return Err(token_refused(error.clone()));
        }
        let mut request = call.request()?;
        self.authorize(&mut request, &token).await?;
        let sent = self.send(request).await;
        if let Ok(reply) = &sent
            && !reply.is_foreign()
        {
            self.has_answered.store(true, Ordering::Relaxed);
            bucket.observe(&ticket, reply.0.headers());
        }
        Ok((token, sent))
    }

    pub(super) async fn send(&self, request: Request) -> Result<Reply, ArmError> {
        let limit = self.settings.deadlines.request;
        let late = |_| Err(TransportError::NoAnswer(format!("gave up after {}", in_words(limit))));
        timeout(limit, self.transport.send(request)).await.unwrap_or_else(late).map(Reply).map_err(|error| {
            match error {
                TransportError::NotSent(_) => {
                    ArmError::new(Failure::Refused, "NoConnection", error.to_string())
                }
                TransportError::NoAnswer(_) => {
                    ArmError::new(Failure::Uncertain, ArmError::NO_ANSWER, error.to_string())
                }
            }
        })
    }

    pub(super) fn may_retry(&self, error: &ArmError, failures: u32) -> bool {
        let never_reached = error.status.is_none()
            && (error.failure == Failure::Refused || error.has_code(FOREIGN_REPLY))
            && !self.has_answered.load(Ordering::Relaxed);
        matches!(error.status, None | Some(408 | 429 | 500 | 502 | 503 | 504))
            && failures < self.settings.attempts
            && !(never_reached && failures >= FIRST_CONTACT_ATTEMPTS)
    }

    async fn renew(&self, token: Token, error: ArmError, tries: &mut Tries) -> Result<(), ArmError> {
        if tries.refused_token.is_some() {
            return Err(token_refused(error));
        }
        self.tokens.discard(&token).await;
        tries.refused_token = Some((token, error));
        Ok(())
    }

    fn redirect(
        &self,
        call: &Call,
        reply: &Reply,
        error: ArmError,
        tries: &mut Tries,
    ) -> Result<Url, ArmError> {
        tries.redirects += 1;
        let keeps_method = call.method == Method::GET || matches!(reply.status().as_u16(), 307 | 308);
        match reply.header("location").filter(|_| keeps_method && tries.redirects <= MOST_REDIRECTS) {
            Some(link) => self
                .link("the redirect", link)
                .map_err(|error| ArmError { failure: Failure::Refused, ..error }),
            None => Err(error),
        }
    }

    async fn sit_out_throttle(
        &self,
        reply: &Reply,
        error: ArmError,
        bucket: &Bucket,
        tries: &mut Tries,
    ) -> Result<(), ArmError> {
        let wait = tries.backoff.next(reply.retry_after());
        if Instant::now() + wait > tries.throttle_deadline {
            return Err(self.throttled_too_long(error));
        }
        if bucket.is_exhausted(reply.0.headers()) {
            bucket.close_for(wait);
        }
        tries.backoff.pause(wait, THROTTLE).await;
        Ok(())
    }

    fn throttled_too_long(&self, error: ArmError) -> ArmError {
        let limit = in_words(self.settings.deadlines.throttle);
        noted(error, &format!("Azure throttles this request for longer than {limit}; run again later"))
    }
}
