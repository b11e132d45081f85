//! One call: its approvals, retries and observers.

mod approvals;
mod isolation;
mod observer;
mod protocol;
mod retries;
mod soak;
