//! A watch's settings, and the delay between polls that they determine. No I/O.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::runtime::MAX_DURATION;

pub(super) const DEFAULT_INTERVAL: Duration = Duration::from_secs(60);
const DEFAULT_OVERLAP: Duration = Duration::from_secs(300);
/// This budget leaves a fifth of the free tier for the program's other requests.
const DEFAULT_BUDGET: u32 = 4000;
const DAY: Duration = Duration::from_secs(86_400);
/// The budget's longest delay is the longer of these two, so that a backlog does not stall a watch.
const MAX_BUDGET_DELAY: Duration = Duration::from_secs(900);
const MAX_BUDGET_DELAY_REQUESTS: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Settings {
    /// `None` unless the caller set it.
    pub every: Option<Duration>,
    pub overlap: Duration,
    /// `None` unless the caller set it.
    pub daily_request_budget: Option<u32>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { every: None, overlap: DEFAULT_OVERLAP, daily_request_budget: None }
    }
}

impl Settings {
    /// The delay after a poll that made `request_count` requests.
    pub fn get_poll_delay(self, request_count: u32) -> Duration {
        let interval = self.every.unwrap_or(DEFAULT_INTERVAL).min(MAX_DURATION);
        if self.every.is_some() && self.daily_request_budget.is_none() {
            return interval;
        }
        let request_cost = self.get_request_cost();
        let max_delay = MAX_BUDGET_DELAY.max(request_cost * MAX_BUDGET_DELAY_REQUESTS);
        (request_cost * request_count).min(max_delay).max(interval)
    }

    /// How many requests every poll can make within the budget, or within the default one.
    pub fn get_max_poll_requests(self) -> usize {
        self.get_poll_delay(u32::MAX).div_duration_f64(self.get_request_cost()) as usize
    }

    /// One request's share of a day.
    fn get_request_cost(self) -> Duration {
        DAY / self.daily_request_budget.unwrap_or(DEFAULT_BUDGET).max(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delay_follows_the_request_count_between_the_interval_and_the_maximum() {
        for (every, daily_request_budget, expected) in [
            (None, None, [60, 216, 900]),
            (Some(10), None, [10, 10, 10]),
            (Some(10), Some(4000), [21, 216, 900]),
            (None, Some(100), [864, 3456, 3456]),
            (Some(7200), Some(4000), [7200, 7200, 7200]),
        ] {
            let every = every.map(Duration::from_secs);
            let settings = Settings { every, daily_request_budget, ..Settings::default() };
            let delays = [1, 10, u32::MAX].map(|count| settings.get_poll_delay(count).as_secs());
            assert_eq!(delays, expected, "{settings:?}");
        }
    }
}
