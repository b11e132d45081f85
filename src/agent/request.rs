//! Builds a request from flat arguments that hold no names, and checks where it goes. No I/O.

use serde_json::Value;

use super::arguments::{
    Arguments, build_type_error, describe_kind, get_item_kind, list_flat_arguments, list_values,
};
use crate::{
    error::{Error, ErrorKind, Result},
    model::{ConversationId, MessageId, ThreadId, is_key},
    tools::{
        Effect, MarkAsReadRequest,
        catalog::AnyRequest,
        declaration::{Declaration, Declared, Kind},
    },
};

pub(super) const CONVERSATION_ID: &str = "conversationId";
pub(super) const THREAD_ID: &str = "threadId";
const CONVERSATION_IDS: &str = "conversationIds";
const THREAD_IDS: &str = "threadIds";

/// Marks an error that `only_in` caused, and not the server or the credentials.
pub(super) struct ConversationNotAllowed;

pub(super) struct CheckedRequest {
    pub request: AnyRequest,
    /// The thread that was the target, also for a read that has no `threadId`.
    pub thread: Option<ThreadId>,
}

pub(super) fn build_request(
    tool: &Declaration,
    mut arguments: Arguments,
    is_allowed: impl Fn(&ConversationId) -> bool,
) -> Result<CheckedRequest> {
    let mut thread = None;
    if tool.name == MarkAsReadRequest::TOOL.name {
        separate_mark_targets(&mut arguments)?;
    } else {
        thread = resolve_target(tool, &mut arguments)?;
    }
    check_allowed(tool, &arguments, is_allowed)?;
    // A model that gives one date for both means that day, and would be told that nothing matched.
    if arguments.contains_key("startTime") && arguments.get("startTime") == arguments.get("endTime")
    {
        let problem = "must be after startTime; a day means its start, so give the next day";
        return Err(Error::invalid("endTime", problem));
    }
    let mut nested = Arguments::new();
    for argument in tool.arguments {
        let value = match argument.kind {
            Kind::Object(fields) => {
                Some(fields.iter().filter_map(|it| arguments.remove_entry(it.name)).collect())
            }
            _ => arguments.remove(argument.name),
        };
        if value.is_none() && argument.is_required {
            let problem = format!("is required; it takes {}", describe_kind(argument.kind));
            return Err(Error::invalid(argument.name, problem));
        }
        nested.extend(value.map(|value| (argument.name.to_owned(), value)));
    }
    Ok(CheckedRequest { request: AnyRequest::parse(tool.name, &nested.into())?, thread })
}

/// Rejects arguments that name a conversation, a thread or a message outside `only_in`.
pub(super) fn check_allowed(
    tool: &Declaration,
    arguments: &Arguments,
    is_allowed: impl Fn(&ConversationId) -> bool,
) -> Result<()> {
    for argument in list_flat_arguments(tool) {
        let kind = get_item_kind(argument.kind);
        for value in arguments.get(argument.name).map_or(&[][..], list_values) {
            let text = value.as_str().unwrap_or_default();
            let conversation = match kind {
                Kind::Conversation => text.parse().ok(),
                Kind::Thread => text.parse().ok().and_then(|id: ThreadId| id.conversation()),
                Kind::Message => text.parse().ok().and_then(|id: MessageId| id.conversation()),
                _ => continue,
            };
            if !is_allowed(&conversation.ok_or_else(|| build_type_error(argument.name, kind))?) {
                let message = "that conversation is not open to you";
                return Err(Error::new(ErrorKind::PermissionDenied, message)
                    .with_attachment(ConversationNotAllowed));
            }
        }
    }
    Ok(())
}

/// The thread that a thread's or a message's id or link names.
pub(super) fn parse_thread(text: &str) -> Option<ThreadId> {
    text.parse().ok().or_else(|| text.parse::<MessageId>().ok()?.get_thread())
}

/// Rewrites `conversationId` and `threadId` as the tool takes them, and returns the thread.
fn resolve_target(tool: &Declaration, arguments: &mut Arguments) -> Result<Option<ThreadId>> {
    let (mut conversation, mut thread) = (None, None);
    if let Some(value) = arguments.remove(CONVERSATION_ID) {
        let (id, linked_thread) = parse_target(CONVERSATION_ID, &value)?;
        conversation = Some(id);
        thread = linked_thread;
    }
    if let Some(value) = arguments.remove(THREAD_ID) {
        let id = qualify_thread(THREAD_ID, &value, conversation.as_ref())?;
        if thread.replace(id.clone()).is_some_and(|linked_thread| linked_thread != id) {
            return Err(Error::invalid(THREAD_ID, "differs from the thread in conversationId"));
        }
    }
    let find_argument = |name| tool.arguments.iter().find(|argument| argument.name == name);
    if let Some(thread) = &thread {
        if find_argument(THREAD_ID).is_none() && tool.effect != Effect::Read {
            let problem = "names a thread, but this changes a whole conversation; give `spaces/ID`";
            return Err(Error::invalid(CONVERSATION_ID, problem));
        }
        arguments.insert(THREAD_ID.to_owned(), thread.as_str().into());
        let is_own_conversation = conversation.is_none() || conversation == thread.conversation();
        if is_own_conversation {
            // Some tools take a conversation or a thread, but not both.
            let is_optional = find_argument(CONVERSATION_ID).is_some_and(|it| !it.is_required);
            conversation = if is_optional { None } else { thread.conversation() };
        }
    }
    if let Some(conversation) = conversation {
        arguments.insert(CONVERSATION_ID.to_owned(), conversation.as_str().into());
    }
    Ok(thread)
}

/// Moves threads from `conversationIds` to `threadIds`. A conversation beside one of its own threads
/// is not marked: models give it to locate the thread, as in the other tools.
fn separate_mark_targets(arguments: &mut Arguments) -> Result<()> {
    let (mut conversations, mut threads) = (Vec::new(), Vec::new());
    for value in arguments.get(CONVERSATION_IDS).map_or(&[][..], list_values) {
        match parse_target(CONVERSATION_IDS, value)? {
            (_, Some(thread)) => threads.push(thread),
            (conversation, None) => conversations.push(conversation),
        }
    }
    let only_conversation = conversations.first().filter(|_| conversations.len() == 1).cloned();
    for value in arguments.get(THREAD_IDS).map_or(&[][..], list_values) {
        threads.push(qualify_thread(THREAD_IDS, value, only_conversation.as_ref())?);
    }
    conversations
        .retain(|id| threads.iter().all(|thread| thread.conversation().as_ref() != Some(id)));
    arguments
        .insert(CONVERSATION_IDS.to_owned(), conversations.iter().map(AsRef::as_ref).collect());
    arguments.insert(THREAD_IDS.to_owned(), threads.iter().map(AsRef::as_ref).collect());
    arguments.retain(|_, ids| !list_values(ids).is_empty());
    Ok(())
}

/// Parses the id or link of a conversation, or of a thread or message in one.
fn parse_target(name: &str, value: &Value) -> Result<(ConversationId, Option<ThreadId>)> {
    let text = value.as_str().unwrap_or_default();
    let thread = parse_thread(text);
    let conversation = thread.as_ref().map_or_else(|| text.parse().ok(), ThreadId::conversation);
    Ok((conversation.ok_or_else(|| build_type_error(name, Kind::Conversation))?, thread))
}

/// Also takes `T`, `thread T`, `threads/T` and a message's `T.M` or `T/M`, in `conversation`.
fn qualify_thread(
    name: &str,
    value: &Value,
    conversation: Option<&ConversationId>,
) -> Result<ThreadId> {
    let text = value.as_str().unwrap_or_default();
    let parse_key = || {
        let keys = text.trim_start_matches("thread ").trim_start_matches("threads/");
        let (key, message_key) = keys.split_once(['.', '/']).unwrap_or((keys, keys));
        if key == "spaces" || !is_key(key) || !is_key(message_key) {
            return None;
        }
        format!("{}/threads/{key}", conversation?).parse().ok()
    };
    parse_thread(text).or_else(parse_key).ok_or_else(|| build_type_error(name, Kind::Thread))
}
