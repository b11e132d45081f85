//! A bounded cache in which concurrent lookups of one key share one fetch.

use std::{
    collections::HashMap,
    hash::Hash,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::future::{BoxFuture, FutureExt, Shared, WeakShared};
use tokio::time::{Instant, timeout};

use crate::{
    error::{Error, ErrorKind, Result},
    runtime::{get_runtime_handle, lock},
};

/// How long an error is returned again with no fetch, if a repeat would fail in the same way.
const ERROR_TTL: Duration = Duration::from_secs(300);

type Fetch<V> = BoxFuture<'static, Result<V>>;

pub(crate) struct Cache<K, V> {
    entries: Arc<Mutex<HashMap<K, Entry<V>>>>,
    capacity: usize,
}

/// Each time is that of the start of a fetch.
struct Entry<V> {
    result: Option<(Result<V>, Instant)>,
    /// Weak, so that the fetch is cancelled when its last caller is.
    running: Option<(WeakShared<Fetch<V>>, Instant)>,
    last_used: Instant,
}

/// What one lookup accepts.
#[derive(Clone, Copy)]
pub(crate) struct CachePolicy {
    /// A fetch that started before this time is too old. `None` accepts any.
    pub min_fetch_time: Option<Instant>,
    /// The longest wait for another caller's fetch.
    pub deadline: Duration,
}

impl CachePolicy {
    /// Accepts a fetch that started in the last `max_age`.
    pub fn new(max_age: Duration, deadline: Duration) -> Self {
        Self { min_fetch_time: Instant::now().checked_sub(max_age), deadline }
    }

    fn accepts(self, fetch_time: Instant) -> bool {
        self.min_fetch_time.is_none_or(|min_time| fetch_time >= min_time)
    }
}

enum Lookup<V> {
    Cached(Result<V>),
    Started(Shared<Fetch<V>>),
    Joined(Shared<Fetch<V>>),
}

impl<K: Clone + Eq + Hash + Send + 'static, V: Clone + Send + Sync + 'static> Cache<K, V> {
    pub fn new(capacity: usize) -> Self {
        Self { entries: Arc::default(), capacity }
    }

    /// Returns the cached result for `key`, or that of a running or new `fetch`.
    pub async fn get_or_fetch<F: Future<Output = Result<V>> + Send + 'static>(
        &self,
        key: &K,
        policy: CachePolicy,
        fetch: impl Fn() -> F,
    ) -> Result<V> {
        let mut joined = match self.start_lookup(key, policy, &fetch) {
            Lookup::Cached(result) => return result,
            // The lookup's requests have this caller's deadline, which an approval extends.
            Lookup::Started(started) => return started.await,
            Lookup::Joined(joined) => joined,
        };

        let wait = async {
            loop {
                let result = joined.await;
                if !result.as_ref().is_err_and(is_specific_to_caller) {
                    return result;
                }
                joined = match self.start_lookup(key, policy, &fetch) {
                    Lookup::Cached(result) => return result,
                    Lookup::Started(started) => return started.await,
                    Lookup::Joined(joined) => joined,
                };
            }
        };

        get_runtime_handle()?;
        timeout(policy.deadline, wait).await.unwrap_or_else(|_| {
            let message =
                format!("timed out in a shared lookup (deadline = {:?})", policy.deadline);
            Err(Error::new(ErrorKind::Timeout, message))
        })
    }

    #[cfg(feature = "agent")]
    pub fn insert(&self, key: K, value: V) {
        let mut entries = lock(&self.entries);
        get_or_insert_entry(&mut entries, key, self.capacity).result =
            Some((Ok(value), Instant::now()));
    }

    #[cfg(feature = "agent")]
    pub fn get(&self, key: &K, max_age: Duration) -> Option<V> {
        let entries = lock(&self.entries);
        let (result, fetch_time) = entries.get(key)?.result.as_ref()?;
        result.clone().ok().filter(|_| fetch_time.elapsed() <= max_age)
    }

    /// Replaces the cached value for `key` if it passes `is_current`, and keeps its age.
    pub fn replace(&self, key: &K, is_current: impl FnOnce(&V) -> bool, value: V) {
        if let Some(Entry { result: Some((Ok(cached), _)), .. }) = lock(&self.entries).get_mut(key)
            && is_current(cached)
        {
            *cached = value;
        }
    }

    /// Forgets the results whose keys pass `is_stale`.
    #[cfg(feature = "agent")]
    pub fn remove_if(&self, is_stale: impl Fn(&K) -> bool) {
        lock(&self.entries).retain(|key, _| !is_stale(key));
    }

    fn start_lookup<F: Future<Output = Result<V>> + Send + 'static>(
        &self,
        key: &K,
        policy: CachePolicy,
        fetch: impl Fn() -> F,
    ) -> Lookup<V> {
        let mut entries = lock(&self.entries);
        let entry = get_or_insert_entry(&mut entries, key.clone(), self.capacity);
        if let Some((result, time)) = &entry.result
            && policy.accepts(*time)
            && (result.is_ok() || time.elapsed() < ERROR_TTL)
        {
            return Lookup::Cached(result.clone());
        }
        if let Some((running, time)) = &entry.running
            && policy.accepts(*time)
            && let Some(running) = running.upgrade()
        {
            return Lookup::Joined(running);
        }

        let started_at = Instant::now();
        let (entries, key) = (Arc::clone(&self.entries), key.clone());
        let store = move |result: &Result<V>| {
            if let Some(entry) = lock(&entries).get_mut(&key) {
                entry.store(result, started_at);
            }
        };
        let started = fetch().inspect(store).boxed().shared();
        entry.running = started.downgrade().map(|running| (running, started_at));
        Lookup::Started(started)
    }
}

impl<V: Clone> Entry<V> {
    fn store(&mut self, result: &Result<V>, started_at: Instant) {
        self.running.take_if(|(_, time)| *time == started_at);
        let is_newest = self.result.as_ref().is_none_or(|(_, time)| *time <= started_at);
        if is_newest && result.as_ref().err().is_none_or(is_permanent) {
            self.result = Some((result.clone(), started_at));
        }
    }
}

/// Returns the entry for `key`. A full cache first evicts its less recently used half.
fn get_or_insert_entry<K: Eq + Hash, V>(
    entries: &mut HashMap<K, Entry<V>>,
    key: K,
    capacity: usize,
) -> &mut Entry<V> {
    if entries.len() >= capacity && !entries.contains_key(&key) {
        let mut times = Vec::from_iter(entries.values().map(|entry| entry.last_used));
        let median = *times.select_nth_unstable(entries.len() / 2).1;
        entries.retain(|_, entry| entry.last_used > median);
    }
    let now = Instant::now();
    let entry = entries.entry(key).or_insert(Entry { result: None, running: None, last_used: now });
    entry.last_used = now;
    entry
}

/// Whether the error is about the data or the user's access to it, so that a repeat would fail too.
pub(crate) fn is_permanent(error: &Error) -> bool {
    use ErrorKind::*;
    match error.kind() {
        NotFound => true,
        InvalidRequest | PermissionDenied => error.is_from_endpoint(),
        _ => false,
    }
}

/// Whether the error is from one caller's deadline or limits, which another caller may not have.
fn is_specific_to_caller(error: &Error) -> bool {
    match error.kind() {
        ErrorKind::Timeout => true,
        // The toolkit's limit for one call is `Incomplete`.
        ErrorKind::RateLimited | ErrorKind::Incomplete => !error.is_from_endpoint(),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use std::future::ready;

    use super::*;

    const POLICY: CachePolicy =
        CachePolicy { min_fetch_time: None, deadline: Duration::from_secs(1) };

    #[tokio::test(start_paused = true)]
    async fn full_cache_evicts_the_least_recently_used_entries() {
        let cache = Cache::new(4);
        for key in [0, 1, 2, 3, 0, 4] {
            tokio::time::advance(Duration::from_secs(1)).await;
            cache.get_or_fetch(&key, POLICY, || ready(Ok(key))).await.unwrap();
        }
        let mut keys = Vec::from_iter(lock(&cache.entries).keys().copied());
        keys.sort();
        assert_eq!(keys, [0, 4]);
    }

    #[tokio::test(start_paused = true)]
    async fn permanent_error_expires_after_five_minutes() {
        let cache = Cache::new(1);
        let fail = || ready(Err(Error::new(ErrorKind::NotFound, "")));
        assert!(cache.get_or_fetch(&(), POLICY, fail).await.is_err());
        for (seconds, expected) in [(299, None), (1, Some(7))] {
            tokio::time::advance(Duration::from_secs(seconds)).await;
            assert_eq!(cache.get_or_fetch(&(), POLICY, || ready(Ok(7))).await.ok(), expected);
        }
    }
}
