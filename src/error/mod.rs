//! The public [`Error`], and the path to it from a failed HTTP attempt:
//! [`AttemptError`] → [`classify_error`] → [`ClassifiedError`] → [`Error`].

mod attempt;
mod classify;
mod details;
pub(crate) mod hints;
mod kind;
pub(crate) mod patterns;
mod public;
pub(crate) mod redact;
pub(crate) mod service;
pub(crate) mod status;

pub(crate) use self::{
    attempt::{AttemptError, describe_root_cause},
    classify::{ClassifiedError, classify_error},
    kind::{Cause, ExecutionStatus},
    public::{BoxError, Context},
    service::ServiceError,
};
pub use self::{
    kind::ErrorKind,
    public::{Error, Result},
};
