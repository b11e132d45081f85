//! The lowest layer of pagination. It knows nothing about time, and is all that lists of members
//! and spaces need. Its main function is [`TokenPager::fetch_filtered_page`].

mod deduplicator;
mod pager;
mod progress;

pub(super) use self::deduplicator::Retention;
pub(crate) use self::{
    deduplicator::hash_id,
    pager::{FetchedPage, Item, TokenPager},
};
