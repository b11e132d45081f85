//! The toolkit's `mark_as_read`: what it reports, and what stays unread.

use chatmcp::{jiff::SignedDuration, testing::Fault, *};
use serde_json::{Value, json};

use crate::support::{toolkit::*, *};

fn build_mark(fixture: &Fixture) -> Value {
    json!({"conversationIds": [fixture.ops]})
}

async fn list_unread(fixture: &Fixture) -> Vec<String> {
    let search = fixture.chat.search_messages(SearchParameters::new().is_unread());
    collect_bodies(search.oldest_first()).await
}

#[tokio::test]
async fn description_and_output_give_the_count_and_the_output_shows_the_newest() {
    let fixture = Fixture::with_messages(30);
    let kit = build_toolkit(&fixture);
    let write = defer_write(&kit, "mark_as_read", build_mark(&fixture)).await;
    assert_contains(write, "\n  clears 30 unread messages");

    let text = get_body(kit.call("mark_as_read", build_mark(&fixture)).await);
    assert_contains(&text, "Ops (spaces/AAAA0000001): 30 unread messages");
    assert_eq!(parse_numbers(&text, " > "), Vec::from_iter(25..30));
    assert_eq!(list_unread(&fixture).await, [""; 0]);
    assert_eq!(count_requests(&fixture.fake, "mark_as_unread"), 0);
}

#[tokio::test]
async fn output_names_the_threads_whose_replies_stay_unread() {
    let fixture = Fixture::with_messages(0);
    let reply = fixture.fake.reply(&fixture.post_message("start"), &fixture.omar, "reply");
    let text = get_body(build_toolkit(&fixture).call("mark_as_read", build_mark(&fixture)).await);
    assert_contains(&text, ": 1 unread message");
    assert_contains(text, &format!("give threadIds {}.]", reply.thread_id.unwrap()));
    assert_eq!(list_unread(&fixture).await, ["reply"]);
}

#[tokio::test]
async fn message_that_arrives_after_the_description_stays_unread_whatever_the_local_clock() {
    for (is_thread, offset_seconds) in [(false, 0), (true, 0), (false, -3600), (true, 3600)] {
        let fixture = Fixture::with_messages(0);
        let Fixture { fake, omar, .. } = &fixture;
        fake.set_clock_offset(SignedDuration::from_secs(offset_seconds));
        let start = fixture.post_message("start");
        let post = |text| match is_thread {
            true => fake.reply(&start, omar, text),
            false => fixture.post_message(text),
        };
        let arguments = match is_thread {
            true => json!({"threadIds": start.thread_id}),
            false => build_mark(&fixture),
        };
        post("seen");
        let write = defer_write(&build_toolkit(&fixture), "mark_as_read", arguments).await;
        post("late");

        let text = get_body(build_toolkit(&fixture).execute_write(round_trip_json(&write)).await);
        assert!(text.contains("stay unread") && !text.contains("> late"), "{text}");
        let unread = list_unread(&fixture).await;
        assert!(unread.contains(&"late".into()) && !unread.contains(&"seen".into()), "{unread:?}");
    }
}

#[tokio::test]
async fn restoration_runs_beyond_the_limit_and_after_a_lost_response() {
    let fixture = Fixture::with_messages(2);
    let write = defer_write(&build_toolkit(&fixture), "mark_as_read", build_mark(&fixture)).await;
    fixture.post_message("late");
    fixture.fake.script_for("mark_as_read", [Fault::AppliedThenDropped; 8]);

    let output = build_toolkit(&fixture).max_requests_per_call(2).execute_write(write).await;
    assert_contains(output.text, "may or may not have been done");
    assert_eq!(list_unread(&fixture).await, ["late"]);
}

#[tokio::test]
async fn restoration_runs_after_the_call_is_cancelled() {
    let fixture = Fixture::with_messages(2);
    let kit = build_toolkit(&fixture);
    let write = defer_write(&kit, "mark_as_read", build_mark(&fixture)).await;
    fixture.post_message("late");
    let wait_for_request = async |tool| {
        let wait = async {
            while count_requests(&fixture.fake, tool) == 0 {
                tokio::task::yield_now().await;
            }
        };
        tokio::time::timeout(ms(20_000), wait).await.unwrap();
    };

    fixture.fake.script_for("list_messages", [Fault::Latency(ms(300))]);
    tokio::select! {
        biased;
        () = wait_for_request("mark_as_read") => {}
        output = kit.execute_write(write) => panic!("the call was not cancelled: {output:?}"),
    }
    wait_for_request("mark_as_unread").await;
    assert_eq!(list_unread(&fixture).await, ["late"]);
}

#[tokio::test]
async fn call_that_is_cancelled_before_its_write_is_executed_restores_nothing() {
    let fixture = Fixture::with_messages(2);
    fixture.fake.require_approval("mark_as_read");
    let write = defer_write(&build_toolkit(&fixture), "mark_as_read", build_mark(&fixture)).await;
    fixture.post_message("late");

    let question = std::sync::Arc::new(tokio::sync::Notify::new());
    let approver_question = question.clone();
    let chat = build_identified_client(&fixture.fake, &fixture.dana).with_approver(move |_| {
        approver_question.notify_one();
        std::future::pending()
    });
    let kit = agent::Toolkit::new(chat.clone()).allow(WRITES).unwrap();
    tokio::select! {
        () = question.notified() => {}
        output = kit.execute_write(write) => panic!("the call was not cancelled: {output:?}"),
    }
    let request_count = chat.request_count();
    assert_eq!(list_unread(&fixture).await, ["0", "1", "late"]);
    assert_eq!(chat.request_count(), request_count);
}

#[tokio::test]
async fn failed_restoration_is_reported_with_the_write() {
    let fixture = Fixture::with_messages(2);
    let kit = build_toolkit(&fixture);
    let write = defer_write(&kit, "mark_as_read", build_mark(&fixture)).await;
    fixture.post_message("late");
    fixture.fake.script_for("mark_as_unread", [Fault::Status(403)]);

    let output = kit.execute_write(write).await;
    assert!(output.text.contains("[Done.") && output.text.contains("may have been marked too"));
    assert!(output.error.unwrap().may_have_been_applied());
}

#[tokio::test]
async fn partial_failure_says_what_was_marked_and_what_was_not() {
    let fixture = Fixture::with_messages(2);
    let arguments = json!({"conversationIds": [fixture.ops, build_space_id()]});
    let output = build_toolkit(&fixture).call("mark_as_read", arguments).await;
    assert_contains(&output.text, "Ops (spaces/AAAA0000001): 2 unread messages");
    assert_contains(&output.text, "[Failed: could not mark Unknown conversation (spaces/S)");
    assert_eq!(output.error.unwrap().failed_ids(), ["spaces/S"]);
}

#[tokio::test]
async fn nothing_is_marked_if_the_unread_messages_cannot_be_counted() {
    let fixture = Fixture::with_messages(2);
    fixture.fake.script_for("search_messages", [Fault::Status(503); 8]);
    let output = build_toolkit(&fixture).call("mark_as_read", build_mark(&fixture)).await;
    assert_contains(output.text, "Nothing was changed");
    assert_eq!(count_requests(&fixture.fake, "mark_as_read"), 0);
}
