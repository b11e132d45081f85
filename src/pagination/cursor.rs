//! A position in a list, as stored data.

use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{DeserializeOwned, Error},
};
use serde_json::Value;

use super::{
    completeness::Completeness,
    time::{PageKey, Position},
    token::hash_id,
};
use crate::{
    tools::{Paged, SavedQuery},
    version::Version,
};

/// A query and a position in its results, for [`Client::resume`](crate::Client::resume).
///
/// A cursor is versioned serde data for JSON or another self-describing format. It contains the
/// query, keywords included, but no credential and no message text. It takes 11 bytes for each id
/// that it must recognise: normally the last 100 of a list of messages, and the last 5,000 of any
/// other query. A search that had to start again needs about 50,000. A limit is not saved.
#[derive(Clone, Debug, PartialEq)]
pub struct Cursor<T> {
    pub(super) request: T,
    pub(super) position: Position,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PositionV1 {
    page_token: String,
    /// The ids that were yielded from the page of `page_token`.
    delivered: Vec<String>,
    finished: bool,
    incomplete: bool,
}

impl<T> Cursor<T> {
    /// The query.
    pub fn request(&self) -> &T {
        &self.request
    }

    /// Whether there is nothing left to fetch.
    pub fn is_finished(&self) -> bool {
        self.position.finished
    }

    /// Whether the server has withheld or truncated results so far. If so, the resumed stream also
    /// ends in [`ErrorKind::Incomplete`](crate::ErrorKind::Incomplete).
    pub fn is_incomplete(&self) -> bool {
        self.position.completeness.is_incomplete()
    }
}

#[derive(Serialize, Deserialize)]
struct Stored<P> {
    version: u32,
    query: SavedQuery,
    position: P,
}

impl<T: Paged> Serialize for Cursor<T> {
    fn serialize<S: Serializer>(&self, format: S) -> Result<S::Ok, S::Error> {
        let query = SavedQuery::save(&self.request)?;
        Stored { version: 2, query, position: &self.position }.serialize(format)
    }
}

impl<'de, T: Paged + DeserializeOwned> Deserialize<'de> for Cursor<T> {
    fn deserialize<D: Deserializer<'de>>(format: D) -> Result<Self, D::Error> {
        let Stored::<Value> { version, query, position } = Stored::deserialize(format)?;
        let position = if version == 1 {
            PositionV1::deserialize(position).map(migrate_position)
        } else {
            Version::<2>::try_from(version).map_err(D::Error::custom)?;
            Position::deserialize(position)
        };
        Ok(Self { request: query.restore()?, position: position.map_err(D::Error::custom)? })
    }
}

fn migrate_position(old: PositionV1) -> Position {
    Position {
        has_evicted: !old.page_token.is_empty(),
        page: PageKey { page_token: old.page_token, max_time: None },
        page_offset: old.delivered.len(),
        delivered: old.delivered.iter().map(|id| hash_id(id)).collect(),
        finished: old.finished,
        completeness: Completeness { is_withheld: old.incomplete, is_truncated: false },
        ..Position::default()
    }
}
