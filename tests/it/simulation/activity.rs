//! Generates the message times of a conversation that has nights, weekends and bursts.

use std::time::Duration;

use chatmcp::{ConversationId, User, jiff::Timestamp, testing::FakeChat};
use fastrand::Rng;

const HOUR: f64 = 3600.0;

/// Topics start during working hours, and each message may prompt replies within minutes. The seed
/// also chooses from 30 to 500 messages a working day, and how long the bursts are.
pub fn generate_times(seed: u64, message_count: usize) -> Vec<Timestamp> {
    let mut rng = Rng::with_seed(seed);
    let daily_count = 30.0 * 17f64.powf(rng.f64());
    let reply_rate = 0.6 + 0.3 * rng.f64();
    let sample_delay = |rng: &mut Rng, mean: f64| -mean * (1.0 - rng.f64()).ln();

    let (mut seconds, mut time) = (Vec::new(), 0.0);
    while seconds.len() < message_count {
        time += sample_delay(&mut rng, 9.0 * HOUR / (daily_count * (1.0 - reply_rate)));
        let (day, hour) = ((time / (24.0 * HOUR)) as u32 % 7, time / HOUR % 24.0);
        let is_working_time = day < 5 && (9.0..18.0).contains(&hour);
        let mut pending = Vec::from_iter((is_working_time || rng.f64() < 0.01).then_some(time));
        while let Some(parent) = pending.pop() {
            seconds.push(parent);
            for _ in 0..2 {
                if rng.f64() < reply_rate / 2.0 {
                    pending.push(parent + sample_delay(&mut rng, 60.0));
                }
            }
        }
    }
    seconds.sort_by(f64::total_cmp);
    seconds.truncate(message_count);

    // The history ends before any test runs, and has the precision of the fake's own times.
    let end = Timestamp::from_second(1_780_000_000).unwrap();
    let get_age =
        |second: f64| Duration::from_micros(((seconds[message_count - 1] - second) * 1e6) as u64);
    seconds.iter().map(|&second| end - get_age(second)).collect()
}

/// A fake with one user and one space. Each message's body is its index in `times`.
pub fn build_fake(times: &[Timestamp]) -> (FakeChat, User, ConversationId) {
    let fake = FakeChat::start();
    let dana = fake.person("Dana", "dana@example.com");
    let space = fake.space("Ops", [&dana]);
    for (index, &time) in times.iter().enumerate() {
        fake.post_at(&space, &dana, index, time);
    }
    (fake, dana, space)
}
