//! The web app's pages. `maud` escapes every value that they show.

use axum::{
    http::{
        StatusCode,
        header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, REFERRER_POLICY},
    },
    response::{Html, IntoResponse, Response},
};
use chatmcp::{
    ChatAttachmentMetadata, ChatMessage, Cursor, Error, ErrorKind, SearchMessagesRequest,
    SignInProblem, User, jiff::tz::TimeZone,
};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::{
    common::{format_quote_title, terminal},
    outbox::{Draft, Outcome, Question},
    session::Session,
};

const STYLE: &str = "
    :root { color-scheme: light dark }
    body { font: 1rem/1.5 system-ui; max-width: 42rem; margin: 1.5rem auto; padding: 0 1rem;
        overflow-wrap: anywhere }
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
    blockquote { margin: .5rem 0; padding-left: .75rem; border-left: 3px solid #8885 }
    header a, .row small { flex: none }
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

fn render_message_form(token: &str, draft: &Draft) -> Markup {
    let fields = html! {
        h2 { "Send a message" }
        label { "To" input name="to" value=(draft.to) required placeholder="A space's name, an email address or a link"; }
        // A browser drops the first line break of a text area.
        label { "Message" textarea name="text" rows="3" required { "\n" (draft.text) } }
        button { "Send" }
    };
    render_form("/messages", token, fields)
}

fn render_recipient_form(token: &str, draft: &Draft, user: &User) -> Markup {
    let fields = html! {
        input type="hidden" name="to" value=(user.email.as_str());
        input type="hidden" name="text" value=(draft.text);
        button { "Choose" } " " bdi { (user.display_name.as_str()) } " (" (user.email.as_str()) ")"
    };
    render_form("/messages", token, fields)
}

pub fn render_reply_form(session: &Session, draft: &Draft) -> Response {
    render_page(Some(session), render_message_form(&session.create_token(), draft))
}

/// The text is not put in a form, because the request may have come from another site.
pub fn render_unsent_draft(session: Option<&Session>, draft: &Draft) -> Response {
    let content = html! {
        p.notice role="status" { "Nothing was sent, because your session has ended. Copy your text, and send it again." }
        p.message-text dir="auto" { (draft.text) }
        p { a href="/" { "Back to the start" } }
    };
    (StatusCode::GONE, render_page(session, content)).into_response()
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
        (render_message_form(&session.create_token(), &Draft::default()))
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
        Outcome::Recipients(_) => ("Not sent. Choose who should get it.".to_owned(), draft),
        Outcome::Unknown => {
            ("It may have been sent. Look in Chat before you send it again.".to_owned(), draft)
        }
    };

    // Back must not offer a second send of a draft that has been sent from this page.
    let is_sent = matches!(outcome, Outcome::Sent);
    let token = if is_sent { session.create_token() } else { session.derive_token(key) };
    let content = html! {
        p.notice role="status" { (status) }
        @if let Outcome::Recipients(users) = outcome {
            @for user in users { (render_recipient_form(&token, draft, user)) }
        }
        (render_message_form(&token, draft))
    };
    render_page(Some(session), content)
}

/// Each row is a conversation's name and a message. `cursor` follows the last, and `start_key` names
/// the cursor before the first.
pub fn render_results(
    session: &Session,
    rows: &[(String, ChatMessage)],
    start_key: Option<String>,
    cursor: Cursor<SearchMessagesRequest>,
) -> Response {
    let keywords = cursor.request().search_parameters.keywords.join(" ");
    // Viewing a page again stores nothing, so it evicts no other page's cursor.
    let is_same_page = |(key, _): &(Option<String>, _)| key.is_some() && *key == start_key;
    let store_cursor =
        || session.cursors.find_or_add(is_same_page, || (start_key.clone(), cursor.clone()));
    let content = html! {
        (render_search_form(&keywords))
        @if cursor.is_incomplete() { p.notice { "Chat withheld some results." } }
        @for (name, message) in rows { (render_message(name, message)) }
        @if rows.is_empty() { p { "No messages to show." } }
        @if !cursor.is_finished() {
            p { a href={ "/search?after=" (store_cursor()) "&words=" (encode_query_value(&keywords)) } { "Next page" } }
        }
    };
    render_page(Some(session), content)
}

pub fn render_expired_search(session: &Session, keywords: &str) -> Response {
    let content = html! {
        p.notice role="status" { "That page has expired. Search again." }
        (render_search_form(keywords))
    };
    (StatusCode::GONE, render_page(Some(session), content)).into_response()
}

fn encode_query_value(text: &str) -> String {
    url::form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

fn render_content(text: &str, files: &[ChatAttachmentMetadata]) -> Markup {
    html! {
        p.message-text dir="auto" { (text) }
        @for file in files { p { small { "File: " bdi { (file.filename.as_str()) } } } }
    }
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
            (render_content(&message.text_with_urls(), &message.attachments))
            @if let Some(quoted) = &message.quoted_message_metadata {
                blockquote {
                    small { bdi { (format_quote_title(quoted)) } }
                    (render_content(&quoted.text_with_urls(), &quoted.attachments))
                }
            }
            @if let Some(thread) = &message.thread_id {
                a href={ "/reply?to=" (encode_query_value(thread.as_str())) } { "Reply" }
            }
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
    if error.sign_in_problem() == Some(SignInProblem::Declined) {
        return (StatusCode::FORBIDDEN, "You chose not to sign in.".to_owned());
    }
    if !candidates.is_empty() {
        return (StatusCode::BAD_REQUEST, format!("Did you mean {}?", candidates.join(" or ")));
    }

    let (status, text) = match error.kind() {
        ErrorKind::Unauthenticated => {
            (StatusCode::UNAUTHORIZED, "Your sign-in has ended. Sign out, and in again.")
        }
        _ if error.is_setup_error() => {
            (StatusCode::FORBIDDEN, "This app has not been given access to that part of Chat.")
        }
        ErrorKind::ApprovalDenied => (StatusCode::FORBIDDEN, "It was denied."),
        ErrorKind::PermissionDenied => {
            (StatusCode::FORBIDDEN, "Chat does not allow you to do that.")
        }
        ErrorKind::NotFound => {
            (StatusCode::BAD_REQUEST, "You have no conversation with that name, address or link.")
        }
        ErrorKind::InvalidRequest => (
            StatusCode::BAD_REQUEST,
            "Chat cannot take that. Check what you typed, and its length.",
        ),
        ErrorKind::RateLimited => {
            (StatusCode::TOO_MANY_REQUESTS, "This app has used Chat too much. Try again later.")
        }
        _ => (StatusCode::BAD_GATEWAY, "Chat is not working right now. Try again later."),
    };
    (status, text.to_owned())
}
