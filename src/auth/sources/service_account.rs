//! A service-account key, and the grant that it signs for a user.

use std::{fmt, path::Path, sync::Arc};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};
use url::Url;

use crate::{
    auth::{
        Credentials,
        file::{Fields, load_file},
        problem::Impersonation,
        token_source::*,
    },
    error::{Error, Result},
};

/// A service account's private key. Clones are cheap, and one key serves any number of subjects.
#[derive(Clone)]
pub struct ServiceAccountKey(Arc<Key>);

struct Key {
    /// Used only to sign. `gcp_auth`'s own token request has no timeout, proxy support or error
    /// detail.
    account: gcp_auth::CustomServiceAccount,
    id: Option<String>,
    email: String,
    token_uri: Url,
    quota_project: Option<String>,
}

impl Credentials {
    /// A service account with domain-wide delegation. It needs a [`subject`](Self::subject).
    pub fn service_account(key: ServiceAccountKey) -> Self {
        let quota_project = key.0.quota_project.clone();
        let description = format!("the service account {}", key.0.email);
        Self::from_source(SourceKind::ServiceAccount, &description, Ok(key))
            .with_settings(|settings| settings.quota_project = quota_project)
    }
}

impl ServiceAccountKey {
    /// Reads a JSON key file from the Cloud console.
    ///
    /// # Errors
    ///
    /// [`Config`](crate::ErrorKind::Config) if the file cannot be read, and any error of
    /// [`from_json`](Self::from_json).
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        load_file(path.as_ref(), Self::from_json)
    }

    /// Parses the contents of a JSON key file.
    ///
    /// # Errors
    ///
    /// [`Config`](crate::ErrorKind::Config) if the text is not a service-account key, or its
    /// private key is not a PKCS #8 RSA key.
    pub fn from_json(json: &str) -> Result<Self> {
        Self::from_fields(&Fields::parse(json)?)
    }

    pub(in crate::auth) fn from_fields(fields: &Fields) -> Result<Self> {
        if fields.get_optional("type") != Some("service_account") {
            return Err(Error::config("not a service-account key: its `type` differs"));
        }
        let email = fields.get_required("client_email")?.to_owned();
        let token_uri = fields.get_token_uri()?;
        // Secret stores often escape the key's line breaks a second time.
        let pem = fields.get_required("private_key")?.replace("\\n", "\n");
        if pem.starts_with("-----BEGIN") && !pem.contains(['\n', '\r']) {
            return Err(Error::config("`private_key` lost its line breaks, or they became spaces")
                .with_hint("Copy the file again, and quote any shell variable that holds it."));
        }
        let key = json!({"client_email": email, "private_key": pem, "token_uri": ""});
        let account = match gcp_auth::CustomServiceAccount::from_json(&key.to_string()) {
            Ok(account) => account,
            Err(gcp_auth::Error::Io(message, _)) => return Err(Error::config(message)),
            Err(_) => return Err(build_key_error("`private_key` is not a PKCS #8 RSA key")),
        };
        let quota_project = fields.get_optional("quota_project_id").map(str::to_owned);
        let id = fields.get_optional("private_key_id").map(str::to_owned);
        Ok(Self(Arc::new(Key { account, id, email, token_uri, quota_project })))
    }

    /// The service account's own email address.
    pub fn client_email(&self) -> &str {
        &self.0.email
    }
}

impl TokenSource for ServiceAccountKey {
    fn fetch_token<'a>(&'a self, request: &'a TokenRequest) -> TokenFuture<'a> {
        Box::pin(async {
            let Key { account, id, email, token_uri, .. } = &*self.0;
            let grant = Impersonation { service_account: email, request };
            let mut header = json!({"alg": "RS256", "typ": "JWT"});
            if let Some(id) = id {
                header["kid"] = json!(id);
            }
            let encode = |part: Value| BASE64_URL_SAFE_NO_PAD.encode(part.to_string());
            let payload = [header, grant.build_claims(token_uri)].map(encode).join(".");
            let signature = account.signer().sign(payload.as_bytes());
            let signature = signature
                .map_err(|_| build_key_error("RS256 signing with `private_key` failed"))?;
            let jwt = format!("{payload}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature));
            grant.exchange_jwt(token_uri, &jwt).await
        })
    }
}

fn build_key_error(reason: &str) -> Error {
    Error::config(format!("invalid service account key: {reason}"))
        .with_hint("Create a new JSON key for the service account in the Cloud console.")
}

impl fmt::Debug for ServiceAccountKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServiceAccountKey")
            .field("client_email", &self.0.email)
            .finish_non_exhaustive()
    }
}
