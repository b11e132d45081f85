//! Continues a list in the server's order.

use jiff::Timestamp;

use super::{
    batch::{Anchor, Batch, Ranked, build_anchors, find_start},
    page_cache::PageCache,
};
use crate::{
    client::Call,
    clock::get_end_after,
    error::{ErrorKind, Result},
    pagination::{Direction, Item, ListReader},
    tools::{Page, Paged},
};

/// Reads in the server's order, up to the first page with an item that follows `anchor` and passes
/// `filter`.
pub(crate) async fn fetch_batch<T: Paged<Response: Page<Item: Ranked>>>(
    mut call: Call<T>,
    anchor: Option<Anchor>,
    filter: impl Fn(&Item<T>) -> bool,
    cache: &PageCache,
) -> Result<Batch<Item<T>>> {
    if let Some(time) = anchor.and_then(|anchor| anchor.time) {
        call.request.lower_end_time(get_end_after(time));
    }
    if let Some(start) = anchor.and_then(|it| cache.find_page(&call.request, it.id_hash)) {
        match read_batch(ListReader::resume(call.clone(), start), anchor, &filter, cache).await {
            // The page token has expired, or the anchor is no longer on or after that page.
            Err(error) if error.kind() == ErrorKind::InvalidRequest => {}
            result => return result,
        }
    }
    read_batch(ListReader::new(call), anchor, &filter, cache).await
}

async fn read_batch<T: Paged<Response: Page<Item: Ranked>>>(
    mut reader: ListReader<T>,
    anchor: Option<Anchor>,
    filter: &impl Fn(&Item<T>) -> bool,
    cache: &PageCache,
) -> Result<Batch<Item<T>>> {
    let anchor_time = anchor.and_then(|anchor| anchor.time);
    let is_newest_first = reader.get_request().is_newest_first();
    let mut items = Vec::new();

    loop {
        let page = reader.read_page(usize::MAX).await?.into_new_items();
        let page_item_count = page.len();
        items.extend(page.into_iter().filter(filter));

        let get_rank = |item| Direction::NewestFirst.get_rank(T::Response::get_item_time(item));
        let is_sorted = is_newest_first && items.iter().map(get_rank).is_sorted();
        let direction = is_sorted.then_some(Direction::NewestFirst);
        let has_next_item = match anchor {
            Some(anchor) => {
                let anchors = build_anchors::<T::Response>(&items, direction);
                // If the anchor was deleted, an older item shows that it is not on a later page.
                let is_past_anchor = anchors.iter().any(|it| it.id_hash == anchor.id_hash)
                    || anchors.last().is_some_and(|last| is_older(last.time, anchor_time));
                is_past_anchor
                    && find_start(&anchors, anchor, direction).is_some_and(|it| it < items.len())
            }
            None => !items.is_empty(),
        };

        if has_next_item || reader.pager.is_finished {
            let mut batch = Batch::select::<T::Response>(items, anchor, direction)?;
            batch.has_more = !reader.pager.is_finished;
            batch.is_incomplete = reader.pager.completeness.is_incomplete();
            if !is_newest_first {
                let start = reader.get_position(page_item_count);
                let id_hashes = batch.anchors.iter().map(|it| it.id_hash).collect();
                cache.record_page(reader.get_request(), start, id_hashes);
            }
            return Ok(batch);
        }
    }
}

/// An item with no time counts as the oldest.
fn is_older(time: Option<Timestamp>, other_time: Option<Timestamp>) -> bool {
    other_time.is_some_and(|other_time| time.is_none_or(|time| time < other_time))
}
