//! Gets tokens by the chosen method, keeps them, and renews them before they expire.

use std::sync::Arc;

use async_trait::async_trait;
use azure_core::cloud::CustomConfiguration;
use azure_core::credentials::{Secret, TokenCredential};
use azure_identity::{
    ClientAssertionCredential, ClientAssertionCredentialOptions, ClientSecretCredential,
    ClientSecretCredentialOptions, ManagedIdentityCredential, ManagedIdentityCredentialOptions,
    UserAssignedId,
};
use secrecy::ExposeSecret;
use tendon_ports::Transport;
use tokio::sync::Mutex;

use super::Cloud;
use super::az::Az;
use super::federation::Assertion;
use super::method::{Method, Proof};
use crate::bridge::{Bridge, cause};
use crate::{Network, SignInError, Token, TokenSource};

/// `az` hands out the same token until this many seconds before its end.
const RENEW_EARLY: i64 = 300;
/// The least time between two sign-ins that nothing but the clock asks for.
const RENEW_PAUSE: i64 = 30;
/// How long a failure answers for the other requests that waited for the same token.
const FAILURE_LIFE: i64 = 5;

#[derive(Clone)]
pub(super) struct Credential {
    /// A fault in the variables matters only once a token is needed.
    pub method: Result<Method, SignInError>,
    pub cloud: Cloud,
    pub subscription: Option<String>,
    pub az: Az,
    pub transport: Arc<dyn Transport>,
}

impl Credential {
    /// A token and when it expires, in seconds since 1970. With `other_tenant`, it is for that one.
    async fn sign_in(&self, scope: &str, other_tenant: Option<&str>) -> Result<(Token, i64), SignInError> {
        let method = self.method.as_ref().map_err(SignInError::clone)?;
        let failed =
            |why: String| SignInError(format!("cannot sign in to Azure {}: {why}", method.describe()));
        // Made for each sign-in, so that the SDK's own cache cannot hand back a token that was refused.
        let from_sdk = async |credential: azure_core::Result<Arc<dyn TokenCredential>>| {
            let fetched = async { credential?.get_token(&[scope], None).await }.await;
            let access = fetched.map_err(|error| failed(cause(&error)))?;
            Ok((Token::new(access.token.secret()), access.expires_on.unix_timestamp()))
        };
        let (token, expires_at) = match method {
            Method::Az { tenant } => {
                // `az` takes a subscription or a tenant, not both. The subscription also picks the right account.
                let account = match (other_tenant, &self.subscription) {
                    (Some(other), _) => Some(["--tenant", other]),
                    (None, Some(subscription)) => Some(["--subscription", subscription]),
                    (None, None) => tenant.as_deref().map(|tenant| ["--tenant", tenant]),
                };
                self.az.token(scope, account).await?
            }
            Method::ManagedIdentity { .. } if other_tenant.is_some() => {
                return Err(failed(
                    "it has tokens only for its own tenant, so leave out `--aux-tenants`".into(),
                ));
            }
            Method::ManagedIdentity { client } => from_sdk(managed_identity(client.clone())).await?,
            Method::Application { tenant, client, proof } => {
                from_sdk(self.application(other_tenant.unwrap_or(tenant), client, proof)).await?
            }
        };
        if token.expose().is_empty() {
            return Err(SignInError(format!("signing in {} gave an empty token", method.describe())));
        }
        Ok((token, expires_at))
    }

    fn application(
        &self,
        tenant: &str,
        client: &str,
        proof: &Proof,
    ) -> azure_core::Result<Arc<dyn TokenCredential>> {
        let mut custom = CustomConfiguration::default();
        custom.authority_host = self.cloud.login.to_string();
        let mut client_options = Bridge { transport: self.transport.clone(), tokens: None }.into_options();
        client_options.cloud = Some(Arc::new(custom.into()));
        Ok(match proof {
            Proof::Secret(secret) => {
                let secret = Secret::new(secret.expose_secret().to_owned());
                let options = ClientSecretCredentialOptions { client_options };
                ClientSecretCredential::new(tenant, client.to_owned(), secret, Some(options))?
            }
            Proof::Federated(federation) => {
                let assertion = Assertion {
                    federation: federation.clone(),
                    audience: self.cloud.federation_audience(),
                    transport: self.transport.clone(),
                };
                let options = ClientAssertionCredentialOptions { client_options };
                ClientAssertionCredential::new(
                    tenant.to_owned(),
                    client.to_owned(),
                    assertion,
                    Some(options),
                )?
            }
        })
    }
}

fn managed_identity(client: Option<String>) -> azure_core::Result<Arc<dyn TokenCredential>> {
    let transport = Arc::new(Network::for_managed_identity());
    Ok(ManagedIdentityCredential::new(Some(ManagedIdentityCredentialOptions {
        user_assigned_id: client.map(UserAssignedId::ClientId),
        client_options: Bridge { transport, tokens: None }.into_options(),
    }))?)
}

/// The tokens for one audience. Times are the wall clock's, which goes on while a laptop sleeps.
pub(super) struct Renewing {
    credential: Arc<Credential>,
    scope: String,
    other_tenant: Option<String>,
    held: Mutex<Option<Held>>,
}

struct Held {
    outcome: Result<Token, SignInError>,
    renew_at: i64,
    expires_at: i64,
}

fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

impl Renewing {
    pub fn new(credential: Arc<Credential>, audience: &str) -> Self {
        Self { credential, scope: format!("{audience}/.default"), other_tenant: None, held: Mutex::default() }
    }

    pub fn in_tenant(self, tenant: &str) -> Self {
        Self { other_tenant: Some(tenant.to_owned()), ..self }
    }

    async fn renew(&self, old: Option<&Held>) -> Held {
        let signed_in = self.credential.sign_in(&self.scope, self.other_tenant.as_deref()).await;
        let (token, expires_at) = match (signed_in, old) {
            (Ok(new), _) => new,
            // A renewal that fails early need not stop the run: the old token still has some minutes.
            (Err(_), Some(Held { outcome: Ok(token), expires_at, .. })) if now() < *expires_at => {
                (token.clone(), *expires_at)
            }
            (Err(error), _) => {
                return Held { outcome: Err(error), renew_at: now() + FAILURE_LIFE, expires_at: 0 };
            }
        };
        let pause = RENEW_PAUSE.min((expires_at - now()) / 2);
        Held { outcome: Ok(token), renew_at: (expires_at - RENEW_EARLY).max(now() + pause), expires_at }
    }
}

#[async_trait]
impl TokenSource for Renewing {
    async fn token(&self) -> Result<Token, SignInError> {
        let mut held = self.held.lock().await;
        if let Some(fresh) = held.as_ref().filter(|held| now() < held.renew_at) {
            return fresh.outcome.clone();
        }
        let renewed = self.renew(held.as_ref()).await;
        held.insert(renewed).outcome.clone()
    }

    async fn discard(&self, refused: &Token) {
        // Of many requests that were refused together, only the first finds its token still here.
        self.held.lock().await.take_if(|held| held.outcome.as_ref().is_ok_and(|token| token == refused));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Connection, Options};

    #[tokio::test]
    async fn a_failed_renewal_keeps_a_token_that_is_still_good() {
        let incomplete = [("AZURE_CLIENT_SECRET", "s")].into_iter().collect();
        let tokens = Renewing::new(Connection::open(Options::default(), incomplete).unwrap().credential, "a");
        for (seconds_left, expected) in [(200, Some(Token::new("old"))), (-1, None)] {
            let old = Held { outcome: Ok(Token::new("old")), renew_at: 0, expires_at: now() + seconds_left };
            *tokens.held.lock().await = Some(old);
            assert_eq!(tokens.token().await.ok(), expected);
        }
    }
}
