//! Errors for a program's own mocks, which only the client can otherwise build.

use crate::{
    approval::ApprovalRequest,
    error::{Error, ErrorKind},
    execution,
};

/// An error of a write whose response was lost, so that
/// [`may_have_been_applied`](Error::may_have_been_applied) is true.
///
/// ```
/// let error = chatmcp::testing::build_unknown_outcome_error("send_message");
/// assert!(error.may_have_been_applied());
/// assert_eq!(error.tool(), Some("send_message"));
/// ```
pub fn build_unknown_outcome_error(tool: &str) -> Error {
    Error::new(ErrorKind::Unavailable, "the response was lost")
        .with_tool(tool)
        .with_may_have_been_applied(true)
}

/// The error of a call that needs the approval `request`, and has no approver.
///
/// ```
/// use chatmcp::{ApprovalChoice, ApprovalRequest, ErrorKind, testing};
///
/// let request = ApprovalRequest::new("send_message", [ApprovalChoice::new("ALLOW_ONCE", "Allow")]);
/// let error = testing::build_approval_required_error(request.clone());
/// assert_eq!((error.kind(), error.approval_request()), (ErrorKind::ApprovalRequired, Some(&request)));
/// ```
pub fn build_approval_required_error(request: ApprovalRequest) -> Error {
    let tool = request.tool.clone();
    execution::build_approval_required_error(request).with_tool(&tool)
}
