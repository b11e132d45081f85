//! Reports each request to the client's observers.

use std::{fmt, sync::Arc, time::Duration};

use tokio::time::Instant;

use crate::error::ErrorKind;

/// One request to the endpoint, as an [observer](crate::ClientBuilder::observer) sees it. It holds
/// nothing private.
///
/// To test an observer, start from `Attempt::default()` and set the fields.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Attempt {
    /// The tool's name, or `tools/list`.
    pub tool: String,
    /// The response's HTTP status. `None` if no response arrived. A tool can fail under 200.
    pub status: Option<u16>,
    /// Whether this request repeats one that failed. The request that carries the user's approval
    /// is not a retry.
    pub is_retry: bool,
    /// The time from sending to the end of the response. It excludes pacing and token requests.
    pub elapsed: Duration,
    /// Why the request failed. `None` if it succeeded, needs approval or was cancelled.
    pub error_kind: Option<ErrorKind>,
    /// Whether the server asked for input, such as the user's approval, instead of running the tool.
    pub needs_approval: bool,
    /// Whether the call was dropped before the response was complete. The server may still have
    /// run the tool.
    pub is_cancelled: bool,
}

impl Attempt {
    /// Whether the server is known not to have run the tool, because it asked for an approval or
    /// responded with HTTP 401 or 429. After any other attempt, a write may have been applied.
    pub fn is_rejected(&self) -> bool {
        self.needs_approval || matches!(self.status, Some(401 | 429))
    }
}

type Hook = Arc<dyn Fn(&Attempt) + Send + Sync>;

/// A client's observers, in the order in which they were added. With none, a clone costs nothing.
#[derive(Clone, Default)]
pub(crate) struct Observers(Option<Arc<[Hook]>>);

impl Observers {
    pub fn add(&mut self, hook: impl Fn(&Attempt) + Send + Sync + 'static) {
        let earlier = self.0.as_deref().unwrap_or_default().iter().cloned();
        self.0 = Some(earlier.chain([Arc::new(hook) as Hook]).collect());
    }

    /// Starts to observe a request. `None` if there are no observers.
    pub(super) fn start_attempt(&self, tool: &str, is_retry: bool) -> Option<Box<AttemptGuard>> {
        let hooks = self.0.clone()?;
        let attempt =
            Attempt { tool: tool.to_owned(), is_retry, is_cancelled: true, ..Attempt::default() };
        Some(Box::new(AttemptGuard { hooks, attempt, started_at: Instant::now() }))
    }
}

impl fmt::Debug for Observers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Observers({})", self.0.as_deref().unwrap_or_default().len())
    }
}

/// Calls the observers when it is dropped, so that a cancelled request is reported too.
pub(super) struct AttemptGuard {
    hooks: Arc<[Hook]>,
    attempt: Attempt,
    started_at: Instant,
}

impl AttemptGuard {
    pub fn set_status(&mut self, status: u16) {
        self.attempt.status = Some(status);
    }

    pub fn finish(mut self, error_kind: Option<ErrorKind>, needs_approval: bool) {
        self.attempt.error_kind = error_kind;
        self.attempt.needs_approval = needs_approval;
        self.attempt.is_cancelled = false;
    }
}

impl Drop for AttemptGuard {
    fn drop(&mut self) {
        self.attempt.elapsed = self.started_at.elapsed();
        self.hooks.iter().for_each(|hook| hook(&self.attempt));
    }
}
