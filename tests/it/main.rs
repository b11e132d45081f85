//! Integration tests of the public API. They form one binary, because linking dominates build time.
//! The directories mirror those of `src/`.
//!
//! Every server listens on loopback and is started by the test that uses it.

mod agent;
mod auth;
mod blocking;
mod cli;
mod error;
mod examples;
mod execution;
mod guide;
mod lookup;
mod model;
mod pagination;
mod rate_limit;
mod simulation;
mod stored;
mod support;
mod testing;
mod tools;
mod transport;
mod watch;
