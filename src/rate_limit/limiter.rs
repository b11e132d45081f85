//! Keeps requests within the client's rates.
//!
//! Each request is scheduled on arrival, at the first time that fits its limits, and sleeps until
//! then. So it never waits for another request to be polled. A request can miss its time, so it is
//! also checked against the actual send times. When a slot is released, the queue is scheduled
//! again in order of arrival.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Mutex,
    time::Duration,
};

use tokio::{
    sync::Notify,
    time::{Instant, sleep_until, timeout_at},
};

use super::send_log::{Limit, SendLog};
use crate::{
    error::{Error, ErrorKind, Result},
    runtime::lock,
};

/// How long queued requests wait after a release, so that a batch of releases costs one pass.
const RESCHEDULE_DELAY: Duration = Duration::from_millis(20);

#[derive(Default)]
pub(crate) struct RateLimiter {
    state: Mutex<State>,
    slot_released: Notify,
}

#[derive(Default)]
struct State {
    sent: SendLog,
    /// The requests in `sent` and in `queue`.
    scheduled: SendLog,
    /// Each waiting request's limits and scheduled time, by arrival number.
    queue: BTreeMap<u64, (Vec<Limit>, Instant)>,
    arrival_count: u64,
    /// A slot has been released since the queue was scheduled.
    is_stale: bool,
}

/// A request that counts against its limits.
pub(crate) struct Slot {
    limits: Vec<Limit>,
    sent_at: Instant,
}

/// A position in the queue. Dropping it before it is committed releases its slot.
struct Reservation<'a> {
    limiter: &'a RateLimiter,
    id: u64,
}

impl RateLimiter {
    /// Waits until a request fits `limits`, and counts it as sent. Fails immediately if that would
    /// be at or after `latest`.
    pub async fn acquire(&self, limits: Vec<Limit>, latest: Option<Instant>) -> Result<Slot> {
        if limits.is_empty() {
            return Ok(Slot { limits, sent_at: Instant::now() });
        }
        let reservation = self.reserve_slot(&limits, latest)?;
        loop {
            let released = self.slot_released.notified();
            let available_at = match reservation.try_commit() {
                Ok(sent_at) => return Ok(Slot { limits, sent_at }),
                Err(available_at) => available_at,
            };
            check_delay(&limits, available_at, latest)?;
            let was_released = timeout_at(available_at, released).await.is_ok();
            if was_released {
                sleep_until(available_at.min(Instant::now() + RESCHEDULE_DELAY)).await;
            }
        }
    }

    /// Fails as [`acquire`](Self::acquire) would, and reserves nothing.
    pub fn check_capacity(&self, limits: &[Limit], latest: Option<Instant>) -> Result<()> {
        lock(&self.state).find_send_time(limits, latest).map(drop)
    }

    /// Releases the slot of a request that did not reach the server.
    pub fn refund_slot(&self, slot: &Slot) {
        let mut state = lock(&self.state);
        state.sent.remove(&slot.limits, slot.sent_at);
        state.is_stale = true;
        self.slot_released.notify_waiters();
    }

    fn reserve_slot(&self, limits: &[Limit], latest: Option<Instant>) -> Result<Reservation<'_>> {
        let mut state = lock(&self.state);
        let time = state.find_send_time(limits, latest)?;
        state.scheduled.insert(limits, time, Instant::now());
        state.arrival_count += 1;
        let id = state.arrival_count;
        state.queue.insert(id, (limits.to_vec(), time));
        Ok(Reservation { limiter: self, id })
    }
}

impl Reservation<'_> {
    /// Records the request as sent now, or returns the time at which to try again.
    fn try_commit(&self) -> Result<Instant, Instant> {
        let state = &mut *lock(&self.limiter.state);
        state.reschedule_if_stale();
        let now = Instant::now();
        let (limits, scheduled_at) = &state.queue[&self.id];
        let available_at = state.sent.find_available_time(limits, now).max(*scheduled_at);
        if available_at > now {
            return Err(available_at);
        }
        state.sent.insert(limits, now, now);
        state.queue.remove(&self.id);
        Ok(now)
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        let mut state = lock(&self.limiter.state);
        let was_queued = state.queue.remove(&self.id).is_some();
        if was_queued {
            state.is_stale = true;
            self.limiter.slot_released.notify_waiters();
        }
    }
}

impl State {
    fn find_send_time(&mut self, limits: &[Limit], latest: Option<Instant>) -> Result<Instant> {
        self.reschedule_if_stale();
        let time = self.scheduled.find_available_time(limits, Instant::now());
        check_delay(limits, time, latest).map(|()| time)
    }

    fn reschedule_if_stale(&mut self) {
        if !std::mem::take(&mut self.is_stale) {
            return;
        }
        let now = Instant::now();
        self.scheduled = self.sent.clone();
        // Searching from the previous request with the same limits keeps the pass linear.
        let mut previous_times = HashMap::new();
        for (limits, time) in self.queue.values_mut() {
            let previous_time = previous_times.entry(&*limits).or_insert(now);
            *time = self.scheduled.find_available_time(limits, *previous_time);
            *previous_time = *time;
            self.scheduled.insert(limits, *time, now);
        }
    }
}

fn check_delay(limits: &[Limit], send_time: Instant, latest: Option<Instant>) -> Result<()> {
    let now = Instant::now();
    let Some(latest) = latest else { return Ok(()) };
    if send_time <= now || send_time < latest {
        return Ok(());
    }
    let settings = Vec::from_iter(limits.iter().map(|it| format!("{} = {}", it.setting, it.rate)));
    let message = format!(
        "rate-limit delay of {:.1?} exceeds the remaining deadline of {:.1?} ({})",
        send_time - now,
        latest - now,
        settings.join(", ")
    );
    let error = Error::new(ErrorKind::RateLimited, message).with_retry_after(send_time - now);
    Err(error.with_hint(
        "Make fewer calls at once, or raise `ClientBuilder::deadline` or the `Pacing` rates.",
    ))
}
