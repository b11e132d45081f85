//! Calls that the host cancels, or that exceed `--timeout`.

use chatmcp::testing::Fault;
use rmcp::{
    RoleClient,
    model::{CallToolRequest, CallToolRequestParams},
    service::RequestHandle,
};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    time::{Instant, sleep, timeout},
};

use super::host::*;
use crate::support::*;

const UNCONFIRMED_SEND: [&str; 3] = ["--allow", "send_message", "--no-confirm"];

async fn start_call(server: &Connection, call: CallToolRequestParams) -> RequestHandle<RoleClient> {
    let request = CallToolRequest::new(call).into();
    server.client.send_cancellable_request(request, Default::default()).await.unwrap()
}

/// Cancels a call, and returns the line that the server logs when it has stopped the call.
async fn cancel_call(server: &mut Connection, handle: RequestHandle<RoleClient>) -> String {
    handle.cancel(None).await.unwrap();
    let mut lines = BufReader::new(server.child.stderr.as_mut().unwrap()).lines();
    timeout(ms(20_000), lines.next_line()).await.unwrap().unwrap().unwrap()
}

#[tokio::test]
async fn send_that_is_cancelled_while_it_waits_on_a_429_is_not_posted() {
    for (protocol, flags) in
        [(Protocol::Legacy, &ALLOW_SEND[..]), (Protocol::Current, &UNCONFIRMED_SEND)]
    {
        let fixture = Fixture::with_messages(0);
        fixture.fake.script_for("send_message", [Fault::Throttle(ms(2000))]);
        let mut server = Host::with_responses(&["YES"]).connect(&fixture, protocol, flags).await;
        let handle = start_call(&server, build_send_call("Ping")).await;
        wait_until(|| count_requests(&fixture.fake, "send_message") == 1).await;

        assert_contains(cancel_call(&mut server, handle).await, "cancelled");
        sleep(ms(2500)).await;
        assert_eq!(count_requests(&fixture.fake, "send_message"), 1);
        assert!(fixture.fake.messages(&fixture.ops).is_empty());
    }
}

#[tokio::test]
async fn cancelled_read_starts_no_further_request() {
    let fixture = Fixture::with_messages(1);
    fixture.fake.script_for("list_messages", [Fault::Throttle(ms(2000))]);
    let mut server = Host::without_elicitation().connect(&fixture, Protocol::Current, &[]).await;
    let handle = start_call(&server, build_list_call()).await;
    wait_until(|| count_requests(&fixture.fake, "list_messages") == 1).await;

    assert_contains(cancel_call(&mut server, handle).await, "cancelled");
    sleep(ms(2500)).await;
    assert_eq!(count_requests(&fixture.fake, "list_messages"), 1);
}

#[tokio::test]
async fn confirmation_after_a_cancellation_sends_nothing() {
    let fixture = Fixture::with_messages(0);
    let host = Host::with_responses(&["YES"]).with_answer_delay(ms(1000));
    let mut server = host.connect(&fixture, Protocol::Legacy, &ALLOW_SEND).await;
    let handle = start_call(&server, build_send_call("Ping")).await;
    wait_until(|| server.get_forms().len() == 1).await;

    assert_contains(cancel_call(&mut server, handle).await, "Nothing was sent");
    sleep(ms(1500)).await;
    assert_eq!(count_requests(&fixture.fake, "send_message"), 0);
}

#[tokio::test]
async fn cancelled_write_in_flight_is_logged_as_possibly_applied() {
    let fixture = Fixture::with_messages(0);
    fixture.fake.script_for("send_message", [Fault::Latency(ms(30_000))]);
    let host = Host::without_elicitation();
    let mut server = host.connect(&fixture, Protocol::Legacy, &UNCONFIRMED_SEND).await;
    let handle = start_call(&server, build_send_call("Ping")).await;
    wait_until(|| count_requests(&fixture.fake, "send_message") == 1).await;

    assert_contains(cancel_call(&mut server, handle).await, "may have been applied");
}

#[tokio::test]
async fn call_ends_within_the_timeout_when_chat_stalls() {
    let fixture = Fixture::with_messages(1);
    fixture.fake.set_latency(ms(60_000));
    let flags = ["--timeout", "1"];
    let server = Host::without_elicitation().connect(&fixture, Protocol::Legacy, &flags).await;

    let started_at = Instant::now();
    server.call_tool(build_list_call()).await.unwrap_err();
    assert!(started_at.elapsed() < ms(5000));
}

#[tokio::test]
async fn timeout_spans_all_requests_and_says_that_a_sent_write_may_have_been_applied() {
    let fixture = Fixture::with_messages(0);
    // The lookup is within the client's deadline of 3.2 s, and leaves the send less than that.
    fixture.fake.script_for("search_conversations", [Fault::Latency(ms(1500))]);
    fixture.fake.script_for("send_message", [Fault::Latency(ms(30_000))]);
    let flags = [&UNCONFIRMED_SEND[..], &["--timeout", "4"]].concat();
    let server = Host::without_elicitation().connect(&fixture, Protocol::Current, &flags).await;

    let text = server.call_tool(build_send_call("Ping")).await.unwrap_err();
    assert!(text.contains("--timeout") && text.contains("may have been applied"), "{text}");
}

#[tokio::test]
async fn time_to_answer_does_not_count_against_the_timeout() {
    for protocol in PROTOCOLS {
        let fixture = Fixture::with_messages(0);
        let host = Host::with_responses(&["YES"]).with_answer_delay(ms(3500));
        let flags = ["--allow", "send_message", "--timeout", "3"];
        let server = host.connect(&fixture, protocol, &flags).await;
        server.call_tool(build_send_call("Ping")).await.unwrap();
        assert_eq!(fixture.fake.messages(&fixture.ops).len(), 1);
    }
}
