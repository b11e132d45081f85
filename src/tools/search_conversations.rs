//! `search_conversations`

use std::borrow::Cow;

use serde_json::Value;

use super::{
    Effect, Paged, Quota, Tool,
    declaration::{Declaration, Declared},
    paged::{DEFAULT_PAGE_SIZE, check_page_size, is_page_truncated, paging},
    request::{declared, request, serialize_emails, trim_text},
    response_checks::check_no_embedded_error,
    rules::{check_not_blank, parse_emails},
    scope,
};
use crate::{
    error::{Error, ErrorKind, Result},
    model::{
        AsEmail, Conversation, normalize_email,
        proto_json::{compute_fingerprint, response},
    },
};

request! {
    /// A search for named spaces or, with participants, for direct messages and group chats.
    ///
    /// Direct messages cannot be listed without naming the other user.
    ///
    /// The server may truncate a list of spaces at the page size and give no token. So
    /// [`new`](Self::new) asks for the largest page, and a stream that gets a full page with no
    /// token ends in [`ErrorKind::Incomplete`]. If you await such a page, its
    /// [`is_incomplete`](SearchConversationsResponse::is_incomplete) is true.
    pub struct SearchConversationsRequest {
        required {}
        optional {
            /// A part of the name, in any letter case.
            pub space_name_query as "spaceNameQuery": Option<String>,
            /// Email addresses of users who must all be in the conversation.
            #[serde(serialize_with = "serialize_emails")]
            pub participants as "participants": Vec<String>
                => needs(scope::MEMBERSHIPS_READONLY).names_user(),
            /// The most conversations on one page.
            pub page_size as "pageSize": Option<u32> => public().set_max_count(Self::MAX_PAGE_SIZE),
            /// Which page to fetch.
            pub page_token as "pageToken": Option<String>,
        }
    }
}

response! {
    /// One page of conversations.
    pub struct SearchConversationsResponse {
        /// The conversations found.
        pub conversations as "conversations": Vec<Conversation>,
        /// The token of the next page. A list of spaces may be truncated without one.
        pub next_page_token as "nextPageToken": Option<String>,
        /// The server's report of what it withheld, if it sent one.
        pub omitted_content as "omittedContent": Option<Value>,
        /// Whether this list of spaces fills its only page and has no token. The crate sets it, and
        /// the server does not.
        pub is_truncated as "chatmcpIsTruncated": bool,
    }
}

paging! {
    SearchConversationsRequest, default: 20, max: 1000;
    SearchConversationsResponse.conversations: Conversation, id: get_conversation_key, truncated: is_truncated;

    fn may_omit_token(&self) -> bool {
        self.participants.is_empty()
    }
}

fn get_conversation_key(conversation: &Conversation) -> Cow<'_, str> {
    let id = conversation.conversation_id.as_ref();
    id.map_or_else(|| compute_fingerprint(conversation).into(), |id| id.as_str().into())
}

impl SearchConversationsRequest {
    /// Lists the caller's named spaces.
    pub fn new() -> Self {
        Self::with_required().page_size(Self::MAX_PAGE_SIZE)
    }

    /// Keeps only conversations whose name holds this text, in any letter case.
    #[must_use]
    pub fn space_name_query(mut self, text: impl AsRef<str>) -> Self {
        self.space_name_query = Some(trim_text(text));
        self
    }

    /// Adds users by email address, not counting the caller. One finds the direct message with
    /// that user, and several find the group chats that hold them all. Named spaces are left out.
    #[must_use]
    pub fn participants(mut self, emails: impl IntoIterator<Item: AsEmail>) -> Self {
        self.participants
            .extend(emails.into_iter().map(|email| normalize_email(email.as_email()).to_owned()));
        self
    }
}

impl Default for SearchConversationsRequest {
    fn default() -> Self {
        Self::new()
    }
}

impl Declared for SearchConversationsRequest {
    const TOOL: Declaration = Declaration {
        name: "search_conversations",
        about: "List spaces. With participants, find direct messages and group chats.",
        effect: Effect::Read,
        quota: Quota::Read,
        scope: scope::SPACES_READONLY,
        arguments: Self::ARGUMENTS,
    };
}

impl Tool for SearchConversationsRequest {
    type Response = SearchConversationsResponse;

    declared!();

    fn validate(&self) -> Result<()> {
        check_page_size(self)?;
        check_not_blank(self.space_name_query.as_slice(), "spaceNameQuery")?;
        parse_emails(&self.participants, "participants")?;
        self.check_extra()
    }

    fn annotate(&self, page: &mut SearchConversationsResponse) {
        page.is_truncated = is_page_truncated(self, page);
    }

    fn check(&self, page: &SearchConversationsResponse) -> Result<()> {
        if page.is_truncated
            && page.conversations.len() == DEFAULT_PAGE_SIZE
            && self.page_size.is_none()
        {
            let problem = "the list of spaces fills the server's default page and has no token";
            return Err(Error::new(ErrorKind::Incomplete, problem)
                .with_hint("Set `pageSize` to 1000, or read it with `items()`."));
        }
        check_no_embedded_error(!page.conversations.is_empty(), &page.extra)
    }
}
