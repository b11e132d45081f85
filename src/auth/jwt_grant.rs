//! The JWT bearer grant, by which a service account acts as a user.

use jiff::Timestamp;
use serde_json::{Value, json};
use url::Url;

use super::{
    AccessToken,
    problem::{Impersonation, diagnose_token_error},
    token_client::GOOGLE_TOKEN_URI,
};
use crate::error::Result;

const GRANT_TYPE: &str = "urn:ietf:params:oauth:grant-type:jwt-bearer";

impl Impersonation<'_> {
    /// With no subject, the grant is for the service account itself.
    pub fn build_claims(&self, token_uri: &Url) -> Value {
        let now = Timestamp::now().as_second();
        let mut claims = json!({
            "iss": self.service_account,
            "scope": self.request.scopes.join(" "),
            // The audience is Google's token URL even when the grant is posted elsewhere.
            "aud": if is_legacy_token_uri(token_uri) { token_uri.as_str() } else { GOOGLE_TOKEN_URI },
            "iat": now,
            "exp": now + 3600,
        });
        if let Some(subject) = &self.request.subject {
            claims["sub"] = json!(subject);
        }
        claims
    }

    /// Exchanges the signed claims for an access token.
    pub async fn exchange_jwt(&self, token_uri: &Url, jwt: &str) -> Result<AccessToken> {
        let form = [("grant_type", GRANT_TYPE), ("assertion", jwt)];
        match self.request.client.post_form(token_uri, &form).await {
            Ok(response) => AccessToken::from_response(&response),
            Err(error) => Err(diagnose_token_error(error, Some(self))),
        }
    }
}

/// Old key and client files name a token server on `accounts.google.com`.
pub(super) fn is_legacy_token_uri(token_uri: &Url) -> bool {
    token_uri.host_str() == Some("accounts.google.com")
}
