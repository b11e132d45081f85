//! The stack of daily limits and gates that a client's requests must pass.

use std::sync::Arc;

use futures_util::{FutureExt, future::BoxFuture};

use super::{DailyLimit, DailyPermit};
use crate::{
    error::{Error, Result},
    runtime::run_callback,
};

/// In the order in which they were added.
#[derive(Clone, Default)]
pub(crate) struct RequestLimits(Vec<RequestLimit>);

#[derive(Clone)]
enum RequestLimit {
    Daily(DailyLimit),
    Gate(Arc<dyn Fn(String) -> BoxFuture<'static, Result<()>> + Send + Sync>),
}

impl RequestLimits {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A limit that is added twice counts each request once.
    pub fn add_daily_limit(&mut self, limit: DailyLimit) {
        if !self.iter_daily_limits().any(|other| other.shares_counter(&limit)) {
            self.0.push(RequestLimit::Daily(limit));
        }
    }

    pub fn add_gate<F>(&mut self, gate: impl Fn(String) -> F + Send + Sync + 'static)
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        self.0.push(RequestLimit::Gate(Arc::new(move |tool| gate(tool).boxed())));
    }

    /// Fails, with the longest `retry_after`, if any daily limit is exhausted.
    pub fn check_capacity(&self) -> Result<()> {
        let errors = self.iter_daily_limits().filter_map(|limit| limit.check_capacity().err());
        errors.max_by_key(Error::retry_after).map_or(Ok(()), Err)
    }

    /// Passes the newest limit first. So a request that a user's limit or gate rejects never
    /// reaches those of the project, which the user's client was derived from.
    pub async fn acquire(&self, tool: &str) -> Result<Vec<DailyPermit>> {
        let mut permits = Vec::new();
        for limit in self.0.iter().rev() {
            match limit {
                RequestLimit::Daily(limit) => permits.push(limit.try_acquire()?),
                RequestLimit::Gate(gate) => run_callback(|| gate(tool.to_owned())).await?,
            }
        }
        Ok(permits)
    }

    fn iter_daily_limits(&self) -> impl Iterator<Item = &DailyLimit> {
        self.0.iter().filter_map(|limit| match limit {
            RequestLimit::Daily(limit) => Some(limit),
            RequestLimit::Gate(_) => None,
        })
    }
}
