//! Reads one query or conversation from its position, and moves the position.

use jiff::Timestamp;

use super::{
    clock::{Clocks, TOLERANCE, add, get_successor, subtract},
    context::{PageRetries, PollContext},
    event::WatchEvent,
    position::Position,
};
use crate::{
    error::Result,
    model::ChatMessage,
    pagination::{Direction, MessageQuery, WindowReader},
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
    let (mut reader, mut messages, start_time, clocks) =
        open_reader(context, query, &position).await?;
    // Every message before the horizon is assumed to have been visible to the first request.
    let server_time = clocks.get_earlier().max(earlier_time).max(reader.get_newest_time());
    let horizon = server_time.map(|time| subtract(time, context.state.settings.overlap));
    loop {
        for message in messages {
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
        if reader.is_finished() {
            break;
        }
        (messages, _) = fetch_messages(context, &mut reader).await?;
    }

    let state = &mut context.state;
    let is_withheld = reader.is_withheld();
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
) -> Result<(WindowReader, Vec<ChatMessage>, Timestamp, Clocks)> {
    let mut restart_count = 0;
    loop {
        let start_time = position.get_listing_start(&context.state.start);
        let mut call = context.build_call(query.clone());
        call.request.set_bounds(Some(start_time), None);
        let mut reader = {
            let range = call.request.get_range();
            WindowReader::resume(call, Direction::OldestFirst, range, 4)
        };
        let (messages, clocks) = fetch_messages(context, &mut reader).await?;
        let clocks = clocks.unwrap_or_else(Clocks::from_local);
        let required_time = position.get_listing_start(&context.state.start);
        let is_wasteful = required_time > add(start_time, TOLERANCE) && !reader.is_finished();
        if (required_time >= start_time && !is_wasteful) || restart_count == MAX_RESTARTS {
            return Ok((reader, messages, start_time, clocks));
        }
        restart_count += 1;
    }
}

/// Fetches one page, or returns `None` if none is left.
async fn fetch_messages(
    context: &mut PollContext,
    reader: &mut WindowReader,
) -> Result<(Vec<ChatMessage>, Option<Clocks>)> {
    let retries =
        if context.state.is_single_query() { PageRetries::Persistent } else { PageRetries::Once };
    let step = context.fetch_page(retries, reader).await?;
    let clocks =
        step.timing.map(|timing| context.observe_response(timing, reader.get_newest_time()));
    Ok((step.messages, clocks))
}
