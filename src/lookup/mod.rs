//! Jobs that take one or more calls, built on the streams: who the user is, names for
//! conversations and users, one message, and marking only what was shown.

mod context;
mod conversation_by_id;
mod conversation_by_name;
mod current_user;
mod direct_message;
mod directory;
mod list;
mod message;
mod read_state;
#[cfg(feature = "agent")]
mod restricted;
mod sent;
mod user_by_name;

#[cfg(feature = "agent")]
pub(crate) use self::{current_user::is_same_user, user_by_name::select_member};
pub use self::{
    directory::Directory,
    read_state::{LeftUnreadReason, MarkReport},
};
