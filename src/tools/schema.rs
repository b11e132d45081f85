//! A tool's arguments as JSON Schema 2020-12.
//!
//! Model APIs differ on `$ref`, `oneOf`, `allOf` and `format`, so a schema uses none of them.

use serde_json::{Map, Value, json};

use super::declaration::{Argument, Kind};

/// `is_abridged` leaves out unlisted arguments, and the enum values that mean "unset".
pub(crate) fn build_object_schema(arguments: &[Argument], is_abridged: bool) -> Value {
    let mut properties = Map::new();
    for argument in arguments.iter().filter(|argument| argument.is_listed || !is_abridged) {
        let mut schema = build_value_schema(argument.kind, is_abridged);
        if !argument.about.is_empty() {
            schema["description"] = argument.about.into();
        }
        properties.insert(argument.name.to_owned(), schema);
    }
    let mut schema = json!({"type": "object", "properties": properties});
    let required = arguments.iter().filter(|argument| argument.is_required);
    let required: Vec<_> = required.map(|argument| argument.name).collect();
    if !required.is_empty() {
        schema["required"] = required.into();
    }
    schema
}

fn build_value_schema(kind: Kind, is_abridged: bool) -> Value {
    match kind {
        Kind::Text
        | Kind::Time
        | Kind::Conversation
        | Kind::Thread
        | Kind::Message
        | Kind::User => json!({"type": "string"}),
        Kind::Flag => json!({"type": "boolean"}),
        Kind::Count(max) => json!({"type": "integer", "maximum": max}),
        Kind::Choice(names) => {
            let names =
                names.iter().filter(|name| !(is_abridged && name.ends_with("_UNSPECIFIED")));
            json!({"type": "string", "enum": Vec::from_iter(names)})
        }
        Kind::List(item) => {
            json!({"type": "array", "items": build_value_schema(*item, is_abridged)})
        }
        Kind::Object(fields) => build_object_schema(fields, is_abridged),
        Kind::Json => json!({"type": "object"}),
    }
}
