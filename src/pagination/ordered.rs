//! Messages in time order.

use std::task::{Context, Poll, ready};

use super::{
    OrderedCursor,
    driver::Driver,
    time::{Direction, MessageQuery, WindowReader, WindowStep},
};
use crate::{
    client::{Call, Client},
    error::Result,
    model::ChatMessage,
    pagination::{
        completeness::Completeness,
        stream::{StreamState, list_stream},
    },
    tools::{ListMessagesRequest, SearchMessagesRequest, Tool},
};

/// A stream of messages in time order, whatever order the server returns.
///
/// The stream yields the messages with `start_time <= create_time < end_time`, so adjacent ranges
/// partition a conversation. It never sends `orderBy`. A message with no time counts as the oldest.
///
/// The stream reads a window of time, sorts it, yields it, and moves on to the next. It holds at most
/// 10,000 messages, plus any that share one time. A new stream with no [`limit`](Self::limit) tries
/// its entire range as one window, which costs the fewest requests. With a limit, or after a resume,
/// it starts with small windows, so its first messages come after a few requests.
/// [The quota guide](crate::guide::quota) has what each kind of read costs.
///
/// # Errors
///
/// The stream ends after its first error.
///
/// - [`InvalidRequest`](crate::ErrorKind::InvalidRequest) if the request has a page token.
/// - [`Incomplete`](crate::ErrorKind::Incomplete), after the last message, if the server withheld
///   results.
/// - [`Protocol`](crate::ErrorKind::Protocol) if a list that began newest first later returns a
///   message newer than one already yielded. A stream that stops before that page cannot detect it.
/// - Any other error of [`Call::items`].
#[must_use = "a stream does nothing until it is polled"]
pub struct OrderedItems {
    driver: Driver<WindowReader, Result<WindowStep>>,
    /// The remaining messages of the last window.
    buffer: std::vec::IntoIter<ChatMessage>,
    has_fetched_all: bool,
    /// The position after the last message that was yielded.
    position: OrderedCursor,
    /// How many messages the reader may return that were yielded before a resume.
    repeat_count: usize,
    state: StreamState,
}

impl Call<SearchMessagesRequest> {
    /// Streams the matches from the newest to the oldest.
    ///
    /// The order of search results cannot be trusted, so without a [`limit`](OrderedItems::limit)
    /// the stream reads up to 10,000 matches before it yields the first.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> chatmcp::Result<()> {
    /// # let fake = chatmcp::testing::FakeChat::demo();
    /// # let chat = fake.client(&fake.demo_user());
    /// let query = chatmcp::SearchParameters::new().keywords(["deploy"]);
    /// let mut latest = chat.search_messages(query).newest_first().limit(1);
    /// assert!(latest.try_next().await?.unwrap().text().contains("ten minutes"));
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`InvalidRequest`](crate::ErrorKind::InvalidRequest) for a page token,
    /// [`Incomplete`](crate::ErrorKind::Incomplete) if results were withheld, and the other errors
    /// of [`OrderedItems`].
    pub fn newest_first(self) -> OrderedItems {
        OrderedItems::new(self.map(MessageQuery::from), Direction::NewestFirst)
    }

    /// Streams the matches from the oldest to the newest.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> chatmcp::Result<()> {
    /// # let fake = chatmcp::testing::FakeChat::demo();
    /// # let chat = fake.client(&fake.demo_user());
    /// let query = chatmcp::SearchParameters::new().keywords(["rollback"]);
    /// let first = chat.search_messages(query).oldest_first().try_next().await?;
    /// assert_eq!(first.unwrap().text(), "Starting the rollback to 4.1.3 now.");
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`InvalidRequest`](crate::ErrorKind::InvalidRequest) for a page token,
    /// [`Incomplete`](crate::ErrorKind::Incomplete) if results were withheld, and the other errors
    /// of [`OrderedItems`].
    pub fn oldest_first(self) -> OrderedItems {
        OrderedItems::new(self.map(MessageQuery::from), Direction::OldestFirst)
    }
}

impl Call<ListMessagesRequest> {
    /// Streams the messages from the newest to the oldest.
    ///
    /// That is a list's documented order. While the pages keep to it, this is as lazy as
    /// [`items`](Self::items) and costs no more.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> chatmcp::Result<()> {
    /// # let fake = chatmcp::testing::FakeChat::demo();
    /// # let chat = fake.client(&fake.demo_user());
    /// let release = chat.find_conversation("Release").await?;
    /// let latest = chat.list_messages(&release).newest_first().try_next().await?;
    /// assert_eq!(latest.unwrap().text(), "Release notes are ready too.");
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`InvalidRequest`](crate::ErrorKind::InvalidRequest) for a page token,
    /// [`Incomplete`](crate::ErrorKind::Incomplete) if results were withheld,
    /// [`Protocol`](crate::ErrorKind::Protocol) if the server changes its order midway, and the
    /// other errors of [`OrderedItems`].
    pub fn newest_first(self) -> OrderedItems {
        OrderedItems::new(self.map(MessageQuery::from), Direction::NewestFirst)
    }

    /// Streams the messages from the oldest to the newest, as a user reads a thread.
    ///
    /// The server returns the oldest messages last, so without a [`limit`](OrderedItems::limit) the
    /// stream reads up to 10,000 messages before it yields the first.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> chatmcp::Result<()> {
    /// # let fake = chatmcp::testing::FakeChat::demo();
    /// # let chat = fake.client(&fake.demo_user());
    /// let incidents = chat.find_conversation("Incidents").await?;
    /// let first = chat.list_messages(&incidents).oldest_first().try_next().await?;
    /// assert!(first.unwrap().text().starts_with("Checkout errors"));
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`InvalidRequest`](crate::ErrorKind::InvalidRequest) for a page token,
    /// [`Incomplete`](crate::ErrorKind::Incomplete) if results were withheld, and the other errors
    /// of [`OrderedItems`].
    pub fn oldest_first(self) -> OrderedItems {
        OrderedItems::new(self.map(MessageQuery::from), Direction::OldestFirst)
    }
}

impl Client {
    /// Continues a read in time order from an [`OrderedCursor`], in any process and at any later
    /// time, with no gap and no repeat.
    ///
    /// For a list that is read newest first, it reads again only the messages that share the
    /// cursor's time, so even one request makes progress. Any other read must first find a window of
    /// time that it can hold, which can take up to 25 requests. That work is not stored, so allow
    /// about 40 requests between restarts.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let fake = chatmcp::testing::FakeChat::demo();
    /// # let chat = fake.client(&fake.demo_user());
    /// use chatmcp::{OrderedCursor, serde_json};
    ///
    /// let incidents = chat.find_conversation("Incidents").await?;
    /// let mut messages = chat.list_messages(&incidents).newest_first();
    /// assert!(messages.try_next().await?.unwrap().text().starts_with("Postmortem draft"));
    /// let saved = serde_json::to_string(&messages.cursor())?;
    ///
    /// fake.expire_page_tokens();
    /// let cursor: OrderedCursor = serde_json::from_str(&saved)?;
    /// let next = chat.resume_ordered_items(cursor).try_next().await?;
    /// assert!(next.unwrap().text().starts_with("Rollback is done"));
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// Those of [`OrderedItems`].
    pub fn resume_ordered_items(&self, cursor: OrderedCursor) -> OrderedItems {
        let call = self.call(cursor.query.clone());
        let reader = WindowReader::resume(call, cursor.direction, cursor.get_remaining_range(), 1);
        OrderedItems::with_reader(reader, cursor)
    }
}

impl OrderedItems {
    fn new(call: Call<MessageQuery>, direction: Direction) -> Self {
        let cursor = OrderedCursor::new(call.request.clone(), direction);
        Self::with_reader(WindowReader::new(call, direction), cursor)
    }

    fn with_reader(reader: WindowReader, position: OrderedCursor) -> Self {
        Self {
            driver: Driver::new(reader),
            buffer: Default::default(),
            has_fetched_all: position.finished,
            repeat_count: position.count_yielded_ids(),
            position,
            state: StreamState::default(),
        }
    }

    /// Ends after `n` more messages. The stream then reads only the windows of time that hold them,
    /// which can save most of the requests. A stream that has ended on an earlier limit continues.
    pub fn limit(mut self, n: usize) -> Self {
        self.state.set_limit(n);
        self
    }

    /// Whether every message has been yielded. After a limit, `false` means that there may be more.
    pub fn is_finished(&self) -> bool {
        self.has_fetched_all && self.buffer.len() == 0
    }

    /// The position after the last message that was yielded, for [`Client::resume_ordered_items`].
    /// The cursor is valid at any time, also after an error, and never expires.
    pub fn cursor(&self) -> OrderedCursor {
        let mut cursor = self.position.clone();
        cursor.finished = self.is_finished();
        if let Some(reader) = self.driver.get_reader()
            && !self.has_fetched_all
            && self.buffer.len() == 0
        {
            cursor.skip_to(reader.get_remaining_range());
        }
        cursor
    }

    fn poll_item(
        &mut self,
        cx: &mut Context<'_>,
        max_items: usize,
    ) -> Poll<Option<Result<ChatMessage>>> {
        while !self.is_finished() {
            let Some(message) = self.buffer.next() else {
                ready!(self.poll_reader(cx, max_items.saturating_add(self.repeat_count)))?;
                continue;
            };
            let is_new = self.position.try_advance(&message);
            if is_new {
                return Poll::Ready(Some(Ok(message)));
            }
            self.repeat_count = self.repeat_count.saturating_sub(1);
        }
        Poll::Ready(None)
    }

    fn poll_reader(&mut self, cx: &mut Context<'_>, max_items: usize) -> Poll<Result<()>> {
        let (reader, result) = ready!(self.driver.poll_step(cx, |mut reader| async move {
            let result = reader.read_page(max_items).await;
            (reader, result)
        }));
        self.has_fetched_all = reader.is_finished();
        self.position.incomplete |= reader.is_withheld();
        self.buffer = result?.messages.into_iter();
        Poll::Ready(Ok(()))
    }

    fn get_status(&self) -> (Completeness, &str) {
        let completeness =
            Completeness { is_withheld: self.position.incomplete, is_truncated: false };
        (completeness, self.position.query.name())
    }
}

list_stream!(impl[] OrderedItems => ChatMessage);
