//! Google's reasons and English texts, and the causes that they name.
//!
//! A text may be localised or reworded, so the client must stay safe when none of these match.

use super::{
    Cause, ExecutionStatus, ServiceError, redact::Redactor, service::METHOD_NOT_FOUND, status,
};

const REASONS: [(&str, Cause); 11] = [
    ("UserDeniedAction", Cause::UserDeclined),
    ("AdminPolicyBlock", Cause::AdminBlocked),
    ("dailyLimitExceeded", Cause::DailyQuota),
    ("rateLimitExceeded", Cause::MinuteQuota),
    ("userRateLimitExceeded", Cause::MinuteQuota),
    ("quotaExceeded", Cause::MinuteQuota),
    ("RATE_LIMIT_EXCEEDED", Cause::MinuteQuota),
    ("ACCESS_TOKEN_SCOPE_INSUFFICIENT", Cause::MissingScope),
    ("insufficientPermissions", Cause::MissingScope),
    ("SERVICE_DISABLED", Cause::ApiDisabled),
    ("USER_PROJECT_DENIED", Cause::QuotaProjectDenied),
];

/// A message that starts with one of these is a rejection, so the tool did not run. Later in a
/// message, the same words could describe a step after the tool ran.
const REJECTION_PREFIXES: [(&str, Cause); 10] = [
    ("quota exceeded", Cause::MinuteQuota),
    ("chat mcp access is not enabled", Cause::UserNotEnrolled),
    ("google chat app not found", Cause::NoChatApp),
    ("google chat is turned off", Cause::ChatTurnedOff),
    ("request had insufficient authentication scopes", Cause::MissingScope),
    ("the caller does not have permission", Cause::NoPermission),
    // The official Python and TypeScript SDKs, 1.x.
    ("unsupported protocol version", Cause::ProtocolVersion),
    ("missing session id", Cause::SessionRequired),
    ("mcp-session-id header is required", Cause::SessionRequired),
    ("server not initialized", Cause::SessionRequired),
];

/// Only these fragments of the message for a denied approval are known, so they match anywhere in
/// it.
const DENIAL_PHRASES: [(&str, Cause); 2] = [
    ("declined the confirmation request", Cause::UserDeclined),
    ("administrator has blocked", Cause::AdminBlocked),
];

/// Phrases that point to a cause, but do not show that the tool did not run. The first match wins.
const CAUSE_PHRASES: [(&str, Cause); 17] = [
    ("quota exceeded for quota metric", Cause::MinuteQuota),
    ("service is currently unavailable", Cause::ServiceUnavailable),
    ("mcp access is not enabled", Cause::UserNotEnrolled),
    ("chat app not found", Cause::NoChatApp),
    ("chat is turned off", Cause::ChatTurnedOff),
    ("page token", Cause::PageToken),
    ("pagetoken", Cause::PageToken),
    ("page_token", Cause::PageToken),
    ("session id", Cause::SessionRequired),
    ("session-id", Cause::SessionRequired),
    ("expect initialize", Cause::SessionRequired),
    ("not initialized", Cause::SessionRequired),
    ("serviceusage", Cause::QuotaProjectDenied),
    ("scope", Cause::MissingScope),
    ("has not been used", Cause::ApiDisabled),
    ("not enabled", Cause::ApiDisabled),
    ("is disabled", Cause::ApiDisabled),
];

#[derive(Clone, Copy, Default)]
pub(super) struct Diagnosis {
    pub cause: Option<Cause>,
    /// The reason or the message shows that the tool did not run.
    pub is_rejection: bool,
}

/// Whether `reason` is one of Google's constants, which cannot be an echo of the request.
pub(super) fn is_known_reason(reason: &str) -> bool {
    status::find_by_name(reason).is_some() || REASONS.iter().any(|(known, _)| *known == reason)
}

pub(super) fn diagnose_error(error: &ServiceError, redactor: &Redactor) -> Diagnosis {
    // For a 401 or a server fault, the status is more reliable than the message.
    if error.get_status().is_some_and(|status| {
        status == 401 || status::get_execution_status(status) == ExecutionStatus::Unknown
    }) {
        return Diagnosis::default();
    }
    if error.is_already_exists {
        return Diagnosis { cause: Some(Cause::AlreadyExists), is_rejection: false };
    }
    let message = error.message.as_deref().unwrap_or_default().to_ascii_lowercase();
    let prefix = message.trim_start().trim_start_matches("bad request: ");
    // Ignore a phrase that also appears in the request, because the server may only be echoing it.
    let find_cause = |table: &[(&str, Cause)], is_match: &dyn Fn(&str) -> bool| {
        let entry = table.iter().find(|(phrase, _)| is_match(phrase) && !redactor.contains(phrase));
        entry.map(|&(_, cause)| cause)
    };
    let known_reason = REASONS.iter().find(|(known, _)| Some(*known) == error.reason.as_deref());
    let rejection = known_reason
        .map(|&(_, cause)| cause)
        .or_else(|| find_cause(&REJECTION_PREFIXES, &|phrase| prefix.starts_with(phrase)))
        .or_else(|| find_cause(&DENIAL_PHRASES, &|phrase| message.contains(phrase)))
        .or_else(|| is_unknown_tool_message(prefix, redactor).then_some(Cause::UnknownTool));
    let mut cause = rejection
        .or_else(|| find_cause(&CAUSE_PHRASES, &|phrase| message.contains(phrase)))
        .or((error.code == Some(METHOD_NOT_FOUND)).then_some(Cause::UnknownTool));

    let named_limit = message.split("limit '").nth(1).and_then(|rest| rest.split('\'').next());
    if error.quota_limit.as_deref().is_some_and(is_daily_limit)
        || (cause == Some(Cause::MinuteQuota) && named_limit.is_some_and(is_daily_limit))
    {
        cause = Some(Cause::DailyQuota);
    }
    Diagnosis { cause, is_rejection: rejection.is_some() }
}

/// Matches the MCP specification's and the official SDKs' texts. Google's own is not known.
fn is_unknown_tool_message(message: &str, redactor: &Redactor) -> bool {
    let message = message.trim_start_matches("mcp error -32602: ");
    let phrase = match Vec::from_iter(message.split_whitespace().take(4))[..] {
        ["unknown", "tool" | "tool:" | "tool.", ..] => "unknown tool",
        ["tool", "not", "found" | "found:" | "found.", ..] => "tool not found",
        // Each of Chat's tools has a `_` in its name. "Tool failed: not found" must not match.
        ["tool", name, "not", "found" | "found."] if name.contains('_') && !name.ends_with(':') => {
            "not found"
        }
        _ => return false,
    };
    !redactor.contains(phrase)
}

fn is_daily_limit(limit_name: &str) -> bool {
    limit_name.to_ascii_lowercase().replace([' ', '_', '-'], "").contains("perday")
}

/// What a token server's description adds to its error code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TokenErrorCause {
    SessionPolicy,
    NoSuchUser,
    ClockSkew,
}

const TOKEN_ERROR_PHRASES: [(&str, TokenErrorCause); 8] = [
    ("invalid_rapt", TokenErrorCause::SessionPolicy),
    ("rapt_required", TokenErrorCause::SessionPolicy),
    ("account has been deleted", TokenErrorCause::NoSuchUser),
    ("invalid impersonation", TokenErrorCause::NoSuchUser),
    ("email", TokenErrorCause::NoSuchUser),
    ("user id", TokenErrorCause::NoSuchUser),
    ("short-lived", TokenErrorCause::ClockSkew),
    ("timeframe", TokenErrorCause::ClockSkew),
];

pub(crate) fn find_token_error_cause(description: &str) -> Option<TokenErrorCause> {
    let description = description.to_ascii_lowercase();
    let entry = TOKEN_ERROR_PHRASES.iter().find(|(phrase, _)| description.contains(phrase));
    entry.map(|&(_, cause)| cause)
}

/// Whether an OAuth error code is transient, under whatever status it comes.
pub(crate) fn is_transient_oauth_error(code: &str) -> bool {
    matches!(code, "internal_failure" | "server_error" | "temporarily_unavailable")
}

/// Whether a connection error reports that the proxy rejected the client's credentials. hyper does
/// not export these error types, so their texts are matched.
pub(super) fn is_proxy_authentication_failure(root_cause: &str) -> bool {
    const PHRASES: [&str; 3] = [
        "proxy authorization required",
        "credentials not accepted",
        "server does not support user/pass authentication",
    ];
    PHRASES.iter().any(|phrase| root_cause.contains(phrase))
}
