//! Marks messages as read without clearing any that the program did not show.
//!
//! The tool marks an entire [`target`]: a conversation, or for a reply its thread. So each target
//! first passes a [`check`] against a search for unread messages and a list of its conversation.
//! [`mark`] then writes, and checks again if messages may have arrived meanwhile.

mod check;
mod mark;
mod report;
mod target;

pub use self::report::{LeftUnreadReason, MarkReport};
