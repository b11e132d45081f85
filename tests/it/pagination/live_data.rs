//! Streams on data that changes during the read, against a ground truth.

use chatmcp::{jiff::SignedDuration, testing::ListOrder, *};
use futures_util::StreamExt;

use crate::support::{
    live_server::{Behavior, LiveServer, TokenKind},
    *,
};

pub const TOKEN_KINDS: [TokenKind; 2] = [TokenKind::Position, TokenKind::Offset];

async fn start_server(behavior: Behavior, message_count: u64) -> LiveServer {
    LiveServer::start(behavior, (0..message_count).map(build_timestamp)).await
}

pub fn parse_indexes(bodies: Vec<String>) -> Vec<usize> {
    bodies.iter().map(|body| body.parse().unwrap()).collect()
}

#[tokio::test]
async fn newest_25_of_700_take_at_most_8_requests_at_any_arrival_rate() {
    for order in [ListOrder::NewestFirst, ListOrder::Shuffled] {
        for token_kind in TOKEN_KINDS {
            for arrival_count in [0, 2, 30, 50, 51, 75, 99, 100, 101, 175, 1000, 10_000] {
                let behavior = Behavior { order, token_kind, arrival_count, ..Behavior::default() };
                let chat = start_server(behavior, 700).await.chat;
                let newest = chat.search_messages(build_empty_query()).newest_first().limit(25);
                let indexes = parse_indexes(collect_bodies(newest).await);
                // Indexes follow times, so the newest 25 at some moment are 25 consecutive ones.
                assert!(indexes[0] >= 699 && indexes.len() == 25, "{behavior:?}: {indexes:?}");
                assert!(
                    indexes.windows(2).all(|pair| pair[0] == pair[1] + 1),
                    "{behavior:?}: {indexes:?}"
                );
                assert!(chat.request_count() <= 8, "{behavior:?}: {}", chat.request_count());
            }
        }
    }
}

#[tokio::test]
async fn newest_20_on_the_fake_end_while_messages_arrive() {
    for arrival_count in [2, 60, 1000] {
        let fixture = std::sync::Arc::new(Fixture::with_messages(700));
        let shared_fixture = std::sync::Arc::clone(&fixture);
        let chat = fixture.chat.with_gate(move |_| {
            (0..arrival_count).for_each(|_| _ = shared_fixture.post_message("new"));
            std::future::ready(Ok(()))
        });
        let bodies =
            collect_bodies(chat.search_messages(build_empty_query()).newest_first().limit(20))
                .await;
        assert!(bodies.len() == 20 && chat.request_count() <= 4, "{}", chat.request_count());
    }
}

#[tokio::test]
async fn wrong_date_loses_no_message_and_moderate_arrivals_still_end() {
    for hours in [-100, 100] {
        for (order, arrival_count) in
            [(ListOrder::NewestFirst, 2), (ListOrder::NewestFirst, 70), (ListOrder::Shuffled, 70)]
        {
            let date_error = SignedDuration::from_hours(hours);
            let behavior = Behavior {
                order,
                arrival_count,
                date_error,
                token_kind: TokenKind::Position,
                ..Behavior::default()
            };
            let chat = start_server(behavior, 700).await.chat;
            let newest = chat.search_messages(build_empty_query()).newest_first().limit(25);
            assert!(parse_indexes(collect_bodies(newest).await)[0] >= 699);
            assert!(chat.request_count() <= 8, "{behavior:?}: {}", chat.request_count());
            let indexes = parse_indexes(
                collect_bodies(chat.search_messages(build_empty_query()).items()).await,
            );
            assert_eq!(indexes.iter().filter(|&&index| index < 700).count(), 700);
        }
    }
}

#[tokio::test]
async fn limit_on_offset_tokens_ends_when_arrivals_shift_its_last_page() {
    let live = start_server(Behavior::default(), 1000).await;
    let mut items = live.chat.list_messages(build_space_id()).items().limit(151);
    let mut bodies = collect_bodies(items.by_ref().take(150)).await;
    live.data.lock().unwrap().add_arrivals(120);
    bodies.extend(collect_bodies(items).await);
    assert_eq!(
        (&bodies[..], live.chat.request_count()),
        (&build_descending_bodies(1000)[..151], 5)
    );
}

#[tokio::test]
async fn next_page_from_a_cursor_repeats_nothing_on_offset_tokens() {
    async fn read_two_pages<
        T: Paged<Response: Page<Item = ChatMessage>> + serde::de::DeserializeOwned,
    >(
        request: T,
    ) -> Vec<String> {
        let live = start_server(Behavior::default(), 100).await;
        let mut items = live.chat.call(request).items().limit(10);
        let first_page = collect_bodies(&mut items).await;
        live.data.lock().unwrap().add_arrivals(3);
        let cursor = round_trip_json(&items.cursor());
        [first_page, collect_bodies(live.chat.resume(cursor).limit(10)).await].concat()
    }
    let expected = &build_descending_bodies(100)[..20];
    assert_eq!(read_two_pages(ListMessagesRequest::new(build_space_id())).await, expected);
    assert_eq!(read_two_pages(SearchMessagesRequest::new(build_empty_query())).await, expected);
}

#[tokio::test]
async fn newest_first_list_keeps_the_messages_behind_10_500_ties() {
    let times = (0..100).chain([100; 10_500]).map(build_timestamp);
    let chat = LiveServer::start(Behavior::default(), times).await.chat;
    let bodies = collect_bodies(chat.list_messages(build_space_id()).newest_first()).await;
    assert_eq!((bodies.len(), &bodies[10_500..]), (10_600, &build_descending_bodies(100)[..]));
    assert_eq!(chat.request_count(), 212);
}

#[tokio::test]
async fn adjacent_ranges_partition_a_conversation_under_any_server_bounds() {
    for inclusive_bounds in [(false, false), (false, true), (true, false), (true, true)] {
        let chat = start_server(Behavior { inclusive_bounds, ..Behavior::default() }, 5).await.chat;
        let (list, edge) = (ListMessagesRequest::new(build_space_id()), build_timestamp(2));
        for (list, search, expected) in [
            (list.clone().end_time(edge), build_empty_query().end_time(edge), &["0", "1"][..]),
            (list.clone().start_time(edge), build_empty_query().start_time(edge), &["2", "3", "4"]),
            (
                list.start_time(edge).end_time(edge),
                build_empty_query().start_time(edge).end_time(edge),
                &[],
            ),
        ] {
            for stream in [
                chat.call(list.clone()).oldest_first().boxed(),
                chat.call(list.clone()).newest_first().boxed(),
                chat.call(list).items_unordered(8).boxed(),
                chat.search_messages(search.clone()).oldest_first().boxed(),
                chat.search_messages(search).newest_first().boxed(),
            ] {
                let mut bodies = collect_bodies(stream).await;
                bodies.sort();
                assert_eq!(bodies, expected, "{inclusive_bounds:?}");
            }
        }
    }
}

#[tokio::test]
async fn list_whose_tokens_are_all_rejected_continues_by_time_or_fails() {
    let behavior = Behavior { expiry_interval: 1, ..Behavior::default() };
    let chat = start_server(behavior, 500).await.chat;
    assert_eq!(
        collect_bodies(chat.list_messages(build_space_id()).items()).await,
        build_descending_bodies(500)
    );

    let chat = LiveServer::start(behavior, [build_timestamp(0); 500]).await.chat;
    let (bodies, error) = drain_stream(chat.list_messages(build_space_id()).items()).await;
    assert!(error.unwrap().is_page_token_refused());
    assert_eq!((bodies.len(), chat.request_count()), (50, 5));
}

#[tokio::test]
async fn oldest_first_list_keeps_its_newest_messages_if_a_token_expires_inside_a_window() {
    let chat = start_server(Behavior { expiry_interval: 3, ..Behavior::default() }, 500).await.chat;
    let bodies = collect_bodies(chat.list_messages(build_space_id()).oldest_first()).await;
    assert_eq!(bodies, build_ascending_bodies(500));
}

#[tokio::test]
async fn search_that_stalls_after_its_ids_are_forgotten_fails_and_does_not_run_on() {
    let live = start_server(Behavior::default(), 6000).await;
    let mut items = live.chat.search_messages(build_empty_query()).items();
    collect_bodies(items.by_ref().take(5500)).await;
    live.data.lock().unwrap().add_arrivals(20_000);
    live.data.lock().unwrap().behavior.arrival_count = 101;
    let (_, error) = drain_stream(items).await;
    assert_eq!((error.unwrap().kind(), live.chat.request_count()), (ErrorKind::Protocol, 155));
}

#[tokio::test]
async fn search_that_has_started_again_remembers_about_50_000_ids() {
    let behavior = Behavior {
        token_kind: TokenKind::Position,
        order: ListOrder::Shuffled,
        ..Behavior::default()
    };
    let chat = start_server(behavior, 56_000).await.chat;
    let mut cursor = serde_json::json!(chat.search_messages(build_empty_query()).items().cursor());
    cursor["position"]["maxTime"] = serde_json::json!(build_timestamp(56_000));
    let mut items = chat.resume::<SearchMessagesRequest>(serde_json::from_value(cursor).unwrap());
    assert_eq!(collect_bodies(&mut items).await.len(), 56_000);
    let id_count =
        serde_json::json!(items.cursor())["position"]["delivered"].as_str().unwrap().len() * 3 / 32;
    assert!((50_000..51_000).contains(&id_count), "{id_count}");
}

#[tokio::test]
async fn list_that_was_out_of_order_is_not_trusted_in_a_later_window() {
    let behavior = Behavior { order: ListOrder::Shuffled, ..Behavior::default() };
    let chat = start_server(behavior, 200).await.chat;
    let list = chat.call(ListMessagesRequest::new(build_space_id()).page_size(3)).newest_first();
    let bodies = collect_bodies(chat.resume_ordered_items(list.cursor())).await;
    assert_eq!(bodies, build_descending_bodies(200));
}
