//! Which claims of an ID token are trusted, and which credentials count as the same.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use chatmcp::{Client, Credentials, OAuthClient, scope};
use serde_json::json;

use crate::support::{
    mock_server::{MockResponse, MockServer},
    oauth::{build_client_file, build_user_file},
    *,
};

#[tokio::test]
async fn email_is_trusted_only_if_it_is_verified() {
    for (mut claims, expected) in [
        (json!({"email_verified": true}), "a@example.com"),
        (json!({"email_verified": "true"}), "a@example.com"),
        (json!({"email_verified": false}), ""),
        (json!({"email_verified": "false"}), ""),
        (json!({}), ""),
    ] {
        (claims["sub"], claims["email"]) = (json!("7"), json!("a@example.com"));
        let id_token = format!("e30.{}.", BASE64_URL_SAFE_NO_PAD.encode(claims.to_string()));
        let response = MockResponse::json(json!({"refresh_token": "r", "id_token": id_token}));
        let server = MockServer::start_scripted([response]).await;
        let oauth = OAuthClient::from_json(&build_client_file(&server.url).to_string()).unwrap();
        let oauth = oauth.redirect_uri("http://127.0.0.1:1");

        let (_, pending) = oauth.start(scope::IDENTITY).unwrap();
        let callback = format!("code=c&state={}", json!(pending)["state"].as_str().unwrap());
        let grant = oauth.finish(pending, &callback).await.unwrap();
        assert_eq!(grant.user.unwrap().email, expected, "{claims}");
    }
}

#[tokio::test]
async fn hosted_domain_comes_from_the_id_token_and_not_from_the_email() {
    let Fixture { fake, dana, omar, .. } = Fixture::with_messages(0);
    fake.set_hosted_domain(&dana, "example.com");
    let oauth = OAuthClient::from_json(&fake.web_client_file("https://app.example.com/")).unwrap();
    for (user, expected) in [(dana, Some("example.com")), (omar, None)] {
        let (url, pending) = oauth.start(scope::IDENTITY).unwrap();
        let grant = oauth.finish(pending, &fake.allow_sign_in(&url, &user)).await.unwrap();
        assert_eq!(grant.hosted_domain.as_deref(), expected);
    }
}

#[test]
fn unexpanded_variable_is_not_accepted_as_a_secret() {
    for text in ["${CHAT_TOKEN}", "%CHAT_TOKEN%", "$CHAT_TOKEN", "${env:T}", "$env:T", "$(cat t)"] {
        for credentials in
            [Credentials::access_token(text), Credentials::refresh_token("id", "secret", text)]
        {
            let error = Client::builder().credentials(credentials).build().unwrap_err();
            assert_contains(error, "unexpanded variable");
        }
    }
}

#[test]
fn unexpanded_variable_in_the_environment_is_named() {
    let home = tempfile::TempDir::new().unwrap();
    for (name, value) in [
        ("CHATMCP_ACCESS_TOKEN", "%CHAT_TOKEN%"),
        ("CHATMCP_CONFIG_DIR", "${HOME}/chat"),
        ("GOOGLE_APPLICATION_CREDENTIALS", r"%APPDATA%\key.json"),
        ("GOOGLE_CLOUD_QUOTA_PROJECT", "$PROJECT"),
    ] {
        let output = build_cli_command("doctor", home.path()).env(name, value).output();
        assert_contains(parse_output(output).1, &format!("{name} holds an unexpanded variable"));
    }
}

#[test]
fn credentials_have_the_same_source_only_if_their_contents_and_subject_match() {
    let load = |url| Credentials::from_json(&build_user_file(url).to_string()).unwrap();
    let first = load("http://127.0.0.1:1/");
    assert!(first.has_same_source(&load("http://127.0.0.1:1/")));
    assert!(!first.has_same_source(&load("http://127.0.0.1:2/")));
    assert!(!first.has_same_source(&first.clone().subject("dana@example.com")));
    assert!(!Credentials::access_token("a").has_same_source(&Credentials::access_token("b")));
}
