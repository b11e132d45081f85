//! Decompresses a body of any number of gzip members, within a size limit.
//!
//! reqwest's own decoder reads only the first member, and its feature would turn on gzip in all of
//! a user's other clients.

use std::io::{Read, Write};

use flate2::bufread::MultiGzDecoder;

use crate::error::AttemptError;

/// Decompresses an event stream incrementally, because it may stay open after the response.
pub(super) type StreamDecoder = flate2::write::MultiGzDecoder<Vec<u8>>;

/// Bounds the first allocation, in multiples of the input's size, if the trailer is false.
const MAX_EXPECTED_RATIO: usize = 32;

pub(super) fn decompress_body(input: &[u8], limit: usize) -> Result<Vec<u8>, AttemptError> {
    // The trailer holds the last member's size. Inflating into one buffer of that size takes about
    // a third less CPU than growing the buffer.
    let trailer_size = input.last_chunk().map_or(0, |bytes| u32::from_le_bytes(*bytes) as usize);
    let expected_size = trailer_size.min(input.len().saturating_mul(MAX_EXPECTED_RATIO));
    let mut output = vec![0; expected_size.min(limit)];
    let mut decoder = MultiGzDecoder::new(input).take((limit as u64).saturating_add(1));
    let byte_count = decoder.read(&mut output).map_err(AttemptError::InvalidGzip)?;
    output.truncate(byte_count);
    decoder.read_to_end(&mut output).map_err(AttemptError::InvalidGzip)?;
    if output.len() > limit { Err(AttemptError::BodyTooLarge { limit }) } else { Ok(output) }
}

/// Returns the output for `input`. It stops early once the output exceeds `limit`.
pub(super) fn decompress_chunk(
    decoder: &mut StreamDecoder,
    input: &[u8],
    limit: usize,
) -> Result<Vec<u8>, AttemptError> {
    // Deflate expands at most about 1,000 times, so each step adds at most 4 MB.
    for step in input.chunks(4096) {
        decoder.write_all(step).map_err(AttemptError::InvalidGzip)?;
        if decoder.get_ref().len() > limit {
            break;
        }
    }
    decoder.flush().map_err(AttemptError::InvalidGzip)?;
    Ok(std::mem::take(decoder.get_mut()))
}
