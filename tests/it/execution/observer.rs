//! What an observer sees of retries, approval rounds and cancellations.

use std::sync::{Arc, Mutex};

use chatmcp::{ApprovalRequest, Attempt, Client, ErrorKind, testing::Fault};

use crate::support::*;

#[derive(Clone, Default)]
struct AttemptLog(Arc<Mutex<Vec<Attempt>>>);

impl AttemptLog {
    fn create_hook(&self) -> impl Fn(&Attempt) + use<> {
        let log = self.clone();
        move |attempt| log.0.lock().unwrap().push(attempt.clone())
    }

    fn map_attempts<T>(&self, convert: impl Fn(&Attempt) -> T) -> Vec<T> {
        self.0.lock().unwrap().iter().map(convert).collect()
    }
}

fn observe_client(chat: &Client) -> (Client, AttemptLog) {
    let log = AttemptLog::default();
    (chat.with_observer(log.create_hook()), log)
}

#[tokio::test]
async fn each_retry_is_reported_with_its_status_and_error_kind() {
    let Fixture { fake, chat, .. } = Fixture::with_messages(1);
    let (chat, log) = observe_client(&chat);
    fake.script([Fault::Status(503), Fault::Dropped, Fault::ToolStatus(429), Fault::ExpiredToken]);
    chat.search_messages(build_empty_query()).await.unwrap();

    assert_eq!(
        log.map_attempts(|it| (it.status, it.is_retry, it.error_kind)),
        [
            (Some(503), false, Some(ErrorKind::Unavailable)),
            (None, true, Some(ErrorKind::Unavailable)),
            (Some(200), true, Some(ErrorKind::RateLimited)),
            (Some(401), true, Some(ErrorKind::Unauthenticated)),
            (Some(200), true, None),
        ]
    );
    assert_eq!(log.map_attempts(|it| it.tool.clone()), ["search_messages"; 5]);
    assert_eq!(chat.request_count(), 5);
}

#[tokio::test]
async fn approval_round_is_not_a_retry() {
    let Fixture { fake, chat, ops, .. } = Fixture::with_messages(0);
    fake.require_approval("send_message");
    let chat = chat.with_approver(async |it: ApprovalRequest| it.choice("ALLOW_ONCE"));
    let (chat, log) = observe_client(&chat);
    chat.send(&ops, "private text").await.unwrap();

    assert_eq!(
        log.map_attempts(|it| (it.is_retry, it.needs_approval, it.error_kind)),
        [(false, true, None), (false, false, None)]
    );
    assert!(!log.map_attempts(|it| format!("{it:?}")).concat().contains("private"));
}

#[tokio::test]
async fn cancelled_request_is_reported_once() {
    let Fixture { fake, chat, ops, .. } = Fixture::with_messages(0);
    let (chat, log) = observe_client(&chat);
    fake.set_latency(ms(20_000));
    tokio::time::timeout(ms(500), chat.send(&ops, "hi").into_future()).await.unwrap_err();

    assert_eq!(
        log.map_attempts(|it| (it.is_cancelled, it.status, it.error_kind, it.elapsed > ms(100))),
        [(true, None, None, true)]
    );
}

#[tokio::test]
async fn request_that_is_rejected_before_sending_is_not_reported() {
    let Fixture { chat, ops, .. } = Fixture::with_messages(0);
    let (chat, log) = observe_client(&chat.read_only());
    chat.send(&ops, "hi").await.unwrap_err();
    assert_eq!(log.map_attempts(Attempt::clone), []);
}

#[tokio::test]
async fn derived_client_adds_its_observer_and_shares_the_request_count() {
    let Fixture { fake, dana, .. } = Fixture::with_messages(0);
    let base_log = AttemptLog::default();
    let base = fake.builder(&dana).observer(base_log.create_hook()).build().unwrap();
    let (derived, derived_log) = observe_client(&base);
    base.list_tools().await.unwrap();
    derived.search_messages(build_empty_query()).await.unwrap();

    assert_eq!(base_log.map_attempts(|it| it.tool.clone()), ["tools/list", "search_messages"]);
    assert_eq!(derived_log.map_attempts(|it| it.tool.clone()), ["search_messages"]);
    assert_eq!(derived.request_count(), 2);
}
