//! The `chatmcp` command.

mod doctor;
mod serve;
