//! Lookups. The toolkit resolves a name only within a call, so those rows include the call.

use std::{hint::black_box, time::Duration};

use chatmcp::{jiff::Timestamp, *};
use serde_json::json;

use crate::{
    table::{Feature, Table},
    workspace::{MEMBER_EMAIL, Workspace},
};

pub fn measure_lookups(table: &mut Table) {
    measure_conversation_lookups(table);
    measure_user_lookups(table);
    measure_message_lookups(table);
}

fn measure_conversation_lookups(table: &mut Table) {
    table.add_feature("find_conversation: partial matches", 30, |size| {
        let workspace = Workspace::build_with_spaces(size);
        Feature::new(
            &workspace,
            async || _ = black_box(workspace.chat.find_conversation("ops").await.unwrap()),
            || _ = black_box(workspace.blocking.find_conversation("ops").unwrap()),
        )
        .measure_costs()
    });
    table.add_feature("find, cached, and one call: spaces", 30, |size| {
        let workspace = Workspace::build_with_spaces(size);
        let Workspace { chat, blocking, .. } = &workspace;
        let (directory, blocking_directory) = (chat.directory(), blocking.directory());
        let build_request = |space: Conversation| {
            GetNotificationSettingsRequest::from(&ConversationId::from(space))
        };
        Feature::new(
            &workspace,
            async || {
                let space = directory.find("ops").await.unwrap();
                black_box(chat.call(build_request(space)).await.unwrap());
            },
            || {
                let space = blocking_directory.find("ops").unwrap();
                black_box(blocking.call(build_request(space)).unwrap());
            },
        )
        .add_toolkit(async || {
            workspace
                .call_tool("get_notification_settings", json!({"conversationId": "ops"}))
                .await;
        })
        .measure_costs()
    });
    table.add_feature("get_conversation, cached: spaces", 30, |size| {
        let workspace = Workspace::build_with_spaces(size);
        let Workspace { fake, caller, chat, blocking, .. } = &workspace;
        let message = fake.post(&fake.direct_message(caller, &fake.app("Bot")), caller, "Hello");
        let (directory, blocking_directory) = (chat.directory(), blocking.directory());
        Feature::new(
            &workspace,
            async || _ = black_box(directory.get_conversation(&message).await.unwrap()),
            || _ = black_box(blocking_directory.get_conversation(&message).unwrap()),
        )
        .measure_costs()
    });
    table.add_feature("describe_conversation, uncached: spaces", 30, |size| {
        let workspace = Workspace::build_with_spaces(size);
        let Workspace { space, chat, blocking, .. } = &workspace;
        Feature::new(
            &workspace,
            async || _ = black_box(chat.directory().describe_conversation(space).await.unwrap()),
            || _ = black_box(blocking.directory().describe_conversation(space).unwrap()),
        )
        .measure_costs()
    });
}

fn measure_user_lookups(table: &mut Table) {
    table.add_feature("me, uncached: messages", 10, |size| {
        let workspace = Workspace::build(size);
        let Workspace { fake, caller, chat, blocking, .. } = &workspace;
        let token = fake.access_token(caller);
        // The user is cached with the credentials.
        let renew_client = |chat: &Client| chat.with_credentials(Credentials::access_token(&token));
        Feature::new(
            &workspace,
            async || _ = black_box(renew_client(chat).me().await.unwrap()),
            || _ = black_box(blocking.wait(renew_client(blocking.inner()).me()).unwrap()),
        )
        .measure_costs()
    });
    table.add_feature("find_user, cached, and one search: users", 9, |size| {
        let workspace = Workspace::build(2);
        let Workspace { fake, space, chat, blocking, .. } = &workspace;
        let users = workspace.add_users(size);
        for user in &users {
            fake.join(space, user);
            fake.post(space, user, "Hello");
        }
        let name = users[1].display_name.to_lowercase();
        let (directory, blocking_directory) = (chat.directory(), blocking.directory());
        let build_query = |user: User| SearchParameters::new().sender(user.email.as_str());
        Feature::new(
            &workspace,
            async || {
                let user = directory.find_user(&name).await.unwrap();
                black_box(chat.search_messages(build_query(user)).await.unwrap());
            },
            || {
                let user = blocking_directory.find_user(&name).unwrap();
                black_box(blocking.call(build_query(user)).unwrap());
            },
        )
        .add_toolkit(async || {
            workspace.call_tool("search_messages", json!({"sender": name})).await;
        })
        .measure_costs()
    });
    table.add_feature("find_member, uncached: members", 50, |size| {
        let workspace = Workspace::build(2);
        let Workspace { fake, caller, chat, blocking, .. } = &workspace;
        let users = workspace.add_users(size - 1);
        let (space, email) = (fake.space("All", users.iter().chain([caller])), &users[1].email);
        Feature::new(
            &workspace,
            async || _ = black_box(chat.directory().find_member(&space, email).await.unwrap()),
            || _ = black_box(blocking.directory().find_member(&space, email).unwrap()),
        )
        .measure_costs()
    });
}

fn measure_message_lookups(table: &mut Table) {
    table.add_feature("get_message: replies", 20, |size| {
        let workspace = Workspace::build(0);
        let Workspace { fake, caller, space, chat, blocking, .. } = &workspace;
        let root = fake.post(space, caller, "Hello");
        (0..size).for_each(|index| _ = fake.reply(&root, caller, index));
        let id = MessageId::from(&root);
        Feature::new(
            &workspace,
            async || _ = black_box(chat.get_message(&id).await.unwrap()),
            || _ = black_box(blocking.get_message(&id).unwrap()),
        )
        .measure_costs()
    });
    table.add_feature("get_thread: replies", 20, |size| {
        let workspace = Workspace::build(2);
        let Workspace { fake, caller, space, chat, blocking, .. } = &workspace;
        let root = fake.post(space, caller, "Hello");
        (0..size).for_each(|index| _ = fake.reply(&root, caller, index));
        let arguments = json!({"conversationId": space, "threadId": root.thread_id});
        Feature::new(
            &workspace,
            async || assert_eq!(chat.get_thread(&root).await.unwrap().len(), size + 1),
            || assert_eq!(blocking.get_thread(&root).unwrap().len(), size + 1),
        )
        .add_toolkit(async || {
            let count = workspace.count_in_pages("list_messages", arguments.clone(), " > ").await;
            assert_eq!(count, size + 1);
        })
        .measure_costs()
    });
    table.add_feature("get_messages_around, 5 each side: history", 2000, |size| {
        let workspace = Workspace::build(size);
        let Workspace { fake, space, chat, blocking, .. } = &workspace;
        let message = fake.messages(space).swap_remove(size / 3);
        Feature::new(
            &workspace,
            async || assert_eq!(chat.get_messages_around(&message, 5).await.unwrap().len(), 11),
            || assert_eq!(blocking.get_messages_around(&message, 5).unwrap().len(), 11),
        )
        .measure_costs()
    });
    table.add_feature("wait_for_reply, already posted: later messages", 20, |size| {
        let workspace = Workspace::build(2);
        let Workspace { fake, caller, space, chat, blocking, .. } = &workspace;
        let (question, member) = (fake.post(space, caller, "Ready?"), fake.user(MEMBER_EMAIL));
        let reply = Some(fake.reply(&question, &member, "Yes"));
        (1..size).for_each(|index| _ = fake.post(space, &member, index));
        let timeout = Duration::from_secs(60);
        Feature::new(
            &workspace,
            async || assert_eq!(chat.wait_for_reply(&question, timeout).await.unwrap(), reply),
            || assert_eq!(blocking.wait_for_reply(&question, timeout).unwrap(), reply),
        )
        .measure_costs()
    });
    table.add_feature("find_sent_message: messages since the send", 20, |size| {
        let (workspace, sent_at) = (Workspace::build(2), Timestamp::now());
        let Workspace { fake, caller, space, chat, blocking, .. } = &workspace;
        (1..size).for_each(|index| _ = fake.post(space, caller, index));
        let request = SendMessageRequest::new(space, MessageText::plain("Hello"));
        // Each client identifies the caller from the response to its own send.
        blocking.wait(chat.call(SendMessageRequest::new(space, MessageText::plain("Hi")))).unwrap();
        blocking.call(request.clone()).unwrap();
        Feature::new(
            &workspace,
            async || assert!(chat.find_sent_message(&request, sent_at).await.unwrap().is_some()),
            || assert!(blocking.find_sent_message(&request, sent_at).unwrap().is_some()),
        )
        .measure_costs()
    });
}
