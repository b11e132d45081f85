//! The shown messages, grouped by what one mark would clear. No I/O.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use jiff::Timestamp;

use super::report::{LeftUnreadReason, MarkReport};
use crate::{
    error::{Error, Result},
    lookup::known_users::is_app,
    model::{ChatMessage, ConversationId, MessageId, ThreadId},
    tools::get_message_key,
};

/// A thread, or `None` for a conversation's messages that are not replies.
pub(super) type TargetKey<'a> = Option<&'a ThreadId>;

/// The shown messages of one conversation.
pub(super) struct Group<'a> {
    pub id: ConversationId,
    pub targets: BTreeMap<TargetKey<'a>, Target<'a>>,
    /// The messages that keep a target from being marked, by id.
    pub unshown: BTreeMap<String, Arc<ChatMessage>>,
}

#[derive(Default)]
pub(super) struct Target<'a> {
    messages: Vec<(&'a MessageId, Timestamp)>,
    /// The time of the oldest message that search reports as unread.
    pub first_hit_time: Option<Timestamp>,
    /// The time of the oldest shown message from an app, whose read state search cannot report.
    first_app_time: Option<Timestamp>,
    pub left_unread: Option<LeftUnreadReason>,
}

pub(super) fn group_messages<'a>(
    messages: impl IntoIterator<Item = &'a ChatMessage>,
) -> Result<(Vec<Group<'a>>, HashSet<&'a MessageId>)> {
    let mut groups = BTreeMap::<_, BTreeMap<_, Target<'_>>>::new();
    let mut shown_ids = HashSet::new();
    for message in messages {
        let (Some(id), Some(time), Some(conversation)) =
            (&message.message_id, message.create_time, message.conversation())
        else {
            return Err(Error::invalid("messages", "each needs a messageId and a createTime"));
        };
        let is_repeat = !shown_ids.insert(id);
        if is_repeat {
            continue;
        }
        let target =
            groups.entry(conversation).or_default().entry(get_target_key(message)).or_default();
        target.messages.push((id, time));
        if message.sender.as_ref().is_some_and(is_app) {
            target.first_app_time = target.first_app_time.into_iter().chain([time]).min();
        }
    }

    let build_group = |(id, targets)| Group { id, targets, unshown: BTreeMap::new() };
    Ok((groups.into_iter().map(build_group).collect(), shown_ids))
}

pub(super) fn get_target_key(message: &ChatMessage) -> TargetKey<'_> {
    message.thread_id.as_ref().filter(|_| message.threaded_reply)
}

pub(super) fn build_report(groups: Vec<Group<'_>>) -> MarkReport {
    let mut report = MarkReport::default();
    for group in groups {
        for target in group.targets.values() {
            let ids = target.messages.iter().map(|&(id, _)| id.clone());
            match &target.left_unread {
                Some(reason) => report.left_unread.extend(ids.map(|id| (id, reason.clone()))),
                None => report.marked.extend(ids),
            }
        }
        report.unshown.extend(group.unshown.into_values().map(Arc::unwrap_or_clone));
    }
    report.unshown.sort_by_key(|message| message.create_time);
    report
}

impl<'a> Group<'a> {
    /// The targets that nothing keeps from being marked.
    pub fn iter_markable(&mut self) -> impl Iterator<Item = (TargetKey<'a>, &mut Target<'a>)> {
        let targets = self.targets.iter_mut().map(|(&thread, target)| (thread, target));
        targets.filter(|(_, target)| target.left_unread.is_none())
    }

    pub fn count_shown(&self) -> usize {
        self.targets.values().map(|target| target.messages.len()).sum()
    }

    /// Leaves the target with `key` unread, for `reason` unless it has an earlier one.
    pub fn leave_unread(&mut self, key: TargetKey<'a>, reason: LeftUnreadReason) {
        if let Some(target) = self.targets.get_mut(&key) {
            target.left_unread.get_or_insert(reason);
        }
    }

    /// Records that marking the target with `key` could clear `message`.
    pub fn record_unshown(&mut self, key: TargetKey<'a>, message: &ChatMessage) {
        let entry = self.unshown.entry(get_message_key(message).into_owned());
        let message = Arc::clone(entry.or_insert_with(|| Arc::new(message.clone())));
        self.leave_unread(key, LeftUnreadReason::UnshownMessage(message));
    }
}

impl Target<'_> {
    pub fn get_newest_time(&self) -> Timestamp {
        self.messages.iter().map(|&(_, time)| time).max().unwrap_or(Timestamp::MIN)
    }

    /// The time from which any message may be unread. With no hit, as in a muted space, search shows
    /// nothing about the shown messages.
    pub fn get_first_unread_time(&self) -> Timestamp {
        let oldest_time = self.messages.iter().map(|&(_, time)| time).min();
        let times = [self.first_hit_time.or(oldest_time), self.first_app_time];
        times.into_iter().flatten().fold(self.get_newest_time(), Timestamp::min)
    }
}
