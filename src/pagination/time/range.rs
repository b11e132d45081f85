//! A half-open range of time, and a direction through it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::clock::widen_start;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Direction {
    NewestFirst,
    OldestFirst,
}

impl Direction {
    /// A sort key: the message to yield first has the lowest rank. No time counts as the oldest.
    pub fn get_rank(self, time: impl Into<Option<Timestamp>>) -> i128 {
        let nanoseconds = time.into().map_or(-i128::MAX, Timestamp::as_nanosecond);
        if self == Self::OldestFirst { nanoseconds } else { -nanoseconds }
    }
}

/// The times `start <= time < end`. `None` is no bound.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct TimeRange {
    pub start: Option<Timestamp>,
    pub end: Option<Timestamp>,
}

impl TimeRange {
    pub fn contains(self, time: Timestamp) -> bool {
        self.start.is_none_or(|start| time >= start) && self.end.is_none_or(|end| time < end)
    }

    /// Whether the range contains no time.
    pub fn is_empty(self) -> bool {
        self.start.zip(self.end).is_some_and(|(start, end)| start >= end)
    }

    /// Lowers the end to `end`, if that is earlier.
    pub fn with_max_end(self, end: Option<Timestamp>) -> Self {
        Self { end: self.end.into_iter().chain(end).min(), ..self }
    }

    /// The parts before `time` and from it on.
    pub fn split_at(self, time: Timestamp) -> (Self, Self) {
        (Self { end: Some(time), ..self }, Self { start: Some(time), ..self })
    }

    /// The `startTime` and `endTime` that return all of the range, whether the server's bounds are
    /// inclusive or not. The caller drops what else they return.
    pub fn to_request_bounds(self) -> (Option<Timestamp>, Option<Timestamp>) {
        (self.start.map(widen_start), self.end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn from_nanoseconds(nanoseconds: i128) -> Timestamp {
        Timestamp::from_nanosecond(nanoseconds).unwrap()
    }

    #[test]
    fn range_contains_its_start_and_not_its_end() {
        let range = TimeRange { start: Some(from_nanoseconds(1)), end: Some(from_nanoseconds(2)) };
        assert_eq!(
            [0, 1, 2].map(|time| range.contains(from_nanoseconds(time))),
            [false, true, false]
        );
    }
}
