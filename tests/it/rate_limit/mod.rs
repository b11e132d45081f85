//! Pacing, daily limits and gates.

mod daily_limit;
mod pacing;
