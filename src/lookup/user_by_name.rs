//! Finds a user by name.

use std::time::Duration;

use super::{directory::Directory, list::List};
use crate::{
    error::{Error, ErrorKind, Result},
    model::{ConversationId, Membership, NameKey, User, UserId, is_padding, parse_email},
};

/// The most members of one conversation that are read to find a name.
pub(super) const MAX_SEARCHED_MEMBERS: usize = 1000;
/// Long enough for one message's mentions, and short enough to find a member who has just joined.
const MEMBER_LIST_TTL: Duration = Duration::from_secs(10);

impl Directory {
    /// Finds a user by their full name, compared as a space's name is, or by their email address
    /// or `users/ID`.
    ///
    /// No tool searches for users, so only these are candidates:
    ///
    /// - The senders of the 100 most recent direct and group messages.
    /// - The senders of the 100 most recent messages anywhere.
    /// - The senders and members that this directory has seen in its other lookups.
    ///
    /// So someone else in the organisation may have the same name. Any number of lookups in five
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
    /// - [`ErrorKind::NotFound`] if no candidate has that full name. [`Error::user_candidates`]
    ///   lists the near matches.
    /// - [`ErrorKind::InvalidRequest`] if the name is blank, or if several candidates have it.
    ///   [`Error::user_candidates`] lists those.
    /// - [`ErrorKind::Incomplete`] in place of `NotFound` if the server withheld messages.
    /// - Any error of [`search_messages`](crate::Client::search_messages).
    pub async fn find_user(&self, name: impl AsRef<str>) -> Result<User> {
        let name = clean_name(name.as_ref())?;
        let has_withheld = self.record_recent_senders().await?;
        match select_user(name, &self.cache.users.list_values()) {
            Err(error) if has_withheld && error.kind() == ErrorKind::NotFound => {
                let message = "no known user matches, and the server withheld recent messages";
                Err(build_incomplete_error(message, error.user_candidates().to_vec()))
            }
            result => result,
        }
    }

    /// Finds a member of `conversation` by their full name, email address or `users/ID`.
    ///
    /// It gives the email address that a membership write needs, for the id in a
    /// [`Mention`](crate::Mention). No tool does that for a user who is neither a member nor a
    /// [recent sender](Self::find_user).
    ///
    /// It takes one request for each 50 members, up to 1,000, and reuses that list for ten seconds.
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
    /// - [`ErrorKind::NotFound`] and [`ErrorKind::InvalidRequest`] as for
    ///   [`find_user`](Self::find_user).
    /// - [`ErrorKind::Incomplete`] if some members were withheld or are beyond the limit, unless
    ///   an email address or id was found among the others.
    /// - Any error of [`list_memberships`](crate::Client::list_memberships).
    pub async fn find_member(
        &self,
        conversation: impl Into<ConversationId>,
        name: impl AsRef<str>,
    ) -> Result<User> {
        let (id, name) = (conversation.into(), clean_name(name.as_ref())?);
        let members = self.list_members(&id, MAX_SEARCHED_MEMBERS, MEMBER_LIST_TTL).await?;
        select_member(name, &members)
    }
}

/// Like [`select_user`], but an incomplete list resolves only an email address or an id.
pub(crate) fn select_member(name: &str, members: &List<Membership>) -> Result<User> {
    let candidates = match select_user(name, members.iter_users()) {
        result if members.is_complete => return result,
        Ok(user) if is_identifier(name) => return Ok(user),
        // A member who was not listed may have the same name.
        Ok(user) => vec![user],
        Err(error) => error.user_candidates().to_vec(),
    };
    Err(build_incomplete_error("the list of members is incomplete", candidates))
}

fn clean_name(name: &str) -> Result<&str> {
    let name = name.trim_matches(is_padding).trim_start_matches('@');
    if NameKey::new(name).is_empty() {
        return Err(Error::invalid("name", "must not be blank"));
    }
    Ok(name)
}

/// Whether `text` is an email address or an id, which only one user can have.
fn is_identifier(text: &str) -> bool {
    text.starts_with("users/") || parse_email(text).is_some()
}

fn build_incomplete_error(message: &str, candidates: Vec<User>) -> Error {
    Error::new(ErrorKind::Incomplete, message).with_attachment(candidates)
}

/// Returns the one user among `candidates` who has this full name, email address or id.
pub(super) fn select_user<'a>(
    name: &str,
    candidates: impl IntoIterator<Item = &'a User>,
) -> Result<User> {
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
    let (kind, message, mut candidates) = match exact.len() {
        1 => return Ok(exact.remove(0)),
        0 if is_identifier => {
            (ErrorKind::NotFound, "no known user has that email address or id", near)
        }
        0 => (ErrorKind::NotFound, "no known user has that full name", near),
        _ => (ErrorKind::InvalidRequest, "several users have that name", exact),
    };
    candidates.sort_by(|a, b| (&a.display_name, a.as_ref()).cmp(&(&b.display_name, b.as_ref())));
    let hint = if candidates.is_empty() {
        "Chat cannot search for users, so only recent senders and listed members are known."
    } else {
        "Choose from `Error::user_candidates`, or use the email address."
    };
    Err(Error::new(kind, message).with_attachment(candidates).with_hint(hint))
}

impl Error {
    /// The users that [`Directory::find_user`] could not choose between, or whose names are near the
    /// one that it was given. `Display` and `Debug` do not show them.
    pub fn user_candidates(&self) -> &[User] {
        self.get_attachment::<Vec<User>>().map_or(&[], Vec::as_slice)
    }
}
