//! Reads one query, conversation or search for hints from its position, and moves the position.

use jiff::{SignedDuration, Timestamp};

use super::{
    checkpoint::WatchState,
    context::{PageRetries, PollContext},
    event::WatchEvent,
    hint_search::SearchKind,
    position::Position,
};
use crate::{
    clock::{Clocks, TOLERANCE, add, subtract},
    error::Result,
    model::ChatMessage,
    pagination::{Direction, MessageQuery, WindowReader, WindowStep},
    tools::{Tool, get_message_key},
};

/// The cap of a listing's first window. It covers the overlap of a busy conversation, and is small
/// enough for a backlog to progress between restarts.
const FIRST_WINDOW_PAGES: usize = 4;

/// Whose position a listing moves.
#[derive(Clone, Copy)]
pub(super) enum Subject<'a> {
    /// The one query of the watch.
    Query,
    Conversation(&'a str),
    Hints(SearchKind),
}

impl<'a> Subject<'a> {
    fn get_id(self) -> Option<&'a str> {
        if let Self::Conversation(id) = self { Some(id) } else { None }
    }

    fn get_position(self, state: &mut WatchState) -> Option<&mut Position> {
        match self {
            Self::Query => Some(&mut state.position),
            Self::Conversation(id) => Some(&mut state.scheduler.entries.get_mut(id)?.position),
            Self::Hints(kind) => Some(&mut state.scheduler.get_search_mut(kind)?.position),
        }
    }
}

pub(super) struct Listing<'a> {
    subject: Subject<'a>,
    query: MessageQuery,
    reader: WindowReader,
    /// The messages of the first response, until they are processed.
    first_messages: Vec<ChatMessage>,
    /// From when the first request was sent.
    clocks: Clocks,
    /// Every message before this time is assumed to have been visible to the first request.
    horizon: Option<Timestamp>,
}

impl<'a> Listing<'a> {
    /// Fetches the first page.
    pub async fn open(
        context: &mut PollContext,
        subject: Subject<'a>,
        query: MessageQuery,
    ) -> Result<Self> {
        let earlier_time = context.newest_time;
        let (reader, step) = if context.has_local_times {
            open_undecided_reader(context, subject, &query).await?
        } else {
            let start = context.state.start.get_time();
            let threshold = subject
                .get_position(&mut context.state)
                .map_or(start, |it| it.get_threshold(start));
            open_reader(context, subject, &query, threshold).await?
        };

        let clocks = step.timing.map_or_else(Clocks::from_local, Clocks::from_request);
        let newest_time = earlier_time.into_iter().chain(reader.get_newest_time()).max();
        let overlap = context.state.settings.overlap;
        let horizon = clocks.min_server_time(newest_time).map(|time| subtract(time, overlap));
        Ok(Self { subject, query, reader, first_messages: step.messages, clocks, horizon })
    }

    /// Processes the next window that has messages. Returns whether the listing is finished.
    pub async fn read_window(&mut self, context: &mut PollContext) -> Result<bool> {
        let mut messages = std::mem::take(&mut self.first_messages);
        while messages.is_empty() && !self.reader.is_finished() {
            messages = fetch_step(context, self.subject, &mut self.reader).await?.messages;
        }
        for message in messages {
            self.process_message(context, message).await;
        }

        if self.reader.is_finished() {
            self.finish(context).await;
        }
        Ok(self.reader.is_finished())
    }

    pub async fn read_to_end(mut self, context: &mut PollContext) -> Result<()> {
        loop {
            let is_finished = self.read_window(context).await?;
            if is_finished {
                return Ok(());
            }
        }
    }

    async fn process_message(&self, context: &mut PollContext, message: ChatMessage) {
        let start = context.state.start.get_time();
        let Some(position) = self.subject.get_position(&mut context.state) else { return };
        // A message with no time is remembered for as long as listings return it.
        let time = message.create_time.unwrap_or(self.clocks.max_server_time());
        let is_new = position.try_record(&get_message_key(&message), time, start);
        if !is_new {
            return;
        }
        // Messages come in order, so a backlog's ids are forgotten as it is yielded.
        if let (Some(horizon), Some(time)) = (self.horizon, message.create_time) {
            position.advance(horizon.min(time), start);
        }

        match self.subject {
            Subject::Hints(kind) => context.state.scheduler.observe_hit(kind, &message, start),
            _ => context.emit(WatchEvent::Message(message)).await,
        }
    }

    async fn finish(&self, context: &mut PollContext) {
        let (state, is_withheld) = (&mut context.state, self.reader.is_withheld());
        let start = state.start.get_time();
        if let Some(position) = self.subject.get_position(state) {
            // After withheld results, every later listing would otherwise ask for them again.
            let limit = if is_withheld { self.horizon } else { position.get_watermark_limit() };
            if let (Some(horizon), Some(limit)) = (self.horizon, limit) {
                position.advance(horizon.min(limit), start);
            }
        }

        match self.subject {
            Subject::Query => {}
            Subject::Conversation(id) => {
                if let Some(entry) = state.scheduler.finish_listing(id) {
                    entry.record_success(self.clocks, state.settings.overlap, start);
                }
            }
            Subject::Hints(kind) => {
                if let Some(search) = state.scheduler.get_search_mut(kind) {
                    search.completed_watermark = search.position.watermark;
                }
            }
        }
        if is_withheld {
            context.emit(WatchEvent::Withheld { conversation: self.query.conversation() }).await;
        }
    }
}

/// Opens the reader of a listing whose first response must decide the start.
async fn open_undecided_reader(
    context: &mut PollContext,
    subject: Subject<'_>,
    query: &MessageQuery,
) -> Result<(WindowReader, WindowStep)> {
    let measure_offset = |context: &PollContext, (reader, step): &(WindowReader, WindowStep)| {
        let newest_time = reader.get_newest_time().into_iter();
        step.timing.map(|it| context.origin.measure_offset(it, newest_time)).unwrap_or_default()
    };
    let get_threshold =
        |context: &PollContext, offset| context.state.get_threshold(subject.get_id(), offset);

    let mut start_time = subtract(get_threshold(context, SignedDuration::ZERO), TOLERANCE);
    let mut opened = open_reader(context, subject, query, start_time).await?;
    // If `Date` is the earlier clock, only the messages since that time can prove it slow.
    let earliest_time = get_threshold(context, measure_offset(context, &opened));
    if earliest_time < start_time {
        start_time = subtract(earliest_time, TOLERANCE);
        opened = open_reader(context, subject, query, start_time).await?;
    }
    let offset = measure_offset(context, &opened);
    let threshold = get_threshold(context, offset);
    context.convert_local_times(offset);

    let is_wasteful = threshold > add(start_time, 2 * TOLERANCE) && !opened.0.is_finished();
    if threshold < start_time || is_wasteful {
        opened = open_reader(context, subject, query, threshold).await?;
    }
    Ok(opened)
}

async fn open_reader(
    context: &mut PollContext,
    subject: Subject<'_>,
    query: &MessageQuery,
    start_time: Timestamp,
) -> Result<(WindowReader, WindowStep)> {
    let mut call = context.build_call(query.clone());
    call.request.set_bounds(Some(start_time), None);
    let range = call.request.get_range();
    let mut reader = WindowReader::resume(call, Direction::OldestFirst, range, FIRST_WINDOW_PAGES);
    let step = fetch_step(context, subject, &mut reader).await?;
    Ok((reader, step))
}

async fn fetch_step(
    context: &mut PollContext,
    subject: Subject<'_>,
    reader: &mut WindowReader,
) -> Result<WindowStep> {
    let retries =
        if matches!(subject, Subject::Query) { PageRetries::Persistent } else { PageRetries::Once };
    let step = context.fetch_page(retries, reader).await?;
    if let (Some(timing), Some(newest_time)) = (step.timing, reader.get_newest_time()) {
        context.observe_message_time(timing, newest_time);
    }
    Ok(step)
}
