//! Decides which of the user's new messages, if any, one attempt posted. No I/O.

use std::collections::HashSet;

use super::{
    check::{Candidate, MAX_LIST_LAG},
    message_match::{Match, compare_mentions, compare_text},
};
use crate::{
    execution::send_ledger::{SendAttempt, Sends},
    lookup::current_user::is_same_user,
    model::{ChatMessage, ThreadId},
};

#[expect(clippy::large_enum_variant, reason = "a verdict is returned once and never stored")]
pub(super) enum Verdict {
    Posted(ChatMessage),
    /// Every message is from another send.
    Absent,
    Doubt,
}

/// The keys of the other unsettled attempts whose messages can be listed together with `own`'s.
pub(super) fn list_concurrent_keys(sends: &Sends, key: u64, own: &SendAttempt) -> Vec<u64> {
    let is_concurrent = |other: &SendAttempt| {
        let users = [own, other].map(|attempt| attempt.credentials.get_user_cell().get());
        let is_other_user = matches!(users, [Some(one), Some(two)] if !is_same_user(one, two));
        other.conversation == own.conversation
            && !is_other_user
            && other.ended_at.is_none_or(|time| time + MAX_LIST_LAG >= own.started_at)
    };
    let others = sends.unsettled.iter().filter(|(it, other)| **it != key && is_concurrent(other));
    others.map(|(key, _)| *key).collect()
}

/// Judges the attempt with `key` among those with `other_keys`, and records a match in `sends`.
pub(super) fn attribute_messages(
    sends: &mut Sends,
    key: u64,
    other_keys: &[u64],
    mut candidates: Vec<Candidate>,
) -> Verdict {
    let Some(own) = sends.unsettled.get(&key).cloned() else { return Verdict::Doubt };
    let mut others = Vec::from_iter(other_keys.iter().filter_map(|it| sends.unsettled.get(it)));
    let posted_ids = HashSet::<_>::from_iter(sends.posted.iter().map(|(_, id)| id));
    candidates
        .retain(|it| it.message.message_id.as_ref().is_none_or(|id| !posted_ids.contains(id)));

    let is_match = |Candidate { message, similarity }: &Candidate| {
        let is_rival = |other: &&SendAttempt| {
            compare_with_attempt(other, message) != Match::Different
                && !is_interchangeable(&own, other)
        };
        *similarity == Match::Same
            && is_in_requested_thread(&own, message)
            && !others.iter().any(is_rival)
    };
    if let Some(Candidate { message, .. }) = candidates.iter().find(|it| is_match(it))
        && let Some(message_id) = message.message_id.clone()
    {
        sends.settle(key, message_id);
        widen_interchangeable_attempts(sends, other_keys, &own);
        return Verdict::Posted(message.clone());
    }

    // Each other attempt accounts for at most one message, and only for one that `own` does not fit.
    for Candidate { message, .. } in &candidates {
        let index = others.iter().position(|it| compare_with_attempt(it, message) == Match::Same);
        match index {
            Some(index) if compare_with_attempt(&own, message) == Match::Different => {
                others.swap_remove(index);
            }
            _ => return Verdict::Doubt,
        }
    }
    Verdict::Absent
}

/// Whether it does not matter which of two attempts claims a message. The calls are identical, and
/// the one that finds no message sends again.
fn is_interchangeable(own: &SendAttempt, other: &SendAttempt) -> bool {
    other.has_owner && other.arguments == own.arguments
}

/// `own` may have claimed the message of an interchangeable attempt. The owner of that attempt must
/// then find the message of `own`, so its lookup has to cover both.
fn widen_interchangeable_attempts(sends: &mut Sends, other_keys: &[u64], own: &SendAttempt) {
    for key in other_keys {
        if let Some(other) = sends.unsettled.get_mut(key)
            && is_interchangeable(own, other)
        {
            other.started_at = other.started_at.min(own.started_at);
            other.ended_at = other.ended_at.into_iter().chain(own.ended_at).max();
        }
    }
}

fn compare_with_attempt(attempt: &SendAttempt, message: &ChatMessage) -> Match {
    let text = attempt.arguments["messageText"].as_str().unwrap_or_default();
    let sent = ChatMessage::new().plaintext_body(text);
    let by_thread = match (is_in_requested_thread(attempt, message), message.threaded_reply) {
        (true, _) => Match::Same,
        // The server may post a reply as a new thread.
        (false, false) => Match::Unknown,
        (false, true) => Match::Different,
    };
    compare_text(&sent, message).max(compare_mentions(&sent, message, &[])).max(by_thread)
}

fn is_in_requested_thread(attempt: &SendAttempt, message: &ChatMessage) -> bool {
    match attempt.arguments["threadId"].as_str() {
        Some(thread) => message.thread_id.as_ref().map(ThreadId::as_str) == Some(thread),
        None => !message.threaded_reply,
    }
}
