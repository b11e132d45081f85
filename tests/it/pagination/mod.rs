//! Streams and their cursors.

mod cursor;
mod items;
mod live_data;
mod live_scenarios;
mod ordered;
mod ordered_costs;
mod ordered_cursor;
mod unordered;
