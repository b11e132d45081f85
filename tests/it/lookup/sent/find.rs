use chatmcp::{
    jiff::{SignedDuration, Timestamp},
    testing::Fault,
    *,
};
use serde_json::json;

use super::build_fixture;
use crate::support::{
    mock_server::{MockResponse, MockServer},
    virtual_time::{run_in_virtual_time, skip_delays},
    *,
};

/// Sends `request` and loses the response. Returns the time just before.
async fn send_and_lose_response(fixture: &Fixture, request: &SendMessageRequest) -> Timestamp {
    fixture.fake.script_for("send_message", [Fault::AppliedThenDropped]);
    let sent_at = Timestamp::now();
    let error = fixture.chat.send_message(request.clone()).await.unwrap_err();
    assert!(error.may_have_been_applied());
    assert_contains(error.hint().unwrap(), "find_sent_message");
    sent_at
}

#[tokio::test]
async fn applied_send_is_found_despite_rewriting_and_clock_offset() {
    let text = MessageText::new().mention("omar@example.com").text(" Ship 4.2 now!".repeat(20));
    // One list, the members, and another list if the server's clock is far behind.
    for (offset_seconds, request_count) in [(0, 2), (600, 2), (-10, 2), (-600, 3)] {
        let fixture = build_fixture();
        fixture.fake.set_clock_offset(SignedDuration::from_secs(offset_seconds));
        let request = SendMessageRequest::new(&fixture.ops, text.clone());
        let sent_at = send_and_lose_response(&fixture, &request).await;
        let found = fixture.chat.find_sent_message(&request, sent_at).await.unwrap();
        assert_eq!(found, fixture.fake.messages(&fixture.ops).pop());
        assert_eq!(fixture.chat.request_count() - 1, request_count);
    }
}

#[tokio::test]
async fn applied_reply_is_found_after_the_list_catches_up() {
    let fixture = build_fixture();
    let request =
        SendMessageRequest::reply_to(&fixture.post_message("?"), MessageText::plain("Yes"));
    fixture.fake.set_index_delay(ms(1500));
    let sent_at = send_and_lose_response(&fixture, &request).await;
    let found = fixture.chat.find_sent_message(&request, sent_at).await.unwrap();
    assert_eq!(found, fixture.fake.messages(&fixture.ops).pop());
    assert_eq!(count_requests(&fixture.fake, "list_messages"), 2);
}

#[tokio::test]
async fn similar_message_is_not_taken_for_the_sent_one() {
    let Fixture { fake, dana, omar, ops, chat } = build_fixture();
    let sent_at = Timestamp::now() - ms(40_000);
    let build_text = |user: &User| MessageText::new().mention(&user.email).text(" ok");
    fake.post_at(&ops, &dana, build_text(&omar), sent_at - ms(5000));
    fake.reply(&fake.post(&ops, &omar, build_text(&omar)), &dana, build_text(&omar));
    fake.post(&ops, &dana, build_text(&dana));
    fake.post(&ops, &dana, build_text(&omar).text(" then"));
    let request = SendMessageRequest::new(&ops, build_text(&omar));
    assert_eq!(skip_delays(chat.find_sent_message(&request, sent_at)).await.unwrap(), None);
    assert_eq!(count_requests(&fake, "list_messages"), 3);
}

#[tokio::test]
async fn absence_is_reported_only_after_a_check_30_seconds_after_the_lookup_began() {
    let server = MockServer::start_scripted([MockResponse::data(json!({}))]).await;
    let chat = server.build_client();
    tokio::time::pause();
    let (request, started_at) = (build_hello_request(), tokio::time::Instant::now());
    let lookup = chat.find_sent_message(&request, Timestamp::now() - ms(40_000));
    assert_eq!(run_in_virtual_time(&server, &chat, lookup).await.unwrap(), None);
    assert!((29_900..31_000).contains(&started_at.elapsed().as_millis()));
    assert_eq!(server.get_request_count(), 3);
}

async fn find_error_kind(
    fixture: &Fixture,
    request: &SendMessageRequest,
    sent_at: Timestamp,
) -> ErrorKind {
    skip_delays(fixture.chat.find_sent_message(request, sent_at)).await.unwrap_err().kind()
}

#[tokio::test]
async fn withheld_results_are_incomplete() {
    let fixture = build_fixture();
    fixture.fake.script([Fault::Withhold; 3]);
    let request = build_send_request(&fixture.ops, "ok");
    assert_eq!(find_error_kind(&fixture, &request, Timestamp::now()).await, ErrorKind::Incomplete);
}

#[tokio::test]
async fn time_in_the_future_is_rejected() {
    let fixture = build_fixture();
    let request = build_send_request(&fixture.ops, "ok");
    assert_eq!(
        find_error_kind(&fixture, &request, Timestamp::MAX).await,
        ErrorKind::InvalidRequest
    );
}

#[tokio::test]
async fn identical_message_just_before_the_send_is_incomplete() {
    let fixture = build_fixture();
    let (request, sent_at) = (build_send_request(&fixture.ops, "ok"), Timestamp::now());
    fixture.fake.post_at(
        &fixture.ops,
        &fixture.dana,
        "ok",
        sent_at - SignedDuration::from_micros(1),
    );
    assert_eq!(find_error_kind(&fixture, &request, sent_at).await, ErrorKind::Incomplete);
}

#[tokio::test]
async fn unidentified_user_is_incomplete() {
    let fixture = Fixture::with_messages(0);
    let (request, sent_at) = (build_send_request(&fixture.ops, "ok"), Timestamp::now());
    fixture.post_message("ok");
    assert_eq!(find_error_kind(&fixture, &request, sent_at).await, ErrorKind::Incomplete);
}

#[tokio::test]
async fn text_match_is_incomplete_if_a_list_cannot_show_the_rest() {
    let fixture = build_fixture();
    let (request, sent_at) = (build_send_request(&fixture.ops, "Report"), Timestamp::now());
    fixture.chat.send_message(request.clone().cards([json!({"name": "a"})])).await.unwrap();
    let source = CitedSource::new("Log", "https://example.com/log");
    for request in
        [request.clone().cards([json!({"name": "b"})]), request.footer_cited_sources([source])]
    {
        assert_eq!(find_error_kind(&fixture, &request, sent_at).await, ErrorKind::Incomplete);
    }
}

#[tokio::test]
async fn send_long_after_sent_at_is_found_in_a_lagging_list() {
    let fixture = build_fixture();
    fixture.fake.set_index_delay(ms(2000));
    let request = build_send_request(&fixture.ops, "ok");
    let sent_at = send_and_lose_response(&fixture, &request).await - ms(34_000);
    let found = fixture.chat.find_sent_message(&request, sent_at).await.unwrap();
    assert_eq!(found.unwrap().text(), "ok");
}
