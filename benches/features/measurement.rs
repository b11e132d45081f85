//! Measures the client's CPU time, without that of `FakeChat`'s thread.

use std::{
    collections::HashMap,
    fs,
    path::PathBuf,
    time::{Duration, Instant},
};

use cpu_time::ThreadTime;

use crate::common::timing::compute_median;

const TARGET_SAMPLE_DURATION: Duration = Duration::from_millis(15);
const MIN_ROUND_COUNT: usize = 3;
const MAX_ROUND_COUNT: usize = 15;
/// No round beyond `MIN_ROUND_COUNT` starts after this.
const MAX_DURATION: Duration = Duration::from_secs(2);
/// The name of the blocking client's threads, which Linux truncates to 15 bytes.
const WORKER_THREAD_NAME: &str = "chatmcp-blockin\n";

/// Runs the code under test for the given number of iterations.
pub type Operation<'a> = Box<dyn FnMut(u32) + 'a>;

pub fn build_operation<'a>(mut run_iteration: impl FnMut() + 'a) -> Operation<'a> {
    Box::new(move |iteration_count| (0..iteration_count).for_each(|_| run_iteration()))
}

/// Returns each operation's median CPU time per iteration. The operations run in interleaved rounds.
pub fn measure_operations(operations: &mut [Operation<'_>]) -> Vec<Duration> {
    let operation_count = operations.len();
    // The first round has one iteration, and each sample sets the next one's iteration count.
    let mut iteration_counts = vec![1; operation_count];
    let mut samples = vec![Vec::new(); operation_count];
    let start_time = Instant::now();
    for round in 0..MAX_ROUND_COUNT {
        if round >= MIN_ROUND_COUNT && start_time.elapsed() > MAX_DURATION {
            break;
        }
        for index in (0..operation_count).map(|offset| (offset + round) % operation_count) {
            let iteration_count = iteration_counts[index];
            let (cpu_time, wall_time) = measure_sample(&mut operations[index], iteration_count);
            samples[index].push(cpu_time.as_secs_f64() / f64::from(iteration_count));
            let factor = TARGET_SAMPLE_DURATION.div_duration_f64(wall_time);
            iteration_counts[index] = (f64::from(iteration_count) * factor).ceil() as u32;
        }
    }
    samples.into_iter().map(compute_median).map(Duration::from_secs_f64).collect()
}

/// Returns the CPU time of this thread and the blocking client's threads, and the wall time.
fn measure_sample(operation: &mut Operation<'_>, iteration_count: u32) -> (Duration, Duration) {
    let initial_times = read_worker_cpu_times();
    let (wall_start, cpu_start) = (Instant::now(), ThreadTime::now());
    operation(iteration_count);
    let (mut cpu_time, wall_time) = (cpu_start.elapsed(), wall_start.elapsed());
    for (thread, time) in read_worker_cpu_times() {
        cpu_time += time - initial_times.get(&thread).copied().unwrap_or_default();
    }
    (cpu_time, wall_time)
}

fn read_worker_cpu_times() -> HashMap<PathBuf, Duration> {
    // A thread can exit between the listing and the reads.
    let read_cpu_time = |thread: PathBuf| {
        fs::read_to_string(thread.join("comm")).ok().filter(|name| name == WORKER_THREAD_NAME)?;
        let statistics = fs::read_to_string(thread.join("schedstat")).ok()?;
        let nanoseconds = statistics.split(' ').next()?.parse().ok()?;
        Some((thread, Duration::from_nanos(nanoseconds)))
    };
    let threads = fs::read_dir("/proc/self/task").expect("CPU times are read from Linux's /proc");
    threads.flatten().filter_map(|entry| read_cpu_time(entry.path())).collect()
}

/// Panics unless the blocking client's threads are found, because their time would be omitted.
pub fn assert_workers_are_measured() {
    let thread_count = read_worker_cpu_times().len();
    assert!(thread_count > 0, "no thread named {WORKER_THREAD_NAME:?} has a readable schedstat");
}
