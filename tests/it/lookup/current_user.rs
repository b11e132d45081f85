//! `Client::me`.

use std::time::Instant;

use chatmcp::{
    testing::{Fault, Support},
    *,
};
use futures_util::future::join_all;
use serde_json::json;

use crate::support::{
    mock_server::{MockResponse, MockServer},
    oauth::*,
    *,
};

/// Dana and Omar have both posted.
fn build_fixture() -> Fixture {
    let fixture = Fixture::with_messages(3);
    fixture.fake.post(&fixture.ops, &fixture.dana, "hi");
    fixture
}

#[tokio::test]
async fn concurrent_calls_share_two_searches_for_each_identity() {
    let Fixture { fake, dana, omar, chat, .. } = build_fixture();
    for me in join_all((0..10).map(|_| chat.me())).await {
        assert_eq!(me.unwrap(), dana);
    }
    assert_eq!((chat.read_only().me().await.unwrap(), chat.request_count()), (dana, 2));
    assert_eq!(chat.with_credentials(fake.credentials(&omar)).me().await.unwrap(), omar);
}

#[tokio::test]
async fn credentials_that_name_the_user_need_no_request() {
    let fixture = Fixture::with_messages(0);
    let key =
        ServiceAccountKey::from_json(&build_key_file("http://127.0.0.1:1/").to_string()).unwrap();
    let service_account = Credentials::service_account(key).subject("omar@example.com");
    for credentials in [
        service_account.clone(),
        service_account.set_user_email("dana@example.com"),
        fixture.fake.credentials(&fixture.omar).set_user_email(" Omar <omar@example.com>"),
    ] {
        let me = fixture.chat.with_credentials(credentials).me().await.unwrap();
        assert!(fixture.post_message("hi").is_from(me));
    }
    assert_eq!(fixture.chat.request_count(), 0);
}

#[tokio::test]
async fn invalid_user_email_is_a_config_error() {
    let Fixture { fake, dana, chat, .. } = Fixture::with_messages(0);
    let chat = chat.with_credentials(fake.credentials(&dana).set_user_email("Dana Levi"));
    let error = chat.me().await.unwrap_err();
    assert!(error.kind() == ErrorKind::Config && !format!("{error:?}").contains("Levi"));
}

#[tokio::test]
async fn server_that_ignores_the_filter_gives_an_error() {
    // With 100 messages from Omar on the page, an older one from Dana is only on the next.
    for (own_time, other_count, kind) in [
        (None, 3, ErrorKind::NotFound),
        (Some(-1), 100, ErrorKind::NotFound),
        (Some(-1), 3, ErrorKind::Protocol),
    ] {
        let Fixture { fake, dana, ops, chat, .. } = Fixture::with_messages(other_count);
        if let Some(second) = own_time {
            fake.post_at(&ops, &dana, "hi", jiff::Timestamp::from_second(second).unwrap());
        }
        fake.set_users_me_support(Support::Ignored);
        assert_eq!((chat.me().await.unwrap_err().kind(), chat.request_count()), (kind, 2));
    }
}

#[tokio::test]
async fn arrival_between_the_searches_does_not_prove_the_filter() {
    let Fixture { fake, dana, omar, ops, chat } = Fixture::with_messages(98);
    fake.post_at(&ops, &dana, "hi", jiff::Timestamp::UNIX_EPOCH);
    fake.set_users_me_support(Support::Ignored);
    // The second arrival pushes Dana's message off the page.
    let chat = chat.with_gate(move |_| {
        fake.post(&ops, &omar, "new");
        async { Ok(()) }
    });
    assert_eq!(chat.me().await.unwrap_err().kind(), ErrorKind::NotFound);
}

#[tokio::test]
async fn user_with_more_than_a_page_of_messages_is_identified() {
    let fixture = Fixture::with_messages(150);
    fixture.fake.post(&fixture.ops, &fixture.dana, "hi");
    let chat = fixture.fake.client(&fixture.omar);
    assert_eq!((chat.me().await.unwrap(), chat.request_count()), (fixture.omar, 2));
}

#[tokio::test]
async fn empty_pages_are_followed() {
    let Fixture { fake, dana, chat, .. } = build_fixture();
    fake.script([Fault::EmptyPage, Fault::None, Fault::EmptyPage, Fault::EmptyPage]);
    assert_eq!((chat.me().await.unwrap(), chat.request_count()), (dana, 5));
}

#[tokio::test]
async fn inconclusive_search_is_remembered_for_five_minutes() {
    let Fixture { fake, dana, ops, chat, .. } = Fixture::with_messages(3);
    for _ in 0..5 {
        assert_contains(chat.me().await.unwrap_err().hint().unwrap(), "openid");
    }
    assert_eq!(chat.request_count(), 2);
    fake.post(&ops, &dana, "hi");
    advance_clock(ms(301_000)).await;
    assert_eq!(chat.me().await.unwrap(), dana);
}

#[tokio::test]
async fn transient_error_is_shared_but_not_remembered() {
    let Fixture { fake, dana, .. } = build_fixture();
    let chat = fake.builder(&dana).retry(Retry::off()).build().unwrap();
    fake.script([Fault::Status(503)]);
    let results = join_all((0..5).map(|_| chat.me())).await;
    assert!(results.iter().all(|result| result.as_ref().is_err_and(Error::is_transient)));
    assert_eq!((chat.me().await.unwrap(), chat.request_count()), (dana, 3));
}

#[tokio::test]
async fn send_response_identifies_the_user_after_an_inconclusive_search() {
    let Fixture { dana, ops, chat, .. } = Fixture::with_messages(0);
    assert_eq!(chat.me().await.unwrap_err().kind(), ErrorKind::NotFound);
    chat.send_message(build_send_request(&ops, "First")).await.unwrap();
    assert_eq!((chat.me().await.unwrap(), chat.request_count()), (dana, 3));
}

#[tokio::test]
async fn concurrent_calls_time_out_together() {
    let response = MockResponse::data(json!({})).with_delay(ms(20_000));
    let server = MockServer::start_scripted([response]).await;
    let chat = server.create_builder().deadline(ms(500)).build().unwrap();
    let started_at = Instant::now();
    for result in join_all((0..10).map(|_| chat.me())).await {
        assert_eq!(result.unwrap_err().kind(), ErrorKind::Timeout);
    }
    assert!(started_at.elapsed() < ms(950), "{:?}", started_at.elapsed());
}

#[tokio::test]
async fn each_caller_keeps_its_own_deadline() {
    for is_short_first in [true, false] {
        let Fixture { fake, dana, chat: long, .. } = build_fixture();
        let builder = fake.builder(&dana).credentials(long.credentials().unwrap().clone());
        let short = builder.deadline(ms(200)).build().unwrap();
        fake.script([Fault::Latency(ms(900))]);
        let clients = if is_short_first { [&short, &long] } else { [&long, &short] };
        let mut results = join_all(clients.map(Client::me)).await;
        let short_result = results.remove(if is_short_first { 0 } else { 1 });
        assert_eq!(short_result.unwrap_err().kind(), ErrorKind::Timeout);
        assert_eq!(results.remove(0).unwrap(), dana);
    }
}

#[tokio::test]
async fn lookup_completes_after_its_initiator_is_cancelled() {
    let Fixture { fake, dana, chat, .. } = build_fixture();
    fake.script([Fault::Latency(ms(300))]);
    let (cancelled, me) = tokio::join!(tokio::time::timeout(ms(50), chat.me()), chat.me());
    assert_eq!((cancelled.is_err(), me.unwrap(), chat.request_count()), (true, dana, 2));
}

#[tokio::test]
async fn login_identifies_a_user_who_has_never_posted() {
    let Fixture { fake, dana, chat, .. } = Fixture::with_messages(0);
    let directory = tempfile::tempdir().unwrap();
    let login = Login::from_json(&fake.desktop_client_file()).unwrap();
    let pending = login.save_to(directory.path().join("saved.json")).start().await.unwrap();
    let browser = reqwest::Client::builder().no_proxy().build().unwrap();
    let callback = browser.get(fake.allow_sign_in(pending.url(), &dana)).send();
    let signed_in = tokio::join!(callback, pending.finish()).1.unwrap();
    assert_eq!(signed_in.user.unwrap().email, dana.email);

    let restarted = chat.with_credentials(Credentials::from_file(signed_in.path).unwrap());
    assert_eq!((restarted.me().await.unwrap().user_id, chat.request_count()), (dana.user_id, 0));
}
