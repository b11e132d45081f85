//! `add_reaction`

use super::{
    Effect, Quota, Tool,
    declaration::{Declaration, Declared},
    request::{declared, request},
    response_checks::check_no_embedded_error,
    rules::require,
    scope,
};
use crate::{
    error::Result,
    model::{
        ConversationId, MessageId, is_single_emoji, is_whitespace_or_invisible,
        proto_json::response,
    },
};

request! {
    /// The user's reaction to a message. Adding the same one again changes nothing.
    pub struct AddReactionRequest {
        required {
            /// The message to react to.
            pub message_id as "messageId": MessageId => public().about("The message's link"),
            /// The emoji itself, such as `👍`, and not its name.
            pub emoji as "emoji": String => about("A Unicode emoji"),
        }
        optional {}
    }
}

response! {
    /// The server's confirmation that the reaction is added. It has no documented fields.
    pub struct AddReactionResponse {}
}

impl AddReactionRequest {
    /// Reacts with a Unicode emoji. `message` is a [`ChatMessage`](crate::ChatMessage) or its id.
    pub fn new(message: impl Into<MessageId>, emoji: impl AsRef<str>) -> Self {
        Self::with_required(
            message.into(),
            emoji.as_ref().trim_matches(is_whitespace_or_invisible).to_owned(),
        )
    }
}

impl Declared for AddReactionRequest {
    const TOOL: Declaration = Declaration {
        name: "add_reaction",
        about: "React to a message with an emoji, as the user.",
        effect: Effect::RepeatableWrite,
        quota: Quota::ReactionWrite,
        scope: scope::REACTIONS_CREATE,
        arguments: Self::ARGUMENTS,
    };
}

impl Tool for AddReactionRequest {
    type Response = AddReactionResponse;

    declared!();

    fn conversation(&self) -> Option<ConversationId> {
        self.message_id.conversation()
    }

    fn validate(&self) -> Result<()> {
        let has_id = !self.message_id.as_str().is_empty();
        require(has_id, "messageId", "is not known, as the message has no id")?;
        let emoji = self.emoji.trim();
        require(!emoji.is_empty(), "emoji", "must not be empty")?;
        let problem = "expected a Unicode emoji: exactly one, with no name or other text";
        require(is_single_emoji(emoji), "emoji", problem)?;
        self.check_extra()
    }

    fn check(&self, response: &AddReactionResponse) -> Result<()> {
        check_no_embedded_error(false, &response.extra)
    }
}
