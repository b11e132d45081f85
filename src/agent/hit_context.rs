//! Fetches the messages around hits: their threads, or in a chat their neighbours.

use futures_util::future::join_all;

use super::{
    excerpt::{Excerpt, FOLLOWING_COUNT, PRECEDING_COUNT, Sequence},
    view::{Labels, View},
};
use crate::{
    clock::get_end_after, lookup::fetch_first_page, model::ChatMessage, pagination::Direction,
    tools::ListMessagesRequest,
};

/// How many threads or chats get their context.
const MAX_SEQUENCES: usize = 8;
/// How many hits of one sequence get their neighbours, if its newest page does not have them.
const MAX_OLD_HITS: usize = 2;

/// Fetches the context of the best hits, concurrently. A failed request only leaves a gap.
pub(super) async fn fetch_excerpts(
    view: &View,
    hits: &[ChatMessage],
    labels: &Labels,
) -> Vec<Excerpt> {
    let mut groups: Vec<(Sequence, Vec<&ChatMessage>)> = Vec::new();
    for hit in hits {
        let sequence = match (hit.conversation(), &hit.thread_id) {
            (Some(id), Some(thread)) if !labels.is_chat(&id) => Sequence::Thread(thread.clone()),
            (Some(id), _) => Sequence::Chat(id),
            (None, _) => continue,
        };
        match groups.iter_mut().find(|(other, _)| *other == sequence) {
            Some((_, group)) => group.push(hit),
            None => groups.push((sequence, vec![hit])),
        }
    }
    groups.truncate(MAX_SEQUENCES);

    let fetches = groups.into_iter().map(|(sequence, hits)| fetch_excerpt(view, sequence, hits));
    join_all(fetches).await.into_iter().flatten().collect()
}

async fn fetch_excerpt(
    view: &View,
    sequence: Sequence,
    hits: Vec<&ChatMessage>,
) -> Option<Excerpt> {
    let list = match &sequence {
        Sequence::Thread(thread) => ListMessagesRequest::from(thread),
        Sequence::Chat(conversation) => ListMessagesRequest::new(conversation),
    };
    let page = view.budget.try_lookup(fetch_first_page(view.chat.call(list.clone()))).await?;
    view.directory.record_users(page.messages.iter().filter_map(|it| it.sender.as_ref()));

    let mut excerpt = Excerpt::new(sequence, hits.iter().copied());
    excerpt.is_withheld = page.is_incomplete();
    excerpt.has_start = page.next_page_token.as_deref().is_none_or(str::is_empty);
    let mut newest = page.messages;
    newest.retain(|message| message.conversation() == hits[0].conversation());
    let is_newest_first =
        newest.is_sorted_by_key(|message| Direction::NewestFirst.get_rank(message.create_time));

    let mut older_list = list;
    if excerpt.has_start || is_newest_first {
        older_list.end_time = newest.last().and_then(|it| it.create_time).map(get_end_after);
        excerpt.add_run(newest, true);
    }
    if !excerpt.has_start {
        fetch_older_messages(view, older_list, &hits, &mut excerpt).await;
    }
    Some(excerpt)
}

/// Adds the neighbours of the best hits, and a thread's start. It stops at the first failure.
async fn fetch_older_messages(
    view: &View,
    list: ListMessagesRequest,
    hits: &[&ChatMessage],
    excerpt: &mut Excerpt,
) -> Option<()> {
    for _ in 0..MAX_OLD_HITS {
        let Some(hit) = hits.iter().find(|hit| !excerpt.has_neighbours(hit)) else { break };
        let before_count = if excerpt.is_thread_start(hit) { 0 } else { PRECEDING_COUNT };
        let around =
            view.chat.list_messages_around(list.clone(), hit, before_count, FOLLOWING_COUNT);
        let run = view.budget.try_lookup(around).await?;

        excerpt.has_start |= run.iter().take(before_count).any(|message| message == *hit);
        excerpt.add_run(run, false);
    }

    let oldest = excerpt.get_oldest_message()?;
    if excerpt.is_thread_start(oldest) {
        excerpt.has_start = true;
    } else if !excerpt.has_start && matches!(excerpt.sequence, Sequence::Thread(_)) {
        let list = list.end_time(get_end_after(oldest.create_time?));
        let first_messages = view.chat.call(list).oldest_first().limit(PRECEDING_COUNT);
        excerpt.add_run(view.budget.try_lookup(first_messages.try_collect()).await?, false);
        excerpt.has_start = true;
    }
    Some(())
}
