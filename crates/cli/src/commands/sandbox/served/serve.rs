//! `sandbox serve`.

use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::sync::Arc;

use anyhow::Context;
use axum::body::{Body, HttpBody};
use axum::extract::State;
use axum::handler::Handler;
use axum_server::accept::NoDelayAcceptor;
use axum_server::tls_rustls::{RustlsAcceptor, RustlsConfig};
use tendon_ports::{Request, Response, Transport, TransportError};
use tendon_sandbox::Sandbox;

use super::identity::Identity;
use super::{PORT_FILE, origin, refusal, sign_in};
use crate::report;

/// ARM's limit.
const MAX_BODY: usize = 4 << 20;
/// A client that is still sending does not see the refusal, so a body is read a little beyond the limit.
const MAX_READ: usize = 4 * MAX_BODY;

/// Serve the sandbox over HTTPS on this machine, for `az` and other programs, until interrupted
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  tendon sandbox serve &\n  eval \"$(tendon sandbox env)\"\n  az group list"
)]
pub struct Serve {
    /// On 127.0.0.1; 0 takes any free one [default: the last one used, or 8443]
    #[arg(long)]
    port: Option<u16>,
}

struct Server {
    sandbox: Sandbox,
    identity: Identity,
    origin: String,
}

impl Serve {
    pub fn run(self, sandbox: Sandbox, dir: &Path) -> anyhow::Result<()> {
        let (identity, port) = (Identity::of(dir)?, super::port(self.port, dir));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .with_context(|| format!("cannot listen on port {port}; `--port 0` takes a free one"))?;
        listener.set_nonblocking(true)?;
        let port = listener.local_addr()?.port();
        fs_err::write(dir.join(PORT_FILE), port.to_string())?;
        leave_out_slow_curve();
        // One thread is enough, as the sandbox answers one request at a time, and this one has the large stack.
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let tls =
                RustlsConfig::from_pem(identity.certificate.clone().into(), identity.key.clone().into())
                    .await?;
            let server = Arc::new(Server { sandbox, identity, origin: origin(port) });
            report::message(format!("Serving {}. `tendon sandbox env` points `az` at it.", dir.display()));
            report::data(&server.origin)?;
            let service = answer.with_state(server).into_make_service();
            // Otherwise the first reply on a connection waits 40 ms for the handshake's last acknowledgement.
            let acceptor = RustlsAcceptor::new(tls).acceptor(NoDelayAcceptor::new());
            Ok(axum_server::from_tcp(listener)?.acceptor(acceptor).serve(service).await?)
        })
    }
}

/// The server would choose P-384, which takes a millisecond of each handshake at both ends. Nothing here leaves the machine.
fn leave_out_slow_curve() {
    #[expect(deprecated, reason = "the provider that the client uses")]
    let mut provider = rustls::crypto::ring::default_provider();
    provider.kx_groups.retain(|group| group.name() != rustls::NamedGroup::secp384r1);
    provider.install_default().expect("a server has made no connection of its own");
}

async fn answer(
    State(server): State<Arc<Server>>,
    request: axum::extract::Request,
) -> axum::response::Response {
    let (parts, body) = request.into_parts();
    let response = match read(body).await {
        Some(body) => server.route(Request::from_parts(parts, body)).await,
        None => refusal(413, "RequestEntityTooLarge", "A request's body may be 4 MB at most."),
    };
    response.map(Body::from)
}

async fn read(body: Body) -> Option<Vec<u8>> {
    if body.size_hint().lower() > MAX_READ as u64 {
        return None;
    }
    axum::body::to_bytes(body, MAX_READ).await.ok().filter(|bytes| bytes.len() <= MAX_BODY).map(Vec::from)
}

impl Server {
    async fn route(&self, request: Request) -> Response {
        let own = sign_in::public(&self.identity, &self.origin, &request)
            .or_else(|| sign_in::challenge(&self.identity, &request))
            .or_else(|| sign_in::graph(&request));
        if let Some(response) = own {
            return response;
        }
        self.sandbox.send(request).await.unwrap_or_else(|error| match error {
            TransportError::NoAnswer(why) => refusal(504, "GatewayTimeout", &why),
            TransportError::NotSent(why) => refusal(500, "SandboxStorage", &why),
        })
    }
}
