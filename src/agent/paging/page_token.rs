//! The page token that a model is given. No I/O.
//!
//! A token encodes a position and no query: the query always comes from the call's own arguments,
//! which are checked as usual. So no token can widen `only_in`, and none needs a signature.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use bytes::{Buf, BufMut};
use jiff::Timestamp;

use super::batch::Anchor;
use crate::{
    agent::arguments::PAGE_TOKEN,
    error::{Error, Result},
    model::{is_whitespace_or_invisible, proto_json::compute_fingerprint},
};

/// Part of the checksum, so that a token of another layout is rejected.
const VERSION: u32 = 1;
const HAS_TIME: u8 = 1;
const HAS_REFERENCE_TIME: u8 = 2;
const HAS_OFFSET: u8 = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct PageToken {
    pub query_hash: u32,
    pub anchor: Anchor,
    /// How many bytes of the anchor's content have been shown, or 0 if all have.
    pub offset: u32,
    /// The checksum of those bytes, which shows whether the message was edited since.
    pub shown_checksum: [u8; 2],
    /// The value of "now" in the first call, if the query has a relative time.
    pub reference_time: Option<Timestamp>,
}

impl PageToken {
    /// Base64 of a checksum, a byte of flags for the optional fields, and the fields that are set.
    pub fn encode(&self) -> String {
        let nanoseconds =
            self.anchor.time.and_then(|time| i64::try_from(time.as_nanosecond()).ok());
        let seconds = self.reference_time.and_then(|time| u32::try_from(time.as_second()).ok());
        let mut fields = vec![0];
        fields.put_u32(self.query_hash);
        fields.put_u32(self.anchor.id_hash);
        if let Some(nanoseconds) = nanoseconds {
            fields[0] |= HAS_TIME;
            fields.put_i64(nanoseconds);
        }
        if let Some(seconds) = seconds {
            fields[0] |= HAS_REFERENCE_TIME;
            fields.put_u32(seconds);
        }
        if self.offset > 0 {
            fields[0] |= HAS_OFFSET;
            fields.put_u32(self.offset);
            fields.put_slice(&self.shown_checksum);
        }
        BASE64_URL_SAFE_NO_PAD.encode([&compute_checksum(&fields)[..], &fields].concat())
    }

    pub fn decode(text: &str) -> Result<Self> {
        Self::parse(text.trim_matches(|c| is_whitespace_or_invisible(c) || c == '"')).ok_or_else(
            || {
                let problem = "is not one that was given out; copy it exactly, or leave it out";
                Error::invalid(PAGE_TOKEN, problem)
            },
        )
    }

    fn parse(text: &str) -> Option<Self> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(text).ok()?;
        let (checksum, mut fields) = bytes.split_first_chunk()?;
        if *checksum != compute_checksum(fields) {
            return None;
        }

        let flags = fields.try_get_u8().ok()?;
        let query_hash = fields.try_get_u32().ok()?;
        let anchor =
            Anchor { id_hash: fields.try_get_u32().ok()?, time: None, is_inclusive: false };
        let mut token =
            Self { query_hash, anchor, offset: 0, shown_checksum: [0; 2], reference_time: None };

        if flags & HAS_TIME != 0 {
            token.anchor.time = Timestamp::from_nanosecond(fields.try_get_i64().ok()?.into()).ok();
        }
        if flags & HAS_REFERENCE_TIME != 0 {
            token.reference_time = Timestamp::from_second(fields.try_get_u32().ok()?.into()).ok();
        }
        if flags & HAS_OFFSET != 0 {
            token.offset = fields.try_get_u32().ok()?;
            token.shown_checksum = fields.try_get_u16().ok()?.to_be_bytes();
            token.anchor.is_inclusive = true;
        }
        Some(token)
    }
}

/// The same in every process and release.
pub(crate) fn compute_hash(value: &impl serde::Serialize) -> u32 {
    let hash = u64::from_str_radix(&compute_fingerprint(value), 16).unwrap_or_default();
    (hash ^ (hash >> 32)) as u32
}

pub(super) fn compute_checksum(bytes: &[u8]) -> [u8; 2] {
    (compute_hash(&(VERSION, bytes)) as u16).to_le_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn token_survives_encoding_and_a_changed_character_is_detected() {
        let time = Timestamp::from_nanosecond(1_767_225_600_000_001_000).ok();
        let token = PageToken {
            query_hash: 1,
            anchor: Anchor { id_hash: 2, time, is_inclusive: true },
            offset: 16_000,
            shown_checksum: [3, 4],
            reference_time: Timestamp::from_second(1_767_225_700).ok(),
        };
        let text = token.encode();
        assert_eq!(PageToken::decode(&text).unwrap(), token);
        for index in 0..text.len() {
            let mut changed = text.clone();
            changed
                .replace_range(index..=index, if &text[index..=index] == "A" { "B" } else { "A" });
            assert!(PageToken::decode(&changed).is_err(), "{changed}");
        }
    }
}
