//! Token servers and credential files.

use std::sync::LazyLock;

use aws_lc_rs::{
    encoding::AsDer,
    rsa::{KeyPair, KeySize},
};
use base64::prelude::{BASE64_STANDARD, Engine};
use chatmcp::Credentials;
use serde_json::{Value, json};

use super::mock_server::{MockResponse, MockServer};

pub const CLIENT_SECRET: &str = "GOCSPX-client-secret";
pub const REFRESH_TOKEN: &str = "1//refresh-secret";

/// Generated on each run, so that the repository contains no private key.
pub static RSA_KEY_PAIR: LazyLock<KeyPair> =
    LazyLock::new(|| KeyPair::generate(KeySize::Rsa2048).unwrap());

pub fn build_token_response(index: usize, expires_in: u64) -> MockResponse {
    MockResponse::json(
        json!({"access_token": format!("minted-{index}"), "expires_in": expires_in, "token_type": "Bearer"}),
    )
}

pub fn build_oauth_error(code: &str, description: &str) -> MockResponse {
    MockResponse::json(json!({"error": code, "error_description": description})).with_status(400)
}

/// Starts a server that issues the access tokens `minted-0`, `minted-1` and so on.
pub async fn start_token_server() -> MockServer {
    MockServer::start(|_, index| build_token_response(index, 3600)).await
}

pub fn build_user_file(token_uri: &str) -> Value {
    json!({
        "type": "authorized_user",
        "client_id": "app.apps.googleusercontent.com",
        "client_secret": CLIENT_SECRET,
        "refresh_token": REFRESH_TOKEN,
        "token_uri": token_uri,
    })
}

pub fn build_user_credentials(token_server: &MockServer) -> Credentials {
    Credentials::from_json(&build_user_file(&token_server.url).to_string()).unwrap()
}

pub fn build_client_file(token_uri: &str) -> Value {
    json!({"installed": {
        "client_id": "app.apps.googleusercontent.com",
        "client_secret": CLIENT_SECRET,
        "auth_uri": "http://127.0.0.1:1/auth",
        "token_uri": token_uri,
    }})
}

pub fn build_key_file(token_uri: &str) -> Value {
    let der = BASE64_STANDARD.encode(RSA_KEY_PAIR.as_der().unwrap().as_ref());
    json!({
        "type": "service_account",
        "client_email": "service-account@project.iam.gserviceaccount.com",
        "private_key_id": "key-1",
        "private_key": format!("-----BEGIN PRIVATE KEY-----\n{der}\n-----END PRIVATE KEY-----\n"),
        "token_uri": token_uri,
    })
}
