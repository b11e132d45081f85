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

use std::{
    task::{Context, Poll, Waker},
    time::Duration,
};

use futures_util::{StreamExt, stream::FusedStream};
use jiff::Timestamp;
use tokio::{
    runtime::{Handle, Runtime},
    task::coop,
};

use crate::{
    client,
    error::{Error, Result},
    lookup::{self, MarkReport},
    model::{ChatMessage, Conversation, MessageText, User},
    pagination::{Cursor, Items, OrderedItems, Pages, UnorderedItems},
    runtime,
    tools::{
        Destination, Paged, SearchMessagesRequest, SearchParameters, SendMessageRequest,
        SendMessageResponse, Tool,
    },
};

/// Runs an async [`Client`](crate::Client) on two background threads, which all blocking clients
/// share. An approver, a gate or a token source may block.
///
/// It works on any synchronous thread, also inside `spawn_blocking`. In async code, where it would
/// block the runtime, every call is an [`ErrorKind::Config`](crate::ErrorKind::Config) error.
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
    /// gives.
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

/// A [`Directory`](crate::Directory) for synchronous programs. Clones share its cache.
#[derive(Clone, Debug)]
pub struct Directory {
    client: Client,
    inner: lookup::Directory,
}

impl Directory {
    /// See [`Directory::user_source`](crate::Directory::user_source). `source` may block.
    #[must_use]
    pub fn user_source(
        self,
        source: impl Fn(String) -> Result<Vec<User>> + Send + Sync + 'static,
    ) -> Self {
        let source = move |name| std::future::ready(source(name));
        Self { inner: self.inner.user_source(source), ..self }
    }

    /// See [`Directory::find`](crate::Directory::find).
    ///
    /// # Errors
    ///
    /// Those of the async method and of [`Client::wait`].
    pub fn find(&self, text: impl AsRef<str>) -> Result<Conversation> {
        self.client.wait(self.inner.find(text))
    }

    /// See [`Directory::get_conversation`](crate::Directory::get_conversation).
    ///
    /// # Errors
    ///
    /// Those of the async method and of [`Client::wait`].
    pub fn get_conversation(&self, message: &ChatMessage) -> Result<Conversation> {
        self.client.wait(self.inner.get_conversation(message))
    }

    /// See [`Directory::describe_conversation`](crate::Directory::describe_conversation).
    ///
    /// # Errors
    ///
    /// Those of the async method and of [`Client::wait`].
    pub fn describe_conversation(
        &self,
        id: impl Into<crate::ConversationId>,
    ) -> Result<Conversation> {
        self.client.wait(self.inner.describe_conversation(id))
    }

    /// See [`Directory::find_user`](crate::Directory::find_user).
    ///
    /// # Errors
    ///
    /// Those of the async method and of [`Client::wait`].
    pub fn find_user(&self, name: impl AsRef<str>) -> Result<User> {
        self.client.wait(self.inner.find_user(name))
    }

    /// See [`Directory::find_member`](crate::Directory::find_member).
    ///
    /// # Errors
    ///
    /// Those of the async method and of [`Client::wait`].
    pub fn find_member(
        &self,
        conversation: impl Into<crate::ConversationId>,
        name: impl AsRef<str>,
    ) -> Result<User> {
        self.client.wait(self.inner.find_member(conversation, name))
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

/// A stream as an iterator. An error is its last item.
#[derive(Debug)]
#[must_use = "an iterator does nothing until it is consumed"]
pub struct Iter<S> {
    client: Client,
    stream: S,
    /// A call failed before it reached the stream, because it was made in async code.
    has_failed: bool,
}

impl<S> Iter<S> {
    /// The stream, for its cursor, its checkpoint or `is_incomplete`.
    pub fn stream(&self) -> &S {
        &self.stream
    }
}

impl<R, S: FusedStream<Item = Result<R>> + Unpin> Iter<S> {
    /// Like `next`, but it returns [`Poll::Pending`] if no item comes within `timeout`. Nothing is
    /// lost, and the next call continues.
    ///
    /// ```
    /// # let fake = chatmcp::testing::FakeChat::demo();
    /// # let chat = chatmcp::blocking::Client::new(fake.client(&fake.demo_user()))?;
    /// # let mut checks = 0..3;
    /// # let mut is_shutting_down = || checks.next().is_none();
    /// use std::{task::Poll, time::Duration};
    ///
    /// let mut events = chat.iter(chat.inner().watch_spaces());
    /// while !is_shutting_down() {
    ///     match events.next_timeout(Duration::from_millis(200)) {
    ///         Poll::Ready(Some(event)) => println!("{:?}", event?),
    ///         Poll::Ready(None) => break,
    ///         Poll::Pending => {}
    ///     }
    /// }
    /// # Ok::<(), chatmcp::Error>(())
    /// ```
    pub fn next_timeout(&mut self, timeout: Duration) -> Poll<Option<Result<R>>> {
        if self.has_failed || self.stream.is_terminated() {
            return Poll::Ready(None);
        }
        let next = async { Ok(tokio::time::timeout(timeout, self.stream.next()).await) };
        match self.client.wait(next) {
            Ok(item) => item.map_or(Poll::Pending, Poll::Ready),
            Err(error) => {
                self.has_failed = true;
                Poll::Ready(Some(Err(error)))
            }
        }
    }
}

/// Forwards methods of a stream that return it changed.
macro_rules! forward {
    ([$($generics:tt)*] $stream:ident$(<$parameter:ident>)?: $($method:ident($($argument:ident)?)),*) => {
        impl<$($generics)*> Iter<$stream$(<$parameter>)?> {$(
            #[doc = concat!("See [`", stringify!($stream), "::", stringify!($method), "`].")]
            pub fn $method(self $(, $argument: usize)?) -> Self {
                Self { stream: self.stream.$method($($argument)?), ..self }
            }
        )*}
    };
}

forward!([T: Paged] Items<T>: limit(n), allow_incomplete_results());
forward!([T: Paged] Pages<T>: allow_incomplete_results());
forward!([] OrderedItems: limit(n), allow_incomplete_results());
forward!([] UnorderedItems: limit(n), allow_incomplete_results());

impl<R, S: FusedStream<Item = Result<R>> + Unpin> Iterator for Iter<S> {
    type Item = Result<R>;

    fn next(&mut self) -> Option<Result<R>> {
        if self.has_failed || self.stream.is_terminated() {
            return None;
        }
        let item = self.client.wait(async { self.stream.next().await.transpose() }).transpose();
        self.has_failed = matches!(item, Some(Err(_))) && !self.stream.is_terminated();
        item
    }
}

impl<R, S: FusedStream<Item = Result<R>> + Unpin> std::iter::FusedIterator for Iter<S> {}
