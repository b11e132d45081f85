//! The crate's one public error type.

use std::{fmt, time::Duration};

use super::{Cause, ErrorKind, details::Details, redact::sanitize_line};
use crate::approval::ApprovalRequest;

/// A `Result` whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Adds [`Error::with_context`] to a `Result`.
pub(crate) trait Context {
    fn context(self, context: impl fmt::Display) -> Self;
}

impl<T> Context for Result<T> {
    fn context(self, context: impl fmt::Display) -> Self {
        self.map_err(|error| error.with_context(context))
    }
}

pub(crate) type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Any failure of this crate.
///
/// `Display` is one line. Neither it nor `Debug` shows a token, a keyword, a message body or an
/// approval's text, so an error is safe to log. For a network error,
/// [`source`](std::error::Error::source) is the HTTP client's error, without the URL.
///
/// ```
/// use chatmcp::{ConversationId, ErrorKind};
///
/// let error = "the ops space".parse::<ConversationId>().unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::InvalidRequest);
/// assert!(error.to_string().contains("spaces/"));
/// ```
#[derive(Clone)]
pub struct Error {
    pub(super) details: Box<Details>,
}

impl Error {
    /// Makes an error, for your own [`Tool`](crate::Tool), token source, gate or tests.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { details: Box::default() }.with_kind(kind, message)
    }

    /// Makes the error that reports an exhausted daily limit, for your own
    /// [gate](crate::Client::with_gate). A watch waits for `retry_after`, and then continues.
    pub fn daily_limit(retry_after: Duration) -> Self {
        let mut error = Self::new(ErrorKind::RateLimited, "this client's daily limit is exhausted");
        error.details.cause = Some(Cause::DailyQuota);
        error.details.retry_after = Some(retry_after);
        error.with_hint("Wait for `Error::retry_after`, or raise the limit.")
    }

    /// Sets the advice that [`hint`](Self::hint) returns.
    #[must_use]
    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.details.hint = Some(hint.into());
        self
    }

    /// The class of the failure.
    pub fn kind(&self) -> ErrorKind {
        self.details.kind.unwrap_or(ErrorKind::Tool)
    }

    /// The tool that was called.
    pub fn tool(&self) -> Option<&str> {
        self.details.tool.as_deref()
    }

    /// The id of the conversation that the request named, if it named exactly one. Use it to
    /// distinguish the errors of merged streams.
    pub fn conversation_id(&self) -> Option<&str> {
        self.details.conversation_id.as_deref()
    }

    /// Advice on how to fix the failure, if there is any.
    pub fn hint(&self) -> Option<&str> {
        self.details.hint.as_deref()
    }

    /// The HTTP status of the failure: the response's own or, under a 200, the one in the tool's
    /// result.
    pub fn status(&self) -> Option<u16> {
        self.details.status
    }

    /// The JSON-RPC error code.
    pub fn code(&self) -> Option<i64> {
        self.details.code
    }

    /// The server's machine-readable reason, such as `AdminPolicyBlock` or `invalid_grant`.
    pub fn reason(&self) -> Option<&str> {
        self.details.reason.as_deref()
    }

    /// The server's own message, which may be localised.
    ///
    /// The text is truncated to one line of 500 characters, and private parts of the request that
    /// the server echoed are redacted.
    pub fn server_message(&self) -> Option<&str> {
        self.details.server_message.as_deref()
    }

    /// The delay that the server or the rate limiter requires before the next request.
    pub fn retry_after(&self) -> Option<Duration> {
        self.details.retry_after
    }

    /// Whether the same call could succeed later with nothing changed.
    ///
    /// The client has already retried as far as it safely could. Before you repeat a write, check
    /// [`may_have_been_applied`](Self::may_have_been_applied).
    pub fn is_transient(&self) -> bool {
        self.details.is_transient
    }

    /// Whether a write may have taken effect, completely or in part, despite this error.
    ///
    /// If this is true, look for the message, member or space before you repeat the write. For a
    /// send, [`ensure_message_sent`](crate::Client::ensure_message_sent) does that by itself. It is
    /// never true of a read.
    pub fn may_have_been_applied(&self) -> bool {
        self.details.may_have_been_applied
    }

    /// Whether the day's requests are exhausted: Google's quota, or a
    /// [`DailyLimit`](crate::DailyLimit). The kind is then [`ErrorKind::RateLimited`].
    pub fn is_daily_limit(&self) -> bool {
        self.details.cause == Some(Cause::DailyQuota)
    }

    /// Whether the client, the sign-in or the Cloud project is at fault, and not this one request. A
    /// missing scope and a disabled API are examples. Other calls of the tool then fail in the same
    /// way, until a person follows the [`hint`](Self::hint).
    pub fn is_setup_error(&self) -> bool {
        use ErrorKind::{Config, ReadOnly, Unauthenticated};
        let lacks_access = self.is_access_error() && self.cause() != Some(Cause::NoPermission);
        lacks_access || matches!(self.kind(), Config | ReadOnly | Unauthenticated)
    }

    /// Whether a space's name is taken, or a member is already in the conversation. The kind is then
    /// [`ErrorKind::InvalidRequest`].
    ///
    /// This method relies on the status `ALREADY_EXISTS`, which the Chat REST API documents.
    pub fn is_already_exists(&self) -> bool {
        self.details.cause == Some(Cause::AlreadyExists)
    }

    /// Whether the server rejected the request's page token, and not its query.
    ///
    /// This is true if the request carried a token, and the server either named the token or called
    /// a query invalid that it had accepted before. Start the list again from its first page.
    pub fn is_page_token_refused(&self) -> bool {
        self.details.cause == Some(Cause::PageToken)
    }

    /// The question to put to the user, for [`ErrorKind::ApprovalRequired`].
    ///
    /// The result is `None` if the server asked in a way that this client cannot answer.
    pub fn approval_request(&self) -> Option<&ApprovalRequest> {
        self.details.approval_request.as_ref()
    }

    /// The conversations and threads that `mark_as_read` could not mark. The others were marked.
    pub fn failed_ids(&self) -> &[String] {
        &self.details.failed_ids
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(tool) = self.tool() {
            write!(f, "{tool}: ")?;
        }
        f.write_str(&self.details.message)?;
        let labels = [
            self.status().map(|status| format!("HTTP {status}")),
            self.code().map(|code| format!("JSON-RPC {code}")),
            self.details.reason.clone(),
            self.conversation_id().map(sanitize_line),
        ];
        let labels: Vec<_> = labels.into_iter().flatten().collect();
        if !labels.is_empty() {
            write!(f, " ({})", labels.join(", "))?;
        }
        if let Some(server_message) = self.server_message() {
            write!(f, ": {server_message}")?;
        }
        if self.may_have_been_applied() {
            f.write_str("; it may have been applied")?;
        }
        Ok(())
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Error");
        fields.field("kind", &self.kind()).field("message", &self.to_string());
        if let Some(hint) = self.hint() {
            fields.field("hint", &hint);
        }
        fields.finish_non_exhaustive()
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.details.source.as_deref()?)
    }
}
