//! A stream as an iterator.

use std::{task::Poll, time::Duration};

use futures_util::{StreamExt, stream::FusedStream};

use super::Client;
use crate::{
    error::Result,
    pagination::{Items, OrderedItems, Pages, UnorderedItems},
    tools::Paged,
};

/// A stream as an iterator. An error is its last item.
#[derive(Debug)]
#[must_use = "an iterator does nothing until it is consumed"]
pub struct Iter<S> {
    pub(super) client: Client,
    pub(super) stream: S,
    /// A call failed before it reached the stream, because it was made in async code.
    pub(super) has_failed: bool,
}

impl<S> Iter<S> {
    /// The stream, for its cursor, its checkpoint or `is_incomplete`.
    pub fn stream(&self) -> &S {
        &self.stream
    }
}

impl<R, S: FusedStream<Item = Result<R>> + Unpin> Iter<S> {
    /// Like `next`, but it returns [`Poll::Pending`] if no item arrives within `timeout`. Nothing
    /// is lost, and the next call continues.
    ///
    /// ```
    /// # let fake = chatmcp::testing::FakeChat::demo();
    /// # let chat = chatmcp::blocking::Client::new(fake.client(&fake.demo_user()))?;
    /// # let mut checks = 0..3;
    /// # let mut is_shutting_down = || checks.next().is_none();
    /// use std::{task::Poll, time::Duration};
    ///
    /// let mut events = chat.iter(chat.inner().watch_spaces());
    /// while !is_shutting_down() {
    ///     match events.next_timeout(Duration::from_millis(200)) {
    ///         Poll::Ready(Some(event)) => println!("{:?}", event?),
    ///         Poll::Ready(None) => break,
    ///         Poll::Pending => {}
    ///     }
    /// }
    /// # Ok::<(), chatmcp::Error>(())
    /// ```
    pub fn next_timeout(&mut self, timeout: Duration) -> Poll<Option<Result<R>>> {
        if self.has_failed || self.stream.is_terminated() {
            return Poll::Ready(None);
        }
        let next = async { Ok(tokio::time::timeout(timeout, self.stream.next()).await) };
        match self.client.wait(next) {
            Ok(item) => item.map_or(Poll::Pending, Poll::Ready),
            Err(error) => {
                self.has_failed = true;
                Poll::Ready(Some(Err(error)))
            }
        }
    }
}

/// Forwards methods of a stream that return it changed.
macro_rules! forward {
    ([$($generics:tt)*] $stream:ident$(<$parameter:ident>)?: $($method:ident($($argument:ident)?)),*) => {
        impl<$($generics)*> Iter<$stream$(<$parameter>)?> {$(
            #[doc = concat!("See [`", stringify!($stream), "::", stringify!($method), "`].")]
            pub fn $method(self $(, $argument: usize)?) -> Self {
                Self { stream: self.stream.$method($($argument)?), ..self }
            }
        )*}
    };
}

forward!([T: Paged] Items<T>: limit(n), allow_incomplete_results());
forward!([T: Paged] Pages<T>: allow_incomplete_results());
forward!([] OrderedItems: limit(n), allow_incomplete_results());
forward!([] UnorderedItems: limit(n), allow_incomplete_results());

impl<R, S: FusedStream<Item = Result<R>> + Unpin> Iterator for Iter<S> {
    type Item = Result<R>;

    fn next(&mut self) -> Option<Result<R>> {
        if self.has_failed || self.stream.is_terminated() {
            return None;
        }
        let item = self.client.wait(async { self.stream.next().await.transpose() }).transpose();
        self.has_failed = matches!(item, Some(Err(_))) && !self.stream.is_terminated();
        item
    }
}

impl<R, S: FusedStream<Item = Result<R>> + Unpin> std::iter::FusedIterator for Iter<S> {}
