//! [`Client::find_sent_message`].

use jiff::Timestamp;
use tokio::time::{Instant, sleep_until};

use super::{
    check::{Checker, build_doubt_error, get_next_check_time},
    message_match::Match,
};
use crate::{
    client::Client,
    clock::{TOLERANCE, add},
    error::{Error, ErrorKind, Result},
    model::ChatMessage,
    runtime::get_local_time,
    tools::{ListMessagesRequest, SendMessageRequest, Tool},
};

impl Client {
    /// Finds the message that a send posted, when its outcome is unknown, such as after a crash.
    /// Within one process, [`ensure_message_sent`](Self::ensure_message_sent) does this for you.
    ///
    /// `sent_at` is this machine's time at or before the send. A difference from the server's clock
    /// is measured and allowed for.
    ///
    /// This method lists the conversation or thread, because a search can lag behind, and looks for
    /// the user's own message since `sent_at` with the same readable text, links and mentions. A
    /// new message can take time to appear in a list, so it checks at once, after 3 seconds, and after
    /// 30 seconds. Only the last check can return `None`.
    ///
    /// A match also takes [`me`](Self::me), and a list of members if it mentions an email address.
    ///
    /// Messages are compared by their text alone. So an identical message from another send since
    /// `sent_at` is a match, and a message whose text or thread the server changed is not. If the
    /// clocks differ, an identical message from the second before `sent_at` can also match.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> chatmcp::Result<()> {
    /// # let fake = chatmcp::testing::FakeChat::demo();
    /// # let chat = fake.client(&fake.demo_user());
    /// # fake.script_for("send_message", [chatmcp::testing::Fault::AppliedThenDropped]);
    /// use chatmcp::{SendMessageRequest, jiff::Timestamp};
    ///
    /// let release = chat.find_conversation("Release").await?;
    /// let request = SendMessageRequest::new(&release, "4.2.1 is out.");
    /// let sent_at = Timestamp::now();
    /// let sent = match chat.send_message(request.clone()).await {
    ///     Err(error) if error.may_have_been_applied() => chat.find_sent_message(&request, sent_at).await?,
    ///     result => result?.message,
    /// };
    /// assert_eq!(sent.unwrap().text(), "4.2.1 is out.");
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// After an error the outcome is still unknown, so do not send again.
    ///
    /// - [`ErrorKind::InvalidRequest`] if `request` is invalid, or `sent_at` is in the future.
    /// - [`ErrorKind::Incomplete`] if the server withheld messages, or if one may or may not be the
    ///   one that was sent. That is so if the user cannot be identified, and if `request` has cards
    ///   or cited sources, which a list does not return.
    /// - Any other error of [`list_messages`](Self::list_messages), [`me`](Self::me) or
    ///   [`list_memberships`](Self::list_memberships), but never [`ErrorKind::NotFound`].
    pub async fn find_sent_message(
        &self,
        request: &SendMessageRequest,
        sent_at: Timestamp,
    ) -> Result<Option<ChatMessage>> {
        request.validate()?;
        if sent_at > add(get_local_time(), TOLERANCE) {
            return Err(Error::invalid("sent_at", "must not be in the future"));
        }
        let mut list = ListMessagesRequest::new(&request.conversation_id);
        list.thread_id = request.thread_id.clone();

        let mut checker = Checker::new(self, request);
        let first_check_at = Instant::now();
        loop {
            let next_check_at = get_next_check_time(first_check_at, Instant::now());
            let result = find_match(&mut checker, list.clone(), sent_at).await;
            let may_change = match &result {
                Ok(message) => message.is_none(),
                Err(error) => error.kind() == ErrorKind::Incomplete,
            };
            match next_check_at {
                Some(time) if may_change => sleep_until(time).await,
                _ => return result.map_err(replace_not_found),
            }
        }
    }
}

async fn find_match(
    checker: &mut Checker<'_>,
    list: ListMessagesRequest,
    sent_at: Timestamp,
) -> Result<Option<ChatMessage>> {
    let (mut messages, mut is_conclusive) = checker.list_messages(list, sent_at).await?;
    messages.retain(|message| checker.compare_text(message) != Match::Different);
    for message in messages {
        let Some(candidate) = checker.build_candidate(message, sent_at).await? else { continue };
        match candidate.similarity {
            Match::Same => return Ok(Some(candidate.message)),
            Match::Unknown => is_conclusive = false,
            Match::Different => {}
        }
    }
    if is_conclusive { Ok(None) } else { Err(build_doubt_error()) }
}

/// A caller would read `NotFound`, such as that of `me()`, as "not sent".
fn replace_not_found(error: Error) -> Error {
    if error.kind() != ErrorKind::NotFound {
        return error;
    }
    let message = format!("{}: {}", build_doubt_error(), error.message());
    error.with_kind(ErrorKind::Incomplete, message)
}
