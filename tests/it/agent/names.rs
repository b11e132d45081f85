//! How the toolkit resolves the names of users and spaces.

use chatmcp::*;
use serde_json::json;

use crate::support::{toolkit::*, *};

fn post_direct_message(fixture: &Fixture, name: &str, email: &str) {
    let user = fixture.fake.person(name, email);
    fixture.fake.post(&fixture.fake.direct_message(&fixture.dana, &user), &user, "hello");
}

#[tokio::test]
async fn first_name_of_one_user_is_accepted_in_a_read_and_the_output_says_who() {
    let fixture = Fixture::with_messages(0);
    post_direct_message(&fixture, "Priya Nair", "priya@example.com");
    for (tool, argument) in [("search_messages", "sender"), ("list_messages", "conversationId")] {
        let text = get_body(build_toolkit(&fixture).call(tool, json!({argument: "priya"})).await);
        assert_contains(&text, "[Took priya to be Priya Nair (priya@example.com).]\n");
        assert_contains(text, "> hello");
    }
}

#[tokio::test]
async fn first_name_is_rejected_in_a_write_or_if_two_users_have_it() {
    let fixture = Fixture::with_messages(0);
    post_direct_message(&fixture, "Priya Nair", "priya@example.com");
    let assert_rejected = async |tool, arguments| {
        let output = build_toolkit(&fixture).call(tool, arguments).await;
        assert!(output.error.is_some(), "{output:?}");
        assert_contains(output.text, "person: Priya Nair (priya@example.com)");
    };
    assert_rejected("send_message", build_send("Priya", "hi")).await;
    assert_rejected("add_membership", json!({"conversationId": "Ops", "memberEmail": "Priya"}))
        .await;
    assert_rejected("search_messages", json!({"sender": "Nair"})).await;

    post_direct_message(&fixture, "Priya Shah", "shah@example.com");
    assert_rejected("search_messages", json!({"sender": "Priya"})).await;
    let output = build_toolkit(&fixture).call("search_messages", json!({"sender": "Priya"})).await;
    assert_contains(output.text, "several users have that name");
}

#[tokio::test]
async fn name_with_invisible_characters_is_found_as_it_is_shown() {
    for (name, is_unchanged) in
        [("علی\u{200c}رضا", true), ("ශ්\u{200d}රී", true), ("\u{200f}דנה", false)]
    {
        let fixture = Fixture::with_messages(0);
        post_direct_message(&fixture, name, "user@example.com");
        let kit = build_toolkit(&fixture);
        let text = search_keyword(&kit, "hello").await;
        let shown_name = text.split_once(" with ").unwrap().1.split_once(" (").unwrap().0;

        assert_eq!(shown_name == name, is_unchanged, "{text}");
        let output = kit.call("search_messages", json!({"sender": shown_name})).await;
        assert_contains(get_body(output), "> hello");
    }
}

#[tokio::test]
async fn user_source_supplies_a_user_who_has_not_posted() {
    let fixture = Fixture::with_messages(0);
    let kit = build_toolkit(&fixture).user_source(|_| async {
        Ok(vec![User::new().display_name("Lee Kim").email("lee@example.com")])
    });
    for kit in [kit.clone(), kit.only_in([&fixture.ops])] {
        let arguments = json!({"conversationId": "Ops", "memberEmail": "Lee Kim"});
        let output = kit.call("add_membership", arguments).await;
        assert_contains(output.text, "person: Lee Kim (lee@example.com)");
    }
}

#[tokio::test]
async fn send_by_name_goes_to_the_space_that_has_the_name_now() {
    let fixture = Fixture::with_messages(1);
    let kit = build_toolkit(&fixture);
    get_body(kit.call("list_messages", json!({"conversationId": "Ops"})).await);
    fixture.fake.rename_space(&fixture.ops, "Old ops");
    let new_space = fixture.fake.space("Ops", [&fixture.dana]);

    get_body(kit.call("send_message", build_send("Ops", "hi")).await);
    assert_eq!(fixture.fake.messages(&new_space).len(), 1);
}

#[tokio::test]
async fn created_space_can_be_named_at_once() {
    let fixture = Fixture::with_messages(1);
    let kit = build_toolkit(&fixture);
    get_body(kit.call("list_messages", json!({"conversationId": "Ops"})).await);
    get_body(kit.call("create_conversation", json!({"displayName": "Launch"})).await);

    get_body(kit.call("list_messages", json!({"conversationId": "Launch"})).await);
    let arguments = json!({"conversationId": "Launch", "memberEmail": "omar@example.com"});
    assert_contains(kit.call("add_membership", arguments).await.text, "[Done. Added to Launch");
}

#[tokio::test]
async fn allowed_space_beyond_a_truncated_list_is_listed_and_found() {
    let fixture = Fixture::with_messages(0);
    let Fixture { fake, dana, omar, .. } = &fixture;
    (0..1000).for_each(|index| _ = fake.space(&format!("Hidden {index}"), [dana]));
    let (space, direct) = (fake.space("Zeta", [dana, omar]), fake.direct_message(dana, omar));
    fake.post_at(&space, omar, "needle", build_timestamp(0));
    let kit = build_toolkit(&fixture).only_in([&space, &direct]);

    let text = get_body(kit.call("search_conversations", json!({})).await);
    assert!(text.starts_with(space.as_str()) && text.lines().count() == 1, "{text}");
    for (tool, arguments, expected) in [
        ("search_conversations", json!({"spaceNameQuery": "zet"}), "> Zeta"),
        ("search_messages", json!({"spaceDisplayNames": "zet"}), "> needle"),
        ("list_messages", json!({"conversationId": "Zeta"}), "> needle"),
    ] {
        assert_contains(get_body(kit.call(tool, arguments).await), expected);
    }
}
