//! What a request must fit before it is sent: the client's rates, daily limits and gates.

mod daily_limit;
mod limiter;
mod pacing;
mod request_limits;
mod send_log;

pub use self::{daily_limit::DailyLimit, pacing::Pacing};
pub(crate) use self::{
    daily_limit::DailyPermit,
    limiter::{RateLimiter, Slot},
    request_limits::RequestLimits,
};
