//! `get_message`.

use chatmcp::{testing::Fault, *};

use crate::support::*;

#[tokio::test]
async fn message_is_found_by_id_or_link_in_one_request() {
    let Fixture { fake, omar, ops, chat, .. } = Fixture::with_messages(0);
    let root = fake.post(&ops, &omar, "root");
    let reply = fake.reply(&root, &omar, "reply");
    (0..200).for_each(|n| _ = fake.post(&ops, &omar, n));
    for message in [root, reply] {
        assert_eq!(chat.get_message(MessageId::from(&message)).await.unwrap(), message);
        let link = format!(" <{}>\n", message.permalink().unwrap());
        assert_eq!(chat.get_message(link).await.unwrap(), message);
    }
    assert_eq!(chat.request_count(), 4);
}

#[tokio::test]
async fn long_thread_is_read_past_empty_pages() {
    let fixture = Fixture::with_messages(0);
    let root = fixture.post_message("root");
    let replies = Vec::from_iter((0..120).map(|n| fixture.fake.reply(&root, &fixture.omar, n)));
    fixture.fake.script([Fault::EmptyPage]);
    let found = fixture.chat.get_message(MessageId::from(&replies[0])).await.unwrap();
    assert_eq!((&found, fixture.chat.request_count()), (&replies[0], 4));
}

#[tokio::test]
async fn id_without_a_thread_is_looked_for_in_a_bounded_part_of_the_conversation() {
    let Fixture { fake, ops, chat, .. } = Fixture::with_messages(1001);
    let messages = fake.messages(&ops);
    assert_eq!(chat.get_message(messages[0].permalink().unwrap()).await.unwrap(), messages[0]);
    assert_eq!(chat.get_message(MessageId::from(&messages[940])).await.unwrap(), messages[940]);
    assert_eq!(chat.request_count(), 3);
    let error = chat.get_message(MessageId::from(&messages[0])).await.unwrap_err();
    assert_eq!((error.kind(), chat.request_count()), (ErrorKind::Incomplete, 23));
}

#[tokio::test]
async fn missing_message_is_not_found() {
    let fixture = Fixture::with_messages(60);
    let id = MessageId::from(&fixture.post_message("root"));
    let ops = &fixture.ops;
    for (text, kind, request_count) in [
        (format!("{id}x"), ErrorKind::NotFound, 1),
        (format!("{ops}/messages/T.M"), ErrorKind::NotFound, 2),
        (format!("{ops}/messages/M"), ErrorKind::NotFound, 2),
        ("spaces/Absent/messages/T.M".to_owned(), ErrorKind::NotFound, 2),
        (ops.permalink().unwrap(), ErrorKind::InvalidRequest, 0),
    ] {
        let chat = fixture.fake.client(&fixture.dana);
        let error = chat.get_message(&text).await.unwrap_err();
        assert_eq!((error.kind(), chat.request_count()), (kind, request_count), "{text}");
    }
    fixture.fake.script([Fault::Withhold]);
    let error = fixture.chat.get_message(format!("{id}x")).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Incomplete);
}
