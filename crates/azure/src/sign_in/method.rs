//! Chooses one way to sign in from the environment. There is no chain: if that way fails, no other is
//! tried, so a run never goes on as someone else.

use std::path::PathBuf;

use secrecy::SecretString;

use super::Environment;
use super::federation::Federation;
use crate::{SignInError, Token};

#[derive(Clone)]
pub(super) enum Method {
    Az { tenant: Option<String> },
    ManagedIdentity { client: Option<String> },
    Application { tenant: String, client: String, proof: Proof },
}

#[derive(Clone)]
pub(super) enum Proof {
    Secret(SecretString),
    Federated(Federation),
}

const PREFIXES: [&str; 3] = ["AZURE_", "ARM_", "AZURESUBSCRIPTION_"];
const SERVICE_CONNECTION: &[&str] = &[
    "AZURESUBSCRIPTION_SERVICE_CONNECTION_ID",
    "ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID",
    "ARM_OIDC_AZURE_SERVICE_CONNECTION_ID",
];

/// A variable such as `CLIENT_ID`, under the prefix of `beside` if it is set there.
fn identifier(environment: &Environment, name: &str, beside: &str) -> Option<String> {
    let own = PREFIXES.into_iter().filter(|prefix| beside.starts_with(prefix));
    own.chain(PREFIXES).find_map(|prefix| environment.get(&format!("{prefix}{name}"))).map(str::to_owned)
}

impl Method {
    pub fn choose(environment: &Environment) -> Result<Self, SignInError> {
        let named = environment.get("AZURE_TOKEN_CREDENTIALS").unwrap_or_default().to_ascii_lowercase();
        let uses_msi =
            environment.get("ARM_USE_MSI").is_some_and(|on| on == "1" || on.eq_ignore_ascii_case("true"));
        let az = Self::Az {
            tenant: environment.first(&["AZURE_TENANT_ID", "ARM_TENANT_ID"]).map(|(_, id)| id.into()),
        };
        if matches!(named.as_str(), "azureclicredential" | "dev") {
            return Ok(az);
        }
        if named == "managedidentitycredential" || uses_msi {
            let client = identifier(environment, "CLIENT_ID", if uses_msi { "ARM_" } else { "AZURE_" });
            return Ok(Self::ManagedIdentity { client });
        }
        if let Some((variable, proof)) = given_proof(environment) {
            return Self::application(environment, variable, proof);
        }
        if let Some((variable, _)) =
            environment.first(&["AZURE_CLIENT_CERTIFICATE_PATH", "ARM_CLIENT_CERTIFICATE_PATH"])
        {
            return Err(SignInError(format!(
                "`{variable}` is set, and tendon cannot sign in with a certificate itself: run `az login \
                 --service-principal --certificate`, and set `AZURE_TOKEN_CREDENTIALS=AzureCliCredential`"
            )));
        }
        // A CI system sets its variables in any job. Without an application they are not meant for us.
        let offered =
            offered_proof(environment).map(|(beside, proof)| Self::application(environment, beside, proof));
        Ok(offered.and_then(Result::ok).unwrap_or(az))
    }

    fn application(environment: &Environment, variable: &str, proof: Proof) -> Result<Self, SignInError> {
        let required = |name: &str| {
            let prefix = if variable.starts_with("ARM_") { "ARM_" } else { "AZURE_" };
            identifier(environment, name, variable).ok_or_else(|| {
                SignInError(format!("`{variable}` is set, so `{prefix}{name}` must be set too"))
            })
        };
        Ok(Self::Application { client: required("CLIENT_ID")?, tenant: required("TENANT_ID")?, proof })
    }

    /// For messages.
    pub fn describe(&self) -> String {
        match self {
            Self::Az { .. } => "through `az`".to_owned(),
            Self::ManagedIdentity { .. } => "with a managed identity".to_owned(),
            Self::Application { client, proof: Proof::Secret(_), .. } => {
                format!("as `{client}` with a client secret")
            }
            Self::Application { client, proof: Proof::Federated(federation), .. } => {
                format!("as `{client}` with {}", federation.describe())
            }
        }
    }
}

/// A proof that the user has put in the environment, with the variable that holds it.
fn given_proof(environment: &Environment) -> Option<(&'static str, Proof)> {
    if let Some((variable, secret)) = environment.first(&["AZURE_CLIENT_SECRET", "ARM_CLIENT_SECRET"]) {
        return Some((variable, Proof::Secret(secret.into())));
    }
    if let Some((variable, path)) =
        environment.first(&["AZURE_FEDERATED_TOKEN_FILE", "ARM_OIDC_TOKEN_FILE_PATH"])
    {
        return Some((variable, Proof::Federated(Federation::File(PathBuf::from(path)))));
    }
    let (variable, token) = environment.first(&["ARM_OIDC_TOKEN"])?;
    Some((variable, Proof::Federated(Federation::Given(Token::new(token)))))
}

fn offered_proof(environment: &Environment) -> Option<(&'static str, Proof)> {
    let pipelines = || {
        let (variable, connection) = environment.first(SERVICE_CONNECTION)?;
        let federation = Federation::Pipelines {
            url: environment.get("SYSTEM_OIDCREQUESTURI")?.to_owned(),
            token: Token::new(environment.get("SYSTEM_ACCESSTOKEN")?),
            connection: connection.to_owned(),
        };
        Some((variable, federation))
    };
    let github = || {
        let federation = Federation::GitHub {
            url: environment.get("ACTIONS_ID_TOKEN_REQUEST_URL")?.to_owned(),
            token: Token::new(environment.get("ACTIONS_ID_TOKEN_REQUEST_TOKEN")?),
        };
        Some(("AZURE_", federation))
    };
    pipelines().or_else(github).map(|(beside, federation)| (beside, Proof::Federated(federation)))
}
