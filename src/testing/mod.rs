//! A stateful Chat service on loopback HTTP, for your tests.
//!
//! [`FakeChat`] models Google's documentation and is not evidence of the live server's behaviour.
//! See [the testing guide](crate::guide::testing).
//!
//! ```
//! use chatmcp::{SearchParameters, testing::FakeChat};
//!
//! # #[tokio::main] async fn main() -> chatmcp::Result<()> {
//! let fake = FakeChat::start();
//! let dana = fake.person("Dana Levi", "dana@example.com");
//! let omar = fake.person("Omar Haddad", "omar@example.com");
//! let ops = fake.space("Ops", [&dana, &omar]);
//! let posted = fake.post(&ops, &dana, "Rollback is done");
//!
//! let unread = SearchParameters::new().is_unread();
//! assert_eq!(fake.client(&omar).search_messages(unread.clone()).await?.messages, [posted]);
//! assert_eq!(fake.client(&dana).search_messages(unread).await?.messages, []);
//! # Ok(()) }
//! ```
//!
//! # What it models
//!
//! The fake serves all fourteen tools, with state. What is visible, unread, muted or a mention is
//! per user, and a user's own messages are never unread. It applies every filter, order and page
//! limit, rejects undocumented arguments, and leaves empty fields out of its JSON. It is also an
//! authorisation server, a token server and IAM: with the scope `openid` it issues ID tokens, and a
//! revocation ends all of a user's sign-ins.
//!
//! Where Google's behaviour is not known, the fake chooses:
//!
//! - Each word of a keyword must be a whole word of the message's `text()`, in any letter case. In
//!   scripts without spaces, such as Japanese, it matches anywhere. Relevance is the number of
//!   matches, then newest first.
//! - A message's id ends in `T.M`, as its link does. Outside the reported form, a thread's first
//!   message that is given a time, as by `post_at`, has an id without `T`.
//! - A list is the results as they stood at its first page.
//! - The object around `followState` has a name that begins with `fake`.
//! - A space's first member is its `MANAGER`. Any member may change the members, except in a direct
//!   message. A user joins at once, and adding a member twice is `ALREADY_EXISTS`. A group is
//!   accepted but not listed.
//! - A user is outside the organisation if their email address has another domain than the
//!   caller's. History is on by default.
//! - `/mcp/v1self` lacks only `send_message`.
//! - Of the arguments in development, it takes only `hasAttachment`. Cards and citations are
//!   checked but not kept.
//! - It has no quotas until you set them, and checks scopes only on tokens from its own sign-in or
//!   delegation.

mod approvals;
mod auth_routes;
mod behavior;
mod demo;
mod errors;
mod fake_chat;
mod fault;
mod issuer;
mod keywords;
mod memberships;
mod paging;
mod quota;
mod reads;
mod reported_form;
mod server;
mod service;
mod sign_in;
mod tool_error;
mod workspace;
mod writes;

pub use self::{
    behavior::{ListOrder, Support},
    errors::{build_approval_required_error, build_unknown_outcome_error},
    fake_chat::FakeChat,
    fault::Fault,
    service::RecordedRequest,
};
