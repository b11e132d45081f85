//! What the client needs to know to call a tool.

use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use crate::{error::Result, model::ConversationId};

/// What a call changes, and so whether it is safe to repeat.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Effect {
    /// The tool changes nothing.
    Read,
    /// Doing it twice is the same as doing it once.
    RepeatableWrite,
    /// Repeating it could apply it twice, so it is retried only if it was rejected before it ran.
    Write,
}

/// The per-minute quota that a call counts against.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Quota {
    /// Message searches.
    Search,
    /// Other reads.
    Read,
    /// Messages, and any write that has no quota of its own.
    Write,
    /// Added reactions.
    ReactionWrite,
    /// Added, changed and removed members.
    MembershipWrite,
    /// Created conversations, which Google counts as space writes.
    SpaceCreation,
}

/// A request to one tool. It serialises as the tool's arguments.
///
/// Implement it to call, with types, a tool that this crate does not model:
///
/// ```
/// use chatmcp::{Effect, Tool};
///
/// #[derive(serde::Serialize)]
/// struct CountMessages { query: String }
///
/// #[derive(serde::Deserialize)]
/// struct Count { #[serde(default)] count: u32 }
///
/// impl Tool for CountMessages {
///     type Response = Count;
///     fn name(&self) -> &str { "count_messages" }
///     fn effect(&self) -> Effect { Effect::Read }
/// }
///
/// async fn count(chat: &chatmcp::Client, query: String) -> chatmcp::Result<u32> {
///     Ok(chat.call(CountMessages { query }).await?.count)
/// }
/// ```
///
/// The client knows Chat's own tools by name, and uses their effect, quota and scopes. Any other
/// tool is by default a write that is not safe to repeat.
pub trait Tool: Serialize + Send + Sync + 'static {
    /// The data in a successful response.
    type Response: DeserializeOwned + Send + 'static;

    /// The tool's name on the server.
    fn name(&self) -> &str;

    /// What the call changes. For Chat's own tools, the client ignores what this returns.
    fn effect(&self) -> Effect {
        Effect::Write
    }

    /// The quota that paces the call.
    fn quota(&self) -> Quota {
        if self.effect() == Effect::Read { Quota::Read } else { Quota::Write }
    }

    /// The conversation that the call reads or changes. Its own quota also paces the call, and
    /// an error names it.
    fn conversation(&self) -> Option<ConversationId> {
        None
    }

    /// The OAuth scopes that this request needs. See [`scope`](crate::scope).
    fn scopes(&self) -> Vec<&'static str> {
        Vec::new()
    }

    /// Checks the request before any I/O.
    ///
    /// # Errors
    ///
    /// An error ends the call with no request made. This crate's requests return
    /// [`InvalidRequest`](crate::ErrorKind::InvalidRequest).
    fn validate(&self) -> Result<()> {
        Ok(())
    }

    /// Checks a decoded response against the request.
    ///
    /// # Errors
    ///
    /// An error becomes the call's error, and the call is not retried.
    fn check(&self, _response: &Self::Response) -> Result<()> {
        Ok(())
    }

    /// Makes a response from a result that is not one JSON object: its text as a string or, if it
    /// is more than prose, its content blocks as an array. The default accepts neither.
    fn from_prose(_prose: Value) -> Option<Self::Response> {
        None
    }

    /// Adjusts a decoded response before `check`, such as to record whether the page is full.
    #[doc(hidden)]
    fn annotate(&self, _response: &mut Self::Response) {}

    /// The caller, if a response shows who that is.
    #[doc(hidden)]
    fn caller_in(_response: &Self::Response) -> Option<&crate::model::User> {
        None
    }

    /// The id of the message in a response of `send_message`.
    #[doc(hidden)]
    fn get_posted_id(_response: &Self::Response) -> Option<crate::model::MessageId> {
        None
    }

    /// The request's extra arguments, so that they can be stored separately.
    #[doc(hidden)]
    fn extra_arguments_mut(&mut self) -> Vec<&mut Map<String, Value>> {
        Vec::new()
    }
}
