//! Which of many conversations a poll lists. No I/O.

use std::{collections::HashMap, time::Duration};

use jiff::{SignedDuration, Timestamp};
use rpds::RedBlackTreeMapSync;
use serde::{Deserialize, Serialize};

use super::{
    entry::Entry,
    hint_search::{HintSearch, SearchKind},
    position::Position,
    settings::Settings,
    start::Start,
};
use crate::{
    clock::{Clocks, shift, subtract},
    model::ChatMessage,
    tools::get_message_key,
};

const POLLS_PER_ROUND_ROBIN_READ: u64 = 4;
/// What a poll requests besides listings: the list of spaces, and the search for chats.
const MAX_HINT_REQUESTS: usize = 2;
/// If an incomplete list of spaces lacks no more of the given conversations than this, each is
/// listed at every poll. Beyond that, one search stands in for their hints.
const MAX_UNLISTED_READS: usize = 16;

/// The server's list of spaces.
pub(super) struct SpaceList {
    /// Each id's `lastActiveTimestamp`.
    pub hints: HashMap<String, Option<Timestamp>>,
    pub is_complete: bool,
    /// From when it was requested.
    pub clocks: Clocks,
    /// A time that the server had reached by then.
    pub server_time: Option<Timestamp>,
}

/// When the last complete list of spaces was requested. A space that it lacked was joined later.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ListTime {
    pub server_time: Option<Timestamp>,
    /// The response's `Date`, which replaces `server_time` if the local clock proves to be slow.
    pub date: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Scheduler {
    /// By conversation id. A lost one is kept, so that nothing is missed if access returns.
    pub entries: RedBlackTreeMapSync<String, Entry>,
    pub watches_all_spaces: bool,
    pub last_complete_list: ListTime,
    /// Set if every direct message and group chat is watched.
    pub chat_search: Option<HintSearch>,
    /// Set while an incomplete list of spaces needs it.
    pub space_search: Option<HintSearch>,
    pub poll_count: u64,
    /// The last round-robin read was chosen for its elapsed overlap.
    pub was_overlap_read: bool,
}

impl Scheduler {
    /// Watches exactly `ids`. Those that are watched already keep their positions.
    pub fn set_conversations(
        &mut self,
        ids: &[String],
        now: Timestamp,
        overlap: Duration,
        start: Timestamp,
    ) {
        let added = if self.watches_all_spaces {
            // An unknown conversation was watched too, and may have been active since the last poll.
            let mut watermark =
                self.last_complete_list.server_time.map(|time| subtract(time, overlap));
            if let Some(search) = &self.chat_search {
                watermark = watermark.zip(search.completed_watermark).map(|(a, b)| a.min(b));
            }
            Entry { position: Position::new(watermark, start), ..Entry::default() }
        } else {
            Entry { added_at: Some(now), ..Entry::default() }
        };

        let build_entry = |id: &String| {
            let entry = self.entries.get(id).unwrap_or(&added);
            (id.clone(), Entry { is_chat: false, ..entry.clone() })
        };
        self.entries = ids.iter().map(build_entry).collect();
        self.watches_all_spaces = false;
        self.chat_search = None;
    }

    /// Gives each added conversation its watermark. `offset` converts a local time to the server's.
    pub fn start_added_entries(&mut self, offset: SignedDuration) {
        self.update_entries(|_, entry| {
            if let Some(time) = entry.added_at.take() {
                entry.position.watermark = Some(shift(time, offset));
            }
        });
    }

    /// Whether a list of spaces can save a request.
    pub fn needs_space_list(&self) -> bool {
        self.watches_all_spaces || self.entries.size() > 1
    }

    pub fn get_search_mut(&mut self, kind: SearchKind) -> Option<&mut HintSearch> {
        match kind {
            SearchKind::Chats => self.chat_search.as_mut(),
            SearchKind::Spaces => self.space_search.as_mut(),
        }
    }

    /// Changes each entry. Those that stay the same stay shared with earlier checkpoints.
    fn update_entries(&mut self, mut update: impl FnMut(&str, &mut Entry)) {
        for (id, entry) in &self.entries.clone() {
            let mut updated = entry.clone();
            update(id, &mut updated);
            if updated != *entry {
                self.entries.insert_mut(id.clone(), updated);
            }
        }
    }

    pub fn observe_spaces(&mut self, list: &SpaceList, overlap: Duration, start: Start) {
        if self.watches_all_spaces {
            self.add_joined_spaces(list, overlap, start.get_time());
        }

        let unlisted_count = self.entries.keys().filter(|id| !list.hints.contains_key(*id)).count();
        let needs_search =
            !list.is_complete && (self.watches_all_spaces || unlisted_count > MAX_UNLISTED_READS);
        if !needs_search {
            self.space_search = None;
        } else if self.space_search.is_none() {
            let watermark = self.last_complete_list.server_time.map(|time| subtract(time, overlap));
            self.space_search = Some(HintSearch::new(Position::new(watermark, start.get_time())));
        }
        // A space that an incomplete list lacks may have been joined long ago.
        if list.is_complete {
            self.last_complete_list =
                ListTime { server_time: list.server_time, date: list.clocks.date };
        }

        self.update_entries(|id, entry| {
            let hint = list.hints.get(id).copied();
            match hint.map(|hint| hint.unwrap_or(Timestamp::UNIX_EPOCH)) {
                Some(hint) if Some(hint) != entry.hint => {
                    entry.observe_hint(hint, start.get_time())
                }
                None if !needs_search && !entry.is_chat => {
                    entry.hint = None;
                    entry.is_due |= !entry.has_exhausted_retries();
                }
                _ => {}
            }
            // Without a hint, only a listing can show whether there is a backlog.
            let may_have_backlog = matches!(start, Start::Given(_)) && entry.last_poll == 0;
            entry.is_due |= may_have_backlog && hint.flatten().is_none();
        });
    }

    fn add_joined_spaces(&mut self, list: &SpaceList, overlap: Duration, start: Timestamp) {
        let ListTime { server_time, date } = self.last_complete_list;
        for (id, hint) in &list.hints {
            if !self.entries.contains_key(id) {
                let is_local_slow = hint.is_some_and(|hint| list.clocks.is_local_disproved(hint));
                let list_time = if is_local_slow { date } else { server_time };
                let position = Position::new(list_time.map(|time| subtract(time, overlap)), start);
                self.entries.insert_mut(id.clone(), Entry { position, ..Entry::default() });
            }
        }
    }

    /// Records a new hit of a search.
    pub fn observe_hit(&mut self, kind: SearchKind, message: &ChatMessage, start: Timestamp) {
        let Some(id) = message.conversation().map(|id| id.to_string()) else { return };
        let watermark = self.get_search_mut(kind).and_then(|search| search.completed_watermark);
        let mut entry = match self.entries.get(&id) {
            Some(entry) => entry.clone(),
            None if self.watches_all_spaces => {
                Entry { position: Position::new(watermark, start), ..Entry::default() }
            }
            None => return,
        };

        let time = message.create_time.unwrap_or(start);
        let is_new = entry.position.is_new(&get_message_key(message), time, start);
        entry.is_due |= is_new;
        entry.is_chat |= kind == SearchKind::Chats;
        if is_new {
            entry.hint = entry.hint.into_iter().chain(message.create_time).max();
        }
        self.entries.insert_mut(id, entry);
    }

    /// The conversations that are not waiting for a retry, the least recently listed first.
    fn list_available_entries(&self) -> Vec<(&String, &Entry)> {
        let mut entries = Vec::from_iter(&self.entries);
        entries.sort_by_key(|(_, entry)| entry.last_poll);
        entries.retain(|(_, entry)| {
            let skipped_polls = u64::from(entry.count_skipped_polls());
            self.poll_count.saturating_sub(entry.last_poll) > skipped_polls
        });
        entries
    }

    /// The ids that are due and that this poll has not listed.
    pub fn list_due_ids(&self) -> Vec<String> {
        let due = self.list_available_entries().into_iter().filter(|(_, entry)| entry.is_due);
        due.map(|(id, _)| id.clone()).collect()
    }

    /// Makes some idle conversations due, in case their hints are missing or wrong.
    pub fn schedule_idle_reads(&mut self, list: &SpaceList, settings: Settings) {
        let (due, idle): (Vec<_>, Vec<_>) =
            self.list_available_entries().into_iter().partition(|(_, it)| it.is_due);
        let mut ids = Vec::new();

        if !list.hints.is_empty() && list.hints.values().all(Option::is_none) {
            // The server returns no hints, so list as many spaces as the budget allows.
            let count =
                settings.get_max_poll_requests().saturating_sub(MAX_HINT_REQUESTS + due.len());
            let spaces = idle.iter().filter(|(id, it)| list.hints.contains_key(*id) && !it.is_lost);
            ids.extend(spaces.take(count).map(|(id, _)| id.to_string()));
        }
        if self.poll_count.is_multiple_of(POLLS_PER_ROUND_ROBIN_READ) {
            let horizon = list.server_time.map(|time| subtract(time, settings.overlap));
            let horizon = horizon.filter(|_| !self.was_overlap_read);
            let overlap_read =
                horizon.and_then(|time| idle.iter().find(|(_, it)| it.has_elapsed_overlap(time)));
            ids.extend(overlap_read.or(idle.first()).map(|(id, _)| id.to_string()));
            self.was_overlap_read = overlap_read.is_some();
        }

        for id in &ids {
            if let Some(entry) = self.entries.get_mut(id) {
                entry.is_due = true;
            }
        }
    }

    /// The entry of a conversation whose listing has just ended, which this records.
    pub fn finish_listing(&mut self, id: &str) -> Option<&mut Entry> {
        let entry = self.entries.get_mut(id)?;
        entry.last_poll = self.poll_count;
        Some(entry)
    }

    /// Whether a conversation that may have new messages is waiting for a retry.
    pub fn has_failed_listing(&self) -> bool {
        self.entries.values().any(|entry| entry.failure_count > 0 && !entry.is_lost)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::MessageId;

    fn build_time(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn build_scheduler<const N: usize>(entries: [(&str, Entry); N]) -> Scheduler {
        let entries = entries.into_iter().map(|(id, entry)| (id.to_owned(), entry)).collect();
        Scheduler { entries, ..Scheduler::default() }
    }

    /// The ids that the next poll lists, if the list of spaces has `ids` and no hints.
    fn plan_poll(scheduler: &mut Scheduler, ids: &[&str]) -> Vec<String> {
        let hints = ids.iter().map(|id| (id.to_string(), None)).collect();
        let list =
            SpaceList { hints, is_complete: true, clocks: Clocks::from_local(), server_time: None };
        scheduler.poll_count += 1;
        scheduler.schedule_idle_reads(&list, Settings::default());
        scheduler.list_due_ids()
    }

    #[test]
    fn only_an_added_conversation_starts_at_the_converted_local_time() {
        let mut scheduler = build_scheduler([("a", Entry::default())]);
        scheduler.set_conversations(
            &["a".into(), "b".into()],
            build_time(90),
            Duration::ZERO,
            build_time(10),
        );
        scheduler.start_added_entries(SignedDuration::from_secs(9));
        let thresholds =
            ["a", "b"].map(|id| scheduler.entries[id].position.get_threshold(build_time(10)));
        assert_eq!(thresholds, [10, 99].map(build_time));
    }

    #[test]
    fn new_chat_starts_at_the_watermark_of_the_last_complete_search() {
        let id: MessageId = "spaces/D/messages/m".parse().unwrap();
        let hit = ChatMessage::new().message_id(id).create_time(build_time(70));
        let chat_search =
            Some(HintSearch { completed_watermark: Some(build_time(50)), ..HintSearch::default() });
        let mut scheduler =
            Scheduler { watches_all_spaces: true, chat_search, ..Scheduler::default() };
        scheduler.observe_hit(SearchKind::Chats, &hit, build_time(10));
        let entry = &scheduler.entries["spaces/D"];
        assert_eq!(entry.position.watermark, Some(build_time(50)));
        assert!(entry.is_chat && entry.is_due);
    }

    #[test]
    fn poll_without_hints_lists_only_listed_spaces_that_are_not_lost() {
        let mut scheduler = build_scheduler([
            ("chat", Entry::default()),
            ("lost", Entry { is_lost: true, ..Entry::default() }),
            ("space", Entry::default()),
        ]);
        assert_eq!(plan_poll(&mut scheduler, &["lost", "space"]), ["space"]);
    }

    #[test]
    fn fourth_poll_adds_one_idle_conversation_to_those_that_are_due() {
        let due_entry = Entry { is_due: true, ..Entry::default() };
        let mut scheduler = build_scheduler([("due", due_entry), ("idle", Entry::default())]);
        assert_eq!([(); 4].map(|()| plan_poll(&mut scheduler, &[]).len()), [1, 1, 1, 2]);
    }
}
