//! What a lookup by name concludes. A failed request is an [`Error`] instead, and a conclusion
//! becomes one only at a public method.

use crate::{
    error::{Error, ErrorKind, Result},
    model::{Conversation, User},
};

pub(crate) enum Resolution<T> {
    Found(T),
    /// Nothing has that name. The items are the near matches.
    Missing(Vec<T>),
    /// The server's list was incomplete, so a match may be missing. The items are the matches so far.
    Inconclusive(Vec<T>),
    /// Several items have that name.
    Ambiguous(Vec<T>),
}

impl<T> Resolution<T> {
    /// `exact` and `near` are all the matches, and `is_complete` is whether there can be no others.
    pub(super) fn select(mut exact: Vec<T>, near: Vec<T>, is_complete: bool) -> Self {
        match (exact.len(), is_complete) {
            (2.., _) => Self::Ambiguous(exact),
            (1, true) => Self::Found(exact.remove(0)),
            (_, true) => Self::Missing(near),
            (_, false) => Self::Inconclusive(exact.into_iter().chain(near).collect()),
        }
    }

    /// Whether a newer or longer list could still have a match.
    pub fn is_miss(&self) -> bool {
        matches!(self, Self::Missing(_) | Self::Inconclusive(_))
    }

    /// The match, or else whatever matches are listed.
    #[cfg(feature = "agent")]
    pub fn into_candidates(self) -> Vec<T> {
        match self {
            Self::Found(item) => vec![item],
            Self::Missing(items) | Self::Inconclusive(items) | Self::Ambiguous(items) => items,
        }
    }
}

impl Resolution<Conversation> {
    /// `missing_text` is the error's message if there is no such conversation.
    pub fn into_result(self, missing_text: &str) -> Result<Conversation> {
        let (kind, message, candidates) = match self {
            Self::Found(conversation) => return Ok(conversation),
            Self::Missing(near) => (ErrorKind::NotFound, missing_text, near),
            Self::Inconclusive(matches) => {
                (ErrorKind::Incomplete, "the list is incomplete", matches)
            }
            Self::Ambiguous(matches) => {
                (ErrorKind::InvalidRequest, "several conversations match", matches)
            }
        };
        let hint = "Give the space's full name, or the conversation's id or link.";
        Err(Error::new(kind, message).with_attachment(candidates).with_hint(hint))
    }
}

impl Resolution<User> {
    pub fn into_result(self) -> Result<User> {
        let (kind, message, mut candidates) = match self {
            Self::Found(user) => return Ok(user),
            Self::Missing(near) => {
                (ErrorKind::NotFound, "no known user has that full name, email address or id", near)
            }
            Self::Inconclusive(matches) => {
                (ErrorKind::Incomplete, "the list of users is incomplete", matches)
            }
            Self::Ambiguous(matches) => {
                (ErrorKind::InvalidRequest, "several users have that name", matches)
            }
        };
        candidates
            .sort_by(|a, b| (&a.display_name, a.as_ref()).cmp(&(&b.display_name, b.as_ref())));
        let hint = if candidates.is_empty() {
            "Chat cannot search for users, so only recent senders and listed members are known. \
             `user_source` adds your own directory."
        } else {
            "Choose from `Error::user_candidates`, or use the email address."
        };
        Err(Error::new(kind, message).with_attachment(candidates).with_hint(hint))
    }
}

impl Error {
    /// The conversations that [`find_conversation`](crate::Client::find_conversation) could not choose
    /// between, or whose names hold the text that it was given. `Display` and `Debug` do not show them.
    pub fn candidates(&self) -> &[Conversation] {
        self.get_attachment::<Vec<Conversation>>().map_or(&[], Vec::as_slice)
    }

    /// The users that [`find_user`](crate::Directory::find_user) could not choose between, or whose
    /// names are near the one that it was given. `Display` and `Debug` do not show them.
    pub fn user_candidates(&self) -> &[User] {
        self.get_attachment::<Vec<User>>().map_or(&[], Vec::as_slice)
    }
}
