//! The request count of each job, which does not depend on the machine.

mod common;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/it/simulation/mod.rs"]
mod simulation;

use chatmcp::{jiff::Timestamp, *};
use common::distributions::{DISTRIBUTIONS, sample_times};
use simulation::{
    activity::generate_times,
    history::{History, MINUTE},
    read_costs::{CostMeter, READ_KINDS, ReadKind},
    runner::Simulation,
    workday::{generate_workday, run_day},
};

/// The tests use other seeds, and the planner's constants were chosen on another generator.
const HISTORY_SEEDS: std::ops::Range<u64> = 100..110;

fn describe_kind(kind: ReadKind) -> String {
    let query = kind.search_order.map_or("list".to_owned(), |order| format!("{order:?} search"));
    format!("{query}, {}", if kind.is_oldest_first { "oldest first" } else { "newest first" })
}

async fn measure_partial_reads() {
    println!(
        "\nten histories of 15,000 messages with nights, weekends and bursts: minimum and maximum"
    );
    let histories = Vec::from_iter(HISTORY_SEEDS.map(|seed| generate_times(seed, 15_000)));
    let meters = Vec::from_iter(histories.iter().cloned().map(CostMeter::new));
    for kind in READ_KINDS {
        let (mut all_counts, mut medians, mut firsts, mut pages, mut daily) =
            <(Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>)>::default();
        for (meter, times) in meters.iter().zip(&histories) {
            let counts = meter.count_neighbours(kind, 100).await;
            medians.push(counts[50] as f64);
            all_counts.extend(counts);
            firsts.push(meter.count_first(kind, None, 20).await as f64);
            for time in [times[2500], times[7500], times[12_500]] {
                pages.push(meter.count_per_page(kind, Some(time), 40).await);
            }
            daily.push(meter.measure_complete_read(kind, Some(40)).await);
        }
        let (max, excess_count) =
            (all_counts.iter().max().unwrap(), all_counts.iter().filter(|it| **it > 12).count());
        println!("  {}", describe_kind(kind));
        println!(
            "    6 messages from a time   median {}, at most {max}, {excess_count} of 1,000 over 12",
            format_range(medians)
        );
        println!("    the first 20             {}", format_range(firsts));
        println!("    each resumed page of 50  {}", format_range(pages));
        println!("    all, at 40 a day         {} times the fewest", format_range(daily));
    }
}

async fn print_complete_reads(name: &str, histories: impl Iterator<Item = Vec<Timestamp>>) {
    let mut ratios = Vec::new();
    for meter in histories.map(CostMeter::new) {
        for kind in READ_KINDS {
            ratios.push(meter.measure_complete_read(kind, None).await);
        }
    }
    println!("    {name:22} {}", format_range(ratios));
}

async fn measure_complete_reads() {
    println!("\ncomplete reads of every kind, as multiples of the fewest requests");
    for size in [9_000, 10_100, 15_000, 60_000] {
        println!("  {size} messages");
        print_complete_reads(
            "nights and weekends",
            HISTORY_SEEDS.map(|seed| generate_times(seed, size)),
        )
        .await;
        for (name, sample_age) in DISTRIBUTIONS {
            print_complete_reads(name, [sample_times(size, sample_age)].into_iter()).await;
        }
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

fn format_range(values: impl IntoIterator<Item = f64>) -> String {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    format!("{:.2} to {:.2}", values[0], values[values.len() - 1])
}

fn main() {
    if common::is_selected("day") {
        measure_watch_days();
    }
    common::build_runtime().block_on(async {
        if common::is_selected("partial") {
            measure_partial_reads().await;
        }
        if common::is_selected("complete") {
            measure_complete_reads().await;
        }
    });
}
