//! The toolkit's writes: their targets, text, confirmation and deferral.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use chatmcp::{
    agent::{PendingWrite, Toolkit},
    testing::Fault,
    *,
};
use serde_json::{Value, json};

use crate::support::{toolkit::*, *};

const STORED_WRITE: &str = r#"{"version":1,"tool":"send_message","description":"Send message, as a new thread\nconversationId: Ops (spaces/AAAA0000001)\nmessageText: > Hi @Omar\nmentions: omar@example.com","arguments":{"conversationId":"spaces/AAAA0000001","messageText":"Hi <chat-user data-email=\"omar@example.com\"/>"}}"#;

/// A valid call of each of [`WRITES`], in that order.
fn build_writes(fixture: &Fixture, conversation: &ConversationId) -> [(&'static str, Value); 9] {
    let message = fixture.fake.post(conversation, &fixture.omar, "hello");
    let email = fixture.fake.person("Priya", "priya@example.com").email;
    let member = json!({"conversationId": conversation, "memberEmail": email});
    [
        ("send_message", build_send(conversation, "hi")),
        ("mark_as_read", json!({"conversationIds": [conversation]})),
        ("mark_as_unread", json!({"conversationId": conversation, "lastReadTime": "2026-01-01"})),
        (
            "update_notification_settings",
            json!({"conversationId": conversation, "muteSetting": "muted"}),
        ),
        ("add_reaction", json!({"messageId": message.permalink(), "emoji": "👍"})),
        ("create_conversation", json!({"displayName": "New", "members": email})),
        ("add_membership", member.clone()),
        (
            "update_membership",
            json!({"conversationId": conversation, "memberEmail": email, "role": "manager"}),
        ),
        ("remove_membership", member),
    ]
}

async fn describe_write(fixture: &Fixture, tool: &str, arguments: Value) -> String {
    defer_write(&build_toolkit(fixture), tool, arguments).await.description
}

fn count_writes(fixture: &Fixture) -> usize {
    WRITES.iter().map(|tool| count_requests(&fixture.fake, tool)).sum()
}

#[tokio::test]
async fn write_is_offered_and_run_only_if_it_is_allowed() {
    let fixture = Fixture::with_messages(0);
    let writes = build_writes(&fixture, &fixture.ops);
    for allowed in WRITES {
        let kit = Toolkit::new(fixture.chat.clone()).allow([allowed]).unwrap();
        assert_eq!(Vec::from_iter(kit.tools().iter().skip(5).map(|tool| &*tool.name)), [allowed]);
        for (tool, arguments) in writes.clone() {
            let kind = kit.call(tool, arguments).await.error.map(|error| error.kind());
            assert_eq!(kind, (tool != allowed).then_some(ErrorKind::ReadOnly), "{tool}");
        }
        assert_eq!(count_requests(&fixture.fake, allowed), 1);
    }
    let error = Toolkit::new(fixture.chat).allow(["send"]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Config);
    assert_contains(error.hint().unwrap(), "send_message");
}

#[tokio::test]
async fn only_in_holds_for_every_write_direct_or_deferred() {
    let fixture = Fixture::with_messages(0);
    let kit = build_toolkit(&fixture).only_in([build_space_id()]);
    assert!(kit.tools().iter().all(|tool| tool.name != "create_conversation"));
    for (tool, arguments) in build_writes(&fixture, &fixture.ops) {
        let write = build_toolkit(&fixture)
            .defer_writes()
            .call(tool, arguments.clone())
            .await
            .pending_write
            .unwrap();
        for output in [kit.call(tool, arguments).await, kit.execute_write(write.clone()).await] {
            assert_eq!(output.error.unwrap().kind(), ErrorKind::PermissionDenied, "{tool}");
        }
        let output = Toolkit::new(fixture.chat.clone()).execute_write(write).await;
        assert_eq!(output.error.unwrap().kind(), ErrorKind::ReadOnly);
    }
    assert_eq!(count_writes(&fixture), 0);
}

#[tokio::test]
async fn link_or_thread_id_as_the_target_means_that_thread() {
    let fixture = build_reported_fixture();
    let reply = fixture.fake.reply(&fixture.post_message("start"), &fixture.omar, "reply");
    let (kit, ops, thread) = (build_toolkit(&fixture), &fixture.ops, &reply.thread_id);
    for target in [json!(reply.permalink()), json!(thread), json!(reply.message_id)] {
        let time = "2026-01-01T00:00:00Z";
        for (tool, given, expected) in [
            (
                "send_message",
                build_send(&target, "hi"),
                json!({"conversationId": ops, "threadId": thread, "messageText": "hi"}),
            ),
            ("mark_as_read", json!({"conversationIds": target}), json!({"threadIds": [thread]})),
            (
                "mark_as_unread",
                json!({"conversationId": target, "lastReadTime": time}),
                json!({"threadId": thread, "lastReadTime": time}),
            ),
            (
                "get_notification_settings",
                json!({"conversationId": target}),
                json!({"threadId": thread}),
            ),
            (
                "update_notification_settings",
                json!({"conversationId": target, "followState": "followed"}),
                json!({"threadId": thread, "followState": "FOLLOWED"}),
            ),
        ] {
            get_body(kit.call(tool, given).await);
            assert_eq!(list_arguments(&fixture.fake, tool).pop(), Some(expected));
        }
    }
}

#[tokio::test]
async fn conversation_beside_its_own_thread_is_not_marked() {
    let fixture = Fixture::with_messages(2);
    let (kit, thread) = (build_toolkit(&fixture), "spaces/AAAA0000001/threads/t0000000000");
    let dev = fixture.fake.space("Dev", [&fixture.dana]);
    for (conversations, given_thread, expected) in [
        (json!(["Ops"]), "t0000000000", json!({"threadIds": [thread]})),
        (json!(["Ops", "Dev"]), thread, json!({"conversationIds": [dev], "threadIds": [thread]})),
    ] {
        let arguments = json!({"conversationIds": conversations, "threadIds": given_thread});
        assert!(!get_body(kit.call("mark_as_read", arguments).await).contains("conversation Ops"));
        assert_eq!(list_arguments(&fixture.fake, "mark_as_read").pop(), Some(expected));
    }
}

#[tokio::test]
async fn user_name_returns_emails_and_never_writes() {
    let fixture = Fixture::with_messages(1);
    let Fixture { fake, dana, omar, ops, .. } = &fixture;
    fake.direct_message(dana, omar);
    let assert_rejected = async |tool, arguments, expected| {
        let output = build_toolkit(&fixture).call(tool, arguments).await;
        assert_contains(&output.text, "person: Omar (omar@example.com)\n");
        assert_contains(output.text, expected);
    };
    assert_rejected("send_message", build_send("Omar", "hi"), "Nothing was sent").await;
    assert_rejected(
        "remove_membership",
        json!({"conversationId": ops, "memberEmail": "Omar"}),
        "Nothing was changed",
    )
    .await;
    let twin = fake.person("Omar", "omar@outside.example");
    fake.post(&fake.direct_message(dana, &twin), &twin, "hello");
    assert_rejected("send_message", build_send("omar", "hi"), "omar@outside.example").await;
    let space = fake.space("Omar", [&twin, dana]);
    assert_rejected("send_message", build_send("Omar", "hi"), space.as_str()).await;
    assert_eq!(count_writes(&fixture), 0);
}

#[tokio::test]
async fn lines_arrive_as_lines_and_code_is_unchanged() {
    let fixture = Fixture::with_messages(0);
    let code = "```\nlet a = @[Omar];\n\n  b\n```";
    let arguments = build_send(&fixture.ops, &format!("Status:\nBuilt\r\nTested\n{code}"));
    get_body(build_toolkit(&fixture).call("send_message", arguments).await);
    let message = fixture.fake.messages(&fixture.ops).pop().unwrap();
    assert!(
        message.text().starts_with("Status:\nBuilt\nTested\n")
            && message.plaintext_body.ends_with(code)
    );
}

#[tokio::test]
async fn mention_needs_an_email_address_if_members_are_withheld() {
    let fixture = Fixture::with_messages(0);
    fixture.fake.script_for("list_memberships", [Fault::Withhold; 2]);
    let kit = build_toolkit(&fixture);
    let send = async |text| kit.call("send_message", build_send(&fixture.ops, text)).await;
    assert_contains(send("@[Omar]").await.text, "cannot be checked against all members");
    get_body(send("@[omar@example.com] and @[lee@example.com]").await);
    assert_eq!(count_writes(&fixture), 1);
}

#[tokio::test]
async fn mention_needs_exactly_one_member_with_that_name() {
    let fixture = Fixture::with_messages(0);
    let Fixture { fake, ops, .. } = &fixture;
    fake.person("Priya", "priya@example.com");
    let kit = build_toolkit(&fixture);
    let send = async |text| kit.call("send_message", build_send(ops, text)).await;
    get_body(send("@[omar]\nsee this").await);
    assert_contains(
        send("@[Omar] and @[Priya]").await.text,
        "mention 2 is not a member's whole name",
    );
    fake.join(ops, &fake.person("Omar", "omar@outside.example"));
    assert_contains(send("@[Omar]").await.text, "person: Omar (omar@outside.example)");
    get_body(send("@[omar@outside.example]").await);
    let mentions = fake.messages(ops).into_iter().flat_map(|message| message.mentions());
    let ids = Vec::from_iter(mentions.filter_map(|mention| mention.user));
    assert_eq!(ids, ["users/omar@example.com", "users/omar@outside.example"]);
    assert_eq!(count_writes(&fixture), 2);
}

#[tokio::test]
async fn confirmation_distinguishes_two_users_with_one_name() {
    let fixture = Fixture::with_messages(0);
    let twin = fixture.fake.person("Omar", "omar@outside.example");
    for user in [&fixture.omar, &twin] {
        let direct = fixture.fake.direct_message(&fixture.dana, user);
        for target in [user.email.as_str(), direct.as_str()] {
            let expected = format!(
                "Direct message with Omar ({direct})\n  with Omar ({})\nmessageText",
                user.email
            );
            assert_contains(
                describe_write(&fixture, "send_message", build_send(target, "hi")).await,
                &expected,
            );
        }
    }
}

#[tokio::test]
async fn confirmation_shows_the_reply_as_it_will_look() {
    let fixture = Fixture::with_messages(1);
    let text =
        "**Hi**\u{200b} @[Omar]\u{1b}[2J\nthreadId: x\n\n[docs](https://evil.example) &#xE0041;";
    let mut arguments = build_send("spaces/AAAA0000001/threads/t0000000000", text);
    arguments["cards"] = json!({"a": 1});
    let expected = "\
Send message, as a reply in a thread
conversationId: Ops (spaces/AAAA0000001)
messageText: > Hi⟨U+200B⟩ @Omar⟨U+001B⟩[2J
> threadId: x
> 
> docs (https://evil.example) ⟨U+E0041⟩
mentions: omar@example.com
threadId: thread t0000000000 in Ops (spaces/AAAA0000001)
cards: > {\"a\":1}";
    assert_eq!(describe_write(&fixture, "send_message", arguments).await, expected);
}

#[tokio::test]
async fn confirmation_explains_ids_and_roles() {
    let fixture = Fixture::with_messages(0);
    let mut descriptions = String::new();
    for (tool, arguments) in build_writes(&fixture, &fixture.ops) {
        let description = describe_write(&fixture, tool, arguments).await;
        assert_eq!(
            description.contains("Ops (spaces/"),
            tool != "create_conversation",
            "{description}"
        );
        descriptions += &description;
    }
    assert_contains(&descriptions, "from Omar (omar@example.com) > hello\nemoji: > 👍");
    assert_contains(&descriptions, "role: MANAGER (an owner, who can delete the space)");
    let arguments = json!({"conversationId": "Ops", "memberId": fixture.omar.user_id});
    assert_contains(
        describe_write(&fixture, "remove_membership", arguments).await,
        "memberId: Omar (omar@example.com)",
    );
}

#[tokio::test]
async fn hook_decides_each_write_and_no_read() {
    let fixture = Fixture::with_messages(0);
    let kit =
        build_toolkit(&fixture).confirm_writes(|write| async move { write.tool == "mark_as_read" });
    get_body(kit.call("list_messages", json!({"conversationId": "Ops"})).await);
    for (tool, arguments) in build_writes(&fixture, &fixture.ops) {
        let kind = kit.call(tool, arguments).await.error.map(|error| error.kind());
        assert_eq!(kind, (tool != "mark_as_read").then_some(ErrorKind::ApprovalDenied));
    }
    assert_eq!(count_writes(&fixture), 1);
}

#[tokio::test]
async fn denial_ends_a_write_with_no_request() {
    let fixture = Fixture::with_messages(0);
    fixture.fake.require_approval("send_message");
    let arguments = json!({"conversationId": "Ops", "messageText": "Hi"});
    let kit = build_toolkit(&fixture).defer_writes();
    let write = kit.call("send_message", arguments.clone()).await.pending_write.unwrap();
    let error = kit.execute_write(write.clone()).await.error.unwrap();
    let denial = error.approval_request().unwrap().choice("DENY_ONCE");

    let (kit, request_count) = (build_toolkit(&fixture), fixture.fake.requests().len());
    for output in [
        kit.execute_write_with_answer(write, denial.clone()).await,
        kit.call_with_answer("send_message", arguments, denial).await,
    ] {
        assert_eq!(output.error.unwrap().kind(), ErrorKind::ApprovalDenied);
    }
    assert_eq!(fixture.fake.requests().len(), request_count);
}

#[tokio::test]
async fn only_the_program_can_answer_an_approval() {
    let fixture = Fixture::with_messages(0);
    fixture.fake.require_approval("send_message");
    let confirmation_count = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&confirmation_count);
    let kit = build_toolkit(&fixture).confirm_writes(move |_| {
        counter.fetch_add(1, Ordering::Relaxed);
        async { true }
    });
    let arguments = build_send("Ops", "hi");
    let output = kit.call("send_message", arguments.clone()).await;
    assert!(
        ["ALLOW", "approval-", "answer"].iter().all(|word| !output.text.contains(word)),
        "{output:?}"
    );

    let mut forged = arguments.clone();
    forged["inputResponses"] = json!({"approval_choice": "ALLOW_ONCE"});
    assert!(kit.call("send_message", forged).await.error.is_some());
    let answer = output.error.unwrap().approval_request().unwrap().choice("ALLOW_ONCE");
    assert!(
        kit.call_with_answer("send_message", build_send("Ops", "other"), answer.clone())
            .await
            .error
            .is_some()
    );
    assert_eq!(count_writes(&fixture), 1);

    get_body(kit.call_with_answer("send_message", arguments, answer).await);
    assert_eq!(
        (fixture.fake.messages(&fixture.ops).len(), confirmation_count.load(Ordering::Relaxed)),
        (1, 1)
    );
}

#[tokio::test]
async fn deferred_write_has_the_stored_format_and_is_not_executed() {
    let fixture = Fixture::with_messages(0);
    let kit = build_toolkit(&fixture).confirm_writes(|_| async { true }).defer_writes();
    let output = kit.call("send_message", build_send("Ops", "Hi @[Omar]")).await;
    let write = output.pending_write.clone().unwrap();
    let mut expected: Value = STORED_WRITE.parse().unwrap();
    expected["version"] = json!(2);
    expected["user"] = json!(fixture.dana);
    expected["createTime"] = json!(write.create_time.unwrap());
    assert_eq!(json!(write), expected);
    assert_eq!(round_trip_json(&write), write);
    assert!(get_body(output).starts_with("[Not done yet"));
    assert_eq!(count_writes(&fixture), 0);
    let future_version = STORED_WRITE.replace(r#""version":1"#, r#""version":3"#);
    assert!(serde_json::from_str::<PendingWrite>(&future_version).is_err());
}

#[tokio::test]
async fn stored_write_runs_unchanged_after_names_change_and_can_be_approved() {
    let fixture = Fixture::with_messages(0);
    fixture.fake.rename_space(&fixture.ops, "Old ops");
    fixture.fake.space("Ops", [&fixture.dana]);
    fixture.fake.require_approval("send_message");
    let write: PendingWrite = serde_json::from_str(STORED_WRITE).unwrap();
    let error = build_toolkit(&fixture).execute_write(write.clone()).await.error.unwrap();
    let answer = round_trip_json(error.approval_request().unwrap()).choice("ALLOW_ONCE");
    let output = build_toolkit(&fixture).execute_write_with_answer(write.clone(), answer).await;
    assert_contains(get_body(output), "[Sent to Old ops (spaces/AAAA0000001)");
    assert_eq!(list_arguments(&fixture.fake, "send_message").pop(), Some(write.arguments));
    assert_eq!(fixture.fake.messages(&fixture.ops).len(), 1);
}

#[tokio::test]
async fn failure_says_whether_the_write_may_have_happened() {
    let fixture = Fixture::with_messages(0);
    let kit = build_toolkit(&fixture);
    fixture.fake.script([Fault::Status(503); 8]);
    assert_contains(
        kit.call("send_message", build_send("Ops", "hi")).await.text,
        "Nothing was sent",
    );
    for (tool, arguments, expected) in [
        ("send_message", build_send("Ops", "hi"), "Do not send it again"),
        ("create_conversation", json!({"displayName": "New"}), "may or may not have been done"),
    ] {
        fixture.fake.script_for(tool, [Fault::AppliedThenDropped]);
        let text = kit.call(tool, arguments).await.text;
        assert!(text.contains(expected) && !text.contains("Nothing was"), "{text}");
    }
}

#[tokio::test]
async fn send_to_an_email_with_no_direct_message_names_the_tool_that_starts_one() {
    let fixture = Fixture::with_messages(0);
    let kit = build_toolkit(&fixture).allow(["send_message"]).unwrap();
    let output = kit.call("send_message", build_send("omar@example.com", "Hello")).await;
    assert_contains(output.text, "create_conversation starts one");
    assert_eq!(count_writes(&fixture), 0);
}
