//! Chat as tools for a language model. See [the guide to agents](crate::guide::agents).
//!
//! ```
//! # #[tokio::main] async fn main() -> chatmcp::Result<()> {
//! # let fake = chatmcp::testing::FakeChat::demo();
//! # let chat = fake.client(&fake.demo_user());
//! use chatmcp::{agent::Toolkit, serde_json::json};
//!
//! let kit = Toolkit::new(chat);
//! assert_eq!(kit.tools().len(), 5); // Give these to the model.
//!
//! let output = kit.call("list_messages", json!({"conversationId": "Design"})).await;
//! assert!(output.text.contains("Priya Nair (priya@example.com) > New checkout mocks."));
//! # Ok(()) }
//! ```
//!
//! # What the model reads
//!
//! [The guide](crate::guide::agents) has a sample.
//!
//! - `*` marks a hit. On a search's first page, the best eight threads come with up to 15 other
//!   messages each: the start, the last ones, and those around each hit. A hit in a direct message or
//!   a group chat comes with two messages before it and five after.
//! - A line such as `[3 messages omitted here.]` stands at each gap. A thread is `(whole)` if nothing
//!   is missing, and `(context not fetched)` if only its hits are shown.
//! - `list_messages` with a message's link shows that message as a hit, unless its whole thread fits.
//! - `#` gives a reply's key, and its link is `https://chat.google.com/room/SPACE/THREAD/KEY`.
//! - A list of members says when it is complete.
//! - A user or a name that cannot be looked up within 10 s is shown as unknown. So is a space that
//!   the server leaves out of a list of over 1,000.
//! - A failure has no header, and says whether to try again.
//!
//! # Requests
//!
//! [`Toolkit::max_requests_per_call`] bounds the sum of these.
//!
//! | Part of a call | Requests |
//! |---|---|
//! | An output of `list_messages` or of a search | 1. A search in time order takes about 4, and up to 25 for its oldest hits |
//! | A search under `only_in` | 1 for each conversation whose hits fit a page, and otherwise up to about 6 |
//! | A hit's context | 1, and about 5 more if over 50 messages follow it |
//! | The current user | 2, once. None if the credentials name the user |
//! | Names | Those of [`get_conversation`](crate::Directory::get_conversation), once an hour, and again for each write |
//! | A user by name | 2 in five minutes. Under `only_in`, about 20, or 2 for each conversation if that is more |
//! | A message's mentions | 1 for each 50 members up to the match, and at most 20. None for an hour in a space that proved larger |
//! | `mark_as_read` | The write, and 3 for each conversation or thread |
//!
//! # Page tokens
//!
//! A list that stops early returns a `pageToken` of at most 40 characters, which the model adds to
//! the same arguments. The token names the last item shown, or a position inside a long message. So
//! it works on any replica, never expires, and causes no gap and no repeat while messages arrive.
//!
//! Messages in time order continue from that item's time. Hits by relevance, members and spaces must
//! start again if that item is gone or edited, and so must a long message whose shown part has
//! changed. The toolkit that gave the token reads hits and members from the item's page, in one or
//! two requests, and any other from the start of the list. The client applies a time `orderBy` itself.
//!
//! # Arguments
//!
//! The tools have Google's names and argument shapes. To save tokens, the definitions leave out
//! cards, citations, `spaceDisplayNames` and `membershipFilter`, which still work.
//!
//! | For | The toolkit also takes |
//! |---|---|
//! | An unset argument | `null` or `""`. For an id, a time or a token, also a word such as `"null"` or `"none"` |
//! | An object or a list | JSON text; one item for a list; the fields of `searchParameters` at the top level |
//! | Text; a boolean; an enum | A number; `"true"`; any letter case |
//! | A time | A date, a time with no offset, `today`, `yesterday` or `3d ago`. A day means its start |
//! | A conversation | A space's name, a user's email address, a link, or the last segment of its id |
//! | A thread | A link, or its key beside its conversation. A thread or a message given as the conversation means that thread |
//! | A user, in a read | Their whole name, a first name that only one known user has, or `me` as the sender |
//!
//! A value of any other form is rejected before any request, and the output names the expected
//! form.
//!
//! # Writes
//!
//! - A user's name never picks a recipient. The model gets the matching email addresses, and calls
//!   again with one.
//! - Newlines arrive as line breaks, and code is unchanged. `@[Dana Levi]` becomes a mention if
//!   exactly one member has that name, and otherwise nothing is sent.
//! - In `mark_as_read`, a conversation that is given beside one of its own threads is not marked. The
//!   count of unread messages comes from a search, so it lacks apps' messages and muted spaces.
//! - A failure says that nothing was sent, or else that the model must not send again.
//! - A [`PendingWrite`]'s description shows invisible characters as code points, such as
//!   `⟨U+200B⟩`. It adds the message's Markdown if that holds something that a reader would not
//!   see, such as a link's title.

// `dispatch` takes a call through these, in order:
//
//   arguments, parsed_call   a model's JSON becomes typed values
//   names, mentions          names become ids and email addresses
//   request                  the request is built, and checked against its rules and `only_in`
//   read, search             a read fetches one batch, and `paging` fits it into the output
//   write                    a write is described to the user, executed and reported

mod arguments;
mod budget;
mod dispatch;
mod excerpt;
mod failure_text;
mod hit_context;
mod mentions;
mod names;
mod output;
mod paging;
mod parsed_call;
mod quoting;
mod read;
mod request;
mod search;
mod target;
mod time;
mod toolkit;
mod transcript;
mod view;
mod write;

pub use self::{
    output::{Output, PendingWrite},
    toolkit::{ToolDefinition, Toolkit},
    transcript::Transcript,
};
