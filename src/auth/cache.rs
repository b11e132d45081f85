//! One identity's tokens. Concurrent callers share each refresh.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::future::{BoxFuture, FutureExt, Shared};
use tokio::{
    runtime,
    time::{Instant, timeout},
};
use tracing::Instrument;

use super::BearerToken;
use crate::{
    error::{Error, ErrorKind, Result},
    runtime::{get_runtime_handle, lock},
};

/// How long the call that starts a refresh waits for it while the old token is still valid.
const REFRESH_WAIT_TIMEOUT: Duration = Duration::from_secs(2);
/// How long a permanent error is cached, from the second consecutive failure on.
const REJECTION_TTL: Duration = Duration::from_secs(30);

type TokenResult = Result<Arc<BearerToken>>;

/// An entry for each set of scopes. Only a source that takes scopes has more than one.
#[derive(Default)]
pub(super) struct TokenCache(Arc<Mutex<HashMap<Vec<&'static str>, Entry>>>);

#[derive(Default)]
struct Entry {
    token: Option<Arc<BearerToken>>,
    /// The running refreshes. A runtime may be idle, so a caller joins only its own runtime's.
    refreshes: HashMap<runtime::Id, Shared<BoxFuture<'static, TokenResult>>>,
    failure_count: u32,
    /// A permanent error, and when it expires.
    rejection: Option<(Error, Instant)>,
}

impl TokenCache {
    /// Returns the cached token, or the result of a running or new refresh. It uses at most half of
    /// the time until `deadline` to replace a token that is still valid.
    pub async fn get_token<F: Future<Output = TokenResult> + Send + 'static>(
        &self,
        scopes: &[&'static str],
        deadline: Instant,
        fetch: impl FnOnce() -> F,
    ) -> TokenResult {
        let (old_token, refresh, is_first_caller) = {
            let mut entries = lock(&self.0);
            let entry = entries.entry(scopes.to_vec()).or_default();
            match (&entry.token, &entry.rejection) {
                (Some(token), _) if token.is_fresh() => return Ok(Arc::clone(token)),
                (_, Some((error, expiry))) if Instant::now() < *expiry => return Err(error.clone()),
                _ => {}
            }
            let runtime = get_runtime_handle()?;
            // A task that panicked or was cancelled has not removed itself.
            entry.refreshes.retain(|_, refresh| refresh.peek().is_none());
            let is_first_caller = entry.refreshes.is_empty() && entry.failure_count == 0;
            let refresh = entry.refreshes.entry(runtime.id()).or_insert_with(|| {
                let (entries, scopes) = (Arc::clone(&self.0), scopes.to_vec());
                let store =
                    move |result: &_| lock(&entries).entry(scopes).or_default().store(result);
                // The refresh is a task, so that it completes even if every caller is cancelled.
                let task = runtime.spawn(fetch().inspect(store).in_current_span());
                // `JoinError` is mapped before `Shared`, which a panic would poison.
                let error = || Error::new(ErrorKind::Unavailable, "the refresh was interrupted");
                task.map(move |joined| joined.unwrap_or_else(|_| Err(error()))).boxed().shared()
            });
            (entry.token.clone(), refresh.clone(), is_first_caller)
        };

        let Some(old_token) = old_token.filter(|token| token.is_usable()) else {
            return refresh.await;
        };
        if !is_first_caller {
            return Ok(old_token);
        }

        let max_wait = REFRESH_WAIT_TIMEOUT.min((deadline - Instant::now()) / 2);
        match timeout(max_wait, refresh.clone()).await {
            Ok(result) if !result.as_ref().is_err_and(Error::is_transient) => result,
            _ if old_token.is_usable() => Ok(old_token),
            _ => refresh.await,
        }
    }

    /// Evicts a token that the server rejected, unless it has already been replaced.
    pub fn invalidate_token(&self, rejected: &Arc<BearerToken>) {
        for entry in lock(&self.0).values_mut() {
            entry.token.take_if(|token| Arc::ptr_eq(token, rejected));
        }
    }
}

impl Entry {
    fn store(&mut self, result: &TokenResult) {
        let error = match result {
            Ok(token) => return *self = Self { token: Some(Arc::clone(token)), ..Self::default() },
            Err(error) => error,
        };
        self.refreshes.clear();
        self.failure_count = self.failure_count.saturating_add(1);
        if !error.is_transient() {
            self.token = None;
            if self.failure_count > 1 {
                self.rejection = Some((error.clone(), Instant::now() + REJECTION_TTL));
            }
        }
    }
}
