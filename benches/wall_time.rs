//! `items_unordered(8)` against `items()`, at a simulated 400 ms a request under the default
//! pacing.
//!
//! Nearly all of the time is latency, so all reads run concurrently. It takes under three minutes.

#[allow(dead_code, reason = "other benchmarks use the rest")]
#[path = "../tests/it/simulation/activity.rs"]
mod activity;
mod common;

use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

use chatmcp::{ChatMessage, Client, Pacing, Result};
use common::distributions::{DISTRIBUTIONS, sample_times};
use futures_util::{Stream, TryStreamExt, future::join_all};

const MESSAGE_COUNT: usize = 20_000;

/// Returns the elapsed seconds and the request count.
async fn measure_read(
    chat: &Client,
    messages: impl Stream<Item = Result<ChatMessage>>,
) -> (f64, f64) {
    let start_time = Instant::now();
    let ids: Vec<_> = messages.map_ok(|message| message.message_id).try_collect().await.unwrap();
    let seconds = start_time.elapsed().as_secs_f64();
    assert_eq!((ids.len(), HashSet::<_>::from_iter(ids).len()), (MESSAGE_COUNT, MESSAGE_COUNT));
    (seconds, chat.request_count() as f64)
}

fn main() {
    let distributions = DISTRIBUTIONS.into_iter().filter(|(name, _)| common::is_selected(name));
    let reads = distributions.map(|(name, sample_age)| {
        let (fake, dana, space) = activity::build_fake(&sample_times(MESSAGE_COUNT, sample_age));
        fake.set_latency(Duration::from_millis(400));
        let build_client = || fake.builder(&dana).pacing(Pacing::default()).build().unwrap();
        let (sequential, unordered) = (build_client(), build_client());
        async move {
            let ((sequential_seconds, sequential_requests), (unordered_seconds, unordered_requests)) = tokio::join!(
                measure_read(&sequential, sequential.list_messages(&space).items()),
                measure_read(&unordered, unordered.list_messages(&space).items_unordered(8)),
            );
            let speedup = sequential_seconds / unordered_seconds;
            let extra_percent = (unordered_requests / sequential_requests - 1.0) * 100.0;
            format!("  {name:20} {sequential_seconds:.1} s -> {unordered_seconds:.1} s: {speedup:.2}x faster for {extra_percent:.1}% more requests")
        }
    });
    println!("\n20,000 messages, items() -> items_unordered(8)");
    println!("{}", common::build_runtime().block_on(join_all(reads)).join("\n"));
}
