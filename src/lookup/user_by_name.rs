//! Finds a user by name.

use super::{
    current_user::{get_sender, is_same_user},
    directory::{CacheKey, Directory, MISS_TTL, NAME_TTL},
    list::{MemberList, fetch_first_page},
    resolution::Resolution,
};
use crate::{
    cache::CachePolicy,
    error::{Error, Result},
    model::{
        ConversationId, ConversationType, NameKey, User, UserId, is_whitespace_or_invisible,
        parse_email,
    },
    tools::SearchParameters,
};

impl Directory {
    /// Finds a user by their full name, compared as a space's name is, or by their email address
    /// or `users/ID`.
    ///
    /// No tool searches for users, so only these are candidates:
    ///
    /// - The senders of the 100 most recent direct and group messages.
    /// - The senders of the 100 most recent messages anywhere.
    /// - The senders and members that this directory has seen in the last five minutes.
    /// - The users that your own [`user_source`](Self::user_source) returns.
    ///
    /// So without a source, someone else in the organisation may have the same name. Any number of lookups in five
    /// minutes take two requests. If you know a conversation that the user is in, use
    /// [`find_member`](Self::find_member).
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> chatmcp::Result<()> {
    /// # let fake = chatmcp::testing::FakeChat::demo();
    /// # let chat = fake.client(&fake.demo_user());
    /// let directory = chat.directory();
    /// assert_eq!(directory.find_user("dana levi").await?.email, "dana@example.com");
    ///
    /// let error = directory.find_user("Omar").await.unwrap_err();
    /// assert_eq!(error.user_candidates()[0].display_name, "Omar Haddad");
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// - [`ErrorKind::NotFound`](crate::ErrorKind::NotFound) if no candidate has that full name. [`Error::user_candidates`]
    ///   lists the near matches.
    /// - [`ErrorKind::InvalidRequest`](crate::ErrorKind::InvalidRequest) if the name is blank, or if several candidates have it.
    ///   [`Error::user_candidates`] lists those.
    /// - [`ErrorKind::Incomplete`](crate::ErrorKind::Incomplete) in place of `NotFound` if the server withheld messages.
    /// - Any error of [`search_messages`](crate::Client::search_messages).
    pub async fn find_user(&self, name: impl AsRef<str>) -> Result<User> {
        self.resolve_user(name.as_ref(), self.build_policy(NAME_TTL)).await?.into_result()
    }

    /// Finds a member of `conversation` by their full name, email address or `users/ID`.
    ///
    /// Use this to convert the id in a [`Mention`](crate::Mention) to the email address that a
    /// membership write needs. No tool does that for a user who is neither a member nor a [recent
    /// sender](Self::find_user).
    ///
    /// This method makes one request for each 50 members, reads at most 1,000, and reuses that list
    /// for ten seconds. For an email address or an id, it stops at the page with the match.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> chatmcp::Result<()> {
    /// # let fake = chatmcp::testing::FakeChat::demo();
    /// # let chat = fake.client(&fake.demo_user());
    /// let space = chat.find_conversation("Release").await?;
    /// assert_eq!(chat.directory().find_member(&space, "dana levi").await?.email, "dana@example.com");
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// - [`ErrorKind::NotFound`](crate::ErrorKind::NotFound) and [`ErrorKind::InvalidRequest`](crate::ErrorKind::InvalidRequest) as for
    ///   [`find_user`](Self::find_user).
    /// - [`ErrorKind::Incomplete`](crate::ErrorKind::Incomplete) if some members were withheld or are beyond the limit, unless
    ///   an email address or id was found among the others.
    /// - Any error of [`list_memberships`](crate::Client::list_memberships).
    pub async fn find_member(
        &self,
        conversation: impl Into<ConversationId>,
        name: impl AsRef<str>,
    ) -> Result<User> {
        self.resolve_member(&conversation.into(), name.as_ref(), self.build_policy(MISS_TTL))
            .await?
            .into_result()
    }

    /// `policy` is for the search for recent senders.
    pub(super) async fn resolve_user(
        &self,
        name: &str,
        policy: CachePolicy,
    ) -> Result<Resolution<User>> {
        let name = clean_name(name)?;
        let fetch = || self.clone().record_recent_senders();
        let is_complete = *self.get_or_fetch(CacheKey::RecentSenders, policy, fetch).await?;
        let resolution = self.select_with_source(name, self.users.list_recent(NAME_TTL)).await?;
        Ok(match resolution {
            Resolution::Missing(near) if !is_complete => Resolution::Inconclusive(near),
            resolution => resolution,
        })
    }

    /// Selects among `candidates` and the users of the program's own directory.
    pub(super) async fn select_with_source(
        &self,
        name: &str,
        candidates: Vec<User>,
    ) -> Result<Resolution<User>> {
        let (mut exact, mut near) = match_users(name, &candidates);
        let (source_exact, source_near) = match_users(name, &self.query_user_source(name).await?);
        for (users, additions) in [(&mut exact, source_exact), (&mut near, source_near)] {
            for user in additions {
                if !users.iter().any(|other| is_same_user(other, &user)) {
                    users.push(user);
                }
            }
        }
        Ok(Resolution::select(exact, near, true))
    }

    /// Records the senders of a page of recent direct and group messages, and of a page of all.
    /// Returns whether the server withheld nothing.
    async fn record_recent_senders(self) -> Result<bool> {
        let types = [ConversationType::DirectMessage, ConversationType::GroupChat];
        let all = SearchParameters::new();
        let mut is_complete = true;
        for query in [all.clone().conversation_types(types), all] {
            let page = fetch_first_page(self.client.search_messages(query)).await?;
            self.record_users(page.messages.iter().filter_map(get_sender));
            is_complete &= !page.is_incomplete();
        }
        Ok(is_complete)
    }

    /// An incomplete list of members resolves only an email address or an id.
    pub(crate) async fn resolve_member(
        &self,
        id: &ConversationId,
        name: &str,
        policy: CachePolicy,
    ) -> Result<Resolution<User>> {
        let name = clean_name(name)?;
        let typed_id = name.parse::<UserId>().ok().filter(|_| is_identifier(name));
        let has_match = |members: &MemberList| {
            typed_id
                .as_ref()
                .is_some_and(|id| members.iter_users().any(|user| user.has_identifier(id)))
        };
        let members = self.list_members_until(id, policy, has_match).await?;
        let (exact, near) = match_users(name, members.iter_users());
        Ok(Resolution::select(exact, near, members.is_complete() || has_match(&members)))
    }
}

pub(super) fn clean_name(name: &str) -> Result<&str> {
    let name = name.trim_matches(is_whitespace_or_invisible).trim_start_matches('@');
    if NameKey::new(name).is_empty() {
        return Err(Error::invalid("name", "must not be blank"));
    }
    Ok(name)
}

/// Whether `text` is an email address or an id, which only one user can have.
fn is_identifier(text: &str) -> bool {
    text.starts_with("users/") || parse_email(text).is_some()
}

/// Returns the users who have this full name, email address or id, and those with a similar name.
fn match_users<'a>(
    name: &str,
    candidates: impl IntoIterator<Item = &'a User>,
) -> (Vec<User>, Vec<User>) {
    let (typed_key, is_identifier) = (NameKey::new(name), is_identifier(name));
    let typed_id = name.parse::<UserId>().ok();
    let (mut exact, mut near) = (Vec::new(), Vec::new());
    for user in candidates {
        let key = NameKey::new(&user.display_name);
        // Anyone can choose another user's email address or id as their display name.
        let is_match = match is_identifier {
            true => typed_id.as_ref().is_some_and(|id| user.has_identifier(id)),
            false => key == typed_key,
        };
        if is_match {
            exact.push(user.clone());
        } else if typed_key.is_part_of(&key) || typed_key.shares_word_with(&key) {
            near.push(user.clone());
        }
    }
    (exact, near)
}
