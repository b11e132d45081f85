//! Literal copies of stored formats that have no test file of their own. Every later release must
//! open them.

mod release_0_3;

use chatmcp::*;
use serde_json::{Value, json};

use crate::support::{oauth::*, *};

const SAVED_SEARCH: &str = r#"{"version":1,"query":{"tool":"search_messages","arguments":{"searchParameters":{"keywords":["deploy"]},"pageSize":5},"extraArguments":[{"silent":true},{"hasAttachment":true}]}}"#;
const SAVED_SEND: &str = r#"{"version":1,"query":{"tool":"send_message","arguments":{"conversationId":"spaces/S","messageText":"hello"},"extraArguments":[{}]}}"#;

/// As `Login` wrote it in 0.1.0 and 0.2.0.
const SAVED_SIGN_IN: &str = r#"{
  "client_id": "app.apps.googleusercontent.com",
  "client_secret": "stored-secret",
  "refresh_token": "1//stored-token",
  "token_uri": "TOKEN_URI",
  "type": "authorized_user"
}
"#;

#[test]
fn version_1_saved_request_keeps_extra_arguments_at_each_level() {
    let saved: SavedRequest<SearchMessagesRequest> = serde_json::from_str(SAVED_SEARCH).unwrap();
    let parameters = build_empty_query().keywords(["deploy"]).extra_argument("hasAttachment", true);
    let expected = SearchMessagesRequest::new(parameters).page_size(5);
    assert_eq!(saved.request, expected.extra_argument("silent", true));
    assert_eq!(json!(saved), SAVED_SEARCH.parse::<Value>().unwrap());
}

#[test]
fn version_1_saved_send_has_the_same_arguments() {
    let saved: SavedRequest<SendMessageRequest> = serde_json::from_str(SAVED_SEND).unwrap();
    assert_eq!(json!(saved.request), json!(build_hello_request()));
}

#[tokio::test]
async fn saved_sign_in_is_refreshed_with_its_stored_values() {
    let (token_server, fixture) = (start_token_server().await, Fixture::with_messages(0));
    let stored = SAVED_SIGN_IN.replace("TOKEN_URI", &token_server.url);
    let chat = fixture.chat.with_credentials(Credentials::from_json(&stored).unwrap());
    // The fake does not know this token server's tokens.
    let error = chat.list_messages(&fixture.ops).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unauthenticated);
    let form = token_server.get_requests()[0].parse_form();
    assert_eq!(
        ["client_id", "client_secret", "refresh_token"].map(|name| form[name].as_str()),
        ["app.apps.googleusercontent.com", "stored-secret", "1//stored-token"]
    );
}
