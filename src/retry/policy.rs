//! Decides what follows a failed attempt. It is pure: the caller supplies the remaining time and
//! the jitter.

use std::time::Duration;

use super::Retry;
use crate::{
    error::{Error, ErrorKind, ExecutionStatus},
    tools::Effect,
    transport::ProtocolVersion,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RetryDecision {
    Fail,
    /// Retry immediately with a new access token.
    RefreshToken,
    /// Retry immediately in this protocol version.
    ChangeVersion(ProtocolVersion),
    /// Retry after this delay, if the retry budget has a permit.
    RetryAfter(Duration),
}

/// The state of a call after one of its attempts has failed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RetryState {
    pub retry: Retry,
    /// How many times this request has been retried after a delay.
    pub retry_count: u32,
    /// The credentials can supply another token, and this call has not refreshed yet.
    pub can_refresh: bool,
    /// Set if the error suggests another protocol version and the call has not changed it yet.
    pub fallback_version: Option<ProtocolVersion>,
    /// The request carries an answer or a `requestState`, which only the current version can hold.
    pub is_continuation: bool,
    /// How much longer an attempt may still start.
    pub remaining_time: Duration,
    /// A random number from 0 to 1.
    pub jitter: f64,
}

pub(crate) fn decide_retry(effect: Effect, error: &Error, state: RetryState) -> RetryDecision {
    use RetryDecision::*;
    if effect == Effect::Write && error.execution_status() != ExecutionStatus::NotExecuted {
        return Fail;
    }
    if let Some(version) = state.fallback_version {
        let drops_answer = state.is_continuation && version != ProtocolVersion::CURRENT;
        return if drops_answer { Fail } else { ChangeVersion(version) };
    }
    let backoff = match error.kind() {
        ErrorKind::Unauthenticated if state.can_refresh => return RefreshToken,
        _ if !error.is_transient() || error.is_daily_limit() => return Fail,
        ErrorKind::RateLimited if error.retry_after().is_none() => state.retry.get_quota_backoff(),
        _ => state.retry.get_outage_backoff(),
    };
    let delay = backoff.get_delay(state.retry_count, state.jitter);
    let delay = delay.max(error.retry_after().unwrap_or_default());
    let has_attempts = state.retry_count < state.retry.get_max_retries();
    if has_attempts && delay < state.remaining_time { RetryAfter(delay) } else { Fail }
}

#[cfg(test)]
mod tests {
    use super::{RetryDecision::*, *};
    use crate::error::{AttemptError, ServiceError, classify_error, redact::Redactor};

    fn ms(milliseconds: u64) -> Duration {
        Duration::from_millis(milliseconds)
    }

    fn build_state() -> RetryState {
        RetryState {
            retry: Retry::default(),
            retry_count: 0,
            can_refresh: true,
            fallback_version: None,
            is_continuation: false,
            remaining_time: ms(120_000),
            jitter: 1.0,
        }
    }

    fn classify(error: impl Into<AttemptError>) -> Error {
        classify_error(error.into(), &Redactor::default()).into()
    }

    fn build_http_error(status: u16) -> ServiceError {
        ServiceError { http_status: Some(status), ..ServiceError::default() }
    }

    fn classify_status(status: u16) -> Error {
        classify(build_http_error(status))
    }

    fn classify_body_status(status: u16) -> Error {
        classify(ServiceError { body_status: Some(status), ..ServiceError::default() })
    }

    fn classify_message(message: &str, error: ServiceError) -> Error {
        classify(ServiceError { message: Some(message.into()), ..error })
    }

    fn classify_throttling(retry_after: Duration) -> Error {
        classify(ServiceError { retry_after: Some(retry_after), ..build_http_error(429) })
    }

    /// Only reqwest can make its errors, and an invalid URL produces one with no I/O.
    fn build_reqwest_error() -> reqwest::Error {
        reqwest::Proxy::all("").unwrap_err()
    }

    fn list_delays(error: &Error, jitter: f64) -> Vec<u128> {
        let get_delay = |retry_count| {
            let state = RetryState { retry_count, jitter, ..build_state() };
            let RetryAfter(delay) = decide_retry(Effect::Read, error, state) else { return None };
            Some(delay.as_millis())
        };
        (0..100).map_while(get_delay).collect()
    }

    #[test]
    fn write_is_retried_only_if_it_was_not_executed() {
        let (outage, quota) = (RetryAfter(ms(100)), RetryAfter(ms(2000)));
        let per_day = "Quota exceeded for quota metric 'X' and limit 'Requests per day'";
        let unavailable = "The service is currently unavailable.";
        for (error, if_idempotent, if_write) in [
            (classify(AttemptError::Connect(build_reqwest_error())), outage, outage),
            (classify(AttemptError::Tls(build_reqwest_error())), Fail, Fail),
            (classify(AttemptError::Io(build_reqwest_error())), outage, Fail),
            (classify(AttemptError::Timeout(ms(1))), outage, Fail),
            (classify(AttemptError::TruncatedBody), outage, Fail),
            (classify(AttemptError::HtmlResponse), Fail, Fail),
            (classify(AttemptError::BodyTooLarge { limit: 1 }), Fail, Fail),
            (classify_status(400), Fail, Fail),
            (classify_status(401), RefreshToken, RefreshToken),
            (classify_status(403), Fail, Fail),
            (classify_status(408), outage, Fail),
            (classify_status(429), quota, quota),
            (classify_status(501), Fail, Fail),
            (classify_status(503), outage, Fail),
            (classify_body_status(401), RefreshToken, Fail),
            (classify_body_status(429), quota, Fail),
            (classify_body_status(503), outage, Fail),
            (classify_throttling(ms(700)), RetryAfter(ms(700)), RetryAfter(ms(700))),
            (classify_message(per_day, build_http_error(429)), Fail, Fail),
            (classify_message("Quota exceeded", build_http_error(403)), quota, Fail),
            (classify_message("Quota exceeded", ServiceError::default()), quota, Fail),
            (classify_message(unavailable, ServiceError::default()), outage, Fail),
            (classify_message("Something else", ServiceError::default()), Fail, Fail),
        ] {
            let decisions = [Effect::Read, Effect::RepeatableWrite, Effect::Write]
                .map(|effect| decide_retry(effect, &error, build_state()));
            assert_eq!(decisions, [if_idempotent, if_idempotent, if_write], "{error:?}");
        }
    }

    #[test]
    fn write_changes_version_only_after_an_explicit_rejection() {
        let [legacy, current] = [ProtocolVersion::LEGACY, ProtocolVersion::CURRENT];
        let mut state = RetryState { fallback_version: Some(legacy), ..build_state() };
        let error = ServiceError { code: Some(-32000), ..build_http_error(400) };
        let explicit = classify_message("Unsupported protocol version", error.clone());
        let ambiguous = classify_message("Internal error", error);
        assert_eq!(decide_retry(Effect::Write, &explicit, state), ChangeVersion(legacy));
        assert_eq!(decide_retry(Effect::Read, &ambiguous, state), ChangeVersion(legacy));
        assert_eq!(decide_retry(Effect::Write, &ambiguous, state), Fail);

        state.is_continuation = true;
        assert_eq!(decide_retry(Effect::Write, &explicit, state), Fail);
        state.fallback_version = Some(current);
        assert_eq!(decide_retry(Effect::Write, &explicit, state), ChangeVersion(current));
    }

    #[test]
    fn call_fails_when_its_refresh_attempts_or_time_are_exhausted() {
        let decide = |error: Error, state| decide_retry(Effect::Read, &error, state);
        let state = build_state();
        assert_eq!(decide(classify_status(401), RetryState { can_refresh: false, ..state }), Fail);
        assert_eq!(decide(classify_status(504), RetryState { retry: Retry::off(), ..state }), Fail);
        assert_eq!(decide(classify_throttling(ms(120_000)), state), Fail);
        assert_eq!(decide(classify_throttling(ms(119_999)), state), RetryAfter(ms(119_999)));
    }

    #[test]
    fn delay_doubles_up_to_max_delay_and_jitter_reduces_it() {
        let timeout = classify(AttemptError::Timeout(ms(1)));
        assert_eq!(list_delays(&timeout, 1.0), [100, 200, 400, 800, 1600, 3200, 6400]);
        assert_eq!(list_delays(&timeout, 0.5), [50, 100, 200, 400, 800, 1600, 3200]);
        assert_eq!(list_delays(&timeout, 0.0), [0; 7]);
        let retry = Retry::default().attempts(u32::MAX);
        let state = RetryState { retry, retry_count: 1 << 30, ..build_state() };
        assert_eq!(decide_retry(Effect::Read, &timeout, state), RetryAfter(ms(10_000)));
    }

    #[test]
    fn quota_delays_exceed_a_minute_and_fit_the_deadline() {
        let sum_delays = |jitter| list_delays(&classify_status(429), jitter).iter().sum::<u128>();
        assert_eq!((sum_delays(0.0), sum_delays(1.0)), (67_500, 90_000));
    }

    #[test]
    fn custom_backoff_sets_the_first_and_the_longest_delay() {
        let retry = Retry::default().backoff(ms(250), ms(750));
        let decisions = [0, 1, 2].map(|retry_count| {
            let state = RetryState { retry, retry_count, ..build_state() };
            decide_retry(Effect::Read, &classify_status(503), state)
        });
        assert_eq!(decisions, [250, 500, 750].map(|delay| RetryAfter(ms(delay))));
    }
}
