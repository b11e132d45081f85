//! Reads a query in time order, whatever order the server returns.
//!
//! The reader fetches one *window* of time after another. A window starts at the reader's position
//! and extends in the reading direction, and the first is the entire range.
//!
//! - If a window ends within its *cap*, its messages are sorted and returned, and the position moves
//!   past the window.
//! - Otherwise the window has *overflowed*. Its messages are dropped, and a narrower window follows.
//!   Messages that share one time are never divided, so the narrowest window has no cap.
//!
//! So the cost of a read follows the size of its result. A list that is read newest first needs no
//! windows: that is its documented order, and its pages are returned as they come.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{
    list_reader::ListReader,
    order::OrderTracker,
    planner::{MAX_CAP, Planner},
    query::MessageQuery,
    range::{Direction, TimeRange},
};
use crate::{
    client::Call,
    error::{Error, Result},
    model::ChatMessage,
    retry::RetryMode,
    tools::{Paged, get_message_key},
    transport::Timing,
};

/// The result of one request.
#[derive(Default)]
pub(crate) struct WindowStep {
    /// The next messages in time order. It is empty until a window is complete.
    pub messages: Vec<ChatMessage>,
    /// `None` if the server rejected the request's page token.
    pub timing: Option<Timing>,
}

pub(crate) struct WindowReader {
    call: Call<MessageQuery>,
    direction: Direction,
    /// The part of the query's range that no complete window has covered.
    range: TimeRange,
    window: Window,
    planner: Planner,
    /// The time of the last message that was returned before its window was complete.
    streamed_time: Option<Timestamp>,
    /// How many messages of the complete windows had arrived during the read.
    arrival_count: usize,
    /// Messages with no time, by id, because several windows may return the same one.
    untimed: BTreeMap<String, ChatMessage>,
    is_finished: bool,
    is_withheld: bool,
}

struct Window {
    range: TimeRange,
    reader: ListReader<MessageQuery>,
    /// The messages in `range` that have not been returned, in the server's order.
    messages: Vec<ChatMessage>,
    order: OrderTracker,
}

impl Window {
    fn open(call: Call<MessageQuery>, range: TimeRange) -> Self {
        let reader = ListReader::new(call.map(|query| query.with_range(range)));
        Self { range, reader, messages: Vec::new(), order: OrderTracker::default() }
    }

    fn list_times(&self) -> Vec<Timestamp> {
        self.messages.iter().filter_map(|message| message.create_time).collect()
    }

    fn count_arrivals(&self) -> usize {
        let times = self.messages.iter().filter_map(|message| message.create_time);
        times.filter(|&time| self.reader.start.is_arrival(time)).count()
    }
}

impl WindowReader {
    /// A reader whose first window has the largest cap, so that a usual read costs nothing extra.
    pub fn new(call: Call<MessageQuery>, direction: Direction) -> Self {
        let range = call.request.get_range();
        Self::with_first_cap(call, direction, range, MAX_CAP)
    }

    /// A reader of `range` whose first cap is `page_count` pages, so that it makes progress even if
    /// it is often restarted.
    pub fn resume(
        call: Call<MessageQuery>,
        direction: Direction,
        range: TimeRange,
        page_count: usize,
    ) -> Self {
        let cap = page_count * call.request.get_page_size() as usize;
        Self::with_first_cap(call, direction, range, cap)
    }

    fn with_first_cap(
        call: Call<MessageQuery>,
        direction: Direction,
        range: TimeRange,
        cap: usize,
    ) -> Self {
        let call = call.map(MessageQuery::with_page_size);
        Self {
            window: Window::open(call.clone(), range),
            planner: Planner::new(direction, call.request.get_page_size() as usize, cap),
            call: Call { answer: None, retry_mode: RetryMode::IgnoreBudget, ..call },
            direction,
            range,
            streamed_time: None,
            arrival_count: 0,
            untimed: BTreeMap::new(),
            is_finished: false,
            is_withheld: false,
        }
    }

    /// Fetches one page. `max_items` is how many more messages the caller needs. It can be called
    /// again after a failed request.
    pub async fn read_page(&mut self, max_items: usize) -> Result<WindowStep> {
        self.call.request.validate_for_ranges().map_err(|error| self.call.label_error(error))?;
        // A full page costs the same one request as a smaller one.
        let fetched = match self.window.reader.read_page(usize::MAX).await {
            Ok(fetched) => fetched,
            // A narrower window needs fewer tokens.
            Err(error) if error.is_page_token_refused() && self.can_narrow() => {
                self.narrow_window();
                return Ok(WindowStep::default());
            }
            Err(error) => return Err(error),
        };
        let timing = Some(fetched.timing);
        self.is_withheld |= self.window.reader.pager.completeness.is_withheld;
        for message in fetched.into_new_items() {
            self.insert_message(message)?;
        }

        let held_count = self.window.messages.len();
        let mut messages = Vec::new();
        if self.window.reader.pager.is_finished {
            messages = self.complete_window(max_items);
        } else if self.is_in_documented_order() {
            messages = self.stream_messages();
        } else if self.streamed_time.is_some() && held_count >= MAX_CAP {
            return Err(self.build_order_error());
        } else if held_count >= self.planner.get_cap(max_items) && self.can_narrow() {
            self.narrow_window();
        }
        Ok(WindowStep { messages, timing })
    }

    /// Whether there is nothing left to fetch.
    pub fn is_finished(&self) -> bool {
        self.is_finished
    }

    pub fn is_withheld(&self) -> bool {
        self.is_withheld
    }

    /// The time of the newest message that the server has returned.
    pub fn get_newest_time(&self) -> Option<Timestamp> {
        self.window.reader.start.get_newest_time()
    }

    /// A range that has every message that has not been returned.
    pub fn get_remaining_range(&self) -> TimeRange {
        self.range
    }

    fn insert_message(&mut self, message: ChatMessage) -> Result<()> {
        let Some(time) = message.create_time else {
            self.untimed.insert(get_message_key(&message).into_owned(), message);
            return Ok(());
        };
        if !self.window.range.contains(time) {
            return Ok(());
        }
        if self.streamed_time.is_some_and(|streamed_time| time > streamed_time) {
            return Err(self.build_order_error());
        }
        self.planner.observe_time(time);
        self.window.order.observe(Some(time));
        self.window.messages.push(message);
        Ok(())
    }

    fn is_in_documented_order(&self) -> bool {
        self.direction == Direction::NewestFirst
            && self.call.request.is_newest_first()
            && !self.window.order.is_unordered
    }

    /// Returns the held messages of a list, once their times have shown that it runs newest first.
    fn stream_messages(&mut self) -> Vec<ChatMessage> {
        if !self.window.order.is_descending() {
            return Vec::new();
        }
        self.streamed_time = self.window.order.last_time;
        self.take_sorted_messages()
    }

    /// After streaming, only the rest of this window can show whether a message was skipped.
    fn can_narrow(&self) -> bool {
        self.streamed_time.is_none()
            && !self.window.messages.is_empty()
            && self.planner.can_narrow(self.window.range)
    }

    fn narrow_window(&mut self) {
        let held_count = self.window.messages.len();
        self.exclude_arrivals();
        let window_range = if self.window.messages.len() < held_count {
            // The window may have overflowed only because of the arrivals.
            self.window.range.with_max_end(self.range.end)
        } else {
            self.planner.plan_after_overflow(self.range, &self.window.list_times())
        };
        self.open_window(window_range);
    }

    /// Moves the position past the window, and returns its messages.
    fn complete_window(&mut self, max_items: usize) -> Vec<ChatMessage> {
        let is_last_window = self.window.range == self.range;
        // A search that stalled has read only up to this end.
        if !self.call.request.is_newest_first() {
            self.lower_end(self.window.reader.get_added_end_time());
        }
        if !is_last_window {
            self.exclude_arrivals();
        }
        self.arrival_count += self.window.count_arrivals();
        let times = self.window.list_times();
        let mut messages = self.take_sorted_messages();

        match self.direction {
            Direction::OldestFirst => self.range.start = self.window.range.end.or(self.range.start),
            Direction::NewestFirst => self.range = self.range.with_max_end(self.window.range.start),
        }
        self.is_finished = is_last_window || self.range.is_empty();
        self.streamed_time = None;
        if !self.is_finished {
            let max_items = max_items.saturating_sub(messages.len());
            let range = self.planner.plan_after_completion(
                self.range,
                self.window.range,
                &times,
                max_items,
            );
            self.open_window(range);
        }

        // A message with no time counts as the oldest.
        if self.direction == Direction::OldestFirst {
            messages.splice(0..0, std::mem::take(&mut self.untimed).into_values());
        } else if self.is_finished {
            messages.extend(std::mem::take(&mut self.untimed).into_values().rev());
        }
        messages
    }

    /// Ends the range where the read began, if that is known, so that arrivals cannot keep it going.
    fn exclude_arrivals(&mut self) {
        let arrival_count = self.arrival_count + self.window.count_arrivals();
        self.lower_end(self.window.reader.start.get_range_end(arrival_count));
    }

    fn lower_end(&mut self, end: Option<Timestamp>) {
        let Some(end) = end else { return };
        self.range = self.range.with_max_end(Some(end));
        self.window.messages.retain(|message| message.create_time.is_some_and(|time| time < end));
    }

    fn open_window(&mut self, range: TimeRange) {
        let (start, is_unordered) = (self.window.reader.start, self.window.order.is_unordered);
        // An end that has been lowered to the start would make the request invalid.
        let range =
            TimeRange { end: range.end.map(|end| end.max(range.start.unwrap_or(end))), ..range };
        self.window = Window::open(self.call.clone(), range);
        self.window.reader.start = start;
        // A short page of a list in another order can run newest first by chance.
        self.window.order.is_unordered = is_unordered;
    }

    /// Messages with one time follow their ids.
    fn take_sorted_messages(&mut self) -> Vec<ChatMessage> {
        let direction = self.direction;
        let mut messages = std::mem::take(&mut self.window.messages);
        // Sorting by a cached key moves each message once.
        messages.sort_by_cached_key(|message| direction.get_rank(message.create_time));
        for ties in messages.chunk_by_mut(|a, b| a.create_time == b.create_time) {
            ties.sort_by_cached_key(|message| get_message_key(message).into_owned());
            if direction == Direction::NewestFirst {
                ties.reverse();
            }
        }
        messages
    }

    fn build_order_error(&self) -> Error {
        let message =
            "the server stopped listing newest first after some messages had been yielded";
        let hint = "Read this conversation with `oldest_first()`, which assumes no order.";
        self.call.label_error(Error::protocol(message).with_hint(hint))
    }
}
