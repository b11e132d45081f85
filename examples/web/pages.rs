//! The web app's pages. `maud` escapes every value that they show.

use axum::{
    http::{
        StatusCode,
        header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, REFERRER_POLICY},
    },
    response::{Html, IntoResponse, Response},
};
use chatmcp::{
    ChatMessage, Cursor, Error, ErrorKind, SearchMessagesRequest, SignInProblem, jiff::tz::TimeZone,
};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::{
    common::terminal,
    outbox::{Draft, Outcome, Question},
    session::Session,
};

const STYLE: &str = "
    :root { color-scheme: light dark }
    body { font: 1rem/1.5 system-ui; max-width: 42rem; margin: 1.5rem auto; padding: 0 1rem }
    header, .row { display: flex; gap: .5rem; align-items: center; justify-content: space-between }
    header a { font-size: 1.4rem; font-weight: 600; color: inherit; text-decoration: none }
    form, article, .notice { margin: 1rem 0 }
    article, .notice { padding: .75rem 1rem; border: 1px solid #8885; border-radius: .5rem }
    .notice { background: #1a73e822 }
    input, textarea, button { font: inherit; padding: .4rem .7rem; box-sizing: border-box }
    input, textarea { width: 100% }
    label { display: block; margin: .5rem 0 }
    button { white-space: nowrap }
    button + button { margin-left: .5rem }
    header form { margin: 0 }
    .message-text { white-space: pre-wrap; overflow-wrap: anywhere; margin: .25rem 0 }
    small { opacity: .75 }";

fn render_page(session: Option<&Session>, content: Markup) -> Response {
    let page = html! {
        (DOCTYPE) meta charset="utf-8"; meta name="viewport" content="width=device-width";
        title { "Chat" } style { (PreEscaped(STYLE)) }
        header {
            a href="/" { "Chat" }
            @if let Some(session) = session {
                @if let Some(user) = &session.grant.user { small { (user.email.as_str()) } }
                (render_form("/sign-out", &session.create_token(), html! { button { "Sign out" } }))
            }
        }
        (content)
    };
    let policy = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'";
    let headers = [
        (CONTENT_SECURITY_POLICY, policy),
        (CACHE_CONTROL, "no-store"),
        (REFERRER_POLICY, "no-referrer"),
    ];
    (headers, Html(page.into_string())).into_response()
}

/// Without `autocomplete="off"`, Back would put a sent message into a form with a new token.
fn render_form(action: &str, token: &str, fields: Markup) -> Markup {
    html! {
        form method="post" action=(action) autocomplete="off" {
            input type="hidden" name="token" value=(token);
            (fields)
        }
    }
}

fn render_search_form(keywords: &str) -> Markup {
    html! {
        form.row action="/search" {
            input type="search" name="words" value=(keywords) placeholder="Words to find" aria-label="Words to find";
            button { "Search" }
        }
    }
}

fn render_message_form(session: &Session, draft: &Draft) -> Markup {
    let fields = html! {
        h2 { "Send a message" }
        label { "To" input name="to" value=(draft.to) required placeholder="A space's name, an email address or a link"; }
        // A browser drops the first line break of a text area.
        label { "Message" textarea name="text" rows="3" required { "\n" (draft.text) } }
        button { "Send" }
    };
    render_form("/messages", &session.create_token(), fields)
}

fn render_question(key: &str, question: &Question) -> Markup {
    let Question { token, conversation_name, request, approval } = question;
    html! {
        section.notice {
            strong { (approval.server) " asks: " (approval.question) }
            p {
                (if request.thread_id.is_some() { "A reply in a thread of " } else { "A new message to " })
                strong { bdi { (conversation_name) } }
            }
            p.message-text dir="auto" { (question.format_text()) }
            details { summary { "The server's own description" } p.message-text { (approval.message) } }
            (render_form(&format!("/messages/{key}"), token, html! {
                @for choice in &approval.choices { button name="choice" value=(choice.value) { (choice.label) } }
            }))
        }
    }
}

pub fn render_welcome() -> Response {
    let content = html! { p { "Search your Google Chat, and send to it." } p { a href="/sign-in" { "Sign in" } } };
    render_page(None, content)
}

pub fn render_home(session: &Session) -> Response {
    let missing_scopes = session.grant.missing_scopes.join(", ");
    let content = html! {
        @if !missing_scopes.is_empty() {
            p.notice { "Some things will not work, as you did not grant " (missing_scopes) "." }
        }
        @for (key, question) in session.outbox.list_questions() { (render_question(&key, &question)) }
        (render_search_form(""))
        (render_message_form(session, &Draft::default()))
        (render_form("/sign-out", &session.create_token(), html! {
            button name="disconnect" value="true" { "Disconnect" }
            small { " Ends this app's access to your Chat, on every device." }
        }))
    };
    render_page(Some(session), content)
}

pub fn render_outcome(session: &Session, key: &str, draft: &Draft, outcome: &Outcome) -> Response {
    let (status, draft) = match outcome {
        Outcome::Question(question) => {
            return render_page(Some(session), render_question(key, question));
        }
        Outcome::Sent => ("Sent.".to_owned(), &Draft::default()),
        Outcome::NotSent(error) => (format!("Not sent. {}", describe_error(error).1), draft),
        Outcome::Unknown => {
            ("It may have been sent. Look in Chat before you send it again.".to_owned(), draft)
        }
    };
    let content =
        html! { p.notice role="status" { (status) } (render_message_form(session, draft)) };
    render_page(Some(session), content)
}

/// Each row is a conversation's name and a message. `cursor` follows the last.
pub fn render_results(
    session: &Session,
    rows: &[(String, ChatMessage)],
    cursor: Cursor<SearchMessagesRequest>,
) -> Response {
    let content = html! {
        (render_search_form(&cursor.request().search_parameters.keywords.join(" ")))
        @if cursor.is_incomplete() { p.notice { "Chat withheld some results." } }
        @for (name, message) in rows { (render_message(name, message)) }
        @if rows.is_empty() { p { "No messages to show." } }
        @if !cursor.is_finished() {
            p { a href={ "/search?after=" (session.cursors.add(cursor)) } { "Next page" } }
        }
    };
    render_page(Some(session), content)
}

fn render_message(conversation_name: &str, message: &ChatMessage) -> Markup {
    let time = message.create_time.map(|time| time.to_zoned_datetime(TimeZone::system()));
    let time = time.map_or("(no time)".to_owned(), |time| time.strftime("%F %R %Z").to_string());
    html! {
        article {
            div.row {
                span { strong { bdi { (message.sender_name().unwrap_or("Someone")) } } " in " bdi { (conversation_name) } }
                small { a href=[message.permalink()] { (time) } }
            }
            p.message-text dir="auto" { (message.text_with_urls()) }
            @for file in &message.attachments { p { small { "File: " bdi { (file.filename.as_str()) } } } }
        }
    }
}

pub fn render_problem(session: Option<&Session>, status: StatusCode, text: &str) -> Response {
    let content =
        html! { p.notice role="status" { (text) } p { a href="/" { "Back to the start" } } };
    (status, render_page(session, content)).into_response()
}

pub fn render_expired(session: &Session) -> Response {
    render_problem(Some(session), StatusCode::GONE, "That page has expired. Nothing was done.")
}

pub fn render_error(session: Option<&Session>, error: &Error) -> Response {
    let (status, text) = describe_error(error);
    render_problem(session, status, &text)
}

fn describe_error(error: &Error) -> (StatusCode, String) {
    // An error is safe to log. Its hint is for whoever runs the app, and not for its users.
    terminal::print_notice(format!("{error}. {}", error.hint().unwrap_or_default()));
    let candidates = Vec::from_iter(error.candidates().iter().take(5).map(|it| &*it.display_name));
    match error.kind() {
        _ if error.sign_in_problem() == Some(SignInProblem::Declined) => {
            (StatusCode::FORBIDDEN, "You chose not to sign in.".to_owned())
        }
        _ if !candidates.is_empty() => {
            (StatusCode::BAD_REQUEST, format!("Did you mean {}?", candidates.join(" or ")))
        }
        ErrorKind::ApprovalDenied => (StatusCode::FORBIDDEN, "It was denied.".to_owned()),
        ErrorKind::InvalidRequest | ErrorKind::NotFound => {
            (StatusCode::BAD_REQUEST, format!("That did not work: {error}."))
        }
        ErrorKind::Unauthenticated => {
            (StatusCode::UNAUTHORIZED, "Your sign-in has ended. Sign out, and in again.".to_owned())
        }
        _ => (StatusCode::BAD_GATEWAY, format!("Chat could not do that: {error}.")),
    }
}
