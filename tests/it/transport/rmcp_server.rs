//! Interoperability with a server built on the official Rust MCP SDK.

use std::sync::Arc;

use chatmcp::{ApprovalRequest, ErrorKind};
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ServerCapabilities, ServerConfig,
    },
    service::RequestContext,
    transport::streamable_http_server::{
        StreamableHttpServerConfig, StreamableHttpService, session::local::LocalSessionManager,
    },
};
use serde_json::{Value, from_value, json};

use crate::support::*;

#[derive(Clone)]
struct ChatHandler;

impl ServerHandler for ChatHandler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let params = json!(call);
        let result = match (&*call.name, &params["inputResponses"]["ok"]["content"]["choice"]) {
            ("search_messages", _) if params["arguments"]["pageToken"].is_null() => {
                CallToolResult::structured(
                    json!({"messages": [{"plaintextBody": "שלום"}], "nextPageToken": "2"}),
                )
            }
            ("search_messages", _) => {
                CallToolResult::structured(json!({"messages": [{"plaintextBody": "🎉"}]}))
            }
            ("send_message", Value::Null) => {
                let schema = json!({"type": "object", "properties": {"choice": {"type": "string", "enum": ["ALLOW_ONCE"]}}});
                let form = json!({"method": "elicitation/create", "params": {"mode": "form", "message": "Send?", "requestedSchema": schema}});
                let input_required = json!({"resultType": "input_required", "requestState": "s", "inputRequests": {"ok": form}});
                return Ok(CallToolResponse::InputRequired(from_value(input_required).unwrap()));
            }
            ("send_message", choice) => CallToolResult::structured(
                json!({"message": {"plaintextBody": format!("{choice} {}", params["requestState"])}}),
            ),
            ("list_messages", _) => CallToolResult::error(vec![
                from_value(json!({"type": "text", "text": "Not yours."})).unwrap(),
            ]),
            (name, _) => return Err(ErrorData::invalid_params(format!("No {name}."), None)),
        };
        Ok(CallToolResponse::Complete(result))
    }
}

async fn start_server(json_response: bool, requires_session: bool) -> String {
    let mut config = StreamableHttpServerConfig::default();
    (config.json_response, config.legacy_session_mode) = (json_response, requires_session);
    let service = StreamableHttpService::new(
        || Ok(ChatHandler),
        Arc::new(LocalSessionManager::default()),
        config,
    );
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    tokio::spawn(
        axum::serve(listener, axum::Router::new().nest_service("/mcp", service)).into_future(),
    );
    url
}

#[tokio::test]
async fn pages_and_errors_work_in_both_protocol_versions_over_json_and_sse() {
    for json_response in [true, false] {
        let current_builder = create_builder(start_server(json_response, false).await);
        for chat in [current_builder.clone(), current_builder.plain_protocol()]
            .map(|builder| builder.build().unwrap())
        {
            assert_eq!(
                collect_bodies(chat.search_messages(build_empty_query()).items()).await,
                ["שלום", "🎉"]
            );
            assert_eq!(chat.request_count(), 2);
            assert_eq!(chat.list_tools().await.unwrap(), []);

            let tool_error = chat.list_messages(build_space_id()).await.unwrap_err();
            assert_eq!(
                (tool_error.kind(), tool_error.server_message()),
                (ErrorKind::Tool, Some("Not yours."))
            );
            let unknown_tool_error = chat.call_tool("כלי חדש", json!({})).await.unwrap_err();
            assert_eq!(
                (unknown_tool_error.code(), unknown_tool_error.server_message()),
                (Some(-32602), Some("No כלי חדש."))
            );
        }
    }
}

#[tokio::test]
async fn approval_round_trip_succeeds() {
    for json_response in [true, false] {
        let approver = |request: ApprovalRequest| async move { request.choice("ALLOW_ONCE") };
        let chat = create_builder(start_server(json_response, false).await)
            .approver(approver)
            .build()
            .unwrap();
        assert_eq!(
            chat.send_message(build_hello_request()).await.unwrap().message.unwrap().plaintext_body,
            r#""ALLOW_ONCE" "s""#
        );
    }
}

#[tokio::test]
async fn session_requirement_is_reported() {
    let chat = create_builder(start_server(false, true).await).plain_protocol().build().unwrap();
    assert_contains(
        chat.search_messages(build_empty_query()).await.unwrap_err(),
        "stateless servers",
    );
}
