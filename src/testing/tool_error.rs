//! Tool errors and their JSON representations.

use serde_json::{Value, json};

use crate::error::status;

pub(super) struct ToolError {
    code: u16,
    status: Option<&'static str>,
    message: String,
    reason: Option<&'static str>,
}

impl ToolError {
    pub fn new(code: u16, message: impl ToString) -> Self {
        Self { code, status: None, message: message.to_string(), reason: None }
    }

    pub fn invalid_argument(message: impl ToString) -> Self {
        Self::new(400, message)
    }

    pub fn already_exists(message: impl ToString) -> Self {
        Self { status: Some("ALREADY_EXISTS"), ..Self::new(409, message) }
    }

    pub fn failed_precondition(message: impl ToString) -> Self {
        Self { status: Some("FAILED_PRECONDITION"), ..Self::new(400, message) }
    }

    pub fn denied_by_user() -> Self {
        Self { reason: Some("UserDeniedAction"), ..Self::new(403, "The user denied this action.") }
    }

    pub fn into_result(self) -> Value {
        let build_error_info =
            |reason| json!({"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": reason});
        let mut error = json!({"code": self.code, "details": Vec::from_iter(self.reason.map(build_error_info))});
        if let Some(status) = self.status {
            error["status"] = status.into();
        }
        json!({
            "content": [{"type": "text", "text": self.message}],
            "isError": true,
            "_meta": {"google.com/error": error},
        })
    }

    /// Serializes the error as a `google.rpc.Status`.
    pub fn into_status(self) -> Value {
        json!({"code": status::find_code(self.code), "message": self.message})
    }
}
