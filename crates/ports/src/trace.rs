//! A line of the debug trace for each HTTP exchange.
//!
//! It has no body, no header but the request's id, and of the query only the API version: a SAS and a signed
//! redirect keep their secret there.

use async_trait::async_trait;
use tokio::time::Instant;

use crate::{Request, Response, Transport, TransportError, waiting_for};

/// The headers in which servers name a request, most useful first.
const REQUEST_IDS: [&str; 2] = ["x-ms-request-id", "x-ms-correlation-request-id"];

/// For a transport that does not trace by itself.
pub struct Traced<T>(pub T);

#[async_trait]
impl<T: Transport> Transport for Traced<T> {
    async fn send(&self, request: Request) -> Result<Response, TransportError> {
        traced(request, |request| self.0.send(request)).await
    }
}

/// Written when it is dropped, so a request that is given up on shows too.
struct Line {
    request: String,
    began: Instant,
    outcome: String,
    id: String,
}

impl Drop for Line {
    fn drop(&mut self) {
        let Self { request, outcome, id, began } = self;
        tracing::debug!("{request} -> {outcome} in {} ms, request id {id}", began.elapsed().as_millis());
    }
}

fn shown(request: &Request) -> String {
    let uri = request.uri();
    let port = uri.port().map(|port| format!(":{port}")).unwrap_or_default();
    let version = uri.query().unwrap_or_default().split('&').find(|pair| pair.starts_with("api-version="));
    let query = version.map(|version| format!("?{version}")).unwrap_or_default();
    format!("{} {}{port}{}{query}", request.method(), uri.host().unwrap_or_default(), uri.path())
}

fn header<'a>(headers: &'a http::HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// Traces one exchange, and tells of it if it takes long.
pub async fn traced<F>(request: Request, send: impl FnOnce(Request) -> F) -> Result<Response, TransportError>
where
    F: Future<Output = Result<Response, TransportError>>,
{
    let id = header(request.headers(), "x-ms-client-request-id").unwrap_or("none").to_owned();
    let mut line = Line { request: shown(&request), began: Instant::now(), outcome: "given up".into(), id };
    let what = std::fmt::from_fn(|f| write!(f, "an answer to {}", line.request));
    let sent = waiting_for(what, send(request)).await;
    match &sent {
        Ok(response) => {
            line.outcome = response.status().as_u16().to_string();
            if let Some(id) = REQUEST_IDS.iter().find_map(|name| header(response.headers(), name)) {
                line.id = id.to_owned();
            }
        }
        Err(error) => line.outcome = error.to_string(),
    }
    sent
}
