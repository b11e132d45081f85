//! [`Client::wait_for_reply`].

use std::time::Duration;

use tokio::time::Instant;

use super::event::WatchEvent;
use crate::{
    client::Client,
    error::{Error, ErrorKind, Result},
    lookup::{get_sender, is_same_user},
    model::{ChatMessage, ConversationType},
    runtime::MAX_DURATION,
    tools::ListMessagesRequest,
};

const MIN_POLL_DELAY: Duration = Duration::from_secs(4);
const MAX_POLL_DELAY: Duration = Duration::from_secs(60);
/// The delay between polls, as a share of the time waited so far.
const POLL_DELAY_SHARE: f64 = 0.6;
/// How long after the timeout a failed request may still be retried.
const RETRY_GRACE: Duration = Duration::from_secs(10);

impl Client {
    /// Waits for the first reply to `message`. Returns `None` if there is none within `timeout`.
    ///
    /// A reply is a later message in the same thread, from anyone but the sender of `message`. In a
    /// direct message or a group chat, people seldom use threads, so any later message from someone
    /// else counts. A reply that came before this call is returned at once.
    ///
    /// This method polls every 4 seconds at first, slows down to once a minute, and polls once more
    /// at the timeout. So a silent hour takes about 70 requests. Transient failures are retried.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> chatmcp::Result<()> {
    /// # let fake = chatmcp::testing::FakeChat::demo();
    /// # let chat = fake.client(&fake.demo_user());
    /// use std::time::Duration;
    ///
    /// let release = chat.find_conversation("Release").await?;
    /// let question = chat.send(&release, "May I deploy?").ensure_sent().await?;
    /// # fake.reply(&question, &fake.user("dana@example.com"), "Go ahead.");
    /// let reply = chat.wait_for_reply(&question, Duration::from_secs(600)).await?;
    /// assert_eq!(reply.unwrap().text(), "Go ahead.");
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// - [`ErrorKind::InvalidRequest`] if `message` has no id or no time.
    /// - [`ErrorKind::Incomplete`] at the timeout, if the server withheld messages.
    /// - A transient error, such as an exhausted daily limit, that lasts beyond the timeout.
    /// - The errors of [`Watch`](crate::Watch), and those of
    ///   [`get_conversation`](crate::Directory::get_conversation), which is called only if someone
    ///   posts in another thread.
    pub async fn wait_for_reply(
        &self,
        message: &ChatMessage,
        timeout: Duration,
    ) -> Result<Option<ChatMessage>> {
        let (Some(conversation), Some(sent_time)) = (message.conversation(), message.create_time)
        else {
            return Err(Error::invalid("message", "needs a messageId and a createTime"));
        };
        let started_at = Instant::now();
        let deadline = started_at + timeout.min(MAX_DURATION);
        let author = match get_sender(message) {
            Some(sender) => sender.clone(),
            None => self.me().await?,
        };

        let mut list = ListMessagesRequest::new(conversation).start_time(sent_time);
        let mut watch = self.call(list.clone()).watch().every(MIN_POLL_DELAY);
        let (mut is_last_poll, mut is_withheld) = (false, false);
        while let Some(event) = watch.try_next().await? {
            match event {
                WatchEvent::Message(other) => {
                    let is_later = other.create_time.is_some_and(|time| time > sent_time);
                    let is_from_author =
                        get_sender(&other).is_some_and(|it| is_same_user(it, &author));
                    if !is_later || is_from_author {
                        continue;
                    }
                    let is_in_thread =
                        message.thread_id.is_none() || other.thread_id == message.thread_id;
                    if is_in_thread || self.is_in_chat(&other).await? {
                        return Ok(Some(other));
                    }
                    // In a space, only the thread matters from here on.
                    list.thread_id = message.thread_id.clone();
                    watch = self.call(list.clone()).watch().every(MIN_POLL_DELAY);
                }
                WatchEvent::CaughtUp => {
                    let remaining = deadline.saturating_duration_since(Instant::now());
                    if is_last_poll || remaining.is_zero() {
                        break;
                    }
                    let delay = started_at.elapsed().mul_f64(POLL_DELAY_SHARE);
                    let delay = delay.clamp(MIN_POLL_DELAY, MAX_POLL_DELAY);
                    is_last_poll = remaining <= delay;
                    watch = watch.every(delay.min(remaining));
                }
                WatchEvent::Retrying { error, delay }
                    if Instant::now() + delay > deadline + RETRY_GRACE =>
                {
                    return Err(error);
                }
                WatchEvent::Withheld { .. } => is_withheld = true,
                WatchEvent::Retrying { .. } | WatchEvent::LostAccess { .. } => {}
            }
        }

        if is_withheld {
            return Err(Error::new(
                ErrorKind::Incomplete,
                "the server withheld messages, which may include a reply",
            ));
        }
        Ok(None)
    }

    async fn is_in_chat(&self, message: &ChatMessage) -> Result<bool> {
        use ConversationType::{DirectMessage, GroupChat};
        let conversation = self.directory().get_conversation(message).await?;
        Ok(matches!(conversation.conversation_type, Some(DirectMessage | GroupChat)))
    }
}
