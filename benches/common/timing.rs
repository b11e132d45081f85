//! Interleaved measurement of this process's CPU time.

use std::time::Duration;

use cpu_time::ProcessTime;
use futures_util::future::LocalBoxFuture;

/// One of the implementations that a benchmark compares.
pub struct Candidate<'a> {
    pub name: &'static str,
    pub run_iteration: Box<dyn Fn() -> LocalBoxFuture<'a, ()> + 'a>,
}

impl<'a> Candidate<'a> {
    pub fn new<F: Future<Output = ()> + 'a>(
        name: &'static str,
        run_iteration: impl Fn() -> F + 'a,
    ) -> Self {
        Self { name, run_iteration: Box::new(move || Box::pin(run_iteration())) }
    }
}

/// CPU seconds per iteration, indexed by candidate and then by round.
pub struct Samples(Vec<Vec<f64>>);

impl Samples {
    /// Each round runs every candidate `iteration_count` times. The order rotates, so that drift in
    /// the machine's speed affects all candidates equally.
    pub async fn measure_candidates(
        candidates: &[Candidate<'_>],
        round_count: usize,
        iteration_count: u32,
    ) -> Self {
        let mut seconds = vec![Vec::new(); candidates.len()];
        for round in 0..=round_count {
            for index in (0..candidates.len()).map(|offset| (offset + round) % candidates.len()) {
                let start_time = ProcessTime::now();
                for _ in 0..iteration_count {
                    (candidates[index].run_iteration)().await;
                }
                // Round 0 is the warm-up.
                if round > 0 {
                    let elapsed_seconds = start_time.elapsed().as_secs_f64();
                    seconds[index].push(elapsed_seconds / f64::from(iteration_count));
                }
            }
        }
        Self(seconds)
    }

    pub fn get_median_time(&self, index: usize) -> Duration {
        Duration::from_secs_f64(compute_median(self.0[index].clone()))
    }

    /// Returns the median of the ratios within each round. The arguments are candidate indexes.
    pub fn get_median_ratio(&self, numerator: usize, denominator: usize) -> f64 {
        let pairs = self.0[numerator].iter().zip(&self.0[denominator]);
        compute_median(pairs.map(|(a, b)| a / b).collect())
    }
}

pub fn compute_median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
