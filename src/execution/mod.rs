//! Runs one operation. It never imports `Client`.
//!
//! ```text
//! down: execute -> run_approval_rounds -> send_with_retries -> admit_request -> Transport::send
//! up:   AttemptError -> classify_error -> decide_retry -> build_error -> Error
//! ```

mod admission;
mod context;
mod deadline;
mod elicitation;
mod observer;
mod operation;
mod orchestrator;
pub(crate) mod send_ledger;

#[cfg(feature = "testing")]
pub(crate) use self::elicitation::build_approval_required_error;
#[cfg(feature = "agent")]
pub(crate) use self::elicitation::check_not_denied;
pub use self::observer::Attempt;
pub(crate) use self::{
    admission::get_token_user,
    context::{ExecutionContext, SharedState},
    elicitation::Approver,
    observer::Observers,
    operation::Operation,
    orchestrator::execute,
};
