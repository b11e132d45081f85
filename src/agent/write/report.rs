//! The writes that change one message or setting, and what every write's output shares.

use serde_json::Value;

use crate::{
    agent::{
        mentions::list_mentioned_users,
        output::Output,
        quoting::{format_label, format_user},
        read::format_fields,
        view::View,
    },
    approval::ApprovalAnswer,
    error::Result,
    model::{ConversationId, ThreadId, User},
    tools::{AddReactionRequest, SendMessageRequest, Tool, UpdateNotificationSettingsRequest},
};

pub(crate) async fn send_message(
    view: &View,
    request: SendMessageRequest,
    answer: Option<ApprovalAnswer>,
) -> Result<Output> {
    let sent = view.unlimited_chat.call(request.clone()).answer(answer).await?.message;

    let conversation = view.describe_conversation(&request.conversation_id).await;
    let mut text = format!("[Sent to {conversation}");
    if let Some(thread) = sent.as_ref().and_then(|message| message.thread_id.as_ref()) {
        // The response names the message's thread, which may differ from the requested one.
        let is_reply = request.thread_id.as_ref() == Some(thread);
        text += if is_reply { ", as a reply in thread " } else { ", as the new thread " };
        text += &format_label(thread.get_key());
    }
    if let Some(link) = sent.and_then(|message| message.permalink()) {
        text += &format!(": {link} ");
    }
    text += "]\n";
    for user in list_mentioned_users(&request.message_text.to_string()) {
        text += &format!("mentioned {}\n", describe_user(view, &user));
    }
    Ok(build_output(view, &text).await)
}

pub(crate) async fn add_reaction(
    view: &View,
    request: AddReactionRequest,
    answer: Option<ApprovalAnswer>,
) -> Result<Output> {
    view.unlimited_chat.call(request.clone()).answer(answer).await?;

    let id = &request.message_id;
    let conversation = describe_target(view, id.conversation(), None).await;
    let (emoji, message) = (format_label(&request.emoji), format_label(id.as_str()));
    let text = format!("[Done. Reacted with {emoji} in {conversation} to {message}.]\n");
    Ok(build_output(view, &text).await)
}

pub(crate) async fn update_notification_settings(
    view: &View,
    request: UpdateNotificationSettingsRequest,
    answer: Option<ApprovalAnswer>,
) -> Result<Output> {
    let settings = view.unlimited_chat.call(request.clone()).answer(answer).await?;

    let target = describe_target(view, request.conversation(), request.thread_id()).await;
    let mut text = format!("[Done. Changed the settings of {target}.]\n");
    if let Ok(Value::Object(fields)) = serde_json::to_value(settings)
        && !fields.is_empty()
    {
        text += &format!("settings {}\n", format_fields(&fields));
    }
    Ok(build_output(view, &text).await)
}

pub(super) async fn build_output(view: &View, text: &str) -> Output {
    Output::from_text(view.fetch_header().await + text)
}

/// Returns `Name (spaces/ID)` or `thread KEY in Name (spaces/ID)`.
pub(super) async fn describe_target(
    view: &View,
    conversation: Option<ConversationId>,
    thread: Option<&ThreadId>,
) -> String {
    let conversation = match conversation {
        Some(id) => view.describe_conversation(&id).await,
        None => "an unknown conversation".to_owned(),
    };
    match thread {
        Some(thread) => format!("thread {} in {conversation}", format_label(thread.get_key())),
        None => conversation,
    }
}

/// Returns `Name (email)` if the name is known, and otherwise the email address or the id.
pub(super) fn describe_user(view: &View, user: &User) -> String {
    match view.directory.complete_user(user) {
        user if user.display_name.is_empty() => format_label(user.name().unwrap_or_default()),
        user => format_user(&user),
    }
}
