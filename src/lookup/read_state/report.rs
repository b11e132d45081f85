//! The result of marking messages as read.

use std::sync::Arc;

use crate::{
    error::Error,
    model::{ChatMessage, MessageId},
};

/// What [`Client::mark_messages_as_read`](crate::Client::mark_messages_as_read) did with each
/// message.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct MarkReport {
    /// The messages that are now read.
    pub marked: Vec<MessageId>,
    /// The other messages, each with the reason. Their read state is unchanged.
    pub left_unread: Vec<(MessageId, LeftUnreadReason)>,
    /// Every message that was not shown and that a mark could have cleared, oldest first. Show these
    /// too, and include them in the next call.
    pub unshown: Vec<ChatMessage>,
}

/// Why a message was not marked as read.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum LeftUnreadReason {
    /// Marking it could have cleared this message, which was not shown.
    /// [`MarkReport::unshown`] has all such messages.
    UnshownMessage(Arc<ChatMessage>),
    /// The check could not be completed. Either the server withheld results, or the conversation has
    /// more than 1,000 other unread messages, or more than 500 other messages since its first
    /// unread one.
    Unverified,
    /// The server could not mark its conversation or thread.
    Failed(Error),
}
