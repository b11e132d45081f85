//! The reads other than `search_messages`.

use jiff::Timestamp;
use serde_json::{Map, Value};

use super::{
    output::Output,
    page::{PageRequest, PageWriter},
    quoting::{format_label, format_trailing_label, format_user, quote_body, truncate_line},
    request_counter::RequestCounter,
    transcript::format_time,
    view::{View, format_title},
};
use crate::{
    approval::ApprovalAnswer,
    error::Result,
    model::{ChatMessage, Conversation, ConversationId, Membership, Role},
    pagination::{Batch, fetch_batch},
    tools::{
        GetNotificationSettingsRequest, ListMembershipsRequest, ListMessagesRequest,
        SearchConversationsRequest, SearchConversationsResponse, Tool,
    },
};

/// For a conversation's newest messages. A thread or a time range gets all that one request gives.
const DEFAULT_MESSAGE_COUNT: usize = 20;
pub(super) const RESTRICTED_ADVICE: &str = " Only some conversations are open to you.";

pub(super) async fn list_messages(
    view: &View,
    request: ListMessagesRequest,
    page: &PageRequest,
    answer: Option<ApprovalAnswer>,
) -> Result<Output> {
    let is_thread = request.thread_id.is_some();
    let is_range = is_thread || request.start_time.is_some();
    let reaches_now = request.end_time.is_none_or(|time| time > Timestamp::now());
    let conversation = request.conversation_id.clone();
    let counter = RequestCounter::new(&view.chat);
    let is_allowed = |message: &ChatMessage| {
        message.conversation().is_none_or(|id| view.directory.is_allowed(&id))
    };
    let call = counter.chat.call(request).answer(answer);
    let batch = fetch_batch(call, page.get_anchor(), is_allowed, &view.pages).await;
    let mut batch = batch.map_err(|error| counter.map_error(error))?;
    batch.truncate(page.size.unwrap_or(if is_range { usize::MAX } else { DEFAULT_MESSAGE_COUNT }));

    let labels = view.fetch_labels(&batch.items).await;
    let header = match batch.items.is_empty() {
        true => fetch_titled_header(view, &conversation).await,
        false => view.format_header(&labels),
    };
    let mut transcript = view.build_transcript(&labels, &batch.items);
    transcript.shows_keys = is_thread;
    let is_newest_first = batch.anchors.iter().all(|anchor| anchor.time.is_some());
    let render = |count: usize| {
        let mut transcript = transcript.clone();
        let mut messages = Vec::from_iter(batch.items[..count].iter().rev());
        messages.sort_by_key(|message| message.create_time);
        // The newest messages of a conversation include every reply to a start among them.
        let is_everything = count == batch.items.len() && !batch.has_more;
        let is_newest = page.token.is_none() && reaches_now && (is_newest_first || is_everything);
        if is_newest && !batch.is_incomplete {
            let threads = messages.iter().filter_map(|message| message.thread_id.clone());
            transcript.complete_threads = Some(threads.collect());
        }
        transcript.render(messages)
    };
    let mut writer = build_writer(view, page, &batch, header);
    if is_newest_first {
        writer.more_text = "Older messages remain";
    }
    Ok(writer.write_messages(&transcript, render))
}

pub(super) async fn search_conversations(
    view: &View,
    request: SearchConversationsRequest,
    page: &PageRequest,
    answer: Option<ApprovalAnswer>,
) -> Result<Output> {
    let (items, is_complete) = view.directory.list_conversations(request, answer.as_ref()).await?;
    let mut batch = Batch::select::<SearchConversationsResponse>(items, page.get_anchor(), None)?;
    batch.is_incomplete = !is_complete;
    batch.truncate(page.size.unwrap_or(usize::MAX));
    let mut writer = build_writer(view, page, &batch, view.fetch_header().await);
    if view.is_restricted() {
        writer.empty_advice = RESTRICTED_ADVICE;
    }
    Ok(writer.write_lines(|conversation: &Conversation| {
        format!(
            "{} active {} {}",
            format_label(ConversationId::from(conversation).as_str()),
            format_time(conversation.last_active_timestamp, &view.zone, &mut None),
            format_trailing_label(&format_title(Some(conversation))),
        )
    }))
}

pub(super) async fn list_memberships(
    view: &View,
    request: ListMembershipsRequest,
    page: &PageRequest,
    answer: Option<ApprovalAnswer>,
) -> Result<Output> {
    let conversation = request.conversation_id.clone();
    let counter = RequestCounter::new(&view.chat);
    let call = counter.chat.call(request).answer(answer);
    let batch = fetch_batch(call, page.get_anchor(), |_| true, &view.pages).await;
    let mut batch = batch.map_err(|error| counter.map_error(error))?;
    batch.truncate(page.size.unwrap_or(usize::MAX));
    view.directory.record_users(batch.items.iter().filter_map(|it| it.member.as_ref()));
    let header = fetch_titled_header(view, &conversation).await;
    Ok(build_writer(view, page, &batch, header).write_lines(format_membership))
}

pub(super) async fn get_notification_settings(
    view: &View,
    request: GetNotificationSettingsRequest,
    answer: Option<ApprovalAnswer>,
) -> Result<Output> {
    let settings = view.chat.call(request.clone()).answer(answer).await?;
    let mut text = match request.conversation() {
        Some(conversation) => fetch_titled_header(view, &conversation).await,
        None => view.fetch_header().await,
    };
    if let Some(thread) = request.thread_id() {
        text += &format!("thread {}\n", format_label(thread.get_key()));
    }
    if let Ok(Value::Object(fields)) = serde_json::to_value(settings) {
        text += &format!("settings {}\n", format_fields(&fields));
    }
    Ok(Output::from_text(text))
}

pub(super) fn build_writer<'a, T>(
    view: &View,
    request: &'a PageRequest,
    batch: &'a Batch<T>,
    header: String,
) -> PageWriter<'a, T> {
    let max_output_bytes = view.max_output_bytes;
    PageWriter {
        request,
        batch,
        header,
        max_output_bytes,
        more_text: "More remain",
        empty_advice: "",
    }
}

async fn fetch_titled_header(view: &View, conversation: &ConversationId) -> String {
    let title = view.describe_conversation(conversation).await;
    // Even the smallest output must have space for an item.
    format!("{}# {}\n", view.fetch_header().await, truncate_line(title, view.max_output_bytes / 5))
}

pub(super) fn format_membership(membership: &Membership) -> String {
    let mut line = match (&membership.member, &membership.group_id) {
        (Some(user), _) => format!("member {}", format_user(user)),
        (None, Some(group_id)) => format!("member Group ({})", format_label(group_id)),
        // That a list uses these field names is only inferred.
        (None, None) => return format!("member {}", format_fields(&membership.extra)),
    };
    match &membership.role {
        Some(Role::Manager) => line += " MANAGER (owner)",
        Some(role) => line += &format!(" {}", format_label(role.as_str())),
        None => {}
    }
    if let Some(state) = membership.state.as_ref().filter(|state| state.as_str() != "JOINED") {
        line += &format!(" {}", format_label(state.as_str()));
    }
    line
}

/// Quotes the leaves of a JSON object on one line, as `name: value; …`.
pub(super) fn format_fields(fields: &Map<String, Value>) -> String {
    fn list_leaves(name: &str, value: &Value) -> Vec<String> {
        let text = match value {
            Value::Object(fields) => {
                return fields.iter().flat_map(|(name, value)| list_leaves(name, value)).collect();
            }
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        vec![format!("{}: {}", format_label(name), format_label(&text).replace(';', ","))]
    }
    let leaves = Vec::from_iter(fields.iter().flat_map(|(name, value)| list_leaves(name, value)));
    quote_body("", &leaves.join("; ")).trim_end().to_owned()
}
