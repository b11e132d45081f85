//! The time that one call has for all of its attempts.

use std::time::Duration;

use tokio::time::Instant;

use super::SharedState;
use crate::{
    error::{Error, ErrorKind},
    tools::Effect,
};

pub(super) struct Deadline {
    pub expires_at: Instant,
    /// A user has answered an approval, so rate-limit delays extend the deadline.
    pub is_answered: bool,
    duration: Duration,
    /// Time at the end that is reserved for the response. If a non-idempotent write timed out, its
    /// outcome would be unknown.
    response_time: Duration,
}

impl Deadline {
    pub fn start(shared: &SharedState, effect: Effect) -> Self {
        let duration = shared.deadline;
        let response_time = match effect {
            Effect::Write => shared.attempt_timeout.min(duration / 4),
            _ => Duration::ZERO,
        };
        Self { expires_at: Instant::now() + duration, is_answered: false, duration, response_time }
    }

    pub fn restart_after_answer(&mut self) {
        self.expires_at = Instant::now() + self.duration;
        self.is_answered = true;
    }

    pub fn get_latest_send_time(&self) -> Instant {
        self.expires_at - self.response_time
    }

    pub fn build_timeout_error(&self, activity: &str) -> Error {
        let message = format!("timed out {activity} (deadline = {:?})", self.duration);
        Error::new(ErrorKind::Timeout, message)
    }
}
