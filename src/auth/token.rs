//! An access token, as a caller supplies it and as it is sent.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use reqwest::header::HeaderValue;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

use super::{
    file::{check_expanded, check_not_masked},
    id_token::parse_user,
};
use crate::{
    error::{Error, Result},
    model::User,
};

/// How long before expiry a token is refreshed.
const REFRESH_BUFFER: SignedDuration = SignedDuration::from_secs(60);
/// How long before expiry a token is no longer sent, because it could expire in transit.
const EXPIRY_BUFFER: SignedDuration = SignedDuration::from_secs(2);

/// A token from your own source. See [`Credentials::from_fn`](crate::Credentials::from_fn).
#[derive(Clone, Debug)]
pub struct AccessToken {
    secret: SecretString,
    expires_at: Option<Timestamp>,
    user: Option<User>,
}

impl AccessToken {
    /// A token that is used until the server rejects it.
    pub fn new(token: impl Into<String>) -> Self {
        Self { secret: token.into().into(), expires_at: None, user: None }
    }

    /// Sets when the token expires, so that it is replaced in time.
    #[must_use]
    pub fn expires_at(self, time: Timestamp) -> Self {
        Self { expires_at: Some(time), ..self }
    }

    /// Says how long the token lasts from now.
    #[must_use]
    pub fn expires_in(self, lifetime: Duration) -> Self {
        Self { expires_at: Timestamp::now().checked_add(lifetime).ok(), ..self }
    }

    /// Parses a token server's response.
    pub(super) fn from_response(response: &Value) -> Result<Self> {
        let token = response["access_token"].as_str().map(Self::new);
        let mut token =
            token.ok_or_else(|| Error::protocol("the response has no `access_token`"))?;
        token.user = parse_user(response);
        let lifetime = &response["expires_in"];
        let seconds = lifetime.as_u64().or_else(|| lifetime.as_str()?.parse().ok());
        Ok(seconds.map(Duration::from_secs).into_iter().fold(token, Self::expires_in))
    }
}

/// A token that is ready to send.
pub(crate) struct BearerToken {
    pub header: HeaderValue,
    /// From the ID token that came with it.
    pub user: Option<User>,
    /// When to refresh. It uses the wall clock, because the monotonic clock stops while a laptop
    /// sleeps.
    refresh_at: Option<Timestamp>,
    /// Until this time, the token is still used if a refresh is slow or fails transiently.
    usable_until: Option<Timestamp>,
}

impl BearerToken {
    pub(super) fn new(token: &AccessToken) -> Result<Self> {
        let text = token.secret.expose_secret().trim_start_matches('\u{feff}').trim();
        let text = text.strip_prefix("Bearer ").unwrap_or(text).trim_start();
        check_not_masked("the access token", text)?;
        check_expanded("the access token", text)?;
        let is_token = !text.is_empty() && text.bytes().all(|b| b.is_ascii_graphic() && b != b'"');
        let (true, Ok(mut header)) = (is_token, HeaderValue::try_from(format!("Bearer {text}")))
        else {
            let message = "the access token is empty, or has a space, a quote or non-ASCII text";
            return Err(Error::config(message).with_hint("Give the token alone, with no quotes."));
        };
        header.set_sensitive(true);
        // For a short-lived token, the buffer is at most its lifetime divided by `divisor`.
        let subtract_buffer = |buffer: SignedDuration, divisor: i32| {
            let expiry = token.expires_at?;
            let lifetime = expiry.duration_since(Timestamp::now()).abs();
            Some(expiry.checked_sub(buffer.min(lifetime / divisor)).unwrap_or(expiry))
        };
        let refresh_at = subtract_buffer(REFRESH_BUFFER, 2);
        let usable_until = subtract_buffer(EXPIRY_BUFFER, 10);
        Ok(Self { header, user: token.user.clone(), refresh_at, usable_until })
    }

    pub fn is_fresh(&self) -> bool {
        self.refresh_at.is_none_or(|time| Timestamp::now() < time)
    }

    pub fn is_usable(&self) -> bool {
        self.usable_until.is_none_or(|time| Timestamp::now() < time)
    }

    /// The token itself, so that it can be redacted where a server echoes it.
    pub fn expose_secret(&self) -> &str {
        self.header.to_str().unwrap_or_default().trim_start_matches("Bearer ")
    }
}
