//! Ids. Those that a caller gives are validated, and those that the server sends are kept as they are.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{
    Name,
    email::parse_email,
    link::{ChatLink, is_key},
    name::strings_compare_with,
    proto_json,
    whitespace::is_whitespace_or_invisible,
};
use crate::error::{Error, ErrorKind};

macro_rules! ids {
    ($($(#[$meta:meta])* $name:ident { parse: $parse:expr, expected: $expected:literal })*) => {$(
        $(#[$meta])*
        ///
        /// Parsing and deserialising are strict, and ignore surrounding whitespace. Inside a
        /// response, an id is kept in whatever form the server sent. An id equals a string only if the
        /// string is exactly its [`as_str`](Self::as_str).
        #[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(Name);

        impl $name {
            /// The id as it is sent to the server.
            pub fn as_str(&self) -> &str {
                &self.0
            }

            pub(crate) fn unchecked(text: &str) -> Self {
                Self(text.into())
            }
        }

        impl FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self, Error> {
                let parse: fn(&str) -> Option<String> = $parse;
                let id = parse(text.trim_matches(is_whitespace_or_invisible));
                id.map(|id| Self::unchecked(&id))
                    .ok_or_else(|| Error::new(ErrorKind::InvalidRequest, $expected))
            }
        }

        impl TryFrom<&str> for $name {
            type Error = Error;

            fn try_from(text: &str) -> Result<Self, Error> {
                text.parse()
            }
        }

        impl TryFrom<String> for $name {
            type Error = Error;

            fn try_from(text: String) -> Result<Self, Error> {
                text.parse()
            }
        }

        impl From<$name> for String {
            fn from(id: $name) -> Self {
                id.0.into()
            }
        }

        impl PartialEq<str> for $name {
            fn eq(&self, other: &str) -> bool {
                self.0 == other
            }
        }

        impl PartialEq<&str> for $name {
            fn eq(&self, other: &&str) -> bool {
                self.0 == other
            }
        }

        impl PartialEq<String> for $name {
            fn eq(&self, other: &String) -> bool {
                self.0 == other
            }
        }

        strings_compare_with!($name);

        impl From<&Self> for $name {
            fn from(id: &Self) -> Self {
                id.clone()
            }
        }

        impl AsRef<str> for $name {
            fn as_ref(&self) -> &str {
                self.as_str()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.as_str().fmt(f)
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, json: S) -> Result<S::Ok, S::Error> {
                json.serialize_str(self.as_str())
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
                String::deserialize(json)?.parse().map_err(de::Error::custom)
            }
        }

        impl proto_json::Field for Option<$name> {
            #[inline]
            fn fill<'de, D: Deserializer<'de>>(&mut self, json: D) -> Result<(), D::Error> {
                proto_json::read_text(json, "an id", |text| {
                    self.insert($name(Name::default())).0.set(text);
                    true
                })
            }
        }
    )*};
}

ids! {
    /// A space, group chat or direct message: `spaces/S`.
    ///
    /// ```
    /// use chatmcp::ConversationId;
    ///
    /// for pasted in ["spaces/AAAA", " AAAA ", "https://chat.google.com/room/AAAA?cls=7"] {
    ///     assert_eq!(pasted.parse::<ConversationId>()?.as_str(), "spaces/AAAA");
    /// }
    /// # Ok::<(), chatmcp::Error>(())
    /// ```
    ConversationId {
        parse: |text| {
            let bare = text.strip_prefix("spaces/").unwrap_or(text);
            let space = ChatLink::parse(text).map_or_else(|| bare.to_owned(), |link| link.space);
            is_key(&space).then(|| format!("spaces/{space}"))
        },
        expected: "not a conversation id: expected `spaces/ID`, the bare ID, or a link copied from Chat"
    }

    /// A thread: `spaces/S/threads/T`. A link to a thread, or to a message in one, parses too.
    ThreadId {
        parse: |text| match ChatLink::parse(text) {
            Some(ChatLink { space, thread, .. }) => Some(format!("spaces/{space}/threads/{}", thread?)),
            None => parse_space_resource(text, &["threads"]),
        },
        expected: "not a thread id: expected `spaces/ID/threads/ID`, or a link to a thread copied from Chat"
    }

    /// A message: `spaces/S/messages/M`. A link to a message parses too.
    ///
    /// ```
    /// let id: chatmcp::MessageId = "https://chat.google.com/room/S/T/M?cls=10".parse()?;
    /// assert_eq!(id, "spaces/S/messages/T.M");
    /// # Ok::<(), chatmcp::Error>(())
    /// ```
    MessageId {
        parse: |text| match ChatLink::parse(text) {
            Some(ChatLink { space, thread, message }) => {
                Some(format!("spaces/{space}/messages/{}.{}", thread?, message?))
            }
            None => parse_space_resource(text, &["messages"]),
        },
        expected: "not a message id: expected `spaces/ID/messages/ID`, or a link to a message copied from Chat"
    }

    /// An attachment: `spaces/S/messages/M/attachments/A`.
    AttachmentId {
        parse: |text| parse_space_resource(text, &["messages", "attachments"]),
        expected: "not an attachment id: expected `spaces/ID/messages/ID/attachments/ID`"
    }

    /// A human user or an app: `users/U`, where `U` is an id or an email address.
    ///
    /// Wherever the crate takes an email address, it may have a display name or brackets, the
    /// prefix `mailto:` or `users/`, and whitespace, direction marks, quotes or a trailing `,`, `;`
    /// or `.` around it. The bare address is sent. Several addresses, or a percent-encoded
    /// `mailto:`, are an error.
    ///
    /// ```
    /// for pasted in ["dana@example.com", "Dana Levi <dana@example.com>", "mailto:dana@example.com"] {
    ///     assert_eq!(pasted.parse::<chatmcp::UserId>()?, "users/dana@example.com");
    /// }
    /// # Ok::<(), chatmcp::Error>(())
    /// ```
    UserId {
        parse: |text| {
            let user = text.strip_prefix("users/").unwrap_or(text);
            // A bare word is far more often a name than an id.
            let is_id = is_segment(user) && (user != text || user.bytes().all(|b| b.is_ascii_digit()));
            let user = if is_id { user } else { parse_email(text)? };
            Some(format!("users/{user}"))
        },
        expected: "not a user id: expected `users/ID`, the bare number, or an email address"
    }
}

macro_rules! inside_a_conversation {
    ($($name:ident),*) => {$(
        impl $name {
            /// The conversation that holds it. It is `None` only if the server sent this id in an
            /// undocumented form.
            pub fn conversation(&self) -> Option<ConversationId> {
                let (space, _) = self.as_str().strip_prefix("spaces/")?.split_once('/')?;
                let id = &self.as_str()[.."spaces/".len() + space.len()];
                (!space.is_empty()).then(|| ConversationId::unchecked(id))
            }
        }
    )*};
}

inside_a_conversation!(ThreadId, MessageId, AttachmentId);

impl ConversationId {
    /// The last segment of the id: the `S` of `spaces/S`.
    pub(crate) fn get_key(&self) -> &str {
        get_last_segment(self.as_str())
    }
}

impl ThreadId {
    /// The last segment of the id: the `T` of `spaces/S/threads/T`.
    pub(crate) fn get_key(&self) -> &str {
        get_last_segment(self.as_str())
    }
}

impl MessageId {
    /// The thread `T`, if the id has the reported form `spaces/S/messages/T.M`.
    pub(crate) fn get_thread(&self) -> Option<ThreadId> {
        let (thread_key, _) = get_last_segment(self.as_str()).split_once('.')?;
        format!("{}/threads/{thread_key}", self.conversation()?).parse().ok()
    }

    /// Whether the id has the reported form of a thread's first message, `spaces/S/messages/T.T`.
    pub(crate) fn is_thread_start(&self) -> bool {
        get_last_segment(self.as_str()).split_once('.').is_some_and(|(thread, key)| thread == key)
    }
}

fn get_last_segment(id: &str) -> &str {
    id.rsplit_once('/').map_or(id, |(_, last)| last)
}

fn is_segment(text: &str) -> bool {
    !text.trim_matches('.').is_empty()
        && text.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_.".contains(&b))
}

/// Accepts `spaces/S` followed by `/collection/ID` for each of `collections`.
fn parse_space_resource(text: &str, collections: &[&str]) -> Option<String> {
    let mut segments = text.strip_prefix("spaces/")?.split('/');
    let fits = is_key(segments.next()?)
        && collections.iter().all(|&collection| {
            segments.next() == Some(collection) && segments.next().is_some_and(is_segment)
        })
        && segments.next().is_none();
    fits.then(|| text.to_owned())
}
