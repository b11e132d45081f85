//! `FakeChat` keeps real state, for each user.

use chatmcp::{testing::*, *};
use serde_json::json;

use crate::support::*;

async fn search_bodies(chat: &Client, request: impl Into<SearchMessagesRequest>) -> Vec<String> {
    collect_bodies(chat.search_messages(request).items()).await
}

#[tokio::test]
async fn every_filter_and_order_is_applied() {
    let Fixture { fake, dana, omar, ops, chat } = Fixture::with_messages(0);
    let (eve, bot) = (fake.person("Eve", "eve@example.com"), fake.app("Bot"));
    let (direct, group) = (fake.direct_message(&dana, &omar), fake.group_chat([&dana, &eve, &bot]));
    fake.post_at(&ops, &omar, "go go Go", build_timestamp(1));
    fake.post_at(&ops, &dana, "go https://a.test", build_timestamp(2));
    let mention = fake
        .post_at(&direct, &omar, MessageText::new().mention("dana@example.com"), build_timestamp(3))
        .plaintext_body;
    fake.insert(
        &group,
        &eve,
        ChatMessage::new().plaintext_body("file").attachments([ChatAttachmentMetadata::new()]),
    );
    fake.post(&group, &bot, "go, says an app");
    fake.post(&fake.space("Secret", [&omar]), &omar, "go secretly");

    let (thrice, link) = ("go go Go", "go https://a.test");
    for (filters, expected) in [
        (build_empty_query(), vec!["file", &mention, link, thrice]),
        (build_empty_query().keywords(["GO"]), vec![thrice, link]),
        (build_empty_query().keywords(["go", "test"]), vec![link]),
        (build_empty_query().conversation_id(&direct), vec![&mention]),
        (build_empty_query().sender("EVE@example.com"), vec!["file"]),
        (build_empty_query().sender(dana.user_id.as_ref().unwrap()), vec![link]),
        (build_empty_query().is_unread(), vec!["file", &mention, thrice]),
        (build_empty_query().has_link(), vec![link]),
        (build_empty_query().mentions_me(), vec![&mention]),
        (
            build_empty_query().start_time(build_timestamp(2)).end_time(build_timestamp(3)),
            vec![link],
        ),
        (build_empty_query().conversation_includes_user("omar@example.com"), vec![&mention]),
        (build_empty_query().space_display_names(["op"]), vec![link, thrice]),
        (build_empty_query().conversation_types([ConversationType::GroupChat]), vec!["file"]),
        (build_empty_query().extra_argument("hasAttachment", true), vec!["file"]),
    ] {
        assert_eq!(search_bodies(&chat, filters.clone()).await, expected, "{filters:?}");
    }
    let ordered =
        |order| SearchMessagesRequest::new(build_empty_query().keywords(["go"])).order_by(order);
    assert_eq!(search_bodies(&chat, ordered(OrderBy::CreateTimeDesc)).await, [link, thrice]);
    assert_eq!(search_bodies(&chat, ordered(OrderBy::CreateTimeAsc)).await, [thrice, link]);
    assert!(search_bodies(&fake.client(&omar), build_empty_query().mentions_me()).await.is_empty());
    assert_eq!(
        collect_bodies(chat.list_messages(&group).items()).await,
        ["go, says an app", "file"]
    );
    assert_eq!(
        fake.client(&eve).list_messages(&ops).await.unwrap_err().kind(),
        ErrorKind::PermissionDenied
    );
}

#[tokio::test]
async fn fake_uses_default_page_sizes_and_proto3_and_rejects_undocumented_arguments() {
    let Fixture { fake, chat, ops, dana, .. } = Fixture::with_messages(30);
    let page = chat.search_messages(build_empty_query()).await.unwrap();
    assert_eq!(
        (page.messages.len(), chat.list_messages(&ops).await.unwrap().messages.len()),
        (25, 20)
    );
    let call_raw = async |arguments| chat.call_tool("search_messages", arguments).await;
    assert_eq!(call_raw(json!({"searchParameters": {"hasLink": true}})).await.unwrap(), json!({}));
    for arguments in [
        json!({"searchParameters": {}, "limit": 1}),
        json!({"searchParameters": {"colour": "red"}}),
        json!({"searchParameters": {}, "pageSize": 101}),
        json!({"searchParameters": {}, "orderBy": "SIDEWAYS"}),
        json!({"searchParameters": {"hasLink": true}, "pageToken": page.next_page_token}),
    ] {
        assert_eq!(
            call_raw(arguments.clone()).await.unwrap_err().kind(),
            ErrorKind::InvalidRequest
        );
        let recorded = fake.requests().pop().unwrap();
        assert_eq!(
            (&*recorded.tool, recorded.arguments, recorded.caller.as_ref()),
            ("search_messages", arguments, Some(&dana))
        );
    }
}

#[tokio::test]
async fn a_reply_is_found_in_its_thread_and_marking_changes_what_is_unread() {
    let fixture = Fixture::with_messages(0);
    let (question, unread) = (fixture.post_message("question"), async || {
        search_bodies(&fixture.chat, build_empty_query().is_unread()).await
    });
    let thread = question.thread_id.clone().unwrap();
    let sent = fixture
        .fake
        .client(&fixture.omar)
        .reply(&question, MessageText::plain("reply"))
        .await
        .unwrap();
    assert!(sent.message.unwrap().threaded_reply);
    fixture.post_message("elsewhere");
    assert_eq!(
        collect_bodies(fixture.chat.list_messages(&thread).items()).await,
        ["reply", "question"]
    );

    fixture.chat.mark_as_read(&fixture.ops).await.unwrap();
    assert_eq!(unread().await, ["reply"]);
    let error = fixture
        .chat
        .mark_as_read(MarkAsReadRequest::from(&thread).conversation_ids([build_space_id()]))
        .await
        .unwrap_err();
    assert_eq!((error.failed_ids(), unread().await.len()), (&["spaces/S".to_owned()][..], 0));

    let asked = question.create_time.unwrap();
    fixture
        .chat
        .mark_as_unread(MarkAsUnreadRequest::for_conversation(&fixture.ops, asked))
        .await
        .unwrap();
    fixture
        .chat
        .mark_as_unread(MarkAsUnreadRequest::for_conversation(&fixture.ops, fixture.fake.now()))
        .await
        .unwrap();
    fixture.chat.mark_as_unread(MarkAsUnreadRequest::for_thread(&thread, asked)).await.unwrap();
    assert_eq!(unread().await, ["elsewhere", "reply"]);
}

#[tokio::test]
async fn settings_are_kept_and_a_muted_space_leaves_search() {
    use UpdateNotificationSettingsRequest as Update;
    let fixture = Fixture::with_messages(0);
    let (chat, thread) = (&fixture.chat, fixture.post_message("hi").thread_id.unwrap());
    chat.update_notification_settings(Update::mute(&fixture.ops, MuteSetting::Muted))
        .await
        .unwrap();
    let settings = chat.get_notification_settings(&fixture.ops).await.unwrap();
    assert_eq!(
        (settings.notification_setting, settings.mute_setting),
        (Some(NotificationSetting::All), Some(MuteSetting::Muted))
    );
    assert_eq!(
        (
            search_bodies(chat, build_empty_query()).await.len(),
            search_bodies(&fixture.fake.client(&fixture.omar), build_empty_query()).await.len()
        ),
        (0, 1)
    );

    assert_eq!(
        chat.get_notification_settings(&thread).await.unwrap().follow_state(),
        Some(FollowState::NotFollowed)
    );
    let followed = chat
        .update_notification_settings(Update::follow(&thread, FollowState::Followed))
        .await
        .unwrap();
    assert_eq!(followed.follow_state(), Some(FollowState::Followed));

    let for_you = Update::notify(
        fixture.fake.direct_message(&fixture.dana, &fixture.omar),
        NotificationSetting::ForYou,
    );
    assert_eq!(
        chat.update_notification_settings(for_you).await.unwrap_err().kind(),
        ErrorKind::InvalidRequest
    );
}

#[tokio::test]
async fn conversations_are_found_by_name_or_participants_and_apps_are_listed_last() {
    let fake = FakeChat::demo();
    let chat = fake.client(&fake.demo_user());
    let find = async |request| {
        chat.search_conversations(request).items().try_collect::<Vec<_>>().await.unwrap()
    };
    let all = SearchConversationsRequest::new();
    for (request, kinds) in [
        (all.clone(), vec![ConversationType::NamedSpace; 3]),
        (all.clone().participants(["dana@example.com"]), vec![ConversationType::DirectMessage]),
        (
            all.clone().participants(["omar@example.com", "priya@example.com"]),
            vec![ConversationType::GroupChat],
        ),
    ] {
        assert_eq!(
            Vec::from_iter(
                find(request).await.into_iter().filter_map(|found| found.conversation_type)
            ),
            kinds
        );
    }
    let release = find(all.space_name_query("RELE")).await.remove(0).conversation_id.unwrap();
    let members: Vec<_> = chat
        .list_memberships(ListMembershipsRequest::new(release).page_size(2))
        .items()
        .try_collect()
        .await
        .unwrap();
    let last_member = members[4].member.as_ref().unwrap();
    assert_eq!((members.len(), &last_member.user_type), (5, &Some(UserType::App)));
}

#[tokio::test]
async fn v1self_omits_send_and_rejects_calls_that_need_approval() {
    let fixture = Fixture::with_messages(3);
    fixture.fake.require_approval("search_messages");
    let chat = fixture
        .fake
        .builder(&fixture.dana)
        .endpoint(fixture.fake.endpoint() + "self")
        .build()
        .unwrap();
    assert_eq!(chat.list_tools().await.unwrap().len(), 13);
    fixture.fake.require_approval("mark_as_read");
    for error in [
        chat.search_messages(build_empty_query()).await.unwrap_err(),
        chat.mark_as_read(&fixture.ops).await.unwrap_err(),
    ] {
        assert_eq!(
            (error.kind(), error.status(), error.code()),
            (ErrorKind::ApprovalRequired, Some(400), Some(-32021))
        );
    }
    assert_eq!(
        chat.send_message(build_send_request(&fixture.ops, "hi")).await.unwrap_err().kind(),
        ErrorKind::InvalidRequest
    );
}

#[tokio::test]
async fn scripted_faults_have_their_documented_effects() {
    let fixture = Fixture::with_messages(60);
    fixture.fake.script([Fault::LoopingToken]);
    assert_eq!(
        drain_stream(fixture.chat.list_messages(&fixture.ops).items()).await.1.unwrap().kind(),
        ErrorKind::Protocol
    );

    let short_timeout_client =
        fixture.fake.builder(&fixture.dana).attempt_timeout(ms(500)).build().unwrap();
    for (fault, expected_count) in
        [(Fault::Dropped, 60), (Fault::AppliedThenDropped, 61), (Fault::Latency(ms(10_000)), 62)]
    {
        fixture.fake.script_for("send_message", [fault]);
        fixture.chat.list_messages(&fixture.ops).await.unwrap();
        assert!(
            short_timeout_client
                .send_message(build_send_request(&fixture.ops, "hi"))
                .await
                .unwrap_err()
                .may_have_been_applied()
        );
        assert_eq!(fixture.fake.messages(&fixture.ops).len(), expected_count);
    }
}

#[tokio::test]
async fn edits_deletions_and_new_names_show_in_later_reads() {
    let fixture = Fixture::with_messages(0);
    let [edited, deleted] = ["draft", "mistake"].map(|text| fixture.post_message(text));
    fixture.fake.edit_message(&edited, "final");
    fixture.fake.delete_message(&deleted);
    fixture.fake.rename_space(&fixture.ops, "Operations");

    let space = fixture.chat.find_conversation("Operations").await.unwrap();
    assert_eq!(collect_bodies(fixture.chat.list_messages(&space).items()).await, ["final"]);
    for (keyword, expected_count) in [("final", 1), ("draft", 0), ("mistake", 0)] {
        let hits = fixture.chat.search_messages(build_empty_query().keywords([keyword])).await;
        assert_eq!(hits.unwrap().messages.len(), expected_count, "{keyword}");
    }
    let error =
        fixture.chat.add_reaction(AddReactionRequest::new(&deleted, "👍")).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NotFound);
}

#[test]
#[should_panic(expected = "no tool `send_mesage`; expected one of search_messages")]
fn setting_for_an_unknown_tool_panics_with_the_list_of_tools() {
    FakeChat::start().require_approval("send_mesage");
}
