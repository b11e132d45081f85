//! What a watch has yielded from one query or conversation. No I/O.

use std::time::Duration;

use jiff::Timestamp;
use rpds::RedBlackTreeMapSync;
use serde::{Deserialize, Serialize};

use crate::clock::add;

/// How far the watermark may pass the newest message, so that listings stop returning that message.
const MAX_OVERSHOOT: Duration = Duration::from_millis(2);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Position {
    /// Every earlier message has been yielded, or is too old. `None` stands for the watch's start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub watermark: Option<Timestamp>,
    /// The ids that have been yielded since the watermark, with their times.
    #[serde(skip_serializing_if = "RedBlackTreeMapSync::is_empty")]
    pub seen: RedBlackTreeMapSync<String, Timestamp>,
    /// From a checkpoint of version 2: lower ids at the watermark have been yielded too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_id: Option<String>,
}

/// In each method, `start` is the time of the watch's start.
impl Position {
    /// A position at `time`, or at the watch's start if that is later.
    pub fn new(time: Option<Timestamp>, start: Timestamp) -> Self {
        Self { watermark: time.filter(|time| *time > start), ..Self::default() }
    }

    /// The time before which no message is new.
    pub fn get_threshold(&self, start: Timestamp) -> Timestamp {
        self.watermark.unwrap_or(start)
    }

    /// The time of the newest message that the watermark has not passed.
    pub fn get_newest_time(&self) -> Option<Timestamp> {
        self.seen.values().copied().max()
    }

    /// Whether a message with this time would be later than everything so far.
    pub fn is_behind(&self, time: Timestamp, start: Timestamp) -> bool {
        time >= self.get_threshold(start)
            && self.get_newest_time().is_none_or(|newest| time > newest)
    }

    pub fn is_new(&self, id: &str, time: Timestamp, start: Timestamp) -> bool {
        let first_id = self.first_id.as_deref().unwrap_or_default();
        (time, id) >= (self.get_threshold(start), first_id) && !self.seen.contains_key(id)
    }

    /// Records a message. Returns whether it is new.
    pub fn try_record(&mut self, id: &str, time: Timestamp, start: Timestamp) -> bool {
        let is_new = self.is_new(id, time, start);
        if is_new || self.seen.get(id).is_some_and(|recorded| *recorded < time) {
            self.seen.insert_mut(id.to_owned(), time);
        }
        is_new
    }

    /// Moves the watermark up to `time`, and forgets the ids before it.
    pub fn advance(&mut self, time: Timestamp, start: Timestamp) {
        if time > self.get_threshold(start) {
            let recent = self.seen.iter().filter(|(_, created)| **created >= time);
            let seen = recent.map(|(id, created)| (id.clone(), *created)).collect();
            *self = Self { watermark: Some(time), seen, first_id: None };
        }
    }

    /// The latest safe watermark: just past the newest message. A listing of an empty range costs no
    /// more than a shorter one.
    pub fn get_watermark_limit(&self) -> Option<Timestamp> {
        self.get_newest_time().map(|time| add(time, MAX_OVERSHOOT))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_time(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn select_new(position: &mut Position, start: i64, seconds: &[i64]) -> Vec<i64> {
        let is_new = |&second: &i64| {
            position.try_record(&format!("m{second}"), build_time(second), build_time(start))
        };
        seconds.iter().copied().filter(is_new).collect()
    }

    #[test]
    fn message_is_new_once_and_only_from_the_start() {
        let mut position = Position::default();
        assert_eq!(select_new(&mut position, 10, &[12, 9, 10, 12, 11, 11]), [12, 10, 11]);
    }

    #[test]
    fn watermark_forgets_ids_and_stops_just_past_the_newest_message() {
        let mut position = Position::default();
        assert_eq!(position.get_watermark_limit(), None);

        select_new(&mut position, 10, &[20, 30, 40]);
        let end = build_time(40) + MAX_OVERSHOOT;
        for (horizon, watermark, id_count) in
            [(30, build_time(30), 2), (15, build_time(30), 2), (5000, end, 0)]
        {
            let time = position.get_watermark_limit().unwrap().min(build_time(horizon));
            position.advance(time, build_time(10));
            assert_eq!((position.watermark, position.seen.size()), (Some(watermark), id_count));
        }
    }

    #[test]
    fn id_that_returns_with_a_later_time_is_kept_until_that_time() {
        let (mut position, start) = (Position::default(), build_time(10));
        let results = [20, 40, 30].map(|time| position.try_record("m", build_time(time), start));
        assert_eq!(results, [true, false, false]);
        position.advance(build_time(35), start);
        assert!(!position.is_new("m", build_time(40), start));
    }
}
