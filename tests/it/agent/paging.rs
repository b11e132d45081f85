//! The toolkit's page tokens and byte budget.

use chatmcp::{
    ErrorKind,
    agent::Toolkit,
    testing::{Fault, ListOrder, Support},
};
use proptest::prelude::*;
use serde_json::json;

use crate::support::{
    live_server::{Behavior, LiveServer, TokenKind},
    toolkit::*,
    *,
};

#[tokio::test]
async fn each_output_of_a_list_takes_one_request_on_any_replica() {
    let fixture = Fixture::with_messages(200);
    let build_replica = || {
        fixture.fake.expire_page_tokens();
        build_toolkit(&fixture)
    };
    let pages =
        read_all_pages(build_replica, "list_messages", json!({"conversationId": "Ops"})).await;
    let numbers = pages.iter().rev().flat_map(|page| parse_numbers(page, " > "));
    assert_eq!(Vec::from_iter(numbers), Vec::from_iter(0..200));
    assert_eq!((pages.len(), count_requests(&fixture.fake, "list_messages")), (10, 10));
}

#[tokio::test]
async fn list_has_no_gap_and_no_repeat_while_messages_arrive() {
    for order in [ListOrder::NewestFirst, ListOrder::Shuffled] {
        for (inclusive_bounds, tie_count) in
            [((false, false), 1), ((true, true), 7), ((false, false), 120)]
        {
            let behavior =
                Behavior { order, inclusive_bounds, arrival_count: 2, ..Behavior::default() };
            let server =
                LiveServer::start(behavior, (0..150).map(|n| build_timestamp(n / tie_count))).await;
            let arguments = json!({"conversationId": build_space_id()});
            let pages =
                read_all_pages(|| Toolkit::new(server.chat.clone()), "list_messages", arguments)
                    .await;
            let mut numbers = parse_numbers(&pages.concat(), " > ");
            numbers.sort_unstable();
            assert!(numbers.windows(2).all(|pair| pair[0] != pair[1]), "{behavior:?}");
            assert_eq!(numbers[..150], Vec::from_iter(0..150), "{behavior:?}");
        }
    }
}

#[tokio::test]
async fn search_has_no_gap_and_no_repeat_while_better_hits_arrive() {
    for (order, is_restricted) in
        [("", false), ("CREATE_TIME_DESC", false), ("CREATE_TIME_ASC", false), ("", true)]
    {
        let fixture = Fixture::with_messages(0);
        let Fixture { fake, dana, omar, ops, .. } = &fixture;
        let spaces = [ops.clone(), fake.space("Dev", [dana, omar])];
        for index in 0..230 {
            let text = format!("{index} {}", "word ".repeat(1 + index % 3));
            fake.post_at(&spaces[index % 2], omar, text, build_timestamp(index as u64 / 4));
        }
        let build_replica = || {
            fixture.post_message("new word word word word");
            fake.expire_page_tokens();
            if is_restricted {
                build_toolkit(&fixture).only_in(&spaces)
            } else {
                build_toolkit(&fixture)
            }
        };
        let arguments = json!({"keywords": "word", "orderBy": order});
        let pages = read_all_pages(build_replica, "search_messages", arguments).await;
        let mut numbers = parse_numbers(&pages.concat(), " * > ");
        numbers.sort_unstable();
        assert_eq!(numbers, Vec::from_iter(0..230), "{order} {is_restricted}");
    }
}

#[tokio::test]
async fn one_toolkit_continues_a_search_by_relevance_from_its_last_page() {
    let fixture = Fixture::with_messages(1000);
    let kit = build_toolkit(&fixture);
    let pages = read_all_pages(|| kit.clone(), "search_messages", json!({})).await;
    assert_eq!(parse_numbers(&pages.concat(), " * > "), Vec::from_iter((0..1000).rev()));
    // One for each output, and one more where an output begins a page.
    assert_eq!((pages.len(), count_requests(&fixture.fake, "search_messages")), (40, 49));
}

#[tokio::test]
async fn interleaved_searches_each_continue_from_their_own_page() {
    let fixture = Fixture::with_messages(300);
    let kit = build_toolkit(&fixture);
    let mut searches = [json!({}), json!({"conversationId": fixture.ops})];
    for _ in 0..12 {
        for arguments in &mut searches {
            let output = kit.call("search_messages", arguments.clone()).await;
            arguments["pageToken"] = json!(output.next_page_token);
            get_body(output);
        }
    }
    assert_eq!(count_requests(&fixture.fake, "search_messages"), 2 * 14);
}

#[tokio::test]
async fn one_toolkit_has_no_gap_and_no_repeat_while_hits_arrive_and_tokens_expire() {
    for order in [ListOrder::NewestFirst, ListOrder::Shuffled] {
        for token_kind in [TokenKind::Offset, TokenKind::Position] {
            for (arrival_count, expiry_interval) in [(2, usize::MAX), (0, 9), (2, 9)] {
                let behavior = Behavior {
                    order,
                    token_kind,
                    arrival_count,
                    expiry_interval,
                    ..Behavior::default()
                };
                let server = LiveServer::start(behavior, (0..250).map(build_timestamp)).await;
                let kit = Toolkit::new(server.chat.clone());
                let pages = read_all_pages(|| kit.clone(), "search_messages", json!({})).await;
                let mut numbers = parse_numbers(&pages.concat(), " * > ");
                numbers.sort_unstable();
                assert!(numbers.windows(2).all(|pair| pair[0] != pair[1]), "{behavior:?}");
                assert_eq!(numbers[..250], Vec::from_iter(0..250), "{behavior:?}");
            }
        }
    }
}

#[tokio::test]
async fn failure_on_a_cached_page_does_not_read_the_list_again() {
    let fixture = Fixture::with_messages(300);
    let (kit, mut arguments) = (build_toolkit(&fixture), json!({"pageSize": 100}));
    for _ in 0..2 {
        arguments["pageToken"] =
            json!(kit.call("search_messages", arguments.clone()).await.next_page_token);
    }
    fixture.fake.script([Fault::Status(403)]);
    let output = kit.call("search_messages", arguments).await;
    assert_eq!(output.error.unwrap().kind(), ErrorKind::PermissionDenied);
}

#[tokio::test]
async fn time_order_does_not_depend_on_the_server() {
    let fixture = Fixture::with_messages(200);
    fixture.fake.set_search_order(ListOrder::Shuffled);
    fixture.fake.set_order_by_support(Support::Rejected);
    let kit = build_toolkit(&fixture);
    for (order, expected) in [
        ("create_time_desc", Vec::from_iter((0..200).rev())),
        ("CREATE_TIME_ASC", Vec::from_iter(0..200)),
    ] {
        let pages =
            read_all_pages(|| kit.clone(), "search_messages", json!({"orderBy": order})).await;
        assert_eq!(parse_numbers(&pages.concat(), " > "), expected);
    }
}

#[tokio::test]
async fn oldest_hits_of_a_long_history_take_few_requests() {
    let fixture = Fixture::with_messages(6100);
    let output = build_toolkit(&fixture)
        .call("search_messages", json!({"orderBy": "CREATE_TIME_ASC"}))
        .await;
    assert_eq!(parse_numbers(&output.text, " > "), Vec::from_iter(0..25));
    assert!(count_requests(&fixture.fake, "search_messages") <= 20);
}

#[tokio::test]
async fn members_and_spaces_continue_on_any_replica() {
    let fixture = Fixture::with_messages(0);
    for index in 0..120 {
        fixture.fake.join(
            &fixture.ops,
            &fixture.fake.person(&format!("User {index}"), &format!("{index}@example.com")),
        );
        fixture.fake.space(&format!("Team {index}"), [&fixture.dana]);
    }
    for (tool, arguments, marker) in [
        ("list_memberships", json!({"conversationId": "Ops"}), "member User "),
        ("search_conversations", json!({"spaceNameQuery": "team"}), "> Team "),
    ] {
        let pages =
            read_all_pages(|| build_toolkit(&fixture).max_output_bytes(2000), tool, arguments)
                .await;
        let mut numbers = parse_numbers(&pages.concat(), marker);
        numbers.sort_unstable();
        assert!(pages.len() > 2);
        assert_eq!(numbers, Vec::from_iter(0..120));
    }
}

#[tokio::test]
async fn stored_token_continues_its_list() {
    let fixture = Fixture::with_messages(4);
    let mut arguments = json!({"conversationId": fixture.ops, "pageSize": 2});
    let token =
        build_toolkit(&fixture).call("list_messages", arguments.clone()).await.next_page_token;
    assert_eq!(token.as_deref(), Some("5iwBZnMhse2uDsEYhnJSZS-UAA"));
    arguments = json!({"conversationId": "Ops", "pageToken": token});
    assert_eq!(
        parse_numbers(&build_toolkit(&fixture).call("list_messages", arguments).await.text, " > "),
        [0, 1]
    );
}

#[tokio::test]
async fn token_is_rejected_for_another_query_and_outside_only_in() {
    let fixture = Fixture::with_messages(60);
    let (kit, ops, other) = (build_toolkit(&fixture), &fixture.ops, build_space_id());
    let token = kit.call("list_messages", json!({"conversationId": ops})).await.next_page_token;
    let restricted = kit.clone().only_in([&other]);
    let request_count = fixture.fake.requests().len();
    for (kit, tool, conversation, expected) in [
        (&kit, "list_memberships", ops, ErrorKind::InvalidRequest),
        (&restricted, "list_messages", &other, ErrorKind::InvalidRequest),
        (&restricted, "list_messages", ops, ErrorKind::PermissionDenied),
    ] {
        let output =
            kit.call(tool, json!({"conversationId": conversation, "pageToken": token})).await;
        assert_eq!(output.error.unwrap().kind(), expected);
    }
    assert_eq!(fixture.fake.requests().len(), request_count);
}

#[tokio::test]
async fn token_keeps_the_meaning_of_a_relative_time() {
    let fixture = Fixture::with_messages(0);
    (0..2).for_each(|index| _ = fixture.post_message(index));
    let kit = build_toolkit(&fixture);
    let mut arguments =
        json!({"conversationId": fixture.ops, "startTime": "2h ago", "pageSize": 1});
    arguments["pageToken"] =
        json!(kit.call("list_messages", arguments.clone()).await.next_page_token);
    tokio::time::sleep(ms(1100)).await;
    assert_eq!(parse_numbers(&get_body(kit.call("list_messages", arguments).await), " > "), [0]);
    let sent = list_arguments(&fixture.fake, "list_messages");
    assert_eq!(sent[0]["startTime"], sent[1]["startTime"]);
}

#[tokio::test]
async fn token_survives_a_failure_and_the_deletion_of_its_message() {
    let fixture = Fixture::with_messages(4);
    let kit = build_toolkit(&fixture);
    let mut arguments = json!({"conversationId": fixture.ops, "pageSize": 2});
    arguments["pageToken"] =
        json!(kit.call("list_messages", arguments.clone()).await.next_page_token);
    fixture.fake.script([Fault::Status(503); 8]);
    assert_contains(kit.call("list_messages", arguments.clone()).await.text, "try again");
    fixture.fake.delete_message(&fixture.fake.messages(&fixture.ops)[2]);
    assert_eq!(parse_numbers(&kit.call("list_messages", arguments).await.text, " > "), [0, 1]);
}

#[tokio::test]
async fn search_by_relevance_fails_if_its_last_hit_is_gone() {
    let fixture = Fixture::with_messages(4);
    let kit = build_toolkit(&fixture);
    let token = kit.call("search_messages", json!({"pageSize": 2})).await.next_page_token;
    fixture.fake.delete_message(&fixture.fake.messages(&fixture.ops)[2]);
    let output = kit.call("search_messages", json!({"pageToken": token})).await;
    assert_contains(output.text, "the list has changed; leave the token out");
}

#[tokio::test]
async fn token_continues_inside_a_long_message() {
    let fixture = Fixture::with_messages(1);
    let words = Vec::from_iter((0..3000).map(|index| format!("w{index:05}")));
    fixture.post_message(words.join(" "));
    let arguments = json!({"conversationId": "Ops"});
    let pages = read_all_pages(|| build_toolkit(&fixture), "list_messages", arguments).await;
    assert_eq!(
        Vec::from_iter(pages.concat().split_whitespace().filter(|word| word.starts_with("w0"))),
        words
    );
    assert_contains(&pages[0], "[This message goes on.");
    assert_contains(&pages[1], "(continued) > w0");
    assert_eq!(parse_numbers(&pages[2], " > "), [0]);
}

proptest! {
    #![proptest_config(build_proptest_config(24))]

    #[test]
    fn any_budget_is_kept_and_every_character_is_shown_once(
        lengths in prop::collection::vec(prop_oneof![2 => 0..40usize, 1 => 0..700usize], 0..12),
        budget in prop_oneof![0..900usize, 900..5000usize],
        name_length in prop_oneof![Just(4), Just(300usize)],
        is_list in any::<bool>(),
    ) {
        let fixture = build_reported_fixture();
        let user = fixture.fake.person(&"x".repeat(name_length), &format!("{}@example.com", "x".repeat(name_length)));
        let space = fixture.fake.space(&"x".repeat(name_length), [&user, &fixture.omar]);
        for (index, &length) in lengths.iter().enumerate() {
            fixture.fake.post_at(&space, &fixture.omar, format!("№{}", "é".repeat(length)), build_timestamp(index as u64));
        }
        let kit = Toolkit::new(build_identified_client(&fixture.fake, &user)).max_output_bytes(budget);
        let tool = if is_list { "list_messages" } else { "search_messages" };
        let mut arguments = json!({"conversationId": space});
        let mut all_text = String::new();
        block_on(async {
            loop {
                let output = kit.call(tool, arguments.clone()).await;
                assert!(output.error.is_none() && output.text.len() <= budget.max(500), "{output:?}");
                assert!(output.text.lines().all(|line| !line.starts_with('é')), "{output:?}");
                all_text += &output.text;
                let Some(token) = output.next_page_token else { break };
                assert!(token.len() <= 36 && output.text.contains(&token), "{}", output.text);
                arguments["pageToken"] = json!(token);
            }
        });
        prop_assert_eq!(all_text.matches('№').count(), lengths.len());
        prop_assert_eq!(all_text.matches('é').count(), lengths.iter().sum::<usize>());
    }
}

#[tokio::test]
async fn list_continues_in_one_request_after_its_last_shown_message_is_deleted() {
    let fixture = Fixture::with_messages(200);
    let kit = build_toolkit(&fixture);
    let mut arguments = json!({"conversationId": fixture.ops});
    arguments["pageToken"] =
        json!(kit.call("list_messages", arguments.clone()).await.next_page_token);
    fixture.fake.delete_message(&fixture.fake.messages(&fixture.ops)[180]);
    let body = get_body(kit.call("list_messages", arguments).await);
    assert_eq!(parse_numbers(&body, " > "), Vec::from_iter(160..180));
    assert_eq!(count_requests(&fixture.fake, "list_messages"), 2);
}

#[tokio::test]
async fn list_continues_inside_a_tie_of_several_pages() {
    let fixture = Fixture::with_messages(0);
    for index in 0..120 {
        fixture.fake.post_at(&fixture.ops, &fixture.omar, index, build_timestamp(0));
    }
    let (kit, arguments) = (build_toolkit(&fixture), json!({"conversationId": fixture.ops}));
    let pages = read_all_pages(|| kit.clone(), "list_messages", arguments).await;
    let mut numbers = parse_numbers(&pages.concat(), " > ");
    numbers.sort_unstable();
    assert_eq!(numbers, Vec::from_iter(0..120));
}

#[tokio::test]
async fn search_in_time_order_reads_only_what_each_output_needs() {
    let fixture = Fixture::with_messages(1000);
    let (kit, mut arguments) = (build_toolkit(&fixture), json!({"orderBy": "CREATE_TIME_DESC"}));
    for _ in 0..2 {
        let output = kit.call("search_messages", arguments.clone()).await;
        arguments["pageToken"] = json!(output.next_page_token.unwrap());
    }
    assert_eq!(count_requests(&fixture.fake, "search_messages"), 4);
}

#[tokio::test]
async fn search_by_relevance_fails_if_an_edit_moves_its_last_hit() {
    let fixture = Fixture::with_messages(0);
    fixture.fake.set_search_order(ListOrder::Relevance);
    let messages = Vec::from_iter((0..6).map(|n| fixture.post_message(format!("{n} word word"))));
    let (kit, mut arguments) =
        (build_toolkit(&fixture), json!({"keywords": "word", "pageSize": 2}));
    let output = kit.call("search_messages", arguments.clone()).await;
    let last_index = *parse_numbers(&output.text, " * > ").last().unwrap();

    fixture.fake.edit_message(&messages[last_index as usize], "word");
    arguments["pageToken"] = json!(output.next_page_token);
    assert_contains(kit.call("search_messages", arguments).await.text, "the list has changed");
}

#[tokio::test]
async fn long_message_starts_again_if_the_part_that_was_shown_changes() {
    let fixture = Fixture::with_messages(0);
    let words = Vec::from_iter((0..300).map(|index| format!("w{index:03}")));
    let message = fixture.post_message(words.join(" "));
    let kit = build_toolkit(&fixture).max_output_bytes(1000);
    let mut arguments = json!({"conversationId": fixture.ops});
    arguments["pageToken"] =
        json!(kit.call("list_messages", arguments.clone()).await.next_page_token);

    fixture.fake.edit_message(&message, words[..250].join(" "));
    assert_contains(kit.call("list_messages", arguments.clone()).await.text, "(continued)");
    fixture.fake.edit_message(&message, words[100..].join(" "));
    let text = kit.call("list_messages", arguments).await.text;
    assert!(text.contains("The message has changed") && text.contains("> w100 w101"), "{text}");
}
