//! A JSON-RPC request, as headers and a body.

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::{ACCEPT, ACCEPT_ENCODING, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use serde::Serialize;
use serde_json::{Value, json, value::RawValue};

use super::{Application, ProtocolVersion};

/// The `_meta` of each request in the current protocol version.
pub(super) fn build_meta(application: Option<&Application>) -> Option<Box<RawValue>> {
    let (name, version) = match application {
        Some(Application { name, version }) => (name.as_str(), version.as_str()),
        None => ("chatmcp", env!("CARGO_PKG_VERSION")),
    };
    serde_json::value::to_raw_value(&json!({
        "io.modelcontextprotocol/protocolVersion": ProtocolVersion::CURRENT.as_str(),
        "io.modelcontextprotocol/clientInfo": {"name": name, "version": version},
        "io.modelcontextprotocol/clientCapabilities": {"elicitation": {"form": {}}},
    }))
    .ok()
}

#[derive(Clone, Copy, Serialize)]
#[serde(untagged)]
pub(crate) enum Method<'a> {
    CallTool {
        name: &'a str,
        arguments: &'a RawValue,
    },
    ListTools {
        #[serde(skip_serializing_if = "Option::is_none")]
        cursor: Option<&'a str>,
    },
}

/// The parameters that a call adds after an `input_required` result.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Continuation {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request_state: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_responses: Option<Value>,
}

#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    pub method: Method<'a>,
    pub continuation: Option<&'a Continuation>,
    pub version: ProtocolVersion,
}

impl<'a> Method<'a> {
    fn get_rpc_name(self) -> &'static str {
        match self {
            Self::CallTool { .. } => "tools/call",
            Self::ListTools { .. } => "tools/list",
        }
    }

    pub fn parse_arguments(self) -> Value {
        match self {
            Self::CallTool { arguments, .. } => {
                serde_json::from_str(arguments.get()).unwrap_or_default()
            }
            Self::ListTools { .. } => Value::Null,
        }
    }

    /// The name in errors and traces.
    pub fn get_label(self) -> &'a str {
        match self {
            Self::CallTool { name, .. } => name,
            Self::ListTools { .. } => self.get_rpc_name(),
        }
    }
}

impl Request<'_> {
    pub(super) fn add_headers(self, headers: &mut HeaderMap) {
        const MEDIA_TYPES: &str = "application/json, text/event-stream";
        const VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
        const METHOD: HeaderName = HeaderName::from_static("mcp-method");
        const NAME: HeaderName = HeaderName::from_static("mcp-name");

        headers.insert(CONTENT_TYPE, const { HeaderValue::from_static("application/json") });
        headers.insert(ACCEPT, const { HeaderValue::from_static(MEDIA_TYPES) });
        headers.insert(ACCEPT_ENCODING, const { HeaderValue::from_static("gzip") });
        headers.insert(VERSION, HeaderValue::from_static(self.version.as_str()));
        if self.version == ProtocolVersion::CURRENT {
            headers.insert(METHOD, HeaderValue::from_static(self.method.get_rpc_name()));
            if let Method::CallTool { name, .. } = self.method {
                headers.extend(encode_name_header(name).map(|name| (NAME, name)));
            }
        }
    }

    pub(super) fn encode_body(self, id: u64, meta: Option<&RawValue>) -> String {
        #[derive(Serialize)]
        struct Params<'a> {
            #[serde(flatten)]
            method: Method<'a>,
            #[serde(flatten)]
            continuation: Option<&'a Continuation>,
            #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
            meta: Option<&'a RawValue>,
        }

        let Self { method, continuation, version } = self;
        let meta = meta.filter(|_| version == ProtocolVersion::CURRENT);
        let params = Params { method, continuation, meta };
        // Strings and JSON values always serialise.
        let params = serde_json::to_string(&params).unwrap_or_default();
        let method = method.get_rpc_name();
        format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"{method}","params":{params}}}"#)
    }
}

/// A tool's name as a header value. A name that is not header-safe gets MCP's Base64 form.
fn encode_name_header(name: &str) -> Option<HeaderValue> {
    if name.bytes().all(|byte| byte.is_ascii_graphic()) && !name.starts_with("=?base64?") {
        return HeaderValue::from_str(name).ok();
    }
    format!("=?base64?{}?=", BASE64_STANDARD.encode(name)).try_into().ok()
}
