//! The transport that reaches real servers.

use std::error::Error;
use std::sync::OnceLock;
use std::time::Duration;

use async_trait::async_trait;
use tendon_ports::{LargestReply, Request, Response, Transport, TransportError};
use tokio::sync::Semaphore;

use crate::endpoint::{is_loopback, is_private_channel};

/// Modules and resource type data are far larger than any reply of ARM.
const LARGEST_REPLY: usize = 256 << 20;
/// Replies past this size are received a few at a time, so that many at once cannot fill the memory.
const LARGE_REPLY: usize = 1 << 20;
static LARGE_REPLIES: Semaphore = Semaphore::const_new(4);

/// HTTPS with the system's trusted certificates and proxy, and plain HTTP on loopback.
///
/// Making one costs nothing: certificates are loaded by the first request that needs them.
#[derive(Default)]
pub struct Network {
    extra_roots: Vec<reqwest::Certificate>,
    reaches_metadata: bool,
    clients: [OnceLock<Result<reqwest::Client, String>>; 3],
}

#[derive(Clone, Copy)]
enum Route {
    Plain,
    Loopback,
    Remote,
}

impl Network {
    pub fn new() -> Self {
        Self::default()
    }

    /// Also trusts the certificates in a PEM file. `None` if it holds none.
    pub(crate) fn trusting(pem: &[u8]) -> Option<Self> {
        let extra_roots =
            reqwest::Certificate::from_pem_bundle(pem).ok().filter(|roots| !roots.is_empty())?;
        Some(Self { extra_roots, ..Self::default() })
    }

    /// A managed identity's token comes over plain HTTP from the machine's own host.
    pub(crate) fn for_managed_identity() -> Self {
        Self { reaches_metadata: true, ..Self::default() }
    }

    fn client(&self, url: &url::Url) -> Result<&reqwest::Client, String> {
        let route = match (url.scheme(), is_loopback(url)) {
            ("http", _) if self.reaches_metadata => Route::Plain,
            _ if !is_private_channel(url) => return Err("plain `http` is for loopback only".to_owned()),
            ("http", _) => Route::Plain,
            (_, true) => Route::Loopback,
            (_, false) => Route::Remote,
        };
        self.clients[route as usize].get_or_init(|| self.build(route)).as_ref().map_err(String::clone)
    }

    fn build(&self, route: Route) -> Result<reqwest::Client, String> {
        // This fails only if a provider is installed already, which serves as well.
        #[expect(deprecated, reason = "the other provider needs more than a C compiler on some platforms")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let builder = reqwest::Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .connect_timeout(Duration::from_secs(20))
            .read_timeout(Duration::from_secs(120));
        let builder = match route {
            // A proxy would carry the token off this machine.
            Route::Plain => builder.no_proxy().tls_certs_only([]),
            Route::Loopback => builder.no_proxy().tls_certs_merge(self.extra_roots.clone()),
            Route::Remote => builder.tls_certs_merge(self.extra_roots.clone()),
        };
        builder.build().map_err(cause)
    }
}

/// The innermost cause. The outer ones say little, and hold the URL with its query.
fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let chain = std::iter::successors(Some(&error as &dyn Error), |error| Error::source(*error));
    chain.last().map(ToString::to_string).unwrap_or_default()
}

/// Each platform's verifier has its own words for a root that it does not know.
fn with_advice(cause: String) -> String {
    if !cause.contains("invalid peer certificate") {
        return cause;
    }
    format!(
        "{cause}; behind a proxy that has its own root certificate, name its PEM file in `REQUESTS_CA_BUNDLE`"
    )
}

#[async_trait]
impl Transport for Network {
    async fn send(&self, request: Request) -> Result<Response, TransportError> {
        tendon_ports::traced(request, |request| self.exchange(request)).await
    }
}

impl Network {
    async fn exchange(&self, request: Request) -> Result<Response, TransportError> {
        let largest = request.extensions().get().map_or(LARGEST_REPLY, |LargestReply(bytes)| *bytes);
        let request =
            reqwest::Request::try_from(request).map_err(|error| TransportError::NotSent(cause(error)))?;
        let origin = request.url().origin().ascii_serialization();
        let not_sent = |why: String| TransportError::NotSent(format!("{origin}: {why}"));
        let no_answer = |why: String| TransportError::NoAnswer(format!("{origin}: {why}"));
        let sent = self.client(request.url()).map_err(not_sent)?.execute(request).await;
        let mut answer = sent.map_err(|error| match error.is_connect() {
            true => not_sent(with_advice(cause(error))),
            false => no_answer(cause(error)),
        })?;
        let mut response = Response::new(Vec::new());
        *response.status_mut() = answer.status();
        *response.headers_mut() = std::mem::take(answer.headers_mut());
        let too_large = || no_answer(format!("the reply is larger than {} MB", largest >> 20));
        if answer.content_length().is_some_and(|length| length > largest as u64) {
            return Err(too_large());
        }
        let mut turn = None;
        while let Some(chunk) = answer.chunk().await.map_err(|error| no_answer(cause(error)))? {
            let length = response.body().len() + chunk.len();
            if length > largest {
                return Err(too_large());
            }
            if length > LARGE_REPLY && turn.is_none() {
                turn = LARGE_REPLIES.acquire().await.ok();
            }
            response.body_mut().extend_from_slice(&chunk);
        }
        Ok(response)
    }
}
