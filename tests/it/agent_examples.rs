//! The `agent` example against scripted model endpoints, and `mcp_server` against an MCP client.

use std::sync::{Arc, Mutex};

use axum::{Json, Router, http::StatusCode, routing::post};
use rmcp::{
    ClientHandler, ErrorData, RoleClient,
    model::{
        CallToolRequestParams, CallToolResponse, ClientConfig, ElicitRequestParams, ElicitResult,
        ProtocolVersion,
    },
    service::{ClientLifecycleMode, ClientServiceExt, RequestContext, RunningService},
};
use serde_json::{Value, from_value, json};
use tokio::process::{Child, Command};

use crate::support::*;

/// Runs `agent` against an endpoint with these responses. Returns its outcome and its requests.
async fn run_agent(
    status: StatusCode,
    responses: Vec<Value>,
) -> ((bool, String, String), Vec<Value>) {
    let requests = Arc::new(Mutex::new(Vec::new()));
    let log = Arc::clone(&requests);
    let respond = move |Json(request): Json<Value>| async move {
        let mut log = log.lock().unwrap();
        log.push(request);
        (status, Json(responses[log.len() - 1].clone()))
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(
        axum::serve(listener, Router::new().route("/chat/completions", post(respond)))
            .into_future(),
    );
    let mut command = Command::from(build_example_command("agent", &std::env::temp_dir()));
    let output = command.args(["--demo", "--base-url", &url, "Why?"]).output().await;
    (parse_output(output), requests.lock().unwrap().clone())
}

fn build_completion(message: Value, finish_reason: &str) -> Value {
    json!({"choices": [{"message": message, "finish_reason": finish_reason}]})
}

#[tokio::test]
async fn agent_recovers_from_arguments_that_are_not_json() {
    let call = json!({"id": "1", "function": {"name": "search_messages", "arguments": "{\"keywords\": [\"a"}});
    let responses = vec![
        build_completion(json!({"role": "assistant", "tool_calls": [call]}), "tool_calls"),
        build_completion(json!({"content": "Because."}), "stop"),
    ];
    let ((succeeded, stdout, stderr), requests) = run_agent(StatusCode::OK, responses).await;
    assert!(succeeded && stdout == "Because.\n", "{stderr}");
    assert_eq!(requests[0]["tools"][0]["function"]["strict"], false);
    assert_eq!(requests[1]["messages"][2]["tool_calls"][0]["function"]["arguments"], "{}");
    assert_contains(&requests[1]["messages"][3]["content"], "not JSON");
}

#[tokio::test]
async fn agent_reports_an_error_and_a_truncated_or_empty_response() {
    for (status, response, expected) in [
        (
            StatusCode::BAD_REQUEST,
            json!([{"error": {"message": "No such model"}}]),
            "No such model",
        ),
        (StatusCode::OK, build_completion(json!({"content": "Beca"}), "length"), "was truncated"),
        (StatusCode::OK, build_completion(json!({"content": " "}), "stop"), "empty response"),
    ] {
        let ((succeeded, _, stderr), _) = run_agent(status, vec![response]).await;
        assert!(!succeeded && stderr.contains(expected), "{stderr}");
    }
}

/// An MCP host whose user gives `choices` in order, and then declines.
struct Host {
    can_elicit: bool,
    choices: Vec<&'static str>,
    questions: Mutex<Vec<String>>,
}

impl ClientHandler for Host {
    fn get_info(&self) -> ClientConfig {
        let mut info = ClientConfig::default();
        if self.can_elicit {
            info.capabilities = from_value(json!({"elicitation": {"form": {}}})).unwrap();
        }
        info
    }

    async fn create_elicitation(
        &self,
        request: ElicitRequestParams,
        _: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        let mut questions = self.questions.lock().unwrap();
        let result = match self.choices.get(questions.len()) {
            Some(choice) => json!({"action": "accept", "content": {"choice": choice}}),
            None => json!({"action": "decline"}),
        };
        questions.push(json!(request)["message"].as_str().unwrap().to_owned());
        Ok(from_value(result).unwrap())
    }
}

fn build_host(choices: &[&'static str]) -> Host {
    Host { can_elicit: true, choices: choices.to_vec(), questions: Mutex::default() }
}

/// The handshake of the older protocol versions, and that of 2026-07-28.
fn list_lifecycles() -> [ClientLifecycleMode; 2] {
    let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
    [ClientLifecycleMode::Initialize, ClientLifecycleMode::Discover { preferred_versions }]
}

/// The server is killed when the returned `Child` is dropped.
async fn start_server(
    host: Host,
    lifecycle: ClientLifecycleMode,
    arguments: &[&str],
) -> (RunningService<RoleClient, Host>, Child) {
    let mut command = Command::from(build_example_command("mcp_server", &std::env::temp_dir()));
    command.arg("--demo").args(arguments).stdin(std::process::Stdio::piped()).kill_on_drop(true);
    let mut child = command.spawn().unwrap();
    let transport = (child.stdout.take().unwrap(), child.stdin.take().unwrap());
    (host.serve_with_lifecycle(transport, lifecycle).await.unwrap(), child)
}

fn build_send_call() -> CallToolRequestParams {
    from_value(json!({"name": "send_message", "arguments": {"conversationId": "Design", "messageText": "Ping"}})).unwrap()
}

async fn read_design_space(client: &RunningService<RoleClient, Host>) -> String {
    let call =
        from_value(json!({"name": "list_messages", "arguments": {"conversationId": "Design"}}));
    json!(client.call_tool(call.unwrap()).await.unwrap())["content"][0]["text"].to_string()
}

#[tokio::test]
async fn mcp_server_only_reads_by_default() {
    for lifecycle in list_lifecycles() {
        let (client, _child) = start_server(build_host(&["YES"]), lifecycle, &[]).await;
        let tools = client.list_all_tools().await.unwrap();
        assert!(
            tools.len() == 5
                && tools.iter().all(|tool| json!(tool)["annotations"]["readOnlyHint"] == true)
        );
        assert_eq!(client.call_tool(build_send_call()).await.unwrap().is_error, Some(true));
        let text = read_design_space(&client).await;
        assert!(text.contains("> New checkout mocks") && !text.contains("Ping"), "{text}");
    }
}

#[tokio::test]
async fn mcp_server_sends_only_after_the_user_confirms_and_approves() {
    for choices in [&["YES", "ALLOW_ONCE"][..], &["YES", "DENY_ONCE"], &["YES"], &["NO"]] {
        for lifecycle in list_lifecycles() {
            let (client, _child) =
                start_server(build_host(choices), lifecycle, &["--allow", "send_message"]).await;
            let result = client.call_tool(build_send_call()).await.unwrap();
            let is_approved = choices.contains(&"ALLOW_ONCE");
            assert_eq!(result.is_error, Some(!is_approved), "{result:?}");
            assert_eq!(
                read_design_space(&client).await.matches("You > Ping").count(),
                usize::from(is_approved)
            );
            let questions = client.service().questions.lock().unwrap();
            assert_contains(&questions[0], "Design (spaces/AAAA0000003)\nmessageText: > Ping");
            assert_eq!(
                questions.get(1).is_some_and(|it| it.starts_with("127.0.0.1")),
                choices[0] == "YES"
            );
        }
    }
}

#[tokio::test]
async fn mcp_server_does_not_write_for_a_host_that_cannot_ask() {
    for lifecycle in list_lifecycles() {
        let host = Host { can_elicit: false, ..build_host(&["YES", "ALLOW_ONCE"]) };
        let (client, _child) = start_server(host, lifecycle, &["--allow", "send_message"]).await;
        assert_contains(
            json!(client.call_tool(build_send_call()).await.unwrap()),
            "cannot ask the user",
        );
        assert!(!read_design_space(&client).await.contains("Ping"));
    }
}

#[tokio::test]
async fn mcp_server_accepts_each_answer_once() {
    let [_, lifecycle] = list_lifecycles();
    let (client, _child) =
        start_server(build_host(&[]), lifecycle, &["--allow", "send_message"]).await;
    let mut call = build_send_call();
    let Ok(CallToolResponse::InputRequired(question)) = client.call_tool_once(call.clone()).await
    else {
        panic!("the server did not ask");
    };
    call.request_state = question.request_state;
    call.input_responses =
        from_value(json!({"question": {"action": "accept", "content": {"choice": "YES"}}}))
            .unwrap();
    assert!(client.call_tool_once(call.clone()).await.is_ok());
    assert_contains(client.call_tool_once(call).await.unwrap_err(), "already answered");
}

#[tokio::test]
async fn mcp_server_keeps_to_only_in() {
    let (client, _child) =
        start_server(build_host(&[]), ClientLifecycleMode::Initialize, &["--only-in", "Release"])
            .await;
    assert_contains(read_design_space(&client).await, "no space has that name");
}
