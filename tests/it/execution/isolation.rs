//! One user's limits, errors and cancellations do not delay or fail another's calls. All tests run
//! in virtual time, with the default rates and retries.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use chatmcp::*;
use futures_util::future::{BoxFuture, FutureExt, join_all};
use tokio::time::{Instant, sleep, timeout};

use crate::support::{
    mock_server::{EMPTY_SUCCESS, MockResponse, MockServer},
    virtual_time::{TIME_STEP, run_in_virtual_time},
    *,
};

const SECOND: Duration = Duration::from_secs(1);

struct Arrival {
    time: Instant,
    user: String,
    tool: String,
    space: String,
}

/// A server that responds according to the prefix of the user's name, and one base client.
struct Service {
    server: MockServer,
    base: Client,
    arrivals: Arc<Mutex<Vec<Arrival>>>,
}

impl Service {
    /// `throttled…` gets 429 for the first 60 s, and `flaky…` gets one 503 for each tool.
    async fn start() -> Self {
        let (arrivals, started_at) = (Arc::<Mutex<Vec<Arrival>>>::default(), Instant::now());
        let log = Arc::clone(&arrivals);
        let server = MockServer::start(move |request, _| {
            let user = request.headers["authorization"].replace("Bearer ", "");
            let tool = request.headers["mcp-name"].clone();
            let space = request.get_arguments()["conversationId"].as_str().unwrap_or("").to_owned();
            let mut log = log.lock().unwrap();
            let is_first = log.iter().all(|other| other.user != user || other.tool != tool);
            let response = if user.starts_with("throttled") && started_at.elapsed() < 60 * SECOND {
                MockResponse::empty(429)
            } else if user.starts_with("flaky") && is_first {
                MockResponse::empty(503)
            } else {
                MockResponse::json(EMPTY_SUCCESS)
            };
            log.push(Arrival { time: Instant::now(), user, tool, space });
            response
        })
        .await;
        Self { base: Client::builder().endpoint(&server.url).build().unwrap(), server, arrivals }
    }

    /// The first token takes one time step, so calls made at once all start with no cached token.
    fn build_client(&self, user: impl ToString) -> Client {
        let token = AccessToken::new(user.to_string());
        self.base.with_credentials(Credentials::from_fn(move || {
            let token = token.clone();
            sleep(TIME_STEP).map(|()| Ok::<_, Error>(token))
        }))
    }

    async fn run_in_virtual_time<T>(&self, future: impl Future<Output = T>) -> T {
        run_in_virtual_time(&self.server, &self.base, future).await
    }

    /// The largest number of matching requests in any `window`.
    fn count_peak(&self, window: Duration, is_match: impl Fn(&Arrival) -> bool) -> usize {
        let arrivals = self.arrivals.lock().unwrap();
        let times = Vec::from_iter(arrivals.iter().filter(|it| is_match(it)).map(|it| it.time));
        let count_from = |(index, &start)| times.partition_point(|&it| it < start + window) - index;
        times.iter().enumerate().map(count_from).max().unwrap_or(0)
    }
}

/// A call's latency, or its error.
type TimedCall = BoxFuture<'static, Result<Duration>>;

fn start_after<T: Tool>(delay: Duration, call: Call<T>) -> TimedCall {
    let task = tokio::spawn(async move {
        sleep(delay).await;
        let started_at = Instant::now();
        call.await.map(|_| started_at.elapsed())
    });
    task.map(Result::unwrap).boxed()
}

fn cancel_after<T: Tool>(delay: Duration, lifetime: Duration, call: Call<T>) {
    tokio::spawn(async move {
        sleep(delay).await;
        timeout(lifetime, call).await.ok();
    });
}

fn build_space(index: usize) -> ConversationId {
    format!("spaces/S{index}").parse().unwrap()
}

fn build_search(chat: &Client) -> Call<SearchMessagesRequest> {
    chat.search_messages(build_empty_query())
}

fn build_send(chat: &Client, space_index: usize) -> Call<SendMessageRequest> {
    chat.send_message(build_send_request(&build_space(space_index), "hi"))
}

fn add_rejecting_gate(chat: &Client) -> Client {
    chat.with_gate(|_| sleep(4 * TIME_STEP).map(|()| Err(Error::daily_limit(SECOND))))
}

/// Starts the calls of 120 users who have no fault of their own.
fn start_healthy_users(service: &Service, seed: u64) -> Vec<TimedCall> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut calls = Vec::new();
    for index in 0..120 {
        let chat = service.build_client(format!("healthy{index}"));
        let flaky = service.build_client(format!("flaky{index}"));
        calls.push(start_after(rng.u32(0..60) * SECOND, build_search(&chat)));
        if index % 3 == 0 {
            let list = flaky.list_messages(build_space(100 + index));
            calls.push(start_after(rng.u32(15..60) * SECOND, list));
        }
        // Each of 20 spaces gets four sends at once, and two more that queue behind those.
        let offset = if index < 80 { Duration::ZERO } else { ms(500) };
        calls.push(start_after(
            (index % 20) as u32 * SECOND + offset,
            build_send(&chat, index % 20),
        ));
        // Later, 360 searches exceed the project's 300 a minute.
        calls.extend((0..3).map(|_| {
            start_after(130 * SECOND + offset * 2 * (index as u32 / 100), build_search(&chat))
        }));
    }
    calls
}

/// Starts the calls of 80 users: throttled, revoked, over a limit, or cancelling.
fn start_faulty_users(service: &Service, seed: u64) {
    let mut rng = fastrand::Rng::with_seed(seed);
    for index in 0..20 {
        let throttled = service.build_client(format!("throttled{index}"));
        let revoked = service.base.with_credentials(Credentials::from_fn(|| {
            sleep(SECOND).map(|()| Err::<AccessToken, _>("revoked"))
        }));
        let limited = service.build_client(format!("limited{index}"));
        let limited = match index % 2 {
            0 => limited.with_daily_limit(DailyLimit::new(1)),
            _ => add_rejecting_gate(&limited),
        };
        let cancelling = service.build_client(format!("cancelling{index}"));
        let burst_time = rng.u32(0..60) * SECOND;
        for _ in 0..5 {
            drop(start_after(
                rng.u32(0..5) * SECOND,
                throttled.list_messages(build_space(50 + index)),
            ));
            cancel_after(
                index as u32 * SECOND + ms(200),
                ms(rng.u64(400..2000)),
                build_send(&cancelling, index),
            );
            cancel_after(
                130 * SECOND + ms(500),
                rng.u32(1..50) * SECOND,
                build_search(&cancelling),
            );
        }
        for _ in 0..40 {
            drop(start_after(burst_time, build_search(&revoked)));
            drop(start_after(burst_time, build_search(&limited)));
        }
    }
}

/// The sorted latencies of the healthy users' calls.
async fn simulate_users(seed: u64, has_faulty_users: bool) -> Vec<Duration> {
    let service = Service::start().await;
    if has_faulty_users {
        start_faulty_users(&service, seed);
    }
    let results = service.run_in_virtual_time(join_all(start_healthy_users(&service, seed))).await;

    assert_eq!(service.count_peak(60 * SECOND, |it| it.tool == "search_messages"), 300);
    for space in (0..220).map(build_space) {
        let count_peak =
            |tool| service.count_peak(SECOND, |it| it.tool == tool && space == *it.space);
        assert!(count_peak("send_message") <= 1 && count_peak("list_messages") <= 15);
    }
    let throttled_count = service.count_peak(600 * SECOND, |it| it.user.starts_with("throttled"));
    assert_eq!(throttled_count > 600, has_faulty_users, "{throttled_count}");
    let mut latencies = Vec::from_iter(results.into_iter().map(Result::unwrap));
    latencies.sort();
    latencies
}

#[tokio::test(start_paused = true)]
async fn faulty_users_among_200_do_not_delay_or_fail_the_others() {
    for seed in [1, 2] {
        let (baseline, actual) =
            (simulate_users(seed, false).await, simulate_users(seed, true).await);
        assert!(baseline[baseline.len() - 1] > 50 * SECOND, "no call waited for the rate limiter");
        // The tolerance is the random delay of a retry.
        for (expected, actual) in baseline.iter().zip(&actual) {
            assert!(*actual <= *expected + ms(100), "seed {seed}: {actual:?} against {expected:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn searches_that_a_gate_or_a_daily_limit_rejects_use_no_slot() {
    let service = Service::start().await;
    let gated = add_rejecting_gate(&service.build_client("gated"));
    let limited = service.build_client("limited").with_daily_limit(DailyLimit::new(1));
    let rejected = (0..600)
        .flat_map(|_| [&gated, &limited])
        .map(|chat| start_after(ms(0), build_search(chat)));
    let rejected = join_all(rejected);
    let other = service.build_client("other");
    let others = join_all([ms(50), ms(1000)].map(|delay| start_after(delay, build_search(&other))));
    let (rejected, others) =
        service.run_in_virtual_time(async { tokio::join!(rejected, others) }).await;
    assert_eq!(
        rejected.iter().filter(|it| it.as_ref().is_err_and(Error::is_daily_limit)).count(),
        1199
    );
    assert!(others.into_iter().all(|latency| latency.unwrap() <= TIME_STEP));
}

#[tokio::test(start_paused = true)]
async fn request_that_a_users_limit_rejects_does_not_reach_the_projects_gate() {
    let service = Service::start().await;
    let gate_count = Arc::new(Mutex::new(0));
    let counter = Arc::clone(&gate_count);
    let project = service.build_client("user").with_gate(move |_| {
        *counter.lock().unwrap() += 1;
        sleep(TIME_STEP).map(Ok)
    });
    let chat = project.with_daily_limit(DailyLimit::new(1));
    service
        .run_in_virtual_time(join_all((0..300).map(|_| start_after(ms(0), build_search(&chat)))))
        .await;
    assert_eq!((*gate_count.lock().unwrap(), chat.request_count()), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn one_users_quota_errors_leave_the_outage_retries_to_others() {
    let service = Service::start().await;
    let throttled = service.build_client("throttled");
    for index in 0..30 {
        drop(start_after(ms(0), throttled.list_messages(build_space(index))));
    }
    let others = (0..20).map(|index| {
        start_after(16 * SECOND, build_search(&service.build_client(format!("flaky{index}"))))
    });
    let results = service.run_in_virtual_time(join_all(others)).await;
    assert!(results.iter().all(Result::is_ok), "{results:?}");
}

#[tokio::test(start_paused = true)]
async fn outage_traffic_is_bounded_across_all_users() {
    let server = MockServer::start_scripted([MockResponse::empty(503)]).await;
    let base = Client::builder().endpoint(&server.url).build().unwrap();
    let started_at = Instant::now();
    let calls = (0..200).map(|index| {
        start_after(
            ms(0),
            build_search(&base.with_credentials(Credentials::access_token(format!("user{index}")))),
        )
    });
    run_in_virtual_time(&server, &base, join_all(calls)).await;
    let retry_count = base.request_count() - 200;
    assert!((100..=101 + started_at.elapsed().as_secs()).contains(&retry_count), "{retry_count}");
}

#[tokio::test(start_paused = true)]
async fn read_state_and_settings_are_not_writes_to_the_space() {
    let service = Service::start().await;
    let space = build_space(0);
    for index in 0..30 {
        let chat = service.build_client(index);
        drop(start_after(ms(0), chat.mark_as_read(&space)));
        drop(start_after(
            ms(0),
            chat.call(MarkAsUnreadRequest::for_conversation(&space, build_timestamp(0))),
        ));
        drop(start_after(
            ms(0),
            chat.call(UpdateNotificationSettingsRequest::mute(&space, MuteSetting::Muted)),
        ));
    }
    let latency = service
        .run_in_virtual_time(start_after(ms(200), build_send(&service.build_client("sender"), 0)))
        .await;
    assert_eq!((latency.unwrap(), service.base.request_count()), (TIME_STEP, 91));
}

#[tokio::test(start_paused = true)]
async fn send_moves_up_past_cancelled_ones_and_is_not_overtaken() {
    let service = Service::start().await;
    let limit = DailyLimit::new(100);
    let build_client = |user| service.build_client(user).with_daily_limit(limit.clone());
    let first = start_after(ms(0), build_send(&build_client("first"), 0));
    for _ in 0..9 {
        cancel_after(ms(100), ms(400), build_send(&build_client("cancelling"), 0));
    }
    let second = start_after(ms(300), build_send(&build_client("second"), 0));
    let third = start_after(ms(700), build_send(&build_client("third"), 0));
    let latencies = service.run_in_virtual_time(join_all([first, second, third])).await;
    let latencies = Vec::from_iter(latencies.into_iter().map(|it| it.unwrap().as_millis()));
    assert_eq!((latencies, limit.used()), (vec![50, 750, 1350], 3));
}

#[tokio::test(start_paused = true)]
async fn queued_call_that_is_no_longer_polled_does_not_block_the_queue() {
    let service = Service::start().await;
    let chat = service.build_client("user");
    let calls = async {
        build_send(&chat, 0).await.unwrap();
        let mut stalled = build_send(&chat, 0).into_future();
        assert!((&mut stalled).now_or_never().is_none());
        (start_after(ms(0), build_send(&chat, 0)).await.unwrap(), stalled.await)
    };
    let (latency, stalled) = service.run_in_virtual_time(calls).await;
    assert_eq!((latency, stalled.is_ok()), (2 * SECOND, true));
    assert_eq!(service.count_peak(SECOND, |_| true), 1);
}

#[tokio::test]
async fn request_that_cannot_connect_counts_against_no_limit() {
    // Bound but not listening, so that no other test can take the port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let builder = create_builder(format!("http://{}/", socket.local_addr().unwrap()));
    let builder = builder.pacing(Pacing::off().searches_per_minute(1)).deadline(10 * SECOND);
    let limit = DailyLimit::new(100);
    let chat = builder.build().unwrap().with_daily_limit(limit.clone());
    for _ in 0..13 {
        assert_eq!(build_search(&chat).await.unwrap_err().kind(), ErrorKind::Unavailable);
    }
    assert_eq!(limit.used(), 0);
}
