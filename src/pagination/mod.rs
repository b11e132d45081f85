//! Streams over paged tools, in three layers:
//!
//! | Layer | Job |
//! |---|---|
//! | [`token`] | Follows page tokens, drops duplicates, and detects a list that never ends |
//! | [`time`] | Everything about time: messages that arrive during a read, and time order |
//! | The files here | The public streams and their cursors |
//!
//! The two lower layers are plain async functions. Only the streams are polled by hand, through a
//! [`driver`].

mod completeness;
mod cursor;
mod driver;
mod items;
mod list_source;
mod ordered;
mod ordered_cursor;
mod pages;
pub(crate) mod stream;
mod time;
mod token;
mod unordered;

pub use self::{
    cursor::Cursor, items::Items, ordered::OrderedItems, ordered_cursor::OrderedCursor,
    pages::Pages, unordered::UnorderedItems,
};
#[cfg(feature = "agent")]
pub(crate) use self::{
    time::Position,
    token::{Item, hash_id},
};
pub(crate) use self::{
    time::{Direction, ListReader, MessageQuery, OrderTracker, WindowReader, WindowStep},
    token::{FetchedPage, TokenPager},
};
