//! The examples that print to a terminal.

use std::{
    fs,
    io::{Read, Write},
    process::Stdio,
};

use chatmcp::{MessageText, testing::Fault};

use super::runner::{ExampleRunner, parse_bodies};
use crate::support::*;

#[test]
fn search_parses_relative_and_absolute_times() {
    let runner = ExampleRunner::with_messages(1);
    let Fixture { fake, ops, omar, .. } = &runner.fixture;
    for (text, hours) in [("yesterday's", 25), ("recent", 1)] {
        fake.post_at(ops, omar, text, fake.now() - ms(hours * 3_600_000));
    }
    for (since, count) in [
        ("2h", 1),
        ("90 minutes ago", 1),
        ("3 Days", 2),
        ("2026-01-02", 2),
        (" 2026-01-01 ", 3),
        ("2026-01-01 00:01", 2),
        ("2026-01-01T01:00:00+01:00", 3),
    ] {
        assert_eq!(
            parse_bodies(&runner.run_successfully("search", &["--json", "--since", since])).len(),
            count,
            "{since}"
        );
    }
    for ambiguous in ["01/02/2026", "09:00:00", "1M", "5"] {
        assert_contains(
            runner.run_expecting_error("search", &["--since", ambiguous]),
            "such as 2h",
        );
    }
}

#[test]
fn search_sends_each_flag_as_its_filter() {
    let runner = ExampleRunner::with_messages(0);
    let flags = "a b --in ops --from omar@example.com --with users/7 --space O --type dm --unread --has-link --mentions-me --since 2026-01-01 --until 2026-01-01 --order newest -n 5";
    runner.run_successfully("search", &flags.split(' ').collect::<Vec<_>>());
    let expected = serde_json::json!({"pageSize": 100, "searchParameters": {
        "keywords": ["a", "b"], "conversationId": runner.fixture.ops, "sender": "omar@example.com", "conversationIncludesUser": "users/7",
        "spaceDisplayNames": ["O"], "conversationTypes": ["DIRECT_MESSAGE"], "isUnread": true, "hasLink": true, "mentionsMe": true,
        "startTime": build_timestamp(0) - std::time::Duration::from_micros(1), "endTime": build_timestamp(86_400),
    }});
    assert_eq!(runner.fixture.fake.requests().pop().unwrap().arguments, expected);
}

#[test]
fn no_example_lets_a_message_or_a_name_control_the_terminal() {
    let runner = ExampleRunner::with_messages(0);
    let (Fixture { fake, dana, .. }, control_text) =
        (&runner.fixture, "a\u{1b}[2J\r\u{9b}\u{202e}\u{7f}z");
    let eve = fake.person(control_text, "eve@example.com");
    fake.post(&fake.space(control_text, [dana, &eve]), &eve, control_text);
    for (name, args) in [
        ("search", &[][..]),
        ("search", &["--json"]),
        ("digest", &[]),
        ("spaces", &["--members"]),
        ("context", &["z"]),
    ] {
        let output = runner.run_successfully(name, args);
        assert!(
            output.contains("2J")
                && !output.contains(|c: char| c == '\u{202e}' || (c.is_control() && c != '\n')),
            "{output:?}"
        );
    }
    assert_eq!(parse_bodies(&runner.run_successfully("search", &["--json"])), [control_text]);
}

#[test]
fn search_ends_quietly_on_a_closed_pipe() {
    let runner = ExampleRunner::with_messages(5000);
    let mut child = runner.build_command("search", &["--limit", "5000"]).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
    assert_eq!(parse_output(child.wait_with_output()), (true, String::new(), String::new()));
}

#[test]
fn digest_names_each_conversation_and_marks_only_when_asked() {
    let runner = ExampleRunner::with_messages(0);
    let Fixture { fake, dana, omar, ops, .. } = &runner.fixture;
    fake.post(ops, dana, "Hello");
    for n in 0..11 {
        fake.reply(&runner.fixture.post_message(n), omar, "reply");
    }
    fake.post(&fake.direct_message(dana, omar), omar, "psst");
    let priya = fake.person("Priya", "priya@example.com");
    fake.post(&fake.group_chat([dana, omar, &priya]), omar, "lunch?");
    let digest = runner.run_successfully("digest", &[]);
    assert_eq!(
        Vec::from_iter(digest.lines().filter(|line| line.ends_with(')'))),
        ["Omar (1)", "Omar, Priya (1)", "Ops (22)"]
    );
    // The search, the spaces, two for each chat, and two for `me`.
    assert_eq!(fake.requests().len(), 8);
    assert_eq!(
        (runner.run_successfully("digest", &["--mark-read"]), fake.requests().len()),
        (digest, 22)
    );
    assert_eq!(runner.run_successfully("digest", &[]), "Nothing unread.\n");
}

#[test]
fn digest_shows_an_apps_message_before_it_marks() {
    let runner = ExampleRunner::with_messages(1);
    let Fixture { fake, ops, .. } = &runner.fixture;
    let app = fake.app("Pager");
    fake.join(ops, &app);
    fake.post(ops, &app, "alert");
    assert_contains(runner.run_successfully("digest", &["--mark-read"]), "alert");
    assert_eq!(runner.run_successfully("digest", &[]), "Nothing unread.\n");
}

#[test]
fn forward_shows_its_text_and_its_files() {
    let runner = ExampleRunner::with_messages(0);
    let Fixture { fake, omar, ops, .. } = &runner.fixture;
    fake.insert(ops, omar, build_forward());
    for (name, args) in
        [("search", &[][..]), ("digest", &[]), ("watch", &["Ops", "--since", "1h", "--once"])]
    {
        let text = runner.run_successfully(name, args);
        for expected in ["Forwarded from Priya:", "| The plan", "| [file: plan.pdf]"] {
            assert_contains(&text, expected);
        }
    }
}

#[test]
fn digest_leaves_an_older_unread_message_and_says_so() {
    let runner = ExampleRunner::with_messages(1);
    runner.fixture.post_message("recent");
    let output = runner.build_command("digest", &["--since", "1h", "--mark-read"]).output();
    assert_contains(parse_output(output).2, "Left 1 unread: that would clear https://");
    assert_contains(runner.run_successfully("digest", &[]), "Ops (2)");
}

#[test]
fn send_creates_one_message_only_on_approval() {
    let runner = ExampleRunner::with_messages(0);
    let thread = runner.fixture.post_message("question").thread_id.unwrap();
    runner.fixture.fake.require_approval("send_message");
    for (typed, succeeds, total) in
        [("2\n", false, 1), ("", false, 1), ("\nsure\n", false, 1), ("1\r\n", true, 2)]
    {
        for args in [&[thread.as_str(), "*hi*", "there"][..], &["--demo"]] {
            let mut child =
                runner.build_command("send", args).stdin(Stdio::piped()).spawn().unwrap();
            child.stdin.take().unwrap().write_all(typed.as_bytes()).unwrap();
            let (succeeded, stdout, stderr) = parse_output(child.wait_with_output());
            assert_contains(stderr, "127.0.0.1 asks: Allow send_message?");
            assert_eq!((succeeded, stdout.starts_with("Sent ")), (succeeds, succeeds));
        }
        assert_eq!(runner.fixture.fake.messages(&runner.fixture.ops).len(), total);
    }
    let reply = runner.fixture.fake.messages(&runner.fixture.ops).pop().unwrap();
    assert_eq!((&*reply.plaintext_body, reply.thread_id), (r"\*hi\* there", Some(thread)));
    assert_contains(runner.run_expecting_error("send", &["Op", "hi"]), "similar: Ops");
}

#[test]
fn send_replies_in_a_thread_given_by_its_link_and_finds_a_direct_message() {
    let runner = ExampleRunner::with_messages(0);
    let Fixture { fake, dana, omar, ops, .. } = &runner.fixture;
    let (thread, direct) = (
        runner.fixture.post_message("question").thread_id.unwrap(),
        fake.direct_message(dana, omar),
    );
    let link = format!(
        "https://mail.google.com/mail/u/0/#chat/space/{}",
        thread.as_str().replace("spaces/", "").replace("threads/", "")
    );
    runner.run_successfully("send", &[&link, "reply"]);
    runner.run_successfully("send", &["omar@example.com", "psst"]);
    assert_eq!(
        (fake.messages(ops)[1].thread_id.as_ref(), fake.messages(&direct).len()),
        (Some(&thread), 1)
    );
}

#[test]
fn send_replies_in_the_thread_of_a_message_id() {
    let runner = ExampleRunner::with_messages(0);
    let Fixture { fake, ops, .. } = &runner.fixture;
    let question = runner.fixture.post_message("question");
    runner.run_successfully("send", &[question.message_id.unwrap().as_str(), "reply"]);
    assert_eq!(fake.messages(ops)[1].thread_id, question.thread_id);
}

#[test]
fn send_finds_its_message_after_a_lost_response() {
    let runner = ExampleRunner::with_messages(1);
    let Fixture { fake, ops, .. } = &runner.fixture;
    fake.script_for("send_message", [Fault::AppliedThenDropped]);
    let output = runner.run_successfully("send", &["Ops", "hi"]);
    let [_, sent] = &fake.messages(ops)[..] else { panic!("expected one new message") };
    assert_eq!(output, format!("Sent {}\n", sent.permalink().unwrap()));
}

#[test]
fn doctor_prints_a_checklist_for_a_permission_error() {
    let runner = ExampleRunner::with_messages(1);
    assert_contains(
        runner.run_successfully("doctor", &[]),
        "an access token, from CHATMCP_ACCESS_TOKEN",
    );
    runner.fixture.fake.script([Fault::Status(403)]);
    let (succeeded, report, _) = parse_output(runner.build_command("doctor", &[]).output());
    assert!(
        !succeeded && report.matches("[ ]").count() == 4 && report.contains("all 14 match"),
        "{report}"
    );
}

#[test]
fn doctor_lists_the_available_and_missing_tools() {
    let runner = ExampleRunner::with_messages(1);
    runner.fixture.fake.set_tool_available("add_reaction", false);
    for args in [&[][..], &["--report"]] {
        let output = runner.run_successfully("doctor", args);
        assert_contains(&output, "13 of 14 (search_messages, list_messages, ");
        assert_contains(
            &output,
            "remove_membership); missing, and perhaps still rolling out: add_reaction\n",
        );
    }
}

#[test]
fn spaces_shows_the_names_and_roles_of_members() {
    let output = ExampleRunner::with_messages(0).run_successfully("spaces", &["--members"]);
    let normalized = Vec::from_iter(output.split_whitespace()).join(" ");
    assert_contains(normalized, "Ops owner Dana dana@example.com member Omar omar@example.com");
}

#[test]
fn watch_resumes_from_its_state_file_and_rejects_other_files() {
    let runner = ExampleRunner::with_messages(0);
    assert_eq!(runner.run_successfully("watch", &["--once"]), "");
    runner.fixture.post_message(MessageText::new().mention("dana@example.com").text(" ping"));
    runner.fixture.post_message("not a mention");
    assert!(runner.run_successfully("watch", &["--once"]).contains("@dana@example.com ping\n"));
    assert_eq!(runner.run_successfully("watch", &["--once"]), "");

    assert_contains(
        runner
            .run_expecting_error("watch", &["--demo", "--checkpoint", "mentions.checkpoint.json"]),
        "--demo",
    );
    fs::write(runner.home.path().join("notes.txt"), "mine").unwrap();
    assert_contains(
        runner.run_expecting_error("watch", &["--checkpoint", "notes.txt"]),
        "not this program's",
    );
}

#[test]
fn watch_follows_several_conversations_within_a_limit_that_it_keeps() {
    let runner = ExampleRunner::with_messages(1);
    let Fixture { fake, dana, .. } = &runner.fixture;
    let pager = fake.app("Pager");
    let alerts = fake.space("Alerts", [dana, &pager]);
    assert_eq!(
        runner.run_successfully("watch", &["ops", "Alerts", "--once", "--daily-limit", "5"]),
        ""
    );
    fake.post(&alerts, &pager, "Disk is full");
    let output = runner.run_successfully("watch", &["Alerts", "Ops", "--once"]);
    assert!(output.contains("Alerts") && output.contains("Disk is full"), "{output}");
    assert_contains(
        runner.run_expecting_error("watch", &["Alerts", "Ops", "--once"]),
        "daily limit",
    );
    assert_eq!(fake.requests().len(), 5);
    assert_contains(
        runner.run_expecting_error("watch", &["--all-spaces", "--once"]),
        "something else",
    );
    let all = ["--all-spaces", "--once", "--since", "1h", "--checkpoint", "all.json"];
    assert_contains(runner.run_successfully("watch", &all), "Disk is full");
}

#[test]
fn watch_all_prints_a_new_direct_message() {
    let runner = ExampleRunner::with_messages(1);
    let Fixture { fake, dana, omar, .. } = &runner.fixture;
    assert_eq!(runner.run_successfully("watch", &["--all", "--once", "--budget", "900"]), "");
    fake.post(&fake.direct_message(dana, omar), omar, "Do you have a minute?");
    assert_contains(
        runner.run_successfully("watch", &["--all", "--once"]),
        "Do you have a minute?",
    );
    assert_contains(runner.run_expecting_error("watch", &["--all", "--budget", "0"]), "--budget");
}

#[test]
fn watch_adds_a_conversation_to_its_checkpoint() {
    let runner = ExampleRunner::with_messages(1);
    let Fixture { fake, dana, omar, .. } = &runner.fixture;
    let launch = fake.space("Launch", [dana, omar]);
    assert_eq!(runner.run_successfully("watch", &["Ops", "--once"]), "");
    runner.fixture.post_message("while stopped");
    assert_contains(
        runner.run_successfully("watch", &["Ops", "Launch", "--once"]),
        "while stopped",
    );
    fake.post(&launch, omar, "in the added space");
    assert_contains(
        runner.run_successfully("watch", &["Ops", "Launch", "--once"]),
        "in the added space",
    );
}

/// State files of this form must open in every later release.
#[test]
fn watch_opens_a_state_file_of_version_0_2() {
    let runner = ExampleRunner::with_messages(3);
    let state = r#"{"demo":false,"watched":["--all-spaces"],"daily_limit":{"version":1,"limit":50,"buckets":[]},
        "checkpoint":{"version":2,"every":{"secs":60,"nanos":0},"overlap":{"secs":300,"nanos":0},"polledAt":"2026-01-01T00:00:01Z",
        "conversations":{"entries":{"spaces/AAAA0000001":{"settled":"2026-01-01T00:00:02Z","seen":{}}},
        "joinedFrom":"2026-01-01T00:00:00Z","pollsSinceTurn":1,"lastTurn":""}}}"#;
    fs::write(runner.home.path().join("spaces.checkpoint.json"), state).unwrap();
    let output = runner.run_successfully("watch", &["--all-spaces", "--once"]);
    assert!(output.contains(" 2\n") && !output.contains(" 1\n"), "{output}");
}

/// State files of this form must open in every later release.
#[test]
fn watch_opens_a_state_file_of_version_0_1() {
    let runner = ExampleRunner::with_messages(0);
    let Fixture { fake, ops, omar, .. } = &runner.fixture;
    (0..2).for_each(|n| {
        _ = fake.post_at(
            ops,
            omar,
            MessageText::new().mention("dana@example.com").text(format!(" n{n}")),
            build_timestamp(n),
        )
    });
    let state = serde_json::json!({"demo": false, "checkpoint": {
        "version": 1,
        "query": {"tool": "search_messages", "arguments": {"searchParameters": {"mentionsMe": true}}, "extraArguments": [{}, {}]},
        "every": {"secs": 60, "nanos": 0}, "overlap": {"secs": 300, "nanos": 0},
        "settled": build_timestamp(0), "onLocalClock": false, "seen": {format!("{ops}/messages/m0000000000"): build_timestamp(0)},
    }});
    fs::write(runner.home.path().join("mentions.checkpoint.json"), state.to_string()).unwrap();
    let output = runner.run_successfully("watch", &["--once"]);
    assert!(output.contains(" n1") && !output.contains(" n0"), "{output}");
}

#[test]
fn search_shows_names_readable_text_and_links_within_the_terminal() {
    let runner = ExampleRunner::with_messages(0);
    runner.fixture.fake.set_reported_form(true);
    let message = runner.fixture.post_message(
        MessageText::new().mention("dana@example.com").text(" שלום 🎉 4.2!".repeat(30)),
    );
    for columns in [80, 140] {
        let (_, output, _) = parse_output(
            runner.build_command("search", &[]).env("COLUMNS", columns.to_string()).output(),
        );
        for part in ["  Ops  ", "  Omar", "@Dana שלום 🎉 4.2!", &message.permalink().unwrap()]
        {
            assert_contains(&output, part);
        }
        assert!(
            output.lines().all(|line| unicode_width::UnicodeWidthStr::width(line) <= columns),
            "{output}"
        );
    }
}

#[test]
fn agent_demo_uses_tool_output_and_obeys_max_turns() {
    let runner = ExampleRunner::with_messages(0);
    let (succeeded, stdout, stderr) =
        parse_output(runner.build_command("agent", &["--demo"]).output());
    assert!(
        succeeded
            && stdout.contains("- Starting the rollback to 4.1.3 now.")
            && stderr.contains("scripted"),
        "{stderr}"
    );
    let (succeeded, _, stderr) =
        parse_output(runner.build_command("agent", &["--demo", "--max-turns", "2"]).output());
    assert!(!succeeded && stderr.contains("after 2 turns"));
}

#[test]
fn context_prints_complete_threads_within_its_budget() {
    let runner = ExampleRunner::with_messages(0);
    for n in 0..8 {
        let first = runner.fixture.post_message(format!("question {n}\n## not a heading"));
        runner.fixture.fake.reply(
            &first,
            &runner.fixture.dana,
            format!("needle {}", "é".repeat(200)),
        );
        runner.fixture.fake.reply(&first, &runner.fixture.omar, "needle again");
    }
    let all = runner.run_successfully("context", &["needle"]);
    assert_eq!((all.matches("\nthread ").count(), all.matches("> question").count()), (8, 8));
    assert_eq!(runner.fixture.fake.requests().len(), 10);
    for budget in [300, 700, 2000] {
        let some = runner.run_successfully("context", &["needle", "--budget", &budget.to_string()]);
        assert!(
            some.len() <= budget && some.contains("needle") && some.ends_with("do not fit.]\n"),
            "{some}"
        );
    }
}

#[test]
fn context_prints_its_hits_and_says_that_results_were_withheld() {
    let runner = ExampleRunner::with_messages(0);
    runner.fixture.post_message("needle");
    runner.fixture.fake.script([Fault::Withhold; 2]);
    let (succeeded, stdout, stderr) =
        parse_output(runner.build_command("context", &["needle"]).output());
    assert!(
        succeeded && stdout.ends_with("> needle\n[Some of this thread is left out.]\n"),
        "{stdout}"
    );
    assert_contains(stderr, "Chat withheld some results.");
}
