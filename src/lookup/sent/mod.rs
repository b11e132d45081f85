//! Finds out what happened to a send whose response was lost.
//!
//! A [`check`] lists the user's messages since the send, and [`message_match`] compares each with
//! the request. [`find`] reports the result. [`ensure`] also uses [`attribution`] to leave out the
//! messages of the client's other sends, and sends again if none remains.

mod attribution;
mod check;
mod ensure;
mod find;
mod message_match;
