//! A mock language model, on loopback, in OpenAI's format.
//!
//! The script searches, lists the thread of the hit, and responds with that thread's bodies. It
//! understands nothing, but takes its ids and its text from the tools' real output.

use axum::{Json, Router, routing::post};
use serde_json::{Value, json};

pub const QUESTION: &str = "What happened around the rollback?";

/// Returns the base URL. It serves until the runtime ends.
pub async fn start_server() -> std::io::Result<String> {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/v1", listener.local_addr()?);
    let routes = Router::new().route("/v1/chat/completions", post(handle_completion));
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(url)
}

async fn handle_completion(Json(request): Json<Value>) -> Json<Value> {
    let messages = request["messages"].as_array().into_iter().flatten();
    let results: Vec<_> = messages
        .filter(|message| message["role"] == "tool")
        .filter_map(|message| {
            message["content"].as_str().or(message["content"][0]["text"].as_str())
        })
        .collect();

    let message = match results[..] {
        [] => build_tool_call(
            "search_messages",
            json!({"searchParameters": {"keywords": "rollback"}}),
        ),
        [hits] => {
            // The lines are `# Name (spaces/ID)` and `thread ID (…)`.
            let find_line = |start| hits.lines().find_map(|line| line.strip_prefix(start));
            let conversation = find_line("# ").and_then(|line| line.rsplit(['(', ')']).nth(1));
            let thread = find_line("thread ").and_then(|line| line.split(' ').next());
            build_tool_call(
                "list_messages",
                json!({"conversationId": conversation, "threadId": thread}),
            )
        }
        [.., thread] => {
            let bodies = thread
                .lines()
                .filter_map(|line| Some(format!("\n- {}", line.split_once(" > ")?.1)));
            json!({"role": "assistant", "content": format!("The thread says:{}", String::from_iter(bodies))})
        }
    };

    let finish_reason = if message["content"].is_null() { "tool_calls" } else { "stop" };
    Json(json!({
        "id": "scripted", "object": "chat.completion", "created": 0, "model": "scripted",
        "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
    }))
}

fn build_tool_call(tool: &str, arguments: Value) -> Value {
    let function = json!({"name": tool, "arguments": arguments.to_string()});
    json!({"role": "assistant", "tool_calls": [{"id": tool, "type": "function", "function": function}]})
}
