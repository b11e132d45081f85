//! Finds what a `mark_as_read` would clear.

use std::collections::BTreeSet;

use futures_util::future::try_join_all;
use jiff::Timestamp;

use crate::{
    agent::{budget::require_approver, view::View},
    cache::is_permanent,
    error::Result,
    lookup::collect_list,
    model::{ChatMessage, ConversationId, ThreadId},
    runtime::get_local_time,
    tools::{ListMessagesRequest, MarkAsReadRequest, MarkAsUnreadRequest, SearchParameters},
};

/// How many of a conversation's unread messages are read.
const MAX_COUNTED_MESSAGES: usize = 500;

/// A thread, or a conversation's messages that are not replies.
#[derive(Clone)]
pub(super) struct MarkTarget {
    pub conversation: ConversationId,
    pub thread: Option<ThreadId>,
}

impl MarkTarget {
    pub fn list_all(request: &MarkAsReadRequest) -> Vec<Self> {
        let conversations = request.conversation_ids.iter();
        let conversations = conversations.map(|id| Self { conversation: id.clone(), thread: None });
        let threads = request.thread_ids.iter().filter_map(|id| {
            Some(Self { conversation: id.conversation()?, thread: Some(id.clone()) })
        });
        conversations.chain(threads).collect()
    }

    pub fn get_id(&self) -> &str {
        self.thread.as_ref().map_or(self.conversation.as_str(), ThreadId::as_str)
    }

    pub fn contains(&self, message: &ChatMessage) -> bool {
        match &self.thread {
            Some(thread) => message.thread_id.as_ref() == Some(thread),
            None => {
                !message.threaded_reply
                    && message.conversation().as_ref() == Some(&self.conversation)
            }
        }
    }

    pub fn build_list_request(&self) -> ListMessagesRequest {
        let mut request = ListMessagesRequest::new(&self.conversation);
        request.thread_id = self.thread.clone();
        request
    }

    pub fn build_unread_request(&self, last_read_time: Timestamp) -> MarkAsUnreadRequest {
        match &self.thread {
            Some(thread) => MarkAsUnreadRequest::for_thread(thread, last_read_time),
            None => MarkAsUnreadRequest::for_conversation(&self.conversation, last_read_time),
        }
    }
}

/// The unread messages in the conversations of some targets.
pub(crate) struct UnreadMessages {
    /// What is newer stays unread. It is a message's time, so the local clock cannot affect it.
    pub read_until: Timestamp,
    /// Up to `read_until`, oldest first.
    pub messages: Vec<ChatMessage>,
    /// The conversations that may have more.
    uncounted: BTreeSet<ConversationId>,
}

impl UnreadMessages {
    /// `read_until` is given if the write was described in an earlier call.
    pub async fn fetch(
        view: &View,
        request: &MarkAsReadRequest,
        read_until: Option<Timestamp>,
    ) -> Result<Self> {
        let targets = MarkTarget::list_all(request);
        let read_until = match read_until {
            Some(time) => time,
            None => {
                let times =
                    try_join_all(targets.iter().map(|it| fetch_newest_time(view, it))).await;
                times.map_err(require_approver)?.into_iter().max().unwrap_or(Timestamp::UNIX_EPOCH)
            }
        };

        let conversations = BTreeSet::from_iter(targets.iter().map(|it| it.conversation.clone()));
        let searches = conversations.iter().map(async |id| {
            let query = SearchParameters::new().is_unread().conversation_id(id);
            match collect_list(view.chat.search_messages(query), MAX_COUNTED_MESSAGES).await {
                Ok(hits) => Ok((hits.items, hits.is_complete)),
                // The write reports a wrong id, and may be allowed where a search is not.
                Err(error) if is_permanent(&error) => Ok((Vec::new(), false)),
                Err(error) => Err(require_approver(error)),
            }
        });
        let results = try_join_all(Vec::from_iter(searches)).await?;

        let mut unread = Self { read_until, messages: Vec::new(), uncounted: BTreeSet::new() };
        for (id, (mut hits, is_complete)) in conversations.into_iter().zip(results) {
            hits.retain(|hit| {
                hit.conversation().as_ref() == Some(&id)
                    && hit.create_time.is_none_or(|time| time <= read_until)
            });
            unread.messages.extend(hits);
            if !is_complete {
                unread.uncounted.insert(id);
            }
        }
        unread.messages.sort_by_key(|message| message.create_time);
        Ok(unread)
    }

    /// Such as `3 unread messages`.
    pub(super) fn describe_count(&self, target: &MarkTarget) -> String {
        let count = self.messages.iter().filter(|message| target.contains(message)).count();
        let noun = if count == 1 { "message" } else { "messages" };
        match (count, self.uncounted.contains(&target.conversation)) {
            (0, true) => "an unknown number of unread messages".to_owned(),
            (_, true) => format!("at least {count} unread {noun}"),
            (0, false) => "0 unread messages, not counting apps' or a muted space's".to_owned(),
            (_, false) => format!("{count} unread {noun}, not counting apps'"),
        }
    }
}

async fn fetch_newest_time(view: &View, target: &MarkTarget) -> Result<Timestamp> {
    let list = view.chat.call(target.build_list_request());
    match list.newest_first().allow_incomplete_results().limit(1).try_next().await {
        Ok(newest) => Ok(newest.and_then(|it| it.create_time).unwrap_or(Timestamp::UNIX_EPOCH)),
        Err(error) if is_permanent(&error) => Ok(get_local_time()),
        Err(error) => Err(error),
    }
}
