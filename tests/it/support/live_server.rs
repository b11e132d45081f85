//! A server of messages whose data changes between requests, and its ground truth.
//!
//! This server shares no code with `FakeChat`, whose page tokens read from a snapshot.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use chatmcp::{
    Client,
    jiff::{SignedDuration, Timestamp, fmt::rfc2822::DateTimePrinter},
    testing::ListOrder,
};
use serde_json::{Value, json};

use super::mock_server::{MockResponse, MockServer};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TokenKind {
    /// The sort key of the last message.
    Position,
    /// The number of messages so far.
    Offset,
}

#[derive(Clone, Copy, Debug)]
pub struct Behavior {
    pub order: ListOrder,
    pub token_kind: TokenKind,
    /// Whether `startTime` and `endTime` are inclusive.
    pub inclusive_bounds: (bool, bool),
    /// How many messages arrive before each request but the first.
    pub arrival_count: usize,
    /// Every token expires after each this many requests.
    pub expiry_interval: usize,
    /// How far `Date` is ahead of the messages' clock.
    pub date_error: SignedDuration,
}

impl Default for Behavior {
    fn default() -> Self {
        Self {
            order: ListOrder::NewestFirst,
            token_kind: TokenKind::Offset,
            inclusive_bounds: (false, false),
            arrival_count: 0,
            expiry_interval: usize::MAX,
            date_error: SignedDuration::ZERO,
        }
    }
}

pub struct LiveData {
    pub behavior: Behavior,
    /// Each message's time. Its index is its id and its body.
    times: Vec<Timestamp>,
    /// The indexes, by sort key.
    sorted: BTreeMap<(i64, usize), usize>,
    /// The server's clock, which advances 3 s a request.
    now: Timestamp,
    pub token_generation: usize,
}

pub struct LiveServer {
    pub chat: Client,
    pub data: Arc<Mutex<LiveData>>,
}

impl LiveServer {
    /// The messages with these times exist at the start.
    pub async fn start(behavior: Behavior, times: impl IntoIterator<Item = Timestamp>) -> Self {
        let mut data = LiveData {
            behavior,
            times: Vec::new(),
            sorted: BTreeMap::new(),
            now: Timestamp::UNIX_EPOCH,
            token_generation: 0,
        };
        for time in times {
            data.now = data.now.max(time);
            data.insert_message(time);
        }
        let data = Arc::new(Mutex::new(data));
        let shared = Arc::clone(&data);
        let server = MockServer::start(move |request, index| {
            shared.lock().unwrap().handle_request(&request.get_arguments(), index)
        })
        .await;
        Self { chat: server.build_client(), data }
    }

    pub fn get_times(&self) -> Vec<Timestamp> {
        self.data.lock().unwrap().times.clone()
    }
}

impl LiveData {
    fn insert_message(&mut self, time: Timestamp) {
        let index = self.times.len();
        let key = match self.behavior.order {
            ListOrder::NewestFirst => (-time.as_microsecond(), usize::MAX - index),
            ListOrder::OldestFirst => (time.as_microsecond(), index),
            _ => (fastrand::Rng::with_seed(index as u64).i64(..), index),
        };
        self.sorted.insert(key, index);
        self.times.push(time);
    }

    pub fn add_arrivals(&mut self, count: usize) {
        self.now += SignedDuration::from_secs(3);
        for _ in 0..count {
            self.now += SignedDuration::from_micros(1);
            self.insert_message(self.now);
        }
    }

    fn handle_request(&mut self, arguments: &Value, request_index: usize) -> MockResponse {
        assert!(request_index < 20_000, "the read does not terminate");
        self.add_arrivals(if request_index == 0 { 0 } else { self.behavior.arrival_count });
        if (request_index + 1).is_multiple_of(self.behavior.expiry_interval) {
            self.token_generation += 1;
        }
        let filters = arguments.get("searchParameters").unwrap_or(arguments);
        let [start, end] = ["startTime", "endTime"]
            .map(|key| filters[key].as_str().map(|text| text.parse::<Timestamp>().unwrap()));
        let (includes_start, includes_end) = self.behavior.inclusive_bounds;
        let is_match = |time| {
            start.is_none_or(|start| time > start || (includes_start && time == start))
                && end.is_none_or(|end| time < end || (includes_end && time == end))
        };

        let query = format!("{} {start:?} {end:?}", self.token_generation);
        let token = arguments["pageToken"]
            .as_str()
            .map(|token| serde_json::from_str::<(String, usize, (i64, usize))>(token).unwrap());
        let (offset, first_key) = match (token, self.behavior.token_kind) {
            (None, _) => (0, (i64::MIN, 0)),
            (Some((other, ..)), _) if other != query => {
                return MockResponse::tool_error("Invalid page token.", json!({"code": 400}));
            }
            (Some((_, offset, _)), TokenKind::Offset) => (offset, (i64::MIN, 0)),
            (Some((.., key)), TokenKind::Position) => (0, key),
        };
        let is_after_token = |key| key != first_key;
        let mut matches = self
            .sorted
            .range(first_key..)
            .filter(|&(&key, &index)| is_after_token(key) && is_match(self.times[index]))
            .skip(offset);
        let page =
            Vec::from_iter(matches.by_ref().take(arguments["pageSize"].as_u64().unwrap() as usize));
        let to_json = |&(_, &index): &(_, &usize)| json!({"messageId": format!("spaces/S/messages/{index}"), "plaintextBody": index.to_string(), "createTime": self.times[index]});
        let mut data = json!({"messages": Vec::from_iter(page.iter().map(to_json))});
        if matches.next().is_some() {
            data["nextPageToken"] =
                json!((query, offset + page.len(), page[page.len() - 1].0)).to_string().into();
        }
        let date = DateTimePrinter::new()
            .timestamp_to_rfc9110_string(&(self.now + self.behavior.date_error));
        MockResponse::data(data).with_header("Date", &date.unwrap())
    }
}
