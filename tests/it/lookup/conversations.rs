//! Conversations by name.

use chatmcp::{
    testing::{FakeChat, Fault},
    *,
};
use serde_json::json;

use crate::support::{
    mock_server::{MockResponse, MockServer},
    *,
};

#[tokio::test]
async fn conversation_is_found_by_name_email_id_or_url_in_at_most_one_request() {
    let Fixture { fake, dana, omar, ops, chat } = Fixture::with_messages(0);
    let [release, russian, slash, _] =
        ["Release Team", "Отчёт", "CI/CD", "Ops Alerts"].map(|name| fake.space(name, [&dana]));
    let direct = fake.direct_message(&dana, &omar);
    let key = ops.as_str().trim_start_matches("spaces/");
    for (text, expected, request_count) in [
        ("Ops", &ops, 1),
        (" release TEAM\n", &release, 1),
        ("Release\u{a0} Team", &release, 1),
        ("ОТЧЁТ", &russian, 1),
        ("ci/cd", &slash, 1),
        ("Omar@example.com", &direct, 1),
        ("Omar <omar@example.com>", &direct, 1),
        (key, &ops, 1),
        (ops.as_str(), &ops, 0),
        (&format!("{ops}/threads/T"), &ops, 0),
        (&format!("chat.google.com/room/{key}/T/M?cls=10"), &ops, 0),
    ] {
        let initial_request_count = chat.request_count();
        let found = chat.find_conversation(text).await.unwrap();
        assert_eq!(
            (found.conversation_id.as_ref(), chat.request_count() - initial_request_count),
            (Some(expected), request_count),
            "{text}"
        );
    }
    assert_eq!(chat.find_conversation("omar@example.com").await.unwrap().display_name, "Omar");
}

#[tokio::test]
async fn partial_or_ambiguous_name_returns_error_with_candidates() {
    let Fixture { fake, dana, chat, .. } = Fixture::with_messages(0);
    ["Layoffs", "layoffs", "Layoffs EU"].iter().for_each(|name| _ = fake.space(name, [&dana]));
    for (text, kind, candidate_count) in [
        ("Layoffs", ErrorKind::InvalidRequest, 2),
        ("Layoffs E", ErrorKind::NotFound, 1),
        ("ProjectZeus", ErrorKind::NotFound, 0),
        ("#ops", ErrorKind::NotFound, 1),
        ("Opps", ErrorKind::NotFound, 0),
        ("Engineering", ErrorKind::NotFound, 0),
        ("omar@example.com", ErrorKind::NotFound, 0),
        ("https://example.com/room/A", ErrorKind::InvalidRequest, 0),
        (" ", ErrorKind::InvalidRequest, 0),
    ] {
        let error = chat.find_conversation(text).await.unwrap_err();
        assert_eq!((error.kind(), error.candidates().len()), (kind, candidate_count), "{text}");
        assert!(!format!("{error:?}").contains("ayoffs"));
    }
}

#[tokio::test]
async fn name_lookup_fails_on_incomplete_list() {
    let Fixture { fake, chat, .. } = Fixture::with_messages(0);
    fake.script([Fault::Withhold; 2]);
    let error = chat.find_conversation("Ops").await.unwrap_err();
    assert_eq!(
        (error.kind(), error.candidates().len(), chat.request_count()),
        (ErrorKind::Incomplete, 1, 2)
    );
}

#[tokio::test]
async fn name_is_found_in_any_equivalent_spelling() {
    for (name, typed, request_count) in [
        ("Café", "Cafe\u{301}", 1),
        ("Cafe\u{301}", "CAFÉ", 1),
        ("Dana’s team", "Dana's team", 1),
        ("❤\u{fe0f} Fans", "❤ fans", 1),
        ("Sales\u{3000}JP", "Sales JP", 2),
        ("Ｓａｌｅｓ", "sales", 2),
    ] {
        let Fixture { fake, dana, chat, .. } = Fixture::with_messages(0);
        let id = Some(fake.space(name, [&dana]));
        let found = chat.find_conversation(typed).await.unwrap();
        assert_eq!((&found.conversation_id, chat.request_count()), (&id, request_count), "{name}");
        assert_eq!(chat.directory().find(typed).await.unwrap().conversation_id, id);
        let kit = agent::Toolkit::new(chat);
        let output = kit.call("list_messages", json!({"conversationId": typed})).await;
        assert!(output.error.is_none(), "{}", output.text);
    }
}

#[tokio::test]
async fn two_spellings_of_one_name_are_ambiguous() {
    let Fixture { fake, dana, chat, .. } = Fixture::with_messages(0);
    ["Dana's", "Dana’s"].iter().for_each(|name| _ = fake.space(name, [&dana]));
    let error = chat.find_conversation("Dana's").await.unwrap_err();
    assert_eq!((error.kind(), error.candidates().len()), (ErrorKind::InvalidRequest, 2));
}

#[tokio::test]
async fn bare_id_resolves_only_if_the_conversation_is_readable() {
    let Fixture { fake, dana, omar, chat, .. } = Fixture::with_messages(0);
    let (direct, foreign) = (fake.direct_message(&dana, &omar), fake.space("Other", [&omar]));
    let get_key = |id: &ConversationId| id.as_str().replace("spaces/", "");
    let found = chat.find_conversation(get_key(&direct)).await.unwrap();
    assert_eq!((found.conversation_id, chat.request_count()), (Some(direct.clone()), 2));
    for text in ["Project_AAA".to_owned(), get_key(&foreign)] {
        assert_eq!(chat.find_conversation(&text).await.unwrap_err().kind(), ErrorKind::NotFound);
        assert_eq!(chat.directory().find(&text).await.unwrap_err().kind(), ErrorKind::NotFound);
    }
    fake.script_for("list_messages", [Fault::Status(503); 10]);
    assert!(chat.find_conversation(get_key(&direct)).await.unwrap_err().is_transient());
}

#[tokio::test]
async fn space_beyond_a_truncated_list_is_found_by_its_name() {
    let Fixture { fake, dana, chat, .. } = Fixture::with_messages(0);
    (0..1000).for_each(|n| _ = fake.space(&format!("Team {n}"), [&dana]));
    let last = Some(fake.space("Dana’s café", [&dana]));
    let found = chat.find_conversation("dana's cafe\u{301}").await.unwrap();
    assert_eq!((found.conversation_id, chat.request_count()), (last, 2));
    assert_eq!(chat.find_conversation("Absent").await.unwrap_err().kind(), ErrorKind::Incomplete);
}

#[tokio::test]
async fn directory_follows_page_tokens_and_empty_pages() {
    let server = MockServer::start(|request, _| {
        let token = request.get_arguments()["pageToken"].as_str().map(|it| it.parse().unwrap());
        let Some(page): Option<usize> = token else {
            return MockResponse::data(json!({"nextPageToken": "0"}));
        };
        let spaces = (page * 1000..(page + 1) * 1000).map(
            |n| json!({"conversationId": format!("spaces/S{n}"), "displayName": format!("Team {n}")}),
        );
        let token = if page < 9 { (page + 1).to_string() } else { String::new() };
        MockResponse::data(json!({"conversations": Vec::from_iter(spaces), "nextPageToken": token}))
    })
    .await;
    let directory = server.build_client().directory();
    for n in [9999, 0] {
        let found = directory.find(format!("team {n}")).await.unwrap();
        assert_eq!(found.conversation_id.unwrap(), format!("spaces/S{n}"));
    }
    assert_eq!(server.get_request_count(), 11);
}

#[tokio::test]
async fn directory_finds_a_space_that_was_joined_after_its_list() {
    let Fixture { fake, dana, chat, .. } = Fixture::with_messages(0);
    let directory = chat.directory();
    assert_eq!(directory.find("Launch").await.unwrap_err().kind(), ErrorKind::NotFound);
    let launch = Some(fake.space("Launch", [&dana]));
    advance_clock(ms(11_000)).await;
    assert_eq!(directory.find("Launch").await.unwrap().conversation_id, launch);
    assert_eq!(chat.request_count(), 2);
}

#[tokio::test]
async fn conversation_without_id_is_rejected_before_any_request() {
    let (chat, without_id) = (Fixture::with_messages(0).chat, Conversation::new());
    let errors = [
        chat.list_messages(&without_id).await.unwrap_err(),
        chat.list_memberships(&without_id).await.unwrap_err(),
        chat.mark_as_read(&without_id).await.unwrap_err(),
        chat.search_messages(build_empty_query().conversation_id(&without_id)).await.unwrap_err(),
    ];
    assert!(
        errors.iter().all(|error| error.kind() == ErrorKind::InvalidRequest)
            && chat.request_count() == 0
    );
}

#[tokio::test]
async fn reported_form_wraps_and_escapes_body_but_preserves_text() {
    let fixture = Fixture::with_messages(0);
    let sentences = "Ship 4.2 now! See https://example.com/a_b#c for the plan. ".repeat(5);
    let text = MessageText::new()
        .mention("dana@example.com")
        .text(format!(" {sentences}\nThanks"))
        .custom_emoji("ok");
    assert_eq!(fixture.post_message(&text).plaintext_body, text.to_string());

    fixture.fake.set_reported_form(true);
    let message = fixture.post_message(&text);
    assert_eq!(message.text(), format!("@Dana {}\nThanks:ok:", sentences.trim_end()));
    assert_eq!(message.mentions()[0].user, fixture.dana.user_id);
    assert!(message.links().iter().all(|link| link.url == "https://example.com/a_b#c"));
    assert_contains(&message.plaintext_body, r"4\.2 now\!");
    assert!(message.plaintext_body.lines().count() > 4);

    let found = fixture
        .chat
        .search_messages(build_empty_query().keywords(["4.2 now!"]).mentions_me())
        .await
        .unwrap();
    assert_eq!((found.messages.len(), &found.messages[0]), (2, &message));
    for message in [fixture.fake.reply(&message, &fixture.dana, "ok"), message] {
        let link = message.permalink().unwrap();
        assert_eq!((link.parse().ok(), link.parse().ok()), (message.message_id, message.thread_id));
    }
    let demo = FakeChat::demo();
    let mention = demo
        .client(&demo.demo_user())
        .search_messages(build_empty_query().mentions_me())
        .await
        .unwrap();
    assert!(mention.messages[0].text().starts_with("@Maya Chen can you"));
}

#[tokio::test]
async fn directory_finds_many_spaces_in_one_request() {
    let Fixture { fake, dana, omar, ops, chat } = Fixture::with_messages(0);
    let ids = Vec::from_iter((0..30).map(|n| fake.space(&format!("Équipe {n}"), [&dana])));
    let directory = chat.directory();
    for (n, id) in ids.into_iter().enumerate() {
        assert_eq!(
            directory.find(format!(" éQUIPE  {n}")).await.unwrap().conversation_id,
            Some(id)
        );
    }
    assert_eq!(directory.find(&ops).await.unwrap().display_name, "Ops");
    let error = directory.find("pe 2").await.unwrap_err();
    assert_eq!(
        (error.kind(), error.candidates().len(), chat.request_count()),
        (ErrorKind::NotFound, 11, 1)
    );

    let direct = fake.direct_message(&dana, &omar);
    assert_eq!(directory.find(&omar.email).await.unwrap().conversation_id, Some(direct));
}

#[tokio::test]
async fn directory_lookup_fails_on_incomplete_list() {
    let fixture = Fixture::with_messages(0);
    fixture.fake.script([Fault::Withhold]);
    fixture.fake.space("Ops", [&fixture.dana]);
    assert_eq!(fixture.chat.directory().find("Ops").await.unwrap_err().candidates().len(), 2);
    assert_eq!(fixture.chat.request_count(), 2);
}
