//! A conversation and its members.

use jiff::Timestamp;

use super::{ConversationId, ConversationType, MembershipState, Role, User, proto_json::response};

response! {
    /// A space, group chat or direct message.
    pub struct Conversation {
        /// The conversation's id.
        pub conversation_id as "conversationId": Option<ConversationId>,
        /// The conversation's name. A direct message has the other user's name, and a group chat
        /// has a name that is made from those of its members.
        pub display_name as "displayName": String,
        /// Whether the conversation is a named space, a group chat or a direct message.
        pub conversation_type as "conversationType": Option<ConversationType>,
        /// When it was last active.
        pub last_active_timestamp as "lastActiveTimestamp": Option<Timestamp>,
    }
}

impl Conversation {
    /// The URL at which a user opens it in Chat.
    pub fn permalink(&self) -> Option<String> {
        self.conversation_id.as_ref()?.permalink()
    }
}

/// Converts a conversation to its id. A request for one that has no id is rejected before any I/O.
impl From<&Conversation> for ConversationId {
    fn from(conversation: &Conversation) -> Self {
        conversation.conversation_id.clone().unwrap_or_else(|| Self::unchecked(""))
    }
}

impl From<Conversation> for ConversationId {
    fn from(conversation: Conversation) -> Self {
        Self::from(&conversation)
    }
}

response! {
    /// One member of a conversation: a user, an app or a group.
    pub struct Membership {
        /// The user or app. `None` for a group.
        pub member as "member": Option<User>,
        /// The member's role.
        pub role as "role": Option<Role>,
        /// Whether the member has joined, or is only invited.
        pub state as "state": Option<MembershipState>,
        /// `groups/G`, for a group.
        pub group_id as "groupId": Option<String>,
    }
}
