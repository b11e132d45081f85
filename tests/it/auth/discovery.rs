//! Credential discovery by `from_env`, tested by running `chatmcp doctor` in an isolated
//! environment.

use std::{fs, path::Path};

use serde_json::json;
use tempfile::TempDir;

use crate::support::{
    mock_server::{MockResponse, MockServer},
    oauth::*,
    *,
};

const SAVED_CREDENTIALS_PATH: &str = ".config/chatmcp/credentials.json";
const GCLOUD_CREDENTIALS_PATH: &str = ".config/gcloud/application_default_credentials.json";

struct TestEnvironment {
    home: TempDir,
    chat_server: MockServer,
    /// Returns the refresh token as the access token, which identifies the file that was used.
    token_server: MockServer,
}

impl TestEnvironment {
    async fn new() -> Self {
        let chat_server = MockServer::start_scripted([MockResponse::result(
            json!({"structuredContent": {}, "tools": []}),
        )])
        .await;
        let echo_refresh_token = |captured: &mock_server::CapturedRequest, _| {
            MockResponse::json(
                json!({"access_token": captured.parse_form().get("refresh_token").map_or("delegated", |token| token)}),
            )
        };
        Self {
            home: TempDir::new().unwrap(),
            chat_server,
            token_server: MockServer::start(echo_refresh_token).await,
        }
    }

    fn write_file(&self, path: &str, contents: impl AsRef<[u8]>) {
        let path = self.home.path().join(path);
        fs::create_dir_all(Path::parent(&path).unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    fn build_user_json(&self, name: &str) -> String {
        format!("{:#}", build_user_file(&self.token_server.url)).replace(REFRESH_TOKEN, name)
    }

    /// Runs `doctor` with `variables`. Returns the access token that it sent, or its output if it
    /// sent none.
    async fn discover_token(&self, variables: &[(&str, &str)]) -> Result<String, String> {
        let mut doctor = build_cli_command("doctor", self.home.path());
        doctor.env("CHATMCP_ENDPOINT", &self.chat_server.url).envs(variables.iter().copied());
        let initial_request_count = self.chat_server.get_request_count();
        let (succeeded, report, _) =
            parse_output(tokio::process::Command::from(doctor).output().await);
        let token = self
            .chat_server
            .get_header_values("authorization")
            .get(initial_request_count)
            .map(|header| header.replace("Bearer ", ""));
        assert_eq!(succeeded, token.is_some(), "{report}");
        token.ok_or(report)
    }
}

#[tokio::test]
async fn credential_sources_follow_precedence_and_ignore_blank_variables() {
    let environment = TestEnvironment::new().await;
    assert_contains(environment.discover_token(&[]).await.unwrap_err(), "set CHATMCP_ACCESS_TOKEN");
    environment.write_file(GCLOUD_CREDENTIALS_PATH, environment.build_user_json("gcloud"));
    assert_eq!(environment.discover_token(&[]).await.unwrap(), "gcloud");
    environment.write_file(
        "sdk/application_default_credentials.json",
        environment.build_user_json("moved"),
    );
    assert_eq!(environment.discover_token(&[("CLOUDSDK_CONFIG", "sdk")]).await.unwrap(), "moved");
    environment.write_file(SAVED_CREDENTIALS_PATH, environment.build_user_json("saved"));
    assert_eq!(
        environment
            .discover_token(&[
                ("GOOGLE_APPLICATION_CREDENTIALS", ""),
                ("CHATMCP_ACCESS_TOKEN", " ")
            ])
            .await
            .unwrap(),
        "saved"
    );
    environment.write_file("named.json", environment.build_user_json("named"));
    let path_variable = ("GOOGLE_APPLICATION_CREDENTIALS", "named.json");
    assert_eq!(environment.discover_token(&[path_variable]).await.unwrap(), "named");
    for token_value in [" direct\r\n", "Bearer direct"] {
        assert_eq!(
            environment
                .discover_token(&[path_variable, ("CHATMCP_ACCESS_TOKEN", token_value)])
                .await
                .unwrap(),
            "direct"
        );
    }
}

#[tokio::test]
async fn invalid_source_reports_its_cause_without_falling_back() {
    let environment = TestEnvironment::new().await;
    environment.write_file(GCLOUD_CREDENTIALS_PATH, environment.build_user_json("someone-else"));
    let url = &environment.token_server.url;
    let path_variable = [("GOOGLE_APPLICATION_CREDENTIALS", "named.json")];
    assert_contains(
        environment.discover_token(&path_variable).await.unwrap_err(),
        "named.json: cannot read",
    );
    for (contents, expected_message) in [
        (build_client_file(url).to_string(), "OAuth client file"),
        (build_key_file(url).to_string(), "needs a subject"),
        (build_key_file(url).to_string().replace("MII", "XXX"), "invalid service account key"),
        (json!({"type": "external_account"}).to_string(), "`external_account` is not supported"),
        (environment.build_user_json(""), "`refresh_token` is missing"),
        (build_user_file("http://tokens.example.test/").to_string(), "must use https"),
        (environment.build_user_json("truncated")[..40].to_owned(), "not valid JSON"),
        (String::new(), "not valid JSON"),
    ] {
        environment.write_file("named.json", &contents);
        assert_contains(
            environment.discover_token(&path_variable).await.unwrap_err(),
            expected_message,
        );
    }
    environment.write_file(SAVED_CREDENTIALS_PATH, "{");
    assert_contains(
        environment.discover_token(&[]).await.unwrap_err(),
        "credentials.json: not valid JSON",
    );

    for (secret, secret_substring) in
        [(&*environment.build_user_json("inline"), CLIENT_SECRET), (TOKEN, TOKEN)]
    {
        let report = environment
            .discover_token(&[("GOOGLE_APPLICATION_CREDENTIALS", secret)])
            .await
            .unwrap_err();
        assert!(report.contains("not a path") && !report.contains(secret_substring), "{report}");
    }
}

#[tokio::test]
async fn credential_file_may_have_bom_crlf_and_utf16_encoding() {
    let environment = TestEnvironment::new().await;
    let text =
        format!("\u{feff}{}\r\n", environment.build_user_json("saved").replace('\n', "\r\n"));
    for bytes in
        [text.clone().into_bytes(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()]
    {
        environment.write_file(SAVED_CREDENTIALS_PATH, bytes);
        assert_eq!(environment.discover_token(&[]).await.unwrap(), "saved");
    }
}

#[tokio::test]
async fn subject_and_quota_project_are_read_from_environment_and_loopback_bypasses_proxy() {
    let (environment, proxy) = (
        TestEnvironment::new().await,
        MockServer::start_scripted([MockResponse::empty(502)]).await,
    );
    environment.write_file("key.json", build_key_file(&environment.token_server.url).to_string());
    let variables = [
        ("GOOGLE_APPLICATION_CREDENTIALS", "key.json"),
        ("CHATMCP_SUBJECT", "dana@example.com"),
        ("GOOGLE_CLOUD_QUOTA_PROJECT", "billed"),
        ("ALL_PROXY", &proxy.url),
    ];
    assert_eq!(environment.discover_token(&variables).await.unwrap(), "delegated");
    assert_eq!(
        (
            environment.chat_server.get_header_values("x-goog-user-project")[0].as_str(),
            proxy.get_request_count()
        ),
        ("billed", 0)
    );
}

#[test]
fn socks_proxy_is_used() {
    use std::io::{Read, Write};

    let (proxy, home) =
        (std::net::TcpListener::bind("127.0.0.1:0").unwrap(), tempfile::TempDir::new().unwrap());
    let mut search = build_example_command("search", home.path());
    // With `socks5h` the proxy resolves the host name, and this proxy opens no connection.
    search.env("ALL_PROXY", format!("socks5h://{}", proxy.local_addr().unwrap()));
    let mut child = search
        .env("CHATMCP_ENDPOINT", "https://chat.invalid/")
        .env("CHATMCP_ACCESS_TOKEN", "t")
        .spawn()
        .unwrap();
    let (sender, receiver) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        let (mut socket, mut request) = (proxy.accept()?.0, [0; 17]);
        socket.read_exact(&mut [0; 3])?;
        socket.write_all(&[5, 0])?;
        socket.read_exact(&mut request).map(|()| sender.send(request))
    });
    let request = receiver.recv_timeout(ms(10_000));
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(&request.unwrap(), b"\x05\x01\x00\x03\x0cchat.invalid");
}

#[tokio::test]
async fn secret_in_the_wrong_variable_or_field_is_never_printed() {
    let environment = TestEnvironment::new().await;
    let json = json!({"refresh_token": "hunter2"});
    for value in [
        "\"ya29.hunter2\"".to_owned(),
        "'1//hunter2'".to_owned(),
        format!("'{json}'"),
        json!(json.to_string()).to_string(),
        "GOCSPX-hunter2".to_owned(),
        "Bearer hunter2".to_owned(),
    ] {
        let report = environment
            .discover_token(&[("GOOGLE_APPLICATION_CREDENTIALS", &value)])
            .await
            .unwrap_err();
        assert!(
            report.contains("GOOGLE_APPLICATION_CREDENTIALS") && !report.contains("hunter2"),
            "{report}"
        );
    }
    let wrong_type = chatmcp::Credentials::from_json(r#"{"type":"hunter2"}"#).unwrap_err();
    let wrong_subject = chatmcp::Credentials::access_token("token").subject("hunter2");
    assert!(!format!("{wrong_type:?} {wrong_subject:?}").contains("hunter2"));
}
