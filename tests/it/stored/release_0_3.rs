//! The files in `0.3.0/`, which that release wrote for the workspace of `build_fixture`. Each
//! stream and watch had yielded two messages, and each example had finished one run.

use std::{fs, path::PathBuf};

use chatmcp::{agent::Toolkit, *};
use serde::de::DeserializeOwned;

use crate::{examples::runner::ExampleRunner, support::*};

/// Messages 0 to 3 are in the space, and 4 and 5 in a direct message.
fn build_fixture() -> Fixture {
    let fixture = Fixture::with_messages(4);
    let direct = fixture.fake.direct_message(&fixture.dana, &fixture.omar);
    for index in 4..6 {
        fixture.fake.post_at(&direct, &fixture.omar, index, build_timestamp(index));
    }
    fixture
}

fn get_path(file_name: &str) -> PathBuf {
    PathBuf::from_iter([env!("CARGO_MANIFEST_DIR"), "tests/it/stored/0.3.0", file_name])
}

fn read_stored<T: DeserializeOwned>(name: &str) -> T {
    serde_json::from_slice(&fs::read(get_path(&format!("{name}.json"))).unwrap()).unwrap()
}

/// Returns a runner whose working directory has these files.
fn build_runner(file_names: &[&str]) -> ExampleRunner {
    let runner =
        ExampleRunner { fixture: build_fixture(), home: tempfile::TempDir::new().unwrap() };
    for name in file_names {
        fs::copy(get_path(name), runner.home.path().join(name)).unwrap();
    }
    runner
}

#[tokio::test]
async fn checkpoint_of_each_kind_of_watch_resumes_exactly() {
    let chat = build_fixture().chat;
    for (kind, expected) in
        [("list", "23"), ("search", "2345"), ("ids", "2345"), ("spaces", "23"), ("all", "2345")]
    {
        let mut watch = chat.resume_watch(read_stored(&format!("checkpoint_{kind}"))).every(ms(0));
        let mut bodies = poll_watch(&mut watch).await;
        bodies.extend(poll_watch(&mut watch).await);
        bodies.sort();
        assert_eq!(bodies.concat(), expected, "{kind}");
    }
}

#[tokio::test]
async fn cursor_of_each_kind_resumes_exactly() {
    let chat = build_fixture().chat;
    let bodies = [
        collect_bodies(chat.resume::<ListMessagesRequest>(read_stored("cursor_list"))).await,
        collect_bodies(chat.resume::<SearchMessagesRequest>(read_stored("cursor_search"))).await,
        collect_bodies(chat.resume_ordered_items(read_stored("ordered_cursor_list"))).await,
        collect_bodies(chat.resume_ordered_items(read_stored("ordered_cursor_search"))).await,
    ];
    assert_eq!(bodies.map(|bodies| bodies.concat()), ["10", "3210", "23", "3210"]);
}

#[tokio::test]
async fn pending_writes_are_executed() {
    let Fixture { fake, ops, chat, .. } = build_fixture();
    let kit = Toolkit::new(chat.clone()).allow(["send_message", "mark_as_read"]).unwrap();
    for name in ["pending_mark", "pending_send"] {
        let output = kit.execute_write(read_stored(name)).await;
        assert!(output.error.is_none(), "{}", output.text);
    }

    let unread = chat.search_messages(SearchParameters::new().is_unread()).oldest_first();
    assert_eq!(collect_bodies(unread).await, ["4", "5"]);
    assert_eq!(fake.messages(&ops)[4].text(), "Hi");
}

#[tokio::test]
async fn approval_request_answers_its_saved_request() {
    let Fixture { fake, ops, chat, .. } = build_fixture();
    let saved: SavedRequest<SendMessageRequest> = read_stored("saved_request");
    // The fake must have asked the stored question.
    fake.require_approval("send_message");
    chat.send_message(saved.request.clone()).await.unwrap_err();

    let answer = read_stored::<ApprovalRequest>("approval_request").choice("ALLOW_ONCE");
    chat.send_message(saved.request).answer(answer).await.unwrap();
    assert_eq!(fake.messages(&ops)[4].text(), "Hi");
}

#[test]
fn export_continues_from_its_state_file() {
    let runner = build_runner(&["export.jsonl", "export.jsonl.state"]);
    runner.fixture.post_message("new");
    runner.run_successfully("export", &[runner.fixture.ops.as_str()]);
    assert_eq!(runner.read_exported_bodies(), ["3", "2", "1", "0", "new"]);
}

#[test]
fn watch_continues_from_its_state_file() {
    let runner = build_runner(&["spaces.checkpoint.json"]);
    runner.fixture.post_message("new");
    let output = runner.run_successfully("watch", &["--all", "--once"]);
    assert!(output.contains(" new\n") && output.matches("Omar").count() == 1, "{output}");
}
