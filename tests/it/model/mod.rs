//! Ids, addresses, and the text of messages.

mod emails;
mod ids;
mod received_text;
mod responses;
mod sent_text;
