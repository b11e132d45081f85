//! Approvals: the server requests them, and only the user answers them.

use chatmcp::*;
use serde_json::{Value, json};

use crate::support::{
    mock_server::{EMPTY_SUCCESS, MockResponse, MockServer},
    *,
};

fn build_form(properties: Value) -> Value {
    json!({"method": "elicitation/create", "params": {"message": "Send **hello**?", "requestedSchema": {"type": "object", "properties": properties}}})
}

fn build_enum_form() -> Value {
    build_form(
        json!({"approval_choice": {"type": "string", "title": "Allow?", "enum": ["ALLOW_ONCE", "DENY_ONCE"], "enumNames": ["Yes", "No"]}}),
    )
}

fn build_input_required_response(form: Value) -> MockResponse {
    MockResponse::result(
        json!({"resultType": "input_required", "requestState": "state", "inputRequests": {"approval_choice": form}}),
    )
}

fn build_client_with_choice(builder: ClientBuilder, choice: &'static str) -> Client {
    builder
        .approver(move |request: ApprovalRequest| async move { request.choice(choice) })
        .build()
        .unwrap()
}

#[tokio::test]
async fn approval_answer_resends_call_with_request_state_and_is_not_cached() {
    let server = MockServer::start_scripted([
        build_input_required_response(build_enum_form()),
        MockResponse::json(EMPTY_SUCCESS),
        MockResponse::json(EMPTY_SUCCESS),
    ])
    .await;
    let chat = build_client_with_choice(server.create_builder(), "ALLOW_ONCE\n");
    chat.send_message(build_hello_request()).await.unwrap();
    chat.send_message(build_hello_request()).await.unwrap();

    let [first, resent, next] = [0, 1, 2].map(|n| server.get_requests()[n].parse_json());
    let mut expected = first["params"].clone();
    expected["requestState"] = json!("state");
    expected["inputResponses"] = json!({"approval_choice": {"action": "accept", "content": {"approval_choice": "ALLOW_ONCE"}}});
    assert_eq!(
        (&resent["params"], &resent["id"], &next["params"]),
        (&expected, &json!(2), &first["params"])
    );
}

#[tokio::test]
async fn enum_and_one_of_schemas_are_parsed_into_choices() {
    let options =
        json!([{"const": "ALLOW_ONCE", "title": "Yes"}, {"const": "DENY_ONCE", "title": "No"}]);
    for form in
        [build_enum_form(), build_form(json!({"pick": {"title": "Allow?", "oneOf": options}}))]
    {
        let server = MockServer::start_scripted([build_input_required_response(form)]).await;
        let error = server.build_client().send_message(build_hello_request()).await.unwrap_err();
        let request = error.approval_request().unwrap();
        let fields = [&request.server, &request.tool, &request.question, &request.message];
        assert_eq!(fields, ["127.0.0.1", "send_message", "Allow?", "Send **hello**?"]);
        assert_eq!(
            request.choices,
            [ApprovalChoice::new("ALLOW_ONCE", "Yes"), ApprovalChoice::new("DENY_ONCE", "No")]
        );
    }
}

#[tokio::test]
async fn missing_or_unoffered_choice_returns_approval_required() {
    let server =
        MockServer::start_scripted([build_input_required_response(build_enum_form())]).await;
    let forging_approver = |_| async {
        ApprovalRequest::new("send_message", [ApprovalChoice::new("ALLOW_TOOL_ALWAYS", "")])
            .choice("ALLOW_TOOL_ALWAYS")
    };
    for chat in [
        server.build_client(),
        build_client_with_choice(server.create_builder(), "ALLOW_TOOL_ALWAYS"),
        server.build_client().with_approver(forging_approver),
    ] {
        let error = chat.send_message(build_hello_request()).await.unwrap_err();
        assert_eq!(
            (error.kind(), error.may_have_been_applied(), chat.request_count()),
            (ErrorKind::ApprovalRequired, false, 1)
        );
        assert_contains(error.hint().unwrap(), "approver");
    }
}

#[tokio::test]
async fn serialized_approval_request_applies_only_to_the_original_call() {
    let fixture = Fixture::with_messages(0);
    fixture.fake.require_approval("send_message");
    let error =
        fixture.chat.send_message(build_send_request(&fixture.ops, "hi")).await.unwrap_err();
    let answer = round_trip_json(error.approval_request().unwrap()).choice("ALLOW_ONCE");

    let replica = fixture.fake.client(&fixture.dana);
    let error = replica
        .send_message(build_send_request(&fixture.ops, "other"))
        .answer(answer.clone())
        .await
        .unwrap_err();
    assert_eq!((error.kind(), replica.request_count()), (ErrorKind::InvalidRequest, 0));
    assert!(fixture.fake.messages(&fixture.ops).is_empty());
    replica.send_message(build_send_request(&fixture.ops, "hi")).answer(answer).await.unwrap();
    assert_eq!(fixture.fake.messages(&fixture.ops).len(), 1);
}

#[tokio::test]
async fn approvers_denial_ends_the_call_with_no_further_request() {
    let server = MockServer::start_scripted([
        build_input_required_response(build_enum_form()),
        MockResponse::json(EMPTY_SUCCESS),
    ])
    .await;
    let chat = build_client_with_choice(server.create_builder(), "DENY_ONCE");
    let error = chat.send_message(build_hello_request()).await.unwrap_err();
    assert_eq!(
        (error.kind(), error.may_have_been_applied(), server.get_request_count()),
        (ErrorKind::ApprovalDenied, false, 1)
    );
}

#[tokio::test]
async fn denied_send_is_not_posted_after_another_is_always_allowed() {
    let Fixture { fake, ops, chat, .. } = Fixture::with_messages(0);
    fake.require_approval("send_message");
    fake.offer_allow_always("send_message");
    let ask =
        async |text| chat.send(&ops, text).await.unwrap_err().approval_request().unwrap().clone();
    let (allowed, denied) = (ask("allowed").await, ask("denied").await);

    chat.send(&ops, "allowed").answer(allowed.choice("ALLOW_TOOL_ALWAYS")).await.unwrap();
    let error = chat.send(&ops, "denied").answer(denied.choice("DENY_ONCE")).await.unwrap_err();
    assert_eq!((error.kind(), chat.request_count()), (ErrorKind::ApprovalDenied, 3));
    assert_eq!(Vec::from_iter(fake.messages(&ops).iter().map(ChatMessage::text)), ["allowed"]);
}

#[tokio::test]
async fn request_state_is_echoed_only_if_received_and_needs_no_approver() {
    let state_only =
        MockResponse::result(json!({"resultType": "input_required", "requestState": "s1"}));
    let stateless = MockResponse::result(
        json!({"resultType": "input_required", "inputRequests": {"k": build_enum_form()}}),
    );
    let server =
        MockServer::start_scripted([state_only, stateless, MockResponse::json(EMPTY_SUCCESS)])
            .await;
    build_client_with_choice(server.create_builder(), "ALLOW_ONCE")
        .send_message(build_hello_request())
        .await
        .unwrap();
    let [second, third] = [1, 2].map(|n| server.get_requests()[n].parse_json()["params"].clone());
    assert_eq!(
        (second.get("requestState"), second.get("inputResponses")),
        (Some(&json!("s1")), None)
    );
    assert_eq!(
        (third.get("requestState"), &third["inputResponses"]["k"]["action"]),
        (None, &json!("accept"))
    );
}

#[tokio::test]
async fn approval_round_count_is_limited() {
    let server =
        MockServer::start_scripted([build_input_required_response(build_enum_form())]).await;
    let error = build_client_with_choice(server.create_builder(), "ALLOW_ONCE")
        .send_message(build_hello_request())
        .await
        .unwrap_err();
    assert_eq!((error.kind(), server.get_request_count()), (ErrorKind::Protocol, 4));
}

#[tokio::test]
async fn form_other_than_single_choice_is_rejected() {
    let mut url_form = build_enum_form();
    url_form["params"]["mode"] = json!("url");
    let choice = json!({"enum": ["ALLOW_ONCE"]});
    for form in [
        url_form,
        build_form(json!({"name": {"type": "string"}})),
        build_form(json!({"a": choice, "b": choice})),
        json!({"method": "roots/list"}),
    ] {
        let server = MockServer::start_scripted([build_input_required_response(form)]).await;
        assert_contains(
            build_client_with_choice(server.create_builder(), "ALLOW_ONCE")
                .send_message(build_hello_request())
                .await
                .unwrap_err(),
            "not a single choice",
        );
        assert_eq!(server.get_request_count(), 1);
    }
}

#[tokio::test]
async fn approver_time_is_excluded_from_deadline() {
    let server = MockServer::start_scripted([
        build_input_required_response(build_enum_form()),
        MockResponse::json(EMPTY_SUCCESS),
    ])
    .await;
    let slow_approver = |request: ApprovalRequest| async move {
        tokio::time::sleep(ms(1100)).await;
        request.choice("ALLOW_ONCE")
    };
    server
        .create_builder()
        .deadline(ms(1000))
        .approver(slow_approver)
        .build()
        .unwrap()
        .send_message(build_hello_request())
        .await
        .unwrap();
}

#[tokio::test]
async fn approval_works_mid_stream_with_or_without_approver() {
    let fixture = Fixture::with_messages(120);
    let mut without_approver = fixture.chat.list_messages(&fixture.ops).items().limit(70);
    let mut with_approver =
        build_client_with_choice(fixture.fake.builder(&fixture.dana), "ALLOW_ONCE")
            .list_messages(&fixture.ops)
            .items();
    without_approver.try_next().await.unwrap();
    with_approver.try_next().await.unwrap();
    fixture.fake.require_approval("list_messages");
    assert_eq!(collect_bodies(with_approver).await, build_descending_bodies(119));

    let answer = drain_stream(&mut without_approver)
        .await
        .1
        .unwrap()
        .approval_request()
        .unwrap()
        .choice("ALLOW_ONCE");
    let (page, error) = drain_stream(
        fixture.chat.resume(round_trip_json(&without_approver.cursor())).answer(answer),
    )
    .await;
    assert_eq!(
        (&page[..], error.unwrap().kind()),
        (&build_descending_bodies(70)[..20], ErrorKind::ApprovalRequired)
    );
}

#[tokio::test]
async fn legacy_protocol_cannot_approve_calls() {
    let fixture = Fixture::with_messages(0);
    fixture.fake.require_approval("send_message");
    let chat = build_client_with_choice(
        fixture.fake.builder(&fixture.dana).plain_protocol(),
        "ALLOW_ONCE",
    );
    let error = chat.send_message(build_send_request(&fixture.ops, "hi")).await.unwrap_err();
    assert_eq!((error.kind(), error.code()), (ErrorKind::ApprovalRequired, Some(-32021)));
}

#[tokio::test]
async fn saved_request_preserves_extra_arguments() {
    let server = MockServer::start_scripted([
        build_input_required_response(build_enum_form()),
        MockResponse::json(EMPTY_SUCCESS),
    ])
    .await;
    let request = build_hello_request().extra_argument("silent", true);
    let error = server.build_client().call(request.clone()).await.unwrap_err();
    assert_contains(
        serde_json::from_value::<SendMessageRequest>(json!(request)).unwrap_err(),
        "silent",
    );

    let (saved, approval_request) =
        round_trip_json(&(SavedRequest::new(request), error.approval_request().unwrap().clone()));
    server
        .build_client()
        .call(saved.request)
        .answer(approval_request.choice("ALLOW_ONCE"))
        .await
        .unwrap();
    assert_eq!(server.get_requests()[1].get_arguments()["silent"], true);
}

/// Every later release must deserialize approval requests in this format.
#[tokio::test]
async fn version_1_approval_request_deserializes_with_or_without_version_field() {
    let mut serialized = json!({
        "server": "127.0.0.1", "tool": "send_message", "question": "Allow?", "message": "Send **hello**?",
        "choices": [{"value": "ALLOW_ONCE", "label": "Yes"}, {"value": "DENY_ONCE", "label": "No"}],
        "ticket": {"input": "approval_choice", "property": "approval_choice", "requestState": "state",
                   "call": "99b012e1da8f58dc", "pageSize": null},
    });
    let approval_request: ApprovalRequest = serde_json::from_value(serialized.clone()).unwrap();
    let server = MockServer::start_scripted([MockResponse::json(EMPTY_SUCCESS)]).await;
    server
        .build_client()
        .send_message(build_hello_request())
        .answer(approval_request.choice("ALLOW_ONCE"))
        .await
        .unwrap();
    assert_eq!(server.get_requests()[0].parse_json()["params"]["requestState"], "state");

    serialized["version"] = json!(1);
    assert_eq!(json!(approval_request), serialized);
    serialized["version"] = json!(2);
    assert_contains(
        serde_json::from_value::<ApprovalRequest>(serialized).unwrap_err(),
        "version 2",
    );
}

#[test]
fn v1self_changes_only_the_path() {
    for (endpoint, expected) in [
        ("http://127.0.0.1:1/mcp/v1", "http://127.0.0.1:1/mcp/v1self"),
        ("http://127.0.0.1:1/mcp/v1self", "http://127.0.0.1:1/mcp/v1self"),
        ("http://127.0.0.1:1", "http://127.0.0.1:1/mcp/v1self"),
        ("https://localhost/chat/mcp/v1?key=k", "https://localhost/chat/mcp/v1self?key=k"),
    ] {
        assert_eq!(create_builder(endpoint).v1self().build().unwrap().endpoint(), expected);
    }
}

#[tokio::test]
async fn v1self_call_that_needs_approval_is_an_error_that_says_so() {
    let fixture = Fixture::with_messages(1);
    fixture.fake.require_approval("list_messages");
    let chat = fixture.fake.builder(&fixture.dana).endpoint(fixture.fake.endpoint() + "self");
    let error = chat.build().unwrap().list_messages(&fixture.ops).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::ApprovalRequired);
    assert_contains(error.hint().unwrap(), "/mcp/v1self cannot ask for an approval");
}
