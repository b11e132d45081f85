//! What is known of one thread or chat, which of it to show, and where its gaps are. No I/O.

use std::collections::HashSet;

use super::transcript::{ThreadLabel, Transcript};
use crate::{
    model::{ChatMessage, ConversationId, ThreadId},
    tools::get_message_key,
};

/// How many messages before and after a hit are its neighbours.
pub(super) const PRECEDING_COUNT: usize = 2;
pub(super) const FOLLOWING_COUNT: usize = 5;
/// An estimate for a message's time, sender and key, and a line about a gap.
const BYLINE_BYTES: usize = 70;

/// Messages that are read in order.
#[derive(Clone, PartialEq)]
pub(super) enum Sequence {
    Thread(ThreadId),
    /// A direct message or a group chat, where people seldom use threads.
    Chat(ConversationId),
}

pub(super) struct Excerpt {
    pub sequence: Sequence,
    /// Oldest first.
    entries: Vec<Entry>,
    /// Whether the first entry is the first message of the sequence.
    pub has_start: bool,
    /// Whether the last entry is its newest message.
    pub has_end: bool,
    pub is_withheld: bool,
}

struct Entry {
    message: ChatMessage,
    is_hit: bool,
    /// Whether no message lies between the previous entry and this one.
    follows_previous: bool,
    is_selected: bool,
}

impl Excerpt {
    pub fn new<'a>(sequence: Sequence, hits: impl IntoIterator<Item = &'a ChatMessage>) -> Self {
        let entries = Vec::new();
        let mut excerpt =
            Self { sequence, entries, has_start: false, has_end: false, is_withheld: false };
        for hit in hits {
            excerpt.insert_message(hit.clone(), true);
        }
        excerpt
    }

    /// Adds messages that have no others between them. With `is_newest`, none follows them either.
    pub fn add_run(&mut self, mut run: Vec<ChatMessage>, is_newest: bool) {
        run.sort_by(|a, b| get_order_key(a).cmp(&get_order_key(b)));
        let indexes = Vec::from_iter(run.into_iter().map(|it| self.insert_message(it, false)));
        self.has_end |= is_newest;

        let (Some(&first), Some(&last)) = (indexes.first(), indexes.last()) else { return };
        // A hit that the list does not yet hold lies in the run too.
        let last = if is_newest { self.entries.len() - 1 } else { last };
        for entry in &mut self.entries[first + 1..=last] {
            entry.follows_previous = true;
        }
    }

    /// Returns the message's index.
    fn insert_message(&mut self, message: ChatMessage, is_hit: bool) -> usize {
        self.find_index(&message).unwrap_or_else(|index| {
            let entry = Entry { message, is_hit, follows_previous: false, is_selected: false };
            self.entries.insert(index, entry);
            index
        })
    }

    fn find_index(&self, message: &ChatMessage) -> Result<usize, usize> {
        let key = get_order_key(message);
        self.entries.binary_search_by(|entry| get_order_key(&entry.message).cmp(&key))
    }

    pub fn contains(&self, message: &ChatMessage) -> bool {
        self.find_index(message).is_ok()
    }

    pub fn get_oldest_message(&self) -> Option<&ChatMessage> {
        self.entries.first().map(|entry| &entry.message)
    }

    /// Whether the messages directly before and after `hit` are known.
    pub fn has_neighbours(&self, hit: &ChatMessage) -> bool {
        let Ok(index) = self.find_index(hit) else { return false };
        let is_first = index == 0 && (self.has_start || self.is_thread_start(hit));
        let has_next = self.entries.get(index + 1).map_or(self.has_end, |it| it.follows_previous);
        (is_first || self.entries[index].follows_previous) && has_next
    }

    pub fn is_thread_start(&self, message: &ChatMessage) -> bool {
        matches!(self.sequence, Sequence::Thread(_)) && !message.threaded_reply
    }

    /// Returns `(priority, index)` for each entry that is worth showing. A lower priority comes first.
    fn rank_entries(&self) -> Vec<(usize, usize)> {
        let is_thread = matches!(self.sequence, Sequence::Thread(_));
        let (max_before, max_after) = match is_thread {
            true => (usize::MAX, usize::MAX),
            false => (PRECEDING_COUNT, FOLLOWING_COUNT),
        };
        let mut priorities = vec![usize::MAX; self.entries.len()];
        let mut raise_priority = |index: usize, priority: usize| {
            priorities[index] = priorities[index].min(priority);
        };

        for hit_index in (0..self.entries.len()).filter(|&index| self.entries[index].is_hit) {
            for (distance, index) in (1..).zip(self.iter_following(hit_index).take(max_after)) {
                raise_priority(index, distance);
            }
            for (distance, index) in (1..).zip(self.iter_preceding(hit_index).take(max_before)) {
                raise_priority(index, 2 * distance - 1);
            }
        }
        // A thread's start has its subject, and its last messages have its outcome.
        if is_thread && let Some(last_index) = self.entries.len().checked_sub(1) {
            raise_priority(0, 0);
            raise_priority(last_index, 0);
            for (distance, index) in (1..).zip(self.iter_preceding(last_index)) {
                raise_priority(index, 2 * distance);
            }
        }

        let ranks = priorities.into_iter().zip(0..);
        ranks.filter(|&(rank, index)| rank < usize::MAX && !self.entries[index].is_hit).collect()
    }

    /// The indexes after `index`, up to the next gap.
    fn iter_following(&self, index: usize) -> impl Iterator<Item = usize> {
        (index + 1..self.entries.len()).take_while(|&next| self.entries[next].follows_previous)
    }

    /// The indexes before `index`, back to the previous gap.
    fn iter_preceding(&self, index: usize) -> impl Iterator<Item = usize> {
        (0..index).rev().take_while(|&previous| self.entries[previous + 1].follows_previous)
    }

    /// Returns the selected messages and those among `transcript.hits`, and records in `transcript`
    /// what is omitted around them.
    pub fn annotate(&self, transcript: &mut Transcript) -> Vec<&ChatMessage> {
        let is_chat = matches!(self.sequence, Sequence::Chat(_));
        let (mut shown, mut is_whole) = (Vec::new(), true);
        // `None` if an unknown number of messages is omitted since the last one shown.
        let mut omitted_count = self.has_start.then_some(0);

        for (index, entry) in self.entries.iter().enumerate() {
            if index > 0 && !entry.follows_previous {
                omitted_count = None;
            }
            let key = get_message_key(&entry.message);
            if !entry.is_selected && !transcript.hits.contains(&*key) {
                omitted_count = omitted_count.map(|count| count + 1);
                continue;
            }
            let line = match omitted_count {
                Some(0) => None,
                // A missing start is already reported on the thread's own line.
                _ if shown.is_empty() => {
                    is_chat.then(|| "[Earlier messages omitted.]\n".to_owned())
                }
                Some(1) => Some("[1 message omitted here.]\n".to_owned()),
                Some(count) => Some(format!("[{count} messages omitted here.]\n")),
                None => Some("[Messages omitted here.]\n".to_owned()),
            };
            is_whole &= line.is_none();
            transcript.lines_before.extend(line.map(|line| (key.into_owned(), line)));
            shown.push(&entry.message);
            omitted_count = Some(0);
        }

        let is_newest_shown = self.has_end && omitted_count == Some(0);
        let last_line = match (is_newest_shown, is_chat) {
            (false, _) => Some("[Later messages omitted.]\n"),
            (true, true) if self.is_withheld => Some("[Chat withheld some messages here.]\n"),
            (true, true) => Some("[No later messages here.]\n"),
            (true, false) => None,
        };
        if let (Some(last), Some(line)) = (shown.last(), last_line) {
            transcript.lines_after.insert(get_message_key(last).into_owned(), line.to_owned());
        }
        if let Sequence::Thread(thread) = &self.sequence {
            if self.is_withheld {
                transcript.thread_labels.insert(thread.clone(), ThreadLabel::Withheld);
            } else if is_whole && is_newest_shown {
                transcript.thread_labels.insert(thread.clone(), ThreadLabel::Whole);
            }
        }
        shown
    }
}

/// Selects what matters most across all `excerpts`, up to `max_count` messages each besides the hits,
/// and about `max_bytes` in all.
pub(super) fn select_messages(excerpts: &mut [Excerpt], max_count: usize, mut max_bytes: usize) {
    let mut candidates = Vec::new();
    for (excerpt_index, excerpt) in excerpts.iter().enumerate() {
        let ranks = excerpt.rank_entries().into_iter();
        candidates.extend(ranks.map(|(priority, index)| (priority, excerpt_index, index)));
    }
    candidates.sort_unstable();

    let mut counts = vec![0; excerpts.len()];
    for (_, excerpt_index, index) in candidates {
        let entry = &mut excerpts[excerpt_index].entries[index];
        let byte_count = estimate_bytes(&entry.message);
        if byte_count <= max_bytes && counts[excerpt_index] < max_count {
            entry.is_selected = true;
            counts[excerpt_index] += 1;
            max_bytes -= byte_count;
        }
    }
}

/// Writes `hits` in their order, each excerpt at the position of its best hit.
pub(super) fn render_hits(
    mut transcript: Transcript,
    hits: &[ChatMessage],
    excerpts: &[Excerpt],
) -> String {
    transcript.hits.extend(hits.iter().map(|hit| get_message_key(hit).into_owned()));
    let (mut messages, mut written_indexes) = (Vec::new(), HashSet::new());
    for hit in hits {
        match excerpts.iter().position(|excerpt| excerpt.contains(hit)) {
            Some(index) if written_indexes.contains(&index) => {}
            Some(index) => {
                written_indexes.insert(index);
                messages.extend(excerpts[index].annotate(&mut transcript));
            }
            None => {
                let label = hit.thread_id.clone().map(|id| (id, ThreadLabel::NotFetched));
                transcript.thread_labels.extend(label);
                messages.push(hit);
            }
        }
    }
    transcript.render(messages)
}

fn get_order_key(message: &ChatMessage) -> impl Ord {
    // A reply can have the same time as its thread's start.
    (message.create_time, message.threaded_reply, get_message_key(message))
}

pub(super) fn estimate_bytes(message: &ChatMessage) -> usize {
    let quoted = message.quoted_message_metadata.as_ref();
    let line_count = 1 + message.attachments.len();
    message.plaintext_body.len()
        + quoted.map_or(0, |quoted| quoted.plaintext_body.len())
        + line_count * BYLINE_BYTES
}
