//! The request count of each job, which does not depend on the machine.

mod common;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/it/simulation/mod.rs"]
mod simulation;

use chatmcp::{jiff::Timestamp, testing::ListOrder, *};
use common::distributions::{DISTRIBUTIONS, build_seeded_fake};
use futures_util::{Stream, TryStreamExt};
use simulation::{
    history::{History, MINUTE},
    runner::Simulation,
    workday::{generate_workday, run_day},
};

/// Returns the number of requests that reading `messages` takes.
async fn count_requests(
    chat: &Client,
    expected_count: usize,
    messages: impl Stream<Item = Result<ChatMessage>>,
) -> u64 {
    let initial_count = chat.request_count();
    assert_eq!(messages.try_collect::<Vec<_>>().await.unwrap().len(), expected_count);
    chat.request_count() - initial_count
}

/// Runs one poll, and returns its message count.
async fn run_poll(watch: &mut Watch) -> usize {
    let mut message_count = 0;
    while let Some(WatchEvent::Message(_)) = watch.try_next().await.unwrap() {
        message_count += 1;
    }
    message_count
}

async fn measure_complete_reads() {
    println!(
        "\ncomplete reads, as multiples of the minimum request count: search newest_first, search oldest_first, list oldest_first, a watch's backlog"
    );
    for size in [5_000, 20_000, 60_000] {
        println!("  {size} messages");
        for (name, sample_age) in DISTRIBUTIONS {
            let (fake, dana, space) = build_seeded_fake(size, sample_age);
            fake.set_search_order(ListOrder::Shuffled);
            let chat = fake.client(&dana);
            let build_search = || chat.search_messages(SearchParameters::new());
            let newest = count_requests(&chat, size, build_search().newest_first()).await;
            let oldest = count_requests(&chat, size, build_search().oldest_first()).await;
            let list = count_requests(&chat, size, chat.list_messages(&space).oldest_first()).await;

            let initial_count = chat.request_count();
            let backlog = ListMessagesRequest::new(&space).start_time(Timestamp::UNIX_EPOCH);
            assert_eq!(run_poll(&mut chat.list_messages(backlog).watch()).await, size);
            let request_counts = [
                (newest, 100),
                (oldest, 100),
                (list, 50),
                (chat.request_count() - initial_count, 50),
            ];
            let ratios = request_counts
                .map(|(request_count, page_size)| request_count as f64 / (size / page_size) as f64);
            println!("    {name:22} {ratios:.2?}");
        }
    }
}

async fn measure_newest_messages() {
    println!("\nthe newest 20 of 16,000 matches in random order (reading all takes 160)");
    for (name, sample_age) in DISTRIBUTIONS {
        let (fake, dana, _) = build_seeded_fake(16_000, sample_age);
        fake.set_search_order(ListOrder::Shuffled);
        let chat = fake.client(&dana);
        let newest = chat.search_messages(SearchParameters::new()).newest_first().limit(20);
        println!("  {name:24} {}", count_requests(&chat, 20, newest).await);
    }
}

/// Days in virtual time, on histories that the tests do not use.
fn measure_watch_days() {
    type StartWatch = fn(&Simulation) -> Watch;
    let watches: [(&str, StartWatch); 3] = [
        ("watch_all_conversations", |it| it.chat.watch_all_conversations()),
        ("watch_conversations", |it| it.chat.watch_conversations(it.get_ids())),
        ("all, with a budget of 1,500", |it| {
            it.chat.watch_all_conversations().set_daily_request_budget(1500)
        }),
    ];
    println!(
        "\nten days of 30 spaces and 10 direct messages, each with 3,000 messages: minimum and maximum"
    );
    for (name, start_watch) in watches {
        let days = Vec::from_iter(
            (100..110).map(|seed| run_day(generate_workday(seed, false), start_watch)),
        );
        let requests = format_range(days.iter().map(|day| day.request_count as f64));
        let minutes = format_range(days.iter().map(|day| day.p95_delay / MINUTE));
        let idle_count = run_day(History::with_conversations(30, 10), start_watch).request_count;
        println!(
            "  {name:28} {requests} requests ({idle_count} when idle), 95% within {minutes} minutes"
        );
    }
    let days = (100..110).map(|seed| run_day(generate_workday(seed, true), watches[1].1));
    let minutes = format_range(days.map(|day| day.max_app_delay / MINUTE));
    println!("  an app's direct messages under watch_conversations: all within {minutes} minutes");
}

fn format_range(values: impl Iterator<Item = f64>) -> String {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    format!("{:.1} to {:.1}", values[0], values[values.len() - 1])
}

fn main() {
    if common::is_selected("day") {
        measure_watch_days();
    }
    common::build_runtime().block_on(async {
        if common::is_selected("newest") {
            measure_newest_messages().await;
        }
        if common::is_selected("complete") {
            measure_complete_reads().await;
        }
    });
}
