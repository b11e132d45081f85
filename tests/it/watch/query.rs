//! `.watch()`.

use std::time::Duration;

use chatmcp::{
    jiff::SignedDuration,
    testing::{Fault, ListOrder},
    *,
};
use futures_util::{FutureExt, TryStreamExt};
use proptest::prelude::*;
use serde_json::json;

use crate::support::{
    mock_server::{MockResponse, MockServer},
    *,
};

fn watch_from_now(fixture: &Fixture) -> Watch {
    fixture.chat.search_messages(build_empty_query()).watch().every(ms(1))
}

fn count_stored_ids(watch: &Watch) -> usize {
    json!(watch.checkpoint()).to_string().matches("/messages/").count()
}

fn watch_from_start(fixture: &Fixture) -> Watch {
    fixture
        .chat
        .list_messages(ListMessagesRequest::new(&fixture.ops).start_time(build_timestamp(0)))
        .watch()
        .every(ms(1))
}

#[tokio::test]
async fn each_new_message_comes_once_oldest_first_at_one_request_per_poll() {
    let fixture = Fixture::with_messages(5);
    fixture.post_message("before");
    std::thread::sleep(ms(1));
    let mut watch = watch_from_now(&fixture);
    fixture.post_message("at once");
    assert_eq!(poll_watch(&mut watch).await, ["at once"]);
    ["a", "b", "c"].iter().for_each(|text| _ = fixture.post_message(text));
    assert_eq!(poll_watch(&mut watch).await, ["a", "b", "c"]);
    assert!(poll_watch(&mut watch).await.is_empty());
    assert_eq!(fixture.chat.request_count(), 3);
}

#[tokio::test]
async fn wrong_local_clock_loses_nothing_and_replays_no_history() {
    for seconds in [-100_000, -3600, -2, 2, 3600, 100_000] {
        let fixture = Fixture::with_messages(0);
        fixture.fake.set_clock_offset(SignedDuration::from_secs(seconds));
        (0..300).for_each(|_| {
            _ = fixture.fake.post_at(
                &fixture.ops,
                &fixture.omar,
                "old",
                fixture.fake.now() - ms(60_000),
            )
        });
        let mut watch =
            fixture.chat.resume_watch(round_trip_json(&watch_from_now(&fixture).checkpoint()));
        fixture.post_message("first");
        assert_eq!(poll_watch(&mut watch).await, ["first"]);
        fixture.post_message("second");
        assert_eq!(poll_watch(&mut watch).await, ["second"]);
        assert!(fixture.chat.request_count() <= 4, "{seconds}");
    }
}

#[tokio::test]
async fn message_indexed_late_is_found_within_the_overlap() {
    let fixture = Fixture::with_messages(0);
    let mut watch = watch_from_now(&fixture);
    poll_watch(&mut watch).await;
    fixture.fake.set_index_delay(Duration::from_secs(200));
    fixture.post_message("late");
    fixture.fake.set_index_delay(Duration::ZERO);
    fixture.advance_clocks(100).await;
    fixture.post_message("prompt");
    assert_eq!(poll_watch(&mut watch).await, ["prompt"]);
    fixture.advance_clocks(900).await;
    assert_eq!(poll_watch(&mut watch).await, ["late"]);
    assert!(poll_watch(&mut watch).await.is_empty());
    assert_eq!(count_stored_ids(&watch), 0);
}

#[tokio::test]
async fn long_backlog_takes_few_extra_requests_in_any_order_and_with_any_bounds() {
    for (order, inclusive) in [
        (ListOrder::NewestFirst, false),
        (ListOrder::OldestFirst, true),
        (ListOrder::Shuffled, false),
    ] {
        let fixture = Fixture::with_messages(10_000);
        fixture.fake.set_list_order(order);
        fixture.fake.set_inclusive_bounds(inclusive, inclusive);
        let (mut watch, mut actual) = (watch_from_start(&fixture), Vec::new());
        while let Some(WatchEvent::Message(message)) = watch.try_next().await.unwrap() {
            actual.push(message.plaintext_body);
            if actual.len() % 250 == 0 {
                assert!(count_stored_ids(&watch) <= 1);
            }
        }
        assert_eq!(actual, build_ascending_bodies(10_000));
        assert!(fixture.chat.request_count() <= 240, "{order:?}: {}", fixture.chat.request_count());
    }
}

#[tokio::test]
async fn many_messages_in_one_instant_all_come() {
    let fixture = Fixture::with_messages(0);
    (0..1100)
        .for_each(|n| _ = fixture.fake.post_at(&fixture.ops, &fixture.omar, n, build_timestamp(3)));
    assert_eq!(poll_watch(&mut watch_from_start(&fixture)).await, build_ascending_bodies(1100));
}

#[tokio::test]
async fn checkpoint_after_any_event_misses_and_repeats_nothing() {
    let fixture = Fixture::with_messages(6);
    let (mut checkpoint, mut actual, mut posted) =
        (watch_from_start(&fixture).checkpoint(), Vec::new(), 6);
    for step in 0..30 {
        if step % 3 == 0 && step < 20 {
            fixture.post_message(posted);
            posted += 1;
        }
        let mut watch =
            fixture.fake.client(&fixture.dana).resume_watch(round_trip_json(&checkpoint));
        if let Some(WatchEvent::Message(message)) = watch.try_next().await.unwrap() {
            actual.push(message.plaintext_body);
        }
        checkpoint = watch.checkpoint();
    }
    assert_eq!(actual, build_ascending_bodies(posted));
}

#[tokio::test]
async fn transient_failure_is_an_event_and_permanent_one_an_error() {
    let fixture = Fixture::with_messages(60);
    let chat = fixture.fake.builder(&fixture.dana).retry(Retry::off()).build().unwrap();
    let mut watch = chat.resume_watch(watch_from_start(&fixture).checkpoint());
    fixture.fake.script([
        Fault::None,
        Fault::Dropped,
        Fault::Status(503),
        Fault::Status(503),
        Fault::Throttle(ms(40)),
    ]);
    let mut delays = Vec::new();
    for _ in 0..4 {
        let Some(WatchEvent::Retrying { delay, .. }) = watch.try_next().await.unwrap() else {
            panic!("expected Retrying")
        };
        delays.push(delay);
    }
    assert!(delays[0] < delays[2] && delays[3] == ms(40), "{delays:?}");
    assert_eq!(poll_watch(&mut watch).await, build_ascending_bodies(60));
    assert_eq!(chat.request_count(), 6, "the page that came before the failures is not read again");

    fixture.fake.script([Fault::Status(403)]);
    assert_eq!(watch.try_next().await.unwrap_err().kind(), ErrorKind::PermissionDenied);
    assert!(watch.next().await.is_none());
}

#[tokio::test]
async fn only_a_permanent_failure_ends_a_watch() {
    let build_error = |text| MockResponse::tool_error(text, json!(null));
    for (response, is_retryable) in [
        (build_error("The service is currently unavailable."), true),
        (build_error("Etwas ging schief"), true),
        (MockResponse::rpc_error(-32603, "Internal error", json!(null)), true),
        (MockResponse::json("<html>Sign in to the Wi-Fi</html>"), true),
        (MockResponse::empty(429).with_header("Retry-After", "1e308"), true),
        (build_error("The caller does not have permission"), false),
        (MockResponse::empty(400), false),
        (MockResponse::empty(401), false),
    ] {
        let server = MockServer::start_scripted([response]).await;
        let event =
            server.build_client().search_messages(build_empty_query()).watch().try_next().await;
        let is_retrying = matches!(event, Ok(Some(WatchEvent::Retrying { delay, .. })) if delay.as_secs() <= 3600);
        assert_eq!(
            (is_retrying, event.is_err(), server.get_request_count()),
            (is_retryable, !is_retryable, 1),
            "{event:?}"
        );
    }
}

#[tokio::test]
async fn expired_page_token_continues_by_time() {
    let fixture = Fixture::with_messages(60);
    let chat = fixture.fake.builder(&fixture.dana).retry(Retry::off()).build().unwrap();
    let mut watch = chat.resume_watch(watch_from_start(&fixture).checkpoint());
    fixture.fake.script([Fault::None, Fault::Dropped]);
    assert!(matches!(watch.try_next().await.unwrap(), Some(WatchEvent::Retrying { .. })));
    fixture.fake.expire_page_tokens();
    assert_eq!(poll_watch(&mut watch).await, build_ascending_bodies(60));
}

#[tokio::test]
async fn withheld_results_are_an_event_and_advance_the_watermark() {
    let fixture = Fixture::with_messages(1);
    let mut watch = watch_from_start(&fixture);
    fixture.fake.script([Fault::Withhold]);
    assert!(matches!(watch.try_next().await.unwrap(), Some(WatchEvent::Message(_))));
    let event = watch.try_next().await.unwrap();
    assert!(
        matches!(event, Some(WatchEvent::Withheld { conversation }) if conversation.as_ref() == Some(&fixture.ops))
    );
    assert_eq!(poll_watch(&mut watch).await, [""; 0]);
    fixture.post_message("next");
    assert_eq!(poll_watch(&mut watch).await, ["next"]);
    let start_time = fixture.fake.requests()[1].arguments["startTime"]
        .as_str()
        .unwrap()
        .parse::<jiff::Timestamp>();
    assert!(start_time.unwrap() > fixture.fake.now() - ms(400_000));
}

#[tokio::test]
async fn date_an_hour_ahead_loses_nothing_at_any_poll() {
    for wrong_polls in [0..1, 1..2, 2..3, 2..5] {
        let fixture = Fixture::with_messages(0);
        let mut watch = watch_from_now(&fixture);
        let mut actual = Vec::new();
        for n in 0..7 {
            fixture.fake.set_clock_offset(SignedDuration::ZERO);
            std::thread::sleep(ms(3));
            fixture.post_message(n);
            let wrong = if wrong_polls.contains(&n) { 3600 } else { 0 };
            fixture.fake.set_clock_offset(SignedDuration::from_secs(wrong));
            actual.extend(poll_watch(&mut watch).await);
            watch = fixture.chat.resume_watch(round_trip_json(&watch.checkpoint()));
        }
        assert_eq!(actual, build_ascending_bodies(7), "{wrong_polls:?}");
    }
}

#[tokio::test]
async fn first_date_a_day_behind_replays_no_history() {
    let now = jiff::Timestamp::now();
    let server = MockServer::start(move |_, n| {
        let date = jiff::Timestamp::now() - ms(if n == 0 { 86_400_000 } else { 0 });
        let message = |body, time| json!({"messageId": body, "plaintextBody": body, "createTime": time});
        let page = json!({"messages": [message("old", now - ms(3_600_000)), message("new", now + ms(500))]});
        MockResponse::data(page).with_header("Date", &date.strftime("%a, %d %b %Y %T GMT").to_string())
    })
    .await;
    assert_eq!(
        poll_watch(&mut server.build_client().search_messages(build_empty_query()).watch()).await,
        ["new"]
    );
}

#[tokio::test]
async fn the_interval_holds_across_restarts() {
    let fixture = Fixture::with_messages(0);
    let mut watch = fixture.chat.search_messages(build_empty_query()).watch();
    poll_watch(&mut watch).await;
    for _ in 0..20 {
        watch = fixture.chat.resume_watch(round_trip_json(&watch.checkpoint()));
        assert!(tokio::time::timeout(ms(5), watch.next()).await.is_err());
    }
    assert_eq!(fixture.chat.request_count(), 1);
}

#[tokio::test]
async fn checkpoint_in_a_burst_resumes_exactly_despite_late_messages() {
    let fixture = Fixture::with_messages(0);
    let mut watch = watch_from_now(&fixture);
    poll_watch(&mut watch).await;
    for n in 0..3000 {
        fixture.fake.set_index_delay(ms(if n % 500 == 7 { 100_000 } else { 0 }));
        fixture.post_message(n);
    }
    let mut actual = Vec::new();
    while let Some(WatchEvent::Message(message)) = watch.try_next().await.unwrap() {
        actual.push(message.plaintext_body.parse::<u64>().unwrap());

        if actual.len() == 2000 {
            break;
        }
    }
    assert_eq!(count_stored_ids(&watch), 2000);
    fixture.advance_clocks(101).await;
    let rest =
        poll_watch(&mut fixture.chat.resume_watch(round_trip_json(&watch.checkpoint()))).await;
    actual.extend(rest.iter().map(|body| body.parse::<u64>().unwrap()));
    actual.sort_unstable();
    assert!(actual == Vec::from_iter(0..3000));
}

#[tokio::test]
async fn watermark_follows_message_times_without_a_date_header() {
    let message =
        |body, time| json!({"messageId": body, "plaintextBody": body, "createTime": time});
    let first = json!({"messages": [message("a", json!(build_timestamp(1000))), message("timeless", json!(null))]});
    let later = json!({"messages": [message("b", json!(build_timestamp(900))), first["messages"][0], first["messages"][1]]});
    let server =
        MockServer::start_scripted([MockResponse::data(first), MockResponse::data(later)]).await;
    let request = SearchMessagesRequest::new(build_empty_query().start_time(build_timestamp(0)))
        .order_by(OrderBy::CreateTimeAsc);
    let mut watch = server.build_client().search_messages(request).watch().every(ms(1));
    assert_eq!(poll_watch(&mut watch).await, ["timeless", "a"]);
    assert_eq!(poll_watch(&mut watch).await, ["b"]);
    let expected = json!({"searchParameters": {"startTime": build_timestamp(700) - Duration::from_micros(1)}, "pageSize": 100});
    assert_eq!(server.get_requests()[1].get_arguments(), expected);
}

#[tokio::test]
async fn watch_cannot_have_an_end_or_a_page_token() {
    let fixture = Fixture::with_messages(0);
    let list = ListMessagesRequest::new(&fixture.ops);
    for (request, field) in [
        (list.clone().end_time(build_timestamp(1)), "endTime"),
        (list.page_token("p"), "pageToken"),
    ] {
        let mut watch = fixture.chat.list_messages(request).watch();
        assert_contains(watch.try_next().await.unwrap_err(), field);
        assert_contains(
            fixture.chat.resume_watch(watch.checkpoint()).try_next().await.unwrap_err(),
            field,
        );
    }
}

#[tokio::test]
async fn since_uses_the_later_of_its_time_and_the_query_start() {
    let fixture = Fixture::with_messages(5);
    for (query_start, since) in [(1, 3), (3, 1)] {
        let request =
            ListMessagesRequest::new(&fixture.ops).start_time(build_timestamp(query_start));
        let mut watch = fixture.chat.list_messages(request).watch().since(build_timestamp(since));
        assert_eq!(poll_watch(&mut watch).await, ["3", "4"]);
    }
}

#[tokio::test]
async fn invalid_setting_ends_the_watch_before_any_request() {
    let fixture = Fixture::with_messages(0);
    for (mut watch, parameter) in [
        (watch_from_now(&fixture).set_daily_request_budget(0), "daily_request_budget"),
        (watch_from_now(&fixture).set_conversations([&fixture.ops]), "conversations"),
        (
            fixture.chat.watch_spaces().set_conversations(Vec::<ConversationId>::new()),
            "conversations",
        ),
    ] {
        let error = watch.try_next().await.unwrap_err();
        assert_eq!((error.kind(), fixture.chat.request_count()), (ErrorKind::InvalidRequest, 0));
        assert_contains(error, parameter);
    }
}

#[tokio::test]
async fn attached_checkpoint_resumes_after_its_own_event_behind_a_buffer() {
    let fixture = Fixture::with_messages(20);
    let events = watch_from_start(&fixture).attach_checkpoints();
    let mut buffered = events.map_ok(|item| async { Ok(item) }).try_buffered(8);
    let (event, checkpoint) = buffered.try_next().await.unwrap().unwrap();
    assert!(matches!(event, WatchEvent::Message(message) if message.plaintext_body == "0"));
    let rest = poll_watch(&mut fixture.chat.resume_watch(round_trip_json(&checkpoint))).await;
    assert_eq!(rest, build_ascending_bodies(20)[1..]);
}

#[tokio::test]
async fn cancelled_next_loses_nothing_and_repeats_no_request() {
    let fixture = Fixture::with_messages(120);
    let (mut watch, mut actual) = (watch_from_start(&fixture), Vec::new());
    while actual.len() < 120 {
        match watch.try_next().now_or_never() {
            Some(Ok(Some(WatchEvent::Message(message)))) => actual.push(message.plaintext_body),
            Some(other) => panic!("{other:?}"),
            None => tokio::task::yield_now().await,
        }
    }
    assert_eq!((actual, fixture.chat.request_count()), (build_ascending_bodies(120), 3));
}

proptest! {
    #![proptest_config(build_proptest_config(12))]

    #[test]
    fn any_backlog_comes_once_and_in_order_through_faults_and_restarts(
        // Runs of messages: how many, the gap before the run, and the step within it, in milliseconds.
        runs in prop::collection::vec((1..1300u64, 0..100_000_000u64, prop::sample::select(vec![0, 1, 700, 60_000])), 1..4),
        inclusive in any::<(bool, bool)>(),
        order in prop::sample::select(vec![ListOrder::NewestFirst, ListOrder::OldestFirst, ListOrder::Shuffled]),
        restart_every in 300..2000usize,
    ) {
        let (fixture, mut time, mut total) = (Fixture::with_messages(0), build_timestamp(0), 0);
        for (count, gap, step) in runs {
            time += ms(gap);
            for _ in 0..count {
                fixture.fake.post_at(&fixture.ops, &fixture.omar, total, time);
                (time, total) = (time + ms(step), total + 1);
            }
        }
        fixture.fake.set_inclusive_bounds(inclusive.0, inclusive.1);
        fixture.fake.set_list_order(order);
        fixture.fake.fail_randomly(0.1, total, [Fault::Dropped, Fault::Status(503), Fault::EmptyPage]);

        let actual = block_on(async {
            let chat = fixture.fake.builder(&fixture.dana).retry(Retry::off()).build().unwrap();
            let (mut watch, mut actual) = (chat.resume_watch(watch_from_start(&fixture).checkpoint()), Vec::new());
            for events in 1..20_000 {
                match watch.try_next().await.unwrap().unwrap() {
                    WatchEvent::Message(message) => actual.push(message.plaintext_body),
                    WatchEvent::CaughtUp => break,
                    _ => {}
                }
                if events % restart_every == 0 {
                    watch = chat.resume_watch(round_trip_json(&watch.checkpoint()));
                }
            }
            actual
        });
        prop_assert!(actual == build_ascending_bodies(total), "yielded {} of {}", actual.len(), total);
    }
}
