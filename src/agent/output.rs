//! What a call returns.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{error::Error, model::User, version::Version};

/// The outcome of a model's call.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Output {
    /// The text to send to the model, whether or not the call failed.
    pub text: String,
    /// The failure, for your program. It may hold a hint or an approval's question, which are not
    /// for the model.
    pub error: Option<Error>,
    /// The `pageToken` that continues the list. `text` contains it too.
    pub next_page_token: Option<String>,
    /// The write that was described and not executed, under
    /// [`defer_writes`](super::Toolkit::defer_writes).
    pub pending_write: Option<PendingWrite>,
}

impl Output {
    pub(super) fn from_text(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

/// A write that a model has asked for, with every name resolved. See
/// [`confirm_writes`](super::Toolkit::confirm_writes) and
/// [`defer_writes`](super::Toolkit::defer_writes).
///
/// A `PendingWrite` is versioned serde data. It contains the text to send and is not signed, so
/// store it where only your server can read or change it. `Display` writes its description.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PendingWrite {
    pub(super) version: Version<2, 1>,
    /// The tool's name.
    pub tool: String,
    /// What will be done, with every argument, in lines that are safe to print at a terminal. It is
    /// plain text, so escape it for HTML.
    pub description: String,
    /// The arguments, as they will be sent.
    pub arguments: Value,
    /// The user who is to confirm it, if they could be identified. Another user's toolkit does not
    /// execute it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<User>,
    /// When it was described. A write never expires by itself, so compare this with your own limit.
    /// It is `None` in one that was stored as version 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub create_time: Option<Timestamp>,
    /// In `mark_as_read`, the time of the newest message that the description covers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) read_until: Option<Timestamp>,
}

impl fmt::Display for PendingWrite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.description)
    }
}
