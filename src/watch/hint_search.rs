//! The searches whose hits are hints of activity. No I/O.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::position::Position;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum SearchKind {
    /// Finds direct messages and group chats, which cannot be listed.
    Chats,
    /// Stands in for an incomplete list of spaces.
    Spaces,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct HintSearch {
    pub position: Position,
    /// The watermark after the last complete search. A conversation that a hit reveals starts here,
    /// because it may have earlier messages that search leaves out.
    pub completed_watermark: Option<Timestamp>,
}

impl HintSearch {
    pub fn new(position: Position) -> Self {
        Self { completed_watermark: position.watermark, position }
    }
}
