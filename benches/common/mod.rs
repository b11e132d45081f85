//! Shared by the benchmarks: data, a server in another process, and interleaved timing.

#![allow(dead_code, reason = "each benchmark uses a subset")]

pub mod data;
pub mod distributions;
pub mod server;
pub mod timing;
#[path = "../../tests/it/support/write_tools.rs"]
pub mod write_tools;

use chatmcp::{Client, Credentials, Pacing};

pub fn build_client(url: &str) -> Client {
    Client::builder()
        .endpoint(url)
        .credentials(Credentials::access_token("token"))
        .pacing(Pacing::off())
        .build()
        .unwrap()
}

pub fn build_runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap()
}

/// Whether the command line selects `case`: `cargo bench --bench cpu -- sse`.
pub fn is_selected(case: &str) -> bool {
    let filters: Vec<_> = std::env::args().skip(1).filter(|arg| !arg.starts_with("--")).collect();
    filters.is_empty() || filters.iter().any(|filter| case.contains(filter))
}
