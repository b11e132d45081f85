//! Client CPU for a page of 100 messages: the candidates of `benches/cpu.rs`, and Google's REST
//! client `google-chat-v1`, in the same interleaved rounds.
//!
//! That client sets `http1_only`, with no option to change it. So one table has each client on the
//! newest HTTP version that it supports, and another has all of them on HTTP/1.1.

#[path = "../../../benches/common/mod.rs"]
mod common;
#[path = "../../../benches/cpu/page.rs"]
mod page;

use std::hint::black_box;

use common::{
    data,
    server::{PageSpec, Server, Transport},
    timing::Candidate,
};
use google_chat_v1::{client::ChatService, model::ListMessagesResponse};
use google_cloud_auth::credentials::anonymous;
use google_cloud_gax::options::RequestOptionsBuilder;
use page::{USER_AGENT, build_http_client, build_runtimes, format_sizes, measure_page};

const MESSAGE_COUNT: usize = PageSpec::TYPICAL.message_count;
const SPACE: &str = "spaces/AAAA";

struct RestClient {
    service: ChatService,
    is_compressed: bool,
}

impl RestClient {
    async fn new(server: &Server, transport: Transport, is_compressed: bool) -> Self {
        let builder = ChatService::builder()
            .with_endpoint(server.build_rest_url(transport, is_compressed))
            // Explicit credentials disable the search for Application Default Credentials.
            .with_credentials(anonymous::Builder::new().build());
        Self { service: builder.build().await.unwrap(), is_compressed }
    }

    async fn fetch_page(&self) -> ListMessagesResponse {
        let mut request =
            self.service.list_messages().set_parent(SPACE).set_page_size(MESSAGE_COUNT as i32);
        if self.is_compressed {
            // Compression needs this on each request, and reqwest's `gzip` feature in Cargo.toml.
            request = request.with_user_agent(USER_AGENT);
        }
        request.send().await.unwrap()
    }

    async fn run_iteration(&self) {
        assert_eq!(black_box(self.fetch_page().await).messages.len(), MESSAGE_COUNT);
    }
}

/// Asserts that `page` has the MCP page's texts, and that the client's model has all of its fields.
fn check_page(page: &ListMessagesResponse) {
    let mcp_page = data::generate_page("typical", MESSAGE_COUNT);
    assert_eq!(page.messages.len(), MESSAGE_COUNT);
    for (index, message) in page.messages.iter().enumerate() {
        assert_eq!(mcp_page["messages"][index]["plaintextBody"], message.text);
    }
    assert!(!format!("{page:?}").contains("_unknown_fields"), "unknown fields in {page:?}");
}

async fn fetch_body_size(url: &str, decompresses: bool) -> usize {
    let response = build_http_client(decompresses).get(url).send().await.unwrap();
    response.error_for_status().unwrap().bytes().await.unwrap().len()
}

async fn compare_clients(server: &Server, transport: Transport) {
    let compressed = RestClient::new(server, transport, true).await;
    let uncompressed = RestClient::new(server, transport, false).await;
    for client in [&compressed, &uncompressed] {
        check_page(&client.fetch_page().await);
    }
    let candidates = [
        Candidate::new("google-chat-v1, gzip", || compressed.run_iteration()),
        Candidate::new("google-chat-v1, no gzip (default)", || uncompressed.run_iteration()),
    ];
    measure_page(server, transport, PageSpec::TYPICAL, &candidates).await;

    let url = format!("{}/v1/{SPACE}/messages", server.build_rest_url(Transport::TlsHttp1, true));
    let sizes = format_sizes(fetch_body_size(&url, true).await, fetch_body_size(&url, false).await);
    println!("  the same messages as a REST page: {sizes}");
}

fn main() {
    let server = Server::start();
    // SAFETY: no other thread has started yet.
    unsafe {
        std::env::set_var("SSL_CERT_FILE", server.certificate.path());
        // `ChatService` has no proxy setting.
        std::env::set_var("NO_PROXY", "127.0.0.1");
    }
    let runtimes = build_runtimes();
    for (transport, title) in [
        (Transport::TlsHttp2, "TLS and gzip, with HTTP/2 for all but google-chat-v1"),
        (Transport::TlsHttp1, "TLS and gzip, with HTTP/1.1 for all"),
    ] {
        for (runtime_name, runtime) in &runtimes {
            println!("\n== {title}, on Tokio's {runtime_name} runtime");
            runtime.block_on(compare_clients(&server, transport));
        }
    }
}
