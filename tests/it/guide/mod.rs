//! The guides' programs that a doctest cannot run.

mod assistant;
mod digest;
mod indexer;
mod people;
mod responder;

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
    sync::{Arc, Mutex},
};

use chatmcp::{agent::Toolkit, testing::Fault, *};
use serde_json::json;

use crate::support::*;

#[test]
fn the_guides_show_the_code_that_is_checked() {
    let recipes = include_str!("../../../docs/recipes.md");
    for (guide, code) in [
        (recipes, include_str!("responder.rs")),
        (recipes, include_str!("digest.rs")),
        (recipes, include_str!("indexer.rs")),
        (recipes, include_str!("assistant.rs")),
        (recipes, include_str!("people.rs")),
        (
            include_str!("../../../docs/agents.md"),
            include_str!("../../../interop/frameworks/src/adapter.rs"),
        ),
        (
            include_str!("../../../docs/authentication.md"),
            include_str!("../../../interop/frameworks/src/workload_identity.rs"),
        ),
    ] {
        assert_contains(guide, code);
    }
}

/// Runs `job` until `is_done`, and skips 20 s whenever the fake has had no request for a while.
async fn run_until(
    fixture: &Fixture,
    job: impl Future<Output = Result<()>>,
    is_done: impl Fn() -> bool,
) {
    let skip_time = async {
        for _ in 0..400 {
            let request_count = fixture.fake.requests().len();
            tokio::time::sleep(ms(50)).await;
            if is_done() {
                return;
            }
            if fixture.fake.requests().len() == request_count {
                fixture.advance_clocks(20).await;
            }
        }
        panic!("the job did not finish");
    };
    tokio::select! {
        result = job => panic!("{result:?}"),
        () = skip_time => {}
    }
}

/// Runs the bot over a mention from each of `senders`, `run_count` times from the same checkpoint.
/// Returns how many replies each mention has.
async fn count_replies(fixture: &Fixture, senders: &[&User], run_count: usize) -> Vec<usize> {
    let post_mention = |sender: &&User| {
        let text = MessageText::new().mention(&fixture.dana);
        fixture.fake.post_at(&fixture.ops, sender, text, fixture.fake.now() - ms(60_000))
    };
    let mentions = Vec::from_iter(senders.iter().map(post_mention));
    let search = fixture.chat.search_messages(SearchParameters::new().mentions_me());
    let checkpoint = search.watch().since(build_timestamp(0)).checkpoint();
    let chat = fixture.chat.with_credentials(
        fixture.chat.credentials().unwrap().clone().set_user_email("dana@example.com"),
    );
    for _ in 0..run_count {
        let store_count = Cell::new(0);
        let store = |_| store_count.set(store_count.get() + 1);
        let bot = responder::run_bot(chat.clone(), Some(checkpoint.clone()), store);
        run_until(fixture, bot, || store_count.get() > senders.len()).await;
    }
    let messages = fixture.fake.messages(&fixture.ops);
    let count = |mention: &ChatMessage| {
        messages.iter().filter(|it| it.thread_id == mention.thread_id).count() - 1
    };
    mentions.iter().map(count).collect()
}

#[tokio::test]
async fn bot_replies_once_across_a_crash_and_never_to_itself() {
    let fixture = Fixture::with_messages(0);
    assert_eq!(count_replies(&fixture, &[&fixture.dana, &fixture.omar], 2).await, [0, 1]);
}

#[tokio::test]
async fn bot_replies_once_if_it_restarts_before_its_reply_is_listed() {
    let fixture = Fixture::with_messages(0);
    fixture.fake.set_index_delay(ms(25_000));
    assert_eq!(count_replies(&fixture, &[&fixture.omar], 2).await, [1]);
}

#[tokio::test]
async fn bot_replies_once_after_a_503_or_a_lost_response() {
    for fault in [Fault::Status(503), Fault::AppliedThenDropped] {
        let fixture = Fixture::with_messages(0);
        fixture.fake.script_for("send_message", [fault]);
        assert_eq!(count_replies(&fixture, &[&fixture.omar], 1).await, [1], "{fault:?}");
    }
}

#[tokio::test]
async fn bot_skips_a_mention_whose_reply_always_fails() {
    for faults in [vec![Fault::Status(400)], vec![Fault::Status(500); 5]] {
        let fixture = Fixture::with_messages(0);
        fixture.fake.script_for("send_message", faults);
        assert_eq!(count_replies(&fixture, &[&fixture.omar, &fixture.omar], 1).await, [0, 1]);
    }
}

#[tokio::test]
async fn bot_replies_to_each_mention_of_one_thread() {
    let fixture = Fixture::with_messages(1);
    let Fixture { fake, dana, omar, ops, .. } = &fixture;
    let (root, text) = (&fake.messages(ops)[0], MessageText::new().mention(dana).to_string());
    for second in [1, 2] {
        toolkit::reply_at(fake, root, omar, &text, second);
    }
    let chat = toolkit::build_identified_client(fake, dana);
    let search = chat.search_messages(SearchParameters::new().mentions_me());
    let checkpoint = search.watch().since(build_timestamp(0)).checkpoint();
    let store_count = Cell::new(0);
    let bot =
        responder::run_bot(chat, Some(checkpoint), |_| store_count.set(store_count.get() + 1));
    run_until(&fixture, bot, || store_count.get() > 2).await;
    assert_eq!(count_requests(fake, "send_message"), 2);
}

/// Holds message bodies and the stored state.
#[derive(Clone, Default)]
struct MemoryIndex(Rc<RefCell<(BTreeSet<String>, Option<String>)>>);

impl indexer::Index for MemoryIndex {
    fn upsert(&mut self, message: ChatMessage) {
        self.0.borrow_mut().0.insert(message.plaintext_body);
    }

    fn load(&self) -> Option<(OrderedCursor, Checkpoint)> {
        self.0.borrow().1.as_ref().map(|stored| serde_json::from_str(stored).unwrap())
    }

    fn save(&mut self, backfill: OrderedCursor, watch: Checkpoint) {
        self.0.borrow_mut().1 = Some(serde_json::to_string(&(backfill, watch)).unwrap());
    }
}

#[tokio::test]
async fn indexer_misses_nothing_across_restarts_in_the_backfill_and_the_watch() {
    let fixture = Fixture::with_messages(160);
    let index = MemoryIndex::default();
    let get_count = || index.0.borrow().0.len();
    fixture.fake.script([Fault::Withhold, Fault::Status(403)]);
    indexer::run_indexer(&fixture.chat, &fixture.ops, &mut index.clone()).await.unwrap_err();
    assert_eq!(get_count(), 50);
    for number in 160..162 {
        fixture.fake.expire_page_tokens();
        fixture.post_message(number);
        let mut handle = index.clone();
        let job = indexer::run_indexer(&fixture.chat, &fixture.ops, &mut handle);
        run_until(&fixture, job, || get_count() > number).await;
    }
    assert_eq!(index.0.borrow().0, build_ascending_bodies(162).into_iter().collect());
}

#[tokio::test]
async fn digest_leaves_a_message_that_arrives_during_it_for_the_next() {
    let fixture = Fixture::with_messages(1);
    let Fixture { fake, dana, omar, chat, .. } = &fixture;
    fake.post(&fake.direct_message(dana, omar), omar, "direct");
    fake.script([Fault::Withhold]);
    let mut runs = Vec::new();
    for _ in 0..3 {
        let mut lines = Vec::new();
        let show = |name: &str, message: &ChatMessage| {
            if message.text() == "direct" {
                fixture.post_message("late");
            }
            lines.push(format!("{name}: {}", message.text()));
        };
        digest::run_digest(chat, show).await.unwrap();
        runs.push(lines);
    }
    assert_eq!(runs, [vec!["Ops: 0", "Omar: direct"], vec!["Ops: 0", "Ops: late"], vec![]]);
}

/// Holds writes as JSON, as a database does.
#[derive(Clone, Default)]
struct MemoryStore(Arc<Mutex<StoreState>>);

#[derive(Default)]
struct StoreState {
    request_count: u32,
    last_id: u64,
    writes: BTreeMap<u64, String>,
}

impl assistant::Store for MemoryStore {
    async fn count_request(self) -> u32 {
        let mut state = self.0.lock().unwrap();
        state.request_count += 1;
        state.request_count
    }

    async fn insert(&self, pending: assistant::Pending) {
        let mut state = self.0.lock().unwrap();
        state.last_id += 1;
        let id = state.last_id;
        state.writes.insert(id, serde_json::to_string(&pending).unwrap());
    }

    async fn remove(&self, id: u64) -> Option<assistant::Pending> {
        let stored = self.0.lock().unwrap().writes.remove(&id)?;
        Some(serde_json::from_str(&stored).unwrap())
    }
}

/// Returns two toolkits of one user that share only a store, which holds a send with the id 1.
async fn start_replicas(fixture: &Fixture) -> ([Toolkit; 2], MemoryStore) {
    let store = MemoryStore::default();
    let replicas = [(); 2].map(|()| {
        let base = Client::builder().endpoint(fixture.fake.endpoint()).build().unwrap();
        let user = fixture.fake.credentials(&fixture.dana);
        assistant::build_toolkit(&base, user, store.clone()).unwrap()
    });
    let arguments = json!({"conversationId": "Ops", "messageText": "On it."});
    let text = assistant::run_call(&replicas[0], &store, "send_message", arguments).await;
    assert_contains(text, "Not done yet");
    assert_eq!(count_requests(&fixture.fake, "send_message"), 0);
    (replicas, store)
}

#[tokio::test]
async fn assistant_sends_once_when_each_form_reaches_both_replicas() {
    let fixture = Fixture::with_messages(0);
    fixture.fake.require_approval("send_message");
    let ([first, second], store) = start_replicas(&fixture).await;
    for (id, choice, expected_count) in [(1, "CONFIRM", 0), (2, "ALLOW_ONCE", 1)] {
        let outputs = tokio::join!(
            assistant::run_write(&second, &store, id, choice),
            assistant::run_write(&first, &store, id, choice),
        );
        assert_ne!(outputs.0.is_some(), outputs.1.is_some());
        assert_eq!(fixture.fake.messages(&fixture.ops).len(), expected_count);
    }
    assert!(store.0.lock().unwrap().writes.is_empty());
}

#[tokio::test]
async fn assistant_replicas_share_one_daily_limit_and_keep_a_write_that_it_rejects() {
    let fixture = Fixture::with_messages(1);
    let ([first, second], store) = start_replicas(&fixture).await;
    let request_count = fixture.fake.requests().len();
    assert_eq!(store.0.lock().unwrap().request_count as usize, request_count);

    store.0.lock().unwrap().request_count = 4_000;
    for (replica, id) in [(&first, 1), (&second, 2)] {
        let output = assistant::run_write(replica, &store, id, "CONFIRM").await.unwrap();
        assert!(output.error.unwrap().is_daily_limit());
    }
    assert_eq!(fixture.fake.requests().len(), request_count);

    store.0.lock().unwrap().request_count = 0;
    assistant::run_write(&first, &store, 3, "CONFIRM").await.unwrap();
    assert_eq!(fixture.fake.messages(&fixture.ops)[1].text(), "On it.");
}

#[tokio::test]
async fn assistant_does_not_offer_a_write_again_after_a_lost_response() {
    let fixture = Fixture::with_messages(0);
    let ([_, second], store) = start_replicas(&fixture).await;
    fixture.fake.script_for("send_message", [Fault::AppliedThenDropped]);
    let output = assistant::run_write(&second, &store, 1, "CONFIRM").await.unwrap();
    assert!(output.error.unwrap().may_have_been_applied());
    assert!(store.0.lock().unwrap().writes.is_empty());
}

#[tokio::test]
async fn assistant_discards_a_write_that_the_user_declines() {
    let fixture = Fixture::with_messages(0);
    let ([first, second], store) = start_replicas(&fixture).await;
    assert!(assistant::run_write(&first, &store, 1, "CANCEL").await.is_none());
    assert!(assistant::run_write(&second, &store, 1, "CONFIRM").await.is_none());
    assert_eq!(count_requests(&fixture.fake, "send_message"), 0);
}

#[tokio::test]
async fn directory_finds_a_user_through_the_people_server() {
    let results = json!({"results": [{"name": "Lee Kim", "email": "lee@example.com"}, {"name": "Lee Kimura"}]});
    let server =
        mock_server::MockServer::start_scripted([mock_server::MockResponse::data(results)]).await;
    let directory = people::build_directory(&Fixture::with_messages(1).chat, server.build_client());
    assert_eq!(directory.find_user("Lee Kim").await.unwrap().email, "lee@example.com");
    assert_eq!(server.get_header_values("mcp-name"), ["search_directory_people"]);
    assert_eq!(server.get_requests()[0].get_arguments(), json!({"query": "Lee Kim"}));
}
