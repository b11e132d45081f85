//! Shared fixtures and helpers.

pub mod live_server;
pub mod mock_server;
pub mod oauth;
pub mod toolkit;
pub mod virtual_time;
mod write_tools;

use std::{
    path::{Path, PathBuf},
    process::{Command, Output, Stdio},
    time::Duration,
};

use chatmcp::{
    ChatMessage, Client, ClientBuilder, ConversationId, Credentials, Error, MessageText, Pacing,
    Retry, SearchParameters, SendMessageRequest, User, Watch, WatchEvent, jiff::Timestamp,
    testing::FakeChat,
};
use futures_util::{Stream, StreamExt};
use proptest::test_runner::{Config, RngSeed};

pub const TOKEN: &str = "ya29.secret-access-token";

/// Returns a builder with a static token, no rate limiting and no retry backoff.
pub fn create_builder(endpoint: impl Into<String>) -> ClientBuilder {
    Client::builder()
        .endpoint(endpoint)
        .credentials(Credentials::access_token(TOKEN))
        .pacing(Pacing::off())
        .retry(Retry::default().backoff(Duration::ZERO, Duration::ZERO))
}

pub fn build_empty_query() -> SearchParameters {
    SearchParameters::new()
}

pub fn build_space_id() -> ConversationId {
    "spaces/S".parse().unwrap()
}

pub fn build_hello_request() -> SendMessageRequest {
    build_send_request(&build_space_id(), "hello")
}

pub fn build_send_request(conversation: &ConversationId, text: &str) -> SendMessageRequest {
    SendMessageRequest::new(conversation, MessageText::plain(text))
}

/// A forward with no comment, of a message with a file.
pub fn build_forward() -> chatmcp::ChatMessage {
    let quoted = chatmcp::QuotedMessageMetadata::new()
        .quote_type(chatmcp::QuoteType::Forward)
        .sender("Priya")
        .plaintext_body("The plan")
        .attachments([chatmcp::ChatAttachmentMetadata::new().filename("plan.pdf")]);
    chatmcp::ChatMessage::new().quoted_message_metadata(quoted)
}

pub fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

/// Returns 2026-01-01T00:00:00Z plus `seconds`.
pub fn build_timestamp(seconds: u64) -> Timestamp {
    "2026-01-01T00:00:00Z".parse::<Timestamp>().unwrap() + Duration::from_secs(seconds)
}

/// A `FakeChat` with one space that has two members.
pub struct Fixture {
    pub fake: FakeChat,
    pub dana: User,
    pub omar: User,
    pub ops: ConversationId,
    /// A client authenticated as Dana.
    pub chat: Client,
}

impl Fixture {
    /// Seeds `count` messages from Omar, one second apart. Each body is the message's index.
    pub fn with_messages(count: u64) -> Self {
        let fake = FakeChat::start();
        let (dana, omar) =
            (fake.person("Dana", "dana@example.com"), fake.person("Omar", "omar@example.com"));
        let ops = fake.space("Ops", [&dana, &omar]);
        for n in 0..count {
            fake.post_at(&ops, &omar, n, build_timestamp(n));
        }
        Self { chat: fake.client(&dana), fake, dana, omar, ops }
    }

    pub fn post_message(&self, text: impl ToString) -> ChatMessage {
        self.fake.post(&self.ops, &self.omar, text)
    }

    /// Moves the fake's clock and the local one forward together.
    pub async fn advance_clocks(&self, seconds: u64) {
        let duration = Duration::from_secs(seconds);
        let offset = (self.fake.now() + duration).duration_since(Timestamp::now());
        self.fake.set_clock_offset(offset);
        advance_clock(duration).await;
    }

    pub fn get_page_sizes(&self) -> Vec<u64> {
        self.fake
            .requests()
            .iter()
            .map(|request| request.arguments["pageSize"].as_u64().unwrap())
            .collect()
    }
}

pub fn count_requests(fake: &FakeChat, tool: &str) -> usize {
    fake.requests().iter().filter(|request| request.tool == tool).count()
}

/// Moves Tokio's clock forward. No request may be in flight.
pub async fn advance_clock(duration: Duration) {
    tokio::time::pause();
    tokio::time::advance(duration).await;
    tokio::time::resume();
}

/// Returns the message bodies of [`Fixture::with_messages`], newest first.
pub fn build_descending_bodies(count: u64) -> Vec<String> {
    (0..count).rev().map(|n| n.to_string()).collect()
}

/// Returns the message bodies of [`Fixture::with_messages`], oldest first.
pub fn build_ascending_bodies(count: u64) -> Vec<String> {
    build_descending_bodies(count).into_iter().rev().collect()
}

/// Returns the message bodies that `watch` yields before the next `CaughtUp`.
pub async fn poll_watch(watch: &mut Watch) -> Vec<String> {
    let mut bodies = Vec::new();
    loop {
        match watch.try_next().await.unwrap().unwrap() {
            WatchEvent::Message(message) => bodies.push(message.plaintext_body),
            WatchEvent::CaughtUp => return bodies,
            other => panic!("{other:?}"),
        }
    }
}

/// Returns the message bodies that `messages` yields, and its terminal error, if any.
pub async fn drain_stream(
    mut messages: impl Stream<Item = chatmcp::Result<ChatMessage>> + Unpin,
) -> (Vec<String>, Option<Error>) {
    let mut bodies = Vec::new();
    while let Some(message) = messages.next().await {
        match message {
            Ok(message) => bodies.push(message.plaintext_body),
            Err(error) => {
                assert!(
                    messages.next().await.is_none(),
                    "the stream yielded an item after an error"
                );
                return (bodies, Some(error));
            }
        }
    }
    (bodies, None)
}

pub async fn collect_bodies(
    messages: impl Stream<Item = chatmcp::Result<ChatMessage>> + Unpin,
) -> Vec<String> {
    let (bodies, error) = drain_stream(messages).await;
    assert!(error.is_none(), "{error:?}");
    bodies
}

/// Serializes `value` to JSON and deserializes it, to simulate a transfer to another process.
pub fn round_trip_json<T: serde::Serialize + serde::de::DeserializeOwned>(value: &T) -> T {
    serde_json::from_str(&serde_json::to_string(value).unwrap()).unwrap()
}

#[track_caller]
pub fn assert_contains(text: impl ToString, substring: &str) {
    let text = text.to_string();
    assert!(text.contains(substring), "{text:?} does not contain {substring:?}");
}

/// Runs `cases` cases with a fixed seed. `PROPTEST_CASES` overrides the count and uses a random
/// seed.
pub fn build_proptest_config(cases: u32) -> Config {
    let config = Config { failure_persistence: None, ..Config::default() };
    match std::env::var_os("PROPTEST_CASES") {
        Some(_) => config,
        None => Config { cases, rng_seed: RngSeed::Fixed(1), ..config },
    }
}

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(future)
}

/// Returns a command that runs the example `name` in `home`, with a cleared environment and a
/// loopback endpoint.
pub fn build_example_command(name: &str, home: &Path) -> Command {
    let examples_directory: PathBuf =
        std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join("examples");
    let program = examples_directory.join(name).with_extension(std::env::consts::EXE_EXTENSION);
    assert!(
        program.exists(),
        "run `cargo test` with no target filter, so that it builds the examples"
    );
    build_isolated_command(&program, home)
}

/// Like [`build_example_command`], for a subcommand of `chatmcp`.
pub fn build_cli_command(subcommand: &str, home: &Path) -> Command {
    let mut command = build_isolated_command(Path::new(env!("CARGO_BIN_EXE_chatmcp")), home);
    command.arg(subcommand);
    command
}

fn build_isolated_command(program: &Path, home: &Path) -> Command {
    let mut command = Command::new(program);
    command
        .env_clear()
        .current_dir(home)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command
        .env("HOME", home)
        .env("TZ", "UTC0")
        .env("CHATMCP_ENDPOINT", "http://127.0.0.1:1/mcp/v1");
    command
}

/// Returns whether the process succeeded, its stdout and its stderr.
pub fn parse_output(output: std::io::Result<Output>) -> (bool, String, String) {
    let Output { status, stdout, stderr } = output.unwrap();
    (status.success(), String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap())
}
