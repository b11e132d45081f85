//! The `agent` example against scripted model endpoints.

use std::sync::{Arc, Mutex};

use axum::{Json, Router, http::StatusCode, routing::post};
use serde_json::{Value, json};
use tokio::process::Command;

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
