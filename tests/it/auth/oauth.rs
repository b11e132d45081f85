//! `OAuthClient`, the sign-in flow for web apps, against `FakeChat`.

use chatmcp::{testing::Fault, *};
use serde_json::{Value, json};

use crate::support::{
    mock_server::{MockResponse, MockServer},
    oauth::{build_client_file, build_oauth_error},
    *,
};

const REDIRECT_URI: &str = "https://app.example.com/callback";

fn build_oauth_client(fixture: &Fixture) -> OAuthClient {
    OAuthClient::from_json(&fixture.fake.web_client_file(REDIRECT_URI)).unwrap()
}

async fn sign_in(fixture: &Fixture, oauth: &OAuthClient, user: &User, scopes: &[&str]) -> Grant {
    let (url, pending) = oauth.start(scopes.iter().copied()).unwrap();
    oauth.finish(pending, &fixture.fake.allow_sign_in(&url, user)).await.unwrap()
}

#[tokio::test]
async fn serialized_sign_in_completes_with_only_granted_scopes() {
    let fixture = Fixture::with_messages(1);
    let (url, pending) = build_oauth_client(&fixture).start(scope::ALL).unwrap();
    let callback = fixture.fake.allow_sign_in_with(&url, &fixture.omar, &scope::READ_ONLY);
    let grant = build_oauth_client(&fixture)
        .finish(round_trip_json(&pending), callback.split_once('?').unwrap().1)
        .await
        .unwrap();
    assert_eq!(grant.missing_scopes, scope::ALL[4..]);

    let chat = fixture.chat.with_credentials(
        build_oauth_client(&fixture).credentials(format!("{}\n", grant.refresh_token())),
    );
    fixture.fake.script([Fault::ExpiredToken]);
    fixture.fake.post(&fixture.ops, &fixture.dana, "hi");
    assert_eq!(chat.me().await.unwrap(), fixture.omar);
    let error = chat.send_message(build_send_request(&fixture.ops, "hi")).await.unwrap_err();
    assert_eq!((error.kind(), error.may_have_been_applied()), (ErrorKind::PermissionDenied, false));
    assert_contains(error.hint().unwrap(), scope::MESSAGES_CREATE);

    let debug_output = format!("{:?} {pending:?} {grant:?}", build_oauth_client(&fixture));
    let pending_json = json!(pending);
    for secret in [
        "fake-client-secret",
        grant.refresh_token(),
        pending_json["state"].as_str().unwrap(),
        pending_json["verifier"].as_str().unwrap(),
    ] {
        assert!(!debug_output.contains(secret), "{debug_output}");
    }
}

#[tokio::test]
async fn callback_is_single_use_and_bound_to_its_pending_sign_in() {
    let fixture = Fixture::with_messages(0);
    let oauth = build_oauth_client(&fixture);
    let [(url, pending), (other_url, other_pending)] =
        [(); 2].map(|()| oauth.start(scope::READ_ONLY).unwrap());
    let callback = fixture.fake.allow_sign_in(&url, &fixture.dana);
    for invalid_callback in [&callback, &fixture.fake.decline_sign_in(&url), "code=c", ""] {
        assert_eq!(
            oauth.finish(other_pending.clone(), invalid_callback).await.unwrap_err().kind(),
            ErrorKind::InvalidRequest
        );
    }
    // An intercepted code combined with another sign-in's `state` fails PKCE verification.
    let intercepted_callback = fixture.fake.allow_sign_in(&url, &fixture.dana);
    let get_state = |pending: &PendingSignIn| json!(pending)["state"].as_str().unwrap().to_owned();
    let error = oauth
        .finish(
            other_pending.clone(),
            &intercepted_callback.replace(&get_state(&pending), &get_state(&other_pending)),
        )
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unauthenticated);

    oauth.finish(pending.clone(), &callback).await.unwrap();
    assert_contains(
        oauth.finish(pending, &callback).await.unwrap_err().hint().unwrap(),
        "works once",
    );
    let error =
        oauth.finish(other_pending, &fixture.fake.decline_sign_in(&other_url)).await.unwrap_err();
    assert_eq!(error.sign_in_problem(), Some(SignInProblem::Declined));
}

#[tokio::test]
async fn revoked_refresh_token_is_rejected() {
    let fixture = Fixture::with_messages(0);
    let oauth = build_oauth_client(&fixture);
    let (url, pending) = oauth.start(scope::READ_ONLY).unwrap();
    let grant =
        oauth.finish(pending, &fixture.fake.allow_sign_in(&url, &fixture.dana)).await.unwrap();
    let chat = fixture.chat.with_credentials(grant.credentials.clone());
    chat.search_messages(build_empty_query()).await.unwrap();
    for _ in 0..2 {
        oauth.revoke(grant.refresh_token()).await.unwrap();
    }
    let error = chat.search_messages(build_empty_query()).await.unwrap_err();
    assert_eq!(
        (error.kind(), error.sign_in_problem()),
        (ErrorKind::Unauthenticated, Some(SignInProblem::Expired))
    );
}

#[tokio::test]
async fn revoke_ends_every_session_of_that_user_only() {
    let fixture = Fixture::with_messages(0);
    let oauth = build_oauth_client(&fixture);
    let mut grants = Vec::new();
    for user in [&fixture.dana, &fixture.dana, &fixture.omar] {
        grants.push(sign_in(&fixture, &oauth, user, &scope::READ_ONLY).await);
    }
    oauth.revoke(grants[0].refresh_token()).await.unwrap();
    for (grant, is_valid) in grants.into_iter().zip([false, false, true]) {
        let chat = fixture.chat.with_credentials(grant.credentials);
        assert_eq!(chat.search_messages(build_empty_query()).await.is_ok(), is_valid);
    }
}

#[tokio::test]
async fn id_token_names_the_user_with_no_search() {
    let fixture = Fixture::with_messages(0);
    let oauth = build_oauth_client(&fixture);
    let grant = sign_in(&fixture, &oauth, &fixture.omar, &scope::IDENTITY).await;
    let expected = fixture.omar.clone().display_name("");
    assert_eq!(grant.user.as_ref(), Some(&expected));
    for credentials in [oauth.credentials(grant.refresh_token()), grant.credentials] {
        assert_eq!(fixture.chat.with_credentials(credentials).me().await.unwrap(), expected);
    }
    assert_eq!(fixture.chat.request_count(), 0);
    assert_eq!(sign_in(&fixture, &oauth, &fixture.omar, &scope::READ_ONLY).await.user, None);
}

#[tokio::test]
async fn scope_granted_under_its_longer_name_is_not_missing() {
    let fixture = Fixture::with_messages(0);
    let scopes = ["openid", "email", "profile"];
    let grant = sign_in(&fixture, &build_oauth_client(&fixture), &fixture.dana, &scopes).await;
    assert_eq!((grant.missing_scopes, grant.user), (vec![], Some(fixture.dana)));
}

#[test]
fn sign_in_url_has_the_optional_parameters_only_if_set() {
    let oauth = build_oauth_client(&Fixture::with_messages(0));
    let get_parameters = |oauth: OAuthClient| {
        let url = reqwest::Url::parse(&oauth.start(scope::READ_ONLY).unwrap().0).unwrap();
        ["login_hint", "prompt", "include_granted_scopes"].map(|name| {
            let pair = url.query_pairs().find(|(key, _)| key == name);
            pair.map_or(String::new(), |(_, value)| value.into_owned())
        })
    };
    assert_eq!(get_parameters(oauth.clone()), ["", "consent", ""]);
    let oauth = oauth.set_login_hint("Dana <dana+a@example.com>").set_select_account(true);
    assert_eq!(
        get_parameters(oauth.set_include_granted_scopes(true)),
        ["dana+a@example.com", "consent select_account", "true"]
    );
}

#[tokio::test]
async fn later_grant_can_include_earlier_scopes() {
    let fixture = Fixture::with_messages(0);
    let oauth = build_oauth_client(&fixture).set_include_granted_scopes(true);
    sign_in(&fixture, &oauth, &fixture.dana, &scope::READ_ONLY).await;
    let grant = sign_in(&fixture, &oauth, &fixture.dana, &[scope::MESSAGES_CREATE]).await;
    let chat = fixture.chat.with_credentials(grant.credentials);
    assert_eq!(chat.search_messages(build_empty_query()).await.unwrap().messages, []);
}

#[test]
fn redirect_uri_must_match_exactly_one_registered_uri() {
    let mut file: Value =
        Fixture::with_messages(0).fake.web_client_file(REDIRECT_URI).parse().unwrap();
    file["web"]["redirect_uris"] = json!([REDIRECT_URI, "http://localhost:8080/callback"]);
    let oauth = OAuthClient::from_json(&file.to_string()).unwrap();
    let start_sign_in = |oauth: OAuthClient| oauth.start(scope::READ_ONLY);
    assert_contains(start_sign_in(oauth.clone()).unwrap_err(), "does not have exactly one");
    assert_contains(
        start_sign_in(oauth.clone().redirect_uri(format!("{REDIRECT_URI}/"))).unwrap_err(),
        "not exactly",
    );
    assert_contains(start_sign_in(oauth.redirect_uri(REDIRECT_URI)).unwrap().0, "app.example.com");
}

/// Every later release must deserialize pending sign-ins in this format.
#[test]
fn version_1_pending_sign_in_round_trips() {
    let serialized = json!({"version": 1, "state": "s", "verifier": "v", "redirectUri": REDIRECT_URI, "scopes": ["a"]});
    assert_eq!(
        json!(serde_json::from_value::<PendingSignIn>(serialized.clone()).unwrap()),
        serialized
    );
}

/// Finishes a sign-in against `token_server`, with `parameters` added to a valid callback.
async fn finish_sign_in(token_server: &MockServer, parameters: &str) -> Result<Grant> {
    let oauth = OAuthClient::from_json(&build_client_file(&token_server.url).to_string())?;
    let oauth = oauth.redirect_uri("http://127.0.0.1:1/");
    let (_, pending) = oauth.start(scope::READ_ONLY)?;
    let state = json!(pending)["state"].as_str().unwrap().to_owned();
    oauth.finish(pending, &format!("code=c&state={state}{parameters}")).await
}

#[tokio::test]
async fn code_exchange_is_retried_only_if_the_code_was_not_used() {
    for (response, kind, request_count) in [
        (MockResponse::close_connection(), ErrorKind::Unavailable, 1),
        (MockResponse::empty(503), ErrorKind::Unavailable, 1),
        (MockResponse::empty(429), ErrorKind::Unauthenticated, 2),
    ] {
        let token_server =
            MockServer::start_scripted([response, build_oauth_error("invalid_grant", "")]).await;
        let error = finish_sign_in(&token_server, "").await.unwrap_err();
        assert_eq!((error.kind(), token_server.get_request_count()), (kind, request_count));
    }
}

#[tokio::test]
async fn callback_from_another_issuer_is_rejected() {
    let token_server =
        MockServer::start_scripted([MockResponse::json(json!({"refresh_token": "r"}))]).await;
    for issuer in ["https://accounts.google.com.example.test", ""] {
        let error = finish_sign_in(&token_server, &format!("&iss={issuer}")).await.unwrap_err();
        assert_eq!(
            (error.kind(), token_server.get_request_count()),
            (ErrorKind::InvalidRequest, 0)
        );
    }
    for parameters in ["&iss=https%3A%2F%2Faccounts.google.com", ""] {
        finish_sign_in(&token_server, parameters).await.unwrap();
    }
}
