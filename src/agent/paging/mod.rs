//! Lists that continue in a later call, on any replica, from a position of a few bytes.
//!
//! A list is read again until the item at that position, its [`Anchor`](batch::Anchor), appears. New
//! items do not reorder the old ones, so there is no gap and no repeat. In time order, the item's
//! time bounds the query, and little is read again. In any other order, a [`PageCache`] usually knows
//! the item's page.

mod batch;
mod page;
mod page_cache;
mod page_token;
mod server_order;
mod time_order;

pub(super) use self::{
    batch::Batch,
    page::{PageRequest, PageWriter},
    page_cache::PageCache,
    page_token::{PageToken, compute_hash},
    server_order::fetch_batch,
    time_order::fetch_merged_batch,
};
