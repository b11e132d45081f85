//! Bounds the requests of one call, and the time that it waits for what it can do without.

use std::{
    future::ready,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use crate::{
    client::Client,
    error::{Error, ErrorKind, Result},
    runtime::get_runtime_handle,
};

/// How long an output waits for something that it can do without, such as a name.
const OPTIONAL_LOOKUP_TIMEOUT: Duration = Duration::from_secs(10);
pub(super) const NARROWING_ADVICE: &str =
    "narrow it with conversationId, startTime or endTime, or give ids and emails in place of names";

pub(super) struct Budget {
    pub max_requests: usize,
    /// The number of requests so far, including those that the limit rejected.
    request_count: AtomicUsize,
    asked_approval_count: AtomicUsize,
    answered_approval_count: AtomicUsize,
}

impl Budget {
    /// `reserved_count` requests are kept for a write, which then needs no admission.
    pub fn new(max_requests: usize, reserved_count: usize) -> Arc<Self> {
        Arc::new(Self {
            max_requests,
            request_count: AtomicUsize::new(reserved_count),
            asked_approval_count: AtomicUsize::new(0),
            answered_approval_count: AtomicUsize::new(0),
        })
    }

    /// Returns a client whose requests and approvals count here.
    pub fn limit_client(self: &Arc<Self>, chat: &Client) -> Client {
        let budget = Arc::clone(self);
        let chat = chat.with_gate(move |_| {
            budget.request_count.fetch_add(1, Relaxed);
            ready(budget.check_limit())
        });

        let Some(approver) = chat.context.approver.clone() else { return chat };
        let budget = Arc::clone(self);
        chat.with_approver(move |request| {
            let (approver, budget) = (approver.clone(), Arc::clone(&budget));
            async move {
                budget.asked_approval_count.fetch_add(1, Relaxed);
                let answer = approver.request_approval(request).await;
                budget.answered_approval_count.fetch_add(1, Relaxed);
                answer
            }
        })
    }

    pub fn is_exceeded(&self) -> bool {
        self.request_count.load(Relaxed) > self.max_requests
    }

    pub fn check_limit(&self) -> Result<()> {
        if !self.is_exceeded() {
            return Ok(());
        }
        let limit = self.max_requests;
        let message = format!("this needs more than {limit} requests; {NARROWING_ADVICE}");
        Err(Error::new(ErrorKind::Incomplete, message)
            .with_hint("`Toolkit::max_requests_per_call` sets the limit."))
    }

    /// Runs a read, and applies [`require_approver`] to an error that came after its first request.
    pub async fn run_read<T>(&self, read: impl Future<Output = Result<T>>) -> Result<T> {
        let earlier_count = self.request_count.load(Relaxed);
        let result = read.await;
        let has_several_requests = self.request_count.load(Relaxed) > earlier_count + 1;
        if has_several_requests { result.map_err(require_approver) } else { result }
    }

    /// Returns `None` if the lookup fails or times out. It does not time out during an approval.
    pub async fn try_lookup<T>(&self, lookup: impl Future<Output = Result<T>>) -> Option<T> {
        get_runtime_handle().ok()?;
        let mut lookup = pin!(lookup);
        loop {
            let answered_count = self.answered_approval_count.load(Relaxed);
            if let Ok(result) = tokio::time::timeout(OPTIONAL_LOOKUP_TIMEOUT, &mut lookup).await {
                return result.ok();
            }
            if self.asked_approval_count.load(Relaxed) == answered_count {
                return None;
            }
        }
    }
}

/// Removes an approval's question that `call_with_answer` could not use. A repeated call starts
/// again from its first request, so a series of requests would ask indefinitely.
pub(super) fn require_approver(error: Error) -> Error {
    if error.approval_request().is_none() {
        return error;
    }
    error
        .with_approval_request(None)
        .with_hint("This read takes several requests, so it needs `ClientBuilder::approver`.")
}
