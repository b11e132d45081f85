//! Response formats that other MCP clients have mishandled.

use std::io::Write;

use chatmcp::ErrorKind;
use serde_json::json;

use crate::support::{
    mock_server::{
        BodyEnd, EMPTY_SUCCESS, MockResponse, MockServer, search_with_response, send_with_response,
    },
    *,
};

#[tokio::test]
async fn every_valid_sse_encoding_is_parsed() {
    let (head, tail) = EMPTY_SUCCESS.split_at(EMPTY_SUCCESS.find("\"result\"").unwrap());
    let progress = r#"{"jsonrpc":"2.0","method":"notifications/progress","params":{"progress":1}}"#;
    for stream in [
        format!("data: {EMPTY_SUCCESS}\r\n\r\n"),
        format!("data: {EMPTY_SUCCESS}\r\r"),
        format!("data:{EMPTY_SUCCESS}\n\n"),
        format!("data: {head}\ndata: {tail}\n\n"),
        format!(": ping\n\ndata: {EMPTY_SUCCESS}\n\n"),
        format!("id: 0\ndata: \n\nretry: 5\nevent: message\ndata: {EMPTY_SUCCESS}\n\n"),
        format!("event: ping\ndata: not json\n\ndata: {EMPTY_SUCCESS}\n\n"),
        format!("data: {progress}\n\ndata: {EMPTY_SUCCESS}\n\n"),
        format!("\u{feff}data: {EMPTY_SUCCESS}\n\n"),
    ] {
        let (page, request_count) = search_with_response(MockResponse::sse(&stream)).await;
        assert!(page.is_ok() && request_count == 1, "{stream:?}: {page:?}");
    }
}

#[tokio::test]
async fn sse_result_is_independent_of_chunk_boundaries() {
    let data = r#"{"jsonrpc":"2.0","id":1,"result":{"structuredContent":{"messages":[{"plaintextBody":"שלום 🎉"}]}}}"#;
    let stream = format!("\u{feff}: hi\r\n\r\nevent: message\r\ndata: {data}\r\n\r\n").into_bytes();
    let two_chunk_splits =
        (0..stream.len()).map(|index| vec![stream[..index].to_vec(), stream[index..].to_vec()]);
    for chunks in two_chunk_splits.chain([stream.iter().map(|&byte| vec![byte]).collect()]) {
        let (page, _) =
            search_with_response(MockResponse::bytes("text/event-stream", chunks)).await;
        assert_eq!(page.unwrap().messages[0].plaintext_body, "שלום 🎉");
    }
}

#[tokio::test]
async fn large_sse_event_is_not_skipped() {
    let body = "x".repeat(2 << 20);
    let response = json!({"jsonrpc": "2.0", "id": 1, "result": {"structuredContent": {"messages": [{"plaintextBody": body}]}}});
    let (page, _) = search_with_response(MockResponse::sse(format!("data: {response}\n\n"))).await;
    assert_eq!(page.unwrap().messages[0].plaintext_body, body);
}

#[tokio::test]
async fn open_sse_stream_does_not_delay_response() {
    let server =
        MockServer::start_scripted([MockResponse::sse(format!("data: {EMPTY_SUCCESS}\n\n"))
            .with_body_end(BodyEnd::KeptAlive)])
        .await;
    let chat = server.create_builder().deadline(ms(5000)).build().unwrap();
    chat.search_messages(build_empty_query()).await.unwrap();
}

#[tokio::test]
async fn truncated_response_is_retried_for_read_but_not_for_send() {
    for truncated in [
        MockResponse::sse(": x\n\n"),
        MockResponse::sse(format!("data: {EMPTY_SUCCESS}")),
        MockResponse::json(&EMPTY_SUCCESS[..30]),
        MockResponse::json(&EMPTY_SUCCESS[..30]).with_body_end(BodyEnd::Broken),
        MockResponse::bytes("application/json", [b"{\"a\":\"\xd7".to_vec()]),
        MockResponse::close_connection(),
    ] {
        let server =
            MockServer::start_scripted([truncated.clone(), MockResponse::json(EMPTY_SUCCESS)])
                .await;
        server.build_client().search_messages(build_empty_query()).await.unwrap();
        assert_eq!(server.get_request_count(), 2);

        let (error, request_count) = send_with_response(truncated).await;
        assert_eq!(
            (error.kind(), error.may_have_been_applied(), request_count),
            (ErrorKind::Unavailable, true, 1)
        );
    }
}

#[tokio::test]
async fn media_type_may_have_parameters_and_any_case() {
    for (media_type, body) in [
        ("application/json; charset=UTF-8", EMPTY_SUCCESS.to_owned()),
        ("Text/Event-Stream; charset=utf-8", format!("data: {EMPTY_SUCCESS}\n\n")),
    ] {
        search_with_response(MockResponse::bytes(media_type, [body.into_bytes()])).await.0.unwrap();
    }
}

#[tokio::test]
async fn gzip_is_requested_and_decoded_for_any_chunk_size() {
    let body = "deploy ".repeat(50_000);
    let data =
        json!({"id": 1, "result": {"structuredContent": {"messages": [{"plaintextBody": body}]}}});
    for (media_type, text) in
        [("application/json", data.to_string()), ("text/event-stream", format!("data: {data}\n\n"))]
    {
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
        gzip.write_all(text.as_bytes()).unwrap();
        let gzip = gzip.finish().unwrap();
        let build_response = |bytes: &[u8], size| {
            MockResponse::bytes(media_type, bytes.chunks(size).map(Vec::from))
                .with_header("Content-Encoding", "gzip")
        };
        for size in [1, 7, gzip.len()] {
            let server = MockServer::start_scripted([build_response(&gzip, size)]).await;
            let page = server.build_client().search_messages(build_empty_query()).await.unwrap();
            assert_eq!(page.messages[0].plaintext_body, body);
            assert_contains(&server.get_header_values("user-agent")[0], "gzip");
            assert_eq!(server.get_header_values("accept-encoding"), ["gzip"]);
        }
        for corrupt_body in [&gzip[..gzip.len() / 2], b"not gzip"] {
            assert_eq!(
                send_with_response(build_response(corrupt_body, 100)).await.0.kind(),
                ErrorKind::Unavailable
            );
        }
    }
}

#[tokio::test]
async fn result_must_match_request_id_but_error_need_not() {
    search_with_response(MockResponse::json(EMPTY_SUCCESS.replace("$ID", "\"1\"")))
        .await
        .0
        .unwrap();
    for id in ["2", "null", "\"01\""] {
        let error = search_with_response(MockResponse::json(EMPTY_SUCCESS.replace("$ID", id)))
            .await
            .0
            .unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Protocol);
    }
    let mismatched_id_error =
        json!({"jsonrpc": "2.0", "id": "server-error", "error": {"code": -32602, "message": "x"}});
    assert_eq!(
        search_with_response(MockResponse::json(mismatched_id_error)).await.0.unwrap_err().code(),
        Some(-32602)
    );
}

#[tokio::test]
async fn http_400_error_preserves_status_code_and_message() {
    let (result, request_count) =
        search_with_response(MockResponse::rpc_error(-32602, "x", json!(null)).with_status(400))
            .await;
    let error = result.unwrap_err();
    assert_eq!(
        (error.status(), error.code(), error.server_message(), request_count),
        (Some(400), Some(-32602), Some("x"), 1)
    );
}

#[tokio::test]
async fn tool_error_with_http_200_is_not_an_empty_page() {
    for data in [json!(null), json!({}), json!({"messages": "not a list"})] {
        let result = json!({"content": [{"type": "text", "text": "no"}], "structuredContent": data, "isError": true});
        let error = search_with_response(MockResponse::result(result)).await.0.unwrap_err();
        assert_eq!((error.kind(), error.server_message()), (ErrorKind::Tool, Some("no")));
    }
}

#[tokio::test]
async fn data_is_read_from_structured_content_or_text() {
    let data = json!({"messages": [{"plaintextBody": "hi"}]});
    let text = json!({"type": "text", "text": data.to_string()});
    for result in [
        json!({"structuredContent": data}),
        json!({"content": [text]}),
        json!({"content": [{"type": "text", "text": "Found one."}, text], "structuredContent": null}),
        json!({"content": [{"type": "text", "text": "{}"}], "structuredContent": data, "resultType": "complete"}),
    ] {
        assert_eq!(
            search_with_response(MockResponse::result(result)).await.0.unwrap().messages[0]
                .plaintext_body,
            "hi"
        );
    }
}

#[tokio::test]
async fn plain_text_result_is_error_for_typed_call_and_string_for_call_tool() {
    for plain_text in ["Nothing found.", "{not json", "42"] {
        let server = MockServer::start_scripted([MockResponse::result(
            json!({"content": [{"type": "text", "text": plain_text}]}),
        )])
        .await;
        assert_eq!(
            server.build_client().search_messages(build_empty_query()).await.unwrap_err().kind(),
            ErrorKind::Protocol
        );
        assert_eq!(
            server.build_client().call_tool("search_messages", json!({})).await.unwrap(),
            plain_text
        );
    }
}

#[tokio::test]
async fn malformed_response_is_not_an_empty_page() {
    for response in [
        MockResponse::result(json!({"content": []})),
        MockResponse::result(json!([])),
        MockResponse::result(json!({"resultType": "task", "structuredContent": {}})),
        MockResponse::data(json!([])),
        MockResponse::data(json!({"error": {"code": 500}})),
        MockResponse::data(json!({"result": "{\"messages\":[{}]}"})),
        MockResponse::json("{}"),
        MockResponse::json("null"),
        MockResponse::json(format!("[{EMPTY_SUCCESS}]")),
        MockResponse::json(format!("{EMPTY_SUCCESS} trailing")),
        MockResponse::bytes("text/html", [b"<html>Sign in to the Wi-Fi</html>".to_vec()]),
        MockResponse::bytes("application/json", [b"\xff\xfe{}".to_vec()]),
    ] {
        let (result, request_count) = search_with_response(response).await;
        assert_eq!((result.unwrap_err().kind(), request_count), (ErrorKind::Protocol, 1));
    }
}

#[tokio::test]
async fn session_required_error_states_that_client_is_stateless() {
    let session_error =
        MockResponse::rpc_error(-32600, "Bad Request: Missing session ID", json!(null));
    for response in
        [session_error, MockResponse::bytes("text/plain", [b"Missing session ID".to_vec()])]
    {
        assert_contains(
            search_with_response(response.with_status(400)).await.0.unwrap_err(),
            "stateless servers",
        );
    }
}

#[tokio::test]
async fn in_flight_calls_execute_exactly_once_after_goaway() {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let chat = create_builder(format!("http://{}/", listener.local_addr().unwrap()))
        .http2_only()
        .build()
        .unwrap();
    let (execution_sender, mut execution_receiver) = tokio::sync::mpsc::unbounded_channel();
    tokio::spawn(async move {
        // The first connection receives all requests, then sends GOAWAY with last stream id 0, so
        // none counts as processed.
        let (mut first_connection, _) = listener.accept().await.unwrap();
        first_connection.write_all(&[0, 0, 0, 4, 0, 0, 0, 0, 0]).await.unwrap();
        let mut received = Vec::new();
        while received.windows(5).filter(|bytes| bytes == b"hello").count() < 5 {
            assert_ne!(first_connection.read_buf(&mut received).await.unwrap(), 0);
        }
        first_connection
            .write_all(&[0, 0, 8, 7, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0])
            .await
            .unwrap();
        let handler = async move |body: String| {
            let id = serde_json::from_str::<serde_json::Value>(&body).unwrap()["id"].to_string();
            execution_sender.send(()).unwrap();
            EMPTY_SUCCESS.replace("$ID", &id)
        };
        axum::serve(listener, axum::Router::new().fallback(handler)).await.unwrap();
    });
    let sends = (0..5).map(|_| chat.send_message(build_hello_request()).into_future());
    futures_util::future::try_join_all(sends).await.unwrap();
    assert_eq!(std::iter::from_fn(|| execution_receiver.try_recv().ok()).count(), 5);
}

#[tokio::test]
async fn multiple_content_blocks_are_not_truncated_to_first() {
    let blocks =
        json!([{"type": "text", "text": "{\"n\":1}"}, {"type": "text", "text": "{\"n\":2}"}]);
    let server =
        MockServer::start_scripted([MockResponse::result(json!({"content": blocks}))]).await;
    assert_eq!(server.build_client().call_tool("a_tool", json!({})).await.unwrap(), blocks);
    assert_eq!(
        server.build_client().search_messages(build_empty_query()).await.unwrap_err().kind(),
        ErrorKind::Protocol
    );
}

#[tokio::test]
async fn data_location_may_change_between_responses() {
    let text_response = MockResponse::result(
        json!({"content": [{"type": "text", "text": r#"{"messages":[{"plaintextBody":"b"}],"nextPageToken":"2"}"#}]}),
    );
    let server = MockServer::start_scripted([
        MockResponse::page(&["a"], "1"),
        text_response,
        MockResponse::page(&["c"], ""),
    ])
    .await;
    assert_eq!(
        collect_bodies(server.build_client().search_messages(build_empty_query()).items()).await,
        ["a", "b", "c"]
    );
}

#[tokio::test]
async fn decoding_is_independent_of_previous_response() {
    let lone_surrogate_body =
        EMPTY_SUCCESS.replace("[]", r#"[{"type":"text","text":"truncated \ud83d"}]"#);
    let server = MockServer::start_scripted([
        MockResponse::tool_error("no", json!(null)),
        MockResponse::json(lone_surrogate_body),
    ])
    .await;
    let chat = server.build_client();
    chat.search_messages(build_empty_query()).await.unwrap_err();
    chat.search_messages(build_empty_query()).await.unwrap();
}

fn compress(text: &str) -> Vec<u8> {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    gzip.write_all(text.as_bytes()).unwrap();
    gzip.finish().unwrap()
}

#[tokio::test]
async fn body_in_several_gzip_members_is_read() {
    let json = EMPTY_SUCCESS.replace("$ID", "1");
    for (media_type, text) in
        [("application/json", json.clone()), ("text/event-stream", format!("data: {json}\n\n"))]
    {
        let (head, tail) = text.split_at(20);
        let body = [compress(head), compress(""), compress(tail)].concat();
        for chunk_size in [1, body.len()] {
            let chunks = body.chunks(chunk_size).map(Vec::from);
            let response =
                MockResponse::bytes(media_type, chunks).with_header("Content-Encoding", "gzip");
            let (result, request_count) = search_with_response(response).await;
            assert!(result.is_ok() && request_count == 1, "{media_type}: {result:?}");
        }
    }
}

#[tokio::test]
async fn thousands_of_empty_gzip_members_with_a_false_length_are_an_error() {
    let mut body = compress("").repeat(5000);
    let length_index = body.len() - 4;
    body[length_index..].copy_from_slice(&(30u32 << 20).to_le_bytes());
    for media_type in ["application/json", "text/event-stream"] {
        let response =
            MockResponse::bytes(media_type, [body.clone()]).with_header("Content-Encoding", "gzip");
        assert_eq!(send_with_response(response).await.0.kind(), ErrorKind::Unavailable);
    }
}

#[tokio::test]
async fn untrusted_certificate_fails_once_with_its_cause_and_without_the_url() {
    use tokio_rustls::{TlsAcceptor, rustls};

    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let key = identity.signing_key.serialize_der().try_into().unwrap();
    let provider = rustls::crypto::aws_lc_rs::default_provider().into();
    let config =
        rustls::ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let config = config
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![identity.cert.der().clone()], key);
    let acceptor = TlsAcceptor::from(std::sync::Arc::new(config.unwrap()));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("https://{}/mcp/v1?key=url-secret", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            acceptor.accept(socket).await.ok();
        }
    });

    let chat = create_builder(url).build().unwrap();
    let error = chat.send_message(build_hello_request()).await.unwrap_err();
    assert_eq!(
        (chat.request_count(), error.is_transient(), error.may_have_been_applied()),
        (1, false, false)
    );
    assert_contains(&error, "certificate");
    let source = format!("{:?}", std::error::Error::source(&error).unwrap());
    assert!(source.contains("InvalidCertificate") && !source.contains("url-secret"), "{source}");
}

#[tokio::test]
async fn closed_connection_keeps_its_cause_without_the_url() {
    let (error, _) = send_with_response(MockResponse::close_connection()).await;
    let source = std::error::Error::source(&error).unwrap();
    assert!(source.source().is_some() && !format!("{source} {source:?}").contains("/mcp/v1"));
}
