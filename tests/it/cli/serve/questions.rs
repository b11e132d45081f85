//! Confirmations and Google's approvals, in both protocol versions.

use chatmcp::testing::Fault;
use pulldown_cmark::{Event, Parser};
use rmcp::model::{CallToolRequestParams, CallToolResponse};
use serde_json::{from_value, json};

use super::host::*;
use crate::support::*;

/// Starts a send, and returns the request that would confirm it.
async fn build_confirming_call(server: &Connection) -> CallToolRequestParams {
    let mut call = build_send_call("Ping");
    let response = server.client.call_tool_once(call.clone()).await.unwrap();
    let CallToolResponse::InputRequired(question) = response else { panic!("no question") };
    call.request_state = question.request_state;
    let responses = json!({"question": {"action": "accept", "content": {"choice": "YES"}}});
    call.input_responses = from_value(responses).unwrap();
    call
}

#[tokio::test]
async fn send_needs_both_the_confirmation_and_the_approval() {
    for (responses, question_count, sent_count) in [
        (&["YES", "ALLOW_ONCE"][..], 2, 1),
        (&["YES", "DENY_ONCE"], 2, 0),
        (&["YES", "decline"], 2, 0),
        (&["YES", "CANCEL"], 2, 0),
        (&["NO"], 1, 0),
    ] {
        for protocol in PROTOCOLS {
            let fixture = Fixture::with_messages(0);
            fixture.fake.require_approval("send_message");
            let server =
                Host::with_responses(responses).connect(&fixture, protocol, &ALLOW_SEND).await;

            let result = server.call_tool(build_send_call("Ping")).await;
            assert_eq!(result.is_ok(), sent_count == 1, "{result:?}");
            assert!(!format!("{result:?}").contains("may have been applied"), "{result:?}");
            assert_eq!(fixture.fake.messages(&fixture.ops).len(), sent_count);
            assert_eq!(server.get_forms().len(), question_count);
        }
    }
}

#[tokio::test]
async fn approval_names_the_server_and_requires_a_choice_with_no_default() {
    let fixture = Fixture::with_messages(0);
    fixture.fake.require_approval("list_messages");
    let server = Host::with_responses(&["cancel"]).connect(&fixture, Protocol::Legacy, &[]).await;
    server.call_tool(build_list_call()).await.unwrap_err();

    let form = &server.get_forms()[0];
    assert_contains(&form["message"], "127.0.0.1 asks");
    assert_eq!(form["requestedSchema"]["required"], json!(["choice"]));
    let field = &form["requestedSchema"]["properties"]["choice"];
    assert_eq!(field["oneOf"][0], json!({"const": "ALLOW_ONCE", "title": "Allow once"}));
    assert!(field["default"].is_null());
}

#[tokio::test]
async fn approval_is_asked_at_every_request_of_a_read_and_of_its_lookups() {
    for protocol in PROTOCOLS {
        let fixture = Fixture::with_messages(60);
        let tools =
            ["list_messages", "search_conversations", "search_messages", "list_memberships"];
        tools.iter().for_each(|tool| fixture.fake.require_approval(tool));
        fixture.fake.script_for("list_messages", [Fault::None, Fault::EmptyPage]);
        let server = Host::with_responses(&["ALLOW_ONCE"]).connect(&fixture, protocol, &[]).await;

        assert_contains(server.call_tool(build_list_call()).await.unwrap(), "59");
        assert!(count_requests(&fixture.fake, "list_messages") >= 4);
        assert!(count_requests(&fixture.fake, "search_conversations") >= 2);
        assert_eq!(server.get_forms().len() * 2, fixture.fake.requests().len());
    }
}

#[tokio::test]
async fn dismissed_approval_of_a_lookup_is_asked_again_by_the_next_call() {
    let fixture = Fixture::with_messages(1);
    fixture.fake.require_approval("search_conversations");
    let host = Host::with_responses(&["cancel", "ALLOW_ONCE"]);
    let server = host.connect(&fixture, Protocol::Current, &[]).await;

    assert_contains(server.call_tool(build_list_call()).await.unwrap_err(), "dismissed");
    server.call_tool(build_list_call()).await.unwrap();
}

#[tokio::test]
async fn declined_optional_lookup_leaves_the_read_successful() {
    let fixture = Fixture::with_messages(1);
    fixture.fake.require_approval("search_conversations");
    let server = Host::with_responses(&["decline"]).connect(&fixture, Protocol::Current, &[]).await;

    let text = server.call_tool(build_call("search_messages", json!({}))).await.unwrap();
    assert!(text.contains("Omar") && text.contains("was declined"), "{text}");
    assert_eq!(server.get_forms().len(), 1);
}

#[tokio::test]
async fn open_question_does_not_delay_or_reach_another_call() {
    let fixture = Fixture::with_messages(1);
    let server =
        Host::with_responses(&["error"]).connect(&fixture, Protocol::Current, &ALLOW_SEND).await;
    let confirming_call = build_confirming_call(&server).await;

    server.call_tool(build_list_call()).await.unwrap();
    server.call_tool(confirming_call).await.unwrap();
    assert_eq!((server.get_forms().len(), fixture.fake.messages(&fixture.ops).len()), (0, 2));
}

#[tokio::test]
async fn confirmation_survives_rendering_as_markdown() {
    let fixture = Fixture::with_messages(0);
    let server =
        Host::with_responses(&["NO"]).connect(&fixture, Protocol::Legacy, &ALLOW_SEND).await;
    let lines = ["[note]: draft", "<!-- hidden -->", "````", "*stars*"];
    let text = chatmcp::MessageText::plain(lines.join("\n\n")).to_string();
    server.call_tool(build_send_call(&text)).await.unwrap_err();

    let form = &server.get_forms()[0];
    let rendered =
        String::from_iter(Parser::new(form["message"].as_str().unwrap()).filter_map(|event| {
            if let Event::Text(text) = event { Some(text.into_string()) } else { None }
        }));
    lines.iter().for_each(|line| assert_contains(&rendered, line));
}

#[tokio::test]
async fn each_kind_of_refusal_has_its_own_text() {
    for (response, protocols, expected) in [
        ("decline", &PROTOCOLS[..], "was declined"),
        ("cancel", &PROTOCOLS, "dismissed with no choice"),
        ("MAYBE", &PROTOCOLS, "the host failed"),
        // In the current version, a host that fails does not repeat the request.
        ("error", &[Protocol::Legacy], "the host failed"),
    ] {
        for &protocol in protocols {
            let fixture = Fixture::with_messages(0);
            let server =
                Host::with_responses(&[response]).connect(&fixture, protocol, &ALLOW_SEND).await;
            assert_contains(server.call_tool(build_send_call("Ping")).await.unwrap_err(), expected);
            assert_eq!(count_requests(&fixture.fake, "send_message"), 0);
        }
    }
}

#[tokio::test]
async fn host_that_cannot_show_a_form_is_offered_no_write() {
    for capabilities in [json!({}), json!({"elicitation": {"url": {}}})] {
        for protocol in PROTOCOLS {
            let (fixture, mut host) = (Fixture::with_messages(0), Host::without_elicitation());
            host.capabilities = capabilities.clone();
            let server = host.connect(&fixture, protocol, &ALLOW_SEND).await;

            assert_eq!(server.list_tool_names().await.len(), 4);
            assert_contains(
                server.call_tool(build_send_call("Ping")).await.unwrap_err(),
                "--no-confirm",
            );
            assert!(fixture.fake.requests().is_empty());
        }
    }
}

#[tokio::test]
async fn no_confirm_skips_the_confirmation_but_not_the_approval() {
    for protocol in PROTOCOLS {
        let fixture = Fixture::with_messages(0);
        let flags = ["--allow", "send_message", "--no-confirm"];
        let server = Host::without_elicitation().connect(&fixture, protocol, &flags).await;
        assert_eq!(server.list_tool_names().await.len(), 5);
        server.call_tool(build_send_call("First")).await.unwrap();

        fixture.fake.require_approval("send_message");
        let text = server.call_tool(build_send_call("Second")).await.unwrap_err();
        assert_contains(&text, "this host cannot show Google's approval request");
        assert_contains(&text, "Nothing was sent");
        assert_eq!(fixture.fake.messages(&fixture.ops).len(), 1);
    }
}

#[tokio::test]
async fn request_state_is_accepted_once_and_only_for_its_request() {
    let fixture = Fixture::with_messages(0);
    let server =
        Host::with_responses(&["error"]).connect(&fixture, Protocol::Current, &ALLOW_SEND).await;
    let call = build_confirming_call(&server).await;
    let mut changed_call = call.clone();
    changed_call.arguments = build_send_call("Other").arguments;

    assert_contains(
        server.client.call_tool_once(changed_call).await.unwrap_err(),
        "other arguments",
    );
    server.call_tool(call.clone()).await.unwrap();
    assert_contains(server.client.call_tool_once(call).await.unwrap_err(), "already answered");
    assert_eq!(fixture.fake.messages(&fixture.ops).len(), 1);
}

#[tokio::test]
async fn late_answer_sends_nothing() {
    for (protocol, expected) in
        [(Protocol::Legacy, "--answer-timeout"), (Protocol::Current, "expired")]
    {
        let fixture = Fixture::with_messages(0);
        let host = Host::with_responses(&["YES"]).with_answer_delay(ms(2000));
        let flags = ["--allow", "send_message", "--answer-timeout", "1"];
        let server = host.connect(&fixture, protocol, &flags).await;

        let result = server.client.call_tool(build_send_call("Ping")).await;
        assert_contains(format!("{result:?}"), expected);
        assert_eq!(count_requests(&fixture.fake, "send_message"), 0);
    }
}
