//! A sliding-window log of send times for each limit.
//!
//! Unlike a token bucket, it allows both a full burst and the full rate without ever exceeding a
//! window, and it knows a delay in advance.

use std::{
    collections::{HashMap, VecDeque},
    time::Duration,
};

use tokio::time::Instant;

use crate::model::ConversationId;

/// At most `rate` requests in any `window`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Limit {
    /// The name of the `Pacing` method that sets `rate`.
    pub setting: &'static str,
    pub conversation: Option<ConversationId>,
    pub rate: usize,
    pub window: Duration,
}

#[derive(Clone, Default)]
pub(super) struct SendLog {
    /// Each list is sorted, and may hold future times.
    times: HashMap<Limit, VecDeque<Instant>>,
    eviction_threshold: usize,
}

impl SendLog {
    /// The first time from `start` on at which one more request fits all of `limits`.
    pub fn find_available_time(&self, limits: &[Limit], start: Instant) -> Instant {
        let find_later_time = |limit: &Limit, time: Instant| {
            let times = self.times.get(limit)?;
            // Entries more than a window ahead must not delay a request that fits before them.
            let end = times.partition_point(|&other| other < time + limit.window);
            Some(times[end.checked_sub(limit.rate)?] + limit.window).filter(|&later| later > time)
        };
        let mut time = start;
        while let Some(later) = limits.iter().find_map(|limit| find_later_time(limit, time)) {
            time = later;
        }
        time
    }

    pub fn insert(&mut self, limits: &[Limit], time: Instant, now: Instant) {
        for limit in limits {
            let times = self.times.entry(limit.clone()).or_default();
            times.drain(..times.partition_point(|&past| past + limit.window <= now));
            times.insert(times.partition_point(|&other| other <= time), time);
        }
        // Evicting idle limits only when the map has doubled keeps the amortised cost constant.
        if self.times.len() > self.eviction_threshold {
            self.times
                .retain(|limit, times| times.back().is_some_and(|&last| last + limit.window > now));
            self.eviction_threshold = 2 * self.times.len().max(32);
            self.times.shrink_to(self.eviction_threshold);
        }
    }

    pub fn remove(&mut self, limits: &[Limit], time: Instant) {
        for limit in limits {
            if let Some(times) = self.times.get_mut(limit)
                && let Ok(index) = times.binary_search(&time)
            {
                times.remove(index);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn idle_spaces_are_evicted() {
        let (mut log, start, window) = (SendLog::default(), Instant::now(), Duration::from_secs(1));
        for index in 0..1000 {
            let conversation = index.to_string().parse().ok();
            let now = start + window * index / 10;
            log.insert(&[Limit { setting: "", conversation, rate: 1, window }], now, now);
        }
        assert!((10..=65).contains(&log.times.len()));
    }
}
