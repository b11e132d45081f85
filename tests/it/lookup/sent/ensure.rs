use chatmcp::{jiff::SignedDuration, testing::Fault, *};
use serde_json::json;

use super::build_fixture;
use crate::support::{
    mock_server::{MockResponse, MockServer},
    virtual_time::skip_delays,
    *,
};

async fn ensure_text(fixture: &Fixture, text: &str) -> Result<ChatMessage> {
    skip_delays(fixture.chat.ensure_message_sent(build_send_request(&fixture.ops, text))).await
}

fn list_texts(fixture: &Fixture) -> Vec<String> {
    fixture.fake.messages(&fixture.ops).iter().map(ChatMessage::text).collect()
}

#[track_caller]
fn assert_doubt(result: Result<ChatMessage>) -> Error {
    let error = result.unwrap_err();
    assert_eq!((error.kind(), error.may_have_been_applied()), (ErrorKind::Incomplete, true));
    error
}

#[tokio::test]
async fn usual_send_takes_one_request() {
    let fixture = Fixture::with_messages(0);
    let sent = ensure_text(&fixture, "Hi").await.unwrap();
    assert_eq!(
        (vec![sent], fixture.chat.request_count()),
        (fixture.fake.messages(&fixture.ops), 1)
    );
}

#[tokio::test]
async fn applied_send_is_found_whatever_the_clocks_offset() {
    for offset_seconds in [0, 5, -5, 3600, -3600] {
        let fixture = build_fixture();
        fixture.fake.set_clock_offset(SignedDuration::from_secs(offset_seconds));
        fixture.fake.script([Fault::AppliedThenDropped]);
        let sent = ensure_text(&fixture, "Ship 4.2!").await.unwrap();
        assert_eq!(vec![sent], fixture.fake.messages(&fixture.ops));
    }
}

#[tokio::test]
async fn dropped_send_is_repeated_after_an_identical_one() {
    let fixture = build_fixture();
    fixture.fake.set_clock_offset(SignedDuration::from_millis(100));
    fixture.chat.send(&fixture.ops, "Job failed").await.unwrap();
    fixture.fake.script([Fault::Dropped]);
    let sent = ensure_text(&fixture, "Job failed").await.unwrap();
    assert_eq!(fixture.fake.messages(&fixture.ops)[1..], [sent]);
}

#[tokio::test]
async fn other_users_messages_and_an_earlier_own_one_cause_no_doubt() {
    let fixture = build_fixture();
    fixture.fake.post(&fixture.ops, &fixture.dana, "Good morning");
    fixture.post_message("Job failed");
    fixture.fake.script([Fault::Dropped]);
    ensure_text(&fixture, "Job failed").await.unwrap();
    assert_eq!(list_texts(&fixture), ["Good morning", "Job failed", "Job failed"]);
}

#[tokio::test]
async fn third_dropped_send_ends_as_not_applied() {
    let fixture = build_fixture();
    fixture.fake.script_for("send_message", [Fault::Dropped; 4]);
    let error = ensure_text(&fixture, "Hi").await.unwrap_err();
    assert_eq!((error.kind(), error.may_have_been_applied()), (ErrorKind::Unavailable, false));
    assert_eq!(count_requests(&fixture.fake, "send_message"), 3);
}

#[tokio::test]
async fn rewritten_text_or_changed_thread_is_doubt() {
    for (text, posted, is_reply) in [(":tada:", "🎉", false), ("Yes", "Yes", true)] {
        let fixture = build_fixture();
        let Fixture { fake, dana, ops, chat, .. } = &fixture;
        let thread_id = fixture.post_message("Done?").thread_id.unwrap();
        let call = if is_reply { chat.send(thread_id, text) } else { chat.send(ops, text) };
        fake.script([Fault::Dropped]);
        let post_as_server = async {
            tokio::time::sleep(ms(200)).await;
            fake.post(ops, dana, posted);
        };
        assert_doubt(tokio::join!(skip_delays(call.ensure_sent()), post_as_server).0);
        assert_eq!(count_requests(fake, "send_message"), 1);
    }
}

#[tokio::test]
async fn lost_send_with_cards_is_doubt_and_a_dropped_one_is_repeated() {
    let Fixture { fake, ops, chat, .. } = build_fixture();
    let ensure_card = async |name: &str| {
        let request = build_send_request(&ops, "Report").cards([json!({"name": name})]);
        skip_delays(chat.ensure_message_sent(request)).await
    };
    let first = ensure_card("a").await.unwrap();
    fake.script([Fault::Dropped]);
    assert_ne!(ensure_card("b").await.unwrap(), first);
    fake.script([Fault::AppliedThenDropped]);
    assert_doubt(ensure_card("c").await);
    assert_eq!(fake.messages(&ops).len(), 3);
}

#[tokio::test]
async fn message_of_a_send_that_is_still_in_flight_is_not_claimed() {
    let fixture = build_fixture();
    fixture.fake.script_for("send_message", [Fault::Latency(ms(300)), Fault::Dropped]);
    let send = || fixture.chat.send(&fixture.ops, "Hi").ensure_sent();
    let (one, other) = skip_delays(async { tokio::join!(send(), send()) }).await;
    assert_ne!(one.unwrap(), other.unwrap());
    assert_eq!(list_texts(&fixture), ["Hi", "Hi"]);
}

#[tokio::test]
async fn message_that_an_unsettled_plain_send_may_have_posted_is_doubt() {
    let fixture = build_fixture();
    fixture.fake.script_for("send_message", [Fault::Dropped, Fault::AppliedThenDropped]);
    fixture.chat.send(&fixture.ops, "Hi").await.unwrap_err();
    assert_doubt(ensure_text(&fixture, "Hi").await);
    assert_eq!(list_texts(&fixture), ["Hi"]);
}

#[tokio::test]
async fn unsettled_send_to_another_conversation_or_by_another_user_causes_no_doubt() {
    for is_other_user in [false, true] {
        let fixture = build_fixture();
        let Fixture { fake, dana, omar, ops, chat } = &fixture;
        let other_call = if is_other_user {
            chat.with_credentials(fake.credentials(omar).set_user_email(omar)).send(ops, "Hi")
        } else {
            chat.send(fake.space("Launch", [dana]), "Hi")
        };
        fake.script_for("send_message", [Fault::Dropped, Fault::AppliedThenDropped]);
        other_call.await.unwrap_err();

        let sent = ensure_text(&fixture, "Hi").await.unwrap();
        assert_eq!(vec![sent], fake.messages(ops));
    }
}

#[tokio::test]
async fn dropped_send_is_repeated_if_the_only_new_message_is_from_an_unsettled_other_text() {
    let fixture = build_fixture();
    fixture.fake.set_clock_offset(SignedDuration::from_millis(500));
    fixture.fake.script_for("send_message", [Fault::AppliedThenDropped, Fault::Dropped]);
    fixture.chat.send(&fixture.ops, "Job started").await.unwrap_err();
    ensure_text(&fixture, "Job failed").await.unwrap();
    assert_eq!(list_texts(&fixture), ["Job started", "Job failed"]);
}

#[tokio::test]
async fn identical_calls_that_both_lose_their_responses_post_one_message_each() {
    for second_fault in [Fault::AppliedThenDropped, Fault::Dropped] {
        let fixture = build_fixture();
        fixture.fake.set_index_delay(ms(200));
        fixture.fake.set_clock_offset(SignedDuration::from_millis(100));
        fixture.fake.script_for("send_message", [Fault::AppliedThenDropped, second_fault]);
        let send = || fixture.chat.send(&fixture.ops, "Hi").ensure_sent();
        let (one, other) = skip_delays(async { tokio::join!(send(), send()) }).await;
        assert_ne!(one.unwrap(), other.unwrap());
        assert_eq!(list_texts(&fixture), ["Hi", "Hi"]);
    }
}

#[tokio::test]
async fn lookup_skips_the_messages_before_the_send_if_the_local_clock_is_slow() {
    let fixture = build_fixture();
    (0..500).for_each(|index| _ = fixture.post_message(index));
    fixture.fake.set_clock_offset(SignedDuration::from_hours(1));
    fixture.fake.script([Fault::AppliedThenDropped]);
    assert_eq!(ensure_text(&fixture, "Hi").await.unwrap().text(), "Hi");
    assert_eq!(count_requests(&fixture.fake, "list_messages"), 2);
}

#[tokio::test]
async fn withheld_or_failed_list_is_doubt() {
    for (fault, has_source) in [(Fault::Withhold, false), (Fault::Status(403), true)] {
        let fixture = build_fixture();
        fixture.fake.script([Fault::Dropped, fault, fault, fault]);
        let error = assert_doubt(ensure_text(&fixture, "Hi").await);
        assert_eq!(std::error::Error::source(&error).is_some(), has_source);
        assert_eq!(count_requests(&fixture.fake, "send_message"), 1);
    }
}

#[tokio::test]
async fn rejected_send_fails_with_its_own_error_and_no_lookup() {
    let fixture = build_fixture();
    fixture.fake.script([Fault::Status(403)]);
    let error = ensure_text(&fixture, "Hi").await.unwrap_err();
    assert_eq!(
        (error.kind(), error.may_have_been_applied(), fixture.chat.request_count()),
        (ErrorKind::PermissionDenied, false, 1)
    );
}

#[tokio::test]
async fn lookup_is_repeated_only_after_a_transient_failure() {
    for (status, is_found) in [(503, true), (403, false)] {
        let fixture = build_fixture();
        let Fixture { fake, dana, ops, .. } = &fixture;
        let chat = fake.builder(dana).retry(Retry::off()).build().unwrap();
        let chat = chat.with_credentials(fixture.chat.credentials().unwrap().clone());
        fake.script([Fault::AppliedThenDropped, Fault::Status(status)]);
        let result = skip_delays(chat.send(ops, "Hi").ensure_sent()).await;
        assert_eq!(result.is_ok(), is_found, "{status}: {result:?}");
    }
}

#[tokio::test]
async fn mention_is_matched_through_the_members_of_a_large_space() {
    for (fault, is_found) in [(Fault::None, true), (Fault::Status(403), false)] {
        let Fixture { fake, ops, chat, .. } = build_fixture();
        for index in 0..60 {
            fake.join(
                &ops,
                &fake.person(&format!("User {index}"), &format!("{index}@example.com")),
            );
        }
        fake.script_for("send_message", [Fault::AppliedThenDropped]);
        fake.script_for("list_memberships", [fault; 3]);
        let send = chat.send(&ops, MessageText::new().mention("59@example.com"));
        let result = skip_delays(send.ensure_sent()).await;
        assert_eq!((result.is_ok(), fake.messages(&ops).len()), (is_found, 1), "{result:?}");
    }
}

#[tokio::test]
async fn doubt_about_an_unidentified_user_names_the_remedy() {
    let fixture = Fixture::with_messages(0);
    fixture.fake.script([Fault::AppliedThenDropped]);
    let error = assert_doubt(ensure_text(&fixture, "Hi").await);
    assert_contains(error.hint().unwrap(), "set_user_email");
}

#[tokio::test]
async fn confirmed_send_without_a_message_is_never_repeated() {
    let server = MockServer::start_scripted([MockResponse::data(json!({}))]).await;
    assert_doubt(
        skip_delays(server.build_client().ensure_message_sent(build_hello_request())).await,
    );
    let tools = server.get_header_values("mcp-name");
    assert_eq!(tools, ["send_message", "list_messages", "list_messages", "list_messages"]);
}

#[tokio::test]
async fn approver_is_asked_for_each_send() {
    let mut fixture = build_fixture();
    fixture.chat =
        fixture.chat.with_approver(async |request: ApprovalRequest| request.choice("ALLOW_ONCE"));
    fixture.fake.require_approval("send_message");
    fixture.fake.script_for(
        "send_message",
        [Fault::None, Fault::Dropped, Fault::None, Fault::AppliedThenDropped],
    );
    let sent = ensure_text(&fixture, "Hi").await.unwrap();
    assert_eq!(vec![sent], fixture.fake.messages(&fixture.ops));
    assert_eq!(count_requests(&fixture.fake, "send_message"), 4);
}

#[test]
fn blocking_client_settles_a_lost_response() {
    let Fixture { fake, ops, chat, .. } = build_fixture();
    fake.script([Fault::AppliedThenDropped]);
    let chat = blocking::Client::new(chat).unwrap();
    let sent = chat.ensure_message_sent(build_send_request(&ops, "Hi")).unwrap();
    let reply = chat.reply(&sent, "Reply").unwrap().message.unwrap();
    let other = chat.send(&ops, "Other").unwrap().message.unwrap();
    assert_eq!(fake.messages(&ops), [sent, reply, other]);
}
