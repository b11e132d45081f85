//! Keyless domain-wide delegation.

use chatmcp::*;
use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::support::{
    mock_server::{EMPTY_SUCCESS, MockResponse, MockServer},
    oauth::*,
    *,
};

const SERVICE_ACCOUNT_EMAIL: &str = "service-account@project.iam.gserviceaccount.com";

fn build_sign_jwt_response() -> MockResponse {
    MockResponse::json(json!({"keyId": "k", "signedJwt": "a.b.c"}))
}

/// Returns credentials from a file whose `service_account_impersonation_url` points to `iam`.
fn build_impersonation_credentials(iam: &MockServer, source: Value) -> Credentials {
    let file = json!({
        "type": "impersonated_service_account",
        "service_account_impersonation_url": format!("{}/{SERVICE_ACCOUNT_EMAIL}:generateAccessToken", iam.url),
        "delegates": ["middle@project.iam.gserviceaccount.com"],
        "source_credentials": source,
    });
    Credentials::from_json(&file.to_string()).unwrap()
}

#[tokio::test]
async fn iam_signs_jwt_for_each_subject_with_one_source_token() {
    let (token_server, iam, server) = (
        start_token_server().await,
        MockServer::start_scripted([build_sign_jwt_response()]).await,
        MockServer::start_scripted([MockResponse::json(EMPTY_SUCCESS)]).await,
    );
    let (service_account, base) = (
        build_impersonation_credentials(&iam, build_user_file(&token_server.url)),
        server.build_client(),
    );
    let build_user_client =
        |n| base.with_credentials(service_account.clone().subject(format!("user{n}@example.com")));
    let calls =
        (0..10).map(|n| build_user_client(n).search_messages(build_empty_query()).into_future());
    assert!(join_all(calls).await.iter().all(Result::is_ok));
    assert_eq!(
        (token_server.get_request_count(), iam.get_header_values("authorization")),
        (11, vec!["Bearer minted-0".to_owned(); 10])
    );
    assert_eq!(token_server.get_requests()[1].parse_form()["assertion"], "a.b.c");

    let request = iam.get_requests()[0].parse_json();
    let claims: Value = request["payload"].as_str().unwrap().parse().unwrap();
    assert_eq!(
        request["delegates"],
        json!(["projects/-/serviceAccounts/middle@project.iam.gserviceaccount.com"])
    );
    assert_eq!(
        [&claims["iss"], &claims["aud"], &claims["scope"]],
        [SERVICE_ACCOUNT_EMAIL, "https://oauth2.googleapis.com/token", &scope::READ_ONLY.join(" ")]
    );
    assert!(claims["sub"].as_str().unwrap().starts_with("user"));
}

#[tokio::test]
async fn iam_401_refreshes_source_token_once_and_503_is_retried() {
    let (token_server, server) = (
        start_token_server().await,
        MockServer::start_scripted([MockResponse::json(EMPTY_SUCCESS)]).await,
    );
    for (responses, expect_success, expected_request_count) in [
        (
            vec![MockResponse::empty(401), MockResponse::empty(503), build_sign_jwt_response()],
            true,
            3,
        ),
        (vec![MockResponse::empty(401)], false, 2),
    ] {
        let iam = MockServer::start_scripted(responses).await;
        let chat = server.build_client().with_credentials(
            build_impersonation_credentials(&iam, build_key_file(&token_server.url))
                .subject("dana@example.com"),
        );
        assert_eq!(
            (chat.search_messages(build_empty_query()).await.is_ok(), iam.get_request_count()),
            (expect_success, expected_request_count)
        );
        assert_ne!(
            iam.get_header_values("authorization")[0],
            iam.get_header_values("authorization")[1]
        );
    }
}

#[tokio::test]
async fn missing_role_missing_delegation_and_deleted_user_are_distinguished() {
    use SignInProblem::*;
    let fixture = Fixture::with_messages(0);
    let build_user_client = |user: &str| {
        fixture
            .chat
            .with_credentials(Credentials::delegation(fixture.fake.delegation()).subject(user))
    };
    let get_sign_in_problem = async |user| {
        let error = build_user_client(user)
            .send_message(build_send_request(&fixture.ops, "hi"))
            .await
            .unwrap_err();
        assert!(!error.may_have_been_applied() && error.hint().is_some());
        (error.kind(), error.sign_in_problem().unwrap())
    };
    build_user_client("omar@example.com")
        .send_message(build_send_request(&fixture.ops, "hi"))
        .await
        .unwrap();
    assert!(fixture.fake.messages(&fixture.ops)[0].is_from(&fixture.omar));

    fixture.fake.delete_user(&fixture.omar);
    assert_eq!(
        get_sign_in_problem("omar@example.com").await,
        (ErrorKind::PermissionDenied, UserGone)
    );
    assert_eq!(
        get_sign_in_problem("nobody@example.com").await,
        (ErrorKind::PermissionDenied, UserGone)
    );
    fixture.fake.set_delegated_scopes(&scope::READ_ONLY);
    build_user_client("dana@example.com").search_messages(build_empty_query()).await.unwrap();
    assert_eq!(
        get_sign_in_problem("dana@example.com").await,
        (ErrorKind::PermissionDenied, MissingDelegation)
    );
    fixture.fake.set_signing_role(false);
    assert_eq!(get_sign_in_problem("dana@example.com").await, (ErrorKind::Config, MissingRole));
}

#[tokio::test]
async fn delegation_accepts_any_source_and_validates_settings_at_build() {
    let fixture = Fixture::with_messages(0);
    let origin = fixture.fake.endpoint().replace("/mcp/v1", "");
    let build_delegation = |account: &str, source| {
        Delegation::new(account, source).iam_endpoint(&origin).token_uri(format!("{origin}/token"))
    };
    let build = |delegation| {
        fixture
            .fake
            .builder(&fixture.dana)
            .credentials(Credentials::delegation(delegation).subject("omar@example.com"))
            .build()
    };
    let valid_delegation = build_delegation(
        "robot@fake.iam.gserviceaccount.com",
        fixture.fake.credentials(&fixture.dana),
    );
    build(valid_delegation.clone()).unwrap().search_messages(build_empty_query()).await.unwrap();
    assert_eq!(fixture.fake.requests()[0].caller.as_ref(), Some(&fixture.omar));

    assert_contains(
        build(build_delegation("no-domain", fixture.fake.credentials(&fixture.dana))).unwrap_err(),
        "not an email address",
    );
    assert_contains(
        build(build_delegation(SERVICE_ACCOUNT_EMAIL, Credentials::access_token(""))).unwrap_err(),
        "the source credentials",
    );
    assert_contains(
        build(valid_delegation.clone().iam_endpoint("http://example.test")).unwrap_err(),
        "must use https",
    );
    assert_contains(
        Client::builder()
            .credentials(Credentials::delegation(valid_delegation))
            .build()
            .unwrap_err(),
        "needs a subject",
    );
}

#[test]
fn from_env_accepts_impersonation_file_with_subject() {
    let (fixture, home) = (Fixture::with_messages(1), tempfile::TempDir::new().unwrap());
    std::fs::write(home.path().join("adc.json"), fixture.fake.impersonation_file()).unwrap();
    let mut doctor = build_cli_command("doctor", home.path());
    doctor
        .env("GOOGLE_APPLICATION_CREDENTIALS", "adc.json")
        .env("CHATMCP_ENDPOINT", fixture.fake.endpoint());
    assert_contains(parse_output(doctor.output()).1, "CHATMCP_SUBJECT");
    let (succeeded, report, _) =
        parse_output(doctor.env("CHATMCP_SUBJECT", "omar@example.com").output());
    assert!(
        succeeded
            && report.contains("keyless service account")
            && report.contains("acting as omar@"),
        "{report}"
    );
}
