//! The stored position of a [`ListReader`](super::ListReader).

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

use super::order::OrderTracker;
use crate::pagination::completeness::Completeness;

/// Which page to request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PageKey {
    /// Empty for the first page.
    pub page_token: String,
    /// The time of the newest item to read, if the reader has bounded the query. The token
    /// belongs to the bounded query.
    #[serde(deserialize_with = "Option::deserialize")]
    pub max_time: Option<Timestamp>,
}

/// Every field is required, so that a damaged cursor cannot read as the start of the list.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Position {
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
