//! Helpers for the tests of the toolkit.

use chatmcp::{
    ChatMessage, Client, User,
    agent::{Output, PendingWrite, Toolkit},
    testing::FakeChat,
};
use serde_json::{Value, json};

pub use super::write_tools::WRITES;
use super::{Fixture, assert_contains, build_timestamp};

/// A client that knows its user, so that no request is spent on that.
pub fn build_identified_client(fake: &FakeChat, user: &User) -> Client {
    fake.client(user).with_credentials(fake.credentials(user).set_user_email(user.email.as_str()))
}

/// A toolkit for Dana with every write allowed.
pub fn build_toolkit(fixture: &Fixture) -> Toolkit {
    Toolkit::new(build_identified_client(&fixture.fake, &fixture.dana)).allow(WRITES).unwrap()
}

/// A fixture whose messages have ids in Chat's reported form.
pub fn build_reported_fixture() -> Fixture {
    let fixture = Fixture::with_messages(0);
    fixture.fake.set_reported_form(true);
    fixture
}

/// Replies to `to` at `seconds` after the fixtures' start.
pub fn reply_at(
    fake: &FakeChat,
    to: &ChatMessage,
    sender: &User,
    text: &str,
    seconds: u64,
) -> ChatMessage {
    let reply = ChatMessage::new().thread_id(to.thread_id.clone()).plaintext_body(text);
    fake.insert(&to.conversation().unwrap(), sender, reply.create_time(build_timestamp(seconds)))
}

/// The text of a successful output, without its header.
#[track_caller]
pub fn get_body(output: Output) -> String {
    assert!(output.error.is_none() && output.text.starts_with("[Now "), "{output:?}");
    output.text.split_once('\n').unwrap().1.to_owned()
}

pub async fn search_keyword(kit: &Toolkit, keyword: &str) -> String {
    get_body(kit.call("search_messages", json!({"keywords": keyword})).await)
}

pub fn build_send(conversation: impl serde::Serialize, text: &str) -> Value {
    json!({"conversationId": conversation, "messageText": text})
}

/// The write that `kit` describes for this call.
pub async fn defer_write(kit: &Toolkit, tool: &str, arguments: Value) -> PendingWrite {
    let output = kit.clone().defer_writes().call(tool, arguments).await;
    output.pending_write.expect(&output.text)
}

/// The body of every output of a list. `build_toolkit` is called before each.
pub async fn read_all_pages(
    mut build_toolkit: impl FnMut() -> Toolkit,
    tool: &str,
    mut arguments: Value,
) -> Vec<String> {
    let mut bodies = Vec::new();
    for _ in 0..1000 {
        let output = build_toolkit().call(tool, arguments.clone()).await;
        let token = output.next_page_token.clone();
        bodies.push(get_body(output));
        let Some(token) = token else { return bodies };
        assert_contains(bodies.last().unwrap(), &token);
        arguments["pageToken"] = json!(token);
    }
    panic!("the list does not end");
}

/// The numbers that follow `marker` in each line.
pub fn parse_numbers(text: &str, marker: &str) -> Vec<u64> {
    let parse = |line: &str| line.split_once(marker)?.1.split(' ').next()?.parse().ok();
    text.lines().filter_map(parse).collect()
}

/// The arguments of each request for `tool`.
pub fn list_arguments(fake: &FakeChat, tool: &str) -> Vec<Value> {
    let requests = fake.requests().into_iter().filter(|request| request.tool == tool);
    requests.map(|request| request.arguments).collect()
}
