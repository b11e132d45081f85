//! Rejects JSON that would take far more memory to decode than its length suggests.
//!
//! `{},` is three bytes, and decodes to a message of several hundred.

use crate::error::AttemptError;

/// The approximate worst-case memory for each structural byte: a struct with its map of unknown
/// fields for `{`, a list's first allocation for `[`, a value for `,` and a key for `:`.
const COSTS: [(u8, usize); 4] = [(b'{', 1000), (b'[', 128), (b',', 100), (b':', 100)];
/// How many times the byte limit the decoded values may take.
const MEMORY_FACTOR: usize = 5;
/// A very small byte limit must still admit the responses that fit in it.
const MIN_BUDGET: usize = 3 << 20;

pub(super) fn check_density(json: &str, limit: usize) -> Result<(), AttemptError> {
    let json = json.as_bytes();
    let budget = limit.saturating_mul(MEMORY_FACTOR).max(MIN_BUDGET);
    // Two cheap upper bounds accept nearly every response, without a scan that tracks strings.
    let by_length = json.len().saturating_mul(COSTS[0].1);
    let by_byte_counts = || {
        let get_cost = |&(byte, cost): &(u8, usize)| {
            memchr::memchr_iter(byte, json).count().saturating_mul(cost)
        };
        COSTS.iter().map(get_cost).fold(0, usize::saturating_add)
    };
    let fits = by_length <= budget || by_byte_counts() <= budget || is_within_budget(json, budget);
    if fits { Ok(()) } else { Err(AttemptError::TooManyValues { limit }) }
}

fn is_within_budget(json: &[u8], mut budget: usize) -> bool {
    let mut bytes = json.iter();
    let mut in_string = false;
    while let Some(&byte) = bytes.next() {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => _ = bytes.next(),
            _ if in_string => {}
            _ => {
                let cost = COSTS.iter().find(|(known, _)| *known == byte).map_or(0, |cost| cost.1);
                let Some(remaining) = budget.checked_sub(cost) else { return false };
                budget = remaining;
            }
        }
    }
    true
}
