//! Approval requests and the validation of their answers.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use super::tool_error::ToolError;
use crate::model::proto_json::compute_fingerprint;

#[derive(Default)]
pub(super) struct ApprovalState {
    pub required_tools: HashSet<String>,
    /// The tools whose approval requests offer `ALLOW_TOOL_ALWAYS`.
    pub allow_always_tools: HashSet<String>,
    /// The (user index, tool) pairs for which `ALLOW_TOOL_ALWAYS` was chosen.
    always_allowed: HashSet<(usize, String)>,
    /// The call fingerprint for each unanswered `requestState`.
    pending_calls: HashMap<String, String>,
    request_count: u64,
}

impl ApprovalState {
    pub fn is_required(&self, caller: usize, tool: &str) -> bool {
        self.required_tools.contains(tool)
            && !self.always_allowed.contains(&(caller, tool.to_owned()))
    }

    /// Returns an approval request or an error result, or `None` if `params` approves the call.
    pub fn intercept_call(&mut self, caller: usize, tool: &str, params: &Value) -> Option<Value> {
        let call_fingerprint = compute_fingerprint(&(caller, tool, &params["arguments"]));
        let state = params["requestState"].as_str();
        let Some(pending_call) = state.and_then(|state| self.pending_calls.remove(state)) else {
            return Some(self.build_approval_request(tool, call_fingerprint, &params["arguments"]));
        };
        let error = match params["inputResponses"]["approval_choice"]["content"]["approval_choice"]
            .as_str()
        {
            _ if pending_call != call_fingerprint => {
                ToolError::invalid_argument("requestState belongs to another call.")
            }
            Some("ALLOW_ONCE") => return None,
            Some("ALLOW_TOOL_ALWAYS") if self.allow_always_tools.contains(tool) => {
                self.always_allowed.insert((caller, tool.to_owned()));
                return None;
            }
            Some("DENY_ONCE") => ToolError::denied_by_user(),
            _ => ToolError::invalid_argument("The answer is not one of the choices."),
        };
        Some(error.into_result())
    }

    fn build_approval_request(
        &mut self,
        tool: &str,
        call_fingerprint: String,
        arguments: &Value,
    ) -> Value {
        self.request_count += 1;
        let state = format!("approval-{}", self.request_count);
        self.pending_calls.insert(state.clone(), call_fingerprint);

        let message =
            match (arguments["messageText"].as_str(), arguments["conversationId"].as_str()) {
                (Some(text), Some(conversation)) => format!("Post in {conversation}:\n\n{text}"),
                _ => format!("Run `{tool}` with `{arguments}`."),
            };
        let choice_count = if self.allow_always_tools.contains(tool) { 3 } else { 2 };
        json!({
            "resultType": "input_required",
            "requestState": state,
            "inputRequests": {"approval_choice": {"method": "elicitation/create", "params": {
                "mode": "form",
                "message": message,
                "requestedSchema": {"type": "object", "required": ["approval_choice"], "properties": {
                    "approval_choice": {
                        "type": "string",
                        "title": format!("Allow {tool}?"),
                        "enum": (["ALLOW_ONCE", "DENY_ONCE", "ALLOW_TOOL_ALWAYS"][..choice_count]),
                        "enumNames": (["Allow once", "Deny", "Always allow"][..choice_count]),
                    },
                }},
            }}},
        })
    }
}
