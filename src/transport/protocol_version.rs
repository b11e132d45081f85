//! Negotiates the MCP protocol version.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use crate::error::{
    Cause, ClassifiedError,
    service::{INVALID_REQUEST, MISSING_CAPABILITY, SERVER_ERROR, UNSUPPORTED_VERSION},
};

/// The versions, in order of preference. All but the first are legacy versions, with no `_meta`.
const VERSIONS: [&str; 4] = ["2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26"];
const UNCONFIRMED: u8 = u8::MAX;

/// An index into [`VERSIONS`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ProtocolVersion(u8);

impl ProtocolVersion {
    /// The only version that can respond to a request for input.
    pub const CURRENT: Self = Self(0);
    pub const LEGACY: Self = Self(1);

    pub const fn as_str(self) -> &'static str {
        VERSIONS[self.0 as usize]
    }
}

/// Remembers the version that the server last accepted.
pub(crate) struct VersionNegotiator {
    pub is_legacy_only: bool,
    confirmed: AtomicU8,
}

impl VersionNegotiator {
    pub fn new(is_legacy_only: bool) -> Self {
        Self { is_legacy_only, confirmed: AtomicU8::new(UNCONFIRMED) }
    }

    pub fn select_version(&self) -> ProtocolVersion {
        match self.confirmed.load(Relaxed) {
            UNCONFIRMED if self.is_legacy_only => ProtocolVersion::LEGACY,
            UNCONFIRMED => ProtocolVersion::CURRENT,
            confirmed => ProtocolVersion(confirmed),
        }
    }

    pub fn confirm_version(&self, version: ProtocolVersion) {
        self.confirmed.store(version.0, Relaxed);
    }

    /// The version to retry with, if `error` may be a rejection of the version that was `sent`.
    pub fn select_fallback(
        &self,
        sent: ProtocolVersion,
        error: &ClassifiedError,
    ) -> Option<ProtocolVersion> {
        // Under HTTP 200, the same codes can come after the tool has run.
        let service_error =
            error.service_error.as_ref().filter(|it| it.http_status == Some(400))?;

        let is_current = sent == ProtocolVersion::CURRENT;
        match service_error.code? {
            UNSUPPORTED_VERSION => {
                let supported = &service_error.supported_versions;
                let mut allowed = (0..).zip(VERSIONS).skip(self.is_legacy_only.into());
                let (index, _) = allowed.find(|(_, name)| supported.iter().any(|it| it == name))?;
                Some(ProtocolVersion(index))
            }
            // Approvals need the current version, even if a legacy one worked for other calls.
            MISSING_CAPABILITY if !is_current && !self.is_legacy_only => {
                Some(ProtocolVersion::CURRENT)
            }
            // The official 1.x SDKs return these codes for a version that they do not know.
            INVALID_REQUEST | SERVER_ERROR if is_current => {
                let is_confirmed = self.confirmed.load(Relaxed) == sent.0;
                let cause = error.cause();
                let may_be_version = matches!(cause, None | Some(Cause::ProtocolVersion));
                (may_be_version && !is_confirmed).then_some(ProtocolVersion::LEGACY)
            }
            _ => None,
        }
    }
}
