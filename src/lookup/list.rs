//! Bounded reads of a list.

use futures_util::TryStreamExt;
use jiff::Timestamp;

use crate::{
    client::Call,
    error::Result,
    model::{Membership, User},
    tools::{Page, Paged},
};

pub(crate) struct List<T> {
    pub items: Vec<T>,
    /// Nothing was withheld, truncated or beyond the limit.
    pub is_complete: bool,
    pub requested_at: Timestamp,
}

impl List<Membership> {
    /// The members, without groups.
    pub fn iter_users(&self) -> impl Iterator<Item = &User> {
        self.items.iter().filter_map(|membership| membership.member.as_ref())
    }
}

/// Reads up to `max_count` items.
pub(super) async fn collect_list<T: Paged>(
    call: Call<T>,
    max_count: usize,
) -> Result<List<<T::Response as Page>::Item>> {
    let requested_at = Timestamp::now();
    let mut stream = call.items().allow_incomplete_results().limit(max_count);
    let items = (&mut stream).try_collect().await?;
    let is_complete = !stream.is_incomplete() && stream.cursor().is_finished();
    Ok(List { items, is_complete, requested_at })
}

/// Returns the first page that has items, or else the last.
pub(super) async fn fetch_first_page<T: Paged<Response: Default>>(
    call: Call<T>,
) -> Result<T::Response> {
    let mut pages = call.pages();
    let mut page = T::Response::default();
    while page.items().is_empty()
        && let Some(next_page) = pages.try_next().await?
    {
        page = next_page;
    }
    Ok(page)
}
