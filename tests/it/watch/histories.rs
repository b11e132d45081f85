//! Watches with default settings, over seeded random histories in virtual time.

use std::ops::Range;

use chatmcp::{SearchParameters, Watch};
use fastrand::Rng;

use crate::simulation::{
    history::{DAY, HOUR, Hint, History, MINUTE},
    runner::{Simulation, simulate},
};

const OVERLAP: f64 = 300.0;
/// After the last message and fault, everything must have come within this time.
const MAX_RECOVERY_TIME: f64 = 4.0 * HOUR;
const BUDGET: f64 = 4000.0;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    All,
    Given,
    Spaces,
    List,
    Search,
}

fn choose<T: Copy>(rng: &mut Rng, values: &[T]) -> T {
    values[rng.usize(..values.len())]
}

fn generate_range(rng: &mut Rng, duration: f64, lengths: &[f64]) -> Range<f64> {
    let start = if rng.u8(..4) == 0 { 0.0 } else { rng.f64() * duration };
    start..(start + choose(rng, lengths)).min(duration)
}

fn generate_history(rng: &mut Rng, kind: Kind, duration: f64) -> History {
    let mut history = match kind {
        Kind::List => History::with_conversations(1, 0),
        Kind::Spaces => History::with_conversations(rng.usize(1..8), 0),
        _ => History::with_conversations(rng.usize(1..8), rng.usize(0..4)),
    };
    history.failure_rate = choose(rng, &[0.0, 0.0, 0.02, 0.2]);
    history.page_token_lifetime = choose(rng, &[None, Some(MINUTE)]);
    // At most one of the two clocks is wrong.
    if rng.bool() {
        history.local_clock_error =
            choose(rng, &[MINUTE, 20.0 * MINUTE, 3.0 * DAY]) * choose(rng, &[-1.0, 1.0]);
    } else {
        for _ in 0..choose(rng, &[0, 1, 2]) {
            let range = generate_range(rng, duration, &[1.0, 3.0 * MINUTE, 30.0 * MINUTE]);
            history.date_errors.push((range, choose(rng, &[-DAY, -HOUR, HOUR, DAY])));
        }
    }
    for _ in 0..choose(rng, &[0, 0, 2]) {
        history.withheld_lists.push(generate_range(rng, duration, &[MINUTE, HOUR]));
    }
    let is_query = matches!(kind, Kind::List | Kind::Search);
    for index in 0..history.conversations.len() {
        let conversation = &mut history.conversations[index];
        let is_chat = conversation.is_chat;
        let wrong_hints = [
            Hint::FrozenAt(rng.f64() * duration),
            Hint::FrozenAt(0.0),
            Hint::Constant(400.0 * DAY),
            Hint::Absent,
        ];
        if rng.u8(..4) == 0 {
            conversation.hint = choose(rng, &wrong_hints);
        }
        if matches!(kind, Kind::All | Kind::Spaces) && !is_chat && rng.u8(..4) == 0 {
            conversation.joined_at = Some(rng.f64() * duration);
        }
        // A search cannot tell that it lacks a conversation, so only listed ones lose access.
        let statuses: &[u16] =
            if is_chat && kind == Kind::All { &[400, 500] } else { &[400, 403, 404, 500] };
        for _ in 0..if is_query { 0 } else { choose(rng, &[0, 0, 1, 2]) } {
            let range = generate_range(rng, duration, &[MINUTE, 15.0 * MINUTE, 3.0 * HOUR]);
            // A space that is absent from the first list counts as joined later.
            let range =
                range.start.max(if kind == Kind::Given { 0.0 } else { 2.0 * HOUR })..range.end;
            if conversation.joined_at.is_none() {
                conversation.outages.push((range, choose(rng, statuses)));
            }
        }
        // `Date` has whole seconds, so the start is not exact within them.
        for _ in 0..rng.usize(0..70) {
            history.add_message(index, -3.0 - (4.0 * DAY).powf(rng.f64()));
        }
        for _ in 0..rng.usize(0..12) {
            let mut time = 3.0 + rng.f64().powi(2) * (duration - HOUR);
            let gap = choose(rng, &[0.0, 1.0, 20.0]);
            for _ in 0..choose(rng, &[1, 1, 2, 5, 20, 130]) {
                let lag = if rng.u8(..8) == 0 { rng.f64() * (OVERLAP - 5.0) } else { 0.0 };
                let message = history.add_message(index, time);
                message.lag = lag;
                message.is_from_app = kind != Kind::Search && rng.u8(..5) == 0;
                time += gap * rng.f64();
            }
        }
        // A chat becomes known through a message that search shows.
        let mut messages = history.conversations[index].messages.iter_mut();
        if let Some(first) = messages.find(|message| message.time >= 0.0) {
            first.is_from_app = false;
        }
    }
    history
}

fn start_watch(simulation: &Simulation, kind: Kind) -> Watch {
    let chat = &simulation.chat;
    match kind {
        Kind::All => chat.watch_all_conversations(),
        Kind::Given => chat.watch_conversations(simulation.get_ids()),
        Kind::Spaces => chat.watch_spaces(),
        Kind::List => chat.list_messages(&simulation.get_ids()[0]).watch(),
        Kind::Search => chat.search_messages(SearchParameters::new()).watch(),
    }
}

/// Forgets the older messages that the docs of `Watch` say it may yield.
fn remove_permitted_history(simulation: &mut Simulation) {
    let mut deliveries = std::mem::take(&mut simulation.deliveries);
    let server = simulation.get_server();
    let history = &server.history;
    // A slow clock makes the start and the last list look older.
    let date_errors = history.date_errors.iter().map(|(_, error)| *error);
    let clock_error = date_errors.fold(history.local_clock_error.min(0.0), f64::min);
    deliveries.retain(|&(index, number), _| {
        let conversation = &history.conversations[index];
        let time = conversation.messages[number].time;
        if time < 0.0 {
            return time < clock_error - 2.0;
        }
        let joined_at = conversation.joined_at.unwrap_or(0.0);
        let last_list_time = server.complete_list_times.iter().rfind(|time| **time < joined_at);
        let earliest = last_list_time.map_or(0.0, |time| time + clock_error - OVERLAP - 2.0);
        time >= joined_at || time < earliest
    });
    drop(server);
    simulation.deliveries = deliveries;
}

fn check_history(seed: u64) {
    let mut rng = Rng::with_seed(seed);
    let kind =
        [Kind::All, Kind::Given, Kind::Spaces, Kind::All, Kind::List, Kind::Given, Kind::Search]
            [seed as usize % 7];
    let duration = choose(&mut rng, &[3.0 * HOUR, 3.0 * HOUR, 8.0 * HOUR, 2.0 * DAY]);
    let restart_rate = choose(&mut rng, &[0.0, 0.002, 0.03]);
    simulate(generate_history(&mut rng, kind, duration), async |simulation| {
        let mut watch = start_watch(simulation, kind);
        while simulation.run_event(&mut watch, duration).await {
            if rng.f64() < restart_rate {
                let downtime = choose(&mut rng, &[0.0, 1.0, 10.0 * MINUTE]);
                watch = simulation.restart_watch(watch, downtime).await;
            }
        }
        simulation.get_server().history.failure_rate = 0.0;
        let end_time = duration + MAX_RECOVERY_TIME;
        simulation.run_until(&mut watch, end_time).await;

        remove_permitted_history(simulation);
        simulation.check_deliveries();
        let daily_requests = simulation.count_requests(0.0, end_time) as f64 * DAY / end_time;
        assert!(daily_requests <= BUDGET * 1.05, "{daily_requests} requests a day");
    });
}

/// `WATCH_SEEDS=100..2100` selects other histories.
#[test]
fn each_message_comes_exactly_once_within_the_budget() {
    let seeds = std::env::var("WATCH_SEEDS").unwrap_or_else(|_| "0..14".to_owned());
    let (first, end) = seeds.split_once("..").unwrap();
    let has_failed = |&seed: &u64| std::panic::catch_unwind(|| check_history(seed)).is_err();
    let failed_seeds =
        Vec::from_iter((first.parse().unwrap()..end.parse().unwrap()).filter(has_failed));
    assert!(failed_seeds.is_empty(), "seeds {failed_seeds:?} failed");
}
