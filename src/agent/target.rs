//! The conversation, thread or message that a call is about, as a model names it. No I/O.

use super::{arguments::build_type_error, quoting::restore_invisible};
use crate::{
    error::{Error, Result},
    model::{ConversationId, ConversationName, MessageId, ThreadId, is_key},
    tools::declaration::Kind,
};

pub(super) const CONVERSATION_ID: &str = "conversationId";
pub(super) const THREAD_ID: &str = "threadId";
pub(super) const CONVERSATION_IDS: &str = "conversationIds";
pub(super) const THREAD_IDS: &str = "threadIds";

/// A target whose conversation may still be a name.
#[derive(Clone)]
pub(super) struct NamedTarget {
    /// The argument that names the conversation.
    pub argument: &'static str,
    pub conversation: ConversationName,
    thread: Option<ThreadName>,
    message: Option<MessageId>,
}

#[derive(Clone)]
enum ThreadName {
    Id(ThreadId),
    /// The last segment of an id.
    Key(String),
}

pub(super) struct Target {
    pub conversation: ConversationId,
    pub thread: Option<ThreadId>,
    /// The message whose id or link named the thread.
    pub message: Option<MessageId>,
}

impl NamedTarget {
    /// Parses `conversationId` and `threadId`.
    pub fn parse(conversation: Option<&str>, thread: Option<&str>) -> Result<Option<Self>> {
        let target = conversation.map(|text| Self::parse_conversation(CONVERSATION_ID, text));
        match (target.transpose()?, thread) {
            (target, None) => Ok(target),
            (target, Some(text)) => Self::parse_thread(THREAD_ID, text, target).map(Some),
        }
    }

    /// Parses `conversationIds` and `threadIds`.
    pub fn parse_all(conversations: &[String], threads: &[String]) -> Result<Vec<Self>> {
        let parse = |text: &String| Self::parse_conversation(CONVERSATION_IDS, text);
        let mut targets = conversations.iter().map(parse).collect::<Result<Vec<_>>>()?;
        let only_conversation = match targets.as_slice() {
            [target] if !target.has_thread() => Some(target.clone()),
            _ => None,
        };
        for text in threads {
            // A key needs a conversation, and an id has its own.
            let conversation =
                only_conversation.clone().filter(|_| parse_thread_id(text).is_none());
            targets.push(Self::parse_thread(THREAD_IDS, text, conversation)?);
        }
        Ok(targets)
    }

    pub fn has_thread(&self) -> bool {
        self.thread.is_some()
    }

    /// `conversation` is what the name stands for.
    pub fn resolve(self, conversation: ConversationId) -> Result<Target> {
        let thread = match self.thread {
            Some(ThreadName::Id(id)) => Some(id),
            Some(ThreadName::Key(key)) => Some(format!("{conversation}/threads/{key}").parse()?),
            None => None,
        };
        if thread.as_ref().is_some_and(|id| id.conversation().as_ref() != Some(&conversation)) {
            return Err(Error::invalid(THREAD_ID, "is not in the conversation of conversationId"));
        }
        Ok(Target { conversation, thread, message: self.message })
    }

    /// Also takes the id or link of a thread or a message.
    fn parse_conversation(argument: &'static str, text: &str) -> Result<Self> {
        let build_error = || build_type_error(argument, Kind::Conversation);
        let conversation =
            ConversationName::parse(&restore_invisible(text)).map_err(|_| build_error())?;
        let (thread, message) = (parse_thread_id(text), text.parse::<MessageId>().ok());
        // Such an id must not stand for its whole conversation.
        if message.is_some() && thread.is_none() {
            return Err(build_error());
        }
        Ok(Self { argument, conversation, thread: thread.map(ThreadName::Id), message })
    }

    /// Also takes `T`, `thread T`, `threads/T` and a message's `T.M` or `T/M`, in `parent`.
    fn parse_thread(argument: &'static str, text: &str, parent: Option<Self>) -> Result<Self> {
        let build_error = || build_type_error(argument, Kind::Thread);
        let (thread, own_conversation) = match parse_thread_id(text) {
            Some(id) => (ThreadName::Id(id.clone()), id.conversation()),
            None => (ThreadName::Key(parse_thread_key(text).ok_or_else(build_error)?), None),
        };
        // A thread's own link is that of its first message.
        let message = text.parse().ok().filter(|id: &MessageId| !id.is_thread_start());

        let Some(parent) = parent else {
            let conversation = ConversationName::Id(own_conversation.ok_or_else(build_error)?);
            return Ok(Self { argument, conversation, thread: Some(thread), message });
        };
        if parent.thread.as_ref().is_some_and(|linked| linked.get_key() != thread.get_key()) {
            return Err(Error::invalid(argument, "differs from the thread in conversationId"));
        }
        Ok(Self { thread: Some(thread), message: message.or(parent.message.clone()), ..parent })
    }
}

impl ThreadName {
    fn get_key(&self) -> &str {
        match self {
            Self::Id(id) => id.get_key(),
            Self::Key(key) => key,
        }
    }
}

/// The thread that a thread's or a message's id or link names.
fn parse_thread_id(text: &str) -> Option<ThreadId> {
    text.parse().ok().or_else(|| text.parse::<MessageId>().ok()?.get_thread())
}

fn parse_thread_key(text: &str) -> Option<String> {
    let keys = text.trim_start_matches("thread ").trim_start_matches("threads/");
    let (key, message_key) = keys.split_once(['.', '/']).unwrap_or((keys, keys));
    (key != "spaces" && is_key(key) && is_key(message_key)).then(|| key.to_owned())
}
