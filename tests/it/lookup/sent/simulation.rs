//! `ensure_message_sent` in virtual time, under every fault at once.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use chatmcp::{
    jiff::{SignedDuration, Timestamp},
    *,
};
use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::simulation::paused_clock::{SimulatedServer, format_response, run_on_paused_clock};

const USER_EMAIL: &str = "dana@example.com";

struct PostedMessage {
    message: ChatMessage,
    visible_at: Timestamp,
}

/// Loses 10% of send responses, drops 10% of requests, and throttles 5%. Lists lag by up to 25 s.
struct Server {
    messages: Vec<PostedMessage>,
    started_at: Instant,
    start_time: Timestamp,
    rng: fastrand::Rng,
}

impl Server {
    fn post_message(&mut self, arguments: &Value, email: &str, now: Timestamp) -> ChatMessage {
        let conversation = arguments["conversationId"].as_str().unwrap();
        let index = self.messages.len();
        let thread = arguments["threadId"].as_str().map(str::to_owned);
        let message: ChatMessage = serde_json::from_value(json!({
            "messageId": format!("{conversation}/messages/{index}"),
            "threadedReply": thread.is_some(),
            "threadId": thread.unwrap_or(format!("{conversation}/threads/{index}")),
            "plaintextBody": arguments["messageText"],
            "sender": {"email": email},
            "createTime": now + SignedDuration::from_millis(self.rng.i64(20..200)),
        }))
        .unwrap();
        let lag = SignedDuration::from_secs_f64(0.2 + 25.0 * self.rng.f64().powi(3));
        self.messages.push(PostedMessage { message: message.clone(), visible_at: now + lag });
        message
    }

    fn list_messages(&self, arguments: &Value, now: Timestamp) -> Value {
        let start_time: Timestamp = arguments["startTime"].as_str().unwrap().parse().unwrap();
        let end_index = arguments["pageToken"].as_str().map(|token| token.parse().unwrap());
        let is_listed = |(_, PostedMessage { message, visible_at }): &(usize, &PostedMessage)| {
            *visible_at <= now
                && message.create_time.unwrap() > start_time
                && arguments["conversationId"] == message.conversation().unwrap().as_str()
        };
        let candidates = self.messages[..end_index.unwrap_or(self.messages.len())].iter();
        let page = Vec::from_iter(candidates.enumerate().rev().filter(is_listed).take(50));
        json!({
            "messages": Vec::from_iter(page.iter().map(|(_, posted)| &posted.message)),
            "nextPageToken": page.get(49).map(|(index, _)| index.to_string()),
        })
    }
}

impl SimulatedServer for Server {
    fn handle_request(&mut self, request: &Value) -> Option<String> {
        let now = self.start_time + self.started_at.elapsed();
        let arguments = &request["params"]["arguments"];
        let fault = self.rng.u32(..100);
        if fault < 10 {
            return None;
        }
        if fault < 15 {
            let response = format_response(request, 429, now, json!({"isError": true}));
            let header = format!("\r\nRetry-After: {}\r\n", self.rng.u32(1..=31));
            return Some(response.replacen("\r\n", &header, 1));
        }
        let data = if request["params"]["name"] == "send_message" {
            if self.rng.u32(..10) == 0 {
                self.post_message(arguments, "omar@example.com", now);
            }
            let message = self.post_message(arguments, USER_EMAIL, now);
            if fault < 25 {
                return None;
            }
            json!({"message": message})
        } else {
            self.list_messages(arguments, now)
        };
        Some(format_response(request, 200, now, json!({"content": [], "structuredContent": data})))
    }
}

/// What makes two messages copies of each other.
fn get_content(conversation: &ConversationId, thread: Option<&ThreadId>, text: &str) -> String {
    format!("{conversation} {thread:?} {text}")
}

/// A third of the texts are identical, and a quarter of the requests are replies.
fn build_request(rng: &mut fastrand::Rng, index: usize) -> SendMessageRequest {
    let space: ConversationId = format!("spaces/S{}", rng.u32(..2)).parse().unwrap();
    let text =
        if rng.u32(..3) == 0 { "Job failed".to_owned() } else { format!("Job {index} done") };
    let mut request = SendMessageRequest::new(&space, text);
    if rng.u32(..4) == 0 {
        request.thread_id = format!("{space}/threads/T{}", rng.u32(..2)).parse().ok();
    }
    request
}

/// Sends `message_count` messages and checks the results. Returns how many ended in doubt.
fn run_sends(seed: u64, local_clock_error: f64, message_count: usize) -> usize {
    let create_server = || Server {
        messages: Vec::new(),
        started_at: Instant::now(),
        start_time: Timestamp::now() - SignedDuration::from_secs_f64(local_clock_error),
        rng: fastrand::Rng::with_seed(seed),
    };
    run_on_paused_clock(create_server, async |chat, server| {
        let chat =
            chat.with_credentials(Credentials::access_token("token").set_user_email(USER_EMAIL));
        let mut rng = fastrand::Rng::with_seed(!seed);
        let mut delay = Duration::ZERO;
        let sends = (0..message_count).map(|index| {
            // Bursts have 20 messages on average, and may overlap.
            if rng.u32(..20) == 0 {
                delay += Duration::from_secs(rng.u64(5..90));
            }
            let (chat, request, delay) = (&chat, build_request(&mut rng, index), delay);
            async move {
                sleep(delay).await;
                let text = request.message_text.to_string();
                let content =
                    get_content(&request.conversation_id, request.thread_id.as_ref(), &text);
                (content, chat.ensure_message_sent(request).await)
            }
        });
        let results = join_all(sends).await;

        let server = server.lock().unwrap();
        let mut unclaimed = HashMap::<_, HashSet<_>>::new();
        for PostedMessage { message, .. } in
            server.messages.iter().filter(|it| it.message.is_from(USER_EMAIL))
        {
            let thread = message.thread_id.as_ref().filter(|_| message.threaded_reply);
            let content =
                get_content(&message.conversation().unwrap(), thread, &message.plaintext_body);
            unclaimed.entry(content).or_default().insert(message.message_id.clone());
        }
        let mut doubt_counts = HashMap::<_, usize>::new();
        for (content, result) in results {
            match result {
                Ok(message) => {
                    let is_posted =
                        unclaimed.entry(content).or_default().remove(&message.message_id);
                    assert!(
                        is_posted,
                        "seed {seed}: {message:?} is not posted, or is claimed twice"
                    );
                }
                Err(error) if error.may_have_been_applied() => {
                    *doubt_counts.entry(content).or_default() += 1
                }
                Err(error) => assert!(error.is_transient(), "seed {seed}: {error}"),
            }
        }
        for (content, ids) in unclaimed {
            let doubt_count = doubt_counts.get(&content).copied().unwrap_or(0);
            assert!(ids.len() <= doubt_count, "seed {seed}: `{content}` is posted twice");
        }
        doubt_counts.values().sum()
    })
}

/// `SEND_SEED` selects other histories, and `--nocapture` shows the share in doubt.
#[test]
fn no_message_is_posted_twice_and_every_result_is_posted() {
    let first_seed = std::env::var("SEND_SEED").map_or(0, |seed| seed.parse().unwrap());
    let clock_errors = [0.0, -0.4, 0.4, -600.0, 600.0];
    let runs = (first_seed..).zip(clock_errors).map(|(seed, error)| run_sends(seed, error, 400));
    let doubt_counts = Vec::from_iter(runs);
    println!("in doubt, of 400 for each local clock error in {clock_errors:?}: {doubt_counts:?}");
    assert!(doubt_counts.iter().sum::<usize>() < 100, "{doubt_counts:?} of 2,000 are in doubt");
}
