//! Reads a query in the server's order while messages arrive.
//!
//! A page token may be a position or an offset. So a read can *stall*: its pages fill with new
//! messages, or with repeats that new messages pushed down. The reader then restarts its pager with
//! an end time, which no later message can pass:
//!
//! - A list that has run newest first continues at the time of its last item. It does the same when
//!   the server rejects its page token.
//! - Any other query starts again from its beginning, bounded by the time at which the read began.
//!   That is possible only while the pager remembers every id so far.

use jiff::Timestamp;

use super::{
    order::{Order, OrderTracker},
    position::{PageKey, Position},
};
use crate::{
    client::Call,
    clock::{ReadStart, get_end_after},
    error::Result,
    pagination::token::{FetchedPage, Retention, TokenPager},
    tools::{Page, Paged},
};

/// How many ids are remembered by a read that may have to start again because messages arrive.
const MAX_IDS_IF_LIVE: usize = 50_000;
/// Every id from before a restart, with its last page, and enough later ones to detect a shift.
const RETENTION_AFTER_RESTART: Retention =
    Retention { first_count: MAX_IDS_IF_LIVE + 100, last_count: 500 };
/// How many ids the cursor of a newest-first list holds, besides those with its last time. Newer
/// items are recognised by their time.
const ORDERED_CURSOR_IDS: usize = 100;

/// What a position inside a page needs: the state before that page, and its items.
#[derive(Default)]
struct PageRecord {
    key: PageKey,
    order: OrderTracker,
    item_count: usize,
    new_item_times: Vec<Option<Timestamp>>,
}

pub(crate) struct ListReader<T> {
    pub pager: TokenPager<T>,
    /// The caller's own query, with no token.
    request: T,
    /// The time of the newest item to read, once a restart has bounded the query.
    max_time: Option<Timestamp>,
    has_restarted: bool,
    pub(in crate::pagination) order: OrderTracker,
    pub(in crate::pagination) start: ReadStart,
    last_page: PageRecord,
}

impl<T: Paged> ListReader<T> {
    pub fn new(call: Call<T>) -> Self {
        let pager = TokenPager::new(call);
        let request = pager.get_request().clone();
        let mut order = OrderTracker::default();
        order.is_unordered = !request.is_newest_first();
        let (start, last_page) = Default::default();
        Self { pager, request, max_time: None, has_restarted: false, order, start, last_page }
    }

    pub fn resume(call: Call<T>, position: Position) -> Self {
        let mut reader = Self::new(Call { is_known_query: true, ..call });
        if position.page.max_time.is_some() {
            reader.restart_pager(position.page.max_time);
        }
        if reader.request.is_newest_first() {
            reader.order = position.order;
        }

        let pager = &mut reader.pager;
        for id_hash in position.delivered {
            pager.deduplicator.insert(id_hash);
        }
        pager.deduplicator.has_evicted = position.has_evicted;
        pager.next_token = position.page.page_token;
        pager.page_offset = position.page_offset;
        pager.is_finished = position.finished;
        pager.completeness = position.completeness;
        reader
    }

    /// Fetches the next page, and asks for no more than `max_items` new items. It can be called
    /// again after an error.
    pub async fn read_page(&mut self, max_items: usize) -> Result<FetchedPage<T>> {
        loop {
            let (key, page_offset) = (self.get_page_key(), self.pager.page_offset);
            self.pager.retention = self.select_retention();
            let mut filter = PageFilter {
                order: self.order,
                max_time: self.max_time,
                has_evicted: self.pager.deduplicator.has_evicted,
                start: &mut self.start,
            };

            let result = self.pager.fetch_filtered_page(max_items, |page| filter.apply(page)).await;
            match result {
                Ok(fetched) => {
                    self.record_page(key, &fetched);
                    // The start of a resumed page is expected to repeat, so it counts as progress.
                    let progress_count = page_offset.saturating_add(fetched.progress_count);
                    let has_stalled = progress_count < fetched.is_new.len().div_ceil(2);
                    if has_stalled && !self.pager.is_finished {
                        self.restart_after_stall(fetched.has_max_size);
                    }
                    return Ok(fetched);
                }
                Err(error) if error.is_page_token_refused() && self.can_replace_token() => {
                    let is_ordered = self.order.get_order() == Order::NewestFirst;
                    self.restart(if is_ordered { self.order.last_time } else { self.max_time });
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// The position before the last `pending_count` new items of the last page.
    pub fn get_position(&self, pending_count: usize) -> Position {
        let mut position = Position {
            page: self.get_page_key(),
            page_offset: self.pager.page_offset,
            order: self.order,
            finished: self.pager.is_finished,
            completeness: self.pager.completeness,
            ..Position::default()
        };
        if pending_count > 0 {
            let PageRecord { key, order, item_count, new_item_times } = &self.last_page;
            position.page = key.clone();
            position.page_offset = item_count - pending_count;
            position.order = *order;
            for &time in &new_item_times[..new_item_times.len() - pending_count] {
                position.order.observe(time);
            }
            position.finished = false;
            // The page will be fetched and checked again.
            position.completeness.is_truncated = false;
        }
        // This flag is not stored, and a stored position must equal the original.
        position.order.has_descended = false;

        let id_count = match position.order.get_order() {
            // A restart by time returns every item that has the last time.
            Order::NewestFirst => ORDERED_CURSOR_IDS.max(position.order.tie_count),
            Order::Unordered if position.page.max_time.is_none() => Retention::DEFAULT.last_count,
            // A restart from the beginning, past or possible, returns every item.
            _ => usize::MAX,
        };
        let id_hashes = self.pager.deduplicator.get_id_hashes();
        let end = id_hashes.len() - pending_count;
        let start = end.saturating_sub(id_count);
        position.delivered = id_hashes.range(start..end).copied().collect();
        position.has_evicted = self.pager.deduplicator.has_evicted || start > 0;
        position
    }

    pub fn get_request(&self) -> &T {
        &self.request
    }

    /// The end bound that a restart has added to the query.
    pub fn get_added_end_time(&self) -> Option<Timestamp> {
        self.max_time.map(get_end_after)
    }

    fn get_page_key(&self) -> PageKey {
        PageKey { page_token: self.pager.next_token.clone(), max_time: self.max_time }
    }

    /// The ids that are needed to drop every repeat that a shift or a restart can cause.
    fn select_retention(&self) -> Retention {
        // If the times have only risen, any arrivals will come last.
        let is_ascending = self.order.last_time.is_some() && !self.order.has_descended;
        let is_live = is_ascending || self.pager.has_seen_repeats || self.start.has_seen_arrival();
        let id_count = if is_live { MAX_IDS_IF_LIVE } else { Retention::DEFAULT.last_count };
        match self.order.get_order() {
            Order::NewestFirst => Retention::last(id_count.max(self.order.tie_count)),
            Order::Unordered if self.max_time.is_some() => RETENTION_AFTER_RESTART,
            Order::Unordered => Retention::last(id_count),
            Order::Unknown => Retention::last(usize::MAX),
        }
    }

    fn record_page(&mut self, key: PageKey, fetched: &FetchedPage<T>) {
        let new_item_times =
            Vec::from_iter(fetched.iter_new_items().map(T::Response::get_item_time));
        let order = self.order;
        for &time in &new_item_times {
            self.order.observe(time);
        }
        self.last_page =
            PageRecord { key, order, item_count: fetched.is_new.len(), new_item_times };
    }

    /// A smaller page than `has_max_size` allows can stall on a few arrivals, which a full one passes.
    fn restart_after_stall(&mut self, has_max_size: bool) {
        if self.max_time.is_some() {
            return;
        }
        if self.order.get_order() == Order::NewestFirst {
            self.restart(self.order.last_time);
        } else if has_max_size
            && !self.pager.deduplicator.has_evicted
            && let Some(max_time) = self.start.get_max_initial_time()
        {
            self.restart(Some(max_time));
        }
    }

    fn can_replace_token(&self) -> bool {
        match self.order.get_order() {
            // The last restart has returned nothing new, so another would only repeat it.
            _ if self.has_restarted && self.pager.is_replaying() => false,
            Order::NewestFirst => true,
            Order::Unknown => !self.pager.deduplicator.has_evicted,
            Order::Unordered => false,
        }
    }

    fn restart(&mut self, max_time: Option<Timestamp>) {
        self.restart_pager(max_time);
        self.pager.has_seen_repeats = true;
        self.has_restarted = true;
    }

    fn restart_pager(&mut self, max_time: Option<Timestamp>) {
        self.max_time = max_time;
        let mut request = self.request.clone();
        if let Some(end_time) = self.get_added_end_time() {
            request.lower_end_time(end_time);
        }
        self.pager.restart(request);
    }
}

/// Decides by their times which of a page's unseen items are yielded, and which are progress.
struct PageFilter<'a> {
    order: OrderTracker,
    max_time: Option<Timestamp>,
    has_evicted: bool,
    start: &'a mut ReadStart,
}

impl PageFilter<'_> {
    fn apply<T: Paged>(&mut self, fetched: &mut FetchedPage<T>) {
        let times = Vec::from_iter(fetched.page.items().iter().map(T::Response::get_item_time));
        self.start.observe_response(fetched.timing, times.iter().copied().flatten().max());
        let has_repeat = fetched.is_new.contains(&false);
        let is_shifted = self.is_shifted(&times, has_repeat);
        let max_time = if is_shifted { self.order.last_time } else { self.max_time };

        for (time, is_new) in times.into_iter().zip(&mut fetched.is_new) {
            let Some(time) = time.filter(|_| *is_new) else { continue };
            let is_arrival = self.start.is_arrival(time);
            let is_too_new = max_time.is_some_and(|max_time| time > max_time);
            // A list that has run newest first stays in that order while messages arrive.
            let is_late_arrival = is_arrival
                && !self.order.is_unordered
                && self.order.last_time.is_some_and(|last_time| time > last_time);
            *is_new = !is_too_new && !is_late_arrival;

            // Arrivals are no progress, unless a restart has bounded them.
            let is_progress = *is_new && (!is_arrival || self.max_time.is_some());
            fetched.progress_count -= usize::from(!is_progress);
        }
    }

    /// Whether new messages have pushed the earlier part of a newest-first list into this page. The
    /// alternative, for a page that begins too new, is that the list is not in order after all.
    fn is_shifted(&self, times: &[Option<Timestamp>], has_repeat: bool) -> bool {
        let mut page_order = OrderTracker::default();
        times.iter().for_each(|&time| page_order.observe(time));
        let (Some(first_time), Some(last_time), Some(page_last_time)) =
            (self.order.first_time, self.order.last_time, page_order.last_time)
        else {
            return false;
        };

        // A shifted page reaches a repeat, or ends before it reaches the remembered items.
        let ends_before_repeats = if self.has_evicted {
            page_last_time > last_time
        } else {
            page_last_time >= first_time
        };
        self.order.get_order() == Order::NewestFirst
            && !page_order.is_unordered
            && (ends_before_repeats || has_repeat)
    }
}
