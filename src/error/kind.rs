//! The classes and causes of errors.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The class of an error. Each class needs different handling.
///
/// `Display` and serde both write the name in snake case, which suits a log or a metric.
///
/// ```
/// assert_eq!(chatmcp::ErrorKind::RateLimited.to_string(), "rate_limited");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// The client or a credentials file is misconfigured, the TLS handshake is rejected, or a proxy
    /// blocks the request.
    Config,
    /// The request breaks a rule, as checked here or by the server.
    InvalidRequest,
    /// A read-only client was asked to write.
    ReadOnly,
    /// The access token, or the credentials that it comes from, were rejected.
    Unauthenticated,
    /// The user is known but may not do this.
    PermissionDenied,
    /// The user must approve the call. See [`approval_request`](crate::Error::approval_request).
    ApprovalRequired,
    /// The user or an administrator denied the call.
    ApprovalDenied,
    /// The conversation, thread or user does not exist.
    NotFound,
    /// A quota is exhausted, at the server or in this client. See
    /// [`retry_after`](crate::Error::retry_after).
    RateLimited,
    /// The server could not be reached, or failed.
    Unavailable,
    /// An attempt exceeded its timeout, or the call exceeded its deadline.
    Timeout,
    /// The tool failed, and the server sent no status that explains why.
    Tool,
    /// The response is malformed, or breaks the protocol.
    Protocol,
    /// The response exceeds the size limit, or would take too much memory to decode.
    TooLarge,
    /// The server withheld results. What was yielded before this error is valid, but is not all.
    Incomplete,
}

impl ErrorKind {
    pub(crate) fn is_transient(self) -> bool {
        matches!(self, Self::RateLimited | Self::Timeout | Self::Unavailable)
    }
}

impl fmt::Display for ErrorKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A cause that is more specific than an [`ErrorKind`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    DailyQuota,
    MinuteQuota,
    UserDeclined,
    AdminBlocked,
    UserNotEnrolled,
    NoChatApp,
    ChatTurnedOff,
    MissingScope,
    ApiDisabled,
    QuotaProjectDenied,
    NoPermission,
    PageToken,
    ProtocolVersion,
    SessionRequired,
    ServiceUnavailable,
    UnknownTool,
    AlreadyExists,
    /// A proxy or a firewall responded instead of the server.
    ProxyBlocked,
}

impl Cause {
    /// Whether the user or the project lacks access, which retrying cannot fix.
    pub(super) fn is_access_error(self) -> bool {
        use Cause::*;
        let is_setup = matches!(self, NoChatApp | ChatTurnedOff | ApiDisabled | QuotaProjectDenied);
        is_setup || matches!(self, UserNotEnrolled | MissingScope | NoPermission | UnknownTool)
    }
}

/// Whether the server executed a failed request. A non-idempotent write is retried only if this is
/// `NotExecuted`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum ExecutionStatus {
    /// The request did not reach the tool.
    NotExecuted,
    /// The response shows that the tool did not run, but not reliably enough to retry a write.
    Rejected,
    /// The tool reported a failure. It had no effect, unless its declaration says otherwise.
    Failed,
    /// The tool may have run.
    #[default]
    Unknown,
}
