//! Describes an error to a model: what happened, and whether to try again. No I/O.
//!
//! An error's hint and an approval's question are for the program, so neither is shown.

use std::fmt::Write;

use jiff::{Timestamp, tz::TimeZone};

use super::{
    quoting::{format_label, format_trailing_label, format_user, quote_body},
    request::RejectedByToolkit,
};
use crate::{
    error::{Cause, Error, ErrorKind},
    model::ConversationId,
    tools::{
        Effect, SendMessageRequest, catalog,
        declaration::{Declaration, Declared},
    },
};

/// How many of a name's candidates are shown.
const MAX_CANDIDATES: usize = 5;
/// Gmail's MCP server is reported to reset its daily quota at midnight in this zone.
const PACIFIC_TIME: &str = "PST8PDT,M3.2.0,M11.1.0";

/// `tool_name` is the tool that the model called. The error may be that of one of its lookups.
pub(super) fn describe_failure(tool_name: &str, error: &Error, zone: &TimeZone) -> String {
    let tool = catalog::find(tool_name);
    let outcome = match tool {
        _ if error.may_have_been_applied() || !error.failed_ids().is_empty() => "",
        Some(tool) if tool.name == SendMessageRequest::TOOL.name => " Nothing was sent.",
        Some(tool) if tool.effect != Effect::Read => " Nothing was changed.",
        _ => "",
    };
    let mut text = format!("[Failed: {}{outcome}]\n", build_advice(tool, error, zone));

    let explains_arguments = error.kind() == ErrorKind::InvalidRequest
        && error.is_from_endpoint()
        && !error.is_access_error();
    if explains_arguments && let Some(message) = error.server_message() {
        let _ = write!(text, "Chat said {}", quote_body("", message));
    }

    for conversation in error.candidates().iter().take(MAX_CANDIDATES) {
        let id = format_label(ConversationId::from(conversation).as_str());
        let _ =
            writeln!(text, "similar: {id} {}", format_trailing_label(&conversation.display_name));
    }
    for user in error.user_candidates().iter().take(MAX_CANDIDATES) {
        let _ = writeln!(text, "person: {}", format_user(user));
    }
    let candidate_count = error.candidates().len() + error.user_candidates().len();
    if candidate_count > MAX_CANDIDATES {
        let _ = writeln!(text, "[And {} more.]", candidate_count - MAX_CANDIDATES);
    }
    text
}

fn build_advice(tool: Option<&Declaration>, error: &Error, zone: &TimeZone) -> String {
    let is_from_server = error.is_from_endpoint();
    let lacks_access = error.is_access_error();
    let message = error.message();
    let is_unrepeatable =
        error.may_have_been_applied() && tool.is_some_and(|tool| tool.effect == Effect::Write);
    let is_send = tool.is_some_and(|tool| tool.name == SendMessageRequest::TOOL.name);

    let advice = match error.kind() {
        _ if is_unrepeatable && is_send => {
            "the message may or may not have been posted. Do not send it again. Read the conversation to see, or tell the user."
        }
        _ if is_unrepeatable => {
            "this may or may not have been done. Do not try again. Check the result, or tell the user."
        }
        _ if !error.failed_ids().is_empty() => {
            &format!("{message}. Any others were marked. Do not try again.")
        }
        _ if error.may_have_been_applied() => {
            "this may or may not have been done. It is safe to try again."
        }
        _ if error.cause() == Some(Cause::UnknownTool) => {
            "the user's account does not have this tool yet. Do not try again."
        }
        ErrorKind::ApprovalRequired => {
            "this needs the user's approval, which you cannot give. Do not try again."
        }
        ErrorKind::ApprovalDenied => {
            "this was denied by the user or their administrator. Do not try again."
        }
        ErrorKind::RateLimited if error.is_daily_limit() => {
            let time = estimate_reset_time(error, Timestamp::now()).map_or_else(
                || "within a day".to_owned(),
                |time| format!("at {}", time.to_zoned_datetime(zone.clone()).strftime("%F %R %Z")),
            );
            &format!(
                "the day's requests to Chat are used up. They probably reset {time}. Do not try again before then."
            )
        }
        ErrorKind::RateLimited => {
            let seconds = error.retry_after().map_or(60, |delay| delay.as_secs().max(1));
            &format!("too many requests to Chat. Try again in {seconds} s.")
        }
        ErrorKind::Unavailable | ErrorKind::Timeout => "Chat did not answer. You may try again.",
        ErrorKind::ReadOnly => "this tool is not available to you. Do not try again.",
        ErrorKind::TooLarge => "the response was too large. Try again with a narrower query.",
        _ if error.is_page_token_refused() => "Chat ended the list early. You may try again once.",
        ErrorKind::PermissionDenied if error.get_attachment::<RejectedByToolkit>().is_some() => {
            &format!("{message}. Do not try again.")
        }
        ErrorKind::InvalidRequest | ErrorKind::NotFound | ErrorKind::Incomplete
            if !is_from_server =>
        {
            &format!("{message}. Correct the call, and try again.")
        }
        ErrorKind::InvalidRequest if !lacks_access => {
            "Chat rejected the arguments. Try again only with different ones."
        }
        ErrorKind::NotFound if !lacks_access => {
            "Chat has no such conversation, thread, message or member. Try again only with another id."
        }
        ErrorKind::Tool | ErrorKind::Protocol if !lacks_access => {
            "Chat failed, for no stated reason. You may try again once."
        }
        ErrorKind::Config => {
            "this program is not set up to reach Chat. Do not try again; tell the user."
        }
        _ => {
            "the user has no access to this, or their sign-in does not allow it. Do not try again; tell the user."
        }
    };
    advice.to_owned()
}

fn estimate_reset_time(error: &Error, now: Timestamp) -> Option<Timestamp> {
    if !error.is_from_endpoint() {
        return now.checked_add(error.retry_after()?).ok();
    }
    let tomorrow = now.to_zoned_datetime(TimeZone::posix(PACIFIC_TIME).ok()?).tomorrow().ok()?;
    Some(tomorrow.start_of_day().ok()?.timestamp())
}
