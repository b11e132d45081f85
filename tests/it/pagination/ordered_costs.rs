//! What reads in time order cost, and the reads of a message's thread and neighbours.

use chatmcp::{jiff::Timestamp, testing::Fault, *};

use crate::{
    simulation::{
        activity::generate_times,
        read_costs::{CostMeter, READ_KINDS},
    },
    support::{
        mock_server::{MockResponse, MockServer},
        *,
    },
};

#[tokio::test]
async fn few_messages_of_a_long_history_take_few_requests() {
    let meter = CostMeter::new(generate_times(1, 15_000));
    for kind in READ_KINDS {
        let counts = meter.count_neighbours(kind, 10).await;
        assert!(counts[5] <= 5 && counts[9] <= 12, "{kind:?}: {counts:?}");
        let count = meter.count_first(kind, None, 20).await;
        assert!(count <= if kind.is_oldest_first { 25 } else { 6 }, "{kind:?}: {count}");
    }
}

#[tokio::test]
async fn pages_from_a_cursor_cost_the_same_at_any_depth() {
    let times = generate_times(2, 5000);
    let meter = CostMeter::new(times.clone());
    for kind in READ_KINDS {
        for time in [times[1000], times[4000]] {
            let count = meter.count_per_page(kind, Some(time), 8).await;
            assert!(count <= 9.0, "{kind:?}: {count}");
        }
    }
}

#[tokio::test]
async fn read_finishes_with_a_daily_restart_under_a_limit_below_one_pass() {
    let meter = CostMeter::new(generate_times(3, 1000));
    for kind in READ_KINDS {
        let ratio = meter.measure_complete_read(kind, Some(8)).await;
        assert!(ratio <= 6.0, "{kind:?}: {ratio}");
    }
}

#[tokio::test]
async fn new_read_of_a_usual_size_takes_the_fewest_requests() {
    let meter = CostMeter::new(generate_times(4, 3000));
    for kind in READ_KINDS {
        assert_eq!(meter.measure_complete_read(kind, None).await, 1.0, "{kind:?}");
    }
}

#[tokio::test]
async fn search_in_time_order_outlasts_its_page_tokens() {
    let fixture = Fixture::with_messages(500);
    let fake = fixture.fake.clone();
    let chat = fixture.chat.with_gate(move |_| {
        fake.expire_page_tokens();
        std::future::ready(Ok(()))
    });
    let bodies = collect_bodies(chat.search_messages(build_empty_query()).oldest_first()).await;
    assert_eq!(bodies, build_ascending_bodies(500));
}

#[tokio::test]
async fn windows_lose_nothing_if_the_server_truncates_bounds_to_seconds() {
    let server = MockServer::start(|request, _| {
        let arguments = request.get_arguments();
        let get_bound = |key: &str| {
            let time: Timestamp = arguments["searchParameters"][key].as_str()?.parse().unwrap();
            Some(time.as_second() - build_timestamp(0).as_second())
        };
        let seconds = get_bound("startTime").map_or(0, |it| (it + 1).max(0))
            ..get_bound("endTime").unwrap_or(700).min(700);
        let offset = arguments["pageToken"].as_str().map_or(0, |token| token.parse().unwrap());
        let token = if seconds.clone().count() > offset + 100 {
            (offset + 100).to_string()
        } else {
            String::new()
        };
        MockResponse::timed_page(seconds.rev().skip(offset).take(100).map(|it| it as u64), &token)
    })
    .await;
    let chat = server.build_client();
    let search = || chat.search_messages(build_empty_query());
    for (stream, expected) in [
        (search().oldest_first(), build_ascending_bodies(700)),
        (search().newest_first(), build_descending_bodies(700)),
    ] {
        assert_eq!(collect_bodies(chat.resume_ordered_items(stream.cursor())).await, expected);
    }
}

#[tokio::test]
async fn first_message_of_a_long_thread_costs_what_the_oldest_one_does() {
    let fixture = Fixture::with_messages(0);
    fixture.fake.set_reported_form(true);
    let Fixture { fake, omar, ops, chat, .. } = &fixture;
    let root = fake.post_at(ops, omar, "root", build_timestamp(0));
    for second in 1..=5000 {
        let reply = ChatMessage::new()
            .thread_id(root.thread_id.clone())
            .create_time(build_timestamp(second));
        fake.insert(ops, omar, reply);
    }
    collect_bodies(chat.list_messages(root.thread_id.as_ref().unwrap()).oldest_first().limit(1))
        .await;
    let request_count = chat.request_count();
    assert_eq!(chat.get_message(MessageId::from(&root)).await.unwrap(), root);
    assert!(request_count <= 25 && chat.request_count() == 2 * request_count, "{request_count}");
}

#[tokio::test]
async fn thread_is_returned_oldest_first_from_any_of_its_messages() {
    let fixture = Fixture::with_messages(3);
    let mut thread = vec![fixture.post_message("root")];
    for index in 0..60 {
        thread.push(fixture.fake.reply(&thread[0], &fixture.omar, index));
        fixture.post_message("other");
    }
    assert_eq!(fixture.chat.get_thread(&thread[30]).await.unwrap(), thread);
    let unthreaded = ChatMessage::new().plaintext_body("alone");
    assert_eq!(fixture.chat.get_thread(&unthreaded).await.unwrap(), [unthreaded]);
    assert_eq!(fixture.chat.request_count(), 2);

    fixture.fake.script([Fault::Withhold]);
    assert_eq!(
        fixture.chat.get_thread(&thread[0]).await.unwrap_err().kind(),
        ErrorKind::Incomplete
    );
}

#[tokio::test]
async fn neighbours_are_exact_at_both_ends_and_among_equal_times() {
    let Fixture { fake, omar, ops, chat, .. } = Fixture::with_messages(0);
    for second in [0, 1, 2, 2, 2, 2, 2, 3, 4] {
        fake.post_at(&ops, &omar, "", build_timestamp(second));
    }
    let messages = fake.messages(&ops);
    for (index, message) in messages.iter().enumerate() {
        for count in [0, 1, 3, usize::MAX] {
            let range = index.saturating_sub(count)..index.saturating_add(count).min(8) + 1;
            assert_eq!(chat.get_messages_around(message, count).await.unwrap(), messages[range]);
        }
    }
    let error = chat.get_messages_around(&ChatMessage::new(), 1).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidRequest);
}

#[test]
fn blocking_client_gets_neighbours_deep_in_a_long_history_in_few_requests() {
    let Fixture { fake, ops, chat, .. } = Fixture::with_messages(20_000);
    let (chat, messages) = (blocking::Client::new(chat).unwrap(), fake.messages(&ops));
    assert_eq!(chat.get_messages_around(&messages[100], 5).unwrap(), messages[95..=105]);
    assert!(chat.inner().request_count() <= 6, "{}", chat.inner().request_count());
    assert_eq!(chat.get_thread(&messages[100]).unwrap(), messages[100..=100]);
}
