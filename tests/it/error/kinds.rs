//! The error kind of each recorded service error, served by httpmock.

use chatmcp::{Error, ErrorKind, Retry, SearchParameters, scope};
use serde_json::{Value, json};

use crate::support::*;

async fn get_search_error(query: SearchParameters, status: u16, body: impl ToString) -> Error {
    let server = httpmock::MockServer::start_async().await;
    server.mock_async(|_, then| _ = then.status(status).body(body.to_string())).await;
    let chat = create_builder(server.url("/mcp/v1")).retry(Retry::off()).build().unwrap();
    let error = chat.search_messages(query).await.unwrap_err();
    assert_eq!(error.tool(), Some("search_messages"));
    error
}

fn build_tool_error(text: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": 1, "result": {"content": [{"type": "text", "text": text}], "isError": true}})
}

fn build_rpc_error(code: i64) -> Value {
    json!({"jsonrpc": "2.0", "id": 1, "error": {"code": code, "message": "Server message."}})
}

#[tokio::test]
async fn each_error_has_kind_server_message_and_hint() {
    use ErrorKind::*;
    let quota_error = json!({"error": {"code": 429, "message": "Quota exceeded.", "status": "RESOURCE_EXHAUSTED"}});
    for (status, body, kind, message, hint) in [
        (
            401,
            build_tool_error("Invalid credentials."),
            Unauthenticated,
            "Invalid credentials.",
            "sign in again",
        ),
        (
            403,
            build_tool_error("Insufficient authentication scopes."),
            PermissionDenied,
            "scopes.",
            scope::MESSAGES_READONLY,
        ),
        (
            403,
            build_tool_error("Chat API has not been used in project 1"),
            PermissionDenied,
            "project 1",
            "services enable",
        ),
        (
            403,
            build_tool_error("The caller does not have permission"),
            PermissionDenied,
            "The caller",
            "AI-powered agent",
        ),
        (
            200,
            build_tool_error("The caller does not have permission"),
            Tool,
            "The caller",
            "AI-powered agent",
        ),
        (
            403,
            build_tool_error("אין למתקשר הרשאה"),
            PermissionDenied,
            "הרשאה",
            scope::MESSAGES_READONLY,
        ),
        (200, build_rpc_error(-32601), InvalidRequest, "Server message.", "URL"),
        (400, build_rpc_error(-32021), ApprovalRequired, "Server message.", "2026-07-28"),
        (404, json!("<html>404</html>"), Config, "HTTP 404", "/mcp/v1"),
        (429, quota_error, RateLimited, "Quota exceeded.", "quota"),
    ] {
        let body = body.as_str().map_or_else(|| body.to_string(), str::to_owned);
        let error = get_search_error(build_empty_query(), status, body).await;
        assert_eq!(error.kind(), kind, "{error}");
        assert_contains(&error, message);
        assert_contains(error.hint().unwrap(), hint);
    }
}

#[tokio::test]
async fn missing_scope_hint_names_required_scopes() {
    let get_hint = async |query| {
        get_search_error(query, 403, build_tool_error("insufficient scopes"))
            .await
            .hint()
            .unwrap()
            .to_owned()
    };
    assert!(!get_hint(build_empty_query()).await.contains(scope::READ_STATE_READONLY));
    let filtered_query_hint =
        get_hint(build_empty_query().is_unread().space_display_names(["Ops"])).await;
    for scope in [scope::MESSAGES_READONLY, scope::SPACES_READONLY, scope::READ_STATE_READONLY] {
        assert_contains(&filtered_query_hint, scope);
    }
}

#[tokio::test]
async fn status_in_tool_result_determines_error_kind() {
    for (status, kind, reason) in [
        (json!({"code": 404}), ErrorKind::NotFound, None),
        (
            json!({"status": "PERMISSION_DENIED"}),
            ErrorKind::PermissionDenied,
            Some("PERMISSION_DENIED"),
        ),
        (
            json!({"code": 400, "details": [{"reason": "BAD"}]}),
            ErrorKind::InvalidRequest,
            Some("BAD"),
        ),
        (
            json!({"code": 400, "details": [{"reason": "AdminPolicyBlock"}]}),
            ErrorKind::ApprovalDenied,
            Some("AdminPolicyBlock"),
        ),
        (json!("nonsense"), ErrorKind::Tool, None),
    ] {
        let mut body = build_tool_error("No.");
        body["result"]["_meta"] = json!({"google.com/error": status});
        let error = get_search_error(build_empty_query(), 200, body).await;
        assert_eq!(
            (error.kind(), error.reason(), error.server_message()),
            (kind, reason, Some("No."))
        );
    }
}

#[tokio::test]
async fn http_error_status_overrides_successful_body() {
    let page =
        json!({"jsonrpc": "2.0", "id": 1, "result": {"structuredContent": {"messages": [{}]}}});
    assert_eq!(
        get_search_error(build_empty_query(), 500, page).await.kind(),
        ErrorKind::Unavailable
    );

    let server = httpmock::MockServer::start_async().await;
    let tools =
        json!({"jsonrpc": "2.0", "id": 1, "result": {"tools": [{"name": "search_messages"}]}});
    server.mock_async(|_, then| _ = then.status(401).json_body(tools)).await;
    let error = create_builder(server.url("/")).build().unwrap().list_tools().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unauthenticated);
}

#[tokio::test]
async fn server_message_is_truncated_to_one_sanitized_line() {
    let error = get_search_error(
        build_empty_query(),
        200,
        build_tool_error(&"a\n\u{1b}[2Jé ".repeat(100_000)),
    )
    .await
    .to_string();
    assert!(
        error.chars().count() < 600 && error.ends_with('…') && !error.contains(char::is_control),
        "{error}"
    );
}

#[test]
fn error_is_pointer_sized_send_and_sync() {
    fn get_error_size<T: std::error::Error + Clone + Send + Sync + 'static>() -> usize {
        size_of::<T>()
    }
    assert_eq!(get_error_size::<Error>(), size_of::<usize>());
}
