//! Domain-wide delegation with no key: IAM signs each grant.

use reqwest::{RequestBuilder, header::CONTENT_TYPE};
use serde_json::json;
use tokio::time::Instant;
use url::Url;

use crate::{
    auth::{
        BearerToken, Credentials, SignInProblem,
        file::Fields,
        problem::Impersonation,
        token_client::{GOOGLE_TOKEN_URI, send_request},
        token_source::*,
    },
    error::{Cause, Context, Error, ErrorKind, Result, redact::Redactor},
    model::{is_email, normalize_email},
    runtime::MAX_DURATION,
    scope,
    transport::parse_secure_url,
};

const ACCOUNTS: &str = "projects/-/serviceAccounts/";

/// A service account that acts as users without a private key, for [`Credentials::delegation`].
///
/// Google's IAM signs each grant, authorised by *source* credentials: a gcloud sign-in,
/// [`Credentials::from_fn`], or a `gcp_auth` provider. The source needs the `cloud-platform` scope,
/// and the role Service Account Token Creator on the service account. All users share the source's
/// token.
///
/// ```
/// # #[tokio::main] async fn main() -> chatmcp::Result<()> {
/// use chatmcp::{Client, Credentials, SearchConversationsRequest, testing::FakeChat};
///
/// let fake = FakeChat::demo();
/// // In production: Delegation::new("service-account@project.iam.gserviceaccount.com", source)
/// let service_account = Credentials::delegation(fake.delegation());
/// let base = Client::builder().endpoint(fake.endpoint()).build()?;
///
/// for (user, spaces) in [("maya@example.com", 3), ("priya@example.com", 2)] {
///     let chat = base.with_credentials(service_account.clone().subject(user));
///     let page = chat.search_conversations(SearchConversationsRequest::new()).await?;
///     assert_eq!(page.conversations.len(), spaces);
/// }
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Delegation {
    account: String,
    source: Credentials,
    delegates: Vec<String>,
    /// IAM's URL, up to where the service account's email address goes.
    accounts_uri: String,
    token_uri: String,
}

impl Credentials {
    /// A service account with domain-wide delegation and no key. It needs a
    /// [`subject`](Self::subject).
    pub fn delegation(delegation: Delegation) -> Self {
        let description = format!("the keyless service account {}", delegation.account);
        let source = delegation.validate().map(|()| delegation);
        Self::from_source(SourceKind::ServiceAccount, &description, source)
    }
}

impl Delegation {
    /// Signs for the service account with this email address, as `source`.
    pub fn new(service_account: impl AsRef<str>, source: Credentials) -> Self {
        Self {
            account: normalize_email(service_account.as_ref()).to_owned(),
            source,
            delegates: Vec::new(),
            accounts_uri: format!("https://iamcredentials.googleapis.com/v1/{ACCOUNTS}"),
            token_uri: GOOGLE_TOKEN_URI.to_owned(),
        }
    }

    /// Sets a delegation chain: intermediate service accounts, each of which may sign for the next.
    #[must_use]
    pub fn delegates(self, accounts: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let get_name = |email: &str| {
            format!("{ACCOUNTS}{}", normalize_email(email).trim_start_matches(ACCOUNTS))
        };
        let delegates = accounts.into_iter().map(|account| get_name(account.as_ref())).collect();
        Self { delegates, ..self }
    }

    /// Signs at this origin instead of `https://iamcredentials.googleapis.com`.
    #[must_use]
    pub fn iam_endpoint(self, origin: impl AsRef<str>) -> Self {
        let origin = origin.as_ref().trim().trim_end_matches('/');
        Self { accounts_uri: format!("{origin}/v1/{ACCOUNTS}"), ..self }
    }

    /// Exchanges grants at this URL instead of Google's token server.
    #[must_use]
    pub fn token_uri(self, url: impl Into<String>) -> Self {
        Self { token_uri: url.into(), ..self }
    }

    /// Parses an `impersonated_service_account` file.
    pub(in crate::auth) fn from_fields(
        fields: &Fields,
        parse_source: fn(&Fields) -> Result<Credentials>,
    ) -> Result<Self> {
        const URL: &str = "service_account_impersonation_url";
        let Some(source_fields) = fields.get_section("source_credentials") else {
            return Err(Error::config("`source_credentials` is missing"));
        };
        let url = fields.get_required(URL)?.strip_suffix(":generateAccessToken");
        let Some((accounts_uri, account)) = url.and_then(|url| url.rsplit_once('/')) else {
            return Err(Error::config(format!("`{URL}` does not end in `:generateAccessToken`")));
        };
        let source = parse_source(&source_fields).context("`source_credentials`")?;
        let mut delegation = Self::new(account.replace("%40", "@"), source)
            .token_uri(source_fields.get_token_uri()?)
            .delegates(fields.get_list("delegates"));
        delegation.accounts_uri = format!("{accounts_uri}/");
        delegation.validate().map(|()| delegation)
    }

    fn validate(&self) -> Result<()> {
        self.source.validate_as_source().context("the source credentials")?;
        self.parse_urls().map(drop)
    }

    /// The URLs of IAM's `signJwt` and of the token server.
    fn parse_urls(&self) -> Result<(Url, Url)> {
        if !is_email(&self.account) || self.account.contains(['#', '%']) {
            return Err(Error::config("the service account is not an email address"));
        }
        let sign_uri = format!("{}{}:signJwt", self.accounts_uri, self.account);
        let sign_uri = parse_secure_url(&sign_uri, "IAM's URL")?;
        Ok((sign_uri, parse_secure_url(&self.token_uri, "`token_uri`")?))
    }

    async fn sign_jwt(&self, sign_request: RequestBuilder, token: &BearerToken) -> Result<String> {
        let mut request = sign_request.header("authorization", &token.header);

        if let Some(project) = self.source.get_quota_project() {
            request = request.header("x-goog-user-project", project);
        }
        let response = send_request(request, &Redactor::from_iter([token.expose_secret()])).await?;
        let jwt = response["signedJwt"].as_str().map(str::to_owned);
        jwt.ok_or_else(|| Error::protocol("IAM's response has no `signedJwt`"))
    }
}

impl TokenSource for Delegation {
    fn fetch_token<'a>(&'a self, request: &'a TokenRequest) -> TokenFuture<'a> {
        Box::pin(async {
            let client = &request.client;
            let (sign_uri, token_uri) = self.parse_urls()?;
            let grant = Impersonation { service_account: &self.account, request };
            let payload = grant.build_claims(&token_uri).to_string();
            let body = json!({"delegates": self.delegates, "payload": payload}).to_string();
            let mut can_refresh = self.source.can_refresh();
            loop {
                // The refresh is a task, and each caller applies its own deadline.
                let deadline = Instant::now() + MAX_DURATION;
                let token = self.source.get_token(client, || vec![scope::CLOUD_PLATFORM], deadline);
                let token = token.await.context("the source credentials")?;
                let sign = || async {
                    let sign_request =
                        client.build_post(&sign_uri)?.header(CONTENT_TYPE, "application/json");
                    self.sign_jwt(sign_request.body(body.clone()), &token).await
                };
                match client.retry_with_timeout(true, sign).await {
                    Ok(jwt) => return grant.exchange_jwt(&token_uri, &jwt).await,
                    Err(error) if error.status() == Some(401) && can_refresh => {
                        self.source.invalidate_token(&token);
                        can_refresh = false;
                    }
                    Err(error) => return Err(diagnose_iam_error(error, &grant)),
                }
            }
        })
    }
}

fn diagnose_iam_error(error: Error, grant: &Impersonation<'_>) -> Error {
    const MESSAGE: &str = "IAM did not sign the grant";
    match error.kind() {
        ErrorKind::PermissionDenied => {}
        ErrorKind::NotFound => {
            return SignInProblem::BadServiceAccount.apply_to(error, Some(grant));
        }
        _ => return error.with_context(MESSAGE),
    }
    let hint = match error.cause() {
        Some(Cause::ApiDisabled) => "Run: gcloud services enable iamcredentials.googleapis.com",
        Some(Cause::MissingScope) => "Give the source credentials the scope `cloud-platform`.",
        Some(Cause::QuotaProjectDenied) => "Unset the source's quota project, or let it bill that.",
        _ => return SignInProblem::MissingRole.apply_to(error, Some(grant)),
    };
    // These errors affect every user, so they are `Config` and not one user's lack of permission.
    error.with_kind(ErrorKind::Config, MESSAGE).with_hint(hint)
}
