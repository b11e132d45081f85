//! Continues a list after one of its items, from a position of a few bytes.
//!
//! A list is read again until that item appears. New items do not reorder the old ones, so there is
//! no gap and no repeat. In time order, the item's time bounds the query, and little is read again.
//! In any other order, a [`PageCache`] usually knows the item's page.

use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;

use super::{
    page_cache::PageCache,
    time::{Direction, ListReader},
    token::{Item, hash_id},
};
use crate::{
    client::Call,
    clock::get_end_after,
    error::{Error, ErrorKind, Result},
    model::ChatMessage,
    tools::{Page, Paged, SearchMessagesRequest, SearchMessagesResponse, get_message_key},
};

const MAX_CONCURRENT_SEARCHES: usize = 4;

/// The item at which a list continues.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Anchor {
    pub id_hash: u32,
    /// The item's time, if the list is in time order.
    pub time: Option<Timestamp>,
    /// Whether the list continues with this item, and not after it.
    pub is_inclusive: bool,
}

/// The items that follow an anchor.
pub(crate) struct Batch<T> {
    pub items: Vec<T>,
    /// For each item, the anchor that continues after it.
    pub anchors: Vec<Anchor>,
    pub has_more: bool,
    /// The server withheld or truncated results.
    pub is_incomplete: bool,
}

impl<T> Batch<T> {
    /// The part of `items` that follows `anchor`. `direction` is their order, if it is by time.
    pub fn select<P: Page<Item = T>>(
        mut items: Vec<T>,
        anchor: Option<Anchor>,
        direction: Option<Direction>,
    ) -> Result<Self> {
        let mut anchors = build_anchors::<P>(&items, direction);
        let start = match anchor {
            Some(anchor) => find_start(&anchors, anchor, direction).ok_or_else(|| {
                let problem = "the list has changed; leave the token out to start again";
                Error::invalid("pageToken", problem)
            })?,
            None => 0,
        };
        items.drain(..start);
        anchors.drain(..start);
        Ok(Self { items, anchors, has_more: false, is_incomplete: false })
    }

    pub fn truncate(&mut self, max_count: usize) {
        self.has_more |= self.items.len() > max_count;
        self.items.truncate(max_count);
        self.anchors.truncate(max_count);
    }
}

/// Reads in the server's order, up to the first page with an item that follows `anchor` and passes
/// `filter`.
pub(crate) async fn fetch_batch<T: Paged>(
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

async fn read_batch<T: Paged>(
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
        let get_time = T::Response::get_item_time;
        let is_sorted = is_newest_first && items.is_sorted_by(|a, b| get_time(a) >= get_time(b));
        let direction = is_sorted.then_some(Direction::NewestFirst);
        let has_next_item = match anchor {
            Some(anchor) => {
                let anchors = build_anchors::<T::Response>(&items, direction);
                // If the anchor was deleted, an older item shows that it is not on a later page.
                let is_past_anchor = anchors.iter().any(|it| it.id_hash == anchor.id_hash)
                    || anchors.last().is_some_and(|last| last.time < anchor_time);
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

/// Merges searches in time order, and returns up to `max_count` messages that follow `anchor` and
/// pass `filter`. A search whose error `is_skippable` makes the batch incomplete, unless all fail.
pub(crate) async fn fetch_merged_batch(
    calls: Vec<Call<SearchMessagesRequest>>,
    direction: Direction,
    anchor: Option<Anchor>,
    max_count: usize,
    filter: &(impl Fn(&ChatMessage) -> bool + Sync),
    is_skippable: fn(&Error) -> bool,
) -> Result<Batch<ChatMessage>> {
    let call_count = calls.len();
    let mut results = stream::iter(calls)
        .map(|call| read_in_order(call, direction, anchor, max_count, filter))
        .buffered(MAX_CONCURRENT_SEARCHES);
    let mut messages = Vec::new();
    let mut is_incomplete = false;
    let mut error_count = 0;
    while let Some(result) = results.next().await {
        match result {
            Ok((hits, is_withheld)) => {
                messages.extend(hits);
                is_incomplete |= is_withheld;
            }
            Err(error) if is_skippable(&error) && error_count + 1 < call_count => error_count += 1,
            Err(error) => return Err(error),
        }
    }
    // Each search is in this order too, so the first `max_count` of the union are certain.
    messages.sort_by_cached_key(|it| (it.create_time, get_message_key(it).into_owned()));
    if direction == Direction::NewestFirst {
        messages.reverse();
    }
    let mut batch = Batch::select::<SearchMessagesResponse>(messages, anchor, Some(direction))?;
    batch.is_incomplete = is_incomplete || error_count > 0;
    batch.truncate(max_count);
    Ok(batch)
}

/// Reads from the anchor's time until more than `max_count` messages lie beyond that time. Also
/// returns whether results were withheld.
async fn read_in_order(
    mut call: Call<SearchMessagesRequest>,
    direction: Direction,
    anchor: Option<Anchor>,
    max_count: usize,
    filter: &(impl Fn(&ChatMessage) -> bool + Sync),
) -> Result<(Vec<ChatMessage>, bool)> {
    let anchor_time = anchor.and_then(|anchor| anchor.time);
    let stream = match direction {
        Direction::NewestFirst => {
            if let Some(time) = anchor_time {
                call.request.lower_end_time(get_end_after(time));
            }
            call.newest_first()
        }
        Direction::OldestFirst => {
            let start_time = &mut call.request.search_parameters.start_time;
            *start_time = anchor_time.max(*start_time);
            call.oldest_first()
        }
    };
    let is_beyond_anchor = |message: &&ChatMessage| {
        anchor.is_none()
            || direction.get_rank(message.create_time) > direction.get_rank(anchor_time)
    };
    let mut stream = stream.allow_incomplete_results();
    let mut messages = Vec::new();
    while messages.iter().filter(is_beyond_anchor).count() <= max_count && !stream.is_finished() {
        // The anchor comes first, and one more message shows whether the list goes on.
        stream = stream.limit(max_count + 2);
        let next_messages: Vec<_> = (&mut stream).try_collect().await?;
        messages.extend(next_messages.into_iter().filter(filter));
    }
    Ok((messages, stream.is_incomplete()))
}

fn build_anchors<P: Page>(items: &[P::Item], direction: Option<Direction>) -> Vec<Anchor> {
    let build_anchor = |item| {
        let hash = hash_id(&P::item_id(item));
        Anchor {
            id_hash: (hash ^ (hash >> 32)) as u32,
            time: direction.and(P::get_item_time(item)),
            is_inclusive: false,
        }
    };
    items.iter().map(build_anchor).collect()
}

/// The index at which the list continues. If the anchor's item is gone, a list in time order
/// continues at its time, which can repeat the items that share that time.
fn find_start(anchors: &[Anchor], anchor: Anchor, direction: Option<Direction>) -> Option<usize> {
    if let Some(index) = anchors.iter().position(|it| it.id_hash == anchor.id_hash) {
        return Some(index + usize::from(!anchor.is_inclusive));
    }
    let (direction, time) = direction.zip(anchor.time)?;
    Some(anchors.partition_point(|it| direction.get_rank(it.time) < direction.get_rank(time)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_anchor(id_hash: u32, second: i64) -> Anchor {
        Anchor { id_hash, time: Timestamp::from_second(second).ok(), is_inclusive: false }
    }

    #[test]
    fn list_continues_after_its_anchor_or_at_its_time() {
        let anchors = [(1, 9), (2, 7), (3, 7), (4, 5)].map(|(id, time)| build_anchor(id, time));
        let find = |anchor| find_start(&anchors, anchor, Some(Direction::NewestFirst));
        assert_eq!(find(build_anchor(2, 7)), Some(2));
        assert_eq!(find(Anchor { is_inclusive: true, ..build_anchor(2, 7) }), Some(1));
        assert_eq!(find(build_anchor(99, 6)), Some(3));
        assert_eq!(find(build_anchor(99, 7)), Some(1));
        assert_eq!(find_start(&anchors, build_anchor(99, 6), None), None);
    }
}
