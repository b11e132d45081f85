//! What all streams share: the `Stream` traits, the limit, and how a list ends.

use super::completeness::Completeness;
use crate::error::{Error, ErrorKind};

#[derive(Default)]
pub(crate) struct StreamState {
    /// How many more items may be yielded. `None` is no limit.
    pub remaining: Option<usize>,
    pub allows_withheld: bool,
    pub allows_truncated: bool,
    pub is_terminated: bool,
    /// The stream ended because `remaining` reached zero, and not at the list's end or an error.
    pub is_at_limit: bool,
}

impl StreamState {
    pub fn set_limit(&mut self, item_count: usize) {
        self.remaining = Some(item_count);
        if std::mem::take(&mut self.is_at_limit) {
            self.is_terminated = false;
        }
    }

    /// The error that ends a list with these missing results, if any.
    pub fn build_final_error(&self, completeness: Completeness, tool: &str) -> Option<Error> {
        // Truncation concerns only the results after the last, which a limit does not reach.
        let (message, hint) = if completeness.is_truncated
            && !self.allows_truncated
            && !self.is_at_limit
        {
            (
                "results may be truncated: the page has pageSize items and no nextPageToken",
                "Leave the page size at its largest, and narrow the list with `space_name_query`.",
            )
        } else if completeness.is_withheld && !self.allows_withheld {
            (
                "the server withheld some results",
                "The results so far are valid. A stream with `allow_incomplete_results()` accepts them.",
            )
        } else {
            return None;
        };
        Some(Error::new(ErrorKind::Incomplete, message).with_hint(hint).with_tool(tool))
    }
}

/// Implements `Stream` for a type with a `state: StreamState` field and a `poll_step` method. The
/// stream ends after an error.
macro_rules! stream {
    (impl[$($generics:tt)*] $type:ty => $item:ty) => {
        impl<$($generics)*> $type {
            /// The next item, or `None` at the end. An error is the last item.
            ///
            /// This method is cancel-safe: dropping the future loses nothing and repeats no
            /// request.
            pub async fn next(&mut self) -> Option<crate::error::Result<$item>> {
                futures_util::StreamExt::next(self).await
            }

            /// Like [`next`](Self::next), but with the `Result` on the outside, for use with `?`.
            ///
            /// # Errors
            ///
            /// The method that made this stream lists its errors. The stream ends after the first
            /// one.
            pub async fn try_next(&mut self) -> crate::error::Result<Option<$item>> {
                self.next().await.transpose()
            }
        }

        impl<$($generics)*> futures_util::Stream for $type {
            type Item = crate::error::Result<$item>;

            fn poll_next(
                mut self: std::pin::Pin<&mut Self>,
                cx: &mut std::task::Context<'_>,
            ) -> std::task::Poll<Option<Self::Item>> {
                if self.state.is_terminated {
                    return std::task::Poll::Ready(None);
                }
                let step = std::task::ready!(self.poll_step(cx));
                self.state.is_terminated = !matches!(step, Some(Ok(_)));
                std::task::Poll::Ready(step)
            }
        }

        impl<$($generics)*> futures_util::stream::FusedStream for $type {
            fn is_terminated(&self) -> bool {
                self.state.is_terminated
            }
        }

        impl<$($generics)*> Unpin for $type {}

        impl<$($generics)*> std::fmt::Debug for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                let mut fields = f.debug_struct(stringify!($type));
                fields.field("is_terminated", &self.state.is_terminated).finish_non_exhaustive()
            }
        }
    };
}
pub(crate) use stream;

/// [`stream`] for a list, given `poll_item(cx, max_items)`, and `get_status()`, which returns its
/// completeness and its tool's name.
macro_rules! list_stream {
    (impl[$($generics:tt)*] $type:ty => $item:ty) => {
        impl<$($generics)*> $type {
            /// Ends without an error if the server withheld or truncated results.
            /// [`is_incomplete`](Self::is_incomplete) then reports whether it did.
            pub fn allow_incomplete_results(mut self) -> Self {
                self.state.allows_withheld = true;
                self.state.allows_truncated = true;
                self
            }

            /// Whether the server has withheld or truncated results so far. Reaching a limit does
            /// not make a stream incomplete.
            pub fn is_incomplete(&self) -> bool {
                self.get_status().0.is_incomplete()
            }

            /// Reads the stream to its end, into a `Vec` or any other collection.
            ///
            /// # Errors
            ///
            /// The method that made this stream lists its errors. The items before an error are
            /// dropped, so use [`try_next`](Self::try_next) to keep them.
            pub fn try_collect<C: Default + Extend<$item>>(
                self,
            ) -> impl Future<Output = crate::error::Result<C>> + Unpin {
                futures_util::TryStreamExt::try_collect(self)
            }

            #[inline]
            fn poll_step(
                &mut self,
                cx: &mut std::task::Context<'_>,
            ) -> std::task::Poll<Option<crate::error::Result<$item>>> {
                let remaining = self.state.remaining;
                self.state.is_at_limit = remaining == Some(0);
                if !self.state.is_at_limit {
                    let step = std::task::ready!(self.poll_item(cx, remaining.unwrap_or(usize::MAX)));
                    if step.is_some() {
                        self.state.remaining = remaining.map(|count| count - 1);
                        return std::task::Poll::Ready(step);
                    }
                }
                let (completeness, tool) = self.get_status();
                std::task::Poll::Ready(self.state.build_final_error(completeness, tool).map(Err))
            }
        }

        crate::pagination::stream::stream!(impl[$($generics)*] $type => $item);
    };
}
pub(super) use list_stream;
