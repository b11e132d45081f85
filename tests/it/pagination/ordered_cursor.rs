//! Resuming a read in time order from an `OrderedCursor`.

use chatmcp::{testing::Fault, *};
use futures_util::StreamExt;
use serde_json::json;

use crate::support::{
    mock_server::{MockResponse, MockServer},
    *,
};

/// Every later release must deserialize cursors in this format.
const VERSION_1: &str = r#"{"version":1,
    "query":{"tool":"list_messages","arguments":{"conversationId":"spaces/S"},"extraArguments":[{"view":"FULL"}]},
    "direction":"newestFirst","time":"2026-01-01T00:00:05Z","ids":["spaces/S/messages/b"],
    "finished":false,"incomplete":false}"#;

#[tokio::test]
async fn version_1_cursor_round_trips_and_resumes_inside_a_tie() {
    let messages = [("z", 6), ("b", 5), ("a", 5), ("y", 4)].map(|(id, second)| {
        json!({"messageId": format!("spaces/S/messages/{id}"), "plaintextBody": id, "createTime": build_timestamp(second)})
    });
    let server =
        MockServer::start_scripted([MockResponse::data(json!({"messages": messages}))]).await;
    let cursor: OrderedCursor = serde_json::from_str(VERSION_1).unwrap();
    assert_eq!(json!(cursor), VERSION_1.parse::<serde_json::Value>().unwrap());
    assert_eq!(
        (cursor.conversation_id(), cursor.time()),
        (Some(build_space_id()), Some(build_timestamp(5)))
    );
    assert_eq!(
        collect_bodies(server.build_client().resume_ordered_items(cursor)).await,
        ["a", "y"]
    );
    let expected = json!({"conversationId": "spaces/S", "endTime": build_timestamp(6), "pageSize": 50, "view": "FULL"});
    assert_eq!(server.get_requests()[0].get_arguments(), expected);
}

#[test]
fn cursor_with_a_missing_field_or_a_later_version_is_rejected() {
    let stored: serde_json::Value = VERSION_1.parse().unwrap();
    for key in stored.as_object().unwrap().keys() {
        let mut damaged = stored.clone();
        damaged.as_object_mut().unwrap().remove(key);
        assert_contains(serde_json::from_value::<OrderedCursor>(damaged).unwrap_err(), key);
    }
    let later = VERSION_1.replace(r#""version":1"#, r#""version":2"#);
    assert_contains(serde_json::from_str::<OrderedCursor>(&later).unwrap_err(), "version 2");
}

#[tokio::test]
async fn export_finishes_at_one_request_a_day_although_tokens_expire() {
    let fixture = Fixture::with_messages(1000);
    let mut cursor = fixture.chat.list_messages(&fixture.ops).newest_first().cursor();
    let mut bodies = Vec::new();
    while !cursor.is_finished() {
        assert!(fixture.chat.request_count() < 21);
        let chat = fixture.chat.with_daily_limit(DailyLimit::new(1));
        let mut messages = chat.resume_ordered_items(round_trip_json(&cursor));
        let (new_bodies, error) = drain_stream(&mut messages).await;
        cursor = messages.cursor();
        assert_eq!(error.is_some_and(|error| error.is_daily_limit()), !cursor.is_finished());
        bodies.extend(new_bodies);
        fixture.post_message("new");
        fixture.fake.expire_page_tokens();
    }
    assert_eq!(bodies, build_descending_bodies(1000));
}

#[tokio::test]
async fn finished_cursor_sends_no_request_and_stays_incomplete() {
    let fixture = Fixture::with_messages(3);
    fixture.fake.script([Fault::Withhold]);
    let mut messages = fixture.chat.list_messages(&fixture.ops).oldest_first();
    drain_stream(&mut messages).await;
    let cursor = round_trip_json(&messages.cursor());
    assert!(cursor.is_finished() && cursor.is_incomplete());
    let (bodies, error) = drain_stream(fixture.chat.resume_ordered_items(cursor)).await;
    assert_eq!(
        (bodies.len(), error.unwrap().kind(), fixture.chat.request_count()),
        (0, ErrorKind::Incomplete, 1)
    );
}

#[tokio::test]
async fn messages_without_a_time_resume_at_any_position() {
    let messages = json!([{"plaintextBody": "private"}, {"plaintextBody": "b"}, {"plaintextBody": "c", "createTime": build_timestamp(0)}]);
    let server =
        MockServer::start_scripted([MockResponse::data(json!({"messages": messages}))]).await;
    let chat = server.build_client();
    for read in
        [Call::<SearchMessagesRequest>::newest_first, Call::<SearchMessagesRequest>::oldest_first]
    {
        let expected = collect_bodies(read(chat.search_messages(build_empty_query()))).await;
        for count in 0..=3 {
            let mut messages = read(chat.search_messages(build_empty_query()));
            let first = collect_bodies(messages.by_ref().take(count)).await;
            assert!(!json!(messages.cursor()).to_string().contains("private"));
            let rest =
                collect_bodies(chat.resume_ordered_items(round_trip_json(&messages.cursor())))
                    .await;
            assert_eq!(([first, rest].concat(), expected.len()), (expected.clone(), 3));
        }
    }
}

#[tokio::test]
async fn oldest_first_resumes_at_its_time_and_is_complete() {
    let fixture = Fixture::with_messages(200);
    let mut stream = fixture.chat.list_messages(&fixture.ops).oldest_first();
    collect_bodies(stream.by_ref().take(190)).await;
    assert!(!stream.cursor().is_incomplete());
    let request_count = fixture.chat.request_count();
    let bodies = collect_bodies(fixture.chat.resume_ordered_items(stream.cursor())).await;
    assert_eq!(bodies, build_ascending_bodies(200)[190..]);
    assert_eq!(fixture.chat.request_count(), request_count + 1);
}
