//! The recipe for an assistant with several replicas.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use chatmcp::{agent::Toolkit, testing::Fault, *};
use serde_json::json;

use super::assistant;
use crate::support::*;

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
async fn assistant_sends_nothing_for_a_choice_that_the_question_did_not_offer() {
    let fixture = Fixture::with_messages(0);
    fixture.fake.require_approval("send_message");
    let ([first, second], store) = start_replicas(&fixture).await;
    assistant::run_write(&first, &store, 1, "CONFIRM").await.unwrap();
    assert!(assistant::run_write(&second, &store, 2, "CANCEL").await.is_none());
    assert_eq!(count_requests(&fixture.fake, "send_message"), 1);
}
