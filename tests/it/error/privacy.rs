//! Errors, `Debug` output and traces contain no private data.

use std::{
    fmt::Write as _,
    io,
    sync::{Arc, Mutex},
};

use chatmcp::*;
use serde_json::json;
use tracing_subscriber::fmt::format::FmtSpan;

use crate::support::{
    mock_server::{EMPTY_SUCCESS, MockResponse, MockServer},
    oauth::*,
    *,
};

#[derive(Clone, Default)]
struct LogBuffer(Arc<Mutex<String>>);

impl io::Write for LogBuffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().push_str(&String::from_utf8_lossy(bytes));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Returns the trace output of all crates, at all levels, while `future` runs on this thread.
async fn capture_traces(future: impl Future<Output = ()>) -> String {
    // With a single dispatcher, tracing caches a callsite as disabled if another test's thread
    // reaches it first.
    let _second_dispatcher = tracing::Dispatch::new(tracing_subscriber::registry());
    let (log, level) = (LogBuffer::default(), tracing::Level::TRACE);
    let writer = log.clone();
    let subscriber = tracing_subscriber::fmt()
        .with_max_level(level)
        .with_ansi(false)
        .with_span_events(FmtSpan::CLOSE);
    let _guard =
        tracing::subscriber::set_default(subscriber.with_writer(move || writer.clone()).finish());
    future.await;
    log.0.lock().unwrap().clone()
}

#[tokio::test]
async fn call_span_records_tool_attempts_status_and_duration() {
    let server =
        MockServer::start_scripted([MockResponse::empty(503), MockResponse::json(EMPTY_SUCCESS)])
            .await;
    let log = capture_traces(async {
        _ = server.build_client().search_messages(build_empty_query()).await.unwrap()
    })
    .await;
    assert_contains(log, "call{tool=search_messages attempts=2 status=200 elapsed_ms=");
}

#[tokio::test]
async fn secrets_and_private_text_are_redacted_even_if_server_echoes_them() {
    let token_server = start_token_server().await;
    let echoing_token_server = MockServer::start(|captured, _| {
        build_oauth_error("invalid_grant", &format!("{:?}", captured.parse_form()))
    })
    .await;
    let malformed_token_server =
        MockServer::start_scripted([MockResponse::json(json!({"access_token": ["minted-oddly"]}))])
            .await;
    let key = ServiceAccountKey::from_json(&build_key_file(&echoing_token_server.url).to_string())
        .unwrap();
    let login = Login::from_json(&build_client_file(&token_server.url).to_string()).unwrap();
    let mut output = format!("{key:?} {login:?} {:?}", AccessToken::new(TOKEN));

    let form = json!({"message": "PRIVATE question", "requestedSchema": {"properties": {"c": {"title": "PRIVATE", "enum": ["A"]}}}});
    let input_required = json!({"resultType": "input_required", "inputRequests": {"c": {"method": "elicitation/create", "params": form}}});
    let echo = MockServer::start(|captured, _| {
        MockResponse::tool_error(
            &format!("{} {}", captured.headers["authorization"], captured.body),
            json!(null),
        )
    })
    .await;
    let other_responses = [
        MockResponse::result(input_required),
        MockResponse::data(json!({"messages": "PRIVATE", "message": "PRIVATE"})),
        MockResponse::json("\"PRIVATE\""),
        MockResponse::json("{\"PRIVATE").with_status(500),
    ];
    let mut servers = vec![echo];
    for response in other_responses {
        servers.push(MockServer::start_scripted([response]).await);
    }

    let identities = [
        Credentials::access_token(TOKEN),
        build_user_credentials(&token_server),
        build_user_credentials(&echoing_token_server),
        build_user_credentials(&malformed_token_server),
        Credentials::service_account(key).subject("dana@example.com"),
        Credentials::from_fn(|| async { Err::<AccessToken, _>(TOKEN) }),
    ];
    let log = capture_traces(async {
        for (server, credentials) in servers
            .iter()
            .flat_map(|server| identities.iter().map(move |identity| (server, identity)))
        {
            let builder = server.create_builder().credentials(credentials.clone());
            let chat = builder.clone().build().unwrap();
            let search_error = chat
                .search_messages(build_empty_query().keywords(["PRIVATE \"word\""]))
                .await
                .unwrap_err();
            let send_error = chat
                .send_message(build_send_request(&build_space_id(), "A PRIVATE\nbody"))
                .await
                .unwrap_err();
            write!(
                output,
                "{builder:?} {chat:?} {credentials} {search_error} {search_error:?} {send_error} {send_error:#?}"
            )
            .unwrap();
        }
    });
    let output = log.await + &output;
    assert_contains(&output, "Bearer ***");
    for secret in [TOKEN, CLIENT_SECRET, REFRESH_TOKEN, "minted-", "PRIVATE", "MII", "eyJ"] {
        assert!(
            !output.contains(secret),
            "{secret} is not redacted: {:?}",
            output.lines().find(|line| line.contains(secret))
        );
    }
}

#[tokio::test]
async fn truncated_or_escaped_echo_is_redacted_and_other_text_is_preserved() {
    for (body, echo, expected) in [
        (
            "Layoffs start Monday, see the attached list",
            "input='Layoffs start Mon...he attached list'",
            "input='***...***'",
        ),
        (
            "Salaries of the whole team <b> are in here too",
            r"Salaries of the whole team \u003cb\u003e are in here too!",
            r"***\u003cb\u003e***!",
        ),
        ("שלום", r"bad: \u05E9\u05DC\u05D5\u05DD", "bad: ***"),
        ("layoffs berlin", "Bad token 'layoffs'", "Bad token '***'"),
        (r"pin: \*1234\* ok", "got pin: *1234* ok", "got ***"),
        ("HR", "three hrs to an uhr for hr", "three hrs to an uhr for ***"),
        (r#"a"b"#, r#"bad: a\"b"#, "bad: ***"),
        ("fire the CEO", "the word fire is bad", "the word *** is bad"),
        ("Hi", "turned\u{202e}round", "turned round"),
        ("Hi", &format!("late{}words", " ".repeat(5000)), "late words"),
    ] {
        let server =
            MockServer::start_scripted([MockResponse::tool_error(echo, json!(null))]).await;
        let error =
            server.build_client().call_tool("a_new_tool", json!({"text": body})).await.unwrap_err();
        assert_eq!(error.server_message(), Some(expected));
    }
}

#[tokio::test]
async fn arguments_are_private_unless_declared_public() {
    let echo = MockServer::start(|captured, _| {
        let echo = captured.get_arguments().to_string().to_lowercase();
        MockResponse::tool_error(&echo, json!({"code": 400, "details": [{"reason": echo}]}))
    })
    .await;
    let query = build_empty_query()
        .keywords(["ОТЧЁТ", "ΟΔΟΣ"])
        .sender("dana@example.com")
        .conversation_id(build_space_id())
        .extra_argument(
            "project",
            json!({"conversationId": "Bluebird", "budget": 41_500, "Zeus": true}),
        );
    let typed_error = echo.build_client().search_messages(query.clone()).await.unwrap_err();
    let untyped_result =
        echo.build_client().call_tool("search_messages", json!({"searchParameters": query})).await;
    for error in [typed_error, untyped_result.unwrap_err()] {
        let output = format!("{error:?} {:?}", error.reason());
        assert_contains(&output, "spaces/s");
        for secret in ["отчёт", "οδο", "dana", "bluebird", "41500", "zeus"] {
            assert!(!output.contains(secret), "{output}");
        }
    }
}

#[tokio::test]
async fn echoed_space_name_description_and_emails_are_redacted() {
    let echo = MockServer::start(|captured, _| {
        let text = format!("ZQ@X.CO users/zq@x.co zq%40x.co {}", captured.get_arguments());
        MockResponse::tool_error(&format!("{text} {}", text.to_uppercase()), json!({"code": 400}))
    })
    .await;
    let (chat, space, pasted) = (echo.build_client(), build_space_id(), "Zq de la Cruz <Zq@x.co>");
    let create =
        CreateConversationRequest::named_space("Zq Отчёт").description("Close the zq office");
    let mut output = String::new();
    let log = capture_traces(async {
        let errors = [
            chat.create_conversation(create.members([pasted])).await.err(),
            chat.add_membership(AddMembershipRequest::for_user(&space, pasted)).await.err(),
            chat.add_membership(AddMembershipRequest::for_group(&space, pasted)).await.err(),
            chat.update_membership(UpdateMembershipRequest::new(&space, pasted, Role::Member))
                .await
                .err(),
            chat.remove_membership(RemoveMembershipRequest::by_email(&space, pasted)).await.err(),
            chat.call_tool("remove_membership", json!({"memberId": "users/zq@x.co"})).await.err(),
            chat.call_tool("create_conversation", json!({"members": [pasted]})).await.err(),
            chat.call_tool("add_membership", json!({"memberEmail": "mailto:zq@x.co"})).await.err(),
        ];
        output = format!("{:?}", errors.map(Option::unwrap));
    });
    let output = (log.await + &output).to_lowercase();
    assert_contains(&output, "*** users/*** ***");
    for secret in ["zq", "x.co", "отчёт", "office", "cruz"] {
        assert!(!output.contains(secret), "{secret} is in {output}");
    }
}

#[test]
fn debug_output_omits_secrets_in_endpoint() {
    for endpoint in
        ["https://example.test/mcp?key=SECRET", "https://me:SECRET@example.test/", "SECRET"]
    {
        let builder = create_builder(endpoint);
        let output = format!("{builder:?} {:?}", builder.clone().build());
        assert!(!output.contains("SECRET"), "{output}");
    }
}

#[tokio::test]
async fn call_span_has_the_displayed_error_kind_and_only_the_last_attempts_status() {
    let stalled = MockResponse::empty(200).with_delay(ms(10_000));
    let server = MockServer::start_scripted([MockResponse::empty(503), stalled]).await;
    let retry = Retry::default().attempts(2).backoff(ms(0), ms(0));
    let chat = server.create_builder().retry(retry).attempt_timeout(ms(500)).build().unwrap();
    let log = capture_traces(async { _ = chat.search_messages(build_empty_query()).await }).await;
    let span = log.lines().rfind(|line| line.contains("attempts=2")).unwrap();
    assert!(span.contains("error=timeout") && !span.contains("status="), "{span}");
    assert_contains(&log, "kind=unavailable");
}
