//! One of many watched conversations: its position, its hint and its backoff. No I/O.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::position::Position;
use crate::{
    clock::{Clocks, subtract},
    model::proto_json::is_unset,
};

/// After this many failures, a rejected conversation waits for a hint or a round-robin read.
const MAX_REJECTIONS: u32 = 6;
const MAX_SKIPPED_POLLS: u32 = 16;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Entry {
    #[serde(skip_serializing_if = "is_unset")]
    pub position: Position,
    /// The last hint, or the Unix epoch for a space that was listed without one.
    #[serde(skip_serializing_if = "is_unset")]
    pub hint: Option<Timestamp>,
    /// The number of the poll that last tried to list it.
    #[serde(rename = "poll", skip_serializing_if = "is_unset")]
    pub last_poll: u64,
    #[serde(skip_serializing_if = "is_unset")]
    pub is_due: bool,
    /// The search for direct messages and group chats found it.
    #[serde(skip_serializing_if = "is_unset")]
    pub is_chat: bool,
    /// `LostAccess` has been yielded, and no listing has succeeded since.
    #[serde(skip_serializing_if = "is_unset")]
    pub is_lost: bool,
    #[serde(skip_serializing_if = "is_unset")]
    pub failure_count: u32,
    /// The local time at which `set_conversations` added it, until a response converts that time to
    /// its watermark.
    #[serde(skip_serializing_if = "is_unset")]
    pub added_at: Option<Timestamp>,
}

impl Entry {
    /// Records a hint from the list of spaces.
    pub fn observe_hint(&mut self, hint: Timestamp, start: Timestamp) {
        match self.hint.replace(hint) {
            Some(_) => self.is_due = true,
            // The space is back in the list, so access has probably returned.
            None if self.is_lost => {
                self.failure_count = 0;
                self.is_due = true;
            }
            None => self.is_due |= self.position.is_behind(hint, start),
        }
    }

    pub fn has_exhausted_retries(&self) -> bool {
        self.is_lost && self.failure_count >= MAX_REJECTIONS
    }

    /// How many polls skip it after `last_poll`.
    pub fn count_skipped_polls(&self) -> u32 {
        match self.failure_count.checked_sub(1) {
            Some(exponent) if !self.has_exhausted_retries() => {
                2u32.saturating_pow(exponent).min(MAX_SKIPPED_POLLS)
            }
            _ => 0,
        }
    }

    /// Whether one more listing would rule out late messages, and let the position forget its ids.
    pub fn has_elapsed_overlap(&self, horizon: Timestamp) -> bool {
        !self.is_lost && self.position.get_newest_time().is_some_and(|time| time < horizon)
    }

    /// `clocks` are from the start of the listing.
    pub fn record_success(&mut self, clocks: Clocks, overlap: Duration, start: Timestamp) {
        let horizon = subtract(clocks.date.unwrap_or(clocks.local), overlap);
        let is_recent = |hint| (horizon..=clocks.max_server_time()).contains(&hint);
        self.is_due =
            self.hint.is_some_and(|hint| is_recent(hint) && self.position.is_behind(hint, start));
        self.is_lost = false;
        self.failure_count = 0;
    }

    /// Returns how many polls will skip it.
    pub fn record_failure(&mut self, is_rejection: bool) -> u32 {
        self.is_lost |= is_rejection;
        self.failure_count = self.failure_count.saturating_add(1);
        self.is_due = !self.has_exhausted_retries();
        self.count_skipped_polls()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_time(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    #[test]
    fn backoff_doubles_to_16_polls_and_only_rejections_end_it() {
        for (is_rejection, last) in [(false, Some(16)), (true, None)] {
            let mut entry = Entry::default();
            let skipped_polls = [(); 6].map(|()| {
                let poll_count = entry.record_failure(is_rejection);
                entry.is_due.then_some(poll_count)
            });
            assert_eq!(skipped_polls, [Some(1), Some(2), Some(4), Some(8), Some(16), last]);
        }
    }

    #[test]
    fn hint_without_a_message_is_awaited_for_the_overlap_unless_it_is_in_the_future() {
        let start = build_time(1000);
        for (hint, expected) in [(1060, [true, true, false]), (999_999, [false; 3])] {
            let mut entry = Entry::default();
            entry.observe_hint(build_time(hint), start);
            assert!(entry.is_due);
            let is_due = [1060, 1360, 1361].map(|second| {
                let clocks = Clocks { local: build_time(second), date: Some(build_time(second)) };
                entry.record_success(clocks, Duration::from_secs(300), start);
                entry.is_due
            });
            assert_eq!(is_due, expected);
        }
    }
}
