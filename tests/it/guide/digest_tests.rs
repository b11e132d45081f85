//! The recipe for a digest.

use chatmcp::{testing::Fault, *};

use super::digest::run_digest;
use crate::support::*;

async fn collect_lines(chat: &Client) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    run_digest(chat, |name, message| lines.push(format!("{name}: {}", message.text()))).await?;
    Ok(lines)
}

#[tokio::test]
async fn digest_shows_an_apps_message_too_and_marks() {
    let fixture = Fixture::with_messages(1);
    let app = fixture.fake.app("Pager");
    fixture.fake.join(&fixture.ops, &app);
    fixture.fake.post(&fixture.ops, &app, "alert");
    assert_eq!(collect_lines(&fixture.chat).await.unwrap(), ["Ops: 0", "Ops: alert"]);
    assert_eq!(collect_lines(&fixture.chat).await.unwrap(), [""; 0]);
}

#[tokio::test]
async fn digest_shows_a_message_that_arrives_during_it_before_it_marks_that() {
    let fixture = Fixture::with_messages(1);
    let mut texts = Vec::new();
    let show = |_: &str, message: &ChatMessage| {
        if texts.len() < 2 {
            fixture.post_message(format!("late {}", texts.len()));
        }
        texts.push(message.text());
    };
    run_digest(&fixture.chat, show).await.unwrap();
    assert_eq!(texts, ["0", "late 0"]);
    assert_contains(collect_lines(&fixture.chat).await.unwrap().concat(), "late 1");
}

#[tokio::test]
async fn digest_shows_the_id_of_a_conversation_whose_name_lookup_fails() {
    let fixture = Fixture::with_messages(1);
    fixture.fake.script_for("search_conversations", [Fault::Status(403)]);
    assert_eq!(collect_lines(&fixture.chat).await.unwrap(), [format!("{}: 0", fixture.ops)]);
}

#[tokio::test]
async fn digest_loses_nothing_if_the_quota_runs_out_or_an_approval_is_missing() {
    let fixture = Fixture::with_messages(1);
    fixture.fake.require_approval("mark_as_read");
    let limited_chat = fixture.chat.with_daily_limit(DailyLimit::new(3));
    assert!(collect_lines(&limited_chat).await.unwrap_err().is_daily_limit());
    let error = collect_lines(&fixture.chat).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::ApprovalRequired);

    let chat = fixture.chat.with_approver(async |request| request.choice("ALLOW_ONCE"));
    assert_eq!(collect_lines(&chat).await.unwrap(), ["Ops: 0"]);
    assert_eq!(collect_lines(&chat).await.unwrap(), [""; 0]);
}
