//! The public stream, and its settings.

use std::{
    task::{Context, Poll, ready},
    time::Duration,
};

use futures_util::{FutureExt, future::BoxFuture};
use jiff::Timestamp;

use super::{
    checkpoint::{Checkpoint, WatchState},
    context::{EventSlot, PollContext},
    event::WatchEvent,
    poller::run_polls,
    start::{ClockOrigin, Start},
};
use crate::{
    client::Client,
    error::{Error, Result},
    model::ConversationId,
    pagination::stream::{StreamState, stream},
    runtime::{get_local_time, lock},
};

/// An endless stream that yields each new message once.
///
/// The messages of one conversation are yielded oldest first, unless the server shows one late. A
/// watch does not see edits or deletions. [The guide to watching](crate::guide::watching) has a
/// complete program.
///
/// # Delays
///
/// A watch learns of a message by asking the server, about once a minute, which is called a *poll*.
/// So a message is usually yielded at the next poll. A watch of many conversations first asks when
/// each space was last active, and then reads only the spaces that changed. That time is called a
/// *hint*, because it may be wrong. So every fourth poll also reads one other conversation, in
/// turn, and a wrong hint delays a message but never loses it.
///
/// In a watch of many conversations, these rare cases delay a message for longer:
///
/// | Case | The longest delay |
/// |---|---|
/// | The server shows the message late, after a newer one | The [overlap](Self::overlap), plus 6 polls, plus up to 8 polls for each other conversation that was active |
/// | The hint for the message's space is wrong | 4 polls for each conversation in the watch, or 8 while other conversations are active |
/// | The server returns no hint for any space | The time in which the [daily budget](Self::set_daily_request_budget) can read every space once |
/// | The server truncates the list of spaces, and leaves out the message's space | One poll, because the watch then also searches. If search leaves the message out too, the delay is that of a wrong hint |
///
/// A failed request is retried within 5 seconds. Later retries wait at least the poll interval, and
/// up to 5 minutes, so an outage costs no extra requests. If the server or a limit asks for a longer
/// delay, the watch waits for it, an hour at a time. A conversation that fails is skipped for 1, 2,
/// 4, 8 and then 16 polls, while the others continue.
///
/// # Backlogs
///
/// After [`since`](Self::since) or a long downtime, the watch reads each conversation oldest first
/// and yields messages as it goes. The checkpoint records its progress, so a backlog finishes under
/// any daily limit. It also finishes across restarts, if each run can make about 40 requests.
/// [`CaughtUp`](WatchEvent::CaughtUp) is yielded only afterwards.
///
/// # Clocks
///
/// A watch yields every message that is posted from 2 seconds after its start. That holds if either
/// the local clock or the server's `Date` header is wrong, but not if both are. If one of them is
/// slow, the watch may also yield messages from before its start, by at most that clock's error.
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
///   [`ApprovalDenied`](crate::ErrorKind::ApprovalDenied) if an approval is not given. In a
///   watch of many conversations, that is a `LostAccess` for a conversation and a `Retrying` for a
///   search.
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

    /// Sets the shortest delay between polls. The default is 60 seconds.
    ///
    /// By default, a watch also slows its polling to stay near 4,000 requests a day. This method turns
    /// that [budget](Self::set_daily_request_budget) off, so the watch can use up the project's quota.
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
    /// For example, a budget of 4,000 allows a request every 21.6 seconds, so a poll that made five
    /// requests is followed by a delay of 108 seconds. The delay is at most 15 minutes, or the delay
    /// for four requests if that is longer, so very large polls can exceed the budget. For a strict
    /// cap, use a [`DailyLimit`](crate::DailyLimit). Neither setting drops a message.
    ///
    /// A budget of 0 ends the watch with [`InvalidRequest`](crate::ErrorKind::InvalidRequest).
    pub fn set_daily_request_budget(mut self, request_count: u32) -> Self {
        self.edit_checkpoint().settings.daily_request_budget = Some(request_count);
        self
    }

    /// Starts from `time` and not from now, so the watch first yields the backlog since then. If the
    /// query has a start time, the later one is used.
    ///
    /// This setting changes nothing in a watch that has already polled, so a resumed watch keeps
    /// its position.
    pub fn since(mut self, time: Timestamp) -> Self {
        let WatchState { start, last_poll, query, .. } = self.edit_checkpoint();
        let query_start = query.as_ref().and_then(|query| query.0.get_range().start);
        let is_default_start =
            matches!(start, Start::Local(_)) || query_start == Some(start.get_time());
        if last_poll.is_none() && is_default_start {
            *start = Start::Given(time.max(query_start.unwrap_or(time)));
        }
        self
    }

    /// Watches exactly these conversations from here on, usually just after a resume.
    ///
    /// Conversations that were watched before keep their positions, added ones start now, and the rest
    /// yield nothing more. If the watch was of all spaces or all conversations, an added one starts
    /// where that watch would have started it, so nothing from the downtime is lost.
    ///
    /// A watch of a query ends with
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
        if checkpoint.query.is_some() {
            let problem = "cannot be set on a watch of one search or conversation";
            self.setting_error = Some(Error::invalid("conversations", problem));
            return self;
        }
        let (overlap, start) = (checkpoint.settings.overlap, checkpoint.start.get_time());
        checkpoint.scheduler.set_conversations(&ids, get_local_time(), overlap, start);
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
