//! A small web app: sign in, search, and send with Google's approval answered in a later request.
//!
//! Sessions are kept in memory. To keep them elsewhere, store the refresh token instead of the
//! `Client`; the sign-in, the cursors, the requests and the questions are all serde data. Behind
//! HTTPS, add `Secure` to the cookies.

mod common;
#[path = "web/outbox.rs"]
mod outbox;
#[path = "web/pages.rs"]
mod pages;
#[path = "web/session.rs"]
mod session;
#[path = "web/store.rs"]
mod store;

use std::{path::PathBuf, sync::Arc};

use axum::{
    Form, Router,
    extract::{FromRequestParts, Path, Query, RawQuery, State},
    http::{HeaderMap, StatusCode, header::HOST, request::Parts},
    response::{IntoResponse, Redirect, Response},
    routing::{get, post},
};
use chatmcp::{Client, OAuthClient, SearchParameters, scope, testing::FakeChat};
use common::{fetch_conversation_name, terminal};
use outbox::Draft;
use pages::{render_error, render_problem};
use serde::Deserialize;
use session::{Session, Sessions};

/// Serve a small Chat app on this machine.
#[derive(clap::Parser)]
struct Args {
    /// A web client's file, with http://localhost:PORT/callback among its redirect URIs
    #[arg(required_unless_present = "demo", conflicts_with = "demo")]
    client_file: Option<PathBuf>,
    /// The port of 127.0.0.1 to listen on
    #[arg(long, default_value_t = 8080)]
    port: u16,
    /// The MCP server's URL [default: Google's]
    #[arg(long, value_name = "URL", conflicts_with = "demo")]
    endpoint: Option<String>,
    /// Use an invented workspace, and an invented sign-in, instead of Google's
    #[arg(long)]
    demo: bool,
}

const PAGE_SIZE: usize = 10;

struct App {
    /// The host and port of the redirect URI. Cookies for another name would not reach it.
    host: String,
    oauth: OAuthClient,
    /// The base client, which has no credentials. Each user's client is derived from it, and shares
    /// its connections.
    base: Client,
    sessions: Sessions,
}

type AppState = State<Arc<App>>;

fn main() -> std::process::ExitCode {
    common::run_main(serve_app)
}

async fn serve_app(args: Args) -> common::Result {
    let listener = tokio::net::TcpListener::bind(("127.0.0.1", args.port)).await?;
    let host = format!("localhost:{}", listener.local_addr()?.port());
    let callback = format!("http://{host}/callback");
    let fake = args.demo.then(FakeChat::demo);
    let oauth = match &fake {
        Some(fake) => {
            fake.require_approval("send_message");
            OAuthClient::from_json(&fake.web_client_file(&callback))?
        }
        None => OAuthClient::from_file(args.client_file.unwrap_or_default())?,
    };
    let oauth = oauth.redirect_uri(callback).set_select_account(true);
    // A wrong redirect URI is better found now than by the first user.
    oauth.start(scope::READ_ONLY)?;
    let base = match fake.as_ref().map(FakeChat::endpoint).or(args.endpoint) {
        Some(url) => Client::builder().endpoint(url).build()?,
        None => Client::builder().build()?,
    };

    terminal::print_notice(format!("Open http://{host}"));
    let routes = Router::new()
        .route("/", get(show_home))
        .route("/sign-in", get(start_sign_in))
        .route("/callback", get(finish_sign_in))
        .route("/sign-out", post(end_session))
        .route("/search", get(search_messages))
        .route("/reply", get(show_reply_form))
        .route("/messages", post(submit_message))
        .route("/messages/{key}", get(show_message).post(answer_question))
        .fallback(show_not_found)
        .with_state(Arc::new(App { host, oauth, base, sessions: Sessions::default() }));
    Ok(axum::serve(listener, routes).await?)
}

/// The session of a request. Without one, the response is a page that offers to sign in.
struct SignedIn(Arc<Session>);

impl FromRequestParts<Arc<App>> for SignedIn {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Response> {
        let session = app.sessions.find_session(&parts.headers);
        session
            .map(Self)
            .ok_or_else(|| (StatusCode::UNAUTHORIZED, pages::render_welcome()).into_response())
    }
}

async fn show_home(State(app): AppState, headers: HeaderMap) -> Response {
    match app.sessions.find_session(&headers) {
        Some(session) => pages::render_home(&session),
        None => pages::render_welcome(),
    }
}

async fn show_not_found(State(app): AppState, headers: HeaderMap) -> Response {
    let session = app.sessions.find_session(&headers);
    render_problem(session.as_deref(), StatusCode::NOT_FOUND, "There is no such page.")
}

async fn start_sign_in(State(app): AppState, headers: HeaderMap) -> Response {
    if headers.get(HOST).is_some_and(|host| *host != app.host) {
        return Redirect::to(&format!("http://{}/sign-in", app.host)).into_response();
    }
    let scopes = scope::READ_ONLY.into_iter().chain(scope::IDENTITY);
    match app.oauth.start(scopes.chain([scope::MESSAGES_CREATE])) {
        Ok((url, pending)) => {
            (app.sessions.add_sign_in(&headers, &url, pending), Redirect::to(&url)).into_response()
        }
        Err(error) => render_error(app.sessions.find_session(&headers).as_deref(), &error),
    }
}

async fn finish_sign_in(
    State(app): AppState,
    headers: HeaderMap,
    RawQuery(query): RawQuery,
) -> Response {
    let query = query.unwrap_or_default();
    let previous = app.sessions.find_session(&headers);
    let Some(pending) = app.sessions.take_sign_in(&headers, &query) else {
        return render_problem(previous.as_deref(), StatusCode::GONE, "That sign-in has expired.");
    };
    match app.oauth.finish(pending, &query).await {
        Ok(grant) => {
            let session = Session::new(&app.base, grant);
            (app.sessions.replace_session(&headers, session), Redirect::to("/")).into_response()
        }
        Err(error) => render_error(previous.as_deref(), &error),
    }
}

#[derive(Deserialize)]
struct SignOutForm {
    token: String,
    /// Also revoke the grant, which ends the user's access in every session.
    #[serde(default)]
    disconnect: bool,
}

async fn end_session(
    State(app): AppState,
    SignedIn(session): SignedIn,
    headers: HeaderMap,
    Form(form): Form<SignOutForm>,
) -> Response {
    if !session.is_own_token(&form.token) {
        return pages::render_expired(&session);
    }
    if form.disconnect
        && let Err(error) = app.oauth.revoke(session.grant.refresh_token()).await
    {
        return render_error(Some(&session), &error);
    }
    (app.sessions.remove_session(&headers), Redirect::to("/")).into_response()
}

#[derive(Deserialize)]
struct SearchQuery {
    #[serde(default, rename = "words")]
    keywords: String,
    /// The key of a cursor in the session.
    after: Option<String>,
}

async fn search_messages(
    SignedIn(session): SignedIn,
    Query(query): Query<SearchQuery>,
) -> Response {
    let hits = match query.after.as_ref().map(|key| session.cursors.get(key)) {
        Some(Some((_, cursor))) => session.chat.resume(cursor),
        Some(None) => return pages::render_expired_search(&session, &query.keywords),
        None => {
            let parameters = SearchParameters::new().keywords(query.keywords.split_whitespace());
            session.chat.search_messages(parameters).items()
        }
    };
    let mut hits = hits.limit(PAGE_SIZE).allow_incomplete_results();
    let mut rows = Vec::new();
    while let Some(hit) = hits.next().await {
        match hit {
            Ok(hit) => rows.push((fetch_conversation_name(&session.directory, &hit).await, hit)),
            Err(error) => return render_error(Some(&session), &error),
        }
    }
    pages::render_results(&session, &rows, query.after, hits.cursor())
}

#[derive(Deserialize)]
struct ReplyQuery {
    /// A thread's id.
    to: String,
}

async fn show_reply_form(SignedIn(session): SignedIn, Query(query): Query<ReplyQuery>) -> Response {
    pages::render_reply_form(&session, &Draft { to: query.to, text: String::new() })
}

#[derive(Deserialize)]
struct MessageForm {
    token: String,
    #[serde(flatten)]
    draft: Draft,
}

/// Every POST ends in a redirect to the outcome, so a reload or Back only shows that again.
async fn submit_message(
    State(app): AppState,
    headers: HeaderMap,
    Form(form): Form<MessageForm>,
) -> Response {
    let session = app.sessions.find_session(&headers);
    let Some(session) = session.as_ref().filter(|session| session.is_own_token(&form.token)) else {
        return pages::render_unsent_draft(session.as_deref(), &form.draft);
    };
    let key = session.outbox.submit_draft(form.token, form.draft);
    Redirect::to(&format!("/messages/{key}")).into_response()
}

#[derive(Deserialize)]
struct AnswerForm {
    token: String,
    choice: String,
}

async fn answer_question(
    SignedIn(session): SignedIn,
    Path(key): Path<String>,
    Form(form): Form<AnswerForm>,
) -> Response {
    match session.outbox.answer_question(&key, &form.token, &form.choice) {
        Some(()) => Redirect::to(&format!("/messages/{key}")).into_response(),
        None => pages::render_expired(&session),
    }
}

async fn show_message(SignedIn(session): SignedIn, Path(key): Path<String>) -> Response {
    match session.outbox.wait_for_outcome(&key).await {
        Some((draft, outcome)) => pages::render_outcome(&session, &key, &draft, &outcome),
        None => pages::render_expired(&session),
    }
}
