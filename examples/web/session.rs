//! Sign-ins and sessions. The browser holds only random keys.

use std::sync::Arc;

use axum::http::{
    HeaderMap, HeaderName,
    header::{COOKIE, SET_COOKIE},
};
use chatmcp::{Client, Cursor, Directory, Grant, PendingSignIn, SearchMessagesRequest};

use crate::{
    outbox::Outbox,
    store::{Store, generate_key},
};

const SESSION_COOKIE: &str = "chat_session";
/// This value ties a sign-in to the browser that started it, in whichever tab.
const BROWSER_COOKIE: &str = "chat_browser";

type SetCookie = [(HeaderName, String); 1];

/// A signed-in user, in one browser.
pub struct Session {
    pub chat: Client,
    pub directory: Directory,
    pub grant: Grant,
    /// Each has the key of the cursor that its page began at, if any.
    pub cursors: Store<(Option<String>, Cursor<SearchMessagesRequest>), 200>,
    pub outbox: Outbox,
    /// The start of every form's token. Another site cannot know it.
    form_secret: String,
}

impl Session {
    pub fn new(base: &Client, grant: Grant) -> Self {
        let chat = base.with_credentials(grant.credentials.clone());
        let directory = chat.directory();
        let outbox = Outbox::new(chat.clone(), directory.clone());
        Self {
            chat,
            directory,
            grant,
            cursors: Store::default(),
            outbox,
            form_secret: generate_key(),
        }
    }

    /// A token for one form. It is stored only once it is used, so page views evict nothing.
    pub fn create_token(&self) -> String {
        self.derive_token(&generate_key())
    }

    /// A token that is the same at each view of a page, so that its form sends only once.
    pub fn derive_token(&self, key: &str) -> String {
        format!("{}.{key}", self.form_secret)
    }

    pub fn is_own_token(&self, token: &str) -> bool {
        token.split_once('.').is_some_and(|(secret, _)| secret == self.form_secret)
    }
}

#[derive(Clone)]
struct SignIn {
    browser_key: String,
    state: String,
    pending: PendingSignIn,
}

#[derive(Default)]
pub struct Sessions {
    sign_ins: Store<SignIn, 1000>,
    sessions: Store<Arc<Session>, 1000>,
}

impl Sessions {
    pub fn add_sign_in(&self, headers: &HeaderMap, url: &str, pending: PendingSignIn) -> SetCookie {
        let browser_key =
            get_cookie(headers, BROWSER_COOKIE).map_or_else(generate_key, str::to_owned);
        let cookie = build_cookie(BROWSER_COOKIE, &browser_key);
        self.sign_ins.add(SignIn { browser_key, state: parse_state(url), pending });
        cookie
    }

    pub fn take_sign_in(&self, headers: &HeaderMap, query: &str) -> Option<PendingSignIn> {
        let (browser_key, state) = (get_cookie(headers, BROWSER_COOKIE)?, parse_state(query));
        let is_match = |_: &str, it: &SignIn| it.browser_key == browser_key && it.state == state;
        Some(self.sign_ins.remove(is_match)?.pending)
    }

    /// The session gets a new key, and the browser's previous session ends.
    pub fn replace_session(&self, headers: &HeaderMap, session: Session) -> SetCookie {
        self.remove_session(headers);
        build_cookie(SESSION_COOKIE, &self.sessions.add(Arc::new(session)))
    }

    pub fn find_session(&self, headers: &HeaderMap) -> Option<Arc<Session>> {
        self.sessions.get(get_cookie(headers, SESSION_COOKIE)?)
    }

    /// The cookie must change too. Otherwise Back can restore a private page from the browser's
    /// back/forward cache, even one that was sent with `no-store`.
    pub fn remove_session(&self, headers: &HeaderMap) -> SetCookie {
        self.sessions.remove(|key, _| Some(key) == get_cookie(headers, SESSION_COOKIE));
        build_cookie(SESSION_COOKIE, "")
    }
}

/// The OAuth `state` in a URL or a query.
fn parse_state(text: &str) -> String {
    let query = text.split_once('?').map_or(text, |(_, query)| query);
    let mut pairs = url::form_urlencoded::parse(query.as_bytes());
    pairs.find(|(name, _)| name == "state").unwrap_or_default().1.into_owned()
}

fn build_cookie(name: &str, key: &str) -> SetCookie {
    [(SET_COOKIE, format!("{name}={key}; Path=/; HttpOnly; SameSite=Lax"))]
}

fn get_cookie<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let mut pairs = headers.get(COOKIE)?.to_str().ok()?.split(';');
    pairs.find_map(|pair| pair.trim().strip_prefix(name)?.strip_prefix('='))
}
