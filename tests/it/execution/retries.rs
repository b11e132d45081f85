//! Which failed requests are retried.

use std::time::{Duration, Instant};

use chatmcp::{testing::Fault, *};
use serde_json::json;

use crate::support::{
    mock_server::{
        EMPTY_SUCCESS, MockResponse, MockServer, search_with_response, send_with_response,
    },
    *,
};

fn build_tool_error(code: u16) -> MockResponse {
    MockResponse::tool_error("no", json!({"code": code}))
}

#[tokio::test]
async fn read_retries_only_transient_errors() {
    for (statuses, expected) in
        [(&[408, 429, 500, 502, 503, 504][..], 8), (&[400, 403, 404, 409, 501], 1)]
    {
        for response in statuses
            .iter()
            .flat_map(|&status| [MockResponse::empty(status), build_tool_error(status)])
        {
            let (result, request_count) = search_with_response(response).await;
            let error = result.unwrap_err();
            assert_eq!(
                (request_count, error.is_transient(), error.may_have_been_applied()),
                (expected, expected > 1, false),
                "{error}"
            );
        }
    }
}

#[tokio::test]
async fn send_is_retried_only_if_not_executed() {
    for (response, request_count, may_be_applied) in [
        (MockResponse::empty(429), 8, false),
        (MockResponse::empty(401), 1, false),
        (MockResponse::empty(403), 1, false),
        (build_tool_error(429), 1, false),
        (build_tool_error(401), 1, false),
        (build_tool_error(503), 1, true),
        (MockResponse::empty(408), 1, true),
        (MockResponse::empty(500), 1, true),
        (MockResponse::empty(503).with_header("Retry-After", "0"), 1, true),
        (MockResponse::rpc_error(-32603, "Internal error", json!(null)), 1, true),
        (MockResponse::data(json!({"message": 5})), 1, true),
        (MockResponse::json("not json"), 1, true),
    ] {
        let (error, actual_request_count) = send_with_response(response).await;
        assert_eq!(
            (actual_request_count, error.may_have_been_applied()),
            (request_count, may_be_applied),
            "{error}"
        );
    }
}

#[tokio::test]
async fn send_is_retried_and_not_applied_after_connect_error() {
    // Bound but not listening, so that no other test can take the port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let chat = create_builder(format!("http://{}/", socket.local_addr().unwrap())).build().unwrap();
    let error = chat.send_message(build_hello_request()).await.unwrap_err();
    assert_eq!(
        (error.kind(), error.may_have_been_applied(), chat.request_count()),
        (ErrorKind::Unavailable, false, 8)
    );
}

#[tokio::test]
async fn call_tool_retries_only_idempotent_tools() {
    for (tool, request_count, may_be_applied) in [
        ("list_messages", 8, false),
        ("mark_as_read", 8, true),
        ("send_message", 1, true),
        ("a_new_tool", 1, true),
    ] {
        let server = MockServer::start_scripted([MockResponse::close_connection()]).await;
        let error = server.build_client().call_tool(tool, json!({})).await.unwrap_err();
        assert_eq!(
            (server.get_request_count(), error.may_have_been_applied()),
            (request_count, may_be_applied),
            "{tool}"
        );
    }
}

#[tokio::test]
async fn may_have_been_applied_persists_across_attempts() {
    let server =
        MockServer::start_scripted([MockResponse::close_connection(), MockResponse::empty(403)])
            .await;
    assert!(
        server
            .build_client()
            .mark_as_read(build_space_id())
            .await
            .unwrap_err()
            .may_have_been_applied()
    );
}

#[tokio::test]
async fn server_retry_delay_is_honoured() {
    let fixture = Fixture::with_messages(0);
    fixture.fake.script([Fault::Throttle(ms(150))]);
    let start_time = Instant::now();
    fixture.chat.search_messages(build_empty_query()).await.unwrap();
    assert!(start_time.elapsed() >= ms(150));
}

#[tokio::test]
async fn retry_delay_beyond_deadline_fails_immediately_with_retry_after() {
    let status = json!({"code": 429, "details": [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "600.5s"}]});
    let http_date_response = MockResponse::empty(429)
        .with_header("Date", "Tue, 01 Dec 2026 12:00:00 GMT")
        .with_header("Retry-After", "Tue, 01 Dec 2026 12:10:00 GMT");
    for (response, expected_delay) in [
        (MockResponse::empty(429).with_header("Retry-After", "600"), ms(600_000)),
        (
            MockResponse::empty(429).with_header("Retry-After", "99999999999999999999999"),
            Duration::MAX,
        ),
        (http_date_response, ms(600_000)),
        (MockResponse::json(json!({"error": status})).with_status(429), ms(600_500)),
        (MockResponse::tool_error("slow down", status), ms(600_500)),
    ] {
        let (result, request_count) = search_with_response(response).await;
        let error = result.unwrap_err();
        assert_eq!(
            (error.kind(), error.retry_after(), request_count),
            (ErrorKind::RateLimited, Some(expected_delay), 1)
        );
    }
}

#[tokio::test]
async fn retry_budget_limits_traffic_during_outage() {
    let server = MockServer::start_scripted([MockResponse::empty(503)]).await;
    let (chat, start_time) = (server.build_client(), Instant::now());
    for _ in 0..200 {
        chat.clone().search_messages(build_empty_query()).await.unwrap_err();
    }
    let retry_count = server.get_request_count() as u64 - 200;
    assert!((100..=101 + start_time.elapsed().as_secs()).contains(&retry_count), "{retry_count}");
}

#[tokio::test]
async fn empty_retry_budget_does_not_stop_progressing_stream() {
    let fixture = Fixture::with_messages(500);
    let chat = fixture
        .fake
        .builder(&fixture.dana)
        .retry(Retry::default().backoff(ms(0), ms(0)).budget(0))
        .build()
        .unwrap();
    fixture.fake.script(
        [Fault::None, Fault::Status(503), Fault::Dropped, Fault::ToolStatus(500)].repeat(9),
    );
    assert_eq!(
        collect_bodies(chat.list_messages(&fixture.ops).items()).await,
        build_descending_bodies(500)
    );
}

#[tokio::test]
async fn retry_has_new_id_and_same_arguments() {
    let server =
        MockServer::start_scripted([MockResponse::empty(503), MockResponse::json(EMPTY_SUCCESS)])
            .await;
    server.build_client().search_messages(build_empty_query().has_link()).await.unwrap();
    let [first, retry] = [0, 1].map(|n| server.get_requests()[n].parse_json());
    assert!(first["id"] != retry["id"] && first["params"] == retry["params"]);
}

#[tokio::test]
async fn send_error_without_status_may_have_been_applied_unless_clearly_rejected() {
    let text_response =
        MockResponse::result(json!({"content": [{"type": "text", "text": "Message sent"}]}));
    for response in [
        MockResponse::tool_error("Deadline exceeded", json!(null)),
        MockResponse::data(json!({"result": {"a": 1}})),
        text_response,
    ] {
        let (error, _) = send_with_response(response).await;
        let hint = error.hint().unwrap();
        assert!(
            error.may_have_been_applied()
                && hint.starts_with("Look for the message with `Client::find_sent_message`")
                && !hint.contains("call_tool"),
            "{error:?}"
        );
    }
    let denied = json!({"details": [{"reason": "AdminPolicyBlock"}]});
    for response in [
        MockResponse::tool_error("The caller does not have permission", json!(null)),
        MockResponse::tool_error("Nein", denied),
    ] {
        assert!(!send_with_response(response).await.0.may_have_been_applied());
    }
}

#[tokio::test]
async fn send_is_not_retried_after_latest_send_time() {
    let (error, request_count) =
        send_with_response(MockResponse::empty(429).with_header("Retry-After", "119")).await;
    assert_eq!(
        (error.kind(), error.may_have_been_applied(), request_count),
        (ErrorKind::RateLimited, false, 1)
    );
}

#[tokio::test]
async fn empty_retry_budget_stops_a_call_but_not_the_later_ranges_of_a_read() {
    let fixture = Fixture::with_messages(1500);
    let retry = Retry::default().backoff(ms(0), ms(0)).budget(0);
    let chat = fixture.fake.builder(&fixture.dana).retry(retry).build().unwrap();
    fixture.fake.script([Fault::Status(503)]);
    let error = chat.list_messages(&fixture.ops).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unavailable);

    fixture.fake.script([vec![Fault::None; 2], vec![Fault::Status(503); 4]].concat());
    let bodies = collect_bodies(chat.list_messages(&fixture.ops).items_unordered(4)).await;
    assert_eq!(bodies.len(), 1500);

    fixture.fake.set_search_order(testing::ListOrder::Shuffled);
    fixture.fake.script([Fault::None, Fault::Status(503)]);
    let newest = chat.search_messages(build_empty_query()).newest_first().limit(2);
    assert_eq!(collect_bodies(newest).await, ["1499", "1498"]);
}
