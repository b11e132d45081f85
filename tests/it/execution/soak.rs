//! Soak tests in which 20% of requests get a random fault.

use std::collections::HashSet;

use chatmcp::testing::Fault;
use futures_util::StreamExt;
use tokio::time::timeout;

use crate::support::*;

const FAULTS: [Fault; 10] = [
    Fault::Status(408),
    Fault::Status(500),
    Fault::Status(503),
    Fault::ToolStatus(429),
    Fault::ToolStatus(503),
    Fault::Throttle(std::time::Duration::from_millis(1)),
    Fault::EmptyPage,
    Fault::Dropped,
    Fault::AppliedThenDropped,
    Fault::ExpiredToken,
];

#[tokio::test]
async fn read_of_100_000_messages_has_no_gaps_or_duplicates() {
    let fixture = Fixture::with_messages(100_000);
    fixture.fake.fail_randomly(0.2, 1, FAULTS);
    let read = collect_bodies(fixture.chat.search_messages(build_empty_query()).items());
    assert!(timeout(ms(300_000), read).await.unwrap() == build_descending_bodies(100_000));
    assert!(fixture.chat.request_count() > 1200, "too few faults were injected");
}

#[tokio::test]
async fn thousand_sends_have_no_duplicate_or_unreported_message() {
    let fixture = Fixture::with_messages(0);
    fixture.fake.fail_randomly(0.2, 2, FAULTS);
    let send = async |n: u32| {
        (
            n.to_string(),
            fixture.chat.send_message(build_send_request(&fixture.ops, &n.to_string())).await,
        )
    };
    let results =
        futures_util::stream::iter(0..1000).map(send).buffer_unordered(8).collect::<Vec<_>>();
    let results = timeout(ms(300_000), results).await.unwrap();

    let mut stored_bodies = HashSet::new();
    assert!(
        fixture
            .fake
            .messages(&fixture.ops)
            .into_iter()
            .all(|message| stored_bodies.insert(message.plaintext_body))
    );
    let mut applied_error_count = 0;
    for (text, result) in results {
        match result {
            Ok(_) => assert!(stored_bodies.contains(&text)),
            Err(error) if stored_bodies.contains(&text) => {
                assert!(error.may_have_been_applied(), "{error}");
                applied_error_count += 1;
            }
            Err(_) => {}
        }
    }
    assert!(applied_error_count > 0 && stored_bodies.len() > 800);
}
