//! `search_messages`: the hits, with the context of the best.

use super::{
    budget::require_approver,
    excerpt::{estimate_bytes, render_hits, select_messages},
    hit_context::fetch_excerpts,
    output::Output,
    paging::{Batch, PageRequest, PageWriter, fetch_batch, fetch_merged_batch},
    read::RESTRICTED_ADVICE,
    view::View,
};
use crate::{
    approval::ApprovalAnswer,
    error::Result,
    model::{ChatMessage, ConversationId, OrderBy, ThreadId},
    pagination::Direction,
    tools::{SearchConversationsRequest, SearchMessagesRequest, get_message_key},
};

const DEFAULT_HIT_COUNT: usize = 25;
/// For each thread or chat, besides its hits.
const MAX_CONTEXT_MESSAGES: usize = 15;
const EMPTY_ADVICE: &str = " Every keyword must match, so try fewer, or other forms of them. Muted spaces and apps are not searched.";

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
    // A later page is for a model that lists hits, and its context would repeat earlier ones.
    let mut excerpts = match page.token {
        None => fetch_excerpts(view, hits, &labels).await,
        Some(_) => Vec::new(),
    };

    let header = view.format_header(labels.user.as_ref());
    let mut writer = PageWriter::new(page, &batch, header, view.max_output_bytes);
    let advice = [if view.is_restricted() { RESTRICTED_ADVICE } else { "" }, EMPTY_ADVICE].concat();
    writer.empty_advice = &advice;
    // Context must not push many hits to a later page.
    let free_bytes = writer.get_free_bytes();
    let spare_bytes = free_bytes.saturating_sub(hits.iter().map(estimate_bytes).sum());
    let context_bytes = spare_bytes.clamp(free_bytes / 8, free_bytes / 2);
    select_messages(&mut excerpts, MAX_CONTEXT_MESSAGES, context_bytes);

    let mut transcript = view.build_transcript(&labels, hits);
    transcript.hits.extend(hits.first().map(|hit| get_message_key(hit).into_owned()));
    Ok(writer.write_messages(&transcript, |count| {
        render_hits(transcript.clone(), &hits[..count], &excerpts)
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
        let calls = requests.into_iter().map(|request| view.chat.call(request)).collect();
        let batch = fetch_merged_batch(calls, direction, anchor, max_count, &is_included).await;
        return batch.map_err(require_approver);
    }

    let call = view.chat.call(requests.remove(0)).answer(answer);
    let read = async {
        match direction {
            Some(direction) => {
                fetch_merged_batch(vec![call], direction, anchor, max_count, &is_included).await
            }
            None => fetch_batch(call, anchor, is_included, &view.pages).await,
        }
    };
    let mut batch = view.budget.run_read(read).await?;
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
        let mut matches = Vec::new();
        for name in names {
            let query = SearchConversationsRequest::new().space_name_query(name);
            let spaces = view.directory.list_conversations(query, None).await;
            matches.extend(spaces.map_err(require_approver)?.0.iter().map(ConversationId::from));
        }
        conversations.retain(|id| matches.contains(id));
    }
    let restrict = |id| {
        let mut request = request.clone();
        request.search_parameters.conversation_id = Some(id);
        request
    };
    Ok(conversations.into_iter().map(restrict).collect())
}
