//! What each step of a poll uses: the state, the client, and retries of one page.

use std::{
    future::poll_fn,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU32, Ordering},
    },
    task::Poll,
    time::Duration,
};

use jiff::{SignedDuration, Timestamp};
use tokio::time::{Instant, sleep_until};

use super::{
    backoff::get_retry_delay,
    checkpoint::{PollRecord, WatchState},
    event::WatchEvent,
    start::ClockOrigin,
};
use crate::{
    client::{Call, Client},
    clock::{TOLERANCE, add},
    error::{Error, ErrorKind, Result},
    pagination::{FetchedPage, TokenPager, WindowReader, WindowStep},
    retry::RetryMode,
    runtime::{get_local_time, lock},
    tools::{Paged, Tool},
    transport::Timing,
};

/// Holds an event, and the state after it, until the stream takes them.
pub(super) type EventSlot = Arc<Mutex<Option<(WatchEvent, WatchState)>>>;

/// How often a page is retried after transient failures, before its listing fails.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum PageRetries {
    /// Others are waiting, so only the quick retry.
    Once,
    /// Three times, and after every rate limit. A listing that started again could spend each new
    /// quota on its first pages.
    Persistent,
}

/// A reader whose next page can be requested again after an error.
pub(super) trait PageReader {
    type Page;

    fn read_next_page(&mut self) -> impl Future<Output = Result<Self::Page>> + Send;
}

impl PageReader for WindowReader {
    type Page = WindowStep;

    async fn read_next_page(&mut self) -> Result<WindowStep> {
        self.read_page(usize::MAX).await
    }
}

impl<T: Paged> PageReader for TokenPager<T> {
    type Page = FetchedPage<T>;

    async fn read_next_page(&mut self) -> Result<FetchedPage<T>> {
        self.fetch_page(usize::MAX).await
    }
}

pub(super) struct PollContext {
    pub state: WatchState,
    /// Consecutive failures, for the backoff.
    pub failure_count: u32,
    /// The time of the newest message so far that no `Date` contradicts.
    pub newest_time: Option<Timestamp>,
    /// The next response must convert the state's local times.
    pub has_local_times: bool,
    pub origin: ClockOrigin,
    /// How many more polls skip their searches, because the user denied one.
    pub search_pause: u32,
    client: Client,
    slot: EventSlot,
    /// This poll's requests, with the retries and approval rounds inside each call.
    request_count: Arc<AtomicU32>,
}

impl PollContext {
    pub fn new(client: &Client, state: WatchState, origin: ClockOrigin, slot: EventSlot) -> Self {
        let request_count = Arc::new(AtomicU32::new(0));
        let counter = Arc::clone(&request_count);
        let client = client.with_gate(move |_| {
            counter.fetch_add(1, Ordering::Relaxed);
            std::future::ready(Ok(()))
        });
        Self {
            has_local_times: state.has_local_times(),
            search_pause: 0,
            state,
            failure_count: 0,
            newest_time: None,
            client,
            slot,
            origin,
            request_count,
        }
    }

    /// The watch has its own backoff, so a listing's first request is not retried inside the call.
    pub fn build_call<T: Tool>(&self, request: T) -> Call<T> {
        Call { retry_mode: RetryMode::Disabled, ..self.client.call(request) }
    }

    /// Suspends the loop until the stream has taken the event and is polled again. That needs no
    /// waker, because the stream returns the event at once.
    pub async fn emit(&self, event: WatchEvent) {
        *lock(&self.slot) = Some((event, self.state.clone()));
        poll_fn(|_| if lock(&self.slot).is_some() { Poll::Pending } else { Poll::Ready(()) }).await
    }

    /// Ends a poll, and returns the delay before the next.
    pub fn finish_poll(&mut self) -> Duration {
        let request_count = self.request_count.swap(0, Ordering::Relaxed);
        self.state.last_poll = Some(PollRecord { time: get_local_time(), request_count });
        self.state.settings.get_poll_delay(request_count)
    }

    /// Yields `Retrying`, and waits for the retry.
    pub async fn back_off(&mut self, error: Error, interval: Duration) {
        let delay = get_retry_delay(&error, self.failure_count, interval, fastrand::f64());
        self.failure_count = self.failure_count.saturating_add(1);
        let retry_at = Instant::now() + delay;
        self.emit(WatchEvent::Retrying { error, delay }).await;
        sleep_until(retry_at).await;
    }

    pub async fn fetch_page<R: PageReader>(
        &mut self,
        retries: PageRetries,
        reader: &mut R,
    ) -> Result<R::Page> {
        let mut remaining_retries = if retries == PageRetries::Once { 1 } else { 3 };
        let mut has_failed = false;
        loop {
            let result = reader.read_next_page().await;
            let request_count = self.request_count.load(Ordering::Relaxed);
            self.state.last_poll = Some(PollRecord { time: get_local_time(), request_count });

            let error = match result {
                Ok(page) => {
                    // Otherwise a poll that always fails at a later page would never back off.
                    if has_failed {
                        self.failure_count = 0;
                    }
                    return Ok(page);
                }
                Err(error) => error,
            };

            let is_unlimited = error.is_daily_limit()
                || (error.kind() == ErrorKind::RateLimited && retries == PageRetries::Persistent);
            if !is_unlimited {
                if !error.is_transient() || remaining_retries == 0 {
                    return Err(error);
                }
                remaining_retries -= 1;
            }
            has_failed = true;
            self.back_off(error, self.state.settings.get_poll_delay(1)).await;
        }
    }

    pub fn observe_message_time(&mut self, timing: Timing, time: Timestamp) {
        if timing.date.is_some_and(|date| time <= add(date, TOLERANCE)) {
            self.newest_time = self.newest_time.into_iter().chain([time]).max();
        }
    }

    pub fn convert_local_times(&mut self, offset: SignedDuration) {
        self.state.convert_local_times(offset);
        self.has_local_times = false;
    }
}
