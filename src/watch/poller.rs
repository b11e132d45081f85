//! The poll loop.

use std::collections::HashMap;

use tokio::time::{Instant, sleep, sleep_until};

use super::{
    backoff::{get_retry_after, is_rejection, is_retryable, is_unapproved},
    checkpoint::WatchState,
    context::{PageRetries, PollContext},
    event::WatchEvent,
    hint_search::SearchKind,
    listing::{Listing, Subject},
    scheduler::SpaceList,
};
use crate::{
    clock::Clocks,
    error::{Error, ErrorKind, Result},
    model::{ConversationId, ConversationType},
    pagination::{MessageQuery, TokenPager},
    runtime::get_runtime_handle,
    tools::{
        ListMessagesRequest, SearchConversationsRequest, SearchMessagesRequest, SearchParameters,
    },
};

/// How many polls skip a search that the user denied, so that they are not asked every minute.
const DENIED_SEARCH_PAUSE: u32 = 16;

/// Emits events until an error ends the watch, and returns that.
pub(super) async fn run_polls(context: &mut PollContext) -> Error {
    if let Err(error) = get_runtime_handle().and_then(|_| context.state.validate()) {
        return error;
    }

    sleep(context.state.get_remaining_delay()).await;
    loop {
        let result = match context.state.query.clone() {
            Some(query) => poll_query(context, &query.0).await.map(|()| true),
            None => poll_conversations(context).await,
        };

        let delay = context.finish_poll();
        match result {
            Ok(is_caught_up) => {
                let next_poll_at = Instant::now() + delay;
                context.failure_count = 0;
                if is_caught_up {
                    context.emit(WatchEvent::CaughtUp).await;
                }
                sleep_until(next_poll_at).await;
            }
            Err(error) if is_retryable(&error) => context.back_off(error, delay).await,
            Err(error) => return error,
        }
    }
}

async fn poll_query(context: &mut PollContext, query: &MessageQuery) -> Result<()> {
    Listing::open(context, Subject::Query, query.clone()).await?.read_to_end(context).await
}

/// Returns whether the watch has caught up.
async fn poll_conversations(context: &mut PollContext) -> Result<bool> {
    let list = fetch_space_list(context).await?;
    let WatchState { settings, start, scheduler, .. } = &mut context.state;
    scheduler.poll_count = scheduler.poll_count.saturating_add(1);
    scheduler.observe_spaces(&list, settings.overlap, *start);
    if !list.is_complete && scheduler.watches_all_spaces {
        context.emit(WatchEvent::Withheld { conversation: None }).await;
    }

    let mut has_searched = context.search_pause == 0;
    if has_searched {
        for kind in [SearchKind::Chats, SearchKind::Spaces] {
            has_searched &= search_for_hints(context, kind).await?;
        }
    } else {
        context.search_pause -= 1;
    }

    context.state.scheduler.schedule_idle_reads(&list, context.state.settings);
    list_due_conversations(context).await?;
    Ok(has_searched && !context.state.scheduler.has_failed_listing())
}

/// The list is empty, and takes no request, if the watch has only one conversation.
async fn fetch_space_list(context: &mut PollContext) -> Result<SpaceList> {
    let mut hints = HashMap::new();
    let mut clocks = None;
    let mut pager = TokenPager::new(context.build_call(SearchConversationsRequest::new()));
    while context.state.scheduler.needs_space_list() && !pager.is_finished {
        let page = context.fetch_page(PageRetries::Persistent, &mut pager).await?;
        let timing = page.timing;
        clocks.get_or_insert(Clocks::from_request(timing));
        hints.extend(page.into_new_items().into_iter().filter_map(|space| {
            Some((space.conversation_id?.to_string(), space.last_active_timestamp))
        }));
        if context.has_local_times {
            let times = hints.values().flatten().copied();
            context.convert_local_times(context.origin.measure_offset(timing, times));
        }
    }

    let clocks = clocks.unwrap_or_else(Clocks::from_local);
    let server_time = clocks.min_server_time(context.newest_time);
    Ok(SpaceList { hints, is_complete: !pager.completeness.is_incomplete(), clocks, server_time })
}

/// Runs the search of this kind, if the watch has one. Returns whether no hit remains unread.
async fn search_for_hints(context: &mut PollContext, kind: SearchKind) -> Result<bool> {
    let scheduler = &mut context.state.scheduler;
    if scheduler.get_search_mut(kind).is_none() {
        return Ok(true);
    }
    let types: &[_] = match kind {
        SearchKind::Chats => &[ConversationType::DirectMessage, ConversationType::GroupChat],
        // A hit does not show whether it is in a chat, which this watch leaves out.
        _ if scheduler.watches_all_spaces && scheduler.chat_search.is_none() => {
            &[ConversationType::NamedSpace]
        }
        SearchKind::Spaces => &[],
    };
    let query = SearchMessagesRequest::new(
        SearchParameters::new().conversation_types(types.iter().cloned()),
    );

    let mut listing = match Listing::open(context, Subject::Hints(kind), query.into()).await {
        Ok(listing) => listing,
        Err(error) => return report_failed_search(context, error).await.map(|()| false),
    };
    loop {
        match listing.read_window(context).await {
            Ok(true) => return Ok(true),
            // A backlog's first messages need not wait for the rest of the search.
            Ok(false) => list_due_conversations(context).await?,
            Err(error) => return report_failed_search(context, error).await.map(|()| false),
        }
    }
}

async fn list_due_conversations(context: &mut PollContext) -> Result<()> {
    for id in context.state.scheduler.list_due_ids() {
        let conversation = ConversationId::unchecked(&id);
        let query = ListMessagesRequest::new(&conversation).into();
        let result = match Listing::open(context, Subject::Conversation(&id), query).await {
            Ok(listing) => listing.read_to_end(context).await,
            Err(error) => Err(error),
        };
        let Err(error) = result else { continue };

        let Some(entry) = context.state.scheduler.finish_listing(&id) else { continue };
        let (was_lost, is_rejection) = (entry.is_lost, is_rejection(&error));
        let skipped_polls = entry.record_failure(is_rejection);
        if !is_rejection && !is_retryable(&error) {
            return Err(error);
        } else if !is_rejection {
            report_retry(context, error, skipped_polls).await;
        } else if !was_lost {
            context.emit(WatchEvent::LostAccess { conversation, error }).await;
        }
    }
    Ok(())
}

/// Returns an error that neither a retry nor an approval can fix.
async fn report_failed_search(context: &mut PollContext, error: Error) -> Result<()> {
    if !is_retryable(&error) && !is_unapproved(&error) {
        return Err(error);
    }
    if error.kind() == ErrorKind::ApprovalDenied {
        context.search_pause = DENIED_SEARCH_PAUSE;
    }
    report_retry(context, error, context.search_pause).await;
    Ok(())
}

/// Yields `Retrying` for a listing that a later poll repeats.
async fn report_retry(context: &mut PollContext, error: Error, skipped_polls: u32) {
    let retry_after = get_retry_after(&error);
    let delay = context.state.settings.get_poll_delay(1) * (skipped_polls + 1) + retry_after;
    // The next conversation's first failure gets a quick retry again.
    context.failure_count = 0;
    context.emit(WatchEvent::Retrying { error, delay }).await;
    sleep(retry_after).await;
}
