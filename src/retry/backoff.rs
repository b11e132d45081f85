//! Exponential backoff with jitter, for calls, token requests and watches.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Backoff {
    pub initial_delay: Duration,
    pub max_delay: Duration,
    /// The factor that a `jitter` of 0 scales a delay by.
    pub min_scale: f64,
}

impl Backoff {
    /// Returns `min(initial_delay * 2^retry_count, max_delay)`, scaled by `jitter`, which is a
    /// random number from 0 to 1.
    pub fn get_delay(self, retry_count: u32, jitter: f64) -> Duration {
        let Self { initial_delay, max_delay, min_scale } = self;
        // backon's own jitter is added on top of `max_delay`, so it is not used.
        let delays =
            ExponentialBuilder::new().with_min_delay(initial_delay).with_max_delay(max_delay);
        let delay = delays.without_max_times().build().nth(retry_count.min(64) as usize);
        delay.unwrap_or(max_delay).mul_f64(min_scale + (1.0 - min_scale) * jitter).min(max_delay)
    }
}
