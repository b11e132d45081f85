//! The server's own list of tools, and how it differs from what the crate models.

use std::fmt;

use serde_json::Value;

use super::{catalog, declaration::Argument};
use crate::{error::redact::sanitize_line, model::proto_json::response};

response! {
    /// A tool as the server describes it.
    pub struct ToolInfo {
        /// The tool's name.
        pub name as "name": String,
        /// What it does, written for a language model.
        pub description as "description": String,
        /// The JSON Schema of its arguments.
        pub input_schema as "inputSchema": Option<Value>,
        /// The JSON Schema of its result.
        pub output_schema as "outputSchema": Option<Value>,
    }
}

/// A difference between the server's tools and the ones that this crate models.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Drift {
    /// The server has a tool that the crate does not model.
    NewTool(String),
    /// The server does not list a tool that the crate models.
    MissingTool(String),
    /// The server takes an argument that the crate does not model, given as `tool.argument`.
    NewArgument(String),
    /// The server does not list an argument that the crate models, given as `tool.argument`.
    MissingArgument(String),
}

impl Drift {
    /// Compares the result of [`list_tools`](crate::Client::list_tools) with this crate, by the
    /// names of tools and arguments.
    pub fn find(listed: &[ToolInfo]) -> Vec<Self> {
        let mut drift = Vec::new();
        for known in catalog::TOOLS {
            let Some(tool) = listed.iter().find(|tool| tool.name == known.name) else {
                drift.push(Self::MissingTool(known.name.to_owned()));
                continue;
            };
            let root = tool.input_schema.as_ref().unwrap_or(&Value::Null);
            compare_arguments(known.name, known.arguments, root, root, &mut drift);
        }
        let new = listed.iter().filter(|tool| catalog::find(&tool.name).is_none());
        drift.extend(new.map(|tool| Self::NewTool(tool.name.clone())));
        drift
    }
}

/// Compares the object at `path` with its schema, and goes into the objects that both sides have.
fn compare_arguments(
    path: &str,
    modelled: &[Argument],
    schema: &Value,
    root: &Value,
    drift: &mut Vec<Drift>,
) {
    let target = schema["$ref"].as_str().and_then(|to| root.pointer(to.strip_prefix('#')?));
    let offered = &target.unwrap_or(schema)["properties"];
    let new = offered.as_object().into_iter().flat_map(|properties| properties.keys());
    let new = new.filter(|name| modelled.iter().all(|argument| argument.name != *name));
    drift.extend(new.map(|name| Drift::NewArgument(format!("{path}.{name}"))));
    for argument in modelled {
        let path = format!("{path}.{}", argument.name);
        match offered.get(argument.name) {
            None => drift.push(Drift::MissingArgument(path)),
            Some(_) if argument.fields().is_empty() => {}
            Some(schema) => compare_arguments(&path, argument.fields(), schema, root, drift),
        }
    }
}

impl fmt::Display for Drift {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (what, name) = match self {
            Self::NewTool(name) => ("tool not modelled", name),
            Self::MissingTool(name) => ("tool not offered", name),
            Self::NewArgument(name) => ("argument not modelled", name),
            Self::MissingArgument(name) => ("argument not offered", name),
        };
        write!(f, "{what}: {}", sanitize_line(name))
    }
}
