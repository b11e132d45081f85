//! Counts the requests of reads in time order, and checks every message that they yield.

use chatmcp::{
    jiff::Timestamp,
    testing::{FakeChat, ListOrder},
    *,
};

use super::activity::build_fake;

/// A query, the order in which the server returns it, and the direction in which it is read.
#[derive(Clone, Copy, Debug)]
pub struct ReadKind {
    /// `None` is a list.
    pub search_order: Option<ListOrder>,
    pub is_oldest_first: bool,
}

/// Every kind but a list that is read newest first, which costs the fewest requests.
pub const READ_KINDS: [ReadKind; 5] = [
    ReadKind { search_order: None, is_oldest_first: true },
    ReadKind { search_order: Some(ListOrder::NewestFirst), is_oldest_first: true },
    ReadKind { search_order: Some(ListOrder::NewestFirst), is_oldest_first: false },
    ReadKind { search_order: Some(ListOrder::Shuffled), is_oldest_first: true },
    ReadKind { search_order: Some(ListOrder::Shuffled), is_oldest_first: false },
];

pub struct CostMeter {
    fake: FakeChat,
    chat: Client,
    space: ConversationId,
    /// Ascending.
    times: Vec<Timestamp>,
}

impl CostMeter {
    pub fn new(times: Vec<Timestamp>) -> Self {
        let (fake, dana, space) = build_fake(&times);
        Self { chat: fake.client(&dana), fake, space, times }
    }

    /// The stream from `time` on in the reading direction, and the times that it must yield.
    fn open_stream(
        &self,
        kind: ReadKind,
        time: Option<Timestamp>,
    ) -> (OrderedItems, Vec<Timestamp>) {
        let (start, end) = if kind.is_oldest_first { (time, None) } else { (None, time) };
        let mut expected = self.times.clone();
        expected
            .retain(|&it| start.is_none_or(|start| it >= start) && end.is_none_or(|end| it < end));
        if !kind.is_oldest_first {
            expected.reverse();
        }

        let (mut search, mut list) =
            (SearchParameters::new(), ListMessagesRequest::new(&self.space));
        (search.start_time, search.end_time) = (start, end);
        (list.start_time, list.end_time) = (start, end);
        self.fake.set_search_order(kind.search_order.unwrap_or_default());
        let stream = match (kind.search_order, kind.is_oldest_first) {
            (None, true) => self.chat.call(list).oldest_first(),
            (None, false) => self.chat.call(list).newest_first(),
            (_, true) => self.chat.search_messages(search).oldest_first(),
            (_, false) => self.chat.search_messages(search).newest_first(),
        };
        (stream, expected)
    }

    /// The requests for the first `limit` messages from `time` on.
    pub async fn count_first(&self, kind: ReadKind, time: Option<Timestamp>, limit: usize) -> u64 {
        let (stream, expected) = self.open_stream(kind, time);
        let initial_count = self.chat.request_count();
        let messages: Vec<_> = stream.limit(limit).try_collect().await.unwrap();
        assert!(messages.iter().map(get_time).eq(expected.into_iter().take(limit)), "{kind:?}");
        self.chat.request_count() - initial_count
    }

    /// The sorted request counts for 6 messages from `sample_count` times. Half of those are
    /// messages' times, and half are any times, so mostly nights and weekends.
    pub async fn count_neighbours(&self, kind: ReadKind, sample_count: usize) -> Vec<u64> {
        let mut rng = fastrand::Rng::with_seed(5);
        let (first, last) =
            (self.times[0].as_second(), self.times[self.times.len() - 1].as_second());
        let mut counts = Vec::new();
        for index in 0..sample_count {
            let time = match index % 2 {
                0 => self.times[rng.usize(..self.times.len())],
                _ => Timestamp::from_second(rng.i64(first..last)).unwrap(),
            };
            counts.push(self.count_first(kind, Some(time), 6).await);
        }
        counts.sort_unstable();
        counts
    }

    /// The average requests for each page of 50 from a stored cursor, from `time` on.
    pub async fn count_per_page(
        &self,
        kind: ReadKind,
        time: Option<Timestamp>,
        page_count: usize,
    ) -> f64 {
        let (stream, expected) = self.open_stream(kind, time);
        let (mut cursor, initial_count) = (stream.cursor(), self.chat.request_count());
        for expected_page in expected.chunks(50).take(page_count) {
            let mut page = self.chat.resume_ordered_items(store_cursor(&cursor)).limit(50);
            for expected_time in expected_page {
                assert_eq!(get_time(&page.try_next().await.unwrap().unwrap()), *expected_time);
            }
            cursor = page.cursor();
        }
        (self.chat.request_count() - initial_count) as f64 / page_count as f64
    }

    /// The requests for everything, as a multiple of the fewest, with a restart after each
    /// `daily_limit` requests.
    pub async fn measure_complete_read(&self, kind: ReadKind, daily_limit: Option<u32>) -> f64 {
        let initial_count = self.chat.request_count();
        let Some(daily_limit) = daily_limit else {
            return self.count_first(kind, None, usize::MAX).await as f64 / self.count_pages(kind);
        };
        let (stream, expected) = self.open_stream(kind, None);
        let (mut cursor, mut actual) = (stream.cursor(), Vec::new());
        while !cursor.is_finished() {
            let ratio = (self.chat.request_count() - initial_count) as f64 / self.count_pages(kind);
            assert!(ratio < 50.0, "{kind:?} does not finish");
            let chat = self.chat.with_daily_limit(DailyLimit::new(daily_limit));
            let mut stream = chat.resume_ordered_items(store_cursor(&cursor));
            while let Some(result) = stream.next().await {
                match result {
                    Ok(message) => actual.push(get_time(&message)),
                    Err(error) => assert!(error.is_daily_limit(), "{error}"),
                }
            }
            cursor = stream.cursor();
            self.fake.expire_page_tokens();
        }
        assert!(actual == expected, "{kind:?}");
        (self.chat.request_count() - initial_count) as f64 / self.count_pages(kind)
    }

    fn count_pages(&self, kind: ReadKind) -> f64 {
        self.times.len().div_ceil(if kind.search_order.is_some() { 100 } else { 50 }) as f64
    }
}

fn get_time(message: &ChatMessage) -> Timestamp {
    message.create_time.unwrap()
}

fn store_cursor(cursor: &OrderedCursor) -> OrderedCursor {
    serde_json::from_value(serde_json::json!(cursor)).unwrap()
}
