//! A watch's subject, settings and progress, as data.

use std::{sync::Arc, time::Duration};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Deserializer, Serialize, de::Error as _};
use serde_json::Value;

use super::{
    migration::migrate_checkpoint, position::Position, scheduler::Scheduler, settings::Settings,
    start::Start,
};
use crate::{
    clock::shift,
    error::{Error, Result},
    pagination::MessageQuery,
    runtime::get_local_time,
    tools::Tool,
    version::Version,
};

/// What a watch watches, its settings and its progress, for
/// [`Client::resume_watch`](crate::Client::resume_watch).
///
/// A checkpoint is versioned serde data for JSON or another self-describing format. It contains the
/// query and the ids of conversations and recent messages, but no credential and no message text. A
/// clone takes constant time.
///
/// Its size is that of the ids of the messages within the [overlap](crate::Watch::overlap), plus
/// under 150 bytes for each quiet space.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(transparent)]
pub struct Checkpoint(pub(super) WatchState);

impl<'de> Deserialize<'de> for Checkpoint {
    fn deserialize<D: Deserializer<'de>>(format: D) -> Result<Self, D::Error> {
        let stored = migrate_checkpoint(Value::deserialize(format)?);
        stored.and_then(WatchState::deserialize).map(Self).map_err(D::Error::custom)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct WatchState {
    version: Version<4>,
    pub settings: Settings,
    pub start: Start,
    pub last_poll: Option<PollRecord>,
    /// Set in a watch of one query.
    pub query: Option<Arc<StoredQuery>>,
    /// That query's position.
    pub position: Position,
    #[serde(rename = "conversations")]
    pub scheduler: Scheduler,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct PollRecord {
    /// When its last request ended, on the local clock.
    pub time: Timestamp,
    pub request_count: u32,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct StoredQuery(
    #[serde(serialize_with = "MessageQuery::serialize_saved")]
    #[serde(deserialize_with = "MessageQuery::deserialize_saved")]
    pub MessageQuery,
);

impl WatchState {
    /// The watch starts from now, unless the query has a start time.
    pub fn new(query: Option<MessageQuery>, scheduler: Scheduler) -> Self {
        let start = match query.as_ref().and_then(|query| query.get_range().start) {
            Some(time) => Start::Given(time),
            None => Start::Local(get_local_time()),
        };
        let query = query.map(StoredQuery).map(Arc::new);
        let (settings, position) = (Settings::default(), Position::default());
        Self { version: Version, settings, start, last_poll: None, query, position, scheduler }
    }

    /// The time from which the entry with this id, or else the watch, would begin if `offset`
    /// converted local times to the server's.
    pub fn get_threshold(&self, id: Option<&str>, offset: SignedDuration) -> Timestamp {
        let start = match self.start {
            Start::Local(time) => shift(time, offset),
            Start::Decided(time) | Start::Given(time) => time,
        };
        match id.and_then(|id| self.scheduler.entries.get(id)) {
            Some(entry) => entry
                .added_at
                .map_or(entry.position.get_threshold(start), |time| shift(time, offset)),
            None => self.position.get_threshold(start),
        }
    }

    /// Whether some start is a local time that no response has converted yet.
    pub fn has_local_times(&self) -> bool {
        matches!(self.start, Start::Local(_))
            || self.scheduler.entries.values().any(|entry| entry.added_at.is_some())
    }

    pub fn convert_local_times(&mut self, offset: SignedDuration) {
        if let Start::Local(time) = self.start {
            self.start = Start::Decided(shift(time, offset));
        }
        self.scheduler.start_added_entries(offset);
    }

    pub fn validate(&self) -> Result<()> {
        if self.settings.daily_request_budget == Some(0) {
            return Err(Error::invalid("daily_request_budget", "must be at least 1"));
        }
        match self.query.as_ref().map(|query| &query.0) {
            Some(query) if query.get_range().end.is_some() => {
                Err(Error::invalid("endTime", "cannot be set in a watch").with_tool(query.name()))
            }
            Some(query) => query.validate_for_ranges(),
            None if self.scheduler.entries.is_empty() && !self.scheduler.watches_all_spaces => {
                Err(Error::invalid("conversations", "a watch needs at least one"))
            }
            None => Ok(()),
        }
    }

    /// What is left of the delay after the last poll, so that a restart costs no requests.
    pub fn get_remaining_delay(&self) -> Duration {
        let Some(PollRecord { time, request_count }) = self.last_poll else {
            return Duration::ZERO;
        };
        let elapsed = get_local_time().duration_since(time).try_into().unwrap_or_default();
        self.settings.get_poll_delay(request_count).saturating_sub(elapsed)
    }
}
