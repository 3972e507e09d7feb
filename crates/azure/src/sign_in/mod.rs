//! From the environment and the command line to a cloud, a credential and a subscription.
//!
//! This is the one place that pairs a token with the address that it goes to.

mod az;
mod cloud;
mod credential;
mod environment;
mod federation;
mod method;

use std::sync::Arc;

use async_trait::async_trait;
use tendon_ports::{StoreError, Transport};
use tokio::runtime::Handle;
use url::Url;

use self::az::Az;
pub use self::cloud::Cloud;
use self::credential::{Credential, Renewing};
pub use self::environment::Environment;
use self::federation::Federation;
use self::method::{Method, Proof};
use crate::elsewhere::Elsewhere;
use crate::endpoint::{is_loopback, is_under};
use crate::{
    ArmClient, BlobStore, Endpoint, FixedToken, Network, RegistrySignIn, SignInError, Token, TokenSource,
};

const ARM_TOKEN: &str = "TENDON_ACCESS_TOKEN";
/// ARM takes no more.
const MOST_AUX_TENANTS: usize = 3;
const STATE_TOKEN: &str = "TENDON_STATE_TOKEN";

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub cloud: Option<String>,
    pub endpoint: Option<String>,
    /// An id, or with the `az` login a name.
    pub subscription: Option<String>,
    /// Other tenants in which a write links to something.
    pub aux_tenants: Vec<String>,
}

/// The way to one cloud. It signs in when a request first needs a token, and not before.
#[derive(Clone)]
pub struct Connection {
    credential: Arc<Credential>,
    endpoint: Endpoint,
    aux_tenants: Vec<String>,
}

/// Stands in where no token may be sent, and says why when one is wanted.
struct Withheld(String);

#[async_trait]
impl TokenSource for Withheld {
    async fn token(&self) -> Result<Token, SignInError> {
        Err(SignInError(self.0.clone()))
    }
}

impl Connection {
    /// Reads a few small files. It starts no process and sends nothing.
    pub fn open(options: Options, environment: Environment) -> Result<Self, SignInError> {
        let endpoint = options.endpoint.as_deref().map(Endpoint::parse).transpose();
        let endpoint = endpoint.map_err(|error| SignInError(error.to_string()))?;
        let cloud = Cloud::choose(options.cloud.as_deref(), endpoint.as_ref(), &environment)?;
        check_aux_tenants(&options.aux_tenants, &environment)?;
        let named = environment.first(&["AZURE_SUBSCRIPTION_ID", "ARM_SUBSCRIPTION_ID"]);
        let credential = Credential {
            method: Method::choose(&environment),
            subscription: options.subscription.or(named.map(|(_, id)| id.to_owned())),
            transport: Arc::new(network(&environment)?),
            az: Az(environment),
            cloud,
        };
        let endpoint = endpoint.unwrap_or_else(|| credential.cloud.resource_manager.clone());
        Ok(Self { credential: Arc::new(credential), endpoint, aux_tenants: options.aux_tenants })
    }

    pub fn cloud(&self) -> &Cloud {
        &self.credential.cloud
    }

    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    pub fn transport(&self) -> Arc<dyn Transport> {
        self.credential.transport.clone()
    }

    /// Make one for a run: a client holds the token, the pacing and the providers' versions.
    pub fn client(&self) -> ArmClient {
        let (cloud, endpoint) = (self.cloud(), &self.endpoint);
        let tokens = self.tokens(ARM_TOKEN, &cloud.audience, endpoint.as_url(), cloud.owns(endpoint), || {
            format!(
                "`{endpoint}` is not part of `{}`, so your Azure token is not sent there: set `{ARM_TOKEN}` to \
                 a token for it, or name its cloud with `--cloud`",
                cloud.name
            )
        });
        // They go only with that token, and so only where it may go.
        let of_tenant = |tenant: &String| -> Arc<dyn TokenSource> {
            Arc::new(Renewing::new(self.credential.clone(), &cloud.audience).in_tenant(tenant))
        };
        ArmClient::new(self.transport(), endpoint.clone(), tokens)
            .with_auxiliary(self.aux_tenants.iter().map(of_tenant).collect())
    }

    /// Whether an option or a variable names the subscription.
    pub fn names_subscription(&self) -> bool {
        self.credential.subscription.is_some()
    }

    /// The id of the subscription that was named, or else of the one that `az` has as its default.
    pub async fn subscription(&self) -> Result<Option<String>, SignInError> {
        let Credential { method, subscription, az, .. } = &*self.credential;
        // The AzureCLI task of Azure Pipelines tells its connection's subscription only to `az`.
        let is_in_task = matches!(
            method,
            Ok(Method::Application { proof: Proof::Federated(Federation::Pipelines { .. }), .. })
        ) && self.environment().get("AZURESUBSCRIPTION_SERVICE_CONNECTION_ID").is_some();
        let asks_az = (is_in_task || matches!(method, Ok(Method::Az { .. })))
            && self.environment().get(ARM_TOKEN).is_none()
            && self.cloud().owns(&self.endpoint);
        match subscription.as_deref() {
            name if asks_az && name.is_none_or(|name| uuid::Uuid::try_parse(name).is_err()) => {
                az.subscription(name).await.map(Some)
            }
            _ => Ok(subscription.clone()),
        }
    }

    /// `url` names a container, and may go on with a folder and a SAS. The store works on `runtime`, its sign-in
    /// included, so that a lock is renewed however long the caller's thread is busy.
    pub fn blob_store(&self, url: &str, runtime: Handle) -> Result<BlobStore, StoreError> {
        let network = network(self.environment()).map_err(|error| StoreError::Io(error.0))?;
        let transport = Arc::new(Elsewhere::new(network, runtime.clone()));
        let credential = Credential { transport, ..Credential::clone(&self.credential) };
        let own = Self { credential: Arc::new(credential), ..self.clone() };
        BlobStore::new(url, own.transport(), runtime, |url| {
            let suffix = own.cloud().storage_suffix.as_ref();
            let is_own = suffix.is_some_and(|suffix| is_under(url, &format!("blob.{suffix}")));
            own.tokens(STATE_TOKEN, "https://storage.azure.com", url, is_own, || {
                format!(
                    "this is not Blob Storage of `{}`, so your Azure token is not sent there: add a SAS to the \
                     URL, or set `{STATE_TOKEN}`",
                    own.cloud().name
                )
            })
        })
    }

    pub fn registry_sign_in(&self) -> RegistrySignIn {
        let named = self.environment().get(RegistrySignIn::NAMED_HOSTS_VARIABLE).unwrap_or_default();
        RegistrySignIn {
            domain: self.cloud().registry_suffix.clone(),
            named_hosts: named.split([',', ' ']).filter(|host| !host.is_empty()).map(str::to_owned).collect(),
            // Narrower than ARM's audience, which a registry would also take.
            tokens: Arc::new(Renewing::new(self.credential.clone(), "https://containerregistry.azure.net")),
        }
    }

    fn environment(&self) -> &Environment {
        &self.credential.az.0
    }

    /// The token in `variable` if that is set; else ours, if it may go to `destination`.
    fn tokens(
        &self,
        variable: &str,
        audience: &str,
        destination: &Url,
        is_part_of_cloud: bool,
        why_not: impl FnOnce() -> String,
    ) -> Arc<dyn TokenSource> {
        // `az` and a managed identity choose their own login server, so their tokens may be real.
        let is_all_local = is_loopback(destination)
            && self.cloud().has_local_login()
            && matches!(self.credential.method, Ok(Method::Application { .. }));
        match self.environment().get(variable) {
            Some(token) => Arc::new(FixedToken::new(token)),
            None if is_part_of_cloud || is_all_local => {
                Arc::new(Renewing::new(self.credential.clone(), audience))
            }
            None => Arc::new(Withheld(why_not())),
        }
    }
}

fn check_aux_tenants(tenants: &[String], environment: &Environment) -> Result<(), SignInError> {
    let is_name = |it: &str| {
        it.starts_with(|c: char| c.is_ascii_alphanumeric())
            && it.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '.')
    };
    let mistake = if let Some(tenant) = tenants.iter().find(|it| !is_name(it)) {
        format!("`{tenant}` is neither a tenant's id nor its domain")
    } else if tenants.len() > MOST_AUX_TENANTS {
        format!("Azure takes at most {MOST_AUX_TENANTS}")
    } else if !tenants.is_empty() && environment.get(ARM_TOKEN).is_some() {
        format!("they need a sign-in, and `{ARM_TOKEN}` is one token")
    } else {
        return Ok(());
    };
    Err(SignInError(format!("auxiliary tenants: {mistake}")))
}

/// Whoever works behind a TLS proxy, or with the served sandbox, has set one of these for `az` already.
fn network(environment: &Environment) -> Result<Network, SignInError> {
    let named =
        ["REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"].into_iter().find_map(|it| Some((it, environment.path(it)?)));
    let Some((variable, path)) = named.filter(|(_, path)| !path.is_dir()) else {
        return Ok(Network::new());
    };
    let invalid = |why: String| SignInError(format!("`{variable}`: {why}"));
    let pem = fs_err::read(&path).map_err(|error| invalid(error.to_string()))?;
    Network::trusting(&pem).ok_or_else(|| invalid(format!("`{}` holds no PEM certificate", path.display())))
}
