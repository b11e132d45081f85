//! A record of a client's recent `send_message` attempts.
//!
//! The tool has no request id. After a lost response, this record is the only way to tell which of
//! the user's messages came from other sends.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use serde_json::Value;
use tokio::{sync::watch, time::Instant};

use crate::{
    auth::Credentials,
    model::{ConversationId, MessageId},
};

/// How long a finished attempt is remembered.
pub(crate) const RETENTION: Duration = Duration::from_secs(600);

/// Shared by all users of a client. A receiver can wait for an attempt to end.
pub(crate) type SendLedger = watch::Sender<Sends>;

#[derive(Default)]
pub(crate) struct Sends {
    /// The attempts that are in flight or have an unknown outcome, by key.
    pub unsettled: BTreeMap<u64, SendAttempt>,
    /// The messages that other attempts posted, in the order in which they were recorded.
    pub posted: VecDeque<(Instant, MessageId)>,
    next_key: u64,
}

#[derive(Clone)]
pub(crate) struct SendAttempt {
    pub credentials: Credentials,
    pub conversation: Option<ConversationId>,
    pub arguments: Value,
    pub started_at: Instant,
    /// `None` while the request is in flight.
    pub ended_at: Option<Instant>,
    /// A call is looking for this attempt's message, and sends again if there is none.
    pub has_owner: bool,
}

impl Sends {
    pub fn settle(&mut self, key: u64, message_id: MessageId) {
        self.unsettled.remove(&key);
        self.posted.push_back((Instant::now(), message_id));
    }

    fn remove_expired(&mut self) {
        let expired_count = self.posted.partition_point(|(time, _)| time.elapsed() > RETENTION);
        self.posted.drain(..expired_count);
        self.unsettled.retain(|_, attempt| {
            attempt.has_owner || attempt.ended_at.is_none_or(|time| time.elapsed() <= RETENTION)
        });
    }
}

/// Keeps one call's latest attempt in the ledger. An attempt that is still unsettled when this is
/// dropped stays there, with no owner.
pub(crate) struct SendTracker {
    ledger: SendLedger,
    key: Option<u64>,
}

impl SendTracker {
    pub fn new(ledger: &SendLedger) -> Self {
        Self { ledger: ledger.clone(), key: None }
    }

    /// The key of the attempt in [`Sends::unsettled`], if the call has such an attempt.
    pub fn get_key(&self) -> Option<u64> {
        self.key
    }

    pub(super) fn begin_attempt(&mut self, attempt: SendAttempt) {
        self.ledger.send_modify(|sends| {
            sends.remove_expired();
            sends.next_key += 1;
            sends.unsettled.insert(sends.next_key, attempt);
            self.key = Some(sends.next_key);
        });
    }

    /// Records that the attempt posted nothing.
    pub(super) fn discard_attempt(&mut self) {
        if let Some(key) = self.key.take() {
            self.ledger.send_modify(|sends| _ = sends.unsettled.remove(&key));
        }
    }

    /// Records that the attempt posted the message with this id.
    pub fn settle_attempt(&mut self, message_id: MessageId) {
        if let Some(key) = self.key.take() {
            self.ledger.send_modify(|sends| sends.settle(key, message_id));
        }
    }

    /// Records that the attempt is no longer in flight, and that its message is not known.
    pub fn end_attempt(&self, has_owner: bool) {
        let Some(key) = self.key else { return };
        self.ledger.send_modify(|sends| {
            if let Some(attempt) = sends.unsettled.get_mut(&key) {
                attempt.ended_at.get_or_insert_with(Instant::now);
                attempt.has_owner = has_owner;
            }
        });
    }
}

impl Drop for SendTracker {
    fn drop(&mut self) {
        self.end_attempt(false);
    }
}
