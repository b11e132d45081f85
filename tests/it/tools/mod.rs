//! Each tool's request and response.

mod conversation_write_errors;
mod conversation_writes;
mod declarations;
mod json;
mod requests;
