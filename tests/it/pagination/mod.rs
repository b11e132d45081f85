//! Streams and their cursors.

mod cursor;
mod items;
mod live_data;
mod ordered;
mod ordered_costs;
mod ordered_cursor;
mod unordered;
