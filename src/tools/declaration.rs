//! Everything that is known about one of Chat's tools, apart from its rules.

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::{Effect, Quota, Tool, response_checks::is_non_default};
use crate::error::Error;

/// How a language model may write a conversation and a time.
pub(super) const CONVERSATION: &str = "Id, link, space name or person's email";
pub(super) const TIME: &str = "ISO 8601, today, yesterday or 3d ago. A day means its start";

/// The request of one of Chat's own tools. Its functions take JSON, so that they also apply to
/// `call_tool`.
pub(crate) trait Declared: Tool + DeserializeOwned {
    const TOOL: Declaration;

    /// The effect of a call with the arguments that `request` serialises as.
    fn get_effect(_request: &impl Serialize) -> Effect {
        Self::TOOL.effect
    }

    /// The scopes of a call with these arguments.
    fn list_scopes(arguments: &Value) -> Vec<&'static str> {
        let mut scopes = vec![Self::TOOL.scope];
        add_scopes(Self::TOOL.arguments, arguments, &mut scopes);
        scopes
    }

    /// Whether a call with these arguments may have had an effect, although the tool reported
    /// `error`.
    fn may_be_partly_applied(_arguments: &Value, _error: &Error) -> bool {
        false
    }
}

pub(crate) struct Declaration {
    pub name: &'static str,
    /// When to use the tool, written for a language model.
    #[cfg_attr(not(any(feature = "agent", feature = "testing")), expect(dead_code))]
    pub about: &'static str,
    pub effect: Effect,
    pub quota: Quota,
    /// The OAuth scope that every call needs.
    pub scope: &'static str,
    pub arguments: &'static [Argument],
}

#[derive(Clone, Copy)]
#[cfg_attr(not(any(feature = "agent", feature = "testing")), expect(dead_code))]
pub(crate) struct Argument {
    /// The argument's name in JSON.
    pub name: &'static str,
    pub kind: Kind,
    pub is_required: bool,
    /// Whether an error may show its value.
    pub is_public: bool,
    /// A further OAuth scope that setting it needs.
    pub scope: Option<&'static str>,
    /// A description for a language model, where the name is not enough.
    pub about: &'static str,
    /// Whether a language model's definition of the tool lists it. Each costs tokens in every turn.
    pub is_listed: bool,
}

#[derive(Clone, Copy)]
#[cfg_attr(not(any(feature = "agent", feature = "testing")), expect(dead_code))]
pub(crate) enum Kind {
    Text,
    Flag,
    /// An integer from 1 to this maximum.
    Count(u32),
    Time,
    Conversation,
    Thread,
    Message,
    /// An email address or a user id.
    User,
    Choice(&'static [&'static str]),
    List(&'static Kind),
    Object(&'static [Argument]),
    /// An object whose fields the crate does not model.
    Json,
}

impl Argument {
    pub const fn optional(name: &'static str, kind: Kind) -> Self {
        Self {
            name,
            kind,
            is_required: false,
            is_public: false,
            scope: None,
            about: "",
            is_listed: true,
        }
    }

    pub const fn required(name: &'static str, kind: Kind) -> Self {
        Self { is_required: true, ..Self::optional(name, kind) }
    }

    pub const fn public(self) -> Self {
        Self { is_public: true, ..self }
    }

    pub const fn needs(self, scope: &'static str) -> Self {
        Self { scope: Some(scope), ..self }
    }

    pub const fn about(self, about: &'static str) -> Self {
        Self { about, ..self }
    }

    pub const fn unlisted(self) -> Self {
        Self { is_listed: false, ..self }
    }

    /// Declares that the text, or each text of the list, names a user.
    pub const fn names_user(self) -> Self {
        let is_list = matches!(self.kind, Kind::List(_));
        Self { kind: if is_list { Kind::List(&Kind::User) } else { Kind::User }, ..self }
    }

    pub const fn set_max_count(self, max_count: u32) -> Self {
        Self { kind: Kind::Count(max_count), ..self }
    }

    /// The arguments inside this one, if it is an object.
    pub fn fields(&self) -> &'static [Argument] {
        if let Kind::Object(fields) = self.kind { fields } else { &[] }
    }
}

impl Declaration {
    /// Whether the tool changes only the user's own read state or settings, which are not part of a
    /// conversation. Google puts their scopes under `chat.users`.
    pub fn is_user_state_write(&self) -> bool {
        self.effect != Effect::Read && self.scope.contains("/chat.users.")
    }
}

fn add_scopes(declared: &[Argument], given: &Value, scopes: &mut Vec<&'static str>) {
    for argument in declared.iter().filter(|argument| is_non_default(&given[argument.name])) {
        if let Some(scope) = argument.scope.filter(|scope| !scopes.contains(scope)) {
            scopes.push(scope);
        }
        add_scopes(argument.fields(), &given[argument.name], scopes);
    }
}

/// Collects the values that errors must not echo: every string and number in `given` that is not
/// declared public, and the keys of objects that the crate does not model.
pub(crate) fn collect_private_values(declared: &[Argument], given: &Value) -> Vec<String> {
    let of_field =
        |(name, value): (&String, &Value)| match declared.iter().find(|it| it.name == name) {
            Some(argument) if argument.is_public && !value.is_object() => Vec::new(),
            Some(argument) if !argument.fields().is_empty() => {
                collect_private_values(argument.fields(), value)
            }
            _ => list_texts(value),
        };
    given
        .as_object()
        .map_or_else(|| list_texts(given), |fields| fields.iter().flat_map(of_field).collect())
}

fn list_texts(json: &Value) -> Vec<String> {
    match json {
        Value::String(text) => vec![text.clone()],
        Value::Number(number) => vec![number.to_string()],
        Value::Array(items) => items.iter().flat_map(list_texts).collect(),
        Value::Object(fields) => {
            fields.keys().cloned().chain(fields.values().flat_map(list_texts)).collect()
        }
        Value::Null | Value::Bool(_) => Vec::new(),
    }
}
