//! Fault injection.

use std::{
    collections::{HashMap, VecDeque},
    time::Duration,
};

/// A fault to inject into one request. See [`FakeChat::script`](super::FakeChat::script).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// No fault. Use it to skip a request in a script.
    None,
    /// The call is executed, and its response is delayed by this duration.
    Latency(Duration),
    /// HTTP 429 with this retry delay. The call is not executed.
    Throttle(Duration),
    /// This HTTP status. The call is not executed.
    Status(u16),
    /// HTTP 200, with this status inside an `isError` result. The call is not executed.
    ToolStatus(u16),
    /// The caller's access token expires, so this request gets HTTP 401.
    ExpiredToken,
    /// A list returns an empty page with a valid next page token.
    EmptyPage,
    /// A list returns a page token whose page has the same next page token.
    LoopingToken,
    /// A list returns its page with `omittedContent` set.
    Withhold,
    /// The connection is closed before the call is executed.
    Dropped,
    /// The call is executed, and then the connection is closed.
    AppliedThenDropped,
}

#[derive(Default)]
pub(super) struct FaultInjector {
    pub script: VecDeque<Fault>,
    pub scripts_by_tool: HashMap<String, VecDeque<Fault>>,
    pub random: Option<(f64, fastrand::Rng, Vec<Fault>)>,
    /// The number of requests remaining before a random fault may be `ExpiredToken` again.
    expiry_cooldown: u32,
}

impl FaultInjector {
    pub fn next_fault(&mut self, tool: &str) -> Fault {
        let pick_random_fault = || {
            let (probability, rng, faults) = self.random.as_mut()?;
            let fault =
                (rng.f64() < *probability).then(|| rng.choice(faults.iter().copied()))??;
            // The client treats a 401 for a fresh token as permanent, so expiries are spaced out.
            (fault != Fault::ExpiredToken || self.expiry_cooldown == 0).then_some(fault)
        };
        let tool_fault = self.scripts_by_tool.get_mut(tool).and_then(VecDeque::pop_front);
        let fault = tool_fault
            .or_else(|| self.script.pop_front())
            .or_else(pick_random_fault)
            .unwrap_or(Fault::None);
        self.expiry_cooldown =
            if fault == Fault::ExpiredToken { 10 } else { self.expiry_cooldown.saturating_sub(1) };
        fault
    }
}
