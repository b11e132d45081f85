//! Runs a watch for days on Tokio's paused clock, against a server that knows the ground truth.
//!
//! The `requests` benchmark uses it too. It shares no code with `FakeChat`.

pub mod activity;
pub mod history;
pub mod http_request;
pub mod paused_clock;
pub mod read_costs;
pub mod runner;
mod server;
pub mod workday;
