//! `Directory::get_conversation`, `find_user` and `find_member`.

use chatmcp::{
    ConversationType::*,
    testing::{FakeChat, Fault},
    *,
};
use futures_util::future::{join_all, try_join_all};

use crate::support::*;

/// Dana's credentials name her, as after a sign-in.
fn build_fixture() -> Fixture {
    let fixture = Fixture::with_messages(0);
    let credentials = fixture.fake.credentials(&fixture.dana).set_user_email(&fixture.dana.email);
    Fixture { chat: fixture.chat.with_credentials(credentials), ..fixture }
}

async fn get_name_and_type(
    directory: &Directory,
    message: &ChatMessage,
) -> (String, ConversationType) {
    let conversation = directory.get_conversation(message).await.unwrap();
    assert_eq!(conversation.conversation_id, message.conversation());
    (conversation.display_name, conversation.conversation_type.unwrap())
}

#[tokio::test]
async fn every_kind_is_named_and_a_known_direct_message_is_not_searched_for_again() {
    let Fixture { fake, dana, omar, ops, chat } = build_fixture();
    let (priya, bot) = (fake.person("Priya", "priya@example.com"), fake.app("Bot"));
    let group = fake.group_chat([&omar, &dana, &priya, &bot]);
    let cases = [
        (fake.post(&ops, &omar, ""), "Ops", NamedSpace),
        (fake.post(&fake.direct_message(&dana, &omar), &omar, ""), "Omar", DirectMessage),
        (fake.post(&fake.direct_message(&dana, &bot), &bot, ""), "Bot", DirectMessage),
        (fake.post(&group, &omar, ""), "Omar, Priya", GroupChat),
    ];
    let directory = chat.directory();
    for (message, name, kind) in cases.iter().chain(&cases) {
        assert_eq!(get_name_and_type(&directory, message).await, (name.to_string(), kind.clone()));
    }
    // The list of spaces, and two for each chat.
    assert_eq!(chat.request_count(), 7);
}

#[tokio::test]
async fn group_chat_with_two_users_left_is_not_taken_for_their_direct_message() {
    let Fixture { fake, dana, omar, chat, .. } = build_fixture();
    let priya = fake.person("Priya", "priya@example.com");
    let group = fake.group_chat([&dana, &omar, &priya]);
    let messages = [&dana, &omar, &priya].map(|sender| fake.post(&group, sender, ""));
    fake.leave(&group, &priya);
    for has_direct_message in [false, true] {
        if has_direct_message {
            fake.direct_message(&dana, &omar);
        }
        for message in &messages {
            let label = get_name_and_type(&chat.directory(), message).await;
            assert_eq!(label, ("Omar".into(), GroupChat));
        }
        let conversation = chat.directory().describe_conversation(&group).await.unwrap();
        assert_eq!(conversation.conversation_type, Some(GroupChat));
    }
}

#[tokio::test]
async fn direct_message_is_named_after_a_search_that_did_not_yet_find_it() {
    let Fixture { fake, dana, omar, chat, .. } = build_fixture();
    let priya = fake.person("Priya", "priya@example.com");
    let directory = chat.directory();
    let message = fake.post(&fake.group_chat([&dana, &omar, &priya]), &omar, "");
    assert_eq!(get_name_and_type(&directory, &message).await.1, GroupChat);
    assert_eq!(chat.request_count(), 2);
    let message = fake.post(&fake.direct_message(&dana, &omar), &omar, "");
    assert_eq!(get_name_and_type(&directory, &message).await, ("Omar".into(), DirectMessage));
}

#[tokio::test]
async fn concurrent_clones_share_each_request() {
    let Fixture { fake, dana, omar, chat, .. } = build_fixture();
    let mut conversations = Vec::from_iter((0..50).map(|n| fake.space(&n.to_string(), [&dana])));
    conversations.extend(vec![fake.direct_message(&dana, &omar); 10]);
    let messages = Vec::from_iter(conversations.iter().map(|id| fake.post(id, &dana, "")));
    let directory = chat.directory();
    let tasks = messages.into_iter().map(|message| {
        let directory = directory.clone();
        tokio::spawn(async move { get_name_and_type(&directory, &message).await.0 })
    });
    let names = try_join_all(tasks).await.unwrap();
    assert_eq!((&*names[49], &*names[59], chat.request_count()), ("49", "Omar", 3));
}

#[tokio::test]
async fn each_user_sees_the_other_as_the_name_of_a_direct_message() {
    let Fixture { fake, dana, omar, chat, .. } = Fixture::with_messages(0);
    let direct = fake.direct_message(&dana, &omar);
    let [_, message] = [&dana, &omar].map(|sender| fake.post(&direct, sender, "hi"));
    let as_omar = chat.with_credentials(fake.credentials(&omar));
    assert_eq!(get_name_and_type(&chat.directory(), &message).await.0, "Omar");
    // The spaces, the members, the direct message, and two for `me`.
    assert_eq!(chat.request_count(), 5);
    assert_eq!(get_name_and_type(&as_omar.directory(), &message).await.0, "Dana");
}

#[tokio::test]
async fn chats_are_named_for_a_user_who_cannot_be_identified() {
    let Fixture { fake, dana, omar, chat, .. } = Fixture::with_messages(0);
    let priya = fake.person("Priya", "priya@example.com");
    let direct = fake.post(&fake.direct_message(&dana, &omar), &omar, "");
    let group = fake.post(&fake.group_chat([&dana, &omar, &priya]), &omar, "");
    let directory = chat.directory();
    for _ in 0..2 {
        assert_eq!(get_name_and_type(&directory, &direct).await, ("Omar".into(), DirectMessage));
        assert_eq!(
            get_name_and_type(&directory, &group).await,
            ("Dana, Omar, Priya".into(), GroupChat)
        );
        assert_eq!(chat.request_count(), 7);
    }
}

#[tokio::test]
async fn direct_message_is_named_after_the_other_user_has_left() {
    let Fixture { fake, dana, omar, chat, .. } = build_fixture();
    let direct = fake.direct_message(&dana, &omar);
    let message = fake.post(&direct, &omar, "");
    fake.leave(&direct, &omar);
    assert_eq!(
        get_name_and_type(&chat.directory(), &message).await,
        ("Omar".into(), DirectMessage)
    );
}

#[tokio::test]
async fn direct_message_is_never_named_after_the_user() {
    let Fixture { fake, dana, omar, chat, .. } = build_fixture();
    let direct = fake.direct_message(&dana, &omar);
    let message = fake.post(&direct, &dana, "");
    fake.leave(&direct, &omar);
    let error = chat.directory().get_conversation(&message).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Incomplete);
}

#[tokio::test]
async fn new_space_with_no_manager_is_not_taken_for_a_chat() {
    let Fixture { fake, dana, omar, ops, chat } = build_fixture();
    let [owner, priya] = ["owner", "priya"].map(|it| fake.person(it, &format!("{it}@example.com")));
    for members in [vec![&owner, &dana, &omar], vec![&owner, &dana, &omar, &priya]] {
        for (time, list_age) in [(fake.now() + ms(60_000), 0), (build_timestamp(0), 11_000)] {
            let directory = chat.directory();
            get_name_and_type(&directory, &fake.post(&ops, &omar, "")).await;
            tokio::time::pause();
            tokio::time::advance(ms(list_age)).await;
            tokio::time::resume();
            let space = fake.space("Launch", members.clone());
            fake.leave(&space, &owner);
            let message = fake.post_at(&space, &omar, "", time);
            assert_eq!(
                get_name_and_type(&directory, &message).await,
                ("Launch".into(), NamedSpace)
            );
        }
    }
}

#[tokio::test]
async fn space_joined_after_the_list_is_not_taken_for_a_chat() {
    let Fixture { fake, dana, omar, ops, chat } = build_fixture();
    let directory = chat.directory();
    get_name_and_type(&directory, &fake.post(&ops, &omar, "")).await;
    for (name, time) in [("History", build_timestamp(0)), ("Launch", fake.now() + ms(1000))] {
        let message = fake.post_at(&fake.space(name, [&omar, &dana]), &omar, "", time);
        assert_eq!(get_name_and_type(&directory, &message).await, (name.into(), NamedSpace));
    }
}

#[tokio::test]
async fn space_beyond_a_truncated_list_is_an_error_and_chats_are_still_named() {
    let Fixture { fake, dana, omar, chat, .. } = build_fixture();
    let spaces = Vec::from_iter((0..1000).map(|n| fake.space(&n.to_string(), [&dana, &omar])));
    let directory = chat.directory();
    let error = directory.get_conversation(&fake.post(&spaces[999], &omar, "")).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Incomplete);
    let message = fake.post(&fake.direct_message(&dana, &omar), &omar, "");
    assert_eq!(get_name_and_type(&directory, &message).await, ("Omar".into(), DirectMessage));
}

#[tokio::test]
async fn failed_lookup_is_an_error_and_is_repeated_only_if_transient() {
    for (tool, fault, kind, is_remembered) in [
        ("search_conversations", Fault::Status(503), ErrorKind::Unavailable, false),
        ("list_memberships", Fault::Status(503), ErrorKind::Unavailable, false),
        ("search_messages", Fault::Status(503), ErrorKind::Unavailable, false),
        ("list_memberships", Fault::Status(403), ErrorKind::PermissionDenied, true),
        ("list_memberships", Fault::Withhold, ErrorKind::Incomplete, true),
    ] {
        let Fixture { fake, dana, omar, .. } = Fixture::with_messages(1);
        let priya = fake.person("Priya", "priya@example.com");
        let message = fake.post(&fake.group_chat([&dana, &omar, &priya]), &dana, "");
        let directory = fake.builder(&dana).retry(Retry::off()).build().unwrap().directory();
        fake.script_for(tool, [fault]);
        assert_eq!(directory.get_conversation(&message).await.unwrap_err().kind(), kind);
        assert_eq!(directory.get_conversation(&message).await.is_err(), is_remembered, "{tool}");
    }
}

#[tokio::test]
async fn withheld_search_does_not_rule_out_a_direct_message() {
    let Fixture { fake, dana, omar, chat, .. } = build_fixture();
    let priya = fake.person("Priya", "priya@example.com");
    let group = fake.group_chat([&dana, &omar, &priya]);
    fake.leave(&group, &priya);
    fake.script_for("search_conversations", [Fault::None, Fault::Withhold]);
    let error = chat.directory().get_conversation(&fake.post(&group, &omar, "")).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Incomplete);
}

#[tokio::test]
async fn three_users_are_found_by_full_name_in_two_requests() {
    let Fixture { fake, dana, omar, ops, chat } = build_fixture();
    let [jose, sean] = [("José Díaz", "jose"), ("Sean O’Neil", "sean")]
        .map(|(name, id)| fake.person(name, &format!("{id}@example.com")));
    // The chats' messages are older than a page of the space's.
    for user in [&jose, &sean] {
        fake.post(&fake.direct_message(&dana, user), user, "hi");
    }
    (0..100).for_each(|n| _ = fake.post(&ops, &omar, n));
    let directory = chat.directory();
    let names = ["JOSE\u{301}  di\u{301}az", "@sean o'neil ", "omar", "Omar@example.com"];
    let users = try_join_all(names.map(|name| directory.find_user(name))).await.unwrap();
    assert_eq!((users, chat.request_count()), (vec![jose, sean, omar.clone(), omar], 2));
}

#[tokio::test]
async fn partial_or_shared_name_is_an_error_with_candidates_as_data() {
    let Fixture { fake, ops, chat, .. } = build_fixture();
    for (n, name) in ["Lee Kim", "lee kim", "Ana Kimura"].into_iter().enumerate() {
        let user = fake.person(name, &format!("p{n}@example.com"));
        fake.join(&ops, &user);
        fake.post(&ops, &user, "hi");
    }
    fake.script([Fault::EmptyPage, Fault::None, Fault::EmptyPage]);
    let directory = chat.directory();
    let cases = [
        ("Lee Kim", ErrorKind::InvalidRequest, 2),
        ("Ana", ErrorKind::NotFound, 1),
        ("Ana Kimora", ErrorKind::NotFound, 1),
        ("Kim", ErrorKind::NotFound, 3),
        ("Zed", ErrorKind::NotFound, 0),
        (" @", ErrorKind::InvalidRequest, 0),
    ];
    let results = join_all(cases.map(|(name, ..)| directory.find_user(name))).await;
    for ((name, kind, count), result) in cases.into_iter().zip(results) {
        let error = result.unwrap_err();
        assert_eq!((error.kind(), error.user_candidates().len()), (kind, count), "{name}");
        let text = format!("{error} {error:?} {directory:?}");
        assert!(["Kim", "Ana", "Zed", "p0@"].iter().all(|it| !text.contains(it)), "{text}");
    }
}

#[tokio::test]
async fn member_who_never_posted_is_found_once_seen_and_only_by_that_directory() {
    let fake = FakeChat::demo();
    let (maya, lee) = (fake.demo_user(), fake.person("Lee Kim", "lee@example.com"));
    let message = fake.post(&fake.direct_message(&maya, &lee), &maya, "hi");
    let chat = fake.client(&maya);
    let directory = chat.directory();
    directory.get_conversation(&message).await.unwrap();
    assert_eq!(directory.find_user("Lee Kim").await.unwrap(), lee);
    let other = chat.with_credentials(fake.credentials(&fake.user("omar@example.com")));
    assert_eq!(
        other.directory().find_user("Lee Kim").await.unwrap_err().kind(),
        ErrorKind::NotFound
    );
}

#[tokio::test]
async fn unknown_name_is_incomplete_if_recent_messages_were_withheld() {
    let fixture = Fixture::with_messages(1);
    fixture.fake.script([Fault::Withhold]);
    let directory = fixture.chat.directory();
    assert_eq!(directory.find_user("Lee Kim").await.unwrap_err().kind(), ErrorKind::Incomplete);
    assert_eq!(directory.find_user("Omar").await.unwrap(), fixture.omar);
}

#[tokio::test]
async fn member_who_never_posted_is_found_by_name_email_or_mentioned_id() {
    let Fixture { fake, ops, chat, .. } = build_fixture();
    let lee = fake.person("Lee Kim", "lee@example.com");
    let id = lee.user_id.as_ref().unwrap().as_str();
    fake.join(&ops, &lee);
    fake.join(&ops, &fake.person(id, "impostor@example.com"));
    let directory = chat.directory();
    for name in ["@lee  KIM", "Lee <LEE@example.com>", id] {
        assert_eq!(directory.find_member(&ops, name).await.unwrap(), lee, "{name}");
    }
    let error = directory.find_member(&ops, "nobody@example.com").await.unwrap_err();
    assert_eq!((error.kind(), chat.request_count()), (ErrorKind::NotFound, 1));
    assert_contains(error, "email address or id");
}

#[tokio::test]
async fn incomplete_member_list_resolves_an_email_address_and_no_name() {
    let Fixture { fake, ops, omar, chat, .. } = build_fixture();
    fake.script([Fault::Withhold]);
    let directory = chat.directory();
    for (name, candidate_count) in [("Omar", 1), ("lee@example.com", 0)] {
        let error = directory.find_member(&ops, name).await.unwrap_err();
        let outcome = (error.kind(), error.user_candidates().len());
        assert_eq!(outcome, (ErrorKind::Incomplete, candidate_count));
    }
    assert_eq!(directory.find_member(&ops, &omar.email).await.unwrap(), omar);
}

#[tokio::test]
async fn namesake_who_has_left_stops_being_a_candidate_after_five_minutes() {
    let fixture = build_fixture();
    let Fixture { fake, omar, ops, chat, .. } = &fixture;
    let namesake = fake.person("Omar", "other@example.com");
    fake.join(ops, &namesake);
    let [_, message] = [omar, &namesake].map(|user| fake.post(ops, user, "hi"));
    let directory = chat.directory();
    assert_eq!(directory.find_user("Omar").await.unwrap_err().user_candidates().len(), 2);
    fake.delete_message(&message);
    advance_clock(ms(301_000)).await;
    assert_eq!(&directory.find_user("Omar").await.unwrap(), omar);
}

#[tokio::test]
async fn email_address_is_looked_for_only_as_far_as_its_page() {
    let Fixture { fake, ops, chat, .. } = build_fixture();
    (0..1200).for_each(|n| fake.join(&ops, &fake.person("P", &format!("p{n}@example.com"))));
    let directory = chat.directory();
    for (email, request_count) in
        [("p3@example.com", 1), ("p120@example.com", 3), ("p60@example.com", 3)]
    {
        assert_eq!(directory.find_member(&ops, email).await.unwrap().email, email);
        assert_eq!(chat.request_count(), request_count);
    }
}

#[tokio::test]
async fn member_without_a_name_is_named_from_their_messages() {
    use crate::support::mock_server::{MockResponse, MockServer};
    use serde_json::json;

    let server = MockServer::start(|request, _| {
        MockResponse::data(match request.headers["mcp-name"].as_str() {
            "list_memberships" => json!({"memberships": [
                {"member": {"userId": "users/1", "email": "dana@example.com"}},
                {"member": {"userId": "users/903"}},
            ]}),
            "list_messages" => {
                json!({"messages": [{"sender": {"userId": "users/903", "displayName": "Vera"}}]})
            }
            _ => json!({}),
        })
    })
    .await;
    let chat = server
        .build_client()
        .with_credentials(Credentials::access_token(TOKEN).set_user_email("dana@example.com"));
    let conversation = chat.directory().describe_conversation(build_space_id()).await.unwrap();
    assert_eq!(
        (&*conversation.display_name, conversation.conversation_type),
        ("Vera", Some(DirectMessage))
    );
}

#[tokio::test]
async fn user_source_adds_candidates_under_the_same_rule() {
    let Fixture { omar, chat, .. } = Fixture::with_messages(1);
    let source = async |name: String| match name.as_str() {
        "Broken" => Err(Error::new(ErrorKind::Unavailable, "the directory is down")),
        _ => {
            Ok(Vec::from([("Lee Kim", "lee"), ("Omar", "omar"), ("Ana", "a1"), ("Ana", "a2")].map(
                |(name, id)| User::new().display_name(name).email(format!("{id}@example.com")),
            )))
        }
    };
    let directory = chat.directory().user_source(source);
    assert_eq!(directory.find_user("lee kim").await.unwrap().email, "lee@example.com");
    assert_eq!(directory.find_user("Omar").await.unwrap(), omar);
    for (name, expected) in [
        ("Lee", (ErrorKind::NotFound, 1)),
        ("Ana", (ErrorKind::InvalidRequest, 2)),
        ("Broken", (ErrorKind::Unavailable, 0)),
    ] {
        let error = directory.find_user(name).await.unwrap_err();
        assert_eq!((error.kind(), error.user_candidates().len()), expected, "{name}");
    }
}
