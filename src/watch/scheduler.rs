//! Which of many conversations a poll lists. No I/O.

use std::{collections::HashMap, time::Duration};

use jiff::Timestamp;
use rpds::RedBlackTreeMapSync;
use serde::{Deserialize, Serialize};

use super::{
    clock::{Clocks, add, subtract},
    discovery::SpaceDiscovery,
    entry::Entry,
    position::Position,
    settings::Settings,
    start::Start,
};
use crate::{model::ChatMessage, tools::get_message_key};

const POLLS_PER_ROUND_ROBIN_READ: u64 = 4;
/// What a poll requests besides listings: the list of spaces, and the search for chats.
const MAX_HINT_REQUESTS: usize = 2;

/// The server's list of spaces.
pub(super) struct SpaceList {
    /// Each id's `lastActiveTimestamp`.
    pub hints: HashMap<String, Option<Timestamp>>,
    pub is_complete: bool,
    /// From when it was requested.
    pub clocks: Clocks,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Scheduler {
    /// By conversation id. A lost one is kept, so that nothing is missed if access returns.
    pub entries: RedBlackTreeMapSync<String, Entry>,
    /// Set if every space is watched.
    pub space_discovery: Option<SpaceDiscovery>,

    pub poll_count: u64,
    /// The last round-robin read was chosen for its elapsed overlap.
    pub was_overlap_read: bool,
}

impl Scheduler {
    pub fn for_all_spaces() -> Self {
        Self { space_discovery: Some(SpaceDiscovery::default()), ..Self::default() }
    }

    /// Watches exactly `ids`. Those that are watched already keep their positions. Returns whether
    /// any was added; all others then stop following `start`.
    pub fn set_conversations(&mut self, ids: &[String], start: &Start) -> bool {
        let has_new_id = ids.iter().any(|id| !self.entries.contains_key(id));
        let build_entry = |id: &String| {
            let Some(entry) = self.entries.get(id) else { return (id.clone(), Entry::default()) };
            let mut entry = Entry { is_chat: false, ..entry.clone() };
            if has_new_id {
                entry.position.fix_watermark(start);
            }
            (id.clone(), entry)
        };
        self.entries = ids.iter().map(build_entry).collect();
        self.space_discovery = None;

        has_new_id
    }

    /// Whether a list of spaces can save a request.
    pub fn needs_space_list(&self) -> bool {
        self.space_discovery.is_some() || self.entries.size() > 1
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

    pub fn observe_spaces(&mut self, list: &SpaceList, overlap: Duration, start: &Start) {
        if let Some(discovery) = &mut self.space_discovery {
            for (id, &hint) in &list.hints {
                if !self.entries.contains_key(id) {
                    let entry = discovery.build_entry(hint, list.clocks, overlap, start);
                    self.entries.insert_mut(id.clone(), entry);
                }
            }
            // A space that an incomplete list lacks may have been joined long ago.
            if list.is_complete {
                let hints = list.hints.values().flatten().copied();
                discovery.record_complete_list(hints, list.clocks, overlap);
            }
        }
        self.update_entries(|id, entry| {
            let list_time = entry.position.watermark.map(|time| add(time, overlap));
            let is_in_future = list.clocks.date.is_some_and(|date| list_time > Some(date));
            if is_in_future && let Some(watermark) = entry.fallback_watermark.take() {
                entry.position = Position::new(Some(watermark), start);
                entry.is_due = true;
            }
            match list.hints.get(id).map(|hint| hint.unwrap_or(Timestamp::UNIX_EPOCH)) {
                Some(hint) if Some(hint) != entry.hint => entry.observe_hint(hint, start),
                None if list.is_complete && !entry.is_chat => {
                    entry.hint = None;
                    entry.is_due |= !entry.is_abandoned();
                }
                _ => {}
            }
        });
    }

    /// Records a new hit of the search for chats, which began at `search_watermark`.
    pub fn observe_hit(
        &mut self,
        message: &ChatMessage,
        search_watermark: Option<Timestamp>,
        start: &Start,
    ) {
        let Some(id) = message.conversation().map(|id| id.to_string()) else { return };
        let mut entry = self.entries.get(&id).cloned().unwrap_or_else(|| Entry {
            position: Position::new(search_watermark, start),
            is_chat: true,
            ..Entry::default()
        });
        let time = message.create_time.unwrap_or(start.time);
        entry.position.limit_start(time);
        entry.is_due |= entry.position.is_new(&get_message_key(message), time, start);
        if entry.is_chat {
            entry.hint = entry.hint.max(message.create_time);
        }
        self.entries.insert_mut(id, entry);
    }

    /// Compares the hints with a start whose estimate has changed.
    pub fn apply_start(&mut self, start: &Start) {
        self.update_entries(|_, entry| {
            if let (Some(hint), None) = (entry.hint, entry.position.watermark) {
                let is_still_due = entry.is_due && entry.position.max_start.is_some();
                entry.is_due = is_still_due || hint >= entry.position.get_threshold(start);
            }
        });
    }

    /// Begins a poll's listings. Returns the ids to list, the least recently listed first.
    pub fn plan_poll(
        &mut self,
        list: &SpaceList,
        server_time: Option<Timestamp>,
        settings: Settings,
    ) -> Vec<String> {
        self.poll_count = self.poll_count.saturating_add(1);
        let entries = self.entries.clone();
        let mut entries = Vec::from_iter(&entries);
        entries.sort_by_key(|(_, entry)| entry.last_poll);
        entries.retain(|(_, entry)| {
            self.poll_count.saturating_sub(entry.last_poll) > entry.count_skipped_polls().into()
        });
        let (mut due, idle): (Vec<_>, Vec<_>) = entries.iter().partition(|(_, it)| it.is_due);

        if !list.hints.is_empty() && list.hints.values().all(Option::is_none) {
            // The server gives no hints, so list as many spaces as the budget allows.
            let count = settings.get_max_poll_requests().saturating_sub(MAX_HINT_REQUESTS);
            let spaces = idle.iter().filter(|(id, it)| list.hints.contains_key(*id) && !it.is_lost);
            due.extend(spaces.take(count.saturating_sub(due.len())));
        }
        if self.poll_count.is_multiple_of(POLLS_PER_ROUND_ROBIN_READ) {
            let horizon = server_time.map(|time| subtract(time, settings.overlap));
            let overlap_read = idle
                .iter()
                .find(|(_, it)| !self.was_overlap_read && it.has_elapsed_overlap(horizon));
            self.was_overlap_read = overlap_read.is_some();
            let extra = overlap_read.or(idle.first());
            due.extend(extra.filter(|extra| due.iter().all(|(id, _)| *id != extra.0)));
        }
        let ids = Vec::from_iter(due.into_iter().map(|(id, _): (&String, &Entry)| id.clone()));
        for id in &ids {
            if let Some(entry) = self.entries.get_mut(id) {
                entry.is_due = true;
            }
        }
        ids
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

    fn build_start(second: i64) -> Start {
        Start::from_server_time(build_time(second))
    }

    fn build_scheduler<const N: usize>(entries: [(&str, Entry); N]) -> Scheduler {
        let entries = entries.into_iter().map(|(id, entry)| (id.to_owned(), entry)).collect();
        Scheduler { entries, ..Scheduler::default() }
    }

    fn build_list_without_hints(ids: &[&str]) -> SpaceList {
        let hints = ids.iter().map(|id| (id.to_string(), None)).collect();
        SpaceList { hints, is_complete: true, clocks: Clocks { local: build_time(0), date: None } }
    }

    #[test]
    fn added_conversation_fixes_the_start_of_the_others() {
        let mut scheduler = build_scheduler([("a", Entry { is_chat: true, ..Entry::default() })]);
        assert!(!scheduler.set_conversations(&["a".into()], &build_start(10)));
        assert_eq!(scheduler.entries["a"], Entry::default());
        assert!(!scheduler.needs_space_list());

        assert!(scheduler.set_conversations(&["a".into(), "b".into()], &build_start(10)));
        let thresholds =
            ["a", "b"].map(|id| scheduler.entries[id].position.get_threshold(&build_start(99)));
        assert_eq!(thresholds, [10, 99].map(build_time));
        assert!(scheduler.needs_space_list());
    }

    #[test]
    fn new_chat_starts_at_the_searchs_watermark() {
        let id: MessageId = "spaces/D/messages/m".parse().unwrap();
        let hit = ChatMessage::new().message_id(id).create_time(build_time(70));
        let mut scheduler = Scheduler::default();
        scheduler.observe_hit(&hit, Some(build_time(50)), &build_start(10));
        let entry = &scheduler.entries["spaces/D"];
        assert_eq!(entry.position.watermark, Some(build_time(50)));
        assert!(entry.is_chat && entry.is_due);
    }

    #[test]
    fn corrected_start_makes_due_exactly_the_conversations_with_later_hints() {
        let entry = Entry { hint: Some(build_time(50)), ..Entry::default() };
        let mut scheduler = build_scheduler([("a", entry)]);
        let results = [50, 51].map(|second| {
            scheduler.apply_start(&build_start(second));
            scheduler.entries["a"].is_due
        });
        assert_eq!(results, [true, false]);
    }

    #[test]
    fn poll_without_hints_lists_only_listed_spaces_that_are_not_lost() {
        let mut scheduler = build_scheduler([
            ("chat", Entry::default()),
            ("lost", Entry { is_lost: true, ..Entry::default() }),
            ("space", Entry::default()),
        ]);
        let list = build_list_without_hints(&["lost", "space"]);
        assert_eq!(scheduler.plan_poll(&list, None, Settings::default()), ["space"]);
    }

    #[test]
    fn fourth_poll_adds_one_idle_conversation_to_those_that_are_due() {
        let due_entry = Entry { is_due: true, ..Entry::default() };
        let mut scheduler = build_scheduler([("due", due_entry), ("idle", Entry::default())]);
        let list = build_list_without_hints(&[]);
        let plans = [(); 4].map(|()| scheduler.plan_poll(&list, None, Settings::default()).len());
        assert_eq!(plans, [1, 1, 1, 2]);
    }
}
