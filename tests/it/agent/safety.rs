//! What a model cannot learn under `only_in`, and what other users' text cannot imitate.

use chatmcp::{
    agent::{Toolkit, Transcript},
    *,
};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::support::{toolkit::*, *};

/// The contents of the conversations outside `only_in`.
#[derive(Clone, Debug, Default)]
struct HiddenData {
    /// For each space: its name, whether the user is its sender, and how many messages it has.
    spaces: Vec<(String, bool, u64)>,
    /// How many more spaces have a name like an allowed one's.
    similar_space_count: usize,
    has_direct_message: bool,
    /// The name of a user who is only in hidden conversations.
    hidden_user_name: &'static str,
}

fn generate_hidden_data() -> impl Strategy<Value = HiddenData> {
    let names = prop::sample::select(vec!["Ops", "O", "Op", "Dev", "Ops Secret", "Omar", "Zed"]);
    let space = (names.prop_map(str::to_owned), any::<bool>(), prop_oneof![0..4u64, 95..105u64]);
    let space_count = prop_oneof![3 => 0..8usize, 1 => 992..1002usize];
    let hidden_user_name = prop::sample::select(vec!["Omar", "Zed", "Ops"]);
    (prop::collection::vec(space, 1..5), space_count, any::<bool>(), hidden_user_name).prop_map(
        |(spaces, similar_space_count, has_direct_message, hidden_user_name)| HiddenData {
            spaces,
            similar_space_count,
            has_direct_message,
            hidden_user_name,
        },
    )
}

/// Runs the same calls on the same allowed conversations, and returns every output without its time.
async fn run_probes(hidden: &HiddenData, has_user_posted: bool) -> Vec<String> {
    let fixture = build_reported_fixture();
    let Fixture { fake, dana, omar, ops, chat } = &fixture;
    let priya = fake.person("Priya", "priya@example.com");
    let (dev, group) = (fake.space("Dev", [dana, omar]), fake.group_chat([dana, omar, &priya]));
    for index in 0..30 {
        let sender = if has_user_posted && index % 7 == 0 { dana } else { omar };
        fake.post_at(
            [ops, &dev, &group][index % 3],
            sender,
            format!("word {index}"),
            build_timestamp(index as u64),
        );
    }

    // The fake numbers its ids, so the hidden data comes second.
    let hidden_user = fake.person(hidden.hidden_user_name, "hidden@example.com");
    for (name, is_own, message_count) in &hidden.spaces {
        let space = fake.space(name, [dana, &hidden_user]);
        for seconds in 0..*message_count {
            fake.post_at(
                &space,
                if *is_own { dana } else { &hidden_user },
                "word word secret",
                build_timestamp(seconds),
            );
        }
    }
    (0..hidden.similar_space_count).for_each(|_| _ = fake.space("Op", [dana]));
    if hidden.has_direct_message {
        fake.post(&fake.direct_message(dana, omar), omar, "word secret");
        fake.post(
            &fake.group_chat([dana, omar, &priya, &hidden_user]),
            &hidden_user,
            "word secret",
        );
    }

    let kit = Toolkit::new(chat.clone())
        .allow(WRITES)
        .unwrap()
        .only_in([ops, &dev, &group])
        .defer_writes();
    let mut calls = vec![
        ("search_messages", json!({"keywords": "word", "pageSize": 7})),
        ("search_messages", json!({"keywords": "secret"})),
        ("search_messages", json!({"orderBy": "CREATE_TIME_ASC"})),
        ("search_messages", json!({"conversationIncludesUser": "omar@example.com"})),
        ("search_conversations", json!({"pageSize": 1})),
        ("search_conversations", json!({"participants": "omar@example.com"})),
        ("search_conversations", json!({"participants": ["Omar", "Priya"], "pageSize": 1})),
        ("list_messages", json!({"conversationId": group})),
    ];
    for name in [
        "O",
        "Ops",
        "Ops Secret",
        "Omar",
        "Zed",
        "omar@example.com",
        "AAAA0000004",
        "spaces/AAAA0000004",
    ] {
        calls.extend([
            ("search_conversations", json!({"spaceNameQuery": name, "pageSize": 1})),
            ("search_messages", json!({"spaceDisplayNames": name, "keywords": "3"})),
            ("search_messages", json!({"sender": name, "keywords": "3"})),
            ("list_memberships", json!({"conversationId": name})),
            ("send_message", json!({"conversationId": name, "messageText": "@[Omar]"})),
        ]);
    }
    let mut outputs = Vec::new();
    for (tool, mut arguments) in calls {
        loop {
            let output = kit.call(tool, arguments.clone()).await;
            let text = output.text.split_once(" UTC. ").map_or(&*output.text, |(_, text)| text);
            let write = output.pending_write.map(|it| (it.description, it.arguments, it.user));
            outputs.push(format!("{arguments} {text} {write:?}"));
            let Some(token) = output.next_page_token else { break };
            arguments["pageToken"] = Value::from(token);
        }
    }
    outputs
}

proptest! {
    #![proptest_config(build_proptest_config(12))]

    #[test]
    fn hidden_conversations_change_no_output(hidden in generate_hidden_data(), has_user_posted in any::<bool>()) {
        let expected = block_on(run_probes(&HiddenData::default(), has_user_posted));
        prop_assert!(expected[0].contains("* > word 29") && expected[0].contains("# Group chat with"));
        prop_assert_eq!(expected[0].contains("The user is Dana"), has_user_posted);
        for (actual, expected) in block_on(run_probes(&hidden, has_user_posted)).iter().zip(&expected) {
            prop_assert_eq!(actual, expected);
        }
    }
}

#[tokio::test]
async fn hidden_conversation_is_rejected_in_every_form_and_never_requested() {
    let fixture = build_reported_fixture();
    let Fixture { fake, dana, omar, ops, .. } = &fixture;
    let secret = fake.space("Secret", [dana, omar]);
    fake.direct_message(dana, omar);
    let message = fake.post(&secret, omar, "classified");
    let kit = build_toolkit(&fixture).only_in([ops]).only_in([ops, &secret]);
    let mut calls = vec![
        ("list_messages", json!({"threadId": message.thread_id})),
        ("list_messages", json!({"conversationId": "Ops", "threadId": message.thread_id})),
        (
            "send_message",
            json!({"conversationId": ops, "threadId": message.thread_id, "messageText": "hi"}),
        ),
        ("mark_as_read", json!({"conversationIds": [ops], "threadIds": [message.thread_id]})),
    ];
    for name in [
        secret.as_str(),
        "AAAA0000002",
        "Secret",
        "omar@example.com",
        "spaces/-",
        &message.permalink().unwrap(),
    ] {
        let reads =
            ["search_messages", "list_messages", "list_memberships", "get_notification_settings"];
        calls.extend(reads.map(|tool| (tool, json!({"conversationId": name}))));
        calls.push(("send_message", json!({"conversationId": name, "messageText": "hi"})));
    }
    for (tool, arguments) in calls {
        assert!(kit.call(tool, arguments.clone()).await.error.is_some(), "{tool} {arguments}");
    }
    for request in fake.requests() {
        let is_lookup = request.tool == "list_memberships"
            && request.arguments["conversationId"] == ops.as_str();
        assert!(is_lookup || request.tool == "search_conversations", "{request:?}");
    }
}

#[tokio::test]
async fn forward_shows_its_source_only_without_only_in() {
    let fixture = Fixture::with_messages(0);
    let source = ForwardedMetadata::new()
        .conversation_id(build_space_id())
        .conversation_display_name("Secret");
    let forward = QuotedMessageMetadata::new()
        .quote_type(QuoteType::Forward)
        .plaintext_body("shared")
        .forwarded_metadata(source);
    fixture.fake.insert(
        &fixture.ops,
        &fixture.omar,
        ChatMessage::new().quoted_message_metadata(forward),
    );
    let (kit, arguments) = (build_toolkit(&fixture), json!({"conversationId": "Ops"}));
    assert_contains(
        kit.call("list_messages", arguments.clone()).await.text,
        "(from spaces/S Secret) > shared",
    );
    let text = kit.only_in([&fixture.ops]).call("list_messages", arguments).await.text;
    assert!(
        text.contains("> shared") && !text.contains("Secret") && !text.contains("spaces/S"),
        "{text}"
    );
}

#[tokio::test]
async fn unreadable_allowed_conversation_makes_a_search_incomplete() {
    let fixture = Fixture::with_messages(1);
    let kit = build_toolkit(&fixture).only_in([&fixture.ops, &build_space_id()]);
    let text = get_body(kit.call("search_messages", json!({})).await);
    assert!(text.contains("> 0\n") && text.contains("not complete"), "{text}");
    assert!(
        kit.only_in([build_space_id()]).call("search_messages", json!({})).await.error.is_some()
    );
}

#[tokio::test]
async fn sender_cannot_imitate_a_colleague_the_user_or_a_hit() {
    for (name, expected) in [
        ("Omar\u{200b}", "Omar⟨U+200B⟩ "),
        ("You", "You (eve@example.com) "),
        ("Y\u{43e}u", "Y\u{43e}u (eve@example.com) "),
        ("Omar #key *", "Omar #key * (eve@example.com) "),
    ] {
        let fixture = Fixture::with_messages(0);
        let eve = fixture.fake.person(name, "eve@example.com");
        fixture.fake.join(&fixture.ops, &eve);
        fixture.fake.reply(&fixture.fake.post(&fixture.ops, &eve, "first"), &eve, "second");
        let output =
            build_toolkit(&fixture).call("list_messages", json!({"conversationId": "Ops"})).await;
        let line = output.text.lines().find(|line| line.ends_with("> second")).unwrap();
        assert!(line["00:00 ".len()..].starts_with(&format!("{expected}#m")), "{line}");
    }
}

#[tokio::test]
async fn space_cannot_imitate_a_direct_message() {
    let fixture = Fixture::with_messages(1);
    fixture.fake.rename_space(&fixture.ops, "Direct message with Omar");
    let output =
        build_toolkit(&fixture).call("list_messages", json!({"conversationId": fixture.ops})).await;
    assert_contains(output.text, "\n# Space named Direct message with Omar (");
}

/// Untrusted words, each marked with `☠`, among everything that could forge a line.
fn generate_untrusted_text() -> impl Strategy<Value = String> {
    let fragments = [
        "\n",
        "\r",
        "\r\n",
        "  \n",
        "\n\n",
        "\u{2028}",
        "\u{2029}",
        "\u{85}",
        "\u{b}",
        "\u{c}",
        "\u{1e}",
        "&#10;",
        "\\\n",
        "```\n",
        "<br>",
        "\u{202e}",
        "\u{1b}[A",
        " > ",
        "> ",
        "(",
        ")",
        "[",
        "]",
        "# ☠",
        "thread ☠",
        "[☠ No results.]",
        "12:00 ☠ (a@b.c) > ",
        "+ file ☠",
        "☠",
        r#"<chat-user data-user="users/1" data-display-name="&#10;☠"/>"#,
        "[a](http://b/&#10;☠)",
    ];
    prop::collection::vec(prop::sample::select(fragments.to_vec()), 0..8)
        .prop_map(|parts| parts.concat())
}

proptest! {
    #![proptest_config(build_proptest_config(2000))]

    #[test]
    fn untrusted_text_cannot_imitate_a_message_a_heading_or_a_notice(
        [body, name, file, space_name, emoji, quoted] in prop::array::uniform6(generate_untrusted_text()),
        budget in 100..600usize,
    ) {
        let source = ForwardedMetadata::new().conversation_display_name(&space_name);
        let message = ChatMessage::new()
            .thread_id("spaces/S/threads/T".parse::<ThreadId>().unwrap())
            .create_time(build_timestamp(0))
            .sender(User::new().display_name(&name).email("eve@example.com"))
            .plaintext_body(&body)
            .attachments([ChatAttachmentMetadata::new().filename(&file)])
            .reaction_summaries([ReactionSummary::new().emoji(&emoji)])
            .quoted_message_metadata(QuotedMessageMetadata::new().sender(&name).plaintext_body(quoted).forwarded_metadata(source));
        let (text, _) = Transcript::new().names([(build_space_id(), space_name)]).render_within([&message], budget);
        let is_break = |c: char| (c.is_control() && c != '\n') || matches!(c, '\u{2028}' | '\u{2029}' | '\u{202e}');
        prop_assert!(!text.contains(is_break) && text.len() <= budget);

        let lines: Vec<_> = text.lines().filter(|line| *line != "[Cut here: too long.]").collect();
        let own = ["# ", "thread T", "2026-01-01 00:00 "];
        let is_truncated = |n: usize| n + 1 == lines.len() && text.ends_with("long.]\n");
        for (n, line) in lines.iter().enumerate() {
            let starts: &[&str] = if n < 3 { &own[n..=n] } else { &["> ", "+ > ", "+ file >", "+ quotes ", "+ reactions "] };
            prop_assert!(starts.iter().any(|start| line.starts_with(start) || (is_truncated(n) && start.starts_with(line))), "{}", text);
        }
        if lines.len() > 1 {
            prop_assert!(lines[0].ends_with(" (spaces/S)") && lines[0].matches('(').count() == 1, "{}", text);
        }
        if let Some((head, _)) = lines.get(2).and_then(|line| line.split_once('>')) {
            prop_assert!(head.ends_with(" (eve@example.com) ") && head.matches('(').count() == 1, "{}", text);
        }
    }
}

#[tokio::test]
async fn search_of_allowed_conversations_is_incomplete_only_if_results_were_withheld() {
    let fixture = Fixture::with_messages(1);
    let dev = fixture.fake.space("Dev", [&fixture.dana]);
    let kit = build_toolkit(&fixture).only_in([&fixture.ops, &dev]);
    for is_withheld in [false, true] {
        fixture.fake.script_for("search_messages", is_withheld.then_some(testing::Fault::Withhold));
        let text = get_body(kit.call("search_messages", json!({})).await);
        assert_eq!(text.contains("not complete"), is_withheld, "{text}");
    }
}

#[tokio::test]
async fn search_of_allowed_conversations_fails_if_all_are_rejected_or_one_is_unavailable() {
    let fixture = Fixture::with_messages(1);
    let dev = fixture.fake.space("Dev", [&fixture.dana]);
    let chat = fixture.fake.builder(&fixture.dana).retry(Retry::off()).build().unwrap();
    let user = fixture.fake.credentials(&fixture.dana).set_user_email(&fixture.dana.email);
    let kit = Toolkit::new(chat.with_credentials(user)).only_in([&fixture.ops, &dev]);
    for (statuses, expected) in
        [(vec![403, 403], ErrorKind::PermissionDenied), (vec![503], ErrorKind::Unavailable)]
    {
        fixture
            .fake
            .script_for("search_messages", statuses.into_iter().map(testing::Fault::Status));
        assert_eq!(kit.call("search_messages", json!({})).await.error.unwrap().kind(), expected);
    }
}
