//! `.items_unordered()` yields every message exactly once, for any server ordering and bounds.

use std::time::Duration;

use chatmcp::{
    ErrorKind, ListMessagesRequest,
    testing::{Fault, ListOrder},
};
use futures_util::StreamExt;
use proptest::prelude::*;
use serde_json::json;

use crate::support::{
    mock_server::{MockResponse, MockServer},
    *,
};

fn sort_descending(mut bodies: Vec<String>) -> Vec<String> {
    bodies.sort_by_key(|body| std::cmp::Reverse(body.parse::<u64>().unwrap()));
    bodies
}

#[tokio::test]
async fn read_of_up_to_two_pages_needs_no_extra_request() {
    for (message_count, request_count) in [(0, 1), (50, 1), (51, 2), (100, 2)] {
        let fixture = Fixture::with_messages(message_count);
        assert_eq!(
            collect_bodies(fixture.chat.list_messages(&fixture.ops).items_unordered(8)).await,
            build_descending_bodies(message_count)
        );
        assert_eq!(fixture.chat.request_count(), request_count);
    }
}

#[tokio::test]
async fn long_read_is_partitioned_with_few_extra_requests() {
    let fixture = Fixture::with_messages(10_000);
    fixture.fake.set_latency(ms(5));
    assert_eq!(
        sort_descending(
            collect_bodies(fixture.chat.list_messages(&fixture.ops).items_unordered(8)).await
        ),
        build_descending_bodies(10_000)
    );
    let requests = fixture.fake.requests();
    let partition_count =
        requests.iter().filter(|request| request.arguments.get("pageToken").is_none()).count();
    assert!(
        partition_count >= 8 && requests.len() <= 230,
        "{partition_count} partitions, {} requests",
        requests.len()
    );
}

#[tokio::test]
async fn order_change_mid_read_causes_no_gaps_or_duplicates() {
    let fixture = Fixture::with_messages(3000);
    let mut messages = fixture.chat.list_messages(&fixture.ops).items_unordered(4);
    let initial_bodies = collect_bodies(messages.by_ref().take(250)).await;
    fixture.fake.set_list_order(ListOrder::Shuffled);
    assert_eq!(
        sort_descending([initial_bodies, collect_bodies(messages).await].concat()),
        build_descending_bodies(3000)
    );
}

#[tokio::test]
async fn order_change_too_late_for_recovery_is_an_error() {
    let fixture = Fixture::with_messages(60_000);
    let mut messages = fixture.chat.list_messages(&fixture.ops).items_unordered(4);
    collect_bodies(messages.by_ref().take(50_100)).await;
    fixture.fake.set_list_order(ListOrder::OldestFirst);
    assert_contains(drain_stream(messages).await.1.unwrap(), "stopped listing newest first");
}

#[tokio::test]
async fn request_error_or_withheld_results_end_stream_with_error() {
    for (fault, kind) in [
        (Fault::Status(403), ErrorKind::PermissionDenied),
        (Fault::Withhold, ErrorKind::Incomplete),
    ] {
        let fixture = Fixture::with_messages(2000);
        fixture.fake.script([Fault::None; 5].into_iter().chain([fault]));
        assert_eq!(
            drain_stream(fixture.chat.list_messages(&fixture.ops).items_unordered(4))
                .await
                .1
                .unwrap()
                .kind(),
            kind
        );
    }
}

#[tokio::test]
async fn each_message_is_emitted_once_if_server_ignores_bounds_and_omits_times() {
    let server = MockServer::start(|captured, _| {
        let start: u64 = captured.get_arguments()["pageToken"]
            .as_str()
            .map_or(0, |token| token.parse().unwrap());
        let message = |n: u64| json!({"messageId": n.to_string(), "plaintextBody": n.to_string(), "createTime": (!n.is_multiple_of(7)).then(|| build_timestamp(n))});
        let messages: Vec<_> = (0..1500).rev().skip(start as usize).take(50).map(message).collect();
        MockResponse::data(
            json!({"messages": messages, "nextPageToken": (start < 1450).then(|| (start + 50).to_string())}),
        )
    });
    let chat = server.await.build_client();
    assert_eq!(
        sort_descending(
            collect_bodies(chat.list_messages(build_space_id()).items_unordered(3)).await
        ),
        build_descending_bodies(1500)
    );
}

proptest! {
    #![proptest_config(build_proptest_config(48))]

    #[test]
    fn unordered_read_yields_the_half_open_range(
        // Each run is a message count, the gap before the run and the interval between its
        // messages, in multiples of `unit`.
        runs in prop::collection::vec((1..300u64, 0..5000u64, 0..4u64), 1..6),
        unit in prop::sample::select(vec![Duration::from_nanos(1), Duration::from_micros(1), ms(1), ms(1000)]),
        inclusive in any::<(bool, bool)>(),
        order in prop_oneof![4 => Just(ListOrder::NewestFirst), 1 => Just(ListOrder::OldestFirst), 1 => Just(ListOrder::Shuffled)],
        bounds in any::<(Option<prop::sample::Index>, Option<prop::sample::Index>)>(),
        page_size in 3..=50u32,
        concurrency in 0..10usize,
    ) {
        let fixture = Fixture::with_messages(0);
        let mut times = vec![build_timestamp(0)];
        for (count, gap, step) in runs {
            let start = *times.last().unwrap() + unit * gap as u32;
            times.extend((0..count).map(|n| start + unit * (n * step) as u32));
        }
        times.iter().enumerate().for_each(|(n, &time)| _ = fixture.fake.post_at(&fixture.ops, &fixture.omar, n, time));
        fixture.fake.set_inclusive_bounds(inclusive.0, inclusive.1);
        fixture.fake.set_list_order(order);

        let mut request = ListMessagesRequest::new(&fixture.ops).page_size(page_size);
        request.start_time = bounds.0.map(|index| *index.get(&times[..times.len() / 2]));
        request.end_time = bounds.1.map(|index| *index.get(&times[times.len() / 2..]));
        let is_in_range = |time| Some(time) >= request.start_time && request.end_time.is_none_or(|end| time < end);
        let expected = Vec::from_iter((0..times.len()).rev().filter(|&n| is_in_range(times[n])).map(|n| n.to_string()));
        let actual = block_on(collect_bodies(fixture.chat.list_messages(request).items_unordered(concurrency)));
        prop_assert_eq!(sort_descending(actual), expected);
    }
}

#[tokio::test]
async fn read_continues_past_the_50_000_remembered_ids() {
    let fixture = Fixture::with_messages(50_200);
    let stream = fixture.chat.list_messages(&fixture.ops).items_unordered(8);
    let bodies = collect_bodies(stream).await;
    let unique_count = std::collections::HashSet::<_>::from_iter(&bodies).len();
    assert_eq!((bodies.len(), unique_count), (50_200, 50_200));
}
