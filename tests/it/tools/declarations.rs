//! Each tool's declaration, against lists written out from Google's reference.

use std::collections::BTreeSet;

use chatmcp::*;
use serde_json::{Value, json};

use crate::support::*;

/// A name, an effect, a scope and the arguments. `*` is required, and a dot leads inside.
const REFERENCE: [(&str, Effect, &str, &str); 14] = [
    (
        "search_messages",
        Effect::Read,
        "chat.messages.readonly",
        "searchParameters* orderBy pageSize pageToken searchParameters.keywords \
         searchParameters.conversationId searchParameters.sender searchParameters.isUnread \
         searchParameters.hasLink searchParameters.mentionsMe searchParameters.startTime \
         searchParameters.endTime searchParameters.conversationIncludesUser \
         searchParameters.spaceDisplayNames searchParameters.conversationTypes",
    ),
    (
        "list_messages",
        Effect::Read,
        "chat.messages.readonly",
        "conversationId* threadId startTime endTime pageSize pageToken",
    ),
    (
        "search_conversations",
        Effect::Read,
        "chat.spaces.readonly",
        "spaceNameQuery participants pageSize pageToken",
    ),
    (
        "list_memberships",
        Effect::Read,
        "chat.memberships.readonly",
        "conversationId* membershipFilter pageSize pageToken",
    ),
    (
        "get_notification_settings",
        Effect::Read,
        "chat.users.spacesettings",
        "conversationId threadId",
    ),
    (
        "send_message",
        Effect::Write,
        "chat.messages.create",
        "conversationId* messageText* threadId cards inlineCitations inlineCitations.id* \
         inlineCitations.citedSources* inlineCitations.citedSources.title* \
         inlineCitations.citedSources.url* inlineCitations.citedSources.snippet \
         inlineCitations.citedSources.footer inlineCitations.citedSources.imageUrl \
         footerCitedSources footerCitedSources.title* footerCitedSources.url* \
         footerCitedSources.snippet footerCitedSources.footer footerCitedSources.imageUrl",
    ),
    ("mark_as_read", Effect::RepeatableWrite, "chat.users.readstate", "conversationIds threadIds"),
    (
        "mark_as_unread",
        Effect::RepeatableWrite,
        "chat.users.readstate",
        "lastReadTime* conversationId threadId",
    ),
    (
        "update_notification_settings",
        Effect::RepeatableWrite,
        "chat.users.spacesettings",
        "conversationId threadId notificationSetting muteSetting followState",
    ),
    (
        "add_reaction",
        Effect::RepeatableWrite,
        "chat.messages.reactions.create",
        "messageId* emoji*",
    ),
    (
        "create_conversation",
        Effect::Write,
        "chat.spaces.create",
        "displayName members description externalUserAllowed historyOn",
    ),
    ("add_membership", Effect::Write, "chat.memberships", "conversationId* memberEmail groupEmail"),
    ("update_membership", Effect::Write, "chat.memberships", "conversationId* memberEmail* role*"),
    (
        "remove_membership",
        Effect::Write,
        "chat.memberships",
        "conversationId* memberEmail memberId",
    ),
];

fn list_paths(schema: &Value) -> BTreeSet<String> {
    let schema = schema.get("items").unwrap_or(schema);
    let of_property = |(name, inner): (&String, &Value)| {
        let is_required =
            schema["required"].as_array().is_some_and(|all| all.contains(&json!(name)));
        let own = format!("{name}{}", if is_required { "*" } else { "" });
        list_paths(inner)
            .iter()
            .map(|path| format!("{name}.{path}"))
            .chain([own])
            .collect::<Vec<_>>()
    };
    schema["properties"].as_object().into_iter().flatten().flat_map(of_property).collect()
}

#[tokio::test]
async fn each_tool_is_declared_as_the_reference_has_it() {
    let tools = Fixture::with_messages(0).chat.list_tools().await.unwrap();
    assert_eq!(tools.len(), REFERENCE.len());
    for (tool, (name, effect, scope, arguments)) in tools.iter().zip(REFERENCE) {
        let (schema, raw) = (tool.input_schema.as_ref().unwrap(), RawRequest::new(name, json!({})));
        let quota = match (name, effect) {
            ("search_messages", _) => Quota::Search,
            (_, Effect::Read) => Quota::Read,
            ("add_reaction", _) => Quota::ReactionWrite,
            ("create_conversation", _) => Quota::SpaceCreation,
            _ if name.ends_with("_membership") => Quota::MembershipWrite,
            _ => Quota::Write,
        };
        assert_eq!((tool.name.as_str(), raw.effect(), raw.quota()), (name, effect, quota));
        assert_eq!(raw.scopes(), [format!("https://www.googleapis.com/auth/{scope}")]);
        assert_eq!(list_paths(schema), arguments.split(' ').map(str::to_owned).collect());
    }
    let largest = |n: usize| {
        tools[n].input_schema.as_ref().unwrap()["properties"]["pageSize"]["maximum"].clone()
    };
    assert_eq!([0, 1, 2, 3].map(largest), [100, 50, 1000, 50]);
}

#[test]
fn filter_adds_its_scope_to_typed_and_raw_calls() {
    let search = SearchMessagesRequest::new(
        build_empty_query().is_unread().conversation_types([ConversationType::GroupChat]),
    );
    let expected = [scope::MESSAGES_READONLY, scope::READ_STATE_READONLY, scope::SPACES_READONLY];
    assert_eq!(search.scopes(), expected);
    assert_eq!(RawRequest::new("search_messages", json!(search)).scopes(), expected);
    let direct = SearchConversationsRequest::new().participants(["dana@example.com"]);
    assert_eq!(direct.scopes(), [scope::SPACES_READONLY, scope::MEMBERSHIPS_READONLY]);
}

#[test]
fn group_chat_and_history_each_add_a_scope() {
    use scope::*;
    let emails = ["dana@example.com", "omar@example.com"];
    let space = CreateConversationRequest::named_space("Ops").members(emails);
    for (request, expected) in [
        (space.clone(), &[SPACES_CREATE][..]),
        (space.history_on(false), &[SPACES_CREATE, SPACES]),
        (CreateConversationRequest::direct_message(emails[0]), &[SPACES_CREATE]),
        (CreateConversationRequest::group_chat(emails), &[SPACES_CREATE, MEMBERSHIPS_READONLY]),
    ] {
        assert_eq!(request.scopes(), expected);
        assert_eq!(RawRequest::new("create_conversation", json!(request)).scopes(), expected);
    }
}

#[test]
fn required_scopes_hold_each_declared_scope_once() {
    let names = ["add_membership", "search_messages", "remove_membership", "list_messages"];
    let scopes = scope::get_required_scopes(names).unwrap();
    assert_eq!(scopes, [scope::MEMBERSHIPS, scope::MESSAGES_READONLY]);
}

#[test]
fn required_scopes_reject_an_unknown_tool() {
    let error = scope::get_required_scopes(["list_messages", "add_reactions"]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Config);
    assert_contains(error, "`add_reactions` is not one of Chat's tools");
}

#[test]
fn all_holds_only_its_seven_released_scopes() {
    let names = scope::ALL.map(|it| it.trim_start_matches("https://www.googleapis.com/auth/chat."));
    let expected = "messages.readonly spaces.readonly memberships.readonly \
        users.readstate.readonly users.readstate messages.create users.spacesettings";
    assert_eq!(names.join(" "), expected);
}

#[tokio::test]
async fn derived_read_only_client_does_not_restrict_its_parent() {
    let fixture = Fixture::with_messages(0);
    let reader = fixture.chat.read_only().with_credentials(fixture.fake.credentials(&fixture.omar));
    assert_eq!(reader.mark_as_read(&fixture.ops).await.unwrap_err().kind(), ErrorKind::ReadOnly);
    assert_eq!(fixture.chat.request_count(), 0);
    reader.list_messages(&fixture.ops).await.unwrap();
    fixture.chat.mark_as_read(&fixture.ops).await.unwrap();
}

#[test]
fn a_request_that_hides_its_fields_has_getters() {
    let mute = UpdateNotificationSettingsRequest::mute(build_space_id(), MuteSetting::Muted);
    assert_eq!((mute.conversation_id(), mute.thread_id()), (Some(&build_space_id()), None));
    assert_eq!((mute.mute_setting(), mute.follow_state()), (Some(&MuteSetting::Muted), None));
}
