//! One file per tool: its declaration, request, response and rules. No I/O.

pub(crate) mod catalog;
mod citation;
pub(crate) mod declaration;
mod drift;
mod get_notification_settings;
mod list_memberships;
mod list_messages;
mod mark_as_read;
mod mark_as_unread;
mod paged;
mod raw;
mod reply;
mod request;
mod rules;
mod saved;
#[cfg(any(feature = "agent", feature = "testing"))]
pub(crate) mod schema;
mod search_conversations;
mod search_messages;
mod send_message;
mod tool;
mod update_notification_settings;

pub use citation::{Citation, CitedSource};
pub use drift::{Drift, ToolInfo};
pub use get_notification_settings::GetNotificationSettingsRequest;
pub use list_memberships::{ListMembershipsRequest, ListMembershipsResponse};
pub use list_messages::{ListMessagesRequest, ListMessagesResponse};
pub use mark_as_read::{MarkAsReadRequest, MarkAsReadResponse};
pub use mark_as_unread::{MarkAsUnreadRequest, MarkAsUnreadResponse};
pub use paged::{Page, Paged};
pub(crate) use paged::{is_page_truncated, message_id};
pub use raw::RawRequest;
pub(crate) use rules::normalize_start_time;
pub(crate) use saved::SavedQuery;
pub use saved::SavedRequest;
pub use search_conversations::{SearchConversationsRequest, SearchConversationsResponse};
pub use search_messages::{SearchMessagesRequest, SearchMessagesResponse, SearchParameters};
pub use send_message::{SendMessageRequest, SendMessageResponse};
pub use tool::{Effect, Quota, Tool};
pub use update_notification_settings::UpdateNotificationSettingsRequest;
