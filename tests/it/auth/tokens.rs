//! Credentials and the token cache, against a loopback token server.

use std::sync::Arc;

use aws_lc_rs::signature::{KeyPair, RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use chatmcp::{testing::Fault, *};
use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::support::{
    mock_server::{EMPTY_SUCCESS, MockResponse, MockServer},
    oauth::*,
    *,
};

async fn start_server_and_client(credentials: Credentials) -> (MockServer, Client) {
    let server = MockServer::start_scripted([MockResponse::json(EMPTY_SUCCESS)]).await;
    let chat = server.create_builder().credentials(credentials).build().unwrap();
    (server, chat)
}

async fn run_hundred_searches(chat: &Client) -> Vec<Result<SearchMessagesResponse>> {
    join_all((0..100).map(|_| chat.search_messages(build_empty_query()).into_future())).await
}

fn build_service_account_credentials(token_server: &MockServer) -> Credentials {
    Credentials::service_account(
        ServiceAccountKey::from_json(&build_key_file(&token_server.url).to_string()).unwrap(),
    )
}

fn verify_jwt(jwt: &str) -> Value {
    let decode = |part: &str| BASE64_URL_SAFE_NO_PAD.decode(part).unwrap();
    let (signing_input, signature) = jwt.rsplit_once('.').unwrap();
    let key =
        UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, RSA_KEY_PAIR.public_key().as_ref());
    key.verify(signing_input.as_bytes(), &decode(signature)).unwrap();
    let [header, claims] = <[&str; 2]>::from(signing_input.split_once('.').unwrap())
        .map(|part| serde_json::from_slice::<Value>(&decode(part)).unwrap());
    assert_eq!(header, json!({"alg": "RS256", "typ": "JWT", "kid": "key-1"}));
    claims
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
async fn service_account_key_signs_valid_jwt_for_each_subject() {
    let token_server = MockServer::start(|captured, _| {
        MockResponse::json(
            json!({"access_token": verify_jwt(&captured.parse_form()["assertion"])["sub"], "expires_in": "3600"}),
        )
    });
    let (token_server, server) =
        (token_server.await, MockServer::start_scripted([MockResponse::json(EMPTY_SUCCESS)]).await);
    let (base, service_account) = (
        Client::builder().endpoint(&server.url).build().unwrap(),
        build_service_account_credentials(&token_server),
    );
    let users: Vec<_> = (0..20).map(|n| format!("user{n}@example.com")).collect();
    let clients: Vec<_> = users
        .iter()
        .map(|user| base.with_credentials(service_account.clone().subject(user)))
        .collect();
    let calls =
        clients.iter().zip(&users).cycle().take(60).map(|(chat, user)| {
            chat.search_messages(build_empty_query().sender(user)).into_future()
        });
    assert!(join_all(calls).await.iter().all(Result::is_ok));
    for captured in server.get_requests() {
        assert_eq!(
            captured.headers["authorization"],
            format!(
                "Bearer {}",
                captured.get_arguments()["searchParameters"]["sender"].as_str().unwrap()
            )
        );
    }
    assert_eq!((token_server.get_request_count(), base.request_count()), (20, 60));
    assert_eq!(
        base.search_messages(build_empty_query()).await.unwrap_err().kind(),
        ErrorKind::Config
    );

    let form = token_server.get_requests()[0].parse_form();
    let claims = verify_jwt(&form["assertion"]);
    assert_eq!(form["grant_type"], "urn:ietf:params:oauth:grant-type:jwt-bearer");
    assert_eq!(
        (&claims["iss"], &claims["aud"]),
        (
            &json!("service-account@project.iam.gserviceaccount.com"),
            &json!("https://oauth2.googleapis.com/token")
        )
    );
    let [issued_at, expires_at] = ["iat", "exp"].map(|claim| claims[claim].as_i64().unwrap());
    assert!(
        (jiff::Timestamp::now().as_second() - issued_at).abs() < 60
            && expires_at - issued_at == 3600
    );
}

#[tokio::test]
async fn service_account_requests_write_scope_only_for_writes() {
    let token_server = start_token_server().await;
    let dana = build_service_account_credentials(&token_server).subject("dana@example.com");
    let (_server, chat) = start_server_and_client(dana.clone()).await;
    for chat in
        [chat.clone(), chat.clone(), chat.with_credentials(dana.scopes([scope::MESSAGES_CREATE]))]
    {
        chat.search_messages(build_empty_query()).await.unwrap();
        chat.send_message(build_hello_request()).await.unwrap();
    }
    let requested_scopes: Vec<_> = token_server
        .get_requests()
        .iter()
        .map(|captured| verify_jwt(&captured.parse_form()["assertion"])["scope"].clone())
        .collect();
    let read_only = scope::READ_ONLY.join(" ");
    assert_eq!(
        requested_scopes,
        [&read_only, &format!("{read_only} {}", scope::MESSAGES_CREATE), scope::MESSAGES_CREATE]
    );
}

#[tokio::test]
async fn impersonation_error_is_distinguished_from_invalid_key() {
    for (code, description, kind, expected_message) in [
        (
            "unauthorized_client",
            "Client is unauthorized",
            ErrorKind::PermissionDenied,
            "dana@example.com cannot be impersonated",
        ),
        (
            "invalid_grant",
            "Invalid email or User ID",
            ErrorKind::PermissionDenied,
            "dana@example.com cannot be impersonated",
        ),
        (
            "invalid_grant",
            "The account has been deleted",
            ErrorKind::PermissionDenied,
            "no such user",
        ),
        (
            "invalid_request",
            r#"Invalid impersonation "sub" field"#,
            ErrorKind::PermissionDenied,
            "no such user",
        ),
        ("invalid_grant", "Invalid JWT Signature.", ErrorKind::Unauthenticated, "key is invalid"),
        (
            "invalid_grant",
            "Invalid JWT: Token must be a short-lived token",
            ErrorKind::Unauthenticated,
            "out of date",
        ),
    ] {
        let token_server = MockServer::start_scripted([build_oauth_error(code, description)]).await;
        let (_server, chat) = start_server_and_client(
            build_service_account_credentials(&token_server).subject("dana@example.com"),
        )
        .await;
        let error = chat.search_messages(build_empty_query()).await.unwrap_err();
        assert_eq!((error.kind(), token_server.get_request_count()), (kind, 1));
        assert_contains(error, expected_message);
    }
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
async fn quota_project_comes_from_builder_or_own_credentials_file() {
    let (token_server, server) = (
        start_token_server().await,
        MockServer::start_scripted([MockResponse::json(EMPTY_SUCCESS)]).await,
    );
    let mut file = build_user_file(&token_server.url);
    file["quota_project_id"] = json!("from-file");
    let builder =
        server.create_builder().credentials(Credentials::from_json(&file.to_string()).unwrap());
    let from_file = builder.clone().build().unwrap();
    for chat in [
        from_file.clone(),
        from_file.with_credentials(build_user_credentials(&token_server)),
        builder.quota_project("from-builder").build().unwrap(),
    ] {
        chat.search_messages(build_empty_query()).await.unwrap();
    }
    assert_eq!(server.get_header_values("x-goog-user-project"), ["from-file", "", "from-builder"]);
}

#[test]
fn invalid_credentials_configuration_is_rejected() {
    for (credentials, expected_message) in [
        (Credentials::access_token(" "), "empty"),
        (Credentials::access_token("a\r\nX-Injected: 1"), "space"),
        (Credentials::access_token("t").subject("dana@example.com"), "only a service account"),
        (Credentials::access_token("t").scopes(scope::ALL), "scopes"),
        (Credentials::refresh_token("id", "secret", ""), "refresh_token"),
    ] {
        assert_contains(
            create_builder("http://127.0.0.1:1/").credentials(credentials).build().unwrap_err(),
            expected_message,
        );
    }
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

#[test]
fn unusable_credentials_file_error_identifies_the_problem() {
    let build_file_with = |key: &str, value: &str| {
        let mut file = build_user_file("http://127.0.0.1:1/");
        file[key] = json!(value);
        file
    };
    for (file, expected_message, hint) in [
        (
            build_file_with("refresh_token", "1//0...wxyz"),
            "`refresh_token` is masked",
            "without masking",
        ),
        (
            build_file_with("client_secret", "GOCSPX-****abcd"),
            "`client_secret` is masked",
            "without masking",
        ),
        (
            json!({"access_token": "a", "refresh_token": "r", "expiry_date": 1}),
            "token file",
            "client_id",
        ),
        (json!({"type": "external_account"}), "workload identity", "google-cloud-auth"),
    ] {
        let error = Credentials::from_json(&file.to_string()).unwrap_err();
        assert_contains(&error, expected_message);
        assert_contains(error.hint().unwrap(), hint);
    }
}

#[tokio::test]
async fn me_returns_account_from_credentials_file() {
    let mut file = build_user_file("http://127.0.0.1:1/");
    file["account"] = json!("dana@example.com");
    let (server, chat) =
        start_server_and_client(Credentials::from_json(&file.to_string()).unwrap()).await;
    assert_eq!(
        (chat.me().await.unwrap().email.as_str(), server.get_request_count()),
        ("dana@example.com", 0)
    );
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

#[test]
fn damaged_key_file_error_names_the_damage() {
    let file = build_key_file("http://127.0.0.1:1/").to_string();
    let encoded_twice = json!(file).to_string();
    for (json, expected) in [
        (file.replace("\\n", " "), "line breaks"),
        (file.replace("\\n", ""), "line breaks"),
        (encoded_twice.trim_matches('"').to_owned(), "JSON-encoded twice"),
        (encoded_twice, "JSON-encoded twice"),
    ] {
        assert_contains(Credentials::from_json(&json).unwrap_err(), expected);
    }
}

#[test]
fn other_universe_domain_needs_a_token_uri() {
    let build_files = |token_uri| {
        let url = "https://iam.example.test/v1/projects/-/serviceAccounts/a@example.com:generateAccessToken";
        let user = build_user_file(token_uri);
        let impersonated = json!({"type": "impersonated_service_account", "service_account_impersonation_url": url, "source_credentials": user});
        [user, build_key_file(token_uri), impersonated]
    };
    for (domain, token_uri, is_accepted) in [
        ("example.test", "", false),
        ("example.test", "https://example.test/token", true),
        ("googleapis.com", "", true),
    ] {
        for mut file in build_files(token_uri) {
            file["universe_domain"] = json!(domain);
            let error = Credentials::from_json(&file.to_string()).err();
            assert_eq!(error.is_none(), is_accepted, "{error:?}");
            error.iter().for_each(|error| assert_contains(error, "universe_domain"));
        }
    }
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
