//! `doctor --report`, run as a user runs it.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use chatmcp::{
    ChatMessage,
    testing::{FakeChat, Fault, ListOrder, Support},
};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{
    mock_server::{CapturedRequest, MockResponse, MockServer},
    *,
};

const READS: [&str; 5] = [
    "search_messages",
    "list_messages",
    "search_conversations",
    "list_memberships",
    "get_notification_settings",
];

fn run_doctor(endpoint: &str, token: &str, args: &[&str]) -> String {
    let home = TempDir::new().unwrap();
    let mut command = build_cli_command("doctor", home.path());
    command.args(args).env("CHATMCP_ENDPOINT", endpoint).env("CHATMCP_ACCESS_TOKEN", token);
    let (succeeded, stdout, stderr) = parse_output(command.output());
    assert!(succeeded && stderr.is_empty(), "{stderr}");
    stdout
}

fn run_report(fixture: &Fixture) -> String {
    run_doctor(&fixture.fake.endpoint(), &fixture.fake.access_token(&fixture.dana), &["--report"])
}

/// The report on a space with seven messages from two users, after `prepare`.
fn run_report_after(prepare: impl FnOnce(&Fixture)) -> String {
    let fixture = Fixture::with_messages(6);
    fixture.fake.post_at(&fixture.ops, &fixture.dana, "mine", build_timestamp(6));
    prepare(&fixture);
    run_report(&fixture)
}

/// The report on a scripted server, and the requests that reached it.
async fn run_report_on_mock(
    handler: impl Fn(&CapturedRequest) -> MockResponse + Send + Sync + 'static,
) -> (String, Vec<CapturedRequest>) {
    let server = MockServer::start(move |request, _| handler(request)).await;
    let url = server.url.clone();
    let report = tokio::task::spawn_blocking(move || run_doctor(&url, TOKEN, &["--report"]));
    (report.await.unwrap(), server.get_requests())
}

/// Lists these tools, and gives this data for every call.
fn build_handler(tools: Value, data: Value) -> impl Fn(&CapturedRequest) -> MockResponse {
    move |request| match request.parse_json()["method"].as_str() {
        Some("tools/list") => MockResponse::result(json!({"tools": tools})),
        _ => MockResponse::data(data.clone()),
    }
}

/// One space of five messages, in a form that serves as the response to any read.
fn build_five_messages() -> Value {
    let message = |n| json!({"threadId": "spaces/S/threads/T", "createTime": build_timestamp(n)});
    json!({
        "messages": Vec::from_iter((0..5).rev().map(message)),
        "conversations": [{"conversationId": "spaces/S", "lastActiveTimestamp": build_timestamp(9)}],
    })
}

#[test]
fn demo_report_has_a_verdict_for_every_probe_that_the_fake_supports() {
    let report = run_doctor("http://127.0.0.1:1/mcp/v1", TOKEN, &["--demo", "--report"]);
    for line in [
        "status 200, protocol version 2026-07-28, HTTP/1.1, not SSE, not compressed: 16",
        "arguments: tools compared: 14; differences: 0",
        "outputs: could not tell",
        "`search_messages`: `startTime` inclusive; `endTime` exclusive",
        "`list_messages`: `startTime` exclusive; `endTime` exclusive",
        "  - `member.email`: string",
        "  - `fakeThread.followState`: string",
        "Unknown fields: fields seen: 2",
        "decodes: 15 of 15",
        "`<chat-user data-user data-display-name>`: in 1",
        "Approval: not asked for",
        "Requests: 16 of at most 21",
    ] {
        assert_contains(&report, line);
    }
}

#[test]
fn order_by_is_evaluated_under_every_default_order() {
    use {ListOrder::*, Support::*};
    for (support, default, ascending, descending) in [
        (Honoured, NewestFirst, "honoured", "could not tell"),
        (Honoured, OldestFirst, "could not tell", "honoured"),
        (Honoured, Shuffled, "honoured", "honoured"),
        (Ignored, NewestFirst, "ignored", "could not tell"),
        (Ignored, OldestFirst, "could not tell", "ignored"),
        (Ignored, Shuffled, "ignored", "ignored"),
        (Rejected, NewestFirst, "rejected", "rejected"),
    ] {
        let report = run_report_after(|fixture| {
            fixture.fake.set_order_by_support(support);
            fixture.fake.set_search_order(default);
        });
        assert_contains(&report, &format!("`CREATE_TIME_ASC`: {ascending}"));
        assert_contains(&report, &format!("`CREATE_TIME_DESC`: {descending}"));
    }
}

#[test]
fn argument_is_not_reported_as_rejected_when_every_search_fails() {
    let report = run_report_after(|fixture| {
        fixture.fake.script_for("search_messages", [Fault::ToolStatus(400); 4])
    });
    assert_contains(&report, "`users/me`: could not tell: a read failed with `invalid_request`");
    assert!(!report.contains("rejected"), "{report}");
}

#[test]
fn users_me_is_evaluated_in_each_mode() {
    for (support, verdict) in [
        (Support::Honoured, "works"),
        (Support::Ignored, "ignored"),
        (Support::Rejected, "rejected"),
    ] {
        let report = run_report_after(|fixture| fixture.fake.set_users_me_support(support));
        assert_contains(report, &format!("`users/me`: {verdict}"));
    }
}

#[test]
fn users_me_is_inconclusive_with_one_sender() {
    for support in [Support::Honoured, Support::Ignored] {
        let fixture = Fixture::with_messages(3);
        fixture.fake.set_users_me_support(support);
        assert_contains(run_report(&fixture), "`users/me`: could not tell");
    }
}

#[test]
fn each_time_bound_is_evaluated_for_both_tools() {
    let describe_bound = |is_inclusive| if is_inclusive { "inclusive" } else { "exclusive" };
    for (start, end) in [(false, false), (false, true), (true, false), (true, true)] {
        let report = run_report_after(|fixture| fixture.fake.set_inclusive_bounds(start, end));
        for tool in ["search_messages", "list_messages"] {
            let line = format!(
                "`{tool}`: `startTime` {}; `endTime` {}\n",
                describe_bound(start),
                describe_bound(end)
            );
            assert_contains(&report, &line);
        }
    }
}

#[test]
fn an_empty_page_does_not_make_a_bound_exclusive() {
    let report = run_report_after(|fixture| {
        fixture.fake.script_for("list_messages", [Fault::None, Fault::EmptyPage])
    });
    assert_contains(report, "`list_messages`: `startTime` could not tell");
}

#[tokio::test]
async fn bounds_that_filter_nothing_are_not_called_inclusive() {
    let (report, _) = run_report_on_mock(build_handler(json!([]), build_five_messages())).await;
    assert_eq!(report.matches("`startTime` ignored; `endTime` ignored").count(), 2, "{report}");
    assert_contains(report, "of space 1: later than the newest message");
}

#[test]
fn last_activity_is_compared_with_the_newest_message() {
    for (is_frozen, verdict) in [(false, "matches the newest message\n"), (true, "earlier than")] {
        let report = run_report_after(|fixture| {
            fixture.fake.freeze_activity(is_frozen);
            fixture.post_message("newer");
        });
        assert_contains(report, &format!("`lastActiveTimestamp` of space 1: {verdict}"));
    }
    let long = Fixture::with_messages(60);
    long.fake.set_list_order(ListOrder::OldestFirst);
    assert_contains(run_report(&long), "of space 1: could not tell");
}

#[test]
fn empty_workspace_makes_every_probe_inconclusive() {
    let fake = FakeChat::start();
    let token = fake.access_token(&fake.person("Dana", "dana@example.com"));
    let report = run_doctor(&fake.endpoint(), &token, &["--report"]);
    for subject in
        ["_ASC`", "/me`", "Timestamp`", "list_messages`", "membership", "settings", "breaks"]
    {
        assert_contains(&report, &format!("{subject}: could not tell"));
    }
}

#[test]
fn tags_and_breaks_are_counted_by_kind() {
    let report = run_report_after(|fixture| {
        fixture.post_message(
            "a\nb  \nc\\\nd\n\ne 1\\. <users/7> <https://a.example|two words> <secret>",
        );
        fixture.post_message(r#"x <chat-emoji data-emoji-name=":ok:"/> [a](https://a.example)"#);
        fixture.post_message("```\n<users/8> <b>\n```");
    });
    for kind in [
        "soft break",
        "hard break, as two spaces",
        "hard break, as a backslash",
        "paragraph break",
        "backslash escape",
        "`<users/ID>` mention",
        "`<url|label>` link",
        "`[text](url)` link",
        "`<chat-emoji data-emoji-name/>`",
        "another tag",
    ] {
        assert_contains(&report, &format!("  - {kind}: in 1\n"));
    }
}

#[test]
fn wrapping_shows_as_a_soft_break_only_in_the_reported_form() {
    for is_on in [false, true] {
        let report = run_report_after(|fixture| {
            fixture.fake.set_reported_form(is_on);
            fixture.post_message("word ".repeat(30));
        });
        assert_eq!(report.contains("soft break"), is_on, "{report}");
    }
}

#[test]
fn a_request_for_approval_is_reported_and_never_answered() {
    let fixture = Fixture::with_messages(5);
    fixture.fake.require_approval("list_memberships");
    let report = run_report(&fixture);
    assert_contains(&report, "Approval: asked for by `list_memberships`, and not given");
    assert_contains(&report, "membership: could not tell: a read failed with `approval_required`");
    let requests = fixture.fake.requests();
    assert_eq!(requests.iter().filter(|request| request.tool == "list_memberships").count(), 1);
}

#[test]
fn failed_probe_reports_its_kind_and_the_report_continues() {
    let report = run_report_after(|fixture| {
        fixture.fake.script_for("search_conversations", [Fault::Status(503)]);
        fixture.fake.script_for("list_messages", [Fault::Withhold]);
    });
    assert_contains(&report, "Timestamp`: could not tell: a read failed with `unavailable`");
    assert_contains(&report, "`role`: string");
    assert_contains(&report, "`omittedContent`: 1 of");
}

#[test]
fn report_only_reads_and_has_the_exact_request_count() {
    let fake = FakeChat::demo();
    let report = run_doctor(&fake.endpoint(), &fake.access_token(&fake.demo_user()), &["--report"]);
    let tools = Vec::from_iter(fake.requests().into_iter().map(|request| request.tool));
    assert!(tools.iter().all(|tool| tool == "tools/list" || READS.contains(&&**tool)), "{tools:?}");
    assert_contains(report, &format!("Requests: {} of", tools.len()));
}

#[tokio::test]
async fn an_endless_tool_list_stops_at_the_request_limit() {
    let (report, requests) = run_report_on_mock(|request| {
        MockResponse::result(
            json!({"tools": [], "nextCursor": request.parse_json()["id"].to_string()}),
        )
    })
    .await;
    assert_eq!(requests.len(), 21);
    assert_contains(report, "`users/me`: could not tell: no requests were left");
}

#[tokio::test]
async fn a_compressed_event_stream_is_reported() {
    let (report, _) = run_report_on_mock(|request| {
        let response =
            json!({"jsonrpc": "2.0", "id": request.parse_json()["id"], "result": {"tools": []}});
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        write!(gzip, "data: {response}\n\n").unwrap();
        MockResponse::bytes("text/event-stream", [gzip.finish().unwrap()])
            .with_header("Content-Encoding", "gzip")
    })
    .await;
    assert_contains(report, "HTTP/1.1, SSE, gzip");
}

#[tokio::test]
async fn rejected_and_accepted_protocol_versions_are_reported() {
    let serve = build_handler(json!([]), build_five_messages());
    let (report, _) =
        run_report_on_mock(move |request| match &*request.headers["mcp-protocol-version"] {
            "2025-06-18" => serve(request),
            _ => MockResponse::rpc_error(-32022, "no", json!({"supported": ["2025-06-18"]}))
                .with_status(400),
        })
        .await;
    assert_contains(
        &report,
        "status 400, protocol version 2026-07-28, HTTP/1.1, not SSE, not compressed: 1\n  - status 200, protocol version 2025-06-18",
    );
    assert!(!report.contains("no requests were left"), "{report}");
}

#[tokio::test]
async fn drift_and_unknown_fields_are_named() {
    let tools = json!([{"name": "pin_message"}, {
        "name": "list_messages",
        "inputSchema": {"properties": {"showDeleted": {}}},
        "outputSchema": {
            "properties": {"messages": {"items": {"$ref": "#/$defs/Message"}}},
            "$defs": {"Message": {"properties": {"sentiment": {}}}},
        },
    }]);
    let mut data = build_five_messages();
    data["messages"][0] = json!({"sentiment": 1, "sender": {"avatarUrl": "x"}, "createTime": []});
    let (report, _) = run_report_on_mock(build_handler(tools, data)).await;
    for line in [
        "tool not modelled: `pin_message`",
        "tool not offered: `send_message`",
        "argument not modelled: `list_messages.showDeleted`",
        "field not modelled: `list_messages.messages.sentiment`",
        "field not declared: `list_messages.nextPageToken`",
        "`list_messages.messages[].sentiment`: number",
        "`list_messages.messages[].sender.avatarUrl`: string",
        "decodes: 3 of 12",
    ] {
        assert_contains(&report, line);
    }
}

/// Returns the report on a list of 20 messages, newest first. `encode_token` receives the number of
/// items so far, and the last message of the page.
async fn run_report_on_tokens(encode_token: fn(usize, &Value) -> String) -> String {
    let (report, requests) = run_report_on_mock(move |request| {
        let arguments = request.get_arguments();
        let filters = arguments.get("searchParameters").unwrap_or(&arguments);
        let end_time = filters["endTime"].as_str().unwrap_or("9999");
        let build_message = |n| json!({"messageId": format!("spaces/S/messages/zqkey{n:02}"), "createTime": build_timestamp(n)});
        let mut messages = Vec::from_iter((0..20).rev().map(build_message));
        messages.retain(|message| message["createTime"].as_str().unwrap() < end_time);
        let get_token = |count: usize| encode_token(count, &messages[count - 1]);
        let start = (1..=messages.len()).find(|&count| arguments["pageToken"] == get_token(count));
        let start = start.unwrap_or(0);
        let end = messages.len().min(start + arguments["pageSize"].as_u64().unwrap_or(1) as usize);
        let token = (end < messages.len()).then(|| get_token(end));
        MockResponse::data(json!({"messages": messages[start..end], "nextPageToken": token}))
    })
    .await;
    let paged_requests = requests.iter().map(CapturedRequest::get_arguments);
    let tokens =
        Vec::from_iter(paged_requests.filter_map(|it| Some(it["pageToken"].as_str()?.to_owned())));
    assert_eq!(tokens.len(), 2);
    assert!(tokens.iter().all(|token| token.len() == 1 || !report.contains(token)), "{report}");
    assert_unmarked(&report);
    report
}

#[track_caller]
fn assert_token_verdict(report: &str, verdict: &str) {
    for tool in ["search_messages", "list_messages"] {
        assert_contains(report, &format!("Page tokens of `{tool}`: {verdict}"));
    }
}

#[tokio::test]
async fn tokens_that_hold_an_id_or_a_time_look_like_positions() {
    let encoders: [fn(usize, &Value) -> String; 3] = [
        |_, last| format!("after:{}", last["messageId"]),
        |count, last| BASE64_STANDARD.encode(format!("{count}|{}", last["createTime"])),
        |_, last| {
            let time: jiff::Timestamp = last["createTime"].as_str().unwrap().parse().unwrap();
            time.as_microsecond().to_string()
        },
    ];
    for encode_token in encoders {
        assert_token_verdict(&run_report_on_tokens(encode_token).await, "like a position");
    }
}

#[tokio::test]
async fn tokens_that_depend_only_on_the_item_count_look_like_offsets() {
    let encoders: [fn(usize, &Value) -> String; 4] = [
        |count, _| count.to_string(),
        |count, _| BASE64_STANDARD.encode(json!({"offset": count}).to_string()),
        |count, _| BASE64_STANDARD.encode([8, count as u8, 16, 1]),
        |count, _| format!("zq{:x}", count * 2_654_435_761),
    ];
    for encode_token in encoders {
        assert_token_verdict(&run_report_on_tokens(encode_token).await, "like an offset");
    }
}

#[tokio::test]
async fn opaque_tokens_are_not_classified() {
    let encrypt_id = |_, last: &Value| last["messageId"].to_string().chars().rev().collect();
    let report = run_report_on_tokens(encrypt_id).await;
    assert_token_verdict(&report, "could not tell: the tokens are opaque");
    assert!(!report.contains("no requests were left"), "{report}");
}

#[test]
fn tokens_of_a_short_list_are_not_classified() {
    assert_token_verdict(
        &run_report(&Fixture::with_messages(5)),
        "could not tell: the list did not",
    );
}

#[track_caller]
fn assert_unmarked(report: &str) {
    let lowercase = report.to_lowercase();
    for mark in ["zq", "@", "spaces/", "aaaa", "8675309", "2026-01", "127.0.0.1", TOKEN] {
        assert!(!lowercase.contains(mark), "{mark} is in {report}");
    }
}

#[test]
fn no_text_name_email_id_or_token_of_a_workspace_is_printed() {
    let fake = FakeChat::start();
    let users = ["zqa", "zqb"].map(|name| fake.person(name, &format!("{name}@zq.example")));
    let space = fake.space("zqspace", &users);
    let body = r#"zq <zqtag zq="zq"> <chat-zq/> <chat-user data-zq="zq" data-email="zqb@zq.example"/> <users/8675309> <https://zq.example|zq>"#;
    for n in 0..6 {
        let mut message = ChatMessage::new().plaintext_body(body).create_time(build_timestamp(n));
        message.extra.insert("readBy".into(), json!({"zqa": "zq", "zqb@zq.example": {"id": "zq"}}));
        fake.insert(&space, &users[n as usize % 2], message);
    }
    let token = fake.access_token(&users[0]);
    let report = run_doctor(&fake.endpoint(), &token, &["--report"]);
    assert_contains(&report, "`list_messages.messages[].readBy.*.id`: string");
    assert_unmarked(&report);
    assert!(!report.contains(&token) && !report.contains("users/1"), "{report}");
}

#[tokio::test]
async fn no_key_value_header_or_error_from_a_server_is_printed() {
    let keyed = json!({"zqName": "zq", "8675309": 8675309, "users/zq": [{"userZq": "zq"}]});
    let mut data = build_five_messages();
    data["memberships"] = json!([keyed, "zq"]);
    data["omittedContent"] = keyed;
    data["nextPageToken"] = json!("zq");
    let serve = build_handler(json!([{"name": "zq@zq.example", "description": "zq"}]), data);
    let (report, _) = run_report_on_mock(move |request| match request.get_arguments() {
        arguments if arguments["orderBy"] == "CREATE_TIME_ASC" => {
            MockResponse::tool_error(&format!("zq {TOKEN}"), json!({"status": "zq"}))
        }
        arguments if arguments["orderBy"] == "CREATE_TIME_DESC" => {
            MockResponse::result(json!({"content": [{"type": "text", "text": "zq prose"}]}))
        }
        _ => serve(request).with_header("Content-Encoding", "zq"),
    })
    .await;
    assert_contains(&report, "  - `*[].*`: string");
    assert_contains(&report, "a response was not a JSON object");
    assert_unmarked(&report);
}

#[test]
fn doctor_accepts_a_search_that_needs_approval() {
    let Fixture { fake, dana, .. } = Fixture::with_messages(0);
    fake.require_approval("search_messages");
    let mut doctor = build_cli_command("doctor", &std::env::temp_dir());
    doctor
        .env("CHATMCP_ENDPOINT", fake.endpoint())
        .env("CHATMCP_ACCESS_TOKEN", fake.access_token(&dana));

    let (succeeded, report, _) = parse_output(doctor.output());
    assert!(succeeded && report.contains("asks for your approval"), "{report}");
}
