//! Sends one JSON-RPC request to the endpoint.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use jiff::Timestamp;
use reqwest::header::{DATE, HeaderMap};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use tokio::time::{Instant, timeout_at};
use url::Url;

use super::{
    Application, Outcome, Request, ResultFormat, decode::Decoder, request::build_meta, response::*,
};
use crate::error::{AttemptError, ServiceError};

pub(crate) struct Transport {
    pub endpoint: Url,
    max_body_bytes: usize,
    meta: Option<Box<RawValue>>,
    request_count: AtomicU64,
}

pub(crate) struct Response<T> {
    pub data: T,
    pub status: u16,
    pub timing: Timing,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Timing {
    /// The server's clock, in whole seconds, at some moment between `sent` and `received`.
    pub date: Option<Timestamp>,
    pub sent: Instant,
    pub received: Instant,
}

impl Transport {
    pub fn new(endpoint: Url, max_body_bytes: usize, application: Option<&Application>) -> Self {
        let meta = build_meta(application);
        Self { endpoint, max_body_bytes, meta, request_count: AtomicU64::new(0) }
    }

    pub fn get_request_count(&self) -> u64 {
        self.request_count.load(Relaxed)
    }

    /// Makes one POST, adding to the caller's `headers`, and reads its response by `deadline`.
    /// `on_status` gets the HTTP status as soon as the headers arrive.
    pub async fn send<R: DeserializeOwned>(
        &self,
        client: &reqwest::Client,
        request: Request<'_>,
        mut headers: HeaderMap,
        format: &ResultFormat<R>,
        deadline: Instant,
        on_status: impl FnOnce(u16),
    ) -> Result<Response<Outcome<R>>, AttemptError> {
        let id = self.request_count.fetch_add(1, Relaxed) + 1;
        request.add_headers(&mut headers);
        let mut http_request = reqwest::Request::new(reqwest::Method::POST, self.endpoint.clone());
        *http_request.headers_mut() = headers;
        *http_request.body_mut() = Some(request.encode_body(id, self.meta.as_deref()).into());

        let sent = Instant::now();
        let timed_out = |_| AttemptError::Timeout(deadline - sent);
        let response =
            timeout_at(deadline, client.execute(http_request)).await.map_err(timed_out)??;
        let status = response.status().as_u16();
        on_status(status);
        tracing::debug!(
            name: "reply",
            target: "chatmcp",
            status,
            revision = %request.version.as_str(),
            http = ?response.version(),
            sse = is_event_stream(&response),
            gzip = is_gzip(&response),
            "received response headers",
        );
        let limit = self.max_body_bytes;
        if let Some(head) = parse_error_head(&response) {
            let read = read_messages(response, limit, |text| Ok(ServiceError::from_body(text)));
            return Err(match timeout_at(deadline, read).await {
                Ok(Ok(error)) => error.with_head(&head).into(),
                Ok(Err(error @ AttemptError::TooManyValues { .. })) => error,
                // The status is valid even if its body is late, truncated or too large.
                _ => head.into(),
            });
        }
        let date = response.headers().get(DATE).and_then(parse_date);
        let decoder = Decoder { id, format, max_body_bytes: limit };
        let read = read_messages(response, limit, |text| decoder.decode_message(text));
        let data = timeout_at(deadline, read).await.map_err(timed_out)??;
        Ok(Response { data, status, timing: Timing { date, sent, received: Instant::now() } })
    }
}
