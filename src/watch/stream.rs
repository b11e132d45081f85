//! The public stream, and its settings.

use std::{
    task::{Context, Poll, ready},
    time::Duration,
};

use futures_util::{FutureExt, future::BoxFuture};
use jiff::Timestamp;

use super::{
    checkpoint::{Checkpoint, WatchState},
    clock::ClockOrigin,
    context::{EventSlot, PollContext},
    event::WatchEvent,
    poller::run_polls,
    start::Start,
};
use crate::{
    client::Client,
    error::{Error, Result},
    model::ConversationId,
    pagination::stream::{StreamState, stream},
    runtime::{get_local_time, lock},
};

/// An endless stream of new messages, each once, and oldest first within a poll of a conversation.
///
/// Edits and deletions are not seen. See [the guide to watching](crate::guide::watching).
///
/// # Delays
///
/// A watch of many conversations lists the spaces at each poll, and reads those whose
/// `lastActiveTimestamp` has changed. That is only a hint: a position moves only when its
/// conversation is read, and every fourth poll reads one more conversation in round-robin order.
///
/// | Case | A message comes within |
/// |---|---|
/// | Usually | The next poll |
/// | It appears late, behind a newer one | The overlap and 6 polls. Where several conversations were active, each adds up to 8 polls |
/// | Its space's hint is wrong, or the space is missing from a truncated or withheld list | 4 polls for each conversation watched, or 8 while others are active |
/// | No space has a hint | The time that the budget takes to read them all |
///
/// A failed request is retried within 5 s. Later delays are at least the interval and grow to 5
/// min, so an outage costs no extra requests. A delay that the server or a limit names is kept, up
/// to an hour at a time. One conversation that fails or is rejected is skipped for 1, 2, 4, 8, then
/// 16 polls, while the others continue.
///
/// A backlog is read as [`OrderedItems`](crate::OrderedItems) reads oldest first, with the same
/// memory and cost. Its first message comes only after one pass over it, and a restart begins that
/// pass again. So a backlog that is larger than a day's requests finishes only in one process.
///
/// # Clocks
///
/// `Date` has whole seconds, so "now" is exact to 2 s. One wrong clock, the local one or `Date`,
/// loses no message. Two do only if both are fast by the same amount or by over two days, if both
/// are fast while a message appears late, or if both stay wrong for a watch's first hour in a
/// conversation that has no correct hint. Two slow clocks in that hour can yield older messages.
/// While a clock is wrong, a space that is joined can come with more of what was posted since the
/// watch began.
///
/// # Errors
///
/// A transient failure, a malformed response or a rejected page token is a
/// [`WatchEvent::Retrying`], and the watch continues. It yields `Err`, and ends, only for a failure
/// that waiting cannot fix:
///
/// - [`InvalidRequest`](crate::ErrorKind::InvalidRequest) if the query is invalid, or has an end
///   time or a page token, or a setting is invalid.
/// - [`Config`](crate::ErrorKind::Config) or [`Unauthenticated`](crate::ErrorKind::Unauthenticated)
///   if the client or its credentials are unusable.
/// - [`PermissionDenied`](crate::ErrorKind::PermissionDenied) or
///   [`NotFound`](crate::ErrorKind::NotFound) if the user has no access, or
///   [`Tool`](crate::ErrorKind::Tool) if the server says so without a status. In a watch of many
///   conversations, the rejection of one is a [`WatchEvent::LostAccess`] instead.
/// - [`ApprovalRequired`](crate::ErrorKind::ApprovalRequired) or
///   [`ApprovalDenied`](crate::ErrorKind::ApprovalDenied) if an approval is not given.
/// - [`TooLarge`](crate::ErrorKind::TooLarge) if a response exceeds the size limit.
/// - [`Unavailable`](crate::ErrorKind::Unavailable) only for HTTP 501 or 505, which are permanent.
#[must_use = "a stream does nothing until it is polled"]
pub struct Watch {
    client: Client,
    /// The state after the last event.
    checkpoint: WatchState,
    origin: ClockOrigin,
    /// The poll loop. It is started from `checkpoint` at the first poll after a setting changes.
    poller: Option<BoxFuture<'static, (Error, WatchState)>>,
    slot: EventSlot,
    setting_error: Option<Error>,
    state: StreamState,
}

impl Watch {
    pub(super) fn new(client: Client, checkpoint: WatchState) -> Self {
        Self {
            client,
            checkpoint,
            origin: ClockOrigin::now(),
            poller: None,
            slot: EventSlot::default(),
            setting_error: None,
            state: StreamState::default(),
        }
    }

    /// The shortest delay between polls. The default is 60 s.
    ///
    /// Setting it turns off the default [budget](Self::set_daily_request_budget).
    pub fn every(mut self, interval: Duration) -> Self {
        self.edit_checkpoint().settings.every = Some(interval);
        self
    }

    /// How far back each poll looks again, to catch messages that the server shows late. The
    /// default is five minutes.
    pub fn overlap(mut self, overlap: Duration) -> Self {
        self.edit_checkpoint().settings.overlap = overlap;
        self
    }

    /// Lengthens the delay after each poll, so that the watch makes about `request_count` requests
    /// a day. The default is 4,000, or none if [`every`](Self::every) is set.
    ///
    /// The delay is the poll's requests times a day divided by the budget. It is at most 15 minutes
    /// or four requests' share, whichever is longer, so very large polls can exceed the budget. A
    /// [`DailyLimit`](crate::DailyLimit) is the hard cap. Neither drops a message.
    ///
    /// A budget of 0 ends the watch with [`InvalidRequest`](crate::ErrorKind::InvalidRequest).
    pub fn set_daily_request_budget(mut self, request_count: u32) -> Self {
        self.edit_checkpoint().settings.daily_request_budget = Some(request_count);
        self
    }

    /// Starts from `time` and not from now. If the query has a start time, the later one is used.
    /// It changes nothing in a watch that has already polled, so a resumed watch keeps its position.
    pub fn since(mut self, time: Timestamp) -> Self {
        let WatchState { start, last_poll, query, .. } = self.edit_checkpoint();
        let query_start = query.as_ref().and_then(|query| query.0.get_range().start);
        if last_poll.is_none() && (start.is_unverified() || query_start == Some(start.time)) {
            *start = Start::from_server_time(time.max(query_start.unwrap_or(time)));
        }
        self
    }

    /// Watches exactly these conversations from here on, usually just after a resume.
    ///
    /// Those that were watched before keep their positions, added ones start now, and the rest
    /// yield nothing more. A watch of a query ends with
    /// [`InvalidRequest`](crate::ErrorKind::InvalidRequest), and so does an empty set.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> chatmcp::Result<()> {
    /// # let fake = chatmcp::testing::FakeChat::start();
    /// # let dana = fake.person("Dana", "dana@example.com");
    /// # let (ops, launch, chat) = (fake.space("Ops", [&dana]), fake.space("Launch", [&dana]), fake.client(&dana));
    /// # let saved = chat.watch_conversations([&ops]).checkpoint();
    /// let mut watch = chat.resume_watch(saved).set_conversations([&ops, &launch]);
    /// let posted = fake.post(&launch, &dana, "Welcome");
    /// assert!(matches!(watch.try_next().await?, Some(chatmcp::WatchEvent::Message(message)) if message == posted));
    /// # Ok(()) }
    /// ```
    pub fn set_conversations(
        mut self,
        conversations: impl IntoIterator<Item: Into<ConversationId>>,
    ) -> Self {
        let ids = Vec::from_iter(conversations.into_iter().map(|id| id.into().to_string()));
        let checkpoint = self.edit_checkpoint();
        if checkpoint.is_single_query() {
            let problem = "cannot be set on a watch of one search or conversation";
            self.setting_error = Some(Error::invalid("conversations", problem));
            return self;
        }
        checkpoint.query = None;
        if checkpoint.scheduler.set_conversations(&ids, &checkpoint.start) {
            checkpoint.start = Start::from_local_time(get_local_time());
            self.origin = ClockOrigin::now();
        }
        self
    }

    /// The position after the last event that was yielded. It is valid at any time, also after an
    /// error.
    ///
    /// Behind an adapter that reads ahead, such as `buffered`, it includes events that have not
    /// been handled yet. Use [`attach_checkpoints`](Self::attach_checkpoints) there.
    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint(self.checkpoint.clone())
    }

    /// Yields each event with the checkpoint that follows it, at a constant cost for each.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> chatmcp::Result<()> {
    /// # let fake = chatmcp::testing::FakeChat::demo();
    /// # let chat = fake.client(&fake.demo_user());
    /// # async fn handle_event(_: chatmcp::WatchEvent) {}
    /// # let mut stored = None;
    /// use futures_util::{StreamExt, TryStreamExt};
    ///
    /// let handle = |(event, checkpoint)| async move {
    ///     handle_event(event).await;
    ///     Ok(checkpoint)
    /// };
    /// // Eight at a time, and each checkpoint only after all that it covers.
    /// let mut handled = chat.watch_spaces().attach_checkpoints().map_ok(handle).try_buffered(8);
    /// # let mut handled = handled.take(1);
    /// while let Some(checkpoint) = handled.try_next().await? {
    ///     stored = Some(checkpoint);
    /// }
    /// # assert!(stored.is_some());
    /// # Ok(()) }
    /// ```
    pub fn attach_checkpoints(self) -> CheckpointedEvents {
        let state = StreamState { is_terminated: self.state.is_terminated, ..Default::default() };
        CheckpointedEvents { watch: self, state }
    }

    fn edit_checkpoint(&mut self) -> &mut WatchState {
        self.poller = None;
        &mut self.checkpoint
    }

    fn poll_step(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<WatchEvent>>> {
        if let Some(error) = self.setting_error.take() {
            return Poll::Ready(Some(Err(error)));
        }
        let poller = self.poller.get_or_insert_with(|| {
            let (state, slot) = (self.checkpoint.clone(), self.slot.clone());
            let mut context = PollContext::new(&self.client, state, self.origin, slot);
            async move { (run_polls(&mut context).await, context.state) }.boxed()
        });
        let (event, checkpoint) = match (poller.poll_unpin(cx), lock(&self.slot).take()) {
            (Poll::Ready((error, checkpoint)), _) => (Err(error), checkpoint),
            (Poll::Pending, Some((event, checkpoint))) => (Ok(event), checkpoint),
            (Poll::Pending, None) => return Poll::Pending,
        };
        self.checkpoint = checkpoint;
        Poll::Ready(Some(event))
    }
}

stream!(impl[] Watch => WatchEvent);

/// A [`Watch`] whose events each come with the [`Checkpoint`] that follows them.
#[must_use = "a stream does nothing until it is polled"]
pub struct CheckpointedEvents {
    watch: Watch,
    state: StreamState,
}

impl CheckpointedEvents {
    fn poll_step(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<(WatchEvent, Checkpoint)>>> {
        let step = ready!(self.watch.poll_step(cx));
        Poll::Ready(step.map(|event| Ok((event?, self.watch.checkpoint()))))
    }
}

stream!(impl[] CheckpointedEvents => (WatchEvent, Checkpoint));
