//! One message by its id.

use futures_util::StreamExt;

use crate::{
    client::Client,
    error::{Error, ErrorKind, Result},
    model::{ChatMessage, MessageId, ThreadId},
};

/// The most messages of a conversation that are read for one lookup.
const MAX_SCANNED_MESSAGES: usize = 1000;

impl Client {
    /// Gets a message by its [`MessageId`], or by its id or link as text.
    ///
    /// No tool gets one message. An id is reported to contain its thread's, so this lists that
    /// thread: one request for each 50 later replies, and at most about 25 for a thread's first
    /// message. For an id in another form, or a
    /// conversation with no threads, it reads up to 1,000 of the conversation's newest messages.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> chatmcp::Result<()> {
    /// # let fake = chatmcp::testing::FakeChat::demo();
    /// # let chat = fake.client(&fake.demo_user());
    /// let link = "https://chat.google.com/room/AAAA0000002/t0000000005/m0000000006?cls=10";
    /// assert_eq!(chat.get_message(link).await?.text(), "Starting the rollback to 4.1.3 now.");
    /// assert_eq!(chat.request_count(), 1);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// - [`ErrorKind::InvalidRequest`] if the text is not a message's id or link.
    /// - [`ErrorKind::NotFound`] if the message is not there.
    /// - [`ErrorKind::Incomplete`] if it is not among the messages read, and there are others.
    /// - Any error of [`list_messages`](Self::list_messages).
    pub async fn get_message(&self, id: impl AsRef<str>) -> Result<ChatMessage> {
        let id: MessageId = id.as_ref().parse()?;
        let not_found = || Error::new(ErrorKind::NotFound, "there is no message with that id");

        let thread = id.get_thread();
        if let Some(thread) = &thread {
            // A list ends with a thread's first message, so that one is read from the other end.
            let oldest =
                self.list_messages(thread).oldest_first().limit(id.is_thread_start().into());
            let mut messages = oldest.chain(self.list_messages(thread).items());
            let mut has_messages = false;
            while let Some(result) = messages.next().await {
                match result {
                    Ok(message) if is_named_by(&message, &id, thread) => return Ok(message),
                    Ok(_) => has_messages = true,
                    Err(error) if !has_messages && is_unknown_thread(&error) => {}
                    Err(error) => return Err(error),
                }
            }
            if has_messages {
                return Err(not_found());
            }
        }

        let conversation = id.conversation().ok_or_else(not_found)?;
        let mut messages = self.list_messages(conversation).items().limit(MAX_SCANNED_MESSAGES);
        while let Some(message) = messages.try_next().await? {
            if message.message_id.as_ref() == Some(&id) {
                return Ok(message);
            }
            // Ids here do contain their threads', so the thread's list was conclusive.
            let thread_in_id = message.message_id.as_ref().and_then(MessageId::get_thread);
            if thread.is_some() && thread_in_id.is_some() && thread_in_id == message.thread_id {
                return Err(not_found());
            }
        }

        if messages.cursor().is_finished() {
            return Err(not_found());
        }
        let message = format!("the id is not among the newest {MAX_SCANNED_MESSAGES} messages");
        Err(Error::new(ErrorKind::Incomplete, message))
    }
}

/// The link `T/T` opens the first message of thread `T`, whatever form that message's id has.
fn is_named_by(message: &ChatMessage, id: &MessageId, thread: &ThreadId) -> bool {
    message.message_id.as_ref() == Some(id)
        || (!message.threaded_reply
            && message.thread_id.as_ref() == Some(thread)
            && message.permalink() == id.permalink())
}

fn is_unknown_thread(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::InvalidRequest)
}
