//! Runs a client against a [`MockServer`] on Tokio's paused clock, with no network latency.
//!
//! Tokio advances a paused clock whenever every task waits, also for a socket. So this advances it
//! by hand, and only while no request is in flight.

use std::time::{Duration, Instant};

use chatmcp::Client;
use tokio::{task::yield_now, time::advance};

use super::mock_server::MockServer;

/// The resolution of every measured time.
pub const TIME_STEP: Duration = Duration::from_millis(50);

/// `client` is any client that shares a request count with those that `future` uses.
pub async fn run_in_virtual_time<T>(
    server: &MockServer,
    client: &Client,
    future: impl Future<Output = T>,
) -> T {
    let advance_clock = async {
        let started_at = Instant::now();
        while started_at.elapsed() < Duration::from_secs(120) {
            let mut idle_polls = 0;
            while idle_polls < 20 && started_at.elapsed() < Duration::from_secs(120) {
                yield_now().await;
                idle_polls =
                    if server.has_completed(client.request_count()) { idle_polls + 1 } else { 0 };
            }
            advance(TIME_STEP).await;
        }
    };
    tokio::select! {
        output = future => output,
        () = advance_clock => panic!("the simulation exceeded 120 s of real time"),
    }
}

/// Runs `future` against a server on another thread, with Tokio's clock 50 times faster. That is
/// slow enough for no request on loopback to time out.
pub async fn skip_delays<T>(future: impl Future<Output = T>) -> T {
    let advance_clock = async {
        // The first response measures the server's clock, which does not follow Tokio's.
        tokio::time::sleep(Duration::from_millis(500)).await;
        loop {
            tokio::time::sleep(Duration::from_millis(20)).await;
            super::advance_clock(Duration::from_secs(1)).await;
        }
    };
    tokio::select! {
        output = future => output,
        () = advance_clock => unreachable!(),
    }
}
