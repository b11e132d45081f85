//! The hint for each error that the server can return.

use super::{Cause::*, Error, ErrorKind::*, service::INVALID_PARAMS};

const VERIFY_SEND: &str = "Look for the message with `Client::find_sent_message` before you repeat \
    this call; a search may not show it yet. `Client::ensure_message_sent` does both for you.";
const VERIFY_WRITE: &str = "Look in the conversation for the member, or search for the new \
    conversation, before you repeat this call.";
const USE_V1: &str = "/mcp/v1self cannot ask for an approval. Use /mcp/v1 with an approver.";
const CHECKLIST: &str = "Check that chat.googleapis.com and chatmcp.googleapis.com are both enabled; that the \
    OAuth client has \"Use this client for an AI-powered agent\" ticked; that the user is a member of the \
    conversation; and that any administrator's policy allows it.";

/// `is_outcome_unknown` is true of a non-idempotent write that may have run. `is_v1self` is true of
/// a call to that endpoint.
pub(crate) fn add_hint(
    mut error: Error,
    scopes: &[&str],
    is_outcome_unknown: bool,
    is_v1self: bool,
) -> Error {
    error.details.hint = build_hint(&error, scopes, is_outcome_unknown, is_v1self);
    error
}

fn build_hint(
    error: &Error,
    scopes: &[&str],
    is_outcome_unknown: bool,
    is_v1self: bool,
) -> Option<String> {
    let hint = error.details.hint.clone().or_else(|| select_hint(error, scopes, is_v1self));
    let verify = if error.tool() == Some("send_message") { VERIFY_SEND } else { VERIFY_WRITE };
    match hint {
        hint if !is_outcome_unknown => hint,
        Some(hint) if matches!(error.kind(), Tool | PermissionDenied) => {
            Some(format!("{verify} {hint}"))
        }
        // Any other hint may suggest calling again, which could apply the write twice.
        _ => Some(verify.to_owned()),
    }
}

fn select_hint(error: &Error, scopes: &[&str], is_v1self: bool) -> Option<String> {
    let scopes = match scopes {
        [] => "the scopes that this tool needs".to_owned(),
        scopes => format!("these scopes: {}", scopes.join(" ")),
    };
    let mut checklist = format!("{CHECKLIST} The sign-in must hold {scopes}");
    if is_v1self {
        // The form in which `v1self` reports a missing approval is not known.
        checklist = format!("The call may need approval. {USE_V1} {checklist}");
    }

    let is_from_server = error.status().is_some() || error.code().is_some();
    let hint = match (error.details.cause, error.kind()) {
        (Some(DailyQuota), _) => {
            "Wait for the project's daily quota to reset. A higher one takes Google's Scaled Tier, or an \
             internal-use exception for a project that serves only its own organisation."
        }
        (Some(AdminBlocked), _) => "Ask the Workspace administrator, whose policy blocks this.",
        (Some(UserNotEnrolled), _) => "Ask Google for access. In the preview, users were enrolled.",
        (Some(NoChatApp), _) => "Configure a Chat app on the Chat API's page in the Cloud console.",
        (Some(ChatTurnedOff), _) => "Ask the administrator to turn Google Chat on for this user.",
        (Some(PageToken), _) => "Start the list again from its first page.",
        (Some(QuotaProjectDenied), _) => "Unset the quota project, or let the user bill it.",
        (Some(ApiDisabled), PermissionDenied | Tool) => {
            "Enable the APIs: gcloud services enable chat.googleapis.com chatmcp.googleapis.com"
        }
        (Some(MissingScope), PermissionDenied | Tool) => {
            &format!("Sign in again (`chatmcp login --allow TOOL`) with {scopes}")
        }
        (Some(UnknownTool), _) if is_v1self => "/mcp/v1self lacks some tools. Try /mcp/v1.",
        (Some(UnknownTool), _) => {
            "`list_tools` gives this account's tools. If it fails, check the endpoint's URL."
        }
        (Some(AlreadyExists), _) => "Use the existing space or membership, or choose another name.",
        (_, InvalidRequest) if error.code() == Some(INVALID_PARAMS) => {
            "Check the arguments against `list_tools`. A tool that it lacks may still be rolling out."
        }
        (_, PermissionDenied) => &checklist,
        (_, Tool) => &format!("If this is a permission error: {checklist}"),
        (_, Unauthenticated) => {
            "Get a new access token (one lasts an hour), or sign in again (`chatmcp login`)."
        }
        (_, ApprovalRequired) if is_v1self => USE_V1,
        (_, ApprovalRequired) => "Approvals need MCP 2026-07-28. Do not set `plain_protocol`.",
        (_, ApprovalDenied) => "Do not repeat the call unless the user asks for it.",
        (_, Config) if error.status() == Some(404) => "The path should be /mcp/v1 or /mcp/v1self.",
        (_, NotFound) => {
            "Check each id and address, and that the signed-in user is in the conversation."
        }
        (_, RateLimited) => "Wait for the quota: for `Error::retry_after`, or else for a minute.",
        (_, Unavailable | Timeout) => "Try again later.",
        (_, InvalidRequest) if is_from_server => "Check the arguments against `list_tools`.",
        _ => return None,
    };
    Some(hint.to_owned())
}
