//! The `export` example.

use std::{fs, io::Write, process::Command};

use chatmcp::testing::Fault;

use super::runner::ExampleRunner;
use crate::support::*;

#[test]
fn export_writes_each_message_once_despite_repeated_kills() {
    let runner = ExampleRunner::with_messages(1500);
    runner.fixture.fake.set_latency(ms(10));
    for run in 0..12 {
        let mut child = runner.build_command("export", &["Ops"]).spawn().unwrap();
        std::thread::sleep(ms(run * 9));
        child.kill().unwrap();
        child.wait().unwrap();
        if run == 8 {
            runner.fixture.fake.expire_page_tokens();
        }
    }
    runner.run_successfully("export", &["Ops"]);
    assert_eq!(runner.read_exported_bodies(), build_descending_bodies(1500));
}

#[test]
fn export_recovers_from_a_partial_line_and_an_unknown_conversation() {
    let runner = ExampleRunner::with_messages(120);
    runner.run_expecting_error("export", &["Opps"]);
    runner.fixture.fake.script([Fault::None, Fault::None, Fault::Status(403)]);
    runner.run_expecting_error("export", &["Ops"]);
    let mut file =
        fs::File::options().append(true).open(runner.home.path().join("export.jsonl")).unwrap();
    write!(file, r#"{{"messageId":"{}/mess"#, runner.fixture.ops).unwrap();
    runner.fixture.fake.expire_page_tokens();
    runner.run_successfully("export", &["Ops"]);
    assert_eq!(runner.read_exported_bodies(), build_descending_bodies(120));
}

/// The state file of 0.1.0 and 0.2.0, whose page token has expired.
#[test]
fn export_resumes_a_released_state_file_without_reading_again() {
    use std::hash::Hasher;

    let runner = ExampleRunner::with_messages(500);
    let messages = runner.fixture.fake.messages(&runner.fixture.ops);
    let lines = String::from_iter(
        messages.iter().rev().take(400).map(|it| format!("{}\n", serde_json::json!(it))),
    );
    let mut hasher = fnv::FnvHasher::default();
    hasher.write(lines.as_bytes());
    let state = r#"{"cursor":{"version":1,
        "query":{"tool":"list_messages","arguments":{"conversationId":"SPACE"},"extraArguments":[{}]},
        "position":{"pageToken":"expired","delivered":[],"finished":false,"incomplete":false}},
        "bytes":BYTES,"hash":HASH}"#;
    let state = state
        .replace("SPACE", runner.fixture.ops.as_str())
        .replace("BYTES", &lines.len().to_string());
    fs::write(
        runner.home.path().join("export.jsonl.state"),
        state.replace("HASH", &hasher.finish().to_string()),
    )
    .unwrap();
    fs::write(runner.home.path().join("export.jsonl"), lines).unwrap();
    runner.run_successfully("export", &[runner.fixture.ops.as_str()]);
    // The look for new messages overlaps 300 of these.
    assert_eq!(
        (runner.read_exported_bodies(), runner.fixture.fake.requests().len()),
        (build_descending_bodies(500), 3 + 7)
    );
}

#[test]
fn export_appends_the_new_messages_at_a_later_run() {
    let runner = ExampleRunner::with_messages(3);
    runner.run_successfully("export", &["Ops"]);
    (3..5).for_each(|number| _ = runner.fixture.post_message(number));
    for _ in 0..2 {
        runner.run_successfully("export", &["Ops"]);
        assert_eq!(runner.read_exported_bodies(), ["2", "1", "0", "4", "3"]);
    }
}

#[cfg(unix)]
#[test]
fn export_names_the_file_that_it_cannot_write_and_resumes() {
    let runner = ExampleRunner::with_messages(120);
    let export = runner.build_command("export", &[]);
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"trap "" XFSZ; ulimit -f 8; exec "$0" Ops"#]).arg(export.get_program());
    shell.env_clear().envs(export.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let (_, _, stderr) = parse_output(shell.current_dir(runner.home.path()).output());
    assert!(stderr.contains("write export.jsonl") && stderr.contains("to resume"), "{stderr}");

    runner.run_successfully("export", &["Ops"]);
    assert_eq!(runner.read_exported_bodies(), build_descending_bodies(120));
}

#[test]
fn export_never_changes_a_file_that_is_not_its_own() {
    let runner = ExampleRunner::with_messages(3);
    let path = runner.home.path().join("export.jsonl");
    let assert_unchanged = |contents: &str| {
        fs::write(&path, contents).unwrap();
        assert_contains(runner.run_expecting_error("export", &["Ops"]), "left as it is");
        assert_eq!(fs::read_to_string(&path).unwrap(), contents);
    };
    assert_unchanged(&runner.run_successfully("search", &["--json"]));
    fs::remove_file(&path).unwrap();
    runner.run_successfully("export", &["Ops"]);
    assert_contains(
        runner.run_expecting_error("export", &["spaces/Other"]),
        "another conversation",
    );
    let exported_text = fs::read_to_string(&path).unwrap();
    assert_unchanged(exported_text.lines().next().unwrap());
    assert_unchanged(&exported_text.repeat(2));
    assert_unchanged("my notes");
    assert_unchanged("{}\n");
    assert_contains(runner.run_successfully("export", &["-h"]), "Google's terms");
}
