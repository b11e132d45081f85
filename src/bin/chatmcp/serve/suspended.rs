//! The calls that wait for the host to repeat their request with the user's answer.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use serde_json::Value;

use super::{call::RunningCall, question::Question};

/// The oldest call is dropped beyond this.
const MAX_SUSPENDED_CALLS: usize = 64;

#[derive(Clone, Default)]
pub struct SuspendedCalls(Arc<Mutex<VecDeque<Entry>>>);

struct Entry {
    request_state: String,
    /// The tool and the arguments, which the repeated request must have too.
    request: Value,
    call: RunningCall,
    question: Question,
}

impl SuspendedCalls {
    /// Returns the random `requestState` that resumes `call`. After `lifetime` the call is dropped.
    pub fn insert_call(
        &self,
        request: Value,
        call: RunningCall,
        question: Question,
        lifetime: Duration,
    ) -> String {
        let request_state = uuid::Uuid::new_v4().to_string();
        let mut entries = self.lock_entries();
        entries.push_front(Entry { request_state: request_state.clone(), request, call, question });
        entries.truncate(MAX_SUSPENDED_CALLS);

        let (calls, expired_state) = (self.clone(), request_state.clone());
        tokio::spawn(async move {
            tokio::time::sleep(lifetime).await;
            calls.lock_entries().retain(|entry| entry.request_state != expired_state);
        });
        request_state
    }

    /// Removes the call, so that a repeated answer cannot write twice.
    pub fn take_call(
        &self,
        request_state: &str,
        request: &Value,
    ) -> Result<(RunningCall, Question), &'static str> {
        const UNKNOWN: &str = "requestState is unknown, expired or already answered";
        let mut entries = self.lock_entries();
        let index = entries.iter().position(|entry| entry.request_state == request_state);
        let index = index.ok_or(UNKNOWN)?;
        if entries[index].request != *request {
            return Err("requestState belongs to a call with another tool or other arguments");
        }

        let entry = entries.remove(index).ok_or(UNKNOWN)?;
        Ok((entry.call, entry.question))
    }

    fn lock_entries(&self) -> MutexGuard<'_, VecDeque<Entry>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
