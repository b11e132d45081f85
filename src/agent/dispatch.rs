//! Takes a model's call through its checks, in order of their cost, and runs it if it is a read.

use jiff::Timestamp;
use serde_json::Value;

use super::{
    arguments::{
        PAGE_SIZE, PAGE_TOKEN, flatten_arguments, list_flat_arguments, normalize_fields,
        take_page_token,
    },
    confirmation::ResolvedDraft,
    mentions::{
        MESSAGE_TEXT, find_mentioned_users, render_with_mentions, render_with_placeholders,
    },
    names::{PLACEHOLDER_CONVERSATION, insert_placeholders, resolve_names},
    output::Output,
    page::PageRequest,
    page_token::{PageToken, compute_hash},
    read,
    request::{CheckedRequest, build_request},
    search::search_messages,
    time::TimeParser,
    view::View,
};
use crate::{
    approval::ApprovalAnswer,
    error::{Error, Result, redact::sanitize_line},
    model::{Draft, MessageText},
    tools::{catalog::AnyRequest, declaration::Declaration},
};

pub(super) enum Dispatched {
    Read(Output),
    /// A write that is resolved and checked, and not yet confirmed.
    Write(Box<CheckedRequest>, Option<ResolvedDraft>),
}

pub(super) async fn dispatch_call(
    view: &View,
    tool: &Declaration,
    given: &Value,
    answer: Option<&ApprovalAnswer>,
) -> Result<Dispatched> {
    let mut arguments = flatten_arguments(tool, given)?;
    let token =
        take_page_token(tool, &mut arguments).as_deref().map(PageToken::decode).transpose()?;
    let now = token.and_then(|token| token.reference_time).unwrap_or_else(Timestamp::now);
    let times = TimeParser::new(now, &view.zone);
    let mut arguments = normalize_fields(&list_flat_arguments(tool), &arguments, &times)?;
    // It limits the output. A request always asks for a full page.
    let size = arguments.remove(PAGE_SIZE).and_then(|size| size.as_u64()).map(|size| size as usize);
    let query_text =
        format!("{} {}", tool.name, sanitize_line(&Value::from(arguments.clone()).to_string()));
    let text = arguments.get(MESSAGE_TEXT).and_then(Value::as_str);
    let draft = text.map(|text| Draft::parse(&MessageText::chat_markdown(text).to_string()));
    if let Some(draft) = &draft {
        arguments.insert(MESSAGE_TEXT.to_owned(), render_with_placeholders(draft).into());
    }

    // What would be rejected whatever its names mean is rejected here, with no request.
    let mut unresolved = arguments.clone();
    insert_placeholders(tool, &mut unresolved)?;
    build_request(tool, unresolved, |id| {
        view.directory.is_allowed(id) || id == PLACEHOLDER_CONVERSATION
    })?;

    resolve_names(view, tool, &mut arguments, answer).await?;
    let mut checked = build_request(tool, arguments.clone(), |id| view.directory.is_allowed(id))?;
    if let (Some(draft), AnyRequest::SendMessage(send)) = (draft, &checked.request) {
        let users = find_mentioned_users(view, &send.conversation_id, &draft).await?;
        arguments.insert(MESSAGE_TEXT.to_owned(), render_with_mentions(&draft, &users).into());
        checked = build_request(tool, arguments, |id| view.directory.is_allowed(id))?;
        return Ok(Dispatched::Write(checked.into(), Some(ResolvedDraft { draft, users })));
    }

    let query_hash = compute_hash(&(tool.name, &checked.request, &checked.thread));
    if token.is_some_and(|token| token.query_hash != query_hash) {
        let problem =
            "belongs to a call with other arguments; repeat all of those, or leave it out";
        return Err(Error::invalid(PAGE_TOKEN, problem));
    }
    let reference_time = times.get_reference_time();
    let page = &PageRequest { token, size, query_hash, reference_time, query_text };
    // An answer for another tool was for a lookup.
    let answer = answer.filter(|answer| answer.tool == tool.name).cloned();
    let output = match checked.request {
        AnyRequest::SearchMessages(request) => {
            search_messages(view, request, checked.thread, page, answer).await
        }
        AnyRequest::ListMessages(request) => read::list_messages(view, request, page, answer).await,
        AnyRequest::SearchConversations(request) => {
            read::search_conversations(view, request, page, answer).await
        }
        AnyRequest::ListMemberships(request) => {
            read::list_memberships(view, request, page, answer).await
        }
        AnyRequest::GetNotificationSettings(request) => {
            read::get_notification_settings(view, request, answer).await
        }
        _ => return Ok(Dispatched::Write(checked.into(), None)),
    };
    output.map(Dispatched::Read)
}
