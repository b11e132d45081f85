//! [`Client::mark_messages_as_read`].

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures_util::future::{join_all, try_join_all};
use tokio::time::Instant;

use super::{
    check::{CheckStarts, Checker},
    report::{LeftUnreadReason, MarkReport},
    target::{Group, build_report, group_messages},
};
use crate::{
    client::Client,
    error::Result,
    model::ChatMessage,
    tools::{MarkAsReadRequest, MarkAsUnreadRequest},
};

const BATCH_SIZE: usize = MarkAsReadRequest::MAX_IDS;
/// If a batch takes longer, as with a retry, its conversations are checked again.
const MAX_UNCHECKED_TIME: Duration = Duration::from_secs(2);

struct Marker<'a> {
    client: Client,
    checker: Checker<'a>,
    /// Set whenever the client's approver is asked.
    was_approval_needed: Arc<AtomicBool>,
    /// How many writes have been applied, or may have been.
    write_count: usize,
}

impl Client {
    /// Marks the messages that a program has shown as read, and clears no other unread message.
    ///
    /// Chat marks only entire conversations and threads. So one is left as it is if it has an unshown
    /// message that may be unread. That is any message that an `isUnread` search returns, and any
    /// message by someone else since the first unread one. The report lists them all. The service
    /// exposes no other read state: an even older unread message that search leaves out, such as an
    /// app's or one in a muted space, cannot be detected.
    ///
    /// This method makes one search for each 100 unread messages, one list for each 50 messages of
    /// a conversation since its first unread one, and one write for each 10 conversations and 10
    /// threads. If an unshown message may be the user's own, it also calls [`me`](Self::me).
    ///
    /// A short race remains: a message that the last list does not yet hold, and that is posted
    /// before the write, is cleared. After any approval, or if the lists and the write take more
    /// than 2 seconds, the conversations are listed again and such a message is marked as unread.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> chatmcp::Result<()> {
    /// # let fake = chatmcp::testing::FakeChat::demo();
    /// # let chat = fake.client(&fake.demo_user());
    /// let unread = chat.search_messages(chatmcp::SearchParameters::new().is_unread()).await?.messages;
    /// let report = chat.mark_messages_as_read(&unread).await?;
    /// assert!(report.marked.len() == unread.len() && report.left_unread.is_empty());
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// If messages may have been marked before an error, its
    /// [`may_have_been_applied`](crate::Error::may_have_been_applied) is true. It is safe to repeat the call.
    ///
    /// - [`InvalidRequest`](crate::ErrorKind::InvalidRequest) if a message has no id or no time.
    /// - Any error of [`search_messages`](Self::search_messages),
    ///   [`list_messages`](Self::list_messages), [`mark_as_read`](Self::mark_as_read) or
    ///   [`mark_as_unread`](Self::mark_as_unread), except for single ids that cannot be marked.
    pub async fn mark_messages_as_read<'a>(
        &self,
        messages: impl IntoIterator<Item = &'a ChatMessage>,
    ) -> Result<MarkReport> {
        let (mut groups, shown_ids) = group_messages(messages)?;
        if groups.is_empty() {
            return Ok(MarkReport::default());
        }
        self.check_writable()?;

        let was_approval_needed = Arc::default();
        let client = self.with_approval_flag(Arc::clone(&was_approval_needed));
        let mut checker = Checker::new(client.clone(), shown_ids);
        checker.check_by_search(&mut groups).await?;

        let mut marker = Marker { client, checker, was_approval_needed, write_count: 0 };
        for batch in groups.chunks_mut(BATCH_SIZE) {
            if let Err(error) = marker.mark_batch(batch).await {
                return Err(error.with_may_have_been_applied(marker.write_count > 0));
            }
        }
        Ok(build_report(groups))
    }

    /// Returns a client that sets `flag` whenever it asks its approver.
    fn with_approval_flag(&self, flag: Arc<AtomicBool>) -> Self {
        let approver = self.context.approver.clone();
        self.with_approver(move |request| {
            flag.store(true, Ordering::Relaxed);
            let approver = approver.clone();
            async move { approver?.request_approval(request).await }
        })
    }
}

impl<'a> Marker<'a> {
    async fn mark_batch(&mut self, batch: &mut [Group<'a>]) -> Result<()> {
        let (started_at, earlier_write_count) = (Instant::now(), self.write_count);
        self.was_approval_needed.store(false, Ordering::Relaxed);
        try_join_all(batch.iter_mut().map(|group| self.check_before_write(group))).await?;
        let write_result = self.write_read_state(batch).await;

        let is_check_stale = self.was_approval_needed.load(Ordering::Relaxed)
            || started_at.elapsed() > MAX_UNCHECKED_TIME;
        if !is_check_stale || self.write_count == earlier_write_count {
            return write_result;
        }
        // One conversation's failure must not cancel the restoration of another.
        let results = join_all(batch.iter_mut().map(|group| self.restore_arrivals(group))).await;
        write_result.and(results.into_iter().collect())
    }

    /// A target that search has already ruled out is listed too, so that one report names every
    /// message that must be shown.
    async fn check_before_write(&self, group: &mut Group<'a>) -> Result<()> {
        let mut starts = CheckStarts::new();
        for (&key, target) in &group.targets {
            if !matches!(target.left_unread, Some(LeftUnreadReason::Unverified)) {
                starts.insert(key, target.get_first_unread_time());
            }
        }
        self.checker.check_by_list(group, starts).await
    }

    async fn write_read_state(&mut self, batch: &mut [Group<'_>]) -> Result<()> {
        let (mut conversations, mut threads) = (Vec::new(), Vec::new());
        for group in batch {
            let id = group.id.clone();
            for (thread, target) in group.iter_markable() {
                match thread {
                    Some(thread) => threads.push((thread, target)),
                    None => conversations.push((id.clone(), target)),
                }
            }
        }

        while !conversations.is_empty() || !threads.is_empty() {
            let conversations = std::mem::take(&mut conversations);
            let threads = threads.split_off(threads.len().saturating_sub(BATCH_SIZE));
            let request = MarkAsReadRequest::new()
                .conversation_ids(conversations.iter().map(|(id, _)| id))
                .thread_ids(threads.iter().map(|&(id, _)| id));
            match self.client.call(request).await {
                Ok(_) => {}
                Err(error) if error.failed_ids().is_empty() => {
                    self.write_count += usize::from(error.may_have_been_applied());
                    return Err(error);
                }
                Err(error) => {
                    let conversations =
                        conversations.into_iter().map(|(id, it)| (id.to_string(), it));
                    let threads = threads.into_iter().map(|(id, it)| (id.to_string(), it));
                    for (id, target) in conversations.chain(threads) {
                        if error.failed_ids().contains(&id) {
                            target.left_unread = Some(LeftUnreadReason::Failed(error.clone()));
                        }
                    }
                }
            }
            self.write_count += 1;
        }
        Ok(())
    }

    /// Marks what arrived since the check as unread again. The shown messages stay read.
    async fn restore_arrivals(&self, group: &mut Group<'a>) -> Result<()> {
        let marked = group.iter_markable().map(|(key, target)| (key, target.get_newest_time()));
        let marked = CheckStarts::from_iter(marked);
        let unshown = std::mem::take(&mut group.unshown);
        self.checker.check_by_list(group, marked.clone()).await?;
        group.unshown = unshown;

        for (key, time) in marked {
            let reason = group.targets.get_mut(&key).and_then(|target| target.left_unread.take());
            if reason.is_some() {
                let request = match key {
                    Some(thread) => MarkAsUnreadRequest::for_thread(thread, time),
                    None => MarkAsUnreadRequest::for_conversation(&group.id, time),
                };
                self.client.call(request).await?;
            }
        }
        Ok(())
    }
}
