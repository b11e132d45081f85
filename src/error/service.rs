//! An error that a server returned: an HTTP status, a JSON-RPC error or a failed tool result.

use std::time::Duration;

use jiff::SignedDuration;
use serde_json::Value;

use super::status;

pub(crate) const INVALID_REQUEST: i64 = -32600;
pub(crate) const METHOD_NOT_FOUND: i64 = -32601;
pub(crate) const INVALID_PARAMS: i64 = -32602;
pub(crate) const INTERNAL_ERROR: i64 = -32603;
pub(crate) const SERVER_ERROR: i64 = -32000;
pub(crate) const MISSING_CAPABILITY: i64 = -32021;
pub(crate) const UNSUPPORTED_VERSION: i64 = -32022;
/// The codes that a server returns before it dispatches to the tool. The first two are a parse
/// error and a missing header.
const PRE_DISPATCH_CODES: [i64; 5] =
    [-32700, -32020, INVALID_PARAMS, METHOD_NOT_FOUND, MISSING_CAPABILITY];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum BodyFormat {
    /// The body could not be read.
    #[default]
    Unreadable,
    NotJson,
    /// A JSON-RPC error or a `google.rpc.Status`.
    ErrorObject,
    /// A result with `isError`.
    ToolResult,
}

/// The server's error, not yet classified or redacted.
#[derive(Clone, Debug, Default)]
pub(crate) struct ServiceError {
    pub body_format: BodyFormat,
    /// The response's own status, unless it is 2xx.
    pub http_status: Option<u16>,
    /// The status in the response's body.
    pub body_status: Option<u16>,
    /// The status is `ALREADY_EXISTS`, which shares HTTP 409 with `ABORTED`.
    pub is_already_exists: bool,
    /// The body or its `Content-Type` is HTML.
    pub is_html: bool,
    /// The JSON-RPC error code.
    pub code: Option<i64>,
    pub reason: Option<String>,
    pub message: Option<String>,
    /// The name of the limit that was exceeded.
    pub quota_limit: Option<String>,
    pub retry_after: Option<Duration>,
    /// The protocol versions that the server offers instead of the one that was sent.
    pub supported_versions: Vec<String>,
}

impl ServiceError {
    /// Parses the body of a non-2xx response. `None` is a notification, and not the response.
    pub fn from_body(text: &str) -> Option<Self> {
        let Ok(body) = serde_json::from_str::<Value>(text) else {
            // Keep only plain text: HTML is noise, and broken JSON may hold users' data.
            let is_plain_text = !text.trim_start().starts_with(['<', '{', '[']);
            let message = is_plain_text.then(|| text.to_owned());
            let is_html = text.trim_start().starts_with('<');
            return Some(Self {
                body_format: BodyFormat::NotJson,
                message,
                is_html,
                ..Self::default()
            });
        };
        let result = &body["result"];
        if result["isError"] == true {
            return Some(Self::from_tool_result(&result["content"], &result["_meta"]));
        }
        let is_notification = body["method"].is_string();
        (!is_notification).then(|| Self::from_object(body.get("error").unwrap_or(&body)))
    }

    /// Parses a result with `isError`.
    pub fn from_tool_result(content: &Value, meta: &Value) -> Self {
        let texts: Vec<_> = get_items(content).filter_map(|block| block["text"].as_str()).collect();
        let mut error = Self::from_object(&meta["google.com/error"]);
        error.body_format = BodyFormat::ToolResult;
        if !texts.is_empty() {
            error.message = Some(texts.join(" "));
        }
        error
    }

    /// Parses a JSON-RPC error or a `google.rpc.Status`. They share `code` and `message`.
    pub fn from_object(object: &Value) -> Self {
        let to_string = |value: &Value| value.as_str().map(str::to_owned);
        let details = || get_items(&object["details"]);
        // `code` is an HTTP status, a canonical code or a JSON-RPC code. Their ranges are disjoint.
        let (code_status, code) = match object["code"].as_i64() {
            Some(code @ 400..600) => (u16::try_from(code).ok(), None),
            Some(code @ 1..=16) => (status::find_by_code(code), None),
            Some(100..400) => (None, None),
            code => (None, code),
        };

        let delay = details().find_map(|it| it["retryDelay"].as_str()?.parse().ok());
        // Older APIs list their reasons under `errors`.
        let mut entries = details().chain(get_items(&object["errors"]));
        let reason = entries.find_map(|entry| to_string(&entry["reason"]));
        let supported = &object["data"]["supported"];

        Self {
            body_format: BodyFormat::ErrorObject,
            http_status: None,
            body_status: code_status.or_else(|| status::find_by_name(object["status"].as_str()?)),
            is_already_exists: object["status"] == "ALREADY_EXISTS" || object["code"] == 6,
            is_html: false,
            code,
            reason: reason.or_else(|| to_string(&object["status"])),
            message: to_string(&object["message"]).or_else(|| to_string(object)),
            quota_limit: details().find_map(|detail| to_string(&detail["metadata"]["quota_limit"])),
            retry_after: delay.and_then(|delay: SignedDuration| delay.try_into().ok()),
            supported_versions: get_items(supported).filter_map(to_string).collect(),
        }
    }

    /// Adds the status and `Retry-After` of the response that held this error.
    pub fn with_head(self, head: &Self) -> Self {
        let retry_after = self.retry_after.into_iter().chain(head.retry_after).max();
        let is_html = self.is_html || head.is_html;
        Self { http_status: head.http_status, retry_after, is_html, ..self }
    }

    pub fn get_status(&self) -> Option<u16> {
        self.http_status.or(self.body_status)
    }

    /// Whether a proxy responded instead of the server, whose own rejections are JSON.
    pub(super) fn is_from_proxy(&self) -> bool {
        let is_json = matches!(self.body_format, BodyFormat::ErrorObject | BodyFormat::ToolResult);
        match self.http_status {
            Some(407) => true,
            Some(403 | 451) => self.is_html && !is_json,
            _ => false,
        }
    }

    pub(super) fn has_pre_dispatch_code(&self) -> bool {
        self.code.is_some_and(|code| PRE_DISPATCH_CODES.contains(&code))
    }
}

fn get_items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}
