//! The toolkit's definitions, arguments and failures.

use chatmcp::{
    agent::Toolkit,
    jiff::{Timestamp, ToSpan, tz::TimeZone},
    *,
};
use serde_json::{Value, json};

use crate::support::{
    mock_server::{MockResponse, MockServer},
    toolkit::*,
    *,
};

#[test]
fn definitions_are_valid_plain_schemas_that_are_not_strict() {
    fn has_empty_object(schema: &Value) -> bool {
        let Some(fields) = schema.as_object() else { return false };
        let has_properties = schema["properties"].as_object().is_some_and(|it| !it.is_empty());
        (schema["type"] == "object" && !has_properties) || fields.values().any(has_empty_object)
    }
    let tools = build_toolkit(&Fixture::with_messages(0)).tools();
    assert_eq!(tools.len(), 14);
    for tool in &tools {
        assert!(jsonschema::draft202012::meta::is_valid(&tool.parameters), "{}", tool.name);
        assert!(!has_empty_object(&tool.parameters), "{}", tool.name);
        assert_eq!(json!(tool)["strict"], false);
    }
    let search = jsonschema::draft202012::new(&tools[0].parameters).unwrap();
    let request = SearchMessagesRequest::new(build_empty_query().keywords(["a"]).is_unread());
    assert!(search.is_valid(&json!(request.page_size(5))));
    assert!(!search.is_valid(&json!({"searchParameters": {"keywords": 5}})));
    let text = json!(tools).to_string();
    assert!(["$ref", "oneOf", "allOf", "anyOf"].iter().all(|word| !text.contains(word)));
}

#[test]
fn definitions_of_the_reads_and_a_send_take_at_most_800_tokens() {
    let kit = Toolkit::new(Fixture::with_messages(0).chat).allow(["send_message"]).unwrap();
    let text = json!(kit.tools()).to_string();
    let token_count = tiktoken_rs::o200k_base().unwrap().encode_ordinary(&text).len();
    assert!(token_count <= 800, "{token_count}");
}

#[tokio::test]
async fn search_arguments_are_normalized() {
    let fixture = Fixture::with_messages(1);
    let kit = build_toolkit(&fixture).time_zone(TimeZone::fixed(jiff::tz::offset(2)));
    let keywords = json!({"keywords": ["a", "404"]});
    for (given, expected) in [
        (json!(null), json!({})),
        (json!({"searchParameters": keywords.to_string()}), keywords.clone()),
        (json!(json!({"searchParameters": keywords}).to_string()), keywords.clone()),
        (json!({"keywords": ["a", 404], "searchParameters": {"pageSize": "7"}}), keywords.clone()),
        (json!({"keywords": r#"["a", 404]"#, "searchParameters": "null"}), keywords.clone()),
        (json!({"keywords": 404}), json!({"keywords": ["404"]})),
        (json!({"keywords": "none"}), json!({"keywords": ["none"]})),
        (
            json!({"conversationId": "null", "startTime": "None", "sender": "N/A", "pageToken": "undefined"}),
            json!({}),
        ),
        (json!({"sender": " OMAR "}), json!({"sender": "omar@example.com"})),
        (json!({"sender": "me"}), json!({"sender": "users/me"})),
        (
            json!({"pageSize": 0, "pageToken": "", "orderBy": "relevance_desc", "searchParameters": {
                "sender": null, "hasLink": "True", "isUnread": "false", "spaceDisplayNames": [""],
                "conversationTypes": "named_space", "startTime": "2026-12-01", "endTime": "2026-12-02 09:30",
            }}),
            json!({
                "hasLink": true, "conversationTypes": ["NAMED_SPACE"],
                "startTime": "2026-11-30T22:00:00Z", "endTime": "2026-12-02T07:30:00Z",
            }),
        ),
    ] {
        get_body(kit.call("search_messages", given.clone()).await);
        let sent = list_arguments(&fixture.fake, "search_messages").pop().unwrap();
        assert_eq!(sent, json!({"searchParameters": expected, "pageSize": 100}), "{given}");
    }
}

#[tokio::test]
async fn relative_day_means_its_start_in_the_toolkits_zone() {
    let fixture = Fixture::with_messages(0);
    // In this zone it is about noon, so the day cannot change during the test.
    let zone =
        TimeZone::fixed(jiff::tz::offset(12 - TimeZone::UTC.to_datetime(Timestamp::now()).hour()));
    let today = Timestamp::now().to_zoned_datetime(zone.clone()).start_of_day().unwrap();
    let kit = build_toolkit(&fixture).time_zone(zone);
    for (text, day_count) in [("today", 0), ("Yesterday", 1), ("3d ago", 3)] {
        get_body(
            kit.call("list_messages", json!({"conversationId": fixture.ops, "startTime": text}))
                .await,
        );
        let sent = list_arguments(&fixture.fake, "list_messages").pop().unwrap();
        assert_eq!(sent["startTime"], json!((&today - day_count.days()).timestamp()));
    }
}

#[tokio::test]
async fn conversations_and_threads_can_be_named_in_any_form() {
    let fixture = build_reported_fixture();
    let (ops, direct) = (&fixture.ops, fixture.fake.direct_message(&fixture.dana, &fixture.omar));
    let reply = fixture.fake.reply(&fixture.post_message("hi"), &fixture.omar, "again");
    let thread = reply.thread_id.as_ref().unwrap();
    let get_key = |id: &str| id.rsplit('/').next().unwrap().to_owned();
    let in_thread = json!({"conversationId": ops, "threadId": thread, "pageSize": 50});
    let in_direct = json!({"conversationId": direct, "pageSize": 50});
    let kit = build_toolkit(&fixture);
    for (given, expected) in [
        (json!({"conversationId": "ops", "threadId": get_key(thread.as_str())}), &in_thread),
        (json!({"conversationId": get_key(ops.as_str()), "threadId": thread}), &in_thread),
        (
            json!({"conversationId": ops, "threadId": get_key(reply.message_id.as_ref().unwrap().as_str())}),
            &in_thread,
        ),
        (json!({"threadId": thread.permalink()}), &in_thread),
        (json!({"conversationId": reply.permalink()}), &in_thread),
        (json!({"conversationId": reply.message_id}), &in_thread),
        (json!({"conversationId": thread}), &in_thread),
        (json!({"conversationId": "omar@example.com", "threadId": "null"}), &in_direct),
        (json!({"conversationId": "Omar"}), &in_direct),
    ] {
        get_body(kit.call("list_messages", given.clone()).await);
        assert_eq!(
            list_arguments(&fixture.fake, "list_messages").last(),
            Some(expected),
            "{given}"
        );
    }
}

#[tokio::test]
async fn rejected_arguments_cost_no_request_and_name_the_expected_form() {
    let fixture = Fixture::with_messages(0);
    let kit = Toolkit::new(fixture.chat.clone()).allow(WRITES).unwrap();
    let in_ops = |name: &str, value: Value| json!({"conversationId": "Ops", name: value});
    let thread = "spaces/S/threads/T";
    for (tool, given, expected) in [
        ("search", json!({}), "use one of search_messages,"),
        ("search_messages", json!("{broken"), "arguments: takes a JSON object"),
        ("search_messages", json!({"query": "a"}), "query: is not an argument; use keywords,"),
        ("search_messages", in_ops("keywords", json!({"a": 1})), "keywords: takes text"),
        ("search_messages", in_ops("isUnread", json!("yes")), "isUnread: takes true or false"),
        ("search_messages", in_ops("endTime", json!("01/02/2026")), "endTime: takes a date"),
        ("search_messages", in_ops("sender", json!("a@b.c, d@e.f")), "sender: is not one email"),
        ("search_messages", in_ops("orderBy", json!("newest")), "orderBy: takes one of"),
        ("search_messages", in_ops("pageToken", json!("made-up")), "pageToken: is not one that"),
        (
            "search_messages",
            json!({"keywords": "a", "searchParameters": {"keywords": "b"}}),
            "keywords: has another value in searchParameters",
        ),
        (
            "search_messages",
            json!({"sender": "Omar", "startTime": "today", "endTime": "today"}),
            "endTime: must be after",
        ),
        ("list_messages", json!({"conversationId": "null"}), "conversationId: is required"),
        (
            "list_messages",
            in_ops("pageSize", json!(51)),
            "pageSize: takes a whole number from 1 to 50",
        ),
        (
            "list_messages",
            in_ops("threadId", json!("#key")),
            "threadId: takes `spaces/ID/threads/ID`",
        ),
        ("list_messages", json!({"conversationId": thread, "threadId": "U"}), "threadId: differs"),
        ("get_notification_settings", json!({"threadId": "T"}), "threadId: takes"),
        ("send_message", in_ops("messageText", json!(" ")), "messageText: is required"),
        (
            "send_message",
            in_ops("messageText", json!("@[Omar] ".repeat(11))),
            "more than 10 mentions",
        ),
        ("add_reaction", json!({"messageId": "key", "emoji": "👍"}), "room/SPACE/THREAD/KEY"),
        (
            "mark_as_read",
            json!({"conversationIds": ["Ops", "spaces/S"], "threadIds": "T"}),
            "threadIds: takes",
        ),
        (
            "remove_membership",
            json!({"conversationId": thread, "memberId": "me"}),
            "names a thread",
        ),
        (
            "update_notification_settings",
            json!({"conversationId": thread, "muteSetting": "MUTED"}),
            "a thread has only followState",
        ),
    ] {
        let output = kit.call(tool, given).await;
        assert!(output.text.starts_with("[Failed: "), "{}", output.text);
        assert_contains(output.text, expected);
        assert_eq!(output.error.unwrap().kind(), ErrorKind::InvalidRequest);
    }
    assert_eq!(fixture.chat.request_count(), 0);
}

#[tokio::test]
async fn space_name_is_looked_up_once() {
    let fixture = Fixture::with_messages(1);
    let kit = build_toolkit(&fixture);
    for _ in 0..2 {
        get_body(kit.call("list_messages", json!({"conversationId": "Ops"})).await);
    }
    assert_eq!(fixture.fake.requests().len(), 3);
}

#[tokio::test]
async fn partial_name_gives_the_candidates() {
    let fixture = Fixture::with_messages(1);
    let kit = build_toolkit(&fixture);
    let output =
        kit.call("send_message", json!({"conversationId": "Op", "messageText": "hi"})).await;
    assert_contains(output.text, &format!("similar: {} > Ops", fixture.ops));
    let output = kit.call("search_messages", json!({"sender": "Oma"})).await;
    assert_contains(output.text, "person: Omar (omar@example.com)");
    assert_eq!(fixture.fake.messages(&fixture.ops).len(), 1);
}

#[tokio::test]
async fn failure_says_whether_to_retry_and_shows_no_hint() {
    let build_error = |text| MockResponse::tool_error(text, json!(null));
    for (response, expected) in [
        (MockResponse::empty(503), "You may try again"),
        (MockResponse::empty(429).with_header("Retry-After", "600"), "Try again in 600 s"),
        (
            build_error("Quota exceeded for limit 'Requests per day'").with_status(429),
            "They probably reset at 20",
        ),
        (build_error("Chat API has not been used in project 1"), "Do not try again"),
        (MockResponse::empty(401), "Do not try again"),
        (MockResponse::empty(403), "Do not try again"),
        (MockResponse::bytes("text/html", ["<html>".into()]).with_status(404), "not set up"),
        (MockResponse::tool_error("No", json!({"code": 404})), "only with another id"),
        (MockResponse::tool_error("Bad filter", json!({"code": 400})), "Chat said > Bad filter"),
        (build_error("Hm"), "try again once"),
    ] {
        let server = MockServer::start_scripted([response]).await;
        let output = Toolkit::new(server.build_client()).call("search_messages", json!({})).await;
        assert_contains(&output.text, expected);
        let hint = output.error.unwrap().hint().unwrap().to_owned();
        assert!(!output.text.contains(&hint) && !output.text.contains("project 1"));
    }
}

#[tokio::test]
async fn lookup_and_read_can_be_approved_in_sequence() {
    let fixture = Fixture::with_messages(1);
    fixture.fake.require_approval("search_conversations");
    fixture.fake.require_approval("search_messages");
    let (kit, arguments) = (build_toolkit(&fixture), json!({"conversationId": "Ops"}));
    let mut answer = None;
    for expected_tool in ["search_conversations", "search_messages"] {
        let error =
            kit.call_with_answer("search_messages", arguments.clone(), answer).await.error.unwrap();
        assert_eq!(error.approval_request().unwrap().tool, expected_tool);
        answer = error.approval_request().unwrap().choice("ALLOW_ONCE");
    }
    assert_contains(
        get_body(kit.call_with_answer("search_messages", arguments, answer).await),
        "> 0\n",
    );
}

#[tokio::test]
async fn read_of_several_approved_requests_needs_an_approver() {
    let fixture = Fixture::with_messages(250);
    fixture.fake.require_approval("search_messages");
    let (kit, arguments) = (build_toolkit(&fixture), json!({"orderBy": "CREATE_TIME_ASC"}));
    let error = kit.call("search_messages", arguments.clone()).await.error.unwrap();
    let answer = error.approval_request().unwrap().choice("ALLOW_ONCE");
    let error =
        kit.call_with_answer("search_messages", arguments.clone(), answer).await.error.unwrap();
    assert!(error.approval_request().is_none());
    assert_contains(error.hint().unwrap(), "approver");

    let chat = fixture.chat.with_approver(|request| async move { request.choice("ALLOW_ONCE") });
    assert_contains(get_body(Toolkit::new(chat).call("search_messages", arguments).await), "> 0\n");
}
