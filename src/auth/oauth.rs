//! OAuth's authorisation-code flow, in two steps that need not share a process.

use std::{collections::HashMap, fmt, path::Path, time::Duration};

use oauth2::{AuthUrl, ClientId, CsrfToken, PkceCodeChallenge, RedirectUrl, Scope};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use url::Url;

use super::{
    Credentials, SignInProblem, TokenClient,
    file::{Fields, load_file},
    id_token::{parse_hosted_domain, parse_user},
    jwt_grant::is_legacy_token_uri,
    sources::OAuthApp,
    token_client::GOOGLE_TOKEN_URI,
};
use crate::{
    error::{Context, Error, ErrorKind, Result, ServiceError, classify_error, redact::Redactor},
    model::{AsEmail, User, normalize_email},
    retry::Retry,
    runtime::get_runtime_handle,
    transport::{NetworkSettings, parse_secure_url},
    version::Version,
};

const GOOGLE_ISSUER: &str = "https://accounts.google.com";
const GOOGLE_AUTH_URI: &str = "https://accounts.google.com/o/oauth2/v2/auth";

/// Your app's OAuth client, which signs users in from a web app. It writes nothing to disk.
///
/// ```
/// # #[tokio::main] async fn main() -> chatmcp::Result<()> {
/// use chatmcp::{Client, OAuthClient, scope, testing::FakeChat};
///
/// let fake = FakeChat::demo();
/// let oauth = OAuthClient::from_json(&fake.web_client_file("https://app.example.com/callback"))?;
///
/// // "Sign in": keep `pending` with the browser's session, and redirect to `url`.
/// let (url, pending) = oauth.start(scope::READ_ONLY.into_iter().chain(scope::IDENTITY))?;
/// let callback = fake.allow_sign_in(&url, &fake.demo_user());
///
/// // The browser comes back, to this process or another.
/// let grant = oauth.finish(pending, &callback).await?;
/// assert_eq!(grant.user.as_ref().unwrap().email, "maya@example.com");
/// let stored = grant.refresh_token().to_owned();
///
/// let chat = Client::builder().endpoint(fake.endpoint()).credentials(oauth.credentials(&stored)).build()?;
/// assert_eq!(chat.me().await?.email, "maya@example.com");
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct OAuthClient {
    pub(super) app: OAuthApp,
    auth_uri: Url,
    /// A web client's registered redirect URIs. `None` for a desktop client, which may use any
    /// loopback port.
    pub(super) registered_uris: Option<Vec<String>>,
    redirect_uri: Option<String>,
    login_hint: Option<String>,
    selects_account: bool,
    includes_granted_scopes: bool,
    token_client: TokenClient,
}

/// A sign-in that has been started. It is versioned serde data.
///
/// This value is a secret: keep it on the server, with the session of the browser that began it.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PendingSignIn {
    version: Version<1>,
    state: String,
    verifier: String,
    redirect_uri: String,
    scopes: Vec<String>,
}

/// What a user has granted.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Grant {
    /// The user's credentials.
    pub credentials: Credentials,
    /// The scopes that were requested but not granted.
    pub missing_scopes: Vec<String>,
    /// Who signed in, from the ID token. `None` unless [`scope::IDENTITY`](crate::scope::IDENTITY)
    /// was granted. It has a `display_name` only with the scope `profile` too.
    ///
    /// Store a grant under its `user_id`, because an email address can change its owner.
    pub user: Option<User>,
    /// The user's Workspace domain, from the ID token's `hd`. `None` for a personal account, and
    /// unless [`scope::IDENTITY`](crate::scope::IDENTITY) was granted.
    ///
    /// To admit only your own organisation, compare this. An email address's suffix does not prove
    /// membership.
    pub hosted_domain: Option<String>,
    refresh_token: SecretString,
}

impl Grant {
    /// The secret to store, for [`OAuthClient::credentials`].
    pub fn refresh_token(&self) -> &str {
        self.refresh_token.expose_secret()
    }
}

impl OAuthClient {
    /// Reads an OAuth client file, as downloaded from the Cloud console.
    ///
    /// # Errors
    ///
    /// A file that cannot be read, or is of another kind, is [`ErrorKind::Config`].
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        load_file(path.as_ref(), Self::from_json)
    }

    /// Parses the contents of a file that [`from_file`](Self::from_file) reads.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Config`] if the text is not an OAuth client file, or has a missing or invalid
    /// field.
    pub fn from_json(json: &str) -> Result<Self> {
        let file = Fields::parse(json)?;
        let client = file.get_oauth_client().ok_or_else(|| {
            Error::config("not an OAuth client file: it has no `installed` or `web` section")
                .with_hint("In the Cloud console, create an OAuth client and download its JSON.")
        })?;
        let is_web = file.get_section("installed").is_none();
        let auth_uri = client.get_optional("auth_uri").unwrap_or(GOOGLE_AUTH_URI);
        let redirect_uris = client.get_list("redirect_uris").map(str::to_owned);
        Ok(Self {
            app: OAuthApp::from_fields(&client)?,
            auth_uri: parse_secure_url(auth_uri, "`auth_uri`")?,
            registered_uris: is_web.then(|| redirect_uris.collect()),
            redirect_uri: None,
            login_hint: None,
            selects_account: false,
            includes_granted_scopes: false,
            token_client: build_token_client(NetworkSettings::default()),
        })
    }

    /// Chooses the URI to which Google redirects the browser, if the file lists more than one URI.
    #[must_use]
    pub fn redirect_uri(self, url: impl AsRef<str>) -> Self {
        Self { redirect_uri: Some(url.as_ref().trim().to_owned()), ..self }
    }

    /// Suggests the account to sign in with, by its email address (`login_hint`). The user can
    /// still choose another, so check [`Grant::user`].
    #[must_use]
    pub fn set_login_hint(self, email: impl AsEmail) -> Self {
        let hint = normalize_email(email.as_email()).to_owned();
        Self { login_hint: Some(hint).filter(|hint| !hint.is_empty()), ..self }
    }

    /// Sets whether the user is always asked to choose an account (`prompt=select_account`).
    #[must_use]
    pub fn set_select_account(self, selects_account: bool) -> Self {
        Self { selects_account, ..self }
    }

    /// Sets whether the grant also has the scopes that the user granted earlier
    /// (`include_granted_scopes`), for asking for more access later.
    #[must_use]
    pub fn set_include_granted_scopes(self, includes_granted_scopes: bool) -> Self {
        Self { includes_granted_scopes, ..self }
    }

    /// Sends this client's own requests, those of [`finish`](Self::finish) and
    /// [`revoke`](Self::revoke), through a proxy. A user's token is refreshed with the settings of
    /// the `Client` that uses it. See [`ClientBuilder::proxy`](crate::ClientBuilder::proxy).
    #[must_use]
    pub fn proxy(self, url: impl Into<String>) -> Self {
        let mut network = self.token_client.get_network().clone();
        network.proxy = Some(url.into().into());
        Self { token_client: build_token_client(network), ..self }
    }

    /// Trusts the certificates in `pem` as well as the system's, for this client's own requests.
    #[must_use]
    pub fn root_certificate(self, pem: impl AsRef<[u8]>) -> Self {
        let mut network = self.token_client.get_network().clone();
        network.root_certificates.push(pem.as_ref().to_vec());
        Self { token_client: build_token_client(network), ..self }
    }

    /// Returns the URL to redirect the browser to, and a value to keep until the callback. No
    /// request is made.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Config`] if there are no scopes; if the redirect URI is not one of the file's
    /// `redirect_uris`, or has not been chosen from several; or if the proxy or a root certificate
    /// is invalid.
    pub fn start(
        &self,
        scopes: impl IntoIterator<Item: Into<String>>,
    ) -> Result<(String, PendingSignIn)> {
        let scopes: Vec<String> = scopes.into_iter().map(Into::into).collect();
        if scopes.is_empty() {
            return Err(Error::config("a sign-in needs at least one scope"));
        }
        self.token_client.get_network().validate()?;
        let redirect_uri = self.select_redirect_uri()?.to_owned();
        parse_secure_url(&redirect_uri, "the redirect URI")?;
        let redirect = RedirectUrl::new(redirect_uri.clone()).map_err(convert_url_error)?;

        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let prompt = if self.selects_account { "consent select_account" } else { "consent" };
        let (mut url, state) = oauth2::basic::BasicClient::new(ClientId::new(self.app.id.clone()))
            .set_auth_uri(AuthUrl::from_url(self.auth_uri.clone()))
            .set_redirect_uri(redirect)
            .authorize_url(CsrfToken::new_random)
            .add_scopes(scopes.iter().cloned().map(Scope::new))
            .set_pkce_challenge(challenge)
            // Together these make Google issue a refresh token every time.
            .add_extra_param("access_type", "offline")
            .add_extra_param("prompt", prompt)
            .url();
        if let Some(hint) = &self.login_hint {
            url.query_pairs_mut().append_pair("login_hint", hint);
        }
        if self.includes_granted_scopes {
            url.query_pairs_mut().append_pair("include_granted_scopes", "true");
        }

        let (state, verifier) = (state.into_secret(), verifier.into_secret());
        Ok((url.into(), PendingSignIn { version: Version, state, verifier, redirect_uri, scopes }))
    }

    /// Finishes a sign-in. `callback` is the URL that the browser came back to, or its query.
    ///
    /// # Errors
    ///
    /// - [`ErrorKind::InvalidRequest`] if the callback does not belong to `pending`, or has an `iss`
    ///   that is not Google's. No request is made.
    /// - [`ErrorKind::PermissionDenied`] if the callback reports an error. If the user declined,
    ///   [`Error::sign_in_problem`] is [`SignInProblem::Declined`].
    /// - [`ErrorKind::Unauthenticated`] if the token server rejects the code or gives no refresh
    ///   token.
    /// - [`ErrorKind::Unavailable`], [`ErrorKind::Timeout`] or [`ErrorKind::RateLimited`] after a
    ///   transient failure. The code is single-use, so a request that may have used it is not retried.
    pub async fn finish(&self, pending: PendingSignIn, callback: &str) -> Result<Grant> {
        get_runtime_handle()?;
        let code = pending.parse_callback(callback)??;

        let form = [
            ("grant_type", "authorization_code"),
            ("code", &code),
            ("code_verifier", &pending.verifier),
            ("redirect_uri", &pending.redirect_uri),
        ];
        let response = self.app.post_grant(&self.token_client, &form).await.map_err(|error| {
            if error.sign_in_problem() == Some(SignInProblem::Expired) || error.is_transient() {
                return error
                    .with_hint("A code works once, and expires soon. Start the sign-in again.");
            }
            error
        })?;
        let Some(refresh_token) = response["refresh_token"].as_str().filter(|it| !it.is_empty())
        else {
            return Err(Error::new(ErrorKind::Unauthenticated, "no refresh token was issued"));
        };

        // OAuth omits `scope` if every requested scope is granted.
        let granted = response["scope"].as_str();
        let mut missing_scopes = pending.scopes;
        missing_scopes.retain(|scope| {
            granted.is_some_and(|all| {
                all.split(' ').all(|it| shorten_scope(it) != shorten_scope(scope))
            })
        });

        let user = parse_user(&response);
        let credentials =
            self.credentials(refresh_token).with_settings(|settings| settings.user = user.clone());
        let hosted_domain = parse_hosted_domain(&response);
        Ok(Grant {
            credentials,
            missing_scopes,
            user,
            hosted_domain,
            refresh_token: refresh_token.into(),
        })
    }

    /// A user's credentials, from the refresh token that their sign-in gave.
    ///
    /// Keep the value for as long as their session lasts, as it holds the cached access token.
    pub fn credentials(&self, refresh_token: impl AsRef<str>) -> Credentials {
        Credentials::from_refresh_token(Ok(self.app.clone()), refresh_token.as_ref())
    }

    /// Disconnects a user from your app. A token that is already revoked is no error.
    ///
    /// A revocation ends everything that the user granted to the Cloud project, in **every session
    /// and on every device**. To sign out of one session, only discard its credentials and refresh
    /// token.
    ///
    /// # Errors
    ///
    /// - [`ErrorKind::Unauthenticated`] if the token server rejects the request for any other
    ///   reason.
    /// - [`ErrorKind::Unavailable`], [`ErrorKind::Timeout`] or [`ErrorKind::RateLimited`] if a
    ///   transient failure outlasts the retries.
    pub async fn revoke(&self, refresh_token: impl AsRef<str>) -> Result<()> {
        get_runtime_handle()?;
        // The legacy token server has no `revoke` path next to its token path.
        let is_legacy = is_legacy_token_uri(&self.app.token_uri);
        let token_uri = if is_legacy { GOOGLE_TOKEN_URI } else { self.app.token_uri.as_str() };
        let url =
            Url::parse(token_uri).and_then(|url| url.join("revoke")).map_err(convert_url_error)?;
        match self.token_client.post_form(&url, &[("token", refresh_token.as_ref().trim())]).await {
            Err(error) if error.reason() == Some("invalid_token") => Ok(()),
            result => result.map(drop).context("cannot revoke the sign-in"),
        }
    }

    /// Fails if the proxy or the certificates for the token server are unusable. It sends nothing.
    #[cfg(feature = "login")]
    pub(super) fn check_http_client(&self) -> Result<()> {
        self.token_client.build_post(&self.app.token_uri).map(drop)
    }

    fn select_redirect_uri(&self) -> Result<&str> {
        let problem = match (&self.redirect_uri, self.registered_uris.as_deref()) {
            (Some(chosen), None) | (None, Some([chosen])) => return Ok(chosen),
            (Some(chosen), Some(registered)) if registered.contains(chosen) => return Ok(chosen),
            (Some(_), Some(_)) => {
                "the redirect URI is not exactly one of the client file's `redirect_uris`"
            }
            (None, Some([])) => "the client file has no `redirect_uris`",
            (None, _) => "the client file does not have exactly one redirect URI",
        };
        Err(Error::config(problem).with_hint(
            "Register the URI with a web client in the Cloud console, download its JSON again, and name it with \
             `OAuthClient::redirect_uri`.",
        ))
    }
}

impl PendingSignIn {
    /// Returns the code, or Google's error. The outer error is for another sign-in's callback.
    pub(super) fn parse_callback(&self, callback: &str) -> Result<Result<String>> {
        let callback = callback.trim().split('#').next().unwrap_or_default();
        let query = match callback.split_once('?') {
            Some((_, query))
                if callback.starts_with(['/', '?']) || callback.starts_with("http") =>
            {
                query
            }
            _ => callback,
        };
        let fields: HashMap<_, _> = url::form_urlencoded::parse(query.as_bytes()).collect();
        let is_expected_state = fields.get("state").is_some_and(|state| *state == self.state);
        let is_google = fields.get("iss").is_none_or(|issuer| issuer == GOOGLE_ISSUER);
        let problem = match (fields.get("error"), fields.get("code")) {
            (None, None) => "has neither a `code` nor an `error`",
            _ if !is_expected_state => "has the wrong `state`, so it is not from this sign-in",
            // RFC 9207: another issuer's code must not be sent to Google's token server.
            _ if !is_google => "has an `iss` other than https://accounts.google.com",
            (Some(reason), _) => return Ok(Err(build_callback_error(reason))),
            (None, Some(code)) => return Ok(Ok(code.to_string())),
        };
        Err(Error::invalid("callback", problem).with_hint("Start again, in the same browser."))
    }
}

fn build_token_client(network: NetworkSettings) -> TokenClient {
    let [connect_timeout, attempt_timeout] = [10, 30].map(Duration::from_secs);
    TokenClient::new(Retry::default(), connect_timeout, attempt_timeout, network)
}

/// Google reports the scopes `email` and `profile` under longer names.
fn shorten_scope(scope: &str) -> &str {
    scope.strip_prefix("https://www.googleapis.com/auth/userinfo.").unwrap_or(scope)
}

fn convert_url_error(error: url::ParseError) -> Error {
    Error::config(error.to_string())
}

fn build_callback_error(reason: &str) -> Error {
    let error = ServiceError { reason: Some(reason.to_owned()), ..ServiceError::default() };
    let error = Error::from(classify_error(error.into(), &Redactor::default()));
    match reason {
        "access_denied" => SignInProblem::Declined.apply_to(error, None),
        "admin_policy_enforced" => SignInProblem::AdminPolicy.apply_to(error, None),
        _ => error
            .with_kind(ErrorKind::PermissionDenied, "Google rejected the sign-in")
            .with_hint("If Google blocks the app, ask the Workspace administrator."),
    }
}

impl fmt::Debug for OAuthClient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OAuthClient").field("client_id", &self.app.id).finish_non_exhaustive()
    }
}

impl fmt::Debug for PendingSignIn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PendingSignIn")
            .field("redirect_uri", &self.redirect_uri)
            .finish_non_exhaustive()
    }
}
