//! Distributions of message timestamps.

use std::time::Duration;

use chatmcp::jiff::Timestamp;
use fastrand::Rng;

const HOUR: f64 = 3600.0;
const DAY: f64 = 24.0 * HOUR;
const YEAR: f64 = 365.0 * DAY;

/// Samples one message's age in seconds.
pub type AgeDistribution = fn(&mut Rng) -> f64;

fn sample_burst_age(rng: &mut Rng, burst_count: u64, burst_seconds: f64) -> f64 {
    Rng::with_seed(rng.u64(..burst_count)).f64() * YEAR + rng.f64() * burst_seconds
}

pub const DISTRIBUTIONS: [(&str, AgeDistribution); 10] = [
    ("even", |rng| rng.f64() * YEAR),
    ("10 bursts", |rng| sample_burst_age(rng, 10, HOUR)),
    ("40 bursts", |rng| sample_burst_age(rng, 40, HOUR)),
    ("100 bursts", |rng| sample_burst_age(rng, 100, 600.0)),
    ("95% in the last day", |rng| rng.f64() * if rng.f64() < 0.95 { DAY } else { 5.0 * YEAR }),
    ("95% on one old day", |rng| {
        if rng.f64() < 0.95 { YEAR + rng.f64() * DAY } else { rng.f64() * YEAR }
    }),
    ("office hours", |rng| {
        f64::from(rng.u32(..26) * 7 + rng.u32(..5)) * DAY + (rng.f64() + rng.f64()) * 4.0 * HOUR
    }),
    ("200 to a timestamp", |rng| f64::from(rng.u32(..100)) * HOUR),
    ("log-uniform ages", |rng| YEAR.powf(rng.f64())),
    ("bursts of any size", |rng| {
        let burst_count = 1 << rng.u32(..12);
        sample_burst_age(rng, burst_count, 300.0)
    }),
];

/// Returns `message_count` times, in ascending order.
pub fn sample_times(message_count: usize, sample_age: AgeDistribution) -> Vec<Timestamp> {
    let mut rng = Rng::with_seed(11);
    let now = Timestamp::from_second(1_790_000_000).unwrap();
    let sample_time = |_| now - Duration::from_micros((sample_age(&mut rng) * 1e6) as u64);
    let mut times = Vec::from_iter((0..message_count).map(sample_time));
    times.sort_unstable();
    times
}
