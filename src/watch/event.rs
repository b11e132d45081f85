//! What a watch yields.

use std::time::Duration;

use crate::{
    error::Error,
    model::{ChatMessage, ConversationId},
};

/// What a [`Watch`](crate::Watch) yields.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[expect(clippy::large_enum_variant, reason = "nearly every event is a message")]
pub enum WatchEvent {
    /// A new message.
    Message(ChatMessage),
    /// A poll has finished, and every message that it found has been yielded. This event is not
    /// yielded while a backlog remains, or while a conversation or a search is waiting for its
    /// retry.
    CaughtUp,
    /// A request failed, but may succeed later. The watch retries by itself and misses nothing.
    Retrying {
        /// What went wrong.
        error: Error,
        /// How long until the next attempt, at least.
        delay: Duration,
    },
    /// The server withheld some results, or truncated the list of spaces. The watch continues
    /// without them, and may repeat this event until they are older than the
    /// [overlap](crate::Watch::overlap).
    Withheld {
        /// The conversation, if the request was for just one.
        conversation: Option<ConversationId>,
    },
    /// One of many conversations can no longer be read, or needs an approval. The watch continues with the others, and
    /// resumes this one if access returns.
    LostAccess {
        /// The conversation.
        conversation: ConversationId,
        /// The server's rejection. If an approval is needed, it has the
        /// [`approval_request`](Error::approval_request).
        error: Error,
    },
}
