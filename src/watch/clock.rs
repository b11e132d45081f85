//! The two clocks, either of which may be wrong. No I/O.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

pub(super) use crate::clock::{TOLERANCE, add, shift, subtract};
use crate::{runtime::get_local_time, transport::Timing};

/// The local clock and a response's `Date` at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Clocks {
    pub local: Timestamp,
    pub date: Option<Timestamp>,
}

impl Clocks {
    pub fn from_local() -> Self {
        Self { local: get_local_time(), date: None }
    }

    /// The clocks when a response was received.
    pub fn from_timing(timing: Timing) -> Self {
        Self { local: subtract(get_local_time(), timing.received.elapsed()), date: timing.date }
    }

    /// What both showed `duration` earlier.
    pub fn rewind(self, duration: Duration) -> Self {
        let date = self.date.map(|date| subtract(date, duration));
        Self { local: subtract(self.local, duration), date }
    }

    /// A time that the server has reached, unless both clocks are fast. The local clock alone is no
    /// evidence.
    pub fn get_earlier(self) -> Option<Timestamp> {
        self.date.map(|date| date.min(self.local))
    }

    /// A time that the server has not passed, unless both clocks are slow.
    pub fn get_later(self) -> Timestamp {
        add(self.date.map_or(self.local, |date| date.max(self.local)), TOLERANCE)
    }

    pub fn is_consistent(self) -> bool {
        self.date.is_some_and(|date| is_within_tolerance(date, self.local))
    }
}

/// The local and the monotonic clock when a watch was created or resumed.
#[derive(Clone, Copy)]
pub(super) struct ClockOrigin {
    local: Timestamp,
    instant: Instant,
}

impl ClockOrigin {
    pub fn now() -> Self {
        Self { local: get_local_time(), instant: Instant::now() }
    }

    /// How far the local clock has been set forward since.
    pub fn measure_step(self) -> SignedDuration {
        get_local_time().duration_since(add(self.local, self.instant.elapsed()))
    }
}

pub(super) fn is_within_tolerance(time: Timestamp, other: Timestamp) -> bool {
    time.duration_since(other).unsigned_abs() <= TOLERANCE
}

/// The first time after `time`.
pub(super) fn get_successor(time: Timestamp) -> Timestamp {
    add(time, Duration::from_nanos(1))
}
