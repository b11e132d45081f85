//! Chat's data. No I/O.

mod body;
mod conversation;
mod conversation_name;
mod email;
mod emoji;
mod enums;
mod id;
mod link;
mod message;
mod name;
mod name_key;
mod permalink;
pub(crate) mod proto_json;
mod settings;
mod text;
mod whitespace;

#[cfg(feature = "agent")]
pub(crate) use body::Draft;
pub use body::{Link, Mention};
pub use conversation::{Conversation, Membership};
pub(crate) use conversation_name::{ConversationName, SpaceName};
pub use email::AsEmail;
pub(crate) use email::{describe_invalid_email, is_email, normalize_email, parse_email};
pub(crate) use emoji::is_single_emoji;
pub use enums::{
    ConversationType, FollowState, MembershipFilter, MembershipState, MuteSetting,
    NotificationSetting, OrderBy, QuoteType, Role, Source, UserType,
};
pub use id::{AttachmentId, ConversationId, MessageId, ThreadId, UserId};
#[cfg(feature = "agent")]
pub(crate) use link::is_key;
pub(crate) use link::parse_web_url;
pub use message::{
    ChatAttachmentMetadata, ChatMessage, ForwardedMetadata, QuotedMessageMetadata, ReactionSummary,
    User,
};
pub use name::Name;
pub(crate) use name_key::NameKey;
pub use settings::NotificationSettings;
#[cfg(feature = "agent")]
pub(crate) use text::MAX_MENTIONS;
pub(crate) use text::check_citation_id;
pub use text::{IntoListItem, MessageText};
pub(crate) use whitespace::{collapse_whitespace, is_whitespace_or_invisible};
