//! `chatmcp serve` against rmcp's client, over standard input and output.

mod cancellation;
mod host;
mod questions;
mod setup;
