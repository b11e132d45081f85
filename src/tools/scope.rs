//! The OAuth scopes that the tools declare. The crate exports them from its `scope` module.

/// Reading and searching messages.
pub const MESSAGES_READONLY: &str = "https://www.googleapis.com/auth/chat.messages.readonly";
/// Finding conversations, and searching by space name or type.
pub const SPACES_READONLY: &str = "https://www.googleapis.com/auth/chat.spaces.readonly";
/// Listing members, and finding conversations by participant.
pub const MEMBERSHIPS_READONLY: &str = "https://www.googleapis.com/auth/chat.memberships.readonly";
/// Searching for unread messages.
pub const READ_STATE_READONLY: &str =
    "https://www.googleapis.com/auth/chat.users.readstate.readonly";
/// Marking as read or unread.
pub const READ_STATE: &str = "https://www.googleapis.com/auth/chat.users.readstate";
/// Sending messages.
pub const MESSAGES_CREATE: &str = "https://www.googleapis.com/auth/chat.messages.create";
/// Reading and changing notification settings.
pub const SPACE_SETTINGS: &str = "https://www.googleapis.com/auth/chat.users.spacesettings";
/// Adding reactions.
pub const REACTIONS_CREATE: &str = "https://www.googleapis.com/auth/chat.messages.reactions.create";
/// Adding and removing members, and changing their roles.
pub const MEMBERSHIPS: &str = "https://www.googleapis.com/auth/chat.memberships";
/// Creating conversations.
pub const SPACES_CREATE: &str = "https://www.googleapis.com/auth/chat.spaces.create";
/// Setting `historyOn` when creating a conversation.
pub const SPACES: &str = "https://www.googleapis.com/auth/chat.spaces";

/// Having IAM sign a grant, as the source of a [`Delegation`](crate::Delegation) does.
pub const CLOUD_PLATFORM: &str = "https://www.googleapis.com/auth/cloud-platform";

/// The scopes that make the token server say who signed in, for `Grant::user` and
/// [`Client::me`](crate::Client::me).
pub const IDENTITY: [&str; 2] = ["openid", "email"];

/// Every scope that allows no change.
pub const READ_ONLY: [&str; 4] =
    [MESSAGES_READONLY, SPACES_READONLY, MEMBERSHIPS_READONLY, READ_STATE_READONLY];

/// The scopes for reading, sending, marking as read or unread, and notification settings.
///
/// Despite its name, it lacks those for reactions, new conversations and changes to members. It
/// never grows, so that an upgrade does not ask users for more access. For those tools, use
/// [`get_required_scopes`](crate::scope::get_required_scopes).
pub const ALL: [&str; 7] = [
    MESSAGES_READONLY,
    SPACES_READONLY,
    MEMBERSHIPS_READONLY,
    READ_STATE_READONLY,
    READ_STATE,
    MESSAGES_CREATE,
    SPACE_SETTINGS,
];
