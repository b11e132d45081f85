//! Replaces the names of conversations and users in flat arguments with ids and emails.

use serde_json::Value;

use super::{
    arguments::{Arguments, build_type_error, get_item_kind, list_flat_arguments},
    request::{THREAD_ID, parse_thread},
    request_counter::require_approver,
    view::View,
};
use crate::{
    approval::ApprovalAnswer,
    error::{Context, Error, ErrorKind, Result},
    lookup::Resolution,
    model::{ConversationId, ConversationName, NameKey, User, UserId, parse_email},
    tools::{
        Effect, SendMessageRequest,
        declaration::{Declaration, Declared, Kind},
    },
};

/// The placeholder for a conversation whose name has not been looked up.
pub(super) const PLACEHOLDER_CONVERSATION: &str = "spaces/-";

enum Name {
    Conversation(ConversationName),
    User(String),
}

/// Replaces each name with a valid value, so that a request can be checked before any lookup.
pub(super) fn insert_placeholders(tool: &Declaration, arguments: &mut Arguments) -> Result<()> {
    let thread = arguments.get(THREAD_ID).and_then(Value::as_str).and_then(parse_thread);
    let conversation = thread.and_then(|thread| thread.conversation());
    let conversation = conversation.as_ref().map_or(PLACEHOLDER_CONVERSATION, AsRef::as_ref);
    for (index, (_, name, value)) in list_names(tool, arguments)?.into_iter().enumerate() {
        *value = match name {
            Name::Conversation(_) => conversation.into(),
            Name::User(_) => format!("{index}@example.com").into(),
        };
    }
    Ok(())
}

/// A user's name is enough for a read. A write gets an error with the matching emails.
pub(super) async fn resolve_names(
    view: &View,
    tool: &Declaration,
    arguments: &mut Arguments,
    answer: Option<&ApprovalAnswer>,
) -> Result<()> {
    for (argument, name, value) in list_names(tool, arguments)? {
        *value = match name {
            Name::Conversation(name) => {
                let id = resolve_conversation(view, tool, &name, answer).await;
                // What is not found may exist outside `only_in`.
                let scope = if view.is_restricted() { ", among those open to you" } else { "" };
                id.context(format!("{argument}{scope}"))?.as_str().into()
            }
            Name::User(name) => {
                let user = find_user(view, &name)
                    .await
                    .and_then(Resolution::<User>::into_result)
                    .context(argument)?;
                if tool.effect != Effect::Read {
                    return Err(build_email_required_error(vec![user]).with_context(argument));
                }
                get_email_or_id(&user).into()
            }
        };
    }
    Ok(())
}

/// Returns each value that needs a lookup, with its argument's name.
fn list_names<'a>(
    tool: &Declaration,
    arguments: &'a mut Arguments,
) -> Result<Vec<(&'static str, Name, &'a mut Value)>> {
    let declared = list_flat_arguments(tool);
    let mut names = Vec::new();
    for (key, value) in arguments {
        let Some(argument) = declared.iter().find(|argument| argument.name == key) else {
            continue;
        };
        let values = match value {
            Value::Array(items) => items.as_mut_slice(),
            value => std::slice::from_mut(value),
        };
        let kind = get_item_kind(argument.kind);
        for value in values {
            let text = value.as_str().unwrap_or_default();
            let name = match kind {
                Kind::Conversation => match ConversationName::parse(text) {
                    Ok(ConversationName::Id(_)) => continue,
                    Ok(name) => Name::Conversation(name),
                    Err(_) => return Err(build_type_error(argument.name, kind)),
                },
                Kind::User if ["me", "you"].contains(&text.to_lowercase().as_str()) => {
                    *value = "users/me".into();
                    continue;
                }
                // A malformed email address is left for the tool's own rules to reject.
                Kind::User if text.parse::<UserId>().is_ok() || is_meant_as_email(text) => continue,
                Kind::User => Name::User(text.to_owned()),
                _ => continue,
            };
            names.push((argument.name, name, value));
        }
    }
    Ok(names)
}

fn is_meant_as_email(text: &str) -> bool {
    text.trim_start_matches('@').contains('@')
}

async fn resolve_conversation(
    view: &View,
    tool: &Declaration,
    name: &ConversationName,
    answer: Option<&ApprovalAnswer>,
) -> Result<ConversationId> {
    let resolution = view.directory.resolve_cached_name(name, answer).await?;
    let is_missing = matches!(resolution, Resolution::Missing(_));
    let result = resolution.into_result(name.describe_absence()).map(ConversationId::from);
    let ConversationName::Space(text) = name else { return result };
    let has_full_name =
        |user: &User| NameKey::new(&user.display_name) == NameKey::new(text.as_str());
    let error = match result {
        // Anyone can give a space a colleague's name.
        Ok(id) if tool.name == SendMessageRequest::TOOL.name => {
            let mut users = list_matching_users(view, text.as_str()).await;
            users.retain(has_full_name);
            if users.is_empty() {
                return Ok(id);
            }
            let problem = format!(
                "is a person's name and also that of the space {id}; give the \
                person's email address or the space's id"
            );
            return Err(build_candidates_error(&problem, users));
        }
        Err(error) if is_missing => error,
        result => return result,
    };
    let users = list_matching_users(view, text.as_str()).await;
    match users.as_slice() {
        [user] if tool.effect == Effect::Read && has_full_name(user) => {
            let email = parse_email(&user.email).ok_or(error)?;
            let name = ConversationName::Email(email.to_owned());
            view.directory
                .resolve_cached_name(&name, answer)
                .await?
                .into_result(name.describe_absence())
                .map(ConversationId::from)
        }
        _ if users.iter().any(has_full_name) => Err(build_email_required_error(users)),
        [_, ..] if error.candidates().is_empty() => Err(build_email_required_error(users)),
        _ => Err(error),
    }
}

async fn find_user(view: &View, name: &str) -> Result<Resolution<User>> {
    view.directory.resolve_allowed_user(name).await.map_err(require_approver)
}

/// The users who have `name`, or else those who have a part of it. A failed lookup gives none.
async fn list_matching_users(view: &View, name: &str) -> Vec<User> {
    find_user(view, name).await.map(Resolution::into_candidates).unwrap_or_default()
}

/// The email address, because search is reported not to match a sender by id.
fn get_email_or_id(user: &User) -> &str {
    if user.email.is_empty() { user.as_ref() } else { &user.email }
}

fn build_email_required_error(candidates: Vec<User>) -> Error {
    build_candidates_error("a person's name is not enough; give their email address", candidates)
}

fn build_candidates_error(message: &str, candidates: Vec<User>) -> Error {
    Error::new(ErrorKind::InvalidRequest, message).with_attachment(candidates)
}
