//! A list, page by page.

use std::task::{Context, Poll};

use super::{
    Cursor, ListReader,
    completeness::Completeness,
    list_source::ListSource,
    stream::{StreamState, list_stream},
};
use crate::{client::Call, error::Result, tools::Paged};

/// A stream of a list's pages. See [`Call::pages`].
#[must_use = "a stream does nothing until it is polled"]
pub struct Pages<T: Paged> {
    source: ListSource<T>,
    state: StreamState,
}

impl<T: Paged> Call<T> {
    /// Streams every page, including empty ones, and fetches each only when it is needed.
    ///
    /// Each page is as the server sent it, so an item may appear on two pages.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> chatmcp::Result<()> {
    /// # let fake = chatmcp::testing::FakeChat::demo();
    /// # let chat = fake.client(&fake.demo_user());
    /// let release = chat.find_conversation("Release").await?;
    /// let mut pages = chat.list_messages(chatmcp::ListMessagesRequest::new(&release).page_size(3)).pages();
    /// let mut sizes = Vec::new();
    /// while let Some(page) = pages.try_next().await? {
    ///     sizes.push(page.messages.len());
    /// }
    /// assert_eq!(sizes, [3, 3, 1]);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// The same as [`items`](Self::items), except that withheld results are not an error: check
    /// each page's [`is_incomplete`](crate::Page::is_incomplete). A list of spaces that may be
    /// truncated still ends in [`Incomplete`](crate::ErrorKind::Incomplete).
    pub fn pages(self) -> Pages<T> {
        let state = StreamState { allows_withheld: true, ..StreamState::default() };
        Pages { source: ListSource::new(ListReader::new(self)), state }
    }
}

impl<T: Paged> Pages<T> {
    /// The position after the last page that was yielded.
    pub fn cursor(&self) -> Cursor<T> {
        self.source.build_cursor(0)
    }

    fn poll_item(&mut self, cx: &mut Context<'_>, _: usize) -> Poll<Option<Result<T::Response>>> {
        self.source.poll_page(cx, usize::MAX).map(|step| Some(step?.map(|fetched| fetched.page)))
    }

    fn get_status(&self) -> (Completeness, &str) {
        self.source.get_status()
    }
}

list_stream!(impl[T: Paged] Pages<T> => T::Response);
