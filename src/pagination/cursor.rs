//! A position in a list, as stored data.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;
use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{DeserializeOwned, Error},
};
use serde_json::Value;

use super::{completeness::Completeness, deduplicator::hash_id, order::OrderTracker};
use crate::{
    tools::{Paged, SavedQuery},
    version::Version,
};

/// A query and a position in its results, for [`Client::resume`](crate::Client::resume).
///
/// It is versioned serde data for JSON or another self-describing format. It holds the query,
/// keywords included, but no credential and no message text. It takes 11 bytes for each id that it
/// must recognise: normally the last 100 of a list of messages, and the last 5,000 of any other
/// query. A limit is not saved.
#[derive(Clone, Debug, PartialEq)]
pub struct Cursor<T> {
    pub(super) request: T,
    pub(super) position: Position,
}

/// Which page to request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct PageKey {
    /// Empty for the first page.
    pub page_token: String,
    /// The time of the newest item to read, if the paginator has bounded the query. The token
    /// belongs to the bounded query.
    #[serde(deserialize_with = "Option::deserialize")]
    pub max_time: Option<Timestamp>,
}

/// Every field is required, so that a damaged cursor cannot read as the start of the list.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Position {
    #[serde(flatten)]
    pub page: PageKey,
    /// How many items of that page have been consumed.
    pub page_offset: usize,
    /// The id hashes of the last items that were yielded. Unlike an offset, they stay valid when
    /// new messages shift the pages.
    #[serde(serialize_with = "encode_hashes", deserialize_with = "decode_hashes")]
    pub delivered: Vec<u64>,
    /// Earlier items were yielded too.
    pub has_evicted: bool,
    pub order: OrderTracker,
    pub finished: bool,
    #[serde(flatten)]
    pub completeness: Completeness,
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

/// One Base64 string, because JavaScript and some stores round a 64-bit JSON number.
fn encode_hashes<S: Serializer>(hashes: &[u64], format: S) -> Result<S::Ok, S::Error> {
    let bytes = Vec::from_iter(hashes.iter().flat_map(|hash| hash.to_le_bytes()));
    format.serialize_str(&BASE64_URL_SAFE_NO_PAD.encode(bytes))
}

fn decode_hashes<'de, D: Deserializer<'de>>(format: D) -> Result<Vec<u64>, D::Error> {
    let bytes = BASE64_URL_SAFE_NO_PAD.decode(String::deserialize(format)?);
    match bytes.map_err(D::Error::custom)?.as_chunks() {
        (hashes, []) => Ok(hashes.iter().copied().map(u64::from_le_bytes).collect()),
        _ => Err(D::Error::custom("the length of `delivered` is not a multiple of 8 bytes")),
    }
}
