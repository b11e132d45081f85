//! A list, item by item.

use std::task::{Context, Poll, ready};

use super::{
    Cursor,
    completeness::Completeness,
    list_source::ListSource,
    stream::{StreamState, list_stream},
    time::ListReader,
    token::Item,
};
use crate::{
    approval::ApprovalAnswer,
    client::{Call, Client},
    error::Result,
    tools::{Page, Paged},
};

/// A stream of a list's items, in the server's order. See [`Call::items`].
///
/// The stream asks for the largest page unless the request sets a size, and skips empty pages.
///
/// # While messages arrive
///
/// The stream yields each message that existed at its start exactly once, and may or may not yield
/// later ones, whether Google's page tokens are positions or offsets.
///
/// If most of a page is repeats or new messages, the stream sends its query again with an end time.
/// A list that has run newest first continues at its last message, as it also does when its page
/// token is rejected. A search starts again, bounded by the `Date` of its first response, and skips
/// what it has yielded. If `Date` is wrong, a search ends only while less than a page arrives for
/// each request.
///
/// # Limits
///
/// These are [`Protocol`](crate::ErrorKind::Protocol) errors: 100 pages in a row with nothing new;
/// more than 3 copies of one page; and a search that must start again after it has forgotten ids.
/// The stream remembers 5,000 ids, or about 50,000 if it runs oldest first or has seen messages
/// arrive.
#[must_use = "a stream does nothing until it is polled"]
pub struct Items<T: Paged> {
    source: ListSource<T>,
    /// The remaining new items of the current page.
    buffer: std::vec::IntoIter<Item<T>>,
    state: StreamState,
}

impl<T: Paged> Call<T> {
    /// Streams every item, fetching each page when it is needed.
    ///
    /// The stream yields each item that existed at its start once, and ends however many arrive
    /// meanwhile. An incomplete list never ends cleanly, so it cannot be mistaken for a complete
    /// one.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> chatmcp::Result<()> {
    /// # let fake = chatmcp::testing::FakeChat::demo();
    /// # let chat = fake.client(&fake.demo_user());
    /// use chatmcp::SearchParameters;
    ///
    /// let mut hits = chat.search_messages(SearchParameters::new().keywords(["deploy"])).items().limit(3);
    /// while let Some(message) = hits.try_next().await? {
    ///     assert!(message.plaintext_body.to_lowercase().contains("deploy"));
    /// }
    /// assert_eq!(chat.request_count(), 1);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// The stream ends after its first error, and its [`cursor`](Items::cursor) stays valid.
    ///
    /// - [`Incomplete`](crate::ErrorKind::Incomplete), after the last item, if the server withheld
    ///   results or may have truncated a list of spaces.
    /// - [`Protocol`](crate::ErrorKind::Protocol) if the list would never end: the server repeats a
    ///   page token, or keeps sending pages with nothing new.
    /// - Any error of the tool's method, for any page.
    pub fn items(self) -> Items<T> {
        Items::new(ListReader::new(self))
    }
}

impl Client {
    /// Continues a list from a [`Cursor`], with no gap and no repeat while messages arrive.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let fake = chatmcp::testing::FakeChat::demo();
    /// # let chat = fake.client(&fake.demo_user());
    /// use chatmcp::{Cursor, ListMessagesRequest, serde_json};
    ///
    /// let incidents = chat.find_conversation("Incidents").await?;
    /// let mut messages = chat.list_messages(&incidents).items();
    /// assert!(messages.try_next().await?.unwrap().text().starts_with("Postmortem draft"));
    /// let saved = serde_json::to_string(&messages.cursor())?;
    ///
    /// // Later, perhaps in another process.
    /// let cursor: Cursor<ListMessagesRequest> = serde_json::from_str(&saved)?;
    /// let next = chat.resume(cursor).try_next().await?;
    /// assert!(next.unwrap().text().starts_with("Rollback is done"));
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// The same as [`Call::items`]. If the server no longer accepts the page token, a list of
    /// messages that has run newest first continues by time. Any other list fails and does not
    /// restart: see [`Error::is_page_token_refused`](crate::Error::is_page_token_refused).
    pub fn resume<T: Paged>(&self, cursor: Cursor<T>) -> Items<T> {
        Items::new(ListReader::resume(self.call(cursor.request), cursor.position))
    }
}

impl<T: Paged> Items<T> {
    fn new(reader: ListReader<T>) -> Self {
        Self {
            source: ListSource::new(reader),
            buffer: Default::default(),
            state: StreamState::default(),
        }
    }

    /// Ends after `n` more items, and requests no more than that needs. A stream that has ended on
    /// an earlier limit continues.
    pub fn limit(mut self, n: usize) -> Self {
        self.state.set_limit(n);
        self
    }

    /// Gives the next request the user's answer to the approval that ended an earlier stream. Use
    /// it after [`Client::resume`] with that stream's cursor.
    pub fn answer(mut self, answer: impl Into<Option<ApprovalAnswer>>) -> Self {
        self.source.set_answer(answer.into());
        self
    }

    /// The position after the last item that was yielded. It is valid at any time, also after an
    /// error.
    pub fn cursor(&self) -> Cursor<T> {
        self.source.build_cursor(self.buffer.len())
    }

    fn poll_item(
        &mut self,
        cx: &mut Context<'_>,
        max_items: usize,
    ) -> Poll<Option<Result<Item<T>>>> {
        while self.buffer.len() == 0 {
            let Some(result) = ready!(self.source.poll_page(cx, max_items)) else { break };
            self.buffer = result?.into_new_items().into_iter();
        }
        Poll::Ready(self.buffer.next().map(Ok))
    }

    fn get_status(&self) -> (Completeness, &str) {
        self.source.get_status()
    }
}

list_stream!(impl[T: Paged] Items<T> => <T::Response as Page>::Item);
