//! `search_messages`: the hits, with the context of the best.

use std::collections::HashSet;

use super::{
    hit_context::{HitContext, fetch_contexts},
    output::Output,
    page::PageRequest,
    read::{RESTRICTED_ADVICE, build_writer},
    request_counter::{RequestCounter, require_approver},
    transcript::Transcript,
    view::View,
};
use crate::{
    approval::ApprovalAnswer,
    cache::is_permanent,
    error::Result,
    model::{ChatMessage, ConversationId, NameKey, OrderBy, ThreadId},
    pagination::{Batch, Direction, fetch_batch, fetch_merged_batch},
    tools::{SearchConversationsRequest, SearchMessagesRequest, get_message_key},
};

const DEFAULT_HIT_COUNT: usize = 25;
const MAX_CONTEXT_REQUESTS: usize = 4;
/// What remains of those in a call that also had to identify the user.
const MIN_CONTEXT_REQUESTS: usize = 2;
const EMPTY_ADVICE: &str = " Every keyword must match. Muted spaces and apps are not searched.";

/// `thread` keeps only the hits in that thread.
pub(super) async fn search_messages(
    view: &View,
    request: SearchMessagesRequest,
    thread: Option<ThreadId>,
    page: &PageRequest,
    answer: Option<ApprovalAnswer>,
) -> Result<Output> {
    let batch = fetch_hits(view, request, thread, page, answer).await?;
    let hits = &batch.items;
    let labels = view.fetch_labels(hits).await;
    let advice = [if view.is_restricted() { RESTRICTED_ADVICE } else { "" }, EMPTY_ADVICE].concat();
    let mut writer = build_writer(view, page, &batch, view.format_header(&labels));
    writer.empty_advice = &advice;

    let mut contexts = Vec::new();
    if page.token.is_none() {
        let max_requests = MAX_CONTEXT_REQUESTS
            .saturating_sub(labels.user_request_count)
            .max(MIN_CONTEXT_REQUESTS);
        let max_bytes = writer.get_free_bytes() / 2;
        contexts = fetch_contexts(view, hits, &labels, max_requests, max_bytes).await;
    }
    let mut transcript = view.build_transcript(&labels, hits);
    transcript.shows_keys = true;
    transcript.hits.extend(hits.first().map(|hit| get_message_key(hit).into_owned()));
    Ok(writer.write_messages(&transcript, |count| {
        render_hits(transcript.clone(), &hits[..count], &contexts)
    }))
}

async fn fetch_hits(
    view: &View,
    mut request: SearchMessagesRequest,
    thread: Option<ThreadId>,
    page: &PageRequest,
    answer: Option<ApprovalAnswer>,
) -> Result<Batch<ChatMessage>> {
    // The server may reject or ignore `orderBy`, so it is never sent.
    let direction = match request.order_by.take() {
        Some(OrderBy::CreateTimeDesc) => Some(Direction::NewestFirst),
        Some(OrderBy::CreateTimeAsc) => Some(Direction::OldestFirst),
        _ => None,
    };
    let is_included = |hit: &ChatMessage| {
        let is_allowed =
            hit.conversation().map_or(!view.is_restricted(), |id| view.directory.is_allowed(&id));
        is_allowed && (thread.is_none() || hit.thread_id == thread)
    };
    let (anchor, max_count) = (page.get_anchor(), page.size.unwrap_or(DEFAULT_HIT_COUNT));
    let mut requests = split_by_conversation(view, request).await?;
    if requests.len() != 1 {
        // Ranks from separate searches cannot be compared, and times can.
        let direction = direction.unwrap_or(Direction::NewestFirst);
        let calls = requests.into_iter().map(|it| RequestCounter::new(&view.chat).chat.call(it));
        let batch = fetch_merged_batch(
            calls.collect(),
            direction,
            anchor,
            max_count,
            &is_included,
            is_permanent,
        );
        return batch.await.map_err(require_approver);
    }
    let counter = RequestCounter::new(&view.chat);
    let call = counter.chat.call(requests.remove(0)).answer(answer);
    let batch = match direction {
        Some(direction) => {
            fetch_merged_batch(vec![call], direction, anchor, max_count, &is_included, is_permanent)
                .await
        }
        None => fetch_batch(call, anchor, is_included, &view.pages).await,
    };
    let mut batch = batch.map_err(|error| counter.map_error(error))?;
    batch.truncate(max_count);
    Ok(batch)
}

/// Under `only_in`, returns one search for each allowed conversation. The pages of a wider search
/// would depend on the hidden ones.
async fn split_by_conversation(
    view: &View,
    mut request: SearchMessagesRequest,
) -> Result<Vec<SearchMessagesRequest>> {
    let Some(allowed) = view.directory.get_allowed() else { return Ok(vec![request]) };
    let filters = &mut request.search_parameters;
    let mut conversations = allowed.clone();
    conversations.retain(|id| filters.conversation_id.as_ref().is_none_or(|given| given == id));
    // The server would search the five spaces that match best, among the hidden ones too.
    let names = std::mem::take(&mut filters.space_display_names);
    if !names.is_empty() {
        let spaces =
            view.directory.list_conversations(SearchConversationsRequest::new(), None).await;
        let (mut spaces, _) = spaces.map_err(require_approver)?;
        spaces.retain(|space| {
            let key = NameKey::new(&space.display_name);
            names.iter().any(|name| NameKey::new(name).is_part_of(&key))
        });
        conversations.retain(|id| spaces.iter().any(|space| ConversationId::from(space) == *id));
    }
    let restrict = |id| {
        let mut request = request.clone();
        request.search_parameters.conversation_id = Some(id);
        request
    };
    Ok(conversations.into_iter().map(restrict).collect())
}

fn render_hits(
    mut transcript: Transcript,
    hits: &[ChatMessage],
    contexts: &[HitContext],
) -> String {
    transcript.hits.extend(hits.iter().map(|hit| get_message_key(hit).into_owned()));
    let contexts = Vec::from_iter(contexts.iter().filter(|context| context.hit_index < hits.len()));
    let mut messages = Vec::from_iter(hits);
    for context in &contexts {
        messages.extend(&context.messages);
        transcript
            .complete_threads
            .get_or_insert_default()
            .extend(context.complete_threads.clone());
        if context.is_chat && context.reaches_end {
            transcript.ended_conversations.extend(hits[context.hit_index].conversation());
        }
    }
    let mut ids = HashSet::new();
    messages.retain(|message| ids.insert(get_message_key(message)));
    // A chat with context reads in time order. It keeps the position of its best hit.
    for context in contexts.iter().filter(|context| context.is_chat) {
        let conversation = hits[context.hit_index].conversation();
        let is_in_chat = |message: &&ChatMessage| message.conversation() == conversation;
        let index = messages.iter().position(is_in_chat).unwrap_or(0);
        let mut chat = Vec::from_iter(messages.extract_if(.., |message| is_in_chat(message)));
        chat.sort_by_key(|message| message.create_time);
        messages.splice(index..index, chat);
    }
    transcript.render(messages)
}
