//! A request is caller input: its rules are checked before any I/O.

use chatmcp::*;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::support::*;

#[track_caller]
fn assert_rejected(request: impl Tool, field: &str) {
    let chat = create_builder("http://127.0.0.1:1/").build().unwrap();
    let error = block_on(chat.call(request).into_future()).err().unwrap();
    assert_eq!((error.kind(), chat.request_count()), (ErrorKind::InvalidRequest, 0), "{error}");
    assert_contains(error, field);
}

fn from_json<T: DeserializeOwned>(json: Value) -> T {
    serde_json::from_value(json).unwrap()
}

#[test]
fn search_request_is_validated() {
    let search = SearchMessagesRequest::new;
    assert_rejected(search(build_empty_query()).page_size(0), "pageSize");
    assert_rejected(search(build_empty_query()).page_size(101), "pageSize");
    assert_rejected(
        search(build_empty_query().is_unread()).order_by(OrderBy::RelevanceDesc),
        "orderBy",
    );
    assert_rejected(
        search(build_empty_query().start_time(build_timestamp(2)).end_time(build_timestamp(1))),
        "startTime",
    );
    assert_rejected(search(build_empty_query().keywords(["a", " \t"])), "keywords");
    assert_rejected(search(build_empty_query().space_display_names([""])), "spaceDisplayNames");
    assert_rejected(search(build_empty_query().sender("Dana")), "sender");
    assert_rejected(search(build_empty_query().sender("")), "sender");
    assert_rejected(
        search(build_empty_query().conversation_includes_user("Dana Levi")),
        "conversationIncludesUser",
    );
    assert_rejected(
        search(build_empty_query().extra_argument("isUnread", false)),
        "searchParameters.isUnread",
    );
    assert_rejected(search(build_empty_query()).extra_argument("pageSize", 5000), "pageSize");
}

#[test]
fn other_read_requests_are_validated() {
    let elsewhere: ThreadId = "spaces/B/threads/T".parse().unwrap();
    assert_rejected(ListMessagesRequest::new(build_space_id()).page_size(51), "pageSize");
    assert_rejected(ListMessagesRequest::new(build_space_id()).thread_id(&elsewhere), "threadId");
    assert_rejected(
        ListMessagesRequest::new(build_space_id())
            .start_time(build_timestamp(2))
            .end_time(build_timestamp(1)),
        "startTime",
    );
    assert_rejected(ListMembershipsRequest::new(build_space_id()).page_size(51), "pageSize");
    assert_rejected(SearchConversationsRequest::new().page_size(1001), "pageSize");
    assert_rejected(SearchConversationsRequest::new().participants(["users/1"]), "participants");
    assert_rejected(from_json::<GetNotificationSettingsRequest>(json!({})), "threadId");
    assert_rejected(
        from_json::<GetNotificationSettingsRequest>(
            json!({"conversationId": "S", "threadId": elsewhere}),
        ),
        "threadId",
    );
    assert_rejected(RawRequest::new("a_tool", json!([1])), "arguments");
    assert_rejected(RawRequest::new(" ", json!({})), "name");
}

#[test]
fn message_text_conversation_and_thread_are_validated() {
    let send = |text| SendMessageRequest::new(build_space_id(), text);
    let mentions =
        |count| (0..count).fold(MessageText::new(), |text, n| text.mention(format!("users/{n}")));
    for text in [
        MessageText::plain(" \n "),
        MessageText::plain("é".repeat(16_001)),
        MessageText::plain("*".repeat(16_001)),
        mentions(11),
        MessageText::markdown(mentions(11).to_string()),
        MessageText::new().mention("users/all"),
        MessageText::markdown(r#"<chat-user data-user="users/all"/>"#),
        MessageText::plain("hi").mention("a\"/><b@example.com"),
        MessageText::plain("hi").link("here", "javascript:alert(1)"),
        MessageText::plain("hi").citation("a b", "text"),
        MessageText::plain("hi").custom_emoji("\"/>"),
    ] {
        assert_rejected(send(text), "messageText");
    }
    for text in [
        MessageText::plain("é".repeat(16_000)),
        mentions(10),
        MessageText::markdown("`<users/all>` is rejected"),
    ] {
        send(text).validate().unwrap();
    }
    assert_rejected(
        build_hello_request().thread_id("spaces/B/threads/T".parse::<ThreadId>().unwrap()),
        "threadId",
    );
    assert_rejected(
        SendMessageRequest::reply_to(&ChatMessage::new(), MessageText::plain("hi")),
        "conversationId",
    );
}

#[test]
fn cards_and_citations_are_checked() {
    for cards in [
        vec![json!("card")],
        vec![json!({"text": "x".repeat(33_000)})],
        vec![json!({"sections": [{"widgets": [{"image": {}}]}]})],
        vec![json!({"name": "a"}), json!({"name": "a"})],
        vec![json!({"name": "a"}), json!({})],
    ] {
        assert_rejected(build_hello_request().cards(cards), "cards");
    }
    let source = || CitedSource::new("Title", "https://example.com");
    let cite = |id: &str| Citation::new(id, [source()]);
    assert_rejected(build_hello_request().inline_citations([cite("a"), cite("a")]), "unique");
    assert_rejected(
        build_hello_request().inline_citations([cite(&"a".repeat(64))]),
        "inlineCitations.id",
    );
    assert_rejected(
        build_hello_request().inline_citations([Citation::new("a", [])]),
        "citedSources",
    );
    assert_rejected(
        build_hello_request().inline_citations((0..21).map(|n| cite(&n.to_string()))),
        "inlineCitations",
    );
    assert_rejected(
        build_hello_request()
            .inline_citations([cite("a")])
            .footer_cited_sources(vec![source(); 50]),
        "limit is 50",
    );
    assert_rejected(
        build_hello_request().footer_cited_sources([CitedSource::new(" ", "https://example.com")]),
        "title",
    );
    assert_rejected(
        build_hello_request()
            .footer_cited_sources([CitedSource::new("Title", "ftp://example.com")]),
        "url",
    );
    assert_rejected(
        build_hello_request().footer_cited_sources([source().snippet("é".repeat(1001))]),
        "snippet",
    );
    assert_rejected(
        build_hello_request().footer_cited_sources([source().image_url("http://example.com")]),
        "imageUrl",
    );
    build_hello_request()
        .footer_cited_sources(vec![source().snippet("é".repeat(1000)); 50])
        .validate()
        .unwrap();
}

#[test]
fn illegal_combinations_that_only_json_can_write_are_checked() {
    let thread = "spaces/S/threads/T";
    assert_rejected(MarkAsReadRequest::new(), "conversationIds");
    assert_rejected(
        MarkAsReadRequest::new().conversation_ids(vec![build_space_id(); 11]),
        "conversationIds",
    );
    assert_rejected(
        from_json::<MarkAsReadRequest>(json!({"threadIds": vec![thread; 11]})),
        "threadIds",
    );
    assert_rejected(
        from_json::<MarkAsUnreadRequest>(json!({"lastReadTime": build_timestamp(0)})),
        "exactly one",
    );
    assert_rejected(
        from_json::<MarkAsUnreadRequest>(
            json!({"lastReadTime": build_timestamp(0), "conversationId": "S", "threadId": thread}),
        ),
        "exactly one",
    );
    for (arguments, field) in [
        (json!({"conversationId": "S"}), "notificationSetting"),
        (json!({"conversationId": "S", "followState": "FOLLOWED"}), "followState"),
        (json!({"threadId": thread}), "followState"),
        (
            json!({"threadId": thread, "followState": "FOLLOWED", "muteSetting": "MUTED"}),
            "muteSetting",
        ),
    ] {
        assert_rejected(from_json::<UpdateNotificationSettingsRequest>(arguments), field);
    }
}

#[test]
fn deserialising_rejects_unknown_keys_and_invalid_ids() {
    for (json, cause) in [
        (json!({"searchParameters": {"keyword": ["a"]}}), "keyword"),
        (json!({"searchParameters": {}, "limit": 5}), "limit"),
        (json!({"searchParameters": {}, "extra": {}}), "extra"),
        (json!({"searchParameters": {"conversationId": "the ops space"}}), "spaces/ID"),
        (json!({}), "searchParameters"),
    ] {
        assert_contains(serde_json::from_value::<SearchMessagesRequest>(json).unwrap_err(), cause);
    }
}

#[test]
fn deserialising_gives_what_the_setters_would() {
    let filters = json!({"sender": " a@example.com\n", "conversationId": " S ", "isUnread": false, "keywords": null});
    let request: SearchMessagesRequest =
        from_json(json!({"searchParameters": filters, "orderBy": null}));
    assert_eq!(
        json!(request),
        json!({"searchParameters": {"sender": "a@example.com", "conversationId": "spaces/S"}})
    );

    let send: SendMessageRequest =
        from_json(json!({"conversationId": "S", "messageText": "**hi**"}));
    assert_eq!(send.message_text, MessageText::new().bold("hi"));
}
