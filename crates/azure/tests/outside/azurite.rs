//! Starts Azurite on loopback, over HTTPS, with an account of its own.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use hmac::{Hmac, KeyInit, Mac};
use tempfile::TempDir;
use tendon_azure::{BlobStore, Connection, Options};
use tokio::runtime::Handle;

const ACCOUNT: &str = "account";
const ACCOUNT_KEY: &[u8] = b"made up for this test";

pub struct Azurite {
    process: Child,
    folder: TempDir,
    origin: String,
}

impl Azurite {
    pub fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        std::fs::write(folder.path().join("cert.pem"), identity.cert.pem()).unwrap();
        std::fs::write(folder.path().join("key.pem"), identity.signing_key.serialize_pem()).unwrap();
        let process = Command::new("azurite-blob")
            .args(["--disableTelemetry", "--silent", "--inMemoryPersistence", "--blobHost", "127.0.0.1"])
            .args(["--blobPort", "0", "--oauth", "basic", "--cert", "cert.pem", "--key", "key.pem"])
            .env("AZURITE_ACCOUNTS", format!("{ACCOUNT}:{}", STANDARD.encode(ACCOUNT_KEY)))
            .current_dir(folder.path())
            .stdout(Stdio::piped())
            .spawn()
            .expect("`azurite-blob` must be on PATH: `npm install -g azurite`");
        let mut azurite = Self { process, folder, origin: String::new() };
        let mut lines = BufReader::new(azurite.process.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        azurite.origin = lines.find_map(|line| Some(line.split_once("listens on ")?.1.to_owned())).unwrap();
        azurite
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn url(&self, place: &str) -> String {
        format!("{}/{ACCOUNT}/{place}", self.origin)
    }

    pub fn store(&self, place: &str) -> BlobStore {
        connect(self.folder(), &token()).blob_store(&self.url(place), Handle::current()).unwrap()
    }
}

impl Drop for Azurite {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

/// Trusts the certificate in `folder`.
pub fn connect(folder: &Path, token: &str) -> Connection {
    let variables = [("REQUESTS_CA_BUNDLE", folder.join("cert.pem")), ("TENDON_STATE_TOKEN", token.into())];
    Connection::open(Options::default(), variables.into_iter().collect()).unwrap()
}

/// Azurite checks the claims and not the signature.
pub fn token() -> String {
    let claims = r#"{"aud":"https://storage.azure.com","iss":"https://sts.windows.net/t/","iat":1,"nbf":1,"exp":4102444800}"#;
    format!("{}.{}.", URL_SAFE_NO_PAD.encode(r#"{"alg":"none"}"#), URL_SAFE_NO_PAD.encode(claims))
}

/// A service SAS with the permissions that the documentation asks for.
pub fn sas(container: &str) -> String {
    let (permissions, expiry, version) = ("racwdl", "2100-01-01T00:00:00Z", "2015-04-05");
    let signed = format!("{permissions}\n\n{expiry}\n/blob/{ACCOUNT}/{container}\n\n\n\n{version}\n\n\n\n\n");
    let signature =
        Hmac::<sha2::Sha256>::new_from_slice(ACCOUNT_KEY).unwrap().chain_update(signed).finalize();
    let signature = STANDARD.encode(signature.into_bytes());
    let pairs = [("sv", version), ("sr", "c"), ("sp", permissions), ("se", expiry), ("sig", &signature)];
    url::form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
}
