//! The poll loop.

use std::collections::HashMap;

use tokio::time::{Instant, sleep, sleep_until};

use super::{
    backoff::{get_retry_after, is_rejection, is_retryable},
    checkpoint::WatchState,
    clock::Clocks,
    context::{PageRetries, PollContext},
    entry::Entry,
    event::WatchEvent,
    listing::list_messages,
    scheduler::SpaceList,
};
use crate::{
    error::{Error, Result},
    model::ConversationId,
    pagination::TokenPager,
    runtime::get_runtime_handle,
    tools::{ListMessagesRequest, SearchConversationsRequest},
};

/// Emits events until an error ends the watch, and returns that.
pub(super) async fn run_polls(context: &mut PollContext) -> Error {
    if let Err(error) = get_runtime_handle().and_then(|_| context.state.validate()) {
        return error;
    }
    sleep(context.state.get_remaining_delay()).await;
    loop {
        let result = match context.state.is_single_query() {
            true => list_query(context).await.map(|()| true),
            false => poll_conversations(context).await,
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

async fn list_query(context: &mut PollContext) -> Result<()> {
    let Some(query) = context.state.query.clone() else { return Ok(()) };
    list_messages(context, &query.0, None, context.state.position.clone()).await
}

/// Returns whether the watch has caught up.
async fn poll_conversations(context: &mut PollContext) -> Result<bool> {
    let list = fetch_space_list(context).await?;
    let WatchState { settings, start, scheduler, .. } = &mut context.state;
    scheduler.observe_spaces(&list, settings.overlap, start);
    if !list.is_complete && scheduler.space_discovery.is_some() {
        context.emit(WatchEvent::Withheld { conversation: None }).await;
    }
    let search_result = list_query(context).await;
    let has_searched = search_result.is_ok();
    if let Err(error) = search_result {
        report_skipped_listing(context, error, 0).await?;
    }

    let server_time = list.clocks.get_earlier().max(context.newest_time);
    for id in context.state.scheduler.plan_poll(&list, server_time, context.state.settings) {
        // A new estimate of the start may have shown that its hint is old.
        let entry = context.state.scheduler.entries.get(&id).filter(|entry| entry.is_due);
        let Some(Entry { position, is_lost: was_lost, .. }) = entry.cloned() else { continue };
        let conversation = ConversationId::unchecked(&id);
        let query = ListMessagesRequest::new(&conversation).into();
        let Err(error) = list_messages(context, &query, Some(&id), position).await else {
            continue;
        };
        let is_rejection = is_rejection(&error);
        let entry = context.state.scheduler.finish_listing(&id);
        let skipped_polls = entry.map_or(0, |entry| entry.record_failure(is_rejection));
        if !is_rejection {
            report_skipped_listing(context, error, skipped_polls).await?;
        } else if !was_lost {
            context.emit(WatchEvent::LostAccess { conversation, error }).await;
        }
    }
    Ok(has_searched && !context.state.scheduler.has_failed_listing())
}

/// The list is empty, and takes no request, if the watch has only one conversation.
async fn fetch_space_list(context: &mut PollContext) -> Result<SpaceList> {
    let mut hints = HashMap::new();
    let mut clocks = None;
    let mut pager = TokenPager::new(context.build_call(SearchConversationsRequest::new()));
    while context.state.scheduler.needs_space_list() && !pager.is_finished {
        let page = context.fetch_page(PageRetries::Persistent, &mut pager).await?;
        clocks.get_or_insert(context.observe_response(page.timing, None));
        hints.extend(page.into_new_items().into_iter().filter_map(|space| {
            Some((space.conversation_id?.to_string(), space.last_active_timestamp))
        }));
    }
    let is_complete = !pager.completeness.is_incomplete();
    Ok(SpaceList { hints, is_complete, clocks: clocks.unwrap_or_else(Clocks::from_local) })
}

/// Yields `Retrying` for a listing that a later poll repeats. Returns an error that no retry can fix.
async fn report_skipped_listing(
    context: &mut PollContext,
    error: Error,
    skipped_polls: u32,
) -> Result<()> {
    if !is_retryable(&error) {
        return Err(error);
    }
    let retry_after = get_retry_after(&error);
    let delay = context.state.settings.get_poll_delay(1) * (skipped_polls + 1) + retry_after;
    // The next conversation's first failure gets a quick retry again.
    context.failure_count = 0;
    context.emit(WatchEvent::Retrying { error, delay }).await;
    sleep(retry_after).await;
    Ok(())
}
