//! `mark_as_read`, which reports what it cleared and keeps later messages unread, and
//! `mark_as_unread`.

use std::collections::BTreeSet;

use super::{
    report::{build_output, describe_target},
    restoration::{is_partial_failure, mark_and_restore},
    unread::{MarkTarget, UnreadMessages},
};
use crate::{
    agent::{output::Output, quoting::format_label, transcript::format_time, view::View},
    approval::ApprovalAnswer,
    error::Result,
    model::ChatMessage,
    tools::{MarkAsReadRequest, MarkAsUnreadRequest, Tool},
};

const MAX_SHOWN_MESSAGES: usize = 5;
const MAX_SHOWN_THREADS: usize = 10;

pub(crate) async fn mark_as_read(
    view: &View,
    request: MarkAsReadRequest,
    unread: UnreadMessages,
    answer: Option<ApprovalAnswer>,
) -> Result<Output> {
    let targets = MarkTarget::list_all(&request);
    let (result, restorations) =
        mark_and_restore(&view.unlimited_chat, request, unread.read_until, answer).await;
    let mut error = match result {
        Ok(()) => None,
        Err(error) if is_partial_failure(&error, &targets) => Some(error),
        Err(error) => return Err(error),
    };

    let mut text = "[Done. Only these were marked as read.]\n".to_owned();
    let failed_ids = error.as_ref().map_or_else(Vec::new, |error| error.failed_ids().to_vec());
    let mut marked = Vec::new();
    for (target, restoration) in targets.iter().zip(restorations) {
        let name =
            describe_target(view, Some(target.conversation.clone()), target.thread.as_ref()).await;
        if failed_ids.iter().any(|id| id == target.get_id()) {
            text += &format!("[Failed: could not mark {name}. Do not try again.]\n");
            continue;
        }
        let noun = if target.thread.is_none() { "conversation " } else { "" };
        text += &format!("{noun}{name}: {}\n", unread.describe_count(target));
        match restoration {
            Ok(false) => {}
            Ok(true) => text += "[Messages that arrived meanwhile stay unread.]\n",
            Err(cause) => {
                text += "[Messages that arrived meanwhile may have been marked too.]\n";
                error.get_or_insert(cause.with_may_have_been_applied(true));
            }
        }
        marked.push(target);
    }

    let (cleared, remaining): (Vec<_>, Vec<_>) = unread
        .messages
        .into_iter()
        .partition(|message| marked.iter().any(|target| target.contains(message)));
    text += &describe_unread_replies(&marked, &remaining);

    let newest = &cleared[cleared.len().saturating_sub(MAX_SHOWN_MESSAGES)..];
    let labels = view.fetch_labels(newest).await;
    let mut text = view.format_header(labels.user.as_ref()) + &text;
    if let Some(oldest) = cleared.first() {
        text += &match newest.len() < cleared.len() {
            true => {
                let since = format_time(oldest.create_time, &view.zone, &mut None);
                format!(
                    "[The marked messages go back to {since}. The newest {} follow.]\n",
                    newest.len()
                )
            }
            false => "[The marked messages follow.]\n".to_owned(),
        };
        text += &view.build_transcript(&labels, newest).render(newest);
    }
    Ok(Output { text, error, ..Output::default() })
}

/// A conversation's mark does not cover the replies in its threads.
fn describe_unread_replies(marked: &[&MarkTarget], remaining: &[ChatMessage]) -> String {
    let is_in_marked_conversation = |message: &&ChatMessage| {
        let conversation = message.conversation();
        marked
            .iter()
            .any(|it| it.thread.is_none() && Some(&it.conversation) == conversation.as_ref())
    };
    let replies = Vec::from_iter(remaining.iter().filter(is_in_marked_conversation));
    let threads = BTreeSet::from_iter(replies.iter().filter_map(|it| it.thread_id.as_ref()));
    if threads.is_empty() {
        return String::new();
    }
    let ids = threads.iter().take(MAX_SHOWN_THREADS).map(|id| format_label(id.as_str()));
    let more = if threads.len() > MAX_SHOWN_THREADS { " and others" } else { "" };
    let (count, ids) = (replies.len(), Vec::from_iter(ids).join(", "));
    format!(
        "[Replies stay unread, {count} or more. If the user means those too, give threadIds {ids}{more}.]\n"
    )
}

pub(crate) async fn mark_as_unread(
    view: &View,
    request: MarkAsUnreadRequest,
    answer: Option<ApprovalAnswer>,
) -> Result<Output> {
    view.unlimited_chat.call(request.clone()).answer(answer).await?;

    let target = describe_target(view, request.conversation(), request.thread_id()).await;
    let time = format_time(Some(request.last_read_time), &view.zone, &mut None);
    let text = format!("[Done. What came after {time} is unread in {target}.]\n");
    Ok(build_output(view, &text).await)
}
