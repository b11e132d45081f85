//! Infers how the server behaves, from the responses that it gave.

use std::collections::{BTreeSet, HashSet};

use chatmcp::ErrorKind;
use jiff::Timestamp;
use serde_json::Value;

use super::reader::{
    Read, ReadError, Verdict, get_data, get_items, is_complete, list_times, parse_time,
};

/// A rejection is due to the added argument only if the same search works without it.
fn is_rejected(plain: &Read, probe: &Read) -> bool {
    plain.is_ok() && *probe == Err(ReadError::Error(ErrorKind::InvalidRequest))
}

const REJECTED: &str = "rejected with `invalid_request`, though the search works without it";

pub fn evaluate_order_by(plain: &Read, ordered: &Read, oldest_first: bool) -> Verdict {
    if is_rejected(plain, ordered) {
        return Ok(REJECTED.to_owned());
    }
    let is_in_order = |times: &[Timestamp]| {
        times.is_sorted_by(|one, next| if oldest_first { one <= next } else { one >= next })
    };
    let found = list_times(get_data(ordered)?);
    Ok(if BTreeSet::from_iter(&found).len() < 2 {
        "could not tell: accepted, but it found fewer than 2 distinct times".to_owned()
    } else if !is_in_order(&found) {
        format!("ignored: {} messages came in another order", found.len())
    } else if is_in_order(&list_times(get_data(plain)?)) {
        "could not tell: accepted, but a search has that order without it too".to_owned()
    } else {
        format!("honoured: {} messages came in that order, and without it did not", found.len())
    })
}

pub fn evaluate_users_me(plain: &Read, filtered: &Read) -> Verdict {
    if is_rejected(plain, filtered) {
        return Ok(REJECTED.to_owned());
    }
    let found = list_senders(get_data(filtered)?);
    Ok(match found.len() {
        0 => "could not tell: accepted, but it found no sender".to_owned(),
        1 if list_senders(get_data(plain)?).is_subset(&found) => {
            "could not tell: it found one sender, and a search without it found no other".to_owned()
        }
        1 => "works: it found one sender, and a search without it found others".to_owned(),
        several => format!("ignored: it found {several} senders"),
    })
}

fn list_senders(page: &Value) -> HashSet<&str> {
    let senders = get_items(page, "messages").iter().map(|message| &message["sender"]);
    senders.filter_map(|sender| sender["userId"].as_str().or(sender["email"].as_str())).collect()
}

/// A time range with a known message on each bound, and one between them as a control.
pub struct Window {
    pub start: Timestamp,
    middle: Timestamp,
    pub end: Timestamp,
    has_earlier: bool,
    has_later: bool,
}

impl Window {
    /// Takes the middle of a page, so that known messages lie outside the range too.
    pub fn from_page(page: &Value) -> Option<Self> {
        let known = Vec::from_iter(BTreeSet::from_iter(list_times(page)));
        let at = known.len().checked_sub(3)? / 2;
        let (start, middle, end) = (known[at], known[at + 1], known[at + 2]);
        Some(Self { start, middle, end, has_earlier: at > 0, has_later: at + 3 < known.len() })
    }

    pub fn evaluate_bounds(&self, page: &Value) -> String {
        let found = list_times(page);
        let can_trust_absence = is_complete(page) && found.contains(&self.middle);
        let bound = |edge, is_crossed, has_beyond| match found.contains(edge) {
            _ if is_crossed => "ignored",
            true if has_beyond => "inclusive",
            true => "inclusive or ignored (no message is known beyond it)",
            false if can_trust_absence => "exclusive",
            false => "could not tell (the page was incomplete)",
        };
        format!(
            "`startTime` {}; `endTime` {}",
            bound(&self.start, found.iter().any(|time| *time < self.start), self.has_earlier),
            bound(&self.end, found.iter().any(|time| *time > self.end), self.has_later),
        )
    }
}

/// Compares a space's `lastActiveTimestamp` with the first page of its messages.
pub fn evaluate_activity(space: &Value, page: &Read) -> Verdict {
    let page = get_data(page)?;
    let found = list_times(page);
    let has_newest = page["omittedContent"].is_null()
        && (is_complete(page) || found.is_sorted_by(|one, next| one >= next));
    let verdict = match (parse_time(&space["lastActiveTimestamp"]), found.iter().max()) {
        (_, None) => "could not tell: the space showed no message",
        (None, _) => "absent or not a time, though the space has messages",
        _ if !has_newest => "could not tell: the page may not hold the newest message",
        (Some(active), Some(newest)) if active == *newest => "matches the newest message",
        (Some(active), Some(newest)) if active.as_second() == newest.as_second() => {
            "matches the newest message only to the second"
        }
        (Some(active), Some(newest)) if active < *newest => "earlier than the newest message",
        _ => "later than the newest message",
    };
    Ok(verdict.to_owned())
}
