//! The pages behind [`Items`](super::Items) and [`Pages`](super::Pages), and their cursor.

use std::task::{Context, Poll, ready};

use super::{
    completeness::Completeness,
    cursor::Cursor,
    driver::Driver,
    time::{ListReader, Position},
    token::FetchedPage,
};
use crate::{approval::ApprovalAnswer, error::Result, tools::Paged};

pub(super) struct ListSource<T: Paged> {
    driver: Driver<ListReader<T>, Result<FetchedPage<T>>>,
    request: T,
    /// The position at which the last request began. It stands in while that request has the reader.
    position: Position,
}

impl<T: Paged> ListSource<T> {
    pub fn new(reader: ListReader<T>) -> Self {
        let request = reader.get_request().clone();
        Self { driver: Driver::new(reader), request, position: Position::default() }
    }

    /// Returns `None` after the last page.
    pub fn poll_page(
        &mut self,
        cx: &mut Context<'_>,
        max_items: usize,
    ) -> Poll<Option<Result<FetchedPage<T>>>> {
        if self.driver.get_reader().is_some_and(|reader| reader.pager.is_finished) {
            return Poll::Ready(None);
        }
        let (_, result) = ready!(self.driver.poll_step(cx, |mut reader| {
            self.position = reader.get_position(0);
            async move {
                let result = reader.read_page(max_items).await;
                (reader, result)
            }
        }));
        Poll::Ready(Some(result))
    }

    /// The position before the last `pending_count` new items of the last page.
    pub fn build_cursor(&self, pending_count: usize) -> Cursor<T> {
        let position = match self.driver.get_reader() {
            Some(reader) => reader.get_position(pending_count),
            None => self.position.clone(),
        };
        Cursor { request: self.request.clone(), position }
    }

    /// The completeness of the list so far, and its tool's name.
    pub fn get_status(&self) -> (Completeness, &str) {
        let reader = self.driver.get_reader();
        let completeness = reader.map_or(self.position.completeness, |it| it.pager.completeness);
        (completeness, self.request.name())
    }

    pub fn set_answer(&mut self, answer: Option<ApprovalAnswer>) {
        if let Some(reader) = self.driver.get_reader_mut() {
            reader.pager.set_answer(answer);
        }
    }
}
