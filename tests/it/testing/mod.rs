//! `FakeChat`.

mod search;
mod state;
