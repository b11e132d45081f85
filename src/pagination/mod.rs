//! Streams over paged tools. Only [`Paginator`] follows page tokens.
//!
//! Messages arrive during a read, and a page token may be a position or an offset. So a read can
//! stall: its pages fill with new messages, or with repeats that new messages pushed down. The
//! paginator then sends the query again with an end time, which no later message can pass.

#[cfg(feature = "agent")]
mod anchor;
mod arrivals;
mod completeness;
mod cursor;
mod deduplicator;
mod items;
mod order;
#[cfg(feature = "agent")]
mod page_cache;
mod pages;
mod paginator;
mod precision;
mod progress;
pub(crate) mod stream;
mod time_range;

#[cfg(feature = "agent")]
pub(crate) use self::{
    anchor::{Anchor, Batch, fetch_batch, fetch_merged_batch},
    page_cache::PageCache,
};
pub use self::{
    cursor::Cursor,
    items::Items,
    pages::Pages,
    time_range::{OrderedCursor, OrderedItems, UnorderedItems},
};
pub(crate) use self::{
    paginator::Paginator,
    time_range::{Direction, MessageQuery, OrderedReader},
};
