//! Serves a [`History`] at the paused clock's time.

use chatmcp::jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{
    history::History,
    paused_clock::{SimulatedServer, format_response},
};

pub struct Server {
    pub history: History,
    /// When each request came.
    pub request_times: Vec<f64>,
    /// When a complete list of spaces was served.
    pub complete_list_times: Vec<f64>,
    started_at: Instant,
    /// The server's clock at `started_at`, in whole microseconds.
    start_time: Timestamp,
    rng: fastrand::Rng,
}

pub fn format_conversation_id(index: usize) -> String {
    format!("spaces/AAAA{index:07}")
}

impl Server {
    pub fn new(history: History) -> Self {
        let now = Timestamp::now() - SignedDuration::from_secs_f64(history.local_clock_error);
        Self {
            history,
            request_times: Vec::new(),
            complete_list_times: Vec::new(),
            started_at: Instant::now(),
            start_time: Timestamp::from_microsecond(now.as_microsecond()).unwrap(),
            rng: fastrand::Rng::with_seed(1),
        }
    }

    pub fn get_time(&self) -> f64 {
        self.started_at.elapsed().as_secs_f64()
    }

    pub fn to_timestamp(&self, time: f64) -> Timestamp {
        self.start_time + SignedDuration::from_micros((time * 1e6).round() as i64)
    }
}

impl SimulatedServer for Server {
    fn handle_request(&mut self, request: &Value) -> Option<String> {
        let now = self.get_time();
        self.request_times.push(now);
        let arguments = &request["params"]["arguments"];
        let outcome = match request["params"]["name"].as_str().unwrap() {
            _ if self.rng.f64() < self.history.failure_rate => {
                Err(self.rng.bool().then_some(503)?)
            }
            "search_conversations" => Ok(self.list_spaces(arguments, now)),
            _ => self.list_messages(arguments, now),
        };
        let (status, result) = match outcome {
            Ok(data) => (200, json!({"content": [], "structuredContent": data})),
            Err(status) => {
                let text = match status {
                    400 if arguments["pageToken"].is_string() => "Invalid page token.",
                    403 => "This space is disabled, or out of scope.",
                    _ => "The request failed.",
                };
                (status, json!({"content": [{"type": "text", "text": text}], "isError": true}))
            }
        };
        let date_error = self.history.date_errors.iter().find(|(range, _)| range.contains(&now));
        let date = self.to_timestamp(now + date_error.map_or(0.0, |(_, error)| *error));
        Some(format_response(request, status, date, result))
    }
}

impl Server {
    fn list_spaces(&mut self, arguments: &Value, now: f64) -> Value {
        let is_withheld = self.history.withheld_lists.iter().any(|range| range.contains(&now));
        let offset = arguments["pageToken"].as_str().map_or(0, |token| token.parse().unwrap());
        let page_size = arguments["pageSize"].as_u64().unwrap() as usize;
        let mut spaces = (self.history.conversations.iter().enumerate())
            .filter(|(_, space)| !space.is_chat && space.is_accessible(now))
            .step_by(if is_withheld { 2 } else { 1 })
            .skip(offset);
        let page = Vec::from_iter(spaces.by_ref().take(page_size).map(|(index, space)| {
            let hint = space.get_hint(now).map(|time| self.to_timestamp(time));
            json!({"conversationId": format_conversation_id(index), "lastActiveTimestamp": hint})
        }));
        let mut data = json!({"conversations": page});
        let has_more = spaces.next().is_some();
        if has_more && !self.history.is_list_truncated {
            data["nextPageToken"] = json!((offset + page_size).to_string());
        }
        if is_withheld {
            data["omittedContent"] = json!({"omittedReasonCounts": [{"omittedCount": 1}]});
        } else if !has_more {
            self.complete_list_times.push(now);
        }
        data
    }

    /// A list or a search, newest first. A page token is an offset.
    fn list_messages(&self, arguments: &Value, now: f64) -> Result<Value, u16> {
        let filters = arguments.get("searchParameters").unwrap_or(arguments);
        let conversations = &self.history.conversations;
        let listed_index = arguments["conversationId"].as_str().map(|id| id[11..].parse().unwrap());
        if let Some(status) =
            listed_index.and_then(|it: usize| conversations[it].get_error_status(now))
        {
            return Err(status);
        }
        let (offset, issued_at): (usize, f64) = match arguments["pageToken"].as_str() {
            Some(token) => serde_json::from_str(token).unwrap(),
            None => (0, now),
        };
        if self.history.page_token_lifetime.is_some_and(|lifetime| now - issued_at > lifetime) {
            return Err(400);
        }
        let [start, end] = ["startTime", "endTime"]
            .map(|key| filters[key].as_str().map(|text| text.parse::<Timestamp>().unwrap()));
        let mut matches = Vec::new();
        for (index, conversation) in conversations.iter().enumerate() {
            let is_searched = conversation.is_accessible(now)
                && (conversation.is_chat || filters["conversationTypes"].is_null());
            if !listed_index.map_or(is_searched, |listed| listed == index) {
                continue;
            }
            let messages = &conversation.messages[..conversation.count_messages(now)];
            for (number, message) in messages.iter().enumerate().rev() {
                let time = self.to_timestamp(message.time);
                if Some(time) <= start {
                    break;
                }
                let is_shown = listed_index.is_some() || !message.is_from_app;
                if is_shown && message.time + message.lag <= now && end.is_none_or(|end| time < end)
                {
                    matches.push((time, index, number));
                }
            }
        }
        matches.sort_unstable_by(|a, b| b.cmp(a));
        let page_size = arguments["pageSize"].as_u64().unwrap() as usize;
        let page = matches.iter().skip(offset).take(page_size).map(|&(time, index, number)| {
            let id = format!("{}/messages/{number:011}.{number:011}", format_conversation_id(index));
            json!({"messageId": id, "createTime": time, "plaintextBody": format!("[{index},{number}]")})
        });
        let mut data = json!({"messages": Vec::from_iter(page)});
        if matches.len() > offset + page_size {
            data["nextPageToken"] = json!(json!((offset + page_size, now)).to_string());
        }
        Ok(data)
    }
}
