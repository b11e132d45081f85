//! Timeouts, response size limits and redirects.

use std::{io::Write, time::Duration};

use chatmcp::*;
use serde_json::json;

use crate::support::{
    mock_server::{BodyEnd, EMPTY_SUCCESS, MockResponse, MockServer, search_with_response},
    *,
};

#[tokio::test]
async fn keep_alive_bytes_do_not_extend_attempt_timeout() {
    for stalled in [
        MockResponse::sse("").with_body_end(BodyEnd::KeptAlive),
        MockResponse::json("").with_body_end(BodyEnd::KeptAlive),
        MockResponse::json(EMPTY_SUCCESS).with_delay(ms(10_000)),
    ] {
        let server = MockServer::start_scripted([
            stalled.clone(),
            stalled,
            MockResponse::json(EMPTY_SUCCESS),
        ])
        .await;
        let chat = server.create_builder().attempt_timeout(ms(300)).build().unwrap();
        let error = chat.send_message(build_hello_request()).await.unwrap_err();
        assert_eq!(
            (error.kind(), error.may_have_been_applied(), server.get_request_count()),
            (ErrorKind::Timeout, true, 1)
        );
        chat.search_messages(build_empty_query()).await.unwrap();
    }
}

#[tokio::test]
async fn deadline_includes_retries_and_token_acquisition() {
    let server =
        MockServer::start_scripted([MockResponse::sse("").with_body_end(BodyEnd::KeptAlive)]).await;
    let chat = server.create_builder().attempt_timeout(ms(100)).deadline(ms(250)).build().unwrap();
    assert_eq!(
        chat.search_messages(build_empty_query()).await.unwrap_err().kind(),
        ErrorKind::Timeout
    );
    assert!(server.get_request_count() <= 3);

    let pending_credentials = Credentials::from_fn(std::future::pending::<Result<AccessToken>>);
    let error = server
        .create_builder()
        .credentials(pending_credentials)
        .deadline(ms(50))
        .build()
        .unwrap()
        .send_message(build_hello_request())
        .await
        .unwrap_err();
    assert_eq!((error.kind(), error.may_have_been_applied()), (ErrorKind::Timeout, false));
}

#[tokio::test]
async fn error_status_is_reported_if_body_never_ends() {
    let server = MockServer::start_scripted([MockResponse::json("")
        .with_status(403)
        .with_body_end(BodyEnd::KeptAlive)])
    .await;
    let error = server
        .create_builder()
        .attempt_timeout(ms(300))
        .build()
        .unwrap()
        .send_message(build_hello_request())
        .await
        .unwrap_err();
    assert_eq!((error.kind(), error.may_have_been_applied()), (ErrorKind::PermissionDenied, false));
}

#[tokio::test]
async fn oversized_response_is_rejected_before_body_ends() {
    let padding = " ".repeat(2000);
    for response in [
        MockResponse::json(format!("{padding}{EMPTY_SUCCESS}")),
        MockResponse::sse(format!("data: {padding}\n\ndata: {EMPTY_SUCCESS}\n\n")),
        MockResponse::sse(": x\n\n".repeat(400)),
    ] {
        let server = MockServer::start_scripted([response.with_body_end(BodyEnd::KeptAlive)]).await;
        let chat =
            server.create_builder().max_reply_bytes(1000).deadline(ms(5000)).build().unwrap();
        assert_eq!(
            chat.search_messages(build_empty_query()).await.unwrap_err().kind(),
            ErrorKind::TooLarge
        );
        assert!(
            chat.send_message(build_hello_request()).await.unwrap_err().may_have_been_applied()
        );
        assert_eq!(server.get_request_count(), 2);
    }
}

#[tokio::test]
async fn default_size_limit_applies_after_decompression() {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(&vec![b' '; (32 << 20) + 1]).unwrap();
    let compressed_response = MockResponse::bytes("application/json", [gzip.finish().unwrap()])
        .with_header("Content-Encoding", "gzip");
    assert_eq!(
        search_with_response(compressed_response).await.0.unwrap_err().kind(),
        ErrorKind::TooLarge
    );
}

#[tokio::test]
async fn deeply_nested_json_is_protocol_error() {
    let nested_json = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    let error = search_with_response(MockResponse::json(
        EMPTY_SUCCESS.replace("{}", &format!(r#"{{"novel":{nested_json}}}"#)),
    ))
    .await
    .0
    .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Protocol);
    assert_contains(error, "nested too deeply");
}

#[tokio::test]
async fn redirect_is_an_error_and_is_not_followed() {
    let redirect_target = MockServer::start_scripted([MockResponse::json(EMPTY_SUCCESS)]).await;
    for status in [301, 302, 307, 308] {
        assert_contains(
            search_with_response(
                MockResponse::empty(status).with_header("Location", &redirect_target.url),
            )
            .await
            .0
            .unwrap_err(),
            "redirect",
        );
    }
    assert_eq!(redirect_target.get_request_count(), 0);
}

#[tokio::test]
async fn maximum_settings_are_accepted_and_zero_settings_are_rejected() {
    let (server, max_duration) =
        (MockServer::start_scripted([MockResponse::json(EMPTY_SUCCESS)]).await, Duration::MAX);
    let chat = server
        .create_builder()
        .deadline(max_duration)
        .attempt_timeout(max_duration)
        .connect_timeout(max_duration)
        .max_reply_bytes(usize::MAX);
    let chat = chat
        .retry(Retry::default().backoff(max_duration, max_duration).attempts(u32::MAX))
        .build()
        .unwrap();
    chat.call_tool("a_tool", json!({})).await.unwrap();
    let mut watch = chat
        .search_messages(build_empty_query().start_time(jiff::Timestamp::MIN))
        .watch()
        .every(max_duration)
        .overlap(max_duration);
    assert!(matches!(watch.try_next().await, Ok(Some(WatchEvent::CaughtUp))));

    let zero_rate = Pacing::off().reads_per_minute(0);
    for builder in [
        server.create_builder().deadline(ms(0)),
        server.create_builder().max_reply_bytes(0),
        server.create_builder().pacing(zero_rate),
    ] {
        assert_contains(builder.build().unwrap_err(), "more than zero");
    }
}

#[tokio::test]
async fn response_with_excessive_decoded_size_is_too_large() {
    let build_large_array = |item: &str| format!("[{}]", vec![item; 500_000].join(","));
    let wrap_result =
        |result: String| MockResponse::json(format!(r#"{{"id":$ID,"result":{result}}}"#));
    let messages = format!(r#"{{"messages":{}}}"#, build_large_array("{}"));
    let error = format!(r#"{{"id":$ID,"error":{{"details":{}}}}}"#, build_large_array(r#"{"":0}"#));
    for response in [
        wrap_result(format!(r#"{{"structuredContent":{messages}}}"#)),
        wrap_result(format!(
            r#"{{"structuredContent":{{"novel":{}}}}}"#,
            build_large_array(r#"{"":0}"#)
        )),
        wrap_result(json!({"content": [{"type": "text", "text": messages}]}).to_string()),
        MockResponse::sse(format!("data: {error}\n\n")),
        MockResponse::json(&error),
        MockResponse::json(&error).with_status(500),
    ] {
        let (result, request_count) = search_with_response(response).await;
        assert_eq!((result.unwrap_err().kind(), request_count), (ErrorKind::TooLarge, 1));
    }
}

#[tokio::test]
async fn largest_valid_pages_are_accepted_regardless_of_content() {
    let fixture = Fixture::with_messages(0);
    (0..100).for_each(|_| _ = fixture.post_message(r#"{"\{[,"#.repeat(32_000 / 6)));
    (0..998).for_each(|n| _ = fixture.fake.space(&format!("Space {n}"), [&fixture.dana]));
    let request = SearchMessagesRequest::new(build_empty_query()).page_size(100);
    assert_eq!(fixture.chat.call(request).await.unwrap().messages.len(), 100);

    let size_limited_client =
        fixture.fake.builder(&fixture.dana).max_reply_bytes(300_000).build().unwrap();
    let spaces = size_limited_client.call(SearchConversationsRequest::new()).await.unwrap();
    assert_eq!(spaces.conversations.len(), 999);
}
