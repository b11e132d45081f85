//! New messages, found by polling.
//!
//! A [`Watch`] runs the [`poller`], a plain async loop, and keeps the [`Checkpoint`] that came with
//! its last event. The checkpoint is the complete state, so a watch can be dropped at any point.
//! A checkpoint's maps are persistent, so a copy for each event takes constant time.
//!
//! # One poll
//!
//! A watch of one query makes a [`listing`]: it reads oldest first from its position, and yields what is
//! new. A watch of many conversations first collects *hints* of activity, and then lists each
//! conversation that is *due*. A poll that leaves no failed listing behind ends in `CaughtUp`.
//!
//! # Rules
//!
//! 1. **A [`position`] is a watermark and the ids since it.** It moves only when its own
//!    conversation is listed, so a wrong hint delays a message and never loses it.
//! 2. **Server time** is the earlier of the local clock and the response's `Date`, or the newest
//!    message's time if that is later. A listing moves the watermark to that minus the overlap. It
//!    stops 2 ms past the newest message, unless results were withheld.
//! 3. **The [`start`]** of a watch from now is decided once, at the first response. A conversation
//!    that is found later starts at the last request that would have shown it, minus the overlap.
//! 4. **Hints** are each space's `lastActiveTimestamp`, and the hits of a [`hint_search`]: one for
//!    direct messages and group chats, and one while the list of spaces is incomplete. A conversation
//!    is due when its hint changes, and stays due for the overlap if that message has not appeared.
//!    One that neither the list nor a search covers is due at every poll ([`scheduler`], [`entry`]).
//! 5. **Round-robin reads.** Every fourth poll lists one more conversation: one whose overlap has
//!    elapsed since its newest message, unless the previous such read was of that kind, and
//!    otherwise the least recently listed.
//! 6. **A conversation that fails or is rejected** stays due, and is skipped for 1, 2, 4, 8, then 16
//!    polls. After six rejections it waits for a hint or a round-robin read. Other failures delay
//!    the entire watch, and those that no retry can fix end it ([`backoff`]).
//! 7. **The budget** sets the delay after a poll from its request count ([`settings`]).
//! 8. **A page is retried within its listing**, through a daily limit too. A listing reads windows of
//!    time and moves its position after each, so a backlog finishes at any quota and across restarts.

mod backoff;
mod checkpoint;
mod constructors;
mod context;
mod entry;
mod event;
mod hint_search;
mod listing;
mod migration;
mod poller;
mod position;
mod reply;
mod scheduler;
mod settings;
mod start;
mod stream;

pub use self::{
    checkpoint::Checkpoint,
    event::WatchEvent,
    stream::{CheckpointedEvents, Watch},
};
