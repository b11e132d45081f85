//! Whether to retry a failed attempt, after what delay, and within what budget. No I/O.

mod backoff;
mod budget;
mod config;
mod policy;

pub use self::config::Retry;
pub(crate) use self::{
    backoff::Backoff,
    budget::RetryBudget,
    config::RetryMode,
    policy::{RetryDecision, RetryState, decide_retry},
};
