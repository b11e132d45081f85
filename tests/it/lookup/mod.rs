//! The jobs that take several calls.

mod conversations;
mod current_user;
mod directory;
mod messages;
mod read_state;
mod sent;
