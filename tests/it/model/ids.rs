//! Ids as users paste them.

use chatmcp::{
    AttachmentId, ChatMessage, ConversationId, ErrorKind, MessageId, Name, ThreadId, UserId,
};
use proptest::prelude::*;

use crate::support::*;

fn list_conversation_forms(id: &str) -> [String; 10] {
    [
        format!("spaces/{id}"),
        format!(" {id}\r\n"),
        format!("\u{feff}\u{a0}spaces/{id}\u{200b}"),
        format!("https://chat.google.com/room/{id}?cls=7"),
        format!("https://chat.google.com/room/{id}/T/M?cls=10"),
        format!("https://chat.google.com/dm/{id}"),
        format!("https://chat.google.com/app/chat/{id}"),
        format!("https://chat.google.com/u/1/app/chat/{id}/"),
        format!("https://chat.google.com/app/chat/{id}/topic/T"),
        format!("https://mail.google.com/chat/u/0/#chat/space/{id}"),
    ]
}

#[test]
fn invalid_conversation_id_is_rejected_with_the_expected_form() {
    for text in [
        "",
        "spaces/",
        "Team Alpha",
        "dana@example.com",
        "spaces/A/threads/T",
        "spaces/../x",
        "users/1",
        "chat.google.com",
        "https://chat.google.com/",
        "https://chat.google.com.example.test/room/A",
        "https://example.test/room/A",
        "https://mail.google.com/mail/u/0/#inbox/A",
        "https://chat.google.com/room/A%20B",
        "https://chat.google.com/room/A/threads/T",
        "https://chat.google.com/room/AAAA\nBBBB",
        "https://chat.google.com/room/AAAA\tBBBB",
        "https://chat.google.com/room/A?cls=7 B",
        "https://chat.google.com/room/A?cls=7,https://chat.google.com/room/B",
        "chat.google.com.example.test/room/A",
    ] {
        let error = text.parse::<ConversationId>().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidRequest);
        assert_contains(error, "spaces/ID");
    }
}

#[test]
fn threads_messages_and_attachments_give_their_conversation() {
    for text in [
        " spaces/S/threads/T ",
        "https://chat.google.com/room/S/T/M?cls=10",
        "https://chat.google.com/app/chat/S/topic/T",
    ] {
        let thread: ThreadId = text.parse().unwrap();
        assert_eq!(
            (thread.as_str(), thread.conversation()),
            ("spaces/S/threads/T", Some(build_space_id()))
        );
    }
    assert_eq!(
        "spaces/S/messages/a.b".parse::<MessageId>().unwrap().conversation(),
        Some(build_space_id())
    );
    assert_eq!(
        "spaces/S/messages/M/attachments/A".parse::<AttachmentId>().unwrap().conversation(),
        Some(build_space_id())
    );
    for not_a_thread in [
        "T",
        "spaces/S",
        "spaces/S/messages/M",
        "spaces/S/threads/",
        "https://chat.google.com/room/S",
    ] {
        assert_contains(not_a_thread.parse::<ThreadId>().unwrap_err(), "spaces/ID/threads/ID");
    }
}

#[test]
fn user_id_parses_from_an_id_or_an_email_but_not_a_name() {
    for (text, id) in [
        ("users/12", "users/12"),
        ("12", "users/12"),
        ("o'brien+x@example.com", "users/o'brien+x@example.com"),
    ] {
        assert_eq!(text.parse::<UserId>().unwrap().as_str(), id);
    }
    for text in ["Dana", "users/", "Dana <dana>", "@dana"] {
        assert_contains(text.parse::<UserId>().unwrap_err(), "users/ID");
    }
}

#[test]
fn every_link_form_gives_its_conversation_thread_and_message() {
    let mut links = vec![
        ("chat.google.com/app/chat/S".to_owned(), false, false),
        ("chat.google.com/app/chat/S/topic/T".to_owned(), true, false),
    ];
    for start in [
        "chat.google.com/room",
        "chat.google.com/dm",
        "mail.google.com/chat/u/0/#chat/space",
        "mail.google.com/mail/u/1/#chat/space",
        "mail.google.com/mail/u/0/#chat/dm",
    ] {
        for (end, has_thread, has_message) in [
            ("?cls=7", false, false),
            ("/T", true, false),
            ("/topic/T", true, false),
            ("/T/M?cls=10", true, true),
        ] {
            links.push((format!("{start}/S{end}"), has_thread, has_message));
        }
    }
    for (link, has_thread, has_message) in links {
        for text in [format!("https://{link}"), format!(" <https://{link}>\n"), link] {
            assert_eq!(text.parse::<ConversationId>().unwrap(), "spaces/S");
            let thread = text.parse::<ThreadId>().ok().map(String::from);
            assert_eq!(thread.as_deref(), has_thread.then_some("spaces/S/threads/T"), "{text}");
            let message = text.parse::<MessageId>().ok().map(String::from);
            assert_eq!(
                message.as_deref(),
                has_message.then_some("spaces/S/messages/T.M"),
                "{text}"
            );
        }
    }
}

#[test]
fn a_permalink_parses_back_to_its_id() {
    let thread = ThreadId::try_from("spaces/S/threads/T").unwrap();
    let message = MessageId::try_from("spaces/S/messages/T.M").unwrap();
    assert_eq!(
        ConversationId::try_from(build_space_id().permalink().unwrap()).unwrap(),
        build_space_id()
    );
    assert_eq!(ThreadId::try_from(thread.permalink().unwrap()).unwrap(), thread);
    assert_eq!(MessageId::try_from(message.permalink().unwrap()).unwrap(), message);
}

#[test]
fn an_id_of_unknown_form_links_to_the_thread_or_the_conversation() {
    for (message_id, thread_id, path) in [
        ("spaces/S/messages/T.M", "spaces/S/threads/T", Some("S/T/M?cls=10")),
        ("spaces/S/messages/M", "spaces/S/threads/T", Some("S/T/T?cls=10")),
        ("spaces/S/messages/a.b.c", "spaces/S/threads/T?", Some("S?cls=7")),
        ("spaces/S/messages/T.", "", Some("S?cls=7")),
        ("spaces/S#/messages/T.M", "T", None),
    ] {
        let ids = serde_json::json!({"messageId": message_id, "threadId": thread_id});
        let message: ChatMessage = serde_json::from_value(ids).unwrap();
        assert_eq!(
            message.permalink(),
            path.map(|path| format!("https://chat.google.com/room/{path}"))
        );
    }
    assert_eq!(
        MessageId::try_from("spaces/S/messages/M").unwrap().permalink(),
        build_space_id().permalink()
    );
}

#[test]
fn ids_and_names_compare_with_strings_on_either_side() {
    let (id, name, text) = (build_space_id(), Name::from("spaces/S"), "spaces/S");
    let owned = String::from(&name);
    assert_eq!(
        [id == text, id == *text, id == owned, text == id, *text == id, owned == id],
        [true; 6]
    );
    assert_eq!(
        [name == text, name == owned, text == name, *text == name, owned == name],
        [true; 5]
    );
    assert_eq!([id == "S", "S" == id, "S" == name], [false; 3]);
}

proptest! {
    #![proptest_config(build_proptest_config(256))]

    #[test]
    fn every_pasted_form_names_the_same_conversation(id in "[A-Za-z0-9_-]{1,80}") {
        for form in list_conversation_forms(&id) {
            prop_assert_eq!(form.parse::<ConversationId>().unwrap().to_string(), format!("spaces/{id}"));
        }
    }

    #[test]
    fn parsed_id_is_canonical(text in "(spaces/|https://chat.google.com/room/)?[aé/. %?#]{0,6}(/threads/.{0,3})?") {
        if let Ok(id) = text.parse::<ConversationId>() {
            prop_assert_eq!(id.as_str().matches('/').count(), 1);
            prop_assert_eq!(round_trip_json(&id), id);
        }
        if let Ok(id) = text.parse::<ThreadId>() {
            prop_assert!(id.conversation().is_some());
            prop_assert_eq!(round_trip_json(&id), id);
        }
    }

    #[test]
    fn any_id_from_the_server_is_kept(id in "(spaces/)?.{1,80}") {
        let message: ChatMessage = serde_json::from_value(serde_json::json!({"messageId": id})).unwrap();
        prop_assert!(message.conversation().is_none_or(|conversation| id.starts_with(conversation.as_str())));
        prop_assert_eq!(message.message_id.unwrap().to_string(), id);
    }
}
