//! Describes a write to the user, executes it, and tells the model what happened.

mod confirmation;
mod members;
mod read_state;
mod report;
mod restoration;
mod unread;

pub(super) use self::{
    confirmation::describe_write,
    members::{change_membership, create_conversation, remove_membership},
    read_state::{mark_as_read, mark_as_unread},
    report::{add_reaction, send_message, update_notification_settings},
    unread::UnreadMessages,
};
