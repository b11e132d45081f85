//! The fields of an [`Error`], and the methods through which the rest of the crate uses them.

use std::{any::Any, fmt, sync::Arc, time::Duration};

use super::{BoxError, Cause, Error, ErrorKind, ExecutionStatus, redact::sanitize_line};
use crate::approval::ApprovalRequest;

/// The fields of an [`Error`]. Those that hold the server's text have no setter outside `error/`, so
/// that they can be set only through `classify_error`, which redacts them.
#[derive(Clone, Default)]
pub(super) struct Details {
    /// Always set. `ErrorKind` has no default.
    pub kind: Option<ErrorKind>,
    pub cause: Option<Cause>,
    /// This crate's own description, without the server's text.
    pub message: String,
    pub reason: Option<String>,
    pub server_message: Option<String>,
    pub tool: Option<String>,
    pub conversation_id: Option<String>,
    pub status: Option<u16>,
    pub code: Option<i64>,
    pub hint: Option<String>,
    pub retry_after: Option<Duration>,
    pub is_transient: bool,
    /// The MCP server returned this error, and not a token server, a gate or this client.
    pub is_from_endpoint: bool,
    /// Describes only the last attempt. `may_have_been_applied` covers all of a call's attempts.
    pub execution_status: ExecutionStatus,
    pub may_have_been_applied: bool,
    pub approval_request: Option<ApprovalRequest>,
    pub failed_ids: Vec<String>,
    /// Data of a higher layer, such as a name's candidates. `Display` and `Debug` never show it.
    pub attachment: Option<Arc<dyn Any + Send + Sync>>,
    pub source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    pub(crate) fn cause(&self) -> Option<Cause> {
        self.details.cause
    }

    /// This crate's own description, without the server's text.
    pub(crate) fn message(&self) -> &str {
        &self.details.message
    }

    pub(crate) fn is_from_endpoint(&self) -> bool {
        self.details.is_from_endpoint
    }

    /// Whether the user or the project lacks access, which retrying cannot fix.
    pub(crate) fn is_access_error(&self) -> bool {
        self.details.cause.is_some_and(Cause::is_access_error)
    }

    pub(crate) fn execution_status(&self) -> ExecutionStatus {
        self.details.execution_status
    }

    pub(crate) fn with_cause(mut self, cause: Option<Cause>) -> Self {
        self.details.cause = cause;
        self
    }

    pub(crate) fn with_message(mut self, message: String) -> Self {
        self.details.message = message;
        self
    }

    pub(crate) fn with_endpoint_origin(mut self, is_from_endpoint: bool) -> Self {
        self.details.is_from_endpoint = is_from_endpoint;
        self
    }

    pub(crate) fn with_execution_status(mut self, status: ExecutionStatus) -> Self {
        self.details.execution_status = status;
        self
    }

    pub(crate) fn with_may_have_been_applied(mut self, may_have_been_applied: bool) -> Self {
        self.details.may_have_been_applied = may_have_been_applied;
        self
    }

    pub(crate) fn with_retry_after(mut self, delay: Duration) -> Self {
        self.details.retry_after = Some(delay);
        self
    }

    pub(crate) fn with_conversation_id(mut self, id: Option<impl ToString>) -> Self {
        self.details.conversation_id = id.map(|id| id.to_string());
        self
    }

    pub(crate) fn with_approval_request(mut self, request: Option<ApprovalRequest>) -> Self {
        self.details.approval_request = request;
        self
    }

    pub(crate) fn with_failed_ids(mut self, ids: Vec<String>) -> Self {
        self.details.failed_ids = ids;
        self
    }

    pub(crate) fn config(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Config, message)
    }

    pub(crate) fn invalid(field: &str, problem: impl fmt::Display) -> Self {
        Self::new(ErrorKind::InvalidRequest, format!("{field}: {problem}"))
    }

    pub(crate) fn protocol(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Protocol, message)
    }

    pub(crate) fn with_attachment(mut self, attachment: impl Any + Send + Sync) -> Self {
        self.details.attachment = Some(Arc::new(attachment));
        self
    }

    pub(crate) fn get_attachment<T: Any>(&self) -> Option<&T> {
        self.details.attachment.as_deref()?.downcast_ref()
    }

    /// Replaces the kind and the message, and keeps the server's status and message.
    pub(crate) fn with_kind(mut self, kind: ErrorKind, message: impl Into<String>) -> Self {
        self.details.kind = Some(kind);
        self.details.is_transient = kind.is_transient();
        self.details.message = message.into();
        self
    }

    pub(crate) fn with_tool(mut self, tool: &str) -> Self {
        self.details.tool = Some(sanitize_line(tool));
        self
    }

    pub(crate) fn with_source(mut self, source: impl Into<BoxError>) -> Self {
        self.details.source = Some(source.into().into());
        self
    }

    /// Only for an error of `Tool::check`, which `classify_error` redacts afterwards.
    pub(crate) fn with_unredacted_server_message(mut self, message: Option<String>) -> Self {
        self.details.server_message = message;
        self
    }

    /// Prefixes the message with the operation or the setting that failed.
    pub(crate) fn with_context(mut self, context: impl fmt::Display) -> Self {
        self.details.message = format!("{context}: {}", self.details.message);
        self
    }
}
