//! Client-side rate limiting. A deadline shorter than the rate-limit delay turns each delay into an
//! error that a test can count.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use chatmcp::*;
use futures_util::{FutureExt, future::join_all};
use serde_json::json;

use crate::support::{
    mock_server::{EMPTY_SUCCESS, MockResponse, MockServer},
    virtual_time::run_in_virtual_time,
    *,
};

fn build_rate_limited_client(fixture: &Fixture, pacing: Pacing, deadline: Duration) -> Client {
    fixture.fake.builder(&fixture.dana).pacing(pacing).deadline(deadline).build().unwrap()
}

/// Runs `calls` concurrently and returns how many the rate limiter admits.
async fn count_admitted_calls<T: Tool>(calls: impl Iterator<Item = Call<T>>) -> usize {
    let results = join_all(calls.map(IntoFuture::into_future)).await;
    results
        .iter()
        .filter(|result| {
            !result.as_ref().is_err_and(|error| error.kind() == ErrorKind::RateLimited)
        })
        .count()
}

#[tokio::test]
async fn default_search_rate_allows_burst_then_rejects_with_retry_after() {
    let fixture = Fixture::with_messages(0);
    let chat =
        Client::builder().endpoint(fixture.fake.endpoint()).deadline(ms(10_000)).build().unwrap();
    let build_user_client = |user| chat.with_credentials(fixture.fake.credentials(user));
    for _ in 0..300 {
        build_user_client(&fixture.dana).search_messages(build_empty_query()).await.unwrap();
    }
    let error =
        build_user_client(&fixture.omar).call_tool("search_messages", json!({})).await.unwrap_err();
    assert_eq!((error.kind(), chat.request_count()), (ErrorKind::RateLimited, 300));
    assert!((ms(10_000)..=ms(60_000)).contains(&error.retry_after().unwrap()));
    build_user_client(&fixture.omar).list_messages(&fixture.ops).await.unwrap();
}

#[tokio::test]
async fn space_rate_limits_are_independent() {
    let fixture = Fixture::with_messages(0);
    let (chat, other_space) = (
        build_rate_limited_client(&fixture, Pacing::default(), ms(500)),
        fixture.fake.space("Other", [&fixture.dana]),
    );
    let alternate_spaces = || [&fixture.ops, &other_space].into_iter().cycle().take(40);
    assert_eq!(
        count_admitted_calls(alternate_spaces().map(|space| chat.list_messages(space))).await,
        30
    );
    assert_eq!(
        count_admitted_calls(
            alternate_spaces().map(|space| chat.send_message(build_send_request(space, "hi")))
        )
        .await,
        2
    );
    let chat = build_rate_limited_client(&fixture, Pacing::default(), ms(500));
    assert_eq!(
        count_admitted_calls(alternate_spaces().map(|space| chat.mark_as_read(space))).await,
        40
    );
}

#[tokio::test]
async fn reactions_memberships_and_new_spaces_each_have_their_own_default_rate() {
    let fixture = Fixture::with_messages(0);
    let chat = build_rate_limited_client(&fixture, Pacing::default(), ms(20_000));
    for (tool, setting, rate) in [
        ("add_reaction", "reaction_writes_per_minute", 600),
        ("add_membership", "membership_writes_per_minute", 300),
        ("create_conversation", "space_creations_per_minute", 60),
    ] {
        for _ in 0..rate {
            let error = chat.call_tool(tool, json!({})).await.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::InvalidRequest);
        }
        let error = chat.call_tool(tool, json!({})).await.unwrap_err();
        assert_contains(error, &format!("{setting} = {rate}"));
    }
    chat.send_message(build_send_request(&fixture.ops, "hi")).await.unwrap();
}

#[tokio::test]
async fn reactions_and_membership_changes_count_against_their_space() {
    let fixture = Fixture::with_messages(0);
    let chat = build_rate_limited_client(&fixture, Pacing::default(), ms(500));
    let reaction = AddReactionRequest::new(&fixture.post_message("hi"), "👍");
    let (_, raw_reaction, leave) = tokio::join!(
        biased;
        chat.add_reaction(reaction.clone()),
        chat.call_tool("add_reaction", json!(reaction)),
        chat.remove_membership(RemoveMembershipRequest::leave(&fixture.ops)),
    );
    assert_contains(raw_reaction.unwrap_err(), "space_writes_per_second = 1");
    assert_contains(leave.unwrap_err(), "space_writes_per_second = 1");
}

#[tokio::test]
async fn no_window_exceeds_the_rate() {
    let fixture = Fixture::with_messages(0);
    let (chat, start_time) = (
        build_rate_limited_client(&fixture, Pacing::off().space_writes_per_second(5), ms(30_000)),
        Instant::now(),
    );
    let send = async |_| {
        chat.send_message(build_send_request(&fixture.ops, "hi"))
            .await
            .map(|_| start_time.elapsed())
            .unwrap()
    };
    let mut completion_times = join_all((0..11).map(send)).await;
    completion_times.sort();
    assert!(
        completion_times[5] >= ms(1000) && completion_times[10] >= ms(2000),
        "{completion_times:?}"
    );
}

#[tokio::test]
async fn cancelled_call_releases_its_reservation() {
    let fixture = Fixture::with_messages(0);
    let chat =
        build_rate_limited_client(&fixture, Pacing::off().searches_per_minute(1), ms(90_000));
    chat.search_messages(build_empty_query()).await.unwrap();
    for _ in 0..3 {
        // A leaked reservation would delay the next call past its deadline, so it would fail
        // immediately.
        assert!(
            tokio::time::timeout(ms(20), chat.search_messages(build_empty_query())).await.is_err()
        );
    }
    assert_eq!(chat.request_count(), 1);
}

#[tokio::test]
async fn queued_searches_do_not_block_reads_of_their_space() {
    let fixture = Fixture::with_messages(0);
    let chat = build_rate_limited_client(
        &fixture,
        Pacing::default().searches_per_minute(1).space_reads_per_second(1),
        ms(90_000),
    );
    chat.search_messages(build_empty_query()).await.unwrap();
    let mut queued =
        chat.search_messages(build_empty_query().conversation_id(&fixture.ops)).into_future();
    assert!(tokio::time::timeout(ms(20), &mut queued).await.is_err());
    tokio::time::timeout(ms(30_000), chat.list_messages(&fixture.ops)).await.unwrap().unwrap();
}

#[tokio::test]
async fn approved_send_does_not_fail_on_rate_limit_or_deadline() {
    let fixture = Fixture::with_messages(0);
    fixture.fake.require_approval("send_message");
    // The initial requests use every slot before the latest send time, so every approved request is
    // delayed beyond it.
    let chat =
        build_rate_limited_client(&fixture, Pacing::off().space_writes_per_second(20), ms(2000))
            .with_approver(|request| async move { request.choice("ALLOW_ONCE") });
    let sends = (0..40)
        .map(|n| chat.send_message(build_send_request(&fixture.ops, &n.to_string())).into_future());
    let errors: Vec<_> = join_all(sends).await.into_iter().filter_map(Result::err).collect();
    assert!(errors.is_empty(), "{errors:?}");
    assert_eq!(fixture.fake.messages(&fixture.ops).len(), 40);
}

#[tokio::test]
async fn sends_delayed_by_token_refresh_remain_rate_limited() {
    let fixture = Fixture::with_messages(0);
    let (token, fetch_count) =
        (fixture.fake.access_token(&fixture.dana), Arc::new(AtomicU32::new(0)));
    let slow_refresh_credentials = Credentials::from_fn(move || {
        let (token, is_first) = (AccessToken::new(&token), fetch_count.fetch_add(1, Relaxed) == 0);
        async move {
            tokio::time::sleep(ms(if is_first { 0 } else { 1200 })).await;
            Ok::<_, Error>(if is_first { token.expires_in(ms(1000)) } else { token })
        }
    });
    let chat = build_rate_limited_client(&fixture, Pacing::default(), ms(30_000))
        .with_credentials(slow_refresh_credentials);
    let start_time = Instant::now();
    let sends =
        (0..3).map(|_| chat.send_message(build_send_request(&fixture.ops, "hi")).into_future());
    assert!(join_all(sends).await.iter().all(Result::is_ok));
    assert!(start_time.elapsed() >= ms(3200), "the third send started together with the second");
}

#[tokio::test]
async fn send_is_not_started_if_token_arrives_after_latest_send_time() {
    let fixture = Fixture::with_messages(0);
    let token = fixture.fake.access_token(&fixture.dana);
    let slow_credentials = Credentials::from_fn(move || {
        let token = AccessToken::new(&token);
        tokio::time::sleep(ms(900)).map(|()| Ok::<_, Error>(token))
    });
    let chat = build_rate_limited_client(&fixture, Pacing::off(), ms(1000))
        .with_credentials(slow_credentials);
    let error = chat.send_message(build_send_request(&fixture.ops, "hi")).await.unwrap_err();
    assert_eq!(
        (error.kind(), error.may_have_been_applied(), chat.request_count()),
        (ErrorKind::Timeout, false, 0)
    );
}

/// When each of `count` concurrent calls completes, in virtual milliseconds. A call that has to wait
/// is not polled again for `stall`.
async fn list_send_times<T: Tool + Clone>(
    pacing: Pacing,
    request: T,
    count: usize,
    stall: Duration,
) -> Vec<u128> {
    let server = MockServer::start_scripted([MockResponse::json(EMPTY_SUCCESS)]).await;
    let chat = server.create_builder().pacing(pacing).deadline(ms(600_000)).build().unwrap();
    let started_at = tokio::time::Instant::now();
    let send = async |_| {
        let mut call = chat.call(request.clone()).into_future();
        if tokio::time::timeout(ms(50), &mut call).await.is_err() {
            tokio::time::sleep_until(started_at + stall).await;
            call.await.unwrap();
        }
        started_at.elapsed().as_millis()
    };
    let mut times = run_in_virtual_time(&server, &chat, join_all((0..count).map(send))).await;
    times.sort_unstable();
    times
}

#[tokio::test(start_paused = true)]
async fn full_burst_is_sent_immediately_and_the_rest_at_the_full_rate() {
    let pacing = Pacing::off().space_reads_per_second(3);
    let times = list_send_times(pacing, ListMessagesRequest::new(build_space_id()), 7, ms(0)).await;
    assert_eq!(times, [0, 0, 0, 1000, 1000, 1000, 2000]);
}

#[tokio::test(start_paused = true)]
async fn request_fits_both_the_project_limit_and_the_space_limit() {
    let pacing = Pacing::off().searches_per_minute(3).space_reads_per_second(2);
    let request = SearchMessagesRequest::new(build_empty_query().conversation_id(build_space_id()));
    let times = list_send_times(pacing, request, 7, ms(0)).await;
    assert_eq!(times, [0, 0, 1000, 60_000, 60_000, 61_000, 120_000]);
}

#[tokio::test(start_paused = true)]
async fn requests_that_missed_their_times_are_not_sent_together() {
    let times = list_send_times(Pacing::default(), build_hello_request(), 6, ms(2200)).await;
    assert_eq!(times, [0, 2200, 3200, 4200, 5200, 6200]);
}

#[tokio::test(start_paused = true)]
async fn delay_past_the_deadline_is_rejected_with_its_settings_and_reserves_nothing() {
    let server = MockServer::start_scripted([MockResponse::json(EMPTY_SUCCESS)]).await;
    let builder = server.create_builder().pacing(Pacing::off().searches_per_minute(1));
    let chat = builder.deadline(ms(59_000)).build().unwrap();
    let gated = chat.with_gate(|_| async { panic!("the gate was asked") });
    let calls = async {
        chat.search_messages(build_empty_query()).await.unwrap();
        tokio::time::sleep(ms(1000)).await;
        for chat in [&chat, &gated, &chat] {
            let error = chat.search_messages(build_empty_query()).await.unwrap_err();
            assert_eq!(error.retry_after(), Some(ms(59_000)));
            assert_contains(
                error,
                "delay of 59.0s exceeds the remaining deadline of 59.0s (searches_per_minute = 1)",
            );
        }
        tokio::time::sleep(ms(1000)).await;
        chat.search_messages(build_empty_query()).await.unwrap();
    };
    run_in_virtual_time(&server, &chat, calls).await;
}

#[tokio::test]
async fn writes_per_minute_limits_sends() {
    let fixture = Fixture::with_messages(0);
    let chat = build_rate_limited_client(&fixture, Pacing::off().writes_per_minute(2), ms(10_000));
    let sends = (0..5).map(|_| chat.send_message(build_send_request(&fixture.ops, "hi")));
    assert_eq!(count_admitted_calls(sends).await, 2);
}
