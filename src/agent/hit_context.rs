//! The messages around a search hit: its thread, or in a chat the next few messages.

use jiff::{SignedDuration, Timestamp};

use super::view::{Labels, View, is_chat, try_lookup};
use crate::{
    model::{ChatMessage, ThreadId},
    tools::{ListMessagesRequest, Paged, get_message_key},
};

/// How many of the messages after a hit come first in its context, and are all of it in a chat.
const FOLLOWING_COUNT: usize = 5;
/// How many of a thread's last messages come next.
const LAST_COUNT: usize = 3;
const MAX_THREAD_MESSAGES: usize = 15;
/// An estimate for a message's time, sender and key.
const BYLINE_BYTES: usize = 60;

pub(super) struct HitContext {
    pub hit_index: usize,
    /// The messages to show, without the hit.
    pub messages: Vec<ChatMessage>,
    pub is_chat: bool,
    /// Whether `messages` has everything that follows the hit.
    pub reaches_end: bool,
    /// The threads that are complete if their start is shown.
    pub complete_threads: Vec<ThreadId>,
}

/// Fetches the context of the first hits. A failed request only leaves its hit without context.
pub(super) async fn fetch_contexts(
    view: &View,
    hits: &[ChatMessage],
    labels: &Labels,
    max_requests: usize,
    mut max_bytes: usize,
) -> Vec<HitContext> {
    let mut fetcher = Fetcher { view, remaining_requests: max_requests };
    let mut contexts: Vec<HitContext> = Vec::new();
    for (hit_index, hit) in hits.iter().enumerate() {
        let (Some(conversation), Some(time)) = (hit.conversation(), hit.create_time) else {
            continue;
        };
        let is_chat =
            hit.thread_id.is_none() || labels.conversations.get(&conversation).is_some_and(is_chat);
        let covers_hit = |context: &HitContext| match is_chat {
            true => context.reaches_end && context.messages.contains(hit),
            false => hits[context.hit_index].thread_id == hit.thread_id,
        };
        if contexts.iter().any(covers_hit) {
            continue;
        }
        let mut request = ListMessagesRequest::new(conversation);
        if is_chat {
            request.start_time = Some(time);
        } else {
            request.thread_id = hit.thread_id.clone();
        }
        let Some(Listing { mut messages, is_complete }) = fetcher.fetch_page(&request).await else {
            continue;
        };
        if !is_complete {
            let following = fetcher.fetch_following(request, time, &messages).await;
            // The newest messages of a thread may have its outcome. Those of a chat are unrelated.
            if is_chat && messages.first().is_some_and(|oldest| oldest.create_time > Some(time)) {
                messages.clear();
            }
            messages.splice(0..0, following);
        }
        messages.retain(|it| {
            get_message_key(it) != get_message_key(hit) && it.conversation() == hit.conversation()
        });
        let fetched_count = messages.len();
        let messages = select_messages(messages, time, is_chat, max_bytes / 2);
        max_bytes -= messages.iter().map(estimate_bytes).sum::<usize>();
        let reaches_end = is_complete && messages.len() == fetched_count;
        let mut complete_threads = Vec::new();
        if reaches_end {
            complete_threads.extend(
                messages
                    .iter()
                    .filter(|it| !it.threaded_reply)
                    .filter_map(|it| it.thread_id.clone()),
            );
            // A chat's earlier messages were not listed, and may belong to the hit's thread.
            if !(is_chat && hit.threaded_reply) {
                complete_threads.extend(hit.thread_id.clone());
            }
        }
        contexts.push(HitContext { hit_index, messages, is_chat, reaches_end, complete_threads });
    }
    contexts
}

struct Fetcher<'a> {
    view: &'a View,
    remaining_requests: usize,
}

struct Listing {
    /// Oldest first.
    messages: Vec<ChatMessage>,
    is_complete: bool,
}

impl Fetcher<'_> {
    async fn fetch_page(&mut self, request: &ListMessagesRequest) -> Option<Listing> {
        self.remaining_requests = self.remaining_requests.checked_sub(1)?;
        let request = request.clone().page_size(ListMessagesRequest::MAX_PAGE_SIZE);
        let Some(page) = try_lookup(self.view.chat.call(request).into_future()).await else {
            // The next request would most likely fail or time out too.
            self.remaining_requests = 0;
            return None;
        };
        let is_last_page = page.next_page_token.as_deref().is_none_or(str::is_empty);
        let is_complete = is_last_page && !page.is_incomplete();
        let mut messages = page.messages;
        messages.reverse();
        messages.sort_by_key(|message| message.create_time);
        self.view.directory.record_users(messages.iter().filter_map(|it| it.sender.as_ref()));
        Some(Listing { messages, is_complete })
    }

    /// Returns the first messages from `start` on that are older than `newest_page`.
    ///
    /// A list runs newest first, so this needs a time range that fits in one page. It tries half of
    /// the time that the last full page covered.
    async fn fetch_following(
        &mut self,
        request: ListMessagesRequest,
        mut start: Timestamp,
        newest_page: &[ChatMessage],
    ) -> Vec<ChatMessage> {
        let mut following = Vec::new();
        let Some((mut limit, mut width)) = measure_page(newest_page) else { return following };
        while start < limit && following.len() < FOLLOWING_COUNT {
            let end = start.checked_add(width).map_or(limit, |end| end.min(limit));
            let range = request.clone().start_time(start).end_time(end);
            let Some(page) = self.fetch_page(&range).await else { break };
            if page.is_complete {
                following.extend(page.messages);
                // The server may exclude both bounds, so the next range overlaps this one.
                start = if end == limit { end } else { end - SignedDuration::from_micros(1) };
                width = limit.duration_since(start);
            } else if let Some(measurements) = measure_page(&page.messages) {
                (limit, width) = measurements;
            }
        }
        following.dedup();
        following
    }
}

/// The time of a page's oldest message, and half of the time that the page covers.
fn measure_page(messages: &[ChatMessage]) -> Option<(Timestamp, SignedDuration)> {
    let (oldest, newest) = (messages.first()?.create_time?, messages.last()?.create_time?);
    Some((oldest, (newest.duration_since(oldest) / 2).max(SignedDuration::from_millis(1))))
}

/// Chooses among `messages`, which run oldest first, those that matter most and fit in `max_bytes`.
fn select_messages(
    messages: Vec<ChatMessage>,
    hit_time: Timestamp,
    is_chat: bool,
    mut max_bytes: usize,
) -> Vec<ChatMessage> {
    let count = messages.len();
    let next_index = messages.partition_point(|message| message.create_time < Some(hit_time));
    let mut candidates = Vec::from_iter((next_index..count).take(FOLLOWING_COUNT));
    if !is_chat {
        candidates.extend((next_index..count).rev().take(LAST_COUNT));
        candidates.extend(messages.iter().position(|message| !message.threaded_reply));
        candidates.extend((0..next_index).rev().take(2));
        candidates.extend((next_index..count).chain((0..next_index).rev()));
    }
    let mut indexes = Vec::new();
    for index in candidates {
        let byte_count = estimate_bytes(&messages[index]);
        if byte_count > max_bytes && is_chat {
            break;
        }
        if byte_count <= max_bytes
            && !indexes.contains(&index)
            && indexes.len() < MAX_THREAD_MESSAGES
        {
            max_bytes -= byte_count;
            indexes.push(index);
        }
    }
    indexes.sort_unstable();
    indexes.into_iter().map(|index| messages[index].clone()).collect()
}

fn estimate_bytes(message: &ChatMessage) -> usize {
    let quoted = message.quoted_message_metadata.as_ref();
    let line_count = 1 + message.attachments.len();
    message.plaintext_body.len()
        + quoted.map_or(0, |quoted| quoted.plaintext_body.len())
        + line_count * BYLINE_BYTES
}
