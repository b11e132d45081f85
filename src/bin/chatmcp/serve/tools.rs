//! Decides which tools a host is offered, and describes them.

use chatmcp::{
    Client, ConversationId,
    agent::{ToolDefinition, Toolkit},
    scope,
};
use serde_json::{Value, json};

use super::Args;
use crate::Result;

/// The default sign-in lacks this read's scope, so it is offered only with `--allow`.
const SETTINGS_TOOL: &str = "get_notification_settings";

pub struct Catalog {
    reads: Vec<ToolDefinition>,
    writes: Vec<ToolDefinition>,
    confirms_writes: bool,
}

impl Catalog {
    /// Needs no sign-in and no request, so that the handshake is answered at once.
    pub fn new(args: &Args) -> Result<Self> {
        let mut kit = Toolkit::new(Client::builder().build()?);
        if !args.only_in.is_empty() {
            // The restriction removes `create_conversation`, whatever the conversations are.
            kit = kit.only_in(Vec::<ConversationId>::new());
        }
        let mut reads = kit.tools();
        let mut writes = kit.allow(&args.allow).map_err(|it| format!("--allow: {it}"))?.tools();
        writes.retain(|tool| !reads.contains(tool));
        reads.retain(|tool| tool.name != SETTINGS_TOOL || args.allow.contains(&tool.name));

        let catalog = Self { reads, writes, confirms_writes: !args.no_confirm };
        match args.allow.iter().find(|name| !catalog.is_read(name) && !catalog.is_write(name)) {
            Some(name) => Err(format!("--allow {name} cannot be combined with --only-in").into()),
            None => Ok(catalog),
        }
    }

    /// Returns MCP's description of each tool that this host may call.
    pub fn describe_tools(&self, can_ask: bool) -> Vec<Value> {
        let writes = self.writes.iter().filter(|_| can_ask || !self.confirms_writes);
        let describe = |tool: &ToolDefinition| {
            json!({
                "name": tool.name,
                "description": tool.description,
                "inputSchema": tool.parameters,
                "annotations": self.build_annotations(&tool.name),
            })
        };
        self.reads.iter().chain(writes).map(describe).collect()
    }

    /// Says why one of Chat's tools is not offered to this host. `None` if it is offered.
    pub fn explain_absence(&self, name: &str, can_ask: bool) -> Option<String> {
        if !self.is_read(name) && !self.is_write(name) {
            return Some(format!(
                "this tool is not offered. The user can add `--allow {name}` to `chatmcp serve`."
            ));
        }
        (self.is_write(name) && self.confirms_writes && !can_ask).then(|| {
            "this host cannot ask the user to confirm a write. The user can add `--no-confirm` to \
             `chatmcp serve`, which leaves the confirmation to the host's own prompt."
                .to_owned()
        })
    }

    pub fn is_write(&self, name: &str) -> bool {
        self.writes.iter().any(|tool| tool.name == name)
    }

    fn is_read(&self, name: &str) -> bool {
        self.reads.iter().any(|tool| tool.name == name)
    }

    /// A hint that Google is not known to give is left out, so the host assumes the worst case.
    fn build_annotations(&self, name: &str) -> Value {
        match name {
            "send_message" | "add_reaction" => json!({
                "readOnlyHint": false,
                "destructiveHint": false,
                "idempotentHint": name == "add_reaction",
            }),
            _ => json!({"readOnlyHint": self.is_read(name)}),
        }
    }
}

pub fn is_chat_tool(name: &str) -> bool {
    scope::get_required_scopes([name]).is_ok()
}
