//! The only estimate of the server's time, and the only rule for widening a time bound. No I/O.
//!
//! Message times are on the server's clock. There are two readings of it: the local clock, and a
//! response's `Date`. Either may be wrong and `Date` may be absent, but they are assumed not to be
//! wrong together. A message that is newer than a reading proves that reading slow.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use tokio::time::Instant;

use crate::{
    runtime::{MAX_DURATION, get_local_time},
    transport::Timing,
};

/// How far two correct clocks may differ. `Date` has whole seconds, and a server may cache it.
pub(crate) const TOLERANCE: Duration = Duration::from_secs(2);

/// The local clock and a response's `Date` at one moment.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Clocks {
    pub local: Timestamp,
    pub date: Option<Timestamp>,
}

impl Clocks {
    pub fn from_local() -> Self {
        Self { local: get_local_time(), date: None }
    }

    /// The clocks when the request of a response was sent.
    pub fn from_request(timing: Timing) -> Self {
        let date = timing.date.map(|date| subtract(date, timing.received - timing.sent));
        Self { local: to_local_time(timing.sent), date }
    }

    /// A time that the server has reached, given a message with `newest_time`. The local clock alone
    /// is no evidence.
    pub fn min_server_time(self, newest_time: Option<Timestamp>) -> Option<Timestamp> {
        self.date.map(|date| date.min(self.local)).into_iter().chain(newest_time).max()
    }

    /// A time that the server has not passed.
    pub fn max_server_time(self) -> Timestamp {
        add(self.date.map_or(self.local, |date| date.max(self.local)), TOLERANCE)
    }

    /// Whether a message with `time` proves that the local clock is slow and `Date` is not.
    pub fn is_local_disproved(self, time: Timestamp) -> bool {
        time > add(self.local, TOLERANCE) && time <= self.max_server_time()
    }
}

/// How far the server's clock is ahead of the local one, as one response shows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct ClockOffset {
    /// The true offset is at least this.
    pub min: SignedDuration,
    pub estimate: SignedDuration,
}

impl ClockOffset {
    /// `newest_time` is the time of the newest message in the response.
    pub fn measure(timing: Timing, newest_time: Option<Timestamp>) -> Self {
        let local = to_local_time(timing.received);
        let tolerance = to_signed(TOLERANCE);
        let by_local_clock = Self { min: -tolerance, estimate: SignedDuration::ZERO };
        let Some(date) = timing.date else { return by_local_clock };

        // `Date` is the server's clock, rounded down to a second, at some time during the request.
        let date_offset = date.duration_since(local);
        let uncertainty = to_signed(timing.received - timing.sent + Duration::from_secs(1));
        let is_slow = |reading| newest_time.is_some_and(|time| time > add(reading, TOLERANCE));

        if (-uncertainty..=SignedDuration::ZERO).contains(&date_offset) {
            Self { min: date_offset, estimate: SignedDuration::ZERO }
        } else if is_slow(date) {
            by_local_clock
        } else if is_slow(local) || date_offset.is_negative() {
            Self { min: date_offset, estimate: date_offset }
        } else {
            Self { min: -tolerance, estimate: date_offset }
        }
    }

    /// The offset of the earlier clock, or of the later one if a message proved the earlier one slow.
    pub fn get_earliest_estimate(self) -> SignedDuration {
        self.estimate.min(SignedDuration::ZERO).max(self.min)
    }
}

/// The server's time when a read began, which distinguishes the messages that arrived during the
/// read from those that existed at its start.
#[derive(Clone, Copy, Default)]
pub(crate) struct ReadStart {
    /// The best estimate of the server's time at the first response, and the latest that it can be.
    times: Option<(Timestamp, Timestamp)>,
    /// The local clock was not ahead of the first `Date`, so that `Date` cannot have been slow.
    is_date_confirmed: bool,
    /// A message was newer than its response's `Date` allows, so `times` means nothing.
    is_date_slow: bool,
    newest_time: Option<Timestamp>,
}

impl ReadStart {
    /// This many arrivals rule out a slow `Date`, which would show in a newer message.
    const MIN_CONCLUSIVE_ARRIVALS: usize = 20;

    /// `newest_time` is the time of the newest message in the response.
    pub fn observe_response(&mut self, timing: Timing, newest_time: Option<Timestamp>) {
        self.observe(timing.date, to_local_time(timing.received), newest_time);
    }

    fn observe(
        &mut self,
        date: Option<Timestamp>,
        local: Timestamp,
        newest_time: Option<Timestamp>,
    ) {
        let min_time = date.unwrap_or(local);
        let max_time = add(min_time, TOLERANCE);
        if self.times.is_none() {
            // The local clock is more precise, but is used only if it agrees with `Date`.
            let estimate = if (min_time..max_time).contains(&local) { local } else { max_time };
            self.times = Some((estimate, max_time));
            self.is_date_confirmed = date.is_some() && local < max_time;
        }
        self.is_date_slow |= newest_time.is_some_and(|time| time > max_time);
        self.newest_time = self.newest_time.into_iter().chain(newest_time).max();
    }

    /// The time of the newest message so far.
    pub fn get_newest_time(&self) -> Option<Timestamp> {
        self.newest_time
    }

    pub fn is_arrival(&self, time: Timestamp) -> bool {
        !self.is_date_slow && self.times.is_some_and(|(estimate, _)| time > estimate)
    }

    pub fn has_seen_arrival(&self) -> bool {
        self.newest_time.is_some_and(|time| self.is_arrival(time))
    }

    /// A time that no message which existed at the start is newer than, given that the read has
    /// seen many arrivals.
    pub fn get_max_initial_time(&self) -> Option<Timestamp> {
        let (estimate, max_time) = self.times.filter(|_| !self.is_date_slow)?;
        Some(self.newest_time?.clamp(estimate, max_time))
    }

    /// An end bound that includes every message which existed at the start, if one is known after
    /// `arrival_count` arrivals.
    pub fn get_range_end(&self, arrival_count: usize) -> Option<Timestamp> {
        if arrival_count >= Self::MIN_CONCLUSIVE_ARRIVALS {
            return self.get_max_initial_time().map(get_end_after);
        }
        let (_, max_time) = self.times.filter(|_| self.is_date_confirmed && !self.is_date_slow)?;
        Some(get_end_after(max_time))
    }
}

/// The precisions that the server's times may have, from the coarsest. Which one they have is not
/// documented, and the server may truncate a bound to it.
pub(crate) const PRECISIONS: [SignedDuration; 3] =
    [SignedDuration::from_secs(1), SignedDuration::from_millis(1), SignedDuration::from_micros(1)];

pub(crate) fn round_down(time: Timestamp, precision: SignedDuration) -> Timestamp {
    let excess = time.as_nanosecond().rem_euclid(precision.as_nanos());
    Timestamp::from_nanosecond(time.as_nanosecond() - excess).unwrap_or(time)
}

/// The coarsest precision that `time` could have come from.
pub(crate) fn infer_precision(time: Timestamp) -> SignedDuration {
    let is_exact = |&precision: &SignedDuration| round_down(time, precision) == time;
    PRECISIONS.into_iter().find(is_exact).unwrap_or(PRECISIONS[2])
}

/// A start bound that includes `time`, even if the server's start is exclusive.
pub(crate) fn widen_start(time: Timestamp) -> Timestamp {
    shift(time, -PRECISIONS[2])
}

/// An end bound that includes `time`, even if the server's end is exclusive and truncated.
pub(crate) fn get_end_after(time: Timestamp) -> Timestamp {
    shift(time, infer_precision(time))
}

/// What the local clock showed at `instant`.
pub(crate) fn to_local_time(instant: Instant) -> Timestamp {
    subtract(get_local_time(), instant.elapsed())
}

fn to_signed(duration: Duration) -> SignedDuration {
    duration.try_into().unwrap_or(SignedDuration::MAX)
}

pub(crate) fn shift(time: Timestamp, offset: SignedDuration) -> Timestamp {
    time.saturating_add(offset).unwrap_or(time)
}

pub(crate) fn add(time: Timestamp, duration: Duration) -> Timestamp {
    time.saturating_add(duration.min(MAX_DURATION)).unwrap_or(time)
}

pub(crate) fn subtract(time: Timestamp, duration: Duration) -> Timestamp {
    time.saturating_sub(duration.min(MAX_DURATION)).unwrap_or(time)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn from_ms(milliseconds: i64) -> Timestamp {
        Timestamp::from_millisecond(milliseconds).unwrap()
    }

    /// The start of a read whose first response has the `Date` 100 s.
    fn build_start(local_ms: i64, newest_ms: i64) -> ReadStart {
        let mut start = ReadStart::default();
        start.observe(Some(from_ms(100_000)), from_ms(local_ms), Some(from_ms(newest_ms)));
        start
    }

    #[test]
    fn local_clock_is_used_only_if_it_agrees_with_date() {
        let times =
            [100_400, 99_999, 500_000].map(|local| build_start(local, 0).get_max_initial_time());
        assert_eq!(times, [100_400, 102_000, 102_000].map(from_ms).map(Some));
    }

    #[test]
    fn later_arrivals_do_not_raise_the_bound() {
        let (mut start, later) = (build_start(100_000, 0), from_ms(200_000));
        start.observe(Some(later), later, Some(later));
        assert_eq!(start.get_max_initial_time(), Some(from_ms(102_000)));
    }

    #[test]
    fn newer_message_raises_the_bound_until_it_disproves_date() {
        let times =
            [102_000, 102_001].map(|newest| build_start(100_400, newest).get_max_initial_time());
        assert_eq!(times, [Some(from_ms(102_000)), None]);
    }

    #[test]
    fn date_that_may_be_slow_bounds_a_range_only_after_many_arrivals() {
        let ends = [(100_400, 0), (500_000, 19), (500_000, 20)]
            .map(|(local, arrival_count)| build_start(local, 0).get_range_end(arrival_count));
        assert_eq!(ends, [Some(from_ms(103_000)), None, Some(from_ms(103_000))]);
    }

    #[test]
    fn end_bound_survives_truncation_to_the_times_own_precision() {
        for (time, expected) in [
            (2_000_000_000, 3_000_000_000),
            (2_005_000_000, 2_006_000_000),
            (2_005_007_000, 2_005_008_000),
            (2_005_007_009, 2_005_008_009),
            (-1_000_000, 0),
        ] {
            let end = get_end_after(Timestamp::from_nanosecond(time).unwrap());
            assert_eq!(end.as_nanosecond(), expected);
        }
    }
}
