//! A mock HTTP server that gives a test byte-level control of each response.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use chatmcp::{Client, ClientBuilder};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};

use crate::simulation::http_request::read_http_request;

/// A successful tool result with no data. In any response body, `$ID` is replaced with the
/// request's id.
pub const EMPTY_SUCCESS: &str =
    r#"{"jsonrpc":"2.0","id":$ID,"result":{"content":[],"structuredContent":{}}}"#;

#[derive(Clone, Debug)]
pub struct CapturedRequest {
    pub headers: HashMap<String, String>,
    pub body: String,
}

impl CapturedRequest {
    pub fn parse_json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }

    pub fn get_arguments(&self) -> Value {
        self.parse_json()["params"]["arguments"].clone()
    }

    pub fn parse_form(&self) -> HashMap<String, String> {
        url::form_urlencoded::parse(self.body.as_bytes()).into_owned().collect()
    }
}

#[derive(Clone, Default)]
pub struct MockResponse {
    /// `None` closes the connection without a response.
    status: Option<u16>,
    headers: Vec<(&'static str, String)>,
    chunks: Vec<Vec<u8>>,
    delay: Duration,
    body_end: BodyEnd,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum BodyEnd {
    #[default]
    Clean,
    /// The connection closes in the middle of the body.
    Broken,
    /// The body is never terminated. A line break is sent every 10 ms for 10 s.
    KeptAlive,
}

impl MockResponse {
    pub fn json(body: impl ToString) -> Self {
        Self::bytes("application/json", [body.to_string().into_bytes()])
    }

    pub fn sse(body: impl ToString) -> Self {
        Self::bytes("text/event-stream", [body.to_string().into_bytes()])
    }

    pub fn bytes(media_type: &str, chunks: impl IntoIterator<Item = Vec<u8>>) -> Self {
        let chunks = chunks.into_iter().collect();
        Self { status: Some(200), chunks, ..Self::default() }
            .with_header("Content-Type", media_type)
    }

    pub fn result(result: Value) -> Self {
        Self::json(format!(r#"{{"jsonrpc":"2.0","id":$ID,"result":{result}}}"#))
    }

    pub fn data(data: Value) -> Self {
        Self::result(json!({"content": [], "structuredContent": data}))
    }

    pub fn page(bodies: &[&str], token: &str) -> Self {
        let messages = bodies.iter().map(
            |body| json!({"messageId": format!("spaces/S/messages/{body}"), "plaintextBody": body}),
        );
        Self::data(json!({"messages": Vec::from_iter(messages), "nextPageToken": token}))
    }

    /// A page whose messages have each of `seconds` as their id, body and `build_timestamp`.
    pub fn timed_page(seconds: impl IntoIterator<Item = u64>, token: &str) -> Self {
        let messages = seconds.into_iter().map(|second| {
            json!({
                "messageId": format!("spaces/S/messages/{second}"),
                "plaintextBody": second.to_string(),
                "createTime": super::build_timestamp(second),
            })
        });
        Self::data(json!({"messages": Vec::from_iter(messages), "nextPageToken": token}))
    }

    pub fn tool_error(text: &str, google_error: Value) -> Self {
        Self::result(
            json!({"content": [{"type": "text", "text": text}], "isError": true, "_meta": {"google.com/error": google_error}}),
        )
    }

    pub fn rpc_error(code: i64, message: &str, data: Value) -> Self {
        Self::json(
            json!({"jsonrpc": "2.0", "id": null, "error": {"code": code, "message": message, "data": data}}),
        )
    }

    pub fn empty(status: u16) -> Self {
        Self { status: Some(status), ..Self::default() }
    }

    pub fn close_connection() -> Self {
        Self::default()
    }

    pub fn with_status(self, status: u16) -> Self {
        Self { status: Some(status), ..self }
    }

    pub fn with_header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.to_owned()));
        self
    }

    pub fn with_delay(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    pub fn with_body_end(self, body_end: BodyEnd) -> Self {
        Self { body_end, ..self }
    }

    async fn write_response(self, socket: &mut TcpStream, id: &str) -> std::io::Result<()> {
        if !self.delay.is_zero() {
            tokio::time::sleep(self.delay).await;
        }
        let Some(status) = self.status else { return Ok(()) };
        let headers: String =
            self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let head = format!(
            "HTTP/1.1 {status} X\r\n{headers}Transfer-Encoding: chunked\r\nConnection: close\r\n\r\n"
        );
        socket.write_all(head.as_bytes()).await?;
        for chunk in self.chunks.into_iter().filter(|chunk| !chunk.is_empty()) {
            let chunk = String::from_utf8(chunk)
                .map_or_else(|error| error.into_bytes(), |text| text.replace("$ID", id).into());
            socket
                .write_all(&[format!("{:x}\r\n", chunk.len()).as_bytes(), &chunk, b"\r\n"].concat())
                .await?;
        }
        for _ in 0..if self.body_end == BodyEnd::KeptAlive { 1000 } else { 0 } {
            tokio::time::sleep(Duration::from_millis(10)).await;
            socket.write_all(b"1\r\n\n\r\n").await?;
        }
        if self.body_end == BodyEnd::Clean {
            socket.write_all(b"0\r\n\r\n").await?;
        }
        Ok(())
    }
}

/// Runs on the test's Tokio runtime and stops when that runtime shuts down.
pub struct MockServer {
    pub url: String,
    requests: Arc<Mutex<Vec<CapturedRequest>>>,
    /// Each open connection holds a clone.
    connections: Arc<()>,
}

impl MockServer {
    /// Serves `responses` in order, then repeats the last one.
    pub async fn start_scripted(responses: impl IntoIterator<Item = MockResponse>) -> Self {
        let responses: Vec<_> = responses.into_iter().collect();
        Self::start(move |_, index| responses[index.min(responses.len() - 1)].clone()).await
    }

    /// Calls `handler` with each request and its zero-based index.
    pub async fn start(
        handler: impl Fn(&CapturedRequest, usize) -> MockResponse + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Self {
            url: format!("http://{}/mcp/v1", listener.local_addr().unwrap()),
            requests: Arc::default(),
            connections: Arc::default(),
        };
        let (handler, requests) = (Arc::new(handler), Arc::clone(&server.requests));
        let connections = Arc::downgrade(&server.connections);
        tokio::spawn(async move {
            while let Ok((mut socket, _)) = listener.accept().await {
                let connection = connections.upgrade();
                let (handler, requests) = (Arc::clone(&handler), Arc::clone(&requests));
                tokio::spawn(async move {
                    socket.set_nodelay(true)?;
                    let (headers, body) =
                        read_http_request(&mut BufReader::new(&mut socket)).await?;
                    let request = CapturedRequest { headers, body };
                    let response = {
                        let mut requests = requests.lock().unwrap();
                        requests.push(request.clone());
                        handler(&request, requests.len() - 1)
                    };
                    let id = request.parse_json()["id"].to_string();
                    response.write_response(&mut socket, &id).await?;
                    socket.shutdown().await?;
                    // The client closes its side when it has read the response.
                    let result = socket.read(&mut [0]).await;
                    drop(connection);
                    result
                });
            }
        });
        server
    }

    pub fn get_requests(&self) -> Vec<CapturedRequest> {
        self.requests.lock().unwrap().clone()
    }

    pub fn get_request_count(&self) -> usize {
        self.requests.lock().unwrap().len()
    }

    /// Whether clients have read the responses to `request_count` requests, and sent no other.
    pub fn has_completed(&self, request_count: u64) -> bool {
        self.get_request_count() as u64 == request_count
            && Arc::strong_count(&self.connections) == 1
    }

    pub fn get_header_values(&self, name: &str) -> Vec<String> {
        self.get_requests()
            .iter()
            .map(|request| request.headers.get(name).cloned().unwrap_or_default())
            .collect()
    }

    pub fn create_builder(&self) -> ClientBuilder {
        super::create_builder(&self.url)
    }

    pub fn build_client(&self) -> Client {
        self.create_builder().build().unwrap()
    }
}

/// Runs a search against a server that always returns `response`. Returns the result and the
/// request count.
pub async fn search_with_response(
    response: MockResponse,
) -> (chatmcp::Result<chatmcp::SearchMessagesResponse>, usize) {
    let server = MockServer::start_scripted([response]).await;
    (
        server.build_client().search_messages(super::build_empty_query()).await,
        server.get_request_count(),
    )
}

/// Runs a send against a server that always returns `response`. Returns the error and the request
/// count.
pub async fn send_with_response(response: MockResponse) -> (chatmcp::Error, usize) {
    let server = MockServer::start_scripted([response]).await;
    (
        server.build_client().send_message(super::build_hello_request()).await.unwrap_err(),
        server.get_request_count(),
    )
}
