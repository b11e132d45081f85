//! A call to any tool, with JSON in and out.

use serde::{Serialize, Serializer};
use serde_json::Value;

use super::{Effect, Quota, Tool, catalog, rules::require};
use crate::{
    error::Result,
    model::{ConversationId, MessageId, ThreadId},
};

/// The request behind [`Client::call_tool`](crate::Client::call_tool).
#[derive(Clone, Debug, PartialEq)]
pub struct RawRequest {
    name: String,
    arguments: Value,
}

impl RawRequest {
    /// The arguments are a JSON object, sent as it is. `null` stands for an empty one.
    pub fn new(name: impl Into<String>, arguments: Value) -> Self {
        let arguments = if arguments.is_null() { serde_json::json!({}) } else { arguments };
        Self { name: name.into(), arguments }
    }

    /// The arguments, as they are sent.
    pub fn arguments(&self) -> &Value {
        &self.arguments
    }
}

impl Serialize for RawRequest {
    fn serialize<S: Serializer>(&self, json: S) -> Result<S::Ok, S::Error> {
        self.arguments.serialize(json)
    }
}

impl Tool for RawRequest {
    type Response = Value;

    fn name(&self) -> &str {
        &self.name
    }

    fn effect(&self) -> Effect {
        catalog::get_effect(&self.name, self).unwrap_or(Effect::Write)
    }

    fn quota(&self) -> Quota {
        catalog::find(&self.name).map_or(Quota::Write, |tool| tool.quota)
    }

    fn scopes(&self) -> Vec<&'static str> {
        catalog::list_scopes(&self.name, &self.arguments)
    }

    fn conversation(&self) -> Option<ConversationId> {
        let text_at = |path| self.arguments.pointer(path)?.as_str();
        if let Some(id) = text_at("/conversationId").or(text_at("/searchParameters/conversationId"))
        {
            return id.parse().ok();
        }
        match text_at("/threadId") {
            Some(id) => id.parse::<ThreadId>().ok()?.conversation(),
            None => text_at("/messageId")?.parse::<MessageId>().ok()?.conversation(),
        }
    }

    fn validate(&self) -> Result<()> {
        require(!self.name.trim().is_empty(), "name", "must not be blank")?;
        require(self.arguments.is_object(), "arguments", "must be a JSON object")
    }

    fn from_prose(prose: Value) -> Option<Value> {
        Some(prose)
    }

    fn get_posted_id(response: &Value) -> Option<MessageId> {
        response["message"]["messageId"].as_str().map(MessageId::unchecked)
    }
}
