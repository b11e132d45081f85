//! Integration tests of the public API. They form one binary, because linking dominates build time.
//!
//! Every server listens on loopback and is started by the test that uses it.

mod agent;
mod agent_safety;
mod approvals;
mod blocking;
mod cursor;
mod daily_limit;
mod declarations;
mod delegation;
mod discovery;
mod doctor;
mod emails;
mod error_kinds;
mod examples;
mod fake;
mod fake_search;
mod guide;
mod ids;
mod isolation;
mod limits;
mod login;
mod lookup;
mod oauth;
mod ordered;
mod pagination;
mod privacy;
mod protocol;
mod rate_limit;
mod reading;
mod requests;
mod responses;
mod retries;
mod rmcp_server;
mod service_errors;
mod soak;
mod support;
mod text;
mod tokens;
mod tools;
mod unordered;
mod watch;
mod watch_many;
mod web;
mod wire;
