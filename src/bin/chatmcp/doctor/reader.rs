//! Makes the report's reads, and keeps the responses.

use std::{collections::BTreeSet, fmt};

use chatmcp::{Client, DailyLimit, ErrorKind, ToolInfo};
use jiff::Timestamp;
use serde_json::Value;

/// The error of a read. It holds no text, because a server's error can quote anything.
#[derive(Clone, Copy, PartialEq)]
pub enum ReadError {
    Error(ErrorKind),
    OutOfRequests,
    NotAnObject,
}

impl fmt::Display for ReadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Error(kind) => write!(f, "could not tell: a read failed with `{kind}`"),
            Self::OutOfRequests => f.write_str("could not tell: no requests were left"),
            Self::NotAnObject => f.write_str("could not tell: a response was not a JSON object"),
        }
    }
}

/// A response is kept as raw JSON, so that one the crate cannot decode can still be described.
pub type Read = Result<Value, ReadError>;

/// One line's finding, or the failure that prevented it.
pub type Verdict = Result<String, ReadError>;

pub struct Reader {
    chat: Client,
    limit: DailyLimit,
    pub responses: Vec<(&'static str, Value)>,
    pub asked_for_approval: BTreeSet<&'static str>,
}

impl Reader {
    /// The client itself rejects any write, and any request past the limit.
    pub fn new(chat: &Client, requests: u32) -> Self {
        let limit = DailyLimit::new(requests);
        let chat = chat.read_only().with_daily_limit(limit.clone());
        // An approver that never answers leaves every decision to the user.
        let chat = chat.with_approver(|_| async { None });
        Self { chat, limit, responses: Vec::new(), asked_for_approval: BTreeSet::new() }
    }

    pub async fn list_tools(&mut self) -> Result<Vec<ToolInfo>, ReadError> {
        self.chat.list_tools().await.map_err(|error| self.record_error("tools/list", &error))
    }

    pub async fn call_tool(&mut self, tool: &'static str, arguments: Value) -> Read {
        let response = self.chat.call_tool(tool, arguments).await;
        let response = response.map_err(|error| self.record_error(tool, &error))?;
        if !response.is_object() {
            return Err(ReadError::NotAnObject);
        }
        self.responses.push((tool, response.clone()));
        Ok(response)
    }

    fn record_error(&mut self, tool: &'static str, error: &chatmcp::Error) -> ReadError {
        if error.kind() == ErrorKind::ApprovalRequired {
            self.asked_for_approval.insert(tool);
        }
        // Google's daily quota is a daily limit too, so the count distinguishes the two.
        if error.is_daily_limit() && self.limit.used() >= self.limit.limit() {
            return ReadError::OutOfRequests;
        }
        ReadError::Error(error.kind())
    }

    /// Every message of every response. One that was read twice is yielded twice.
    pub fn iter_messages(&self) -> impl Iterator<Item = &Value> {
        self.responses.iter().flat_map(|(_, response)| get_items(response, "messages"))
    }
}

pub fn get_data(read: &Read) -> Result<&Value, ReadError> {
    read.as_ref().map_err(|error| *error)
}

pub fn get_items<'a>(response: &'a Value, list: &str) -> &'a [Value] {
    response[list].as_array().map_or(&[], Vec::as_slice)
}

pub fn parse_time(value: &Value) -> Option<Timestamp> {
    value.as_str()?.parse().ok()
}

/// When each message of a page was created, in the page's order.
pub fn list_times(page: &Value) -> Vec<Timestamp> {
    get_items(page, "messages")
        .iter()
        .filter_map(|message| parse_time(&message["createTime"]))
        .collect()
}

/// Whether a message that is not on this page really failed to match.
pub fn is_complete(page: &Value) -> bool {
    page["nextPageToken"].as_str().is_none_or(str::is_empty) && page["omittedContent"].is_null()
}
