//! `FakeChat` searches a message as a user reads it, and links to the message itself.

use chatmcp::*;

use crate::support::*;

async fn count_results(fixture: &Fixture, filters: SearchParameters) -> usize {
    fixture.chat.search_messages(filters).await.unwrap().messages.len()
}

#[tokio::test]
async fn keywords_match_complete_words_of_the_readable_text() {
    for is_reported_form in [false, true] {
        let fixture = Fixture::with_messages(0);
        fixture.fake.set_reported_form(is_reported_form);
        fixture.post_message(
            MessageText::plain("Rename __init__ in C++ <b> & concatenate ")
                .bold("re")
                .text("try 明日東京で Été ")
                .mention("dana@example.com"),
        );
        for (keywords, expected_count) in [
            (&["__init__", "c++", "<b>", "retry", "東京", "éTÉ", "dana", "retry rename"][..], 1),
            (&["chat", "data", "user", "lt", "cat", "re", "**", "\\", "retry never"], 0),
        ] {
            for keyword in keywords {
                let count = count_results(&fixture, build_empty_query().keywords([keyword])).await;
                assert_eq!(count, expected_count, "{keyword}");
            }
        }
    }
}

#[tokio::test]
async fn mention_and_link_filters_agree_with_the_body_parser() {
    let fixture = Fixture::with_messages(0);
    let count_both = async || {
        let mention_count = count_results(&fixture, build_empty_query().mentions_me()).await;
        (mention_count, count_results(&fixture, build_empty_query().has_link()).await)
    };
    fixture.post_message(r#"`<chat-user data-email="dana@example.com"/> https://a.example`"#);
    assert_eq!(count_both().await, (0, 0));
    let id = fixture.dana.user_id.as_ref().unwrap();
    fixture.post_message(format!("<{id}> https://a.example"));
    assert_eq!(count_both().await, (1, 1));
}

#[test]
fn permalink_of_a_reply_points_at_the_reply() {
    let fixture = Fixture::with_messages(0);
    let first = fixture.post_message("Question");
    let reply = fixture.fake.reply(&first, &fixture.dana, "Reply");
    assert_ne!(reply.permalink(), first.permalink());
    for message in [first, reply] {
        let link = message.permalink().unwrap();
        assert_eq!((link.parse().ok(), link.parse().ok()), (message.message_id, message.thread_id));
    }
}
