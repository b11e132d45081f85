//! `mark_messages_as_read`.

use std::collections::HashSet;

use chatmcp::{testing::Fault, *};
use proptest::prelude::*;

use crate::support::*;

async fn list_unread(fixture: &Fixture) -> Vec<ChatMessage> {
    let chat = fixture.fake.client(&fixture.dana);
    chat.search_messages(build_empty_query().is_unread()).items().try_collect().await.unwrap()
}

/// The bodies of the unshown messages that `report` gives as reasons.
fn list_unshown_bodies(report: &MarkReport) -> Vec<&str> {
    let reasons = report.left_unread.iter().map(|(_, reason)| match reason {
        LeftUnreadReason::UnshownMessage(message) => message.plaintext_body.as_str(),
        other => panic!("{other:?}"),
    });
    reasons.collect()
}

#[tokio::test]
async fn digest_of_three_conversations_takes_a_request_for_each_page_and_one_write() {
    // The user's own later message takes one search to identify its sender.
    for (message_count, has_own_message, request_count) in
        [(1, false, 5), (1, true, 6), (60, false, 9)]
    {
        let fixture = Fixture::with_messages(0);
        let Fixture { fake, dana, omar, ops, chat } = &fixture;
        for id in [ops, &fake.space("Dev", [dana, omar]), &fake.direct_message(dana, omar)] {
            let roots = Vec::from_iter((0..message_count).map(|n| fake.post(id, omar, n)));
            fake.reply(&roots[0], omar, "reply");
        }
        if has_own_message {
            fake.post(ops, dana, "mine");
        }
        let shown = list_unread(&fixture).await;
        let report = chat.mark_messages_as_read(&shown).await.unwrap();
        assert_eq!((report.marked.len(), chat.request_count()), (shown.len(), request_count));
        assert_eq!(list_unread(&fixture).await, []);
    }
}

#[tokio::test]
async fn many_conversations_and_threads_are_marked_in_batches() {
    let fixture = Fixture::with_messages(0);
    let Fixture { fake, dana, omar, chat, .. } = &fixture;
    for n in 0..12 {
        let space = fake.space(&n.to_string(), [dana, omar]);
        (0..2).for_each(|n| _ = fake.reply(&fake.post(&space, omar, n), omar, n));
    }
    let report = chat.mark_messages_as_read(&list_unread(&fixture).await).await.unwrap();
    assert_eq!((report.marked.len(), count_requests(fake, "mark_as_read")), (48, 3));
    assert_eq!((chat.request_count(), list_unread(&fixture).await), (16, vec![]));
}

#[tokio::test]
async fn older_or_newer_unshown_message_leaves_only_its_conversation_unread() {
    for unshown_index in [0, 1] {
        let fixture = Fixture::with_messages(0);
        let Fixture { fake, dana, omar, chat, .. } = &fixture;
        let mut shown = vec![fixture.post_message("0"), fixture.post_message("1")];
        let unshown = shown.remove(unshown_index);
        shown.push(fake.post(&fake.direct_message(dana, omar), omar, "direct"));
        let report = chat.mark_messages_as_read(&shown).await.unwrap();
        assert_eq!(report.marked, [MessageId::from(&shown[1])]);
        assert_eq!(report.left_unread[0].0, MessageId::from(&shown[0]));
        assert_eq!(list_unshown_bodies(&report), [unshown.plaintext_body]);
        assert_eq!(list_unread(&fixture).await.len(), 2);
    }
}

#[tokio::test]
async fn unread_message_that_search_leaves_out_is_protected() {
    for case in ["newer app", "app between", "muted"] {
        let fixture = Fixture::with_messages(0);
        let Fixture { fake, omar, ops, chat, .. } = &fixture;
        let bot = fake.app("Bot");
        fake.join(ops, &bot);
        let mut shown = vec![fixture.post_message("shown")];
        fake.post(ops, if case == "muted" { omar } else { &bot }, case);
        if case == "app between" {
            shown.push(fixture.post_message("shown"));
        } else if case == "muted" {
            let mute = serde_json::json!({"conversationId": ops, "muteSetting": "MUTED"});
            chat.call_tool("update_notification_settings", mute).await.unwrap();
        }
        let report = chat.mark_messages_as_read(&shown).await.unwrap();
        assert_eq!(list_unshown_bodies(&report), vec![case; shown.len()]);
        assert_eq!(count_requests(fake, "mark_as_read"), 0);
    }
}

#[tokio::test]
async fn message_posted_during_an_approval_is_marked_unread_again() {
    let fixture = Fixture::with_messages(0);
    let root = fixture.post_message("root");
    let shown = [fixture.fake.reply(&root, &fixture.omar, "reply"), root.clone()];
    fixture.fake.require_approval("mark_as_read");
    let (fake, ops, omar) = (fixture.fake.clone(), fixture.ops.clone(), fixture.omar.clone());
    let chat = fixture.chat.with_approver(move |request: ApprovalRequest| {
        fake.post(&ops, &omar, "late root");
        fake.reply(&root, &omar, "late reply");
        async move { request.choice("ALLOW_ONCE") }
    });
    assert_eq!(chat.mark_messages_as_read(&shown).await.unwrap().marked.len(), 2);
    let unread = Vec::from_iter(list_unread(&fixture).await.iter().map(ChatMessage::text));
    assert_eq!(unread, ["late reply", "late root"]);
}

fn add_app(fixture: &Fixture) -> User {
    let app = fixture.fake.app("Pager");
    fixture.fake.join(&fixture.ops, &app);
    app
}

#[tokio::test]
async fn alert_far_back_between_shown_messages_is_reported() {
    for (later_count, is_muted) in [(60, false), (60, true), (700, false)] {
        let fixture = Fixture::with_messages(0);
        let Fixture { fake, ops, chat, .. } = &fixture;
        let mut shown = vec![fixture.post_message("first")];
        let alert = fake.post(ops, &add_app(&fixture), "alert");
        shown.extend((0..later_count).map(|n| fixture.post_message(n)));
        if is_muted {
            chat.call(UpdateNotificationSettingsRequest::mute(ops, MuteSetting::Muted))
                .await
                .unwrap();
        }
        let report = chat.mark_messages_as_read(&shown).await.unwrap();
        assert_eq!((report.unshown, count_requests(fake, "mark_as_read")), (vec![alert], 0));
    }
}

#[tokio::test]
async fn first_unread_message_beyond_the_page_limit_is_unverified() {
    let fixture = Fixture::with_messages(0);
    let first = fixture.post_message("first");
    (0..600).for_each(|n| _ = fixture.fake.post(&fixture.ops, &fixture.dana, n));
    let shown = [first, fixture.post_message("last")];
    let report = fixture.chat.mark_messages_as_read(&shown).await.unwrap();
    assert!(matches!(report.left_unread[..], [(_, LeftUnreadReason::Unverified), _]));
}

#[tokio::test]
async fn one_report_names_every_message_that_must_be_shown() {
    let fixture = Fixture::with_messages(0);
    let Fixture { fake, ops, chat, .. } = &fixture;
    let (app, mut shown) = (add_app(&fixture), vec![fixture.post_message("shown")]);
    let unshown = [fake.post(ops, &app, "a"), fixture.post_message("b"), fake.post(ops, &app, "c")];
    let report = chat.mark_messages_as_read(&shown).await.unwrap();
    assert_eq!((report.left_unread.len(), &report.unshown[..]), (1, &unshown[..]));

    shown.extend(report.unshown);
    assert_eq!(chat.mark_messages_as_read(&shown).await.unwrap().marked.len(), 4);
}

#[tokio::test]
async fn failure_of_a_later_batch_may_have_been_applied() {
    // Each script fails a request of the eleventh conversation, which is in the second batch.
    for (tool, success_count) in [("list_messages", 10), ("mark_as_read", 1)] {
        let Fixture { fake, dana, omar, chat, .. } = Fixture::with_messages(0);
        let post = |n: i32| fake.post(&fake.space(&n.to_string(), [&dana, &omar]), &omar, n);
        let shown = Vec::from_iter((0..11).map(post));
        fake.script_for(
            tool,
            [vec![Fault::None; success_count], vec![Fault::Status(403)]].concat(),
        );
        let error = chat.mark_messages_as_read(&shown).await.unwrap_err();
        assert_eq!((error.tool(), error.may_have_been_applied()), (Some(tool), true));
    }
}

#[tokio::test]
async fn quota_that_ends_during_the_recheck_may_have_been_applied() {
    let Fixture { fake, ops, chat, .. } = Fixture::with_messages(1);
    fake.require_approval("mark_as_read");
    // The search, the list, the question and the write.
    fake.set_daily_quota(4);
    let chat = chat.with_approver(async |request: ApprovalRequest| request.choice("ALLOW_ONCE"));
    let error = chat.mark_messages_as_read(&fake.messages(&ops)).await.unwrap_err();
    assert!(error.is_daily_limit() && error.may_have_been_applied());
}

#[tokio::test]
async fn backlog_elsewhere_is_not_read_to_its_end() {
    let fixture = Fixture::with_messages(3000);
    let Fixture { fake, dana, omar, chat, .. } = &fixture;
    let shown = ["A", "B"].map(|name| fake.post(&fake.space(name, [dana, omar]), omar, name));
    let report = chat.mark_messages_as_read(&shown).await.unwrap();
    assert_eq!((report.marked.len(), chat.request_count()), (2, 7));
}

#[tokio::test]
async fn old_threads_in_a_busy_space_are_checked_by_their_own_lists() {
    let fixture = Fixture::with_messages(0);
    let Fixture { fake, dana, omar, ops, chat } = &fixture;
    let bot = fake.app("Bot");
    fake.join(ops, &bot);
    let shown = [0, 1].map(|n| fake.reply(&fake.post(ops, dana, n), omar, n));
    fake.reply(&shown[1], &bot, "unshown");
    (0..2000).for_each(|n| _ = fake.post(ops, dana, n));
    let report = chat.mark_messages_as_read(&shown).await.unwrap();
    assert_eq!((list_unshown_bodies(&report), chat.request_count()), (vec!["unshown"], 6));
    assert_eq!(list_unread(&fixture).await, shown[1..]);
}

#[tokio::test]
async fn withheld_results_leave_messages_unverified() {
    for tool in ["search_messages", "list_messages"] {
        let Fixture { fake, ops, chat, .. } = Fixture::with_messages(1);
        fake.script_for(tool, [Fault::Withhold]);
        let report = chat.mark_messages_as_read(&fake.messages(&ops)).await.unwrap();
        assert!(matches!(report.left_unread[..], [(_, LeftUnreadReason::Unverified)]), "{tool}");
        assert_eq!(count_requests(&fake, "mark_as_read"), 0);
    }
}

#[tokio::test]
async fn failed_check_marks_nothing() {
    for tool in ["search_messages", "list_messages"] {
        let Fixture { fake, ops, chat, .. } = Fixture::with_messages(1);
        fake.script_for(tool, [Fault::Status(403)]);
        let error = chat.mark_messages_as_read(&fake.messages(&ops)).await.unwrap_err();
        assert_eq!((error.tool(), count_requests(&fake, "mark_as_read")), (Some(tool), 0));
    }
}

#[tokio::test]
async fn conversation_that_cannot_be_marked_is_reported_and_others_are_marked() {
    let Fixture { fake, dana, omar, ops, chat } = Fixture::with_messages(0);
    let shown = [&ops, &fake.direct_message(&dana, &omar)].map(|id| fake.post(id, &omar, ""));
    let chat = chat.with_gate(move |tool| {
        if tool == "mark_as_read" {
            fake.leave(&ops, &dana);
        }
        async { Ok(()) }
    });
    let report = chat.mark_messages_as_read(&shown).await.unwrap();
    assert_eq!(report.marked, [MessageId::from(&shown[1])]);
    assert!(matches!(report.left_unread[..], [(_, LeftUnreadReason::Failed(_))]));
}

#[tokio::test]
async fn empty_invalid_or_read_only_call_sends_no_request() {
    let Fixture { fake, ops, chat, .. } = Fixture::with_messages(1);
    assert!(chat.mark_messages_as_read([]).await.unwrap().marked.is_empty());
    let invalid = chat.mark_messages_as_read([&ChatMessage::new()]).await.unwrap_err();
    let (read_only, messages) = (chat.read_only(), fake.messages(&ops));
    let task = tokio::spawn(async move { read_only.mark_messages_as_read(&messages).await });
    assert_eq!(
        (invalid.kind(), task.await.unwrap().unwrap_err().kind(), chat.request_count()),
        (ErrorKind::InvalidRequest, ErrorKind::ReadOnly, 0)
    );
}

proptest! {
    #![proptest_config(build_proptest_config(40))]

    /// Each step is a conversation, whether to reply to its last message, and whether to show it.
    #[test]
    fn only_the_reported_messages_become_read(
        steps in prop::collection::vec((0..3_usize, any::<bool>(), prop::bool::weighted(0.85)), 1..25),
    ) {
        let fixture = Fixture::with_messages(0);
        let Fixture { fake, dana, omar, chat, .. } = &fixture;
        let spaces = ["A", "B", "C"].map(|name| fake.space(name, [dana, omar]));
        let (mut shown, mut expected) = (Vec::new(), HashSet::new());
        for (index, is_reply, is_shown) in steps {
            let message = match fake.messages(&spaces[index]).last() {
                Some(last) if is_reply => fake.reply(last, omar, ""),
                _ => fake.post(&spaces[index], omar, ""),
            };
            expected.insert(MessageId::from(&message));
            shown.extend(is_shown.then_some(message));
        }
        let (report, unread) = block_on(async {
            (chat.mark_messages_as_read(&shown).await.unwrap(), list_unread(&fixture).await)
        });
        prop_assert_eq!(report.marked.len() + report.left_unread.len(), shown.len());
        for id in &report.marked {
            prop_assert!(shown.iter().any(|message| message.message_id.as_ref() == Some(id)));
            expected.remove(id);
        }
        prop_assert_eq!(HashSet::from_iter(unread.iter().map(MessageId::from)), expected);
    }
}
