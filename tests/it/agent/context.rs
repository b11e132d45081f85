//! The messages that come with a hit or a link, and the lines that say what is omitted.

use chatmcp::{testing::Fault, *};
use serde_json::json;

use crate::support::{toolkit::*, *};

/// Posts the messages `0` to `count - 1` in one thread, or in a direct message. Those at `hits` also
/// have the word "needle".
fn post_sequence(fixture: &Fixture, is_chat: bool, count: u64, hits: &[u64]) -> Vec<ChatMessage> {
    let Fixture { fake, dana, omar, ops, .. } = fixture;
    let conversation = if is_chat { fake.direct_message(dana, omar) } else { ops.clone() };
    let mut messages = Vec::new();
    for index in 0..count {
        let text = format!("{index} {}", if hits.contains(&index) { "needle" } else { "" });
        messages.push(match messages.first().filter(|_| !is_chat) {
            Some(start) => reply_at(fake, start, omar, &text, index * 600),
            None => fake.post_at(&conversation, omar, text, build_timestamp(index * 600)),
        });
    }
    messages
}

/// Checks that a line says so exactly where messages are omitted, and returns those that are shown.
#[track_caller]
fn check_gaps(text: &str, count: u64) -> Vec<u64> {
    let (mut next_index, mut gap_line) = (0, None);
    for line in text.lines() {
        if line.contains("omitted") {
            gap_line = Some(line);
        } else if let [index] = parse_numbers(line, " > ")[..] {
            assert_eq!(gap_line.is_some(), index > next_index, "before {index} in {text}");
            if let [omitted_count] = parse_numbers(gap_line.take().unwrap_or_default(), "[")[..] {
                assert_eq!(omitted_count, index - next_index, "{text}");
            }
            next_index = index + 1;
        }
    }
    assert_eq!(gap_line.is_some(), next_index < count, "{text}");
    let shown = parse_numbers(text, " > ");
    assert!(!text.contains("(whole)") || shown.len() as u64 == count, "{text}");
    shown
}

#[tokio::test]
async fn thread_shows_its_start_its_hits_with_their_neighbours_and_its_end() {
    for (count, hits) in [
        (1, &[0][..]),
        (16, &[7]),
        (40, &[20]),
        (51, &[1]),
        (61, &[0]),
        (120, &[70]),
        (300, &[40, 150]),
        (300, &[299]),
    ] {
        let fixture = build_reported_fixture();
        post_sequence(&fixture, false, count, hits);
        let text = search_keyword(&build_toolkit(&fixture), "needle").await;

        let shown = check_gaps(&text, count);
        let neighbours = hits.iter().flat_map(|hit| hit.saturating_sub(1)..count.min(hit + 3));
        assert!(neighbours.chain([0, count - 1]).all(|index| shown.contains(&index)), "{text}");
        assert_eq!(text.contains("(whole)"), count <= 16, "{text}");
        let max_request_count = if count <= 50 { 1 } else { 6 + 5 * hits.len() };
        assert!(count_requests(&fixture.fake, "list_messages") <= max_request_count, "{count}");
    }
}

#[tokio::test]
async fn chat_shows_two_messages_before_a_hit_and_five_after() {
    for (count, hit) in [(3, 0), (30, 27), (300, 0), (300, 100), (300, 250)] {
        let fixture = build_reported_fixture();
        post_sequence(&fixture, true, count, &[hit]);
        let text = search_keyword(&build_toolkit(&fixture), "needle").await;

        let expected = hit.saturating_sub(2)..count.min(hit + 6);
        assert_eq!(text.contains("[No later messages here.]"), expected.end == count, "{text}");
        assert_eq!(check_gaps(&text, count), Vec::from_iter(expected));
    }
}

#[tokio::test]
async fn every_gap_is_marked_under_a_small_byte_budget() {
    let fixture = build_reported_fixture();
    post_sequence(&fixture, false, 30, &[10, 20]);
    for max_bytes in (900..2000).step_by(220) {
        let kit = build_toolkit(&fixture).max_output_bytes(max_bytes);
        let text = search_keyword(&kit, "needle").await;
        assert!(check_gaps(&text, 30).len() >= 4 && !text.contains("Cut here"), "{text}");
    }
}

#[tokio::test]
async fn eight_threads_get_their_context_and_the_others_say_that_they_did_not() {
    let fixture = build_reported_fixture();
    let Fixture { fake, dana, omar, ops, chat } = &fixture;
    for _ in 0..10 {
        let request = fake.post(ops, omar, "request");
        fake.reply(&request, dana, "Will do");
        fake.reply(&request, omar, "Never mind");
    }
    let text = search_keyword(&agent::Toolkit::new(chat.clone()), "will").await;
    let counts = ["* > Will do", "> request", "> Never mind", "(whole)", "(context not fetched)"]
        .map(|part| text.matches(part).count());
    assert_eq!(counts, [10, 8, 8, 8, 2]);
    // The search, two for the user, the list of spaces, and the threads.
    assert_eq!(chat.request_count(), 12);
}

#[tokio::test]
async fn failed_or_withheld_context_leaves_the_hit_and_says_so() {
    for (fault, expected) in
        [(Fault::Status(403), "(context not fetched)"), (Fault::Withhold, "withheld some of it")]
    {
        let fixture = build_reported_fixture();
        fixture.post_message("needle");
        fixture.fake.script_for("list_messages", [fault]);
        let text = search_keyword(&build_toolkit(&fixture), "needle").await;
        assert!(text.contains(expected) && text.contains("* > needle"), "{text}");
    }
}

#[tokio::test]
async fn linked_message_is_shown_with_its_neighbours_and_the_end_of_its_thread() {
    let fixture = build_reported_fixture();
    let messages = post_sequence(&fixture, false, 91, &[]);
    for (argument, index) in [("conversationId", 30), ("threadId", 30), ("conversationId", 0)] {
        let arguments = json!({argument: messages[index as usize].permalink()});
        let text = get_body(build_toolkit(&fixture).call("list_messages", arguments).await);

        assert_eq!(parse_numbers(&text, "* > "), [index]);
        let shown = check_gaps(&text, 91);
        assert!([index.max(1) - 1, index + 1, 90].iter().all(|it| shown.contains(it)), "{text}");
    }
}

#[tokio::test]
async fn link_into_a_chat_shows_its_neighbours() {
    let fixture = build_reported_fixture();
    let arguments =
        json!({"conversationId": post_sequence(&fixture, true, 20, &[])[5].permalink()});
    let text = get_body(build_toolkit(&fixture).call("list_messages", arguments).await);
    assert_eq!(check_gaps(&text, 20), Vec::from_iter(3..11));
}

#[tokio::test]
async fn link_to_a_deleted_message_shows_its_thread_and_says_so() {
    let fixture = build_reported_fixture();
    let reply = &post_sequence(&fixture, false, 3, &[])[1];
    fixture.fake.delete_message(reply);
    let arguments = json!({"conversationId": reply.permalink()});
    let text = get_body(build_toolkit(&fixture).call("list_messages", arguments).await);
    assert_contains(&text, "The linked message was not found");
    assert_eq!(parse_numbers(&text, " > "), [0, 2]);
}
