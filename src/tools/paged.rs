//! What the streams need to know about a tool that returns pages.

use std::borrow::Cow;

use jiff::Timestamp;

use super::{Tool, rules::require};
use crate::{
    error::Result,
    model::{ChatMessage, MessageId, proto_json::compute_fingerprint},
};

/// The server's default for a list of spaces.
pub(super) const DEFAULT_PAGE_SIZE: usize = 20;

/// A request whose results come in pages.
pub trait Paged: Tool<Response: Page> + Clone {
    /// The largest page that the server allows.
    const MAX_PAGE_SIZE: u32;

    /// The page size and page token that the request holds.
    fn paging(&self) -> (Option<u32>, Option<&str>);

    /// Replaces the page size and page token.
    fn set_paging(&mut self, size: Option<u32>, token: Option<String>);

    /// Whether the server may truncate this list at the page size and return no token.
    fn may_omit_token(&self) -> bool {
        false
    }

    /// Whether the tool is documented to return its items newest first.
    #[doc(hidden)]
    fn is_newest_first(&self) -> bool {
        false
    }

    /// Lowers the request's end time to `end`, if the tool has one.
    #[doc(hidden)]
    fn lower_end_time(&mut self, _end: Timestamp) {}
}

/// One page of results.
pub trait Page {
    /// One result.
    type Item: Send + 'static;

    /// The results on this page. A page that is not the last may have none.
    fn items(&self) -> &[Self::Item];

    /// Takes the results.
    fn into_items(self) -> Vec<Self::Item>;

    /// The token of the next page. `None` or an empty one marks the last page.
    fn next_token(&self) -> Option<&str>;

    /// Whether the page lacks results that no later page will contain.
    fn is_incomplete(&self) -> bool {
        false
    }

    /// Whether the server reports that it withheld results. A stream reports this even when it
    /// stops at its limit, unlike a list that is only truncated.
    #[doc(hidden)]
    fn has_withheld(&self) -> bool {
        self.is_incomplete()
    }

    /// An id for the result, so that a stream can drop a repeat. Cursors store it, so it must hold
    /// nothing private.
    fn item_id(item: &Self::Item) -> Cow<'_, str>;

    /// The time that a request's end time is compared with.
    #[doc(hidden)]
    fn get_item_time(_item: &Self::Item) -> Option<Timestamp> {
        None
    }
}

/// Makes a request with `page_size` and `page_token` [`Paged`], and a response with
/// `next_page_token` and `omitted_content` a [`Page`].
macro_rules! paging {
    ($request:ident, default: $default:literal, max: $max:literal;
     $response:ident.$items:ident: $item:ty, id: $id:expr $(, time: $time:ident)? $(, truncated: $truncated:ident)? $(; $($overrides:tt)*)?) => {
        impl $request {
            #[doc = concat!("Asks for pages of this size, from 1 to ", $max, ".")]
            ///
            #[doc = concat!("The server's default is ", $default, ". Streams ask for the most that they can use.")]
            #[must_use]
            pub fn page_size(mut self, size: u32) -> Self {
                self.page_size = Some(size);
                self
            }

            /// Asks for the page that an earlier response pointed to. Keep every filter the same.
            #[must_use]
            pub fn page_token(mut self, token: impl Into<String>) -> Self {
                self.page_token = Some(token.into()).filter(|token| !token.is_empty());
                self
            }
        }

        impl $response {
            /// Whether this page lacks results: the server says in `omitted_content` that it
            /// withheld some, or a list of spaces fills its page and has no token.
            pub fn is_incomplete(&self) -> bool {
                crate::tools::Page::has_withheld(self) $(|| self.$truncated)?
            }
        }

        impl crate::tools::Page for $response {
            type Item = $item;

            fn items(&self) -> &[$item] {
                &self.$items
            }

            fn into_items(self) -> Vec<$item> {
                self.$items
            }

            fn next_token(&self) -> Option<&str> {
                self.next_page_token.as_deref()
            }

            fn is_incomplete(&self) -> bool {
                Self::is_incomplete(self)
            }

            fn has_withheld(&self) -> bool {
                self.omitted_content.as_ref().is_some_and(crate::tools::response_checks::is_non_default)
            }

            fn item_id(item: &$item) -> std::borrow::Cow<'_, str> {
                $id(item)
            }

            $(fn get_item_time(item: &$item) -> Option<jiff::Timestamp> {
                item.$time
            })?
        }

        impl crate::tools::Paged for $request {
            const MAX_PAGE_SIZE: u32 = $max;

            fn paging(&self) -> (Option<u32>, Option<&str>) {
                (self.page_size, self.page_token.as_deref())
            }

            fn set_paging(&mut self, size: Option<u32>, token: Option<String>) {
                self.page_size = size;
                self.page_token = token;
            }

            $($($overrides)*)?
        }
    };
}
pub(super) use paging;

/// Whether the server may have truncated the list at this page, which `request` fetched.
///
/// A server that has given a token pages this list, so only a first page can be truncated.
pub(crate) fn is_page_truncated<T: Paged>(request: &T, page: &T::Response) -> bool {
    let (page_size, page_token) = request.paging();
    let is_full = match page_size {
        Some(page_size) => page.items().len() >= page_size as usize,
        None => [DEFAULT_PAGE_SIZE, T::MAX_PAGE_SIZE as usize].contains(&page.items().len()),
    };
    let has_token = [page_token, page.next_token()].into_iter().flatten().any(|it| !it.is_empty());
    request.may_omit_token() && is_full && !has_token
}

pub(super) fn check_page_size<T: Paged>(request: &T) -> Result<()> {
    let fits = request.paging().0.is_none_or(|size| (1..=T::MAX_PAGE_SIZE).contains(&size));
    require(fits, "pageSize", format_args!("must be from 1 to {}", T::MAX_PAGE_SIZE))
}

pub(crate) fn get_message_key(message: &ChatMessage) -> Cow<'_, str> {
    match message.message_id.as_ref().map(MessageId::as_str) {
        Some(id) => id.into(),
        // Reactions are left out because they change.
        None => {
            let ChatMessage { thread_id, sender, create_time, plaintext_body, .. } = message;
            compute_fingerprint(&(thread_id, sender, create_time, plaintext_body)).into()
        }
    }
}
