//! The guides' programs that a doctest cannot run.

mod assistant;
mod assistant_tests;
mod digest;
mod digest_tests;
mod indexer;
mod indexer_tests;
mod people;
mod responder;
mod responder_tests;

use chatmcp::Result;
use serde_json::json;

use crate::support::*;

#[test]
fn the_guides_show_the_code_that_is_checked() {
    let recipes = include_str!("../../../docs/recipes.md");
    for (guide, code) in [
        (recipes, include_str!("responder.rs")),
        (recipes, include_str!("digest.rs")),
        (recipes, include_str!("indexer.rs")),
        (recipes, include_str!("assistant.rs")),
        (recipes, include_str!("people.rs")),
        (
            include_str!("../../../docs/agents.md"),
            include_str!("../../../interop/frameworks/src/adapter.rs"),
        ),
        (
            include_str!("../../../docs/authentication.md"),
            include_str!("../../../interop/frameworks/src/workload_identity.rs"),
        ),
    ] {
        assert_contains(guide, code);
    }
}

/// Runs `job` until `is_done`, and skips 20 s whenever the fake has had no request for a while.
async fn run_until(
    fixture: &Fixture,
    job: impl Future<Output = Result<()>>,
    is_done: impl Fn() -> bool,
) {
    let skip_time = async {
        for _ in 0..400 {
            let request_count = fixture.fake.requests().len();
            tokio::time::sleep(ms(50)).await;
            if is_done() {
                return;
            }
            if fixture.fake.requests().len() == request_count {
                fixture.advance_clocks(20).await;
            }
        }
        panic!("the job did not finish");
    };
    tokio::select! {
        result = job => panic!("{result:?}"),
        () = skip_time => {}
    }
}

#[tokio::test]
async fn directory_finds_a_user_through_the_people_server() {
    let results = json!({"results": [{"name": "Lee Kim", "email": "lee@example.com"}, {"name": "Lee Kimura"}]});
    let server =
        mock_server::MockServer::start_scripted([mock_server::MockResponse::data(results)]).await;
    let directory = people::build_directory(&Fixture::with_messages(1).chat, server.build_client());
    assert_eq!(directory.find_user("Lee Kim").await.unwrap().email, "lee@example.com");
    assert_eq!(server.get_header_values("mcp-name"), ["search_directory_people"]);
    assert_eq!(server.get_requests()[0].get_arguments(), json!({"query": "Lee Kim"}));
}
