//! The reads other than `search_messages`.

use jiff::Timestamp;
use serde_json::{Map, Value};

use super::{
    excerpt::{render_hits, select_messages},
    hit_context::fetch_excerpts,
    output::Output,
    paging::{Batch, PageRequest, PageWriter, fetch_batch},
    quoting::{format_label, format_trailing_label, format_user, quote_body, truncate_line},
    transcript::{ThreadLabel, format_time},
    view::{Labels, View, format_title},
};
use crate::{
    approval::ApprovalAnswer,
    error::Result,
    model::{ChatMessage, Conversation, ConversationId, Membership, MessageId, Role},
    pagination::Direction,
    tools::{
        GetNotificationSettingsRequest, ListMembershipsRequest, ListMessagesRequest,
        ListMessagesResponse, SearchConversationsRequest, SearchConversationsResponse, Tool,
    },
};

/// The default size of an output of a conversation's newest messages. The output of a thread or a
/// time range has one entire page.
const DEFAULT_MESSAGE_COUNT: usize = 20;
/// How many messages of its thread are shown with a linked message.
const LINK_CONTEXT_COUNT: usize = 20;
pub(super) const RESTRICTED_ADVICE: &str = " Only some conversations are open to you.";

/// `linked` is the message whose link named the thread.
pub(super) async fn list_messages(
    view: &View,
    request: ListMessagesRequest,
    linked: Option<MessageId>,
    page: &PageRequest,
    answer: Option<ApprovalAnswer>,
) -> Result<Output> {
    let is_range = request.thread_id.is_some() || request.start_time.is_some();
    let reaches_now = request.end_time.is_none_or(|time| time > Timestamp::now());
    let is_unbounded = page.token.is_none() && request.start_time.is_none() && reaches_now;
    let conversation = request.conversation_id.clone();
    let is_allowed = |message: &ChatMessage| {
        message.conversation().is_none_or(|id| view.directory.is_allowed(&id))
    };
    let call = view.chat.call(request).answer(answer);
    let read = fetch_batch(call, page.get_anchor(), is_allowed, &view.pages);
    let mut batch = view.budget.run_read(read).await?;
    batch.truncate(page.size.unwrap_or(if is_range { usize::MAX } else { DEFAULT_MESSAGE_COUNT }));

    let labels = view.fetch_labels(&batch.items).await;
    if batch.items.is_empty() {
        let header = fetch_titled_header(view, &conversation).await;
        let writer = PageWriter::new(page, &batch, header, view.max_output_bytes);
        return Ok(writer.write_lines(|_| String::new()));
    }
    let write_page = |note: &str| write_newest(view, &batch, &labels, page, reaches_now, note);
    let output =
        write_page(if reaches_now { "" } else { "[Replies after endTime are omitted.]\n" });

    let Some(id) = linked.filter(|_| is_unbounded) else { return Ok(output) };
    let message = match batch.items.iter().find(|it| it.message_id.as_ref() == Some(&id)) {
        Some(message) => Some(message.clone()),
        None => view.budget.try_lookup(view.chat.get_message(&id)).await,
    };
    match message {
        None => Ok(write_page("[The linked message was not found. This is its thread.]\n")),
        Some(_) if output.next_page_token.is_none() && !labels.is_chat(&conversation) => Ok(output),
        Some(message) => write_linked_message(view, message, &labels, page).await,
    }
}

/// Writes as many of the newest messages as fit, in time order.
fn write_newest(
    view: &View,
    batch: &Batch<ChatMessage>,
    labels: &Labels,
    page: &PageRequest,
    reaches_now: bool,
    note: &str,
) -> Output {
    let transcript = view.build_transcript(labels, &batch.items);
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
            transcript.thread_labels.extend(threads.map(|thread| (thread, ThreadLabel::Whole)));
        }
        transcript.render(messages)
    };

    let header = view.format_header(labels.user.as_ref()) + note;
    let mut writer = PageWriter::new(page, batch, header, view.max_output_bytes);
    if is_newest_first {
        writer.more_text = "Older messages remain";
    }
    writer.write_messages(&transcript, render)
}

/// Writes `message` as a search writes a hit.
async fn write_linked_message(
    view: &View,
    message: ChatMessage,
    labels: &Labels,
    page: &PageRequest,
) -> Result<Output> {
    let batch =
        Batch::select::<ListMessagesResponse>(vec![message], None, Some(Direction::NewestFirst))?;
    let mut excerpts = fetch_excerpts(view, &batch.items, labels).await;

    let header = view.format_header(labels.user.as_ref());
    let mut writer = PageWriter::new(page, &batch, header, view.max_output_bytes);
    writer.end_text =
        "[The linked message has *. To read on, give ids in place of the link.]\n".to_owned();
    select_messages(&mut excerpts, LINK_CONTEXT_COUNT, writer.get_free_bytes() / 2);
    let transcript = view.build_transcript(labels, &batch.items);
    Ok(writer
        .write_messages(&transcript, |_| render_hits(transcript.clone(), &batch.items, &excerpts)))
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
    let mut writer =
        PageWriter::new(page, &batch, view.fetch_header().await, view.max_output_bytes);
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
    let call = view.chat.call(request).answer(answer);
    let read = fetch_batch(call, page.get_anchor(), |_| true, &view.pages);
    let mut batch = view.budget.run_read(read).await?;
    batch.truncate(page.size.unwrap_or(usize::MAX));
    view.directory.record_users(batch.items.iter().filter_map(|it| it.member.as_ref()));
    let header = fetch_titled_header(view, &conversation).await;
    let mut writer = PageWriter::new(page, &batch, header, view.max_output_bytes);
    writer.end_text = match page.token {
        None => format_list_end(batch.items.len()),
        Some(_) => "[The list is now complete.]\n".to_owned(),
    };
    Ok(writer.write_lines(format_membership))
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

/// The line that follows a list which one output shows whole.
pub(super) fn format_list_end(item_count: usize) -> String {
    format!("[The list is complete: {item_count} in all.]\n")
}
