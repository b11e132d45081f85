//! An MCP host, built on rmcp's client, that starts `chatmcp serve` against a fake.

use std::{process::Stdio, sync::Mutex, time::Duration};

use rmcp::{
    ClientHandler, ErrorData, RoleClient,
    model::{
        CallToolRequestParams, ClientConfig, ElicitRequestParams, ElicitResult, ProtocolVersion,
    },
    service::{ClientLifecycleMode, ClientServiceExt, RequestContext, RunningService},
};
use serde_json::{Value, from_value, json};
use tempfile::TempDir;
use tokio::process::{Child, Command};

use crate::support::*;

pub const ALLOW_SEND: [&str; 2] = ["--allow", "send_message"];

#[derive(Clone, Copy, PartialEq)]
pub enum Protocol {
    /// The server asks with a request of its own.
    Legacy,
    /// 2026-07-28: the server ends the request to ask, and the host repeats it.
    Current,
}

pub const PROTOCOLS: [Protocol; 2] = [Protocol::Legacy, Protocol::Current];

pub struct Host {
    pub capabilities: Value,
    /// The user's responses: `decline`, `cancel`, `error` or a choice. The last one repeats.
    pub responses: Vec<&'static str>,
    pub answer_delay: Duration,
    forms: Mutex<Vec<Value>>,
}

impl Host {
    pub fn with_responses(responses: &[&'static str]) -> Self {
        Self {
            capabilities: json!({"elicitation": {"form": {}}}),
            responses: responses.to_vec(),
            answer_delay: Duration::ZERO,
            forms: Mutex::default(),
        }
    }

    pub fn without_elicitation() -> Self {
        Self { capabilities: json!({}), ..Self::with_responses(&["error"]) }
    }

    pub fn with_answer_delay(self, answer_delay: Duration) -> Self {
        Self { answer_delay, ..self }
    }

    /// Starts a server that is signed in to the fixture's fake as Dana.
    pub async fn connect(
        self,
        fixture: &Fixture,
        protocol: Protocol,
        flags: &[&str],
    ) -> Connection {
        let token = fixture.fake.access_token(&fixture.dana);
        let variables =
            [("CHATMCP_ENDPOINT", fixture.fake.endpoint()), ("CHATMCP_ACCESS_TOKEN", token)];
        self.connect_with(&variables, protocol, flags).await
    }

    pub async fn connect_with(
        self,
        variables: &[(&str, String)],
        protocol: Protocol,
        flags: &[&str],
    ) -> Connection {
        let home = TempDir::new().unwrap();
        let mut command = Command::from(build_cli_command("serve", home.path()));
        command.args(flags).envs(variables.iter().cloned()).stdin(Stdio::piped());
        let mut child = command.kill_on_drop(true).spawn().unwrap();

        let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
        let lifecycle = match protocol {
            Protocol::Legacy => ClientLifecycleMode::Initialize,
            Protocol::Current => ClientLifecycleMode::Discover { preferred_versions },
        };
        let transport = (child.stdout.take().unwrap(), child.stdin.take().unwrap());
        let client = self.serve_with_lifecycle(transport, lifecycle).await.unwrap();
        Connection { client, home, child }
    }
}

impl ClientHandler for Host {
    fn get_info(&self) -> ClientConfig {
        let mut info = ClientConfig::default();
        info.protocol_version = ProtocolVersion::V_2025_11_25;
        info.capabilities = from_value(self.capabilities.clone()).unwrap();
        info
    }

    async fn create_elicitation(
        &self,
        request: ElicitRequestParams,
        _: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        let index = self.forms.lock().unwrap().len().min(self.responses.len() - 1);
        self.forms.lock().unwrap().push(json!(request));
        tokio::time::sleep(self.answer_delay).await;

        let result = match self.responses[index] {
            "error" => return Err(ErrorData::internal_error("no dialog", None)),
            action @ ("decline" | "cancel") => json!({"action": action}),
            choice => json!({"action": "accept", "content": {"choice": choice}}),
        };
        Ok(from_value(result).unwrap())
    }
}

/// The server is killed when this is dropped.
pub struct Connection {
    pub client: RunningService<RoleClient, Host>,
    pub home: TempDir,
    pub child: Child,
}

impl Connection {
    /// Returns the result's text, as `Err` if the result has `isError`.
    pub async fn call_tool(&self, call: CallToolRequestParams) -> Result<String, String> {
        let result = json!(self.client.call_tool(call).await.unwrap());
        let text = result["content"][0]["text"].as_str().unwrap().to_owned();
        if result["isError"] == true { Err(text) } else { Ok(text) }
    }

    pub async fn list_tool_names(&self) -> Vec<String> {
        let tools = self.client.list_all_tools().await.unwrap();
        tools.into_iter().map(|tool| tool.name.into()).collect()
    }

    /// The parameters of each elicitation so far.
    pub fn get_forms(&self) -> Vec<Value> {
        self.client.service().forms.lock().unwrap().clone()
    }
}

pub fn build_call(tool: &str, arguments: Value) -> CallToolRequestParams {
    from_value(json!({"name": tool, "arguments": arguments})).unwrap()
}

pub fn build_send_call(text: &str) -> CallToolRequestParams {
    build_call("send_message", json!({"conversationId": "Ops", "messageText": text}))
}

pub fn build_list_call() -> CallToolRequestParams {
    build_call("list_messages", json!({"conversationId": "Ops"}))
}

pub async fn wait_until(condition: impl Fn() -> bool) {
    let poll = async {
        while !condition() {
            tokio::time::sleep(ms(10)).await;
        }
    };
    tokio::time::timeout(ms(20_000), poll).await.unwrap();
}
