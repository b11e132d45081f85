//! What every kind of credentials implements.

use futures_util::future::BoxFuture;

use super::{AccessToken, TokenClient};
use crate::error::Result;

pub(super) trait TokenSource: Send + Sync + 'static {
    /// Gets a new token, with any retries. The caller caches it.
    fn fetch_token<'a>(&'a self, request: &'a TokenRequest) -> TokenFuture<'a>;
}

pub(super) type TokenFuture<'a> = BoxFuture<'a, Result<AccessToken>>;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum SourceKind {
    /// The source always returns the same token.
    Static,
    /// The source's tokens have the scopes that were granted at sign-in.
    #[default]
    FixedScopes,
    /// Each token has the requested scopes.
    #[cfg_attr(not(feature = "gcp-auth"), expect(dead_code))]
    RequestedScopes,
    /// Each token has the requested scopes, and acts as the requested subject.
    ServiceAccount,
}

pub(super) struct TokenRequest {
    pub client: TokenClient,
    /// `None` for a service account that acts as itself, and for every other source.
    pub subject: Option<String>,
    pub scopes: Vec<String>,
}
