//! Credentials files, and the settings that they carry.

use chatmcp::*;
use serde_json::json;

use super::tokens::start_server_and_client;
use crate::support::{
    mock_server::{EMPTY_SUCCESS, MockResponse, MockServer},
    oauth::*,
    *,
};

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
