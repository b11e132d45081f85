//! The most recent items of one list, by which repeats are dropped. No I/O.

use std::{
    collections::{HashSet, VecDeque},
    hash::Hasher,
};

/// Cursors store this hash, so it must be the same in every process and release.
pub(crate) fn hash_id(id: &str) -> u64 {
    let mut hasher = fnv::FnvHasher::default();
    hasher.write(id.as_bytes());
    hasher.finish()
}

/// How many ids are remembered, from the start of a list and from its most recent items.
#[derive(Clone, Copy)]
pub(in crate::pagination) struct Retention {
    pub first_count: usize,
    pub last_count: usize,
}

impl Retention {
    pub const DEFAULT: Self = Self::last(5000);

    pub const fn last(last_count: usize) -> Self {
        Self { first_count: 0, last_count }
    }
}

#[derive(Default)]
pub(in crate::pagination) struct Deduplicator {
    /// In the order of the list.
    queue: VecDeque<u64>,
    set: HashSet<u64>,
    /// Some items of the list so far are not remembered.
    pub has_evicted: bool,
}

impl Deduplicator {
    pub fn contains(&self, id_hash: u64) -> bool {
        self.set.contains(&id_hash)
    }

    pub fn get_id_hashes(&self) -> &VecDeque<u64> {
        &self.queue
    }

    pub fn insert(&mut self, id_hash: u64) {
        self.set.insert(id_hash);
        self.queue.push_back(id_hash);
    }

    /// Forgets every id that `retention` does not cover.
    pub fn evict(&mut self, retention: Retention) {
        let end = self.queue.len().saturating_sub(retention.last_count);
        for id_hash in self.queue.drain(retention.first_count.min(end)..end) {
            self.set.remove(&id_hash);
            self.has_evicted = true;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_last_items_are_retained() {
        let mut deduplicator = Deduplicator::default();
        (0..4).for_each(|id_hash| deduplicator.insert(id_hash));
        deduplicator.evict(Retention::last(4));
        assert!(!deduplicator.has_evicted);
        deduplicator.evict(Retention::last(2));
        assert_eq!([1, 2].map(|id_hash| deduplicator.contains(id_hash)), [false, true]);
        assert!(deduplicator.has_evicted && deduplicator.set.len() == 2);
    }

    #[test]
    fn first_items_can_be_retained_too() {
        let mut deduplicator = Deduplicator::default();
        (0..6).for_each(|id_hash| deduplicator.insert(id_hash));
        deduplicator.evict(Retention { first_count: 2, last_count: 1 });
        assert_eq!(deduplicator.get_id_hashes(), &[0, 1, 5]);
    }

    #[test]
    fn stored_hash_is_fnv_1a() {
        assert_eq!(hash_id("a"), 0xaf63_dc4c_8601_ec8c);
    }
}
