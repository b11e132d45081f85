//! Resolves the `@[Name]` mentions in a message to members of its conversation.

use super::{request_counter::require_approver, view::View};
use crate::{
    error::Result,
    lookup::Resolution,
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
    let policy = view.directory.build_policy(std::time::Duration::ZERO);
    let mut users = Vec::new();
    for (index, name) in draft.list_names().enumerate() {
        let resolution = view
            .directory
            .resolve_member(conversation, name, policy)
            .await
            .map_err(require_approver)?;
        let problem = match (&resolution, parse_email(name)) {
            // A mention needs nothing but the address, so an unlisted member can have one.
            (Resolution::Inconclusive(_), Some(email)) => {
                users.push(User::new().email(email));
                continue;
            }
            (Resolution::Inconclusive(_), None) => "cannot be checked against all members",
            (Resolution::Ambiguous(_), _) => "matches several members",
            _ => "is not a member's whole name",
        };
        let message =
            format!("{MESSAGE_TEXT}: mention {} {problem}; write @[EMAIL ADDRESS]", index + 1);
        users.push(resolution.into_result().map_err(|error| error.with_message(message))?);
    }
    Ok(users)
}
