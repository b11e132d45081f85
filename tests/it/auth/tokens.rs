//! Refreshing and caching access tokens, against a loopback token server.

use std::sync::Arc;

use chatmcp::{testing::Fault, *};
use futures_util::future::join_all;
use serde_json::json;

use crate::support::{
    mock_server::{EMPTY_SUCCESS, MockResponse, MockServer},
    oauth::*,
    *,
};

pub async fn start_server_and_client(credentials: Credentials) -> (MockServer, Client) {
    let server = MockServer::start_scripted([MockResponse::json(EMPTY_SUCCESS)]).await;
    let chat = server.create_builder().credentials(credentials).build().unwrap();
    (server, chat)
}

async fn run_hundred_searches(chat: &Client) -> Vec<Result<SearchMessagesResponse>> {
    join_all((0..100).map(|_| chat.search_messages(build_empty_query()).into_future())).await
}

pub fn build_service_account_credentials(token_server: &MockServer) -> Credentials {
    Credentials::service_account(
        ServiceAccountKey::from_json(&build_key_file(&token_server.url).to_string()).unwrap(),
    )
}

#[tokio::test]
async fn concurrent_calls_with_expired_token_share_one_refresh() {
    let token_server = MockServer::start_scripted([
        build_token_response(0, 0),
        build_token_response(1, 3600).with_delay(ms(30)),
    ])
    .await;
    let (server, chat) = start_server_and_client(build_user_credentials(&token_server)).await;
    chat.search_messages(build_empty_query()).await.unwrap();
    assert!(run_hundred_searches(&chat).await.iter().all(Result::is_ok));
    assert_eq!(
        (token_server.get_request_count(), &server.get_header_values("authorization")[1..]),
        (2, &vec!["Bearer minted-1".to_owned(); 100][..])
    );

    let form = token_server.get_requests()[0].parse_form();
    let sent = ["grant_type", "refresh_token", "client_secret"].map(|key| form[key].as_str());
    assert_eq!(sent, ["refresh_token", REFRESH_TOKEN, CLIENT_SECRET]);
}

#[tokio::test]
async fn token_is_refreshed_before_expiry() {
    let token_server = MockServer::start(|_, n| build_token_response(n, 1)).await;
    let (server, chat) = start_server_and_client(build_user_credentials(&token_server)).await;
    chat.search_messages(build_empty_query()).await.unwrap();
    tokio::time::sleep(ms(600)).await;
    chat.search_messages(build_empty_query()).await.unwrap();
    assert_eq!(server.get_header_values("authorization"), ["Bearer minted-0", "Bearer minted-1"]);
}

#[tokio::test]
async fn invalid_grant_error_is_shared_and_not_retried_until_next_call() {
    let token_server = MockServer::start_scripted([
        build_oauth_error("invalid_grant", "Token has been expired or revoked.").with_delay(ms(30)),
        build_token_response(1, 3600),
    ])
    .await;
    let (_server, chat) = start_server_and_client(build_user_credentials(&token_server)).await;
    for result in run_hundred_searches(&chat).await {
        let error = result.unwrap_err();
        assert_eq!(
            (error.kind(), error.reason()),
            (ErrorKind::Unauthenticated, Some("invalid_grant"))
        );
        assert_contains(error.hint().unwrap(), "seven days");
    }
    assert_eq!(token_server.get_request_count(), 1);
    chat.search_messages(build_empty_query()).await.unwrap();
}

#[tokio::test]
async fn transient_token_server_error_is_retried_even_for_send() {
    let token_server = MockServer::start_scripted([
        MockResponse::empty(503),
        MockResponse::close_connection(),
        build_token_response(0, 3600).with_delay(ms(10_000)),
        build_token_response(1, 3600),
    ])
    .await;
    let server = MockServer::start_scripted([MockResponse::json(EMPTY_SUCCESS)]).await;
    let chat = server
        .create_builder()
        .credentials(build_user_credentials(&token_server))
        .attempt_timeout(ms(300))
        .build()
        .unwrap();
    chat.send_message(build_hello_request()).await.unwrap();
    assert_eq!(server.get_header_values("authorization"), ["Bearer minted-1"]);
}

#[tokio::test]
async fn token_refresh_completes_after_initiator_is_cancelled() {
    let token_server =
        MockServer::start_scripted([build_token_response(0, 3600).with_delay(ms(200))]).await;
    let (_server, chat) = start_server_and_client(build_user_credentials(&token_server)).await;
    let cancelled = tokio::time::timeout(ms(20), chat.search_messages(build_empty_query()));
    let (cancelled, concurrent) =
        tokio::join!(cancelled, chat.search_messages(build_empty_query()).into_future());
    assert!(cancelled.is_err() && concurrent.is_ok() && token_server.get_request_count() == 1);
}

#[tokio::test]
async fn http_401_causes_one_shared_refresh_and_one_retry() {
    let token_server = start_token_server().await;
    let server =
        MockServer::start_scripted([MockResponse::tool_error("no", json!(null)).with_status(401)])
            .await;
    let error = server
        .create_builder()
        .credentials(build_user_credentials(&token_server))
        .build()
        .unwrap()
        .send_message(build_hello_request())
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unauthenticated);
    assert_eq!(server.get_header_values("authorization"), ["Bearer minted-0", "Bearer minted-1"]);

    let token_server = start_token_server().await;
    let rejecting_server = MockServer::start(|captured, _| {
        MockResponse::json(EMPTY_SUCCESS)
            .with_status(if captured.headers["authorization"].ends_with('0') { 401 } else { 200 })
    })
    .await;
    assert!(
        run_hundred_searches(
            &rejecting_server
                .create_builder()
                .credentials(build_user_credentials(&token_server))
                .build()
                .unwrap()
        )
        .await
        .iter()
        .all(Result::is_ok)
    );
    assert_eq!(token_server.get_request_count(), 2);
}

#[tokio::test]
async fn token_expiry_mid_stream_loses_no_message() {
    let fixture = Fixture::with_messages(120);
    fixture.fake.script([Fault::None, Fault::ExpiredToken]);
    assert_eq!(
        collect_bodies(fixture.chat.list_messages(&fixture.ops).items()).await,
        build_descending_bodies(120)
    );
    let requests = fixture.fake.requests();
    assert_eq!((requests.len(), &requests[1].arguments), (4, &requests[2].arguments));
}

#[tokio::test]
async fn gcp_auth_provider_supplies_tokens() {
    let token_server = start_token_server().await;
    let provider =
        gcp_auth::CustomServiceAccount::from_json(&build_key_file(&token_server.url).to_string())
            .unwrap();
    let (server, chat) =
        start_server_and_client(Credentials::token_provider(Arc::new(provider))).await;
    chat.search_messages(build_empty_query()).await.unwrap();
    assert_eq!(server.get_header_values("authorization"), ["Bearer minted-0"]);
}

#[tokio::test]
async fn custom_credentials_error_is_exposed_as_source() {
    let (_server, chat) = start_server_and_client(Credentials::from_fn(|| async {
        Err::<AccessToken, _>("vault sealed")
    }))
    .await;
    let error = chat.search_messages(build_empty_query()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unauthenticated);
    assert_eq!(std::error::Error::source(&error).unwrap().to_string(), "vault sealed");
}

#[tokio::test]
async fn unexpired_token_is_used_during_token_server_outage() {
    for (outage, is_used) in [
        (MockResponse::empty(503), true),
        (build_token_response(1, 3600).with_delay(ms(20_000)), true),
        (build_oauth_error("invalid_grant", "Revoked"), false),
    ] {
        let token_server = MockServer::start_scripted([
            build_token_response(0, if is_used { 6 } else { 2 }),
            outage,
        ])
        .await;
        let (server, chat) = start_server_and_client(build_user_credentials(&token_server)).await;
        chat.search_messages(build_empty_query()).await.unwrap();
        tokio::time::sleep(ms(if is_used { 3050 } else { 1050 })).await;
        assert_eq!(chat.search_messages(build_empty_query()).await.is_ok(), is_used);
        assert!(
            token_server.get_request_count() > 1
                && server
                    .get_header_values("authorization")
                    .iter()
                    .all(|header| header == "Bearer minted-0")
        );
    }
}

#[tokio::test]
async fn token_server_internal_errors_are_retried_under_any_status() {
    for (code, status) in
        [("internal_failure", 400), ("server_error", 401), ("temporarily_unavailable", 200)]
    {
        let token_server = MockServer::start_scripted([
            build_oauth_error(code, "").with_status(status),
            build_token_response(1, 3600),
        ])
        .await;
        start_server_and_client(build_user_credentials(&token_server))
            .await
            .1
            .search_messages(build_empty_query())
            .await
            .unwrap();
    }
}

#[tokio::test]
async fn session_policy_error_is_distinguished_from_expired_sign_in() {
    for (subtype, problem, hint) in [
        (json!("invalid_rapt"), SignInProblem::SessionPolicy, "session policy"),
        (json!("rapt_required"), SignInProblem::SessionPolicy, "session policy"),
        (json!(null), SignInProblem::Expired, "seven days"),
    ] {
        let token_server = MockServer::start_scripted([MockResponse::json(
            json!({"error": "invalid_grant", "error_subtype": subtype}),
        )
        .with_status(400)])
        .await;
        let error = start_server_and_client(build_user_credentials(&token_server))
            .await
            .1
            .search_messages(build_empty_query())
            .await
            .unwrap_err();
        assert_eq!(
            (error.kind(), error.sign_in_problem()),
            (ErrorKind::Unauthenticated, Some(problem))
        );
        assert_contains(error.hint().unwrap(), hint);
    }
}

#[tokio::test]
async fn failed_token_request_of_a_gcp_auth_provider_is_transient() {
    let token_server = MockServer::start_scripted([MockResponse::empty(503)]).await;
    let key = build_key_file(&token_server.url).to_string();
    let provider = Arc::new(gcp_auth::CustomServiceAccount::from_json(&key).unwrap());
    let builder = create_builder("http://127.0.0.1:1/").retry(Retry::off());
    let chat = builder.credentials(Credentials::token_provider(provider)).build().unwrap();
    let error = chat.search_messages(build_empty_query()).await.unwrap_err();
    assert_eq!((error.kind(), error.is_transient()), (ErrorKind::Unavailable, true));
}

#[tokio::test]
async fn status_401_inside_http_200_evicts_the_token_and_does_not_resend() {
    let token_server = start_token_server().await;
    let rejection = MockResponse::tool_error("No.", json!({"code": 401}));
    let server = MockServer::start_scripted([rejection, MockResponse::json(EMPTY_SUCCESS)]).await;
    let chat = server.build_client().with_credentials(build_user_credentials(&token_server));
    assert_eq!(
        chat.send_message(build_hello_request()).await.unwrap_err().kind(),
        ErrorKind::Unauthenticated
    );
    chat.send_message(build_hello_request()).await.unwrap();
    assert_eq!(server.get_header_values("authorization"), ["Bearer minted-0", "Bearer minted-1"]);
}

#[tokio::test]
async fn only_the_first_call_waits_for_a_hanging_refresh_and_none_misses_its_deadline() {
    let hanging = build_token_response(1, 3600).with_delay(ms(60_000));
    let token_server = MockServer::start_scripted([build_token_response(0, 8), hanging]).await;
    let server = MockServer::start_scripted([MockResponse::json(EMPTY_SUCCESS)]).await;
    let builder = server.create_builder().credentials(build_user_credentials(&token_server));
    let (chat, short_deadline) =
        (builder.clone().build().unwrap(), builder.deadline(ms(1500)).build().unwrap());
    chat.search_messages(build_empty_query()).await.unwrap();
    tokio::time::sleep(ms(4050)).await;
    short_deadline.search_messages(build_empty_query()).await.unwrap();
    // The token is usable for about 2.4 s more, so two calls that each waited 2 s would fail.
    for _ in 0..5 {
        tokio::time::timeout(ms(1900), chat.search_messages(build_empty_query()))
            .await
            .unwrap()
            .unwrap();
    }
    assert_eq!(token_server.get_request_count(), 2);
}

#[tokio::test]
async fn revoked_grant_is_cached_for_a_limited_time() {
    let revoked = build_oauth_error("invalid_grant", "Token has been expired or revoked.");
    let responses = [revoked.clone(), revoked, build_token_response(0, 3600)];
    let token_server = MockServer::start_scripted(responses).await;
    let (_server, chat) = start_server_and_client(build_user_credentials(&token_server)).await;
    for _ in 0..200 {
        let error = chat.search_messages(build_empty_query()).await.unwrap_err();
        assert_eq!(error.sign_in_problem(), Some(SignInProblem::Expired));
    }
    assert_eq!(token_server.get_request_count(), 2);
    tokio::time::pause();
    tokio::time::advance(ms(30_000)).await;
    tokio::time::resume();
    chat.search_messages(build_empty_query()).await.unwrap();
}

#[tokio::test]
async fn panic_in_a_token_source_fails_one_call_and_not_the_next() {
    let is_first = std::sync::atomic::AtomicBool::new(true);
    let (_server, chat) = start_server_and_client(Credentials::from_fn(move || {
        assert!(!is_first.swap(false, std::sync::atomic::Ordering::Relaxed), "scripted panic");
        async { Ok::<_, Error>(AccessToken::new("token")) }
    }))
    .await;
    assert_eq!(
        chat.search_messages(build_empty_query()).await.unwrap_err().kind(),
        ErrorKind::Unavailable
    );
    chat.search_messages(build_empty_query()).await.unwrap();
}

#[tokio::test]
async fn admin_policy_on_a_users_refresh_is_not_fixed_by_signing_in() {
    let token_server =
        MockServer::start_scripted([build_oauth_error("admin_policy_enforced", "")]).await;
    let (_server, chat) = start_server_and_client(build_user_credentials(&token_server)).await;
    let error = chat.search_messages(build_empty_query()).await.unwrap_err();
    assert_contains(error.hint().unwrap(), "Only the Workspace administrator");
    assert_eq!(
        (error.kind(), error.sign_in_problem()),
        (ErrorKind::PermissionDenied, Some(SignInProblem::AdminPolicy))
    );
}

#[tokio::test]
async fn http2_only_does_not_apply_to_the_token_server() {
    let fixture = Fixture::with_messages(0);
    let token = fixture.fake.access_token(&fixture.dana);
    let http1_server =
        MockServer::start_scripted([MockResponse::json(json!({"access_token": token}))]).await;
    let builder =
        fixture.fake.builder(&fixture.dana).credentials(build_user_credentials(&http1_server));
    builder.http2_only().build().unwrap().list_messages(&fixture.ops).await.unwrap();
}
