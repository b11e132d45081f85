//! The tools that make one request: the writes, and `get_notification_settings`.
//!
//! A request that has no size is measured by the caller's number of spaces, in which the toolkit
//! looks up titles.

use std::hint::black_box;

use chatmcp::{jiff::Timestamp, testing::Fault, *};
use fastrand::Rng;
use serde_json::json;

use crate::{
    common::data,
    table::{Feature, Table},
    workspace::{MEMBER_EMAIL, Workspace},
};

const TYPICAL_SPACE_COUNT: usize = 30;

pub fn measure_writes(table: &mut Table) {
    for style in ["typical", "hebrew"] {
        table.add_feature(&format!("send_message, {style}: words"), 25, |size| {
            let workspace = Workspace::build_with_spaces(TYPICAL_SPACE_COUNT);
            let text = MessageText::plain(data::generate_text(style, size, &mut Rng::with_seed(5)));
            let request = SendMessageRequest::new(&workspace.space, text);
            build_call_feature(&workspace, request).measure_costs()
        });
    }
    table.add_feature("mark_as_read: conversations", 1, |size| {
        let workspace = Workspace::build_with_spaces(TYPICAL_SPACE_COUNT);
        let add_space = |index| workspace.fake.space(&format!("Team {index}"), [&workspace.caller]);
        let request = MarkAsReadRequest::new().conversation_ids((0..size).map(add_space));
        build_call_feature(&workspace, request).measure_costs()
    });
    // After the first call the conversation exists, so the workspace does not grow.
    table.add_feature("create_conversation: members", 2, |size| {
        let workspace = Workspace::build_with_spaces(TYPICAL_SPACE_COUNT);
        let emails = workspace.add_users(size).into_iter().map(|user| user.email);
        build_call_feature(&workspace, CreateConversationRequest::group_chat(emails))
            .measure_costs()
    });
    add_call(table, "mark_as_unread", |it| {
        MarkAsUnreadRequest::for_conversation(&it.space, Timestamp::UNIX_EPOCH)
    });
    add_call(table, "get_notification_settings", |it| {
        GetNotificationSettingsRequest::from(&it.space)
    });
    add_call(table, "update_notification_settings", |it| {
        UpdateNotificationSettingsRequest::mute(&it.space, MuteSetting::Muted)
    });
    add_call(table, "add_reaction", |it| {
        AddReactionRequest::new(&it.fake.messages(&it.space)[0], "👍")
    });
    add_call(table, "update_membership", |it| {
        UpdateMembershipRequest::new(&it.space, MEMBER_EMAIL, Role::AssistantManager)
    });
    measure_write_pairs(table);
    measure_ensured_sends(table);
}

fn measure_ensured_sends(table: &mut Table) {
    for (name, fault) in [("usual", Fault::None), ("lost response", Fault::AppliedThenDropped)] {
        table.add_feature(&format!("ensure_message_sent, {name}: words"), 25, |size| {
            let workspace = Workspace::build(2);
            let Workspace { fake, space, chat, blocking, .. } = &workspace;
            let text = data::generate_text("typical", size, &mut Rng::with_seed(5));
            let prepare_request = || {
                fake.script_for("send_message", [fault]);
                SendMessageRequest::new(space, &text)
            };
            // Each message is deleted, so that every iteration lists the same conversation.
            Feature::new(
                &workspace,
                async || {
                    fake.delete_message(&chat.ensure_message_sent(prepare_request()).await.unwrap())
                },
                || fake.delete_message(&blocking.ensure_message_sent(prepare_request()).unwrap()),
            )
            .measure_costs()
        });
    }
}

/// Writes that can be repeated only after their inverse.
fn measure_write_pairs(table: &mut Table) {
    table.add_feature("remove_membership, add_membership: spaces", TYPICAL_SPACE_COUNT, |size| {
        let workspace = Workspace::build_with_spaces(size);
        let Workspace { space, chat, blocking, .. } = &workspace;
        let removal = RemoveMembershipRequest::by_email(space, MEMBER_EMAIL);
        let addition = AddMembershipRequest::for_user(space, MEMBER_EMAIL);
        Feature::new(
            &workspace,
            async || {
                chat.call(removal.clone()).await.unwrap();
                black_box(chat.call(addition.clone()).await.unwrap());
            },
            || {
                blocking.call(removal.clone()).unwrap();
                black_box(blocking.call(addition.clone()).unwrap());
            },
        )
        .add_toolkit(async || {
            workspace.call_tool(removal.name(), json!(removal)).await;
            workspace.call_tool(addition.name(), json!(addition)).await;
        })
        .measure_costs()
    });
    table.add_feature("mark_messages_as_read, mark_as_unread: messages", 20, |size| {
        let workspace = Workspace::build(0);
        let Workspace { fake, space, chat, blocking, .. } = &workspace;
        let sender = fake.user(MEMBER_EMAIL);
        let messages = Vec::from_iter((0..size).map(|index| fake.post(space, &sender, index)));
        let reset = MarkAsUnreadRequest::for_conversation(space, Timestamp::MIN);
        Feature::new(
            &workspace,
            async || {
                assert_eq!(chat.mark_messages_as_read(&messages).await.unwrap().marked.len(), size);
                chat.call(reset.clone()).await.unwrap();
            },
            || {
                assert_eq!(blocking.mark_messages_as_read(&messages).unwrap().marked.len(), size);
                blocking.call(reset.clone()).unwrap();
            },
        )
        .measure_costs()
    });
}

fn add_call<T: Tool + Clone>(
    table: &mut Table,
    tool: &str,
    build_request: impl Fn(&Workspace) -> T,
) {
    table.add_feature(&format!("{tool}: spaces"), TYPICAL_SPACE_COUNT, |size| {
        let workspace = Workspace::build_with_spaces(size);
        build_call_feature(&workspace, build_request(&workspace)).measure_costs()
    });
}

/// Sends `request` through all three interfaces.
fn build_call_feature<T: Tool + Clone>(workspace: &Workspace, request: T) -> Feature<'_> {
    let (tool, arguments) = (request.name().to_owned(), json!(request));
    let blocking_request = request.clone();
    Feature::new(
        workspace,
        async move || _ = black_box(workspace.chat.call(request.clone()).await.unwrap()),
        move || _ = black_box(workspace.blocking.call(blocking_request.clone()).unwrap()),
    )
    .add_toolkit(async move || _ = workspace.call_tool(&tool, arguments.clone()).await)
}
