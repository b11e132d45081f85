//! A token bucket of retries, which keeps failures from multiplying traffic.

use std::sync::Mutex;

use tokio::time::Instant;

use crate::runtime::lock;

/// The budget counts used permits, so that it starts full for any capacity.
#[derive(Default)]
pub(crate) struct RetryBudget(Mutex<Bucket>);

#[derive(Default)]
struct Bucket {
    used: f64,
    last_refill: Option<Instant>,
}

impl RetryBudget {
    /// Takes one permit if there is one. The bucket gains one permit a second.
    pub fn try_acquire(&self, capacity: u32) -> bool {
        let mut bucket = lock(&self.0);
        if let Some(last_refill) = bucket.last_refill.replace(Instant::now()) {
            bucket.used = (bucket.used - last_refill.elapsed().as_secs_f64()).max(0.0);
        }
        let has_permit = bucket.used + 1.0 <= f64::from(capacity);
        bucket.used += f64::from(has_permit);
        has_permit
    }

    /// Returns the permits that a successful call acquired, and half of one more.
    pub fn record_success(&self, permit_count: u32) {
        let mut bucket = lock(&self.0);
        bucket.used = (bucket.used - f64::from(permit_count) - 0.5).max(0.0);
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn acquire_all(budget: &RetryBudget) -> usize {
        (0..100).take_while(|_| budget.try_acquire(10)).count()
    }

    #[tokio::test(start_paused = true)]
    async fn budget_starts_full_and_gains_one_permit_a_second_up_to_its_capacity() {
        let budget = RetryBudget::default();
        for (seconds, expected) in [(0, 10), (3, 3), (60, 10)] {
            tokio::time::advance(Duration::from_secs(seconds)).await;
            assert_eq!(acquire_all(&budget), expected);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn success_returns_its_permits_and_half_of_one() {
        let budget = RetryBudget::default();
        acquire_all(&budget);
        for (permit_count, expected) in [(3, 3), (0, 1), (0, 0)] {
            budget.record_success(permit_count);
            assert_eq!(acquire_all(&budget), expected);
        }
    }
}
