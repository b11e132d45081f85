//! Jobs that take one or more calls, built on the streams: who the user is, names for
//! conversations and users, one message, and marking only what was shown.

mod context;
mod conversation_by_id;
mod conversation_by_name;
mod current_user;
mod directory;
mod known_users;
mod list;
mod message;
mod read_state;
mod resolution;
#[cfg(feature = "agent")]
mod restricted;
mod sent;
mod user_by_name;

pub(crate) use self::current_user::{get_sender, is_same_user};
pub use self::{
    directory::Directory,
    read_state::{LeftUnreadReason, MarkReport},
};
#[cfg(feature = "agent")]
pub(crate) use self::{
    list::{collect_list, fetch_first_page},
    resolution::Resolution,
};
