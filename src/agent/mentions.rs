//! Resolves the `@[Name]` mentions in a message to members of its conversation.

use super::{
    budget::require_approver, parsed_call::MESSAGE_TEXT, quoting::restore_invisible, view::View,
};
use crate::{
    error::Result,
    lookup::Resolution,
    model::{ChatMessage, ConversationId, Draft, MessageText, User, parse_email},
};

/// A message's text as the model wrote it, and the user for each of its `@[Name]` mentions.
pub(super) struct ResolvedDraft {
    pub draft: Draft,
    pub users: Vec<User>,
}

impl ResolvedDraft {
    /// Finds the one member for each of the draft's names.
    pub async fn resolve(view: &View, conversation: &ConversationId, draft: Draft) -> Result<Self> {
        let mut users = Vec::new();
        for (index, name) in draft.list_names().enumerate() {
            let resolution =
                view.directory.resolve_mention(conversation, &restore_invisible(name)).await;
            let resolution = resolution.map_err(require_approver)?;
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
        Ok(Self { draft, users })
    }

    /// The Markdown to send.
    pub fn render(&self) -> String {
        self.draft.render(|index| {
            let user = &self.users[index];
            let email_or_id = parse_email(&user.email).unwrap_or(user.as_ref());
            MessageText::new().mention(email_or_id).to_string()
        })
    }
}

/// The users whom `markdown` notifies, each with only an email address or an id. A tag that the
/// model wrote itself can show one name and notify another user.
pub(super) fn list_mentioned_users(markdown: &str) -> Vec<User> {
    let mentions = ChatMessage::new().plaintext_body(markdown).mentions();
    let ids = mentions.into_iter().filter_map(|mention| mention.user);
    ids.map(|id| match id.as_str().strip_prefix("users/").filter(|it| it.contains('@')) {
        Some(email) => User::new().email(email),
        None => User::new().user_id(id),
    })
    .collect()
}
