//! Rules that several requests share.

use jiff::Timestamp;

use crate::{
    error::{Error, Result},
    model::{ConversationId, ThreadId, describe_invalid_email, parse_email},
};

/// Fails with an error that names `field` unless `condition` is true.
pub(super) fn require(condition: bool, field: &str, problem: impl std::fmt::Display) -> Result<()> {
    if condition { Ok(()) } else { Err(Error::invalid(field, problem)) }
}

pub(super) fn check_count<T>(items: &[T], max_count: usize, field: &str) -> Result<()> {
    require(
        items.len() <= max_count,
        field,
        format_args!("has {}; the limit is {max_count}", items.len()),
    )
}

pub(super) fn check_not_blank(texts: &[String], field: &str) -> Result<()> {
    require(texts.iter().all(|text| !text.trim().is_empty()), field, "must not be blank")
}

/// 0001-01-01T00:00:00Z, the earliest time that Google's JSON can hold.
pub(crate) const MIN_TIME: Timestamp = Timestamp::constant(-62_135_596_800, 0);

/// A start at or before [`MIN_TIME`] excludes nothing, so it is no bound.
pub(crate) fn normalize_start_time(time: Timestamp) -> Option<Timestamp> {
    (time > MIN_TIME).then_some(time)
}

pub(super) fn normalize_end_time(time: Timestamp) -> Option<Timestamp> {
    (time < Timestamp::MAX).then_some(time.max(MIN_TIME))
}

/// The earlier of `end` and `max_end`, but not before `start`, so that the range stays valid.
pub(super) fn lower_end(
    start: Option<Timestamp>,
    end: Option<Timestamp>,
    max_end: Timestamp,
) -> Option<Timestamp> {
    let end = end.map_or(max_end, |end| end.min(max_end));
    Some(start.map_or(end, |start| start.max(end)))
}

pub(super) fn check_time(time: Option<Timestamp>, field: &str) -> Result<()> {
    require(time.is_none_or(|time| time >= MIN_TIME), field, "is before the year 1")
}

pub(super) fn check_time_range(start: Option<Timestamp>, end: Option<Timestamp>) -> Result<()> {
    check_time(start, "startTime")?;
    check_time(end, "endTime")?;
    require(start.zip(end).is_none_or(|(start, end)| start <= end), "startTime", "is after endTime")
}

/// Gives an empty id instead of a missing one, which [`check_conversation_and_thread`] later
/// rejects.
pub(super) fn unwrap_or_empty_id(conversation: Option<ConversationId>) -> ConversationId {
    conversation.unwrap_or_else(|| ConversationId::unchecked(""))
}

pub(super) fn resolve_conversation(
    conversation: Option<&ConversationId>,
    thread: Option<&ThreadId>,
) -> Option<ConversationId> {
    conversation.cloned().or_else(|| thread?.conversation())
}

pub(super) fn check_conversation_and_thread(
    conversation: Option<&ConversationId>,
    thread: Option<&ThreadId>,
) -> Result<()> {
    let Some(conversation) = conversation else {
        return require(thread.is_some(), "conversationId", "this or threadId is required");
    };
    let is_known = !conversation.as_str().is_empty();
    require(
        is_known,
        "conversationId",
        "is not known, as the message, thread or conversation has no id",
    )?;
    let matches = thread.and_then(ThreadId::conversation).is_none_or(|own| own == *conversation);
    require(matches, "threadId", "belongs to another conversation")
}

pub(super) fn check_email(text: Option<&str>, field: &str) -> Result<()> {
    let Some(text) = text else { return Ok(()) };
    let problem =
        if text.is_empty() { describe_invalid_email(text) } else { "expected one email address" };
    require(parse_email(text).is_some(), field, problem)
}

/// Checks a list of email addresses, and returns them bare.
pub(super) fn parse_emails<'a>(texts: &'a [String], field: &str) -> Result<Vec<&'a str>> {
    let parse = |(index, text): (usize, &'a String)| {
        parse_email(text).ok_or_else(|| {
            Error::invalid(field, format!("index {index} {}", describe_invalid_email(text)))
        })
    };
    texts.iter().enumerate().map(parse).collect()
}
