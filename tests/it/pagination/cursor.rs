//! Resuming a list from a `Cursor`.

use chatmcp::{testing::Fault, *};
use futures_util::StreamExt;
use proptest::prelude::*;
use serde_json::json;

use crate::support::{
    mock_server::{MockResponse, MockServer},
    *,
};

/// Every later release must deserialize cursors in this format.
const VERSION_1: &str = r#"{"version":1,
    "query":{"tool":"search_messages","arguments":{"searchParameters":{"keywords":["a"]}},
             "extraArguments":[{"view":"FULL"},{"hasAttachment":true}]},
    "position":{"pageToken":"p","delivered":["spaces/S/messages/x"],"finished":false,"incomplete":false}}"#;

#[tokio::test]
async fn version_1_cursor_migrates_and_resumes() {
    let server = MockServer::start_scripted([MockResponse::page(&["x", "y"], "")]).await;
    let cursor: Cursor<SearchMessagesRequest> = serde_json::from_str(VERSION_1).unwrap();
    let cursor = round_trip_json(&cursor);
    assert_eq!(collect_bodies(server.build_client().resume(cursor)).await, ["y"]);
    let expected = json!({"searchParameters": {"keywords": ["a"], "hasAttachment": true}, "view": "FULL", "pageSize": 100, "pageToken": "p"});
    assert_eq!(server.get_requests()[0].get_arguments(), expected);
}

#[tokio::test]
async fn version_1_cursor_of_memberships_repeats_no_member() {
    let stored = r#"{"position":{"delivered":["b19eec600e523a11"],"finished":false,"incomplete":false,"pageToken":""},
        "query":{"arguments":{"conversationId":"spaces/AAAA0000001"},"extraArguments":[{}],"tool":"list_memberships"},"version":1}"#;
    let dana = json!({"displayName": "Dana", "email": "dana@example.com", "userId": "users/100000000000000000001", "userType": "HUMAN"});
    let page = json!({"memberships": [{"fakeMember": dana, "fakeRole": "MANAGER"}, {"groupId": "groups/G"}]});
    let server = MockServer::start_scripted([MockResponse::data(page)]).await;
    let cursor: Cursor<ListMembershipsRequest> = serde_json::from_str(stored).unwrap();
    let rest: Vec<_> = server.build_client().resume(cursor).try_collect().await.unwrap();
    assert_eq!(rest, [Membership::new().group_id("groups/G".to_owned())]);
}

/// Every later release must deserialize cursors in this format. `delivered` is the message `x`.
const VERSION_2: &str = r#"{"version":2,
    "query":{"tool":"list_messages","arguments":{"conversationId":"spaces/S"},"extraArguments":[{}]},
    "position":{"pageToken":"p","maxTime":"2026-01-01T00:00:09Z","pageOffset":1,"delivered":"TjievB5_zNM","hasEvicted":true,
        "order":{"firstTime":"2026-01-01T00:01:00Z","lastTime":"2026-01-01T00:00:05Z","tieCount":1,"descentCount":55,"isUnordered":false},
        "finished":false,"withheld":false,"truncated":false}}"#;

#[tokio::test]
async fn version_2_cursor_round_trips_and_continues_by_time() {
    let rejection = MockResponse::tool_error("Invalid page token.", json!({"code": 400}));
    let server = MockServer::start_scripted([rejection, MockResponse::page(&["x", "y"], "")]).await;
    let cursor: Cursor<ListMessagesRequest> = serde_json::from_str(VERSION_2).unwrap();
    assert_eq!(json!(cursor), VERSION_2.parse::<serde_json::Value>().unwrap());
    assert_eq!(collect_bodies(server.build_client().resume(cursor)).await, ["y"]);
    let arguments = Vec::from_iter(server.get_requests().iter().map(|it| it.get_arguments()));
    assert_eq!(
        arguments,
        [
            json!({"conversationId": "spaces/S", "pageSize": 50, "endTime": build_timestamp(10), "pageToken": "p"}),
            json!({"conversationId": "spaces/S", "pageSize": 50, "endTime": build_timestamp(6)}),
        ]
    );
}

#[tokio::test]
async fn list_continues_at_2000_of_3000_after_its_page_token_expires() {
    let fixture = Fixture::with_messages(3000);
    let mut items = fixture.chat.list_messages(&fixture.ops).items();
    let before = collect_bodies(items.by_ref().take(2000)).await;
    let stored = json!(items.cursor()).to_string();
    assert!(stored.len() < 2000, "{stored}");
    fixture.fake.expire_page_tokens();
    let after = collect_bodies(
        fixture.chat.resume::<ListMessagesRequest>(serde_json::from_str(&stored).unwrap()),
    )
    .await;
    assert_eq!([before, after].concat(), build_descending_bodies(3000));
    // One request is rejected, and one message is read twice.
    assert_eq!(fixture.chat.request_count(), 62);
}

#[test]
fn invalid_or_mismatched_cursor_is_rejected() {
    let get_parse_error =
        |json: String| serde_json::from_str::<Cursor<SearchMessagesRequest>>(&json).unwrap_err();
    assert_contains(
        get_parse_error(VERSION_1.replace(r#""version":1"#, r#""version":3"#)),
        "version 3",
    );
    assert_contains(get_parse_error(VERSION_1.replace(r#""pageToken":"p","#, "")), "pageToken");

    let messages_cursor =
        json!(Fixture::with_messages(0).chat.list_messages(build_space_id()).items().cursor());
    assert_contains(
        serde_json::from_value::<Cursor<ListMembershipsRequest>>(messages_cursor).unwrap_err(),
        "list_messages",
    );
}

#[tokio::test]
async fn new_messages_cause_no_duplicates_after_resume() {
    for new_message_count in [1, 30, 70] {
        let fixture = Fixture::with_messages(60);
        let mut first = fixture.chat.list_messages(&fixture.ops).items();
        let before = collect_bodies(first.by_ref().take(40)).await;
        (60..60 + new_message_count).for_each(|n| _ = fixture.post_message(n));

        let after = collect_bodies(fixture.chat.resume(round_trip_json(&first.cursor()))).await;
        assert_eq!([before, after].concat(), build_descending_bodies(60));
    }
}

#[tokio::test]
async fn cursor_resumes_after_error() {
    let fixture = Fixture::with_messages(120);
    fixture.fake.script([Fault::None, Fault::Status(403)]);
    let mut items = fixture.chat.list_messages(&fixture.ops).items();
    let (before, error) = drain_stream(&mut items).await;
    assert!(error.is_some() && !items.cursor().is_finished());
    assert_eq!(
        [before, collect_bodies(fixture.chat.resume(round_trip_json(&items.cursor()))).await]
            .concat(),
        build_descending_bodies(120)
    );
}

#[tokio::test]
async fn finished_cursor_sends_no_request_and_preserves_incomplete_flag() {
    let fixture = Fixture::with_messages(3);
    fixture.fake.script([Fault::Withhold]);
    let mut items = fixture.chat.list_messages(&fixture.ops).items();
    drain_stream(&mut items).await;
    let cursor = round_trip_json(&items.cursor());
    assert!(cursor.is_finished() && cursor.is_incomplete());
    let (bodies, error) = drain_stream(fixture.chat.resume(cursor)).await;
    assert_eq!(
        (bodies.len(), error.unwrap().kind(), fixture.chat.request_count()),
        (0, ErrorKind::Incomplete, 1)
    );
}

#[tokio::test]
async fn expired_page_token_of_a_search_is_an_error_and_does_not_restart() {
    let fixture = Fixture::with_messages(110);
    let mut pages = fixture.chat.search_messages(build_empty_query()).pages();
    pages.try_next().await.unwrap();
    assert_eq!(
        collect_bodies(fixture.chat.resume(pages.cursor())).await,
        build_descending_bodies(10)
    );

    fixture.fake.expire_page_tokens();
    let (bodies, error) = drain_stream(fixture.chat.resume(pages.cursor())).await;
    assert_eq!((bodies.len(), error.unwrap().kind()), (0, ErrorKind::InvalidRequest));
}

#[tokio::test]
async fn items_without_id_resume_without_storing_text_in_cursor() {
    let server = MockServer::start_scripted([MockResponse::data(
        json!({"messages": [{"plaintextBody": "private"}, {"plaintextBody": "b"}]}),
    )])
    .await;
    let mut items = server.build_client().search_messages(build_empty_query()).items();
    items.next().await.unwrap().unwrap();
    let serialized = json!(items.cursor()).to_string();
    assert!(!serialized.contains("private") && !serialized.contains(TOKEN), "{serialized}");
    assert_eq!(
        collect_bodies(server.build_client().resume(round_trip_json(&items.cursor()))).await,
        ["b"]
    );
}

#[tokio::test]
async fn memberships_resume_without_known_id_field() {
    let fixture = Fixture::with_messages(0);
    let mut members = fixture.chat.list_memberships(&fixture.ops).items();
    let first = members.try_next().await.unwrap().unwrap();
    let rest: Vec<_> =
        fixture.chat.resume(round_trip_json(&members.cursor())).try_collect().await.unwrap();
    assert!(rest.len() == 1 && rest[0] != first);
}

proptest! {
    #![proptest_config(build_proptest_config(48))]

    #[test]
    fn resuming_at_any_positions_has_no_gaps_or_duplicates(
        message_count in 0..40u64,
        page_size in 1..12u32,
        stops in prop::collection::vec((0..15usize, any::<bool>(), any::<bool>()), 0..8),
    ) {
        let fixture = Fixture::with_messages(message_count);
        let actual = block_on(async {
            let mut cursor = fixture.chat.list_messages(ListMessagesRequest::new(&fixture.ops).page_size(page_size)).items().cursor();
            let mut actual = Vec::new();
            for (count, by_limit, empty_page) in stops {
                fixture.fake.script(empty_page.then_some(Fault::EmptyPage));
                let mut items = fixture.chat.resume(cursor).limit(if by_limit { count } else { usize::MAX });
                actual.extend(collect_bodies(items.by_ref().take(count)).await);
                cursor = round_trip_json(&items.cursor());
                assert!(!cursor.is_finished() || actual.len() as u64 == message_count);
            }
            [actual, collect_bodies(fixture.chat.resume(cursor)).await].concat()
        });
        prop_assert_eq!(actual, build_descending_bodies(message_count));
    }
}

#[tokio::test]
async fn deduplicated_item_is_not_emitted_after_resume() {
    let server = MockServer::start_scripted([
        MockResponse::page(&["a", "b"], "t"),
        MockResponse::page(&["b", "c", "d"], ""),
    ])
    .await;
    let mut items = server.build_client().search_messages(build_empty_query()).items().limit(3);
    assert_eq!(collect_bodies(&mut items).await, ["a", "b", "c"]);
    assert_eq!(
        collect_bodies(server.build_client().resume(round_trip_json(&items.cursor()))).await,
        ["d"]
    );
}

#[test]
fn version_1_cursor_keeps_its_offset_and_flags() {
    for flag in [false, true] {
        let stored = VERSION_1.replace("false", &flag.to_string());
        let cursor: Cursor<SearchMessagesRequest> = serde_json::from_str(&stored).unwrap();
        assert_eq!((cursor.is_finished(), cursor.is_incomplete()), (flag, flag));
        let position = &json!(cursor)["position"];
        assert_eq!([&position["pageOffset"], &position["hasEvicted"]], [&json!(1), &json!(true)]);
    }
}

#[tokio::test]
async fn invalid_argument_after_a_resume_is_a_rejected_page_token() {
    let rejection = MockResponse::tool_error("Invalid argument.", json!({"code": 400}));
    let server = MockServer::start_scripted([rejection]).await;
    let cursor: Cursor<SearchMessagesRequest> = serde_json::from_str(VERSION_1).unwrap();
    let (_, error) = drain_stream(server.build_client().resume(cursor)).await;
    assert!(error.unwrap().is_page_token_refused());
}

#[tokio::test]
async fn limit_after_a_resume_inside_a_page_takes_one_request() {
    let fixture = Fixture::with_messages(60);
    let mut items = fixture.chat.list_messages(&fixture.ops).items();
    collect_bodies(items.by_ref().take(10)).await;
    // A stream that was never polled has the cursor that it was given.
    let cursor = fixture.chat.resume(items.cursor()).cursor();
    let bodies = collect_bodies(fixture.chat.resume(cursor).limit(5)).await;
    assert_eq!(bodies, build_descending_bodies(50)[..5]);
    assert_eq!(fixture.get_page_sizes(), [50, 15]);
}

#[tokio::test]
async fn cursor_records_whether_it_has_forgotten_ids() {
    let fixture = Fixture::with_messages(200);
    for (item_count, expected) in [(100, false), (101, true), (150, true)] {
        let mut items = fixture.chat.list_messages(&fixture.ops).items();
        collect_bodies(items.by_ref().take(item_count)).await;
        for cursor in [items.cursor(), fixture.chat.resume(items.cursor()).cursor()] {
            assert_eq!(json!(cursor)["position"]["hasEvicted"], expected, "{item_count}");
        }
    }
}

#[tokio::test]
async fn resumed_list_drops_a_shifted_page_of_forgotten_messages() {
    let pages = [MockResponse::timed_page([50, 49, 48], "q"), MockResponse::timed_page([4], "")];
    let server = MockServer::start_scripted(pages).await;
    let stored = VERSION_2.replace(r#""2026-01-01T00:00:09Z""#, "null");
    let cursor: Cursor<ListMessagesRequest> = serde_json::from_str(&stored).unwrap();
    assert_eq!(collect_bodies(server.build_client().resume(cursor)).await, ["4"]);
}

#[tokio::test]
async fn resumed_list_keeps_a_message_at_its_time_bound() {
    let server = MockServer::start_scripted([MockResponse::timed_page([5, 4], "")]).await;
    let stored = VERSION_2.replace("00:00:09Z", "00:00:05Z");
    let cursor: Cursor<ListMessagesRequest> = serde_json::from_str(&stored).unwrap();
    assert_eq!(collect_bodies(server.build_client().resume(cursor)).await, ["5", "4"]);
}
