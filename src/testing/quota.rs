//! Per-day and per-minute request quotas.

use std::collections::VecDeque;

use jiff::{SignedDuration, Timestamp};

#[derive(Default)]
pub(super) struct Quotas {
    pub per_day: Option<usize>,
    pub per_minute: Option<usize>,
    /// The admission time of each request in the last 24 hours.
    admission_times: VecDeque<Timestamp>,
}

impl Quotas {
    /// Records a request, or returns Google's reported error message if a quota is exhausted.
    pub fn admit_request(&mut self, now: Timestamp) -> Result<(), String> {
        let (day, minute) = (SignedDuration::from_hours(24), SignedDuration::from_mins(1));
        let count_older_than =
            |age| self.admission_times.partition_point(|&time| time <= now - age);
        for (max_requests, window, metric, limit) in [
            (self.per_day, day, "Daily Free Requests", "Requests per day"),
            (self.per_minute, minute, "Requests", "Units per minute per user"),
        ] {
            if max_requests.is_some_and(|max_requests| {
                self.admission_times.len() - count_older_than(window) >= max_requests
            }) {
                return Err(format!(
                    "Quota exceeded for quota metric '{metric}' and limit '{limit}' of service 'chatmcp.googleapis.com'."
                ));
            }
        }
        self.admission_times.drain(..count_older_than(day));
        self.admission_times.push_back(now);
        Ok(())
    }
}
