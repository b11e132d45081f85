//! Detects a list that would never end, before it uses the day's quota. No I/O.

use std::collections::HashSet;

use super::deduplicator::hash_id;
use crate::error::{Error, Result};

/// The limit on consecutive pages with no new item.
const MAX_IDLE_PAGES: usize = 100;
/// The limit on copies of one page among those.
const MAX_PAGE_COPIES: usize = 3;

#[derive(Default)]
pub(super) struct ProgressGuard {
    /// Hashed, so that long tokens take no more memory.
    used_tokens: HashSet<u64>,
    /// For each page since the last new item, the sum of its id hashes.
    idle_pages: Vec<u64>,
    idle_page_count: usize,
    /// The query was sent again and has given no new item since, so repeats are expected.
    is_replaying: bool,
}

impl ProgressGuard {
    pub fn for_replay() -> Self {
        Self { is_replaying: true, ..Self::default() }
    }

    pub fn is_replaying(&self) -> bool {
        self.is_replaying
    }

    pub fn check_token(&mut self, sent: Option<&str>, next: Option<&str>) -> Result<()> {
        self.used_tokens.extend(sent.map(hash_id));
        if next.is_some_and(|token| self.used_tokens.contains(&hash_id(token))) {
            return Err(Error::protocol("pagination cycle: the server repeated a nextPageToken"));
        }
        Ok(())
    }

    /// Records a page that is not the last, given the id hashes of all its items.
    pub fn check_page(
        &mut self,
        id_hashes: impl Iterator<Item = u64>,
        has_new_item: bool,
    ) -> Result<()> {
        if has_new_item {
            self.idle_pages.clear();
            self.idle_page_count = 0;
            self.is_replaying = false;
            return Ok(());
        }
        let sum = id_hashes.reduce(u64::wrapping_add);
        self.idle_pages.extend(sum);
        self.idle_page_count += usize::from(sum.is_none() || !self.is_replaying);
        if self.idle_pages.iter().filter(|&&other| Some(other) == sum).count() >= MAX_PAGE_COPIES {
            return Err(Error::protocol("the server keeps sending the same page with new tokens"));
        }
        if self.idle_page_count >= MAX_IDLE_PAGES {
            let message = format!(
                "the server sent {MAX_IDLE_PAGES} pages in a row with nothing new but later arrivals"
            );
            return Err(Error::protocol(message));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The index of the first page that is rejected, among pages with no new item.
    fn find_rejection(
        mut guard: ProgressGuard,
        mut pages: impl Iterator<Item = Option<u64>>,
    ) -> Option<usize> {
        pages.position(|page| guard.check_page(page.into_iter(), false).is_err())
    }

    #[test]
    fn cycle_of_pages_is_rejected_at_the_third_copy() {
        let pages = [1, 2, 1, 2, 1].map(Some).into_iter();
        assert_eq!(find_rejection(ProgressGuard::for_replay(), pages), Some(4));
    }

    #[test]
    fn replay_may_repeat_any_number_of_pages_but_not_be_empty() {
        assert_eq!(find_rejection(ProgressGuard::default(), (0..300).map(Some)), Some(99));
        assert_eq!(find_rejection(ProgressGuard::for_replay(), (0..300).map(Some)), None);
        assert_eq!(find_rejection(ProgressGuard::for_replay(), (0..300).map(|_| None)), Some(99));
    }
}
