//! The few things that every layer needs from Tokio and from locks, in forms that cannot panic.

use std::{
    future::poll_fn,
    pin::{Pin, pin},
    sync::{Mutex, MutexGuard, PoisonError},
    task::{Context, Poll},
    time::Duration,
};

use jiff::Timestamp;
use tokio::{runtime::Handle, task::JoinHandle, time::Instant};
use tracing::Instrument;

use crate::error::{Error, ErrorKind, Result};

/// Longer than any program runs, and short enough to add to any clock.
pub(crate) const MAX_DURATION: Duration = Duration::from_secs(30 * 365 * 86_400);

/// Ignores poisoning, because no code that holds a lock here can leave its data half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The local clock, plus any time that a test has skipped on Tokio's paused clock.
pub(crate) fn get_local_time() -> Timestamp {
    let (virtual_now, real_now) = (Instant::now().into_std(), std::time::Instant::now());
    let now = Timestamp::now();
    now.saturating_add(virtual_now.saturating_duration_since(real_now)).unwrap_or(now)
}

pub(crate) fn get_runtime_handle() -> Result<Handle> {
    Handle::try_current().map_err(|_| {
        Error::config("this client must be polled inside a Tokio runtime")
            .with_hint("Use `#[tokio::main]`, or `chatmcp::blocking::Client` (feature `blocking`).")
    })
}

/// The runtime of every blocking client.
///
/// Each runtime has its own connections, so one runtime lets blocking clones share theirs. It is
/// never shut down.
#[cfg(feature = "blocking")]
pub(crate) fn get_background_runtime() -> Result<&'static tokio::runtime::Runtime> {
    static RUNTIME: std::sync::OnceLock<Result<tokio::runtime::Runtime>> =
        std::sync::OnceLock::new();
    let start = || {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        let runtime =
            builder.worker_threads(2).thread_name(BACKGROUND_THREAD_NAME).enable_all().build();
        runtime.map_err(|error| Error::config(format!("cannot start a runtime: {error}")))
    };
    RUNTIME.get_or_init(start).as_ref().map_err(Error::clone)
}

#[cfg(feature = "blocking")]
const BACKGROUND_THREAD_NAME: &str = "chatmcp-blocking";

/// Runs a user's callback. Under a blocking client it may block its thread, as synchronous code
/// does, without delaying other threads' calls.
pub(crate) async fn run_callback<F: Future>(callback: impl FnOnce() -> F) -> F::Output {
    let mut work = pin!(async { callback().await });
    poll_fn(|cx| {
        #[cfg(feature = "blocking")]
        if std::thread::current().name() == Some(BACKGROUND_THREAD_NAME) {
            return tokio::task::block_in_place(|| work.as_mut().poll(cx));
        }
        work.as_mut().poll(cx)
    })
    .await
}

/// A spawned task that runs while its owner is not polled, and is aborted when its owner is
/// dropped.
pub(crate) struct Task<T>(JoinHandle<Result<T>>);

impl<T: Send + 'static> Task<T> {
    pub fn spawn(work: impl Future<Output = Result<T>> + Send + 'static) -> Result<Self> {
        Ok(Self(get_runtime_handle()?.spawn(work.in_current_span())))
    }

    pub fn is_finished(&self) -> bool {
        self.0.is_finished()
    }
}

impl<T> Future for Task<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<T>> {
        Pin::new(&mut self.0).poll(cx).map(|joined| {
            match joined.map_err(|error| error.try_into_panic()) {
                Ok(result) => result,
                // The panic is the user's own, from an approver or a `Tool`.
                Err(Ok(panic)) => std::panic::resume_unwind(panic),
                Err(Err(_)) => Err(Error::new(
                    ErrorKind::Unavailable,
                    "the runtime shut down during the request",
                )),
            }
        })
    }
}

impl Task<()> {
    /// Spawns a task that finishes only when `runtime` shuts down.
    pub fn spawn_sentinel(runtime: &Handle) -> Self {
        Self(runtime.spawn(std::future::pending()))
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}
