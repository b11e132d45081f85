//! Validation and failures of reactions, new conversations and membership changes.

use chatmcp::*;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::support::{
    mock_server::{MockResponse, MockServer},
    *,
};

fn build_emails(count: usize) -> Vec<String> {
    (0..count).map(|index| format!("user{index}@example.com")).collect()
}

async fn assert_invalid(request: impl Tool, expected: &str) {
    let server = MockServer::start_scripted([MockResponse::data(json!({}))]).await;
    let error = server.build_client().call(request).await.err().expect(expected);
    assert_eq!((error.kind(), server.get_request_count()), (ErrorKind::InvalidRequest, 0));
    assert_contains(&error, expected);
    assert!(!format!("{error:?}").contains('@'), "{error:?}");
}

async fn assert_invalid_json<T: Tool + DeserializeOwned>(arguments: Value, expected: &str) {
    assert_invalid(serde_json::from_value::<T>(arguments).unwrap(), expected).await;
}

/// Returns the errors of `request` as a typed call and through `call_tool`.
async fn collect_errors(request: CreateConversationRequest, response: MockResponse) -> [Error; 2] {
    let chat = MockServer::start_scripted([response]).await.build_client();
    let raw_error = chat.call_tool("create_conversation", json!(request)).await.unwrap_err();
    [chat.create_conversation(request).await.unwrap_err(), raw_error]
}

fn build_history_request() -> CreateConversationRequest {
    CreateConversationRequest::named_space("Incident").history_on(false)
}

#[tokio::test]
async fn invalid_conversation_is_rejected_before_io() {
    let members = build_emails(1);
    for (arguments, expected) in [
        (json!({}), "displayName: this or members is required"),
        (json!({"displayName": " ", "members": members}), "displayName: must not be blank"),
        (
            json!({"displayName": "ש".repeat(129)}),
            "displayName: has 129 characters; the limit is 128",
        ),
        (
            json!({"displayName": "A", "description": "ש".repeat(4097)}),
            "description: has 4097 characters; the limit is 4096",
        ),
        (json!({"members": build_emails(21)}), "members: has 21; the limit is 20"),
        (
            json!({"members": ["a@example.com", "Dana"]}),
            "members: index 1 is not one email address",
        ),
        (json!({"members": ["a@example.com", "A <A@Example.com>"]}), "members: index 1 repeats"),
        (json!({"members": members, "description": "A"}), "description: requires displayName"),
        (
            json!({"members": members, "externalUserAllowed": true}),
            "externalUserAllowed: requires displayName",
        ),
    ] {
        assert_invalid_json::<CreateConversationRequest>(arguments, expected).await;
    }
}

#[test]
fn conversation_limits_are_inclusive_and_count_characters() {
    let request = CreateConversationRequest::named_space("🎉".repeat(128))
        .description("🎉".repeat(4096))
        .members(build_emails(20));
    assert!(request.validate().is_ok());
}

#[tokio::test]
async fn invalid_membership_change_is_rejected_before_io() {
    let (space, email) = (build_space_id(), "a@example.com");
    let neither = json!({"conversationId": space});
    for arguments in [
        neither.clone(),
        json!({"conversationId": space, "memberEmail": email, "groupEmail": email}),
    ] {
        assert_invalid_json::<AddMembershipRequest>(
            arguments,
            "exactly one of this and groupEmail",
        )
        .await;
    }
    for arguments in
        [neither, json!({"conversationId": space, "memberEmail": email, "memberId": "users/7"})]
    {
        assert_invalid_json::<RemoveMembershipRequest>(
            arguments,
            "exactly one of this and memberId",
        )
        .await;
    }
    let two_emails = "a@example.com, b@example.com";
    assert_invalid(AddMembershipRequest::for_user(&space, two_emails), "memberEmail: expected")
        .await;
    assert_invalid(AddMembershipRequest::for_group(&space, ""), "groupEmail: is blank").await;
    assert_invalid(AddMembershipRequest::for_user(Conversation::new(), email), "conversationId")
        .await;
    assert_invalid(RemoveMembershipRequest::by_email(&space, "Dana"), "memberEmail: expected")
        .await;
    let update = |email, role| UpdateMembershipRequest::new(&space, email, role);
    assert_invalid(update("users/7", Role::Member), "memberEmail: expected").await;
    assert_invalid(update(email, Role::Unspecified), "role: is required").await;
    for id in ["users/app", "groups/G"] {
        let user: User = serde_json::from_value(json!({"userId": id})).unwrap();
        let request = RemoveMembershipRequest::by_id(&space, user.user_id.unwrap());
        assert_invalid(request, "memberId: expected `users/ID`").await;
    }
}

#[tokio::test]
async fn invalid_reaction_is_rejected_before_io() {
    for (emoji, expected) in
        [("", "must not be empty"), (" ", "must not be empty"), (":ok:", "expected a Unicode")]
    {
        let arguments = json!({"messageId": "spaces/S/messages/M", "emoji": emoji});
        assert_invalid_json::<AddReactionRequest>(arguments, &format!("emoji: {expected}")).await;
    }
    assert_invalid(AddReactionRequest::new(&ChatMessage::new(), "👍"), "messageId").await;
}

#[tokio::test]
async fn response_without_a_conversation_id_may_have_been_applied() {
    for data in [
        json!({}),
        json!({"displayName": "Incident", "conversationId": ""}),
        json!({"conversation": {"displayName": "Incident"}}),
        json!({"conversation": "Incident"}),
    ] {
        let server = MockServer::start_scripted([MockResponse::data(data)]).await;
        let request = CreateConversationRequest::named_space("Incident");
        let error = server.build_client().create_conversation(request).await.unwrap_err();
        assert_eq!((error.kind(), server.get_request_count()), (ErrorKind::Protocol, 1));
        assert!(error.may_have_been_applied());
    }
}

#[tokio::test]
async fn tool_failure_may_have_been_applied_only_if_the_request_sets_history() {
    for response in [
        MockResponse::tool_error(
            "History is disabled.",
            json!({"code": 400, "status": "FAILED_PRECONDITION"}),
        ),
        MockResponse::tool_error("The caller does not have permission", json!(null)),
        MockResponse::tool_error("No.", json!(null)).with_status(403),
        MockResponse::tool_error("No.", json!({"code": 409, "status": "ABORTED"})),
        MockResponse::json(json!({"error": {"code": 400, "status": "FAILED_PRECONDITION"}}))
            .with_status(400),
    ] {
        for history_on in [None, Some(false), Some(true)] {
            let mut request = build_history_request();
            request.history_on = history_on;
            for error in collect_errors(request, response.clone()).await {
                assert_eq!(error.may_have_been_applied(), history_on.is_some(), "{error}");
            }
        }
    }
}

#[tokio::test]
async fn request_that_sets_history_is_not_applied_if_it_fails_before_creation() {
    let with_reason = |status, reason| json!({"status": status, "details": [{"reason": reason}]});
    for response in [
        MockResponse::tool_error("Bad token.", json!(null)).with_status(401),
        MockResponse::empty(429),
        MockResponse::tool_error("Quota exceeded for quota metric 'X'", json!({"code": 429})),
        MockResponse::tool_error("Request had insufficient authentication scopes.", json!(null)),
        MockResponse::tool_error("A scope is missing.", json!(null)).with_status(403),
        MockResponse::tool_error("No.", with_reason("PERMISSION_DENIED", "AdminPolicyBlock")),
        MockResponse::tool_error("No.", with_reason("ALREADY_EXISTS", "NAME_TAKEN")),
        MockResponse::rpc_error(-32021, "No capability.", json!(null)).with_status(400),
        MockResponse::rpc_error(-32602, "Bad arguments.", json!(null)).with_status(400),
        MockResponse::bytes("text/html", [b"<html>".to_vec()]).with_status(404),
    ] {
        for error in collect_errors(build_history_request(), response).await {
            assert!(!error.may_have_been_applied(), "{error}");
        }
    }
}

#[tokio::test]
async fn denied_request_that_sets_history_is_not_applied() {
    let fixture = Fixture::with_messages(0);
    fixture.fake.require_approval("create_conversation");
    let pending = fixture.chat.create_conversation(build_history_request()).await.unwrap_err();
    let answer = pending.approval_request().unwrap().choice("DENY_ONCE");
    // A localised denial with no reason looks like any other failure of the tool.
    fixture.fake.script([testing::Fault::ToolStatus(403)]);
    let denied = fixture.chat.create_conversation(build_history_request()).answer(answer).await;
    assert!(!pending.may_have_been_applied() && !denied.unwrap_err().may_have_been_applied());
}

#[tokio::test]
async fn each_form_of_unknown_tool_error_says_rolling_out_and_is_not_applied() {
    let build_rpc_error = |code, message| MockResponse::rpc_error(code, message, json!(null));
    let build_tool_error = |text| MockResponse::tool_error(text, json!(null));
    for response in [
        build_rpc_error(-32602, "Unknown tool: create_conversation"),
        build_rpc_error(-32602, "tool not found").with_status(400),
        build_rpc_error(-32601, "Method not found"),
        build_rpc_error(-32601, "Method not found").with_status(404),
        build_tool_error("Unknown tool: create_conversation"),
        build_tool_error("Tool 'create_conversation' not found"),
        build_tool_error("MCP error -32602: Tool create_conversation not found"),
    ] {
        for error in collect_errors(build_history_request(), response).await {
            assert_contains(&error, "may still be rolling out");
            assert!(!error.may_have_been_applied() && !error.is_transient(), "{error}");
        }
    }
    let [error, _] = collect_errors(build_history_request(), build_rpc_error(-32602, "Nein")).await;
    assert_contains(error.hint().unwrap(), "may still be rolling out");
}

#[tokio::test]
async fn echoed_name_or_other_missing_resource_is_not_an_unknown_tool() {
    for (name, text) in [
        ("Unknown tool", "Unknown tool: failed"),
        ("Incident", "Tool failed: not found"),
        ("Incident", "Tool create_conversation: not found"),
    ] {
        let request = CreateConversationRequest::named_space(name);
        for error in collect_errors(request, MockResponse::tool_error(text, json!(null))).await {
            assert_eq!((error.kind(), error.may_have_been_applied()), (ErrorKind::Tool, true));
        }
    }
}

#[tokio::test]
async fn only_a_taken_name_or_an_existing_member_already_exists() {
    let Fixture { fake, omar, ops, chat, .. } = Fixture::with_messages(0);
    let add_omar = async || {
        chat.add_membership(AddMembershipRequest::for_user(&ops, &omar)).await.unwrap_err()
    };
    assert!(add_omar().await.is_already_exists());
    fake.script([chatmcp::testing::Fault::Status(409)]);
    assert!(!add_omar().await.is_already_exists());
}

#[test]
fn reaction_is_exactly_one_emoji() {
    let id: MessageId = "spaces/S/messages/M".parse().unwrap();
    let is_valid = |emoji: &str| AddReactionRequest::new(id.clone(), emoji).validate().is_ok();
    let scotland = "🏴\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}";
    for emoji in ["👍", " 👍🏽\u{200e}", "❤", "❤️", "🇮🇱", "1️⃣", "👩🏽‍💻", "🏳️‍🌈", "👨‍👩‍👧", scotland]
    {
        assert!(is_valid(emoji), "{emoji:?}");
    }
    for text in ["✅ done", "👍👍", "\u{fe0f}", "🇮", "🇮🇱🇮🇱", "1", "é", "好", ":+1:", "👍!"]
    {
        assert!(!is_valid(text), "{text:?}");
    }
}
