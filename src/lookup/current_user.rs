//! Who the caller is.

use std::{collections::BTreeSet, time::Duration};

use super::list::fetch_first_page;
use crate::{
    auth::Identification,
    cache::{CachePolicy, is_permanent},
    client::Client,
    error::{Error, ErrorKind, Result},
    execution::get_token_user,
    model::{ChatMessage, ConversationId, User},
    tools::SearchParameters,
};

/// The most conversations that a restricted lookup searches for the user's own messages.
const MAX_SEARCHED_CONVERSATIONS: usize = 5;
/// How long an inconclusive search is not repeated.
const SEARCH_TTL: Duration = Duration::from_secs(300);
const IDENTIFY_USER: &str = "Sign in with the scopes `openid` and `email`, or give the user's \
    email address to `Credentials::set_user_email`.";

impl Client {
    /// The user that calls act as. It is right or an error, and never a guess.
    ///
    /// No tool identifies the caller, so this method uses the first of these that applies:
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
        let (kind, problem) = match self.identify_user(None, &[]).await? {
            Identification::Found(user) => return Ok(user),
            Identification::NoOwnMessage => {
                (ErrorKind::NotFound, "the search for their messages found none")
            }
            Identification::SeveralSenders => {
                (ErrorKind::Protocol, "`users/me` matched several senders")
            }
            Identification::Unproven => {
                (ErrorKind::NotFound, "nothing shows that `users/me` was applied")
            }
        };
        Err(Error::new(kind, format!("cannot identify the user: {problem}"))
            .with_hint(IDENTIFY_USER))
    }

    /// Returns `None` if the user cannot be identified, and an error if a repeat might succeed. No
    /// conversation outside `allowed` affects the result.
    pub(crate) async fn try_identify_user(
        &self,
        allowed: Option<&BTreeSet<ConversationId>>,
        earlier_hits: &[ChatMessage],
    ) -> Result<Option<User>> {
        let scopes = match allowed {
            Some(allowed) => allowed.iter().take(MAX_SEARCHED_CONVERSATIONS).map(Some).collect(),
            None => vec![None],
        };
        for conversation in scopes {
            match self.identify_user(conversation, earlier_hits).await {
                Ok(Identification::Found(user)) => return Ok(Some(user)),
                Err(error) if !is_permanent(&error) => return Err(error),
                _ => {}
            }
        }
        Ok(None)
    }

    /// Searches only `conversation`, if one is given. `earlier_hits` are from a search that has
    /// finished, and can replace the unfiltered search.
    async fn identify_user(
        &self,
        conversation: Option<&ConversationId>,
        earlier_hits: &[ChatMessage],
    ) -> Result<Identification> {
        let credentials = self.context.get_credentials()?;
        credentials.validate()?;
        let known_user = credentials.get_user_cell();
        if let Some(user) = known_user.get() {
            return Ok(Identification::Found(user.clone()));
        }

        let policy = CachePolicy::new(SEARCH_TTL, self.context.shared.deadline);
        let mut query = SearchParameters::new();
        query.conversation_id = conversation.cloned();
        let fetch = || self.clone().fetch_current_user(query.clone(), earlier_hits.to_vec());
        match credentials
            .get_user_search()
            .get_or_fetch(&query.conversation_id, policy, fetch)
            .await?
        {
            Identification::Found(user) => {
                Ok(Identification::Found(known_user.get_or_init(|| user).clone()))
            }
            other => Ok(other),
        }
    }

    async fn fetch_current_user(
        self,
        query: SearchParameters,
        earlier_hits: Vec<ChatMessage>,
    ) -> Result<Identification> {
        if let Some(user) = get_token_user(&self.context).await? {
            return Ok(Identification::Found(user));
        }
        if !earlier_hits.is_empty() {
            match self.search_own_messages(&query, &earlier_hits).await? {
                Identification::Unproven => {}
                result => return Ok(result),
            }
        }
        // This search comes first, so that a message that arrives between the two proves nothing.
        let unfiltered = fetch_first_page(self.search_messages(query.clone())).await?;
        self.search_own_messages(&query, &unfiltered.messages).await
    }

    /// Finds the sender of the hits for `users/me`, if `earlier_hits` prove that it was applied.
    async fn search_own_messages(
        &self,
        query: &SearchParameters,
        earlier_hits: &[ChatMessage],
    ) -> Result<Identification> {
        let query = query.clone().sender("users/me");
        let page = fetch_first_page(self.search_messages(query)).await?;
        let Some(user) = page.messages.iter().find_map(get_sender) else {
            return Ok(Identification::NoOwnMessage);
        };
        let is_from_other = |message: &ChatMessage| {
            get_sender(message).is_some_and(|sender| !is_same_user(sender, user))
        };
        if page.messages.iter().any(is_from_other) {
            return Ok(Identification::SeveralSenders);
        }

        // With the filter ignored, a message that is older than the page could be on the next one.
        let oldest_time = page.messages.iter().filter_map(|message| message.create_time).min();
        let is_in_range = |message: &ChatMessage| {
            page.next_page_token.is_none()
                || message.create_time.zip(oldest_time).is_some_and(|(time, oldest)| time > oldest)
        };
        let is_proven = !page.is_incomplete()
            && earlier_hits.iter().any(|message| is_from_other(message) && is_in_range(message));
        Ok(if is_proven { Identification::Found(user.clone()) } else { Identification::Unproven })
    }
}

/// The sender, if it has an id or an email address.
pub(crate) fn get_sender(message: &ChatMessage) -> Option<&User> {
    message.sender.as_ref().filter(|sender| !sender.as_ref().is_empty())
}

/// Either field is enough, because credentials may have only one of the two.
pub(crate) fn is_same_user(one: &User, other: &User) -> bool {
    (one.user_id.is_some() && one.user_id == other.user_id)
        || (!one.email.is_empty() && one.email.eq_ignore_ascii_case(&other.email))
}
