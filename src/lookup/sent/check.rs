//! Lists the messages that a send may have posted.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use super::message_match::{Match, compare_mentions, compare_text, may_be_rewritten};
use crate::{
    cache::is_permanent,
    client::Client,
    clock::{ClockOffset, add, shift, subtract},
    error::{Error, ErrorKind, Result},
    lookup::{
        current_user::{get_sender, is_same_user},
        directory::{Directory, NAME_TTL},
        known_users::is_app,
    },
    model::ChatMessage,
    pagination::ListReader,
    tools::{ListMessagesRequest, SendMessageRequest},
};

/// How long a message may take to appear in a list.
pub(super) const MAX_LIST_LAG: Duration = Duration::from_secs(30);
/// The time from the first check to the second. The third and last is at `MAX_LIST_LAG`.
const RECHECK_DELAY: Duration = Duration::from_secs(3);
/// How far before the send a list starts, so that a small error of the local clock costs no request.
const CLOCK_MARGIN: Duration = Duration::from_secs(30);
/// The most members that are read to resolve whom a mention names.
const MAX_MEMBERS: usize = 500;

/// When to check again after a check that began at `checked_at`, or `None` if that was the last.
pub(super) fn get_next_check_time(first_check_at: Instant, checked_at: Instant) -> Option<Instant> {
    let times = [RECHECK_DELAY, MAX_LIST_LAG].map(|delay| first_check_at + delay);
    times.into_iter().find(|time| *time > checked_at)
}

pub(super) fn build_doubt_error() -> Error {
    Error::new(ErrorKind::Incomplete, "cannot tell whether the message was posted")
        .with_hint("Have the user look in the conversation before it is sent again.")
}

/// A listed message that the send may have posted.
pub(super) struct Candidate {
    pub message: ChatMessage,
    /// `Same` only if its content, its sender and its time all fit the send.
    pub similarity: Match,
}

/// The checks for one send.
pub(super) struct Checker<'a> {
    directory: Directory,
    request: &'a SendMessageRequest,
    /// The request's text, as a message.
    sent: ChatMessage,
    /// Measured once, at the first response.
    clock_offset: Option<ClockOffset>,
}

impl<'a> Checker<'a> {
    pub fn new(client: &Client, request: &'a SendMessageRequest) -> Self {
        let sent = ChatMessage::new().plaintext_body(request.message_text.to_string());
        Self { directory: client.directory(), request, sent, clock_offset: None }
    }

    /// Returns the messages of `list` that can be from `sent_at` or later, oldest first, and whether
    /// the list is complete. `sent_at` is on the local clock.
    pub async fn list_messages(
        &mut self,
        list: ListMessagesRequest,
        sent_at: Timestamp,
    ) -> Result<(Vec<ChatMessage>, bool)> {
        let open_list = |start_time| {
            ListReader::new(self.directory.client.call(list.clone().start_time(start_time)))
        };
        let known_offset = self.clock_offset.map(|offset| offset.min).unwrap_or_default();
        let start_time = subtract(shift(sent_at, known_offset), CLOCK_MARGIN);
        let mut reader = open_list(start_time);
        let page = reader.read_page(usize::MAX).await?;
        let timing = page.timing;
        let mut messages = page.into_new_items();

        let newest_time = messages.iter().filter_map(|message| message.create_time).max();
        let offset = self.clock_offset.get_or_insert(ClockOffset::measure(timing, newest_time));
        let min_time = shift(sent_at, offset.min);
        let is_wasteful = min_time > add(start_time, 2 * CLOCK_MARGIN) && !reader.pager.is_finished;
        if min_time <= start_time || is_wasteful {
            reader = open_list(subtract(min_time, CLOCK_MARGIN));
            messages.clear();
        }
        while !reader.pager.is_finished {
            let page = reader.read_page(usize::MAX).await?;
            messages.extend(page.into_new_items());
        }

        messages.retain(|message| message.create_time.is_none_or(|time| time >= min_time));
        messages.sort_by_key(|message| message.create_time);
        Ok((messages, !reader.pager.completeness.is_incomplete()))
    }

    /// Compares the text of `message` with the request's. A reply is `Different` if none was requested.
    pub fn compare_text(&self, message: &ChatMessage) -> Match {
        let is_other_reply = message.threaded_reply && self.request.thread_id.is_none();
        if is_other_reply { Match::Different } else { compare_text(&self.sent, message) }
    }

    /// Returns `None` for a listed message that the send cannot have posted.
    pub async fn build_candidate(
        &self,
        message: ChatMessage,
        sent_at: Timestamp,
    ) -> Result<Option<Candidate>> {
        let offset = self.clock_offset.map(|offset| offset.estimate).unwrap_or_default();
        let by_time = match message.create_time {
            Some(time) if time >= shift(sent_at, offset) => Match::Same,
            // The message precedes the send, unless the clock's estimate is slightly wrong.
            Some(_) if !may_be_rewritten(&self.sent, &message) => return Ok(None),
            _ => Match::Unknown,
        };
        let by_sender = self.compare_sender(&message).await?;
        if by_sender == Match::Different {
            return Ok(None);
        }
        let similarity = self.compare_content(&message).await?.max(by_time).max(by_sender);
        Ok(Some(Candidate { message, similarity }))
    }

    async fn compare_sender(&self, message: &ChatMessage) -> Result<Match> {
        let Some(sender) = get_sender(message) else { return Ok(Match::Unknown) };
        if is_app(sender) {
            return Ok(Match::Different);
        }
        let me = self.directory.client.me().await?;
        let is_comparable = me.user_id.is_some() || !sender.email.is_empty();
        Ok(match (is_same_user(sender, &me), is_comparable) {
            (true, _) => Match::Same,
            (false, true) => Match::Different,
            (false, false) => Match::Unknown,
        })
    }

    async fn compare_content(&self, message: &ChatMessage) -> Result<Match> {
        let by_text = self.compare_text(message);
        if by_text == Match::Different {
            return Ok(Match::Different);
        }

        let mut by_mentions = compare_mentions(&self.sent, message, &[]);
        if by_mentions == Match::Unknown {
            let conversation = &self.request.conversation_id;
            match self
                .directory
                .list_members_until(conversation, self.directory.build_policy(NAME_TTL), |it| {
                    it.items.len() >= MAX_MEMBERS
                })
                .await
            {
                Ok(members) => {
                    let users = Vec::from_iter(members.iter_users());
                    by_mentions = compare_mentions(&self.sent, message, &users);
                }
                Err(error) if is_permanent(&error) => {}
                Err(error) => return Err(error),
            }
        }

        let by_cards =
            if self.request.has_unlisted_content() { Match::Unknown } else { Match::Same };
        Ok(by_text.max(by_mentions).max(by_cards))
    }
}
