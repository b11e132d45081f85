//! A day of 30 spaces and 10 direct messages, with about 3,000 messages in bursts.

use chatmcp::Watch;

use super::{
    history::{DAY, HOUR, History},
    runner::{Simulation, simulate},
};

pub struct DayResult {
    pub request_count: usize,
    /// The delay within which 95% of the messages came.
    pub p95_delay: f64,
    /// The longest delay of an app's message in a direct message, if any is expected.
    pub max_app_delay: f64,
}

/// Bursts have 1 to 20 messages, 30 s apart on average. Four in five begin in ten working hours, and
/// a conversation's share falls with its rank. With `has_app`, an app writes in one direct message.
pub fn generate_workday(seed: u64, has_app: bool) -> History {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut history = History::with_conversations(30, 10);
    let mut by_rank = Vec::from_iter(0..39);
    rng.shuffle(&mut by_rank);
    let mut message_count = 0;
    while message_count < 3000 {
        let conversation = by_rank[40f64.powf(rng.f64()) as usize - 1];
        let is_work_time = rng.f64() < 0.8;
        let mut time = if is_work_time { 8.0 + 10.0 * rng.f64() } else { 23.0 * rng.f64() } * HOUR;
        for _ in 0..21f64.powf(rng.f64()) as usize {
            history.add_message(conversation, time);
            time -= 30.0 * (1.0 - rng.f64()).ln();
            message_count += 1;
        }
    }
    for _ in 0..if has_app { 20 } else { 0 } {
        history.add_message(39, (8.0 + 10.0 * rng.f64()) * HOUR).is_from_app = true;
    }
    history
}

pub fn run_day(history: History, start_watch: impl FnOnce(&Simulation) -> Watch) -> DayResult {
    simulate(history, async |simulation| {
        let mut watch = start_watch(simulation);
        simulation.run_until(&mut watch, DAY + HOUR).await;
        let delays = simulation.check_deliveries();
        let app_messages = simulation.list_expected().into_iter().filter(|(key, _)| key.0 == 39);
        let app_delays = app_messages.map(|(key, time)| simulation.deliveries[&key] - time);
        DayResult {
            request_count: simulation.count_requests(0.0, DAY),
            p95_delay: delays.get(delays.len() * 95 / 100).copied().unwrap_or_default(),
            max_app_delay: app_delays.fold(0.0, f64::max),
        }
    })
}
