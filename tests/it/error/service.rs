//! How Google's error reasons and English messages determine the error kind and
//! `may_have_been_applied`.

use chatmcp::{ErrorKind::*, *};
use serde_json::json;

use crate::support::{
    mock_server::{
        BodyEnd, EMPTY_SUCCESS, MockResponse, MockServer, search_with_response, send_with_response,
    },
    *,
};

fn build_tool_error(text: &str) -> MockResponse {
    MockResponse::tool_error(text, json!(null))
}

fn build_quota_error(limit: &str) -> MockResponse {
    build_tool_error(&format!(
        "Quota exceeded for quota metric 'Daily Free Requests' and limit '{limit}' of service 'x'."
    ))
}

fn build_legacy_api_error(reason: &str) -> MockResponse {
    MockResponse::json(json!({"error": {"code": 403, "errors": [{"reason": reason}]}}))
        .with_status(403)
}

#[tokio::test]
async fn daily_quota_error_is_not_retried() {
    let error_info = json!({"reason": "RATE_LIMIT_EXCEEDED", "metadata": {"quota_limit": "RequestsPerDayPerProject"}});
    for response in [
        build_quota_error("Requests per day").with_status(429),
        build_quota_error("Requests per day per user"),
        MockResponse::json(
            json!({"error": {"code": 429, "message": "Zu viel.", "details": [error_info]}}),
        )
        .with_status(429),
        build_legacy_api_error("dailyLimitExceeded"),
    ] {
        let (result, request_count) = search_with_response(response.clone()).await;
        for (error, request_count) in
            [(result.unwrap_err(), request_count), send_with_response(response).await]
        {
            let actual = (
                error.kind(),
                error.is_daily_limit(),
                error.may_have_been_applied(),
                request_count,
            );
            assert_eq!(actual, (RateLimited, true, false, 1), "{error}");
        }
    }
}

#[tokio::test]
async fn per_minute_quota_error_is_retried_for_reads_under_any_status() {
    for response in [
        build_quota_error("Units per minute per user"),
        build_legacy_api_error("rateLimitExceeded"),
    ] {
        let (result, request_count) = search_with_response(response.clone()).await;
        let error = result.unwrap_err();
        assert_eq!((error.kind(), error.is_daily_limit(), request_count), (RateLimited, false, 8));
        let (error, request_count) = send_with_response(response).await;
        assert_eq!(
            (error.kind(), error.may_have_been_applied(), request_count),
            (RateLimited, false, 1)
        );
    }
}

#[tokio::test]
async fn rejected_send_is_not_applied_and_has_specific_hint() {
    for (status, text, kind, hint) in [
        (
            200,
            "Sorry. Your administrator has blocked third-party agents.",
            ApprovalDenied,
            "administrator",
        ),
        (200, "The user declined the confirmation request.", ApprovalDenied, "Do not repeat"),
        (200, "Chat MCP access is not enabled for this project", Tool, "enrolled"),
        (403, "Chat MCP access is not enabled for this project", PermissionDenied, "enrolled"),
        (404, "Google Chat app not found. To create one…", NotFound, "Configure a Chat app"),
        (400, "Google Chat is turned off. To use Chat API…", InvalidRequest, "turn Google Chat on"),
    ] {
        let (error, request_count) =
            send_with_response(build_tool_error(text).with_status(status)).await;
        assert_eq!(
            (error.kind(), error.may_have_been_applied(), request_count),
            (kind, false, 1),
            "{text}"
        );
        assert_contains(error.hint().unwrap(), hint);
    }
}

#[tokio::test]
async fn send_outcome_is_unknown_unless_error_is_unambiguous_rejection() {
    let body = MessageText::plain("Our administrator ").bold("has blocked").text(" the VPN");
    for response in [
        build_tool_error("Timed out after posting 'Our administrator has blocked the VPN'"),
        build_tool_error(
            "Message created, but reading it back failed: The caller does not have permission",
        ),
        build_tool_error("Posted, but timed out notifying the limit 'One photo per day'"),
        MockResponse::rpc_error(
            -32000,
            "Internal error: tls: unsupported protocol version",
            json!(null),
        )
        .with_status(400),
        MockResponse::rpc_error(-32603, "Quota exceeded on disk", json!(null)),
        MockResponse::rpc_error(-32000, "Internal error", json!(null)).with_status(422),
        MockResponse::tool_error("No", json!({"code": 500})).with_status(400),
        MockResponse::json(r#"{"error":{"code":-32603"#)
            .with_status(400)
            .with_body_end(BodyEnd::Broken),
        build_tool_error("The service is currently unavailable."),
        build_tool_error("The notification is out of scope"),
        build_tool_error("Quota exceeded").with_status(503),
        MockResponse::tool_error("The caller does not have permission", json!({"code": 500})),
        MockResponse::rpc_error(-32000, "Internal error", json!(null)).with_status(400),
        MockResponse::rpc_error(-32600, "Something broke", json!(null)).with_status(400),
        MockResponse::rpc_error(-32603, "Internal error", json!(null)).with_status(400),
        MockResponse::rpc_error(-32603, "Internal error", json!(null)).with_status(403),
    ] {
        let server =
            MockServer::start_scripted([response, MockResponse::json(EMPTY_SUCCESS)]).await;
        let error = server
            .build_client()
            .send_message(SendMessageRequest::new(build_space_id(), body.clone()))
            .await
            .unwrap_err();
        assert_eq!(
            (error.may_have_been_applied(), server.get_request_count()),
            (true, 1),
            "{error}"
        );
    }
}

#[tokio::test]
async fn read_falls_back_to_legacy_version_regardless_of_error_message() {
    let version_error = MockResponse::rpc_error(-32000, "Nein", json!(null)).with_status(400);
    let server =
        MockServer::start_scripted([version_error, MockResponse::json(EMPTY_SUCCESS)]).await;
    server.build_client().search_messages(build_empty_query()).await.unwrap();
    assert_eq!(server.get_header_values("mcp-protocol-version"), ["2026-07-28", "2025-11-25"]);
}

#[test]
fn error_kind_has_same_name_in_display_and_json() {
    assert_eq!(
        (json!(TooLarge), TooLarge.to_string()),
        (json!("too_large"), "too_large".to_owned())
    );
    assert_eq!(round_trip_json(&ApprovalRequired), ApprovalRequired);
}

#[tokio::test]
async fn canonical_status_code_is_not_read_as_a_json_rpc_code() {
    for (code, kind, expected_requests) in
        [(14, Unavailable, 8), (4, Timeout, 8), (5, NotFound, 1), (7, PermissionDenied, 1)]
    {
        let status = json!({"code": code, "message": "No."});
        for response in [
            MockResponse::tool_error("No.", status.clone()),
            MockResponse::json(json!({"error": status})),
        ] {
            let (result, request_count) = search_with_response(response).await;
            let error = result.unwrap_err();
            assert_eq!(
                (error.kind(), error.code(), request_count),
                (kind, None, expected_requests)
            );
        }
    }
}

#[tokio::test]
async fn json_rpc_dispatch_error_under_http_404_is_not_a_missing_conversation() {
    for code in [-32601, -32602, -32600] {
        let response = MockResponse::rpc_error(code, "Not found", json!(null)).with_status(404);
        assert_eq!(search_with_response(response).await.0.unwrap_err().kind(), Protocol);
    }
}

#[tokio::test]
async fn marking_may_have_been_applied_unless_every_id_was_rejected() {
    for (status, kind, is_applied) in [
        (json!({"code": 4}), Timeout, true),
        (json!({"code": 13}), Unavailable, true),
        (json!({"message": "No."}), Tool, true),
        (json!({"code": 7}), PermissionDenied, false),
    ] {
        let response = MockResponse::data(json!({"failedConversationReadStates": {"0": status}}));
        let server = MockServer::start_scripted([response]).await;
        let error = server.build_client().mark_as_read(build_space_id()).await.unwrap_err();
        assert_eq!((error.kind(), error.may_have_been_applied()), (kind, is_applied));
    }
}

#[tokio::test]
async fn daily_quota_hint_names_the_ways_to_a_higher_quota() {
    let error = json!({"error": {"code": 403, "errors": [{"reason": "dailyLimitExceeded"}]}});
    let (error, _) = send_with_response(MockResponse::json(error).with_status(403)).await;
    let hint = error.hint().unwrap();
    assert!(hint.contains("Scaled Tier") && !hint.contains("console"), "{hint}");
}

#[tokio::test]
async fn permission_hint_does_not_rule_out_a_personal_account() {
    let (error, _) = send_with_response(MockResponse::empty(403)).await;
    assert!(!error.hint().unwrap().contains("Workspace"), "{error:?}");
}

#[tokio::test]
async fn error_of_a_merged_stream_names_its_conversation() {
    use futures_util::{TryStreamExt, stream::select_all};

    let fixture = Fixture::with_messages(3);
    let private = fixture.fake.space("Private", [&fixture.omar]);
    let streams = [&fixture.ops, &private].map(|space| fixture.chat.list_messages(space).items());
    let error = select_all(streams).try_collect::<Vec<_>>().await.unwrap_err();
    assert_contains(&error, private.as_str());
    assert_eq!((error.kind(), error.conversation_id()), (PermissionDenied, Some(private.as_str())));
}
