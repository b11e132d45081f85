//! The client for synchronous programs.
//!
//! ```
//! # let fake = chatmcp::testing::FakeChat::demo();
//! # let client = fake.client(&fake.demo_user());
//! use chatmcp::{SearchMessagesRequest, SearchParameters, blocking};
//!
//! let chat = blocking::Client::new(client)?; // or blocking::Client::from_env()?
//! let request = SearchMessagesRequest::new(SearchParameters::new().keywords(["deploy"]));
//! for message in chat.items(request).limit(3) {
//!     assert!(message?.plaintext_body.to_lowercase().contains("deploy"));
//! }
//! # Ok::<(), chatmcp::Error>(())
//! ```

mod directory;
mod iter;

use std::{
    task::{Context, Poll, Waker},
    time::Duration,
};

use jiff::Timestamp;
use tokio::{
    runtime::{Handle, Runtime},
    task::coop,
};

pub use self::{directory::Directory, iter::Iter};
use crate::{
    client,
    error::{Error, Result},
    lookup::MarkReport,
    model::{ChatMessage, Conversation, MessageText, User},
    pagination::{Cursor, Items, Pages},
    runtime,
    tools::{
        Destination, Paged, SearchMessagesRequest, SearchParameters, SendMessageRequest,
        SendMessageResponse, Tool,
    },
};

/// Runs an async [`Client`](crate::Client) on two background threads, which all blocking clients
/// share. An approver, a gate or a token source may block.
///
/// This client works on any synchronous thread, also inside `spawn_blocking`. In async code, where
/// it would block the runtime, every call is an [`ErrorKind::Config`](crate::ErrorKind::Config)
/// error.
///
/// ```
/// # let fake = chatmcp::testing::FakeChat::demo();
/// # let client = fake.client(&fake.demo_user());
/// use chatmcp::{ListMessagesRequest, blocking};
///
/// let chat = blocking::Client::new(client)?;
/// let design = chat.find_conversation("Design")?;
/// let page = chat.call(ListMessagesRequest::new(&design))?;
/// assert_eq!(page.messages[0].sender_name(), Some("Priya Nair"));
/// # Ok::<(), chatmcp::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Client {
    inner: client::Client,
    runtime: &'static Runtime,
}

impl Client {
    /// Wraps a client with any settings.
    ///
    /// # Errors
    ///
    /// [`Config`](crate::ErrorKind::Config) if the background threads cannot be started.
    pub fn new(inner: client::Client) -> Result<Self> {
        Ok(Self { inner, runtime: runtime::get_background_runtime()? })
    }

    /// Wraps [`Client::from_env`](crate::Client::from_env).
    ///
    /// # Errors
    ///
    /// [`Config`](crate::ErrorKind::Config), as for the async `from_env` and for
    /// [`new`](Self::new).
    pub fn from_env() -> Result<Self> {
        Self::new(client::Client::from_env()?)
    }

    /// The async client, to make a call for [`wait`](Self::wait) or a stream for
    /// [`iter`](Self::iter).
    pub fn inner(&self) -> &client::Client {
        &self.inner
    }

    /// Calls any tool.
    ///
    /// # Errors
    ///
    /// [`Config`](crate::ErrorKind::Config) inside an async runtime, and any error of the async
    /// [`call`](crate::Client::call).
    pub fn call<T: IntoRequest>(&self, request: T) -> Result<<T::Request as Tool>::Response> {
        self.wait(self.inner.call(request.into_request()))
    }

    /// See [`Client::send`](crate::Client::send).
    ///
    /// # Errors
    ///
    /// Those of the async method and of [`Client::wait`].
    pub fn send(
        &self,
        destination: impl Into<Destination>,
        text: impl Into<MessageText>,
    ) -> Result<SendMessageResponse> {
        self.wait(self.inner.send(destination, text))
    }

    /// See [`Client::reply`](crate::Client::reply).
    ///
    /// # Errors
    ///
    /// Those of the async method and of [`Client::wait`].
    pub fn reply(
        &self,
        message: &ChatMessage,
        text: impl Into<MessageText>,
    ) -> Result<SendMessageResponse> {
        self.wait(self.inner.reply(message, text))
    }

    /// Iterates lazily over a list's items.
    pub fn items<T: IntoRequest<Request: Paged>>(&self, request: T) -> Iter<Items<T::Request>> {
        self.iter(self.inner.call(request.into_request()).items())
    }

    /// Iterates lazily over a list's pages.
    pub fn pages<T: IntoRequest<Request: Paged>>(&self, request: T) -> Iter<Pages<T::Request>> {
        self.iter(self.inner.call(request.into_request()).pages())
    }

    /// Continues a list from a cursor.
    pub fn resume<T: Paged>(&self, cursor: Cursor<T>) -> Iter<Items<T>> {
        self.iter(self.inner.resume(cursor))
    }

    /// Waits for anything that the async client returns, such as `inner().list_tools()` or a call
    /// with an answer.
    ///
    /// # Errors
    ///
    /// [`Config`](crate::ErrorKind::Config) inside an async runtime, and any error that `call`
    /// returns.
    pub fn wait<R>(&self, call: impl IntoFuture<Output = Result<R>>) -> Result<R> {
        if is_async_context() {
            return Err(Error::config(
                "the blocking client cannot be used inside an async runtime",
            )
            .with_hint(
                "Await the async `chatmcp::Client` here, or call inside `spawn_blocking`.",
            ));
        }
        // `Runtime::block_on` would panic in any async context that the check above misses.
        let _context = self.runtime.enter();
        pollster::block_on(call)
    }

    /// Iterates over any of the async client's streams, such as a watch.
    pub fn iter<S>(&self, stream: S) -> Iter<S> {
        Iter { client: self.clone(), stream, has_failed: false }
    }
}

/// Lookups.
impl Client {
    /// See [`Client::me`](crate::Client::me).
    ///
    /// # Errors
    ///
    /// Those of the async method and of [`Client::wait`].
    pub fn me(&self) -> Result<User> {
        self.wait(self.inner.me())
    }

    /// See [`Client::find_conversation`](crate::Client::find_conversation).
    ///
    /// # Errors
    ///
    /// Those of the async method and of [`Client::wait`].
    pub fn find_conversation(&self, text: impl AsRef<str>) -> Result<Conversation> {
        self.wait(self.inner.find_conversation(text))
    }

    /// See [`Client::get_message`](crate::Client::get_message).
    ///
    /// # Errors
    ///
    /// Those of the async method and of [`Client::wait`].
    pub fn get_message(&self, id: impl AsRef<str>) -> Result<ChatMessage> {
        self.wait(self.inner.get_message(id))
    }

    /// See [`Client::get_thread`](crate::Client::get_thread).
    ///
    /// # Errors
    ///
    /// Those of the async method and of [`Client::wait`].
    pub fn get_thread(&self, message: &ChatMessage) -> Result<Vec<ChatMessage>> {
        self.wait(self.inner.get_thread(message))
    }

    /// See [`Client::get_messages_around`](crate::Client::get_messages_around).
    ///
    /// # Errors
    ///
    /// Those of the async method and of [`Client::wait`].
    pub fn get_messages_around(
        &self,
        message: &ChatMessage,
        count: usize,
    ) -> Result<Vec<ChatMessage>> {
        self.wait(self.inner.get_messages_around(message, count))
    }

    /// See [`Client::wait_for_reply`](crate::Client::wait_for_reply).
    ///
    /// # Errors
    ///
    /// Those of the async method and of [`Client::wait`].
    pub fn wait_for_reply(
        &self,
        message: &ChatMessage,
        timeout: Duration,
    ) -> Result<Option<ChatMessage>> {
        self.wait(self.inner.wait_for_reply(message, timeout))
    }

    /// See [`Client::ensure_message_sent`](crate::Client::ensure_message_sent).
    ///
    /// # Errors
    ///
    /// Those of the async method and of [`Client::wait`].
    pub fn ensure_message_sent(
        &self,
        request: impl Into<SendMessageRequest>,
    ) -> Result<ChatMessage> {
        self.wait(self.inner.ensure_message_sent(request))
    }

    /// See [`Client::find_sent_message`](crate::Client::find_sent_message).
    ///
    /// # Errors
    ///
    /// Those of the async method and of [`Client::wait`].
    pub fn find_sent_message(
        &self,
        request: &SendMessageRequest,
        sent_at: Timestamp,
    ) -> Result<Option<ChatMessage>> {
        self.wait(self.inner.find_sent_message(request, sent_at))
    }

    /// See [`Client::mark_messages_as_read`](crate::Client::mark_messages_as_read).
    ///
    /// # Errors
    ///
    /// Those of the async method and of [`Client::wait`].
    pub fn mark_messages_as_read<'a>(
        &self,
        messages: impl IntoIterator<Item = &'a ChatMessage>,
    ) -> Result<MarkReport> {
        self.wait(self.inner.mark_messages_as_read(messages))
    }

    /// An empty [`Directory`] for this user.
    pub fn directory(&self) -> Directory {
        Directory { client: self.clone(), inner: self.inner.directory() }
    }
}

/// What the blocking client takes as a request: any [`Tool`], or [`SearchParameters`].
pub trait IntoRequest {
    /// The request that is sent.
    type Request: Tool;

    /// Converts the value.
    fn into_request(self) -> Self::Request;
}

impl<T: Tool> IntoRequest for T {
    type Request = T;

    fn into_request(self) -> T {
        self
    }
}

impl IntoRequest for SearchParameters {
    type Request = SearchMessagesRequest;

    fn into_request(self) -> SearchMessagesRequest {
        self.into()
    }
}

/// Whether this thread is running a Tokio future.
///
/// A runtime's blocking threads also have its handle, but only a future has a cooperative budget,
/// which is a `u8`. So this takes more units than any budget has, and then returns them.
fn is_async_context() -> bool {
    if Handle::try_current().is_err() {
        return false;
    }
    let mut context = Context::from_waker(Waker::noop());
    let units = Vec::from_iter((0..=u8::MAX).map(|_| coop::poll_proceed(&mut context)));
    let has_budget = units.iter().any(Poll::is_pending);
    // Each unit restores the budget that it saw, so the first is dropped last.
    units.into_iter().rev().for_each(drop);
    has_budget
}
