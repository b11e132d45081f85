//! Peak memory and time for a small and a large job, each in a process of its own.

mod common;

use std::{
    process::Command,
    time::{Duration, Instant},
};

use chatmcp::{Client, ConversationId, Credentials, Pacing, SearchParameters};
use common::server::{PageSpec, Server, Transport};

async fn stream_messages(url: &str, message_count: usize) {
    let (mut items, mut item_count) =
        (common::build_client(url).search_messages(SearchParameters::new()).items(), 0);
    while items.try_next().await.unwrap().is_some() {
        item_count += 1;
    }
    assert_eq!(item_count, message_count);
}

/// The rate limiter must evict idle spaces. A constant request rate keeps the number of active spaces
/// constant.
async fn read_spaces(url: &str, space_count: usize) {
    let builder = Client::builder().endpoint(url).credentials(Credentials::access_token("token"));
    let chat = builder.pacing(Pacing::off().space_reads_per_second(15)).build().unwrap();
    let mut ticks = tokio::time::interval(Duration::from_micros(500));
    for n in 0..space_count {
        ticks.tick().await;
        chat.list_messages(n.to_string().parse::<ConversationId>().unwrap()).await.unwrap();
    }
}

fn run_job(job: &str, url: &str, size: usize) {
    let (runtime, start_time) = (common::build_runtime(), Instant::now());
    if job == "messages" {
        runtime.block_on(stream_messages(url, size))
    } else {
        runtime.block_on(read_spaces(url, size))
    }
    let status = std::fs::read_to_string("/proc/self/status")
        .expect("peak memory is read from Linux's /proc");
    let peak_kb = status.split("VmHWM:").nth(1).and_then(|rest| rest.split_whitespace().next());
    println!("{} {}", peak_kb.unwrap(), start_time.elapsed().as_secs_f64());
}

fn compare_sizes(job: &str, sizes: [usize; 2], build_url: impl Fn(usize) -> String) {
    println!();
    let [(small_mb, small_seconds), (large_mb, large_seconds)] = sizes.map(|size| {
        let mut command = Command::new(std::env::current_exe().unwrap());
        let output =
            command.args(["--job", job, &build_url(size), &size.to_string()]).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        let measurements: Vec<f64> = String::from_utf8_lossy(&output.stdout)
            .split_whitespace()
            .map(|n| n.parse().unwrap())
            .collect();
        let (megabytes, seconds) = (measurements[0] / 1000.0, measurements[1]);
        println!("  {size:>9} {job}: peak {megabytes:.1} MB, {seconds:.2} s");
        (megabytes, seconds)
    });
    println!(
        "  {}x the {job}: {:.2}x the memory, {:.1}x the time",
        sizes[1] / sizes[0],
        large_mb / small_mb,
        large_seconds / small_seconds
    );
}

fn main() {
    let args: Vec<_> = std::env::args().collect();
    if let [_, flag, job, url, size] = &args[..]
        && flag == "--job"
    {
        return run_job(job, url, size.parse().unwrap());
    }
    let server = Server::start();
    compare_sizes("messages", [100_000, 1_000_000], |message_count| {
        server.build_mcp_url(Transport::Plain, PageSpec::TYPICAL, message_count / 100)
    });
    compare_sizes("spaces", [10_000, 100_000], |_| {
        server.build_mcp_url(Transport::Plain, PageSpec::ONE_MESSAGE, 1)
    });
}
