//! `.newest_first()` and `.oldest_first()`.

use chatmcp::{
    testing::{Fault, ListOrder, Support},
    *,
};
use proptest::prelude::*;
use serde_json::json;

use crate::support::{
    mock_server::{MockResponse, MockServer},
    *,
};

const ORDERS: [ListOrder; 3] =
    [ListOrder::NewestFirst, ListOrder::OldestFirst, ListOrder::Shuffled];

fn set_server_order(fixture: &Fixture, order: ListOrder) {
    fixture.fake.set_search_order(order);
    fixture.fake.set_list_order(order);
    fixture.fake.set_order_by_support(Support::Rejected);
}

/// Returns the message bodies and the number of requests that reading them took.
async fn collect_with_request_count(
    fixture: &Fixture,
    messages: OrderedItems,
) -> (Vec<String>, u64) {
    let initial_request_count = fixture.chat.request_count();
    (collect_bodies(messages).await, fixture.chat.request_count() - initial_request_count)
}

#[tokio::test]
async fn ordered_read_of_20_000_messages_adds_at_most_75_percent_requests() {
    let fixture = Fixture::with_messages(20_000);
    let search = || {
        fixture.chat.search_messages(
            SearchMessagesRequest::new(build_empty_query()).order_by(OrderBy::CreateTimeAsc),
        )
    };
    set_server_order(&fixture, ListOrder::Shuffled);
    fixture.fake.set_inclusive_bounds(true, true);
    let (newest, request_count) =
        collect_with_request_count(&fixture, search().newest_first()).await;
    assert!(newest == build_descending_bodies(20_000) && request_count <= 350, "{request_count}");

    set_server_order(&fixture, ListOrder::NewestFirst);
    fixture.fake.set_inclusive_bounds(false, false);
    let (oldest, request_count) =
        collect_with_request_count(&fixture, search().oldest_first()).await;
    assert!(oldest == build_ascending_bodies(20_000) && request_count <= 350, "{request_count}");
}

#[tokio::test]
async fn newest_20_of_16_000_messages_need_bounded_request_count() {
    let fixture = Fixture::with_messages(16_000);
    for (order, max_request_count) in
        [(ListOrder::Shuffled, 6), (ListOrder::NewestFirst, 2), (ListOrder::OldestFirst, 25)]
    {
        set_server_order(&fixture, order);
        let (newest, request_count) = collect_with_request_count(
            &fixture,
            fixture.chat.search_messages(build_empty_query()).newest_first().limit(20),
        )
        .await;
        assert!(
            newest == build_descending_bodies(16_000)[..20] && request_count <= max_request_count,
            "{order:?}: {request_count}"
        );
    }
}

#[tokio::test]
async fn list_in_documented_order_is_lazy_and_needs_no_extra_requests() {
    let fixture = Fixture::with_messages(120);
    let list = || fixture.chat.list_messages(&fixture.ops);
    for (limit, request_count) in [(0, 0), (1, 1), (50, 1), (51, 2), (120, 3)] {
        assert_eq!(
            collect_with_request_count(&fixture, list().newest_first().limit(limit)).await,
            (build_descending_bodies(120)[..limit].to_vec(), request_count)
        );
    }
    assert_eq!(
        collect_with_request_count(&fixture, list().oldest_first()).await,
        (build_ascending_bodies(120), 3)
    );
}

#[tokio::test]
async fn limited_read_can_continue_and_reports_completion() {
    let fixture = Fixture::with_messages(1000);
    set_server_order(&fixture, ListOrder::Shuffled);
    let mut newest = fixture.chat.search_messages(build_empty_query()).newest_first().limit(5);
    for expected in &build_descending_bodies(1000)[..5] {
        assert_eq!(&newest.try_next().await.unwrap().unwrap().plaintext_body, expected);
    }
    assert!(!newest.is_finished());
    let mut rest = newest.limit(995);
    assert_eq!(collect_bodies(&mut rest).await, build_descending_bodies(995));
    assert!(rest.is_finished());
}

fn build_page(seconds: &[u64], token: &str) -> MockResponse {
    let message = |&n: &u64| json!({"messageId": n.to_string(), "plaintextBody": n.to_string(), "createTime": (n > 0).then(|| build_timestamp(n))});
    MockResponse::data(
        json!({"messages": Vec::from_iter(seconds.iter().map(message)), "nextPageToken": token}),
    )
}

#[tokio::test]
async fn out_of_order_list_is_sorted_unless_emitted_items_conflict() {
    for (first_page, second_page, expected, kind) in [
        (&[9, 8][..], &[5, 7, 6][..], "98765", None),
        (&[8], &[9, 7], "987", None),
        (&[8, 0, 7], &[0, 6], "8760", None),
        (&[8, 7], &[6, 9], "87", Some(ErrorKind::Protocol)),
    ] {
        let server =
            MockServer::start_scripted([build_page(first_page, "t"), build_page(second_page, "")])
                .await;
        let (bodies, error) =
            drain_stream(server.build_client().list_messages(build_space_id()).newest_first())
                .await;
        assert_eq!((bodies.concat().as_str(), error.map(|error| error.kind())), (expected, kind));
    }
}

#[tokio::test]
async fn list_that_loses_its_order_after_a_yielded_page_is_sorted_over_several_more() {
    let pages = [build_page(&[9, 8], "a"), build_page(&[5, 7], "b"), build_page(&[6], "")];
    let chat = MockServer::start_scripted(pages).await.build_client();
    let bodies = collect_bodies(chat.list_messages(build_space_id()).newest_first()).await;
    assert_eq!(bodies.concat(), "98765");
}

#[tokio::test]
async fn answer_is_used_for_the_first_window_only() {
    let fixture = Fixture::with_messages(60);
    fixture.fake.require_approval("list_messages");
    let list = || fixture.chat.list_messages(&fixture.ops);
    let error = list().oldest_first().limit(1).try_next().await.unwrap_err();
    let answer = error.approval_request().unwrap().choice("ALLOW_ONCE");
    let error = list().answer(answer).oldest_first().limit(1).try_next().await.unwrap_err();
    assert_eq!((error.kind(), fixture.chat.request_count()), (ErrorKind::ApprovalRequired, 3));
}

#[tokio::test]
async fn withheld_results_and_initial_page_token_are_errors() {
    let fixture = Fixture::with_messages(3);
    fixture.fake.script([Fault::Withhold]);
    let (bodies, error) =
        drain_stream(fixture.chat.search_messages(build_empty_query()).oldest_first()).await;
    assert_eq!((bodies, error.unwrap().kind()), (build_ascending_bodies(3), ErrorKind::Incomplete));
    let request_with_token = ListMessagesRequest::new(&fixture.ops).page_token("t");
    assert_contains(
        drain_stream(fixture.chat.call(request_with_token).newest_first()).await.1.unwrap(),
        "pageToken",
    );
}

proptest! {
    #![proptest_config(build_proptest_config(64))]

    #[test]
    fn ordered_read_matches_sorted_prefix_for_any_order_bounds_ties_and_limit(
        // Each run is a message count and the interval between its messages, in microseconds.
        runs in prop::collection::vec((1..150usize, prop::sample::select(vec![0, 1, 1000, 1_000_000])), 1..5),
        order in prop::sample::select(ORDERS.to_vec()),
        inclusive in any::<(bool, bool)>(),
        (is_list, is_newest_first, has_bounds) in any::<(bool, bool, bool)>(),
        limit in prop_oneof![1..30usize, Just(usize::MAX)],
    ) {
        let (fixture, mut time) = (Fixture::with_messages(0), build_timestamp(0));
        for step in runs.iter().flat_map(|&(count, step)| std::iter::repeat_n(step, count)) {
            time += std::time::Duration::from_micros(step);
            fixture.fake.post_at(&fixture.ops, &fixture.omar, "", time);
        }
        set_server_order(&fixture, order);
        fixture.fake.set_inclusive_bounds(inclusive.0, inclusive.1);
        let (mut search, mut list) = (build_empty_query(), ListMessagesRequest::new(&fixture.ops));
        if has_bounds {
            (search, list) = (search.start_time(build_timestamp(0)).end_time(time), list.start_time(build_timestamp(0)).end_time(time));
        }
        let (search, list) = (fixture.chat.search_messages(search), fixture.chat.call(list));
        let (mut expected, actual): (Vec<ChatMessage>, Vec<ChatMessage>) = block_on(async {
            let mut all = fixture.fake.messages(&fixture.ops);
            all.retain(|message| !has_bounds || message.create_time < Some(time));
            let ordered = match (is_list, is_newest_first) {
                (true, true) => list.newest_first(),
                (true, false) => list.oldest_first(),
                (false, true) => search.newest_first(),
                (false, false) => search.oldest_first(),
            };
            (all, ordered.limit(limit).try_collect().await.unwrap())
        });
        expected.sort_by_key(|message| message.create_time);
        if is_newest_first {
            expected.reverse();
        }
        let get_times = |messages: &[ChatMessage]| Vec::from_iter(messages.iter().take(limit).map(|message| message.create_time));
        let distinct_ids: std::collections::HashSet<_> = actual.iter().map(|message| &message.message_id).collect();
        prop_assert_eq!((get_times(&actual), distinct_ids.len()), (get_times(&expected), actual.len()));
    }
}

#[tokio::test]
async fn ordered_read_validates_its_query_and_its_responses() {
    let response = mock_server::MockResponse::data(serde_json::json!({"error": {"code": 500}}));
    let server = mock_server::MockServer::start_scripted([response]).await;
    for (keyword, expected) in
        [(" ", (ErrorKind::InvalidRequest, 0)), ("a", (ErrorKind::Protocol, 1))]
    {
        let search = server.build_client().search_messages(build_empty_query().keywords([keyword]));
        let (_, error) = drain_stream(search.oldest_first()).await;
        assert_eq!((error.unwrap().kind(), server.get_request_count()), expected);
    }
}

#[tokio::test]
async fn newest_first_accepts_a_tie_across_pages() {
    let fixture = Fixture::with_messages(60);
    fixture.fake.post_at(&fixture.ops, &fixture.omar, 10, build_timestamp(10));
    let bodies = collect_bodies(fixture.chat.list_messages(&fixture.ops).newest_first()).await;
    assert_eq!(bodies[48..52], ["11", "10", "10", "9"]);
}

#[tokio::test]
async fn newest_first_drops_an_arrival_on_a_later_page_of_a_short_read() {
    use mock_server::{MockResponse, MockServer};

    let server = MockServer::start(|_, index| {
        let arrival = serde_json::json!({"createTime": jiff::Timestamp::now() + ms(100)});
        match index {
            0 => MockResponse::timed_page([9, 8], "p"),
            _ => MockResponse::data(serde_json::json!({"messages": [arrival]})),
        }
    })
    .await;
    let stream = server.build_client().list_messages(build_space_id()).newest_first();
    assert_eq!(collect_bodies(stream).await, ["9", "8"]);
}
