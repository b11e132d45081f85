//! The handshake, the offered tools, the sign-in and the flags.

use std::path::Path;

use chatmcp::{Login, testing::Fault};
use serde_json::{Value, json};

use super::host::*;
use crate::support::*;

/// Signs Dana in, where a server with this home directory looks. Returns the refresh token.
async fn sign_in(fixture: &Fixture, home: &Path) -> String {
    let path = home.join(".config/chatmcp/credentials.json");
    let login = Login::from_json(&fixture.fake.desktop_client_file()).unwrap().save_to(&path);
    let pending = login.start().await.unwrap();
    let callback = fixture.fake.allow_sign_in(pending.url(), &fixture.dana);
    let browser = reqwest::Client::builder().no_proxy().build().unwrap().get(callback).send();
    tokio::join!(browser, pending.finish()).1.unwrap();

    let saved: Value = std::fs::read_to_string(path).unwrap().parse().unwrap();
    saved["refresh_token"].as_str().unwrap().to_owned()
}

async fn connect_without_token(fixture: &Fixture, flags: &[&str]) -> Connection {
    let variables = [("CHATMCP_ENDPOINT", fixture.fake.endpoint())];
    Host::with_responses(&["YES"]).connect_with(&variables, Protocol::Legacy, flags).await
}

#[tokio::test]
async fn demo_has_instructions_and_serves_reads() {
    for protocol in PROTOCOLS {
        let server = Host::without_elicitation().connect_with(&[], protocol, &["--demo"]).await;
        assert_contains(&json!(*server.client.peer_info().unwrap())["instructions"], "Google Chat");
        let call = build_call("list_messages", json!({"conversationId": "Design"}));
        assert_contains(server.call_tool(call).await.unwrap(), "New checkout mocks");
    }
}

#[tokio::test]
async fn writes_and_notification_settings_need_allow() {
    let fixture = Fixture::with_messages(0);
    let server = Host::with_responses(&["YES"]).connect(&fixture, Protocol::Current, &[]).await;
    assert_eq!(
        server.list_tool_names().await,
        ["search_messages", "list_messages", "search_conversations", "list_memberships"]
    );
    for tool in ["send_message", "get_notification_settings"] {
        let text = server.call_tool(build_call(tool, json!({}))).await.unwrap_err();
        assert_contains(text, &format!("--allow {tool}"));
    }
    assert!(fixture.fake.requests().is_empty());
}

#[tokio::test]
async fn allowed_tools_have_their_annotations() {
    let flags = ["send_message", "add_reaction", "remove_membership", "get_notification_settings"];
    let flags = flags.map(|tool| ["--allow", tool]).concat();
    let server = Host::with_responses(&["NO"]).connect_with(&[], Protocol::Current, &flags).await;
    let tools = server.client.list_all_tools().await.unwrap();

    let write = |is_idempotent| json!({"readOnlyHint": false, "destructiveHint": false, "idempotentHint": is_idempotent});
    for (name, expected) in [
        ("get_notification_settings", json!({"readOnlyHint": true})),
        ("send_message", write(false)),
        ("add_reaction", write(true)),
        ("remove_membership", json!({"readOnlyHint": false})),
    ] {
        assert_eq!(json!(tools.iter().find(|tool| tool.name == name))["annotations"], expected);
    }
}

#[tokio::test]
async fn unknown_tool_is_invalid_params() {
    let server = Host::without_elicitation().connect_with(&[], Protocol::Legacy, &[]).await;
    let error = server.client.call_tool(build_call("delete_all", json!({}))).await.unwrap_err();
    assert_contains(error, "-32602");
}

#[tokio::test]
async fn first_sign_in_is_picked_up_with_no_restart() {
    let fixture = Fixture::with_messages(1);
    let server = connect_without_token(&fixture, &[]).await;
    let text = server.call_tool(build_list_call()).await.unwrap_err();
    assert!(text.contains("`chatmcp login") && !text.contains("::"), "{text}");

    sign_in(&fixture, server.home.path()).await;
    assert_contains(server.call_tool(build_list_call()).await.unwrap(), "Omar");
}

#[tokio::test]
async fn sign_in_after_an_expiry_is_picked_up_with_no_restart() {
    let fixture = Fixture::with_messages(1);
    let server = connect_without_token(&fixture, &[]).await;
    let refresh_token = sign_in(&fixture, server.home.path()).await;
    server.call_tool(build_list_call()).await.unwrap();

    let oauth = chatmcp::OAuthClient::from_json(&fixture.fake.desktop_client_file()).unwrap();
    oauth.revoke(refresh_token).await.unwrap();
    assert_contains(server.call_tool(build_list_call()).await.unwrap_err(), "`chatmcp login`");

    sign_in(&fixture, server.home.path()).await;
    server.call_tool(build_list_call()).await.unwrap();
}

#[tokio::test]
async fn missing_scope_names_the_login_flag() {
    let fixture = Fixture::with_messages(0);
    let server = connect_without_token(&fixture, &ALLOW_SEND).await;
    sign_in(&fixture, server.home.path()).await;
    let text = server.call_tool(build_send_call("Ping")).await.unwrap_err();
    assert_contains(text, "chatmcp login CLIENT_FILE --allow send_message");
}

#[tokio::test]
async fn unchanged_sign_in_keeps_its_cache_of_names() {
    let fixture = Fixture::with_messages(1);
    let server = connect_without_token(&fixture, &[]).await;
    sign_in(&fixture, server.home.path()).await;
    server.call_tool(build_list_call()).await.unwrap();

    let lookup_count = count_requests(&fixture.fake, "search_conversations");
    server.call_tool(build_list_call()).await.unwrap();
    assert_eq!(count_requests(&fixture.fake, "search_conversations"), lookup_count);
}

#[tokio::test]
async fn only_in_is_looked_up_by_a_call_and_not_by_the_handshake() {
    let fixture = Fixture::with_messages(1);
    let flags = ["--only-in", "Ops"];
    let server = Host::without_elicitation().connect(&fixture, Protocol::Legacy, &flags).await;
    assert_eq!((server.list_tool_names().await.len(), fixture.fake.requests().len()), (4, 0));

    fixture.fake.script([Fault::Status(501)]);
    let text = server.call_tool(build_list_call()).await.unwrap_err();
    assert!(text.contains("--only-in Ops") && text.contains("HTTP 501"), "{text}");
    server.call_tool(build_list_call()).await.unwrap();
}

#[tokio::test]
async fn only_in_hides_other_conversations() {
    let fixture = Fixture::with_messages(1);
    fixture.fake.space("Release", [&fixture.dana]);
    let flags = ["--only-in", "Release"];
    let server = Host::without_elicitation().connect(&fixture, Protocol::Legacy, &flags).await;
    server.call_tool(build_list_call()).await.unwrap_err();
    assert_eq!(count_requests(&fixture.fake, "list_messages"), 0);
}

#[test]
fn print_config_has_the_absolute_path_and_the_other_flags() {
    let mut command = build_cli_command("serve", &std::env::temp_dir());
    command.args(["--allow", "send_message", "--print-config", "--only-in", "Team \"A\""]);
    let config: Value = parse_output(command.output()).1.parse().unwrap();

    let entry = &config["mcpServers"]["google-chat"];
    let path = Path::new(env!("CARGO_BIN_EXE_chatmcp")).canonicalize().unwrap();
    assert_eq!(entry["command"], json!(path));
    assert_eq!(
        entry["args"],
        json!(["serve", "--allow", "send_message", "--only-in", "Team \"A\""])
    );
}

#[test]
fn invalid_flags_are_named() {
    for (flags, expected) in [
        (&["--allow", "send_mesage"][..], "--allow"),
        (&["--allow", "create_conversation", "--only-in", "Ops"], "cannot be combined"),
        (&["--timeout", "0"], "from 1 to 86400"),
        (&[], "--print-config"),
    ] {
        let output = build_cli_command("serve", &std::env::temp_dir()).args(flags).output();
        let (succeeded, _, stderr) = parse_output(output);
        assert!(!succeeded && stderr.contains(expected) && !stderr.contains("::"), "{stderr}");
    }
}
