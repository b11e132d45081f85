//! `get_message` and `find_sent_message`.

use chatmcp::{
    jiff::{SignedDuration, Timestamp},
    testing::Fault,
    *,
};
use serde_json::json;

use crate::support::{
    mock_server::{MockResponse, MockServer},
    virtual_time::run_in_virtual_time,
    *,
};

#[tokio::test]
async fn message_is_found_by_id_or_link_in_one_request() {
    let Fixture { fake, omar, ops, chat, .. } = Fixture::with_messages(0);
    let root = fake.post(&ops, &omar, "root");
    let reply = fake.reply(&root, &omar, "reply");
    (0..200).for_each(|n| _ = fake.post(&ops, &omar, n));
    for message in [root, reply] {
        assert_eq!(chat.get_message(MessageId::from(&message)).await.unwrap(), message);
        let link = format!(" <{}>\n", message.permalink().unwrap());
        assert_eq!(chat.get_message(link).await.unwrap(), message);
    }
    assert_eq!(chat.request_count(), 4);
}

#[tokio::test]
async fn long_thread_is_read_past_empty_pages() {
    let fixture = Fixture::with_messages(0);
    let root = fixture.post_message("root");
    (0..120).for_each(|n| _ = fixture.fake.reply(&root, &fixture.omar, n));
    fixture.fake.script([Fault::EmptyPage]);
    let found = fixture.chat.get_message(MessageId::from(&root)).await.unwrap();
    assert_eq!((found, fixture.chat.request_count()), (root, 4));
}

#[tokio::test]
async fn id_without_a_thread_is_looked_for_in_a_bounded_part_of_the_conversation() {
    let Fixture { fake, ops, chat, .. } = Fixture::with_messages(1001);
    let messages = fake.messages(&ops);
    assert_eq!(chat.get_message(messages[0].permalink().unwrap()).await.unwrap(), messages[0]);
    assert_eq!(chat.get_message(MessageId::from(&messages[940])).await.unwrap(), messages[940]);
    assert_eq!(chat.request_count(), 3);
    let error = chat.get_message(MessageId::from(&messages[0])).await.unwrap_err();
    assert_eq!((error.kind(), chat.request_count()), (ErrorKind::Incomplete, 23));
}

#[tokio::test]
async fn missing_message_is_not_found() {
    let fixture = Fixture::with_messages(60);
    let id = MessageId::from(&fixture.post_message("root"));
    let ops = &fixture.ops;
    for (text, kind, request_count) in [
        (format!("{id}x"), ErrorKind::NotFound, 1),
        (format!("{ops}/messages/T.M"), ErrorKind::NotFound, 2),
        (format!("{ops}/messages/M"), ErrorKind::NotFound, 2),
        ("spaces/Absent/messages/T.M".to_owned(), ErrorKind::NotFound, 2),
        (ops.permalink().unwrap(), ErrorKind::InvalidRequest, 0),
    ] {
        let chat = fixture.fake.client(&fixture.dana);
        let error = chat.get_message(&text).await.unwrap_err();
        assert_eq!((error.kind(), chat.request_count()), (kind, request_count), "{text}");
    }
    fixture.fake.script([Fault::Withhold]);
    let error = fixture.chat.get_message(format!("{id}x")).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Incomplete);
}

/// Dana's credentials name her, and bodies are rewritten as Google is reported to.
fn build_fixture() -> Fixture {
    let fixture = Fixture::with_messages(0);
    fixture.fake.set_reported_form(true);
    let credentials = fixture.fake.credentials(&fixture.dana).set_user_email(&fixture.dana.email);
    Fixture { chat: fixture.chat.with_credentials(credentials), ..fixture }
}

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
    assert_eq!(chat.find_sent_message(&request, sent_at).await.unwrap(), None);
    assert_eq!(count_requests(&fake, "list_messages"), 1);
}

#[tokio::test]
async fn absence_is_reported_only_after_a_check_30_seconds_after_the_send() {
    let server = MockServer::start_scripted([MockResponse::data(json!({}))]).await;
    let chat = server.build_client();
    tokio::time::pause();
    let (request, started_at) = (build_hello_request(), tokio::time::Instant::now());
    let lookup = chat.find_sent_message(&request, Timestamp::now());
    assert_eq!(run_in_virtual_time(&server, &chat, lookup).await.unwrap(), None);
    assert!((29_900..31_000).contains(&started_at.elapsed().as_millis()));
    assert_eq!(server.get_request_count(), 3);
}

#[tokio::test]
async fn uncertain_outcome_is_an_error() {
    let sent_at = Timestamp::now() - ms(40_000);
    let find = async |fixture: &Fixture, sent_at| {
        let request = build_send_request(&fixture.ops, "ok");
        fixture.chat.find_sent_message(&request, sent_at).await.unwrap_err().kind()
    };
    let fixture = build_fixture();
    fixture.fake.script([Fault::Withhold]);
    assert_eq!(find(&fixture, sent_at).await, ErrorKind::Incomplete);
    assert_eq!(find(&fixture, Timestamp::MAX).await, ErrorKind::InvalidRequest);

    // It may be an earlier message, or this one on a clock that is slightly behind.
    fixture.fake.post_at(
        &fixture.ops,
        &fixture.dana,
        "ok",
        sent_at - SignedDuration::from_micros(1),
    );
    assert_eq!(find(&fixture, sent_at).await, ErrorKind::Incomplete);

    let unidentified = Fixture::with_messages(0);
    unidentified.post_message("ok");
    assert_eq!(find(&unidentified, sent_at).await, ErrorKind::NotFound);
}
