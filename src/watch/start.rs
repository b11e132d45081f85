//! When a watch began, on the server's clock. No I/O.
//!
//! The local clock gives one estimate, and each `Date` gives another: its value minus the time that
//! has elapsed since. If a `Date` agrees with the local clock, the start is final. Otherwise it is
//! the earliest estimate that no message contradicts. A message contradicts a clock by being newer
//! than it.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::clock::{Clocks, TOLERANCE, get_successor, is_within_tolerance, shift, subtract};

/// Until this age, every old message in a slow clock's error contradicts it, so the local clock is
/// as safe as `Date`. Later only new messages do, and `Date` is preferred.
const EARLY_AGE: SignedDuration = SignedDuration::from_secs(10);
/// The start is final at this age, because a wrong estimate is then unlikely to be contradicted.
const MAX_AGE: SignedDuration = SignedDuration::from_hours(1);
const MAX_DATE_ESTIMATES: usize = 8;
/// How fast both clocks may be, if they disagree. A first listing looks back that much further.
const MAX_SHARED_ERROR: Duration = Duration::from_secs(2 * 86_400);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Start {
    /// The best estimate. Older messages are not yielded.
    pub time: Timestamp,
    /// The earliest that the start can be. A first listing begins here.
    pub min_time: Timestamp,
    /// `None` once the start is final.
    #[serde(skip_serializing_if = "Option::is_none")]
    estimates: Option<Estimates>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Estimates {
    local: Timestamp,
    /// Empty before the first response.
    by_date: Vec<Timestamp>,
    /// Messages contradict every estimate before this.
    lower_bound: Option<Timestamp>,
}

impl Start {
    pub fn from_server_time(time: Timestamp) -> Self {
        Self { time, min_time: time, estimates: None }
    }

    pub fn from_local_time(local: Timestamp) -> Self {
        let estimates = Some(Estimates { local, by_date: Vec::new(), lower_bound: None });
        Self { time: local, min_time: subtract(local, TOLERANCE), estimates }
    }

    pub fn is_final(&self) -> bool {
        self.estimates.is_none()
    }

    /// Whether this is a local time that no response has checked yet.
    pub fn is_unverified(&self) -> bool {
        self.estimates.as_ref().is_some_and(|estimates| estimates.by_date.is_empty())
    }

    /// Follows a correction of the local clock that came before the first response.
    pub fn apply_clock_step(&mut self, step: SignedDuration) {
        if self.is_unverified() && step.unsigned_abs() > TOLERANCE {
            *self = Self::from_local_time(shift(self.time, step));
        }
    }

    /// Updates the estimate from a response, and the time of the newest message so far.
    pub fn observe(&mut self, clocks: Clocks, newest_time: Option<Timestamp>) {
        let Some(Estimates { local, mut by_date, lower_bound }) = self.estimates.take() else {
            return;
        };
        let age = clocks.local.duration_since(local);
        if !by_date.is_empty() && (age > MAX_AGE || clocks.local < subtract(local, TOLERANCE)) {
            return;
        }
        let date_estimate = clocks.date.map_or(local, |date| shift(date, -age));
        if is_within_tolerance(date_estimate, local) && Some(local) >= lower_bound {
            self.time = local;
            self.min_time = local.min(date_estimate);
            return;
        }
        let is_known = by_date.iter().any(|&other| is_within_tolerance(other, date_estimate));
        if !is_known && by_date.len() < MAX_DATE_ESTIMATES {
            by_date.push(date_estimate);
        }

        let new_bound = newest_time.map(|time| subtract(shift(time, -age), TOLERANCE));
        let lower_bound = lower_bound.max(new_bound);
        let is_possible = |time: &Timestamp| Some(*time) >= lower_bound;
        let best_by_date = by_date.iter().copied().filter(is_possible).min();
        self.time = match (best_by_date, Some(local).filter(is_possible)) {
            (Some(time), Some(local)) if age < EARLY_AGE => time.min(local),
            (Some(time), _) | (None, Some(time)) => time,
            // Both clocks are slow, so what exists at first is taken to be old.
            (None, None) => match newest_time {
                Some(time) if age < EARLY_AGE => self.time.max(get_successor(time)),
                _ => self.time.max(lower_bound.unwrap_or(local)),
            },
        };
        let earliest = by_date.iter().copied().fold(local, Timestamp::min);
        self.min_time =
            subtract(earliest, MAX_SHARED_ERROR).max(lower_bound.unwrap_or(Timestamp::MIN));
        self.estimates = Some(Estimates { local, by_date, lower_bound });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: i64 = 3600;

    fn build_time(second: i64) -> Timestamp {
        Timestamp::from_second(1_800_000_000 + second).unwrap()
    }

    /// The estimate after responses of `(age, date_error, newest_time)`. The true start is 0.
    fn estimate_start(local_error: i64, responses: &[(i64, i64, Option<i64>)]) -> i64 {
        let mut start = Start::from_local_time(build_time(local_error));
        for &(age, date_error, newest_time) in responses {
            let date = Some(build_time(age + date_error));
            let clocks = Clocks { local: build_time(age + local_error), date };
            start.observe(clocks, newest_time.map(build_time));
        }
        start.time.duration_since(build_time(0)).as_secs()
    }

    #[test]
    fn agreement_makes_the_local_time_final() {
        assert_eq!(estimate_start(1, &[(0, 0, None), (60, -HOUR, None)]), 1);
        assert_eq!(estimate_start(0, &[(0, HOUR, None), (60, HOUR, None), (120, 0, None)]), 0);
    }

    #[test]
    fn earlier_clock_is_used_until_a_message_contradicts_it() {
        assert_eq!(estimate_start(HOUR, &[(0, 0, Some(-60))]), 0);
        assert_eq!(estimate_start(0, &[(0, HOUR, Some(-60))]), 0);
        assert_eq!(estimate_start(-HOUR, &[(0, 0, None)]), -HOUR);
        assert_eq!(estimate_start(-HOUR, &[(0, 0, Some(-60))]), 0);
        assert_eq!(estimate_start(0, &[(0, -HOUR, Some(-60))]), 0);
    }

    #[test]
    fn later_date_lowers_the_start_only_if_no_message_contradicts_it() {
        assert_eq!(estimate_start(HOUR, &[(0, HOUR / 2, None), (60, 0, None)]), 0);
        assert_eq!(estimate_start(HOUR, &[(0, 0, None), (60, -HOUR, None), (60, 0, Some(-9))]), 0);
        assert_eq!(estimate_start(HOUR, &[(0, 0, None), (2 * HOUR, -HOUR, None)]), 0);
    }

    #[test]
    fn two_slow_clocks_start_after_the_first_response_and_before_any_later_message() {
        assert_eq!(estimate_start(-HOUR, &[(0, -2 * HOUR, Some(-60))]), -59);
        let responses = [(0, -2 * HOUR, Some(-60)), (60, -2 * HOUR, Some(50))];
        assert_eq!(estimate_start(-HOUR, &responses), -12);
    }

    #[test]
    fn clock_step_before_the_first_response_moves_the_start() {
        for error in [-72 * HOUR, 72 * HOUR] {
            let mut start = Start::from_local_time(build_time(error));
            start.apply_clock_step(SignedDuration::from_secs(-error));
            start.observe(Clocks { local: build_time(5), date: Some(build_time(5)) }, None);
            start.apply_clock_step(SignedDuration::from_secs(-error));
            assert_eq!(start, Start::from_server_time(build_time(0)));
        }
    }
}
