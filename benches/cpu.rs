//! Client CPU for one page, and for many small concurrent calls, against the alternatives.

mod common;
#[path = "cpu/page.rs"]
mod page;

use common::{
    is_selected,
    server::{PageSpec, Server, Transport},
    timing::{Candidate, Samples},
};
use futures_util::future::join_all;
use page::{ReqwestClient, build_request, build_runtimes, measure_page};

const PAGES: [PageSpec; 8] = [
    PageSpec::TYPICAL,
    PageSpec { format: "sse", ..PageSpec::TYPICAL },
    PageSpec { format: "text", ..PageSpec::TYPICAL },
    PageSpec::ONE_MESSAGE,
    PageSpec { style: "long", ..PageSpec::TYPICAL },
    PageSpec { style: "hebrew", ..PageSpec::TYPICAL },
    PageSpec { style: "attachments", ..PageSpec::TYPICAL },
    PageSpec { style: "unknown", ..PageSpec::TYPICAL },
];

async fn measure_concurrent_calls(server: &Server, transport: Transport) {
    let url = server.build_mcp_url(transport, PageSpec::ONE_MESSAGE, 1);
    let (chat, reqwest) = (common::build_client(&url), ReqwestClient::new(&url, true));
    // With no open HTTP/2 connection, each concurrent call would start its own TLS handshake.
    chat.search_messages(build_request()).await.unwrap();
    reqwest.fetch_body().await;
    let chatmcp_calls = Candidate::new("chatmcp", || async {
        let calls =
            (0..1000).map(|_| tokio::spawn(chat.search_messages(build_request()).into_future()));
        for page in join_all(calls).await {
            assert_eq!(page.unwrap().unwrap().messages.len(), 1);
        }
    });
    let reqwest_calls = Candidate::new("reqwest", || async {
        let calls = (0..1000)
            .map(|_| reqwest.clone())
            .map(|reqwest| tokio::spawn(async move { reqwest.fetch_body().await }));
        for body in join_all(calls).await {
            assert!(!body.unwrap().as_ref().is_empty());
        }
    });
    let samples = Samples::measure_candidates(&[chatmcp_calls, reqwest_calls], 101, 1).await;
    println!("\n1,000 concurrent calls of one message each");
    println!(
        "  chatmcp {:.1?}, {:.2}x the CPU of reqwest with the body discarded",
        samples.get_median_time(0),
        samples.get_median_ratio(0, 1)
    );
}

fn main() {
    let server = Server::start();
    // SAFETY: no other thread has started yet.
    unsafe { std::env::set_var("SSL_CERT_FILE", server.certificate.path()) };
    let runtimes = build_runtimes();
    for (transport, name, title) in [
        (Transport::TlsHttp2, "google", "TLS, HTTP/2 and gzip, as Google serves"),
        (Transport::Plain, "plain", "Plain HTTP/1.1"),
    ] {
        for (runtime_name, runtime) in &runtimes {
            println!("\n== {title}, on Tokio's {runtime_name} runtime");
            for page @ PageSpec { format, style, message_count } in PAGES {
                if is_selected(&format!("{name}-{format}-{style}-{message_count}")) {
                    runtime.block_on(measure_page(&server, transport, page, &[]));
                }
            }
            if is_selected(&format!("{name}-concurrent-calls")) {
                runtime.block_on(measure_concurrent_calls(&server, transport));
            }
        }
    }
}
