//! An identity: a token source, the user that it acts as, and its cache.

use std::{
    fmt,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    sync::{Arc, OnceLock},
};

use reqwest::header::HeaderValue;
use tokio::time::Instant;

use super::{
    BearerToken, TokenClient,
    cache::TokenCache,
    token_source::{SourceKind, TokenRequest, TokenSource},
};
use crate::{
    cache::Cache,
    error::{Context, Error, Result, redact::sanitize_line},
    model::{AsEmail, ConversationId, User, describe_invalid_email, is_email, normalize_email},
    retry::RetryBudget,
};

const MAX_CACHED_USER_SEARCHES: usize = 32;

/// The result of a search for the user that credentials act as.
#[derive(Clone)]
#[allow(clippy::large_enum_variant, reason = "an identity caches at most 32 of these")]
pub(crate) enum Identification {
    Found(User),
    NoOwnMessage,
    /// The filter `users/me` matched several senders, so the server ignores it.
    SeveralSenders,
    /// Nothing shows that the server applied the filter `users/me`.
    Unproven,
}

/// One user's identity, with its cached token.
///
/// Clones are cheap and share the cache, so a web app keeps one value for each user. A mistake in a
/// constructor that returns no `Result` is reported when the client is built or used. See
/// [the authentication guide](crate::guide::authentication).
///
/// # Refreshing
///
/// A token is replaced 60 s before it expires by the wall clock, or half way through a shorter
/// lifetime. Concurrent callers share one refresh and its failure, and dropping a caller does not
/// stop it. A transient failure of the token server is retried up to three times. Meanwhile a token
/// that has not expired is still used, and only the call that began the refresh waits for it, at
/// most 2 s. A token that the server rejects is evicted. After two failures in a row, a rejected
/// grant is reported for 30 s with no request.
///
/// A credentials file, or a token server's response, may be 1 MiB. A file's `token_uri` must be
/// `https` or on loopback, and a file for another `universe_domain` must have one.
#[derive(Clone)]
pub struct Credentials(Arc<Identity>);

struct Identity {
    /// An error of a constructor is kept until the credentials are used.
    source: Result<Arc<dyn TokenSource>>,
    settings: Settings,
    cache: TokenCache,
    /// The user, once known.
    user: OnceLock<User>,
    /// The running or failed attempts to find out who the user is, by the conversation searched.
    user_search: Cache<Option<ConversationId>, Identification>,
    quota_retry_budget: RetryBudget,
}

#[derive(Clone, Default)]
pub(super) struct Settings {
    kind: SourceKind,
    /// Names the source, with no secret.
    description: String,
    subject: Option<String>,
    scopes: Option<Vec<String>>,
    /// Where the credentials were found.
    origin: Option<String>,
    /// A hash of the file or the token that the credentials were made from.
    source_hash: Option<u64>,
    pub quota_project: Option<String>,
    /// The user, if the program, a file or the sign-in identifies them.
    pub user: Option<User>,
}

impl Credentials {
    /// Makes a service account act as the user with this email address. The result has its own
    /// cache.
    #[must_use]
    pub fn subject(self, email: impl AsEmail) -> Self {
        self.with_settings(|settings| {
            settings.subject = Some(normalize_email(email.as_email()).to_owned())
        })
    }

    /// Says whose credentials these are, so that [`Client::me`](crate::Client::me) needs no request.
    /// The result has its own cache.
    ///
    /// `email` is trusted, and changes nothing about whom calls act as. A service account's
    /// [`subject`](Self::subject) takes precedence.
    #[must_use]
    pub fn set_user_email(self, email: impl AsEmail) -> Self {
        let user = User::new().email(normalize_email(email.as_email()));
        if !is_email(&user.email) {
            let error =
                Error::config(format!("the user's email {}", describe_invalid_email(&user.email)));
            return Self::new(Err(error), self.0.settings.clone());
        }
        self.with_settings(|settings| settings.user = Some(user))
    }

    /// Sets exactly which scopes a service account asks for.
    ///
    /// By default it asks for [`scope::READ_ONLY`](crate::scope::READ_ONLY), and for any other scope only on a call that
    /// needs it. A user's own grant has the scopes that it was given at sign-in.
    #[must_use]
    pub fn scopes(self, scopes: impl IntoIterator<Item: Into<String>>) -> Self {
        self.with_settings(|settings| {
            settings.scopes = Some(scopes.into_iter().map(Into::into).collect())
        })
    }

    /// Whether both are clones of one value, or were made from the same file contents or access
    /// token and have the same subject and scopes.
    ///
    /// A long-running program can read its credentials again, and keep its client and cached token
    /// unless the user has signed in anew.
    pub fn has_same_source(&self, other: &Self) -> bool {
        let (left, right) = (&self.0.settings, &other.0.settings);
        let is_same_text = left.source_hash.is_some() && left.source_hash == right.source_hash;
        Arc::ptr_eq(&self.0, &other.0)
            || (is_same_text && left.subject == right.subject && left.scopes == right.scopes)
    }

    pub(super) fn with_source_text(self, text: &str) -> Self {
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(text);
        self.with_settings(|settings| settings.source_hash = Some(hash))
    }

    pub(super) fn from_source(
        kind: SourceKind,
        description: &str,
        source: Result<impl TokenSource>,
    ) -> Self {
        let description = if source.is_ok() { description } else { "unusable credentials" };
        let settings =
            Settings { kind, description: sanitize_line(description), ..Settings::default() };
        Self::new(source.map(|source| Arc::new(source) as _), settings)
    }

    fn new(source: Result<Arc<dyn TokenSource>>, settings: Settings) -> Self {
        let subject = settings.subject.as_ref().map(|email| User::new().email(email));
        let user =
            subject.or_else(|| settings.user.clone()).map(OnceLock::from).unwrap_or_default();
        let user_search = Cache::new(MAX_CACHED_USER_SEARCHES);
        let (cache, quota_retry_budget) = Default::default();
        Self(Arc::new(Identity { source, settings, cache, user, user_search, quota_retry_budget }))
    }

    /// A copy with other settings. Its cache is empty, because a token is for one subject and one
    /// set of scopes.
    pub(super) fn with_settings(&self, change: impl FnOnce(&mut Settings)) -> Self {
        let mut settings = self.0.settings.clone();
        change(&mut settings);
        Self::new(self.0.source.clone(), settings)
    }

    pub(super) fn with_origin(self, origin: String) -> Self {
        self.with_settings(|settings| settings.origin = Some(origin))
    }

    pub(crate) fn get_user_cell(&self) -> &OnceLock<User> {
        &self.0.user
    }

    pub(crate) fn get_user_search(&self) -> &Cache<Option<ConversationId>, Identification> {
        &self.0.user_search
    }

    pub(crate) fn get_quota_project(&self) -> Option<&str> {
        self.0.settings.quota_project.as_deref()
    }

    /// This user's budget for retries after the server's quota errors.
    pub(crate) fn get_quota_retry_budget(&self) -> &RetryBudget {
        &self.0.quota_retry_budget
    }

    pub(crate) fn can_refresh(&self) -> bool {
        self.0.settings.kind != SourceKind::Static
    }

    pub(crate) fn validate(&self) -> Result<()> {
        let Settings { kind, subject, origin, .. } = &self.0.settings;
        let mut result = self.validate_as_source();
        if result.is_ok() && *kind == SourceKind::ServiceAccount && subject.is_none() {
            let hint = "Give the user's email address in CHATMCP_SUBJECT. A program can use `Credentials::subject`.";
            result = Err(Error::config("a service account needs a subject").with_hint(hint));
        }
        origin.iter().fold(result, Context::context)
    }

    /// Validates without requiring a subject, because a delegation's source may be a service
    /// account that acts as itself.
    pub(super) fn validate_as_source(&self) -> Result<()> {
        use SourceKind::*;
        self.0.source.as_ref().map_err(Error::clone)?;
        let Settings { kind, subject, scopes, .. } = &self.0.settings;
        Err(Error::config(match (kind, subject, scopes) {
            (ServiceAccount, Some(subject), _) if is_email(subject) => return Ok(()),
            (ServiceAccount, Some(subject), _) => {
                return Err(Error::config(format!(
                    "the subject {}",
                    describe_invalid_email(subject)
                )));
            }
            // Ignoring the subject would act as another user than the caller intended.
            (_, Some(_), _) => "a subject is set, but only a service account can act as a user",
            (Static | FixedScopes, _, Some(_)) => "scopes are set, but a user's scopes are fixed",
            _ => return Ok(()),
        }))
    }

    /// Returns a cached or new token. `get_scopes` applies if the source takes scopes and none are
    /// set.
    pub(crate) async fn get_token(
        &self,
        client: &TokenClient,
        get_scopes: impl FnOnce() -> Vec<&'static str>,
        deadline: Instant,
    ) -> Result<Arc<BearerToken>> {
        let source = self.0.source.as_ref().map_err(Error::clone)?;
        let Settings { kind, subject, scopes, .. } = &self.0.settings;
        let call_scopes = match (kind, scopes) {
            (SourceKind::RequestedScopes | SourceKind::ServiceAccount, None) => get_scopes(),
            _ => Vec::new(),
        };
        let fetch = || {
            let source = Arc::clone(source);
            let to_strings = || call_scopes.iter().map(|&scope| scope.to_owned()).collect();
            let scopes = scopes.clone().unwrap_or_else(to_strings);
            let request = TokenRequest { client: client.clone(), subject: subject.clone(), scopes };
            async move { BearerToken::new(&source.fetch_token(&request).await?).map(Arc::new) }
        };
        self.0.cache.get_token(&call_scopes, deadline, fetch).await
    }

    pub(crate) fn invalidate_token(&self, rejected: &Arc<BearerToken>) {
        self.0.cache.invalidate_token(rejected);
    }
}

/// Parses the value of `x-goog-user-project`.
pub(crate) fn parse_quota_project(project: &str) -> Result<HeaderValue> {
    match HeaderValue::from_str(project.trim()) {
        Ok(id) if !id.is_empty() && id.as_bytes().iter().all(u8::is_ascii_graphic) => Ok(id),
        _ => Err(Error::config("the quota project is not a Cloud project's id or number")),
    }
}

/// Says what kind of credentials these are and where they were found, with no secret.
impl fmt::Display for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Settings { description, subject, origin, .. } = &self.0.settings;
        f.write_str(description)?;
        // A subject that is not an email address might be a secret in the wrong variable.
        if let Some(subject) = subject.as_ref().filter(|subject| is_email(subject)) {
            write!(f, " acting as {}", sanitize_line(subject))?;
        }
        origin.iter().try_for_each(|origin| write!(f, ", from {origin}"))
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Credentials({self})")
    }
}
