//! The messages that surround one message: its thread, or its neighbours.

use futures_util::future::try_join;

use crate::{
    client::Client,
    error::{Error, Result},
    model::ChatMessage,
    tools::{ListMessagesRequest, get_message_key},
};

impl Client {
    /// Gets every message in the thread of `message`, oldest first.
    ///
    /// This makes one request for each 50 messages. A message in a conversation that has no threads
    /// is returned alone, with no request.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> chatmcp::Result<()> {
    /// # let fake = chatmcp::testing::FakeChat::demo();
    /// # let chat = fake.client(&fake.demo_user());
    /// let hits = chat.search_messages(chatmcp::SearchParameters::new().keywords(["rollback"])).await?;
    /// let thread = chat.get_thread(&hits.messages[0]).await?;
    /// assert!(thread[0].text().starts_with("Checkout errors"));
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Incomplete`](crate::ErrorKind::Incomplete) if the server withheld messages.
    /// - Any error of [`list_messages`](Self::list_messages).
    pub async fn get_thread(&self, message: &ChatMessage) -> Result<Vec<ChatMessage>> {
        match &message.thread_id {
            Some(thread) => self.list_messages(thread).oldest_first().try_collect().await,
            None => Ok(vec![message.clone()]),
        }
    }

    /// Gets `message` with up to `count` messages before it and `count` after it, oldest first.
    ///
    /// These are its neighbours in time, from every thread of its conversation. For a small `count`
    /// it takes two requests if fewer than 50 messages follow, and otherwise about five.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> chatmcp::Result<()> {
    /// # let fake = chatmcp::testing::FakeChat::demo();
    /// # let chat = fake.client(&fake.demo_user());
    /// let hits = chat.search_messages(chatmcp::SearchParameters::new().keywords(["rollback"])).await?;
    /// let nearby = chat.get_messages_around(&hits.messages[0], 1).await?;
    /// assert_eq!((nearby.len(), &nearby[1]), (3, &hits.messages[0]));
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// - [`InvalidRequest`](crate::ErrorKind::InvalidRequest) if `message` has no time, or no id
    ///   that names its conversation.
    /// - [`Incomplete`](crate::ErrorKind::Incomplete) if the server withheld messages.
    /// - Any error of [`list_messages`](Self::list_messages).
    pub async fn get_messages_around(
        &self,
        message: &ChatMessage,
        count: usize,
    ) -> Result<Vec<ChatMessage>> {
        let Some(conversation) = message.conversation() else {
            return Err(Error::invalid("message", "needs a messageId that names its conversation"));
        };
        self.list_messages_around(ListMessagesRequest::new(conversation), message, count, count)
            .await
    }

    /// Returns `message` and its neighbours among the messages of `list`, oldest first.
    pub(crate) async fn list_messages_around(
        &self,
        list: ListMessagesRequest,
        message: &ChatMessage,
        before_count: usize,
        after_count: usize,
    ) -> Result<Vec<ChatMessage>> {
        let Some(time) = message.create_time else {
            return Err(Error::invalid("message", "needs a createTime"));
        };
        let key = get_message_key(message);
        let read_older = self.call(list.clone().end_time(time)).newest_first().limit(before_count);

        // Messages with the same time follow their ids, so this read can begin before `message`.
        let read_from_time = async {
            let mut stream = self.call(list.clone().start_time(time)).oldest_first();
            let (mut before, mut after) = (Vec::new(), Vec::new());
            let mut missing_count = after_count.max(before_count.min(1));
            while missing_count > 0 && !stream.is_finished() {
                stream = stream.limit(missing_count.saturating_add(1));
                while let Some(other) = stream.try_next().await? {
                    let is_tie = other.create_time.is_none_or(|other_time| other_time == time);
                    match get_message_key(&other).cmp(&key) {
                        std::cmp::Ordering::Equal => missing_count = missing_count.min(after_count),
                        std::cmp::Ordering::Less if is_tie => before.push(other),
                        _ => {
                            after.push(other);
                            missing_count = missing_count.saturating_sub(1);
                        }
                    }
                }
            }
            after.truncate(after_count);
            Ok((before, after))
        };
        let (mut messages, (ties, after)): (Vec<_>, _) =
            try_join(read_older.try_collect(), read_from_time).await?;

        messages.reverse();
        messages.extend(ties);
        messages.drain(..messages.len().saturating_sub(before_count));
        messages.push(message.clone());
        messages.extend(after);
        Ok(messages)
    }
}
