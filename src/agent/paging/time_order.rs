//! Continues one or more searches in time order.

use futures_util::future::join_all;
use jiff::Timestamp;

use super::batch::{Anchor, Batch};
use crate::{
    cache::is_permanent,
    client::Call,
    clock::get_end_after,
    error::Result,
    model::ChatMessage,
    pagination::Direction,
    tools::{Paged, SearchMessagesRequest, SearchMessagesResponse, get_message_key},
};

const MAX_CONCURRENT_SEARCHES: usize = 4;

/// The part of each search that can be in the batch. Both times are inclusive.
#[derive(Clone, Copy)]
struct Bounds {
    direction: Direction,
    /// The anchor's time.
    first_time: Option<Timestamp>,
    /// The time by which earlier searches have already filled the batch.
    last_time: Option<Timestamp>,
    max_count: usize,
}

impl Bounds {
    fn is_beyond_anchor(&self, message: &ChatMessage) -> bool {
        let get_rank = |time| self.direction.get_rank(time);
        self.first_time.is_none() || get_rank(message.create_time) > get_rank(self.first_time)
    }
}

/// Merges searches, and returns up to `max_count` messages that follow `anchor` and pass `filter`.
/// A search that is rejected makes the batch incomplete, unless all are.
pub(crate) async fn fetch_merged_batch(
    calls: Vec<Call<SearchMessagesRequest>>,
    direction: Direction,
    anchor: Option<Anchor>,
    max_count: usize,
    filter: &(impl Fn(&ChatMessage) -> bool + Sync),
) -> Result<Batch<ChatMessage>> {
    let first_time = anchor.and_then(|anchor| anchor.time);
    let mut bounds = Bounds { direction, first_time, last_time: None, max_count };
    let (mut messages, mut is_withheld, mut error_count) = (Vec::new(), false, 0);
    let call_count = calls.len();
    let mut calls = calls.into_iter();

    while calls.len() > 0 {
        let next_calls = calls.by_ref().take(MAX_CONCURRENT_SEARCHES);
        for result in join_all(next_calls.map(|call| read_hits(call, bounds, filter))).await {
            match result {
                Ok((hits, is_incomplete)) => {
                    messages.extend(hits);
                    is_withheld |= is_incomplete;
                }
                Err(error) if is_permanent(&error) && error_count + 1 < call_count => {
                    error_count += 1;
                }
                Err(error) => return Err(error),
            }
        }
        messages.sort_by_cached_key(|it| (it.create_time, get_message_key(it).into_owned()));
        if direction == Direction::NewestFirst {
            messages.reverse();
        }
        let first_excess = messages.iter().filter(|it| bounds.is_beyond_anchor(it)).nth(max_count);
        bounds.last_time = first_excess.and_then(|message| message.create_time);
    }

    let mut batch = Batch::select::<SearchMessagesResponse>(messages, anchor, Some(direction))?;
    batch.is_incomplete = is_withheld || error_count > 0;
    batch.truncate(max_count);
    Ok(batch)
}

/// Reads until more than `max_count` hits lie beyond the anchor's time. Also returns whether results
/// were withheld.
async fn read_hits(
    mut call: Call<SearchMessagesRequest>,
    bounds: Bounds,
    filter: &(impl Fn(&ChatMessage) -> bool + Sync),
) -> Result<(Vec<ChatMessage>, bool)> {
    let (oldest_time, newest_time) = match bounds.direction {
        Direction::OldestFirst => (bounds.first_time, bounds.last_time),
        Direction::NewestFirst => (bounds.last_time, bounds.first_time),
    };
    let start_time = &mut call.request.search_parameters.start_time;
    *start_time = oldest_time.into_iter().chain(*start_time).max();
    if let Some(time) = newest_time {
        call.request.lower_end_time(get_end_after(time));
    }
    let stream = match bounds.direction {
        Direction::OldestFirst => call.oldest_first(),
        Direction::NewestFirst => call.newest_first(),
    };

    let mut stream = stream.allow_incomplete_results();
    let (mut hits, mut beyond_count) = (Vec::new(), 0);
    while beyond_count <= bounds.max_count && !stream.is_finished() {
        // The anchor comes first, and one more hit shows whether the list goes on.
        stream = stream.limit(bounds.max_count + 2);
        while let Some(hit) = stream.try_next().await? {
            if filter(&hit) {
                beyond_count += usize::from(bounds.is_beyond_anchor(&hit));
                hits.push(hit);
            }
        }
    }
    Ok((hits, stream.is_incomplete()))
}
