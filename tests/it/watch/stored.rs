//! Stored checkpoints of every version, as literal copies. They must open in every later release.

use chatmcp::{Checkpoint, jiff::Timestamp};
use serde_json::{Value, json};

use crate::support::{
    mock_server::{MockResponse, MockServer},
    *,
};

const SPACE: &str = "spaces/AAAA0000001";

/// What a checkpoint yields from messages with these times. Each body is its message's index.
async fn resume_and_poll(stored: &Value, times: impl IntoIterator<Item = Timestamp>) -> Vec<u64> {
    let times = Vec::from_iter(times);
    let messages = Vec::from_iter(times.iter().enumerate().rev().map(|(index, time)| {
        let id = format!("{SPACE}/messages/m{index:010}");
        json!({"messageId": id, "createTime": time, "plaintextBody": index.to_string()})
    }));
    let spaces = json!([{"conversationId": SPACE, "lastActiveTimestamp": times.last()}]);
    let server = MockServer::start(move |request, _| match request.headers["mcp-name"].as_str() {
        "search_conversations" => MockResponse::data(json!({"conversations": spaces})),
        _ => MockResponse::data(json!({"messages": messages})),
    })
    .await;
    let checkpoint: Checkpoint = serde_json::from_value(stored.clone()).unwrap();
    assert_eq!(round_trip_json(&checkpoint), checkpoint);
    let mut watch = server.build_client().resume_watch(checkpoint).every(ms(0));
    let bodies = poll_watch(&mut watch).await;
    assert_eq!(poll_watch(&mut watch).await, [""; 0]);
    bodies.iter().map(|body| body.parse().unwrap()).collect()
}

fn build_version_1() -> Value {
    json!({
        "version": 1,
        "query": {"tool": "list_messages", "arguments": {"conversationId": SPACE}, "extraArguments": [{}]},
        "every": {"secs": 60, "nanos": 0},
        "overlap": {"secs": 300, "nanos": 0},
        "settled": "2026-01-01T00:00:01Z",
        "onLocalClock": false,
        "seen": {"spaces/AAAA0000001/messages/m0000000002": "2026-01-01T00:00:02Z"},
    })
}

#[tokio::test]
async fn version_1_resumes_exactly() {
    assert_eq!(resume_and_poll(&build_version_1(), (0..4).map(build_timestamp)).await, [1, 3]);
}

#[tokio::test]
async fn version_1_before_its_first_poll_starts_on_the_local_clock() {
    let fixture = Fixture::with_messages(4);
    fixture.fake.set_clock_offset(chatmcp::jiff::SignedDuration::from_hours(-1));
    let mut stored = build_version_1();
    stored["onLocalClock"] = json!(true);
    stored["settled"] = json!(Timestamp::now());
    stored["seen"] = json!({});
    fixture.post_message("new");
    let mut watch = fixture.chat.resume_watch(serde_json::from_value(stored).unwrap());
    assert_eq!(poll_watch(&mut watch).await, ["new"]);
}

#[tokio::test]
async fn version_2_of_many_conversations_resumes_exactly() {
    let stored = json!({
        "version": 2,
        "every": {"secs": 60, "nanos": 0},
        "overlap": {"secs": 300, "nanos": 0},
        "polledAt": "2026-01-01T00:00:05Z",
        "conversations": {
            "entries": {"spaces/AAAA0000001": {
                "settled": "2026-01-01T00:00:01Z",
                "seen": {"spaces/AAAA0000001/messages/m0000000002": "2026-01-01T00:00:02Z"},
                "isOwed": true, "isLost": true, "awaited": "2026-01-01T00:00:03Z", "awaitedSince": "2026-01-01T00:00:03Z",
            }},
            "joinedFrom": "2026-01-01T00:00:00Z", "pollsSinceTurn": 2, "lastTurn": "",
        },
    });
    assert_eq!(resume_and_poll(&stored, (0..4).map(build_timestamp)).await, [1, 3]);
}

#[tokio::test]
async fn version_2_starts_an_unknown_space_at_its_stored_time() {
    let mut stored = json!({
        "conversations": {"entries": {}, "joinedFrom": "2026-01-01T00:00:02Z", "lastTurn": "", "pollsSinceTurn": 0},
        "every": {"nanos": 0, "secs": 60}, "overlap": {"nanos": 0, "secs": 300}, "version": 2,
    });
    assert_eq!(resume_and_poll(&stored, (0..4).map(build_timestamp)).await, [2, 3]);
    stored["start"] = json!({"began": "2026-01-01T00:00:02Z"});
    assert_eq!(resume_and_poll(&stored, (0..4).map(build_timestamp)).await, [2, 3]);
}

/// 0.2.0 stored these after 22 of 40 messages, of which four share each second.
#[tokio::test]
async fn version_2_from_the_middle_of_a_burst_resumes_exactly() {
    for stored in [
        include_str!("../stored/0.2.0/checkpoint_2_query_in_burst.json"),
        include_str!("../stored/0.2.0/checkpoint_2_spaces_in_burst.json"),
    ] {
        let times = (0..40).map(|index| build_timestamp(index / 4));
        let actual = resume_and_poll(&serde_json::from_str(stored).unwrap(), times).await;
        assert_eq!(actual, Vec::from_iter(22..40));
    }
}

#[tokio::test]
async fn version_2_summary_before_later_ids_yields_its_own_message() {
    let stored = include_str!("../stored/0.2.0/checkpoint_2_query_in_burst.json");
    let mut stored: Value = serde_json::from_str(stored).unwrap();
    stored["seen"] = json!({"spaces/AAAA0000001/messages/m0000000023": "2026-01-01T00:00:05Z"});
    let times = (0..25).map(|index| build_timestamp(index / 4));
    assert_eq!(resume_and_poll(&stored, times).await, [21, 22, 24]);
}

#[test]
fn migration_applies_the_default_budget_only_to_the_default_interval() {
    for (seconds, expected) in [(60, json!(null)), (20, json!({"secs": 20, "nanos": 0}))] {
        let mut stored = build_version_1();
        stored["every"]["secs"] = json!(seconds);
        let migrated = json!(serde_json::from_value::<Checkpoint>(stored).unwrap());
        assert_eq!(migrated["settings"]["every"], expected);
    }
}

fn build_version_3() -> Value {
    json!({
        "version": 3,
        "settings": {"every": null, "overlap": {"secs": 300, "nanos": 0}, "dailyRequestBudget": 2000},
        "start": {"time": "2026-01-01T00:00:00Z", "minTime": "2026-01-01T00:00:00Z"},
        "lastPoll": {"time": "2026-01-01T00:00:05Z", "requestCount": 2},
        "query": null,
        "position": {},
        "conversations": {
            "entries": {"spaces/AAAA0000001": {
                "position": {
                    "watermark": "2026-01-01T00:00:01Z",
                    "seen": {"spaces/AAAA0000001/messages/m0000000002": "2026-01-01T00:00:02Z"},
                },
                "hint": "2026-01-01T00:00:02Z", "poll": 1,
            }},
            "spaceDiscovery": {
                "clocks": {"local": "2026-01-01T00:00:05Z", "date": "2026-01-01T00:00:05Z"},
                "minWatermark": "2025-12-31T23:55:05Z",
            },
            "pollCount": 1, "wasOverlapRead": false,
        },
    })
}

#[tokio::test]
async fn version_3_resumes_exactly_with_its_settings() {
    let mut stored = build_version_3();
    let migrated = json!(serde_json::from_value::<Checkpoint>(stored.clone()).unwrap());
    assert_eq!(migrated["settings"], stored["settings"]);
    stored["settings"]["dailyRequestBudget"] = json!(null);
    assert_eq!(resume_and_poll(&stored, (0..4).map(build_timestamp)).await, [1, 3]);
}

#[tokio::test]
async fn version_3_of_all_conversations_keeps_its_search_for_chats() {
    let fixture = Fixture::with_messages(0);
    let direct = fixture.fake.direct_message(&fixture.dana, &fixture.omar);
    (0..4).for_each(|n| _ = fixture.fake.post_at(&direct, &fixture.omar, n, build_timestamp(n)));
    let mut stored = build_version_3();
    stored["settings"]["dailyRequestBudget"] = json!(null);
    stored["position"] = json!({"watermark": "2026-01-01T00:00:02Z"});
    stored["query"] = json!({
        "tool": "search_messages", "extraArguments": [{}, {}],
        "arguments": {"searchParameters": {"conversationTypes": ["DIRECT_MESSAGE", "GROUP_CHAT"]}},
    });
    let mut watch = fixture.chat.resume_watch(serde_json::from_value(stored).unwrap());
    assert_eq!(poll_watch(&mut watch).await, ["2", "3"]);
}

#[tokio::test]
async fn version_3_whose_start_was_not_final_misses_and_repeats_nothing() {
    // The local clock was an hour fast; `Date` was an hour fast; and a message had bounded the start.
    for (time, local, max_start) in [(1, 3601, 3601), (3601, 1, 3601), (3601, 3601, 1)] {
        let mut stored = build_version_3();
        stored["settings"]["dailyRequestBudget"] = json!(null);
        stored["start"] = json!({
            "time": build_timestamp(time), "minTime": "2025-12-30T00:00:01Z",
            "estimates": {"local": build_timestamp(local), "byDate": [build_timestamp(time)], "lowerBound": null},
        });
        stored["conversations"]["entries"][SPACE]["position"] = json!({
            "maxStart": build_timestamp(max_start),
            "seen": {"spaces/AAAA0000001/messages/m0000000002": "2026-01-01T00:00:02Z"},
        });
        assert_eq!(resume_and_poll(&stored, (0..4).map(build_timestamp)).await, [1, 3]);
    }
}

#[tokio::test]
async fn version_4_opens_unchanged() {
    let stored = json!({
        "version": 4,
        "settings": {"every": null, "overlap": {"secs": 300, "nanos": 0}, "dailyRequestBudget": null},
        "start": {"given": "2026-01-01T00:00:00Z"},
        "lastPoll": {"time": "2026-01-01T00:00:05Z", "requestCount": 2},
        "query": null,
        "position": {},
        "conversations": {
            "entries": build_version_3()["conversations"]["entries"],
            "watchesAllSpaces": true,
            "lastCompleteList": {"serverTime": "2026-01-01T00:00:05Z", "date": "2026-01-01T00:00:05Z"},
            "chatSearch": {"position": {"watermark": "2026-01-01T00:00:09Z"}, "completedWatermark": null},
            "spaceSearch": null,
            "pollCount": 1, "wasOverlapRead": false,
        },
    });
    assert_eq!(json!(serde_json::from_value::<Checkpoint>(stored.clone()).unwrap()), stored);
    assert_eq!(resume_and_poll(&stored, (0..4).map(build_timestamp)).await, [1, 3]);
}

#[test]
fn unknown_version_or_missing_field_is_an_error() {
    let mut stored = build_version_1();
    stored["version"] = json!(5);
    assert_contains(serde_json::from_value::<Checkpoint>(stored).unwrap_err(), "version 5");
    for field in ["query", "every", "overlap", "settled", "seen"] {
        let mut stored = build_version_1();
        stored.as_object_mut().unwrap().remove(field);
        assert!(serde_json::from_value::<Checkpoint>(stored).is_err(), "{field}");
    }
}
