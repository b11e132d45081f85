//! Follows one query's page tokens.

use super::{
    deduplicator::{Deduplicator, Retention, hash_id},
    progress::ProgressGuard,
};
use crate::{
    approval::ApprovalAnswer,
    client::Call,
    error::Result,
    pagination::completeness::Completeness,
    retry::RetryMode,
    runtime::Task,
    tools::{Page, Paged, Tool, is_page_truncated},
    transport::{Response, Timing},
};

pub(crate) type Item<T> = <<T as Tool>::Response as Page>::Item;

pub(crate) struct FetchedPage<T: Paged> {
    pub page: T::Response,
    pub timing: Timing,
    /// For each item, whether it is to be yielded.
    pub(in crate::pagination) is_new: Vec<bool>,
    /// How many of the new items bring the list closer to its end.
    pub(in crate::pagination) progress_count: usize,
    /// Whether the request asked for the largest page that the caller allows.
    pub(in crate::pagination) has_max_size: bool,
}

impl<T: Paged> FetchedPage<T> {
    pub fn iter_new_items(&self) -> impl Iterator<Item = &Item<T>> {
        let items = self.page.items().iter().zip(&self.is_new);
        items.filter(|(_, is_new)| **is_new).map(|(item, _)| item)
    }

    pub fn into_new_items(self) -> Vec<Item<T>> {
        let mut items = self.page.into_items();
        let mut is_new = self.is_new.into_iter();
        items.retain(|_| is_new.next() == Some(true));
        items
    }
}

pub(crate) struct TokenPager<T> {
    /// The call whose request has the caller's own page size, and no token.
    call: Call<T>,
    /// Empty for the first page.
    pub(in crate::pagination) next_token: String,
    /// How many items of the next page were consumed before a resume.
    pub(in crate::pagination) page_offset: usize,
    pub(in crate::pagination) deduplicator: Deduplicator,
    pub(in crate::pagination) retention: Retention,
    /// A page has held repeats, so `max_items` no longer predicts how many items to request.
    pub(in crate::pagination) has_seen_repeats: bool,
    pub is_finished: bool,
    pub completeness: Completeness,
    progress: ProgressGuard,
}

impl<T: Paged> TokenPager<T> {
    pub fn new(mut call: Call<T>) -> Self {
        let (page_size, page_token) = call.request.paging();
        let next_token = page_token.unwrap_or_default().to_owned();
        call.request.set_paging(page_size, None);
        let mut deduplicator = Deduplicator::default();
        // The items before the caller's token are not known.
        deduplicator.has_evicted = !next_token.is_empty();
        Self {
            call,
            next_token,
            page_offset: 0,
            deduplicator,
            retention: Retention::DEFAULT,
            has_seen_repeats: false,
            is_finished: false,
            completeness: Completeness::default(),
            progress: ProgressGuard::default(),
        }
    }

    /// Fetches the next page, and asks for no more than `max_items` new items. After an error the
    /// position is unchanged.
    pub async fn fetch_page(&mut self, max_items: usize) -> Result<FetchedPage<T>> {
        self.fetch_filtered_page(max_items, |_| {}).await
    }

    /// Like [`fetch_page`](Self::fetch_page). `filter` can clear a page's `is_new` flags and lower
    /// its `progress_count`, before the pager records the page.
    pub(in crate::pagination) async fn fetch_filtered_page(
        &mut self,
        max_items: usize,
        filter: impl FnOnce(&mut FetchedPage<T>),
    ) -> Result<FetchedPage<T>> {
        let call = self.build_call(max_items).map_err(|error| self.call.label_error(error))?;
        let request = call.request.clone();
        // A task keeps running while the stream is not polled, so the request does not time out.
        let task = Task::spawn(call.execute()).map_err(|error| self.call.label_error(error))?;
        let Response { data: page, timing, .. } = task.await?;

        // A page that repeats a token probably repeats its items too, so it is not returned.
        let (page_size, sent_token) = request.paging();
        let next_token = page.next_token().filter(|token| !token.is_empty()).map(str::to_owned);
        let result = self.progress.check_token(sent_token, next_token.as_deref());
        result.map_err(|error| self.call.label_error(error))?;

        // Two items with no id can look alike, so only an earlier page makes one a repeat.
        let id_hashes =
            Vec::from_iter(page.items().iter().map(|it| hash_id(&T::Response::item_id(it))));
        let is_new =
            Vec::from_iter(id_hashes.iter().map(|&hash| !self.deduplicator.contains(hash)));
        let progress_count = is_new.iter().filter(|is_new| **is_new).count();
        let has_max_size = page_size == Some(self.get_max_page_size());
        let mut fetched = FetchedPage { page, timing, is_new, progress_count, has_max_size };
        filter(&mut fetched);
        if next_token.is_some() {
            let has_progress = fetched.progress_count > 0;
            let result = self.progress.check_page(id_hashes.iter().copied(), has_progress);
            result.map_err(|error| self.call.label_error(error))?;
        }

        self.record_items(&id_hashes, &fetched.is_new);
        self.completeness.is_withheld |= fetched.page.has_withheld();
        self.completeness.is_truncated = is_page_truncated(&request, &fetched.page);
        self.is_finished = next_token.is_none();
        self.next_token = next_token.unwrap_or_default();
        self.call.retry_mode = RetryMode::IgnoreBudget;
        self.call.is_known_query = true;
        Ok(fetched)
    }

    /// Continues with the first page of `request`, and still drops the items that it has returned.
    pub(in crate::pagination) fn restart(&mut self, request: T) {
        self.call.request = request;
        self.next_token.clear();
        self.page_offset = 0;
        self.progress = ProgressGuard::for_replay();
    }

    /// Whether the pager has restarted, and has returned no new item since.
    pub(in crate::pagination) fn is_replaying(&self) -> bool {
        self.progress.is_replaying()
    }

    pub fn get_request(&self) -> &T {
        &self.call.request
    }

    /// Gives the next request the answer to the approval that the last one asked for.
    pub fn set_answer(&mut self, answer: Option<ApprovalAnswer>) {
        self.call.answer = answer;
    }

    fn get_max_page_size(&self) -> u32 {
        self.call.request.paging().0.unwrap_or(T::MAX_PAGE_SIZE)
    }

    fn build_call(&mut self, max_items: usize) -> Result<Call<T>> {
        if !self.call.is_known_query {
            // Validate the caller's page size now, because a limit may replace it with a valid one.
            self.call.request.validate()?;
        }
        let answer = self.call.answer.take();
        let item_count = max_items.saturating_add(self.page_offset).try_into().unwrap_or(u32::MAX);
        let page_size = match answer.as_ref().and_then(|answer| answer.binding.page_size) {
            Some(approved_size) => approved_size,
            None if self.has_seen_repeats || self.call.request.may_omit_token() => {
                self.get_max_page_size()
            }
            None => self.get_max_page_size().min(item_count),
        };

        let mut call = self.call.clone().answer(answer);
        let page_token = Some(self.next_token.clone()).filter(|token| !token.is_empty());
        call.request.set_paging(Some(page_size), page_token);
        Ok(call)
    }

    fn record_items(&mut self, id_hashes: &[u64], is_new: &[bool]) {
        self.deduplicator.evict(self.retention);
        // The start of a resumed page is expected to repeat.
        let mut expected_count = std::mem::take(&mut self.page_offset);
        for (&id_hash, _) in id_hashes.iter().zip(is_new).filter(|(_, is_new)| **is_new) {
            self.deduplicator.insert(id_hash);
            expected_count = expected_count.saturating_add(1);
        }
        self.has_seen_repeats |= expected_count < id_hashes.len();
    }
}
