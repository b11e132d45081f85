//! Looks for the messages that a mark would clear and that were not shown.

use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;

use super::{
    report::LeftUnreadReason,
    target::{Group, TargetKey, get_target_key},
};
use crate::{
    client::Client,
    clock::widen_start,
    error::Result,
    lookup::{
        current_user::{get_sender, is_same_user},
        known_users::is_app,
        list::collect_list,
    },
    model::{ChatMessage, MessageId},
    pagination::OrderTracker,
    tools::{ListMessagesRequest, Paged, SearchMessagesRequest, SearchParameters},
};

const SEARCH_PAGE_SIZE: usize = SearchMessagesRequest::MAX_PAGE_SIZE as usize;
const LIST_PAGE_SIZE: usize = ListMessagesRequest::MAX_PAGE_SIZE as usize;
/// The most pages of one conversation that one check reads, besides those of its shown messages.
const MAX_PAGES: usize = 10;

/// For each target that a list must check, the time from which it must do so.
pub(super) type CheckStarts<'a> = BTreeMap<TargetKey<'a>, Timestamp>;

pub(super) struct Checker<'a> {
    client: Client,
    shown_ids: HashSet<&'a MessageId>,
    unread_hits: Vec<ChatMessage>,
}

impl<'a> Checker<'a> {
    pub fn new(client: Client, shown_ids: HashSet<&'a MessageId>) -> Self {
        Self { client, shown_ids, unread_hits: Vec::new() }
    }

    fn is_shown(&self, message: &ChatMessage) -> bool {
        message.message_id.as_ref().is_some_and(|id| self.shown_ids.contains(id))
    }

    /// Leaves each target for which search has an unread message that was not shown.
    pub async fn check_by_search(&mut self, groups: &mut [Group<'a>]) -> Result<()> {
        let query = SearchParameters::new().is_unread();
        let mut is_complete = false;
        // One search serves all conversations, until it costs more than a search in each would.
        if groups.len() > 1 {
            let page_count = self.shown_ids.len() / SEARCH_PAGE_SIZE + groups.len();
            let search = self.client.search_messages(query.clone());
            let hits = collect_list(search, page_count * SEARCH_PAGE_SIZE).await?;
            (self.unread_hits, is_complete) = (hits.items, hits.is_complete);
        }

        for group in groups {
            let mut is_verified = is_complete;
            if !is_complete {
                let search = self.client.search_messages(query.clone().conversation_id(&group.id));
                let max_count = self.shown_ids.len() + MAX_PAGES * SEARCH_PAGE_SIZE;
                let hits = collect_list(search, max_count).await?;
                is_verified = hits.is_complete;
                self.unread_hits.extend(hits.items);
            }
            for hit in &self.unread_hits {
                // A hit that names no conversation may be in this one.
                if hit.conversation().is_none_or(|id| id == group.id) {
                    self.apply_unread_hit(group, hit);
                }
            }
            if !is_verified {
                for (_, target) in group.iter_markable() {
                    target.left_unread = Some(LeftUnreadReason::Unverified);
                }
            }
        }
        Ok(())
    }

    fn apply_unread_hit(&self, group: &mut Group<'a>, hit: &ChatMessage) {
        let mut blocked_keys = Vec::new();
        for (&key, target) in &mut group.targets {
            if key == get_target_key(hit) {
                target.first_hit_time =
                    target.first_hit_time.into_iter().chain(hit.create_time).min();
            }
            // Only the REST API says that a conversation and its threads are marked separately, so
            // a message that is known to be unread protects both.
            if (key.is_none() || key == hit.thread_id.as_ref()) && !self.is_shown(hit) {
                blocked_keys.push(key);
            }
        }
        for key in blocked_keys {
            group.record_unshown(key, hit);
        }
    }

    /// Leaves each target that has an unshown message from its start on. Unlike search, a list has
    /// apps' messages, those in muted spaces and the very newest.
    pub async fn check_by_list(
        &self,
        group: &mut Group<'a>,
        mut starts: CheckStarts<'a>,
    ) -> Result<()> {
        let shown_page_count = group.count_shown() / LIST_PAGE_SIZE;
        if starts.len() > 1 {
            // One list serves all targets, until it costs more than a list for each would.
            starts = self.read_list(group, starts, |count| shown_page_count + count).await?;
        }
        for (key, start) in starts {
            let starts = CheckStarts::from([(key, start)]);
            let unreached = self.read_list(group, starts, |_| shown_page_count + MAX_PAGES).await?;
            if !unreached.is_empty() {
                group.leave_unread(key, LeftUnreadReason::Unverified);
            }
        }
        Ok(())
    }

    /// Reads one list, and returns the targets whose start it did not reach. `get_max_pages` takes
    /// the number of those targets.
    async fn read_list(
        &self,
        group: &mut Group<'a>,
        mut starts: CheckStarts<'a>,
        get_max_pages: impl Fn(usize) -> usize,
    ) -> Result<CheckStarts<'a>> {
        let start = starts.values().copied().min().unwrap_or(Timestamp::MIN);
        let mut request = ListMessagesRequest::new(&group.id).start_time(widen_start(start));
        if starts.len() == 1 {
            request.thread_id = starts.keys().copied().flatten().next().cloned();
        }

        let mut pages = self.client.call(request).pages();
        let mut order = OrderTracker::default();
        let mut page_count = 0;
        while !starts.is_empty() && page_count < get_max_pages(starts.len()) {
            let Some(page) = pages.try_next().await? else { break };
            page_count += 1;
            for message in &page.messages {
                self.apply_listed_message(group, &starts, message).await?;
                order.observe(message.create_time);
            }
            if page.is_incomplete() {
                break;
            }
            if page.next_page_token.is_none() {
                starts.clear();
            }
            // A list that runs newest first has passed each start that follows its last message.
            if let Some(last_time) = order.last_time.filter(|_| order.is_descending()) {
                starts.retain(|_, start| *start <= last_time);
            }
        }
        Ok(starts)
    }

    async fn apply_listed_message(
        &self,
        group: &mut Group<'a>,
        starts: &CheckStarts<'a>,
        message: &ChatMessage,
    ) -> Result<()> {
        let target = starts.iter().find(|(key, _)| **key == get_target_key(message));
        let Some((&key, &start)) = target else { return Ok(()) };
        if self.is_shown(message) || message.create_time.is_some_and(|time| time < start) {
            return Ok(());
        }
        let is_known =
            message.message_id.as_ref().is_some_and(|id| group.unshown.contains_key(id.as_str()));
        if is_known || !self.is_own(message).await? {
            group.record_unshown(key, message);
        }
        Ok(())
    }

    /// False if the user cannot be identified.
    async fn is_own(&self, message: &ChatMessage) -> Result<bool> {
        let Some(sender) = get_sender(message).filter(|sender| !is_app(sender)) else {
            return Ok(false);
        };
        let me = self.client.try_identify_user(None, &self.unread_hits).await?;
        Ok(me.is_some_and(|me| is_same_user(sender, &me)))
    }
}
