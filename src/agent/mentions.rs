//! Resolves the `@[Name]` mentions in a message to members of its conversation.

use super::{request_counter::require_approver, view::View};
use crate::{
    error::{ErrorKind, Result},
    lookup::select_member,
    model::{ConversationId, Draft, MessageText, User, parse_email},
};

pub(super) const MESSAGE_TEXT: &str = "messageText";

/// The Markdown with a valid mention for each name, so that it can be checked before any lookup.
pub(super) fn render_with_placeholders(draft: &Draft) -> String {
    draft.render(|_| MessageText::new().mention("users/1").to_string())
}

pub(super) fn render_with_mentions(draft: &Draft, users: &[User]) -> String {
    draft.render(|index| {
        let user = &users[index];
        let email_or_id = parse_email(&user.email).unwrap_or(user.as_ref());
        MessageText::new().mention(email_or_id).to_string()
    })
}

/// Returns the one member for each of the draft's names.
pub(super) async fn find_mentioned_users(
    view: &View,
    conversation: &ConversationId,
    draft: &Draft,
) -> Result<Vec<User>> {
    if draft.list_names().next().is_none() {
        return Ok(Vec::new());
    }
    let members =
        view.directory.list_current_members(conversation).await.map_err(require_approver)?;
    let find_member = |(index, name): (usize, &str)| {
        let error = match select_member(name, &members) {
            Ok(user) => return Ok(user),
            Err(error) => error,
        };
        let problem = match (error.kind(), parse_email(name)) {
            // A mention needs nothing but the address, so an unlisted member can have one.
            (ErrorKind::Incomplete, Some(email)) => return Ok(User::new().email(email)),
            (ErrorKind::Incomplete, None) => "cannot be checked against all members",
            (ErrorKind::InvalidRequest, _) => "matches several members",
            _ => "is not a member's whole name",
        };
        let message =
            format!("{MESSAGE_TEXT}: mention {} {problem}; write @[EMAIL ADDRESS]", index + 1);
        Err(error.with_message(message))
    };
    draft.list_names().enumerate().map(find_member).collect()
}
