//! Who the caller is.

use std::collections::BTreeSet;

use super::list::fetch_first_page;
use crate::{
    cache::{CachePolicy, is_permanent},
    client::Client,
    error::{Error, ErrorKind, Result},
    execution::get_token_user,
    model::{ChatMessage, ConversationId, User},
    tools::SearchParameters,
};

/// The most conversations that a restricted lookup searches for the user's own messages.
const MAX_SEARCHED_CONVERSATIONS: usize = 5;
const IDENTIFY_USER: &str = "Sign in with the scopes `openid` and `email`, or give the user's \
    email address to `Credentials::set_user_email`.";

impl Client {
    /// The user that calls act as. It is right or an error, and never a guess.
    ///
    /// No tool says who the caller is, so it uses the first of these that applies:
    ///
    /// | Source | Requests | The result has |
    /// |---|---|---|
    /// | A service account's subject, or [`set_user_email`](crate::Credentials::set_user_email) | None | `email` |
    /// | The ID token of a sign-in with [`scope::IDENTITY`](crate::scope::IDENTITY) | None to Chat | `user_id` and `email` |
    /// | The response to an earlier send | None | Every field |
    /// | A search for the user's own messages | 2 | Every field |
    ///
    /// A server that ignores the filter `users/me` would return other users' messages. So the search
    /// counts only if it leaves out a message that an unfiltered search has just returned.
    ///
    /// The user is cached with the credentials, and an inconclusive search for five minutes.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> chatmcp::Result<()> {
    /// # let fake = chatmcp::testing::FakeChat::demo();
    /// # let chat = fake.client(&fake.demo_user());
    /// assert_eq!(chat.me().await?.email, "maya@example.com");
    /// chat.me().await?;
    /// assert_eq!(chat.request_count(), 2);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// An error never means that a message is someone else's.
    ///
    /// - [`ErrorKind::Config`] if the client has no usable credentials.
    /// - [`ErrorKind::NotFound`] if the search finds no message from the user, who may still have
    ///   posted in a muted space, or if nothing shows that the server applied the filter.
    /// - [`ErrorKind::Protocol`] if it finds messages from several senders.
    /// - Any error of [`search_messages`](Self::search_messages).
    pub async fn me(&self) -> Result<User> {
        self.identify_user(None, &[]).await
    }

    /// Like [`me`](Self::me), but no conversation outside `allowed` affects the result.
    pub(crate) async fn identify_user_within(
        &self,
        allowed: Option<&BTreeSet<ConversationId>>,
    ) -> Result<User> {
        let Some(allowed) = allowed else { return self.me().await };
        for conversation in allowed.iter().take(MAX_SEARCHED_CONVERSATIONS) {
            match self.identify_user(Some(conversation), &[]).await {
                Err(error) if is_permanent(&error) => {}
                result => return result,
            }
        }
        let message = "cannot identify the user from the allowed conversations";
        Err(Error::new(ErrorKind::NotFound, message).with_hint(IDENTIFY_USER))
    }

    /// Searches only `conversation`, if one is given. `earlier_hits` are from a search that has
    /// finished, and can replace the unfiltered search.
    pub(super) async fn identify_user(
        &self,
        conversation: Option<&ConversationId>,
        earlier_hits: &[ChatMessage],
    ) -> Result<User> {
        let credentials = self.context.get_credentials()?;
        credentials.validate()?;
        let known_user = credentials.get_user_cell();
        if let Some(user) = known_user.get() {
            return Ok(user.clone());
        }
        let policy = CachePolicy { min_fetch_time: None, deadline: self.context.shared.deadline };
        let mut query = SearchParameters::new();
        query.conversation_id = conversation.cloned();
        let fetch = || self.clone().fetch_current_user(query.clone(), earlier_hits.to_vec());
        let user = credentials
            .get_user_search()
            .get_or_fetch(&query.conversation_id, policy, fetch)
            .await?;
        Ok(known_user.get_or_init(|| user).clone())
    }

    async fn fetch_current_user(
        self,
        query: SearchParameters,
        earlier_hits: Vec<ChatMessage>,
    ) -> Result<User> {
        if let Some(user) = get_token_user(&self.context).await? {
            return Ok(user);
        }
        if !earlier_hits.is_empty()
            && let Some(user) = self.search_own_messages(&query, &earlier_hits).await?
        {
            return Ok(user);
        }
        // It comes first, so that a message that arrives between the two searches proves nothing.
        let unfiltered = fetch_first_page(self.search_messages(query.clone())).await?;
        self.search_own_messages(&query, &unfiltered.messages).await?.ok_or_else(|| {
            let message = "cannot identify the user: nothing shows that `users/me` was applied";
            Error::new(ErrorKind::NotFound, message).with_hint(IDENTIFY_USER)
        })
    }

    /// Returns the sender of the hits for `users/me`, if `earlier_hits` prove that it was applied.
    async fn search_own_messages(
        &self,
        query: &SearchParameters,
        earlier_hits: &[ChatMessage],
    ) -> Result<Option<User>> {
        let query = query.clone().sender("users/me");
        let page = fetch_first_page(self.search_messages(query)).await?;
        let Some(user) = page.messages.iter().find_map(get_sender) else {
            let message = "cannot identify the user: the search for their messages found none";
            return Err(Error::new(ErrorKind::NotFound, message).with_hint(IDENTIFY_USER));
        };
        let is_from_other = |message: &ChatMessage| {
            get_sender(message).is_some_and(|sender| !is_same_user(sender, user))
        };
        if page.messages.iter().any(is_from_other) {
            let message = "cannot identify the user: `users/me` matched several senders";
            return Err(Error::protocol(message).with_hint(IDENTIFY_USER));
        }
        // With the filter ignored, a message that is older than the page could be on the next one.
        let oldest_time = page.messages.iter().filter_map(|message| message.create_time).min();
        let is_in_range = |message: &ChatMessage| {
            page.next_page_token.is_none()
                || oldest_time.is_some_and(|time| message.create_time > Some(time))
        };
        let is_proven = !page.is_incomplete()
            && earlier_hits.iter().any(|message| is_from_other(message) && is_in_range(message));
        Ok(is_proven.then(|| user.clone()))
    }
}

/// The sender, if it has an id or an email address.
pub(super) fn get_sender(message: &ChatMessage) -> Option<&User> {
    message.sender.as_ref().filter(|sender| !sender.as_ref().is_empty())
}

/// Either field is enough, because credentials may give only one of the two.
pub(crate) fn is_same_user(one: &User, other: &User) -> bool {
    (one.user_id.is_some() && one.user_id == other.user_id)
        || (!one.email.is_empty() && one.email.eq_ignore_ascii_case(&other.email))
}
