//! A seeded `FakeChat`, with a client for each interface.

use chatmcp::{
    ChatMessage, Client, ConversationId, MessageText, User,
    agent::{Output, Toolkit},
    blocking,
    jiff::{SignedDuration, Timestamp},
    testing::FakeChat,
};
use fastrand::Rng;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::common::{self, data, write_tools::WRITES};

/// A member of `Workspace::space` other than the caller.
pub const MEMBER_EMAIL: &str = "member1@example.com";
const MEMBER_NAMES: [&str; 6] =
    ["Noor Rahman", "José Díaz", "Ingrid Holm", "נועה ברק", "Kwame Mensah", "Yuki Tanaka"];

pub struct Workspace {
    pub fake: FakeChat,
    pub caller: User,
    /// The space named `Ops`, which contains the generated messages.
    pub space: ConversationId,
    /// Runs `chat` and `toolkit` on the calling thread.
    pub runtime: Runtime,
    pub chat: Client,
    pub blocking: blocking::Client,
    toolkit: Toolkit,
}

impl Workspace {
    /// The messages are in Google's reported format, with threads, links, mentions and two scripts,
    /// at log-uniform intervals of a second to an hour. No test uses this generator.
    pub fn build(message_count: usize) -> Self {
        let (fake, mut rng) = (FakeChat::start(), Rng::with_seed(4099));
        fake.set_reported_form(true);
        let add_member = |(index, name)| fake.person(name, &format!("member{index}@example.com"));
        let members = Vec::from_iter(MEMBER_NAMES.into_iter().enumerate().map(add_member));
        let space = fake.space("Ops", &members);
        let (mut time, mut thread) = (Timestamp::from_second(1_600_000_000).unwrap(), None);
        for index in 0..message_count {
            time += SignedDuration::from_micros((3600_f64.powf(rng.f64()) * 1e6) as i64);
            let message = ChatMessage::new()
                .plaintext_body(generate_body(&mut rng))
                .create_time(time)
                .thread_id(thread.filter(|_| rng.bool()));
            // The first two senders differ and include the caller, so that `me` succeeds.
            let sender = if index < 2 { &members[index] } else { rng.choice(&members).unwrap() };
            thread = fake.insert(&space, sender, message).thread_id;
        }
        let caller = members[0].clone();
        Self {
            runtime: common::build_runtime(),
            chat: fake.client(&caller),
            blocking: blocking::Client::new(fake.client(&caller)).unwrap(),
            toolkit: Toolkit::new(fake.client(&caller)).allow(WRITES).unwrap(),
            fake,
            caller,
            space,
        }
    }

    /// Returns a workspace with two messages, whose caller is in `space_count` spaces.
    pub fn build_with_spaces(space_count: usize) -> Self {
        let workspace = Self::build(2);
        for index in 1..space_count {
            workspace.fake.space(&format!("Ops {index}"), [&workspace.caller]);
        }
        workspace
    }

    pub fn add_users(&self, user_count: usize) -> Vec<User> {
        let add_user = |index| {
            let name = format!("{} {index}", MEMBER_NAMES[index % MEMBER_NAMES.len()]);
            self.fake.person(&name, &format!("user{index}@example.com"))
        };
        (0..user_count).map(add_user).collect()
    }

    /// Calls the toolkit, and panics if the call fails.
    pub async fn call_tool(&self, tool: &str, arguments: Value) -> Output {
        let output = self.toolkit.call(tool, arguments).await;
        assert!(output.error.is_none(), "{tool} failed: {}", output.text);
        output
    }

    /// Calls the toolkit with each page token, and returns how often `marker` is in the outputs.
    pub async fn count_in_pages(&self, tool: &str, mut arguments: Value, marker: &str) -> usize {
        let mut marker_count = 0;
        loop {
            let output = self.call_tool(tool, arguments.clone()).await;
            marker_count += output.text.matches(marker).count();
            let Some(token) = output.next_page_token else { return marker_count };
            arguments["pageToken"] = json!(token);
        }
    }
}

fn generate_body(rng: &mut Rng) -> String {
    let style = if rng.u8(..10) == 0 { "hebrew" } else { "typical" };
    let text = data::generate_text(style, rng.usize(2..45), rng);
    match rng.u8(..12) {
        0 => format!("{text}https://example.com/{}", data::generate_key(rng)),
        1 => format!("{} {text}", MessageText::new().mention(MEMBER_EMAIL)),
        2 => format!("**Update:** {text}"),
        _ => text,
    }
}
