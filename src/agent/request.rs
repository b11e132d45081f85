//! Builds a request from resolved arguments, and checks where it goes. No I/O.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{
    arguments::{Arguments, build_type_error, get_item_kind, list_flat_arguments, list_values},
    target::{CONVERSATION_ID, CONVERSATION_IDS, THREAD_ID, THREAD_IDS, Target},
};
use crate::{
    error::{Error, ErrorKind, Result},
    lookup::Directory,
    model::{ConversationId, MessageId, ThreadId},
    tools::{
        catalog::AnyRequest,
        declaration::{Declaration, Kind},
    },
};

/// Marks an error that the toolkit's own rules caused, and not the server or the credentials.
pub(super) struct RejectedByToolkit;

pub(super) fn build_rejection(message: &str) -> Error {
    Error::new(ErrorKind::PermissionDenied, message).with_attachment(RejectedByToolkit)
}

pub(super) fn check_allowed(directory: &Directory, id: &ConversationId) -> Result<()> {
    match directory.is_allowed(id) {
        true => Ok(()),
        false => Err(build_rejection("that conversation is not open to you")),
    }
}

/// Adds the arguments that name `targets`, in the form that `tool` takes.
pub(super) fn insert_targets(tool: &Declaration, targets: &[Target], values: &mut Arguments) {
    let declared = list_flat_arguments(tool);
    let find_argument = |name| declared.iter().find(|argument| argument.name == name);

    if find_argument(CONVERSATION_IDS).is_some() {
        // Models give a conversation beside one of its threads to locate it, as in the other tools.
        let (threads, mut conversations): (Vec<_>, Vec<_>) =
            targets.iter().partition(|target| target.thread.is_some());
        conversations
            .retain(|it| threads.iter().all(|other| other.conversation != it.conversation));
        let conversation_ids = conversations.iter().map(|it| it.conversation.as_str());
        let thread_ids = threads.iter().filter_map(|it| it.thread.as_ref().map(ThreadId::as_str));
        values.insert(CONVERSATION_IDS.to_owned(), conversation_ids.collect());
        values.insert(THREAD_IDS.to_owned(), thread_ids.collect());
    } else if let [Target { conversation, thread, .. }] = targets {
        let thread = thread.as_ref().filter(|_| find_argument(THREAD_ID).is_some());
        if let Some(thread) = thread {
            values.insert(THREAD_ID.to_owned(), thread.as_str().into());
        }
        // Some tools take a conversation or a thread, but not both.
        if thread.is_none() || find_argument(CONVERSATION_ID).is_some_and(|it| it.is_required) {
            values.insert(CONVERSATION_ID.to_owned(), conversation.as_str().into());
        }
    }
}

/// Builds a request from flat `values`, and returns the conversations that it names. It rejects a
/// conversation, a thread or a message outside `only_in`.
pub(super) fn build_request(
    tool: &Declaration,
    mut values: Arguments,
    directory: &Directory,
) -> Result<(AnyRequest, BTreeSet<ConversationId>)> {
    let conversations = list_conversations(tool, &values)?;
    conversations.iter().try_for_each(|id| check_allowed(directory, id))?;

    for argument in tool.arguments {
        if let Kind::Object(fields) = argument.kind {
            let nested = fields.iter().filter_map(|it| values.remove_entry(it.name)).collect();
            values.insert(argument.name.to_owned(), Value::Object(nested));
        }
    }
    Ok((AnyRequest::parse(tool.name, &values.into())?, conversations))
}

fn list_conversations(tool: &Declaration, values: &Arguments) -> Result<BTreeSet<ConversationId>> {
    let mut conversations = BTreeSet::new();
    for argument in list_flat_arguments(tool) {
        let kind = get_item_kind(argument.kind);
        for value in values.get(argument.name).map_or(&[][..], list_values) {
            let text = value.as_str().unwrap_or_default();
            let conversation = match kind {
                Kind::Conversation => text.parse().ok(),
                Kind::Thread => text.parse().ok().and_then(|id: ThreadId| id.conversation()),
                Kind::Message => text.parse().ok().and_then(|id: MessageId| id.conversation()),
                _ => continue,
            };
            conversations
                .insert(conversation.ok_or_else(|| build_type_error(argument.name, kind))?);
        }
    }
    Ok(conversations)
}
