//! The client, and the clients that can be derived from it.

use std::{fmt, sync::Arc};

use crate::{
    approval::{ApprovalAnswer, ApprovalRequest},
    auth::Credentials,
    error::{Error, ErrorKind, Result},
    execution::{Approver, Attempt, ExecutionContext},
    rate_limit::DailyLimit,
};

/// A connection to Google Chat, acting as one user.
///
/// Clones are cheap, and share the connection pool, the rate limiter and the retry budget for
/// outages. Each method returns a [`Call`](crate::Call) that does nothing until it is awaited or
/// made into a stream.
#[derive(Clone)]
pub struct Client {
    pub(crate) context: ExecutionContext,
    pub(super) is_read_only: bool,
}

impl Client {
    /// Returns a cheap copy of this client that acts as another user. It shares everything else.
    #[must_use]
    pub fn with_credentials(&self, credentials: Credentials) -> Self {
        let mut client = self.clone();
        client.context.credentials = Some(credentials);
        client
    }

    /// Returns a cheap copy of this client with another approver. See
    /// [`ClientBuilder::approver`](crate::ClientBuilder::approver).
    #[must_use]
    pub fn with_approver<F>(
        &self,
        approver: impl Fn(ApprovalRequest) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Option<ApprovalAnswer>> + Send + 'static,
    {
        let mut client = self.clone();
        client.context.approver = Some(Approver::new(approver));
        client
    }

    /// Returns a cheap copy of this client that also reports its requests to `hook`, for example to
    /// meter one user. See [`ClientBuilder::observer`](crate::ClientBuilder::observer).
    #[must_use]
    pub fn with_observer(&self, hook: impl Fn(&Attempt) + Send + Sync + 'static) -> Self {
        let mut client = self.clone();
        client.context.observers.add(hook);
        client
    }

    /// Returns a cheap copy of this client that rejects every write, and every unknown tool, before
    /// any I/O. Clients derived from it do too.
    #[must_use]
    pub fn read_only(&self) -> Self {
        Self { is_read_only: true, ..self.clone() }
    }

    /// Returns a cheap copy of this client that obeys `limit`, as well as any limits that it
    /// already has.
    ///
    /// Every request to the endpoint counts, retries and approval rounds too. A request that is
    /// never sent counts against none: one that is rejected here, is cancelled while it waits, or
    /// cannot connect. So a user who is over their own limit does not use the project's. The error is [`RateLimited`](crate::ErrorKind::RateLimited), with
    /// [`is_daily_limit`](crate::Error::is_daily_limit) and
    /// [`retry_after`](crate::Error::retry_after). [`DailyLimit`] has an example.
    #[must_use]
    pub fn with_daily_limit(&self, limit: DailyLimit) -> Self {
        let mut client = self.clone();
        Arc::make_mut(&mut client.context.request_limits).add_daily_limit(limit);
        client
    }

    /// Returns a cheap copy of this client that asks `gate` before each request, giving it the
    /// tool's name.
    ///
    /// An error ends the call with no request made. Return
    /// [`Error::daily_limit`](crate::Error::daily_limit) to have a watch wait. Gates and daily limits
    /// stack, and the last to be added is checked first. A gate's time counts against the deadline.
    /// A gate runs before any rate-limit delay, so it is also asked about a request that is then
    /// cancelled or cannot connect.
    ///
    /// ```
    /// # #[tokio::main] async fn main() {
    /// # let fake = chatmcp::testing::FakeChat::demo();
    /// # let chat = fake.client(&fake.demo_user());
    /// use chatmcp::{Error, ErrorKind, SearchParameters};
    ///
    /// let chat = chat.with_gate(|tool| async move {
    ///     if tool == "search_messages" { Err(Error::new(ErrorKind::RateLimited, "no searches")) } else { Ok(()) }
    /// });
    /// assert!(chat.search_messages(SearchParameters::new()).await.is_err());
    /// assert_eq!(chat.request_count(), 0);
    /// # }
    /// ```
    #[must_use]
    pub fn with_gate<F>(&self, gate: impl Fn(String) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let mut client = self.clone();
        Arc::make_mut(&mut client.context.request_limits).add_gate(gate);
        client
    }

    pub(crate) fn check_writable(&self) -> Result<()> {
        if self.is_read_only {
            return Err(Error::new(ErrorKind::ReadOnly, "this client is read-only"));
        }
        Ok(())
    }

    /// The identity that calls act as. Its `Display` shows where it was found.
    pub fn credentials(&self) -> Option<&Credentials> {
        self.context.credentials.as_ref()
    }

    /// The URL that calls go to.
    pub fn endpoint(&self) -> &str {
        self.context.shared.transport.endpoint.as_str()
    }

    /// How many requests this client, its clones and its derived clients have made to the endpoint,
    /// including retries. They all share this count, so use [`with_observer`](Self::with_observer)
    /// to count one user's requests.
    pub fn request_count(&self) -> u64 {
        self.context.shared.transport.get_request_count()
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("endpoint", &&self.context.shared.transport.endpoint[..url::Position::AfterPath])
            .field("credentials", &self.context.credentials)
            .field("read_only", &self.is_read_only)
            .finish_non_exhaustive()
    }
}
