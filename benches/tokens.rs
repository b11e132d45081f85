//! Token counts of the toolkit's text and of Google's JSON for the same messages, and of tasks.

mod common;
#[path = "tokens/fixtures.rs"]
mod fixtures;
#[path = "tokens/tasks.rs"]
mod tasks;
#[path = "tokens/workspace.rs"]
mod workspace;

use axum::{Json, Router, routing::post};
use chatmcp::{
    Credentials,
    agent::Toolkit,
    jiff::{SignedDuration, Timestamp},
};
use common::data;
use fastrand::Rng;
use serde_json::{Value, json};

const NAMES: [&str; 8] = [
    "Dana Levi",
    "Omar Haddad",
    "Priya Nair",
    "Maya Cohen",
    "Tomasz Kowalski",
    "Wei Zhang",
    "Ana Souza",
    "Chidi Okafor",
];

struct Scenario {
    name: &'static str,
    message_count: usize,
    space_count: usize,
    thread_count: usize,
    mean_word_count: usize,
    mean_interval_minutes: i64,
    /// Whether the threads overlap in time.
    is_interleaved: bool,
}

const BASE_SCENARIO: Scenario = Scenario {
    name: "50 messages of a conversation",
    message_count: 50,
    space_count: 1,
    thread_count: 5,
    mean_word_count: 25,
    mean_interval_minutes: 20,
    is_interleaved: false,
};

const SCENARIOS: [Scenario; 7] = [
    BASE_SCENARIO,
    Scenario { name: "the same, threads interleaved", is_interleaved: true, ..BASE_SCENARIO },
    Scenario {
        name: "20 messages of a conversation",
        message_count: 20,
        thread_count: 2,
        ..BASE_SCENARIO
    },
    Scenario {
        name: "25 scattered search hits",
        message_count: 25,
        space_count: 8,
        thread_count: 25,
        mean_interval_minutes: 3000,
        ..BASE_SCENARIO
    },
    Scenario { name: "50 messages, a thread each", thread_count: 50, ..BASE_SCENARIO },
    Scenario { name: "50 short messages", mean_word_count: 6, ..BASE_SCENARIO },
    Scenario { name: "50 long messages", mean_word_count: 200, ..BASE_SCENARIO },
];

fn generate_messages(scenario: &Scenario, rng: &mut Rng) -> Vec<Value> {
    let spaces = Vec::from_iter(
        (0..scenario.space_count).map(|_| format!("spaces/AAAA{}", &data::generate_key(rng)[4..])),
    );
    let threads = Vec::from_iter(
        (0..scenario.thread_count).map(|_| (rng.choice(&spaces).unwrap(), data::generate_key(rng))),
    );
    let mut time: Timestamp = "2026-12-01T12:00:00Z".parse().unwrap();
    let generate_message = |n: usize| {
        let thread_length = scenario.message_count / scenario.thread_count;
        let (thread, later_reply_count) = if scenario.is_interleaved {
            (n % scenario.thread_count, n / scenario.thread_count)
        } else {
            (n / thread_length, n % thread_length)
        };
        let ((space, thread), is_reply) = (&threads[thread], later_reply_count + 1 < thread_length);
        let message_key = if is_reply { data::generate_key(rng) } else { thread.clone() };
        let user_index = rng.usize(..NAMES.len());
        time -=
            SignedDuration::from_micros(rng.i64(0..scenario.mean_interval_minutes * 120_000_000));
        let word_count = rng.usize(1..scenario.mean_word_count * 2);
        let mut message = json!({
            "messageId": format!("{space}/messages/{thread}.{message_key}"),
            "threadId": format!("{space}/threads/{thread}"),
            "plaintextBody": data::generate_text("typical", word_count, rng).replace('\n', " ").trim_end(),
            "sender": {
                "userId": format!("users/1{:020}", Rng::with_seed(user_index as u64).u64(..)),
                "displayName": NAMES[user_index],
                "email": format!("{}@example.com", NAMES[user_index].to_lowercase().replace(' ', ".")),
                "userType": "HUMAN",
            },
            "createTime": time,
        });
        if is_reply {
            message["threadedReply"] = json!(true);
        }
        if n.is_multiple_of(10) {
            message["reactionSummaries"] = json!([{"emoji": "👍", "count": rng.u8(1..9)}]);
        }
        message
    };
    (0..scenario.message_count).map(generate_message).collect()
}

/// Serves `messages` as a first page, and names their spaces. The fake's ids would cost fewer tokens
/// than Chat's do.
async fn start_server(messages: Vec<Value>) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let handle_request = |Json(call): Json<Value>| async move {
        let thread = &call["params"]["arguments"]["threadId"];
        let data = if call["params"]["name"] == "search_conversations" {
            let build_conversation = |message| json!({"conversationId": get_space(message), "displayName": "Release Team"});
            json!({"conversations": Vec::from_iter(messages.iter().map(build_conversation))})
        } else if thread.is_string() {
            json!({"messages": Vec::from_iter(messages.iter().filter(|it| it["threadId"] == *thread))})
        } else {
            json!({"messages": messages, "nextPageToken": "2"})
        };
        Json(json!({"jsonrpc": "2.0", "id": call["id"], "result": {"structuredContent": data}}))
    };
    tokio::spawn(
        axum::serve(listener, Router::new().route("/", post(handle_request))).into_future(),
    );
    url
}

fn get_space(message: &Value) -> &str {
    message["threadId"].as_str().unwrap().split("/threads").next().unwrap()
}

async fn compare_token_counts(scenario: &Scenario, count_tokens: impl Fn(&str) -> f64) {
    const PAGE_COUNT: u64 = 20;
    let (mut json, mut text, mut bodies) = (0.0, 0.0, 0.0);
    for seed in 0..PAGE_COUNT {
        let messages = generate_messages(scenario, &mut Rng::with_seed(seed));
        let page = json!({"messages": messages});
        let credentials = Credentials::access_token("token").set_user_email("user@example.com");
        let chat = common::build_client(&start_server(messages.clone()).await)
            .with_credentials(credentials);
        let toolkit = Toolkit::new(chat).max_output_bytes(1_000_000);
        let output = if scenario.space_count == 1 {
            let space = get_space(&messages[0]);
            toolkit
                .call(
                    "list_messages",
                    json!({"conversationId": space, "pageSize": scenario.message_count}),
                )
                .await
        } else {
            toolkit.call(
                "search_messages",
                json!({"searchParameters": {"keywords": ["the"]}, "pageSize": scenario.message_count}),
            )
            .await
        };
        assert_eq!(output.text.matches(" > ").count(), scenario.message_count, "{}", output.text);
        json += count_tokens(&page.to_string());
        text += count_tokens(&output.text);
        bodies += messages
            .iter()
            .map(|message| count_tokens(message["plaintextBody"].as_str().unwrap()))
            .sum::<f64>();
    }
    let [json, text, body] =
        [json, text, bodies].map(|sum| sum / (PAGE_COUNT as usize * scenario.message_count) as f64);
    println!(
        "  {:32} body {body:5.1}   JSON {json:5.1}   toolkit {text:5.1}   {:.2}x fewer",
        scenario.name,
        json / text
    );
}

fn main() {
    let encoding = tiktoken_rs::o200k_base().unwrap();
    let count_tokens = |text: &str| encoding.encode_ordinary(text).len() as f64;
    println!("\no200k_base tokens for each message, over 20 pages");
    for scenario in SCENARIOS.iter().filter(|scenario| common::is_selected(scenario.name)) {
        common::build_runtime().block_on(compare_token_counts(scenario, count_tokens));
    }

    let reads = Toolkit::new(common::build_client("http://127.0.0.1:1/"));
    let with_send = reads.clone().allow(["send_message"]).unwrap();
    let with_all = with_send.clone().allow(common::write_tools::WRITES).unwrap();
    for toolkit in [reads, with_send, with_all] {
        let tools = toolkit.tools();
        println!(
            "  definitions of {} tools: {}",
            tools.len(),
            count_tokens(&json!(tools).to_string())
        );
    }
    if common::is_selected("tasks") {
        common::build_runtime()
            .block_on(tasks::run_tasks(&|text| encoding.encode_ordinary(text).len()));
    }
}
