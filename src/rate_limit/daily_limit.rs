//! A cap on the requests in any 24 hours.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
    time::Duration,
};

use serde::{Deserialize, Serialize};

use crate::{
    error::{Error, Result},
    runtime::{get_local_time, lock},
    version::Version,
};

const DAY_SECONDS: i64 = 24 * 3600;
const BUCKET_SECONDS: i64 = 15 * 60;

/// A cap on the requests in any 24 hours, for
/// [`Client::with_daily_limit`](crate::Client::with_daily_limit).
///
/// Clones share one count. It is versioned serde data of at most 2 KB, so a program can store it
/// and go on counting after a restart. Requests are counted in 15-minute buckets, so each counts
/// for between 24 hours and 24 hours 15 minutes.
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let fake = chatmcp::testing::FakeChat::demo();
/// # let chat = fake.client(&fake.demo_user());
/// use chatmcp::{DailyLimit, SearchParameters, serde_json};
///
/// let limit = DailyLimit::new(1);
/// let chat = chat.with_daily_limit(limit.clone());
/// chat.search_messages(SearchParameters::new()).await?;
/// assert!(chat.search_messages(SearchParameters::new()).await.unwrap_err().is_daily_limit());
///
/// let restored: DailyLimit = serde_json::from_str(&serde_json::to_string(&limit)?)?;
/// assert_eq!(restored.used(), 1);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct DailyLimit(Arc<Mutex<UsageCounter>>);

#[derive(Debug, Serialize, Deserialize)]
struct UsageCounter {
    version: Version<1>,
    limit: u32,
    /// Each bucket's expiry, in Unix seconds, and its request count. Oldest first.
    buckets: VecDeque<(i64, u32)>,
}

impl DailyLimit {
    /// Allows this many requests in any 24 hours.
    pub fn new(requests: u32) -> Self {
        let counter = UsageCounter { version: Version, limit: requests, buckets: VecDeque::new() };
        Self(Arc::new(Mutex::new(counter)))
    }

    /// How many requests it allows.
    pub fn limit(&self) -> u32 {
        lock(&self.0).limit
    }

    /// Changes how many requests it allows, and keeps the count.
    pub fn set_limit(&self, requests: u32) {
        lock(&self.0).limit = requests;
    }

    /// How many requests it has counted in the last 24 hours, with those that are waiting to be
    /// sent.
    pub fn used(&self) -> u32 {
        lock(&self.0).count_requests(get_unix_time())
    }

    pub(super) fn shares_counter(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Fails if the limit is exhausted, and counts nothing.
    pub(super) fn check_capacity(&self) -> Result<()> {
        lock(&self.0).check_capacity(get_unix_time())
    }

    pub(super) fn try_acquire(&self) -> Result<DailyPermit> {
        let mut counter = lock(&self.0);
        counter.check_capacity(get_unix_time())?;
        let bucket_expiry = counter.record_request(get_unix_time());
        Ok(DailyPermit { limit: self.clone(), bucket_expiry, is_sent: false })
    }
}

/// One counted request. Dropping it removes the count, unless `is_sent`.
pub(crate) struct DailyPermit {
    limit: DailyLimit,
    bucket_expiry: i64,
    pub is_sent: bool,
}

impl DailyPermit {
    /// Moves the count to the current bucket, so that it lasts a full day from the send.
    pub fn mark_sent(&mut self) {
        let mut counter = lock(&self.limit.0);
        counter.remove_request(self.bucket_expiry);
        self.bucket_expiry = counter.record_request(get_unix_time());
        self.is_sent = true;
    }
}

impl Drop for DailyPermit {
    fn drop(&mut self) {
        if !self.is_sent {
            lock(&self.limit.0).remove_request(self.bucket_expiry);
        }
    }
}

fn get_unix_time() -> i64 {
    get_local_time().as_second()
}

impl UsageCounter {
    fn count_requests(&mut self, now: i64) -> u32 {
        self.buckets.retain(|&(expiry, count)| expiry > now && count > 0);
        self.buckets.iter().map(|&(_, count)| count).fold(0, u32::saturating_add)
    }

    /// The error's `retry_after` ends when enough buckets have expired.
    fn check_capacity(&mut self, now: i64) -> Result<()> {
        let mut used = self.count_requests(now);
        if used < self.limit {
            return Ok(());
        }
        let last_to_expire = self.buckets.iter().find(|&&(_, count)| {
            used = used.saturating_sub(count);
            used < self.limit
        });
        let seconds = last_to_expire.map_or(DAY_SECONDS, |(expiry, _)| expiry.saturating_sub(now));
        let error = Error::daily_limit(Duration::from_secs(seconds.unsigned_abs()));
        Err(error.with_context(format_args!("DailyLimit of {} requests", self.limit)))
    }

    /// Returns the expiry of the request's bucket, which is a day after that bucket ends.
    fn record_request(&mut self, now: i64) -> i64 {
        let expiry = (now.div_euclid(BUCKET_SECONDS) + 1) * BUCKET_SECONDS + DAY_SECONDS;
        match self.buckets.binary_search_by_key(&expiry, |bucket| bucket.0) {
            Ok(index) => self.buckets[index].1 = self.buckets[index].1.saturating_add(1),
            Err(index) => self.buckets.insert(index, (expiry, 1)),
        }
        expiry
    }

    fn remove_request(&mut self, expiry: i64) {
        if let Some((_, count)) = self.buckets.iter_mut().rfind(|bucket| bucket.0 == expiry) {
            *count = count.saturating_sub(1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: i64 = 1_800_000_000;

    fn build_counter(limit: u32) -> UsageCounter {
        UsageCounter { version: Version, limit, buckets: VecDeque::new() }
    }

    #[test]
    fn request_expires_no_earlier_than_24_hours() {
        for second in [START, START + 1, START + BUCKET_SECONDS - 1] {
            let mut counter = build_counter(1);
            counter.record_request(second);
            assert_eq!(counter.count_requests(second + DAY_SECONDS), 1);
            assert_eq!(counter.count_requests(second + DAY_SECONDS + BUCKET_SECONDS), 0);
        }
    }

    #[test]
    fn retry_after_ends_when_enough_buckets_have_expired() {
        let mut counter = build_counter(3);
        for offset in [0, 3600, 7200] {
            counter.record_request(START + offset);
        }
        let now = START + 7200;
        let get_hours =
            |result: Result<()>| Some(result.err()?.retry_after()?.as_secs_f64() / 3600.0);
        assert_eq!(get_hours(counter.check_capacity(now)), Some(22.25));
        counter.limit = 2;
        assert_eq!(get_hours(counter.check_capacity(now)), Some(23.25));
        counter.limit = 4;
        assert!(counter.check_capacity(now).is_ok());
    }

    #[test]
    fn no_24_hours_exceed_the_limit_and_the_stored_form_stays_small() {
        let mut counter = build_counter(4000);
        let mut sent = Vec::new();
        for now in (START..START + 3 * DAY_SECONDS).step_by(19) {
            if counter.check_capacity(now).is_ok() {
                counter.record_request(now);
                sent.push(now);
            }
        }
        assert!(
            sent.len() > 11_500 && sent.windows(4001).all(|run| run[4000] - run[0] > DAY_SECONDS)
        );
        assert!(serde_json::to_string(&counter).unwrap().len() < 2000);
    }

    #[test]
    fn clock_skew_expires_nothing_early_and_extends_only_its_own_requests() {
        let mut counter = build_counter(9);
        counter.record_request(START + 365 * DAY_SECONDS);
        counter.record_request(START);
        assert_eq!([START - 9 * DAY_SECONDS, START].map(|now| counter.count_requests(now)), [2, 2]);
        assert_eq!(counter.count_requests(START + DAY_SECONDS + BUCKET_SECONDS), 1);
    }
}
