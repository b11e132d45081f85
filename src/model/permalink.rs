//! Makes the links that open a conversation, a thread or a message in Chat.
//!
//! Google does not document these links. They have the forms that users copy from Chat.

use super::{ChatMessage, ConversationId, MessageId, ThreadId, link::is_key};

const CONVERSATION_BASE_URL: &str = "https://chat.google.com/room";

impl ConversationId {
    /// A link that opens the conversation in Chat.
    ///
    /// The result is `None` only if the server sent this id in an undocumented form.
    ///
    /// ```
    /// let id: chatmcp::ConversationId = "spaces/S".parse()?;
    /// assert_eq!(id.permalink().unwrap(), "https://chat.google.com/room/S?cls=7");
    /// # Ok::<(), chatmcp::Error>(())
    /// ```
    pub fn permalink(&self) -> Option<String> {
        let space = self.get_key();
        let is_known_form = self.as_str().strip_prefix("spaces/") == Some(space) && is_key(space);
        is_known_form.then(|| format!("{CONVERSATION_BASE_URL}/{space}?cls=7"))
    }
}

impl ThreadId {
    /// A link that opens the thread in Chat, at its first message.
    ///
    /// If the id is not in the known form, the link opens the conversation. The result is `None` if
    /// the id does not contain the conversation either.
    pub fn permalink(&self) -> Option<String> {
        self.build_exact_link().or_else(|| self.conversation()?.permalink())
    }

    fn build_exact_link(&self) -> Option<String> {
        let (space, _) = self.as_str().strip_prefix("spaces/")?.split_once("/threads/")?;
        // A thread's first message has the thread's own key.
        build_message_link(space, self.get_key(), self.get_key())
    }
}

impl MessageId {
    /// A link that opens the message in Chat.
    ///
    /// If the id is not in the form `spaces/S/messages/T.M`, the link opens the conversation. The
    /// result is `None` if the id does not contain the conversation either.
    pub fn permalink(&self) -> Option<String> {
        self.build_exact_link().or_else(|| self.conversation()?.permalink())
    }

    fn build_exact_link(&self) -> Option<String> {
        let (space, keys) = self.as_str().strip_prefix("spaces/")?.split_once("/messages/")?;
        let (thread, message) = keys.split_once('.')?;
        build_message_link(space, thread, message)
    }
}

impl ChatMessage {
    /// A link that opens the message in Chat.
    ///
    /// If the message's id is not in the known form, the link opens its thread, or else its
    /// conversation. The result is `None` if the ids contain neither.
    ///
    /// ```
    /// use chatmcp::{ChatMessage, MessageId};
    ///
    /// let message = ChatMessage::new().message_id("spaces/S/messages/T.M".parse::<MessageId>()?);
    /// assert_eq!(message.permalink().unwrap(), "https://chat.google.com/room/S/T/M?cls=10");
    /// # Ok::<(), chatmcp::Error>(())
    /// ```
    pub fn permalink(&self) -> Option<String> {
        let of_message = self.message_id.as_ref().and_then(MessageId::build_exact_link);
        of_message
            .or_else(|| self.thread_id.as_ref()?.build_exact_link())
            .or_else(|| self.conversation()?.permalink())
    }
}

fn build_message_link(space: &str, thread: &str, message: &str) -> Option<String> {
    let are_keys = [space, thread, message].into_iter().all(is_key);
    are_keys.then(|| format!("{CONVERSATION_BASE_URL}/{space}/{thread}/{message}?cls=10"))
}
