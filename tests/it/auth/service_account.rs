//! A service account with a key file.

use aws_lc_rs::signature::{KeyPair, RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use chatmcp::*;
use futures_util::future::join_all;
use serde_json::{Value, json};

use super::tokens::{build_service_account_credentials, start_server_and_client};
use crate::support::{
    mock_server::{EMPTY_SUCCESS, MockResponse, MockServer},
    oauth::*,
    *,
};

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
