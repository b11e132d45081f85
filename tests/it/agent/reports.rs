//! What a write's description and its output say, and who may execute a stored write.

use chatmcp::{
    agent::{PendingWrite, Toolkit},
    *,
};
use serde_json::json;

use crate::support::{toolkit::*, *};

const STORED_MARK: &str = r#"{"version":2,"tool":"mark_as_read","description":"Mark as read","arguments":{"conversationIds":["spaces/AAAA0000001"]},"user":{"email":"dana@example.com"},"createTime":"2026-01-01T00:00:02Z","readUntil":"2026-01-01T00:00:01Z"}"#;

#[tokio::test]
async fn new_space_lists_its_members_and_those_who_were_left_out() {
    let fixture = Fixture::with_messages(0);
    fixture.fake.person("Guest", "guest@outside.example");
    let members = ["Omar <OMAR@example.com>", "guest@outside.example"];
    for (name, is_external_allowed) in [("Launch", false), ("Open launch", true)] {
        let arguments = json!({"displayName": name, "members": members, "externalUserAllowed": is_external_allowed});
        let text = get_body(build_toolkit(&fixture).call("create_conversation", arguments).await);

        assert_contains(&text, "member Omar (omar@example.com)");
        assert_eq!(text.contains("member Guest"), is_external_allowed, "{text}");
        let is_reported = text.contains("[Left out: guest@outside.example. ")
            && text.contains("externalUserAllowed");
        assert_eq!(is_reported, !is_external_allowed, "{text}");
    }
}

#[tokio::test]
async fn each_write_says_what_it_did_and_where() {
    let fixture = build_reported_fixture();
    let link = fixture.post_message("hello").permalink();
    let kit = build_toolkit(&fixture);
    let omar = json!({"conversationId": "Ops", "memberEmail": "omar@example.com"});
    for (tool, arguments, expected) in [
        ("send_message", build_send("Ops", "@[Omar] hi"), "\nmentioned Omar (omar@example.com)\n"),
        ("add_reaction", json!({"messageId": link, "emoji": "👍"}), "Reacted with 👍 in Ops"),
        (
            "mark_as_unread",
            json!({"conversationId": "Ops", "lastReadTime": "2026-01-01"}),
            "after 2026-01-01 00:00 is unread in Ops",
        ),
        (
            "update_notification_settings",
            json!({"conversationId": "Ops", "muteSetting": "MUTED"}),
            "muteSetting: MUTED",
        ),
        ("remove_membership", omar.clone(), "Removed Omar (omar@example.com) from Ops"),
        ("add_membership", omar, "\nmember Omar (omar@example.com)"),
    ] {
        let text = get_body(kit.call(tool, arguments).await);
        assert_contains(&text, expected);
        assert_contains(text, "Ops (spaces/AAAA0000001)");
    }
}

#[tokio::test]
async fn description_of_a_group_chat_has_every_current_member() {
    let fixture = Fixture::with_messages(0);
    let Fixture { fake, dana, omar, .. } = &fixture;
    let group = fake.group_chat([dana, omar, &fake.person("Priya", "priya@example.com")]);
    let kit = build_toolkit(&fixture);
    defer_write(&kit, "send_message", build_send(&group, "hi")).await;

    fake.join(&group, &fake.person("Vendor", "vendor@outside.example"));
    let write = defer_write(&kit, "send_message", build_send(&group, "hi")).await;
    assert_contains(write, "\n  with Vendor (vendor@outside.example)");
}

#[tokio::test]
async fn description_shows_what_a_reader_of_the_message_would_not_see() {
    let fixture = Fixture::with_messages(0);
    let kit = build_toolkit(&fixture);
    for text in [
        r#"[docs](https://example.com "secret")"#,
        r#"<chat-user data-email="omar@example.com" data-x="secret"/>"#,
        r#"<chat-emoji data-emoji-name=":a:" secret/>"#,
        "hi <!-- secret -->",
        "hi\n\n[a]: https://example.com/secret",
        "![a](https://example.com/secret)",
        "```secret\na\n```",
    ] {
        let write = defer_write(&kit, "send_message", build_send(&fixture.ops, text)).await;
        assert_contains(write, "secret");
    }
}

#[tokio::test]
async fn table_is_sent_as_a_code_block() {
    let fixture = Fixture::with_messages(0);
    let arguments = build_send(&fixture.ops, "| a | b |\n|---|---|\n| 1 | 2 |");
    get_body(build_toolkit(&fixture).call("send_message", arguments).await);
    assert!(fixture.fake.messages(&fixture.ops)[0].plaintext_body.starts_with("```"));
}

#[tokio::test]
async fn stored_write_is_executed_only_for_its_own_user() {
    let fixture = Fixture::with_messages(1);
    let Fixture { fake, dana, omar, ops, .. } = &fixture;
    fake.post(ops, dana, "hello");
    let silent_user = fake.person("Priya", "priya@example.com");
    fake.join(ops, &silent_user);
    let build_replica = |user| Toolkit::new(fake.client(user)).allow(WRITES).unwrap();
    let write = defer_write(&build_replica(dana), "send_message", build_send("Ops", "hi")).await;

    for other in [omar, &silent_user] {
        let output = build_replica(other).execute_write(round_trip_json(&write)).await;
        assert_contains(&output.text, "another user. Do not try again. Nothing was sent.");
        assert_eq!(output.error.unwrap().kind(), ErrorKind::PermissionDenied);
    }
    get_body(build_replica(dana).execute_write(round_trip_json(&write)).await);
    assert_eq!(count_requests(fake, "send_message"), 1);
}

#[tokio::test]
async fn stored_mark_of_version_2_leaves_later_messages_unread() {
    let fixture = Fixture::with_messages(4);
    let write: PendingWrite = serde_json::from_str(STORED_MARK).unwrap();
    assert_eq!(json!(write), STORED_MARK.parse::<serde_json::Value>().unwrap());
    assert_contains(build_toolkit(&fixture).execute_write(write).await.text, "2 unread messages");

    let unread = fixture.chat.search_messages(SearchParameters::new().is_unread());
    assert_eq!(collect_bodies(unread.oldest_first()).await, ["2", "3"]);
}
