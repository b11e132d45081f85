//! The layer of pagination that knows about time.
//!
//! - A [`ListReader`] reads in the server's order while messages arrive. After a stall or a rejected
//!   page token, it continues by time.
//! - A [`WindowReader`] reads in time order, one window of time after another. Its [`planner`]
//!   chooses the windows.
//! - The [`partitioner`] divides a conversation among concurrent readers.
//!
//! [`order`] is the only code that detects the server's order, and [`crate::clock`] the only code
//! that estimates the server's time or widens a bound.

mod list_reader;
mod order;
pub(super) mod partitioner;
mod planner;
mod position;
mod query;
mod range;
mod window_reader;

pub(crate) use self::{
    list_reader::ListReader,
    order::OrderTracker,
    position::Position,
    query::MessageQuery,
    range::Direction,
    window_reader::{WindowReader, WindowStep},
};
pub(super) use self::{order::Order, position::PageKey, range::TimeRange};
