//! Company networks: proxies, private certificates, and the program's name.

mod proxy;

use chatmcp::{Client, ClientBuilder, Credentials, ErrorKind, Login, OAuthClient, scope};
use serde_json::json;
use tempfile::TempDir;

use self::proxy::{ENDPOINT, Proxy, TOKEN_ORIGIN};
use crate::support::{
    mock_server::{MockResponse, MockServer, search_with_response},
    oauth::{build_client_file, build_user_credentials, build_user_file, start_token_server},
    *,
};

const PASSWORD: &str = "pr0xy-s3cret";

fn create_proxied_builder(proxy: &Proxy, user_info: &str) -> ClientBuilder {
    create_builder(ENDPOINT)
        .proxy(format!("http://{user_info}{}", proxy.address))
        .root_certificate(&proxy.ca_pem)
}

/// Makes one of the fake's files name a token server that only the proxy reaches.
fn redirect_token_server(fixture: &Fixture, file: &str) -> String {
    file.replace(fixture.fake.endpoint().trim_end_matches("/mcp/v1"), TOKEN_ORIGIN)
}

/// Runs `chatmcp doctor` against [`ENDPOINT`], with the proxy's CA as the only root by default.
async fn run_doctor(
    fixture: &Fixture,
    proxy: &Proxy,
    variables: &[(&str, &str)],
) -> (bool, String) {
    let home = TempDir::new().unwrap();
    std::fs::write(home.path().join("ca.pem"), &proxy.ca_pem).unwrap();
    let der = rcgen::generate_simple_self_signed([]).unwrap().cert.der().clone();
    std::fs::write(home.path().join("ca.der"), der).unwrap();

    let mut command = tokio::process::Command::from(build_cli_command("doctor", home.path()));
    command
        .env("CHATMCP_ENDPOINT", ENDPOINT)
        .env("CHATMCP_ACCESS_TOKEN", fixture.fake.access_token(&fixture.dana))
        .env("SSL_CERT_FILE", "ca.pem")
        .envs(variables.iter().copied());
    let (succeeded, stdout, stderr) = parse_output(command.output().await);
    (succeeded, stdout + &stderr)
}

#[tokio::test]
async fn proxy_and_root_certificate_apply_to_the_endpoint_and_every_token_request() {
    let fixture = Fixture::with_messages(1);
    let proxy = Proxy::start(&fixture.fake.endpoint(), None).await;
    let file = redirect_token_server(&fixture, &fixture.fake.impersonation_file());
    let credentials = Credentials::from_json(&file).unwrap().subject(&fixture.dana);
    let chat = create_proxied_builder(&proxy, "").credentials(credentials).build().unwrap();

    assert_eq!(chat.search_messages(build_empty_query()).await.unwrap().messages.len(), 1);
    let mut targets = proxy.get_targets();
    targets.dedup();
    assert_eq!(targets, ["token.invalid:443", "chat.invalid:443"]);
}

#[tokio::test]
async fn private_ca_is_rejected_without_root_certificate() {
    let fixture = Fixture::with_messages(0);
    let proxy = Proxy::start(&fixture.fake.endpoint(), None).await;
    let chat = create_builder(ENDPOINT).proxy(&proxy.address).build().unwrap();

    let error = chat.search_messages(build_empty_query()).await.unwrap_err();
    assert_contains(error.hint().unwrap(), "root_certificate");
    assert!(fixture.fake.requests().is_empty());
}

#[tokio::test]
async fn loopback_never_goes_through_the_proxy() {
    let fixture = Fixture::with_messages(1);
    let proxy = Proxy::start(&fixture.fake.endpoint(), None).await;
    for endpoint in [fixture.fake.endpoint(), format!("https://{}/mcp/v1", proxy.tls_address)] {
        let builder = create_proxied_builder(&proxy, "").endpoint(endpoint);
        let chat = builder.credentials(fixture.fake.credentials(&fixture.dana)).build().unwrap();
        chat.search_messages(build_empty_query()).await.unwrap();
    }
    assert!(proxy.get_targets().is_empty());
}

#[test]
fn plain_http_is_rejected_even_with_a_proxy() {
    let error = create_builder("http://chat.invalid/").proxy("127.0.0.1:1").build().unwrap_err();
    assert_contains(error, "must use https");
}

#[tokio::test]
async fn proxy_credentials_work_with_or_without_percent_encoding() {
    let fixture = Fixture::with_messages(0);
    let proxy = Proxy::start(&fixture.fake.endpoint(), Some(r"CORP\dana:p@ss/w#r:d")).await;
    for user_info in [r"CORP\dana:p@ss/w#r:d@", "CORP%5Cdana:p%40ss%2Fw%23r%3Ad@"] {
        let builder = create_proxied_builder(&proxy, user_info);
        let chat = builder.credentials(fixture.fake.credentials(&fixture.dana)).build().unwrap();
        chat.search_messages(build_empty_query()).await.unwrap();
    }
    assert_eq!(proxy.get_targets().len(), 2);
}

#[tokio::test]
async fn wrong_proxy_password_fails_once_and_is_never_printed() {
    let fixture = Fixture::with_messages(0);
    let refreshing = Credentials::from_json(&build_user_file(TOKEN_ORIGIN).to_string()).unwrap();
    for credentials in [Credentials::access_token(TOKEN), refreshing] {
        let proxy = Proxy::start(&fixture.fake.endpoint(), Some("dana:other")).await;
        let builder =
            create_proxied_builder(&proxy, &format!("dana:{PASSWORD}@")).credentials(credentials);
        let chat = builder.clone().build().unwrap();

        let error = chat.send_message(build_hello_request()).await.unwrap_err();
        assert_eq!((error.kind(), proxy.get_targets().len()), (ErrorKind::Config, 1));
        assert!(!error.may_have_been_applied());
        assert_contains(error.hint().unwrap(), "password in the proxy's URL");
        let source = std::error::Error::source(&error);
        assert!(!format!("{builder:?} {chat:?} {error:?} {source:?}").contains(PASSWORD));
    }
}

#[test]
fn invalid_network_settings_fail_when_the_client_is_built() {
    let not_der = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
    for (builder, expected) in [
        (Client::builder().proxy(format!("ftp://a:{PASSWORD}@host")), "not a valid proxy URL"),
        (Client::builder().proxy(format!("http://a:{PASSWORD}")), "not a valid proxy URL"),
        (Client::builder().proxy(""), "not a valid proxy URL"),
        (Client::builder().root_certificate("/etc/ca.pem"), "root_certificate is not"),
        (Client::builder().root_certificate(not_der), "root_certificate is not"),
        (Client::builder().application("my app", "1"), "application's name"),
        (Client::builder().application("app", "1\r\n"), "application's version"),
    ] {
        let error = builder.build().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Config);
        assert_contains(&error, expected);
        assert!(!format!("{error:?}").contains(PASSWORD));
    }
}

#[tokio::test]
async fn oauth_client_signs_in_and_revokes_through_the_proxy() {
    let fixture = Fixture::with_messages(0);
    let proxy = Proxy::start(&fixture.fake.endpoint(), None).await;
    let file = fixture.fake.web_client_file("https://app.example.com/callback");
    let oauth = OAuthClient::from_json(&redirect_token_server(&fixture, &file)).unwrap();
    assert_contains(oauth.clone().proxy("ftp://a").start(scope::READ_ONLY).unwrap_err(), "proxy");

    let oauth = oauth.proxy(&proxy.address).root_certificate(&proxy.ca_pem);
    let (url, pending) = oauth.start(scope::READ_ONLY).unwrap();
    let callback = fixture.fake.allow_sign_in(&url, &fixture.dana);
    let grant = oauth.finish(pending, &callback).await.unwrap();
    oauth.revoke(grant.refresh_token()).await.unwrap();
    assert_eq!(proxy.get_targets()[0], "token.invalid:443");
}

#[tokio::test]
async fn login_signs_in_through_the_proxy() {
    let (fixture, directory) = (Fixture::with_messages(0), TempDir::new().unwrap());
    let proxy = Proxy::start(&fixture.fake.endpoint(), None).await;
    let file = redirect_token_server(&fixture, &fixture.fake.desktop_client_file());
    let login = Login::from_json(&file).unwrap().save_to(directory.path().join("sign-in.json"));
    let pending =
        login.proxy(&proxy.address).root_certificate(&proxy.ca_pem).start().await.unwrap();

    let callback = fixture.fake.allow_sign_in(pending.url(), &fixture.dana);
    let browser = reqwest::Client::builder().no_proxy().build().unwrap().get(callback).send();
    let signed_in = tokio::join!(browser, pending.finish()).1.unwrap();
    assert_eq!(signed_in.user.unwrap().email, "dana@example.com");
    assert_eq!(proxy.get_targets(), ["token.invalid:443"]);
}

#[tokio::test]
async fn proxy_variable_with_a_windows_domain_is_used() {
    let fixture = Fixture::with_messages(0);
    let proxy = Proxy::start(&fixture.fake.endpoint(), Some(r"CORP\user:pass")).await;
    let url = format!(r"http://CORP\user:pass@{}", proxy.address);
    for name in ["HTTPS_PROXY", "https_proxy", "ALL_PROXY"] {
        let (succeeded, report) = run_doctor(&fixture, &proxy, &[(name, &url)]).await;
        assert!(succeeded, "{report}");
    }
}

#[tokio::test]
async fn invalid_proxy_variable_is_named_and_not_quoted() {
    let fixture = Fixture::with_messages(0);
    let proxy = Proxy::start(&fixture.fake.endpoint(), None).await;
    let url = format!("http://user:{PASSWORD}@127.0.0.1:port");
    let (succeeded, report) = run_doctor(&fixture, &proxy, &[("HTTPS_PROXY", &url)]).await;
    assert_contains(&report, "HTTPS_PROXY is not a valid proxy URL");
    assert!(!succeeded && !report.contains(PASSWORD), "{report}");
}

#[tokio::test]
async fn login_reports_an_invalid_proxy_variable_before_the_user_signs_in() {
    let home = TempDir::new().unwrap();
    let file = build_client_file(TOKEN_ORIGIN).to_string();
    std::fs::write(home.path().join("client.json"), file).unwrap();
    let mut login = tokio::process::Command::from(build_cli_command("login", home.path()));
    login.args(["client.json", "--no-browser"]).env("HTTPS_PROXY", "ftp://127.0.0.1:1");

    let output = tokio::time::timeout(ms(20_000), login.kill_on_drop(true).output()).await;
    assert_contains(parse_output(output.unwrap()).2, "error: HTTPS_PROXY is not a valid proxy URL");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn unusable_system_certificates_give_the_cause_and_a_hint() {
    let fixture = Fixture::with_messages(0);
    let proxy = Proxy::start(&fixture.fake.endpoint(), None).await;
    for file in ["ca.der", "missing.pem"] {
        let variables = [("HTTPS_PROXY", &*proxy.address), ("SSL_CERT_FILE", file)];
        let (_, report) = run_doctor(&fixture, &proxy, &variables).await;
        assert_contains(&report, "No CA certificates");
        assert_contains(&report, "Convert a DER file");
    }
}

#[tokio::test]
async fn block_page_from_the_endpoint_or_the_token_server_gives_a_proxy_hint() {
    for page in [
        MockResponse::bytes("text/html", [b"<html>Blocked</html>".to_vec()]).with_status(403),
        MockResponse::bytes("text/html", [b"Acc\xe8s refus\xe9".to_vec()]).with_status(403),
        MockResponse::bytes("text/plain", [b"\n<!DOCTYPE html>".to_vec()]).with_status(403),
        MockResponse::empty(407),
    ] {
        let server = MockServer::start_scripted([page]).await;
        for credentials in [Credentials::access_token(TOKEN), build_user_credentials(&server)] {
            let chat = server.create_builder().credentials(credentials).build().unwrap();
            let error = chat.send_message(build_hello_request()).await.unwrap_err();
            assert_eq!((error.kind(), error.may_have_been_applied()), (ErrorKind::Config, false));
            assert_contains(error.hint().unwrap(), "proxy");
        }
        assert_eq!(server.get_request_count(), 2);
    }
}

#[tokio::test]
async fn application_is_named_in_user_agent_and_client_info() {
    let server = MockServer::start_scripted([MockResponse::data(json!({}))]).await;
    let token_server = start_token_server().await;
    let builder = server.create_builder().credentials(build_user_credentials(&token_server));
    let chat = builder.application("acme-digest", "2.1").build().unwrap();
    chat.search_messages(build_empty_query()).await.unwrap();

    let expected = format!("acme-digest/2.1 chatmcp/{} (gzip)", env!("CARGO_PKG_VERSION"));
    assert_eq!(server.get_header_values("user-agent"), [&*expected]);
    assert_eq!(token_server.get_header_values("user-agent"), [&*expected]);
    assert_eq!(
        server.get_requests()[0].parse_json()["params"]["_meta"]["io.modelcontextprotocol/clientInfo"],
        json!({"name": "acme-digest", "version": "2.1"})
    );
}

#[tokio::test]
async fn direction_marks_are_removed_from_a_server_message() {
    let response = MockResponse::tool_error("a\u{61c} b\u{200e} c\u{200f} d\u{202e}", json!(null));
    let error = search_with_response(response).await.0.unwrap_err();
    assert_eq!(error.server_message(), Some("a b c d"));
}
