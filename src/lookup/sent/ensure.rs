//! [`Client::ensure_message_sent`].

use tokio::time::{Instant, sleep_until, timeout};

use super::{
    attribution::{Verdict, attribute_messages, list_concurrent_keys},
    check::{Checker, MAX_LIST_LAG, build_doubt_error, get_next_check_time},
};
use crate::{
    client::{Call, Client},
    clock::to_local_time,
    error::{Error, Result},
    execution::send_ledger::{RETENTION, SendAttempt, SendTracker, Sends},
    model::ChatMessage,
    tools::{ListMessagesRequest, SendMessageRequest},
};

const MAX_SENDS: u32 = 3;

impl Client {
    /// Posts a message once and returns it, even if a response is lost.
    ///
    /// Usually this is one request, like [`send_message`](Self::send_message). If the outcome of the
    /// send is unknown, the client lists the conversation's messages since that attempt. It leaves
    /// out other users' messages, and those that it knows came from its other sends. Then:
    ///
    /// - If a remaining message matches the request, that message is the result. Two calls never
    ///   return the same message.
    /// - If no message remains after 30 seconds, the client sends again, up to three sends in all.
    ///   Google may ask for approval each time.
    /// - Otherwise the outcome stays in doubt, and the client does not send again. For example, the
    ///   remaining message has another text or thread, which the server may have changed. A request
    ///   with cards or cited sources is never a certain match, because a list does not return them.
    ///
    /// A client knows the sends of its clones and derived clients, but not those of another process.
    /// Sign in with [`scope::IDENTITY`](crate::scope::IDENTITY), so that the user's own messages
    /// can always be recognised.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> chatmcp::Result<()> {
    /// # let fake = chatmcp::testing::FakeChat::demo();
    /// # let chat = fake.client(&fake.demo_user());
    /// # fake.script_for("send_message", [chatmcp::testing::Fault::AppliedThenDropped]);
    /// let release = chat.find_conversation("Release").await?;
    /// let sent = chat.ensure_message_sent(chatmcp::SendMessageRequest::new(&release, "4.2.1 is out.")).await?;
    /// assert_eq!(sent.text(), "4.2.1 is out.");
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// If [`may_have_been_applied`](Error::may_have_been_applied) is true, the outcome is in doubt:
    /// have a person look before you send again. The kind is then
    /// [`Incomplete`](crate::ErrorKind::Incomplete), and a failed lookup is the error's `source`.
    /// The outcome is also unknown if you drop the future.
    ///
    /// After any other error, nothing was posted. Those are the errors of
    /// [`send_message`](Self::send_message).
    pub async fn ensure_message_sent(
        &self,
        request: impl Into<SendMessageRequest>,
    ) -> Result<ChatMessage> {
        self.send_message(request).ensure_sent().await
    }
}

impl Call<SendMessageRequest> {
    /// Runs this call as [`Client::ensure_message_sent`] does. Use it after
    /// [`send`](Client::send), [`reply`](Client::reply) or [`answer`](Self::answer).
    ///
    /// An answer applies only to the first send.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> chatmcp::Result<()> {
    /// # let fake = chatmcp::testing::FakeChat::demo();
    /// # let chat = fake.client(&fake.demo_user());
    /// let release = chat.find_conversation("Release").await?;
    /// let question = chat.send(&release, "Deploy at 5?").ensure_sent().await?;
    /// let reply = chat.reply(&question, "Or at 6.").ensure_sent().await?;
    /// assert_eq!(reply.thread_id, question.thread_id);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// Those of [`Client::ensure_message_sent`].
    pub async fn ensure_sent(mut self) -> Result<ChatMessage> {
        let mut send_count = 0;
        loop {
            let mut tracker = SendTracker::new(&self.client.context.shared.send_ledger);
            let result = self.clone().execute_with_tracker(Some(&mut tracker)).await;
            self.answer = None;
            send_count += 1;
            let send_error = match result.map(|response| response.data.message) {
                Ok(Some(message)) => return Ok(message),
                // The server confirmed the send and left out the message.
                Ok(None) => None,
                Err(error) if error.may_have_been_applied() => Some(error),
                Err(error) => return Err(error),
            };

            tracker.end_attempt(send_error.is_some());
            // Boxed to keep this rare path out of every send's future.
            match (Box::pin(self.settle_attempt(&tracker)).await, send_error) {
                (Ok(Verdict::Posted(message)), _) => return Ok(message),
                (Ok(Verdict::Absent), Some(error)) if send_count == MAX_SENDS => {
                    return Err(build_unsent_error(error));
                }
                (Ok(Verdict::Absent), Some(_)) => {}
                (result, _) => return Err(self.build_doubt_error(result.err())),
            }
        }
    }

    /// Checks until the attempt's message is found, or has had time to appear.
    async fn settle_attempt(&self, tracker: &SendTracker) -> Result<Verdict> {
        let Some(key) = tracker.get_key() else { return Ok(Verdict::Doubt) };
        let ledger = &self.client.context.shared.send_ledger;
        let get_attempt = || ledger.borrow().unsettled.get(&key).cloned();
        let mut checker = Checker::new(&self.client, &self.request);

        // Another call can widen the attempt's times, so they are read again for each check.
        while let Some(attempt) = get_attempt() {
            let checked_at = Instant::now();
            let ended_at = attempt.ended_at.unwrap_or(checked_at);
            let next_check_at = get_next_check_time(ended_at, checked_at);
            let result =
                self.check_attempt(&mut checker, key, &attempt, next_check_at.is_none()).await;
            match (result, next_check_at) {
                (Ok(Some(verdict)), _) => return Ok(verdict),
                (Err(error), None) => return Err(error),
                (Err(error), _) if !error.is_transient() => return Err(error),
                (_, Some(time)) => sleep_until(time).await,
                (Ok(None), None) => {}
            }
        }
        Ok(Verdict::Doubt)
    }

    /// Lists the conversation once. Returns `None` if a later check must decide.
    async fn check_attempt(
        &self,
        checker: &mut Checker<'_>,
        key: u64,
        attempt: &SendAttempt,
        is_last_check: bool,
    ) -> Result<Option<Verdict>> {
        let shared = &self.client.context.shared;
        let sent_at = to_local_time(attempt.started_at);
        let list = ListMessagesRequest::new(&self.request.conversation_id);
        let (messages, is_complete) = checker.list_messages(list, sent_at).await?;
        let mut candidates = Vec::new();
        for message in messages {
            candidates.extend(checker.build_candidate(message, sent_at).await?);
        }

        // A listed message can be from a send whose response is still on its way.
        let other_keys = list_concurrent_keys(&shared.send_ledger.borrow(), key, attempt);
        if !candidates.is_empty() {
            let have_ended = |sends: &Sends| {
                let mut others = other_keys.iter().filter_map(|key| sends.unsettled.get(key));
                others.all(|other| other.ended_at.is_some())
            };
            let mut receiver = shared.send_ledger.subscribe();
            // After a timeout, an attempt that is still in flight counts as one with no owner.
            _ = timeout(shared.attempt_timeout, receiver.wait_for(have_ended)).await;
        }
        if attempt.started_at.elapsed() + MAX_LIST_LAG > RETENTION {
            return Ok(Some(Verdict::Doubt));
        }

        let mut result = None;
        shared.send_ledger.send_modify(|sends| {
            let get_times = |attempt: &SendAttempt| (attempt.started_at, attempt.ended_at);
            let is_current = sends.unsettled.get(&key).map(get_times) == Some(get_times(attempt));
            result = match attribute_messages(sends, key, &other_keys, candidates) {
                Verdict::Posted(message) => Some(Verdict::Posted(message)),
                _ if !is_last_check || !is_current => None,
                Verdict::Absent if is_complete => {
                    sends.unsettled.remove(&key);
                    Some(Verdict::Absent)
                }
                _ => Some(Verdict::Doubt),
            };
        });
        Ok(result)
    }

    fn build_doubt_error(&self, lookup_error: Option<Error>) -> Error {
        let error = self.label_error(build_doubt_error()).with_may_have_been_applied(true);
        let Some(source) = lookup_error else { return error };
        let hint =
            Vec::from_iter(error.hint().into_iter().chain(source.hint())).join(" For next time: ");
        error.with_hint(hint).with_source(source)
    }
}

fn build_unsent_error(error: Error) -> Error {
    error
        .with_may_have_been_applied(false)
        .with_context(format!("none of {MAX_SENDS} sends was posted"))
        .with_hint("The message is not in the conversation. Try again later.")
}
