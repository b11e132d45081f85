//! The writes that create a conversation or change its members. Each updates the directory.

use super::report::{build_output, describe_target, describe_user};
use crate::{
    agent::{
        output::Output,
        quoting::format_label,
        read::{format_list_end, format_membership},
        view::{View, format_title},
    },
    approval::ApprovalAnswer,
    error::Result,
    model::{ConversationId, Membership, User, normalize_email},
    tools::{CreateConversationRequest, RemoveMembershipRequest, Tool},
};

pub(crate) async fn create_conversation(
    view: &View,
    request: CreateConversationRequest,
    answer: Option<ApprovalAnswer>,
) -> Result<Output> {
    let conversation = execute_and_invalidate(view, request.clone(), answer).await?;

    let id = ConversationId::from(&conversation);
    let title = format_label(&format_title(Some(&conversation)));
    let mut text = format!("[Done.]\n# {title} ({})\n", format_label(id.as_str()));
    let Some(members) = view.budget.try_lookup(view.directory.list_current_members(&id)).await
    else {
        text += "[Its members could not be listed. Chat may have left some out.]\n";
        return Ok(build_output(view, &text).await);
    };

    let mut missing = Vec::from_iter(request.members.iter().map(|email| normalize_email(email)));
    missing.retain(|email| !members.iter_users().any(|it| it.email.eq_ignore_ascii_case(email)));
    if !missing.is_empty() {
        let emails = Vec::from_iter(missing.into_iter().map(format_label)).join(", ");
        let is_certain =
            members.is_complete() && members.iter_users().all(|user| !user.email.is_empty());
        let status = if is_certain { "Left out" } else { "Not listed, and perhaps left out" };
        let reason = match request.display_name.is_some() && !request.external_user_allowed {
            true => {
                "People outside the organisation need a space created with externalUserAllowed."
            }
            false => "They may be only invited, or Chat may not allow adding them.",
        };
        text += &format!("[{status}: {emails}. {reason}]\n");
    }
    for membership in &members.items {
        text += &(format_membership(membership) + "\n");
    }
    if members.is_complete() {
        text += &format_list_end(members.items.len());
    }
    Ok(build_output(view, &text).await)
}

/// `action` is the text that precedes the conversation's name in the output.
pub(crate) async fn change_membership(
    view: &View,
    request: impl Tool<Response = Membership>,
    action: &str,
    answer: Option<ApprovalAnswer>,
) -> Result<Output> {
    let conversation = describe_target(view, request.conversation(), None).await;
    let membership = execute_and_invalidate(view, request, answer).await?;
    let text = format!("[Done. {action} {conversation}.]\n{}\n", format_membership(&membership));
    Ok(build_output(view, &text).await)
}

pub(crate) async fn remove_membership(
    view: &View,
    request: RemoveMembershipRequest,
    answer: Option<ApprovalAnswer>,
) -> Result<Output> {
    // A user who has left cannot look up the conversation's name.
    let conversation = describe_target(view, request.conversation(), None).await;
    let member = match (&request.member_email, &request.member_id) {
        (Some(email), _) => describe_user(view, &User::new().email(normalize_email(email))),
        (None, Some(id)) if id.as_str() == "users/me" => "the user".to_owned(),
        (None, id) => describe_user(view, &User::new().user_id(id.clone())),
    };
    execute_and_invalidate(view, request, answer).await?;
    Ok(build_output(view, &format!("[Done. Removed {member} from {conversation}.]\n")).await)
}

/// Invalidates the cached members after an error too, because the write may have been applied.
async fn execute_and_invalidate<T: Tool>(
    view: &View,
    request: T,
    answer: Option<ApprovalAnswer>,
) -> Result<T::Response> {
    let conversation = request.conversation();
    let result = view.unlimited_chat.call(request).answer(answer).await;
    view.directory.invalidate(conversation.as_ref());
    result
}
