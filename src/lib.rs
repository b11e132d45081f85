//! A typed client for Google Chat's hosted MCP server: search, read, watch and send messages.
//!
//! This crate has not yet been run against Google's live server, and it is not an official Google
//! product.
//!
//! ```
//! use chatmcp::SearchParameters;
//!
//! # #[tokio::main] async fn main() -> chatmcp::Result<()> {
//! # let fake = chatmcp::testing::FakeChat::demo();
//! # let chat = fake.client(&fake.demo_user());
//! // let chat = chatmcp::Client::from_env()?;
//! let query = SearchParameters::new().keywords(["rollback"]).sender("dana@example.com");
//! let mut hits = chat.search_messages(query).items().limit(1);
//! while let Some(message) = hits.try_next().await? {
//!     println!("{}", message.text());
//!     chat.reply(&message, "Thanks, I am on it.").await?;
//! }
//! # assert_eq!(chat.request_count(), 2);
//! # Ok(()) }
//! ```
//!
//! A [`Client`] has a method for each of Chat's fourteen tools. Each takes a request, which is a serde
//! struct with Google's field names, and returns a [`Call`]. Await the call for one response, or
//! turn it into a stream. Calls need a Tokio runtime. Every failure is an [`Error`], with a
//! [`kind`](Error::kind) to match on and often a [`hint`](Error::hint) to show.
//!
//! # Where to look
//!
//! | To | Use | Guide |
//! |---|---|---|
//! | Sign in | [`Client::from_env`], [`Credentials`], [`Delegation`] | [Authentication](guide::authentication) |
//! | Find a conversation, a user or a message | [`Client::find_conversation`], [`Directory`], [`Client::me`], [`Client::get_message`] | [Reading](guide::reading) |
//! | Read a message's context | [`Client::get_thread`], [`Client::get_messages_around`] | [Reading](guide::reading) |
//! | Mark what was shown as read | [`Client::mark_messages_as_read`] | [Sending](guide::sending) |
//! | Search and list | [`Client::search_messages`], [`Client::list_messages`] | [Reading](guide::reading) |
//! | Read past the first page | [`Call::items`], [`Call::pages`], [`Call::items_unordered`], [`Client::resume`] | [Streams](guide::streams) |
//! | Read in time order | [`Call::newest_first`], [`Call::oldest_first`], [`Client::resume_ordered_items`] | [Streams](guide::streams) |
//! | Read a message's body | [`ChatMessage::text`], [`ChatMessage::mentions`], [`ChatMessage::links`] | |
//! | Wait for new messages | [`Call::watch`], [`Client::watch_all_conversations`], [`Client::watch_conversations`], [`Client::wait_for_reply`] | [Watching](guide::watching) |
//! | Send | [`Client::ensure_message_sent`], [`Client::send`], [`Client::reply`], [`MessageText`] | [Sending](guide::sending), [Approvals](guide::approvals) |
//! | React, create a space, or change its members | [`Client::add_reaction`], [`Client::create_conversation`], [`Client::add_membership`] | [Sending](guide::sending) |
//! | Copy a whole bot, digest, indexer or assistant | | [Recipes](guide::recipes) |
//! | Stay within a quota | [`Pacing`], [`DailyLimit`], [`Client::with_gate`] | [Quota](guide::quota) |
//! | Handle failures | [`ErrorKind`], [`Retry`] | [Reliability](guide::reliability) |
//!
//! # Types by task
//!
//! | Task | Types |
//! |---|---|
//! | Configure a client | [`Client`], [`ClientBuilder`], [`Retry`], [`Pacing`], [`DailyLimit`] |
//! | Authenticate | [`Credentials`], [`AccessToken`], [`Delegation`], [`ServiceAccountKey`], [`scope`], and those of the features `oauth` and `login` |
//! | Name things | [`ConversationId`], [`ThreadId`], [`MessageId`], [`UserId`], [`AttachmentId`], [`Name`], [`AsEmail`], [`Directory`] |
//! | Search and list messages | [`SearchParameters`], [`SearchMessagesRequest`], [`SearchMessagesResponse`], [`OrderBy`], [`ListMessagesRequest`], [`ListMessagesResponse`] |
//! | Read a message | [`ChatMessage`], [`User`], [`UserType`], [`Mention`], [`Link`], [`ChatAttachmentMetadata`], [`Source`], [`ReactionSummary`], [`QuotedMessageMetadata`], [`QuoteType`], [`ForwardedMetadata`] |
//! | Stream and resume | [`Items`], [`Pages`], [`Cursor`], [`OrderedItems`], [`OrderedCursor`], [`UnorderedItems`] |
//! | Watch | [`Watch`], [`WatchEvent`], [`Checkpoint`], [`CheckpointedEvents`] |
//! | Send and react | [`MessageText`], [`IntoListItem`], [`Destination`], [`SendMessageRequest`], [`SendMessageResponse`], [`Citation`], [`CitedSource`], [`AddReactionRequest`], [`AddReactionResponse`] |
//! | Find and create conversations | [`Conversation`], [`ConversationType`], [`SearchConversationsRequest`], [`SearchConversationsResponse`], [`CreateConversationRequest`] |
//! | List and change members | [`Membership`], [`Role`], [`MembershipState`], [`MembershipFilter`], [`ListMembershipsRequest`], [`ListMembershipsResponse`], [`AddMembershipRequest`], [`UpdateMembershipRequest`], [`RemoveMembershipRequest`], [`RemoveMembershipResponse`] |
//! | Change read state | [`MarkReport`], [`LeftUnreadReason`], [`MarkAsReadRequest`], [`MarkAsReadResponse`], [`MarkAsUnreadRequest`], [`MarkAsUnreadResponse`] |
//! | Change notifications | [`NotificationSettings`], [`NotificationSetting`], [`MuteSetting`], [`FollowState`], [`GetNotificationSettingsRequest`], [`UpdateNotificationSettingsRequest`] |
//! | Ask for approval | [`ApprovalRequest`], [`ApprovalChoice`], [`ApprovalAnswer`], [`SavedRequest`] |
//! | Handle errors | [`Error`], [`ErrorKind`], [`SignInProblem`] |
//! | Collect [metrics](guide::production) | [`Attempt`] |
//! | Call or describe any tool | [`Call`], [`Tool`], [`Effect`], [`Quota`], [`Paged`], [`Page`], [`RawRequest`], [`ToolInfo`], [`Drift`] |
//!
//! # Promises
//!
//! 1. A failure is never an empty page, and a list that was truncated never looks complete.
//! 2. A message is never posted twice, and nothing is approved on the user's behalf.
//! 3. Streams are lazy, and ask for the largest page that they can use.
//! 4. Requests are checked before any I/O. Unknown fields and enum values in a response are kept.
//! 5. No token, keyword or message text reaches an error or a trace.
//!
//! # Features
//!
//! No feature is on by default.
//!
//! | Feature | Adds |
//! |---|---|
//! | `agent` | `agent::Toolkit` and `agent::Transcript`: Chat as [tools for a language model](guide::agents) |
//! | `blocking` | `blocking::Client`, for synchronous programs |
//! | `cli` | The command `chatmcp`, which signs in, diagnoses the set-up and [serves an MCP host](guide::hosts) |
//! | `gcp-auth` | `Credentials::token_provider`, for any provider of the `gcp_auth` crate |
//! | `oauth` | `OAuthClient`, which signs users in to a web app |
//! | `login` | `Login`, a browser sign-in for a program on the user's own machine. Enables `oauth` |
//! | `testing` | `testing::FakeChat`, a Chat service on loopback [for your tests](guide::testing). Enables `oauth` |

#![cfg_attr(docsrs, feature(doc_cfg))]
#![forbid(unsafe_code)]
#![warn(missing_docs, missing_debug_implementations)]

#[cfg(feature = "agent")]
pub mod agent;
mod approval;
mod auth;
#[cfg(feature = "blocking")]
pub mod blocking;
mod cache;
mod client;
mod clock;
mod error;
mod execution;
#[cfg(any(doc, doctest))]
pub mod guide;
mod lookup;
mod model;
mod pagination;
mod rate_limit;
mod retry;
mod runtime;
pub mod scope;
#[cfg(feature = "testing")]
pub mod testing;
mod tools;
mod transport;
mod version;
mod watch;

#[cfg(feature = "gcp-auth")]
pub use gcp_auth;
pub use jiff;
pub use serde_json;

#[cfg(feature = "oauth")]
pub use self::auth::{Grant, OAuthClient, PendingSignIn};
#[cfg(feature = "login")]
pub use self::auth::{Login, PendingLogin, SignIn};
pub use self::{
    approval::{ApprovalAnswer, ApprovalChoice, ApprovalRequest},
    auth::{AccessToken, Credentials, Delegation, ServiceAccountKey, SignInProblem},
    client::{Call, Client, ClientBuilder},
    error::{Error, ErrorKind, Result},
    execution::Attempt,
    lookup::{Directory, LeftUnreadReason, MarkReport},
    model::*,
    pagination::{Cursor, Items, OrderedCursor, OrderedItems, Pages, UnorderedItems},
    rate_limit::{DailyLimit, Pacing},
    retry::Retry,
    tools::{
        AddMembershipRequest, AddReactionRequest, AddReactionResponse, Citation, CitedSource,
        CreateConversationRequest, Destination, Drift, Effect, GetNotificationSettingsRequest,
        ListMembershipsRequest, ListMembershipsResponse, ListMessagesRequest, ListMessagesResponse,
        MarkAsReadRequest, MarkAsReadResponse, MarkAsUnreadRequest, MarkAsUnreadResponse, Page,
        Paged, Quota, RawRequest, RemoveMembershipRequest, RemoveMembershipResponse, SavedRequest,
        SearchConversationsRequest, SearchConversationsResponse, SearchMessagesRequest,
        SearchMessagesResponse, SearchParameters, SendMessageRequest, SendMessageResponse, Tool,
        ToolInfo, UpdateMembershipRequest, UpdateNotificationSettingsRequest,
    },
    watch::{Checkpoint, CheckpointedEvents, Watch, WatchEvent},
};
