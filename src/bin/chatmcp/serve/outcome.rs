//! Builds a call's result: what happened, and what the model or the user can do about it.

use chatmcp::{Error, ErrorKind, agent::Output};
use rmcp::model::{CallToolResult, ContentBlock};

use super::{question::Refusal, session::LookupError};
use crate::terminal::{format_error, print_notice};

pub const CANCELLED: &str = "the host cancelled the call.";
pub const PANICKED: &str = "chatmcp had an internal error. Do not try again; tell the user.";
pub const TIMED_OUT: &str =
    "the call took longer than the `--timeout` of `chatmcp serve`, because Chat is slow or down.";

/// What a call's result must mention besides the toolkit's output.
pub struct CallRecord {
    pub tool: String,
    /// Why a question was not answered, if one was not.
    pub refusal: Option<String>,
    pub has_sent_write: bool,
}

impl CallRecord {
    pub fn convert_output(&self, output: Output) -> CallToolResult {
        let lacks_answer = output.pending_write.is_some()
            || output.error.as_ref().is_some_and(|it| it.kind() == ErrorKind::ApprovalRequired);
        let mut text = output.text;
        match (&self.refusal, &output.error) {
            (Some(refusal), _) if lacks_answer => return self.build_failure(refusal),
            (Some(refusal), None) => text += &format!("[Details may be missing: {refusal}]\n"),
            (None, None) => {}
            (_, Some(error)) => {
                print_notice(format_error(error));
                if needs_user_action(error) {
                    text += &format!("[For the user: {}]\n", describe_error(&self.tool, error));
                }
                return CallToolResult::error(vec![ContentBlock::text(text)]);
            }
        }
        CallToolResult::success(vec![ContentBlock::text(text)])
    }

    pub fn convert_lookup_error(
        &self,
        LookupError { name, error }: &LookupError,
    ) -> CallToolResult {
        let cause = self.refusal.clone().unwrap_or_else(|| describe_error(&self.tool, error));
        build_failure(&format!("cannot look up `--only-in {name}` of `chatmcp serve`: {cause}"))
    }

    pub fn build_failure(&self, reason: &str) -> CallToolResult {
        if !self.has_sent_write {
            return build_failure(reason);
        }
        build_error_result(format!(
            "[Failed: {reason} The write was already sent, so it may have been applied. Do not \
             repeat it. Check the result, or tell the user.]"
        ))
    }
}

/// The result of a call that sent no write.
pub fn build_failure(reason: &str) -> CallToolResult {
    build_error_result(format!("[Failed: {reason} Nothing was sent or changed.]"))
}

fn build_error_result(text: String) -> CallToolResult {
    // Hosts keep standard error as the server's log. A cancelled call has no other output.
    print_notice(&text);
    CallToolResult::error(vec![ContentBlock::text(text)])
}

pub fn describe_refusal(refusal: Refusal, is_confirmation: bool) -> String {
    let question = if is_confirmation { "the confirmation" } else { "Google's approval request" };
    let alternative = if is_confirmation {
        "add `--no-confirm` to `chatmcp serve`, which leaves the confirmation to the host's own prompt"
    } else {
        "use a host that supports MCP elicitation, or do this in Chat itself"
    };

    match refusal {
        Refusal::Declined => format!(
            "{question} was declined. Do not try again unless the user asks. If the user saw no \
             question, their host declines without asking, and they can {alternative}."
        ),
        Refusal::Cancelled => {
            format!("{question} was dismissed with no choice. Ask the user whether to try again.")
        }
        Refusal::Expired => format!(
            "{question} was not answered within the `--answer-timeout` of `chatmcp serve`. Ask the \
             user whether to try again."
        ),
        Refusal::HostCannotAsk => format!(
            "this host cannot show {question} to the user. Do not try again. The user can \
             {alternative}."
        ),
        Refusal::HostFailed => format!(
            "the host failed to get the user's answer to {question}. Tell the user, who can try \
             again, or {alternative}."
        ),
    }
}

/// Whether the user, and not the model, has to act on `error`.
fn needs_user_action(error: &Error) -> bool {
    match error.kind() {
        // `--allow` decides what is writable, so the model has called a tool that was not offered.
        ErrorKind::ReadOnly => false,
        ErrorKind::Unavailable => true,
        // With no tool, the toolkit itself rejected the call, for example because of `--only-in`.
        ErrorKind::PermissionDenied => error.tool().is_some(),
        _ => error.is_setup_error(),
    }
}

/// Returns the error and its remedy, in terms of the command line.
pub fn describe_error(tool: &str, error: &Error) -> String {
    let text = format_error(error);
    let text = text.trim_end_matches('.');
    match error.kind() {
        // The library's message names settings that the command does not have.
        ErrorKind::Timeout => "Chat did not respond in time. Try again later.".to_owned(),
        ErrorKind::PermissionDenied => format!(
            "{text}. `chatmcp login CLIENT_FILE --allow {tool}` adds this tool's scope, and \
             `chatmcp doctor` checks the set-up."
        ),
        ErrorKind::Config | ErrorKind::Unauthenticated => {
            format!("{text}. `chatmcp doctor` checks the set-up. A new sign-in needs no restart.")
        }
        _ => format!("{text}."),
    }
}
