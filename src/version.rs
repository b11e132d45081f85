//! The version number in stored data.

use serde::{Deserialize, Serialize};

/// Serialises as `N`, and deserialises only from `OLDEST` to `N`.
///
/// A change to what is stored needs a new version, and a way to read the old one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "u32", into = "u32")]
pub(crate) struct Version<const N: u32, const OLDEST: u32 = N>;

impl<const N: u32, const OLDEST: u32> From<Version<N, OLDEST>> for u32 {
    fn from(_: Version<N, OLDEST>) -> Self {
        N
    }
}

impl<const N: u32, const OLDEST: u32> TryFrom<u32> for Version<N, OLDEST> {
    type Error = String;

    fn try_from(version: u32) -> Result<Self, String> {
        let unknown =
            || format!("format version {version} is not one that this release of chatmcp reads");
        (OLDEST..=N).contains(&version).then_some(Self).ok_or_else(unknown)
    }
}
