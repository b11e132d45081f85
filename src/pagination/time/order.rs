//! What the times of a list's items show about its order. No I/O.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::range::Direction;

/// How many items must be followed by an older one, with no inversion, before newest-first order is
/// trusted. Fewer can come in that order by chance.
const MIN_DESCENTS: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    /// No inversion so far, and too little evidence.
    Unknown,
    NewestFirst,
    /// Another order, or a tool that documents none.
    Unordered,
}

/// This value is part of a stored cursor.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct OrderTracker {
    pub first_time: Option<Timestamp>,
    pub last_time: Option<Timestamp>,
    /// How many consecutive items have had `last_time`.
    pub tie_count: usize,
    descent_count: usize,
    pub is_unordered: bool,
    /// Some item was older than the one before it.
    #[serde(skip)]
    pub has_descended: bool,
}

impl OrderTracker {
    pub fn observe(&mut self, time: Option<Timestamp>) {
        match (self.last_time, time) {
            (_, None) => self.is_unordered = true,
            (Some(last_time), Some(time)) => {
                self.is_unordered |= time > last_time;
                self.has_descended |= time < last_time;
            }
            (None, Some(_)) => {}
        }
        if time != self.last_time {
            // A run of equal times fits any order, so its evidence is capped.
            let evidence = std::mem::take(&mut self.tie_count).min(MIN_DESCENTS / 2);
            self.descent_count = self.descent_count.saturating_add(evidence);
        }
        self.first_time = self.first_time.or(time);
        self.last_time = time;
        self.tie_count = self.tie_count.saturating_add(1);
    }

    /// Whether the times so far have descended and never risen. A list's documented order needs no
    /// more evidence than that.
    pub fn is_descending(&self) -> bool {
        self.has_descended && !self.is_unordered
    }

    pub fn get_order(&self) -> Order {
        match (self.is_unordered, self.descent_count) {
            (true, _) => Order::Unordered,
            (false, MIN_DESCENTS..) => Order::NewestFirst,
            (false, _) => Order::Unknown,
        }
    }
}

/// The direction in which at least three quarters of the steps between `times` run, if there is one.
/// The trend is only a hint: it chooses the next request, and never what is yielded.
pub(super) fn detect_trend(times: &[Timestamp]) -> Option<Direction> {
    let descent_count = times.windows(2).filter(|pair| pair[1] < pair[0]).count();
    let ascent_count = times.windows(2).filter(|pair| pair[1] > pair[0]).count();
    if descent_count > 3 * ascent_count {
        Some(Direction::NewestFirst)
    } else if ascent_count > 3 * descent_count {
        Some(Direction::OldestFirst)
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::{Order::*, *};

    fn get_order(seconds: impl IntoIterator<Item = i64>) -> Order {
        let mut tracker = OrderTracker::default();
        for second in seconds {
            tracker.observe(Timestamp::from_second(second).ok());
        }
        tracker.get_order()
    }

    #[test]
    fn order_is_trusted_after_32_descents() {
        assert_eq!([32, 33].map(|count| get_order((0..count).rev())), [Unknown, NewestFirst]);
    }

    #[test]
    fn trend_tolerates_a_few_steps_against_it_and_ignores_ties() {
        let trends = [[9, 8, 7, 9, 6, 5], [1, 1, 1, 1, 1, 2], [1, 3, 2, 4, 3, 5], [7; 6]]
            .map(|seconds| detect_trend(&seconds.map(|it| Timestamp::from_second(it).unwrap())));
        assert_eq!(
            trends,
            [Some(Direction::NewestFirst), Some(Direction::OldestFirst), None, None]
        );
    }

    #[test]
    fn one_run_of_ties_is_not_enough_evidence() {
        assert_eq!(get_order([[9; 100], [8; 100]].concat()), Unknown);
        assert_eq!(get_order([[9; 16], [8; 16], [7; 16]].concat()), NewestFirst);
    }

    #[test]
    fn one_inversion_or_missing_time_ends_the_trust() {
        for last in [1, i64::MAX] {
            assert_eq!(get_order((0..99).rev().chain([last, -1])), Unordered);
        }
    }
}
