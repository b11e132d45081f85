//! Describes a write to the user who confirms it.

use jiff::Timestamp;
use serde_json::Value;

use super::unread::{MarkTarget, UnreadMessages};
use crate::{
    agent::{
        arguments::{get_item_kind, list_values},
        mentions::{ResolvedDraft, list_mentioned_users},
        output::PendingWrite,
        parsed_call::MESSAGE_TEXT,
        quoting::{format_label, format_user, quote_body, quote_exactly, truncate_text},
        target::{CONVERSATION_ID, THREAD_ID},
        view::{View, format_title, is_chat},
    },
    error::Result,
    lookup::is_same_user,
    model::{ChatMessage, ConversationId, MessageId, MessageText, ThreadId},
    tools::{
        catalog::AnyRequest,
        declaration::{Declaration, Kind},
    },
    version::Version,
};

const MAX_EXCERPT_BYTES: usize = 300;

/// The description has a title, and then one `argument: value` entry for each value that will be
/// sent.
pub(crate) async fn describe_write(
    view: &View,
    tool: &Declaration,
    request: &AnyRequest,
    text: Option<&ResolvedDraft>,
    unread: Option<&UnreadMessages>,
) -> Result<PendingWrite> {
    let targets = match request {
        AnyRequest::MarkAsRead(request) => MarkTarget::list_all(request),
        _ => Vec::new(),
    };
    let arguments = serde_json::to_value(request).unwrap_or_default();
    let mut description = tool.name.replace('_', " ");
    description[..1].make_ascii_uppercase();
    if text.is_some() {
        let is_reply = arguments.get(THREAD_ID).is_some();
        description += if is_reply { ", as a reply in a thread" } else { ", as a new thread" };
    }
    description.push('\n');
    for argument in tool.arguments {
        for value in arguments.get(argument.name).map_or(&[][..], list_values) {
            let entry = match text {
                Some(text) if argument.name == MESSAGE_TEXT => describe_text(text, value),
                _ => describe_value(view, get_item_kind(argument.kind), value, &arguments).await,
            };
            description += &format!("{}: {}\n", argument.name, entry.trim_end_matches('\n'));
            let target = targets.iter().find(|target| value.as_str() == Some(target.get_id()));
            if let Some((target, unread)) = target.zip(unread) {
                description += &format!("  clears {}\n", unread.describe_count(target));
            }
        }
    }

    let user = view.find_user().await;
    // The user must not confirm a description that the limit has cut short.
    view.budget.check_limit()?;
    Ok(PendingWrite {
        version: Version,
        tool: tool.name.to_owned(),
        description: description.trim_end().to_owned(),
        arguments,
        user,
        create_time: Some(Timestamp::now()),
        read_until: unread.map(|unread| unread.read_until),
    })
}

async fn describe_value(view: &View, kind: Kind, value: &Value, arguments: &Value) -> String {
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let description = match kind {
        Kind::Conversation => describe_conversation(view, text.parse().ok()).await,
        Kind::Thread => describe_thread(view, &text).await,
        Kind::Message => describe_message(view, &text).await,
        Kind::User if text.starts_with("users/") => describe_member(view, &text, arguments).await,
        Kind::Choice(_) if text == "MANAGER" => {
            Some("MANAGER (an owner, who can delete the space)".to_owned())
        }
        Kind::Choice(_) | Kind::Flag | Kind::Time => Some(text.clone()),
        _ => None,
    };
    description.unwrap_or_else(|| quote_exactly(&text))
}

/// Names are not unique, so a direct message or group chat is described by its members' emails.
async fn describe_conversation(view: &View, id: Option<ConversationId>) -> Option<String> {
    let id = id?;
    let conversation = view.find_conversation(&id).await;
    let mut description = format!("{} ({id})", format_label(&format_title(conversation.as_ref())));
    if !conversation.as_ref().is_some_and(is_chat) {
        return Some(description);
    }

    let user = view.find_user().await;
    let members = view.budget.try_lookup(view.directory.list_current_members(&id)).await;
    for member in members.iter().flat_map(|members| members.iter_users()) {
        if !user.as_ref().is_some_and(|user| is_same_user(member, user)) {
            description += &format!("\n  with {}", format_user(member));
        }
    }
    if !members.is_some_and(|members| members.is_complete()) {
        description += "\n  and perhaps others, who could not be listed";
    }
    Some(description)
}

async fn describe_thread(view: &View, text: &str) -> Option<String> {
    let thread: ThreadId = text.parse().ok()?;
    let conversation = describe_conversation(view, thread.conversation()).await?;
    Some(format!("thread {} in {conversation}", thread.get_key()))
}

async fn describe_message(view: &View, text: &str) -> Option<String> {
    let id: MessageId = text.parse().ok()?;
    let mut description =
        format!("{id} in {}", describe_conversation(view, id.conversation()).await?);
    if let Some(message) = view.budget.try_lookup(view.chat.get_message(&id)).await {
        let sender = message.sender.as_ref().map_or_else(|| "someone".to_owned(), format_user);
        let excerpt = truncate_text(quote_body("", &message.text()), MAX_EXCERPT_BYTES);
        description += &format!("\n  from {sender} {excerpt}");
    }
    Some(description)
}

async fn describe_member(view: &View, id: &str, arguments: &Value) -> Option<String> {
    if id == "users/me" {
        return Some("you".to_owned());
    }
    let conversation = arguments[CONVERSATION_ID].as_str()?.parse().ok()?;
    let members =
        view.budget.try_lookup(view.directory.list_current_members(&conversation)).await?;
    members.iter_users().find(|member| member.as_ref() == id).map(format_user)
}

/// The text as a reader will see it, and whom `markdown`, the text that is sent, mentions.
fn describe_text(text: &ResolvedDraft, markdown: &Value) -> String {
    let preview = text.draft.render(|index| {
        MessageText::plain(format!("@{}", text.users[index].name().unwrap_or_default())).to_string()
    });
    let shown_text = ChatMessage::new().plaintext_body(preview).text_with_urls();
    let mut description = quote_exactly(&shown_text);

    let markdown = markdown.as_str().unwrap_or_default();
    if text.draft.has_hidden_content(&shown_text) {
        description += &format!("sent as: {}", quote_exactly(markdown));
    }
    for user in list_mentioned_users(markdown) {
        description += &format!("mentions: {}\n", format_label(user.name().unwrap_or_default()));
    }
    description
}
