//! Counts and bounds the requests of one part of a call.

use std::{
    future::ready,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use crate::{
    client::Client,
    error::{Error, ErrorKind},
};

/// The limit for one list or search. Sorting by time or continuing a list can read many pages.
pub(super) const MAX_REQUESTS: usize = 60;

pub(super) struct RequestCounter {
    /// The client whose requests are counted.
    pub chat: Client,
    count: Arc<AtomicUsize>,
}

impl RequestCounter {
    pub fn new(chat: &Client) -> Self {
        let count = Arc::new(AtomicUsize::new(0));
        let gate_count = Arc::clone(&count);
        let chat = chat.with_gate(move |_| {
            if gate_count.fetch_add(1, Ordering::Relaxed) < MAX_REQUESTS {
                return ready(Ok(()));
            }
            let message = format!(
                "this needs more than {MAX_REQUESTS} requests; narrow it, such as with startTime and endTime"
            );
            ready(Err(Error::new(ErrorKind::Incomplete, message)))
        });
        Self { chat, count }
    }

    pub fn get_count(&self) -> usize {
        self.count.load(Ordering::Relaxed)
    }

    /// Applies [`require_approver`] to an error that came after the first request.
    pub fn map_error(&self, error: Error) -> Error {
        if self.get_count() > 1 { require_approver(error) } else { error }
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
