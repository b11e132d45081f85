//! A client's rate settings, and which of them apply to a request.

use std::time::Duration;

use super::send_log::Limit;
use crate::{model::ConversationId, tools::Quota};

/// How fast a client and its clones may make requests.
///
/// The defaults are the Chat REST API's quotas. A job that fits in a quota's window never waits.
/// Lower the rates if several processes share one Cloud project.
///
/// No window of a minute or a second holds more than its rate. A delay that would pass the deadline
/// is an immediate [`RateLimited`](crate::ErrorKind::RateLimited), except for a call that the user
/// has just approved. A request that is never sent returns its slot, and those behind it move up.
/// While it waits it holds one, so a queue that is longer than the deadline rejects later calls of
/// any user.
///
/// ```
/// use chatmcp::{Client, Pacing};
///
/// let chat = Client::builder().pacing(Pacing::default().searches_per_minute(60)).build()?;
/// # Ok::<(), chatmcp::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pacing {
    searches: Option<u32>,
    reads: Option<u32>,
    writes: Option<u32>,
    reaction_writes: Option<u32>,
    membership_writes: Option<u32>,
    space_creations: Option<u32>,
    space_reads: Option<u32>,
    space_writes: Option<u32>,
}

impl Default for Pacing {
    fn default() -> Self {
        Self::off()
            .searches_per_minute(300)
            .reads_per_minute(3000)
            .writes_per_minute(3000)
            .reaction_writes_per_minute(600)
            .membership_writes_per_minute(300)
            .space_creations_per_minute(60)
            .space_reads_per_second(15)
            .space_writes_per_second(1)
    }
}

impl Pacing {
    /// No pacing. Setting a rate turns on that one alone.
    pub fn off() -> Self {
        Self {
            searches: None,
            reads: None,
            writes: None,
            reaction_writes: None,
            membership_writes: None,
            space_creations: None,
            space_reads: None,
            space_writes: None,
        }
    }

    /// Message searches. The default is 300.
    #[must_use]
    pub fn searches_per_minute(self, rate: u32) -> Self {
        Self { searches: Some(rate), ..self }
    }

    /// Other reads. The default is 3,000.
    #[must_use]
    pub fn reads_per_minute(self, rate: u32) -> Self {
        Self { reads: Some(rate), ..self }
    }

    /// Messages, and any write that has no rate of its own. The default is 3,000.
    #[must_use]
    pub fn writes_per_minute(self, rate: u32) -> Self {
        Self { writes: Some(rate), ..self }
    }

    /// Added reactions. The default is 600.
    #[must_use]
    pub fn reaction_writes_per_minute(self, rate: u32) -> Self {
        Self { reaction_writes: Some(rate), ..self }
    }

    /// Added, changed and removed members. The default is 300.
    #[must_use]
    pub fn membership_writes_per_minute(self, rate: u32) -> Self {
        Self { membership_writes: Some(rate), ..self }
    }

    /// Calls of `create_conversation`. The default is 60.
    #[must_use]
    pub fn space_creations_per_minute(self, rate: u32) -> Self {
        Self { space_creations: Some(rate), ..self }
    }

    /// Reads of any one conversation. The default is 15.
    #[must_use]
    pub fn space_reads_per_second(self, rate: u32) -> Self {
        Self { space_reads: Some(rate), ..self }
    }

    /// Messages, reactions and changes to members in any one conversation. The default is 1. A
    /// user's read state and notification settings are not part of a conversation, and do not count.
    #[must_use]
    pub fn space_writes_per_second(self, rate: u32) -> Self {
        Self { space_writes: Some(rate), ..self }
    }

    /// The project's limit and the conversation's, where they are set.
    pub(crate) fn get_limits(
        &self,
        quota: Quota,
        conversation: Option<&ConversationId>,
    ) -> Vec<Limit> {
        let space_reads = ("space_reads_per_second", self.space_reads);
        let space_writes = ("space_writes_per_second", self.space_writes);
        let (per_project, per_space) = match quota {
            Quota::Search => (("searches_per_minute", self.searches), space_reads),
            Quota::Read => (("reads_per_minute", self.reads), space_reads),
            Quota::Write => (("writes_per_minute", self.writes), space_writes),
            Quota::ReactionWrite => {
                (("reaction_writes_per_minute", self.reaction_writes), space_writes)
            }
            Quota::MembershipWrite => {
                (("membership_writes_per_minute", self.membership_writes), space_writes)
            }
            Quota::SpaceCreation => {
                (("space_creations_per_minute", self.space_creations), space_writes)
            }
        };

        let build_limit = |(setting, rate): (_, Option<u32>), conversation, seconds| {
            let window = Duration::from_secs(seconds);
            Some(Limit { setting, conversation, rate: rate? as usize, window })
        };
        let space_limit = conversation.and_then(|id| build_limit(per_space, Some(id.clone()), 1));
        build_limit(per_project, None, 60).into_iter().chain(space_limit).collect()
    }

    pub(crate) fn has_zero_rate(self) -> bool {
        [
            self.searches,
            self.reads,
            self.writes,
            self.reaction_writes,
            self.membership_writes,
            self.space_creations,
            self.space_reads,
            self.space_writes,
        ]
        .contains(&Some(0))
    }
}
