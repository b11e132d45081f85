//! When a watch began, on the server's clock. No I/O.
//!
//! A watch from now begins with the local time. The first response converts that to the server's
//! clock, and the start is never revised afterwards.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use crate::{
    clock::{ClockOffset, Clocks, TOLERANCE, to_local_time},
    runtime::get_local_time,
    transport::Timing,
};

/// Older messages are not yielded.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Start {
    /// A local time that no response has converted yet.
    Local(Timestamp),
    /// The converted time.
    Decided(Timestamp),
    /// The caller's own time, so there may be a backlog.
    Given(Timestamp),
}

impl Start {
    pub fn get_time(self) -> Timestamp {
        let (Self::Local(time) | Self::Decided(time) | Self::Given(time)) = self;
        time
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

    /// What converts a local time of the origin to the server's clock. `times` are those of the
    /// response's messages or hints.
    pub fn measure_offset(
        self,
        timing: Timing,
        times: impl Iterator<Item = Timestamp>,
    ) -> SignedDuration {
        // A hint that is newer than both clocks is wrong, and proves nothing.
        let max_time =
            Clocks::from_request(timing).max_server_time() + (timing.received - timing.sent);
        let newest_time = times.filter(|time| *time <= max_time).max();
        let offset = ClockOffset::measure(timing, newest_time).get_earliest_estimate();

        // The local clock may have been corrected since the origin.
        let step = to_local_time(self.instant).duration_since(self.local);
        if step.unsigned_abs() > TOLERANCE { offset + step } else { offset }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::clock::shift;

    const HOUR: i64 = 3600;

    /// The offset in hours, given how far each time is from the local clock, in seconds.
    fn measure_hours(origin_error: i64, date: Option<i64>, newest: Option<i64>) -> i64 {
        let (now, instant) = (get_local_time(), Instant::now());
        let from_now = |seconds| shift(now, SignedDuration::from_secs(seconds));
        let timing = Timing { date: date.map(from_now), sent: instant, received: instant };
        let origin = ClockOrigin { local: from_now(origin_error), instant };
        let offset = origin.measure_offset(timing, newest.map(from_now).into_iter());
        (offset.as_secs_f64() / HOUR as f64).round() as i64
    }

    #[test]
    fn earlier_clock_is_used_unless_a_message_proves_it_slow() {
        for (date, newest, expected) in [
            (None, None, 0),
            (Some(-HOUR), None, -1),
            (Some(-HOUR), Some(-60), 0),
            (Some(HOUR), Some(-60), 0),
            (Some(HOUR), Some(60), 1),
            (Some(-HOUR), Some(400 * HOUR), -1),
        ] {
            assert_eq!(measure_hours(0, date, newest), expected, "{date:?} {newest:?}");
        }
    }

    #[test]
    fn step_of_the_local_clock_before_the_first_response_is_followed() {
        assert_eq!([-72, 72].map(|hours| measure_hours(hours * HOUR, Some(0), None)), [72, -72]);
    }
}
