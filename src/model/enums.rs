//! Google's enums, each open to values added later.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Reads an enum value: its name or, as proto3 JSON allows, its number.
struct NameOrNumber<T>(fn(&str) -> T);

impl<T> de::Visitor<'_> for NameOrNumber<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an enum value")
    }

    fn visit_str<E>(self, name: &str) -> Result<T, E> {
        Ok(self.0(name))
    }

    fn visit_i64<E>(self, number: i64) -> Result<T, E> {
        Ok(self.0(&number.to_string()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<T, E> {
        Ok(self.0(&number.to_string()))
    }
}

macro_rules! open_enums {
    ($(
        $(#[$meta:meta])*
        $name:ident { $($(#[$variant_meta:meta])* $variant:ident = $json_name:literal,)* }
    )*) => {$(
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$variant_meta])* $variant,)*
            /// A value that this crate does not know. Make one with `from`.
            Other(Box<str>),
        }

        impl $name {
            #[allow(dead_code, reason = "only the enums in requests use it")]
            pub(crate) const NAMES: &[&str] = &[$($json_name),*];

            /// The value's name in JSON.
            pub fn as_str(&self) -> &str {
                match self {
                    $(Self::$variant => $json_name,)*
                    Self::Other(name) => name,
                }
            }
        }

        impl From<&str> for $name {
            fn from(name: &str) -> Self {
                match name {
                    $($json_name => Self::$variant,)*
                    _ => Self::Other(name.into()),
                }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, json: S) -> Result<S::Ok, S::Error> {
                // No name starts with a digit, so digits came as a number.
                match self.as_str().parse() {
                    Ok(number) => json.serialize_i64(number),
                    Err(_) => json.serialize_str(self.as_str()),
                }
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
                json.deserialize_any(NameOrNumber(|name| Self::from(name)))
            }
        }

        super::proto_json::nullable!(Option<$name>);
    )*};
}

open_enums! {
    /// Whether a user is a human or an app.
    UserType {
        /// Not stated.
        Unspecified = "USER_TYPE_UNSPECIFIED",
        /// A human user.
        Human = "HUMAN",
        /// A Chat app.
        App = "APP",
    }

    /// Where an attachment is stored.
    Source {
        /// Not stated.
        Unspecified = "SOURCE_UNSPECIFIED",
        /// In Google Drive.
        DriveFile = "DRIVE_FILE",
        /// Uploaded to Chat.
        UploadedContent = "UPLOADED_CONTENT",
    }

    /// How one message quotes another.
    QuoteType {
        /// Not stated.
        Unspecified = "QUOTE_TYPE_UNSPECIFIED",
        /// The message replies to the quoted one.
        Reply = "REPLY",
        /// The message forwards the quoted one.
        Forward = "FORWARD",
    }

    /// The kind of a conversation.
    ConversationType {
        /// Not stated.
        Unspecified = "CONVERSATION_TYPE_UNSPECIFIED",
        /// A space with a name.
        NamedSpace = "NAMED_SPACE",
        /// An unnamed chat of several users.
        GroupChat = "GROUP_CHAT",
        /// A chat of two.
        DirectMessage = "DIRECT_MESSAGE",
    }

    /// An order of search results to ask the server for.
    ///
    /// Only an older page of Google's reference has this argument, so the server may now reject or
    /// ignore it. For a time order that is certain, use [`newest_first`](crate::Call::newest_first)
    /// or [`oldest_first`](crate::Call::oldest_first).
    OrderBy {
        /// The server's default, which is not known. It is probably newest first, as in the REST
        /// API. The older reference says relevance, except in a search for unread messages.
        Unspecified = "ORDER_BY_UNSPECIFIED",
        /// Newest first.
        CreateTimeDesc = "CREATE_TIME_DESC",
        /// Oldest first. Google's reference calls it supported but leaves it out of its enum table.
        CreateTimeAsc = "CREATE_TIME_ASC",
        /// Best match first. Not allowed in a search for unread messages.
        RelevanceDesc = "RELEVANCE_DESC",
    }

    /// Which members to list. Google's other values are not known; pass one with `from`.
    MembershipFilter {
        /// Members who have joined.
        Unspecified = "MEMBERSHIP_FILTER_UNSPECIFIED",
    }

    /// A member's role. Google's names differ from those that Chat shows: `MANAGER` is the
    /// **owner**, who can delete the space.
    Role {
        /// Not stated.
        Unspecified = "ROLE_UNSPECIFIED",
        /// An ordinary member.
        Member = "MEMBER",
        /// What Chat shows as an owner, who can delete the space.
        Manager = "MANAGER",
        /// What Chat shows as a manager.
        AssistantManager = "ASSISTANT_MANAGER",
    }

    /// Whether a member has joined a conversation.
    MembershipState {
        /// Joined.
        Joined = "JOINED",
        /// Invited, and not yet joined.
        Invited = "INVITED",
        /// Neither joined nor invited.
        NotAMember = "NOT_A_MEMBER",
    }

    /// Which messages of a conversation notify the user.
    NotificationSetting {
        /// All of them.
        All = "ALL",
        /// Chat's "Main conversations" level.
        MainConversations = "MAIN_CONVERSATIONS",
        /// Chat's "For you" level. The server rejects it on a direct message.
        ForYou = "FOR_YOU",
        /// None.
        Off = "OFF",
    }

    /// Whether the user has muted a conversation.
    MuteSetting {
        /// Not muted.
        Unmuted = "UNMUTED",
        /// Muted.
        Muted = "MUTED",
    }

    /// Whether the user follows a thread.
    FollowState {
        /// Followed.
        Followed = "FOLLOWED",
        /// Not followed.
        NotFollowed = "NOT_FOLLOWED",
    }
}
