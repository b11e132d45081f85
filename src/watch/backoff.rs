//! What a watch does about an error. No I/O.

use std::time::Duration;

use crate::{
    error::{Error, ErrorKind},
    retry::Backoff,
};

const FIRST_RETRY_DELAY: Duration = Duration::from_secs(5);
const MAX_BACKOFF: Duration = Duration::from_secs(300);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(3600);

/// Whether the error may end by itself. A tool error with no known cause is assumed to.
pub(super) fn is_retryable(error: &Error) -> bool {
    match error.kind() {
        ErrorKind::Tool => !error.is_access_error(),
        ErrorKind::Protocol => true,
        _ => error.is_transient() || error.is_page_token_refused(),
    }
}

pub(super) fn is_unapproved(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::ApprovalRequired | ErrorKind::ApprovalDenied)
}

/// Whether the endpoint rejected a conversation's listing, or an approval for it is missing. A cause
/// in the error's text is not trusted to concern the other conversations too.
pub(super) fn is_rejection(error: &Error) -> bool {
    use ErrorKind::{InvalidRequest, NotFound, PermissionDenied, Tool};
    let is_denied = matches!(error.kind(), InvalidRequest | NotFound | PermissionDenied | Tool);
    is_unapproved(error) || (is_denied && error.is_from_endpoint() && !is_retryable(error))
}

/// The delay after a failure that follows `failure_count` others. `jitter` is from 0 to 1.
///
/// The first retry is quick, because most failures are brief. Later delays are at least `interval`,
/// so an outage costs no more requests than normal polling.
pub(super) fn get_retry_delay(
    error: &Error,
    failure_count: u32,
    interval: Duration,
    jitter: f64,
) -> Duration {
    let interval = interval.max(Duration::from_millis(1));
    let is_quick = failure_count == 0 && error.kind() != ErrorKind::RateLimited;
    let initial_delay = if is_quick { interval.min(FIRST_RETRY_DELAY) } else { interval * 2 };
    let backoff =
        Backoff { initial_delay, max_delay: initial_delay.max(MAX_BACKOFF), min_scale: 0.5 };
    backoff.get_delay(failure_count.saturating_sub(1), jitter).max(get_retry_after(error))
}

/// The delay that the server or a limit asked for, if any.
pub(super) fn get_retry_after(error: &Error) -> Duration {
    error.retry_after().unwrap_or_default().min(MAX_RETRY_AFTER)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn get_delays(error: &Error, interval: u64, jitter: f64) -> [u64; 5] {
        let interval = Duration::from_secs(interval);
        [0, 1, 2, 3, 40].map(|count| get_retry_delay(error, count, interval, jitter).as_secs())
    }

    #[test]
    fn only_the_first_delay_is_shorter_than_the_interval() {
        let outage = Error::new(ErrorKind::Unavailable, "");
        assert_eq!(get_delays(&outage, 60, 0.0), [2, 60, 120, 150, 150]);
        assert_eq!(get_delays(&outage, 60, 1.0), [5, 120, 240, 300, 300]);
        assert_eq!(get_delays(&outage, 600, 0.0), [2, 600, 600, 600, 600]);
        assert_eq!(get_delays(&Error::new(ErrorKind::RateLimited, ""), 60, 0.0)[0], 60);
    }

    #[test]
    fn retry_after_is_honoured_up_to_an_hour() {
        assert_eq!(get_delays(&Error::daily_limit(Duration::from_secs(900)), 60, 1.0), [900; 5]);
        assert_eq!(get_delays(&Error::daily_limit(Duration::MAX), 60, 1.0), [3600; 5]);
    }
}
