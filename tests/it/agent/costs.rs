//! How many requests a call of the toolkit takes, and its limit.

use chatmcp::{
    agent::Toolkit,
    testing::{Fault, ListOrder},
    *,
};
use serde_json::{Value, json};

use crate::support::{toolkit::*, *};

/// Returns the output's text, and how many requests the call took.
async fn measure_call(
    fixture: &Fixture,
    kit: &Toolkit,
    tool: &str,
    arguments: Value,
) -> (String, usize) {
    let earlier_count = fixture.fake.requests().len();
    let text = kit.call(tool, arguments).await.text;
    (text, fixture.fake.requests().len() - earlier_count)
}

fn create_users(fixture: &Fixture, count: usize) -> Vec<User> {
    let create = |n| fixture.fake.person(&format!("User {n}"), &format!("{n}@example.com"));
    (0..count).map(create).collect()
}

#[tokio::test]
async fn call_stops_at_its_limit_and_says_how_to_narrow_it() {
    let fixture = Fixture::with_messages(3000);
    let kit = build_toolkit(&fixture).max_requests_per_call(3);
    let arguments = json!({"orderBy": "CREATE_TIME_ASC"});
    let (text, request_count) = measure_call(&fixture, &kit, "search_messages", arguments).await;
    assert_contains(text, "[Failed: this needs more than 3 requests; narrow it with");
    assert_eq!(request_count, 3);
}

#[tokio::test]
async fn lookups_and_context_count_against_the_limit_and_the_hits_remain() {
    let fixture = Fixture::with_messages(0);
    for user in create_users(&fixture, 50) {
        fixture.fake.post(&fixture.fake.direct_message(&fixture.dana, &user), &user, "needle");
    }
    let (kit, arguments) = (build_toolkit(&fixture), json!({"pageSize": 50}));
    let (text, request_count) = measure_call(&fixture, &kit, "search_messages", arguments).await;
    assert_contains(&text, "[This call reached its limit of 60 requests");
    assert_eq!((text.matches("* > needle").count(), request_count), (50, 60));
}

#[tokio::test]
async fn limit_stops_a_write_before_it_is_sent_and_never_afterwards() {
    let fixture = Fixture::with_messages(0);
    let kit = build_toolkit(&fixture).max_requests_per_call(1);
    let output = kit.call("send_message", build_send("Ops", "hi")).await;
    assert_contains(output.text, "Nothing was sent");

    fixture.fake.script([Fault::Throttle(ms(1))]);
    assert_contains(
        kit.call("send_message", build_send(&fixture.ops, "hi")).await.text,
        "[Sent to",
    );
    assert_eq!(fixture.fake.messages(&fixture.ops).len(), 1);
}

#[tokio::test]
async fn send_by_name_under_only_in_takes_at_most_five_requests() {
    let fixture = Fixture::with_messages(0);
    let users = [vec![fixture.dana.clone()], create_users(&fixture, 120)].concat();
    let spaces = Vec::from_iter((0..30).map(|n| fixture.fake.space(&format!("Team {n}"), &users)));
    for (name, expected) in [("Taem 7", "no space has that name"), ("Team 7", "[Sent to Team 7")] {
        let kit = Toolkit::new(fixture.fake.client(&fixture.dana)).allow(WRITES).unwrap();
        let kit = kit.only_in(&spaces).confirm_writes(|_| async { true });
        let (text, request_count) =
            measure_call(&fixture, &kit, "send_message", build_send(name, "hi")).await;
        assert_contains(text, expected);
        assert!(request_count <= 5, "{request_count}");
    }
}

#[tokio::test]
async fn sender_by_name_under_only_in_stays_within_the_default_limit() {
    let fixture = Fixture::with_messages(0);
    let users = [vec![fixture.dana.clone()], create_users(&fixture, 300)].concat();
    let spaces = Vec::from_iter((0..30).map(|n| fixture.fake.space(&format!("Team {n}"), &users)));
    fixture.fake.post(&spaces[20], &users[300], "needle");
    let kit = build_toolkit(&fixture).only_in(&spaces);
    let text = get_body(kit.call("search_messages", json!({"sender": "User 299"})).await);
    assert!(text.contains("* > needle") && !text.contains("limit"), "{text}");
}

#[tokio::test]
async fn search_under_only_in_takes_one_request_for_a_space_whose_hits_fit_a_page() {
    for (hit_count, max_request_count) in [(80, 20), (300, 40)] {
        let fixture = Fixture::with_messages(0);
        let Fixture { fake, dana, omar, .. } = &fixture;
        fake.set_search_order(ListOrder::Shuffled);
        let spaces = Vec::from_iter((0..20).map(|n| fake.space(&n.to_string(), [dana, omar])));
        for index in 0..20 * hit_count {
            fake.post_at(&spaces[index % 20], omar, index, build_timestamp(600 * index as u64));
        }

        let (kit, mut arguments) = (build_toolkit(&fixture).only_in(&spaces), json!({}));
        for page_index in 0..2 {
            let earlier_count = count_requests(fake, "search_messages");
            let output = kit.call("search_messages", arguments.clone()).await;
            let request_count = count_requests(fake, "search_messages") - earlier_count;
            assert!(request_count <= max_request_count, "{hit_count}: {request_count}");

            let mut numbers = parse_numbers(&output.text, " * > ");
            numbers.sort_unstable();
            let end = 20 * hit_count as u64 - 25 * page_index;
            assert_eq!(numbers, Vec::from_iter(end - 25..end));
            arguments["pageToken"] = json!(output.next_page_token);
        }
    }
}

#[tokio::test]
async fn hits_oldest_first_take_at_most_eight_requests_an_output_on_any_replica() {
    for order in [ListOrder::NewestFirst, ListOrder::Shuffled] {
        let fixture = Fixture::with_messages(0);
        fixture.fake.set_search_order(order);
        let (mut rng, mut seconds) = (fastrand::Rng::with_seed(1), 0);
        for index in 0..2000 {
            seconds += if rng.u8(..20) == 0 { rng.u64(3600..200_000) } else { rng.u64(1..300) };
            fixture.fake.post_at(&fixture.ops, &fixture.omar, index, build_timestamp(seconds));
        }
        let arguments = json!({"orderBy": "CREATE_TIME_ASC"});
        let pages = read_all_pages(|| build_toolkit(&fixture), "search_messages", arguments).await;
        assert_eq!(parse_numbers(&pages.concat(), " * > "), Vec::from_iter(0..2000));
        let request_count = count_requests(&fixture.fake, "search_messages");
        assert!(request_count <= 8 * pages.len(), "{order:?}: {request_count}");
    }
}

#[tokio::test]
async fn mention_stops_at_its_match_and_a_space_that_is_too_large_is_remembered() {
    let fixture = Fixture::with_messages(0);
    let users = [vec![fixture.dana.clone()], create_users(&fixture, 1100)].concat();
    let (space, kit) = (fixture.fake.space("All", &users), build_toolkit(&fixture));
    for (email, total_count) in
        [("0@example.com", 1), ("1099@example.com", 21), ("1099@example.com", 21)]
    {
        let output = kit.call("send_message", build_send(&space, &format!("@[{email}]"))).await;
        assert_contains(get_body(output), email);
        assert_eq!(count_requests(&fixture.fake, "list_memberships"), total_count);
    }
}

#[tokio::test]
async fn optional_lookup_does_not_time_out_during_an_approval() {
    let fixture = Fixture::with_messages(1);
    fixture.fake.require_approval("search_conversations");
    let chat =
        build_identified_client(&fixture.fake, &fixture.dana).with_approver(async |request| {
            advance_clock(ms(25_000)).await;
            tokio::task::yield_now().await;
            request.choice("ALLOW_ONCE")
        });
    let output =
        Toolkit::new(chat).call("list_messages", json!({"conversationId": fixture.ops})).await;
    assert_contains(output.text, "# Ops (");
}
