//! `wait_for_reply`.

use std::time::Duration;

use chatmcp::{testing::Fault, *};
use tokio::time::Instant;

use crate::{
    simulation::{
        history::{HOUR, History},
        runner::simulate,
    },
    support::*,
};

/// Waits up to `timeout` seconds for a reply that comes at `reply_time`. Returns whether it came,
/// when the call returned, and the request count.
fn simulate_wait(reply_time: f64, timeout: f64) -> (bool, f64, u64) {
    let mut history = History::with_conversations(1, 0);
    history.add_message(0, reply_time);
    simulate(history, async |simulation| {
        let question = ChatMessage::new()
            .message_id(
                format!("{}/messages/Q", simulation.get_ids()[0]).parse::<MessageId>().unwrap(),
            )
            .sender(User::new().email("dana@example.com"))
            .create_time(simulation.get_server().to_timestamp(0.0));
        let started_at = Instant::now();
        let reply =
            simulation.chat.wait_for_reply(&question, Duration::from_secs_f64(timeout)).await;
        (
            reply.unwrap().is_some(),
            started_at.elapsed().as_secs_f64(),
            simulation.chat.request_count(),
        )
    })
}

#[test]
fn early_reply_comes_quickly_and_one_just_before_the_timeout_is_seen() {
    for (reply_time, max_time) in [(7.0, 20.0), (599.0, 601.0)] {
        let (has_reply, time, _) = simulate_wait(reply_time, 600.0);
        assert!(has_reply && time <= max_time, "{time}");
    }
}

#[test]
fn silence_ends_at_the_timeout_in_few_requests() {
    for (timeout, max_requests) in [(0.0, 1), (40.0, 8), (HOUR, 70)] {
        let (has_reply, time, request_count) = simulate_wait(2.0 * HOUR, timeout);
        assert!(!has_reply && (time - timeout).abs() < 1.0, "{time}");
        assert!(request_count <= max_requests, "{request_count}");
    }
}

#[tokio::test]
async fn in_a_space_only_someone_elses_message_in_the_thread_is_a_reply() {
    let Fixture { fake, dana, omar, ops, chat } = Fixture::with_messages(0);
    let root = fake.post(&ops, &omar, "Release?");
    let question = fake.reply(&root, &dana, "Now?");
    fake.reply(&root, &dana, "Anyone?");
    fake.post(&ops, &omar, "Lunch?");
    assert_eq!(chat.wait_for_reply(&question, Duration::ZERO).await.unwrap(), None);

    let replies = ["Yes", "No"].map(|text| fake.reply(&root, &omar, text));
    assert_eq!(
        chat.wait_for_reply(&question, Duration::MAX).await.unwrap().as_ref(),
        replies.first()
    );
}

#[test]
fn in_a_direct_message_any_later_message_by_the_other_user_is_a_reply() {
    let Fixture { fake, dana, omar, chat, .. } = Fixture::with_messages(0);
    let direct = fake.direct_message(&dana, &omar);
    let question = fake.post(&direct, &dana, "Now?");
    let reply = fake.post(&direct, &omar, "Yes");
    let chat = blocking::Client::new(chat).unwrap();
    assert_eq!(chat.wait_for_reply(&question, Duration::ZERO).unwrap(), Some(reply));
}

#[tokio::test]
async fn withheld_results_or_an_exhausted_limit_are_not_silence() {
    let fixture = Fixture::with_messages(0);
    let question = fixture.post_message("Now?");
    fixture.fake.script([Fault::Withhold]);
    let error = fixture.chat.wait_for_reply(&question, Duration::ZERO).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Incomplete);
    let chat = fixture.chat.with_daily_limit(DailyLimit::new(0));
    assert!(
        chat.wait_for_reply(&question, Duration::from_secs(600))
            .await
            .unwrap_err()
            .is_daily_limit()
    );
}
