//! Decides what a failed attempt means, and redacts the server's text.

use std::ops::Deref;

use super::{
    AttemptError, Cause, Error, ErrorKind, ExecutionStatus, ServiceError,
    attempt::PROXY_CREDENTIALS_HINT,
    patterns::{self, Diagnosis},
    redact::Redactor,
    service::*,
    status,
};

/// A failed attempt with its kind and execution status, and with no private text. It is the only
/// type that converts to [`Error`], and only [`classify_error`] makes one.
#[derive(Debug)]
pub(crate) struct ClassifiedError {
    error: Error,
    /// The server's error without its text, for protocol version negotiation.
    pub service_error: Option<ServiceError>,
}

impl Deref for ClassifiedError {
    type Target = Error;

    fn deref(&self) -> &Error {
        &self.error
    }
}

impl From<ClassifiedError> for Error {
    fn from(classified: ClassifiedError) -> Self {
        classified.error
    }
}

pub(crate) fn classify_error(attempt_error: AttemptError, redactor: &Redactor) -> ClassifiedError {
    use AttemptError::*;
    use ErrorKind::Unavailable;
    let message = attempt_error.to_string();
    let is_unsent = attempt_error.is_unsent();
    let hint = attempt_error.get_hint();

    let mut error = match attempt_error {
        Service(source) if source.is_from_proxy() => classify_proxy_response(&source),
        Service(service_error) => return classify_service_error(*service_error, redactor),
        CheckFailed(mut error) => {
            error.details.server_message = error.server_message().map(|text| redactor.redact(text));
            error
        }
        Connect(source) | Io(source) if source.is_timeout() => {
            Error::new(ErrorKind::Timeout, message).with_source(source)
        }
        Connect(source) | Io(source) => Error::new(Unavailable, message).with_source(source),
        Tls(source) | ProxyAuthentication(source) => Error::config(message).with_source(source),
        Timeout(_) => Error::new(ErrorKind::Timeout, message),
        TruncatedBody | InvalidGzip(_) => Error::new(Unavailable, message),
        BodyTooLarge { .. } | TooManyValues { .. } => Error::new(ErrorKind::TooLarge, message),
        UnknownResultType(name) => Error::protocol(format!("{message} {}", redactor.redact(&name))),
        HtmlResponse | MissingData | Malformed(_) | Decode { .. } => Error::protocol(message),
    };

    error.details.hint = error.details.hint.take().or(hint.map(str::to_owned));
    if is_unsent {
        error.details.execution_status = ExecutionStatus::NotExecuted;
    }
    ClassifiedError { error, service_error: None }
}

fn classify_proxy_response(source: &ServiceError) -> Error {
    const BLOCKED_HINT: &str = "A proxy or a firewall probably blocks this host. Ask the network's \
        administrator to allow chatmcp.googleapis.com and oauth2.googleapis.com, and check HTTPS_PROXY.";
    let mut error = match source.http_status {
        Some(407) => {
            Error::config("a proxy requires credentials").with_hint(PROXY_CREDENTIALS_HINT)
        }
        _ => Error::config("the request was blocked with an HTML page").with_hint(BLOCKED_HINT),
    };
    error.details.cause = Some(Cause::ProxyBlocked);
    error.details.status = source.http_status;
    error.details.execution_status = ExecutionStatus::Rejected;
    error
}

fn classify_service_error(mut source: ServiceError, redactor: &Redactor) -> ClassifiedError {
    let diagnosis = patterns::diagnose_error(&source, redactor);
    let (kind, message) = get_kind_and_message(&source, diagnosis.cause);
    let mut error = Error::new(kind, message);
    let redact = |text: String| Some(redactor.redact(&text)).filter(|text| !text.is_empty());

    let details = &mut *error.details;
    details.cause = diagnosis.cause;
    details.execution_status = match get_execution_status(&source, diagnosis) {
        ExecutionStatus::Failed if precedes_tool(&source, diagnosis) => ExecutionStatus::Rejected,
        execution_status => execution_status,
    };
    details.status = source.get_status();
    details.code = source.code;
    details.retry_after = source.retry_after;
    // 501 and 505 mean that the server will never support the request.
    details.is_transient &= !matches!(details.status, Some(501 | 505));

    details.server_message = source.message.take().and_then(redact);
    details.reason = match source.reason.take() {
        Some(reason) if patterns::is_known_reason(&reason) => Some(reason),
        reason => reason.and_then(redact),
    };
    source.quota_limit = None;
    ClassifiedError { error, service_error: Some(source) }
}

fn get_kind_and_message(error: &ServiceError, cause: Option<Cause>) -> (ErrorKind, &'static str) {
    use Cause::*;
    use ErrorKind::*;
    const REJECTED: &str = "the server rejected the request";
    const NOT_OFFERED: &str = "not offered to this account; a new tool may still be rolling out";

    let is_pre_dispatch = error.has_pre_dispatch_code();
    let is_json = error.body_format != BodyFormat::NotJson;
    match (cause, error.code, error.get_status()) {
        (Some(DailyQuota), ..) => (RateLimited, "the daily quota is exhausted"),
        (Some(MinuteQuota), ..) => status::get_kind_and_message(429),
        (Some(UserDeclined | AdminBlocked), ..) => (ApprovalDenied, "approval was denied"),
        (Some(SessionRequired), _, Some(400 | 422)) => {
            (Protocol, "the server requires a session, but this client is for stateless servers")
        }
        (Some(ServiceUnavailable), _, None) => status::get_kind_and_message(503),
        (Some(UnknownTool), _, Some(404)) if is_pre_dispatch => (Protocol, NOT_OFFERED),
        (Some(UnknownTool), _, None | Some(400 | 404)) => (InvalidRequest, NOT_OFFERED),
        (_, Some(MISSING_CAPABILITY), _) => (ApprovalRequired, "the call needs an approval"),
        (_, Some(UNSUPPORTED_VERSION), None | Some(400)) => (Protocol, "unsupported MCP version"),
        (_, Some(INTERNAL_ERROR), Some(400)) => (Tool, "the call failed"),
        (None, _, Some(404)) if !is_json => (Config, "the endpoint's path has no MCP server"),
        // What is missing is a method or a tool, and not the conversation.
        (.., Some(404)) if is_pre_dispatch => (Protocol, REJECTED),
        (_, Some(INVALID_REQUEST), None | Some(404)) => (Protocol, REJECTED),
        (.., Some(http_status)) => status::get_kind_and_message(http_status),
        _ if is_pre_dispatch => (InvalidRequest, REJECTED),
        _ if error.body_format == BodyFormat::ToolResult => (Tool, "the tool failed"),
        _ => (Tool, "the call failed"),
    }
}

fn get_execution_status(error: &ServiceError, diagnosis: Diagnosis) -> ExecutionStatus {
    use ExecutionStatus::*;
    let Diagnosis { cause, is_rejection } = diagnosis;
    let is_protocol_error = matches!(cause, Some(Cause::ProtocolVersion | Cause::SessionRequired));
    let is_server_fault = error.code == Some(INTERNAL_ERROR)
        || error.body_status.map(status::get_execution_status) == Some(Unknown);
    match (error.http_status, error.code) {
        (Some(401 | 429), _) => NotExecuted,
        (Some(400), Some(UNSUPPORTED_VERSION | MISSING_CAPABILITY)) => NotExecuted,
        (Some(400), _) if is_protocol_error && is_rejection => NotExecuted,
        _ if is_server_fault => Unknown,
        // Under any other status, a protocol error can come after the tool has run.
        _ if is_rejection && !is_protocol_error => Failed,
        (None, _) if error.has_pre_dispatch_code() => Failed,
        // Servers also use the other JSON-RPC codes for errors inside the tool, under any status.
        (Some(_), Some(_)) if !error.has_pre_dispatch_code() => Unknown,
        // An unreadable body may have held such a code.
        (Some(400), _) if error.body_format == BodyFormat::Unreadable => Unknown,
        // With no status, the tool may have failed after it applied the write.
        _ => error.get_status().map_or(Unknown, status::get_execution_status),
    }
}

/// Whether a failure comes from a check that precedes the tool.
fn precedes_tool(error: &ServiceError, diagnosis: Diagnosis) -> bool {
    let is_rejection = match diagnosis.cause {
        // Any step inside a tool can lack permission.
        Some(Cause::NoPermission) => false,
        Some(Cause::MissingScope) if error.get_status() == Some(403) => true,
        _ => diagnosis.is_rejection,
    };
    is_rejection || error.has_pre_dispatch_code() || error.body_format == BodyFormat::NotJson
}
