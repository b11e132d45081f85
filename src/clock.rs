//! What is known about the server's clock. No I/O.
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
