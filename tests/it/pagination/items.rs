//! `.items()` and `.pages()`.

use chatmcp::{testing::Fault, *};
use futures_util::{FutureExt, TryStreamExt, stream::FusedStream};
use proptest::prelude::*;
use serde_json::json;

use crate::support::{
    mock_server::{MockResponse, MockServer},
    *,
};

#[tokio::test]
async fn read_of_10_000_messages_takes_100_requests() {
    let fixture = Fixture::with_messages(10_000);
    assert_eq!(
        collect_bodies(fixture.chat.search_messages(build_empty_query()).items()).await,
        build_descending_bodies(10_000)
    );
    assert_eq!((fixture.get_page_sizes(), fixture.chat.request_count()), (vec![100; 100], 100));
}

#[tokio::test]
async fn limit_reduces_requested_page_size() {
    for (limit, page_size, expected_page_sizes) in [
        (0, None, vec![]),
        (7, None, vec![7]),
        (100, None, vec![100]),
        (230, None, vec![100, 100, 30]),
        (25, Some(10), vec![10, 10, 5]),
    ] {
        let fixture = Fixture::with_messages(300);
        let mut request = SearchMessagesRequest::new(build_empty_query());
        request.page_size = page_size;
        assert_eq!(
            collect_bodies(fixture.chat.search_messages(request).items().limit(limit)).await,
            build_descending_bodies(300)[..limit]
        );
        assert_eq!(fixture.get_page_sizes(), expected_page_sizes);
    }
}

#[tokio::test]
async fn limit_does_not_mask_invalid_page_size() {
    let request = SearchMessagesRequest::new(build_empty_query()).page_size(500);
    let (_, error) =
        drain_stream(Fixture::with_messages(1).chat.search_messages(request).items().limit(1))
            .await;
    assert_contains(error.unwrap(), "pageSize");
}

#[tokio::test]
async fn streams_are_lazy_fused_and_send() {
    fn assert_stream_traits<S: FusedStream + Send + Unpin + 'static>(stream: S) -> S {
        stream
    }
    let fixture = Fixture::with_messages(51);
    let list = || fixture.chat.list_messages(&fixture.ops);
    let (mut items, mut pages) =
        (assert_stream_traits(list().items()), assert_stream_traits(list().pages()));
    let _never_polled =
        (assert_stream_traits(list().items_unordered(2)), assert_stream_traits(list().watch()));
    for _ in 0..50 {
        items.next().await.unwrap().unwrap();
    }
    tokio::time::sleep(ms(20)).await;
    assert_eq!((fixture.chat.request_count(), items.is_terminated()), (1, false));

    let rest = tokio::spawn(async move {
        (items.try_next().await, items.try_next().await, items.is_terminated())
    });
    assert!(matches!(rest.await.unwrap(), (Ok(Some(_)), Ok(None), true)));
    assert_eq!(pages.try_next().await.unwrap().unwrap().messages.len(), 50);
}

#[tokio::test]
async fn cancelling_next_loses_no_item_and_repeats_no_request() {
    let fixture = Fixture::with_messages(120);
    fixture.fake.set_latency(ms(10));
    let (mut items, mut actual) = (fixture.chat.list_messages(&fixture.ops).items(), Vec::new());
    while !items.is_terminated() {
        actual.extend(
            items.next().now_or_never().flatten().map(|message| message.unwrap().plaintext_body),
        );
        tokio::task::yield_now().await;
    }
    assert_eq!((actual, fixture.chat.request_count()), (build_descending_bodies(120), 3));
}

#[tokio::test]
async fn stream_suspended_mid_request_does_not_time_out() {
    let fixture = Fixture::with_messages(1);
    let mut items = fixture
        .fake
        .builder(&fixture.dana)
        .deadline(ms(1000))
        .build()
        .unwrap()
        .list_messages(&fixture.ops)
        .items();
    assert!(items.next().now_or_never().is_none());
    tokio::time::sleep(ms(1100)).await;
    assert_eq!(collect_bodies(items).await, ["0"]);
}

#[tokio::test]
async fn pagination_skips_empty_pages_and_ends_only_without_token() {
    for last_page in
        [MockResponse::data(json!({})), MockResponse::data(json!({"nextPageToken": ""}))]
    {
        let server = MockServer::start_scripted([
            MockResponse::data(json!({"nextPageToken": "a"})),
            MockResponse::page(&["x"], "b"),
            last_page,
        ])
        .await;
        assert_eq!(
            collect_bodies(
                server.build_client().search_messages(build_empty_query().has_link()).items()
            )
            .await,
            ["x"]
        );
        let expected =
            json!({"searchParameters": {"hasLink": true}, "pageSize": 100, "pageToken": "b"});
        assert_eq!(
            (server.get_request_count(), server.get_requests()[2].get_arguments()),
            (3, expected)
        );

        assert!(
            collect_bodies(server.build_client().search_messages(build_empty_query()).items())
                .await
                .is_empty()
        );
        assert_eq!(server.get_request_count(), 4);
    }
}

#[tokio::test]
async fn repeated_page_token_is_an_error() {
    for (tokens, expected_item_count) in
        [(&["start"][..], 0), (&["a", "a"], 1), (&["a", "b", "c", "a"], 3)]
    {
        let server =
            MockServer::start(|_, n| MockResponse::page(&[&n.to_string()], tokens[n])).await;
        let request = SearchMessagesRequest::new(build_empty_query()).page_token("start");
        let (bodies, error) =
            drain_stream(server.build_client().search_messages(request).items()).await;
        assert_eq!(
            (bodies.len(), error.unwrap().kind(), server.get_request_count()),
            (expected_item_count, ErrorKind::Protocol, tokens.len())
        );
    }
}

#[tokio::test]
async fn too_many_consecutive_empty_pages_are_an_error() {
    let fixture = Fixture::with_messages(1);
    fixture.fake.script([Fault::EmptyPage; 101]);
    let (_, error) = drain_stream(fixture.chat.list_messages(&fixture.ops).items()).await;
    assert_eq!((error.unwrap().kind(), fixture.chat.request_count()), (ErrorKind::Protocol, 100));
}

#[tokio::test]
async fn repeated_page_with_new_tokens_is_emitted_once_then_fails() {
    let server =
        MockServer::start(|_, n| MockResponse::page(&["a", "b", "c"], &format!("t{n}"))).await;
    let (bodies, error) =
        drain_stream(server.build_client().search_messages(build_empty_query()).items()).await;
    assert_eq!(
        (bodies.concat(), error.unwrap().kind(), server.get_request_count()),
        ("abc".into(), ErrorKind::Protocol, 4)
    );
}

#[tokio::test]
async fn shifted_offsets_cause_no_duplicates() {
    for is_unordered in [false, true] {
        // Seven messages are added before each request, and 50 more before the third.
        let server = MockServer::start(|captured, n| {
            let offset: usize = captured.get_arguments()["pageToken"]
                .as_str()
                .map_or(0, |token| token.parse().unwrap());
            let total = 300 + 7 * n + if n >= 2 { 50 } else { 0 };
            let page: Vec<_> =
                build_descending_bodies(total as u64).into_iter().skip(offset).take(50).collect();
            let next = if offset + 50 < total { (offset + 50).to_string() } else { String::new() };
            MockResponse::page(&Vec::from_iter(page.iter().map(String::as_str)), &next)
        })
        .await;
        let list = server.build_client().list_messages(build_space_id());
        let actual = if is_unordered {
            collect_bodies(list.items_unordered(8)).await
        } else {
            collect_bodies(list.items()).await
        };
        assert_eq!(actual, build_descending_bodies(300));
    }
}

#[tokio::test]
async fn rejected_page_token_is_distinguished_from_invalid_query() {
    let build_invalid_argument_error =
        |message| MockResponse::tool_error(message, json!({"code": 400}));
    for (token, message, expected) in [
        ("t", "Invalid page token.", true),
        ("t", "Invalid sender.", false),
        ("", "Invalid page token.", false),
    ] {
        let server = MockServer::start_scripted([build_invalid_argument_error(message)]).await;
        let request = SearchMessagesRequest::new(build_empty_query()).page_token(token);
        assert_eq!(
            server.build_client().call(request).await.unwrap_err().is_page_token_refused(),
            expected
        );
    }
    let server = MockServer::start_scripted([
        MockResponse::page(&["a"], "t"),
        build_invalid_argument_error("Ungültig."),
    ])
    .await;
    let (_, error) =
        drain_stream(server.build_client().search_messages(build_empty_query()).items()).await;
    assert!(
        error.unwrap().is_page_token_refused(),
        "the query is valid, because the first page succeeded"
    );
}

#[tokio::test]
async fn withheld_results_return_incomplete_even_with_limit() {
    let fixture = Fixture::with_messages(120);
    for limit in [3, 120, 500] {
        fixture.fake.script([Fault::Withhold]);
        let (bodies, error) =
            drain_stream(fixture.chat.list_messages(&fixture.ops).items().limit(limit)).await;
        assert_eq!((bodies.len(), error.unwrap().kind()), (limit.min(120), ErrorKind::Incomplete));
    }
    fixture.fake.script([Fault::None, Fault::Withhold]);
    let incomplete_flags: Vec<_> = fixture
        .chat
        .list_messages(&fixture.ops)
        .pages()
        .map_ok(|page| page.is_incomplete())
        .try_collect()
        .await
        .unwrap();
    assert_eq!(incomplete_flags, [false, true, false]);
    assert!(!SearchMessagesResponse::new().omitted_content(json!([])).is_incomplete());
}

#[tokio::test]
async fn possibly_truncated_space_list_is_reported_incomplete() {
    let fixture = Fixture::with_messages(0);
    let search_spaces = || fixture.chat.search_conversations(SearchConversationsRequest::new());
    (1..999).for_each(|n| _ = fixture.fake.space(&format!("Space {n}"), [&fixture.dana]));
    assert_eq!(search_spaces().items().try_collect::<Vec<_>>().await.unwrap().len(), 999);
    let page = search_spaces().await.unwrap();
    assert_eq!((page.conversations.len(), page.is_incomplete()), (999, false));

    fixture.fake.space("One too many", [&fixture.dana]);
    assert_eq!(search_spaces().items().limit(5).try_collect::<Vec<_>>().await.unwrap().len(), 5);
    assert_eq!(fixture.get_page_sizes(), [1000; 3]);
    let all: Vec<_> = futures_util::StreamExt::collect(search_spaces().items()).await;
    assert_eq!((all.len(), all[1000].as_ref().unwrap_err().kind()), (1001, ErrorKind::Incomplete));
    assert_eq!(
        search_spaces().pages().try_collect::<Vec<_>>().await.unwrap_err().kind(),
        ErrorKind::Incomplete
    );

    assert!(round_trip_json(&search_spaces().await.unwrap()).is_incomplete());
    let small_page_request = SearchConversationsRequest::new().page_size(5);
    assert!(fixture.chat.call(small_page_request.clone()).await.unwrap().is_incomplete());
    assert!(
        !fixture
            .chat
            .call(small_page_request.space_name_query("too many"))
            .await
            .unwrap()
            .is_incomplete()
    );

    let request_without_page_size: SearchConversationsRequest = serde_json::from_str("{}").unwrap();
    assert_eq!(
        fixture.chat.call(request_without_page_size).await.unwrap_err().kind(),
        ErrorKind::Incomplete
    );
}

#[test]
fn polling_outside_runtime_is_an_error() {
    let chat = Fixture::with_messages(0).chat;
    let call = chat
        .search_messages(build_empty_query())
        .into_future()
        .now_or_never()
        .unwrap()
        .unwrap_err();
    let stream = chat
        .search_messages(build_empty_query())
        .items()
        .try_next()
        .now_or_never()
        .unwrap()
        .unwrap_err();
    assert_eq!((call.kind(), stream.kind()), (ErrorKind::Config, ErrorKind::Config));
}

proptest! {
    #![proptest_config(build_proptest_config(64))]

    #[test]
    fn any_page_sizes_yield_each_item_once_with_minimum_requests(sizes in prop::collection::vec(0..5usize, 1..8), limit in 1..25usize) {
        let mut names = (0..).map(|n| n.to_string());
        let pages: Vec<Vec<String>> = sizes.iter().map(|&size| names.by_ref().take(size).collect()).collect();
        let responses = pages.iter().enumerate().map(|(n, page)| {
            let token = if n + 1 == pages.len() { String::new() } else { format!("t{n}") };
            MockResponse::page(&page.iter().map(String::as_str).collect::<Vec<_>>(), &token)
        });
        let (actual, request_count) = block_on(async {
            let server = MockServer::start_scripted(responses).await;
            (collect_bodies(server.build_client().search_messages(build_empty_query()).items().limit(limit)).await, server.get_request_count())
        });
        let expected_request_count = (1..=sizes.len()).find(|&count| sizes[..count].iter().sum::<usize>() >= limit).unwrap_or(sizes.len());
        prop_assert_eq!((actual, request_count), (pages.concat().into_iter().take(limit).collect(), expected_request_count));
    }
}

#[tokio::test]
async fn every_stream_can_allow_incomplete_results_and_reports_them() {
    let fixture = Fixture::with_messages(60);
    let list = || fixture.chat.list_messages(&fixture.ops);
    macro_rules! check {
        ($stream:expr, $expected_count:expr) => {
            for is_withheld in [true, false] {
                fixture.fake.script(is_withheld.then_some(Fault::Withhold));
                let mut stream = $stream.allow_incomplete_results();
                let items: Vec<_> = (&mut stream).try_collect().await.unwrap();
                assert_eq!((items.len(), stream.is_incomplete()), ($expected_count, is_withheld));
            }
        };
    }
    check!(list().items(), 60);
    check!(list().items().limit(5), 5);
    check!(list().pages(), 2);
    check!(list().newest_first(), 60);
    check!(list().oldest_first(), 60);
    check!(list().items_unordered(4), 60);
}

fn build_space_page(indexes: std::ops::Range<usize>, token: &str) -> MockResponse {
    let spaces = indexes.map(|index| json!({"conversationId": format!("spaces/S{index}")}));
    MockResponse::data(json!({"conversations": Vec::from_iter(spaces), "nextPageToken": token}))
}

#[tokio::test]
async fn full_last_page_after_a_token_is_complete() {
    let pages = (0..10)
        .map(|index| build_space_page(index * 1000..(index + 1) * 1000, &"t".repeat(9 - index)));
    let server = MockServer::start_scripted(pages).await;
    let chat = server.build_client();
    let spaces: Vec<_> =
        chat.call(SearchConversationsRequest::new()).items().try_collect().await.unwrap();
    assert_eq!(spaces.len(), 10_000);
    let last_page = chat.call(SearchConversationsRequest::new().page_token("t")).await.unwrap();
    assert!(!round_trip_json(&last_page).is_incomplete());
}

#[tokio::test]
async fn truncated_list_stays_incomplete_when_stored_or_allowed() {
    let server = MockServer::start_scripted([build_space_page(0..3, "")]).await;
    let call = server.build_client().call(SearchConversationsRequest::new().page_size(3));
    assert!(round_trip_json(&call.clone().await.unwrap()).is_incomplete());

    let mut spaces = call.clone().items().allow_incomplete_results();
    assert_eq!((&mut spaces).try_collect::<Vec<_>>().await.unwrap().len(), 3);
    assert!(spaces.is_incomplete());
    let resumed = server.build_client().resume(round_trip_json(&spaces.cursor())).try_next().await;
    assert_contains(resumed.unwrap_err(), "may be truncated");
    assert!(call.pages().allow_incomplete_results().try_collect::<Vec<_>>().await.is_ok());
}

#[tokio::test]
async fn second_limit_continues_a_stream_that_ended_on_the_first() {
    let fixture = Fixture::with_messages(10);
    let list = || fixture.chat.list_messages(&fixture.ops);
    macro_rules! check {
        ($stream:expr) => {
            let mut stream = $stream.limit(2);
            assert_eq!(collect_bodies(&mut stream).await, ["9", "8"]);
            assert_eq!(collect_bodies(stream.limit(3)).await, ["7", "6", "5"]);
        };
    }
    check!(list().items());
    check!(list().newest_first());
    check!(list().items_unordered(4));
}

#[tokio::test]
async fn limit_after_an_error_does_not_hide_it_behind_a_clean_end() {
    let fixture = Fixture::with_messages(10);
    fixture.fake.script([Fault::Status(403)]);
    let mut stream = fixture.chat.list_messages(&fixture.ops).items().limit(1);
    assert!(stream.try_next().await.is_err());
    assert!(futures_util::stream::FusedStream::is_terminated(&stream.limit(5)));
}

#[tokio::test]
async fn more_than_five_space_names_are_rejected_before_any_request() {
    let chat = Fixture::with_messages(0).chat;
    let search =
        |count| chat.search_messages(build_empty_query().space_display_names(vec!["Ops"; count]));
    assert_contains(search(6).await.unwrap_err(), "spaceDisplayNames: has 6; the limit is 5");
    assert_eq!(chat.request_count(), 0);
    search(5).await.unwrap();
}

#[tokio::test]
async fn extreme_time_bounds_are_no_bounds() {
    use jiff::Timestamp;

    let fixture = Fixture::with_messages(3);
    let search = build_empty_query().start_time(Timestamp::MIN).end_time(Timestamp::MAX);
    let list =
        ListMessagesRequest::new(&fixture.ops).start_time(Timestamp::MIN).end_time(Timestamp::MAX);
    assert_eq!(collect_bodies(fixture.chat.search_messages(search).items()).await.len(), 3);
    assert_eq!(collect_bodies(fixture.chat.call(list.clone()).oldest_first()).await.len(), 3);
    assert!(
        fixture
            .fake
            .requests()
            .iter()
            .all(|request| !request.arguments.to_string().contains("Time"))
    );

    assert!(
        fixture.chat.call(list.clone().end_time(Timestamp::MIN)).await.unwrap().messages.is_empty()
    );
    fixture
        .chat
        .call(MarkAsUnreadRequest::for_conversation(&fixture.ops, Timestamp::MIN))
        .await
        .unwrap();
    assert_eq!(fixture.fake.requests()[3].arguments["lastReadTime"], "0001-01-01T00:00:00Z");
    let mut assigned = list;
    assigned.start_time = Some(Timestamp::MIN);
    assert_contains(
        fixture.chat.call(assigned).await.unwrap_err(),
        "startTime: is before the year 1",
    );
}

#[tokio::test]
async fn limit_requests_full_pages_after_a_repeat() {
    let pages = [(&["a", "b"][..], "p"), (&["b"], "q"), (&["c", "d"], "")];
    let server =
        MockServer::start_scripted(pages.map(|(bodies, token)| MockResponse::page(bodies, token)))
            .await;
    let items = server.build_client().search_messages(build_empty_query()).items().limit(4);
    assert_eq!(collect_bodies(items).await, ["a", "b", "c", "d"]);
    let requests = server.get_requests();
    let page_sizes = requests.iter().map(|request| request.get_arguments()["pageSize"].take());
    assert_eq!(Vec::from_iter(page_sizes), [4, 2, 100]);
}

#[tokio::test]
async fn list_that_breaks_its_order_between_pages_loses_nothing() {
    let first_page = MockResponse::timed_page((30..70).rev().map(|n| 2 * n), "p");
    let server =
        MockServer::start_scripted([first_page, MockResponse::timed_page([99, 1], "")]).await;
    let bodies =
        collect_bodies(server.build_client().list_messages(build_space_id()).items()).await;
    assert_eq!(bodies[40..], ["99", "1"]);
}

#[tokio::test]
async fn list_from_the_callers_rejected_token_does_not_restart() {
    let fixture = Fixture::with_messages(5);
    let request = ListMessagesRequest::new(&fixture.ops).page_token("expired");
    let (bodies, error) = drain_stream(fixture.chat.list_messages(request).items()).await;
    assert!(bodies.is_empty() && error.unwrap().is_page_token_refused());
}
