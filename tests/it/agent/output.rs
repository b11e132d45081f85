//! What a model reads: the header, names, keys, and the context of search hits.

use chatmcp::{
    agent::{Toolkit, Transcript},
    jiff::Timestamp,
    testing::{FakeChat, Fault},
    *,
};
use serde_json::json;

use crate::support::{toolkit::*, *};

#[tokio::test]
async fn every_output_starts_with_the_time_and_the_user() {
    let fake = FakeChat::demo();
    let kit = Toolkit::new(fake.client(&fake.demo_user())).allow(WRITES).unwrap();
    let release = json!({"conversationId": "Release"});
    for (tool, arguments, expected) in [
        (
            "search_messages",
            json!({"keywords": "ramen"}),
            "# Group chat with Omar Haddad, Priya Nair (spaces/AAAA0000004)\n",
        ),
        (
            "list_messages",
            json!({"conversationId": "spaces/AAAA0000005"}),
            "# Direct message with Dana Levi (spaces/AAAA0000005)\n",
        ),
        ("search_conversations", json!({}), " > Design\nspaces/AAAA0000002 active "),
        (
            "list_memberships",
            release.clone(),
            "# Release (spaces/AAAA0000001)\nmember Dana Levi (dana@example.com) MANAGER (owner)\n",
        ),
        ("get_notification_settings", release, "muteSetting: UNMUTED; notificationSetting: ALL"),
        (
            "mark_as_read",
            json!({"conversationIds": "Design"}),
            "conversation Design (spaces/AAAA0000003): 1 unread message",
        ),
        (
            "send_message",
            json!({"conversationId": "Design", "messageText": "hi"}),
            "[Sent to Design (spaces/AAAA0000003), as the new thread t",
        ),
    ] {
        let start_time = Timestamp::now();
        let text = kit.call(tool, arguments).await.text;
        let has_header = [start_time, Timestamp::now()].iter().any(|time| {
            let time = time.strftime("%a %F %R");
            text.starts_with(&format!(
                "[Now {time} UTC. The user is Maya Chen (maya@example.com).]\n"
            ))
        });
        assert!(has_header, "{text}");
        assert_contains(text, expected);
    }
}

#[tokio::test]
async fn read_succeeds_if_the_user_and_the_name_cannot_be_looked_up() {
    let fixture = Fixture::with_messages(1);
    for tool in ["search_messages", "search_conversations"] {
        fixture.fake.script_for(tool, [Fault::Status(503); 8]);
    }
    let output = Toolkit::new(fixture.chat)
        .call("list_messages", json!({"conversationId": fixture.ops}))
        .await;
    assert_contains(
        &output.text,
        "The user is unknown.]\n# Unknown conversation (spaces/AAAA0000001)\n",
    );
    assert_contains(get_body(output), "> 0\n");
}

#[tokio::test]
async fn page_of_a_conversation_has_every_part_of_its_messages() {
    let fixture = build_reported_fixture();
    let Fixture { fake, dana, omar, ops, .. } = &fixture;
    let (twin, bot) = (fake.person("Omar", "other.omar@example.com"), fake.app("Pager"));
    [&twin, &bot].iter().for_each(|user| fake.join(ops, user));
    let build_message = |seconds, text: &str| {
        ChatMessage::new().create_time(build_timestamp(seconds)).plaintext_body(text)
    };
    let file = ChatAttachmentMetadata::new().filename("plan (2).pdf").drive_file_id("1a2B");
    let body = "See [this](https://example.com/a)  \n\u{202b}תודה\u{202c}\u{200f}";
    let first = fake.insert(ops, omar, build_message(60, body).attachments([file]));
    fake.insert(ops, &bot, build_message(120, ""));
    let reply = |user, message: ChatMessage| {
        fake.insert(ops, user, message.thread_id(first.thread_id.clone()))
    };
    reply(
        omar,
        build_message(180, "ok").reaction_summaries([ReactionSummary::new().emoji("🎉").count(2)]),
    );
    reply(&twin, build_message(240, "me too"));
    let quoted = QuotedMessageMetadata::new()
        .sender("Omar")
        .quote_type(QuoteType::Reply)
        .plaintext_body("a\nb");
    reply(dana, build_message(90_000, "Done").quoted_message_metadata(quoted));

    let expected = "\
# Ops (spaces/AAAA0000001)
thread t0000000000 (whole)
2026-01-01 00:01 Omar (omar@example.com) > See this (https://example.com/a)
> תודה
+ file https://drive.google.com/file/d/1a2B > plan (2).pdf
00:03 Omar #m0000000002 > ok
+ reactions 🎉 2
00:04 Omar (other.omar@example.com) #m0000000003 > me too
2026-01-02 01:00 You #m0000000004 > Done
+ quotes Omar > a
+ > b
thread t0000000001 (whole)
2026-01-01 00:02 Pager (app users/100000000000000000004) (no text; it may be a card)
";
    let output =
        build_toolkit(&fixture).call("list_messages", json!({"conversationId": ops})).await;
    assert_eq!(get_body(output), expected);
}

#[tokio::test]
async fn thread_is_labelled_complete_only_if_no_message_can_be_missing() {
    let fixture = build_reported_fixture();
    let Fixture { fake, omar, ops, .. } = &fixture;
    let first = fake.post_at(ops, omar, "start", build_timestamp(0));
    let reply = reply_at(fake, &first, omar, "reply", 120);
    let arguments = json!({"conversationId": ops, "pageSize": 1});
    let pages = read_all_pages(|| build_toolkit(&fixture), "list_messages", arguments).await;
    assert_contains(&pages[0], "thread t0000000000 (its start is not shown)\n");
    assert_contains(&pages[1], "thread t0000000000\n");
    assert_contains(Transcript::new().render([&reply]), "(its start is not shown)");

    let kit = build_toolkit(&fixture);
    let output = kit
        .call("list_messages", json!({"conversationId": ops, "endTime": "2026-01-01T00:01"}))
        .await;
    assert_contains(&output.text, "[Replies after endTime are omitted.]");
    assert!(!output.text.contains("(whole)"), "{output:?}");
    fake.script([Fault::Withhold]);
    let text = kit.call("list_messages", json!({"conversationId": ops})).await.text;
    assert!(text.contains("withheld") && !text.contains("(whole)"), "{text}");
}

#[tokio::test]
async fn hit_comes_with_its_thread_or_its_neighbours_in_a_chat() {
    let fixture = build_reported_fixture();
    let Fixture { fake, dana, omar, ops, .. } = &fixture;
    let direct = fake.direct_message(dana, omar);
    let first = fake.post_at(ops, omar, "Which day?", build_timestamp(600));
    reply_at(fake, &first, dana, "We launch on Monday", 660);
    reply_at(fake, &first, omar, "Correction: Tuesday", 720);
    for (seconds, sender, text) in
        [(0, omar, "earlier"), (60, omar, "Ready to launch?"), (120, dana, "Yes")]
    {
        fake.post_at(&direct, sender, text, build_timestamp(seconds));
    }
    let expected = "\
# Ops (spaces/AAAA0000001)
thread t0000000000 (whole)
2026-01-01 00:10 Omar (omar@example.com) > Which day?
00:11 You #m0000000001 * > We launch on Monday
00:12 Omar #m0000000002 > Correction: Tuesday
# Direct message with Omar (spaces/AAAA0000002)
thread t0000000003
2026-01-01 00:00 Omar > earlier
thread t0000000004
00:01 Omar * > Ready to launch?
thread t0000000005
00:02 You > Yes
[No later messages here.]
";
    assert_eq!(search_keyword(&build_toolkit(&fixture), "launch").await, expected);
}

#[tokio::test]
async fn keys_in_an_output_form_the_link_that_names_the_message() {
    let fixture = build_reported_fixture();
    let reply = fixture.fake.reply(&fixture.post_message("start"), &fixture.omar, "needle");
    let kit = build_toolkit(&fixture);
    let thread_text =
        get_body(kit.call("list_messages", json!({"threadId": reply.thread_id})).await);
    let page_text = get_body(kit.call("list_messages", json!({"conversationId": "Ops"})).await);
    for text in [search_keyword(&kit, "needle").await, thread_text, page_text] {
        let parse = |prefix| text.split_once(prefix).unwrap().1.split([' ', ')']).next().unwrap();
        let link = format!(
            "https://chat.google.com/room/{}/{}/{}",
            parse("spaces/"),
            parse("thread "),
            parse(" #")
        );
        assert_eq!(format!("{link}?cls=10"), reply.permalink().unwrap());
        get_body(kit.call("add_reaction", json!({"messageId": link, "emoji": "👍"})).await);
    }
    assert_eq!(fixture.fake.messages(&fixture.ops)[1].reaction_summaries[0].emoji, "👍");
}

#[tokio::test]
async fn search_in_a_thread_gives_only_its_hits() {
    let fixture = build_reported_fixture();
    let hit = fixture.post_message("needle one");
    fixture.post_message("needle two");
    let arguments = json!({"keywords": "needle", "conversationId": hit.permalink()});
    let text = get_body(build_toolkit(&fixture).call("search_messages", arguments).await);
    assert!(text.contains("one") && !text.contains("two"), "{text}");
}

#[tokio::test]
async fn empty_result_repeats_the_query() {
    let fixture = Fixture::with_messages(0);
    let kit = build_toolkit(&fixture);
    let output = kit.call("search_conversations", json!({"spaceNameQuery": "null"})).await;
    assert_eq!(
        get_body(output),
        "[No results for search_conversations {\"spaceNameQuery\":\"null\"}.]\n"
    );
    assert_contains(
        search_keyword(&kit, "absent").await,
        r#"{"keywords":["absent"]}. Every keyword must match"#,
    );
    let output = kit
        .call("list_messages", json!({"conversationId": fixture.ops, "startTime": "2026-01-02"}))
        .await;
    assert_contains(&output.text, "# Ops (spaces/AAAA0000001)\n[No results for list_messages");
    assert_contains(output.text, "2026-01-02T00:00:00Z");
}

#[tokio::test]
async fn withheld_results_are_reported_and_empty_pages_are_skipped() {
    let fixture = Fixture::with_messages(1);
    fixture.fake.script([Fault::EmptyPage, Fault::EmptyPage, Fault::Withhold]);
    let text = search_keyword(&build_toolkit(&fixture), "0").await;
    assert!(
        text.ends_with("> 0\n[Chat withheld some results, so this list is not complete.]\n"),
        "{text}"
    );
    fixture.fake.script([Fault::Withhold]);
    assert!(
        search_keyword(&build_toolkit(&fixture), "absent")
            .await
            .starts_with("[Nothing to show for")
    );
}

#[tokio::test]
async fn list_of_members_says_that_it_is_complete_only_if_it_is() {
    let fixture = Fixture::with_messages(0);
    let (kit, arguments) = (build_toolkit(&fixture), json!({"conversationId": fixture.ops}));
    let text = get_body(kit.call("list_memberships", arguments.clone()).await);
    assert!(text.ends_with("[The list is complete: 2 in all.]\n"), "{text}");

    fixture.fake.script([Fault::Withhold]);
    assert!(!kit.call("list_memberships", arguments).await.text.contains("is complete"));
    let arguments = json!({"conversationId": fixture.ops, "pageSize": 1});
    let pages = read_all_pages(|| kit.clone(), "list_memberships", arguments).await;
    assert_eq!(Vec::from_iter(pages.iter().map(|it| it.contains("complete"))), [false, true]);
}

#[test]
fn attachment_with_no_name_shows_its_media_type() {
    let message =
        ChatMessage::new().attachments([ChatAttachmentMetadata::new().mime_type("image/png")]);
    assert_contains(Transcript::new().render([&message]), "+ file > (no name; image/png)\n");
}
