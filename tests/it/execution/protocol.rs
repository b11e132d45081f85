//! Protocol version negotiation and `tools/list`.

use chatmcp::{Client, Drift, ErrorKind, ToolInfo};
use serde_json::{Value, json};

use crate::support::{
    mock_server::{EMPTY_SUCCESS, MockResponse, MockServer, send_with_response},
    *,
};

const CURRENT: &str = "2026-07-28";
const LEGACY: &str = "2025-11-25";

fn build_version_error(code: i64, data: Value) -> MockResponse {
    MockResponse::rpc_error(code, "Unsupported protocol version", data).with_status(400)
}

/// Returns the protocol version of each request. Asserts that its headers and `_meta` match that
/// version and that request ids are sequential.
fn get_protocol_versions(server: &MockServer) -> Vec<String> {
    for (index, captured) in server.get_requests().iter().enumerate() {
        let is_current = captured.headers["mcp-protocol-version"] == CURRENT;
        assert_eq!(captured.parse_json()["params"].get("_meta").is_some(), is_current);
        assert_eq!(captured.headers.contains_key("mcp-method"), is_current);
        assert_eq!(captured.parse_json()["id"], index + 1);
    }
    server.get_header_values("mcp-protocol-version")
}

#[tokio::test]
async fn call_is_one_post_in_documented_format() {
    let server = httpmock::MockServer::start_async().await;
    let mock = server.mock_async(|when, then| {
        when.method("POST")
            .path("/mcp/v1")
            .header("authorization", format!("Bearer {TOKEN}"))
            .header("content-type", "application/json")
            .header("accept", "application/json, text/event-stream")
            .header("mcp-protocol-version", CURRENT)
            .header("mcp-method", "tools/call")
            .header("mcp-name", "search_messages")
            .header_missing("x-goog-user-project")
            .json_body(json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {
                "name": "search_messages",
                "arguments": {"searchParameters": {"keywords": ["deploy"]}},
                "_meta": {
                    "io.modelcontextprotocol/protocolVersion": CURRENT,
                    "io.modelcontextprotocol/clientInfo": {"name": "chatmcp", "version": env!("CARGO_PKG_VERSION")},
                    "io.modelcontextprotocol/clientCapabilities": {"elicitation": {"form": {}}},
                },
            }}));
        then.body(EMPTY_SUCCESS.replace("$ID", "1"));
    });
    let mock = mock.await;
    create_builder(server.url("/mcp/v1"))
        .build()
        .unwrap()
        .search_messages(build_empty_query().keywords(["deploy"]))
        .await
        .unwrap();
    mock.assert_async().await;
}

#[tokio::test]
async fn rejected_protocol_version_is_renegotiated_and_cached_even_for_send() {
    for (version_error, next_version) in [
        (build_version_error(-32600, json!(null)), LEGACY),
        (build_version_error(-32000, json!(null)), LEGACY),
        (build_version_error(-32022, json!({"supported": ["2025-06-18", LEGACY]})), LEGACY),
        (build_version_error(-32022, json!({"supported": ["2025-06-18"]})), "2025-06-18"),
        (build_version_error(-32022, json!({"supported": [LEGACY, CURRENT]})), CURRENT),
    ] {
        let server =
            MockServer::start_scripted([version_error, MockResponse::json(EMPTY_SUCCESS)]).await;
        let chat = server.build_client();
        chat.send_message(build_hello_request()).await.unwrap();
        chat.clone().send_message(build_hello_request()).await.unwrap();
        assert_eq!(get_protocol_versions(&server), [CURRENT, next_version, next_version]);
    }
}

#[tokio::test]
async fn protocol_version_changes_at_most_once_and_only_to_known_version() {
    for (supported, expected) in
        [(json!([CURRENT]), 2), (json!(["2099-01-01"]), 1), (json!(null), 1)]
    {
        let (error, request_count) =
            send_with_response(build_version_error(-32022, json!({"supported": supported}))).await;
        assert_eq!(
            (error.kind(), error.may_have_been_applied(), request_count),
            (ErrorKind::Protocol, false, expected)
        );
    }
}

#[tokio::test]
async fn bad_request_does_not_trigger_fallback_after_current_version_succeeded() {
    for first in [MockResponse::json(EMPTY_SUCCESS), MockResponse::tool_error("no", json!(null))] {
        let server =
            MockServer::start_scripted([first, build_version_error(-32600, json!(null))]).await;
        let chat = server.build_client();
        chat.search_messages(build_empty_query()).await.ok();
        assert_eq!(
            chat.search_messages(build_empty_query()).await.unwrap_err().code(),
            Some(-32600)
        );
        assert_eq!(get_protocol_versions(&server), [CURRENT, CURRENT]);
    }
}

#[tokio::test]
async fn version_error_codes_with_http_200_are_not_retried() {
    for code in [-32022, -32600, -32000] {
        let (error, request_count) = send_with_response(
            build_version_error(code, json!({"supported": [LEGACY]})).with_status(200),
        )
        .await;
        assert_eq!((error.may_have_been_applied(), request_count), (true, 1));
    }
}

#[tokio::test]
async fn pinned_client_uses_only_legacy_version() {
    let server = MockServer::start_scripted([
        MockResponse::json(EMPTY_SUCCESS),
        build_version_error(-32022, json!({"supported": [CURRENT]})),
    ])
    .await;
    let chat = server.create_builder().plain_protocol().build().unwrap();
    chat.search_messages(build_empty_query()).await.unwrap();
    chat.search_messages(build_empty_query()).await.unwrap_err();
    assert_eq!(get_protocol_versions(&server), [LEGACY, LEGACY]);
}

#[tokio::test]
async fn header_unsafe_tool_name_is_base64_encoded() {
    let server = MockServer::start_scripted([MockResponse::json(EMPTY_SUCCESS)]).await;
    for name in ["a\r\nX: y", "é", "=?base64?YQ==?="] {
        server.build_client().call_tool(name, json!(null)).await.unwrap();
    }
    let expected =
        ["=?base64?YQ0KWDogeQ==?=", "=?base64?w6k=?=", "=?base64?PT9iYXNlNjQ/WVE9PT89?="];
    assert_eq!(server.get_header_values("mcp-name"), expected);
    assert_eq!(server.get_requests()[1].parse_json()["params"]["name"], "é");
}

#[tokio::test]
async fn list_tools_follows_empty_cursor_and_rejects_cursor_loop() {
    let build_page = |name, next_cursor| {
        MockResponse::result(json!({"tools": [{"name": name}], "nextCursor": next_cursor}))
    };
    let server = MockServer::start_scripted([
        build_page("a", json!("")),
        build_page("b", json!(null)),
        build_page("c", json!("x")),
    ])
    .await;
    let tools = server.build_client().list_tools().await.unwrap();
    assert_eq!(tools, [ToolInfo::new().name("a"), ToolInfo::new().name("b")]);
    assert_eq!(server.get_requests()[1].parse_json()["params"]["cursor"], "");
    assert_eq!(server.get_header_values("mcp-method"), ["tools/list"; 2]);
    assert_eq!(server.build_client().list_tools().await.unwrap_err().kind(), ErrorKind::Protocol);
}

#[tokio::test]
async fn drift_reports_changed_tools_and_arguments() {
    let mut tools = Fixture::with_messages(0).chat.list_tools().await.unwrap();
    assert_eq!(Drift::find(&tools), []);

    let search_schema = tools[0].input_schema.as_mut().unwrap();
    search_schema["properties"].as_object_mut().unwrap().remove("orderBy");
    search_schema["$defs"]["P"] = search_schema["properties"]["searchParameters"].take();
    search_schema["$defs"]["P"]["properties"]["hasAttachment"] = json!({});
    search_schema["properties"]["searchParameters"] = json!({"$ref": "#/$defs/P"});
    tools[1].name = "list_threads".to_owned();
    let expected = [
        Drift::NewArgument("search_messages.searchParameters.hasAttachment".into()),
        Drift::MissingArgument("search_messages.orderBy".into()),
        Drift::MissingTool("list_messages".into()),
        Drift::NewTool("list_threads".into()),
    ];
    assert_eq!(Drift::find(&tools), expected);
}

#[test]
fn endpoint_must_be_https_or_loopback() {
    for safe_url in
        ["https://example.test/mcp", " http://localhost:1/ ", "http://127.0.0.2/", "http://[::1]/"]
    {
        create_builder(safe_url).build().unwrap();
    }
    for unsafe_url in [
        "http://example.test/",
        "http://localhost.example.test/",
        "http://10.0.0.1/",
        "ftp://localhost/",
        "https://u:p@example.test/",
        "chat",
    ] {
        assert_eq!(
            create_builder(unsafe_url).build().unwrap_err().kind(),
            ErrorKind::Config,
            "{unsafe_url}"
        );
    }
}

#[test]
fn default_endpoint_is_v1_and_v1self_is_optional() {
    assert_eq!(
        Client::builder().build().unwrap().endpoint(),
        "https://chatmcp.googleapis.com/mcp/v1"
    );
    assert_eq!(
        Client::builder().v1self().build().unwrap().endpoint(),
        "https://chatmcp.googleapis.com/mcp/v1self"
    );
}

#[tokio::test]
async fn client_returns_to_current_version_for_approval_after_fallback() {
    let server = MockServer::start_scripted([
        build_version_error(-32000, json!(null)),
        MockResponse::json(EMPTY_SUCCESS),
        build_version_error(-32021, json!(null)),
        MockResponse::json(EMPTY_SUCCESS),
    ])
    .await;
    let chat = server.build_client();
    chat.search_messages(build_empty_query()).await.unwrap();
    chat.send_message(build_hello_request()).await.unwrap();
    assert_eq!(get_protocol_versions(&server), [CURRENT, LEGACY, LEGACY, CURRENT]);
}
