//! Sends a `mark_as_read`, and marks the messages that it should not have covered as unread again.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use futures_util::future::join_all;
use jiff::Timestamp;
use tokio::task::JoinHandle;
use tracing::Instrument;

use super::unread::MarkTarget;
use crate::{
    approval::ApprovalAnswer,
    client::Client,
    error::{Error, ErrorKind, Result},
    execution::Attempt,
    lookup::collect_list,
    model::ChatMessage,
    runtime::get_runtime_handle,
    tools::MarkAsReadRequest,
};

/// If more have arrived, the target is restored with no further check.
const MAX_CHECKED_ARRIVALS: usize = 50;

/// For each target, whether later messages were marked as unread again.
type Restorations = Vec<Result<bool>>;

/// Starts the restoration at the latest when it is dropped, so that a cancelled call has one too.
struct RestorationGuard {
    chat: Client,
    targets: Vec<MarkTarget>,
    read_until: Timestamp,
    is_needed: Arc<AtomicBool>,
}

impl RestorationGuard {
    fn spawn_if_needed(&self) -> Option<JoinHandle<Restorations>> {
        let was_needed = self.is_needed.swap(false, Ordering::Relaxed);
        if !was_needed {
            return None;
        }
        let (chat, targets, read_until) =
            (self.chat.clone(), self.targets.clone(), self.read_until);
        let work = async move {
            join_all(targets.iter().map(|target| restore_arrivals(&chat, target, read_until))).await
        };
        Some(get_runtime_handle().ok()?.spawn(work.in_current_span()))
    }
}

impl Drop for RestorationGuard {
    fn drop(&mut self) {
        self.spawn_if_needed();
    }
}

/// Returns the write's result, and the restorations if it may have marked anything.
pub(super) async fn mark_and_restore(
    chat: &Client,
    request: MarkAsReadRequest,
    read_until: Timestamp,
    answer: Option<ApprovalAnswer>,
) -> (Result<()>, Restorations) {
    let targets = MarkTarget::list_all(&request);
    let guard =
        RestorationGuard { chat: chat.clone(), targets, read_until, is_needed: Arc::default() };
    let is_needed = Arc::clone(&guard.is_needed);
    let observed_chat = chat.with_observer(move |attempt: &Attempt| {
        is_needed.fetch_or(!attempt.is_rejected(), Ordering::Relaxed);
    });
    let result = observed_chat.call(request).answer(answer).await.map(drop);

    let may_have_marked = result.as_ref().err().is_none_or(|error| {
        error.may_have_been_applied() || is_partial_failure(error, &guard.targets)
    });
    guard.is_needed.store(may_have_marked, Ordering::Relaxed);
    let Some(task) = guard.spawn_if_needed() else { return (result, Vec::new()) };
    let interruption = Error::new(ErrorKind::Unavailable, "the restoration was interrupted");
    (result, task.await.unwrap_or_else(|_| vec![Err(interruption); guard.targets.len()]))
}

pub(super) fn is_partial_failure(error: &Error, targets: &[MarkTarget]) -> bool {
    (1..targets.len()).contains(&error.failed_ids().len())
}

/// Marks what is newer than `read_until` as unread again, and returns whether there may be any.
async fn restore_arrivals(
    chat: &Client,
    target: &MarkTarget,
    read_until: Timestamp,
) -> Result<bool> {
    let list = chat.call(target.build_list_request().start_time(read_until));
    let is_arrival = |it: &ChatMessage| {
        target.contains(it) && it.create_time.is_some_and(|time| time > read_until)
    };
    if let Ok(messages) = collect_list(list, MAX_CHECKED_ARRIVALS).await
        && messages.is_complete
        && !messages.items.iter().any(is_arrival)
    {
        return Ok(false);
    }
    chat.call(target.build_unread_request(read_until)).await?;
    Ok(true)
}
