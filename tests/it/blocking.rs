//! `blocking::Client`.

use std::sync::mpsc;

use chatmcp::{ErrorKind, ListMessagesRequest, WatchEvent, blocking};

use crate::support::*;

#[test]
fn next_timeout_returns_during_the_interval_and_loses_nothing() {
    let fixture = Fixture::with_messages(0);
    let chat = blocking::Client::new(fixture.chat.clone()).unwrap();
    let mut events = chat.iter(chat.inner().list_messages(&fixture.ops).watch().every(ms(1500)));
    assert!(matches!(events.next(), Some(Ok(WatchEvent::CaughtUp))));
    let sent = fixture.post_message("new");
    assert!(events.next_timeout(ms(1)).is_pending());
    let event = events.next_timeout(ms(60_000));
    assert!(
        matches!(event, std::task::Poll::Ready(Some(Ok(WatchEvent::Message(message)))) if message == sent)
    );
}

#[test]
fn blocking_client_calls_tools_and_iterates_lazily() {
    let fixture = Fixture::with_messages(120);
    let (chat, list_request) = (
        blocking::Client::new(fixture.chat.clone()).unwrap(),
        ListMessagesRequest::new(&fixture.ops),
    );
    let get_body = |message: chatmcp::Result<chatmcp::ChatMessage>| message.unwrap().plaintext_body;
    let mut items = chat.items(list_request.clone());
    let mut actual: Vec<_> = items.by_ref().take(50).map(get_body).collect();
    assert_eq!(fixture.chat.request_count(), 1);
    actual.extend(chat.resume(round_trip_json(&items.stream().cursor())).limit(60).map(get_body));
    assert_eq!(actual, build_descending_bodies(120)[..110]);
    assert_eq!(chat.pages(list_request).count(), 3);
    assert_eq!(chat.wait(chat.inner().list_tools()).unwrap().len(), 14);

    let mut events = chat.iter(chat.inner().list_messages(&fixture.ops).watch());
    let sent = chat.call(build_send_request(&fixture.ops, "hi")).unwrap().message.unwrap();
    assert!(matches!(events.next(), Some(Ok(WatchEvent::Message(message))) if message == sent));
}

#[tokio::test]
async fn use_inside_async_runtime_returns_config_error_without_panic() {
    let fixture = Fixture::with_messages(1);
    let (chat, list_request) =
        (blocking::Client::new(fixture.chat).unwrap(), ListMessagesRequest::new(&fixture.ops));
    assert_contains(chat.call(list_request.clone()).unwrap_err(), "inside an async runtime");
    let kinds: Vec<_> = chat.items(list_request).map(|item| item.unwrap_err().kind()).collect();
    assert_eq!(kinds, [ErrorKind::Config]);
}

#[test]
fn dropping_client_does_not_cancel_request_of_another_client() {
    let fixture = Fixture::with_messages(0);
    let [first, second] = [(); 2].map(|()| blocking::Client::new(fixture.chat.clone()).unwrap());
    first.call(ListMessagesRequest::new(&fixture.ops)).unwrap();
    fixture.fake.set_latency(ms(200));
    std::thread::scope(|scope| {
        let send_thread = scope.spawn(|| second.call(build_send_request(&fixture.ops, "hi")));
        while fixture.fake.requests().len() < 2 && !send_thread.is_finished() {
            std::thread::sleep(ms(1));
        }
        drop(first);
        send_thread.join().unwrap().unwrap();
    });
}

#[test]
fn blocking_approver_does_not_block_other_threads() {
    let fixture = Fixture::with_messages(1);
    fixture.fake.require_approval("list_messages");
    let (approval_sender, approval_receiver) = mpsc::channel();
    let chat = fixture.chat.with_approver(move |request| {
        let (answer_sender, answer_receiver) = mpsc::channel::<()>();
        approval_sender.send(answer_sender).unwrap();
        let is_answered = answer_receiver.recv_timeout(ms(20_000)).is_ok();
        std::future::ready(request.choice("ALLOW_ONCE").filter(|_| is_answered))
    });
    let chat = blocking::Client::new(chat).unwrap();
    std::thread::scope(|scope| {
        let read_first_item =
            || chat.items(ListMessagesRequest::new(&fixture.ops)).next().unwrap().unwrap();
        let _readers = [(); 4].map(|()| scope.spawn(read_first_item));
        let answer_senders = [(); 4].map(|()| approval_receiver.recv_timeout(ms(10_000)).unwrap());
        chat.call(build_send_request(&fixture.ops, "hi")).unwrap();
        answer_senders.iter().for_each(|answer_sender| answer_sender.send(()).unwrap());
    });
}

#[test]
fn call_is_sent_while_the_runtime_of_an_earlier_call_is_idle() {
    let fixture = Fixture::with_messages(0);
    let chat = fixture.fake.builder(&fixture.dana).attempt_timeout(ms(5000)).build().unwrap();
    let idle_runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    idle_runtime.block_on(async {
        chat.list_messages(&fixture.ops).await.unwrap();
        // Lets the connection return to its pool.
        tokio::time::sleep(ms(20)).await;
    });
    let request = build_send_request(&fixture.ops, "hi");
    blocking::Client::new(chat.clone()).unwrap().call(request.clone()).unwrap();
    block_on(chat.call(request).into_future()).unwrap();
    assert_eq!(fixture.fake.messages(&fixture.ops).len(), 2);
}

#[test]
fn token_refresh_on_an_idle_runtime_does_not_block_a_call() {
    let fixture = Fixture::with_messages(0);
    let token = chatmcp::AccessToken::new(fixture.fake.access_token(&fixture.dana));
    let slow = chatmcp::Credentials::from_fn(move || {
        let token = token.clone();
        async {
            tokio::time::sleep(ms(100)).await;
            Ok::<_, chatmcp::Error>(token)
        }
    });
    let chat =
        fixture.fake.builder(&fixture.dana).credentials(slow).deadline(ms(5000)).build().unwrap();
    let idle_runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    idle_runtime.block_on(async { tokio::time::timeout(ms(1), chat.list_tools()).await.ok() });
    blocking::Client::new(chat).unwrap().call(ListMessagesRequest::new(&fixture.ops)).unwrap();
}

#[test]
fn works_inside_spawn_blocking_and_fails_in_async_code_on_either_runtime() {
    let fixture = Fixture::with_messages(60);
    let chat = blocking::Client::new(fixture.chat.clone()).unwrap();
    let request = ListMessagesRequest::new(&fixture.ops);
    let count_messages =
        move || chat.items(request.clone()).try_fold(0, |count, item| item.map(|_| count + 1));
    use tokio::runtime::Builder;
    for mut builder in [Builder::new_current_thread(), Builder::new_multi_thread()] {
        builder.enable_all().build().unwrap().block_on(async {
            assert_eq!(
                tokio::task::spawn_blocking(count_messages.clone()).await.unwrap().unwrap(),
                60
            );
            assert_eq!(count_messages().unwrap_err().kind(), ErrorKind::Config);
            assert!(tokio::task::coop::has_budget_remaining());
            let in_task = count_messages.clone();
            let result = tokio::spawn(async move { in_task() }).await.unwrap();
            assert_eq!(result.unwrap_err().kind(), ErrorKind::Config);
        });
    }
}

#[test]
fn takes_search_parameters_and_forwards_the_streams_options() {
    let fixture = Fixture::with_messages(60);
    let chat = blocking::Client::new(fixture.chat.clone()).unwrap();
    assert_eq!(chat.call(build_empty_query()).unwrap().messages.len(), 25);
    assert_eq!(chat.pages(build_empty_query()).count(), 1);

    fixture.fake.script([chatmcp::testing::Fault::Withhold]);
    let mut items = chat.items(build_empty_query()).allow_incomplete_results().limit(2);
    assert_eq!(items.by_ref().map(Result::unwrap).count(), 2);
    assert!(items.stream().is_incomplete());
    assert_eq!(items.limit(3).count(), 3);
    assert_eq!(
        chat.iter(chat.inner().list_messages(&fixture.ops).items_unordered(4)).limit(7).count(),
        7
    );
}

#[test]
fn every_lookup_works_from_synchronous_code() {
    let Fixture { fake, dana, omar, ops, chat } = Fixture::with_messages(0);
    let chat = blocking::Client::new(chat).unwrap();
    let (request, sent_at) = (build_send_request(&ops, "Hello"), jiff::Timestamp::now());
    let sent = chat.call(request.clone()).unwrap().message;
    assert_eq!(chat.find_sent_message(&request, sent_at).unwrap(), sent);
    assert_eq!(chat.me().unwrap(), dana);

    let message = fake.post(&ops, &omar, "Hi");
    assert_eq!(chat.get_message(message.permalink().unwrap()).unwrap(), message);
    let directory = chat.directory();
    let space = chat.find_conversation("ops").unwrap();
    assert_eq!(directory.get_conversation(&message).unwrap(), space);
    assert_eq!(directory.find("ops").unwrap(), space);
    assert_eq!(directory.find_user("omar").unwrap(), omar);
    assert_eq!(directory.find_member(&space, "omar").unwrap(), omar);
    assert_eq!(chat.mark_messages_as_read([&message]).unwrap().marked.len(), 1);
}
