//! Watches and their checkpoints.

mod conversations;
mod costs;
mod histories;
mod query;
mod reply;
mod stored;
