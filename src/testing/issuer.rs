//! Issues and validates authorization codes, refresh tokens, access tokens and JWTs.

use std::collections::{HashMap, HashSet};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use oauth2::{PkceCodeChallenge, PkceCodeVerifier};
use serde_json::{Value, json};

use super::workspace::Workspace;
use crate::{model::User, scope};

const BROADER_REACTION_SCOPES: [&str; 2] = [
    "https://www.googleapis.com/auth/chat.messages.reactions",
    "https://www.googleapis.com/auth/chat.messages",
];

pub(super) const CLIENT_ID: &str = "fake.apps.googleusercontent.com";
pub(super) const CLIENT_SECRET: &str = "fake-client-secret";
pub(super) const SERVICE_ACCOUNT: &str = "robot@fake.iam.gserviceaccount.com";
/// The refresh token of an account that is not a Chat user and can only call `signJwt`.
pub(super) const OPERATOR_REFRESH_TOKEN: &str = "fake-refresh-operator";
const OPERATOR_TOKEN: &str = "fake-access-operator";

type Form = HashMap<String, String>;
/// An OAuth error code and its description.
type OAuthError = (&'static str, &'static str);

#[derive(Default)]
pub(super) struct TokenIssuer {
    pub redirect_uris: Vec<String>,
    /// `None` means all scopes.
    pub delegated_scopes: Option<Vec<String>>,
    pub lacks_signing_role: bool,
    pub deleted_users: HashSet<usize>,
    /// The Workspace domain of each user index that has one.
    pub hosted_domains: HashMap<usize, String>,
    /// For each user index, the number of tokens from `get_static_token` that have expired.
    expired_token_counts: HashMap<usize, u64>,
    codes: HashMap<String, (Form, Authorization)>,
    signed_claims: HashMap<String, Value>,
    refresh_tokens: HashMap<String, Authorization>,
    access_tokens: HashMap<String, Authorization>,
    issued_count: u64,
}

/// The user and scopes that a token authorizes.
#[derive(Clone)]
pub(super) struct Authorization {
    pub user: usize,
    /// `None` means all scopes.
    scopes: Option<Vec<String>>,
    /// The refresh token that it was issued for, or an empty string.
    refresh_token: String,
}

impl Authorization {
    pub fn has_scope(&self, required_scope: &str) -> bool {
        let is_sufficient = |granted: &String| {
            granted == required_scope
                || (granted == scope::READ_STATE && required_scope == scope::READ_STATE_READONLY)
                || (BROADER_REACTION_SCOPES.contains(&granted.as_str())
                    && required_scope == scope::REACTIONS_CREATE)
        };
        self.scopes.as_ref().is_none_or(|granted| granted.iter().any(is_sufficient))
    }
}

pub(super) fn parse_form(text: &str) -> Form {
    url::form_urlencoded::parse(text.as_bytes()).into_owned().collect()
}

fn get_field<'a>(form: &'a Form, name: &str) -> &'a str {
    form.get(name).map_or("", String::as_str)
}

/// Returns the name under which Google reports `scope`.
fn expand_scope(scope: &str) -> String {
    match scope {
        "email" | "profile" => format!("https://www.googleapis.com/auth/userinfo.{scope}"),
        _ => scope.to_owned(),
    }
}

/// Returns an unsigned ID token with the claims that the granted scopes allow.
fn build_id_token(
    user: &User,
    hosted_domain: Option<&String>,
    authorization: &Authorization,
) -> String {
    let subject = user.as_ref().trim_start_matches("users/");
    let mut claims =
        json!({"iss": "https://accounts.google.com", "aud": CLIENT_ID, "sub": subject});
    if let Some(domain) = hosted_domain {
        claims["hd"] = json!(domain);
    }
    if authorization.has_scope(&expand_scope("email")) {
        claims["email"] = json!(user.email);
        claims["email_verified"] = json!(true);
    }
    if authorization.has_scope(&expand_scope("profile")) {
        claims["name"] = json!(user.display_name);
    }
    let encode = |part: Value| BASE64_URL_SAFE_NO_PAD.encode(part.to_string());
    format!("{}.{}.", encode(json!({"alg": "none"})), encode(claims))
}

impl TokenIssuer {
    /// Returns a token for `user` that has every scope and needs no sign-in.
    pub fn get_static_token(&self, user: usize) -> String {
        format!("fake-token-{user}-{}", self.expired_token_counts.get(&user).unwrap_or(&0))
    }

    pub fn get_authorization(&self, token: &str, workspace: &Workspace) -> Option<Authorization> {
        let parse_static_token = || {
            let user = token.split('-').nth(2)?.parse().ok()?;
            let is_current = user < workspace.users.len() && self.get_static_token(user) == token;
            is_current.then(|| Authorization { user, scopes: None, refresh_token: String::new() })
        };
        let authorization = self.access_tokens.get(token).cloned().or_else(parse_static_token);
        authorization.filter(|authorization| !self.deleted_users.contains(&authorization.user))
    }

    pub fn expire_token(&mut self, token: &str, user: usize) {
        let was_issued = self.access_tokens.remove(token).is_some();
        if !was_issued {
            *self.expired_token_counts.entry(user).or_default() += 1;
        }
    }

    /// Returns the redirect URL after `user` consents to the request in `query`. A `user` of `None`
    /// denies consent.
    pub fn authorize_request(
        &mut self,
        query: &str,
        user: Option<usize>,
        granted_scopes: Option<&[&str]>,
    ) -> Result<String, &'static str> {
        let request = parse_form(query);
        let redirect_uri = get_field(&request, "redirect_uri");
        let mut url = url::Url::parse(redirect_uri).map_err(|_| "invalid_request")?;
        let is_desktop_uri = url.scheme() == "http" && url.host_str() == Some("127.0.0.1");
        if !is_desktop_uri && self.redirect_uris.iter().all(|registered| registered != redirect_uri)
        {
            return Err("redirect_uri_mismatch");
        }
        if (get_field(&request, "client_id"), get_field(&request, "response_type"))
            != (CLIENT_ID, "code")
        {
            return Err("invalid_client");
        }

        url.query_pairs_mut().append_pair("state", get_field(&request, "state"));
        let Some(user) = user else {
            return Ok(url
                .query_pairs_mut()
                .append_pair("error", "access_denied")
                .finish()
                .to_string());
        };

        let scopes = get_field(&request, "scope").split(' ').filter(|scope| {
            granted_scopes.is_none_or(|granted_scopes| granted_scopes.contains(scope))
        });
        let mut scopes = Vec::from_iter(scopes.map(expand_scope));
        if get_field(&request, "include_granted_scopes") == "true" {
            let earlier = self.refresh_tokens.values().filter(|it| it.user == user);
            scopes.extend(earlier.flat_map(|it| it.scopes.clone().unwrap_or_default()));
            scopes.sort();
            scopes.dedup();
        }

        let refresh_token = self.generate_id("refresh");
        let authorization = Authorization { user, scopes: Some(scopes), refresh_token };
        let code = self.generate_id("code");
        url.query_pairs_mut().append_pair("code", &code);
        self.codes.insert(code, (request, authorization));
        Ok(url.into())
    }

    pub fn issue_token(&mut self, form: &Form, workspace: &Workspace) -> Result<Value, OAuthError> {
        let is_valid_client = (get_field(form, "client_id"), get_field(form, "client_secret"))
            == (CLIENT_ID, CLIENT_SECRET);
        let mut response =
            json!({"access_token": OPERATOR_TOKEN, "expires_in": 3599, "token_type": "Bearer"});

        let authorization = match (get_field(form, "grant_type"), get_field(form, "refresh_token"))
        {
            ("urn:ietf:params:oauth:grant-type:jwt-bearer", _) => {
                self.impersonate_user(get_field(form, "assertion"), workspace)?
            }
            _ if !is_valid_client => {
                return Err(("invalid_client", "The OAuth client was not found."));
            }
            ("refresh_token", OPERATOR_REFRESH_TOKEN) => return Ok(response),
            ("refresh_token", token) => self
                .refresh_tokens
                .get(token)
                .cloned()
                .ok_or(("invalid_grant", "Token has been expired or revoked."))?,
            ("authorization_code", _) => {
                let authorization =
                    self.redeem_code(form).ok_or(("invalid_grant", "Bad Request"))?;
                response["refresh_token"] = json!(authorization.refresh_token);
                self.refresh_tokens
                    .insert(authorization.refresh_token.clone(), authorization.clone());
                authorization
            }
            _ => return Err(("unsupported_grant_type", "Invalid grant_type.")),
        };

        if self.deleted_users.contains(&authorization.user) {
            return Err(("invalid_grant", "The account has been deleted"));
        }
        if authorization.has_scope("openid") {
            let user = &workspace.users[authorization.user];
            let hosted_domain = self.hosted_domains.get(&authorization.user);
            response["id_token"] = json!(build_id_token(user, hosted_domain, &authorization));
        }

        let token = self.generate_id("access");
        (response["access_token"], response["scope"]) =
            (json!(token), json!(authorization.scopes.as_ref().map(|all| all.join(" "))));
        self.access_tokens.insert(token, authorization);
        Ok(response)
    }

    /// Ends all of the user's sign-ins, as Google does.
    pub fn revoke_token(&mut self, token: &str) -> Result<Value, OAuthError> {
        let revoked = self.refresh_tokens.get(token);
        let user = revoked.ok_or(("invalid_token", "Token expired or revoked"))?.user;
        self.refresh_tokens.retain(|_, it| it.user != user);
        self.access_tokens.retain(|_, it| it.user != user || it.refresh_token.is_empty());
        Ok(json!({}))
    }

    /// Implements IAM's `signJwt`. The error is an HTTP status and a message.
    pub fn sign_jwt(
        &mut self,
        token: &str,
        method: &str,
        body: &Value,
        workspace: &Workspace,
    ) -> Result<Value, (u16, &'static str)> {
        let claims = body["payload"].as_str().and_then(|payload| payload.parse().ok());
        match self.get_authorization(token, workspace) {
            None if token != OPERATOR_TOKEN => {
                return Err((401, "Request had invalid authentication credentials."));
            }
            Some(authorization) if !authorization.has_scope(scope::CLOUD_PLATFORM) => {
                return Err((403, "Request had insufficient authentication scopes."));
            }
            _ if method != format!("{SERVICE_ACCOUNT}:signJwt") => return Err((404, "Not found.")),
            _ if self.lacks_signing_role => {
                return Err((403, "Permission 'iam.serviceAccounts.signJwt' denied."));
            }
            _ => {}
        }
        let jwt = self.generate_id("jwt");
        self.signed_claims
            .insert(jwt.clone(), claims.ok_or((400, "The payload is not a JSON string."))?);
        Ok(json!({"keyId": "fake-key", "signedJwt": jwt}))
    }

    /// An authorization code is single-use, and valid only with its redirect URI and PKCE verifier.
    fn redeem_code(&mut self, form: &Form) -> Option<Authorization> {
        let (request, authorization) = self.codes.remove(get_field(form, "code"))?;
        let verifier = Some(get_field(form, "code_verifier"))
            .filter(|verifier| (43..=128).contains(&verifier.len()))?;
        let challenge = PkceCodeChallenge::from_code_verifier_sha256(&PkceCodeVerifier::new(
            verifier.to_owned(),
        ));
        let expected = (get_field(&request, "code_challenge"), get_field(&request, "redirect_uri"));
        ((challenge.as_str(), get_field(form, "redirect_uri")) == expected).then_some(authorization)
    }

    fn impersonate_user(
        &self,
        jwt: &str,
        workspace: &Workspace,
    ) -> Result<Authorization, OAuthError> {
        let has_expected_claims = |claims: &&Value| {
            claims["iss"] == SERVICE_ACCOUNT
                && claims["aud"] == "https://oauth2.googleapis.com/token"
        };
        let claims = self
            .signed_claims
            .get(jwt)
            .filter(has_expected_claims)
            .ok_or(("invalid_grant", "Invalid JWT Signature."))?;

        let user = claims["sub"].as_str().and_then(|email| workspace.find_user(email));
        let user = user.ok_or(("invalid_grant", "Invalid email or User ID"))?;
        let scopes = Vec::from_iter(
            claims["scope"].as_str().unwrap_or_default().split(' ').map(str::to_owned),
        );

        if self.delegated_scopes.as_ref().is_some_and(|delegated_scopes| {
            !scopes.iter().all(|scope| delegated_scopes.contains(scope))
        }) {
            return Err((
                "unauthorized_client",
                "Client is unauthorized to retrieve access tokens using this method.",
            ));
        }
        Ok(Authorization { user, scopes: Some(scopes), refresh_token: String::new() })
    }

    fn generate_id(&mut self, kind: &str) -> String {
        self.issued_count += 1;
        format!("fake-{kind}-n{}", self.issued_count)
    }
}
