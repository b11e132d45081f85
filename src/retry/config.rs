//! A client's retry settings.

use std::time::Duration;

use super::Backoff;
use crate::runtime::MAX_DURATION;

/// How one call uses its client's [`Retry`] settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RetryMode {
    /// No retries, because the caller has its own, slower backoff.
    Disabled,
    Budgeted,
    /// Retries even when the budget is empty, because failing would discard earlier pages or a
    /// user's approval.
    IgnoreBudget,
}

/// How a client retries transient failures.
///
/// Which failures those are, and when a write is repeated, is not adjustable: see
/// [the reliability guide](crate::guide::reliability).
///
/// `Retry-After` and `RetryInfo` are honoured. If that delay would pass the deadline, the call
/// fails at once and [`retry_after`](crate::Error::retry_after) returns the delay.
///
/// ```
/// use std::time::Duration;
/// use chatmcp::{Client, Retry};
///
/// let retry = Retry::default().attempts(20).backoff(Duration::from_secs(1), Duration::from_secs(30));
/// let chat = Client::builder().retry(retry).deadline(Duration::from_secs(600)).build()?;
/// # Ok::<(), chatmcp::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retry {
    attempts: u32,
    initial_delay: Duration,
    max_delay: Duration,
    pub(crate) budget: u32,
}

impl Default for Retry {
    fn default() -> Self {
        let initial_delay = Duration::from_millis(100);
        let max_delay = Duration::from_secs(10);
        Self { attempts: 8, initial_delay, max_delay, budget: 100 }
    }
}

impl Retry {
    /// No retries. A call is still repeated once after a token refresh or a rejected protocol
    /// version.
    pub fn off() -> Self {
        Self::default().attempts(1)
    }

    /// The maximum number of attempts for one call, the first included. The default is 8, and 0 counts as 1.
    #[must_use]
    pub fn attempts(self, attempts: u32) -> Self {
        Self { attempts, ..self }
    }

    /// Each delay is random, up to a bound that doubles from `initial_delay` to `max_delay`. The
    /// defaults are 100 ms and 10 s.
    ///
    /// A per-minute quota needs longer delays. If the server requests no delay, the bound doubles
    /// from 20 times `initial_delay` to twice `max_delay`, and each delay is at least three
    /// quarters of it.
    #[must_use]
    pub fn backoff(self, initial_delay: Duration, max_delay: Duration) -> Self {
        let max_delay = max_delay.min(MAX_DURATION);
        Self { initial_delay: initial_delay.min(max_delay), max_delay, ..self }
    }

    /// The capacity of each retry budget. The default is 100.
    ///
    /// A client shares one budget for outages with its clones. Each user has another for the
    /// server's quota errors. A retry takes one permit. A call that succeeds returns its permits and
    /// adds half of one, and a budget gains one a second.
    ///
    /// A stream whose last page succeeded, or an approved call, may retry with the budget empty.
    #[must_use]
    pub fn budget(self, retries: u32) -> Self {
        Self { budget: retries, ..self }
    }

    pub(crate) fn get_max_retries(self) -> u32 {
        self.attempts.saturating_sub(1)
    }

    pub(crate) fn get_outage_backoff(self) -> Backoff {
        Backoff { initial_delay: self.initial_delay, max_delay: self.max_delay, min_scale: 0.0 }
    }

    /// With the default settings, the seven delays total more than a minute and at most 90 s.
    pub(crate) fn get_quota_backoff(self) -> Backoff {
        let max_delay = self.max_delay * 2;
        Backoff {
            initial_delay: max_delay.min(self.initial_delay * 20),
            max_delay,
            min_scale: 0.75,
        }
    }
}
