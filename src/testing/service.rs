//! Service state and the handling of one JSON-RPC request.

use std::{collections::HashSet, time::Duration};

use serde_json::{Value, json};

use super::{
    approvals::ApprovalState,
    behavior::ServerBehavior,
    fault::{Fault, FaultInjector},
    issuer::TokenIssuer,
    paging::{PagingState, RequestContext},
    quota::Quotas,
    reads::ReadTools,
    tool_error::ToolError,
    workspace::Workspace,
};
use crate::{
    model::User,
    tools::{
        SendMessageRequest,
        catalog::{self, AnyRequest},
        declaration::{Declaration, Declared},
        schema,
    },
};

/// A request that the fake received.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RecordedRequest {
    /// The tool name, or the JSON-RPC method if the request is not a tool call.
    pub tool: String,
    /// The tool's arguments, as they were sent.
    pub arguments: Value,
    /// The user that the access token belongs to, or `None` if the token was invalid.
    pub caller: Option<User>,
}

#[derive(Default)]
pub(super) struct Service {
    pub workspace: Workspace,
    pub paging: PagingState,
    pub approvals: ApprovalState,
    pub faults: FaultInjector,
    pub behavior: ServerBehavior,
    pub unavailable_tools: HashSet<String>,
    pub quotas: Quotas,
    pub latency: Duration,
    pub requests: Vec<RecordedRequest>,
    pub issuer: TokenIssuer,
}

impl Service {
    /// Returns the HTTP status and body. `is_v1self` is true for the `/mcp/v1self` path.
    pub fn handle_request(
        &mut self,
        request: &Value,
        token: &str,
        fault: Fault,
        is_v1self: bool,
    ) -> (u16, Value) {
        let (method, params) = (request["method"].as_str().unwrap_or_default(), &request["params"]);
        let tool = params["name"].as_str().unwrap_or(method);
        let authorization = self.issuer.get_authorization(token, &self.workspace);
        self.requests.push(RecordedRequest {
            tool: tool.to_owned(),
            arguments: params["arguments"].clone(),
            caller: authorization
                .as_ref()
                .map(|authorization| self.workspace.users[authorization.user].clone()),
        });

        let build_result = |status, result| {
            (status, json!({"jsonrpc": "2.0", "id": request["id"], "result": result}))
        };
        let build_error = |status, code, message| {
            (
                status,
                json!({"jsonrpc": "2.0", "id": request["id"], "error": {"code": code, "message": message}}),
            )
        };
        let build_unauthenticated_response = || {
            build_result(
                401,
                ToolError::new(401, "Request had invalid authentication credentials.")
                    .into_result(),
            )
        };
        let Some(authorization) = authorization else { return build_unauthenticated_response() };
        let caller = authorization.user;
        if let Err(message) = self.quotas.admit_request(self.workspace.get_time()) {
            return build_result(
                429,
                json!({"content": [{"type": "text", "text": message}], "isError": true}),
            );
        }
        let is_offered = |name: &str| {
            let is_hidden_by_endpoint = is_v1self && name == SendMessageRequest::TOOL.name;
            !is_hidden_by_endpoint && !self.unavailable_tools.contains(name)
        };
        match fault {
            Fault::ExpiredToken => {
                self.issuer.expire_token(token, caller);
                return build_unauthenticated_response();
            }
            Fault::Throttle(retry_delay) => {
                let delay = format!("{}s", retry_delay.as_secs_f64());
                let info = json!({"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay});
                let status = json!({"code": 429, "message": "Quota exceeded.", "status": "RESOURCE_EXHAUSTED", "details": [info]});
                return (429, json!({"error": status}));
            }
            Fault::Status(code) => {
                return (code, json!({"error": {"code": code, "message": "A scripted fault."}}));
            }
            Fault::ToolStatus(code) => {
                return build_result(200, ToolError::new(code, "A scripted fault.").into_result());
            }
            Fault::Dropped => return (200, Value::Null),
            _ if method == "tools/list" => {
                let tools =
                    catalog::TOOLS.iter().filter(|tool| is_offered(tool.name)).map(describe_tool);
                return build_result(200, json!({"tools": Vec::from_iter(tools)}));
            }
            _ if method != "tools/call" => return build_error(200, -32601, "Method not found."),
            _ => {}
        }
        if catalog::find(tool).is_none() || !is_offered(tool) {
            return build_error(200, -32602, "Unknown tool.");
        }

        if !catalog::list_scopes(tool, &params["arguments"])
            .iter()
            .all(|scope| authorization.has_scope(scope))
        {
            return build_result(
                403,
                ToolError::new(403, "Request had insufficient authentication scopes.")
                    .into_result(),
            );
        }
        if self.approvals.is_required(caller, tool) {
            let capabilities = &params["_meta"]["io.modelcontextprotocol/clientCapabilities"];
            // `v1self` never requests approval. The form of Google's response there is unknown, so
            // the fake returns the same error as for a client without the elicitation capability.
            if is_v1self || capabilities["elicitation"].is_null() {
                return build_error(400, -32021, "This call needs the elicitation capability.");
            }
            if let Some(approval_result) = self.approvals.intercept_call(caller, tool, params) {
                return build_result(200, approval_result);
            }
        }
        let context =
            RequestContext { caller, fault, message_count: self.workspace.messages.len() };
        let arguments = params.get("arguments").cloned().unwrap_or_else(|| json!({}));
        let data = self.execute_tool(context, tool, arguments);
        // Assigning the field avoids the two extra copies of `data` that `json!` would make.
        let (status, mut body) = build_result(200, Value::Null);
        body["result"] = data.map_or_else(ToolError::into_result, |data| {
            let mut success = json!({"content": [{"type": "text", "text": data.to_string()}]});
            success["structuredContent"] = data;
            success
        });
        (status, body)
    }

    fn execute_tool(
        &mut self,
        context: RequestContext,
        tool: &str,
        mut arguments: Value,
    ) -> Result<Value, ToolError> {
        // Google documents `hasAttachment` as in development, so the typed request omits it.
        let filters = arguments.get_mut("searchParameters").and_then(Value::as_object_mut);
        let has_attachment =
            filters.and_then(|filters| filters.remove("hasAttachment")) == Some(json!(true));

        let caller = context.caller;
        let mut reads = ReadTools {
            workspace: &self.workspace,
            paging: &mut self.paging,
            behavior: self.behavior,
        };
        match AnyRequest::parse(tool, &arguments).map_err(ToolError::invalid_argument)? {
            AnyRequest::SearchMessages(request) => {
                reads.search_messages(context, &request, has_attachment)
            }
            AnyRequest::ListMessages(request) => reads.list_messages(context, &request),
            AnyRequest::SearchConversations(request) => {
                reads.search_conversations(context, &request)
            }
            AnyRequest::ListMemberships(request) => reads.list_memberships(context, &request),
            AnyRequest::SendMessage(request) => self.workspace.send_message(caller, request),
            AnyRequest::MarkAsRead(request) => {
                let now = self.workspace.next_timestamp();
                Ok(self.workspace.mark_as_read(caller, &request, now))
            }
            AnyRequest::MarkAsUnread(request) => self.workspace.mark_as_unread(caller, &request),
            AnyRequest::UpdateNotificationSettings(request) => {
                self.workspace.update_settings(caller, &request)
            }
            AnyRequest::GetNotificationSettings(request) => {
                self.workspace.get_settings(caller, request.conversation_id(), request.thread_id())
            }
            AnyRequest::AddReaction(request) => self.workspace.add_reaction(caller, &request),
            AnyRequest::CreateConversation(request) => {
                self.workspace.create_conversation(caller, &request)
            }
            AnyRequest::AddMembership(request) => self.workspace.add_membership(caller, &request),
            AnyRequest::UpdateMembership(request) => {
                self.workspace.update_membership(caller, &request)
            }
            AnyRequest::RemoveMembership(request) => {
                self.workspace.remove_membership(caller, &request)
            }
            #[expect(unreachable_patterns, reason = "a new tool need not be served at once")]
            _ => Err(ToolError::new(501, "FakeChat does not serve this tool.")),
        }
    }
}

fn describe_tool(tool: &Declaration) -> Value {
    json!({"name": tool.name, "description": tool.about, "inputSchema": schema::build_object_schema(tool.arguments, false)})
}
