//! The example programs, run as a user runs them.

mod agent;
mod export;
pub mod runner;
mod terminal;
mod web;
