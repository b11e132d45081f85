//! `DailyLimit`, gates, and the fake's quotas.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use chatmcp::{jiff::SignedDuration, testing::Fault, *};
use futures_util::future::join_all;
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn daily_limit_counts_every_request_and_rejects_excess() {
    let (fixture, limit) = (Fixture::with_messages(500), DailyLimit::new(6));
    let chat = fixture.chat.with_daily_limit(limit.clone()).with_daily_limit(limit.clone());
    fixture.fake.require_approval("send_message");
    fixture.fake.script([Fault::Status(429)]);
    let approving_client =
        chat.with_approver(|request| async move { request.choice("ALLOW_ONCE") });
    approving_client.send_message(build_send_request(&fixture.ops, "hi")).await.unwrap();
    assert_eq!(limit.used(), 3);

    let (bodies, error) = drain_stream(chat.list_messages(&fixture.ops).items()).await;
    let error = error.unwrap();
    assert_eq!(
        (bodies.len(), error.kind(), error.is_daily_limit()),
        (150, ErrorKind::RateLimited, true)
    );
    assert!((86_390..=87_300).contains(&error.retry_after().unwrap().as_secs()));
    assert!(
        !chat
            .send_message(build_send_request(&fixture.ops, "hi"))
            .await
            .unwrap_err()
            .may_have_been_applied()
    );
    assert_eq!((limit.used(), fixture.fake.requests().len()), (6, 6));
}

#[tokio::test(flavor = "multi_thread")]
async fn per_user_limit_caps_usage_of_project_limit() {
    let (fixture, project_limit) = (Fixture::with_messages(0), DailyLimit::new(15));
    let base = fixture.chat.with_daily_limit(project_limit.clone());
    for expected in [10, 5] {
        let user_limit = DailyLimit::new(10);
        let chat = base.with_daily_limit(user_limit.clone());
        let calls =
            (0..40).map(|_| tokio::spawn(chat.search_messages(build_empty_query()).into_future()));
        let success_count = join_all(calls).await.into_iter().flatten().flatten().count();
        assert_eq!((success_count, user_limit.used() as usize), (expected, expected));
    }
    assert_eq!((project_limit.used(), fixture.chat.request_count()), (15, 15));
}

/// Every later release must deserialize daily limits in this format.
#[test]
fn version_1_daily_limit_deserializes_without_expired_buckets() {
    let now = jiff::Timestamp::now().as_second();
    let mut serialized =
        json!({"version": 1, "limit": 9, "buckets": [[now - 1, 100], [now + 3600, 4]]});
    let limit: DailyLimit = serde_json::from_value(serialized.clone()).unwrap();
    assert_eq!((limit.limit(), limit.used()), (9, 4));
    assert_eq!(json!(limit), json!({"version": 1, "limit": 9, "buckets": [[now + 3600, 4]]}));
    serialized["version"] = json!(2);
    assert_contains(serde_json::from_value::<DailyLimit>(serialized).unwrap_err(), "version 2");
}

#[tokio::test]
async fn gates_run_before_each_request_innermost_first() {
    let (fixture, gate_calls) = (Fixture::with_messages(0), Arc::new(Mutex::new(Vec::new())));
    let add_gate = |chat: &Client, name: &'static str| {
        let gate_calls = Arc::clone(&gate_calls);
        chat.with_gate(move |tool| {
            gate_calls.lock().unwrap().push(format!("{name} {tool}"));
            async move { if tool == "mark_as_read" { Err(Error::daily_limit(ms(5))) } else { Ok(()) } }
        })
    };
    let limit = DailyLimit::new(2);
    let chat =
        add_gate(&add_gate(&fixture.chat, "project"), "user").with_daily_limit(limit.clone());
    assert!(chat.mark_as_read(&fixture.ops).await.unwrap_err().is_daily_limit());
    fixture.fake.script([Fault::Status(503)]);
    chat.list_tools().await.unwrap();
    chat.list_tools().await.unwrap_err();
    let list_tools_calls = ["user tools/list", "project tools/list"].repeat(2);
    assert_eq!(
        *gate_calls.lock().unwrap(),
        [&["user mark_as_read"], &list_tools_calls[..]].concat()
    );

    let blocked_client = fixture
        .fake
        .builder(&fixture.dana)
        .deadline(ms(50))
        .build()
        .unwrap()
        .with_gate(|_| std::future::pending());
    assert_eq!(blocked_client.list_tools().await.unwrap_err().kind(), ErrorKind::Timeout);
}

#[tokio::test]
async fn watch_resumes_after_client_or_server_daily_limit() {
    let fixture = Fixture::with_messages(120);
    let list_request = ListMessagesRequest::new(&fixture.ops).start_time(build_timestamp(0));
    let mut watch =
        fixture.chat.with_daily_limit(DailyLimit::new(1)).call(list_request).watch().every(ms(1));
    let Some(WatchEvent::Retrying { error, delay }) = watch.try_next().await.unwrap() else {
        panic!()
    };
    assert_eq!((error.is_daily_limit(), delay), (true, Duration::from_secs(3600)));

    // The quota allows one request per day, so a watch that restarted its backlog would never
    // finish.
    fixture.fake.set_daily_quota(1);
    let (mut watch, mut actual, mut day_count) =
        (fixture.chat.resume_watch(round_trip_json(&watch.checkpoint())), Vec::new(), 0);
    while day_count < 10 {
        match watch.try_next().await.unwrap().unwrap() {
            WatchEvent::Message(message) => actual.push(message.plaintext_body),
            WatchEvent::Retrying { error, .. } if error.is_daily_limit() => {
                day_count += 1;
                fixture.fake.set_clock_offset(SignedDuration::from_hours(25 * day_count));
            }
            _ => break,
        }
    }
    assert_eq!((actual, day_count), (build_ascending_bodies(120), 3));
}

#[tokio::test]
async fn fake_minute_quota_resets_after_one_minute() {
    let fixture = Fixture::with_messages(0);
    fixture.fake.set_minute_quota(1);
    fixture.chat.list_tools().await.unwrap();
    let error = fixture.chat.list_tools().await.unwrap_err();
    assert_eq!((error.kind(), error.is_daily_limit()), (ErrorKind::RateLimited, false));
    fixture.fake.set_clock_offset(SignedDuration::from_mins(1));
    fixture.chat.list_tools().await.unwrap();

    fixture.fake.set_minute_quota(None);
    fixture.chat.list_tools().await.unwrap();
}

#[tokio::test]
async fn fake_applies_allow_always_per_user() {
    let fixture = Fixture::with_messages(0);
    fixture.fake.require_approval("send_message");
    fixture.fake.offer_allow_always("send_message");
    let always_allowing_client =
        fixture.chat.with_approver(|request| async move { request.choice("ALLOW_TOOL_ALWAYS") });
    always_allowing_client.send_message(build_send_request(&fixture.ops, "a")).await.unwrap();
    fixture.chat.send_message(build_send_request(&fixture.ops, "b")).await.unwrap();
    let error = fixture
        .fake
        .client(&fixture.omar)
        .send_message(build_send_request(&fixture.ops, "c"))
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::ApprovalRequired);
}

#[tokio::test]
async fn exhausted_limit_asks_no_gate_until_it_is_raised() {
    let (fixture, gate_calls) = (Fixture::with_messages(0), Arc::new(Mutex::new(0)));
    let (limit, counter) = (DailyLimit::new(0), Arc::clone(&gate_calls));
    let chat = fixture.chat.with_daily_limit(limit.clone()).with_gate(move |_| {
        *counter.lock().unwrap() += 1;
        async { Ok(()) }
    });
    assert!(chat.list_messages(&fixture.ops).await.unwrap_err().is_daily_limit());
    assert_eq!(*gate_calls.lock().unwrap(), 0);

    limit.set_limit(1);
    chat.list_messages(&fixture.ops).await.unwrap();
    assert_eq!((limit.limit(), limit.used(), *gate_calls.lock().unwrap()), (1, 1, 1));
}
