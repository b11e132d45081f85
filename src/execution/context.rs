//! The state and settings that an operation runs with.

use std::{sync::Arc, time::Duration};

use reqwest::header::HeaderValue;

use super::{Approver, Observers, send_ledger::SendLedger};
use crate::{
    auth::{Credentials, TokenClient},
    error::{Error, Result},
    rate_limit::{Pacing, RateLimiter, RequestLimits},
    retry::{Retry, RetryBudget},
    transport::{ConnectionPools, Transport, VersionNegotiator},
};

/// What one client has. A derived client changes any field but `shared`.
#[derive(Clone)]
pub(crate) struct ExecutionContext {
    pub shared: Arc<SharedState>,
    pub credentials: Option<Credentials>,
    pub approver: Option<Approver>,
    pub observers: Observers,
    pub request_limits: Arc<RequestLimits>,
}

/// What a client shares with all that are derived from it.
pub(crate) struct SharedState {
    pub pacing: Pacing,
    pub retry: Retry,
    pub attempt_timeout: Duration,
    pub deadline: Duration,
    pub approval_rounds: u32,
    pub pools: ConnectionPools,
    pub transport: Transport,
    pub negotiator: VersionNegotiator,
    pub token_client: TokenClient,
    pub rate_limiter: RateLimiter,
    pub outage_retry_budget: RetryBudget,
    pub quota_project: Option<HeaderValue>,
    pub send_ledger: SendLedger,
}

impl ExecutionContext {
    pub fn get_credentials(&self) -> Result<&Credentials> {
        self.credentials.as_ref().ok_or_else(|| {
            Error::config("this client has no credentials")
                .with_hint("Use `Client::from_env`, `ClientBuilder::credentials` or `Client::with_credentials`.")
        })
    }
}
