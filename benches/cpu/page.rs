//! Client CPU for one page, for this crate and the alternatives. `interop/comparison` includes it too.

use std::{
    hint::black_box,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use chatmcp::{SearchMessagesRequest, SearchParameters, jiff::Timestamp};
use rmcp::{
    ClientLifecycleMode, ClientServiceExt,
    model::{CallToolRequestParams, ProtocolVersion},
    transport::{
        StreamableHttpClientTransport, streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::common::{
    self,
    server::{PageSpec, Server, Transport},
    timing::{Candidate, Samples},
};

pub const USER_AGENT: &str = concat!("chatmcp/", env!("CARGO_PKG_VERSION"), " (gzip)");

/// The structs that a user of the alternatives would write. They drop unknown fields.
#[expect(dead_code, reason = "the fields exist only to be deserialised")]
mod baseline_model {
    use super::{Deserialize, Timestamp};

    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    pub struct Page {
        pub messages: Vec<Message>,
        next_page_token: Option<String>,
    }

    #[derive(Default, Deserialize)]
    #[serde(rename_all = "camelCase", default)]
    pub struct Message {
        message_id: String,
        thread_id: String,
        plaintext_body: String,
        sender: Option<User>,
        create_time: Option<Timestamp>,
        threaded_reply: bool,
        attachments: Vec<Attachment>,
        reaction_summaries: Vec<Reaction>,
    }

    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct User {
        user_id: String,
        display_name: String,
        email: String,
        user_type: String,
    }

    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Attachment {
        attachment_id: String,
        filename: String,
        mime_type: String,
        source: String,
    }

    #[derive(Deserialize)]
    struct Reaction {
        emoji: String,
        count: i32,
    }

    #[derive(Deserialize)]
    pub struct Envelope {
        pub result: ToolResult,
    }

    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    pub struct ToolResult {
        pub structured_content: Page,
    }
}

fn build_arguments() -> Value {
    json!({"searchParameters": {"keywords": ["deploy"]}, "pageSize": 100})
}

pub fn build_request() -> SearchMessagesRequest {
    SearchMessagesRequest::new(SearchParameters::new().keywords(["deploy"])).page_size(100)
}

pub fn build_runtimes() -> [(&'static str, Runtime); 2] {
    [("current-thread", common::build_runtime()), ("multi-thread", Runtime::new().unwrap())]
}

/// Returns a client that always accepts gzip, and inflates a response only if `decompresses`.
pub fn build_http_client(decompresses: bool) -> reqwest::Client {
    let mut builder = reqwest::Client::builder().gzip(decompresses);
    if !decompresses {
        let header = (reqwest::header::ACCEPT_ENCODING, "gzip".parse().unwrap());
        builder = builder.default_headers([header].into_iter().collect());
    }
    builder.no_proxy().user_agent(USER_AGENT).build().unwrap()
}

/// Sends the same POST as this crate, with reqwest alone.
#[derive(Clone)]
pub struct ReqwestClient {
    http: reqwest::Client,
    url: reqwest::Url,
}

impl ReqwestClient {
    pub fn new(url: &str, decompresses: bool) -> Self {
        Self { http: build_http_client(decompresses), url: url.parse().unwrap() }
    }

    pub async fn fetch_body(&self) -> impl AsRef<[u8]> + use<> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        const PARAMS: &str = concat!(
            r#"{"name":"search_messages","arguments":{"searchParameters":{"keywords":["deploy"]},"pageSize":100},"#,
            r#""_meta":{"io.modelcontextprotocol/clientCapabilities":{"elicitation":{"form":{}}},"#,
            r#""io.modelcontextprotocol/clientInfo":{"name":"chatmcp","version":""#,
            env!("CARGO_PKG_VERSION"),
            r#""},"io.modelcontextprotocol/protocolVersion":"2026-07-28"}}"#,
        );
        let request = self
            .http
            .post(self.url.clone())
            .bearer_auth("token")
            .header("content-type", "application/json")
            .header("accept", "application/json, text/event-stream")
            .header("mcp-protocol-version", "2026-07-28")
            .header("mcp-method", "tools/call")
            .header("mcp-name", "search_messages")
            .body(format!(
                r#"{{"jsonrpc":"2.0","id":{},"method":"tools/call","params":{PARAMS}}}"#,
                NEXT_ID.fetch_add(1, Relaxed)
            ));
        request.send().await.unwrap().error_for_status().unwrap().bytes().await.unwrap()
    }
}

/// Prints the CPU time of each client for `page`. `extra_candidates` run in the same rounds.
pub async fn measure_page(
    server: &Server,
    transport: Transport,
    page: PageSpec,
    extra_candidates: &[Candidate<'_>],
) {
    const RMCP_INDEX: usize = 0;
    const CHATMCP_INDEX: usize = 1;
    let PageSpec { format, style, message_count } = page;
    let url = server.build_mcp_url(transport, page, 1);
    let (chat, reqwest) = (common::build_client(&url), ReqwestClient::new(&url, true));
    let config = StreamableHttpClientTransportConfig::with_uri(&*url).auth_header("token");
    let rmcp_transport =
        StreamableHttpClientTransport::with_client(build_http_client(true), config);
    let stateless =
        ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::V_2026_07_28] };
    let rmcp = ().serve_with_lifecycle(rmcp_transport, stateless).await.unwrap();
    let check_page =
        |page: baseline_model::Page| assert_eq!(black_box(page).messages.len(), message_count);

    let mut candidates = vec![
        Candidate::new("rmcp + from_value", || async {
            let Value::Object(arguments) = build_arguments() else { unreachable!() };
            let result = rmcp
                .call_tool(CallToolRequestParams::new("search_messages").with_arguments(arguments))
                .await
                .unwrap();
            let parse_text = || serde_json::from_str(&result.content[0].as_text().unwrap().text);
            check_page(
                result.structured_content.map_or_else(parse_text, serde_json::from_value).unwrap(),
            );
        }),
        Candidate::new("chatmcp, awaited", || async {
            let page = chat.search_messages(build_request()).await.unwrap();
            assert_eq!(black_box(page).messages.len(), message_count);
        }),
        Candidate::new("chatmcp, items()", || async {
            let (mut items, mut item_count) = (chat.search_messages(build_request()).items(), 0);
            while black_box(items.try_next().await.unwrap()).is_some() {
                item_count += 1;
            }
            assert_eq!(item_count, message_count);
        }),
        Candidate::new("reqwest, body discarded", || async {
            black_box(reqwest.fetch_body().await);
        }),
    ];
    if format == "json" {
        candidates.push(Candidate::new("reqwest, through Value", || async {
            let mut response: Value =
                serde_json::from_slice(reqwest.fetch_body().await.as_ref()).unwrap();
            let content = response["result"]["structuredContent"].take();
            check_page(serde_json::from_value(content).unwrap());
        }));
        candidates.push(Candidate::new("reqwest, one typed pass", || async {
            let envelope: baseline_model::Envelope =
                serde_json::from_slice(reqwest.fetch_body().await.as_ref()).unwrap();
            check_page(envelope.result.structured_content);
        }));
    }
    // `Candidate` is invariant in its lifetime, so these are wrapped to shorten it.
    candidates.extend(extra_candidates.iter().map(|it| Candidate::new(it.name, &it.run_iteration)));

    let body_bytes = reqwest.fetch_body().await.as_ref().len();
    let iteration_count = (2_000_000 / body_bytes).clamp(3, 100) as u32;
    let samples = Samples::measure_candidates(&candidates, 61, iteration_count).await;
    let wire_bytes = ReqwestClient::new(&url, false).fetch_body().await.as_ref().len();
    let sizes = format_sizes(body_bytes, wire_bytes);
    println!("\n{format}, {style}, {message_count} messages: {sizes}");
    for (index, candidate) in candidates.iter().enumerate() {
        println!(
            "  {:34} {:>9.1?}  {:5.2}x less than rmcp  {:5.2}x chatmcp's",
            candidate.name,
            samples.get_median_time(index),
            samples.get_median_ratio(RMCP_INDEX, index),
            samples.get_median_ratio(index, CHATMCP_INDEX),
        );
    }
}

pub fn format_sizes(body_bytes: usize, wire_bytes: usize) -> String {
    let [body_kb, wire_kb] = [body_bytes, wire_bytes].map(|bytes| bytes as f64 / 1000.0);
    format!("{body_kb:.1} KB, {wire_kb:.1} KB on the wire")
}
