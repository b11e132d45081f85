//! Whether a list lacks results.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Completeness {
    /// The server said that it withheld results.
    #[serde(rename = "withheld")]
    pub is_withheld: bool,
    /// The only page was full and had no token, in a list that the server may truncate that way.
    #[serde(rename = "truncated")]
    pub is_truncated: bool,
}

impl Completeness {
    pub fn is_incomplete(self) -> bool {
        self.is_withheld || self.is_truncated
    }
}
