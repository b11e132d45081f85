//! Reads one query or conversation from its position, and moves the position.

use std::task::Context;

use jiff::Timestamp;

use super::{
    clock::{Clocks, TOLERANCE, add, get_successor, subtract},
    context::{PageRetries, PollContext},
    event::WatchEvent,
    position::Position,
};
use crate::{
    error::Result,
    pagination::{Direction, MessageQuery, OrderedReader},
    tools::{Tool, get_message_key},
};

/// How often a listing begins again because its first response moved the watch's start.
const MAX_RESTARTS: u32 = 3;

/// Lists the state's own query, or else the scheduler's conversation `id`.
pub(super) async fn list_messages(
    context: &mut PollContext,
    query: &MessageQuery,
    id: Option<&str>,
    mut position: Position,
) -> Result<()> {
    let first_watermark = position.watermark;
    let earlier_time = context.newest_time;
    let (mut reader, start_time, clocks) = open_reader(context, query, &position).await?;
    // Every message before the horizon is assumed to have been visible to the first request.
    let server_time = clocks.get_earlier().max(earlier_time).max(reader.get_newest_time());
    let horizon = server_time.map(|time| subtract(time, context.state.settings.overlap));
    loop {
        while let Some(message) = reader.ready.pop_front() {
            let state = &mut context.state;
            // A message with no time is remembered for as long as listings return it.
            let time = message.create_time.unwrap_or(clocks.get_later());
            if !position.try_record(&get_message_key(&message), time, &state.start) {
                continue;
            }
            // Messages come in order, so a backlog's ids are forgotten as it is yielded.
            position.advance(horizon.min(message.create_time), &state.start);
            if id.is_none() && !state.is_single_query() {
                state.scheduler.observe_hit(&message, first_watermark, &state.start);
            } else {
                state.set_position(id, position.clone());
                context.emit(WatchEvent::Message(message)).await;
            }
        }
        if fetch_messages(context, &mut reader).await?.is_none() {
            break;
        }
    }

    let state = &mut context.state;
    let is_withheld = reader.get_completeness().is_withheld;
    position.limit_start(reader.get_newest_time().map_or(start_time, get_successor));
    // Otherwise every later listing would ask for the withheld results again.
    let limit = if is_withheld { horizon } else { position.get_watermark_limit() };
    position.advance(horizon.min(limit), &state.start);
    state.set_position(id, position);
    if let Some(entry) = id.and_then(|id| state.scheduler.finish_listing(id)) {
        entry.record_success(clocks, state.settings.overlap, &state.start);
    }
    if is_withheld {
        context.emit(WatchEvent::Withheld { conversation: query.conversation() }).await;
    }
    Ok(())
}

/// Fetches the first page. Also returns its start time, and the clocks when it was requested.
async fn open_reader(
    context: &mut PollContext,
    query: &MessageQuery,
    position: &Position,
) -> Result<(OrderedReader, Timestamp, Clocks)> {
    let mut restart_count = 0;
    loop {
        let start_time = position.get_listing_start(&context.state.start);
        let mut call = context.build_call(query.clone());
        call.request.set_bounds(Some(start_time), None);
        let mut reader = OrderedReader::new(call, Direction::OldestFirst);
        let clocks = fetch_messages(context, &mut reader).await?.unwrap_or_else(Clocks::from_local);
        let required_time = position.get_listing_start(&context.state.start);
        let is_wasteful = required_time > add(start_time, TOLERANCE) && !reader.has_fetched_all();
        if (required_time >= start_time && !is_wasteful) || restart_count == MAX_RESTARTS {
            return Ok((reader, start_time, clocks));
        }
        restart_count += 1;
    }
}

/// Fetches one page, or returns `None` if none is left.
async fn fetch_messages(
    context: &mut PollContext,
    reader: &mut OrderedReader,
) -> Result<Option<Clocks>> {
    let retries =
        if context.state.is_single_query() { PageRetries::Persistent } else { PageRetries::Once };
    let poll_page = |cx: &mut Context<'_>| reader.poll_page(cx, usize::MAX);
    let timing = context.fetch_page(retries, poll_page).await?;
    Ok(timing.map(|timing| context.observe_response(timing, reader.get_newest_time())))
}
