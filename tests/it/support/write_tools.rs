//! The names of the tools that write. The benchmarks include this file too.

pub const WRITES: [&str; 9] = [
    "send_message",
    "mark_as_read",
    "mark_as_unread",
    "update_notification_settings",
    "add_reaction",
    "create_conversation",
    "add_membership",
    "update_membership",
    "remove_membership",
];
