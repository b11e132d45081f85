//! A token provider of the `gcp_auth` crate.

use std::sync::Arc;

use gcp_auth::TokenProvider;

use super::callback::convert_error;
use crate::{
    auth::{AccessToken, Credentials, token_source::*},
    error::{Error, ErrorKind},
    runtime::run_callback,
};

impl Credentials {
    /// Any provider of the `gcp_auth` crate. Its tokens must be a user's, unless it is the source
    /// of a [`Delegation`](crate::Delegation).
    ///
    /// `provider` is asked for the same [`scopes`](Self::scopes) as a service account. Providers
    /// keep a cache of their own, so one may return a token that the server has just rejected.
    ///
    /// `gcp_auth` drops the HTTP status of a failed token request, so every such failure is
    /// [`Unavailable`](ErrorKind::Unavailable).
    pub fn token_provider(provider: Arc<dyn TokenProvider>) -> Self {
        Self::from_source(SourceKind::RequestedScopes, "a custom token source", Ok(provider))
    }
}

impl TokenSource for Arc<dyn TokenProvider> {
    fn fetch_token<'a>(&'a self, request: &'a TokenRequest) -> TokenFuture<'a> {
        Box::pin(request.client.retry_with_timeout(true, || async {
            let scopes: Vec<_> = request.scopes.iter().map(String::as_str).collect();
            let token = run_callback(|| self.token(&scopes)).await.map_err(classify_failure)?;
            Ok(AccessToken::new(token.as_str()).expires_at(token.expires_at()))
        }))
    }
}

fn classify_failure(error: gcp_auth::Error) -> Error {
    use gcp_auth::Error::{Http, Other, Str};
    match error {
        Http(..) | Other("HTTP request failed", _) | Str("token request failed") => {
            Error::new(ErrorKind::Unavailable, "the token request failed").with_source(error)
        }
        _ => convert_error(error.into()),
    }
}
