//! `watch_conversations` and `watch_spaces`.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use chatmcp::{jiff::SignedDuration, testing::Fault, *};
use proptest::prelude::*;
use serde_json::json;

use crate::support::*;

/// `count` more spaces, each with a message from just before the watch.
fn create_spaces(fixture: &Fixture, count: usize) -> Vec<ConversationId> {
    let spaces = Vec::from_iter(
        (0..count).map(|n| fixture.fake.space(&format!("S{n}"), [&fixture.dana, &fixture.omar])),
    );
    spaces.iter().for_each(|space| _ = fixture.fake.post(space, &fixture.omar, "before"));
    std::thread::sleep(ms(1));
    spaces
}

fn restart_watch(fixture: &Fixture, watch: &Watch) -> Watch {
    fixture.chat.resume_watch(round_trip_json(&watch.checkpoint()))
}

#[tokio::test]
async fn quiet_poll_averages_a_request_and_a_quarter_through_restarts() {
    for count in [30, 300] {
        let fixture = Fixture::with_messages(0);
        let mut watch =
            fixture.chat.watch_conversations(create_spaces(&fixture, count)).every(ms(1));
        for _ in 0..12 {
            assert_eq!(poll_watch(&mut watch).await, [""; 0]);
            watch = restart_watch(&fixture, &watch);
        }
        let mut listed: Vec<_> = fixture
            .fake
            .requests()
            .into_iter()
            .filter_map(|request| request.arguments.get("conversationId").cloned())
            .collect();
        listed.dedup();
        assert_eq!((fixture.chat.request_count(), listed.len()), (15, 3));
    }
}

#[tokio::test]
async fn apps_and_direct_messages_are_seen_and_only_active_spaces_are_listed() {
    let fixture = Fixture::with_messages(0);
    let (bot, direct) =
        (fixture.fake.app("Pager"), fixture.fake.direct_message(&fixture.dana, &fixture.omar));
    let all = create_spaces(&fixture, 10);
    let mut watch =
        fixture.chat.watch_conversations(all.iter().chain([&direct, &direct])).every(ms(1));
    poll_watch(&mut watch).await;
    fixture.fake.join(&all[3], &bot);
    ["a", "b"].iter().for_each(|text| _ = fixture.fake.post(&all[3], &bot, text));
    fixture.fake.post(&direct, &fixture.omar, "psst");
    fixture.post_message("not watched");
    assert_eq!(poll_watch(&mut watch).await, ["a", "b", "psst"]);
    assert_eq!(poll_watch(&mut watch).await, [""; 0]);
    assert_eq!(fixture.chat.request_count(), 2 + 3 + 2);
}

#[tokio::test]
async fn wrong_hint_delays_a_message_by_four_polls_a_space_and_never_loses_it() {
    let fixture = Fixture::with_messages(0);
    let all = create_spaces(&fixture, 5);
    fixture.fake.freeze_activity(true);
    let (mut watch, mut actual) = (fixture.chat.watch_conversations(&all).every(ms(1)), Vec::new());
    poll_watch(&mut watch).await;
    all.iter().enumerate().for_each(|(n, space)| _ = fixture.fake.post(space, &fixture.omar, n));
    for hours in 1..=20 {
        fixture.fake.set_clock_offset(SignedDuration::from_hours(hours));
        actual.extend(poll_watch(&mut watch).await);
    }
    assert_eq!(actual, build_ascending_bodies(5));
}

#[tokio::test]
async fn space_is_listed_again_until_its_hinted_message_appears() {
    let fixture = Fixture::with_messages(0);
    let all = create_spaces(&fixture, 9);
    let mut watch = fixture.chat.watch_conversations(&all).every(ms(1));
    poll_watch(&mut watch).await;
    fixture.fake.set_index_delay(ms(100_000));
    fixture.fake.post(&all[8], &fixture.omar, "late");
    assert_eq!(poll_watch(&mut watch).await, [""; 0]);
    fixture.fake.set_clock_offset(SignedDuration::from_secs(101));
    assert_eq!(poll_watch(&mut restart_watch(&fixture, &watch)).await, ["late"]);
}

#[tokio::test]
async fn lost_conversation_is_one_event_and_the_rest_continue() {
    let fixture = Fixture::with_messages(0);
    let all = create_spaces(&fixture, 2);
    let mut watch = fixture.chat.watch_conversations(&all).every(ms(1));
    poll_watch(&mut watch).await;
    fixture.fake.leave(&all[0], &fixture.dana);
    all.iter().enumerate().for_each(|(n, space)| _ = fixture.fake.post(space, &fixture.omar, n));
    let event = watch.try_next().await.unwrap();
    assert!(
        matches!(event, Some(WatchEvent::LostAccess { conversation, .. }) if conversation == all[0])
    );
    assert_eq!(poll_watch(&mut watch).await, ["1"]);
    for _ in 0..8 {
        watch = restart_watch(&fixture, &watch);
        assert_eq!(poll_watch(&mut watch).await, [""; 0]);
    }
    fixture.fake.join(&all[0], &fixture.dana);
    assert_eq!(poll_watch(&mut watch).await, ["0"]);
}

#[tokio::test]
async fn failing_space_does_not_block_the_others() {
    let fixture = Fixture::with_messages(0);
    let all = create_spaces(&fixture, 2);
    let mut watch = fixture.chat.watch_conversations(&all).every(ms(1));
    all.iter().enumerate().for_each(|(n, space)| _ = fixture.fake.post(space, &fixture.omar, n));
    fixture.fake.script_for(
        "list_messages",
        [Fault::Status(500), Fault::Status(500), Fault::None, Fault::Status(500)],
    );
    let mut events = Vec::new();
    while let Some(event) =
        watch.try_next().await.unwrap().filter(|event| !matches!(event, WatchEvent::CaughtUp))
    {
        events.push(if let WatchEvent::Message(message) = event {
            message.plaintext_body
        } else {
            "!".to_owned()
        });
    }
    assert_eq!((events.concat().as_str(), fixture.chat.request_count()), ("!!1!0", 3 + 5));
}

#[tokio::test]
async fn poll_that_always_fails_at_its_second_request_backs_off() {
    let fixture = Fixture::with_messages(60);
    let mut watch = fixture
        .chat
        .call(ListMessagesRequest::new(&fixture.ops).start_time(build_timestamp(0)))
        .watch()
        .every(ms(2));
    fixture.fake.script([Fault::None, Fault::LoopingToken].repeat(5));
    let mut delays = Vec::new();
    while let Some(WatchEvent::Retrying { delay, .. }) = watch.try_next().await.unwrap() {
        delays.push(delay);
    }
    assert!(delays.len() == 5 && delays[4] >= ms(16), "{delays:?}");
}

#[tokio::test]
async fn rejected_credentials_end_the_watch_and_are_not_lost_access() {
    let fixture = Fixture::with_messages(0);
    fixture.fake.delete_user(&fixture.omar);
    let chat = fixture.chat.with_credentials(
        Credentials::delegation(fixture.fake.delegation()).subject("omar@example.com"),
    );
    assert_eq!(
        chat.watch_conversations([&fixture.ops]).try_next().await.unwrap_err().kind(),
        ErrorKind::PermissionDenied
    );
}

#[tokio::test]
async fn space_that_is_joined_later_is_watched_without_its_history() {
    let fixture = Fixture::with_messages(0);
    let other_space = fixture.fake.space("Theirs", [&fixture.omar]);
    let mut watch = fixture.chat.watch_spaces().every(ms(1));
    poll_watch(&mut watch).await;
    fixture.fake.post(&other_space, &fixture.omar, "history");
    fixture.fake.set_clock_offset(SignedDuration::from_hours(1));
    assert_eq!([poll_watch(&mut watch).await, poll_watch(&mut watch).await], [[""; 0]; 2]);

    fixture.fake.join(&other_space, &fixture.dana);
    fixture.fake.post(&other_space, &fixture.omar, "welcome");
    fixture.fake.set_clock_offset(SignedDuration::from_hours(9));
    assert_eq!(poll_watch(&mut restart_watch(&fixture, &watch)).await, ["welcome"]);
}

#[tokio::test]
async fn truncated_space_list_is_withheld_and_an_empty_set_is_an_error() {
    let fixture = Fixture::with_messages(0);
    (0..1000).for_each(|n| _ = fixture.fake.space(&n.to_string(), [&fixture.dana]));
    let event = fixture.chat.watch_spaces().try_next().await.unwrap();
    assert!(matches!(event, Some(WatchEvent::Withheld { conversation: None })));
    let none = fixture.chat.watch_conversations(Vec::<ConversationId>::new()).try_next().await;
    assert_eq!(none.unwrap_err().kind(), ErrorKind::InvalidRequest);
}

#[tokio::test]
async fn since_sets_the_start_of_a_new_watch_only() {
    let fixture = Fixture::with_messages(3);
    let mut watch = fixture.chat.watch_spaces().since(build_timestamp(1)).every(ms(1));
    assert_eq!(poll_watch(&mut watch).await, ["1", "2"]);
    assert_eq!(
        poll_watch(&mut restart_watch(&fixture, &watch).since(build_timestamp(0))).await,
        [""; 0]
    );
}

#[tokio::test]
async fn since_does_not_move_a_start_that_was_decided_under_a_wrong_clock() {
    let fixture = Fixture::with_messages(2);
    fixture.fake.set_clock_offset(SignedDuration::from_hours(1));
    let mut watch = fixture.chat.watch_conversations([&fixture.ops]).every(ms(1));
    poll_watch(&mut watch).await;
    fixture.post_message("new");
    assert_eq!(
        poll_watch(&mut restart_watch(&fixture, &watch).since(build_timestamp(0))).await,
        ["new"]
    );
}

#[tokio::test]
async fn ids_older_than_the_overlap_are_forgotten_at_the_next_listing() {
    let fixture = Fixture::with_messages(0);
    let mut watch = fixture.chat.list_messages(&fixture.ops).watch().every(ms(1));
    poll_watch(&mut watch).await;
    (0..60).for_each(|n| _ = fixture.post_message(n));
    assert_eq!(poll_watch(&mut watch).await.len(), 60);
    fixture.advance_clocks(600).await;
    assert_eq!(poll_watch(&mut watch).await, [""; 0]);
    assert!(json!(watch.checkpoint()).to_string().len() < 1000);
}

#[tokio::test]
async fn conversation_that_needs_approval_is_lost_with_its_question_and_keeps_its_position() {
    for choice in [None, Some("DENY_ONCE")] {
        let fixture = Fixture::with_messages(0);
        let Fixture { fake, omar, ops, chat, .. } = &fixture;
        let other = create_spaces(&fixture, 1).remove(0);
        fake.require_approval("list_messages");
        let (blocked_id, is_blocked) = (ops.to_string(), Arc::new(AtomicBool::new(true)));
        let flag = Arc::clone(&is_blocked);
        let chat = chat.with_approver(move |request: ApprovalRequest| {
            let is_blocked = request.message.contains(&blocked_id) && flag.load(Ordering::Relaxed);
            let choice = if is_blocked { choice } else { Some("ALLOW_ONCE") };
            std::future::ready(choice.and_then(|choice| request.choice(choice)))
        });
        let mut watch = chat.watch_all_conversations().every(ms(1));
        fake.post(ops, omar, "blocked");
        fake.post(&other, omar, "open");

        let Some(WatchEvent::LostAccess { conversation, error }) = watch.try_next().await.unwrap()
        else {
            panic!("expected LostAccess");
        };
        assert_eq!((&conversation, error.approval_request().is_some()), (ops, choice.is_none()));
        assert_eq!(poll_watch(&mut watch).await, ["open"]);
        is_blocked.store(false, Ordering::Relaxed);
        assert_eq!(
            [poll_watch(&mut watch).await, poll_watch(&mut watch).await].concat(),
            ["blocked"]
        );
    }
}

#[tokio::test]
async fn search_that_needs_approval_is_retrying_and_known_conversations_go_on() {
    let fixture = Fixture::with_messages(0);
    fixture.fake.require_approval("search_messages");
    let mut watch = fixture.chat.watch_all_conversations().every(ms(1));
    let posted = fixture.post_message("new");
    let event = watch.try_next().await.unwrap();
    assert!(
        matches!(event, Some(WatchEvent::Retrying { error, .. }) if error.approval_request().is_some())
    );
    assert!(
        matches!(watch.try_next().await.unwrap(), Some(WatchEvent::Message(message)) if message == posted)
    );
}

#[tokio::test]
async fn denied_search_is_not_repeated_at_every_poll() {
    let fixture = Fixture::with_messages(0);
    fixture.fake.require_approval("search_messages");
    let chat =
        fixture.chat.with_approver(async |request: ApprovalRequest| request.choice("DENY_ONCE"));
    let mut watch = chat.watch_all_conversations().every(ms(1));
    for _ in 0..2 {
        assert!(matches!(watch.try_next().await.unwrap(), Some(WatchEvent::Retrying { .. })));
    }
    assert_eq!(count_requests(&fixture.fake, "search_conversations"), 18);
}

#[tokio::test]
async fn narrowed_watch_of_all_conversations_yields_what_came_during_the_downtime() {
    let fixture = Fixture::with_messages(0);
    let Fixture { fake, dana, omar, ops, chat } = &fixture;
    let mut watch = chat.watch_all_conversations().every(ms(1));
    poll_watch(&mut watch).await;
    let (direct, joined) = (fake.direct_message(dana, omar), fake.space("Launch", [dana, omar]));
    fake.post(&direct, omar, "direct");
    fake.post(&joined, omar, "joined");
    fixture.advance_clocks(3600).await;
    let mut watch = restart_watch(&fixture, &watch).set_conversations([ops, &direct, &joined]);
    assert_eq!(poll_watch(&mut watch).await, ["direct", "joined"]);
}

#[tokio::test]
async fn backfill_lists_every_space_without_a_hint_before_it_has_caught_up() {
    let fixture = Fixture::with_messages(0);
    fixture.fake.freeze_activity(true);
    create_spaces(&fixture, 60);
    let mut watch = fixture.chat.watch_all_conversations().since(build_timestamp(0));
    assert_eq!(poll_watch(&mut watch).await.len(), 60);
}

proptest! {
    #![proptest_config(build_proptest_config(16))]

    #[test]
    fn each_message_comes_once_through_faults_late_indexing_and_restarts(
        // For each minute: a space, how many messages, and how late they show, in seconds.
        minutes in prop::collection::vec((0..4usize, prop_oneof![0..3usize, 20..70usize], 0..200u64), 1..10),
        restart_every in 1..40usize,
        is_frozen in any::<bool>(),
        seed in any::<u64>(),
    ) {
        let fixture = Fixture::with_messages(0);
        let all = create_spaces(&fixture, 4);
        fixture.fake.freeze_activity(is_frozen);
        let (mut actual, mut posted, mut events) = (Vec::new(), 0, 0);
        let size = block_on(async {
            let mut watch = fixture.chat.watch_conversations(&all).every(ms(0));
            poll_watch(&mut watch).await;
            fixture.fake.fail_randomly(0.1, seed, [Fault::Dropped, Fault::Status(503), Fault::EmptyPage]);
            for &(space, count, late) in minutes.iter().chain(&[(0, 0, 0); 70]) {
                fixture.advance_clocks(60).await;
                for n in 0..count {
                    fixture.fake.set_index_delay(ms(if n % 30 == 1 { late * 1000 } else { 0 }));
                    fixture.fake.post(&all[space], &fixture.omar, posted);
                    posted += 1;
                }
                loop {
                    let event = watch.try_next().await.unwrap().unwrap();
                    events += 1;
                    if events % restart_every == 0 && !matches!(event, WatchEvent::Retrying { .. }) {
                        watch = restart_watch(&fixture, &watch);
                    }
                    match event {
                        WatchEvent::Message(message) => actual.push(message.plaintext_body.parse::<u64>().unwrap()),
                        WatchEvent::CaughtUp => break,
                        _ => {}
                    }
                }
            }
            json!(watch.checkpoint()).to_string().len()
        });
        actual.sort_unstable();
        prop_assert_eq!(actual, Vec::from_iter(0..posted));
        prop_assert!(size < 1200, "the checkpoint keeps history: {} bytes", size);
    }
}
