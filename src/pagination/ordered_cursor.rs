//! A position in time order, as stored data.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::time::{Direction, MessageQuery, TimeRange};
use crate::{
    clock::get_end_after,
    model::{ChatMessage, ConversationId},
    tools::{Tool, get_message_key},
    version::Version,
};

/// A query, a direction and a position in time, for
/// [`Client::resume_ordered_items`](crate::Client::resume_ordered_items).
///
/// This cursor contains no page token, so it never expires. It is versioned serde data for JSON or
/// another self-describing format. It contains the query, keywords included, and the ids of the
/// messages with the last time, but no credential and no message text. A limit is not saved.
// Every field is required, so that a damaged cursor cannot read as the start of the list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OrderedCursor {
    version: Version<1>,
    #[serde(serialize_with = "MessageQuery::serialize_saved")]
    #[serde(deserialize_with = "MessageQuery::deserialize_saved")]
    pub(super) query: MessageQuery,
    pub(super) direction: Direction,
    /// The time of the last message that was yielded, if it had one.
    #[serde(deserialize_with = "Option::deserialize")]
    time: Option<Timestamp>,
    /// The ids that were yielded with that time. It is empty before the first message.
    ids: BTreeSet<String>,
    pub(super) finished: bool,
    pub(super) incomplete: bool,
}

impl OrderedCursor {
    pub(super) fn new(query: MessageQuery, direction: Direction) -> Self {
        let ids = BTreeSet::new();
        Self {
            version: Version,
            query,
            direction,
            time: None,
            ids,
            finished: false,
            incomplete: false,
        }
    }

    /// The conversation that the query names, if any.
    pub fn conversation_id(&self) -> Option<ConversationId> {
        self.query.conversation()
    }

    /// The time of the last message that was yielded.
    pub fn time(&self) -> Option<Timestamp> {
        self.time
    }

    /// Whether every message has been yielded. The resumed stream then yields nothing.
    pub fn is_finished(&self) -> bool {
        self.finished
    }

    /// Whether the server has withheld results so far. If so, the resumed stream also ends in
    /// [`ErrorKind::Incomplete`](crate::ErrorKind::Incomplete).
    pub fn is_incomplete(&self) -> bool {
        self.incomplete
    }

    /// The part of the query's range that can hold messages still to be yielded.
    pub(super) fn get_remaining_range(&self) -> TimeRange {
        let range = self.query.get_range();
        match self.direction {
            Direction::NewestFirst => range.with_max_end(self.time.map(get_end_after)),
            Direction::OldestFirst => {
                TimeRange { start: range.start.into_iter().chain(self.time).max(), ..range }
            }
        }
    }

    /// Moves the bound at which the read begins to that of `range`, which contains every remaining
    /// message. A resumed read then skips the empty windows before it.
    pub(super) fn skip_to(&mut self, range: TimeRange) {
        let TimeRange { start, end } = self.query.get_range();
        match self.direction {
            Direction::OldestFirst => self.query.set_bounds(range.start, end),
            Direction::NewestFirst => self.query.set_bounds(start, range.end),
        }
    }

    /// How many messages of that range have already been yielded.
    pub(super) fn count_yielded_ids(&self) -> usize {
        self.ids.len()
    }

    /// Moves past `message`. Returns `false` if the cursor was already past it.
    pub(super) fn try_advance(&mut self, message: &ChatMessage) -> bool {
        let [rank, last_rank] =
            [message.create_time, self.time].map(|time| self.direction.get_rank(time));
        if self.ids.is_empty() || rank > last_rank {
            self.time = message.create_time;
            self.ids.clear();
        } else if rank < last_rank {
            return false;
        }
        self.ids.insert(get_message_key(message).into_owned())
    }
}
