//! The server's certificate and secret. They are kept with the sandbox, because `az` caches its tokens.

use std::io::ErrorKind;
use std::path::Path;

use anyhow::Context;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::Sha256;
use tendon_arm::Json;
use tendon_sandbox::TENANT;

pub(super) const TOKEN_SECONDS: i64 = 24 * 60 * 60;

#[derive(Serialize, Deserialize)]
pub(super) struct Identity {
    pub certificate: String,
    pub key: String,
    /// The client secret of every application, and the key that signs tokens.
    pub secret: String,
}

#[derive(Debug, PartialEq)]
pub(super) enum Invalid {
    Foreign,
    Expired,
}

impl Identity {
    /// Of two processes that find none, the first to finish decides.
    pub fn of(dir: &Path) -> anyhow::Result<Self> {
        let path = dir.join("server.json");
        if !path.exists() {
            // Only its owner can read a temporary file, and it keeps that mode.
            let file = tempfile::NamedTempFile::new_in(dir)?;
            serde_json::to_writer(&file, &Self::generate()?)?;
            match file.persist_noclobber(&path) {
                Err(lost) if lost.error.kind() != ErrorKind::AlreadyExists => return Err(lost.error.into()),
                _ => {}
            }
        }
        serde_json::from_slice(&fs_err::read(&path)?)
            .with_context(|| format!("`{}` is damaged; delete it to get a new certificate", path.display()))
    }

    fn generate() -> anyhow::Result<Self> {
        let mut parameters = rcgen::CertificateParams::new(["127.0.0.1".to_owned(), "localhost".to_owned()])?;
        parameters.distinguished_name.push(rcgen::DnType::CommonName, "tendon sandbox");
        parameters.extended_key_usages.push(rcgen::ExtendedKeyUsagePurpose::ServerAuth);
        // The default, P-384, takes milliseconds of each handshake, and a client opens dozens of connections.
        let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
        let certificate = parameters.self_signed(&key)?.pem();
        Ok(Self { certificate, key: key.serialize_pem(), secret: uuid::Uuid::new_v4().simple().to_string() })
    }

    fn signature(&self, text: &str) -> Hmac<Sha256> {
        Hmac::new_from_slice(self.secret.as_bytes())
            .expect("HMAC takes a key of any length")
            .chain_update(text)
    }

    /// Takes the same time wherever the two differ.
    pub fn is_secret(&self, text: &str) -> bool {
        self.signature(text).verify_slice(&self.signature(&self.secret).finalize().into_bytes()).is_ok()
    }

    pub fn issue(&self, principal: &str, now: Timestamp) -> String {
        let claims = json!({ "oid": principal, "appid": principal, "tid": TENANT, "exp": now.as_second() + TOKEN_SECONDS });
        let parts = [json!({ "alg": "HS256", "typ": "JWT" }), claims];
        let signed = parts.map(|part| BASE64.encode(part.to_string())).join(".");
        format!("{signed}.{}", BASE64.encode(self.signature(&signed).finalize().into_bytes()))
    }

    pub fn check(&self, token: &str, now: Timestamp) -> Result<(), Invalid> {
        let expiry = || {
            let (signed, signature) = token.rsplit_once('.')?;
            self.signature(signed).verify_slice(&BASE64.decode(signature).ok()?).ok()?;
            serde_json::from_slice::<Json>(&BASE64.decode(signed.split_once('.')?.1).ok()?).ok()?["exp"]
                .as_i64()
        };
        if expiry().ok_or(Invalid::Foreign)? > now.as_second() { Ok(()) } else { Err(Invalid::Expired) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_lasts_a_day_and_is_for_one_sandbox() {
        let (own, other) = (Identity::generate().unwrap(), Identity::generate().unwrap());
        let at = |second| Timestamp::from_second(second).unwrap();
        let token = own.issue("someone", at(0));
        assert_eq!(own.check(&token, at(86_399)), Ok(()));
        assert_eq!(own.check(&token, at(86_400)), Err(Invalid::Expired));
        assert_eq!(other.check(&token, at(0)), Err(Invalid::Foreign));
    }
}
