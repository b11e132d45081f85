//! A user's refresh token, and the OAuth client that it was issued to.

use secrecy::{ExposeSecret, SecretString};
use serde_json::{Map, Value};
use url::Url;

use crate::{
    auth::{
        AccessToken, Credentials, TokenClient,
        file::{Fields, parse_secret},
        problem::diagnose_token_error,
        token_source::*,
    },
    error::Result,
};

/// An OAuth client's registration with its token server.
#[derive(Clone, Debug)]
pub(in crate::auth) struct OAuthApp {
    pub id: String,
    pub secret: SecretString,
    pub token_uri: Url,
}

struct RefreshToken {
    app: OAuthApp,
    token: SecretString,
}

impl Credentials {
    /// A user's refresh token, with the OAuth client that it was issued to. It is refreshed at
    /// Google; `OAuthClient::credentials` uses the token server in a client file.
    pub fn refresh_token(
        client_id: impl Into<String>,
        client_secret: impl Into<String>,
        refresh_token: impl Into<String>,
    ) -> Self {
        let fields = [("client_id", client_id.into()), ("client_secret", client_secret.into())];
        let fields = Map::from_iter(fields.map(|(key, value)| (key.to_owned(), value.into())));
        let app = OAuthApp::from_fields(&Fields(fields));
        Self::from_refresh_token(app, &refresh_token.into())
    }

    pub(in crate::auth) fn from_refresh_token(app: Result<OAuthApp>, token: &str) -> Self {
        let token = parse_secret("refresh_token", token);
        let source = app.and_then(|app| Ok(RefreshToken { app, token: token? }));
        Self::from_source(SourceKind::FixedScopes, "a user's sign-in", source)
    }
}

impl OAuthApp {
    pub fn from_fields(fields: &Fields) -> Result<Self> {
        Ok(Self {
            id: fields.get_required("client_id")?.to_owned(),
            secret: parse_secret("client_secret", fields.get_required("client_secret")?)?,
            token_uri: fields.get_token_uri()?,
        })
    }

    /// Posts a grant to the token server, as this client.
    pub async fn post_grant(&self, client: &TokenClient, grant: &[(&str, &str)]) -> Result<Value> {
        let identity = [("client_id", &*self.id), ("client_secret", self.secret.expose_secret())];
        let result = client.post_form(&self.token_uri, &[grant, &identity].concat()).await;
        result.map_err(|error| diagnose_token_error(error, None))
    }
}

impl TokenSource for RefreshToken {
    fn fetch_token<'a>(&'a self, request: &'a TokenRequest) -> TokenFuture<'a> {
        Box::pin(async {
            let token = self.token.expose_secret();
            let grant = [("grant_type", "refresh_token"), ("refresh_token", token)];
            AccessToken::from_response(&self.app.post_grant(&request.client, &grant).await?)
        })
    }
}
