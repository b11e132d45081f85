//! `Login`, with the test acting as the browser.

use std::{collections::HashMap, fs};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use chatmcp::{ErrorKind, Login, PendingLogin, scope};
use serde_json::json;
use tempfile::TempDir;

use crate::support::{
    mock_server::{EMPTY_SUCCESS, MockResponse, MockServer},
    oauth::*,
    *,
};

fn build_login(token_server: &MockServer, directory: &TempDir) -> Login {
    Login::from_json(&build_client_file(&token_server.url).to_string())
        .unwrap()
        .save_to(directory.path().join("new/sign-in.json"))
}

fn parse_query(pending: &PendingLogin) -> HashMap<String, String> {
    url::Url::parse(pending.url()).unwrap().query_pairs().into_owned().collect()
}

async fn fetch_status(url: String) -> u16 {
    reqwest::Client::builder()
        .no_proxy()
        .build()
        .unwrap()
        .get(url)
        .send()
        .await
        .unwrap()
        .status()
        .as_u16()
}

#[tokio::test]
async fn login_saves_usable_credentials_with_owner_only_permissions() {
    let token_response = json!({"access_token": "first", "refresh_token": REFRESH_TOKEN, "scope": scope::READ_ONLY[..3].join(" ")});
    let (token_server, directory) = (
        MockServer::start_scripted([
            MockResponse::json(token_response),
            build_token_response(1, 3600),
        ])
        .await,
        TempDir::new().unwrap(),
    );
    let pending = build_login(&token_server, &directory).start().await.unwrap();
    let query = parse_query(&pending);
    let (redirect_uri, state) = (&query["redirect_uri"], &query["state"]);
    let browser = async {
        let _idle_connection =
            tokio::net::TcpStream::connect(redirect_uri.trim_start_matches("http://"))
                .await
                .unwrap();
        let mut statuses = Vec::new();
        for path in [
            "/favicon.ico",
            "/",
            "/?code=stolen&state=wrong",
            "/?error=access_denied",
            &format!("/?code=4%2Fgood&state={state}"),
        ] {
            statuses.push(fetch_status(format!("{redirect_uri}{path}")).await);
        }
        statuses
    };
    let (statuses, signed_in) = tokio::join!(browser, tokio::spawn(pending.finish()));
    let signed_in = signed_in.unwrap().unwrap();
    assert_eq!(statuses, [404, 400, 400, 400, 200]);
    assert_eq!(signed_in.missing_scopes, [scope::READ_STATE_READONLY]);

    let form = token_server.get_requests()[0].parse_form();
    let digest =
        aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, form["code_verifier"].as_bytes());
    assert_eq!(
        (&query["code_challenge"], &*query["code_challenge_method"]),
        (&BASE64_URL_SAFE_NO_PAD.encode(digest), "S256")
    );
    assert_eq!(
        (&*form["code"], &form["redirect_uri"], &query["scope"]),
        ("4/good", redirect_uri, &(scope::READ_ONLY.join(" ") + " openid email"))
    );

    let saved: serde_json::Value = fs::read_to_string(&signed_in.path).unwrap().parse().unwrap();
    assert_eq!(
        (saved, fs::read_dir(directory.path().join("new")).unwrap().count()),
        (build_user_file(&token_server.url), 1)
    );
    #[cfg(unix)]
    assert_eq!(
        std::os::unix::fs::MetadataExt::mode(&fs::metadata(&signed_in.path).unwrap()) & 0o777,
        0o600
    );

    let server = MockServer::start_scripted([MockResponse::json(EMPTY_SUCCESS)]).await;
    server
        .build_client()
        .with_credentials(signed_in.credentials)
        .search_messages(build_empty_query())
        .await
        .unwrap();
    assert_eq!(server.get_header_values("authorization"), ["Bearer minted-1"]);
}

#[tokio::test]
async fn wrong_state_denial_or_missing_refresh_token_saves_no_file() {
    for (callback_query, kind, expected_message, token_request_count) in [
        ("code=stolen&state=wrong", ErrorKind::Timeout, "wrong `state`", 0),
        ("error=access_denied&state=$STATE", ErrorKind::PermissionDenied, "access_denied", 0),
        ("code=good&state=$STATE", ErrorKind::Unauthenticated, "no refresh token", 1),
    ] {
        let (token_server, directory) = (start_token_server().await, TempDir::new().unwrap());
        let pending =
            build_login(&token_server, &directory).deadline(ms(2000)).start().await.unwrap();
        let query = parse_query(&pending);
        let browser = fetch_status(format!(
            "{}/?{}",
            query["redirect_uri"],
            callback_query.replace("$STATE", &query["state"])
        ));
        let error = tokio::join!(browser, pending.finish()).1.unwrap_err();
        assert_eq!((error.kind(), token_server.get_request_count()), (kind, token_request_count));
        assert_contains(error, expected_message);
        assert_eq!(fs::read_dir(directory.path().join("new")).unwrap().count(), 0);
    }
}

/// Runs `chatmcp login` with `flags` to completion. Returns the scopes that it requested.
async fn run_login_example(home: &TempDir, flags: &[&str]) -> String {
    use tokio::io::AsyncBufReadExt;

    let token_server = MockServer::start_scripted([MockResponse::json(
        json!({"access_token": "t", "refresh_token": REFRESH_TOKEN}),
    )])
    .await;
    fs::write(home.path().join("client.json"), build_client_file(&token_server.url).to_string())
        .unwrap();
    let mut command = tokio::process::Command::from(build_cli_command("login", home.path()));
    let mut child = command
        .args(["client.json", "--no-browser"])
        .args(flags)
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let mut lines = tokio::io::BufReader::new(child.stderr.take().unwrap()).lines();
    let line = lines.next_line().await.unwrap().unwrap();
    let query: HashMap<_, _> = url::Url::parse(line.rsplit(' ').next().unwrap())
        .unwrap()
        .query_pairs()
        .into_owned()
        .collect();
    fetch_status(format!("{}/?code=c&state={}", query["redirect_uri"], query["state"])).await;
    assert!(child.wait().await.unwrap().success());
    query["scope"].clone()
}

#[tokio::test]
async fn login_example_prints_url_and_saves_to_default_path() {
    let home = TempDir::new().unwrap();
    let scopes = run_login_example(&home, &["--write"]).await;
    assert_eq!(scopes, scope::ALL.join(" ") + " openid email");
    assert!(home.path().join(".config/chatmcp/credentials.json").is_file());
}

#[tokio::test]
async fn login_example_requests_the_scope_of_each_allowed_tool_once() {
    let flags = ["--allow", "add_reaction", "--allow", "search_messages"];
    let scopes = run_login_example(&TempDir::new().unwrap(), &flags).await;
    let read_scopes = scope::READ_ONLY.join(" ");
    assert_eq!(scopes, format!("{read_scopes} {} openid email", scope::REACTIONS_CREATE));
}

#[tokio::test]
async fn web_client_requires_registered_loopback_redirect_uri() {
    let (fake, directory) = (chatmcp::testing::FakeChat::demo(), TempDir::new().unwrap());
    let build_login = |uri: &str| {
        Login::from_json(&fake.web_client_file(uri))
            .unwrap()
            .save_to(directory.path().join("a.json"))
    };
    assert_contains(
        build_login("https://app.example.com/back").start().await.unwrap_err(),
        "web client",
    );

    // No other test binds this IP address, so the port stays free after the listener is dropped.
    let socket_address = std::net::TcpListener::bind("127.0.0.77:0").unwrap().local_addr().unwrap();
    let uri = format!("http://{socket_address}/back");
    assert_contains(build_login(&uri).port(1).start().await.unwrap_err(), "on port 1");
    let pending = build_login(&uri).start().await.unwrap();
    assert_eq!(parse_query(&pending)["redirect_uri"], uri);
    let browser = fetch_status(fake.allow_sign_in(pending.url(), &fake.demo_user()));
    assert!(tokio::join!(browser, pending.finish()).1.unwrap().path.is_file());
}

#[test]
fn login_example_in_demo_mode_writes_no_file() {
    let home = TempDir::new().unwrap();
    let (succeeded, _, stderr) =
        parse_output(build_cli_command("login", home.path()).arg("--demo").output());
    assert!(succeeded && stderr.contains("user is maya@example.com"), "{stderr}");
    assert_eq!(fs::read_dir(home.path()).unwrap().count(), 0);
}
