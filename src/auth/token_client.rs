//! Requests to an OAuth token server, and to IAM.

use std::{sync::Arc, time::Duration};

use backon::Retryable;
use reqwest::RequestBuilder;
use serde_json::Value;
use tokio::time::{sleep, timeout};
use url::Url;

use crate::{
    error::{
        ExecutionStatus::NotExecuted, patterns::is_transient_oauth_error, redact::Redactor, *,
    },
    retry::Retry,
    transport::{ConnectionPools, NetworkSettings, parse_error_head, read_messages},
};

pub(super) const GOOGLE_TOKEN_URI: &str = "https://oauth2.googleapis.com/token";
const MAX_BODY_BYTES: usize = 1 << 20;
const MAX_RETRIES: u32 = 3;

#[derive(Clone)]
pub(crate) struct TokenClient {
    pools: Arc<ConnectionPools>,
    retry: Retry,
    attempt_timeout: Duration,
}

impl TokenClient {
    pub fn new(
        retry: Retry,
        connect_timeout: Duration,
        attempt_timeout: Duration,
        network: NetworkSettings,
    ) -> Self {
        let pools = Arc::new(ConnectionPools::new(connect_timeout, false, network));
        Self { pools, retry, attempt_timeout }
    }

    #[cfg(feature = "oauth")]
    pub(super) fn get_network(&self) -> &NetworkSettings {
        &self.pools.network
    }

    /// Runs `attempt` under `attempt_timeout`, and again after a transient error. Unless
    /// `is_idempotent`, it is retried only if the server did not execute it.
    pub(super) async fn retry_with_timeout<T, F: Future<Output = Result<T>>>(
        &self,
        is_idempotent: bool,
        attempt: impl Fn() -> F,
    ) -> Result<T> {
        let attempt_timeout = self.attempt_timeout;
        let attempt_with_timeout = || async {
            let message = || format!("timed out (attempt_timeout = {attempt_timeout:?})");
            let result = timeout(attempt_timeout, attempt()).await;
            result.unwrap_or_else(|_| Err(Error::new(ErrorKind::Timeout, message())))
        };
        let is_retryable = |error: &Error| {
            let is_safe = is_idempotent || error.execution_status() == NotExecuted;
            let is_delay_short = error.retry_after().is_none_or(|delay| delay <= attempt_timeout);
            is_safe && error.is_transient() && is_delay_short
        };
        let backoff = self.retry.get_outage_backoff();
        let retry_counts = 0..self.retry.get_max_retries().min(MAX_RETRIES);
        attempt_with_timeout
            .retry(retry_counts.map(move |count| backoff.get_delay(count, fastrand::f64())))
            .sleep(sleep)
            .when(is_retryable)
            .adjust(|error, delay| Some(delay? + error.retry_after().unwrap_or_default()))
            .await
    }

    /// Posts an OAuth form, with retries. An OAuth error code becomes the error's reason.
    pub(super) async fn post_form(&self, url: &Url, form: &[(&str, &str)]) -> Result<Value> {
        let secrets = form.iter().filter(|(key, _)| !matches!(*key, "grant_type" | "client_id"));
        let redactor: Redactor = secrets.map(|(_, value)| value).collect();
        // An authorisation code is single-use. A repeat would be reported as an expired code.
        let is_idempotent = !form.contains(&("grant_type", "authorization_code"));
        let attempt = || async {
            let request = self.build_post(url)?.form(form);
            send_request(request, &redactor).await.map_err(convert_oauth_error)
        };
        self.retry_with_timeout(is_idempotent, attempt).await
    }

    pub(super) fn build_post(&self, url: &Url) -> Result<RequestBuilder> {
        Ok(self.pools.get_client(url)?.post(url.clone()))
    }
}

/// Makes one attempt. Returns the body of a success as JSON, or `null` if it is not JSON.
pub(super) async fn send_request(request: RequestBuilder, redactor: &Redactor) -> Result<Value> {
    let attempt = async {
        let response = request.send().await?;
        let head = parse_error_head(&response);
        let body = match (read_messages(response, MAX_BODY_BYTES, parse_body).await, head.clone()) {
            (Ok(body), _) => body,
            (Err(error), None) => return Err(error),
            (Err(error), Some(mut head)) => {
                head.is_html |= matches!(error, AttemptError::HtmlResponse);
                return Err(head.into());
            }
        };
        let mut error = ServiceError::from_object(&body["error"]);
        if let Some(code) = body["error"].as_str() {
            let parts = ["error_description", "error_subtype"].map(|key| body[key].as_str());
            error.reason = Some(code.to_owned());
            error.message = Some(Vec::from_iter(parts.into_iter().flatten()).join("; "));
        } else if head.is_none() {
            return Ok(body);
        }
        Err(error.with_head(&head.unwrap_or_default()).into())
    };
    attempt.await.map_err(|error| classify_error(error, redactor).into())
}

fn parse_body(text: &str) -> Result<Option<Value>, AttemptError> {
    if text.trim_start().starts_with('<') {
        return Err(AttemptError::HtmlResponse);
    }
    Ok(Some(text.parse().unwrap_or_default()))
}

/// An OAuth error code outranks the HTTP status, and Chat's error texts do not apply.
fn convert_oauth_error(error: Error) -> Error {
    if error.cause() == Some(Cause::ProxyBlocked) {
        return error;
    }

    let error = error.with_cause(None);
    let is_rejected = match error.status() {
        Some(status) => (400..500).contains(&status) && !matches!(status, 408 | 429 | 499),
        None => error.reason().is_some(),
    };
    if error.reason().is_some_and(is_transient_oauth_error) {
        error.with_kind(ErrorKind::Unavailable, "the token server failed")
    } else if is_rejected {
        error.with_kind(ErrorKind::Unauthenticated, "the token server rejected the request")
    } else {
        error
    }
}
