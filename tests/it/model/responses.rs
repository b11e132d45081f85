//! Response decoding preserves unknown fields and adds no values for absent ones.

use chatmcp::*;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::support::{
    mock_server::{MockResponse, MockServer, search_with_response},
    *,
};

fn build_full_message() -> Value {
    let attachment = json!({
        "attachmentId": "spaces/S/messages/M/attachments/A", "filename": "a.pdf", "mimeType": "application/pdf",
        "source": "DRIVE_FILE", "driveFileId": "D",
    });
    json!({
        "messageId": "spaces/S/messages/M", "threadId": "spaces/S/threads/T", "plaintextBody": "Hi",
        "sender": {"userId": "users/1", "displayName": "Dana", "email": "dana@example.com", "userType": "HUMAN"},
        "createTime": "2026-01-01T00:00:01Z", "threadedReply": true, "attachments": [attachment],
        "reactionSummaries": [{"emoji": "🎉", "count": 2}],
        "quotedMessageMetadata": {
            "messageId": "spaces/B/messages/Q", "quoteType": "FORWARD", "plaintextBody": "Old", "sender": "Omar",
            "lastUpdateTime": "2026-01-01T00:00:00Z", "attachments": [attachment],
            "forwardedMetadata": {"conversationId": "spaces/B", "conversationDisplayName": "Other"},
        },
    })
}

async fn decode_message(message: Value) -> Result<ChatMessage> {
    Ok(search_with_response(MockResponse::data(json!({"messages": [message]})))
        .await
        .0?
        .messages
        .remove(0))
}

#[tokio::test]
async fn every_documented_field_is_typed_and_has_a_setter() {
    let attachment = ChatAttachmentMetadata::new()
        .attachment_id("spaces/S/messages/M/attachments/A".parse().ok())
        .filename("a.pdf")
        .mime_type("application/pdf")
        .source(Source::DriveFile)
        .drive_file_id("D");
    let quoted = QuotedMessageMetadata::new()
        .message_id("spaces/B/messages/Q".parse().ok())
        .quote_type(QuoteType::Forward)
        .plaintext_body("Old")
        .sender("Omar")
        .last_update_time(build_timestamp(0))
        .attachments([attachment.clone()])
        .forwarded_metadata(
            ForwardedMetadata::new()
                .conversation_id("B".parse().ok())
                .conversation_display_name("Other"),
        );
    let expected = ChatMessage::new()
        .message_id("spaces/S/messages/M".parse().ok())
        .thread_id("spaces/S/threads/T".parse().ok())
        .plaintext_body("Hi")
        .sender(
            User::new()
                .user_id("1".parse().ok())
                .display_name("Dana")
                .email("dana@example.com")
                .user_type(UserType::Human),
        )
        .create_time(build_timestamp(1))
        .threaded_reply(true)
        .attachments([attachment])
        .reaction_summaries([ReactionSummary::new().emoji("🎉").count(2)])
        .quoted_message_metadata(quoted);
    assert_eq!(decode_message(build_full_message()).await.unwrap(), expected);
    assert!(
        expected.is_from(" DANA@example.com")
            && expected.is_from("users/1")
            && !expected.is_from("omar@example.com")
    );
}

#[tokio::test]
async fn unknown_fields_and_enum_values_round_trip() {
    let mut message = build_full_message();
    for path in [
        "",
        "/sender",
        "/attachments/0",
        "/reactionSummaries/0",
        "/quotedMessageMetadata",
        "/quotedMessageMetadata/forwardedMetadata",
    ] {
        message.pointer_mut(path).unwrap()["novel"] = json!({"a": [1, null, 2.5, u64::MAX]});
    }
    message["sender"]["userType"] = json!("AGENT");
    message["attachments"][0]["source"] = json!(7);
    message["messageId"] =
        json!("an id of a new kind, which is also much longer than any that is known today");
    let data = json!({"messages": [message], "totalSize": 1});
    let page = search_with_response(MockResponse::data(data.clone())).await.0.unwrap();
    assert_eq!(json!(page), data);
    assert_eq!(page.extra["totalSize"], 1);
    assert_eq!(page.messages[0].sender.as_ref().unwrap().user_type, Some(UserType::from("AGENT")));
}

#[tokio::test]
async fn absent_null_and_empty_fields_stay_absent() {
    let nulls = build_full_message()
        .as_object()
        .unwrap()
        .keys()
        .map(|key| (key.clone(), Value::Null))
        .collect();
    for message in [json!({}), Value::Object(nulls), json!({"threadId": "", "createTime": ""})] {
        let message = decode_message(message).await.unwrap();
        assert_eq!(
            (message.create_time, message.conversation(), message.sender_name()),
            (None, None, None)
        );
        assert_eq!(json!(message), json!({}));
    }
}

#[tokio::test]
async fn proto3_timestamp_and_integer_encodings_are_parsed() {
    let message = json!({"createTime": "2026-01-01T02:00:00.123456789+02:00", "reactionSummaries": [{"count": "3"}]});
    let message = decode_message(message).await.unwrap();
    assert_eq!(message.create_time.unwrap().to_string(), "2026-01-01T00:00:00.123456789Z");
    assert_eq!(message.reaction_summaries[0].count, 3);
}

#[tokio::test]
async fn type_mismatch_error_names_field_and_omits_value() {
    for (message, path) in [
        (json!({"createTime": "private words"}), "messages[0].createTime"),
        (json!({"sender": "private words"}), "messages[0].sender"),
        (json!({"threadedReply": "x, expected private words"}), "messages[0].threadedReply"),
    ] {
        let error = decode_message(message).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Protocol);
        assert_contains(&error, path);
        assert!(!format!("{error:?}").contains("private"), "{error}");
    }
}

#[tokio::test]
async fn page_that_clearly_violates_requested_order_is_an_error() {
    use OrderBy::*;
    for (order, seconds, is_accepted) in [
        (Some(CreateTimeDesc), &[3, 2, 2, 1][..], true),
        (Some(CreateTimeDesc), &[9, 7, 8, 6, 5], true),
        (Some(CreateTimeDesc), &[1, 2], false),
        (Some(CreateTimeDesc), &[9, 3, 8, 2, 7, 1], false),
        (Some(CreateTimeAsc), &[1, 1, 1], true),
        (Some(CreateTimeAsc), &[3, 2, 1], false),
        (Some(RelevanceDesc), &[1, 3, 2], true),
        (None, &[1, 3, 2], true),
    ] {
        let messages: Vec<_> = seconds
            .iter()
            .map(|&n| json!({"createTime": build_timestamp(n)}))
            .chain([json!({})])
            .collect();
        let server =
            MockServer::start_scripted([MockResponse::data(json!({"messages": messages}))]).await;
        let mut request = SearchMessagesRequest::new(build_empty_query());
        request.order_by = order;
        let kind =
            server.build_client().search_messages(request).await.err().map(|error| error.kind());
        assert_eq!(kind, (!is_accepted).then_some(ErrorKind::Protocol), "{seconds:?}");
    }
}

fn build_json_strategy() -> impl Strategy<Value = Value> {
    let keys = "result|error|id|code|message|isError|content|text|structuredContent|messages|sender|resultType|inputRequests|_meta|x";
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        ".{0,6}|input_required".prop_map(Value::from)
    ];
    leaf.prop_recursive(4, 24, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::vec((keys, inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(build_proptest_config(128))]

    #[test]
    fn body_and_unknown_field_round_trip_in_every_response_format(body in "[^$]+", unknown_value in build_json_strategy()) {
        let data = json!({"messages": [{"plaintextBody": body, "novel": unknown_value}]});
        let text_only = json!({"content": [{"type": "text", "text": data.to_string()}]});
        let event = json!({"id": 1, "result": {"structuredContent": data}});
        for response in [MockResponse::data(data.clone()), MockResponse::result(text_only), MockResponse::sse(format!("data: {event}\n\n"))] {
            prop_assert_eq!(json!(block_on(search_with_response(response)).0.unwrap()), data.clone());
        }
    }

    #[test]
    fn result_without_data_is_never_a_success(result in build_json_strategy(), status in prop::sample::select(vec![200, 400, 403])) {
        let has_data = result["structuredContent"].is_object() || result["content"].to_string().contains("\"{");
        let outcome = block_on(search_with_response(MockResponse::result(result.clone()).with_status(status))).0;
        prop_assert!(outcome.is_err() || (status == 200 && has_data && result["isError"] != true));
    }
}
