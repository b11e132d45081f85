//! An access token that the program already has.

use crate::auth::{AccessToken, BearerToken, Credentials, token_source::*};

impl Credentials {
    /// A token that you already have. It cannot be refreshed, and Google's tokens last about an hour.
    pub fn access_token(token: impl Into<String>) -> Self {
        let text = token.into();
        let token = AccessToken::new(&text);
        let source = BearerToken::new(&token).map(|_| token);
        Self::from_source(SourceKind::Static, "an access token", source).with_source_text(&text)
    }
}

impl TokenSource for AccessToken {
    fn fetch_token<'a>(&'a self, _: &'a TokenRequest) -> TokenFuture<'a> {
        Box::pin(async { Ok(self.clone()) })
    }
}
