//! Each tool's exact JSON, written from Google's reference and served by httpmock.

use chatmcp::*;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::support::{
    mock_server::{EMPTY_SUCCESS, MockResponse, MockServer},
    *,
};

const NOON: &str = "2026-12-01T12:00:00Z";

fn build_thread_id() -> ThreadId {
    "spaces/S/threads/T".parse().unwrap()
}

async fn call_mock<T: Tool>(
    request: T,
    name: &str,
    arguments: Value,
    data: &Value,
) -> Result<T::Response> {
    let server = httpmock::MockServer::start_async().await;
    let mock = server.mock_async(|when, then| {
        when.json_body(json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}));
        then.json_body(json!({"jsonrpc": "2.0", "id": 1, "result": {"structuredContent": data}}));
    });
    let mock = mock.await;
    let result =
        create_builder(server.url("/")).plain_protocol().build().unwrap().call(request).await;
    mock.assert_async().await;
    result
}

/// Also checks that both the request and the response are Google's JSON under serde.
async fn assert_round_trip<T>(request: T, name: &str, arguments: Value, data: Value) -> T::Response
where
    T: Tool<Response: Serialize> + DeserializeOwned + PartialEq + std::fmt::Debug,
{
    assert_eq!(T::deserialize(&arguments).unwrap(), request);
    let response = call_mock(request, name, arguments, &data).await.unwrap();
    assert_eq!(json!(response), data);
    response
}

#[tokio::test]
async fn search_messages_sends_every_filter() {
    let filters = build_empty_query()
        .keywords(["a", " b "])
        .conversation_id(build_space_id())
        .sender("dana@example.com")
        .is_unread()
        .has_link()
        .mentions_me()
        .start_time(build_timestamp(0))
        .end_time(NOON.parse().unwrap())
        .conversation_includes_user("users/7")
        .space_display_names(["Ops"])
        .conversation_types([
            ConversationType::NamedSpace,
            ConversationType::GroupChat,
            ConversationType::DirectMessage,
        ]);
    let request = SearchMessagesRequest::new(filters)
        .order_by(OrderBy::CreateTimeAsc)
        .page_size(7)
        .page_token("p");
    let arguments = json!({"orderBy": "CREATE_TIME_ASC", "pageSize": 7, "pageToken": "p", "searchParameters": {
        "keywords": ["a", "b"], "conversationId": "spaces/S", "sender": "dana@example.com",
        "isUnread": true, "hasLink": true, "mentionsMe": true,
        "startTime": "2026-01-01T00:00:00Z", "endTime": NOON, "conversationIncludesUser": "users/7",
        "spaceDisplayNames": ["Ops"], "conversationTypes": ["NAMED_SPACE", "GROUP_CHAT", "DIRECT_MESSAGE"],
    }});
    let page = assert_round_trip(
        request,
        "search_messages",
        arguments,
        json!({"messages": [{"plaintextBody": "a b"}], "nextPageToken": "q"}),
    )
    .await;
    assert_eq!((page.messages.len(), page.next_page_token.as_deref()), (1, Some("q")));
}

#[tokio::test]
async fn unmodelled_arguments_go_in_at_both_levels_of_a_search() {
    let filters = build_empty_query()
        .extra_argument("hasAttachment", true)
        .extra_argument("gone", Value::Null);
    let request = SearchMessagesRequest::new(filters).extra_argument("view", "FULL");
    let arguments = json!({"searchParameters": {"hasAttachment": true}, "view": "FULL"});
    call_mock(request, "search_messages", arguments, &json!({})).await.unwrap();
}

#[tokio::test]
async fn list_messages_sends_its_range_and_finds_a_threads_conversation() {
    let request = ListMessagesRequest::from(build_thread_id())
        .start_time(build_timestamp(0))
        .end_time(NOON.parse().unwrap());
    let arguments = json!({"conversationId": "spaces/S", "threadId": "spaces/S/threads/T", "startTime": "2026-01-01T00:00:00Z", "endTime": NOON});
    let page = assert_round_trip(
        request,
        "list_messages",
        arguments,
        json!({"messages": [{"threadedReply": true}]}),
    )
    .await;
    assert!(page.messages[0].threaded_reply);
}

#[tokio::test]
async fn search_conversations_sends_its_filters() {
    let request =
        SearchConversationsRequest::new().space_name_query("ops").participants(["a@example.com"]);
    let arguments =
        json!({"spaceNameQuery": "ops", "participants": ["a@example.com"], "pageSize": 1000});
    let found = json!({"conversationId": "spaces/S", "displayName": "Ops", "conversationType": "GROUP_CHAT", "lastActiveTimestamp": NOON});
    let page = assert_round_trip(
        request,
        "search_conversations",
        arguments,
        json!({"conversations": [found]}),
    )
    .await;
    let expected = Conversation::new()
        .conversation_id(build_space_id())
        .display_name("Ops")
        .conversation_type(ConversationType::GroupChat)
        .last_active_timestamp(NOON.parse().ok());
    assert_eq!(page.conversations, [expected]);
}

#[tokio::test]
async fn list_memberships_types_each_membership_and_keeps_unknown_data() {
    let request = ListMembershipsRequest::new(build_space_id())
        .membership_filter(MembershipFilter::Unspecified);
    let arguments =
        json!({"conversationId": "spaces/S", "membershipFilter": "MEMBERSHIP_FILTER_UNSPECIFIED"});
    let data = json!({"groupMemberships": [{}], "memberships": [
        {"member": {"userId": "users/7"}, "role": "GUEST", "state": "BANNED", "since": 1},
        {"groupId": "groups/G", "role": "MANAGER", "state": "NOT_A_MEMBER"},
    ]});
    let page = assert_round_trip(request, "list_memberships", arguments, data).await;
    let [user, group] = &page.memberships[..] else { panic!("{page:?}") };
    assert_eq!((&user.role, &user.state), (&Some("GUEST".into()), &Some("BANNED".into())));
    assert_eq!(json!(user.extra), json!({"since": 1}));
    let expected = Membership::new().group_id("groups/G".to_owned()).role(Role::Manager);
    assert_eq!(*group, expected.state(MembershipState::NotAMember));
}

#[tokio::test]
async fn add_reaction_sends_the_message_id_and_emoji() {
    let request =
        AddReactionRequest::new("spaces/S/messages/T.M".parse::<MessageId>().unwrap(), "👍🏽");
    let arguments = json!({"messageId": "spaces/S/messages/T.M", "emoji": "👍🏽"});
    assert_round_trip(request, "add_reaction", arguments, json!({})).await;
}

#[tokio::test]
async fn create_conversation_sends_only_the_arguments_that_are_set() {
    let emails = ["dana@example.com", "omar@example.com"];
    let space = CreateConversationRequest::named_space("Ops");
    for (request, arguments) in [
        (
            space
                .clone()
                .members(emails)
                .description("On call")
                .external_user_allowed(true)
                .history_on(true),
            json!({"displayName": "Ops", "members": emails, "description": "On call", "externalUserAllowed": true, "historyOn": true}),
        ),
        (
            space.external_user_allowed(false).history_on(false),
            json!({"displayName": "Ops", "historyOn": false}),
        ),
        (CreateConversationRequest::direct_message(emails[0]), json!({"members": [emails[0]]})),
        (CreateConversationRequest::group_chat(emails), json!({"members": emails})),
    ] {
        assert_round_trip(
            request,
            "create_conversation",
            arguments,
            json!({"conversationId": "spaces/S"}),
        )
        .await;
    }
}

#[tokio::test]
async fn create_conversation_unwraps_its_response() {
    let data = json!({"conversation": {"conversationId": "spaces/S", "inner": 1}, "outer": 2});
    let request = CreateConversationRequest::named_space("Ops");
    let created =
        call_mock(request, "create_conversation", json!({"displayName": "Ops"}), &data).await;
    assert_eq!(
        json!(created.unwrap()),
        json!({"conversationId": "spaces/S", "inner": 1, "outer": 2})
    );
}

#[tokio::test]
async fn add_membership_sends_a_user_or_a_group() {
    let (space, email) = (build_space_id(), "sre@example.com");
    for (request, key) in [
        (AddMembershipRequest::for_user(&space, email), "memberEmail"),
        (AddMembershipRequest::for_group(&space, email), "groupEmail"),
    ] {
        let arguments = json!({"conversationId": "spaces/S", key: email});
        let added =
            assert_round_trip(request, "add_membership", arguments, json!({"state": "INVITED"}))
                .await;
        assert_eq!(added.state, Some(MembershipState::Invited));
    }
}

#[tokio::test]
async fn update_membership_sends_the_role() {
    let request =
        UpdateMembershipRequest::new(build_space_id(), "dana@example.com", Role::AssistantManager);
    let arguments = json!({"conversationId": "spaces/S", "memberEmail": "dana@example.com", "role": "ASSISTANT_MANAGER"});
    assert_round_trip(
        request,
        "update_membership",
        arguments,
        json!({"role": "ASSISTANT_MANAGER"}),
    )
    .await;
}

#[tokio::test]
async fn remove_membership_sends_an_email_or_an_id() {
    let (space, user) = (build_space_id(), "users/7".parse::<UserId>().unwrap());
    for (request, key, value) in [
        (
            RemoveMembershipRequest::by_email(&space, "a@example.com"),
            "memberEmail",
            "a@example.com",
        ),
        (RemoveMembershipRequest::by_id(&space, user), "memberId", "users/7"),
        (RemoveMembershipRequest::leave(&space), "memberId", "users/me"),
    ] {
        let arguments = json!({"conversationId": "spaces/S", key: value});
        assert_round_trip(request, "remove_membership", arguments, json!({})).await;
    }
}

#[test]
fn deserialized_members_are_sent_as_bare_emails() {
    fn assert_bare<T: Tool + DeserializeOwned>(build_arguments: fn(&str) -> Value) {
        let request =
            T::deserialize(build_arguments("\u{200f}Dana <mailto:d@example.com>")).unwrap();
        request.validate().unwrap();
        assert_eq!(json!(request), build_arguments("d@example.com"));
    }
    let build_member = |email: &str| json!({"conversationId": "spaces/S", "memberEmail": email});
    assert_bare::<CreateConversationRequest>(|email| json!({"members": [email]}));
    assert_bare::<AddMembershipRequest>(build_member);
    assert_bare::<AddMembershipRequest>(
        |email| json!({"conversationId": "spaces/S", "groupEmail": email}),
    );
    assert_bare::<UpdateMembershipRequest>(
        |email| json!({"conversationId": "spaces/S", "memberEmail": email, "role": "MEMBER"}),
    );
    assert_bare::<RemoveMembershipRequest>(build_member);
}

#[tokio::test]
async fn send_message_sends_its_thread_cards_and_citations() {
    let source = CitedSource::new("Plan", "https://example.com/p")
        .snippet("s")
        .footer("f")
        .image_url("https://example.com/i");
    let request = SendMessageRequest::new(
        build_space_id(),
        MessageText::new().text("See ").citation("c1", "the plan"),
    )
    .thread_id(build_thread_id())
    .cards([json!({"sections": []})])
    .inline_citations([Citation::new("c1", [source])])
    .footer_cited_sources([CitedSource::new("Wiki", "http://example.com")]);
    let arguments = json!({
        "conversationId": "spaces/S",
        "threadId": "spaces/S/threads/T",
        "messageText": r#"See <chat-citation data-id="c1">the plan</chat-citation>"#,
        "cards": [{"sections": []}],
        "inlineCitations": [{"id": "c1", "citedSources": [
            {"title": "Plan", "url": "https://example.com/p", "snippet": "s", "footer": "f", "imageUrl": "https://example.com/i"},
        ]}],
        "footerCitedSources": [{"title": "Wiki", "url": "http://example.com"}],
    });
    let sent = assert_round_trip(
        request,
        "send_message",
        arguments,
        json!({"message": {"messageId": "spaces/S/messages/M"}}),
    )
    .await;
    assert_eq!(sent.message.unwrap().conversation(), Some(build_space_id()));
}

#[tokio::test]
async fn a_partial_failure_to_mark_is_an_error_that_gives_the_ids() {
    let request = MarkAsReadRequest::new()
        .conversation_ids([build_space_id(), "spaces/B".parse().unwrap()])
        .thread_ids([build_thread_id()]);
    let arguments =
        json!({"conversationIds": ["spaces/S", "spaces/B"], "threadIds": ["spaces/S/threads/T"]});
    assert_round_trip(request.clone(), "mark_as_read", arguments.clone(), json!({})).await;

    let gone = json!({"code": 5, "message": "Gone."});
    let failures =
        json!({"failedConversationReadStates": {"1": gone}, "failedThreadReadStates": {"0": gone}});
    let error =
        call_mock(request.clone(), "mark_as_read", arguments.clone(), &failures).await.unwrap_err();
    assert_eq!(error.failed_ids(), ["spaces/B", "spaces/S/threads/T"]);
    assert_eq!(
        (error.kind(), error.server_message(), error.may_have_been_applied()),
        (ErrorKind::NotFound, Some("Gone."), true)
    );

    let stray = json!({"failedThreadReadStates": {"9": gone}});
    assert_eq!(
        call_mock(request, "mark_as_read", arguments, &stray).await.unwrap_err().kind(),
        ErrorKind::Protocol
    );
}

#[tokio::test]
async fn mark_as_unread_sends_a_conversation_or_a_thread() {
    let noon = NOON.parse().unwrap();
    for (request, arguments) in [
        (
            MarkAsUnreadRequest::for_conversation(build_space_id(), noon),
            json!({"lastReadTime": NOON, "conversationId": "spaces/S"}),
        ),
        (
            MarkAsUnreadRequest::for_thread(build_thread_id(), noon),
            json!({"lastReadTime": NOON, "threadId": "spaces/S/threads/T"}),
        ),
    ] {
        assert_round_trip(request, "mark_as_unread", arguments, json!({})).await;
    }
}

#[tokio::test]
async fn follow_state_is_read_at_any_depth() {
    let name = "get_notification_settings";
    let request = GetNotificationSettingsRequest::for_conversation(build_space_id());
    let data = json!({"notificationSetting": "FOR_YOU", "muteSetting": "MUTED"});
    let settings =
        assert_round_trip(request, name, json!({"conversationId": "spaces/S"}), data).await;
    assert_eq!(
        settings,
        NotificationSettings::new()
            .notification_setting(NotificationSetting::ForYou)
            .mute_setting(MuteSetting::Muted)
    );

    let (request, arguments) = (
        GetNotificationSettingsRequest::for_thread(build_thread_id()),
        json!({"threadId": "spaces/S/threads/T"}),
    );
    for data in
        [json!({"followState": "FOLLOWED"}), json!({"anywhere": {"followState": "FOLLOWED"}})]
    {
        let settings = assert_round_trip(request.clone(), name, arguments.clone(), data).await;
        assert_eq!(settings.follow_state(), Some(FollowState::Followed));
    }
    for unrecognised in [json!({}), json!({"settings": {"muted": true}})] {
        let error =
            call_mock(request.clone(), name, arguments.clone(), &unrecognised).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Protocol);
    }
}

#[tokio::test]
async fn each_update_of_settings_sends_only_its_own_fields() {
    use UpdateNotificationSettingsRequest as Update;
    for (request, arguments) in [
        (
            Update::notify(build_space_id(), NotificationSetting::MainConversations),
            json!({"conversationId": "spaces/S", "notificationSetting": "MAIN_CONVERSATIONS"}),
        ),
        (
            Update::mute(build_space_id(), MuteSetting::Unmuted),
            json!({"conversationId": "spaces/S", "muteSetting": "UNMUTED"}),
        ),
        (
            Update::notify_and_mute(build_space_id(), NotificationSetting::Off, MuteSetting::Muted),
            json!({"conversationId": "spaces/S", "notificationSetting": "OFF", "muteSetting": "MUTED"}),
        ),
        (
            Update::follow(build_thread_id(), FollowState::NotFollowed),
            json!({"threadId": "spaces/S/threads/T", "followState": "NOT_FOLLOWED"}),
        ),
    ] {
        assert_round_trip(
            request,
            "update_notification_settings",
            arguments,
            json!({"muteSetting": "MUTED"}),
        )
        .await;
    }
}

#[tokio::test]
async fn read_only_client_rejects_every_write_before_any_io() {
    #[derive(Serialize)]
    struct Disguised {}
    impl Tool for Disguised {
        type Response = Value;
        fn name(&self) -> &str {
            "send_message"
        }
        fn effect(&self) -> Effect {
            Effect::Read
        }
    }

    let server = MockServer::start_scripted([MockResponse::json(EMPTY_SUCCESS)]).await;
    let chat = server
        .create_builder()
        .read_only()
        .build()
        .unwrap()
        .with_credentials(Credentials::access_token("t"));
    let mut errors = vec![
        chat.send_message(build_hello_request()).await.unwrap_err(),
        chat.call(Disguised {}).await.unwrap_err(),
    ];
    for tool in [
        "send_message",
        "mark_as_read",
        "mark_as_unread",
        "update_notification_settings",
        "a_new_tool",
    ] {
        errors.push(chat.call_tool(tool, json!({})).await.unwrap_err());
    }
    assert!(errors.iter().all(|error| error.kind() == ErrorKind::ReadOnly), "{errors:?}");
    assert_eq!(server.get_request_count(), 0);

    for tool in [
        "search_messages",
        "list_messages",
        "search_conversations",
        "list_memberships",
        "get_notification_settings",
    ] {
        chat.call_tool(tool, json!({})).await.unwrap();
    }
}
